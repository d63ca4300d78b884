"""The test of interaction between a marker and an exposure (Yi 2010, Genetics Research 92:443-459).

With allele count g, exposure e, covariates Z and the trait's link h, it is the test of b = 0 in

    h(E y) = Z a + c g + f(e) + g Z d + e Z k + b g e.

The products with Z keep a confounder's interaction from passing for the exposure's (Keller 2014), and the curve f keeps
a marker that raises e from standing in for it. --textbook leaves out both. `screen` spares most markers the fit.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from edgewise_epistasis.gxe.screen import ExposureScreen
from edgewise_epistasis.numerics import fits as row
from edgewise_epistasis.numerics.fits import DF, EFFECTS, MOST_DF, ROBUST, STATISTIC, Findings, Limits, limits_for
from edgewise_epistasis.scan.regression import Regression
from edgewise_epistasis.study.assembly import Exposure, Study, independent
from edgewise_epistasis.study.null import base_of

LEVEL = EFFECTS + 4
"""After the two effects, the row that says whose they are among the exposure's columns."""
_VALUES_SCREENED = 1 << 19
_MOST_CURVED_SCORES = 20


class Setting:
    """An exposure made ready: standardised, and with the covariates that go with it."""

    def __init__(self, exposure: Exposure, regression: Regression) -> None:
        self.exposure, study, careful = exposure, regression.study, regression.careful
        known, covariates = ~np.isnan(exposure.columns).any(axis=1), study.covariates
        values = exposure.columns[known]
        self.spreads, self.df = values.std(axis=0), regression.width * values.shape[1]
        self.columns = np.ascontiguousarray(((exposure.columns - values.mean(axis=0)) / self.spreads).T)
        # A covariate that restates the exposure would, times the marker, take the place of the product under test.
        others = independent(np.hstack([covariates[known, :1], values, covariates[known, 1:]]))
        self.covariates = base_of(covariates[:, np.append(True, others[1 + values.shape[1] :])])
        parts, self.crossed = [self.covariates], len(self.covariates) - 1 if careful else 0
        if careful:
            parts += [*self.covariates[1:, None] * np.nan_to_num(self.columns), exposure.curves().T]
        if careful and study.markers.polygenic and len(study.markers) <= _MOST_CURVED_SCORES:
            parts.append(np.nan_to_num(study.markers.dosages[:]) ** 2)  # A score's own effect may be curved too.
        self.null, self.screen = replace(regression.null, base=np.ascontiguousarray(np.vstack(parts))), None
        design = np.vstack([self.null.base, np.nan_to_num(self.columns)])
        if self.df <= MOST_DF and (exposed := self.null.with_base(design, known)):  # The limits cover no more df.
            self.screen = ExposureScreen(exposed, known, self.crossed, len(self.columns), regression.method == ROBUST)


class ExposureTester:
    def __init__(self, regression: Regression) -> None:
        self.regression, self.settings = regression, [Setting(one, regression) for one in regression.study.exposures]

    def on(self, study: Study, inflation: float) -> "ExposureTester":
        """For other genotypes of the same samples."""
        moved = copy(self)
        moved.regression = replace(self.regression, study=study, inflation=inflation)
        return moved

    def test(self, markers: np.ndarray, limits: Limits) -> Findings:
        regression, width = self.regression, self.regression.width
        fits = np.zeros((LEVEL + 1, len(markers), len(self.settings)))
        fits[EFFECTS:LEVEL], fits[DF] = np.nan, [one.df for one in self.settings]
        fits[STATISTIC] = self._score_tests(markers) / row.SCREEN_MARGIN if limits.log_p_exact else np.nan
        for index, setting in enumerate(self.settings):
            bar = limits.screen[min(setting.df, MOST_DF)] * regression.inflation
            at = np.flatnonzero(~(fits[STATISTIC, :, index] < bar))
            own = replace(regression, null=setting.null, crossed=setting.crossed)
            found = own.against(markers[at], setting.columns)
            effects = found[EFFECTS:].reshape(width, len(setting.spreads), 2, len(at))
            level = np.nan_to_num(effects[0, :, 0] ** 2 / effects[0, :, 1]).argmax(axis=0)
            effects = effects[:, level, :, np.arange(len(at))] / setting.spreads[level, None, None] ** [1, 2]
            fits[:EFFECTS, at, index], fits[LEVEL, at, index] = found[:EFFECTS], level
            fits[EFFECTS : EFFECTS + 2 * width, at, index] = effects.reshape(len(at), 2 * width).T
        findings = Findings(fits.shape[1:], limits, len(fits), regression.inflation, regression.careful)
        findings.record(np.arange(fits[0].size), fits.reshape(len(fits), -1))
        return findings

    def survey(self, markers: np.ndarray) -> np.ndarray:
        """Fits from which to measure inflation. Score tests will do, if the screen trusts most of them."""
        statistics = self._score_tests(markers)
        if 2 * np.isnan(statistics).sum() >= statistics.size:
            return self.test(markers, limits_for(0.0)).fits[:EFFECTS]
        return row.fits_of_statistics(statistics, np.array([one.df for one in self.settings]))

    def _score_tests(self, markers: np.ndarray) -> np.ndarray:
        study, found = self.regression.study, np.full((len(markers), len(self.settings)), np.nan)
        size = max(_VALUES_SCREENED // (len(study.samples) * self.regression.width), 32)
        for some in (slice(start, start + size) for start in range(0, len(markers), size)):
            if self.regression.width == 1:
                centred = study.standardised(markers[some])[:, None]
            else:
                columns = self.regression.columns(markers[some])
                centred = np.nan_to_num(columns - np.nanmean(columns, axis=2, keepdims=True)).astype(np.float32)
            for index, setting in enumerate(self.settings):
                found[some, index] = setting.screen.statistics(centred) if setting.screen else np.nan
        return found
