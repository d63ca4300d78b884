"""Writing edges, or any table, to a file in the format that its extension names."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from edgewise.errors import EdgewiseError, counted
from edgewise.files import atomic, check_folder_exists
from edgewise.output.objects import plain_text
from edgewise.plugin.registry import registry

if TYPE_CHECKING:
    from edgewise.api import Workspace
    from edgewise.workspace.run import Run

MOST_SORTED = 10_000_000
_ROWS_AT_A_TIME = 1 << 18


def export(workspace: Workspace, run: Any, file: Any) -> None:
    """Write a run's edges to a file, best first (past ten million edges, in the order of scoring).

    Parameters
    ----------
    run
        The run's name.
    file
        The file to write. Its extension gives the format: .tsv, .csv (either with .gz) or .parquet.
    """
    run = workspace.run(run)
    write_tables(_edges(run), file)
    workspace.progress.say(f"Wrote {counted(len(run), 'edge')} to {file}.")


def _edges(run: Run) -> Iterator[pa.Table]:
    if len(run) > MOST_SORTED:
        return map(run.with_ids, run.batches())
    edges = run.edges().combine_chunks()
    order = run.best_first(edges)
    starts = range(0, max(len(run), 1), _ROWS_AT_A_TIME)
    return (run.with_ids(edges.take(order[start : start + _ROWS_AT_A_TIME])) for start in starts)


def check_destination(path: Path) -> Any:
    """The writer for this file. Called before a long job, too, so that a slip in the name costs nothing."""
    check_folder_exists(path)
    writer = next(registry().functions_for("export", path), None)
    if writer is None or path.suffix.lower() == ".zip" or path.is_dir():
        known = ", ".join(format.suffixes[0] for format in registry().formats if format.kind == "export")
        raise EdgewiseError(f"Cannot tell which format to write {path} in. End the file's name in one of: {known}.")
    return writer


def write_tables(tables: Iterable[pa.Table], file: str | os.PathLike[str]) -> None:
    path = Path(file).expanduser()
    writer = check_destination(path)
    with atomic(path) as draft:
        writer(tables, draft)


def write_parquet(tables: Iterable[pa.Table], path: Path) -> None:
    rest = map(plain_text, tables)
    first = next(rest)
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], rest):
            writer.write_table(table)
