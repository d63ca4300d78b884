"""The scorer `prior`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.plugin import Block, Context, Edges, EdgewiseError, Inputs, Plan, Scorer, Scores, Summary, asserted_edges
from edgewise.plugin.networks import file_facts
from edgewise_priors import diagnostics
from edgewise_priors.candidates import ends_in
from edgewise_priors.correlation_evidence import CorrelationEvidence
from edgewise_priors.decision import LABELS, Decision
from edgewise_priors.evidence import NOTES, Evidence, Scored, evidence_of
from edgewise_priors.independence import check_independence
from edgewise_priors.knowledge import Knowledge, gather, strengths
from edgewise_priors.options import CORRELATION_INPUTS, INPUTS, PriorParameters, check
from edgewise_priors.pooled import Pooled
from edgewise_priors.stated import Stated, categorised
from edgewise_priors.update import Fit, Update, fit_update, half_of, judged_blocks

_COLUMNS = {
    "prior": "the probability before the data",
    "log_bayes_factor": "the natural logarithm of the data's Bayes factor, before any tempering",
    "log_odds": "the posterior log odds, which still rank where the probability rounds to 1",
    "label": "; ".join(LABELS),
    "included": "whether the cost rule includes the edge",
    "prior_only": "whether it is included on the prior's strength, with no help from the data",
}


@dataclass(frozen=True)
class State:
    evidence: Evidence
    evidence_names: list[str]
    knowledge: Knowledge
    decision: Decision
    fit: Fit | None


class Prior(Scorer[PriorParameters]):
    """The probability of each edge, from what a database knows and what the data show.

    The database gives prior odds, stated or calibrated on a reference, and the data multiply them by a Bayes factor.
    An edge is included when that costs less than leaving it out. The database's rejected edges are kept too, labelled.
    """

    name = "prior"
    version = "2"
    citation = f"Bayes factors for correlations: {CorrelationEvidence.citation}"
    inputs = INPUTS
    parameters = PriorParameters

    def prepare(self, inputs: Inputs, parameters: PriorParameters, context: Context) -> Plan:
        check(inputs, parameters)
        values, stated = _stated_or_scores(inputs, parameters, context)
        check_independence(inputs, context)
        parts = _evidence(inputs, parameters, context)
        evidence = parts[0] if len(parts) == 1 else Pooled(parts, context)
        knowledge = gather(inputs.networks("network"), values, evidence, parameters.directed, context)
        extended = fit = None
        if stated is None and parameters.neighbours is not False and not evidence.edges.directed:
            extended = knowledge.with_cosines(inputs.networks("network"), values, evidence.pairs, context)
        elif parameters.neighbours:
            raise EdgewiseError("--neighbours needs a calibrated prior and undirected evidence. Leave it out.")
        if "reference" in inputs:
            fit = fit_update(inputs.network("reference"), evidence, knowledge, extended, stated, parameters, context)
            update, knowledge = fit.whole, fit.knowledge
        else:
            assert stated is not None
            update = Update(stated)
        ratio = parameters.false_positive_cost / parameters.false_negative_cost
        decision = Decision(update, knowledge, ratio, len(evidence.pairs))
        edges = Edges(
            evidence.edges.relationship,
            evidence.edges.directed,
            "posterior probability",
            {**_COLUMNS, **evidence.edges.columns},
            {**evidence.edges.labels, "label": LABELS},
            evidence.edges.keys,
            rank_by="log_odds",
            notes=NOTES,
            own_rule=f"posterior > {ratio / (1 + ratio):.4g}, and the network's rejected edges",
            bounds=(0, 1),
            question="How probable is each edge, given what the database knows and what the data show?",
            method=f"{evidence.edges.method} ".lstrip() + _method(fit, stated),
        )
        state = State(evidence, [part.name for part in parts], knowledge, decision, fit)
        inner = evidence.prepared.plan if isinstance(evidence, Scored) else None
        tables = inner.tables if inner and "expression" in inputs else {}
        return Plan(state, evidence.pairs, edges, tables, block_rows=inner.block_rows if inner else None)

    def score(self, state: State, block: Block) -> Scores:
        pairs, decision = state.evidence.pairs, state.decision
        weighed, rows = state.evidence.weigh(block), state.knowledge.index.in_block(pairs, block)
        tallies, included, keep = decision.tally(rows, weighed)
        cells = np.unravel_index(included, block.shape) if len(included) else (included,)
        ends = pairs.sources[block.rows][cells[0]], pairs.targets[block.columns or block.rows][cells[-1]]
        tallies["degree"] = np.bincount(np.concatenate(ends), minlength=len(pairs.nodes)).astype(np.int32)
        columns = {**decision.columns(rows, weighed.log_bf), **weighed.columns}
        return Scores(columns.pop("score"), columns=columns, note=weighed.note, keep=keep, tallies=tallies)

    def summarise(self, state: State, tallies: Mapping[str, Any]) -> Summary:
        tables = diagnostics.tables_of(state.decision, state.fit, state.evidence_names, tallies)
        outside = state.knowledge.offered - int(tallies["listed"])
        note = f"The evidence did not test {outside:,} of the network's pairs among its nodes."
        shown = tuple(name for name in ("diagnostics", "reliability") if name in tables)
        return Summary((note,) if outside > 0 else (), tables, shown)

    def held_out(self, state: State) -> Iterator[pa.Table]:
        """For `evaluate`: the pairs within each half of the reference, scored by the fit to the other half."""
        fit, evidence = state.fit, state.evidence
        assert fit is not None
        for block in judged_blocks(fit.standard, evidence):
            weighed, ends = evidence.weigh(block), ends_in(evidence.pairs, block)
            half = half_of(fit.parts, *ends)
            at = weighed.live & (half < 2) & fit.standard.judges(*ends)
            row = state.knowledge.index.in_block(evidence.pairs, block)[at]
            source, target = (np.broadcast_to(end, block.shape)[at] for end in ends)
            columns = fit.held_out_columns(half[at], row, weighed.log_bf[at])
            yield pa.table({"source": source, "target": target, **columns})


def _method(fit: Fit | None, stated: Stated | None) -> str:
    prior = "stated prior odds"
    if fit and stated is None:
        cosines = " and the cosines of its nodes' profiles" * (fit.knowledge.columns != fit.knowledge.names)
        prior = f"prior odds, calibrated on the reference by isotonic regression on the database's scores{cosines},"
    tempered = ", with weights fitted to the reference" * bool(fit and fit.whole.data_weight != 1)
    return f"Each pair's {prior} were multiplied by its Bayes factor{tempered}."


def _evidence(inputs: Inputs, parameters: PriorParameters, context: Context) -> list[Evidence]:
    if "evidence" in inputs:
        return [evidence_of(run, parameters, context) for run in inputs.networks("evidence")]
    given = {name: inputs[name] for name in CORRELATION_INPUTS if name in inputs}
    options = parameters.model_dump(include={"null", "kappa", "normalise"})
    return [Scored("the data", context.prepare(CorrelationEvidence(), given, **options))]


def _stated_or_scores(
    inputs: Inputs, parameters: PriorParameters, context: Context
) -> tuple[list[np.ndarray], Stated | None]:
    """For each network, its edges' stated probabilities, or else the scores that are to be calibrated."""
    networks = inputs.networks("network")
    if "categories" in inputs:
        return categorised(networks, inputs.table("categories"), parameters.category_column, parameters.unlisted)
    if parameters.listed and parameters.unlisted:
        sizes = [len(asserted_edges(run, ["source"])) for run in networks]
        return [np.full(size, parameters.listed) for size in sizes], Stated(parameters.unlisted)
    for facts in map(file_facts, networks):
        if facts.get("format") == "STRING" and "channel" not in facts:
            raise EdgewiseError(
                f"{facts['name']} is STRING's combined score, which contains curated complexes and pathways, so a "
                "reference of those would calibrate itself. Read the links.detailed file with a channel, such as "
                "--channel experimental; --channel combined_score uses it all the same."
            )
        if any(word in facts.get("channel", "") for word in ("combined", "database")):
            context.note(f"The channel {facts['channel']} holds curated complexes, which the reference may hold too.")
    return list(map(strengths, networks)), None
