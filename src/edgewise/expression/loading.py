"""How much of each sample was measured, where the values are no counts.

More material raises every intensity, and deeper sequencing detects more of the silent genes. Modules raise some
correlations, but only such a loading raises nearly all. It is then estimated from the genes themselves, and
joins the covariates. A background, or a limit of detection, does the same among the faint genes of one level.
"""

import numpy as np

from edgewise.data.matrix import Matrix
from edgewise.expression.normal_scores import normal_scores
from edgewise.expression.vectors import independence, spread_rows, to_unit_residuals

_MOST_GENES, _MOST_VALUES = 500, 1 << 24
_FEWEST_GENES, _FEWEST_SILENT, _FEWEST_FREE = 100, 30, 10
_LEVELS, _FAINT_LEVELS, _FEWEST_OF_A_LEVEL, _SAMPLES_FOR_LEVELS = 8, 5, 40, 30
_WELL_MEASURED = 0.8

_STAGES = ({0: "genes", 1: "silent genes"}, *({2 + level: "faint genes"} for level in range(_FAINT_LEVELS)))
"""The measures that are judged together, given those before them."""


class Loading:
    """Its measures over the samples: normal scores of all genes, detection of the silent ones, and the faint ones'."""

    def __init__(self, matrix: Matrix, samples: list[str], covariates: np.ndarray) -> None:
        values = matrix.dense(spread_rows(matrix.variables, min(_MOST_GENES, _MOST_VALUES // len(samples))), samples)
        detected = np.where(np.isnan(values), np.nan, values > np.fmin.reduce(values, axis=1, keepdims=True))
        zeros = (detected == 0).mean(axis=1)
        scores, self.covariates = normal_scores(values), covariates
        self._measures = [(scores, _FEWEST_GENES), (detected[(zeros > 0.2) & (zeros < 0.8)], _FEWEST_SILENT)]
        self._measures += [(scores[rows], _FEWEST_OF_A_LEVEL) for rows in _faint_levels(values)]

    @property
    def free(self) -> int:
        return self.covariates.shape[1] - len(self.covariates)

    def shows(self, measure: int) -> bool:
        """Whether the lower quartile of the pairs' z, -0.67 by chance, is higher than a few large modules make it."""
        values, fewest = self._measures[measure]
        if len(values) < fewest:
            return False
        # Genes that share few samples correlate with nothing, and would hide it.
        present = np.mean(~np.isnan(values), axis=1)
        unit = to_unit_residuals(values[present >= min(_WELL_MEASURED, np.sort(present)[-fewest])], self.covariates)
        if len(unit := unit[unit.any(axis=1)]) < fewest or self.free < _FEWEST_FREE:
            return False
        lower, upper = np.quantile(unit[::2] @ unit[1::2].T * self.free**0.5, (0.25, 0.75))
        return bool(lower > min(upper / 2 - 0.8, 2))

    def adjust_for(self, measures: list[int]) -> None:
        """Add to the covariates these measures' weighted means and, given many samples, their squares and cubes."""
        means = np.array([self._mean(self._measures[at][0]) for at in measures])
        powers = [means**power for power in ((1, 2, 3) if self.free >= 50 else (1,))]
        self.covariates = np.vstack(
            [self.covariates[0], np.linalg.qr(np.vstack([self.covariates, *powers]).T)[0].T[1:]]
        )

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """A module counts about as much as one gene, or else its programme would pass for loading."""
        present, weight = ~np.isnan(values), np.ones(len(values))
        unit = to_unit_residuals(values.copy(), self.covariates)
        for _ in range(3):
            mean = weight @ unit / (weight @ present).clip(1e-300)
            mean /= np.linalg.norm(mean).clip(1e-300)
            rest = unit - np.outer(unit @ mean, mean) * present
            weight = independence(to_unit_residuals(rest, self.covariates[:1]))
        return mean * len(mean) ** 0.5


def adjust_alike(loadings: list[Loading]) -> str | None:
    """Adjust all for whatever any of them shows. Returns the kind of genes that showed it first."""
    which = None
    for stage in _STAGES:
        if shown := [measure for measure in stage if any(loading.shows(measure) for loading in loadings)]:
            which = which or stage[shown[0]]
            for loading in loadings:
                loading.adjust_for(shown)
    return which


def _faint_levels(values: np.ndarray) -> list[np.ndarray]:
    """The rows of each level; none where the genes differ little in level, as when they were centred."""
    rows = np.flatnonzero(~np.isnan(values).all(axis=1))
    none = [rows[:0]] * _FAINT_LEVELS
    if len(rows) < _FEWEST_GENES or values.shape[1] < _SAMPLES_FOR_LEVELS:
        return none
    levels, spreads = np.nanmean(values[rows], axis=1), np.nanstd(values[rows], axis=1)
    if not np.ptp(np.quantile(levels, (0.1, 0.9))) > 3 * np.median(spreads):
        return none
    # In a small table the levels overlap, so that each has enough genes to be judged.
    rising, size = rows[np.argsort(levels, kind="stable")], max(len(rows) // _LEVELS, _FEWEST_OF_A_LEVEL)
    return [rising[level * len(rows) // _LEVELS :][:size] for level in range(_FAINT_LEVELS)]
