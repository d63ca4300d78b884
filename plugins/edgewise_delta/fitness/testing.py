"""The standard error with which an edge is tested, and its degrees of freedom."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from edgewise.plugin import Context
from edgewise_delta.common import group_means
from edgewise_delta.fitness.grouping import Grouping, Rows, error_terms
from edgewise_delta.fitness.screen import FitnessParameters, Screen
from edgewise_delta.student import COPIES, Prior, apparent_df

Test = Callable[[Rows], tuple[np.ndarray, np.ndarray]]

_SAMPLED = 50_000  # rows or pairs, which is ample for a prior
_ENOUGH_ROWS = 200
_MOST_GUIDE_DF = 25.0


def choose_test(grouping: Grouping, parameters: FitnessParameters, context: Context) -> tuple[Test | None, str]:
    """The test, or None if the screen has neither errors nor replicates; and what its variances come from."""
    screen, measure, of_rows = grouping.screen, parameters.measure, None
    if not screen.pooled and parameters.repeats == "mean":
        rows = grouping.rows_of(_sample(np.diff(grouping.starts) > 1))
        _, spread, sizes = group_means(rows.edge, rows.values[measure], len(rows.sizes))
        if (usable := spread > COPIES).any():
            prior = Prior.of(spread[usable], sizes[usable] - 1.0)
            of_rows = partial(_from_replicates, measure, prior, float(np.median(sizes[usable])))
    if "se_ab" in screen.values and (screen.values["se_ab"] > 0).any():
        if screen.pooled:
            return partial(_from_guides, measure), "guides"
        of_errors = _test_of_errors(screen, parameters, context)
        if of_rows is None:
            return of_errors, "errors"
        return partial(_from_both, of_errors, of_rows), "errors or, if it was larger, from the spread of its rows,"
    if of_rows is None:
        context.note("There is no test, since the screen has neither errors nor replicates to average.")
        return None, ""
    context.note(
        "The rows of a pair were tested as replicates. A single mutant that has no error of its own, and one value in "
        "them all, was taken to be as precise as a typical double."
    )
    return of_rows, "replicates"


def _from_both(of_errors: Test, of_rows: Test, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """A row's error misses what its readings share, which the spread of a pair's rows shows."""
    found, several = np.array(of_errors(rows)), np.flatnonzero(rows.sizes > 1)
    if len(several):
        edge = np.repeat(np.arange(len(several)), rows.sizes[several])
        se, df = of_rows(Rows(rows.screen, rows.at[rows.sizes[rows.edge] > 1], edge))
        found[:, several] = np.where((df >= 2) & (se > found[0, several]), (se, df), found[:, several])
    return found[0], found[1]


def _sample(marked: np.ndarray) -> np.ndarray:
    return np.flatnonzero(marked)[:: np.count_nonzero(marked) // _SAMPLED + 1]


def _test_of_errors(screen: Screen, parameters: FitnessParameters, context: Context) -> Test:
    at, priors, cautious = _sample(screen.values["se_ab"] > 0), {}, parameters.replicates == 1
    rows = Rows(screen, at, np.arange(len(at)))
    for side in ("ab", "a", "b"):
        variances = rows.values.get(f"se_{side}", np.array([np.nan])) ** 2
        df = parameters.replicates - 1 or apparent_df(variances)
        priors[side] = Prior.of(variances, df), df
    if lacking := [side for side in "ab" if np.isnan(rows.values.get(f"se_{side}", np.nan)).all()]:
        priors |= dict.fromkeys(lacking, priors["ab"])
        context.note(
            "Single mutants without errors were tested as if they were as precise as a typical double. --singles can "
            "give their own."
        )
    test = partial(_from_errors, parameters.measure, priors, cautious)
    if lacking or (screen.deviations and cautious):
        # These errors are upper bounds. So is the spread of the scores themselves, which holds the signal too.
        z = rows.values[parameters.measure] / test(rows)[0]
        if np.isfinite(z).sum() >= _ENOUGH_ROWS and (scale := float(np.sqrt(np.mean(z[np.isfinite(z)] ** 2)))) < 1:
            context.note(f"The scores vary less than their errors allow, so the test takes {scale:.2f} of each error.")
            return partial(test, scale=scale)
    return test


def _from_errors(
    measure: str, priors: Mapping[str, tuple[Prior, float]], cautious: bool, rows: Rows, scale: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Replaces the rows' errors by pooled ones. Where their degrees of freedom are a guess, none may be lowered."""
    for side, (prior, own_df) in priors.items():
        own = rows.values.get(f"se_{side}", np.full(len(rows.at), np.nan)) ** 2
        pooled, rows.values[f"df_{side}"] = prior.moderated(own, own_df)
        pooled = np.fmax(pooled, own) if cautious else pooled
        rows.values[f"se_{side}"] = scale * np.sqrt(np.where(np.isnan(pooled), prior.variance, pooled) * (own != 0))
    parts, df = _parts(rows, measure)
    # Satterthwaite's rule for variances that err together, as those of a noisy pair and its singles do.
    total = parts.sum(axis=0)
    return np.sqrt(total), (total / np.where(parts > 0, parts / np.sqrt(df), 0).sum(axis=0)) ** 2


def _from_guides(measure: str, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Satterthwaite's rule, with a limit, since a noisy gene is noisy both alone and in its doubles."""
    parts, df = _parts(rows, measure)
    df = parts[:3].sum(axis=0) ** 2 / np.where(parts[:3] > 0, parts[:3] ** 2 / df, 0).sum(axis=0)
    return np.sqrt(parts.sum(axis=0)), np.minimum(df, _MOST_GUIDE_DF)


def _parts(rows: Rows, measure: str) -> tuple[np.ndarray, np.ndarray]:
    return rows.variance_parts(measure), np.array([rows.values[f"df_{side}"][rows.firsts] for side in ("a", "b", "ab")])


def _from_replicates(measure: str, prior: Prior, replicates: float, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows of an edge are replicates, of which a typical pair has so many."""
    values, first = dict(rows.values, se_ab=np.ones(len(rows.at))), rows.firsts[rows.edge]
    _, spread, sizes = group_means(rows.edge, values[measure], len(rows.sizes))
    variance, df = prior.moderated(np.where(spread > COPIES, spread, np.nan), sizes - 1.0)
    variance /= sizes.clip(1)
    typical = np.full(len(rows.at), np.sqrt(prior.variance / replicates))
    for name in ("se_a", "se_b"):
        values[name] = np.where(np.isnan(values.get(name, np.nan)), typical, values.get(name, np.nan))
    singles = values["fitness_a"], values["fitness_b"]
    for term, single in zip(error_terms(values, measure)[:2, rows.firsts], singles, strict=True):
        # A single that was measured anew with each replicate is part of their spread. A repeated one is not.
        repeats = np.bincount(rows.edge, (singles[0] == single[first]) | (singles[1] == single[first]))
        variance += np.where(sizes > 1, (repeats - 1) / (sizes - 1), 1) * term**2
    return np.sqrt(variance), df
