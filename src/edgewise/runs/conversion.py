"""Runs as objects of other libraries."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.arrow import plain_text
from edgewise.data.ids import as_text, check_distinct, positions
from edgewise.data.pair_keys import pair_keys
from edgewise.data.sorted_arrays import distinct
from edgewise.errors import EdgewiseError, some
from edgewise.lazy import require
from edgewise.runtime.memory import require_memory

if TYPE_CHECKING:
    import networkx
    import pandas as pd
    import scipy.sparse

    from edgewise.runs.run import Run


def annotated(ids: Sequence[str], annotations: pa.Table | None) -> pa.Table:
    """`id`, and each annotation that one of these nodes has."""
    columns = {"id": pa.array(ids, pa.string())}
    if annotations is not None:
        rows = annotations.take(pc.index_in(columns["id"], annotations["id"]))
        columns |= {name: rows[name] for name in rows.column_names[1:] if rows[name].null_count < len(rows)}
    return pa.table(columns)


def _pairs_repeat(run: Run, edges: pa.Table) -> bool:
    if run.record.layout != "listed" and not run.record.edges.keys:
        return False
    keys = pair_keys(np.asarray(edges["source"]), np.asarray(edges["target"]), len(run.nodes), run.directed)
    return len(distinct(keys)) < len(keys)


def _attributes(table: pa.Table) -> list[dict[str, Any]]:
    """Each row without its missing values."""
    names = table.column_names
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True) if names else [()] * len(table)
    if any(column.null_count for column in table.columns):
        return [{name: value for name, value in zip(names, row, strict=True) if value is not None} for row in rows]
    return [dict(zip(names, row, strict=True)) for row in rows]


def to_networkx(run: Run) -> networkx.Graph:
    import networkx

    edges, record = run.edges(), run.record
    kinds = [[networkx.Graph, networkx.DiGraph], [networkx.MultiGraph, networkx.MultiDiGraph]]
    graph = kinds[_pairs_repeat(run, edges)][run.directed](name=run.name)
    graph.graph |= {"scorer": record.scorer, "fingerprint": record.fingerprint, "rule": record.rule}
    nodes = annotated(run.nodes, run._annotations()).drop_columns("id")
    graph.add_nodes_from(zip(run.nodes, _attributes(nodes), strict=True) if nodes.num_columns else run.nodes)
    ids = np.array(run.nodes, object)
    sources, targets = (ids[np.asarray(edges[end])].tolist() for end in ("source", "target"))
    rest = plain_text(edges.drop_columns(["source", "target"]))
    if "relationship" not in rest.column_names:
        rest = rest.append_column("relationship", pa.repeat(record.edges.relationships[0], len(rest)))
    graph.add_edges_from(zip(sources, targets, _attributes(rest), strict=True))
    return graph


def _cells(run: Run, column: str, nodes: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and values of a square matrix over `nodes`."""
    edges = run.edges(["source", "target", column]).drop_null()
    if _pairs_repeat(run, edges):
        raise EdgewiseError(f"Some pairs repeat in the run {run.name}, so it is no matrix. Use to_pandas().")
    source, target, values = (np.asarray(edges[name]) for name in ("source", "target", column))
    if values.dtype.kind not in "fiub":
        raise EdgewiseError(f"The column {column!r} of the run {run.name} holds text. Choose one of numbers.")
    if nodes is not run.nodes:
        position = positions(run.nodes, nodes)
        if not (position >= 0).any():
            raise EdgewiseError(f"None of the ids {some(nodes)} is in the run {run.name}, which has {some(run.nodes)}.")
        inside = (position[source] >= 0) & (position[target] >= 0)
        source, target, values = position[source[inside]], position[target[inside]], values[inside]
    if run.directed:
        return source, target, values
    apart = source != target
    return np.append(source, target[apart]), np.append(target, source[apart]), np.append(values, values[apart])


def _chosen(run: Run, nodes: Iterable[Any] | None) -> list[str]:
    if nodes is None:
        return run.nodes
    ids = as_text(nodes)
    check_distinct(ids, "node", "nodes")
    return ids


def to_scipy(run: Run, column: str, nodes: Iterable[Any] | None) -> scipy.sparse.csr_array:
    from scipy import sparse

    ids = _chosen(run, nodes)
    rows, columns, values = _cells(run, column, ids)
    return sparse.csr_array((values, (rows, columns)), shape=(len(ids), len(ids)))


def to_matrix(run: Run, column: str, nodes: Iterable[Any] | None, fill: float) -> pd.DataFrame:
    import pandas as pd

    ids = _chosen(run, nodes)
    require_memory(8 * len(ids) ** 2, f"A square matrix of {len(ids):,} nodes", "Use to_scipy(), or pass some nodes.")
    rows, columns, values = _cells(run, column, ids)
    square = np.full((len(ids), len(ids)), fill, np.float64)
    square[rows, columns] = values
    return pd.DataFrame(square, pd.Index(ids, name="source"), pd.Index(ids, name="target"), copy=False)


def to_anndata(run: Run, adata: Any, key: str, column: str) -> Any:
    import pandas as pd
    from scipy import sparse

    anndata = require("anndata", "anndata")
    if adata is None:
        adata = anndata.AnnData(var=pd.DataFrame(index=pd.Index(run.nodes, dtype=object)))
    else:
        adata = adata.to_memory(copy=True)
    adata.varp[key] = sparse.csr_matrix(to_scipy(run, column, adata.var_names))  # scanpy expects this class.
    return adata
