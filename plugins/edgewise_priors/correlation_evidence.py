"""The scorer `correlation-evidence`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from edgewise.plugin import Block, Context, Edges, EdgewiseError, Inputs, Note, Pairs, Plan, Scorer, Scores
from edgewise.plugin.expression import (
    COVARIATES,
    EXPRESSION,
    FEWEST_FREE,
    Cohort,
    ExpressionInput,
    ExpressionParameters,
    tempered,
)
from edgewise_priors.bayes_factor import FEWEST_SAMPLES
from edgewise_priors.candidates import SideNetwork, candidates, ends_in
from edgewise_priors.correlations import Correlations
from edgewise_priors.null import Null, fit_nulls

LOG_BAYES_FACTOR = "log Bayes factor"
NO_DATA = Note("no usable data, so the Bayes factor is 1")


class CorrelationParameters(ExpressionParameters):
    null: Literal["bulk", "textbook"] = "bulk"
    """The null: as wide as the bulk of all pairs (given 1,000 pairs), or that of independent samples."""
    kappa: float = Field(default=1.0, ge=0.1, le=2)
    """The width of the prior on a true correlation: 1 is uniform, and less expects weaker ones."""


@dataclass(frozen=True)
class Weigher:
    correlations: Correlations
    nulls: dict[tuple[int, int], Null]
    """For each pair of tables, the lower first."""
    pairs: Pairs
    rows: np.ndarray
    """The variable behind each node as a source, and as a target."""

    def weigh(self, source: np.ndarray, target: np.ndarray) -> Scores:
        """For two lists of nodes, or a column and a row of them."""
        one, other, layer = self.rows[0, source], self.rows[1, target], self.correlations.layer
        r, samples = self.correlations(one, other)
        no_data = None
        if samples is not None or self.correlations.constant.any():
            no_data = np.isnan(r) if samples is None else np.isnan(r) | (samples < FEWEST_SAMPLES)
            r[no_data] = 0
        weighed = tempered(r, self.correlations.skew[one], self.correlations.skew[other])
        if len(self.nulls) == 1:
            evidence = next(iter(self.nulls.values())).evidence(weighed, samples)
        else:
            evidence = np.zeros(r.shape)
            lower, higher = np.minimum(layer[one], layer[other]), np.maximum(layer[one], layer[other])
            for (low, high), null in self.nulls.items():
                at = (lower == low) & (higher == high)
                evidence[at] = null.evidence(weighed[at], None if samples is None else samples[at])
        if no_data is not None:
            evidence[no_data], r[no_data] = 0, np.nan
        columns = {"correlation": lambda *at: r[at].clip(-1, 1)} | ({} if samples is None else {"samples": samples})
        return Scores(evidence, columns=columns, note=no_data)


class CorrelationEvidence(Scorer[CorrelationParameters]):
    """The Bayes factor for a (partial) correlation between each pair of variables.

    The score is its natural logarithm: above 0 the data favour a correlation, below 0 none. Give the run to `prior`
    as --evidence to combine it with what a database knows.
    """

    name = "correlation-evidence"
    version = "2"
    citation = "Ly, Verhagen and Wagenmakers 2016, Journal of Mathematical Psychology 72:19"
    inputs = (
        EXPRESSION,
        ExpressionInput("layer2", "Another omics table of the same samples, paired within and across.", required=False),
        ExpressionInput("layer3", "A third table.", required=False),
        ExpressionInput("layer4", "A fourth table.", required=False),
        ExpressionInput("targets", "Score only the pairs of the other tables' variables with these.", required=False),
        COVARIATES,
        SideNetwork("pairs", "Score only these pairs: a network file or a run.", required=False),
    )
    parameters = CorrelationParameters

    def prepare(self, inputs: Inputs, parameters: CorrelationParameters, context: Context) -> Plan:
        cohort, covariates = Cohort.usable(inputs, parameters.normalise, context), inputs.get("covariates")
        cohort = cohort.within(cohort.samples, context)
        if covariates and len(cohort.samples) < FEWEST_SAMPLES:
            raise EdgewiseError(
                f"{covariates.origin}: next to no sample has every covariate. Remove those with most gaps."
            )
        given = len(cohort.covariates)
        if cohort.free >= FEWEST_FREE:
            cohort = cohort.given_loading(context)
        tables, correlations = list(cohort.counts), Correlations(cohort, len(cohort.covariates) > given, context)
        ids = [name for table in tables for name in table.variables]
        split = len(ids) - len(tables[-1].variables) if "targets" in inputs else len(ids)
        pairs, rows, directed = candidates(ids[:split], ids[split:], inputs.get("pairs"), context)
        nulls, fitted = fit_nulls(correlations, tables, "targets" in inputs, parameters, context)
        kind = "partial correlation" if len(cohort.covariates) > 1 else "correlation"
        columns = {"correlation": f"the {kind}" if given > 1 or correlations.method else "Pearson's correlation"}
        if correlations.most_gaps:
            columns["samples"] = "the samples that both have, less the rank of any covariates"
        edges = Edges(
            "COEXPRESSED_WITH",
            directed,
            LOG_BAYES_FACTOR,
            columns,
            notes=(NO_DATA,),
            profile="correlation",
            question="How strongly do the data favour a correlation between each two variables?",
            signs=("anticorrelated", "correlated"),
            sign_column="correlation",
            method=f"{correlations.method}The evidence for each {kind} is its Bayes factor "
            f"under a stretched beta prior of width {parameters.kappa:g}"
            f"{', with the samples counted as the bulk of all pairs shows' * (parameters.null == 'bulk')}.",
        )
        block_rows = correlations.products.block_rows if correlations.products else None
        return Plan(Weigher(correlations, nulls, pairs, rows), pairs, edges, {"null": fitted}, block_rows=block_rows)

    def score(self, state: Weigher, block: Block) -> Scores:
        return state.weigh(*ends_in(state.pairs, block))
