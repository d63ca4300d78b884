"""What the embedded graph and Neo4j have in common: one method, and the shape of its answer."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import pandas as pd

from edgewise.data.ids import free_name
from edgewise.errors import unknown
from edgewise.graph.cypher import Query

CANNOT_WRITE = "A query cannot write. Add runs with `score` or `import`, and remove them with `rm`."

T = TypeVar("T")
Gather = Callable[[Sequence[str], Iterable[Sequence[Any]]], T]
"""Makes the answer of its columns' names and its rows, as these arrive."""


@dataclass(frozen=True)
class Question:
    query: Query
    parameters: Mapping[str, Any]
    runs: Sequence[str] = ()
    """The runs to answer over. If there are none, all."""
    gigabytes: float | None = None
    expects_many_rows: bool = False

    def absent(self, runs: Collection[str], types: Collection[str]) -> list[str]:
        """A note for each run and relationship type that the query names and the graph lacks."""
        lacking = [("run", name, runs) for name in self.query.runs_named(self.parameters) if name not in runs][:5]
        lacking += [("relationship type", name, types) for name in self.query.types() if name not in types][:5]
        return [str(unknown(f"{kind} in the graph named", name, sorted(known))) for kind, name, known in lacking]


class Graph(Protocol):
    def ask(self, question: Question, gather: Gather[T]) -> tuple[T, list[str]]:
        """The answer, and notes on it.

        A node comes back as a dict of its properties, a relationship as `edge` makes it, and a path as a list in
        which the two take turns.
        """


def edge(source: Any, target: Any, relationship: str, properties: Mapping[str, Any]) -> dict[str, Any]:
    """A property that has the name of one of the three gets an underscore."""
    own = {"source": source, "target": target, "relationship": relationship}
    return own | {free_name(key, {*own, *properties}) if key in own else key: properties[key] for key in properties}


NODE_KEYS = ("id", "sha256", "identifier", "symbol", "name")


def node_key(properties: Mapping[str, Any], default: Any = None) -> Any:
    """What stands for a node at the end of a relationship."""
    return next((properties[key] for key in NODE_KEYS if properties.get(key) is not None), default)


def path(nodes: Sequence[Any], edges: Sequence[Any]) -> list[Any]:
    return [nodes[0], *(part for step in zip(edges, nodes[1:], strict=True) for part in step)]


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    """pandas makes floats of integers beside a null or a float. Those that it would round stay as they are."""
    frame = pd.DataFrame(rows := list(rows), columns=list(columns))
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype == float and (column.abs() >= 2**53).any():
            values = [row[position] for row in rows]
            if any(isinstance(value, int) for value in values):
                frame.isetitem(position, pd.Series(values, dtype=object))
    return frame
