"""Beside an interaction: the marker's main effect, its effect in each stratum, and the joint test."""

from dataclasses import replace

import numpy as np

from edgewise_epistasis.gxe.tester import Setting
from edgewise_epistasis.numerics.fits import DF, DF_RESIDUAL, EFFECTS, ROBUST, SEPARATED, STATISTIC, WALD, log_p_of
from edgewise_epistasis.scan.regression import Regression
from edgewise_epistasis.study.labels import spelt

_MOST_VALUES = 5
_THIRDS = ("lowest third", "middle third", "highest third")


def strata_columns(count: int) -> dict[str, str]:
    columns = {
        "main_effect": "the marker's effect in the model without its interaction",
        "main_se": "its standard error",
        "main_p": "its p-value",
        "joint_p": "the p-value of the main effect and the interaction together (Kraft 2007)",
    }
    for at in range(1, count + 1):
        columns[f"stratum_{at}"] = "a label or value of the exposure, or a third of the samples by it"
        columns |= {f"effect_{at}": "the marker's effect among those samples", f"se_{at}": "its standard error"}
    return columns


class Strata:
    """An exposure's labels or few values, or else its thirds. `members` has each sample's stratum, or -1."""

    def __init__(self, setting: Setting, regression: Regression) -> None:
        self.setting, self.regression, exposure = setting, regression, setting.exposure
        known, self.members = ~np.isnan(exposure.columns).any(axis=1), np.full(len(exposure.columns), -1)
        values = exposure.columns[known] @ np.arange(1, exposure.columns.shape[1] + 1)  # a number, or a label's place
        self.in_thirds = not exposure.labels and len(np.unique(values)) > _MOST_VALUES
        if self.in_thirds:
            values = np.quantile(values, [1 / 3, 2 / 3]).searchsorted(values)
        present, self.members[known] = np.unique(values, return_inverse=True)
        if self.in_thirds:
            self.names = [f"{exposure.name}: {_THIRDS[third]}" for third in present]
        else:
            self.names = [f"{exposure.name}={label}" for label in exposure.labels or map(spelt, present)]

    def smallest_cells(self, markers: np.ndarray) -> np.ndarray:
        study, smallest = self.regression.study, np.full(len(markers), np.nan)
        groups = [self.members >= 0] if self.in_thirds else self.members == np.arange(len(self.names))[:, None]
        for at in [] if study.cross else study.markers.stretches(np.flatnonzero(markers < len(study.markers.calls))):
            calls = np.packbits(study.markers.values(markers[at]) == np.arange(3, dtype=np.int8)[:, None, None], axis=2)
            cells = np.vstack([np.bitwise_count(calls & one).sum(axis=2) for one in np.packbits(groups, axis=1)])
            smallest[at] = np.fmin.reduce(np.where(cells > 0, cells, np.nan), axis=0)
        return smallest

    def columns(self, markers: np.ndarray, fits: np.ndarray, scale: float) -> dict[str, np.ndarray]:
        """The figures among `strata_columns`, given the interactions' fits and what turns coefficients into effects."""
        regression, inflation, careful = self.regression, self.regression.inflation, self.regression.careful

        def effects(own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            variances = own[EFFECTS + 1]
            return np.where(np.isnan(variances), np.nan, own[EFFECTS] * scale), np.sqrt(variances) * scale

        method = ROBUST if regression.method == ROBUST else WALD
        main = self._alone(markers, self.members >= 0, method if careful else regression.method)
        found = dict(zip(("main_effect", "main_se"), effects(main), strict=True))
        found["main_p"] = np.exp(log_p_of(main, inflation, careful))
        found["joint_p"] = np.exp(log_p_of(_joint(main, fits), inflation, careful))
        for at in range(len(self.names)):
            found[f"effect_{at + 1}"], found[f"se_{at + 1}"] = effects(self._alone(markers, self.members == at, method))
        return found

    def _alone(self, markers: np.ndarray, among: np.ndarray, method: int) -> np.ndarray:
        """Each marker's own effect among some samples, beside the covariates and the exposure."""
        null, rows = self.regression.null, np.flatnonzero(among)
        base = np.vstack([self.setting.covariates, self.setting.columns]).take(rows, axis=1)
        null = replace(null, base=base, trait=null.trait[rows], predictor=null.predictor[rows])
        return replace(self.regression, null=null, method=method, among=None if among.all() else rows).alone(markers)


def _joint(main: np.ndarray, interaction: np.ndarray) -> np.ndarray:
    """The models are nested in turn, so chi-squares add up, and for F the ratios of residual sums multiply."""
    joint = interaction[: len(main)].copy()
    with np.errstate(invalid="ignore"):
        rescaled = np.nan_to_num((interaction[DF_RESIDUAL] + interaction[STATISTIC]) / main[DF_RESIDUAL], nan=1.0)
    joint[STATISTIC] += main[STATISTIC] * rescaled
    joint[DF] += main[DF]
    joint[SEPARATED] = np.maximum(joint[SEPARATED], main[SEPARATED])
    return joint
