"""Telling sequencing counts, raw or normalised, from continuous measurements."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from edgewise.contract.context import Context
from edgewise.data.matrix import Matrix
from edgewise.errors import EdgewiseError
from edgewise.expression.logarithms import LOG_SCALES, logarithm_of_counts
from edgewise.expression.normal_scores import normal_scores
from edgewise.expression.unscaling import small_and_whole, smallest_positive, unscaling
from edgewise.expression.vectors import stretches

Normalise = Literal["auto", "counts", "none"]

_FEWEST_GENES = 20
"""Among fewer, the depth cannot be told from what the genes have in common."""
_VALUES_INSPECTED, _GENES_INSPECTED = 200_000, 200
_HARMLESS_SHIFT = 0.1


class Counts(NamedTuple):
    """What a matrix of counts holds."""

    kind: str
    undo: Callable[[np.ndarray, Any, Any], np.ndarray] = lambda values, rows, columns: values
    """From the values of some rows and columns, their counts."""


def recognise(matrix: Matrix, how: Normalise, context: Context) -> Counts | None:
    """None for continuous measurements."""
    if how == "none" or (how == "auto" and len(matrix.variables) < _FEWEST_GENES):
        return None
    if undo := logarithm_of_counts(matrix):
        return Counts("logarithms of counts", undo)
    stored = matrix.values.data if matrix.is_sparse else matrix.values
    if (stored[:8] < 0).any() or np.fmin.reduce(stored, axis=None, initial=0) < 0:
        if how == "counts":
            raise EdgewiseError(
                f"{matrix.origin} has negative values, so it does not hold counts. Leave out --normalise counts, or "
                "choose the counts with --layer."
            )
        return _scaled_by_gene(matrix, context)
    inspected = matrix.values[:, :: max(len(matrix.samples) // max(_VALUES_INSPECTED // len(matrix.variables), 10), 1)]
    values = np.asarray(inspected.toarray() if matrix.is_sparse else inspected, np.float64)
    positive = values[values > 0]
    squares = positive[(positive % 1 > 0) & (positive < 10)] ** 2
    if len(np.unique(np.rint(squares))) > 5 and np.mean(abs(squares - np.rint(squares)) < 0.1) > 0.8:
        return Counts("square roots of counts", lambda values, *_: values**2)
    # Counts that a program has estimated are whole numbers for most genes, and so are counts per million once rounded.
    whole = positive.max(initial=0) > 2 and np.mean(positive == np.rint(positive)) > 0.5
    if len(positive) < 0.95 * np.count_nonzero(values >= 0) and not (whole and np.mean(positive <= 2) > 0.001):
        if _multiples_of_smallest(values):
            return _in_units(Counts("counts scaled to a common total"), matrix, context)
        for kind, base in LOG_SCALES.items():
            if positive.max(initial=0) < 50 and _multiples_of_smallest(np.expm1(values * base)):
                return _in_units(Counts(kind, lambda values, *_: np.exp(values * base) - 1), matrix, context)  # noqa: B023
    if how == "counts" or (whole and not _ranks_or_ratings(matrix, values)):
        return Counts("counts")
    return None if whole else _scaled_by_gene(matrix, context)


def _in_units(scaled: Counts, matrix: Matrix, context: Context) -> Counts:
    """Also divides each sample by its smallest positive value, which is what a count of 1 became."""
    parts = stretches(len(matrix.variables), len(matrix.samples), 1 << 21)
    least = context.map(lambda part: smallest_positive(scaled.undo(matrix.dense(part), part, slice(None))), parts)
    scale = np.nan_to_num(1 / np.fmin.reduce(least))

    def undo(values: np.ndarray, rows: Any, columns: Any) -> np.ndarray:
        return (values := scaled.undo(values, rows, columns)) * scale[columns].astype(values.dtype)

    return Counts(scaled.kind, undo)


def _ranks_or_ratings(matrix: Matrix, inspected: np.ndarray) -> bool:
    """Whether whole numbers are each gene's ranks, or vary less than counts can."""
    first = np.asarray(matrix.dense(slice(0, _FEWEST_GENES)), np.float64)
    present = (~np.isnan(first)).sum(axis=1)
    values = np.ma.masked_invalid(inspected[(inspected > 0).any(axis=1)])
    steady = np.ma.median(values.var(axis=1, ddof=1) / values.mean(axis=1)) < 0.6
    return bool(steady or np.all(np.nansum(first, axis=1) == present * (present + 1) / 2))


def _multiples_of_smallest(values: np.ndarray) -> bool:
    """Whether each sample's values are whole multiples of its smallest, which is then a count of 1."""
    smallest = smallest_positive(values)
    return len(np.unique(smallest)) > 2 and small_and_whole(values / smallest)


def _scaled_by_gene(matrix: Matrix, context: Context) -> Counts | None:
    """Counts, if genes are often at their lowest value, and far more often in some samples than in others."""
    values = matrix.dense(slice(None, None, len(matrix.variables) // _GENES_INSPECTED + 1))
    lowest, samples = values == np.fmin.reduce(values, axis=1, keepdims=True), len(matrix.samples)
    if len(values) < _FEWEST_GENES or lowest.mean() <= 0.1 or lowest.sum(axis=0).var() <= 2 * lowest.var(axis=1).sum():
        return None
    if undo := unscaling(matrix, context):
        return _in_units(Counts("counts scaled by gene", undo), matrix, context)
    with_depth = np.nansum(normal_scores(values) * normal_scores(lowest.sum(axis=0) - lowest), axis=1)
    shift = abs(np.mean(with_depth**2) - 1 / samples) * samples**0.5  # What the depth adds to an average pair's z.
    zeros = lowest.sum(axis=1)
    if shift > _HARMLESS_SHIFT and np.mean(zeros[zeros < samples] > 1) > 0.75:  # Most genes have zeros: single cells.
        raise EdgewiseError(
            f"{matrix.origin} looks like counts that were scaled or corrected in a way that cannot be undone. "
            "Its zeros follow the sequencing depth, which would make false edges. Give the counts (in an "
            "AnnData, with --layer counts or --layer raw), or use the values as they are: --normalise none."
        )
    return None
