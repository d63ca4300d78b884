"""Hidden factors: batches, cell types and whatever else moves many genes at once.

They are principal components of the expression. A hotspot's targets make a component too, and to adjust for that would
remove the signal. So a locus that is associated with the components gets its own, taken from the genes that are not
linked to it and so cannot be downstream of it. All come from one decomposition: a locus's factors are combinations of
the leading axes.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from edgewise.kernels.heap import id_order
from edgewise.plugin import Context, EdgewiseError, counted
from edgewise.plugin.expression import FEWEST_FREE, critical_share, spread_rows

HowMany = Literal["auto"] | Annotated[int, Field(ge=0, le=200)]

_MOST, _SAMPLES_FOR_EACH, _GENES_FOR_EACH = 20, 5, 50
_SPARE = 32
_LINKED = 0.01
_MOSTLY_CONTROLS, _SMALL = 0.75, 2.5
_BLOCK, _PASSES = 24, 4
_PARTS = 4
_GENES_COMPARED = 16


@dataclass(frozen=True)
class HiddenFactors:
    axes: np.ndarray
    """Orthonormal rows over the samples: the factors, and then some spare components."""
    loadings: np.ndarray
    """Genes by axes: their correlations."""
    gram: np.ndarray
    """The loadings' cross-products over all genes."""
    count: int
    stated: bool
    covariates: np.ndarray
    free: int
    """The samples, less the rank of the covariates."""

    @classmethod
    def of(
        cls, ids: list[str], values: np.ndarray, covariates: np.ndarray, wanted: HowMany, context: Context
    ) -> "HiddenFactors":
        """From genes as rows of length 1, orthogonal to the covariates."""
        genes, free = len(ids), values.shape[1] - len(covariates)
        most = min(_MOST, free // _SAMPLES_FOR_EACH, genes // _GENES_FOR_EACH) if wanted == "auto" else wanted
        if most and most > min(free - FEWEST_FREE, genes - 2):
            raise EdgewiseError(
                f"{counted(values.shape[1], 'sample')} and {counted(genes, 'gene')} cannot carry --hidden-factors "
                f"{wanted}. Ask for fewer, or for auto."
            )
        axes, loadings = np.empty((0, values.shape[1])), np.empty((genes, 0))
        if most:
            axes, loadings = _principal_axes(id_order(ids), values, covariates, most + _SPARE, context)
        count = _leading(_heights((loadings**2).sum(axis=0)[:most], genes, free) > 1) if wanted == "auto" else most
        size = count + _SPARE if count else 0
        axes, loadings = axes[:size], np.ascontiguousarray(loadings[:, :size], np.float64)
        factors = cls(axes, loadings, loadings.T @ loadings, min(count, len(axes)), wanted != "auto", covariates, free)
        if wanted:
            context.note(factors._effect(spread_rows(ids, _GENES_COMPARED), values))
        return factors

    @property
    def common(self) -> np.ndarray:
        """The factors of most loci, as combinations of the axes: one in each row."""
        return np.eye(self.count, len(self.axes))

    def involvement(self, correlations: np.ndarray, loci: int) -> np.ndarray:
        """For variants' correlations with the axes: above 1 if chance would give that to none of this many loci.

        Below that, the factors are confounders like any other, even if they make many genes seem linked.
        """
        if not self.count:
            return np.zeros(len(correlations))
        squares, level = correlations[:, : self.count] ** 2, 0.025 / loci
        together = critical_share(level, self.count, self.free - self.count)
        alone = critical_share(level / self.count, 1, self.free - 1)
        return np.maximum(squares.sum(axis=1) / together, squares.max(axis=1) / alone)

    def of_locus(self, correlations: np.ndarray) -> np.ndarray:
        """The factors of the genes that are not linked to a variant, from its correlation with every gene."""
        linked = self.loadings[correlations**2 > critical_share(_LINKED, 1, self.free - 1)]
        variances, combinations = np.linalg.eigh(self.gram - linked.T @ linked)
        variances, combinations = variances[::-1], combinations.T[::-1]
        height = _heights(variances, max(len(self.loadings) - len(linked), 1), self.free)
        # Some targets of a weak instrument pass for controls. What they leave of their own component is small.
        whole = np.vecdot(combinations @ self.gram, combinations)
        others = ~((variances < _MOSTLY_CONTROLS * whole) & (height < _SMALL))
        count = self.count if self.stated else _leading(height[others][: self.count] > 1)
        return combinations[others][:count]

    def unmoved(self, factors: np.ndarray, correlations: np.ndarray) -> np.ndarray:
        """Some factors without those that a variant moves, from its correlations with the axes.

        The most associated goes first, until the rest together explain no more of the variant than chance does.
        """
        squares = (factors @ correlations) ** 2
        order, count = np.argsort(squares), len(factors)
        while count and squares[order[:count]].sum() > critical_share(_LINKED, count, self.free - count):
            count -= 1
        return factors[order[:count]]

    def lengths(self, factors: np.ndarray) -> np.ndarray:
        """What is left of each gene's length once these factors are taken from it."""
        explained = self.loadings @ factors.T
        return np.sqrt((1 - np.einsum("ij,ij->i", explained, explained)).clip(1e-12))

    def _effect(self, sampled: np.ndarray, values: np.ndarray) -> str:
        """What the factors do to the correlations of a sample of the genes."""
        if not self.count:
            few = f"they cannot be told from under {_GENES_FOR_EACH} genes"
            return (
                f"Used no hidden factors: {few if len(values) < _GENES_FOR_EACH else 'none stands out from the noise'}."
            )
        loadings, lengths = self.loadings[:, : self.count], self.lengths(self.common)
        raw = values[sampled] @ values.T
        adjusted = (raw - loadings[sampled] @ loadings.T) / (lengths[sampled, None] * lengths)
        before, after = (
            ((r**2 > critical_share(_LINKED, 1, free - 1)).sum() - len(r)) / (r.size - len(r))
            for r, free in ((raw, self.free), (adjusted, self.free - self.count))
        )
        return (
            f"Used {counted(self.count, 'hidden factor')}, with {1 - np.mean(lengths**2):.0%} of the variance of "
            f"expression. The gene pairs that correlate at p < {_LINKED} fell from about {before:.0%} to "
            f"{after:.0%}; --hidden-factors 0 turns this off."
        )


def unit_residuals(values: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """Rows with a missing value at the mean, made orthogonal to some orthonormal rows and of length 1 (or 0)."""
    if np.isnan(values).any():
        values = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    left = values - values @ nuisance.T @ nuisance
    before, after = np.vecdot(values, values), np.vecdot(left, left)
    left *= (np.where(after > 1e-14 * before, after, np.inf) ** -0.5)[:, None]
    return left


def _leading(marks: np.ndarray) -> int:
    return int(np.argmin(np.append(marks, False)))


def _heights(variances: np.ndarray, genes: int, free: int) -> np.ndarray:
    """Each component over the Marchenko-Pastur edge of the rest, plus two units of its Tracy-Widom spread."""
    before = np.cumsum(variances) - variances
    samples, width = np.sqrt(free - np.arange(len(variances))), math.sqrt(genes)
    edge = (samples + width) ** 2 + 2 * (samples + width) * np.cbrt(1 / samples + 1 / width)
    return variances / ((genes - before).clip(1e-9) / (samples * width) ** 2 * edge)


def _principal_axes(
    order: np.ndarray, values: np.ndarray, covariates: np.ndarray, count: int, context: Context
) -> tuple[np.ndarray, np.ndarray]:
    """The leading axes and their loadings, by block Krylov iteration (Musco and Musco 2015).

    It starts from sums of genes that follow from their ids, so the order of genes and samples changes nothing.
    """
    parts, width = np.array_split(values, _PARTS), max(_BLOCK, count // 3)
    weights = np.random.default_rng(0).random((len(order), width), np.float32)[order].astype(values.dtype) - 0.5
    basis, loadings = covariates, []
    for _ in range(_PASSES):
        sums = context.map(lambda part: part[0].T @ part[1], zip(np.array_split(weights, _PARTS), parts, strict=True))
        block = np.linalg.qr(np.vstack([basis, np.sum(sums, axis=0, dtype=np.float64)]).T)[0].T[len(basis) :]
        basis, weights = np.vstack([basis, block]), loadings_on(block, values, context)
        loadings.append(weights)
    stacked = np.hstack(loadings)
    combinations = np.linalg.eigh((stacked.T @ stacked).astype(np.float64))[1].T[::-1][: min(count, len(values))]
    return combinations @ basis[len(covariates) :], stacked @ combinations.T.astype(values.dtype)


def loadings_on(axes: np.ndarray, values: np.ndarray, context: Context) -> np.ndarray:
    columns = axes.T.astype(values.dtype)
    return np.vstack(context.map(lambda part: part @ columns, np.array_split(values, _PARTS)))
