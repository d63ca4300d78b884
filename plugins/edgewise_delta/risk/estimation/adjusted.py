"""Delta with covariates or survey weights.

The four standardised values are tested as the table of counts that would give the same values with the same error.
That keeps the likelihood ratio and its bootstrap, which hold where Wald's test fails: in cells with few events.
"""

from dataclasses import replace

import numpy as np

from edgewise_delta.common import SIGNS, Columns
from edgewise_delta.risk.estimation.analysis import Analysis, Test, critical_value
from edgewise_delta.risk.estimation.cohort import OfCohort
from edgewise_delta.risk.estimation.odds import OfCaseControl
from edgewise_delta.risk.estimation.other_measures import protective, ratios
from edgewise_delta.risk.estimation.standardise import Standardisation, confounded
from edgewise_delta.risk.inputs.study import Tables
from edgewise_delta.tails import log_tails


class Adjusted(Analysis):
    def test(self, tables: Tables) -> Columns:
        """Every column, since the fit is most of the work."""
        events, sizes = np.zeros((2, len(tables), 4))
        values, covariance = np.full((len(tables), 4), np.nan), np.full((len(tables), 4, 4), np.nan)
        (se, df), interior = np.full((2, len(tables)), np.nan), self.interior(*tables.totals)
        for at in range(len(tables)):
            if (fit := self._fit(*tables.by_group(at))) is not None:
                averages = fit.on_the_scale_of_delta()
                variance = SIGNS @ averages.covariance @ SIGNS
                events[at], sizes[at] = fit.as_counts(averages, self.wald, variance / averages.covariance.trace())
                df[at] = min(averages.df, self.error_df)
                shown = fit.risks() if self.kind == "cohort" else averages
                values[at], covariance[at], se[at] = shown.values, shown.covariance, np.sqrt(variance)
        covariance[~interior.all(axis=1)] = se[~interior.all(axis=1)] = np.nan
        if self.kind != "rates":
            values[(events == sizes) & (sizes > 0)] = 1 if self.kind == "cohort" else np.nan
        (events, sizes), ones = np.reshape([events, sizes], (2, -1, 1, 2, 2)), np.ones_like(tables.x)
        equivalent = replace(tables, events=events, sizes=sizes, table=np.arange(len(tables)), x=ones, y=ones)
        of_counts = (OfCaseControl if self.kind == "case-control" else OfCohort)(self.study, self.parameters)
        if np.isfinite(self.error_df):
            of_counts.z = critical_value(self.parameters.confidence, df)
        found = of_counts.describe(equivalent) | of_counts.test(equivalent)
        by_likelihood = {name: found[name] for name in ("ratio_low", "ratio_high")}
        found |= self.measures(values, covariance) | ratios(self.word, values, covariance, self.z)
        if self.kind != "case-control":
            found |= {"se": se, "z": found["score"] / se}
        elif self.adjustment.survey is None:
            found |= by_likelihood
        if np.isfinite(self.error_df):
            found["log_p"] = log_tails(found["lr"], 1, df)
            found["test"] = np.where(found["test"] == Test.RATIO, Test.SURVEY, found["test"])
            found["lonely"], found["test"][df == 0] = df == 0, Test.NONE
        return found | {"protective": protective(values)}

    def describe(self, tables: Tables) -> Columns:
        """With strata: each one's own delta from the same fit, and Cochran's test that they agree."""
        stratum = self.adjustment.stratum
        if self.kind == "case-control" or not stratum.any():
            return {}
        deltas, weights = np.zeros((2, stratum.max() + 1, len(tables)))
        for at in range(len(tables)):
            fit = self._fit(*tables.by_group(at))
            for level in range(len(deltas)):
                among = stratum == level
                if fit is not None and self.interior(fit.events @ among, fit.sizes @ among).all():
                    own = fit.on_the_scale_of_delta(among)
                    deltas[level, at], weights[level, at] = -SIGNS @ own.values, 1 / (SIGNS @ own.covariance @ SIGNS)
        used, mean = np.count_nonzero(weights, axis=0), (weights * deltas).sum(axis=0) / weights.sum(axis=0)
        differing = np.exp(log_tails((weights * (deltas - mean) ** 2).sum(axis=0), used - 1))
        return {"strata": used, "weighted_delta": mean, "heterogeneity_pvalue": differing}

    def whole(self, tables: Tables) -> Tables:
        """The equivalent of each pair's whole table."""
        count, groups, height, width = tables.sizes.shape
        events, sizes = np.zeros((2, count, height * width))
        for table in range(count):
            own = [part[table].reshape(groups, -1).T for part in (tables.events, tables.sizes)]
            filled = own[1].any(axis=1)
            if filled.sum() > 3 and (fit := self._fit(own[0][filled], own[1][filled])) is not None:
                events[table, filled], sizes[table, filled] = fit.as_counts(fit.on_the_scale_of_delta(), self.wald)
        return replace(tables, events=events.reshape(count, 1, height, -1), sizes=sizes.reshape(count, 1, height, -1))

    def _fit(self, events: np.ndarray, sizes: np.ndarray) -> Standardisation | None:
        if not sizes.any(axis=1).all() or confounded(sizes, self.adjustment.basis):
            return None
        return Standardisation(events, sizes, self.adjustment.basis, self.adjustment.survey, self.kind)
