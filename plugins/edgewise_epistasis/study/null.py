"""The model with no marker in it, from which every pair's fit starts."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edgewise.plugin import EdgewiseError
from edgewise_epistasis.numerics import glm
from edgewise_epistasis.numerics.designs import Designs
from edgewise_epistasis.study.families import Family

_SKEW_LIMIT, _KURTOSIS_LIMIT = 3.0, 4.0  # in standard errors
_OUTLIER_CHANCE = 0.005


@dataclass(frozen=True)
class Null:
    family: Family
    trait: np.ndarray
    """A Gaussian trait is divided by `unit`, so that tolerances mean the same for every trait."""
    base: np.ndarray
    """Columns by samples: ones, then columns that span the covariates and are uncorrelated, with a variance of 1."""
    predictor: np.ndarray
    """The fitted linear predictor, with any polygenic part."""
    unit: float = 1.0
    """What a coefficient is multiplied by to give an effect in the trait's own units."""
    polygenic: bool = False

    @classmethod
    def of(cls, trait: np.ndarray, covariates: np.ndarray, family: Family) -> "Null":
        """`covariates` is samples by columns of full rank, the intercept first."""
        base = base_of(covariates)
        if family.name == "gaussian":
            residuals = trait - trait.mean()
            residuals = residuals - (base @ residuals / len(trait)) @ base
            if not residuals.std() > 1e-7 * trait.std():
                raise EdgewiseError("The covariates determine the trait. Leave out the one that restates it.")
            return cls(family, residuals / residuals.std(), base, np.zeros(len(trait)), float(residuals.std()))
        unit = float(trait.mean()) if family.name == "gamma" else 1.0
        start = cls(family, trait / unit, base, np.full(len(trait), family.predictor(trait.mean() / unit)))
        if not (fitted := start.with_base(base) if len(base) > 1 else start):
            raise EdgewiseError(
                "The model of the covariates alone has no finite fit: some covariate, or one of its labels, has only "
                "cases, only controls or only zero counts. Leave it out, or merge its rare labels."
            )
        return replace(fitted, unit=1 / unit if family.link == "inverse" else 1)

    def with_base(self, base: np.ndarray, known: np.ndarray | bool = True) -> "Null | None":
        """Fitted again, with any columns and to the `known` samples; None if there is no finite fit."""
        if self.family.name == "gaussian":
            coefficients, finite = np.linalg.lstsq((base * known).T, self.working()[1])[0], True
        else:
            side = np.where(known, np.zeros((1, 1, len(self.trait))), np.nan)
            designs = Designs.of(base, side, side[:, :0].copy(), np.zeros((1, 2), np.intp))
            found = glm.Models(designs, self.trait, self.predictor, self.family).fit(np.zeros((1, len(base))))
            coefficients, finite = found.coefficients[0], found.ending[0] == glm.CONVERGED
        return replace(self, base=base, predictor=self.predictor + coefficients @ base * known) if finite else None

    def working(self) -> tuple[np.ndarray, np.ndarray]:
        return self.family.working(self.trait, self.predictor)

    @property
    def cases(self) -> np.ndarray | None:
        return self.trait > 0 if self.family.name == "binomial" else None

    @property
    def has_heavy_tails(self) -> bool:
        """Whether the trait has more extreme values than its family allows. A Gamma trait always may."""
        weights, residuals = self.working()
        count = len(residuals)
        if self.family.name == "gaussian":
            return not looks_normal(residuals, float(count))
        if self.family.name == "poisson":
            excess = weights * residuals**2 - 1
            return bool(excess.mean() > 2 * excess.std() / count**0.5)
        return self.family.name == "gamma"


def base_of(columns: np.ndarray) -> np.ndarray:
    """From samples by independent columns, the intercept first: as `Null.base`. Each depends only on earlier ones."""
    centred = columns[:, 1:] - columns[:, 1:].mean(axis=0)
    return np.ascontiguousarray(np.vstack([np.ones(len(columns)), np.linalg.qr(centred)[0].T * len(columns) ** 0.5]))


def looks_normal(residuals: np.ndarray, n: np.ndarray | float) -> np.ndarray:
    """Whether the far tail of an F test can be believed, by the skewness, the kurtosis and the largest residual.

    The last axis holds `n` residuals with a mean of 0, and otherwise zeros.
    """
    squares = residuals * residuals
    second, third, fourth = (np.vecdot(*one) / n for one in ((residuals,) * 2, (squares, residuals), (squares,) * 2))
    chance = n * np.vectorize(math.erfc, [float])(np.sqrt(squares.max(axis=-1) / (2 * second)))
    even = abs(third) <= _SKEW_LIMIT * np.sqrt(6 / n * second**3)
    return even & (fourth <= (3 + _KURTOSIS_LIMIT * np.sqrt(24 / n)) * second**2) & (chance >= _OUTLIER_CHANCE)
