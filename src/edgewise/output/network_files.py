"""Writing GraphML, CX2 and SIF. Lines are built a column at a time, which is many times quicker than row by row."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.arrow import Column, in_one_piece
from edgewise.output.outgoing import ENDS, Outgoing, cannot_hold, interaction, is_number, renamed
from edgewise.runtime.threads import Threads


def _value_type(kind: pa.DataType) -> str:
    """The name that GraphML and CX2 both give to a column's type."""
    if is_number(kind):
        return "long" if pa.types.is_integer(kind) else "double"
    return "boolean" if pa.types.is_boolean(kind) else "string"


def _as_text(column: Column, quote: Callable[[str], str], infinity: str) -> Column:
    """Each cell as text, and null where it is missing. `quote` is called once for each distinct piece of text."""
    if _value_type(column.type) == "string":
        coded = in_one_piece(column.cast(pa.large_string()).dictionary_encode())
        return pa.array(map(quote, coded.dictionary.to_pylist()), pa.large_string()).take(coded.indices)
    if not pa.types.is_floating(column.type):
        return column.cast(pa.large_string())
    column = column.cast(pa.float64())
    text = pc.if_else(pc.is_nan(column), None, column).cast(pa.large_string())
    whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 1e10))
    if pc.any(whole).as_py():  # Strict readers take 1 for an integer.
        text = pc.if_else(whole, _joined(text, ".0"), text)
    return pc.replace_substring(text, "inf", infinity) if pc.any(pc.is_inf(column)).as_py() else text


def _joined(*parts: str | Column) -> Column:
    """Join the parts of each row. A missing part makes the whole row missing."""
    texts = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*texts)


def _if_present(before: str, cells: Column, after: str = "") -> list[str | Column]:
    """Parts of a line that come to nothing where the cell is missing."""
    return [_joined(before, cells, after).fill_null("")] if cells.null_count else [before, cells, after]


def _lines(*parts: str | Column) -> pa.Buffer:
    """The joined parts of all the rows, end to end."""
    lines = in_one_piece(_joined(*parts))
    _, offsets, data = lines.buffers()
    return data[: int(np.frombuffer(offsets, np.int64)[len(lines)])] if len(lines) else pa.py_buffer(b"")


