"""KGLite snapshots of some runs, which are kept in the workspace.

The first query gets only the relationship types and properties that it can touch, which load in a fraction of the time.
A later query that needs more gets everything, so the same runs are loaded at most twice. Nodes are keyed by their
positions, which loads faster than text. Every property is stored under a prefix, which `dialect` puts into queries.
"""

import hashlib
import json
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import kglite
import numpy as np
import pandas as pd
import pyarrow as pa

from edgewise.errors import EdgewiseError
from edgewise.files import atomic
from edgewise.graph import model
from edgewise.graph.cypher import quoted
from edgewise.graph.dialect.kinds import NODE, RELATIONSHIP, Schema, of_column
from edgewise.graph.dialect.writing import PREFIX
from edgewise.runs import annotations
from edgewise.runs.run import Run
from edgewise.runs.store import Store
from edgewise.runtime.memory import require_memory
from edgewise.runtime.progress import Progress
from edgewise.version import __version__

Part = dict[str, list[str]]
"""Some relationship types, each with some of its properties."""

MOST_EDGES = 20_000_000
_SNAPSHOTS_KEPT, _LAYOUT = 3, 5
_BYTES_TO_BUILD_AN_EDGE, _BYTES_FOR_EACH_PROPERTY = 340, 60
_SMALLER = "Name fewer runs with --run, make smaller ones with `filter`, or use Neo4j."
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
_ENDS = ["source", "target"]


