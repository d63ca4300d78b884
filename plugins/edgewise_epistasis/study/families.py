"""The families and links of generalised linear models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from edgewise.plugin import EdgewiseError

FamilyName = Literal["gaussian", "binomial", "poisson", "gamma"]
LinkName = Literal["identity", "logit", "probit", "cloglog", "log", "inverse"]

LINKS_OF: dict[FamilyName, tuple[LinkName, ...]] = {
    "gaussian": ("identity",),
    "binomial": ("logit", "probit", "cloglog"),
    "poisson": ("log",),
    "gamma": ("log", "inverse"),
}
"""The first link is the default."""

EDGE = 2.2e-16  # a fitted mean stays this far inside its range, as in R

_LINKS: dict[LinkName, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda mean: mean,
    "logit": lambda mean: np.log(mean / (1 - mean)),
    "probit": lambda mean: scipy.special.ndtri(mean),
    "cloglog": lambda mean: np.log(-np.log1p(-mean)),
    "log": np.log,
    "inverse": np.reciprocal,
}


@dataclass(frozen=True)
class Family:
    name: FamilyName
    link: LinkName

    @classmethod
    def of(cls, name: FamilyName, link: LinkName | None = None) -> "Family":
        if link is not None and link not in LINKS_OF[name]:
            raise EdgewiseError(f"--link {link} does not suit a {name} trait. Choose {' or '.join(LINKS_OF[name])}.")
        return cls(name, link or LINKS_OF[name][0])

    @property
    def has_dispersion(self) -> bool:
        return self.name in ("gaussian", "gamma")

    def predictor(self, mean: np.ndarray | float) -> np.ndarray:
        """The link function."""
        return _LINKS[self.link](np.asarray(mean, np.float64))

    def at(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, its derivative in the linear predictor, and the variance function there."""
        if self.link == "identity":
            return eta, np.ones_like(eta), np.ones_like(eta)
        if self.name != "binomial":
            mean = np.exp(eta.clip(max=300)).clip(EDGE) if self.link == "log" else 1 / eta
            return mean, mean if self.link == "log" else -(mean**2), mean if self.name == "poisson" else mean**2
        if self.link == "probit":
            mean, slope = scipy.special.ndtr(eta), np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)
        elif self.link == "logit":
            odds = np.exp(np.minimum(eta, 300))
            mean, slope = odds / (1 + odds), odds / (1 + odds) ** 2
        else:
            rate = np.exp(np.minimum(eta, 300))
            mean, slope = -np.expm1(-rate), rate * np.exp(-rate)
        mean = np.minimum(np.maximum(mean, EDGE), 1 - EDGE)
        return mean, np.maximum(slope, EDGE), mean * (1 - mean)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return self.at(eta)[0]

    def working(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The working weights and residuals of iteratively weighted least squares."""
        if self.name == "gaussian":
            return np.ones(eta.shape), y - eta
        mean, slope, spread = self.at(eta)
        return slope**2 / spread, (y - mean) / slope

    def deviances(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Each observation's share of the deviance. NaN for a mean outside the family's range."""
        if self.name == "gaussian":
            return (y - eta) ** 2
        mean = self.mean(eta)
        if self.name == "binomial":
            return -2 * np.log(np.where(y > 0, mean, 1 - mean))
        with np.errstate(invalid="ignore", divide="ignore"):
            gap = np.log(np.where(y > 0, y, mean) / mean)
        return 2 * (y * gap - y + mean if self.name == "poisson" else (y - mean) / mean - gap)
