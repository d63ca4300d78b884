"""Partial correlations of any pairs of variables, each on the samples that both have."""

from itertools import compress
from typing import Any

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import Context, Matrix, counted, some
from edgewise.plugin.expression import (
    FEWEST_FREE,
    Cohort,
    Products,
    as_slice,
    spread_rows,
    stretches,
    to_unit_residuals,
)
from edgewise_priors.bayes_factor import FEWEST_SAMPLES
from edgewise_priors.gaps import listed_on_shared_samples, rectangle_on_shared_samples

_FEWEST_JUDGED, _HEAVY_KURTOSIS = 100, 4


class Correlations:
    """Of the variables of all the cohort's tables, in their order. Nearly normal measurements are taken as they are."""

    def __init__(self, cohort: Cohort, loaded: bool, context: Context) -> None:
        """`loaded` says that a loading is among the covariates, and that is measured in normal scores."""
        tables = list(cohort.counts)
        self.layer = np.repeat(np.arange(len(tables), dtype=np.int8), [len(table.variables) for table in tables])
        self.skew, self.constant = np.zeros(len(self.layer)), np.ones(len(self.layer), bool)
        self.samples, self.most_gaps = cohort.free + 1, 0
        """For a complete pair, the samples less the rank of the covariates; and the most that a variable lacks."""
        self.method, self.products, counts = "", None, {}
        for at, table in enumerate(tables):
            if cohort.free >= FEWEST_FREE and (cohort.counts[table] or loaded or _heavy_tailed(table, cohort, context)):
                variables = cohort.variables(table, context, compact=True)
                rows = np.flatnonzero(self.layer == at)[table.positions(variables.ids)]
                self.skew[rows], self.constant[rows], self.method = variables.skew, False, f"{variables.method} "
                counts[at] = rows, variables
        if len(tables) == 1 and counts and not len(variables.incomplete):  # These are never dense as a whole.
            self.products = Products.of(variables, variables, context)
            self._row = (np.cumsum(~self.constant) - 1).clip(0)
        else:
            self._hold(cohort, counts, context)
        if self.samples < FEWEST_SAMPLES:
            context.note(f"The covariates leave fewer than {FEWEST_SAMPLES} samples, which hold no evidence.")
            self.constant[:] = True
        if constant := list(compress((name for table in tables for name in table.variables), self.constant)):
            context.note(f"{counted(len(constant), 'variable')} without variation: {some(constant)}.")

    def _hold(self, cohort: Cohort, counts: dict[int, Any], context: Context) -> None:
        tables, shape = list(cohort.counts), (len(self.layer), len(cohort.samples))
        context.require_memory(17 * shape[0] * shape[1], f"Correlating {tables[0].origin}", "Use fewer genes.")
        values = np.zeros(shape)
        for at, table in enumerate(tables):
            if at in counts:
                values[counts[at][0]] = counts[at][1].with_gaps(slice(None))
            else:
                values[self.layer == at] = table.dense(samples=cohort.samples)
        lacking = (absent := np.isnan(values)).sum(axis=1)
        largest = np.fmax.reduce(abs(values), axis=1, keepdims=True)
        values /= np.where(largest > 0, largest, 1) / 1e9  # So that only rounding passes for no variation.
        self._values, self.constant = values, ~np.any(to_unit_residuals(values, cohort.covariates), axis=1)
        self.most_gaps, basis = int(lacking.max()), np.ascontiguousarray(cohort.covariates.T)
        self._gaps = values, basis, np.append(0, np.cumsum(lacking)), np.nonzero(absent)[1].astype(np.int32)

    def __call__(self, one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """For two lists of variables, or a column and a row of them: the correlations, and the pairs' `samples`.

        The first is NaN for a constant variable, and the second is None if every pair is complete.
        """
        ends, samples = (one.ravel().astype(np.int32), other.ravel().astype(np.int32)), None
        r = self._listed(*ends) if one.ndim == 1 else self._rectangle(*ends)
        if self.most_gaps:
            samples = np.full(r.shape, self.samples, np.int32)
            correct = listed_on_shared_samples if one.ndim == 1 else rectangle_on_shared_samples
            correct(self._gaps, *ends, r, samples)
        if self.constant.any():
            r[self.constant[one] | self.constant[other]] = np.nan
        return r, samples

    def _rectangle(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if self.products:
            return self.products.block(self._row[rows], self._row[columns]).astype(np.float64, copy=False)
        return self._values[as_slice(rows)] @ self._values[as_slice(columns)].T

    def _listed(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        r = np.empty(len(one))
        if not self.products:
            _products(self._values, one, other, r)
            return r
        rows, row = np.unique(one, return_inverse=True)
        for part in stretches(len(rows), 512):
            at = np.flatnonzero((row >= part.start) & (row < part.stop))
            columns, column = np.unique(other[at], return_inverse=True)
            r[at] = self._rectangle(rows[part], columns)[row[at] - part.start, column]
        return r


def _heavy_tailed(table: Matrix, cohort: Cohort, context: Context) -> bool:
    """As with outlying samples, raw intensities or silent genes. A few values then decide Pearson's correlation."""
    if cohort.how == "none" or len(table.variables) < _FEWEST_JUDGED:
        return False
    values = table.dense(spread_rows(table.variables, 2 * _FEWEST_JUDGED), cohort.samples).astype(np.float64)
    measured = np.count_nonzero(~np.isnan(values), axis=1)
    kurtosis = measured * np.sum(np.square(to_unit_residuals(values, cohort.covariates) ** 2), axis=1)
    if heavy := np.quantile(kurtosis, 0.75) > _HEAVY_KURTOSIS:
        context.note(f"{table.name} has heavy tails, so its normal scores were used (--normalise none: the values).")
    return bool(heavy)


@kernel(fast=True)
def _products(values: np.ndarray, one: np.ndarray, other: np.ndarray, products: np.ndarray) -> None:
    for at in range(len(one)):
        x, y, total = values[one[at]], values[other[at]], 0.0
        for sample in range(len(x)):
            total += x[sample] * y[sample]
        products[at] = total
