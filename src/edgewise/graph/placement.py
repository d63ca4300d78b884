"""Which of a server's nodes a run's edges go between."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.data.ids import cell_text
from edgewise.errors import EdgewiseError, counted, some
from edgewise.graph.connection import Connection
from edgewise.graph.model import OWN
from edgewise.runs.run import Run
from edgewise.runs.views import ends_of

ENTITIES = [["Entity", "id"]] * 2


def ends_named(onto: Sequence[str]) -> list[list[str]]:
    """The label and property of the sources, and of the targets."""
    found = [re.fullmatch(r"([\w .:-]+)\.([\w :-]+)", one) for one in onto]
    if len(onto) > 2 or not all(found):
        raise EdgewiseError(
            "--onto takes LABEL.PROPERTY, such as Gene.symbol: once, or for the sources and the targets."
        )
    return [list(one.groups()) for one in (found * 2)[:2] if one]


def spellings(ids: Sequence[str]) -> list[Any]:
    """The values that a property may hold for these ids. Other people's graphs keep Entrez ids as integers."""
    return [*ids, *(int(one) for one in ids if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", one))]


@dataclass
class Placement:
    nodes: list[list[Any]]
    """The elementId of each, with a property and its value, since the server gives a deleted node's id to another."""
    sources: np.ndarray
    targets: np.ndarray
    """For each node of the run, its position in `nodes` at that end of an edge, or -1."""
    either_way: bool = False
    """Whether the two ends may change places, as an undirected edge's may."""
    unplaced: pa.Table | None = None
    """The edges that lack a node at either end, with their rows."""
    note: str = ""

    def ends(self, edges: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        source, target = ends_of(edges)
        ends = self.sources[source], self.targets[target]
        if not self.either_way:
            return ends
        fits = np.minimum(*ends) >= 0
        return np.where(fits, ends[0], self.targets[source]), np.where(fits, ends[1], self.sources[target])


def _matches(connection: Connection, run: Run, label: str, key: str) -> dict[str, list[list[Any]]]:
    """The nodes of this label that have each of the run's ids under this key."""
    found, ids, its = defaultdict(list), spellings(run.nodes), f"n.`{key}`"
    cypher = f"MATCH (n:`{label}`) WHERE {its} IN $ids RETURN elementId(n), {its}"
    for rows in connection.in_parts("look-up", ids, 500_000, lambda ids: connection.rows(cypher, ids=ids)):
        for element, value in rows:
            found[cell_text(value)].append([element, key, value])
    if not found:
        # Without an order, the examples would depend on which ids of deleted nodes the server has used again.
        held = connection.rows(f"MATCH (n:`{label}`) WHERE {its} IS NOT NULL RETURN {its} AS x ORDER BY x LIMIT 3")
        theirs = f"The server's are such as {some(row[0] for row in held)}" if held else "No such node has one"
        raise EdgewiseError(
            f"No {label} node's {key} is an id of {run.name} ({some(run.nodes, 3)}). {theirs}. Check --onto, or "
            "rename the ids with `edgewise import RUN --id-map FILE`."
        )
    return found


def onto_nodes(connection: Connection, run: Run, onto: list[list[str]]) -> Placement:
    """Among the nodes that are there. An id that several of them have could mean any, and is matched with none."""
    nodes: list[list[Any]] = []
    sides, repeated = {}, set()
    for label, key in dict.fromkeys(map(tuple, onto)):
        found = _matches(connection, run, label, key)
        repeated |= {name for name, matches in found.items() if len(matches) > 1}
        sides[label, key] = side = np.full(len(run.nodes), -1)
        for position, name in enumerate(run.nodes):
            if len(found.get(name, ())) == 1:
                side[position] = len(nodes)
                nodes += found[name]
    sources, targets = (sides[label, key] for label, key in onto)
    placement = Placement(nodes, sources, targets, not run.directed and onto[0][0] != onto[1][0])
    lacking = [np.minimum(*placement.ends(edges)) < 0 for edges in run.batches(["source", "target"])]
    if len(rows := np.flatnonzero(np.concatenate([[], *lacking]))):
        placement.unplaced = run.edges().take(rows).append_column(OWN, pa.array(rows))
        source, target = ends_of(placement.unplaced)
        missing = [run.nodes[node] for node in np.union1d(source[sources[source] < 0], target[targets[target] < 0])]
        edges, ids = counted(len(run), "edge"), counted(len(missing), "unmatched id")
        several = f" {counted(len(repeated), 'id')} matched several nodes ({some(sorted(repeated))})."
        placement.note = f"Left out {len(rows):,} of {edges}, for {ids} ({some(missing)}).{several if repeated else ''}"
    return placement
