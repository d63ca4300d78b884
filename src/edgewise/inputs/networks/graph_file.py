"""What the readers of GraphML, SIF and CX2 share: from nodes and edges with attributes to an edge list."""

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from edgewise.contract.reading import Reading
from edgewise.data.ids import free_name
from edgewise.data.missing import MissingCodes
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.networks.edge_list import CYTOSCAPE_COLUMNS, read_plain
from edgewise.inputs.text.frames import FrameSource


class _EdgeSource(FrameSource):
    untyped: Container[str] = ()

    def is_typed(self, column: int) -> bool:
        return self.header[column] not in self.untyped and super().is_typed(column)

    def place(self, row: int, header: bool) -> str:
        return f"edge {row + 1}"


def edge_table(
    path: Path,
    reading: Reading,
    names: Mapping[Any, str],
    ends: tuple[list[Any], list[Any]],
    attributes: Mapping[str, list[Any]],
    node_attributes: Iterable[str] = (),
    untyped: Container[str] = (),
) -> Table:
    """`ends` are keys of `names`, which gives each node's id. An attribute has a cell for each edge, or None."""
    if not ends[0]:
        raise EdgewiseError(f"{path} has no edges. Give a network with at least one.")
    if reading.source_column or reading.target_column:
        raise EdgewiseError(f"{path} says where its edges lead. Leave out --source-column and --target-column.")
    try:
        sources, targets = ([names[key] for key in end] for end in ends)
    except KeyError as error:
        raise EdgewiseError(f"{path}: an edge leads to {error}, which is not among the nodes. Add the node.") from None
    frame = pd.DataFrame({"source": sources, "target": targets, **_own_columns(attributes)}, dtype=object)
    source = _EdgeSource(frame, str(path))
    source.untyped, source.missing = untyped, MissingCodes(source, "network", reading.listed("missing"))
    table = read_plain(source, reading.model_copy(update={"header": True}))
    ids = list(dict.fromkeys(name.strip() for name in names.values()))
    linked = {*table.codes("source")[1], *table.codes("target")[1]}
    table.facts["isolated"] = [name for name in ids if name and name not in linked]
    table.note_count("merged", len(names) - len(ids), "node", "with another of its name")
    if unread := [name for name in node_attributes if name not in (*CYTOSCAPE_COLUMNS, "name")]:
        table.note(f"a run holds no node attributes ({some(unread)}); `edgewise annotate` adds them from a table")
    return table


def cells_by_name(elements: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {name: [element.get(name) for element in elements] for name in dict.fromkeys(chain.from_iterable(elements))}


def _own_columns(attributes: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    """Less the columns that only repeat another or serve a viewer, and with none that could pass for an end."""
    columns = {name: cells for name, cells in attributes.items() if any(cell is not None for cell in cells)}
    if "interaction" in columns and columns["interaction"] == columns.get("relationship"):
        del columns["relationship"]
    if set(columns.get("interaction", ())) == {"LINKED_TO"}:
        del columns["interaction"]
    if "shared name" in columns or "SUID" in columns:
        columns = {name: column for name, column in columns.items() if name not in CYTOSCAPE_COLUMNS}
    ends = {name: free_name(name.strip() + "_", columns) for name in columns if name.strip() in ("source", "target")}
    return {ends.get(name, name): column for name, column in columns.items()}
