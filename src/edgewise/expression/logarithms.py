"""Recovering counts from their logarithms: log(count + k), alone or less a term for each sample, as voom gives."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from edgewise.data.matrix import Matrix

LOG_SCALES = {
    "log-normalised counts": 1.0,
    "log2-normalised counts": math.log(2),
    "log10-normalised counts": math.log(10),
}
"""The natural logarithm of each base in use."""

_PSEUDOCOUNTS = (1.0, 0.5)
_GENES_INSPECTED, _VALUES_INSPECTED = 2000, 30_000
_FEWEST_VALUES, _FEWEST_DISTINCT = 200, 6
_NEAR = 0.04
_LEAST_WHOLE = 0.3
"""Chance gives a quarter of this. It is low because programs such as RSEM estimate many of the counts."""


def logarithm_of_counts(matrix: Matrix) -> Callable[..., np.ndarray] | None:
    """The inverse of a logarithm, if one gives whole numbers."""
    samples, genes = matrix.shape
    some = np.arange(samples)[:: samples * min(genes, _GENES_INSPECTED) // _VALUES_INSPECTED + 1]
    values = matrix.values[:, some][:: genes // _GENES_INSPECTED + 1]
    values = np.asarray(values.toarray() if matrix.is_sparse else values, np.float64)
    fractional = values % 1 > 0
    if not fractional.any() or np.nanmax(abs(values)) >= 50:
        return None
    # Where each sample has several genes at its lowest value, that is its zero.
    by_sample = not matrix.is_sparse and ((values == np.fmin.reduce(values)).sum(axis=0) > 1).all()
    lowest = [np.fmin.reduce(matrix.values)] if by_sample else []
    for base, pseudocount in product(LOG_SCALES.values(), _PSEUDOCOUNTS):
        for zero in [np.full(samples, math.log(pseudocount) / base), *lowest]:
            undo = partial(_counts, base, pseudocount, zero)
            if not (values < zero[some] - 0.01).any() and _often_whole(undo(values, None, some), fractional):
                return undo
    return None


def _counts(base: float, pseudocount: float, zero: np.ndarray, values: np.ndarray, _: Any, columns: Any) -> np.ndarray:
    """`zero` is what a count of 0 became in each sample."""
    above = values - zero[columns].astype(values.dtype)
    counts = pseudocount * np.expm1(above * base)
    counts[counts < _NEAR] = 0  # What rounding left of a zero would follow the depth once divided by it.
    return counts


def _often_whole(counts: np.ndarray, fractional: np.ndarray) -> bool:
    """Judged by the small counts, which a logarithm of few digits still tells apart."""
    # Two to the power of a raw count is whole too, and the lowest value may be one floor that all samples share.
    telling = fractional & (counts > np.fmin.reduce(counts) + 1.5)
    if len(rising := np.sort(counts[telling])) < _FEWEST_VALUES:
        return False
    limit = max(12.5, rising[_FEWEST_VALUES - 1])
    small = telling & (counts <= limit)
    whole = small & (abs(counts - np.rint(counts)) < _NEAR)
    if np.count_nonzero(abs(counts[(counts > 1.5) & (counts <= limit)] % 2 - 1) < _NEAR) < whole.sum() / 8:
        return False  # With hardly an odd count, these are twice the counts.
    # A sample's few distinct values can be whole by chance, so most samples must agree.
    agreeing = whole.sum(axis=0) >= _LEAST_WHOLE * small.sum(axis=0)
    return agreeing[small.any(axis=0)].mean() > 0.8 and len(np.unique(np.rint(counts[whole]))) >= _FEWEST_DISTINCT