@lru_cache(1 << 16)
def _xml_escaped(text: str) -> str:
    if re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", text):
        raise cannot_hold("GraphML", text, "a control character")
    return escape(text, {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"})


_xml = partial(_as_text, quote=_xml_escaped, infinity="Infinity")  # Both Java and Python read this spelling.


def write_graphml(network: Outgoing, path: Path) -> None:
    nodes, tables = network.named_nodes(), network.edges()
    first = next(tables)
    keys = [
        f'<key id="{owner[0]}{at}" for="{owner}" attr.name="{_xml_escaped(one.name)}" '
        f'attr.type="{_value_type(one.type)}"/>'
        for owner, table in [("node", nodes), ("edge", first.drop_columns(ENDS))]
        for at, one in enumerate(table.schema)
    ]
    head = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        '<key id="g0" for="graph" attr.name="name" attr.type="string"/>',
        *keys,
        f'<graph edgedefault="{"directed" if network.directed else "undirected"}">',
        f'<data key="g0">{_xml_escaped(network.name)}</data>\n',
    ]

    def data(table: pa.Table, prefix: str) -> Iterator[str | Column]:
        for at, column in enumerate(table.columns):
            yield from _if_present(f'<data key="{prefix}{at}">', _xml(column), "</data>")

    def edge_lines(table: pa.Table) -> pa.Buffer:
        ends = ['<edge source="', _xml(table["source"]), '" target="', _xml(table["target"]), '">']
        return _lines(*ends, *data(table.drop_columns(ENDS), "e"), "</edge>\n")

    with pa.output_stream(path, compression="detect") as file:
        file.write("\n".join(head).encode())
        file.write(_lines('<node id="', _xml(nodes["name"]), '">', *data(nodes, "n"), "</node>\n"))
        file.writelines(Threads(network.threads).map(edge_lines, chain([first], tables)))
        file.write(b"</graph>\n</graphml>\n")


_json_quoted = lru_cache(1 << 16)(partial(json.dumps, ensure_ascii=False))
_json = partial(_as_text, quote=_json_quoted, infinity=repr(sys.float_info.max))  # JSON has no infinity.


def write_cx2(network: Outgoing, path: Path) -> None:
    """The exchange format of Cytoscape and NDEx."""
    nodes, tables = network.named_nodes(), (renamed(table, "id") for table in network.edges())
    first, ids = next(tables), nodes["name"].combine_chunks().cast(pa.large_string())
    declarations = {"networkAttributes": {"name": {"d": "string"}, "directed": {"d": "boolean"}}}
    for aspect, table in [("nodes", nodes), ("edges", first.drop_columns(ENDS))]:
        declarations[aspect] = {column.name: {"d": _value_type(column.type)} for column in table.schema}
    counts = {"attributeDeclarations": 1, "networkAttributes": 1, "nodes": len(nodes), "edges": network.count}
    head = [
        {"CXVersion": "2.0", "hasFragments": False},
        {"metaData": [{"name": name, "elementCount": count} for name, count in counts.items()]},
        {"attributeDeclarations": [declarations]},
        {"networkAttributes": [{"name": network.name, "directed": network.directed}]},
    ]

    def edge_lines(numbered: tuple[int, pa.Table]) -> pa.Buffer:
        start, table = numbered
        source, target = (_json(pc.index_in(table[end].cast(ids.type), ids)) for end in ENDS)
        return _cx2_elements(start, table.drop_columns(ENDS), ',"s":', source, ',"t":', target)

    with pa.output_stream(path, compression="detect") as file:
        file.write(("[" + "".join(f"{json.dumps(aspect)},\n" for aspect in head) + '{"nodes":[').encode())
        file.writelines([_cx2_elements(0, nodes), b']},\n{"edges":['])
        file.writelines(Threads(network.threads).map(edge_lines, _with_first_rows(chain([first], tables))))
        file.write(b']},\n{"status":[{"error":"","success":true}]}]\n')


def _with_first_rows(tables: Iterable[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
    start = 0
    for table in tables:
        yield start, table
        start += len(table)


def _cx2_elements(start: int, table: pa.Table, *ends: str | Column) -> pa.Buffer:
    """The elements of an aspect, numbered from `start`. Neither they nor their values open with a comma."""
    ids = _json(pa.array(np.arange(start, start + len(table))))
    members = (_if_present(f",{_json_quoted(name)}:", _json(table[name])) for name in table.column_names)
    values = pc.binary_replace_slice(_joined(*chain(*members)), 0, 1, "")
    lines = _lines(',\n{"id":', ids, *ends, ',"v":{', values, "}}")
    return lines if start else lines[1:]


def _sif_checked(text: str) -> str:
    if re.search(r"[\t\r\n]", text):
        raise cannot_hold("SIF", text, "a tab or a line break")
    return text


def write_sif(network: Outgoing, path: Path) -> None:
    """Cytoscape's simple interaction format, which holds only the two ends and the type of each edge."""
    alone, text = network.nodes["id"], partial(_as_text, quote=_sif_checked, infinity="inf")
    with pa.output_stream(path, compression="detect") as file:
        for table in network.edges():
            file.write(_lines(text(table["source"]), "\t", text(interaction(table)), "\t", text(table["target"]), "\n"))
            for end in ENDS:
                alone = alone.filter(pc.invert(pc.is_in(alone, pc.unique(table[end]).cast(alone.type))))
        # Spaces separate the fields of a file that has no tab at all.
        file.write(_lines(text(alone), "\n" if network.count else "\t\n"))
