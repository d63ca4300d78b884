"""What a test finds for each pair, as the rows of one array, and the p-value that follows from it."""

import math
from functools import lru_cache

import numpy as np

from edgewise.kernels import kernel
from edgewise.kernels.tails import log_chi2_tail, log_f_tail

N, DF, STATISTIC, DF_RESIDUAL, R2, SMALLEST, SEPARATED, MAIN, NORMAL, LOD_ADD, LOD_FULL, EFFECTS = range(12)
"""STATISTIC is on the scale of chi-square: for an F test, F times DF. DF_RESIDUAL is infinite for a chi-square test.
MAIN is the screen's statistic of the main effects. NORMAL, from a robust test, says that the textbook one would do.
From EFFECTS on, each product has its coefficient and its variance.
"""

NO_TEST, FAILED, IS_SEPARATED, ROBUSTLY, LINKED, REPEATED = range(1, 7)
IDENTICAL = 1 - 1e-12
_MOST_DF = 4
_HIGHEST_CUTOFF = math.log(0.12)  # Up to this p, the tail of F is never lighter than that of chi-square.


def new_fits(products: int, pairs: int) -> np.ndarray:
    return np.empty((EFFECTS + 2 * products, pairs))


def chi2_quantile(log_p: float, df: int) -> float:
    """The statistic, or a hair less, whose upper tail is this."""
    low, high = 0.0, 4.0 * df + 20 - 4 * log_p
    for _ in range(36):
        middle = (low + high) / 2
        low, high = (middle, high) if log_chi2_tail(middle, float(df)) > log_p else (low, middle)
    return low


@lru_cache(maxsize=64)
def critical_values(log_p_cutoff: float) -> np.ndarray:
    """For each df, a statistic below which log p is above the cutoff."""
    if log_p_cutoff > _HIGHEST_CUTOFF:
        return np.zeros(_MOST_DF + 1)
    return np.array([0, *(chi2_quantile(max(log_p_cutoff, -1e4), df) for df in range(1, _MOST_DF + 1))])


def judge_all(fits: np.ndarray, inflation: float, careful: bool) -> tuple[np.ndarray, np.ndarray]:
    """The exact log p and the note of every pair."""
    log_p, notes = np.empty(fits.shape[1]), np.zeros(fits.shape[1], np.uint8)
    judge(fits, np.ones(len(log_p), bool), inflation, careful, critical_values(0.0), log_p, notes)
    return log_p, notes


@kernel
def judge(
    fits: np.ndarray,
    wanted: np.ndarray,
    inflation: float,
    careful: bool,
    critical: np.ndarray,
    log_p: np.ndarray,
    notes: np.ndarray,
) -> np.ndarray:
    """Fill in log p and the notes of the wanted pairs that have no note yet. Return those that may become edges.

    A separated table's likelihood ratio is not chi-square. Its tail is near exp(-statistic / 2) on either side, so
    when `careful` it gets one more df, and twice the tail.
    """
    found, count, everything = np.empty(len(log_p), np.int64), 0, critical[1] == 0
    for pair in range(len(log_p)):
        log_p[pair] = math.nan
        if notes[pair] or not wanted[pair]:
            continue
        df, statistic, separated = fits[DF, pair], fits[STATISTIC, pair] / inflation, fits[SEPARATED, pair] > 0
        exact = everything
        if df == 0 or not fits[R2, pair] < IDENTICAL:
            notes[pair] = NO_TEST
        elif math.isnan(statistic):
            notes[pair] = IS_SEPARATED if separated else FAILED
        else:
            notes[pair] = IS_SEPARATED * separated
            exact |= statistic >= critical[min(int(df), _MOST_DF)]
            if not exact:
                log_p[pair] = 0.0
            elif separated and careful:
                log_p[pair] = min(log_chi2_tail(statistic, df + 1) + math.log(2.0), 0.0)
            elif math.isinf(fits[DF_RESIDUAL, pair]):
                log_p[pair] = log_chi2_tail(statistic, df)
            else:
                log_p[pair] = log_f_tail(statistic / df, df, fits[DF_RESIDUAL, pair])
        found[count] = pair
        count += exact
    return found[:count]
