"""Score tests of many markers against one exposure, as matrix products, to dismiss most of them without a fit."""

from dataclasses import dataclass

import numpy as np

from edgewise_epistasis.numerics.cholesky import solve
from edgewise_epistasis.study.null import Null

_FEWEST_CARRIERS = 20
_RIDGE = 1e-4  # well above the rounding of single precision


@dataclass(frozen=True)
class ExposureScreen:
    """Each row runs over the samples, times the root of their weights in the model with no marker."""

    basis: np.ndarray
    """Orthonormal rows that span that model's columns, and then its residuals."""
    partners: np.ndarray
    """What multiplies a marker: 1, the crossed covariates, and last the exposure's columns."""
    exposures: int
    variances: np.ndarray | float
    """Each residual's, for a robust test, or else the dispersion."""
    main_bar: float
    """A marker whose other effects lower the deviance by more than this changes the weights or the residuals."""

    @classmethod
    def of(cls, null: Null, crossed: int, exposure: np.ndarray, robust: bool) -> "ExposureScreen | None":
        """None if the model with no marker has no finite fit."""
        known, exposure = ~np.isnan(exposure).any(axis=0), np.nan_to_num(exposure)
        design = np.vstack([null.base, exposure]) * known
        if null.family.name == "gaussian":
            predictor = null.predictor + np.linalg.lstsq(design.T, null.working()[1])[0] @ design
        elif (predictor := null.predictor_with(design, known)) is None:
            return None
        weights, residuals = null.family.working(null.trait, predictor)
        roots = np.sqrt(weights) * known
        residuals = residuals * roots
        dispersion = residuals @ residuals / known.sum() if null.family.has_dispersion else 1.0
        basis = np.linalg.qr((design[solve((design @ design.T)[..., None]).kept[:, 0]] * roots).T)[0].T
        partners = np.vstack([null.base[: 1 + crossed], exposure]) * roots
        basis, partners = np.vstack([basis, residuals]).astype(np.float32), partners.astype(np.float32)
        variances = basis[-1] ** 2 if robust else float(dispersion)
        return cls(basis, partners, len(exposure), variances, min(dispersion, 1) * (roots @ roots) ** 0.5)

    def statistics(self, centred: np.ndarray) -> np.ndarray:
        """For markers by centred columns by samples: each score test, or NaN where it may mislead."""
        (count, width, samples), tested = centred.shape, centred.shape[1] * self.exposures
        columns, size = (
            (self.partners[:, None] * centred[:, None]).reshape(count, -1, samples),
            len(self.partners) * width,
        )
        products = (columns @ columns.swapaxes(1, 2)).astype(np.float64)
        overlaps = (columns.reshape(-1, samples) @ self.basis.T).reshape(count, size, -1).astype(np.float64)
        overlaps, with_residuals = overlaps[..., :-1], overlaps[:, None, :, -1]
        left = products * (1 + _RIDGE * np.eye(size)) - overlaps @ overlaps.swapaxes(1, 2)
        found = solve(np.hstack([left, with_residuals]).transpose(1, 2, 0))
        others, scores = np.split(found.scores[0].T, [-tested], axis=1)
        # Each product under test must have a hundredth of its variance to itself, and rest on enough samples.
        sound = found.kept.T & (0.01 * products.diagonal(0, 1, 2) * found.whitener.diagonal() ** 2 < 1)
        sound = sound[:, -tested:].all(axis=1) & ((others**2).sum(axis=1) < self.main_bar)
        if isinstance(self.variances, float):
            own, statistics = columns[:, -tested:], (scores**2).sum(axis=1) / self.variances
        else:  # The products are made orthonormal and free of every other column.
            recipes = found.whitener.T[:, -tested:]
            in_basis = (recipes @ overlaps).astype(np.float32).reshape(count * tested, -1) @ self.basis[:-1]
            own = recipes.astype(np.float32) @ columns - in_basis.reshape(count, tested, -1)
            spreads = (own * self.variances) @ own.swapaxes(1, 2) + 1e-12 * np.eye(tested)
            statistics = (solve(np.hstack([spreads, scores[:, None]]).transpose(1, 2, 0)).scores[0] ** 2).sum(axis=0)
        own *= own
        sound &= (own.sum(axis=2) ** 2 > _FEWEST_CARRIERS * np.vecdot(own, own)).all(axis=1)
        return np.where(sound, statistics, np.nan)
