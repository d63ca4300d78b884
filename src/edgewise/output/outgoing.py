"""What a writer is handed: the rows of some runs or of a table, and the same rows seen as a network."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.arrow import plain_text
from edgewise.data.ids import free_name
from edgewise.errors import EdgewiseError, some
from edgewise.runs.conversion import annotated
from edgewise.runs.run import Run

MOST_SORTED = 10_000_000
ENDS = ["source", "target"]
_ROWS_AT_A_TIME = 1 << 18
_EDGES_AT_A_TIME = 1 << 15  # Their text stays in the processor's cache.


@dataclass(frozen=True)
class Outgoing:
    """Iterating yields at least one Arrow table, all with the same columns. Network formats use the other members."""

    runs: Sequence[Run]
    table: pa.Table | None
    """Rows that may have come from the runs. With none, the rows are each run's edges, best first."""
    annotations: Callable[[], pa.Table | None]
    isolated: bool | None
    threads: int | None

    def __iter__(self) -> Iterator[pa.Table]:
        if self.table is not None:
            return _pieces(self.table, _ROWS_AT_A_TIME)
        if len(self.runs) == 1:
            return _best_first(self.runs[0])
        schema = _common_schema([_with_run(run.with_ids(run.strongest(0)), run).schema for run in self.runs])
        return (_conformed(_with_run(table, run), schema) for run in self.runs for table in _best_first(run))

    @property
    def count(self) -> int:
        return sum(map(len, self.runs)) if self.table is None else len(self.table)

    @property
    def name(self) -> str:
        return ", ".join(run.name for run in self.runs) or "edgewise"

    @property
    def directed(self) -> bool:
        """Whether any edge has a direction. If only some do, `edges` adds the column `directed`."""
        return not self.runs or any(run.directed for run in self.runs)

    @cached_property
    def nodes(self) -> pa.Table:
        """`id`, and the workspace's annotations."""
        if self.table is None:
            ids = [node for run in self.runs for node in _listed_nodes(run, self.isolated)]
        else:
            ids = [node for end in text_ends(self.table).select(ENDS) for node in pc.unique(end).to_pylist()]
        return annotated(list(dict.fromkeys(ids)), self.annotations())

    def named_nodes(self) -> pa.Table:
        """The nodes with the id under `name`, which Cytoscape shows."""
        return renamed(plain_text(self.nodes), "name").rename_columns({"id": "name"})

    def edges(self) -> Iterator[pa.Table]:
        """The rows with `run`, `relationship` and `interaction`, which is Cytoscape's word for an edge's type."""
        undirected = pa.array([run.name for run in self.runs if not run.directed], pa.string())
        for table in (piece for rows in self for piece in _pieces(rows, _EDGES_AT_A_TIME)):
            table = plain_text(_with_run(table, self.runs[0]) if len(self.runs) == 1 else table)
            if "interaction" not in table.column_names:
                table = table.append_column("interaction", interaction(table))
            elif is_text(table["interaction"].type):
                table = table.set_column(table.column_names.index("interaction"), "interaction", interaction(table))
            if self.directed and len(undirected) and "directed" not in table.column_names:
                table = table.append_column("directed", pc.invert(pc.is_in(table["run"].cast(pa.string()), undirected)))
            yield table


def interaction(table: pa.Table) -> pa.ChunkedArray:
    """Each edge's type as text: the one that it was imported with, else its relationship."""
    known = [table[name].cast(pa.string()) for name in ("interaction", "relationship") if name in table.column_names]
    return pc.coalesce(*known, pa.repeat("LINKED_TO", len(table)))


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def renamed(table: pa.Table, reserved: str) -> pa.Table:
    """The table with no column of a name that a format keeps for itself."""
    names = table.column_names
    return table.rename_columns([free_name(name, names) if name == reserved else name for name in names])


def text_ends(table: pa.Table) -> pa.Table:
    """A table of edges with its two ends as text. Any other table is refused."""
    names = table.column_names
    if any(names.count(end) != 1 or table[end].null_count for end in ENDS):
        raise EdgewiseError(
            f"A network file needs a source and a target in every row, and the columns are {some(names, 12)}. "
            "Name the two ends source and target, or write a .tsv, .csv, .xlsx or .parquet file."
        )
    return table.cast(pa.schema(one.with_type(pa.string()) if one.name in ENDS else one for one in table.schema))


def cannot_hold(format: str, text: str, what: str) -> EdgewiseError:
    return EdgewiseError(f"{format} cannot hold {text[:60]!r}, which has {what}. Write a .parquet or .tsv file.")


def _pieces(table: pa.Table | pa.Array, rows: int) -> Iterator[Any]:
    return (table.slice(start, rows) for start in range(0, len(table) or 1, rows))


def _listed_nodes(run: Run, isolated: bool | None) -> list[str]:
    listed = np.full(len(run.nodes), run.complete if isolated is None else isolated)
    for batch in () if listed.all() else run.batches(ENDS):
        listed[np.asarray(batch["source"])] = listed[np.asarray(batch["target"])] = True
    return run.node_table["id"].filter(listed).to_pylist()


def _best_first(run: Run) -> Iterator[pa.Table]:
    if len(run) > MOST_SORTED:
        return map(run.with_ids, run.batches())
    edges = run.edges().combine_chunks()
    return (run.with_ids(edges.take(rows)) for rows in _pieces(pa.array(run.best_first(edges)), _ROWS_AT_A_TIME))


def _with_run(table: pa.Table, run: Run) -> pa.Table:
    for position, name, text in [(2, "run", run.name), (3, "relationship", run.record.edges.relationships[0])]:
        if name not in table.column_names:
            table = table.add_column(position, name, pa.repeat(text, len(table)))
    return table


def _common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column of any run. One that holds numbers in one run and text in another becomes text."""
    kinds = dict.fromkeys([*ENDS, "run", "relationship"], pa.string())
    for column in (column for schema in schemas for column in schema):
        kind = pa.string() if pa.types.is_dictionary(column.type) else column.type
        if (earlier := kinds.setdefault(column.name, kind)) != kind:
            kinds[column.name] = pa.float64() if is_number(earlier) and is_number(kind) else pa.string()
    return pa.schema(kinds)


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = [table[name] if name in table.column_names else pa.nulls(len(table)) for name in schema.names]
    return pa.table(columns, schema.names).cast(schema, safe=False)
