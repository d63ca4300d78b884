"""Samples with the same genotypes: identical twins, repeated visits, or replicates of an inbred line."""

import math

import numpy as np
import pandas as pd

from edgewise_epistasis.study.assembly import Study
from edgewise_epistasis.study.markers import MISSING

_MARKERS, _SAMPLES_FOR_LINKAGE = 128, 2000
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 24
_MOST_ERRORS = 0.1  # of the differences between two unrelated samples
_CLEAR = 3.0  # in standard errors


def genomes(study: Study) -> np.ndarray:
    """For each sample, the first that has its genotypes, apart from missing calls and a few errors.

    Samples are compared if they agree at a random few markers, so the work grows only with their number.
    """
    markers, owners, random = study.markers, np.arange(len(study.samples)), np.random.default_rng(0)
    rows = np.linspace(0, len(markers) - 1, min(len(markers), _MARKERS)).astype(np.intp)
    values, needed = markers.values(rows), math.log(3 * len(owners))
    calls = values if values.dtype == np.int8 else np.nan_to_num(values.round(), nan=MISSING).astype(np.int8)
    sizes = np.array([np.count_nonzero(calls == call, axis=1) for call in range(3)]) + 1e-9
    alike = (sizes**2).sum(axis=0) / sizes.sum(axis=0) ** 2
    # A match must be too rare for a sample to have one by chance, and linked markers say less than their number.
    some = markers.standardised(rows, values[:, :: len(owners) // _SAMPLES_FOR_LINKAGE + 1])
    redundancy = np.sum((some @ some.T / some.shape[1]) ** 2) / len(rows) - len(rows) / some.shape[1]
    evidence = -np.log(alike) / max(redundancy, 1)
    for done in range(_MOST_ROUNDS if evidence.sum() > needed else 0):
        if done == _FEWEST_ROUNDS and (owners == np.arange(len(owners))).all():
            break
        order, keys = random.permutation(len(rows)), np.zeros(len(owners), np.int64)
        for row in order[: np.cumsum(-np.log(alike[order])).searchsorted(needed + 3) + 1]:
            keys = keys * 131 + calls[row]
        codes = pd.factorize(keys)[0]  # They are numbered as they first occur.
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))[codes]
        at = np.flatnonzero(owners[firsts] != owners)
        one, other = calls[:, at], calls[:, firsts[at]]
        typed = (one != MISSING) & (other != MISSING)
        close = ((one != other) & typed).sum(axis=0) <= _MOST_ERRORS * ((1 - alike) @ typed)
        at = at[close & (evidence @ typed > needed)]
        earlier, later = np.sort([owners[at], owners[firsts[at]]], axis=0)
        owners[later] = earlier
        while (owners[owners] != owners).any():
            owners = owners[owners]
    return owners


def design_effect(scores: np.ndarray, owners: np.ndarray) -> float:
    """How many times more a sum of the samples' scores varies than if those of one genome were independent."""
    squares = np.bincount(owners, scores**2)
    shared = (np.bincount(owners, scores) ** 2 - squares).sum()
    variance_by_chance = 2 * (squares**2 - np.bincount(owners, (scores**2) ** 2)).sum()
    return 1 + float(shared / squares.sum()) if shared > _CLEAR * math.sqrt(max(variance_by_chance, 0)) else 1.0
