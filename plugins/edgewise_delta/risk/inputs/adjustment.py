"""The columns that are adjusted for or describe the design: strata, covariates, matched sets, weights and clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from edgewise.plugin import Context, EdgewiseError, Table, counted, some
from edgewise_delta.common import amounts, distinct_rows, finite_numbers
from edgewise_delta.risk.inputs.levels import Coder, labelled
from edgewise_delta.risk.options import DeltaParameters

_MOST_TERMS = 100
_FEWEST_IN_STRATUM = 10
_FEWEST_ON_CURVE = 6  # a number with fewer distinct values gets a level for each
_KNOTS = np.array([-1.65, -0.6, 0.0, 0.6, 1.65])  # normal scores of Harrell's quantiles for five knots
_MOST_MULTIPLIED = 6
_CLEAR = 3.0  # the z at which a product of two terms bears on the outcome
_LEAST_NEW = 0.01  # a further term must have this share of its variance outside the earlier ones
_OUTLYING = 6.0
_MOST_PRODUCTS = 1 << 26
_SINGLE_PRECISION_FROM = 2048  # combinations of covariates; it is several times quicker, and gives about six digits
_upper = cache(np.triu_indices)


@dataclass(frozen=True)
class Basis:
    """The terms through which covariates enter a model: levels, curves and their products."""

    terms: np.ndarray
    """A row for each term and a column for each combination of covariates. The first row is the intercept."""
    main: int
    """The first so many terms are the intercept, the levels and the slopes. The rest bend them."""

    @cached_property
    def _products(self) -> np.ndarray | None:
        """Of each two terms, where they fit in memory. Every pair's fit then needs just one matrix product."""
        rows, columns = _upper(len(self.terms))
        return self.terms[rows] * self.terms[columns] if len(rows) * self.terms.shape[1] <= _MOST_PRODUCTS else None

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """The weighted sums of products of the terms: a matrix for each row of `weights`."""
        if self._products is None:
            return np.array([(self.terms * row) @ self.terms.T for row in weights], float)
        (rows, columns), out = _upper(len(self.terms)), np.empty((len(weights), len(self.terms), len(self.terms)))
        out[:, rows, columns] = out[:, columns, rows] = weights @ self._products.T
        return out


@dataclass(frozen=True)
class Survey:
    weights: np.ndarray
    """Scaled to a mean of 1."""
    cluster: np.ndarray
    stratum_of_cluster: np.ndarray

    @property
    def df(self) -> int:
        return len(self.stratum_of_cluster) - int(self.stratum_of_cluster.max()) - 1

    def covariance(self, influence: np.ndarray) -> np.ndarray:
        """Of the sum of each row of `influence`, by Taylor linearisation with clusters drawn with replacement."""
        stratum, counts = self.stratum_of_cluster, np.bincount(self.stratum_of_cluster)
        totals = np.array([np.bincount(self.cluster, row, len(stratum)) for row in influence], float)
        # A stratum's only cluster is set against the mean of all clusters, which is 0.
        totals -= np.array([np.bincount(stratum, row) / counts * (counts > 1) for row in totals])[:, stratum]
        return (totals * (counts / np.maximum(counts - 1, 1))[stratum]) @ totals.T


@dataclass(frozen=True)
class Adjustment:
    """What a model needs to know of each group of rows."""

    stratum: np.ndarray
    """Or the matched set."""
    basis: Basis
    regression: bool
    """Whether it is for Cox or conditional logistic regression, and not for standardisation."""
    time: np.ndarray | None
    survey: Survey | None


