"""The two sides of a comparison: what each counts as, and the nodes and pairs on which they meet."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from edgewise.analysis.gold_standard import GoldStandard, lists_groups
from edgewise.analysis.matching import PairIndex, file_facts, match_nodes, thinned_from
from edgewise.analysis.membership import holds_modules, is_similarity, module_numbers, modules_of
from edgewise.analysis.square import square
from edgewise.contract.context import Context
from edgewise.core_scorers.profiles import distinct_pairs
from edgewise.data.ids import positions
from edgewise.errors import EdgewiseError
from edgewise.runs.run import Run
from edgewise.runs.views import edge_table, ends_of, every_pair, has_threshold, is_imported

Nodes = Literal["common", "all"]

_CURE = "Use the same kind of id in both, or name second the one that --id-map is to rename."
_BYTES_PER_CELL = (4, 40, 48)  # by the number of sides that are scores


@dataclass
class Side:
    """`scored` says whether the run counts as scores or as edges."""

    run: Run
    name: str
    scored: bool
    threshold: float | None
    groups: GoldStandard | None = None
    """A table of groups, such as complexes, laid over the other side's nodes."""
    _last: tuple[list[str], np.ndarray] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, run: Run, role: str, threshold: float | None, option: str) -> Side:
        """`role` is "edges", "similarity", or empty for the run's nature to decide. `option` sets the threshold."""
        name = file_facts(run)["name"]
        has_edges = threshold is not None or has_threshold(run) or (is_imported(run) and not _holds_every_pair(run))
        if role == "edges" and not has_edges:
            raise EdgewiseError(f"{name} ({run.record.rule}) does not say which pairs are edges. Pass {option} X.")
        if role == "similarity" and (threshold is not None or not run.record.edges.weighted):
            problem = f"{option} makes edges of {name}" if threshold is not None else f"{name} has no scores"
            raise EdgewiseError(f"{problem}, so it cannot count as similarity. Leave out --question.")
        scored = role == "similarity" if role else not has_edges or (is_similarity(run) and threshold is None)
        return cls(run, name, scored, threshold)

    @property
    def nodes(self) -> list[str]:
        if self.groups:
            return self.groups.members
        return list(module_numbers(self.run)) if holds_modules(self.run) else self.run.nodes

    @property
    def is_list(self) -> bool:
        return is_imported(self.run) and not self.run.record.edges.weighted and not self.groups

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
        if parent := thinned_from(self.run):
            return Side(parent, self.name, False, None).tested(nodes, context)
        run = self.run.unfiltered
        # A file's edges stand among all the pairs of its nodes; a screen's only among those that it measured.
        screen = run.record.layout == "listed" and run.record.kind not in ("imported", "renamed")
        if screen and run.record.edges.weighted:
            tested, place = np.zeros((len(nodes) + 1, len(nodes) + 1), bool), positions(run.nodes, nodes)
            for batch in every_pair(run, [], context.threads.count):
                source, target = (place[end] for end in ends_of(batch))
                tested[source, target] = tested[target, source] = True
            return tested[:-1, :-1]
        source, target = (self.roles(nodes) & role > 0 for role in (1, 2))
        return np.outer(source, target) | np.outer(target, source)

    def edges(self, nodes: list[str], tested: np.ndarray, context: Context) -> np.ndarray:
        """The distinct tested edges, as two rows of positions in `nodes`."""
        if holds_modules(self.run):
            context.note(f"The edges of {self.name} are the pairs within a module.")
            module = modules_of(nodes, self.run)
            together = (module[:, None] == module) & (module > 0) & tested
            return np.array(np.nonzero(np.triu(together, 1)), np.uint32)
        if self.groups:
            place, ends = positions(self.groups.nodes, nodes), self.groups.positives.ends
        else:
            edges = edge_table(self.run, self.threshold, threads=context.threads.count)
            place, ends = positions(self.run.nodes, nodes), ends_of(edges)
            if self.threshold is not None and len(edges) in (0, self.run.unfiltered.record.pairs):
                context.note(
                    f"{'Every' if len(edges) else 'No'} score of {self.name} reaches {self.threshold:g}. Check their "
                    "scale; --threshold is for the first run, and --other-threshold for the others."
                )
        source, target = (place[end] for end in ends)
        kept, dropped = distinct_pairs(source, target)
        pairs = np.array(PairIndex(source[kept], target[kept], len(nodes), directed=False).ends, np.uint32)
        pairs = pairs[:, tested[pairs[0], pairs[1]]]
        untested = f"{len(kept) - pairs.shape[1]:,} that were not tested in both" if pairs.shape[1] < len(kept) else ""
        if dropped or untested:
            context.note(f"Left out of {self.name}: {', '.join(filter(None, (dropped, untested)))}.")
        if self.threshold is None and not self.run.complete:
            context.note(f"The edges of {self.name} are those that it kept ({self.run.record.rule}).")
        return np.ascontiguousarray(pairs)


def _holds_every_pair(run: Run) -> bool:
    pairs = len(run.nodes) * (len(run.nodes) - 1) // 2
    return len(run) >= pairs > 3 and len(distinct_pairs(*ends_of(edge_table(run)))[0]) == pairs


def _with_groups(side: Side, beside: Side, context: Context) -> Side:
    if side.scored or side.threshold is not None or not lists_groups(side.run, beside.nodes):
        return side
    return replace(side, groups=GoldStandard(side.run, beside.nodes, beside.name, False, context.note))


def meet(first: Side, second: Side, which: Nodes | None, context: Context) -> tuple[Side, Side, list[str], np.ndarray]:
    """The two sides with any scored one first, the nodes to compare them on, and which pairs both tested."""
    first, second = _with_groups(first, second, context), _with_groups(second, first, context)
    ids = first.nodes
    note = (lambda _: None) if first.groups or second.groups else context.note  # their standard has told
    found = match_nodes(second.nodes, second.name, ids, first.name, note, _CURE)
    one, other = (second, first) if second.scored and not first.scored else (first, second)
    mixed = one.scored and not other.scored
    if which == "all" and not mixed:
        raise EdgewiseError("--nodes all is for scores against edges. Two networks of a kind meet on common nodes.")
    every_node = mixed and (which == "all" if which else other.is_list)
    nodes = sorted(one.nodes if every_node else (ids[at] for at in found[found >= 0]))
    if every_node and len(nodes) > np.count_nonzero(found >= 0):
        context.note(f"Set {other.name} against all the pairs of {one.name}; --nodes common keeps to its own nodes.")
    needed = _BYTES_PER_CELL[one.scored + other.scored] * len(nodes) ** 2
    cure = "Compare fewer nodes, or make edges with --threshold."
    context.require_memory(needed, f"Comparing {len(nodes):,} nodes", cure)
    tested = one.tested(nodes, context) & other.tested(nodes, context)
    np.fill_diagonal(tested, False)
    return one, other, nodes, tested
