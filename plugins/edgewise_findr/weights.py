"""Weights for Benjamini-Hochberg that favour sources with many targets.

The targets are dealt into two halves, and each half is weighted by the signal seen in the other, so that no p-value
sets its own weight.
"""

import math

import numpy as np

MOST_WEIGHT = 10.0
_EXPECTED_BY_CHANCE = 0.05
_PRIOR_TARGETS = 1.0


def halves_of(ids: list[str]) -> np.ndarray:
    """Every other target in the order of the ids, which the order of the file cannot change."""
    halves = np.zeros(len(ids), np.uint8)
    halves[sorted(range(len(ids)), key=ids.__getitem__)[::2]] = 1
    return halves


def log_p_of_signal(targets: int) -> float:
    """Only clear targets count: correlated ones would pass a looser limit together, by chance."""
    return math.log(_EXPECTED_BY_CHANCE / max(targets, 1))


def weights_of(log_p: np.ndarray, halves: np.ndarray) -> np.ndarray | None:
    """The weight of each half for one source, or None if both are 1."""
    clear = halves[log_p <= log_p_of_signal(len(log_p))]
    if not len(clear):
        return None
    return np.minimum(1 + np.bincount(clear, minlength=2)[::-1] / _PRIOR_TARGETS, MOST_WEIGHT)
