"""Reading CX2, the exchange format of Cytoscape and NDEx."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from edgewise.errors import EdgewiseError
from edgewise.inputs.graph_file import edge_table, opened, unreadable
from edgewise.inputs.ids import as_text
from edgewise.inputs.options import Reading
from edgewise.inputs.table import Table

Aspects = dict[str, list[Any]]


def read_cx2(path: Path, reading: Reading) -> Table:
    with opened(path, "CX2") as file:
        try:
            document = json.load(file)
        except (json.JSONDecodeError, RecursionError) as error:
            raise unreadable(path, "CX2", error) from None
    if not (isinstance(document, list) and document and isinstance(document[0], dict) and "CXVersion" in document[0]):
        raise EdgewiseError(
            f"{path} does not start with a CXVersion, so it is not CX2 (the older CX, perhaps). "
            "Export the network from Cytoscape or NDEx as CX2."
        )
    try:
        aspects = _aspects(document[1:])
        if failed := [status for status in aspects["status"] if status.get("success") is False]:
            raise unreadable(path, "CX2", f"its writer reported a failure ({failed[0].get('error')})")
        nodes = _attributes(aspects, "nodes")
        labels = nodes.reindex(columns=["name", "represents"]).to_numpy(object).tolist()
        names = {
            int(node["id"]): next(filter(None, as_text([*own, node["id"]])))
            for node, own in zip(aspects["nodes"], labels, strict=True)
        }
        ends = [int(edge["s"]) for edge in aspects["edges"]], [int(edge["t"]) for edge in aspects["edges"]]
        attributes = _attributes(aspects, "edges")
        directed = next((one["directed"] for one in aspects["networkAttributes"] if "directed" in one), None)
    except EdgewiseError:
        raise
    except KeyError as error:
        raise unreadable(path, "CX2", f"a node or an edge lacks its {error}") from None
    except (TypeError, AttributeError, ValueError) as error:
        raise unreadable(path, "CX2", f"an aspect has the wrong form ({error})") from None
    return edge_table(
        path,
        reading,
        names=names,
        ends=ends,
        attributes=attributes,
        directed=directed if isinstance(directed, bool) else None,
        node_attributes=nodes.columns,
    )


def _aspects(blocks: list[Any]) -> Aspects:
    """Each aspect's elements. An aspect may come in several fragments."""
    aspects: Aspects = defaultdict(list)
    for block in blocks:
        for name, elements in block.items():
            aspects[name] += elements
    return aspects


def _attributes(aspects: Aspects, aspect: str) -> pd.DataFrame:
    """Each element's attributes under their full names, with the declared defaults, and lists as JSON text."""
    declared = {name: one for block in aspects["attributeDeclarations"] for name, one in block.get(aspect, {}).items()}
    given = pd.DataFrame([element.get("v") or {} for element in aspects[aspect]], dtype=object)
    columns = {name: _as_cells(column) for name, column in given.items()}
    for name, one in declared.items():
        if "a" in one and one["a"] != name and one["a"] in columns:
            aliased = columns.pop(one["a"])
            columns[name] = aliased.where(aliased.notna(), columns.get(name))
        if "v" in one:
            default = pd.Series([_as_cell(one["v"])] * len(given), dtype=object)
            columns[name] = columns[name].where(columns[name].notna(), default) if name in columns else default
    return pd.DataFrame(columns, index=given.index)


def _as_cells(column: pd.Series) -> pd.Series:
    plain = pd.api.types.infer_dtype(column) in ("string", "floating", "integer")
    return column if plain else pd.Series(list(map(_as_cell, column)), dtype=object)


def _as_cell(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict | bool) else value
