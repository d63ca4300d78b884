"""Posteriors from the ratio of the null and observed histograms of L (`--method hist`)."""

import math
from functools import cache

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin.expression import Null
from edgewise_findr.likelihood import CERTAIN

FEWEST_TARGETS = 56
"""With fewer, there are under five bins."""

_MOST_BINS, _MOST_BINS_ROUNDED_UP = 100, 128
_CELLS_IN_BIN = 1000

# Floats of one sign order as their bits do, with NaN last. Six bits of mantissa, over the 32 binary orders of magnitude
# below 1, index a table of bins.
_CERTAIN_BITS, _LOOKUP = np.float64(CERTAIN).view(np.uint64), 2048
_SHIFT, _FIRST = np.uint64(46), np.uint64((1023 << 6) - _LOOKUP)


class Histograms:
    """For some rows of shares, each bin's middle and posterior. NaN and certain shares do not count."""

    def __init__(self, shares: np.ndarray, rows: np.ndarray, null: Null) -> None:
        bits, counts, largest = shares.view(np.uint64), np.zeros(len(shares), np.int64), np.zeros(len(shares))
        _extent(bits, rows, counts, largest.view(np.uint64))
        sizes = np.minimum(np.exp(np.log(counts.clip(1)) / 2.5).astype(int), _MOST_BINS)
        self.fitted = (sizes >= 5) & (largest > 0)
        # Past its last bin a histogram stays level.
        self._middles = np.full((len(shares), _MOST_BINS_ROUNDED_UP), np.inf)
        self._heights = np.zeros(self._middles.shape)
        for bins in set(sizes[self.fitted].tolist()):
            at = np.flatnonzero(self.fitted & (sizes == bins))
            edges = _widened(_equal_mass_edges(null[at, None], bins, -0.5 * (1 + 1e-6) * np.log1p(-largest[at, None])))
            bounds, observed = -np.expm1(-2 * edges), np.zeros((len(at), bins + 1), np.int64)
            limits = np.hstack([bounds[:, :-1], np.tile([CERTAIN, np.nan], (len(at), 1))])
            _count(bits, at, limits.view(np.uint64), observed, np.zeros(_LOOKUP + 1, np.uint8))
            masses = -np.diff(np.exp(null[at, None].log_tail(bounds)))
            self._middles[at, :bins] = (edges[:, 1:] + edges[:, :-1]) / 2
            self._heights[at, :bins] = _smoothed(_heights(observed[:, :-1], masses, np.diff(edges)))

    def __call__(self, rows: np.ndarray | int, shares: np.ndarray) -> np.ndarray:
        found = np.empty(len(shares))
        _interpolate(shares, np.full(len(shares), rows, np.uint32), self._middles, self._heights, found)
        return found


def _equal_mass_edges(null: Null, bins: int, top: np.ndarray) -> np.ndarray:
    """Edges on [0, top] that give each bin the same null mass by the midpoint rule on 1,000 cells.

    The method defines them by iterating that rule. Its error is negligible except in the first bin, at the density's
    pole, and in the last, which is wide; the Euler-Maclaurin formula gives both, and so the fixed point, at once.
    """
    a, b, log_beta, total = null.a, null.b, null.log_beta, -np.expm1(null.log_tail(-np.expm1(-2 * top)))
    zeta = -0.6048986434216304 * (a == 1) + 0.06088846558059492 * (a == 3)  # zeta(1 - a/2, 1/2)

    def edges(steps: np.ndarray) -> np.ndarray:
        mass = steps * (total + first_error + last_error) / bins - first_error
        return -0.5 * np.log1p(-null.share_at(np.log1p(-mass)))

    def midpoint_term(ratio: np.ndarray, cell: np.ndarray) -> np.ndarray:
        share = -np.expm1(-2 * ratio)
        density = 2 * np.exp((a / 2 - 1) * np.log(share) - b * ratio - log_beta)
        fall = cell * ((a - 2) * (1 - share) / share - b)
        return density * cell * fall / 24 * (1 - 7 * fall * fall / 240)

    first_error = last_error = 0 * top
    for _ in range(4):
        first, last = edges(np.array([1, bins - 1])).T[..., None]
        # Cells wider than the density's own scale would make the rule meaningless, so they count as that wide.
        cell = np.minimum((top - last) / _CELLS_IN_BIN, 1 / b)
        first_error = zeta * (2 * first / _CELLS_IN_BIN) ** (a / 2) * np.exp(-log_beta * (zeta != 0))
        last_error = midpoint_term(last, cell) - midpoint_term(top, cell)
    return np.hstack([0 * top, edges(np.arange(1, bins)), top])


