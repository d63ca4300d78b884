"""What the databases say of the candidates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgewise import Run
from edgewise.plugin import Context, EdgewiseError, Pairs, asserted_edges, some
from edgewise.plugin.networks import PairIndex, asserted_ends, file_facts, is_directed, match_nodes
from edgewise_priors.evidence import Evidence
from edgewise_priors.structure import profile_cosines


@dataclass(frozen=True)
class Knowledge:
    names: list[str]
    index: PairIndex
    values: np.ndarray
    """A column for each database, with NaN where it lacks the pair, and then perhaps one for the cosines of each one's
    profiles. Row 0 is any pair that is in none, and row 1 + e is entry e."""
    offered: int
    """The databases' pairs among the nodes. `index` has only those that are candidates."""

    @property
    def listed(self) -> np.ndarray:
        return ~np.isnan(self.values[:, : len(self.names)]).all(axis=1)

    @property
    def columns(self) -> list[str]:
        return [*self.names, *(f"neighbours in {name}" for name in self.names)][: self.values.shape[1]]

    def with_cosines(self, runs: list[Run], values: list[np.ndarray], pairs: Pairs, context: Context) -> "Knowledge":
        """For undirected candidates."""
        rows: list[Any] = [(*self.index.ends, column) for column in self.values[1:].T]
        rows += [profile_cosines(run, value, pairs.nodes, context) for run, value in zip(runs, values, strict=True)]
        return replace(_merged(self.names, rows, pairs, directed=False), offered=self.offered)

    def rows_of(self, other: PairIndex) -> np.ndarray:
        """The row here of each row of another index."""
        return np.append(0, 1 + self.index.find(*other.ends))


def gather(
    networks: list[Run], values: list[np.ndarray], evidence: Evidence, directed: bool | None, context: Context
) -> Knowledge:
    """Merge each database's repeats of a pair by their best value. `values` has one for each of its edges."""
    nodes, one_way = evidence.pairs.nodes, evidence.edges.directed
    names, rows = [], []
    for run, value in zip(networks, values, strict=True):
        names.append(file_facts(run)["name"])
        position = match_nodes(run.nodes, names[-1], nodes, evidence.name, context.note)
        source, target = position[asserted_ends(run)]
        usable = (source >= 0) & (target >= 0)
        source, target, value = source[usable], target[usable], value[usable]
        if one_way and not (is_directed(run, True) if directed is None else directed):
            context.note(f"{names[-1]} is taken as undirected: an edge supports both directions.")
            source, target, value = np.append(source, target), np.append(target, source), np.tile(value, 2)
        elif one_way:
            context.note(f"{names[-1]} is taken as directed: an edge supports only its own direction.")
        rows.append((source, target, value))
    knowledge = _merged(names, rows, evidence.pairs, one_way)
    if not len(knowledge.index):
        raise EdgewiseError(
            f"No edge of {some(names)} is among the pairs that {evidence.name} tested, so there is no prior to give. "
            "Give a network that covers those pairs" + (", or pass --no-directed." if one_way else ".")
        )
    return knowledge


def _merged(names: list[str], rows: list[Any], pairs: Pairs, directed: bool) -> Knowledge:
    """From the sources, targets and values of each column."""
    source, target = (np.concatenate([row[end] for row in rows]) for end in (0, 1))
    source, target = (index := PairIndex(source, target, len(pairs.nodes), directed)).ends
    if pairs.layout == "listed":
        among = PairIndex(pairs.sources, pairs.targets, len(pairs.nodes), directed).find(source, target) >= 0
    else:
        starts, ends = np.zeros((2, len(pairs.nodes)), bool)
        starts[pairs.sources] = ends[pairs.targets] = True
        among = starts[source] & ends[target]
        among = (among if directed else among | (starts[target] & ends[source])) & (source != target)
    index.keys = index.keys[among]
    return Knowledge(names, index, np.column_stack([np.append(np.nan, index.best(*row)) for row in rows]), len(source))


def strengths(run: Run) -> np.ndarray:
    """For each edge, a number that is higher for more confidence. An edge without a score has the lowest."""
    ranks = run.rank(asserted_edges(run, [run.record.edges.rank_by]))
    finite = ranks[np.isfinite(ranks)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    return np.nan_to_num(ranks, nan=low, neginf=low, posinf=high)
