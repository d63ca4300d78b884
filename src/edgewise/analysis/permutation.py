"""Tests that shuffle node labels among nodes of like degree.

Pairs that share a node are not independent, and hubs score high in every network. Shuffling whole nodes keeps the
first fact, and shuffling within strata of degree the second. In the matrices here a negative value marks an
untested pair.

Each network is shuffled a few times, and every copy of one meets every copy of the other: 32 and 32 copies, the
originals among them, give a thousand meetings, which are one matrix product. With no agreement the originals' meeting
is like any other, so the test is exact. Any two meetings are independent, so it is as precise as fresh shuffles are.
"""

import math

import numpy as np

from edgewise.contract.context import Context
from edgewise.kernels import kernel

_SMALLEST_STRATUM = 5
_ROWS_AT_ONCE = 64
_STAGE = "Permuting nodes"
_DENSE = 0.01
"""The share of a matrix's cells beyond which a list of pairs is quicker as a matrix."""

Test = tuple[float, float, float]
"""The mean value as observed and under shuffling, and the one-sided p-value."""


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


class Shuffler:
    """A copy is an order of the nodes, stratum by stratum. Two copies meet place by place."""

    def __init__(self, strata: np.ndarray, permutations: int, seed: int, context: Context) -> None:
        side, random = math.isqrt(permutations) + 1, np.random.default_rng(seed)
        lots = random.random((2, side, len(strata)))
        lots[:, 0] = 0
        self._copies, self._other_copies = np.argsort(strata + lots, kind="stable").astype(np.uint32)
        self._meetings = np.append(0, 1 + random.choice(side * side - 1, permutations, replace=False))
        self._context = context

    def of_pairs(self, values: np.ndarray, pairs: np.ndarray, centre: float) -> Test:
        """Test the values at some distinct pairs, which are two rows of nodes. `centre` is the mean of all values."""
        if pairs.shape[1] > _DENSE * values.size:
            listed = np.full(values.shape, -1, np.int8)
            listed[pairs[0], pairs[1]] = listed[pairs[1], pairs[0]] = 1
            totals = self._products(values, centre, listed, 0.0)
        else:
            places = np.argsort(self._other_copies).astype(np.uint32)

            def meet(copy: np.ndarray) -> np.ndarray:
                return _totals_at(values, centre, pairs, copy[places], np.empty((2, len(places))))

            totals = np.stack(self._context.map(meet, self._copies, _STAGE), axis=1)
        degrees = np.bincount(pairs.ravel(), minlength=len(values))
        observed, chance, pvalue = self._test(totals, _row_sums(values, centre), degrees)
        return observed + centre, chance + centre, pvalue

    def of_products(self, one: np.ndarray, other: np.ndarray) -> Test:
        """Test the products of two matrices of percentiles, each less a half."""
        return self._test(self._products(one, 0.5, other, 0.5), _row_sums(one, 0.5), _row_sums(other, 0.5))

    def _products(self, one: np.ndarray, centre: float, other: np.ndarray, other_centre: float) -> np.ndarray:
        """For every meeting, the sum and the number of the products."""
        side, size = self._copies.shape
        gaps = np.count_nonzero(one < 0) > size

        def meet(start: int) -> np.ndarray:
            totals, (cells, other_cells) = np.zeros((2, side, side)), np.empty((2, side, size), np.float32)
            for row in range(start, min(start + _ROWS_AT_ONCE, size)):
                for count in range(1 + gaps):
                    _rows_of(one, self._copies, row, 1 - count, 1.0 if count else -centre, cells)
                    _rows_of(other, self._other_copies, row, 1 - count, 1.0 if count else -other_centre, other_cells)
                    totals[count] += cells[:, :row] @ other_cells[:, :row].T
            return totals

        totals, starts = np.zeros((2, side, side)), range(0, size, _ROWS_AT_ONCE)
        with self._context.progress.stage(_STAGE, sum(starts) + 1) as advance:
            for start, part in zip(starts, self._context.threads.map(meet, starts), strict=True):
                totals += part
                advance(start)
        if not gaps:
            totals[1] = np.count_nonzero(other >= 0) // 2
        return totals

    def _test(self, totals: np.ndarray, degrees: np.ndarray, other_degrees: np.ndarray) -> Test:
        sums, counts = totals.reshape(2, -1)[:, self._meetings]
        if len(sums) == 1:
            return sums[0] / counts[0], np.nan, np.nan
        excess = sums / np.sqrt(counts.clip(1))
        # Degrees differ within a stratum too. If the hubs are shared even when shuffled, regress their agreement out.
        degrees, other_degrees = degrees - degrees.mean(), other_degrees - other_degrees.mean()
        hubs = (degrees[self._copies] @ other_degrees[self._other_copies].T).ravel()[self._meetings]
        error = degrees.std() * other_degrees.std() * len(degrees) ** 0.5
        if hubs.mean() > 2 * error and hubs.std() > 1e-6 * error:
            hubs -= hubs.mean()
            excess -= hubs * (hubs @ excess) / (hubs @ hubs)
        pvalue = np.mean(excess >= excess[0] - 1e-6 * (1 + abs(excess[0])))  # a tie must not be lost to rounding
        return sums[0] / counts[0], sums[1:].sum() / max(counts[1:].sum(), 1), pvalue


def _row_sums(values: np.ndarray, centre: float) -> np.ndarray:
    """Of the tested values, each less `centre`."""
    untested = np.array([np.count_nonzero(row < 0) for row in values])
    return values.sum(axis=1, dtype=np.float32) + untested - centre * (len(values) - untested)


@kernel
def _totals_at(values: np.ndarray, centre: float, pairs: np.ndarray, labels: np.ndarray, out: np.ndarray) -> np.ndarray:
    """For each row of labels, the sum and the number of the centred values at the relabelled pairs."""
    for copy in range(len(labels)):
        total, count = 0.0, 0
        for pair in range(pairs.shape[1]):
            value = values[labels[copy, pairs[0, pair]], labels[copy, pairs[1, pair]]]
            total += max(value, 0)
            count += value >= 0
        out[0, copy], out[1, copy] = total - centre * count, count
    return out


@kernel
def _rows_of(values: np.ndarray, copies: np.ndarray, row: int, scale: int, shift: float, out: np.ndarray) -> None:
    """One row of each copy, up to the diagonal: scaled and shifted, and 0 where untested."""
    times, plus = np.float32(scale), np.float32(shift)
    for copy in range(len(copies)):
        order, line, cells = copies[copy], values[copies[copy, row]], out[copy]
        for column in range(row):
            value = np.float32(line[order[column]])
            cells[column] = times * value + plus if value >= 0 else np.float32(0)