def _widened(edges: np.ndarray) -> np.ndarray:
    """From the first bin to the last, the widths pass geometrically from their own to equal ones."""
    top, part = edges[:, -1:], np.linspace(0, 1, edges.shape[1] - 1)
    wide = np.cumsum(np.diff(edges) ** (1 - part) * (top / len(part)) ** part, axis=1)
    return np.hstack([0 * top, wide * (top / wide[:, -1:])])


def _heights(counts: np.ndarray, masses: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """One less the null's share of each bin, which is taken to be all where it is highest. An empty bin has the
    density of the one before.
    """
    bins = np.arange(counts.shape[1])
    density = np.take_along_axis(counts.clip(1) / widths, np.maximum.accumulate(bins * (counts > 0), axis=1), axis=1)
    ratios = masses / widths / density
    heights = (1 - ratios / ratios.max(axis=1, keepdims=True)) * (bins > ratios.argmax(axis=1, keepdims=True))
    return np.where(counts[:, :1] > 0, heights, 1)


def _smoothed(heights: np.ndarray) -> np.ndarray:
    """Made to rise, and filtered with a Gaussian."""
    rising = (np.maximum.accumulate(heights, axis=1) + np.minimum.accumulate(heights[:, ::-1], axis=1)[:, ::-1]) / 2
    return np.maximum.accumulate(rising @ _gaussian_filter(heights.shape[1]), axis=1).clip(0, 1)


@cache
def _gaussian_filter(bins: int) -> np.ndarray:
    """As a matrix. Beyond its ends a histogram is taken to stay level."""
    offsets = np.arange(-(bins // 2), bins // 2 + 1)
    weights = np.exp(-((3 * offsets / offsets[-1]) ** 2))
    columns = [np.bincount((at + offsets).clip(0, bins - 1), weights, bins) for at in range(bins)]
    return np.column_stack(columns) / weights.sum()


@kernel
def _extent(bits: np.ndarray, rows: np.ndarray, counts: np.ndarray, largest: np.ndarray) -> None:
    for row in rows:
        own, count, top = bits[row], 0, np.uint64(0)
        for target in range(len(own)):
            usable = own[target] < _CERTAIN_BITS
            count += usable
            top = max(top, own[target] * np.uint64(usable))
        counts[row], largest[row] = count, top


@kernel
def _count(bits: np.ndarray, rows: np.ndarray, limits: np.ndarray, counts: np.ndarray, lookup: np.ndarray) -> None:
    """The table gives a share's bin, or one a little before it. The last count is of those that are in none."""
    one = np.uint64(1)
    for at in range(len(rows)):
        own, bounds, found, slot = bits[rows[at]], limits[at], counts[at], np.uint64(0)
        for cell in range(1, _LOOKUP + 1):
            while bounds[slot + one] <= (_FIRST + np.uint64(cell)) << _SHIFT:
                slot += one
            lookup[cell] = slot
        for target in range(len(own)):
            value = min(own[target], _CERTAIN_BITS)
            slot = np.uint64(lookup[max(value >> _SHIFT, _FIRST) - _FIRST])
            slot += np.uint64(value >= bounds[slot + one])
            while value >= bounds[slot + one]:
                slot += one
            found[slot] += 1


@kernel
def _interpolate(
    shares: np.ndarray, rows: np.ndarray, middles: np.ndarray, heights: np.ndarray, out: np.ndarray
) -> None:
    for at in range(len(shares)):
        out[at] = -0.5 * math.log(1 - shares[at])
    for at in range(len(shares)):
        ratio, row, left = out[at], rows[at], np.uint64(0)
        for step in (64, 32, 16, 8, 4, 2, 1):  # a search with no branch to mispredict
            left += np.uint64(step * (middles[row, left + np.uint64(step)] < ratio))
        right = left + np.uint64(1)
        part = (ratio - middles[row, left]) / (middles[row, right] - middles[row, left])
        height = heights[row, left] + (part if part > 0 else 0.0) * (heights[row, right] - heights[row, left])
        out[at] = height if 0 < shares[at] < CERTAIN else np.rint(shares[at])
