"""What the readers of GraphML, SIF and CX2 share: from nodes and edges with attributes to an edge list."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from edgewise.errors import EdgewiseError, counted, some
from edgewise.inputs.delimited import open_bytes
from edgewise.inputs.edge_list import read_plain
from edgewise.inputs.ids import check_no_dates
from edgewise.inputs.options import Reading
from edgewise.inputs.table import Table
from edgewise.inputs.tabular import FrameSource
from edgewise.output.objects import free_name

# Cytoscape's own bookkeeping, which it adds to every network that it saves.
_BOOKKEEPING = ("SUID", "selected", "shared name", "shared interaction")
_COLUMN_TYPES = {"string": "string[pyarrow]", "floating": "float64"}


@contextmanager
def opened(path: Path, format: str) -> Iterator[IO[bytes]]:
    try:
        with open_bytes(path) as file:
            yield file
    except UnicodeError:
        raise EdgewiseError(f"{path} is not UTF-8 or UTF-16 text. Save it with the encoding UTF-8.") from None
    except (OSError, EOFError, zipfile.BadZipFile) as error:
        raise unreadable(path, format, error) from None


def unreadable(path: Path, format: str, problem: object) -> EdgewiseError:
    return EdgewiseError(f"{path} cannot be read as {format}: {problem}. Check that it is a whole {format} file.")


class _EdgeSource(FrameSource):
    def place(self, row: int, header: bool) -> str:
        return f"edge {row + 1}"


def edge_table(
    path: Path,
    reading: Reading,
    *,
    names: Mapping[Any, str],
    ends: tuple[list[Any], list[Any]],
    attributes: pd.DataFrame,
    directed: bool | None,
    node_attributes: Iterable[str] = (),
) -> Table:
    """`ends` are keys of `names`, which gives each node's id. `attributes` has a row for each edge."""
    if not ends[0]:
        raise EdgewiseError(f"{path} has no edges. Give a network with at least one.")
    if reading.source_column or reading.target_column:
        raise EdgewiseError(f"{path} says where its edges lead. Leave out --source-column and --target-column.")
    try:
        sources, targets = ([names[key] for key in end] for end in ends)
    except KeyError as error:
        raise EdgewiseError(f"{path}: an edge leads to {error}, which is not among the nodes. Add the node.") from None
    frame = _own_columns(attributes.dropna(axis=1, how="all"))
    frame.insert(0, "source", sources)
    frame.insert(1, "target", targets)
    kinds = {name: _COLUMN_TYPES.get(pd.api.types.infer_dtype(column), object) for name, column in frame.items()}
    frame = frame.astype(kinds)  # a column of objects is read cell by cell
    table = read_plain(_EdgeSource(frame, str(path)), reading.model_copy(update={"header": True}))
    ids = list(dict.fromkeys(name.strip() for name in names.values()))
    if not reading.keep_dates:
        check_no_dates(ids, table.origin)
    linked = {*table.codes("source")[1], *table.codes("target")[1]}
    table.facts["isolated"] = [name for name in ids if name and name not in linked]
    if directed is not None:
        table.facts["directed"] = directed
    if len(ids) < len(names):
        table.notes.append(f"{path.name}: merged {counted(len(names) - len(ids), 'node')} with another of its name.")
    if unread := [name for name in node_attributes if name not in (*_BOOKKEEPING, "name")]:
        table.notes.append(
            f"{path.name}: a run holds no node attributes ({some(unread)}); `edgewise annotate` adds them from a table."
        )
    return table


def _own_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Less the columns that only repeat another or serve a viewer, and with none that could pass for an end."""
    if {"interaction", "relationship"} <= set(frame.columns) and frame["interaction"].equals(frame["relationship"]):
        frame = frame.drop(columns="relationship")
    if "interaction" in frame.columns and frame["interaction"].eq("LINKED_TO").all():
        frame = frame.drop(columns="interaction")
    if "shared name" in frame.columns or "SUID" in frame.columns:
        frame = frame.drop(columns=list(_BOOKKEEPING), errors="ignore")
    ends = [name for name in frame.columns if name.strip() in ("source", "target")]
    return frame.rename(columns={name: free_name(name.strip() + "_", list(frame.columns)) for name in ends})
