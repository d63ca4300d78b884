"""What every kind of analysis provides, and its p-values: a chi-square tail, or for a sparse table a bootstrap."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import IntEnum
from statistics import NormalDist
from typing import Any

import numpy as np

from edgewise_delta.common import Columns
from edgewise_delta.risk.estimation.other_measures import by_cell, rivals
from edgewise_delta.risk.inputs.study import Study, Tables
from edgewise_delta.risk.options import DeltaParameters
from edgewise_delta.tails import log_tails

Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""G for each of a stack of tables, from their events and sizes."""

WORDS = {"cohort": "risk", "risks": "risk", "rates": "rate", "case-control": "odds", "hazards": "hazard"}
SPARSE_BELOW = 5.0
_ENOUGH_HITS = 50
_TIE = 1e-5  # a draw this close to the observed G counts as reaching it
_CELLS_AT_ONCE = 2048
_DRAWS_AT_ONCE = (80, 2000)


class Test(IntEnum):
    NONE = -1
    RATIO = 0
    BOOTSTRAP = 1
    SPARSE_TAIL = 2
    WALD = 3
    SPARSE_WALD = 4
    MOVER = 5
    SURVEY = 6


TESTS = ("likelihood ratio", "bootstrap", "likelihood ratio, sparse", "Wald", "Wald, sparse", "MOVER", "Rao-Scott")


class Analysis(ABC):
    """Its methods run with NumPy's warnings off: what cannot be computed comes out as NaN or infinity."""

    def __init__(self, study: Study, parameters: DeltaParameters) -> None:
        self.study, self.parameters, self.kind, self.word = study, parameters, study.kind, WORDS[study.kind]
        self.adjustment: Any = study.adjustment
        self.rates, self.wald = study.kind == "rates", parameters.test == "wald"
        self.draws = 0 if study.survey else parameters.draws
        self.error_df = study.survey.df if study.survey and not self.wald else np.inf
        self.z = critical_value(parameters.confidence, self.error_df)

    @abstractmethod
    def test(self, tables: Tables) -> Columns:
        """What every contrast needs: the score, its test and log_p, and the marks of the notes that apply."""

    def describe(self, tables: Tables) -> Columns:
        """The other columns, which only the contrasts that might be kept need."""
        return {}

    def whole(self, tables: Tables) -> Tables:
        """The counts on which the global tests are made."""
        return tables

    def measures(self, values: np.ndarray, covariance: np.ndarray) -> Columns:
        """The columns that follow from the four cells' risks, rates, odds or hazards."""
        columns = rivals(values, covariance, self.z, mover=not self.wald)
        if self.kind in ("case-control", "hazards"):
            return columns | {"low": columns["reri_low"], "high": columns["reri_high"]}
        r00, r01, r10, _ = values.T
        expected = r10 + r01 - r00 if self.rates else 1 - (1 - r10) * (1 - r01) / (1 - r00)
        return columns | by_cell(self.word, values) | {f"expected_{self.word}": expected}

    def interior(self, events: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The cells that have a variance."""
        return (events > 0) & ((events < sizes) | self.rates)

    def is_sparse(self, expected: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Whether any cell of each table expects few events, or few non-events."""
        fewest = expected if self.rates else np.minimum(expected, sizes - expected)
        return np.count_nonzero((fewest < SPARSE_BELOW) & (sizes > 0), axis=tuple(range(1, sizes.ndim))) > 0

    def redrawn(self, statistic: Statistic, observed: np.ndarray, null: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """The bootstrap of tables that have their four cells last."""
        # The factor with the lower key goes first, so that the order of the input's columns changes nothing.
        first, second = keys.T
        null[:, first > second] = null[:, first > second][..., [0, 2, 1, 3]]
        return bootstrap(statistic, observed, null, first ^ second, self.rates, self.draws)


def log_survival(events: np.ndarray, sizes: np.ndarray, rates: bool) -> tuple[np.ndarray, np.ndarray]:
    """ln q of each cell, and its variance."""
    if rates:
        return -events / sizes, events / sizes**2
    return np.log1p(-events / sizes), events / (sizes * (sizes - events))


def critical_value(confidence: float, error_df: np.ndarray | float) -> Any:
    if np.isinf(error_df).all():
        return NormalDist().inv_cdf((1 + confidence) / 2)
    from scipy.special import stdtrit

    return stdtrit(error_df, (1 + confidence) / 2)


def wald_test(statistics: np.ndarray, sparse: np.ndarray, df: np.ndarray | float = 1.0) -> Columns:
    test = np.select([np.isnan(statistics), sparse], [Test.NONE, Test.SPARSE_WALD], Test.WALD)
    return {"log_p": log_tails(statistics, df), "test": test}


def ratio_test(statistics: np.ndarray, sparse: np.ndarray, redrawn: np.ndarray, df: np.ndarray | float = 1) -> Columns:
    """`redrawn` has the bootstrap's p-values of the sparse tables. Where it has none, the chi-square tail stands."""
    log_p, test = log_tails(statistics, df), np.full(len(statistics), Test.RATIO)
    test[sparse] = np.where(np.isnan(redrawn), Test.SPARSE_TAIL, Test.BOOTSTRAP)
    log_p[test == Test.BOOTSTRAP] = np.log(redrawn[~np.isnan(redrawn)])
    return {"log_p": log_p, "test": np.where(np.isnan(log_p), Test.NONE, test)}


def bootstrap(
    statistic: Statistic, observed: np.ndarray, null: np.ndarray, seeds: np.ndarray, rates: bool, most: int
) -> np.ndarray:
    """The sequential p-values of Besag and Clifford (1991), or NaN where no draw reached the observed statistic.

    `null` has the expected events of the tables, and their sizes. Each table is redrawn from its own seed.
    """
    (expected, sizes), (hits, drawn) = null, np.zeros((2, len(observed)), np.int64)
    trials, risks = sizes.astype(np.int64), np.nan_to_num(expected / sizes).clip(0, 1)

    def draw(table: int, random: np.random.Generator, count: int) -> np.ndarray:
        shape = (count, *sizes.shape[1:])
        return random.poisson(expected[table], shape) if rates else random.binomial(trials[table], risks[table], shape)

    step = 1 + _CELLS_AT_ONCE // np.prod(sizes.shape[1:])
    for start in range(0, len(observed) if most else 0, step):
        active = np.arange(len(observed))[start : start + step]
        generators = {table: np.random.default_rng(seeds[table]) for table in active}
        while len(active) and (done := drawn[active[0]]) < most:
            count = min(np.clip(done // 3, *_DRAWS_AT_ONCE), most - done)
            events = np.concatenate([draw(table, generators[table], count) for table in active], dtype=float)
            reached = statistic(events, sizes[active].repeat(count, axis=0)).reshape(-1, count)
            running = hits[active, None] + np.cumsum(reached >= observed[active, None] - _TIE, axis=1)
            drawn[active] += np.minimum((running < _ENOUGH_HITS).sum(axis=1) + 1, count)
            hits[active] = running[:, -1]
            active = active[hits[active] < _ENOUGH_HITS]
    return np.select([hits >= _ENOUGH_HITS, hits > 0], [_ENOUGH_HITS / drawn, (hits + 1) / (drawn + 1)], np.nan)