class Adjusting:
    """Reads those columns. `known` marks the rows that have them all."""

    def __init__(self, table: Table, coder: Coder, parameters: DeltaParameters, context: Context) -> None:
        self.table, self.context, self.linear, facts = table, context, parameters.linear, table.facts
        sets = [facts["matched"]] if "matched" in facts else []
        if parameters.design == "case-control" and "outcome" in facts:  # Many small strata are matched sets.
            most = max(coder.most, len(table) / _FEWEST_IN_STRATUM)
            sets += [one for one in facts["strata"] if one not in coder.cuts and len(labelled(table, one)[1]) > most]
        stratifying = [name for name in facts["strata"] if name not in sets]
        self.strata = [labelled(table, name)[0] for name in sets]
        self.strata += [codes for _, codes in coder.code(stratifying, "strata")]
        self.regression = bool(sets) or parameters.cox
        if self.linear and not self.regression:
            raise EdgewiseError("--linear applies to --cox and --matched. Leave it out.")
        self.numbers: list[np.ndarray] = []
        self.levels: list[np.ndarray] = []
        described = [self._covariate(name, coder) for name in facts["covariates"]]
        for name in (name for name in stratifying if name in coder.cuts and not self.linear):
            # A band of ages still confounds, since the older half of it has both more exposure and more events.
            self.numbers.append(finite_numbers(table, name))
            described.append(f"{name} (as a curve within its strata)")
        for words, names in {"Stratified by": stratifying, "Matched by": sets, "Adjusted for": described}.items():
            if names:
                context.note(f"{words} {some(names, 20)}.")
        self.design = {role: labelled(table, facts[role])[0] for role in ("cluster", "survey_strata") if role in facts}
        self.weights = amounts(table, facts["weights"]) if "weights" in facts else None
        self.known = np.ones(len(table), bool) if self.weights is None else self.weights > 0
        for codes in (*self.strata, *self.levels, *self.design.values()):
            self.known &= codes >= 0
        for values in self.numbers:
            self.known &= ~np.isnan(values)

    def _covariate(self, name: str, coder: Coder) -> str:
        if self.table.is_numeric(name) and not (self.linear and name in coder.cuts):
            values = finite_numbers(self.table, name)
            if self.linear or len(np.unique(values[~np.isnan(values)])) >= _FEWEST_ON_CURVE:
                self.numbers.append(values)
                self.levels += [coder.code([name], "covariate")[0][1]] if name in coder.cuts else []
                return f"{name} (as a {'slope' if self.linear else 'curve'})"
            self.levels.append(labelled(self.table, name)[0])
        else:
            self.levels.append(coder.code([name], "covariate")[0][1])
        return f"{name} ({counted(int(self.levels[-1].max()) + 1, 'level')})"

    def groups(
        self, at: np.ndarray, events: np.ndarray, sizes: np.ndarray, kind: str
    ) -> tuple[np.ndarray, int, Adjustment | None]:
        """For the rows `at`: the group in which each is counted, the number of groups, and what a model needs of them.

        A group is a stratum, a combination of covariates or, for a survey or a fit by statsmodels, a subject.
        """
        stratum, firsts = distinct_rows(np.zeros(len(at), np.int8), *(codes[at] for codes in self.strata))
        surveyed = self.weights is not None or bool(self.design)
        if not (self.regression or surveyed or self.numbers or self.levels or (self.strata and kind == "case-control")):
            return stratum, len(firsts), None
        levels = [codes[at] for codes in self.levels] + ([] if self.regression else [stratum])
        terms = len(self.numbers) + sum(int(codes.max()) for codes in levels)
        fine = not self.regression and kind != "rates" and len(firsts) > max(1, sizes.sum() / _FEWEST_IN_STRATUM)
        if terms > _MOST_TERMS or fine:
            raise EdgewiseError(
                f"{self.table.origin}: an adjustment with {len(firsts):,} strata and {counted(terms, 'term')} is too "
                f"fine: the limits are {_MOST_TERMS} terms and {_FEWEST_IN_STRATUM} subjects for each "
                "stratum. Merge strata, or name the sets of a matched case-control study with --matched."
            )
        if self.regression and surveyed:
            raise EdgewiseError("Matched sets cannot be combined with survey weights or clusters. Leave out one.")
        numbers = [values[at] for values in self.numbers]
        group = firsts = np.arange(len(at))
        if not (self.regression or surveyed):
            group, firsts = distinct_rows(*levels, *numbers)
        numbers = [values[firsts] for values in numbers]
        indicators = [1.0 * (codes[firsts] == level) for codes in levels for level in np.unique(codes)[1:]]
        if self.linear:
            basis = Basis(np.array([np.ones(len(at)), *numbers, *indicators]), 1 + len(numbers) + len(indicators))
        else:
            basis = _curved_basis(numbers, indicators, np.bincount(group, events), np.bincount(group, sizes))
        time = amounts(self.table, self.table.facts["follow_up"])[at] if kind == "hazards" else None
        survey = self._survey(at) if surveyed else None
        return group, len(firsts), Adjustment(stratum[firsts], basis, self.regression, time, survey)

    def _survey(self, at: np.ndarray) -> Survey:
        """Rows that are left out still belong to the design, so their clusters count."""
        stratum = self.design.get("survey_strata", np.zeros(len(self.table), np.int8))
        unit = self.design.get("cluster", np.arange(len(self.table)))
        sampled = np.flatnonzero((stratum >= 0) & (unit >= 0))
        cluster, firsts = distinct_rows(stratum[sampled], unit[sampled])
        weights = np.ones(len(at)) if self.weights is None else self.weights[at] / self.weights[at].mean()
        survey = Survey(weights, cluster[np.searchsorted(sampled, at)], distinct_rows(stratum[sampled[firsts]])[0])
        if survey.df < 1:
            raise EdgewiseError(
                f"{self.table.origin} has one cluster in each stratum of the survey, which gives no standard error. "
                "Check --cluster and --survey-strata."
            )
        lonely = int(np.sum(np.bincount(survey.stratum_of_cluster) == 1))
        self.context.note(
            f"Standard errors follow the survey's design: {counted(len(firsts), 'cluster')}, with {survey.df:,} "
            f"degrees of freedom{f'; {lonely:,} of its strata have only one' if lonely else ''}. Counts are unweighted."
        )
        return survey


