"""Reading CX2, the exchange format of Cytoscape and NDEx."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from edgewise.contract.reading import Reading
from edgewise.data.ids import as_text
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError
from edgewise.inputs.networks.graph_file import cells_by_name, edge_table
from edgewise.inputs.text.files import explained, opened_text, unreadable

Aspects = dict[str, list[Any]]


def read_cx2(path: Path, reading: Reading) -> Table:
    with explained(path, "CX2", ValueError), opened_text(path, "CX2") as file:
        document = from_json(file.read())
    if not (isinstance(document, list) and document and isinstance(document[0], dict) and "CXVersion" in document[0]):
        raise EdgewiseError(
            f"{path} does not start with a CXVersion, so it is not CX2 (the older CX, perhaps). "
            "Export the network from Cytoscape or NDEx as CX2."
        )
    try:
        aspects: Aspects = defaultdict(list)
        for name, elements in (fragment for block in document[1:] for fragment in block.items()):
            aspects[name] += elements  # An aspect may come in several fragments.
        failures = [status.get("error") for status in aspects["status"] if status.get("success") is False]
        nodes, attributes = _attributes(aspects, "nodes"), _attributes(aspects, "edges")
        keys = [node["id"] for node in aspects["nodes"]]
        labels = [*(nodes[name] for name in ("name", "represents") if name in nodes), keys]
        names = {int(own[-1]): next(filter(None, as_text(own))) for own in zip(*labels, strict=True)}
        ends = [int(edge["s"]) for edge in aspects["edges"]], [int(edge["t"]) for edge in aspects["edges"]]
        directed = next((one["directed"] for one in aspects["networkAttributes"] if "directed" in one), None)
    except KeyError as error:
        raise unreadable(path, "CX2", f"a node or an edge lacks its {error}") from None
    except (TypeError, AttributeError, ValueError) as error:
        raise unreadable(path, "CX2", f"an aspect has the wrong form ({error})") from None
    if failures:
        raise unreadable(path, "CX2", f"its writer reported a failure ({failures[0]})")
    table = edge_table(path, reading, names=names, ends=ends, attributes=attributes, node_attributes=nodes)
    if isinstance(directed, bool):
        table.facts["directed"] = directed
    return table


def _attributes(aspects: Aspects, aspect: str) -> dict[str, list[Any]]:
    """Each element's attributes under their full names, with the declared defaults, and lists as JSON."""
    declared = {name: one for block in aspects["attributeDeclarations"] for name, one in block.get(aspect, {}).items()}
    columns = cells_by_name([element.get("v") or {} for element in aspects[aspect]])
    blank = [None] * len(aspects[aspect])
    for name, one in declared.items():
        if one.get("a", name) != name and one["a"] in columns:
            both = zip(columns.pop(one["a"]), columns.get(name, blank), strict=True)
            columns[name] = [cell if short is None else short for short, cell in both]
        if "v" in one:
            columns[name] = [one["v"] if cell is None else cell for cell in columns.get(name, blank)]
    for name, cells in columns.items():
        if {list, dict} & set(map(type, cells)):
            columns[name] = [json.dumps(cell) if isinstance(cell, list | dict) else cell for cell in cells]
    return columns
