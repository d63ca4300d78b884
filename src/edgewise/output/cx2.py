"""Writing CX2, the exchange format of Cytoscape and NDEx."""

import json
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.output.objects import free_name
from edgewise.output.outgoing import Outgoing
from edgewise.output.text import Column, as_bytes, joined, spelt, value_type


def write_cx2(network: Outgoing, path: Path) -> None:
    nodes, tables = network.named_nodes(), map(_without_id, network.edges())
    first = next(tables)
    declarations = {
        "networkAttributes": {"name": {"d": "string"}, "directed": {"d": "boolean"}},
        "nodes": _declared(nodes),
        "edges": _declared(first.drop_columns(["source", "target"])),
    }
    counts = {"attributeDeclarations": 1, "networkAttributes": 1, "nodes": len(nodes), "edges": network.count}
    head = [
        {"CXVersion": "2.0", "hasFragments": False},
        {"metaData": [{"name": name, "elementCount": count} for name, count in counts.items()]},
        {"attributeDeclarations": [declarations]},
        {"networkAttributes": [{"name": network.name, "directed": network.directed}]},
    ]
    ids = nodes["name"].combine_chunks().cast(pa.large_string())

    def with_ends(table: pa.Table) -> tuple[list[str | Column], pa.Table]:
        source, target = (_text(pc.index_in(table[end].cast(ids.type), ids)) for end in ("source", "target"))
        return [',"s":', source, ',"t":', target], table.drop_columns(["source", "target"])

    with pa.output_stream(path, compression="detect") as file:
        file.write(("[" + "".join(f"{json.dumps(aspect)},\n" for aspect in head)).encode())
        _write_aspect(file, "nodes", [([], nodes)])
        _write_aspect(file, "edges", map(with_ends, chain([first], tables)))
        file.write(b'{"status":[{"error":"","success":true}]}]\n')


def _without_id(table: pa.Table) -> pa.Table:
    """CX2 keeps the name "id" for itself."""
    names = table.column_names
    return table.rename_columns([free_name(name, names) if name == "id" else name for name in names])


def _declared(table: pa.Table) -> dict[str, dict[str, str]]:
    return {column.name: {"d": value_type(column.type)} for column in table.schema}


def _write_aspect(file: Any, name: str, pieces: Iterable[tuple[list[str | Column], pa.Table]]) -> None:
    file.write(f'{{"{name}":['.encode())
    written = 0
    for ends, table in pieces:
        if len(table):
            ids = _text(pa.array(np.arange(written, written + len(table))))
            members = [joined(f",{_quoted(one)}:", _text(table[one])) for one in table.column_names]
            values = pc.binary_replace_slice(joined(*members, skip_missing=True), 0, 1, "")  # less the first comma
            lines = as_bytes(joined(',\n{"id":', ids, *ends, ',"v":{', values, "}}"))
            file.write(lines if written else lines[1:])
            written += len(table)
    file.write(b"]},\n")


def _text(column: Column) -> Column:
    return spelt(column, _quoted, infinity=repr(sys.float_info.max))  # JSON has no infinity


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
