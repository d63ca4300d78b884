"""Coexpression: the correlation test alone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from edgewise.plugin import Block, Context, EdgewiseError, Grid, Inputs, Note, Plan, Scorer, Scores, Triangle
from edgewise.plugin.expression import (
    COVARIATES,
    EXPRESSION,
    Cohort,
    DependenceParameters,
    Products,
    Variables,
    tempered,
    untempered,
)
from edgewise_findr import study
from edgewise_findr.frames import Frames
from edgewise_findr.likelihood import CORRELATION
from edgewise_findr.posterior import Curve, by_source
from edgewise_findr.pvalues import PValues, Weighting
from edgewise_findr.rows import Rows, Study

_MOST_SOURCES_HELD = 256
_SYMMETRISED = {
    "prod": lambda forward, backward: forward * backward,
    "mean": lambda forward, backward: (forward + backward) / 2,
    "anti": lambda forward, backward: (forward + 1 - backward) / 2,
}


class CoexpressionParameters(DependenceParameters, study.FindrParameters):
    combination: Literal["none", "prod", "mean", "anti"] = "none"
    """How to join P, the probability of A to B, with P', that of B to A. none: P. prod: P P'. mean: (P + P') / 2.
    anti: (P + 1 - P') / 2. With prod and mean the edges have no direction."""


@dataclass
class State(Study):
    weighting: Weighting | None
    products: Products
    combination: str
    counted: float
    """The share of the samples that the tests count."""
    fits: tuple[tuple[Curve, int], ...] = ()
    """To symmetrise: each gene's curve as a source, and its degrees of freedom."""

    def rows(self, rows: slice) -> Rows:
        covariates, sources, targets = self.covariates, self.products.sources, self.targets
        if _products_suffice(sources, targets):
            r = tempered(self.products.block(rows), sources.skew[rows, None], targets.skew)
            frames = Frames.plain(len(r), covariates.shape[1] - len(covariates))
        else:
            frames = Frames.of(covariates, sources.with_gaps(rows), None)
            r = self.products.corrected(frames.project(targets, covariates)[:, 0], rows)
        frames = frames._replace(free=np.rint(frames.free * self.counted).astype(np.int64).clip(2))
        return Rows(self, rows, frames, r[:, None], [CORRELATION])


def _products_suffice(sources: Variables, targets: Variables) -> bool:
    """Whether they are the projections: for counts and for many samples, unless values are missing."""
    complete = not len(sources.incomplete) and not len(targets.incomplete)
    return complete and (targets.counts or targets.values.dtype == np.float32)


class Coexpression(Scorer[CoexpressionParameters]):
    """The probability that two genes are correlated.

    Counts are freed of their sequencing depth, and other data are rank-normalised. Each source's correlations are
    judged against its own background.
    """

    name = "coexpression"
    version = "2"
    citation = study.CITATION
    inputs = (EXPRESSION, study.TARGETS, study.SOURCES, COVARIATES)
    parameters = CoexpressionParameters

    def prepare(self, inputs: Inputs, parameters: CoexpressionParameters, context: Context) -> Plan:
        combination, expression = parameters.combination, inputs.matrix("expression")
        if combination != "none" and ("targets" in inputs or "sources" in inputs):
            raise EdgewiseError(
                f"--combination {combination} needs every gene as a source: drop --sources and --targets."
            )
        directed = combination in ("none", "anti")
        qvalue = study.choose_qvalue(parameters, combination != "anti", context)
        cohort = Cohort.of(inputs, parameters.normalise, context)
        chosen = study.chosen_rows(inputs, expression.variables, expression.name, context)
        targets = sources = cohort.variables(inputs.get("targets", expression), context, compact=True)
        if "targets" in inputs:
            sources = cohort.variables(expression, context, chosen, compact=True)
        elif "sources" in inputs:
            tested = np.flatnonzero(np.isin(targets.ids, inputs.ids("sources")))
            sources = targets.take(tested, lazily=len(tested) > _MOST_SOURCES_HELD)
            if not len(tested):
                raise EdgewiseError(f"{expression.origin}: none of the --sources varies. Check their values.")
        pairs, together = Grid(sources.ids, targets.ids), "targets" not in inputs
        study.note_few_targets(targets, together, context)
        products, rows = Products(sources, targets, together), study.block_rows(pairs)
        if _products_suffice(sources, targets):
            products = Products.of(sources, targets, context, together=together)
            rows = products.block_rows or rows
        weighting = Weighting.of(targets.ids) if qvalue == "weighted" and directed else None
        counted = parameters.share_counted(targets, context)
        state = State(pairs, targets, cohort.covariates, parameters.method, weighting, products, combination, counted)
        if combination != "none":
            fits = context.map(partial(_fits, state), pairs.blocks(rows), "Fitting each gene")
            state.fits = tuple(fit for part in fits for fit in part)
        values = "residuals" if targets.counts else "normal scores"
        edges = study.edges(
            "COEXPRESSED_WITH",
            directed,
            qvalue,
            columns={"correlation": f"of the {values}, given the covariates"},
            notes=(study.UNTESTABLE, Note("the two genes rank the samples alike, so one may be a copy of the other")),
            question="Which genes rise and fall together across the samples?",
            signs=("anticorrelated", "correlated"),
            sign_column="correlation",
            method=f"{targets.method} Each pair's correlation{cohort.given} was tested by a likelihood ratio, and its "
            "posterior probability was estimated from the distribution of the source's ratios.",
        )
        return Plan(state, pairs if directed else Triangle(targets.ids), edges, block_rows=rows)

    def score(self, state: State, block: Block) -> Scores:
        rows, start = state.rows(block.rows), block.columns.start if block.columns else 0

        def score(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
            if state.combination == "none":
                return rows.probability(CORRELATION, sources, targets)
            shares = rows.share(CORRELATION, sources, targets + start)
            return _symmetrised(state, sources + block.rows.start, targets + start, shares)

        def correlation(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
            tested, products = rows.correlation(sources, targets + start), state.products
            skews = products.sources.skew[block.rows][sources], products.targets.skew[targets + start]
            return untempered(tested, *skews) if products.targets.counts else tested

        scores = Scores(score, columns={"correlation": correlation}, note=rows.note[:, start:])
        if state.combination == "anti":
            return scores
        found = PValues(rows, [CORRELATION], block.log_p_cutoff, state.weighting)
        return replace(scores, log_p=np.ascontiguousarray(found.log_p[:, start:]), weight=found.weights)


def _fits(state: State, block: Block) -> list[tuple[Curve, int]]:
    rows = state.rows(block.rows)
    posteriors = rows.posteriors(CORRELATION, np.arange(len(rows.note)))
    return [(posteriors.curve(source), free) for source, free in enumerate(rows.frames.free.tolist())]


def _symmetrised(state: State, sources: np.ndarray, targets: np.ndarray, shares: np.ndarray) -> np.ndarray:
    # Missing values give the two genes different nulls, between which the total likelihood ratio carries over.
    free, through = np.array([free for _, free in state.fits]), partial(by_source, lambda gene: state.fits[gene][0])
    reverse = np.where(free[sources] == free[targets], shares, 1 - (1 - shares) ** (free[sources] / free[targets]))
    return _SYMMETRISED[state.combination](through(sources, shares), through(targets, reverse))
