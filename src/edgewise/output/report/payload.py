"""The data that the page's scripts read, as JSON of bounded size."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.analysis import clustering
from edgewise.analysis.membership import modules_of
from edgewise.engine.selection import DEFAULT_FDR
from edgewise.output.outgoing import ENDS
from edgewise.output.plots.drawing import COLOURS, GREY
from edgewise.output.plots.findings import sign_column
from edgewise.output.report.excerpt import Excerpt
from edgewise.output.report.lead import label_column
from edgewise.output.report.words import origin
from edgewise.runs.conversion import annotated
from edgewise.runs.run import Run

MOST_BYTES = 3_000_000
_BYTES_FOR_UNLINKED_NODES = 400_000
_MOST_ANNOTATIONS = 12
_LONGEST_TEXT = 300
_SMALLEST_MODULE = 3
_EXACT = 2**53


def fitted(excerpts: Sequence[Excerpt], modules: Sequence[Run], annotations: pa.Table | None, **more: Any) -> dict:
    """JSON that is safe inside a script element, and what it leaves out of the excerpts so as to fit."""
    while True:
        data = _payload(excerpts, modules, annotations) | more
        text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
        if len(text) <= MOST_BYTES or not any(len(one.edges) for one in excerpts):
            return {"data": text, "extents": [one.extent() for one in excerpts if len(one.edges) < one.total]}
        excerpts = [one.shrunk(0.95 * MOST_BYTES / len(text)) for one in excerpts]


def _payload(excerpts: Sequence[Excerpt], modules: Sequence[Run], annotations: pa.Table | None) -> dict[str, Any]:
    tables = [one.edges for one in excerpts]
    ids = dict.fromkeys(node for edges in tables for end in ENDS for node in edges[end].to_pylist())
    linked = list(ids)
    rest = dict.fromkeys(node for one in excerpts for node in one.degrees.index.tolist() if node not in ids)
    every_node = len(json.dumps(list(rest))) + 4 * len(rest) * len(excerpts) <= _BYTES_FOR_UNLINKED_NODES
    nodes = pd.Index(linked + list(rest) if every_node else linked, dtype=object)
    ends = [np.array([nodes.get_indexer(edges[end].to_pylist()) for end in ENDS]) for edges in tables]
    groupings = [{"name": run.name, "numbers": modules_of(linked, run).tolist()} for run in modules]
    # Pairs that were merely kept would blur the modules.
    telling = [np.delete(at, slice(one.leading, one.strongest), 1) for one, at in zip(excerpts, ends, strict=True)]
    groupings.append({"name": "modules found here", "numbers": _communities(telling, len(linked))})
    described = annotated(linked, annotations)
    columns = {name: _column(described, name) for name in described.column_names[1:][:_MOST_ANNOTATIONS]}
    if label := label_column(described):  # Find needs it for the nodes without an edge too.
        columns[label] = _column(annotated(nodes.tolist(), annotations), label)
    return {
        "nodes": nodes.tolist(),
        "everyNode": every_node,
        "annotations": list(columns.values()),
        "label": label,
        "groupings": groupings,
        "colours": COLOURS,
        "grey": GREY,
        "runs": [_run(one, at, nodes) for one, at in zip(excerpts, ends, strict=True)],
    }


def _communities(ends: list[np.ndarray], size: int) -> list[int]:
    from scipy import sparse

    if not size:
        return []
    source, target = np.hstack(ends).astype(np.int64)
    apart = source != target
    graph = sparse.csr_array((np.ones(apart.sum()), (source[apart], target[apart])), (size, size))
    numbers = clustering.numbered(clustering.leiden((graph + graph.T).sign(), 1.0, 0))
    return np.where(np.bincount(numbers)[numbers] >= _SMALLEST_MODULE, numbers, 0).tolist()


def _run(excerpt: Excerpt, ends: np.ndarray, nodes: pd.Index) -> dict[str, Any]:
    run, edges, meaning = excerpt.run, excerpt.edges, excerpt.meaning
    meanings, ranking = {**meaning.columns, "score": meaning.score}, meaning.rank_by if meaning.weighted else None
    hidden = ENDS if run is None else [*ENDS, "run"] if meaning.weighted else [*ENDS, "run", "score"]
    names = [name for name in edges.column_names if name not in hidden and edges[name].null_count < len(edges)]
    return {
        "name": excerpt.name,
        "origin": f"{' or '.join(meaning.relationships)} in {run.name}. {origin(run)}" if run else "",
        "directed": meaning.directed,
        "rankBy": ranking,
        "magnitude": meaning.magnitude,
        "keys": meaning.keys,
        "signs": meaning.signs,
        "signColumn": sign_column(run) if run else "score",
        "total": excerpt.total,
        "strongest": excerpt.strongest,
        "leading": min(excerpt.leading, len(edges)),
        "counts": excerpt.counts if len(edges) < excerpt.total else [],
        "fdr": max(DEFAULT_FDR, run.record.selection.get("fdr") or 0) if run else DEFAULT_FDR,
        "sources": ends[0].tolist(),
        "targets": ends[1].tolist(),
        "degrees": excerpt.degrees.reindex(nodes, fill_value=0).tolist(),
        "columns": [_column(edges, name, name == ranking) | {"meaning": meanings.get(name, "")} for name in names],
    }


def _column(table: pa.Table, name: str, exact: bool = False) -> dict[str, Any]:
    """Numbers have `values`. Anything else is text, as `labels` with a code for each row."""
    column = table[name].combine_chunks()
    if pa.types.is_floating(column.type):
        return {"name": name, "values": [_number(value, exact) for value in column.to_pylist()]}
    if pa.types.is_integer(column.type) and all(abs(one or 0) < _EXACT for one in pc.min_max(column).as_py().values()):
        return {"name": name, "values": column.to_pylist()}
    coded = column.cast(pa.string()).dictionary_encode()
    labels = [
        text[:_LONGEST_TEXT] + "…" if len(text) > _LONGEST_TEXT else text for text in coded.dictionary.to_pylist()
    ]
    return {"name": name, "labels": labels, "codes": coded.indices.to_pylist()}


def _number(value: float | None, exact: bool) -> float | int | str | None:
    if value is None or math.isnan(value):
        return None
    if math.isinf(value):  # JSON has none, and the script reads this back.
        return "Infinity" if value > 0 else "-Infinity"
    if value.is_integer() and abs(value) < _EXACT:
        return int(value)
    # Just below 1, rounding would turn a probability into certainty.
    return value if exact or 0.9999 < abs(value) < 1 else float(f"{value:.6g}")
