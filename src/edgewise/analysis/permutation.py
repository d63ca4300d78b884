"""Tests that shuffle node labels among nodes of like degree.

Pairs that share a node are not independent, and hubs score high in every network. Shuffling whole nodes keeps the
first fact, and shuffling within strata of degree the second. In the matrices here a negative value marks an
untested pair.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgewise.engine.prepared import Context
from edgewise.kernels import kernel

_AT_ONCE = 20
_SMALLEST_STRATUM = 5


def strata_of(degrees: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Groups of about half the square root of the number of nodes. Equal degrees stay together, and kinds apart."""
    strata = np.zeros(len(degrees), np.int64)
    for kind in np.unique(kinds):
        members = np.flatnonzero(kinds == kind)
        rising = np.sort(degrees[members])
        step = max(_SMALLEST_STRATUM, round(len(members) ** 0.5 / 2))
        bounds = rising[::-1][step - 1 : -step : step][::-1]  # from the top, where the degrees differ most
        strata[members] = strata.max() + 1 + np.searchsorted(bounds, degrees[members], side="right")
    return strata


@dataclass(frozen=True)
class Shuffler:
    strata: np.ndarray
    permutations: int
    seed: int
    context: Context

    def test(self, total_of: Callable[[np.ndarray], tuple[float, int]], centre: float) -> tuple[float, float]:
        """The mean value under shuffling, and the one-sided p-value.

        `total_of(labels)` gives a sum of values and their number, which varies when some pairs are untested.
        """
        if not self.permutations:
            return np.nan, np.nan
        home = np.argsort(self.strata, kind="stable")

        def shuffle(start: int) -> list[tuple[float, int]]:
            random, totals = np.random.default_rng([self.seed, start]), []
            for _ in range(start, min(start + _AT_ONCE, self.permutations)):
                labels = np.empty(len(home), np.uint32)
                labels[home] = np.argsort(self.strata + random.random(len(home)))
                totals.append(total_of(labels))
            return totals

        parts = self.context.map(shuffle, range(0, self.permutations, _AT_ONCE), "Permuting nodes")
        sums, counts = np.array([total_of(np.arange(len(home), dtype=np.uint32)), *(t for p in parts for t in p)]).T
        excess = (sums - centre * counts) / np.sqrt(counts.clip(1))
        pvalue = np.mean(excess >= excess[0] - 1e-6 * (1 + abs(excess[0])))  # a tie must not be lost to rounding
        return float(sums[1:].sum() / max(counts[1:].sum(), 1)), float(pvalue)


@kernel
def total_at(values: np.ndarray, pairs: np.ndarray, labels: np.ndarray) -> tuple[float, int]:
    """The sum and number of the values at some pairs, once these are relabelled."""
    total, count = 0.0, 0
    for pair in range(pairs.shape[1]):
        value = values[labels[pairs[0, pair]], labels[pairs[1, pair]]]
        total += max(value, 0)
        count += value >= 0
    return total, count


@kernel(fast=True)
def total_product(one: np.ndarray, other: np.ndarray, labels: np.ndarray) -> tuple[float, int]:
    """The sum and number of the products of two matrices of percentiles, centred, once the first is relabelled."""
    total, count, half = 0.0, 0, np.float32(0.5)
    moved = np.empty(len(labels), np.float32)
    for row in range(len(labels)):
        source, fixed = one[labels[row]], other[row]
        for column in range(row):
            moved[column] = source[labels[column]]
        for column in range(row):
            both = (moved[column] >= 0) & (fixed[column] >= 0)
            total += (moved[column] - half) * (fixed[column] - half) if both else 0.0
            count += both
    return total, count
