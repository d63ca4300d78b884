"""Forward selection and then backward elimination. Score and Wald statistics rank the moves; exact fits decide."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from edgewise_epistasis.model.fits.likelihood import Solution, solve
from edgewise_epistasis.model.fits.problem import MAIN, Fit, Problem, Products
from edgewise_epistasis.model.parameters import ModelParameters

PER_LOD = 2 * math.log(10)
_REFITTED = 4
_MOST_FAILURES = 20
_PATIENCE = 6
_ALIASED = 1e-8


class Criterion:
    """What a model costs, on the scale of -2 log-likelihood.

    A model is a set of units, each of which enters and leaves as one: a column, or a whole term.
    """

    def __init__(self, problem: Problem, options: ModelParameters, lod_penalties: tuple | None = None) -> None:
        unit = problem.term if options.whole_terms else np.arange(len(problem.x))
        _, first, df = np.unique(unit, return_index=True, return_counts=True)
        within = np.arange(df.max())
        self.columns = np.where(within < df[:, None], first[:, None] + within, -1)  # padded with -1
        self.parents = np.where(problem.parents >= 0, unit[problem.parents], -1)[first]
        self.main, self.is_pair = problem.kind[first] == MAIN, self.parents.min(axis=1) >= 0
        rivals = (problem.rivals if options.whole_terms else problem.rival_columns)[first]
        self.per_df = {"lod": 0.0, "aic": 2.0}.get(options.criterion, math.log(problem.samples))
        self.discount = 0.0  # The first interaction of each connected group of loci is lighter by this.
        if options.criterion != "lod":
            cost = 2 * np.log(np.maximum(rivals / options.expected - 1, 1)) if options.criterion == "mbic" else 0
        elif lod_penalties:
            locus, heavy, light = (PER_LOD * min(value, 1e9) for value in lod_penalties)
            cost, self.discount = np.where(self.main, locus, heavy), heavy - light
        else:  # Bonferroni's 5% thresholds: for a locus or any pair, and for a given locus's partner.
            from scipy.special import chdtri

            cost, light = chdtri(df, 0.05 / rivals), chdtri(df, 0.05 / rivals[self.main].max())
            self.discount = min((cost - light)[self.is_pair], default=0.0)
        # However much the prior favours a term, it must not come for less than AIC asks.
        cost = np.maximum(cost - 2 * np.log(problem.weight[first]), 2 - self.per_df)
        self.per_unit = cost + (problem.excess[first] - 1) * (cost + self.per_df * df)

    def penalty(self, model: np.ndarray, df: float) -> float:
        groups: list[set[int]] = []
        for ends in self.parents[model[self.is_pair[model]]].tolist():
            touched = [group for group in groups if not group.isdisjoint(ends)]
            groups = [group for group in groups if group not in touched] + [set(ends).union(*touched)]
        return self.per_df * df + self.per_unit[model].sum() - self.discount * len(groups)

    def costs(self, model: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Of adding each row of units, apart from their df. The last of a row may start a new group."""
        joined = np.isin(self.parents, self.parents[model[self.is_pair[model]]]).any(axis=1)
        return np.append(self.per_unit, 0)[moves].sum(axis=1) - self.discount * (self.is_pair & ~joined)[moves[:, -1]]


class Visit(NamedTuple):
    units: np.ndarray
    columns: np.ndarray
    solution: Solution
    value: float
    """The criterion: lower is better."""


