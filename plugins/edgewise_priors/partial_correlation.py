"""The scorer `partial-correlation`: the edges of a Gaussian graphical model, each tested by Student's t."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgewise.plugin import Block, Context, Edges, EdgewiseError, Inputs, Note, Plan, Scorer, Scores, Triangle
from edgewise.plugin.expression import COVARIATES, EXPRESSION, Cohort, DependenceParameters, Null, Products, tempered
from edgewise_priors.bayes_factor import Curve
from edgewise_priors.precision import by_inverse, by_lasso

_SAMPLES_PER_VARIABLE, _FEWEST_COUNTED = 3, 5
_UNRELATED_ODDS = 9
"""Among pairs without an edge, the odds of being unrelated rather than linked through others."""
_SELECTION_POWER = 0.75
"""Neighbours that were chosen cost more than their degrees of freedom (a power of 0.25). Set by simulation."""


class PartialParameters(DependenceParameters):
    shrinkage: Literal["auto", "lasso", "none"] = "auto"
    """none: invert the correlation matrix. lasso: condition each variable on the neighbours that the lasso chooses.
    auto: the lasso, unless there are three times as many samples as variables."""


@dataclass(frozen=True)
class State:
    partial: np.ndarray
    skew: np.ndarray
    free: int
    """The degrees of freedom of the test."""
    kept: np.ndarray
    """For each variable, the share of those that its own regression leaves."""
    evidence: Curve
    marginal: np.ndarray | None
    """With shrinkage, the plain correlations."""


class PartialCorrelation(Scorer[PartialParameters]):
    """Direct edges: the correlation of two variables given all the others.

    In a chain A-B-C it leaves out A-C. Give the run to `prior` as --evidence to combine it with what a database knows.
    """

    name = "partial-correlation"
    citation = "Liu 2013, Annals of Statistics 41:2948; Sun and Zhang 2012, Biometrika 99:879"
    inputs = (EXPRESSION, COVARIATES)
    parameters = PartialParameters

    def prepare(self, inputs: Inputs, parameters: PartialParameters, context: Context) -> Plan:
        expression, cohort = inputs.matrix("expression"), Cohort.usable(inputs, parameters.normalise, context)
        [cohort] = cohort.split({expression.origin: _complete(cohort, context)}, context)
        variables = cohort.variables(expression, context, compact=True)
        free = max(round(cohort.free * parameters.share_counted(variables, context)), _FEWEST_COUNTED)
        size, origin = len(variables.ids), expression.origin
        if size < 2:
            raise EdgewiseError(f"{origin} has only one variable that varies. Give at least two.")
        context.require_memory(32 * size**2, f"Partial correlations of {size:,} variables", "Use the most variable.")
        correlations = Products.of(variables, variables, context).block(slice(None)).astype(np.float64, copy=False)
        np.fill_diagonal(correlations, 1)
        many = free >= _SAMPLES_PER_VARIABLE * size and parameters.shrinkage == "auto"
        partial = by_inverse(correlations) if many or (parameters.shrinkage == "none" and free > size + 1) else None
        if partial is not None:
            free, kept, how = free - size + 1, np.ones(size), "from the inverse of the correlation matrix"
            marginal = None
        elif parameters.shrinkage == "none":
            raise EdgewiseError(
                f"The correlations of {origin} cannot be inverted: it has too few samples for its {size:,} variables, "
                "or some are functions of others. Leave out --shrinkage none."
            )
        else:
            partial, neighbours = by_lasso(correlations, free, context)
            free, how = free - 1, "by regressions on neighbours that the scaled lasso chose, corrected for bias"
            kept, marginal = 1 - neighbours / free, correlations
            context.note(
                f"Each variable was conditioned on the neighbours that the lasso chose ({neighbours.mean():.1f} on "
                "average). The test takes each to have few direct partners."
            )
        edges = Edges(
            "COEXPRESSED_WITH",
            False,
            "partial correlation",
            {"log_bayes_factor": "the natural logarithm of the Bayes factor for a direct edge"},
            magnitude=True,
            correction="bh",
            notes=(Note("no test, since one of the two is a copy or a function of other variables"),),
            bounds=(-1, 1),
            question="Which variables correlate directly, given all the others?",
            signs=("anticorrelated", "correlated"),
            method=f"{variables.method} Partial correlations were estimated {how}, and tested by Student's t.",
        )
        state = State(partial, variables.skew, free, kept, Curve(free + 2, 1.0), marginal)
        return Plan(state, Triangle(variables.ids), edges)

    def score(self, state: State, block: Block) -> Scores:
        partial = state.partial[block.rows, block.columns]
        tested = partial * (state.kept[block.rows, None] * state.kept[block.columns]) ** _SELECTION_POWER
        tested = tempered(tested, state.skew[block.rows, None], state.skew[block.columns])
        shares, untestable = tested**2, np.isnan(tested)
        if state.marginal is not None:
            # The lasso's estimate is no correlation, and only nearly normal. Student's t is taken as far as the plain
            # correlation bears it out. Beyond that t is sqrt(n) r, which few samples cannot inflate.
            shares = state.marginal[block.rows, block.columns] ** 2
            shares = shares.clip(tested**2 / (1 + tested**2), tested**2)

        def evidence(*at: np.ndarray) -> np.ndarray:
            direct = state.evidence(np.nan_to_num(tested[at]))
            if state.marginal is not None:
                # With few samples, most large partial correlations of pairs that do not correlate at all are noise.
                plain = state.evidence(state.marginal[block.rows, block.columns][at].clip(-1, 1))
                direct -= np.log1p(_UNRELATED_ODDS * np.exp(np.minimum(direct - plain, 0)))
            return np.where(untestable[at], np.nan, direct)

        log_p = Null.of(1, state.free).log_tail(shares)
        return Scores(partial, log_p, columns={"log_bayes_factor": evidence}, note=untestable)


def _complete(cohort: Cohort, context: Context) -> list[str]:
    expression, samples = cohort.inputs.matrix("expression"), cohort.samples
    if expression.is_sparse and not np.isnan(expression.values.data.sum()):
        return samples
    gaps = np.isnan(expression.dense(samples=samples))
    complete = [samples[at] for at in np.flatnonzero(~gaps[~gaps.all(axis=1)].any(axis=0))]
    if len(complete) < len(samples) / 2:
        raise EdgewiseError(
            f"{expression.origin}: only {len(complete):,} of the {len(samples):,} samples have every value, and a "
            "partial correlation needs them all. Remove the variables with most gaps, or impute."
        )
    if left_out := len(samples) - len(complete):
        context.note(f"Left out {left_out:,} of the {len(samples):,} samples for a missing value.")
    return complete
