"""How sure a fit's coefficients are, and how its terms compare with what chance gives among their rivals."""

import math

import numpy as np
from scipy.linalg import orth

from edgewise_epistasis.model.fits.likelihood import Response, normal_covariance
from edgewise_epistasis.model.fits.problem import MAIN, Fit, Problem, Products

_AT_ONCE = 32


def evidence(problem: Problem, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """For a fit without draws: each coefficient's standard error, and each term's p-value times its rivals.

    The latter is how many columns of the term's kind, screened or not, would by chance be as strong as its strongest.
    """
    free, fixed = fit.used, len(problem.fixed)
    columns = np.flatnonzero(free[fixed:])
    rows, estimates, precision = problem.rows(columns), fit.coefficients[free], fit.precision[free]
    covariance = normal_covariance(problem.response, rows, estimates @ rows, precision, fit.dispersion)
    errors = np.full(len(free), np.nan)
    errors[free] = np.sqrt(covariance.diagonal())
    # One Newton step undoes the lasso's pull, and does nothing to any other fit.
    weights, residual = problem.response.working(estimates @ rows)
    released = estimates + covariance @ (rows @ (weights * residual) / fit.dispersion - precision * estimates)
    released, covariance = released[fixed:], covariance[fixed:, fixed:]
    if fit.selected is None:
        squares = _each_alone(released, covariance, precision[fixed:])
    else:
        squares = _by_elimination(released, covariance.copy(), problem.kind[columns] == MAIN)
    by_chance = np.full(len(problem.starts), np.inf)
    np.fmin.at(by_chance, problem.term[columns], _by_chance(problem, columns, squares))
    return errors, by_chance


def score_tests(response: Response, rows: np.ndarray, eta: np.ndarray, candidates: Products) -> np.ndarray:
    """For each candidate, the fall in deviance that it promises beside the model's rows, fitted near `eta`."""
    weights, residuals = response.working(eta)
    roots, gains = np.sqrt(weights), []
    basis, residuals = orth((rows * roots).T, 1e-9), residuals * roots
    directions = np.column_stack([residuals - basis @ (residuals @ basis), basis]) * roots[:, None]
    for start in range(0, len(candidates), _AT_ONCE):
        block = candidates[start : start + _AT_ONCE]
        squares, whole = (block @ directions) ** 2, np.square(block, out=block) @ weights
        own = whole - squares[:, 1:].sum(axis=1)
        gains.append(squares[:, 0] / np.where(own > 1e-6 * whole, own, np.inf))
    return np.concatenate(gains)


def strongest_left_out(problem: Problem, fit: Fit) -> tuple[int, float]:
    """The interaction column that a sparse fit most lacks, and how many of its kind would be as strong by chance."""
    used = fit.used[len(problem.fixed) :]
    rows, unused = problem.rows(used), np.flatnonzero(~used & (problem.kind != MAIN))
    if not len(unused) or 2 * len(rows) > problem.samples:
        return -1, math.inf
    squares = score_tests(problem.response, rows, fit.coefficients[fit.used] @ rows, problem.x) / fit.dispersion
    by_chance = _by_chance(problem, unused, squares[unused])
    return int(unused[np.argmin(by_chance)]), float(np.min(by_chance))


def _by_chance(problem: Problem, columns: np.ndarray, squares: np.ndarray) -> np.ndarray:
    tails = [math.erfc(root) for root in np.sqrt(squares / problem.excess[columns] / 2)]
    return tails * (problem.rivals / problem.share)[columns]


def _each_alone(estimates: np.ndarray, covariance: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Each z squared. A shrunken estimate varies less in repeated studies than its posterior does. That counts only
    for a clear effect, since a faint one may be the shadow of another column."""
    posterior = covariance.diagonal()
    repeated = (posterior - np.einsum("ij,ij,j->i", covariance, covariance, precision)).clip(1e-300)
    return estimates**2 / np.where(estimates**2 > 4 * posterior, repeated, posterior)


def _by_elimination(estimates: np.ndarray, covariance: np.ndarray, main: np.ndarray) -> np.ndarray:
    """Each z squared when its column, as the weakest that is left, is dropped. Main effects go last.

    Two columns that share one effect are both weak until one has gone. It overwrites its arguments.
    """
    squares = np.full(len(main), np.nan)
    for judged in (~main, main):
        for _ in range(judged.sum()):
            at = np.flatnonzero(judged & np.isnan(squares))
            now = np.nan_to_num(estimates[at] ** 2 / covariance.diagonal()[at].clip(1e-300))
            weakest = at[np.argmin(now)]
            squares[weakest], slopes = now.min(), covariance[weakest] / covariance[weakest, weakest]
            estimates -= slopes * estimates[weakest]
            covariance -= np.outer(slopes, covariance[weakest])
    return squares
