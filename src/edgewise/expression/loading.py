"""How much of each sample was measured, where the values are no counts.

More material raises every intensity, and deeper sequencing detects more of the silent genes. Modules raise some
correlations, but only such a loading raises nearly all. It is then estimated from the genes themselves, and
joins the covariates.
"""

import numpy as np

from edgewise.data.matrix import Matrix
from edgewise.expression.normal_scores import normal_scores
from edgewise.expression.vectors import independence, remove_covariates, spread_rows, standardise

_MOST_GENES, _MOST_VALUES = 500, 1 << 24
_FEWEST_GENES, _FEWEST_SILENT = 100, 30
_FEWEST_FREE = 10


class Loading:
    """Two measures of it over the samples: the genes' normal scores, and whether the often silent ones are detected."""

    def __init__(self, matrix: Matrix, samples: list[str], covariates: np.ndarray) -> None:
        values = matrix.dense(spread_rows(matrix.variables, min(_MOST_GENES, _MOST_VALUES // len(samples))), samples)
        detected = np.where(np.isnan(values), np.nan, values > np.fmin.reduce(values, axis=1, keepdims=True))
        zeros = (detected == 0).mean(axis=1)
        self.free, self._covariates = len(samples) - len(covariates), covariates
        self._measures = normal_scores(values), detected[(zeros > 0.2) & (zeros < 0.8)]

    def shown(self) -> np.ndarray:
        """For each measure, whether nearly all its genes rise together."""
        shown = np.zeros(2, bool)
        for at, fewest in enumerate((_FEWEST_GENES, _FEWEST_SILENT)):
            if len(self._measures[at]) >= fewest and self.free >= _FEWEST_FREE:
                unit = _residuals(self._measures[at], self._covariates)
                unit = unit[unit.any(axis=1)]
                shown[at] = len(unit) >= fewest and _shifted(unit @ unit.T * self.free**0.5)
        return shown

    def covariates(self, measures: np.ndarray) -> np.ndarray:
        """The covariates, with these measures' weighted means and, given many samples, their squares and cubes."""
        means = np.array([self._mean(self._measures[at]) for at in np.flatnonzero(measures)])
        powers = [means**power for power in ((1, 2, 3) if self.free >= 50 else (1,))]
        return np.vstack([self._covariates[0], np.linalg.qr(np.vstack([self._covariates, *powers]).T)[0].T[1:]])

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """A module counts about as much as one gene, or else its programme would pass for loading."""
        unit, present, weight = _residuals(values, self._covariates), ~np.isnan(values), np.ones(len(values))
        for _ in range(3):
            mean = weight @ unit / (weight @ present).clip(1e-300)
            mean /= np.linalg.norm(mean).clip(1e-300)
            weight = independence(_residuals(unit - np.outer(unit @ mean, mean) * present, self._covariates[:1]))
        return mean * len(mean) ** 0.5


def _shifted(z: np.ndarray) -> bool:
    """Whether the lower quartile of the pairs' z, -0.67 by chance, is higher than a few large modules would make it."""
    lower, upper = np.quantile(z[::2, 1::2], (0.25, 0.75))
    return bool(lower > min(upper / 2 - 0.8, 2))


def _residuals(values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Of length 1, and 0 where missing."""
    residuals = np.nan_to_num(values)
    remove_covariates(residuals, ~np.isnan(values), covariates)
    standardise(residuals)
    return residuals