def _curved_basis(
    numbers: Sequence[np.ndarray], indicators: Sequence[np.ndarray], events: np.ndarray, sizes: np.ndarray
) -> Basis:
    """Each number enters as a natural cubic spline of its normal scores, which skew and outliers cannot distort."""
    share = sizes / sizes.sum()

    def standard(values: np.ndarray) -> np.ndarray:
        centred = values - share @ values
        return centred / (np.sqrt(share @ centred**2) or 1)

    def residual(values: np.ndarray, terms: np.ndarray) -> np.ndarray:
        weighted = terms * share
        return values - np.linalg.lstsq(weighted @ terms.T, weighted @ values)[0] @ terms

    numbers, indicators = ([one for one in part if np.ptp(one) > 0] for part in (numbers, indicators))
    scores = [_normal_scores(values, share) for values in numbers]
    main = [*(one - share @ one for one in indicators), *map(standard, scores)]
    further = [curve for score in scores for curve in _natural_spline(score)]
    further += [standard(values).clip(-_OUTLYING, _OUTLYING) for values in numbers]
    terms, main_count = np.array([np.ones(len(share)), *main]), len(main) + 1
    pairs = 1 + np.transpose(np.triu_indices(len(main), 1))
    if len(pairs) > _MOST_MULTIPLIED:  # Only a product that bears on the outcome can confound.
        left = sizes * residual(events / np.where(sizes > 0, sizes, np.inf), terms)
        variances = ((terms**2 * share) @ terms.T**2 * events.sum()).clip(1e-12)
        z = np.abs((terms * left) @ terms.T / np.sqrt(variances))[*pairs.T]
        pairs = pairs[np.argsort(-z)[: min(_MOST_MULTIPLIED, np.count_nonzero(z > _CLEAR))]]
    for term in map(standard, [*further, *terms[pairs].prod(axis=1)]):
        if share @ (rest := residual(term, terms)) ** 2 > _LEAST_NEW:
            terms = np.vstack([terms, standard(rest).clip(-_OUTLYING, _OUTLYING)])
    return Basis(terms.astype(np.float32 if len(share) >= _SINGLE_PRECISION_FROM else float), main_count)


def _normal_scores(values: np.ndarray, share: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri

    position = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(position, share)
    return ndtri((np.cumsum(mass) - mass / 2).clip(1e-4, 1 - 1e-4))[position]


def _natural_spline(values: np.ndarray) -> np.ndarray:
    """The curved terms of a cubic spline that is straight beyond its outer knots."""
    cubes = np.maximum(values - _KNOTS[:, None], 0) ** 3
    slopes = (cubes[:-1] - cubes[-1]) / (_KNOTS[-1] - _KNOTS[:-1, None])
    return slopes[:-1] - slopes[-1]
