"""What a case-control study supports: measures of odds ratios, and a test of their additivity."""

import math

import numpy as np

from edgewise.kernels import kernel
from edgewise_delta.common import SIGNS, Columns, bisect
from edgewise_delta.risk.estimation.analysis import SPARSE_BELOW, Analysis, ratio_test, wald_test
from edgewise_delta.risk.estimation.other_measures import by_cell, protective, spread
from edgewise_delta.risk.inputs.study import Tables

_STEP = 1.3
_FLOOR = 1e-9  # stands for an empty count


class OfCaseControl(Analysis):
    def test(self, tables: Tables) -> Columns:
        """For a rare outcome, delta has the sign of O11 + O00 - O10 - O01."""
        (cases, sizes), (odds, variances) = tables.totals, self._odds(tables)
        z, (statistic, expected) = -(odds @ SIGNS) / spread(SIGNS, variances), _additive_fits(cases, sizes)
        if self.wald:
            test = wald_test(z * z, (np.minimum(cases, sizes - cases) < SPARSE_BELOW).any(axis=1))
        else:
            sparse = self.is_sparse(expected, sizes) & ~np.isnan(statistic)
            null, keys = np.array([expected[sparse], sizes[sparse]]), tables.keys[sparse]
            redrawn = self.redrawn(lambda *drawn: _additive_fits(*drawn)[0], statistic[sparse], null, keys)
            test = ratio_test(statistic, sparse, redrawn)
        marks = {"empty": (sizes == 0).any(axis=1), "no_odds": (cases == sizes).any(axis=1) | (cases[:, 0] == 0)}
        marks["protective"] = protective(odds)
        return {"score": -(odds @ SIGNS) / odds[:, 0], "z": z, "lr": statistic} | test | marks

    def describe(self, tables: Tables) -> Columns:
        odds, variances = self._odds(tables)
        columns = self.measures(odds, variances) | by_cell("odds_ratio", odds / odds[:, :1])
        columns["ratio_low"], columns["ratio_high"] = (self._ratio_limit(*tables.totals, side) for side in (-1, 1))
        if self.parameters.case_fraction and self.parameters.control_fraction:
            in_population = odds * self.parameters.control_fraction / self.parameters.case_fraction
            columns["population_delta"] = -np.log1p(in_population) @ SIGNS
        return columns

    def _odds(self, tables: Tables) -> tuple[np.ndarray, np.ndarray]:
        cases, sizes = tables.totals
        odds = np.where(sizes > cases, cases / (sizes - cases), np.nan)
        return odds, odds**2 * (1 / cases + 1 / (sizes - cases))

    def _ratio_limit(self, cases: np.ndarray, sizes: np.ndarray, side: int) -> np.ndarray:
        """A likelihood-ratio limit. The fit for any ratio keeps all margins, so it moves t cases along the signs."""
        counts, signs = np.hstack([cases, sizes - cases]), side * np.append(-SIGNS, SIGNS)
        counts[~(counts > 0).all(axis=1)] = np.nan

        def within(t: np.ndarray) -> np.ndarray:
            return -2 * np.vecdot(counts, np.log1p(t[:, None] * signs / counts)) <= self.z**2

        return np.exp(side * np.log(counts + bisect(within, counts[:, signs < 0].min(axis=1))[:, None] * signs) @ signs)


def _additive_fits(cases: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of cases, the deviance and the expected cases if O00 + O11 = O01 + O10. NaN with an empty cell."""
    counts = np.maximum(np.stack([cases, sizes - cases], axis=1), _FLOOR)
    deviances, odds = np.full(len(cases), np.inf), np.empty(cases.shape)
    _fit_additive(counts, deviances, odds, np.empty(4))
    return np.where((sizes > 0).all(axis=-1), deviances.clip(0), np.nan), sizes * odds / (1 + odds)


@kernel
def _excess(e: np.ndarray, s: np.ndarray, cell: int, own: float, odds: np.ndarray) -> float:
    """Fill in the odds that go with one cell's, and return by how much its side of the equation is the greater.

    At a maximum, each cell's slope of the log likelihood is t or -t, which is a quadratic in its odds.
    """
    t, odds[cell] = (s[cell] * own - e[cell]) / (own * (1 + own)), own
    for other, pull in ((3 - cell, -t), (cell ^ 1, t), (cell ^ 2, t)):
        root = s[other] + pull + math.sqrt(max((s[other] + pull) ** 2 + 4 * pull * e[other], 0.0))
        odds[other] = 2 * e[other] / max(root, _FLOOR**2)
    return own + odds[3 - cell] - odds[cell ^ 1] - odds[cell ^ 2]


@kernel
def _fit_additive(counts: np.ndarray, deviances: np.ndarray, best: np.ndarray, odds: np.ndarray) -> None:
    """Two cells must rise, and the likelihood can have several peaks. So each is raised in steps to find every root."""
    for table in range(len(counts)):
        e, s = counts[table, 0], counts[table, 1]
        for cell in (1, 2) if e[0] / s[0] + e[3] / s[3] > e[1] / s[1] + e[2] / s[2] else (0, 3):
            own, short, most = e[cell] / s[cell], True, e[cell ^ 1] / s[cell ^ 1] + e[cell ^ 2] / s[cell ^ 2]
            while own <= most:
                low, own, was_short = own, own * _STEP + min(most, 1.0) / 50, short
                high, short = own, _excess(e, s, cell, own, odds) < 0
                if short or not was_short:
                    continue
                while high - low > 1e-7 * high:
                    middle = (low + high) / 2
                    low, high = (middle, high) if _excess(e, s, cell, middle, odds) < 0 else (low, middle)
                left, deviance = _excess(e, s, cell, high, odds), 0.0
                odds[cell ^ 1] += left
                for at in range(4):
                    fitted = (e[at] + s[at]) / (1 + odds[at])
                    deviance += 2 * (e[at] * math.log(e[at] / (fitted * odds[at])) + s[at] * math.log(s[at] / fitted))
                if deviance < deviances[table]:
                    deviances[table] = deviance
                    for at in range(4):
                        best[table, at] = odds[at]
