"""Cox regression and conditional logistic regression, fitted by statsmodels. They give ratios, and so RERI.

An exposure that adds to the hazard has a smaller ratio where the hazard is high, and one ratio for all subjects then
shows an interaction that is not there. So each cell's log ratio has a slope in the covariates' own risk score, and is
given at the mean score of the cases.
"""

import warnings
from contextlib import suppress

import numpy as np

from edgewise.plugin import require
from edgewise_delta.common import Columns
from edgewise_delta.risk.estimation.analysis import Analysis, Test
from edgewise_delta.risk.estimation.other_measures import mover_statistic, protective, ratios
from edgewise_delta.risk.inputs.study import Tables
from edgewise_delta.tails import log_tails

_SEPARATED = 100.0  # the variance of a log ratio that is running off to infinity
_EVENTS_PER_TERM = 5  # curves and slopes beyond these would only fit noise


class Relative(Analysis):
    """One model for each pair, with a term for each cell. Each group is one subject."""

    def test(self, tables: Tables) -> Columns:
        """Every column, since the fit is most of the work."""
        values, covariance = np.full((len(tables), 4), np.nan), np.full((len(tables), 4, 4), np.nan)
        _, subjects, _, width = tables.sizes.shape
        for table in np.unique(tables.table):
            logs, spread = self._fit(*(part[table].reshape(subjects, -1) for part in (tables.events, tables.sizes)))
            for at in np.flatnonzero(tables.table == table):
                four = [x * width + y for x in (0, int(tables.x[at])) for y in (0, int(tables.y[at]))]
                values[at] = np.exp(logs[four])
                covariance[at] = spread[np.ix_(four, four)] * np.outer(values[at], values[at])
        found = self.measures(values, covariance) | ratios(self.word, values, covariance, self.z)
        found |= {"score": found["reri"], "z": found["reri"] / found["reri_se"], "protective": protective(values)}
        log_p = log_tails((found["z"] if self.wald else mover_statistic(values, covariance)) ** 2)
        test = np.where(np.isnan(log_p), Test.NONE, Test.WALD if self.wald else Test.MOVER)
        empty = (tables.totals[1] == 0).any(axis=1)
        return found | {"log_p": log_p, "test": test, "empty": empty, "no_fit": np.isnan(found["reri"])}

    def _fit(self, events: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's log ratio to the first, and their covariance. NaN for a cell that has no finite one."""
        count, stratum, time = sizes.shape[1], self.adjustment.stratum, self.adjustment.time
        logs, covariance = np.full(count, np.nan), np.zeros((count, count))
        usable = (events.sum(axis=0) > 0) & (((sizes - events).sum(axis=0) > 0) | (time is not None))
        event, rows = events.sum(axis=1), sizes[:, usable].sum(axis=1) > 0
        cases, members = (np.bincount(stratum, part * rows)[stratum] for part in (event, 1))
        rows &= (cases > 0) & ((cases < members) | (time is not None))  # the other sets say nothing
        if not usable[0] or usable.sum() < 4 or not rows.any():
            return logs, covariance
        cells, basis = np.flatnonzero(usable)[1:], self.adjustment.basis
        terms, inside, own = basis.terms[:, rows].T, sizes[rows][:, cells], slice(basis.main, basis.main + len(cells))
        room = max(own.stop, int(event[rows].sum()) // _EVENTS_PER_TERM)
        design = np.column_stack([terms[:, : basis.main], inside, terms[:, basis.main :]])[:, :room]
        slopes, spread = self._regress(design, event, rows)
        if basis.main > 1 and not self.parameters.linear and design.shape[1] + len(cells) <= room:
            risk = np.delete(design, own, axis=1) @ np.nan_to_num(np.delete(slopes, own))
            varying = inside * (risk - np.average(risk, weights=event[rows]))[:, None]
            slopes, spread = self._regress(np.column_stack([design, varying]), event, rows)
        if np.isfinite(slopes[own]).all():
            logs[0], covariance[np.ix_(cells, cells)], variances = 0, spread[own, own], spread.diagonal()[own]
            logs[cells] = np.where((variances > 0) & (variances < _SEPARATED), slopes[own], np.nan)
        return logs, covariance

    def _regress(self, design: np.ndarray, event: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes and their covariance, with NaN for a column that the earlier ones and the strata span."""
        stratum, time = np.unique(self.adjustment.stratum[rows], return_inverse=True)[1], self.adjustment.time
        # Neither model can see a stratum's mean. Without it, what was matched on becomes exactly 0.
        means = np.array([np.bincount(stratum, column) for column in design.T]) / np.bincount(stratum)
        centred, count = design - means.T[stratum], design.shape[1]
        scale, slopes, covariance = centred.std(axis=0), np.full(count, np.nan), np.zeros((count, count))
        design = np.where(np.abs(centred).max(axis=0) > 1e-6 * np.abs(design).max(axis=0), centred / scale, 0)
        products = design.T @ design
        ranks = [np.linalg.matrix_rank(products[:end, :end], 1e-8) for end in range(1, count + 1)]
        if not (kept := np.diff(ranks, prepend=0) > 0).any():
            return slopes, covariance
        design, scale = design[:, kept], scale[kept]
        if time is None:
            module = require("statsmodels.discrete.conditional_models", "models")
            model = module.ConditionalLogit(event[rows], design, groups=stratum)
        else:
            module = require("statsmodels.duration.hazard_regression", "models")
            model = module.PHReg(time[rows], design, event[rows], strata=stratum, ties="efron")
        with warnings.catch_warnings(action="ignore"), suppress(np.linalg.LinAlgError):
            near = model.fit(method="bfgs", disp=False).params  # from afar, Newton's steps can overshoot
            fit = model.fit(start_params=near, method="newton", disp=False)
            slopes[kept], covariance[np.ix_(kept, kept)] = fit.params / scale, fit.cov_params() / np.outer(scale, scale)
        return slopes, covariance
