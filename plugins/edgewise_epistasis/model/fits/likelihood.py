"""A trait with its family, and the maximum of its likelihood over a few columns.

The scans have a solver of their own, `numerics.glm`, which their kernels call for each pair. This one takes a ridge,
and uses BLAS, which suits hundreds of columns.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from edgewise.plugin import EdgewiseError
from edgewise_epistasis.study.families import Family

_ALIASED = 1e-11
_TOLERANCE = 1e-12
_MOST_ITERATIONS = 50
_RUNAWAY = 1e-3


class NotConverged(EdgewiseError):
    def __init__(self, what: str, cure: str) -> None:
        super().__init__(f"{what} did not converge, so there is no model. {cure}")


@dataclass(frozen=True)
class Response:
    """Here `eta` is always the linear predictor without the offset."""

    y: np.ndarray
    family: Family
    offset: np.ndarray

    @property
    def is_linear(self) -> bool:
        return self.family.name == "gaussian"

    def start(self) -> np.ndarray:
        """Where R starts."""
        mean = {"binomial": (self.y + 0.5) / 2, "poisson": self.y + 0.1}.get(self.family.name, self.y)
        return self.family.predictor(mean) - self.offset

    def working(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.family.working(self.y, eta + self.offset)

    def deviances(self, eta: np.ndarray) -> np.ndarray:
        return self.family.deviances(self.y, eta + self.offset)

    def dispersion(self, eta: np.ndarray, df: float) -> float:
        """Pearson's estimate."""
        if not self.family.has_dispersion:
            return 1.0
        weights, residual = self.working(eta)
        return float(max(weights @ residual**2 / max(len(eta) - df, 1e-6), 1e-200))


@dataclass(frozen=True)
class Solution:
    coefficients: np.ndarray
    estimable: np.ndarray
    """False for a row that follows from earlier ones. Its coefficient is 0."""
    whitener: np.ndarray
    """Its transpose times itself is the inverse of the information, at a dispersion of 1."""
    eta: np.ndarray
    weights: np.ndarray
    deviance: float
    df: float
    dispersion: float


def whiten(information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of a Cholesky factor, with zeros for the rows that follow from earlier ones; and the other rows."""
    kept = np.flatnonzero(information.diagonal() > 0)
    while True:
        part = information[kept[:, None], kept]
        factor, failed = lapack.dpotrf(part, lower=1, clean=1)
        sound = failed - 1 if failed else len(kept)
        tiny = np.flatnonzero((factor.diagonal() ** 2 < _ALIASED * part.diagonal())[:sound])
        if not failed and not len(tiny):
            break
        kept = np.delete(kept, tiny[0] if len(tiny) else sound)
    whitener, estimable = np.zeros_like(information), np.zeros(len(information), bool)
    whitener[kept[:, None], kept], estimable[kept] = lapack.dtrtri(factor, lower=1)[0], True
    return whitener, estimable


def solve(
    response: Response, rows: np.ndarray, ridge: np.ndarray | float = 0.0, eta: np.ndarray | None = None
) -> Solution | None:
    """Minimise deviance + sum(ridge b²). None if there is no finite estimate, as when cases are separated."""
    eta = response.start() if eta is None else eta
    coefficients, objective = None, np.inf
    for _ in range(_MOST_ITERATIONS):
        weights, residual = response.working(eta)
        weighted = rows * weights
        information = weighted @ rows.T
        information[np.diag_indices(len(rows))] += ridge
        if not np.isfinite(information).all():
            return None
        whitener, estimable = whiten(information)
        proposal, before, last = (whitener @ (weighted @ (eta + residual))) @ whitener, objective, eta
        for _ in range(30):
            eta = proposal @ rows
            deviance = float(response.deviances(eta).sum())
            objective = deviance + float((ridge * proposal**2).sum())
            if coefficients is None or objective <= before + 1e-9 * abs(before):
                break
            proposal = (proposal + coefficients) / 2
        coefficients = proposal
        if not np.isfinite(objective):
            return None
        if response.is_linear or abs(before - objective) < _TOLERANCE * (abs(objective) + 0.1):
            # Under separation the deviance settles while the estimate keeps running away.
            if not response.family.has_dispersion and np.abs(eta - last).max() > _RUNAWAY:
                return None
            df = float(estimable.sum() - (ridge * (whitener**2).sum(axis=0)).sum())
            return Solution(coefficients, estimable, whitener, eta, weights, deviance, df, response.dispersion(eta, df))
    return None


def normal_covariance(
    response: Response, rows: np.ndarray, eta: np.ndarray, precision: np.ndarray, dispersion: float
) -> np.ndarray:
    """Of the normal approximation to the posterior at its mode, under normal priors of this precision."""
    rows = rows * np.sqrt(response.working(eta)[0] / dispersion)
    information = rows @ rows.T
    # A lasso may keep both of two identical columns. Their sum is well defined, and so is what depends on it.
    information[np.diag_indices(len(rows))] = information.diagonal() * (1 + 1e-12) + precision + 1e-300
    factor = cholesky(information.T, lower=True, overwrite_a=True, check_finite=False)
    lower = lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
    return lower + np.tril(lower, -1).T


class LeastSquares:
    """Weighted least squares on the rows of `x`, from which the unpenalised covariates are projected out."""

    def __init__(self, fixed: np.ndarray, x: np.ndarray, weights: np.ndarray) -> None:
        self.root = np.sqrt(weights)
        self.basis, self.triangle = np.linalg.qr((fixed * self.root).T)
        self.overlap = x @ (self.basis.T * self.root).T
        self.x = np.dot(-self.overlap, self.basis.T / self.root)  # With one covariate, `@` would not use BLAS.
        self.x += x
        self.x *= self.root

    @cached_property
    def gram(self) -> np.ndarray:
        return self.x @ self.x.T

    def covariates(self, z: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Their coefficients for the response `z`, given the effects of `x`."""
        return np.linalg.solve(self.triangle, (z * self.root) @ self.basis - effects @ self.overlap)

    def ridge(self, z: np.ndarray, ridge: np.ndarray, with_shrinkage: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The effects that minimise the squares + sum(ridge b²); and if asked, posterior over prior variances.

        With more rows than samples, Woodbury's identity gives them from the samples' system, which is smaller.
        """
        scale, z, wide, shrinkage = ridge**-0.5, z * self.root, len(self.x) > len(z), np.zeros(0)
        scaled = self.x * scale[:, None] if wide else self.gram * scale[:, None]
        system = scaled.T @ scaled if wide else scaled * scale
        system[np.diag_indices_from(system)] += 1
        factor, failed = lapack.dpotrf(system.T, lower=1, overwrite_a=1)
        if failed:
            raise NotConverged("The fit", "Give a larger --penalty, or smaller --scale-main and --scale-interaction.")
        solution = cho_solve((factor, True), z if wide else scale * (self.x @ z), check_finite=False)
        if with_shrinkage:
            white = solve_triangular(factor, scaled.T, lower=True) if wide else lapack.dtrtri(factor, lower=1)[0]
            squares = np.einsum("ij,ij->j", white, white)
            shrinkage = (1 - squares).clip(0) if wide else squares
        return scale * (scaled @ solution if wide else solution), shrinkage