class Search:
    def __init__(self, problem: Problem, options: ModelParameters, criterion: Criterion, ridge: float = 0.0) -> None:
        self.problem, self.options, self.criterion, self.ridge = problem, options, criterion, ridge
        self.x = problem.x[:]

    def visit(self, units: np.ndarray, near: Solution) -> Visit | None:
        """None if the model has no finite estimate."""
        problem, columns = self.problem, self.criterion.columns[units]
        columns = columns[columns >= 0]
        ridge = problem.padded(np.full(len(columns), self.ridge))
        if (solution := solve(problem.response, problem.rows(columns), ridge, near.eta)) is None:
            return None
        cost = self.criterion.penalty(units, solution.df - len(problem.fixed))
        return Visit(units, columns, solution, cost - _gain(problem, solution))

    def _best(self, models: Iterable[np.ndarray], now: Visit, refitted: int = _REFITTED) -> Visit | None:
        """The best of the first few models that can be fitted."""
        visits = filter(None, (self.visit(units, now.solution) for units in models))
        return min(islice(visits, refitted), key=lambda visit: visit.value, default=None)

    def _additions(self, model: np.ndarray) -> np.ndarray:
        """Rows of units, padded with -1: the parents that heredity asks for, and last a new unit."""
        new = np.setdiff1d(np.arange(len(self.criterion.main)), model)
        parents = self.criterion.parents[new]
        absent = np.where(np.isin(parents, model), -1, parents)
        if self.options.parents_needed != 1:
            return np.column_stack([absent, new]) if self.options.parents_needed else new[:, None]
        orphans = absent.min(axis=1) >= 0  # Under weak heredity these come with either parent.
        with_first = np.column_stack([absent[:, 0], new])[orphans]
        return np.vstack([np.column_stack([np.where(orphans, absent[:, 1], -1), new]), with_first])

    def _score_tests(self, now: Visit, moves: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row of columns, padded with -1: the fall in deviance that adding them promises, and its df."""
        weights, first, second = now.solution.weights, *np.broadcast_arrays(moves[:, :, None], moves[:, None])
        explained = self.x @ (now.solution.whitener @ (self.problem.rows(now.columns) * weights)).T
        lower = (first >= 0) & (second >= 0) & np.tri(moves.shape[1], dtype=np.bool_)
        pairs, information = np.column_stack([first[lower], second[lower]]), np.zeros(first.shape)
        information[lower] = Products(self.x, pairs) @ weights
        wholes = information.diagonal(axis1=1, axis2=2).T.copy()
        information[lower] -= Products(explained, pairs) @ np.ones(explained.shape[1])
        score, gain, df = (self.x @ scores)[moves], np.zeros(len(moves)), np.zeros(len(moves))
        for whole in wholes:  # Each move's first column is tested, and then eliminated from its others.
            own = information[:, 0, 0]
            pivot = np.where((whole > 0) & (own + self.ridge > _ALIASED * whole), own + self.ridge, np.inf)
            gain, df = gain + score[:, 0] ** 2 / pivot, df + own.clip(0) / pivot
            slopes = information[:, 1:, 0] / pivot[:, None]
            score = score[:, 1:] - slopes * score[:, :1]
            information = information[:, 1:, 1:] - slopes[:, :, None] * information[:, None, 1:, 0]
        return gain, df

    def forward(self, now: Visit) -> Visit | None:
        problem, criterion, moves = self.problem, self.criterion, self._additions(now.units)
        columns = np.hstack([np.where(units[:, None] >= 0, criterion.columns[units], -1) for units in moves.T])
        weights, residual = now.solution.weights, problem.response.working(now.solution.eta)[1]
        gain, df = self._score_tests(now, columns[:, (columns >= 0).any(axis=0)], weights * residual)
        if problem.response.family.has_dispersion:
            gain = -problem.samples * np.log((1 - gain / (weights @ residual**2 + 1e-300)).clip(1e-30))
        promise = np.where(df > 0, gain - criterion.costs(now.units, moves) - criterion.per_df * df, -np.inf)
        best = np.argsort(-promise, kind="stable")[:_MOST_FAILURES]
        return self._best((np.append(now.units, move[move >= 0]) for move in moves[best[df[best] > 0]]), now)

    def _without(self, model: np.ndarray, unit: int) -> np.ndarray:
        """The model less this unit and the products that depend on it."""
        rest = model[model != unit]
        parents = self.criterion.parents[rest]
        present = (parents[:, :, None] == rest).any(axis=2) | (parents < 0)
        return rest[present.sum(axis=1) >= self.options.parents_needed]

    def backward(self, now: Visit, refitted: int = _REFITTED) -> Visit | None:
        solution, fixed = now.solution, len(self.problem.fixed)
        covariance = solution.whitener.T @ solution.whitener * solution.dispersion
        owner = now.units.repeat((self.criterion.columns[now.units] >= 0).sum(axis=1))

        def loss(rest: np.ndarray) -> float:
            gone = fixed + np.flatnonzero((owner[:, None] != rest).all(axis=1) & solution.estimable[fixed:])
            sizes = solution.coefficients[gone]
            wald = sizes @ np.linalg.solve(covariance[gone[:, None], gone], sizes)
            return wald + self.criterion.penalty(rest, -len(gone))

        return self._best(sorted((self._without(now.units, unit) for unit in now.units), key=loss), now, refitted)

    def visits(self) -> list[Visit]:
        """The model grows until the size limit, or until several steps in a row have brought nothing."""
        now = self.visit(np.zeros(0, np.int64), self.problem.null)
        assert now is not None
        visits, most = [now], self.options.max_terms
        while len(now.units) < most and len(visits) - np.argmin([one.value for one in visits]) <= _PATIENCE:
            if (larger := self.forward(now)) is None or larger.solution.df > self.problem.samples / 2:
                break
            visits.append(now := larger)
            # A term that came in with others, or that they have made needless, leaves before it can mislead the search.
            while (smaller := self.backward(now, 1)) and smaller.value < now.value:
                if any(set(smaller.units) == set(one.units) for one in visits):
                    break
                visits.append(now := smaller)
        while len(now.units) > 1 and (smaller := self.backward(now)):
            visits.append(now := smaller)
        return visits

    def fit(self) -> Fit:
        """The best model visited."""
        visits, main = self.visits(), self.criterion.main
        best = min(visits, key=lambda visit: round(visit.value, 9))
        fit = fit_of(self.problem, best.columns, best.solution, self.ridge)
        facts = {"criterion": best.value, "at_size_limit": float(len(best.units) >= self.options.max_terms)}
        tuning = [
            {"main_effects": main[one.units].sum(), "interactions": (~main[one.units]).sum(), "criterion": one.value}
            for one in visits
        ]
        return replace(fit, facts=fit.facts | facts | ({"penalty": self.ridge} if self.ridge else {}), tuning=tuning)


def _gain(problem: Problem, solution: Solution) -> float:
    """Twice the log-likelihood ratio against the covariates alone."""
    if problem.response.family.has_dispersion:
        return -problem.samples * math.log(max(solution.deviance / problem.null.deviance, 1e-30))
    return problem.null.deviance - solution.deviance


def fit_of(problem: Problem, columns: np.ndarray, solution: Solution, ridge: float = 0.0) -> Fit:
    """The fit that holds these columns and no others."""
    fixed, effects, precision = len(problem.fixed), np.zeros(len(problem.x)), np.full(len(problem.x), np.inf)
    effects[columns] = solution.coefficients[fixed:]
    precision[columns[solution.estimable[fixed:]]] = ridge / solution.dispersion
    coefficients, selected = np.append(solution.coefficients[:fixed], effects), problem.any_of_term(precision < np.inf)
    facts = {"lod": _gain(problem, solution) / PER_LOD}
    return Fit(coefficients, problem.padded(precision), solution.dispersion, selected, facts=facts)
