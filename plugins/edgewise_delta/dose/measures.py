"""The five measures of synergy at each pair of doses. With v the surviving fraction, positive is synergy."""

from functools import cached_property

import numpy as np

from edgewise.plugin import Context
from edgewise_delta.dose.curves import Curves, fit, loewe_effect
from edgewise_delta.dose.wells import Wells

NAMES = {"delta": "delta", "bliss": "Bliss", "hsa": "HSA", "loewe": "Loewe", "zip": "ZIP"}
COLUMNS = {name: name if name == "delta" else f"{name}_excess" for name in NAMES}
MEANINGS = {
    "delta": "ln(v_a v_b / (v_0 v_ab)), for surviving fractions v",
    "bliss_excess": "the viability expected of independent action (Bliss), less the observed",
    "hsa_excess": "the viability under the stronger drug alone (highest single agent), less the observed",
    "loewe_excess": "the viability expected if the doses add (Loewe), less the observed",
    "zip_excess": "the Bliss excess between fitted curves (zero interaction potency)",
}
_HIGHEST = 1.5  # of the untreated viability: one drug may undo the other, so a curve within the matrix can rise


class Measures:
    """Of the cells of `wells`, with a column for each column of `viability`. What cannot be computed is NaN."""

    def __init__(self, wells: Wells, viability: np.ndarray, context: Context) -> None:
        self.wells, self.viability, self.context = wells, viability, context
        none, self.b, self.a, self.ab = viability.take(wells.corners, axis=0)
        self.none = np.where(none > 0, none, np.nan)
        self.expected = self.a * self.b / self.none
        self.limit = 0.0
        """Below this viability the logarithm in delta goes on as its tangent, which noise does not bias."""

    def delta(self) -> np.ndarray:
        if self.limit:
            both = np.array([self.expected, self.ab]) / self.limit
            return np.subtract(*np.where(both > 1, np.log(both), both - 1))
        none, b, a, ab = np.log(self.wells.living).take(self.wells.corners)
        return (a + b - none - ab)[:, None]

    def slopes(self) -> np.ndarray:
        """The size of delta's derivative in each of a cell's four wells."""
        if not self.limit:
            return 1 / self.wells.living.take(self.wells.corners)
        singles = np.array([self.expected, self.a, self.b]) / self.none / np.maximum(self.expected, self.limit)
        return np.array([*singles, 1 / np.maximum(self.ab, self.limit)])[..., 0]

    def bliss(self) -> np.ndarray:
        return self.expected - self.ab

    def hsa(self) -> np.ndarray:
        return np.minimum(self.a, self.b) - self.ab

    def loewe(self) -> np.ndarray:
        return self.none - loewe_effect(*self._singles) - self.ab

    def zip(self) -> np.ndarray:
        """Yadav et al. 2015: each row and column gets a curve of its own, which starts from the other drug's."""
        wells, (a, b), smoothed = self.wells, (curves.at(0.0) for curves in self._singles), []
        for doses, start, held in ((wells.dose_a, b, wells.series[1]), (wells.dose_b, a, wells.series[0])):
            log_doses, (top, highest) = np.log(doses[wells.cells]), np.full((2, held.max() + 1, a.shape[1]), np.nan)
            top[held], highest[held] = start, _HIGHEST * self.none
            curves = fit(held, log_doses, self.ab, top, highest, self.context)
            fitted = Curves(*curves.take(held, axis=1)).at(log_doses[:, None])
            smoothed.append(np.where(np.isnan(fitted + self.ab), self.ab, fitted))
        return a * b / self.none - np.mean(smoothed, axis=0)

    @cached_property
    def _singles(self) -> list[Curves]:
        """For each cell, the curve of either drug alone in its matrix, in units of the cell's own dose."""
        wells, top, curves = self.wells, self.viability[self.wells.untreated], []
        top[top <= 0] = np.nan
        for own, other in ((wells.dose_a, wells.dose_b), (wells.dose_b, wells.dose_a)):
            at = np.flatnonzero((own > 0) & (other == 0))
            fitted = fit(wells.matrix[at], np.log(own[at]), self.viability[at], top, top, self.context)
            curves.append(Curves(*fitted.take(wells.cell_matrix, axis=1)))
            curves[-1].log_c[:] -= np.log(own[wells.cells, None])
        return curves
