"""What a case-control study supports: measures of odds ratios, and a test of their additivity."""

import numpy as np

from edgewise_delta.common import SIGNS
from edgewise_delta.risk.analysis import Analysis
from edgewise_delta.risk.likelihood import SPARSE_BELOW
from edgewise_delta.risk.rivals import by_cell, protective, rivals, spread
from edgewise_delta.risk.significance import Columns, wald_test
from edgewise_delta.risk.study import Tables

_HALVINGS = 45


def additivity_test(tables: Tables, odds: np.ndarray, covariance: np.ndarray) -> Columns:
    """For a rare outcome, delta has the sign of O11 + O00 - O10 - O01."""
    cases, sizes = tables.totals
    z = -(odds @ SIGNS) / spread(SIGNS, covariance)
    sparse = (np.minimum(cases, sizes - cases) < SPARSE_BELOW).any(axis=1)
    marks = {"empty": (sizes == 0).any(axis=1), "protective": protective(odds)}
    return {"score": -(odds @ SIGNS) / odds[:, 0], "z": z, **wald_test(z, sparse), **marks}


def odds_columns(odds: np.ndarray, covariance: np.ndarray, z: float) -> Columns:
    columns = rivals(odds, covariance, z) | by_cell("odds_ratio", odds / odds[:, :1])
    return columns | {"low": columns["reri_low"], "high": columns["reri_high"]}


class OfCaseControl(Analysis):
    def test(self, tables: Tables) -> Columns:
        return additivity_test(tables, *self._odds(tables))

    def describe(self, tables: Tables) -> Columns:
        odds, variances = self._odds(tables)
        columns = odds_columns(odds, variances, self.z)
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
        near, far = np.zeros(len(counts)), counts[:, signs < 0].min(axis=1)
        for _ in range(_HALVINGS):
            t = (near + far) / 2
            beyond = -2 * np.einsum("ij,ij->i", counts, np.log1p(t[:, None] * signs / counts)) > self.z**2
            near, far = np.where(beyond, near, t), np.where(beyond, t, far)
        return np.exp(side * np.log(counts + near[:, None] * signs) @ signs)
