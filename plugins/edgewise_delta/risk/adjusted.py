"""Adjusting for covariates: one regression for each pair, with a product term for each contrast."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgewise_delta.common import SIGNS
from edgewise_delta.risk.analysis import Analysis, log_survival
from edgewise_delta.risk.bootstrap import redraw
from edgewise_delta.risk.likelihood import SPARSE_BELOW
from edgewise_delta.risk.odds import additivity_test, odds_columns
from edgewise_delta.risk.outcomes import Kind
from edgewise_delta.risk.regression import covariance, fit, response
from edgewise_delta.risk.rivals import by_cell, protective, rivals
from edgewise_delta.risk.significance import Columns, ratio_test, wald_test
from edgewise_delta.risk.study import Tables

_ROWS_REDRAWN = 2_000_000  # over all the draws of one test, which keeps it to seconds
_FEWEST_DRAWS = 199
_MOST_DOUBLINGS = 40


def cell_design(height: int, width: int) -> np.ndarray:
    """A row for each cell: the intercept, the levels of A and of B, and then their products."""
    a, b = np.eye(height)[:, 1:], np.eye(width)[:, 1:]
    return np.column_stack([np.ones(height * width), a.repeat(width, 0), np.tile(b, (height, 1)), np.kron(a, b)])


class Model:
    """The full model of one pair, on the combinations of cell and covariates that occur."""

    def __init__(self, events: np.ndarray, sizes: np.ndarray, covariates: np.ndarray, kind: Kind) -> None:
        self.kind, (_, self.height, self.width) = kind, sizes.shape
        group, self.cell = np.nonzero(sizes.reshape(len(sizes), -1))
        self.events, self.sizes, self.covariates = events[sizes > 0], sizes[sizes > 0], covariates[group]
        self.cells = cell_design(self.height, self.width)
        self.design = np.column_stack([self.cells[self.cell], self.covariates])
        self.products = np.arange(self.height + self.width - 1, len(self.cells))
        self.full = fit(self.design, self.events, self.sizes, kind)
        self.coefficients = self.full.coefficients[0]

    def product(self, x: int, y: int) -> int:
        return int(self.products[(x - 1) * (self.width - 1) + y - 1])

    @cached_property
    def covariance(self) -> np.ndarray:
        """NaN if the fit reaches a risk of 0, where Wald's theory fails."""
        predictor = self.design @ self.coefficients
        if self.kind != "case-control" and predictor.max() > 1e-4 * predictor.mean():
            return np.full((len(self.coefficients),) * 2, np.nan)
        return covariance(self.design, predictor, self.sizes, self.kind)

    def without(self, terms: np.ndarray | int, keys: np.ndarray, draws: int) -> tuple[float, int, bool, int, int]:
        """The test that these terms are 0: G, its degrees of freedom, whether sparse, and the bootstrap's counts."""
        design = np.delete(self.design, terms, axis=1)
        null = fit(design, self.events, self.sizes, self.kind)
        statistic, df = max(null.deviance[0] - self.full.deviance[0], 0), self.full.rank[0] - null.rank[0]
        expected = self.sizes * response(design @ null.coefficients[0], self.kind).clip(0)
        counts = [expected] if self.kind == "rates" else [expected, self.sizes - expected]
        least = min(np.bincount(self.cell, count)[np.unique(self.cell)].min() for count in counts)
        if not (least < SPARSE_BELOW and df and draws):
            return statistic if df else np.nan, df, least < SPARSE_BELOW, 0, 0

        def ratios(events: np.ndarray) -> np.ndarray:
            narrow, wide = (fit(one, events, self.sizes, self.kind).deviance for one in (design, self.design))
            return narrow - wide

        most = min(draws, max(_FEWEST_DRAWS, _ROWS_REDRAWN // len(expected)))
        return statistic, df, True, *redraw(ratios, statistic, expected, self.sizes, self.kind == "rates", keys, most)

    def limit(self, term: int, side: int, z: float) -> float:
        """Where the likelihood ratio of one coefficient reaches z squared, on one side of its estimate."""
        from scipy.optimize import brentq

        design, column, best = np.delete(self.design, term, axis=1), self.design[:, term], self.coefficients[term]
        seen = {0.0: -z}

        def excess(distance: float) -> float:
            if distance not in seen:
                held = fit(design, self.events, self.sizes, self.kind, (best + side * distance) * column)
                rise = held.deviance[0] - self.full.deviance[0] if held.rank[0] < self.full.rank[0] else np.nan
                seen[distance] = np.sqrt(max(rise, 0)) - z
            return seen[distance]

        near, far = 0.0, z * np.sqrt(self.events @ column + 1) / (self.sizes @ column)
        while excess(far) < 0 and len(seen) < _MOST_DOUBLINGS:
            near, far = far, 2 * far
        return best + side * brentq(excess, near, far, xtol=1e-7 * far) if excess(far) >= 0 else np.nan

    def standardised(self, x: int, y: int) -> tuple[np.ndarray, np.ndarray]:
        """The risks of four cells averaged over everyone's covariates (or the average subject's odds or rates)."""
        weights = self.sizes / self.sizes.sum()
        if self.kind == "cohort":
            weights = weights * np.exp(self.covariates @ self.coefficients[len(self.cells) :])
        rows = self.cells[[0, y, x * self.width, x * self.width + y]]
        rows = np.column_stack([rows, np.tile(weights @ self.covariates / weights.sum(), (4, 1))])
        if self.kind == "cohort":
            slopes = -np.exp(rows[:, : len(self.cells)] @ self.coefficients[: len(self.cells)]) * weights.sum()
            values = 1 + slopes
        else:
            predictor = rows @ self.coefficients
            values, slopes = (-predictor, -np.ones(4)) if self.kind == "rates" else (np.exp(predictor),) * 2
        if self._confounded or values.min() < 0:
            return np.full(4, np.nan), np.full((4, 4), np.nan)
        return values, (slopes[:, None] * rows) @ self.covariance @ (slopes[:, None] * rows).T

    @cached_property
    def _confounded(self) -> bool:
        """Whether a covariate merely repeats the factors, so that their own effects cannot be told from its."""
        centred = self.covariates - self.covariates.mean(axis=0)
        own = np.linalg.matrix_rank(centred.T @ centred, tol=1e-9) if centred.size else 0
        return bool(self.full.rank[0] < len(np.unique(self.cell)) + own)


@dataclass(frozen=True)
class Adjusted(Analysis):
    covariates: np.ndarray

    def model(self, tables: Tables, table: int) -> Model:
        return Model(tables.events[table], tables.sizes[table], self.covariates, self.kind)

    def _contrasts(self, tables: Tables) -> Iterator[tuple[int, Model, int, int]]:
        """Each contrast whose four cells are filled, with its pair's model and its levels."""
        filled = (tables.totals[1] > 0).all(axis=1)
        for table in np.unique(tables.table[filled]):
            model = self.model(tables, table)
            for at in np.flatnonzero(filled & (tables.table == table)).tolist():
                yield at, model, int(tables.x[at]), int(tables.y[at])

    def _gathered(self, tables: Tables, each: Callable[[int, Model, int], tuple], width: int) -> tuple[np.ndarray, ...]:
        """Standardised values, their covariance, and the `width` numbers of `each(contrast, model, term)`."""
        values, spreads = np.full((len(tables), 4), np.nan), np.full((len(tables), 4, 4), np.nan)
        numbers = np.full((width, len(tables)), np.nan)
        for at, model, x, y in self._contrasts(tables):
            values[at], spreads[at] = model.standardised(x, y)
            numbers[:, at] = each(at, model, model.product(x, y))
        edge = ~self.interior(*tables.totals).all(axis=1)
        spreads[edge] = np.nan
        if self.kind == "case-control":
            values[edge] = np.nan
        else:
            values[tables.totals[0] == 0] *= 0  # the barrier leaves a trace of risk, which ratios would blow up
        return values, spreads, *numbers


class AdjustedCohort(Adjusted):
    def test(self, tables: Tables) -> Columns:
        draws = self.parameters.draws if self.parameters.test == "lr" else 0

        def each(at: int, model: Model, term: int) -> tuple:
            return -model.coefficients[term], model.covariance[term, term], *model.without(term, tables.keys[at], draws)

        risks, _, delta, variance, statistic, _, sparse, hits, drawn = self._gathered(tables, each, 7)
        crude, empty = self._crude(tables), np.isnan(statistic)
        delta = np.where(empty, np.nan, np.where(np.isfinite(crude), delta, crude))
        se = np.where(self.interior(*tables.totals).all(axis=1) & ~empty, np.sqrt(variance), np.nan)
        wald = self.parameters.test == "wald"
        test = wald_test(delta / se, sparse > 0) if wald else ratio_test(statistic, sparse > 0, hits, drawn)
        columns = {"score": delta, "delta": delta, "lr": statistic, "se": se, "z": delta / se}
        if wald:
            columns |= {"low": delta - self.z * se, "high": delta + self.z * se}
        return columns | test | {"empty": empty, "protective": protective(risks)}

    def describe(self, tables: Tables) -> Columns:
        crude, wald = self._crude(tables), self.parameters.test == "wald"

        def limits(at: int, model: Model, term: int) -> tuple:
            bounded = {side: not wald and not np.isnan(crude[at]) and crude[at] != side * np.inf for side in (-1, 1)}
            return tuple(-model.limit(term, -side, self.z) if bounded[side] else np.nan for side in bounded)

        risks, spreads, low, high = self._gathered(tables, limits, 2)
        return by_cell("risk", risks) | rivals(risks, spreads, self.z) | ({} if wald else {"low": low, "high": high})

    def _crude(self, tables: Tables) -> np.ndarray:
        """Delta is infinite or undefined after adjustment exactly when it is so before."""
        return log_survival(*tables.totals, self.rates)[0] @ SIGNS


class AdjustedCaseControl(Adjusted):
    def test(self, tables: Tables) -> Columns:
        odds, spreads = self._gathered(tables, lambda *_: (), 0)
        found = additivity_test(tables, odds, spreads)
        found["empty"] |= np.isnan(odds[:, 0]) & self.interior(*tables.totals).all(axis=1)
        return found

    def describe(self, tables: Tables) -> Columns:
        def limits(at: int, model: Model, term: int) -> tuple:
            return model.limit(term, -1, self.z), model.limit(term, 1, self.z)

        odds, spreads, *ends = self._gathered(tables, limits, 2)
        low, high = np.where(np.isnan(odds[:, 0]), np.nan, np.exp(ends))
        return odds_columns(odds, spreads, self.z) | {"ratio_low": low, "ratio_high": high}
