"""Posterior modes under Student t and Laplace priors."""

import numpy as np

from edgewise_epistasis.model.fits.lasso_path import Path, Penalty
from edgewise_epistasis.model.fits.likelihood import LeastSquares, NotConverged
from edgewise_epistasis.model.fits.problem import Fit, Problem

_CURE = "Raise --max-iterations, or give smaller scales with --scale-main and --scale-interaction."
_TOLERANCE = 1e-6
_SMALL_STEP = 0.3
_REMEMBERED = 8
_HALVINGS = 10


class Extrapolation:
    """Anderson's acceleration of a fixed-point iteration. It waits for small steps, so as to keep to one mode."""

    def __init__(self) -> None:
        self.results: list[np.ndarray] = []
        self.steps: list[np.ndarray] = []

    def next(self, state: np.ndarray, result: np.ndarray) -> np.ndarray:
        step = result - state
        if np.abs(step).max() > _SMALL_STEP or (self.steps and step @ step > self.steps[-1] @ self.steps[-1]):
            self.results, self.steps = [], []
        self.results, self.steps = [*self.results[-_REMEMBERED:], result], [*self.steps[-_REMEMBERED:], step]
        if len(self.steps) < 3:
            return result
        mix = np.linalg.lstsq(np.diff(self.steps, axis=0).T, step, rcond=1e-8)[0]
        leap = -mix @ np.diff(self.results, axis=0)
        # Where EM is leaving a saddle, the fixed point that extrapolation aims at lies behind it.
        if (step + leap) @ step <= 0:
            return result
        return result + leap * min(1, 1 / max(np.abs(leap).max(), 1e-300))


def student_t(problem: Problem, scale: np.ndarray, df: float, iterations: int, *, like_arm: bool = False) -> Fit:
    """EM steps inside iteratively weighted least squares, to the fixed point of arm::bayesglm.

    Each effect is normal with a variance of its own, about 0 or about the mean that its groups share.
    """
    response, null, fixed, groups = problem.response, problem.null, len(problem.fixed), problem.groups
    rows, eta, dispersion = problem.rows(slice(None)), null.eta, null.dispersion
    if like_arm:  # From arm's tiny dispersion, more columns than samples would lead to a mode that fits the noise.
        eta, dispersion = response.start(), response.y.var(ddof=1) / 10_000 if response.family.has_dispersion else 1.0
    coefficients, variance, shared = np.zeros(len(rows)), scale**2, np.zeros(groups.shape[1])
    shared_precision = np.eye(len(shared)) * null.weights.mean() / null.dispersion
    unit = response.y.std() if response.is_linear else 1.0
    reach, extrapolation = np.abs(rows).max(axis=1).clip(1e-100), Extrapolation()

    def state() -> np.ndarray:
        """All that the next step depends on, on comparable scales."""
        linear = [] if response.is_linear else coefficients * reach
        return np.concatenate([[np.log(dispersion)], np.log(variance), shared / unit, linear])

    def misfit(coefficients: np.ndarray, eta: np.ndarray) -> float:
        return response.deviances(eta).sum() / dispersion + ((coefficients[fixed:] - centre) ** 2 / variance).sum()

    for iteration in range(1, iterations + 1):
        before, last, centre = state(), (coefficients, eta), groups @ shared
        weights, residual = response.working(eta)
        if iteration == 1 or not response.is_linear:
            squares = LeastSquares(problem.fixed, rows[fixed:], weights)
        z = eta + residual - centre @ rows[fixed:]
        shift, shrinkage = squares.ridge(z, dispersion / variance, with_shrinkage=True)
        coefficients = np.concatenate([squares.covariates(z, shift), centre + shift])
        eta = coefficients @ rows
        for _ in range(0 if iteration == 1 else _HALVINGS):
            if misfit(coefficients, eta) <= misfit(*last) * (1 + 1e-12):
                break
            coefficients, eta = (coefficients + last[0]) / 2, (eta + last[1]) / 2
        # This is the fixed point of "mean squared residual plus mean variance of the fitted values".
        dispersion = response.dispersion(eta, len(rows) - shrinkage.sum())
        pull, effects = groups.T / variance, coefficients[fixed:]
        shared = np.linalg.solve(pull @ groups + shared_precision, pull @ effects)
        variance = ((effects - centre) ** 2 + shrinkage * variance) / (1 + df) + scale**2 / (1 + 1 / df)
        if not np.isfinite(after := state()).all():
            break
        if iteration == 1:
            continue
        if np.abs(after - before).max() < _TOLERANCE:
            return Fit(coefficients, problem.padded(1 / variance), dispersion, facts={"iterations": float(iteration)})
        logs, shared, linear = np.split(extrapolation.next(before, after), np.cumsum([1 + len(scale), len(shared)]))
        dispersion, variance, shared = np.exp(logs[0]), np.exp(logs[1:]), shared * unit
        if not response.is_linear:
            coefficients, eta = linear / reach, linear / reach @ rows
    raise NotConverged(f"EM-IWLS, after {iteration:,} iterations,", _CURE)


def laplace(problem: Problem, scale: np.ndarray, iterations: int) -> Fit:
    """The mode under densities exp(-|b| / scale), which is a lasso as strong as the dispersion.

    A protected column has the normal prior of the same variance.
    """
    normal, dispersion = problem.protected, problem.null.dispersion
    path = Path(problem, Penalty(~normal / scale, normal / (2 * scale**2), cure=_CURE), 1e-9, iterations)
    for iteration in range(1, iterations + 1):
        path.advance(dispersion / problem.samples)
        # EM takes each effect for normal with this variance, which gives its degrees of freedom.
        variance, active = np.where(normal, 2 * scale**2, scale * np.abs(path.effects)), path.effects != 0
        last, dispersion = dispersion, path.dispersion(dispersion / variance[active])
        if abs(dispersion / last - 1) < _TOLERANCE:
            # The density has no curvature away from zero, so the mode's own uncertainty is that of a flat prior.
            precision = problem.padded(np.where(active, path.penalty.l2, np.inf))
            facts = {"iterations": float(iteration)}
            return Fit(path.coefficients, precision, dispersion, problem.any_of_term(active), facts=facts)
    raise NotConverged(f"The Laplace fit, after {iterations:,} iterations,", _CURE)
