"""Expression as vectors whose products are correlations: freed of depth and covariates, centred and of length 1."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from edgewise.contract.context import Context
from edgewise.data.matrix import Matrix
from edgewise.errors import EdgewiseError, counted, some
from edgewise.expression.depth import Depth, Read
from edgewise.expression.normal_scores import to_normal_scores
from edgewise.expression.vectors import as_slice, remove_covariates, skewness, standardise, stretches

FEWEST_FREE = 5
"""How many more samples than covariates a variable needs."""

_NOTABLE_SKEW = 0.05
_FEW_ZEROS, _MANY_ZEROS = 0.1, 0.7
_HEAVY_SKEW = 2.0
_UNDECIDED, _RESIDUAL, _FLATTENED, _RANKED = range(4)
_MOST_IN_DOUBLE_PRECISION = 1 << 24
_MOST_HELD = 1 << 27


@dataclass(frozen=True)
class Expression:
    """Stands in for the array of some genes' vectors, which would be large. Indexing by rows computes them."""

    matrix: Matrix
    read: Read
    """From rows of the matrix, their values or counts over the samples in use. It may give a view."""
    covariates: np.ndarray
    depth: Depth | None
    rows: np.ndarray
    transforms: np.ndarray
    """For counts, how each row of the matrix is transformed; `_UNDECIDED` until it is first written."""
    dtype: Any = np.float64

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.covariates.shape[1]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        chosen = self.rows[rows]
        values = np.empty((len(chosen), self.shape[1]), self.dtype)
        for part in stretches(*values.shape):
            self.write(chosen[part], values[part])
        return values

    def write(self, rows: np.ndarray, out: np.ndarray) -> tuple[np.ndarray, ...]:
        """Write the vectors of these rows of the matrix.

        Returns their `skew` (NaN for a gene that cannot be tested), `lengths`, `incomplete` and `observed`.
        """
        given, covariates = self.read(as_slice(rows)), self.covariates
        if self.depth is None:
            scores = out if out.dtype == np.float64 else np.empty(out.shape)
            scores[:] = given
            skew = to_normal_scores(scores)
        else:
            scores, skew, self.transforms[rows] = _of_counts(self.depth, given, covariates, self.transforms[rows])
        present, lengths = ~np.isnan(given), np.ones(len(rows))
        gappy = np.flatnonzero(~present.all(axis=1))
        skew[gappy[present[gappy].sum(axis=1) < len(covariates) + FEWEST_FREE]] = np.nan
        if len(covariates) > 1:
            remove_covariates(scores, present, covariates)
            lengths = np.sqrt(np.vecdot(scores, scores))
            scores /= np.where(lengths > 1e-6, lengths, np.inf)[:, None]
            skewed = abs(skew) >= _NOTABLE_SKEW
            skew[skewed] = skewness(scores[skewed])
            skew[lengths <= 1e-6] = np.nan
        out[:] = scores
        gappy = gappy[~np.isnan(skew[gappy])]
        return skew, lengths, gappy, present[gappy]


@dataclass(frozen=True)
class Variables:
    ids: list[str]
    values: Any
    """Variables by samples, with 0 for a missing value: an array of doubles, unless `compact` was asked for."""
    skew: np.ndarray
    """The skewness that ties or low counts leave in a variable, or 0."""
    incomplete: np.ndarray
    """The variables that have missing values."""
    observed: np.ndarray
    """Incomplete variables by samples: 1 where there is a value."""
    lengths: np.ndarray
    """Each variable's length after the covariates, as a share of its length before."""
    shared_error: np.ndarray | None = None
    """For counts: see `Depth.shared_error`."""

    @property
    def counts(self) -> bool:
        """Whether they were counts, from which the depth was removed."""
        return self.shared_error is not None

    @property
    def measured(self) -> np.ndarray:
        """How many values each has."""
        samples = np.full(len(self.ids), self.values.shape[1])
        samples[self.incomplete] = self.observed.sum(axis=1)
        return samples

    def take(self, rows: np.ndarray | slice, *, lazily: bool = False) -> "Variables":
        """Some of the variables. With `lazily`, values that are not held stay so."""
        at, lazily = np.arange(len(self.ids))[rows], lazily and isinstance(self.values, Expression)
        values = replace(self.values, rows=self.values.rows[at]) if lazily else self.values[rows]
        _, incomplete, slots = np.intersect1d(at, self.incomplete, return_indices=True)
        error = None if self.shared_error is None else self.shared_error[at]
        ids = [self.ids[row] for row in at.tolist()]
        return Variables(ids, values, self.skew[at], incomplete, self.observed[slots], self.lengths[at], error)

    @cached_property
    def by_sample(self) -> np.ndarray:
        return np.ascontiguousarray(self.values[:].T)

    @property
    def method(self) -> str:
        """What was done, as a sentence for a methods section."""
        if not self.counts:
            return "Each gene's expression was replaced by its normal scores."
        return (
            "Sequencing depth was removed from the counts by Pearson residuals of a negative binomial model. Genes "
            "with at most 10% zeros, and skewed genes with at most 70%, were replaced by their normal scores."
        )

    def with_gaps(self, rows: np.ndarray | slice) -> np.ndarray:
        """Some variables, with NaN for missing."""
        values = np.array(self.values[rows], np.float64)
        if len(self.incomplete):
            _, gappy, slots = np.intersect1d(np.arange(len(self.ids))[rows], self.incomplete, return_indices=True)
            values[gappy] = np.where(self.observed[slots], values[gappy], np.nan)
        return values