class Snapshots:
    def __init__(self, store: Store, runs: Sequence[Run], progress: Progress) -> None:
        self.store, self.runs, self.progress, self.edges = store, runs, progress, sum(map(len, runs))
        if not runs:
            raise EdgewiseError(f"{store.path} holds no runs. Make one with `edgewise score`, or check --workspace.")
        if self.edges > MOST_EDGES:
            raise EdgewiseError(
                f"These runs have {self.edges:,} edges, and the embedded graph holds up to {MOST_EDGES:,}. {_SMALLER}"
            )
        self.run_names = [node.name for node in model.provenance_of(runs).runs]
        lineages = [[(one.name, one.fingerprint, one.record.created) for one in run.lineage()] for run in runs]
        self._index = store.path / "graph" / f"{_digest(__version__, _LAYOUT, annotations.stamp(store), lineages)}.json"
        self._open: dict[Path, kglite.KnowledgeGraph] = {}
        try:
            self.schema, self._part = json.loads(self._index.read_bytes())
        except (OSError, ValueError):
            self.schema, self._part = self._tables.schema(), None

    @cached_property
    def _tables(self) -> "Tables":
        return Tables(self.runs, annotations.stored(self.store))

    def graph(self, wanted: Part, only: str | None) -> kglite.KnowledgeGraph:
        """One that holds at least this part. With `only`, it has no relationships but that run's edges."""
        part = wanted if self._part is None else self._part
        if not all(kind in part and set(names) <= set(part[kind]) for kind, names in wanted.items()):
            part = {kind: list(names) for kind, names in self.schema[RELATIONSHIP].items()}
        path = self._index.with_suffix(f".{_digest(part, only)}.kgl")
        if path not in self._open:
            # The others' memory is freed first, but a query within one run leaves the graph of all runs open.
            general = self._index.with_suffix(f".{_digest(part, None)}.kgl")
            self._part, self._open = part, {file: graph for file, graph in self._open.items() if file == general}
            try:
                self._open[path] = kglite.load(str(path))
            except (OSError, ValueError, kglite.KgError):
                self._open[path] = self._tables.build(part, only, self.progress)
                with suppress(OSError, kglite.FileIoError):  # A workspace that cannot be written can still be queried.
                    self._save(path)
            self._open[path].read_only(True)
        return self._open[path]

    def _save(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        for pattern in ("*.kgl", "*.json"):
            for old in sorted(path.parent.glob(pattern), key=lambda file: file.stat().st_mtime)[: 1 - _SNAPSHOTS_KEPT]:
                old.unlink(missing_ok=True)
        with atomic(path) as draft, warnings.catch_warnings(action="ignore", category=kglite.MappedFallbackWarning):
            self._open[path].save(str(draft), fsync=False)
        with atomic(self._index) as draft:
            draft.write_text(json.dumps([self.schema, self._part]))


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


class Tables:
    """The nodes of some runs and the links of their provenance, as tables. The edges are read as they are needed."""

    def __init__(self, runs: Sequence[Run], annotations: pa.Table) -> None:
        measures, provenance = model.measured(runs), model.provenance_of(runs)
        self.runs, self.ids = runs, pd.Index(model.entity_ids(runs, measures), dtype=object)
        row = pd.Index(annotations["id"].to_pylist(), dtype=object).get_indexer(self.ids)
        entities = annotations.take(pa.array(row, mask=row < 0)).set_column(0, "id", pa.array(self.ids, pa.string()))
        nodes = {
            "Entity": entities,
            "Run": pa.Table.from_pylist([node.properties for node in provenance.runs]),
            "Dataset": pa.Table.from_pylist(provenance.datasets),
        }
        self.nodes = {label: _properties(table) for label, table in nodes.items() if len(table)}
        self.nodes["Run"]["created"] = nodes["Run"]["created"].cast(pa.timestamp("us"))  # KGLite stores no zone.
        links = [
            (("DERIVED_FROM", "Run", "Run"), pa.Table.from_pylist(provenance.derived_from)),
            (("USED", "Run", "Dataset"), pa.Table.from_pylist(provenance.used)),
        ]
        for position, dataset in enumerate(provenance.datasets):
            targets = self.ids.get_indexer(measures.get(dataset["sha256"], []))
            links += [(("MEASURES", "Dataset", "Entity"), pa.table([np.full(len(targets), position), targets], _ENDS))]
        self.links = [(key, table) for key, table in links if len(table)]

    def schema(self) -> Schema:
        schema: Schema = {NODE: {}, RELATIONSHIP: {}}

        def add(element: str, label: str, columns: dict[str, Any]) -> None:
            known = schema[element].setdefault(label, {})
            for name, column in columns.items():
                known[name] = sorted({*known.get(name, ()), *of_column(column).marks})

        for label, columns in self.nodes.items():
            add(NODE, label, columns)
        for (kind, *_), table in self.links:
            add(RELATIONSHIP, kind, _properties(table.drop_columns(_ENDS)))
        for run in self.runs:
            for kind, edges in model.typed_edges(run, set(run.columns) - set(_ENDS)):
                add(RELATIONSHIP, kind, _properties(edges) | {"run": pa.array([run.name])})
        return schema

    def _relationships(self, part: Part, only: str | None) -> Iterator[tuple[tuple[str, str, str], dict[str, Any]]]:
        """Batches of columns, each after its type and the labels of its ends."""
        yield from ((key, _properties(table)) for key, table in self.links if only is None)
        for run in self.runs:
            if only in (None, run.name) and (kinds := part.keys() & run.record.edges.relationships):
                position, wanted = self.ids.get_indexer(run.nodes), {name for kind in kinds for name in part[kind]}
                for kind, edges in model.typed_edges(run, {*_ENDS, *wanted}):
                    columns = _properties(edges.drop_columns(_ENDS)) | {end: position[edges[end]] for end in _ENDS}
                    named = {"run": pa.repeat(run.name, len(edges))} if "run" in wanted else {}
                    yield (kind, "Entity", "Entity"), columns | named

    def build(self, part: Part, only: str | None, progress: Progress) -> kglite.KnowledgeGraph:
        """Every node, and a part of the relationships."""
        by_type, edges, size = defaultdict(list), 0, 0
        for key, columns in self._relationships(part, only):
            if key[0] in part:
                properties = {PREFIX + name: columns[name] for name in part[key[0]] if name in columns}
                by_type[key].append(table := pa.table({end: columns[end] for end in _ENDS} | properties))
                edges += len(table)
                size += len(table) * (_BYTES_TO_BUILD_AN_EDGE + _BYTES_FOR_EACH_PROPERTY * len(properties))
        require_memory(size, "The embedded graph", _SMALLER)
        if edges > MOST_EDGES // 10:
            progress.say(f"Building the embedded graph of {edges:,} edges. Later queries reuse it.")
        graph = kglite.KnowledgeGraph()
        for label, columns in self.nodes.items():
            rows = pa.table({PREFIX + name: column for name, column in columns.items()})
            graph.add_nodes(_frame(rows.append_column("id", pa.array(np.arange(len(rows))))), label, "id")
        if "Entity" in self.nodes:
            graph.create_index("Entity", f"{PREFIX}id")
        while by_type:  # A second load of a type would merge into the first, so each type is loaded in one call.
            _add_relationships(graph, *by_type.popitem())
        return graph


def _properties(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return {name: model.property_values(table[name]) for name in table.column_names}


def _frame(table: pa.Table) -> pd.DataFrame:
    gapped = any(column.null_count and column.type in _NULLABLE for column in table.columns)
    return table.to_pandas(types_mapper=_NULLABLE.get if gapped else None, split_blocks=True)


def _add_relationships(graph: kglite.KnowledgeGraph, key: tuple[str, str, str], tables: list[pa.Table]) -> None:
    """A loaded column has one type. Where runs differ, each type is loaded under a name of its own, and then moved."""
    kind, source, target = key
    first_type: dict[str, pa.DataType] = {}
    aside: dict[tuple[str, pa.DataType], str] = {}
    for index, table in enumerate(tables):
        names = [
            field.name
            if first_type.setdefault(field.name, field.type) == field.type
            else aside.setdefault((field.name, field.type), f"aside{len(aside)}")
            for field in table.schema
        ]
        tables[index] = table.rename_columns(names)
    rows = _frame(pa.concat_tables(tables, promote_options="default"))
    tables.clear()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Repeated rows are meant.
        report = graph.add_relationships(rows, kind, source, "source", target, "target")
    if (report["connections_created"], report["stubs_vivified"]) != (len(rows), 0):
        raise RuntimeError(f"KGLite did not load the {len(rows)} {kind} relationships as given: {report}")
    for (name, _), spare in aside.items():
        moved = f"SET r.{quoted(name)} = r.{spare} REMOVE r.{spare}"
        graph.cypher(f"MATCH ()-[r:{quoted(kind)}]->() WHERE r.{spare} IS NOT NULL {moved}", timeout_ms=0)
