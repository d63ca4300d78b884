"""One penalised regression along falling penalties. glum fits the columns that may matter; we check the rest."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from edgewise.plugin import require
from edgewise_epistasis.families import Family
from edgewise_epistasis.model.likelihood import Response
from edgewise_epistasis.model.problem import NotConverged, Problem

_NEAR_ENTRY = 0.95
_LARGEST_VIOLATION = 1e-4


@dataclass(frozen=True)
class Penalty:
    """At strength s: deviance / 2n + s sum(l1 |b|) + sum((s l2 + constant) b²) / 2. An infinite l1 bars a column."""

    l1: np.ndarray
    l2: np.ndarray
    constant: np.ndarray | float = 0.0

    @classmethod
    def as_glmnet(cls, response: Response, factor: np.ndarray, alpha: float, spread: np.ndarray | float) -> "Penalty":
        """glmnet's convention, in which a Gaussian ridge is divided by the trait's standard deviation."""
        unit = (response.y - response.offset).std() if response.is_linear else 1.0
        return cls(alpha * factor * spread, (1 - alpha) * factor * spread**2 / unit)


@cache
def _glum_link(family: Family) -> Any:
    glum = require("glum", "models")
    if family.link != "probit":
        return glum.TweedieLink(2) if family.link == "inverse" else family.link

    class Probit(glum.Link):  # type: ignore[name-defined]
        def link(self, mu: np.ndarray) -> np.ndarray:
            return family.predictor(mu)

        def derivative(self, mu: np.ndarray) -> np.ndarray:
            return 1 / family.at(family.predictor(mu))[1]

        def inverse(self, lin_pred: np.ndarray) -> np.ndarray:
            return family.mean(lin_pred)

        def inverse_derivative(self, lin_pred: np.ndarray) -> np.ndarray:
            return family.at(lin_pred)[1]

        def inverse_derivative2(self, lin_pred: np.ndarray) -> np.ndarray:
            return -lin_pred * family.at(lin_pred)[1]

    return Probit()


@cache
def _openmp() -> Any:
    from threadpoolctl import ThreadpoolController

    require("glum", "models")
    return ThreadpoolController().select(user_api="openmp")


class Path:
    def __init__(self, problem: Problem, penalty: Penalty, tolerance: float = 1e-6, iterations: int = 100) -> None:
        self.problem, self.penalty, self.tolerance, self.iterations = problem, penalty, tolerance, iterations
        self.coefficients = np.concatenate([problem.null.coefficients, np.zeros(len(problem.x))])
        self.unit = float(np.sqrt(problem.null.dispersion)) if problem.response.is_linear else 1.0
        self._move_to(problem.null.eta)

    def _move_to(self, eta: np.ndarray) -> None:
        weights, residual = self.problem.response.working(eta)
        self.eta, self.gradient = eta, self.problem.x @ (weights * residual) / len(eta)

    @property
    def effects(self) -> np.ndarray:
        return self.coefficients[len(self.problem.fixed) :]

    def entry_strength(self) -> float:
        """The strength below which a first column leaves zero."""
        l1 = self.penalty.l1
        return float((np.abs(self.gradient[l1 > 0]) / l1[l1 > 0]).max(initial=0))

    def advance(self, strength: float) -> None:
        l1, l2 = strength * self.penalty.l1, strength * self.penalty.l2 + self.penalty.constant
        working = (self.effects != 0) | (np.abs(self.gradient) > _NEAR_ENTRY * l1)
        while working.any():
            self._fit(np.flatnonzero(working), l1[working], l2[working])
            entering = ~working & (np.abs(self.gradient) > l1)
            if not entering.any():
                break
            working |= entering
        effects = self.effects[working]
        pull = self.gradient[working] - l2[working] * effects
        excess = np.where(effects == 0, np.abs(pull) - l1[working], np.abs(pull - l1[working] * np.sign(effects)))
        scale = np.sqrt(self.problem.null.weights.mean() * self.problem.null.dispersion)
        if not (excess <= _LARGEST_VIOLATION * scale * self.problem.spread[working]).all():
            raise NotConverged("The penalised fit", "Give a larger --penalty, or raise --max-iterations.")

    def _fit(self, columns: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> None:
        """glum's tolerances are absolute, so it is given a trait and columns of unit spread."""
        problem, response, unit = self.problem, self.problem.response, self.unit
        fixed = len(problem.fixed)
        at = np.concatenate([np.arange(1, fixed), fixed + columns])
        rows = problem.rows(columns)[1:]
        spread = np.concatenate([problem.fixed[1:].std(axis=1), problem.spread[columns]])
        centre = rows.mean(axis=1)
        rows -= centre[:, None]
        rows /= spread[:, None]
        start = np.append(self.coefficients[0] + centre @ self.coefficients[at], self.coefficients[at] * spread) / unit
        share = 0.5 if l1.any() else 0.0
        estimator = require("glum", "models").GeneralizedLinearRegressor(
            family=response.family.name,
            link=_glum_link(response.family),
            alpha=1.0,
            l1_ratio=share,
            P1=np.pad(l1, (fixed - 1, 0)) / spread / unit / 0.5,
            P2=np.pad(l2, (fixed - 1, 0)) / spread**2 / (1 - share),
            start_params=start if len(rows) > 1 else None,  # glum fails on a start for one column
            gradient_tol=self.tolerance,
            max_iter=self.iterations,
            check_input=False,
            force_all_finite=False,
        )
        unchecked = require("sklearn", "models").config_context(assume_finite=True, skip_parameter_validation=True)
        with unchecked, _openmp().limit(limits=1):  # the engine supplies the threads
            estimator.fit(rows.T, response.y / unit, offset=response.offset / unit)
        self.coefficients[at] = estimator.coef_ * unit / spread
        self.coefficients[0] = estimator.intercept_ * unit - centre @ self.coefficients[at]
        self._move_to(unit * (estimator.intercept_ + estimator.coef_ @ rows))
