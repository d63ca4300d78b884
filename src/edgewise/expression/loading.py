"""How much of each sample was measured, where the values are no counts.

More material raises every intensity, and deeper sequencing detects more of the silent genes. Modules raise some
correlations, but only such a loading raises nearly all. It is then estimated from the genes themselves, and
joins the covariates.
"""

import numpy as np

from edgewise.data.matrix import Matrix
from edgewise.expression.normal_scores import normal_scores
from edgewise.expression.vectors import independence, spread_rows, to_unit_residuals

_MOST_GENES, _MOST_VALUES = 500, 1 << 24
_FEWEST_GENES, _FEWEST_SILENT, _FEWEST_FREE = 100, 30, 10


class Loading:
    """Two measures of it over the samples: the genes' normal scores, and whether the often silent ones are detected."""

    def __init__(self, matrix: Matrix, samples: list[str], covariates: np.ndarray) -> None:
        values = matrix.dense(spread_rows(matrix.variables, min(_MOST_GENES, _MOST_VALUES // len(samples))), samples)
        detected = np.where(np.isnan(values), np.nan, values > np.fmin.reduce(values, axis=1, keepdims=True))
        zeros = (detected == 0).mean(axis=1)
        self.free, self._covariates = len(samples) - len(covariates), covariates
        self._measures = normal_scores(values), detected[(zeros > 0.2) & (zeros < 0.8)]
        self.shown = list(map(self._rise_together, self._measures, (_FEWEST_GENES, _FEWEST_SILENT)))

    def _rise_together(self, values: np.ndarray, fewest: int) -> bool:
        """Whether the lower quartile of the pairs' z, -0.67 by chance, is higher than a few large modules make it."""
        unit = to_unit_residuals(values.copy(), self._covariates)
        if len(unit := unit[unit.any(axis=1)]) < fewest or self.free < _FEWEST_FREE:
            return False
        lower, upper = np.quantile(unit[::2] @ unit[1::2].T * self.free**0.5, (0.25, 0.75))
        return bool(lower > min(upper / 2 - 0.8, 2))

    def covariates(self, measures: np.ndarray) -> np.ndarray:
        """The covariates, with these measures' weighted means and, given many samples, their squares and cubes."""
        means = np.array([self._mean(self._measures[at]) for at in np.flatnonzero(measures)])
        powers = [means**power for power in ((1, 2, 3) if self.free >= 50 else (1,))]
        return np.vstack([self._covariates[0], np.linalg.qr(np.vstack([self._covariates, *powers]).T)[0].T[1:]])

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """A module counts about as much as one gene, or else its programme would pass for loading."""
        present, weight = ~np.isnan(values), np.ones(len(values))
        unit = to_unit_residuals(values.copy(), self._covariates)
        for _ in range(3):
            mean = weight @ unit / (weight @ present).clip(1e-300)
            mean /= np.linalg.norm(mean).clip(1e-300)
            rest = unit - np.outer(unit @ mean, mean) * present
            weight = independence(to_unit_residuals(rest, self._covariates[:1]))
        return mean * len(mean) ** 0.5
