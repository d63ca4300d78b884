"""The graph model: which nodes and relationships stand for some runs. docs/graph.md describes it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from edgewise.output.objects import plain_text
from edgewise.workspace.run import Run

KEYS = {"Entity": "id", "Run": "name", "Dataset": "sha256"}


@dataclass(frozen=True)
class Links:
    """Relationships of one type. The rows have `source` and `target`, the keys of their ends, and properties."""

    type: str
    source_label: str
    target_label: str
    rows: pa.Table


def with_ancestors(runs: Sequence[Run]) -> list[Run]:
    return list({ancestor.name: ancestor for run in runs for ancestor in run.lineage()}.values())


def run_properties(run: Run) -> dict[str, Any]:
    record = run.record
    facts = record.model_dump(include={"fingerprint", "scorer", "version", "pairs", "kept", "created", "rule"})
    return {"name": run.name, **facts, "parameters": json.dumps(record.parameters), "directed": run.directed}


def nodes(runs: Sequence[Run]) -> dict[str, pa.Table]:
    """The nodes of each label."""
    every = with_ancestors(runs)
    datasets = {one.sha256: (run, one) for run in every for one in run.record.datasets}
    ids = dict.fromkeys(node for run in runs for node in run.nodes)
    ids |= dict.fromkeys(node for run, one in datasets.values() for node in run.contents.measures(one))
    return {
        "Entity": pa.table({"id": pa.array(list(ids), pa.string())}),
        "Run": pa.Table.from_pylist([run_properties(run) for run in every]),
        "Dataset": pa.Table.from_pylist(
            [one.model_dump(include={"sha256", "name", "rows", "columns"}) for _, one in datasets.values()]
        ),
    }


def provenance_links(runs: Sequence[Run]) -> Iterator[Links]:
    rows: dict[tuple[str, str, str], list[dict[str, str]]] = defaultdict(list)
    measured = {}
    for run in with_ancestors(runs):
        for one in run.record.datasets:
            rows["USED", "Run", "Dataset"].append({"source": run.name, "target": one.sha256, "role": one.role})
            measured[one.sha256] = run.contents.measures(one)
        for role, parent in run.parents:
            rows["DERIVED_FROM", "Run", "Run"].append({"source": run.name, "target": parent.name, "role": role})
    for checksum, ids in measured.items():
        rows["MEASURES", "Dataset", "Entity"] += [{"source": checksum, "target": node} for node in ids]
    return (Links(*kind, pa.Table.from_pylist(found)) for kind, found in rows.items() if found)


def edge_links(run: Run) -> Iterator[Links]:
    for batch in run.batches():
        edges = plain_text(run.with_ids(batch)).append_column("run", pa.repeat(run.name, len(batch)))
        for kind in run.record.edges.relationships:
            several = "relationship" in edges.column_names
            rows = edges.filter(pc.field("relationship") == kind).drop_columns("relationship") if several else edges
            if len(rows):
                yield Links(kind, "Entity", "Entity", rows)
