"""Coexpression: the correlation test alone."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from edgewise.plugin import (
    Block,
    Context,
    Edges,
    EdgewiseError,
    Grid,
    Inputs,
    Note,
    Plan,
    Scorer,
    Scores,
    Triangle,
)
from edgewise_findr import study
from edgewise_findr.frames import Frame, frame_of
from edgewise_findr.likelihood import CORRELATION
from edgewise_findr.normalise import Variables, normalise
from edgewise_findr.posterior import Curve, probability
from edgewise_findr.rows import Column, Rows, Scene
from edgewise_findr.weights import halves_of

_SYMMETRISED = {
    "prod": lambda forward, backward: forward * backward,
    "mean": lambda forward, backward: (forward + backward) / 2,
    "anti": lambda forward, backward: (forward + 1 - backward) / 2,
}


class CoexpressionParameters(study.FindrParameters):
    combination: Literal["none", "prod", "mean", "anti"] = "none"
    """How to join P, the probability of A to B, with P', that of B to A. none: P. prod: P P'. mean: (P + P') / 2.
    anti: (P + 1 - P') / 2. With prod and mean the edges have no direction."""


@dataclass(frozen=True)
class State:
    scene: Scene
    sources: Variables
    source_columns: np.ndarray
    combination: str
    fits: tuple[tuple[Curve, int], ...] = ()
    """To symmetrise: each gene's curve as a source, and its degrees of freedom."""

    def rows(self, block: Block) -> Rows:
        frames: list[Frame] = []
        for column in self.source_columns[block.rows].tolist():
            frame = frame_of(self.scene.covariates, self.sources.column(column), None, False)
            assert frame is not None  # normalising left out the genes that cannot be sources
            frames.append(frame)
        return Rows(self.scene, block, frames)


class Coexpression(Scorer[CoexpressionParameters]):
    """The probability that two genes are correlated.

    Each gene is rank-normalised, and each source's correlations are judged against its own background.
    """

    name = "coexpression"
    citation = study.CITATION
    inputs = (study.EXPRESSION, study.TARGETS, study.SOURCES, study.COVARIATES)
    parameters = CoexpressionParameters

    def prepare(self, inputs: Inputs, parameters: CoexpressionParameters, context: Context) -> Plan:
        combination, expression = parameters.combination, inputs.matrix("expression")
        if combination != "none" and ("targets" in inputs or "sources" in inputs):
            raise EdgewiseError(
                f"--combination {combination} needs every gene as a source: drop --sources and --targets."
            )
        directed = combination in ("none", "anti")
        qvalue = study.choose_qvalue(parameters, combination != "anti", combination)
        samples, covariates = study.samples_and_covariates(inputs, context)
        chosen = study.chosen_rows(inputs, expression.variables, expression.name, context)
        targets = sources = normalise(inputs.get("targets", expression), None, samples, covariates, context)
        if "targets" in inputs or "sources" in inputs:
            sources = normalise(expression, chosen, samples, covariates, context)
        pairs = Grid(sources.ids, targets.ids)
        study.note_few_targets(targets, "targets" not in inputs, context)
        halves = halves_of(targets.ids) if qvalue == "weighted" and directed else None
        scene = Scene(pairs, targets, covariates, parameters.method, halves)
        state = State(scene, sources, np.arange(len(sources.ids)), combination)
        rows = study.block_rows(len(sources.ids), len(targets.ids))
        if combination != "none":
            fits = context.map(lambda block: _fits(state.rows(block)), pairs.blocks(rows), "Fitting each gene")
            state = replace(state, fits=tuple(fit for part in fits for fit in part))
        edges = Edges(
            "COEXPRESSED_WITH",
            directed,
            study.SCORE,
            columns={"correlation": "of the normal scores, given the covariates"},
            correction=study.correction_of(qvalue, context),
            notes=(study.UNTESTABLE, Note("the two genes rank the samples alike, so one may be a copy of the other")),
            bounds=(0, 1),
        )
        return Plan(state, pairs if directed else Triangle(targets.ids), edges, block_rows=rows)

    def score(self, state: State, block: Block) -> Scores:
        rows = state.rows(block)
        assert block.columns is not None
        start = block.columns.start
        score = rows.column(lambda row, columns: row.probability(CORRELATION, columns + start))
        if state.combination != "none":
            score = _symmetrised(state, rows, block)
        log_p, weight = rows.log_p((CORRELATION,)) if state.combination != "anti" else (None, None)
        return Scores(
            score,
            None if log_p is None else np.ascontiguousarray(log_p[:, start:]),
            weight,
            {"correlation": rows.column(lambda row, columns: row.correlation(columns + start))},
            rows.note[:, start:],
        )


def _fits(rows: Rows) -> list[tuple[Curve, int]]:
    return [(row.curve(CORRELATION), row.frame.free) for row in rows.rows]


def _symmetrised(state: State, rows: Rows, block: Block) -> Column:
    def score(sources: np.ndarray, columns: np.ndarray) -> np.ndarray:
        assert block.columns is not None
        columns = columns + block.columns.start
        shares = rows.column(lambda row, columns: row.shares(CORRELATION, columns))(sources, columns)
        sources = sources + block.rows.start
        # Missing values give the two genes different null laws, between which the total likelihood ratio carries over.
        free = np.array([free for _, free in state.fits])
        reverse = np.where(free[sources] == free[columns], shares, 1 - (1 - shares) ** (free[sources] / free[columns]))
        return _SYMMETRISED[state.combination](_by_gene(state, sources, shares), _by_gene(state, columns, reverse))

    return score


def _by_gene(state: State, genes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each share through the curve of its gene."""
    found, order = np.empty(len(genes)), np.argsort(genes, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(genes[order])) + 1) if len(genes) else ():
        found[group] = probability(state.fits[genes[group[0]]][0], shares[group])
    return found
