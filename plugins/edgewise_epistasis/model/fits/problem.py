"""What every fitting method takes and returns: plain arrays, with no ids."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from edgewise.kernels import kernel
from edgewise_epistasis.model.fits.likelihood import Response, Solution

MAIN, GXG, GXE = range(3)
KINDS = ("main", "GxG", "GxE")
_STRETCH = 1024  # So many samples of every factor stay in the processor's cache.


@kernel(fast=True)
def _add_weighted_sums(values: np.ndarray, factors: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for start in range(0, len(weights), _STRETCH):
        for row in range(len(sums)):
            left, right, total = factors[row, 0], factors[row, 1], weights.dtype.type(0)
            for sample in range(np.uint64(start), np.uint64(min(start + _STRETCH, len(weights)))):
                total += values[left, sample] * values[right, sample] * weights[sample]
            sums[row] += total


@dataclass(frozen=True)
class Products:
    """A matrix whose rows are products of two rows of `values`. It is far larger than they are, so it is not stored."""

    values: np.ndarray
    factors: np.ndarray

    def __len__(self) -> int:
        return len(self.factors)

    def __getitem__(self, rows: Any) -> np.ndarray:
        products = np.empty((len(self.factors[rows]), self.values.shape[1]))
        for product, (left, right) in zip(products, self.factors[rows].tolist(), strict=True):
            np.multiply(self.values[left], self.values[right], out=product)
        return products

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(self))
        _add_weighted_sums(self.values, np.ascontiguousarray(self.factors), weights.astype(self.values.dtype), sums)
        return sums

    @cached_property
    def spread(self) -> np.ndarray:
        """Each row's standard deviation, or 1 if it is constant."""
        equal = np.full(self.values.shape[1], 1 / self.values.shape[1])
        squares = Products(self.values**2, self.factors) @ equal
        variance = squares - (self @ equal) ** 2
        return np.sqrt(np.where(variance > 100 * np.finfo(self.values.dtype).eps * squares, variance, 1))


@dataclass(frozen=True)
class Problem:
    """A response, its covariates, and the candidate columns. A term is a marker or a pair, with all its columns."""

    response: Response
    fixed: np.ndarray
    """Rows that are always in the model and never penalised, the intercept first."""
    null: Solution
    """The fit of those alone."""
    x: Products
    """One row for each candidate column, main effects first. The other arrays also run over the columns."""
    term: np.ndarray
    """Its term, in rising order."""
    kind: np.ndarray
    parents: np.ndarray
    """The two columns whose product it is; -1 for an exposure, and for a main effect."""
    rivals: np.ndarray
    """How many terms of its kind there were before any screen."""
    share: np.ndarray
    """Its share of its term's error rate."""
    weight: np.ndarray
    """How many times likelier than its rivals it is to matter, before the fit."""
    excess: np.ndarray
    """How many times more its z squared varies by chance than the model says. Each method raises its bar by that."""
    groups: np.ndarray
    """Columns by groups: 1 or -1 where a column's prior mean follows that of a gene or pathway."""
    protected: np.ndarray
    """What a penalised fit must keep: main effects for heredity, and interactions that pass their test."""

    @property
    def samples(self) -> int:
        return len(self.response.y)

    @cached_property
    def starts(self) -> np.ndarray:
        """Each term's first column."""
        return np.unique(self.term, return_index=True)[1]

    @cached_property
    def rival_columns(self) -> np.ndarray:
        return self.rivals * np.bincount(self.term)[self.term]

    @cached_property
    def noise_level(self) -> np.ndarray:
        """About the largest z that chance gives among a column's rivals, lower for one that the prior favours."""
        return np.sqrt(2 * self.excess * np.log(np.maximum(self.rival_columns / self.weight, 2)))

    @cached_property
    def main_effects(self) -> "Problem":
        """The same without interactions."""
        main = self.kind == MAIN
        names = ("term", "kind", "parents", "rivals", "share", "weight", "excess", "groups")
        parts = {name: getattr(self, name)[main] for name in names}
        x = Products(self.x.values, self.x.factors[main])
        return replace(self, **parts, x=x, protected=np.zeros(len(x), bool))

    def rows(self, columns: Any) -> np.ndarray:
        """The covariates, and below them these columns."""
        return np.vstack([self.fixed, self.x[columns]])

    def padded(self, values: np.ndarray, filler: float = 0.0) -> np.ndarray:
        """Values for the columns, with `filler` in front for the covariates."""
        return np.concatenate([np.full(len(self.fixed), filler), values])

    def any_of_term(self, marks: np.ndarray) -> np.ndarray:
        """Along the last axis, from the columns' marks to the terms'."""
        return np.logical_or.reduceat(marks, self.starts, axis=-1)


@dataclass(frozen=True)
class Fit:
    """Arrays run over the covariates and then the candidate columns, unless said otherwise."""

    coefficients: np.ndarray
    precision: np.ndarray
    """Of the normal prior that stands in for the penalty at the estimate; infinite for a column that was left out."""
    dispersion: float
    selected: np.ndarray | None = None
    """The terms that the method chose. None if it only shrinks, and a test must choose."""
    inclusion: np.ndarray | None = None
    """For each term, its posterior probability."""
    draws: np.ndarray | None = None
    """Posterior draws of the coefficients, with the dispersion in a last column."""
    facts: dict[str, float] = field(default_factory=dict)
    tuning: list[dict[str, float]] = field(default_factory=list)
    """The rows of a table of what was tried."""

    @property
    def used(self) -> np.ndarray:
        """The coefficients that are not held at zero."""
        return np.isfinite(self.precision) & ((self.coefficients != 0) | (self.draws is None))
