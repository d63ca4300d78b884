"""The graph model: which nodes and relationships stand for some runs. docs/graph.md describes it."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.errors import EdgewiseError
from edgewise.runs.record import DatasetRecord, ParentRecord, removed_name
from edgewise.runs.run import Run

OWN = "_edgewise"
"""The property that marks what edgewise wrote on a server, and the start of its other bookkeeping properties."""

COMPLETE, LINEAGE_ONLY, REMOVED = "complete", "lineage only", "removed"

DATASET_KEYS = ("sha256", "name", "rows", "columns")
_RUN_FACTS = {"fingerprint", "scorer", "version", "citation", "pairs", "kept", "created", "rule"}


@dataclass(frozen=True)
class RunNode:
    """A run in a graph. Only a complete one has its edges there; the others are ancestors of one that has."""

    name: str
    status: str
    facts: dict[str, Any]
    parents: list[ParentRecord]
    datasets: list[DatasetRecord]

    @classmethod
    def of(cls, run: Run, status: str) -> "RunNode":
        record = run.record
        facts = record.model_dump(include=_RUN_FACTS)
        facts |= {"parameters": json.dumps(record.parameters, ensure_ascii=False), "directed": run.directed}
        return cls(run.name, status, facts, record.parents, record.datasets)

    @property
    def fingerprint(self) -> str:
        return self.facts["fingerprint"]

    @property
    def properties(self) -> dict[str, Any]:
        created = datetime.fromisoformat(self.facts["created"])
        return {"name": self.name, "status": self.status, **self.facts, "created": created}


def ancestors(run: Run) -> list[RunNode]:
    """A run's ancestors without their edges."""
    return [
        RunNode.of(one, REMOVED if one.name.endswith(removed_name("", one.fingerprint)) else LINEAGE_ONLY)
        for one in run.lineage()[1:]
    ]


Node = TypeVar("Node", bound=RunNode)


class Provenance(Generic[Node]):
    """The Run and Dataset nodes, and their links. A link has a role, and the positions of its source and target."""

    def __init__(self, nodes: Sequence[Node], pinned: Collection[int] = (), taken: Collection[str] = ()) -> None:
        """Keep the complete and the pinned runs, and one node for each of their ancestors, under distinct names."""

        def preference(index: int, wanted: str) -> tuple[bool, bool, bool, str]:
            node = nodes[index]
            whole = node.status == COMPLETE
            return not whole, whole and node.name != wanted, node.status == REMOVED, node.name

        kept = [index for index, node in enumerate(nodes) if node.status == COMPLETE or index in pinned]
        self.derived_from, known_as = [], defaultdict(list)
        for position, child in enumerate(kept):  # The list grows as ancestors are found.
            for parent in nodes[child].parents:
                if alike := [index for index, node in enumerate(nodes) if node.fingerprint == parent.fingerprint]:
                    found = min(alike, key=lambda index: preference(index, parent.name))
                    kept += [] if found in kept else [found]
                    self.derived_from.append({"source": position, "target": kept.index(found), "role": parent.role})
                    known_as[found].append(parent.name)
        self.runs, names = [], set(taken)
        for index in kept:
            node = nodes[index]
            if node.status == REMOVED and known_as[index]:
                node = replace(node, name=removed_name(min(known_as[index]), node.fingerprint))
            while node.status != COMPLETE and node.name in names:
                node = replace(node, name=f"{node.name} ({node.fingerprint[:8]})")
            self.runs.append(node)
            names.add(node.name)
        # A file that was read under several names takes the first in the alphabet.
        read = [(position, one) for position, node in enumerate(self.runs) for one in node.datasets]
        last_wins = sorted((one for _, one in read), key=lambda one: (one.name, one.rows, one.columns), reverse=True)
        files = {one.sha256: one for one in last_wins}
        self.datasets = [one.model_dump(include={*DATASET_KEYS}) for one in files.values()]
        self.used = [{"source": at, "target": list(files).index(one.sha256), "role": one.role} for at, one in read]


def provenance_of(runs: Sequence[Run]) -> Provenance[RunNode]:
    return Provenance([*(RunNode.of(run, COMPLETE) for run in runs), *(one for run in runs for one in ancestors(run))])


def measured(runs: Iterable[Run]) -> dict[str, list[str]]:
    """The ids that each dataset behind these runs measures, by its checksum."""
    ids: dict[str, dict[str, None]] = defaultdict(dict)
    for ancestor in {one.fingerprint: one for run in runs for one in run.lineage()}.values():
        for dataset in ancestor.record.datasets:
            ids[dataset.sha256] |= dict.fromkeys(ancestor._contents.measures(dataset))
    return {checksum: list(found) for checksum, found in ids.items()}


def entity_ids(runs: Iterable[Run], measures: dict[str, list[str]]) -> list[str]:
    """Every node that the runs tested or their datasets measure."""
    return list(dict.fromkeys(node for ids in [*(run.nodes for run in runs), *measures.values()] for node in ids))


def check_property_names(names: Iterable[str], origin: str) -> None:
    for name in names:
        if name.startswith(OWN) or "\0" in name:
            raise EdgewiseError(
                f"{origin}: the column {name!r} cannot be a property, whose name may neither start with {OWN} nor "
                "hold a NUL character. Rename the column in the file."
            )


def typed_edges(run: Run, columns: Collection[str]) -> Iterator[tuple[str, pa.Table]]:
    """Some columns of a run's edges, in batches of one type each. The column OWN gives each edge's row in the run."""
    check_property_names(run.columns, f"The run {run.name}")
    start = 0
    for edges in run.batches([name for name in run.columns if name in columns or name == "relationship"]):
        if OWN in columns:
            edges = edges.append_column(OWN, pa.array(np.arange(start, start := start + len(edges))))
        for kind in run.record.edges.relationships:
            several = "relationship" in edges.column_names
            rows = edges.filter(pc.field("relationship") == kind).drop_columns("relationship") if several else edges
            if len(rows):
                yield kind, rows


def property_values(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column as one of the four kinds that both back ends store alike: float, integer, boolean or text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column.cast(pa.float64()))
    if pa.types.is_integer(column.type):
        return column.cast(pa.int64())
    if pa.types.is_nested(column.type):
        texts = [None if value is None else json.dumps(value, default=str) for value in column.to_pylist()]
        return pa.chunked_array([texts], pa.string())
    return column if pa.types.is_boolean(column.type) else column.cast(pa.string())
