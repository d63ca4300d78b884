"""Posteriors from the ratio of the null and observed histograms of L (`--method hist`)."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from edgewise.plugin.expression import Null
from edgewise_findr.likelihood import CERTAIN

Curve = Callable[[np.ndarray], np.ndarray]
"""From shares to posterior probabilities."""

FEWEST_TARGETS = 56
"""With fewer, there are under five bins."""

_MOST_BINS = 100
_CELLS_IN_BIN = 1000


def histogram_curves(shares: np.ndarray, null: Null) -> list[Curve | None]:
    """For each row of shares, a curve through its bins' posteriors; None if too few are neither NaN nor certain."""
    rising = np.sort(shares)
    counts = np.count_nonzero(rising < CERTAIN, axis=1)
    sizes = np.minimum(np.exp(np.log(counts.clip(1)) / 2.5), _MOST_BINS).astype(int)
    largest = rising[np.arange(len(rising)), counts - 1]
    sizes[~(largest > 0)] = 0
    curves: list[Curve | None] = [None] * len(shares)
    for bins in set(sizes[sizes >= 5].tolist()):
        at = np.flatnonzero(sizes == bins)
        edges = _widened(_equal_mass_edges(null[at, None], bins, -0.5 * (1 + 1e-6) * np.log1p(-largest[at, None])))
        bounds = -np.expm1(-2 * edges)
        below = [rising[row].searchsorted(own[:-1]) for row, own in zip(at, bounds, strict=True)]
        masses = -np.diff(np.exp(null[at, None].log_tail(bounds)))
        heights = _smoothed(_heights(np.diff(below, append=counts[at, None]), masses, np.diff(edges)))
        for row, middles, own in zip(at, (edges[:, 1:] + edges[:, :-1]) / 2, heights, strict=True):
            curves[row] = partial(_interpolated, middles, own)
    return curves


def _interpolated(middles: np.ndarray, heights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.interp(-0.5 * np.log1p(-shares), middles, heights)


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