def variables_of(expression: Expression, context: Context, compact: bool) -> Variables:
    matrix, rows, (count, samples) = expression.matrix, expression.rows, expression.shape
    single = compact and count * samples > _MOST_IN_DOUBLE_PRECISION and samples >= 2000
    held = not single or count * samples <= _MOST_HELD
    source = replace(expression, dtype=np.float32) if single else expression
    needed = held * (4 if single else 8) * count * samples
    context.require_memory(needed, f"Normalising {matrix.origin}", "Use fewer genes or samples.")
    values: Any = np.empty(source.shape, source.dtype) if held else source

    def write(part: slice) -> tuple[np.ndarray, ...]:
        out = values[part] if held else np.empty((len(rows[part]), samples))
        skew, lengths, gappy, observed = source.write(rows[part], out)
        return skew, lengths, part.start + gappy, observed

    written = context.map(write, stretches(*source.shape))
    skew, lengths, incomplete, observed = (np.concatenate(parts) for parts in zip(*written, strict=True))
    usable = ~np.isnan(skew)
    skew[abs(skew) < _NOTABLE_SKEW] = 0
    _report(matrix, matrix.names(rows[~usable]), bool(usable.any()), observed, context)
    if not usable.all():
        values = _moved_up(values, np.flatnonzero(usable)) if held else replace(source, rows=rows[usable])
        skew, incomplete = skew[usable], (np.cumsum(usable) - 1)[incomplete]
    error = expression.depth.shared_error(rows[usable]) if expression.depth else None
    return Variables(matrix.names(rows[usable]), values, skew, incomplete, 1.0 * observed, lengths[usable], error)


def _moved_up(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`values[kept]` without a second copy."""
    for part in stretches(len(kept), values.shape[1]):
        values[part] = values[kept[part]]
    return values[: len(kept)]


def _of_counts(depth: Depth, counts: np.ndarray, covariates: np.ndarray, transforms: np.ndarray) -> tuple[Any, ...]:
    """The residuals; or normal scores, for genes with few zeros and for those whose outliers would cost most power.

    Also their skewness and transforms. Covariates multiply a well-measured gene, so they are left to be taken from
    its scores.
    """
    skew = standardise(scores := depth.residuals(counts, covariates)).skew
    zeros, present = (marks.sum(axis=1, dtype=np.int32) for marks in (counts == 0, counts >= 0))
    skewed = (zeros <= _MANY_ZEROS * present) & (skew > _HEAVY_SKEW)
    chosen = np.where(zeros <= _FEW_ZEROS * present, _RANKED, np.where(skewed, _FLATTENED, _RESIDUAL))
    transforms = np.where(transforms == _UNDECIDED, chosen, transforms)
    if len(rows := np.flatnonzero(transforms == _FLATTENED)):
        skew[rows], scores[rows] = standardise(flattened := depth.flattened_scores(counts[rows])).skew, flattened
    if len(rows := np.flatnonzero(transforms == _RANKED)):
        skew[rows], scores[rows] = to_normal_scores(normal := depth.residuals(counts[rows])), normal
        skew[rows[~(np.fmax.reduce(counts[rows], axis=1) > np.fmin.reduce(counts[rows], axis=1))]] = np.nan
    return scores, skew, transforms


def _report(matrix: Matrix, unusable: list[str], any_left: bool, observed: np.ndarray, context: Context) -> None:
    why = "constant, almost wholly missing or explained by the covariates"
    if not any_left:
        raise EdgewiseError(f"{matrix.origin}: every gene to be tested ({some(unusable)}) is {why}. Check its values.")
    if unusable:
        context.note(f"Left out {counted(len(unusable), 'gene')} of {matrix.name} as {why}: {some(unusable)}.")
    if len(observed):
        context.note(
            f"{matrix.name}: {counted(int((~observed).sum()), 'value')} of {counted(len(observed), 'gene')} missing; "
            "each pair is tested on the samples that it has."
        )
