"""Partial correlations given all other variables, from a matrix of correlations.

With many samples they are -P[i, j] / sqrt(P[i, i] P[j, j]) for its inverse P. With few, the scaled lasso (Sun and Zhang
2012) chooses each variable's neighbours, and the covariance of two variables' residuals is corrected for the part that
each plays in the other's regression (Liu 2013). That estimate is nearly unbiased and normal, and so can be tested.
"""

import math

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import Context

_NOTHING_LEFT = 1e-6
_CONVERGED = 1e-5
_AT_A_TIME = 32


def by_inverse(correlations: np.ndarray) -> np.ndarray | None:
    """None if some variable is a linear function of the others."""
    from scipy.linalg import lapack

    factor, failed = lapack.dpotrf(correlations, lower=True)
    if failed:
        return None
    precision = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    scale = np.diag(precision) ** -0.5
    if scale.min() ** 2 < _NOTHING_LEFT:
        return None
    precision += precision.T
    precision *= -scale
    precision *= scale[:, None]
    return precision


def by_lasso(correlations: np.ndarray, free: int, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """Also how many neighbours each variable was regressed on. A variable that others determine has NaN."""
    from scipy import sparse

    size = len(correlations)
    # The correlation that chance gives among so many. Its usual form, sqrt(2 ln p / n), can exceed 1 with few samples.
    penalty = math.sqrt(1 - max(size, 3) ** (-2 / free))

    def regress(start: int) -> sparse.csr_array:
        """Rows of weights that give the residuals: 1 for the variable, and minus its coefficients."""
        weights = np.zeros((min(_AT_A_TIME, size - start), size))
        for variable, row in enumerate(weights, start):
            _scaled_lasso(correlations, variable, penalty, row)
            chosen = np.argsort(-abs(row), kind="stable")[: min(np.count_nonzero(row), free // 3)]
            row[:] = 0
            row[chosen] = -np.linalg.lstsq(correlations[np.ix_(chosen, chosen)], correlations[chosen, variable])[0]
            row[variable] = 1
        return sparse.csr_array(weights)

    weights = sparse.vstack(context.map(regress, range(0, size, _AT_A_TIME), "Choosing neighbours"), "csr")
    covariance = weights @ np.ascontiguousarray((weights @ correlations).T)
    variance = np.diag(covariance).copy()
    parts = weights.tocoo()
    for ends in (parts.row, parts.col), (parts.col, parts.row):
        covariance[ends] -= parts.data * variance[parts.col]
    scale = np.where(variance > _NOTHING_LEFT, variance, np.nan) ** -0.5
    covariance *= scale
    covariance *= scale[:, None]
    return covariance.clip(-1 + 1e-9, 1 - 1e-9, out=covariance), np.diff(weights.indptr) - 1


@kernel(fast=True)
def _scaled_lasso(correlations: np.ndarray, variable: int, penalty: float, beta: np.ndarray) -> None:
    """Coordinate descent, with the penalty in proportion to the residual's standard deviation."""
    gradient, spread = correlations[variable].copy(), 1.0
    for _ in range(200):
        change = 0.0
        for other in range(len(beta)):
            value = gradient[other] + beta[other]
            step = math.copysign(max(abs(value) - penalty * spread, 0.0), value) - beta[other]
            if step != 0 and other != variable:
                beta[other] += step
                change, row = max(change, abs(step)), correlations[other]
                for at in range(len(beta)):
                    gradient[at] -= step * row[at]
        explained = 0.0
        for other in range(len(beta)):
            explained += beta[other] * (correlations[variable, other] + gradient[other])
        spread = math.sqrt(max(1 - explained, 0.01))
        if change < _CONVERGED:
            break
