"""Evidence from independent data sets, which adds. A pair is a candidate if any of them tested it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgewise.plugin import Block, Context, Edges, EdgewiseError, Grid, Listed, Pairs, Triangle
from edgewise.plugin.networks import PairIndex, match_nodes, positions
from edgewise_priors.candidates import ends_in
from edgewise_priors.correlation_evidence import LOG_BAYES_FACTOR, Weigher
from edgewise_priors.evidence import CLIPPED, MISSING, UNTESTED, Evidence, Scored, Weighed


class Pooled:
    def __init__(self, parts: Sequence[Evidence], context: Context) -> None:
        self.name, first, directed = "the evidence", parts[0], parts[0].edges.directed
        if other := next((part for part in parts if part.edges.directed != directed), None):
            raise EdgewiseError(
                f"Of {first.name} and {other.name} only one is directed, so their edges mean different things and "
                "cannot be added. Score both the same way."
            )
        nodes = list(dict.fromkeys(node for part in parts for node in part.pairs.nodes))
        for part in parts[1:]:
            match_nodes(part.pairs.nodes, part.name, first.pairs.nodes, first.name, context.note, "Use the same ids.")
        self.pairs: Pairs = Triangle(nodes)
        if all(part.pairs.layout == "grid" for part in parts) or directed:
            sources, targets = (_ids(parts, end) for end in ("sources", "targets"))
            self.pairs = Grid(sources, targets) if directed or set(sources).isdisjoint(targets) else self.pairs
        nodes = self.pairs.nodes
        self._parts = [_lookup(part, nodes, context) for part in parts]
        if all(part.pairs.layout == "listed" for part in parts):
            ends = np.concatenate([part.index.ends for part in self._parts if isinstance(part, _Held)], axis=1)
            self.pairs = Listed(nodes, *PairIndex(ends[0], ends[1], len(nodes), directed).ends)
        self.edges = Edges(first.edges.relationships[0], directed, LOG_BAYES_FACTOR)
        self.blocks = list(self.pairs.blocks())

    def weigh(self, block: Block) -> Weighed:
        parts, notes = zip(*(part.look_up(self.pairs, block) for part in self._parts), strict=True)
        note = np.min(notes, axis=0)
        note[np.any(np.equal(notes, CLIPPED), axis=0)] = CLIPPED
        return Weighed(np.sum(parts, axis=0), self.pairs.cells(block) & (note != UNTESTED), note, parts=parts)


def _ids(parts: Sequence[Evidence], end: str) -> list[str]:
    return list(dict.fromkeys(part.pairs.nodes[at] for part in parts for at in np.unique(getattr(part.pairs, end))))


def _lookup(part: Evidence, nodes: list[str], context: Context) -> "_Computed | _Held":
    state = part.prepared.plan.state if isinstance(part, Scored) else None
    if isinstance(state, Weigher) and part.pairs.layout == "triangle":
        return _Computed(state, positions(nodes, part.pairs.nodes))
    return _Held(part, positions(part.pairs.nodes, nodes), len(nodes), context)


class _Computed(NamedTuple):
    """Correlations within one table, which can be had for any pair on demand."""

    weigher: Weigher
    own_node: np.ndarray

    def look_up(self, pairs: Pairs, block: Block) -> tuple[np.ndarray, np.ndarray]:
        one, other = (self.own_node[end] for end in ends_in(pairs, block))
        scores = self.weigher.weigh(one.clip(0), other.clip(0))
        tested = (one >= 0) & (other >= 0)
        note = np.int8(0) if scores.note is None else scores.note * np.int8(MISSING)
        return np.where(tested, scores.score, 0), np.where(tested, note, np.int8(UNTESTED))


class _Held:
    """Any other evidence, scored once and held."""

    def __init__(self, part: Evidence, position: np.ndarray, nodes: int, context: Context) -> None:
        context.require_memory(80.0 * len(part.pairs), f"Adding {part.name} to other evidence", "Score fewer sources.")

        def rows(block: Block) -> list[np.ndarray]:
            weighed = part.weigh(block)
            ends = [position[end] for end in ends_in(part.pairs, block)]
            columns = (*ends, weighed.log_bf, np.int8(0) if weighed.note is None else weighed.note)
            return [np.broadcast_to(column, block.shape)[weighed.live] for column in columns]

        found = context.map(rows, part.blocks, "Weighing")
        source, target, log_bf, note = map(np.concatenate, zip(*found, strict=True))
        self.index = PairIndex(source, target, nodes, part.edges.directed)
        if len(self.index) < len(source):
            raise EdgewiseError(
                f"{part.name} has several rows for a pair, so it cannot be added to other evidence pair by pair. "
                "Score it with one row for each pair, or give it alone."
            )
        entry = self.index.find(source, target) + 1
        self.log_bf, self.note = np.zeros(len(entry) + 1), np.full(len(entry) + 1, UNTESTED, np.int8)
        self.log_bf[entry], self.note[entry] = log_bf, note

    def look_up(self, pairs: Pairs, block: Block) -> tuple[np.ndarray, np.ndarray]:
        entries = self.index.in_block(pairs, block)
        return self.log_bf[entries], self.note[entries]
