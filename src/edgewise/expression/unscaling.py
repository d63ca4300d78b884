"""Recovering normalised counts after each gene was scaled, as in z-scores and TPM.

Above its gene's lowest value, a count k in a sample whose unit is u has become f(k u) / s, where s is the gene's scale
and f is log(1 + x) or x itself. Most counts of a rare gene are 1, so among those genes the logarithms of the values are
a term for the sample less a term for the gene. Median polish finds both, and the counts of 2 then tell f. The result
is trusted only if it comes out in whole numbers.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from edgewise.contract.context import Context
from edgewise.data.matrix import Matrix
from edgewise.errors import counted, some
from edgewise.expression.vectors import stretches

_RARE, _FEWEST_RARE, _MOST_RARE = 0.4, 20, 300
_SAME = 0.01
_FEWEST_ZEROS = 3


def smallest_positive(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """NaN where there is none."""
    with np.errstate(invalid="ignore"):
        return np.fmin.reduce(values / (values > 0), axis=axis)


def small_and_whole(counts: np.ndarray) -> bool:
    """Whether most of the counts from 2 to 10 are whole numbers."""
    counts = counts[(counts > 1.1) & (counts < 10.5)]
    return bool(len(counts) >= 30 and np.mean(abs(counts - np.rint(counts)) < 0.1) > 0.8)


def unscaling(matrix: Matrix, context: Context) -> Callable[..., np.ndarray] | None:
    """From the values of some rows, each sample's counts times its unit. None if they cannot be recovered."""
    parts = stretches(len(matrix.variables), len(matrix.samples))

    def extent(part: slice) -> np.ndarray:
        floor = np.fmin.reduce(values := matrix.dense(part), axis=1, keepdims=True)
        return np.array([floor[:, 0], np.fmax.reduce(values, 1), (values > floor).sum(1), (values == floor).sum(1)])

    floor, top, detected, zeros = np.hstack(context.map(extent, parts))
    centred = (floor < 0).any()
    rare = np.flatnonzero((detected > 0) & (detected <= _RARE * len(matrix.samples)) & (centred | (floor == 0)))
    rare = rare[np.lexsort([np.array(matrix.names(rare), str), -detected[rare]])[:_MOST_RARE]]  # These tell most.
    floor = floor * centred

    def above_floor(base: float, values: np.ndarray, rows: Any) -> np.ndarray:
        """`base` is the logarithm of the base, if the scaled values were then logged, as in log2(TPM + 1); else 0."""
        return np.expm1((values - floor[rows, None]) * base) if base else values - floor[rows, None]

    for base in (0,) if centred or np.nanmax(top) > 50 else (0, math.log(2), 1, math.log(10)):
        if len(rare) >= _FEWEST_RARE and (terms := _sample_terms(above_floor(base, matrix.dense(rare), rare))):
            break
    else:
        return None
    one, slope = terms

    def scales(part: slice) -> np.ndarray:
        above = above_floor(base, matrix.dense(part), part)
        return np.array([1 / smallest_positive(above / one, axis=1), np.nan_to_num(above).std(axis=1)])

    scale, spread = np.nan_to_num(np.hstack(context.map(scales, parts)))
    if len(abundant := np.flatnonzero(centred & (zeros < _FEWEST_ZEROS) & (spread > 0))):
        # Without a 0 their level is lost, but counting hardly blurs them, so a plausible level and spread will do.
        nearest = np.argsort(np.where(zeros < _FEWEST_ZEROS, np.inf, zeros), kind="stable")[:5]
        scale[abundant] = np.median((scale * spread)[nearest]) / spread[abundant]
        floor[abundant] -= one.max() / scale[abundant]
        names = some(matrix.names(abundant))
        context.note(f"The counts of {counted(len(abundant), 'gene')} without zeros are approximate: {names}.")

    def undo(values: np.ndarray, rows: Any, _: Any) -> np.ndarray:
        values = above_floor(base, values, rows) * scale[rows, None]
        return np.expm1(slope * values) if slope else values

    return undo


def _sample_terms(values: np.ndarray) -> tuple[np.ndarray, float] | None:
    """From rare genes: each sample's f(u), up to a factor; and that factor if f is the logarithm, or else 0."""
    import pandas as pd
    from scipy.optimize import brentq

    logs, of_sample = pd.DataFrame(np.log(np.where(values > 0, values, np.nan))), 0.0
    for _ in range(8):
        polished = logs.sub((logs - of_sample).median(axis=1), axis=0)
        of_sample = polished.median()
    # The median of some genes and samples is a count of 2. So keep the better genes, and go by their lowest value.
    below = (polished < of_sample - _SAME).sum(axis=1) / polished.count(axis=1)
    scaled = np.exp(polished[below <= below.median()].to_numpy())
    one = np.fmin.reduce(scaled)
    two = np.fmin.reduce(np.where(scaled > (1 + 5 * _SAME) * one, scaled, np.nan))
    if np.count_nonzero(two > 0) < _FEWEST_RARE:
        return None

    def beyond_two(slope: float) -> float:
        return np.nanmedian(np.expm1(slope * two) / np.expm1(slope * one)) - 2

    low, high = 1e-6 / np.nanmax(two), 100 / np.nanmax([one, two])
    slope = brentq(beyond_two, low, high) if beyond_two(low) < -_SAME and beyond_two(high) > 0 else 0.0
    if not small_and_whole(np.expm1((slope * scaled).clip(max=200)) / np.expm1(slope * one) if slope else scaled / one):
        return None
    # Where no two genes agree, the lowest value may be no count of 1. Set low, it decides no gene's scale.
    return np.where((scaled < (1 + _SAME) * one).sum(axis=0) > 1, one, np.nanmin(one)), slope
