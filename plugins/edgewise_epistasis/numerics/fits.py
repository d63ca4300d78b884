"""What a test finds for each pair, as the rows of one array, and the p-value that follows from it."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from edgewise.kernels import kernel
from edgewise.kernels.tails import log_chi2_tail, log_f_tail
from edgewise.plugin import pooled

N, DF, STATISTIC, DF_RESIDUAL, R2, SMALLEST, SEPARATED, MAIN, NORMAL, LOD_ADD, LOD_FULL, EFFECTS = range(12)
"""STATISTIC is on the scale of chi-square: for an F test, F times DF. DF_RESIDUAL is infinite for a chi-square test.
MAIN is the screen's statistic of the main effects. NORMAL, from a robust test, says that the textbook one would do.
From EFFECTS on, each product has its coefficient and its variance.
"""

CARRIERS = MAIN
"""In its place a robust test has the number of samples on which the product in effect rests."""

NO_TEST, FAILED, IS_SEPARATED, ROBUSTLY, LINKED, REPEATED = range(1, 7)
WALD, RATIO, ROBUST, ROBUST_SCORE = range(4)
IDENTICAL = 1 - 1e-12
MOST_DF = 4
_HIGHEST_CUTOFF = math.log(0.12)  # Up to this p, the tail of F is never lighter than that of chi-square.
SCREEN_MARGIN = 0.7
"""A statistic is taken to be at most its score test over this."""
_SCREEN_SLACK, _STRICTEST_SCREEN, _USUAL_SCREEN = math.log(20), math.log(0.0015), math.log(0.05)
_STEPS, _STEPS_IN_ONE = 256, 8


def fits_of_statistics(statistics: np.ndarray, df: np.ndarray | int) -> np.ndarray:
    """With nothing else known, which is enough to measure inflation."""
    fits = np.zeros((EFFECTS, *statistics.shape))
    fits[STATISTIC], fits[DF] = statistics, df
    return fits.reshape(EFFECTS, -1)


@lru_cache(maxsize=256)
def chi2_quantile(log_p: float, df: int) -> float:
    """The statistic, or a hair less, whose upper tail is this."""
    low, high = 0.0, 4.0 * df + 20 - 4 * log_p
    for _ in range(36):
        middle = (low + high) / 2
        low, high = (middle, high) if log_chi2_tail(middle, float(df)) > log_p else (low, middle)
    return low


def _critical_values(log_p: float) -> np.ndarray:
    """For each df, a statistic below which the logarithm of p is above this."""
    if log_p > _HIGHEST_CUTOFF:
        return np.zeros(MOST_DF + 1)
    return np.array([0, *(chi2_quantile(max(log_p, -1e4), df) for df in range(1, MOST_DF + 1))])


class Limits(NamedTuple):
    """How much must be known of a pair, by the size of its statistic. Each array has a row for each df."""

    critical: np.ndarray
    """The statistic from which p must be exact."""
    screen: np.ndarray
    """The bound on the statistic from which a pair that was only screened must be fitted."""
    floors: np.ndarray
    """For steps of smaller statistics: a lower bound on log p, or 0 where none is wanted."""
    log_p_exact: float


@lru_cache(maxsize=64)
def limits_for(log_p_cutoff: float, rough: bool = False, screened: bool = False) -> Limits:
    """At a false discovery rate a, about that share of all p-values are below a, so only those below a squared can
    pass. A rough block has lower bounds for the others. A screen is no proof, so it leaves a gap of 20 times in p."""
    rough &= log_p_cutoff <= _HIGHEST_CUTOFF
    exact = 2 * log_p_cutoff + math.log(0.625) - screened * _SCREEN_SLACK if rough else log_p_cutoff
    screen = min(max(exact + _SCREEN_SLACK, _STRICTEST_SCREEN), max(exact, _USUAL_SCREEN))
    floors = np.zeros((MOST_DF + 1, _STEPS))
    for df in range(1, len(floors) * rough):
        tails = np.array([*(log_chi2_tail(step / _STEPS_IN_ONE, float(df)) for step in range(1, _STEPS)), exact])
        floors[df] = np.where(tails > log_p_cutoff, 0, tails.clip(exact))
    return Limits(_critical_values(exact), _critical_values(screen), floors, float(exact * rough))


@kernel(inline=True)
def floor_of(floors: np.ndarray, df: np.uint64, statistic: float) -> float:
    return floors[df, np.uint64(min(abs(statistic) * _STEPS_IN_ONE, _STEPS - 1))]


class Findings:
    """A block's log p and notes, and the fits of the cells that may become edges. Cells are flat positions."""

    def __init__(self, shape: tuple[int, ...], limits: Limits, rows: int, inflation: float, careful: bool) -> None:
        self.log_p, self.notes, self.limits = pooled(shape), np.zeros(shape, np.uint8), limits
        self.log_p.fill(np.nan)
        self._options, self._cells, self._fits = (inflation, careful), [np.zeros(0, np.intp)], [np.zeros((rows, 0))]

    def record(self, cells: np.ndarray, fits: np.ndarray) -> None:
        """A cell that is -1, or has a note already, is passed over."""
        fits = np.ascontiguousarray(fits)
        at = _judge(fits, cells, self._options, self.limits, (self.log_p.ravel(), self.notes.ravel()))
        self._cells.append(cells[at])
        self._fits.append(fits if len(at) == len(cells) else fits.take(at, axis=1))

    @cached_property
    def cells(self) -> np.ndarray:
        return np.concatenate(self._cells)

    @cached_property
    def fits(self) -> np.ndarray:
        self._fits = [np.concatenate(self._fits, axis=1)]
        return self._fits[0]

    def fits_of(self, *cells: np.ndarray) -> np.ndarray:
        slots = pooled(self.log_p.shape, np.int32)
        slots.ravel()[self.cells] = np.arange(len(self.cells))
        return self.fits.take(slots[cells], axis=1)


