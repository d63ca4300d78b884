"""Whether two networks agree: edges with edges, scores with scores, or the edges of one with the scores of another."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from edgewise.analysis import agreement
from edgewise.analysis.agreement import Ranked, Row
from edgewise.analysis.matching import file_facts, match_nodes
from edgewise.analysis.permutation import Shuffler, strata_of
from edgewise.analysis.square import is_similarity, node_facts, square
from edgewise.engine.prepared import Context
from edgewise.errors import EdgewiseError
from edgewise.inputs.ids import positions
from edgewise.inputs.options import Reading
from edgewise.plugin.contract import Parameters
from edgewise.plugin.links import edge_table, ends_of, every_pair, has_threshold, is_imported
from edgewise.plugin.profiles import distinct_pairs
from edgewise.workspace.run import Run

if TYPE_CHECKING:
    from edgewise.api import Workspace

Question = Literal["edges", "similarity", "similarity-edges", "edges-similarity"]
Nodes = Literal["common", "all"]

_BYTES_PER_CELL = (4, 40, 48)  # by the number of sides that are scores
_COUNTS = ("nodes", "pairs", "listed", "others", "edges", "other_edges", "shared")


def compare(
    workspace: Workspace,
    run: Any,
    *others: Any,
    question: Question | None = None,
    threshold: float | None = None,
    other_threshold: float | None = None,
    nodes: Nodes | None = None,
    permutations: int = 999,
    seed: int = 0,
    **reading: Any,
) -> pd.DataFrame:
    """Compare a run with other networks or lists of pairs, one row for each. Direction is ignored.

    Parameters
    ----------
    run
        A run or a network file.
    others
        Runs, network files or lists of pairs. The options for reading files apply to these.
    question
        What each side counts as. By default a similarity run, or one that holds every pair, counts as scores.
    threshold
        Take the first run as edges: the pairs whose score is at least this.
    other_threshold
        Take the others as edges likewise.
    nodes
        Scores against edges: all the scored nodes (the default for a plain list), or those in common.
    permutations
        How many times to shuffle the nodes for the p-value; 0 skips the test.
    seed
        The seed of the shuffling.
    """
    options = _Options.checked(
        question=question,
        threshold=threshold,
        other_threshold=other_threshold,
        nodes=nodes,
        permutations=permutations,
        seed=seed,
    )
    given = others[0] if len(others) == 1 and _is_several(others[0]) else others
    if not given:
        raise EdgewiseError("Name at least one network or list of pairs to compare with.")
    context, how = Context(workspace.threads, workspace.progress), Reading.checked(**reading)
    roles = question.split("-") if question else [""]
    first = _Side.of(workspace.network(run, Reading(keep_dates=how.keep_dates)), roles[0], threshold, "--threshold")
    rows = []
    for other in given:
        second = _Side.of(workspace.network(other, how), roles[-1], other_threshold, "--other-threshold")
        rows.append({"run": first.name, "other": second.name} | _compare(first, second, options, context))
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    frame = frame.astype({name: "Int64" for name in _COUNTS if name in frame and frame[name].isna().any()})
    frame.attrs["notes"] = context.notes
    return frame


def _is_several(value: Any) -> bool:
    """A list of networks, and not one network given as a list of pairs."""
    return isinstance(value, list | tuple) and not any(isinstance(one, list | tuple | dict) for one in value)


class _Options(Parameters):
    question: Question | None
    threshold: float | None
    other_threshold: float | None
    nodes: Nodes | None
    permutations: int = Field(ge=0, le=10_000_000)
    seed: int = Field(ge=0)


@dataclass
class _Side:
    run: Run
    name: str
    scored: bool
    threshold: float | None
    _last: tuple[list[str], np.ndarray] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, run: Run, role: str, threshold: float | None, option: str) -> _Side:
        name, size = file_facts(run)["name"], len(run.nodes)
        listing = is_imported(run) and not (size > 3 and _distinct_edges(run) == size * (size - 1) // 2)
        has_edges = threshold is not None or has_threshold(run) or listing
        if role == "edges" and not has_edges:
            raise EdgewiseError(f"{name} ({run.record.rule}) does not say which pairs are edges. Pass {option} X.")
        if role == "similarity" and (threshold is not None or not run.record.edges.weighted):
            problem = f"{option} makes edges of {name}" if threshold is not None else f"{name} has no scores"
            raise EdgewiseError(f"{problem}, so it cannot count as similarity. Leave out --question.")
        scored = role == "similarity" if role else not has_edges or (is_similarity(run) and threshold is None)
        return cls(run, name, scored, threshold)

    @property
    def is_list(self) -> bool:
        return is_imported(self.run) and not self.run.record.edges.weighted

    def scores(self, nodes: list[str], context: Context) -> np.ndarray:
        if self._last is None or self._last[0] != nodes:
            self._last = None
            self._last = nodes, square(self.run, nodes, context.threads.count)
        return self._last[1]

    def roles(self, nodes: list[str]) -> np.ndarray:
        """For each node, 1 if a scan took it as a source, plus 2 if as a target; 3 where that says nothing."""
        run = self.run.unfiltered
        if run.record.layout == "listed":
            return np.full(len(nodes), 3)
        roles = np.asarray(run.node_table["is_source"]) + 2 * np.asarray(run.node_table["is_target"])
        return np.append(roles, 0)[positions(nodes, run.nodes)]

    def tested(self, nodes: list[str], context: Context) -> np.ndarray:
        if self.scored:
            return ~np.isnan(self.scores(nodes, context))
        run = self.run.unfiltered
        if (
            run.record.layout == "listed"
            and run.record.edges.weighted
            and not is_imported(run)
            and run.record.scorer != "rename"
        ):
            tested, place = np.zeros((len(nodes) + 1, len(nodes) + 1), bool), positions(run.nodes, nodes)
            for batch in every_pair(run, [], context.threads.count):
                source, target = (place[end] for end in ends_of(batch))
                tested[source, target] = tested[target, source] = True
            return tested[:-1, :-1]
        source, target = (self.roles(nodes) & role > 0 for role in (1, 2))
        return np.outer(source, target) | np.outer(target, source)

    def edges(self, nodes: list[str], tested: np.ndarray, context: Context) -> np.ndarray:
        """The distinct tested edges, as two rows of positions in `nodes`."""
        place = positions(self.run.nodes, nodes)
        edges = edge_table(self.run, self.threshold, threads=context.threads.count)
        source, target = (place[end] for end in ends_of(edges))
        kept, dropped = distinct_pairs(source, target)
        pairs = np.sort([source[kept], target[kept]], axis=0)
        pairs = pairs[:, tested[pairs[0], pairs[1]]]
        untested = f"{len(kept) - pairs.shape[1]:,} that were not tested in both" if pairs.shape[1] < len(kept) else ""
        if dropped or untested:
            context.note(f"Left out of {self.name}: {', '.join(filter(None, (dropped, untested)))}.")
        if self.threshold is None and not self.run.complete:
            context.note(f"The edges of {self.name} are those that it kept ({self.run.record.rule}).")
        return np.ascontiguousarray(pairs[:, np.lexsort(pairs[::-1])], np.uint32)


def _distinct_edges(run: Run) -> int:
    size = len(run.nodes)
    return len(distinct_pairs(*ends_of(edge_table(run)))[0]) if len(run) >= size * (size - 1) // 2 else len(run)


def _compare(first: _Side, second: _Side, options: _Options, context: Context) -> dict[str, Any]:
    found = match_nodes(second.run.nodes, second.name, first.run.nodes, first.name, context.note)
    question = "-".join(dict.fromkeys("similarity" if side.scored else "edges" for side in (first, second)))
    one, other = (second, first) if second.scored and not first.scored else (first, second)
    mixed = one.scored and not other.scored
    if options.nodes == "all" and not mixed:
        raise EdgewiseError("--nodes all is for scores against edges. Two networks of a kind meet on common nodes.")
    every_node = mixed and (options.nodes == "all" if options.nodes else other.is_list)
    nodes = sorted(one.run.nodes if every_node else (first.run.nodes[at] for at in found[found >= 0]))
    if every_node and len(nodes) > np.count_nonzero(found >= 0):
        context.note(f"Set {other.name} against all the pairs of {one.name}; --nodes common keeps to its own nodes.")
    needed = _BYTES_PER_CELL[one.scored + other.scored] * len(nodes) ** 2
    context.require_memory(
        needed, f"Comparing {len(nodes):,} nodes", "Compare fewer nodes, or make edges with --threshold."
    )
    tested = one.tested(nodes, context) & other.tested(nodes, context)
    np.fill_diagonal(tested, False)
    pairs = int(np.count_nonzero(tested)) // 2
    row = _statistics(one, other, nodes, tested, options, context) if pairs > 1 else {}
    if not row:
        context.note(
            f"Nothing to compare in {first.name} and {second.name}: one is the same for all their common pairs."
        )
    return {"question": question, "nodes": len(nodes), "pairs": pairs} | row


def _statistics(
    one: _Side, other: _Side, nodes: list[str], tested: np.ndarray, options: _Options, context: Context
) -> Row:
    """If only one side is scores, it is `one`."""

    def shuffler(degrees: np.ndarray) -> Shuffler:
        strata = strata_of(degrees, 4 * one.roles(nodes) + other.roles(nodes))
        return Shuffler(strata, options.permutations, options.seed, context)

    if not one.scored:
        edges, other_edges = one.edges(nodes, tested, context), other.edges(nodes, tested, context)
        if not edges.size or not other_edges.size:
            return {}
        degrees = np.bincount(edges.ravel(), minlength=len(nodes))
        return agreement.edges_against_edges(edges, other_edges, tested, shuffler(degrees))
    scores = one.scores(nodes, context)
    ranked, known = Ranked(scores, tested), node_facts(one.run, "degree", nodes)
    by_degree = shuffler(ranked.mean_percentiles() if known is None else known)
    if other.scored:
        return agreement.scores_against_scores(ranked, Ranked(other.scores(nodes, context), tested), by_degree)
    listed = other.edges(nodes, tested, context)
    if listed.shape[1] in (0, len(ranked.rising)):
        return {}
    return agreement.listed_against_others(scores[listed[0], listed[1]], listed, ranked, by_degree)
