"""One penalised regression along falling penalties, by Newton's steps on the columns that may matter."""

import math
from dataclasses import dataclass

import numpy as np

from edgewise.kernels import kernel
from edgewise_epistasis.model.fits.likelihood import LeastSquares, NotConverged, Response, normal_covariance
from edgewise_epistasis.model.fits.problem import Problem

_NEAR_ENTRY = 0.95
_LARGEST_VIOLATION = 1e-4
_MOST_SWEEPS = 20_000
_HALVINGS = 30


@dataclass(frozen=True)
class Penalty:
    """At strength s: deviance / 2n + s sum(l1 |b|) + sum((s l2 + constant) b²) / 2. An infinite l1 bars a column."""

    l1: np.ndarray
    l2: np.ndarray
    constant: np.ndarray | float = 0.0
    cure: str = "Give a larger --penalty, or raise --max-iterations."

    @classmethod
    def as_glmnet(cls, response: Response, factor: np.ndarray, alpha: float, spread: np.ndarray | float) -> "Penalty":
        """glmnet's convention, in which a Gaussian ridge is divided by the trait's standard deviation."""
        unit = (response.y - response.offset).std() if response.is_linear else 1.0
        return cls(alpha * factor * spread, (1 - alpha) * factor * spread**2 / unit)


@kernel(fast=True)
def _descend(
    gram: np.ndarray, score: np.ndarray, l1: np.ndarray, l2: np.ndarray, limits: np.ndarray, effects: np.ndarray
) -> None:
    """Coordinate descent from `effects`, where the gradient is `score`, until no column is off by its limit."""
    for _ in range(_MOST_SWEEPS):
        settled = True
        for k in range(len(effects)):
            pull, curvature = score[k] + gram[k, k] * effects[k], gram[k, k] + l2[k]
            size = max(abs(pull) - l1[k], 0.0) / curvature if curvature > 0 else 0.0
            step = math.copysign(size, pull) - effects[k]
            if step:
                effects[k] = effects[k] + step if size else 0.0
                settled &= abs(step) * curvature <= limits[k]
                for other in range(len(effects)):
                    score[other] -= step * gram[k, other]
        if settled:
            break


class Path:
    def __init__(self, problem: Problem, penalty: Penalty, tolerance: float = 1e-6, iterations: int = 100) -> None:
        self.problem, self.penalty, self.tolerance, self.iterations = problem, penalty, tolerance, iterations
        self.coefficients = np.concatenate([problem.null.coefficients, np.zeros(len(problem.x))])
        self._unit = float(np.sqrt(problem.null.weights.mean() * problem.null.dispersion))  # of a gradient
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

    def dispersion(self, ridge: np.ndarray) -> float:
        """A column that is not zero uses one degree of freedom, or less if it has a ridge."""
        response, ridge, df = self.problem.response, self.problem.padded(ridge), len(self.problem.fixed) + len(ridge)
        if ridge.any() and response.family.has_dispersion:
            rows = self.problem.rows(self.effects != 0)
            df -= normal_covariance(response, rows, self.eta, ridge, 1.0).diagonal() @ ridge
        return response.dispersion(self.eta, df)

    def _fit(self, columns: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> None:
        problem, response, fixed = self.problem, self.problem.response, len(self.problem.fixed)
        at, units = np.concatenate([np.arange(fixed), fixed + columns]), self._unit * problem.x.spread[columns]
        x, now, eta = problem.x[columns], self.coefficients[at], self.eta

        def objective(eta: np.ndarray, effects: np.ndarray) -> float:
            return response.deviances(eta).mean() / 2 + l1 @ np.abs(effects) + l2 @ effects**2 / 2

        weights, residual = response.working(eta)
        for _ in range(self.iterations):
            squares, effects = LeastSquares(problem.fixed, x, weights / len(eta)), now[fixed:].copy()
            if l1.any() or not l2.all():
                score = squares.x @ (residual * squares.root)
                _descend(squares.gram, score, l1, l2, self.tolerance * units / 4, effects)
            else:
                effects = squares.ridge(residual + effects @ x, l2)[0]
            before, step = objective(eta, now[fixed:]), effects - now[fixed:]
            step = np.concatenate([squares.covariates(residual, step), step])
            for _ in range(_HALVINGS):
                eta = (now + step)[:fixed] @ problem.fixed + (now + step)[fixed:] @ x
                if objective(eta, (now + step)[fixed:]) <= before + 1e-12 * abs(before):
                    break
                step /= 2
            now, (weights, residual) = now + step, response.working(eta)
            pull, effects = x @ (weights * residual) / len(eta) - l2 * now[fixed:], now[fixed:]
            violation = (np.where(effects == 0, np.abs(pull) - l1, np.abs(pull - l1 * np.sign(effects))) / units).max()
            balance = abs(weights @ residual) / len(eta) / self._unit
            if response.is_linear or not max(violation, balance) > self.tolerance:
                break
        if not violation <= _LARGEST_VIOLATION:
            raise NotConverged("The penalised fit", self.penalty.cure)
        self.coefficients[at] = now
        self._move_to(eta)