def log_p_of(fits: np.ndarray, inflation: float = 1.0, careful: bool = True) -> np.ndarray:
    found = Findings(fits.shape[1:], limits_for(0.0), len(fits), inflation, careful)
    found.record(np.arange(fits.shape[1]), fits)
    return found.log_p


@kernel
def _judge(fits: np.ndarray, cells: np.ndarray, options: tuple, limits: Limits, out: tuple) -> np.ndarray:
    """Fill in log p and the notes, and return the pairs that may become edges.

    A separated table's likelihood ratio is not chi-square. Its tail is near exp(-statistic / 2) on either side, so
    when `careful` it gets one more df, and twice the tail.
    """
    (inflation, careful), (log_p, notes) = options, out
    found, count, everything = np.empty(len(cells), np.int64), 0, limits.critical[1] == 0
    for pair in range(len(cells)):
        cell = cells[pair]
        if cell < 0 or notes[cell]:
            continue
        df, statistic, separated = fits[DF, pair], fits[STATISTIC, pair] * (1 / inflation), fits[SEPARATED, pair] > 0
        exact = everything
        if df == 0 or not fits[R2, pair] < IDENTICAL:
            notes[cell] = NO_TEST
        elif math.isnan(statistic):
            notes[cell] = IS_SEPARATED if separated else FAILED
        else:
            notes[cell], row = IS_SEPARATED * separated, np.uint64(min(df, MOST_DF))
            exact |= statistic >= limits.critical[row]
            if not exact:
                log_p[cell] = floor_of(limits.floors, row, statistic)
            elif separated and careful:
                log_p[cell] = min(log_chi2_tail(statistic, df + 1) + math.log(2.0), 0.0)
            elif math.isinf(fits[DF_RESIDUAL, pair]):
                log_p[cell] = log_chi2_tail(statistic, df)
            else:
                log_p[cell] = log_f_tail(statistic / df, df, fits[DF_RESIDUAL, pair])
        if exact:
            found[count] = pair
            count += 1
    return found[:count]
