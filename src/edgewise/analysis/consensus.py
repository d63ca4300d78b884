"""Combining runs by their ranks, which needs no common scale."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from edgewise.analysis.matching import PairIndex, file_facts, match_nodes, ranks_directions
from edgewise.engine.prepared import Context
from edgewise.errors import EdgewiseError
from edgewise.inputs.declared import Inputs, NetworkInput
from edgewise.inputs.ids import positions
from edgewise.plugin.contract import Edges, Parameters, Plan
from edgewise.plugin.links import asserted_edges, every_pair, is_imported
from edgewise.plugin.restating import Restating, restate
from edgewise.workspace.run import Run

if TYPE_CHECKING:
    from edgewise.api import Workspace

MOST_PAIRS = 20_000_000
"""Up to this many tested pairs in all the runs, each has a consensus. Past it, only those that some run kept."""


def consensus(
    workspace: Workspace,
    *runs: Any,
    min_runs: int = 1,
    type: str | None = None,
    name: str | None = None,
    replace: bool = False,
    **reading: Any,
) -> Run:
    """Combine runs into one, scored by each pair's mean percentile among all the pairs that each run tested.

    Parameters
    ----------
    runs
        Two or more runs or network files.
    min_runs
        Keep the edges that at least this many of the runs kept.
    type
        The relationship type (default: that of the runs if they agree, else LINKED_TO).
    name
        The new run's name.
    replace
        Take the name even if a different run has it.
    """
    given = runs[0] if len(runs) == 1 and isinstance(runs[0], list | tuple) else runs
    arguments = {"runs": list(given), "min_runs": min_runs, "type": type, **reading}
    return workspace.derive(Consensus(), arguments, name, replace)


class ConsensusParameters(Parameters):
    min_runs: int = Field(default=1, ge=1)
    type: str | None = None


class Consensus(Restating[ConsensusParameters]):
    """The mean percentile of each pair over several runs."""

    name = command = "consensus"
    citation = "Marbach et al. 2012, Nature Methods 9:796"
    inputs = (NetworkInput("runs", "The runs to combine.", many=True),)
    parameters = ConsensusParameters

    def prepare(self, inputs: Inputs, parameters: ConsensusParameters, context: Context) -> Plan:
        runs = inputs.get("runs", [])
        _check(runs, parameters, context)
        nodes = list(dict.fromkeys(node for run in runs for node in run.nodes))
        directed = all(map(ranks_directions, runs))
        if not directed and any(run.directed for run in runs):
            context.note("Not every run is directed, so a pair counts once, by its better direction.")
        whole = sum(run.unfiltered.record.pairs for run in runs) <= MOST_PAIRS
        if not whole:
            context.note(f"The runs tested over {MOST_PAIRS:,} pairs, so only those that some run kept are combined.")
        size = sum(run.unfiltered.record.pairs if whole else len(run) for run in runs)
        context.require_memory(size * (60.0 + 8 * len(runs)), "This consensus", "Filter the runs first.")
        voters = [_Voter(run, nodes, whole, context.threads.count) for run in runs]
        lists = [pairs for voter in voters for pairs in (voter.tested() if whole else [voter.kept()])]
        source = np.concatenate([np.zeros(0, np.int32), *(pairs[0] for pairs in lists)])
        target = np.concatenate([np.zeros(0, np.int32), *(pairs[1] for pairs in lists)])
        index = PairIndex(source, target, len(nodes), directed)

        percentiles = context.map(lambda voter: voter.percentiles(index), voters)
        support = np.zeros(len(index), np.int32)
        for voter in voters:
            support += np.bincount(index.find(*voter.kept()), minlength=len(index)) > 0
        score = sum(np.nan_to_num(values, nan=0.5) for values in percentiles) / len(runs)
        columns = {f"percentile_{number}": values for number, values in enumerate(percentiles, 1)}
        source, target = index.ends
        table = pa.table({"source": source, "target": target, "score": score, "support": support, **columns})
        types = {run.record.edges.relationships for run in runs}
        common = list(types.pop()) if len(types) == 1 else []
        meanings = {name: f"its percentile in {run.name}" for name, run in zip(columns, runs, strict=True)}
        edges = Edges(
            parameters.type or (common[0] if len(common) == 1 else "LINKED_TO"),
            directed,
            "mean percentile",
            {"support": "how many of the runs kept it", **meanings},
            own_rule=f"kept by at least {parameters.min_runs} of {len(runs)} runs",
            bounds=(0, 1),
        )
        return restate(nodes, table, edges, support >= parameters.min_runs)


def _check(runs: list[Run], parameters: ConsensusParameters, context: Context) -> None:
    if len({run.fingerprint for run in runs}) < max(len(runs), 2):
        raise EdgewiseError("A consensus needs two or more different runs, each named once.")
    if parameters.min_runs > len(runs):
        raise EdgewiseError(f"--min-runs {parameters.min_runs} is more than the {len(runs)} runs given.")
    for at, run in enumerate(runs[1:], 1):
        others = list(dict.fromkeys(node for other in runs if other is not run for node in other.nodes))
        named = file_facts(runs[0])["name"] if len(runs) == at + 1 == 2 else "the other runs"
        match_nodes(run.nodes, file_facts(run)["name"], others, named, context.note)


class _Voter:
    """One run's pairs, as positions among the nodes of all the runs."""

    def __init__(self, run: Run, nodes: list[str], hold: bool, threads: int) -> None:
        self.run, self.threads = run, threads
        self.position = positions(run.nodes, nodes).astype(np.int32)
        self.held = list(self._stream()) if hold else None

    def _ends(self, edges: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        return self.position[np.asarray(edges["source"])], self.position[np.asarray(edges["target"])]

    def _stream(self) -> Iterator[tuple[np.ndarray, ...]]:
        for batch in every_pair(self.run, [self.run.record.edges.rank_by], self.threads):
            yield *self._ends(batch), self.run.rank(batch)

    def tested(self) -> Iterable[tuple[np.ndarray, ...]]:
        return self._stream() if self.held is None else self.held

    def kept(self) -> tuple[np.ndarray, ...]:
        return self._ends(asserted_edges(self.run, ["source", "target"]))

    def percentiles(self, index: PairIndex) -> np.ndarray:
        """For each entry, the share of the run's pairs that rank lower, ties counting half. NaN if it has no score."""
        best = np.full(len(index) + 1, np.nan)
        with np.errstate(invalid="ignore"):
            for source, target, ranks in self.tested():
                np.fmax.at(best, index.find(source, target), ranks)
        scored = np.flatnonzero(~np.isnan(best[:-1]))
        scored = scored[np.argsort(best[scored])]
        levels, lower, total = best[scored], np.zeros(len(scored)), 0
        for _, _, ranks in self.tested():
            ranks = np.sort(ranks[~np.isnan(ranks)])
            lower += (np.searchsorted(ranks, levels) + np.searchsorted(ranks, levels, "right")) / 2
            total += len(ranks)
        percentiles, unlisted = np.full(len(index), np.nan), 0
        if is_imported(self.run):
            # A list of edges says of every other pair of its nodes that it ranks last.
            count = len(self.position)
            unlisted = max(count * (count - 1) // (1 if self.run.directed and index.directed else 2) - total, 0)
            known = np.zeros(index.nodes, bool)
            known[self.position] = True
            percentiles[np.logical_and(*(known[end] for end in index.ends))] = unlisted / 2 / max(total + unlisted, 1)
        percentiles[scored] = (lower + unlisted) / max(total + unlisted, 1)
        return percentiles
