"""Runs as objects of other libraries."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from edgewise.errors import EdgewiseError

if TYPE_CHECKING:
    import networkx
    import scipy.sparse

    from edgewise.workspace.run import Run


def plain_text(table: pa.Table) -> pa.Table:
    """The table with its dictionary-encoded columns spelt out."""
    fields = [
        field.with_type(pa.large_string()) if pa.types.is_dictionary(field.type) else field for field in table.schema
    ]
    return table.cast(pa.schema(fields))


def to_pandas(table: pa.Table) -> pd.DataFrame:
    return plain_text(table).to_pandas()


def _pairs_repeat(run: Run, edges: pa.Table) -> bool:
    if run.record.layout != "listed" and not run.record.edges.keys:
        return False
    ends = np.array([edges["source"], edges["target"]], np.int64)
    first, second = ends if run.directed else np.sort(ends, axis=0)
    return not pd.Index(first * len(run.nodes) + second).is_unique


def to_networkx(run: Run) -> networkx.Graph:
    import networkx

    edges = run.edges()
    kinds = [[networkx.Graph, networkx.DiGraph], [networkx.MultiGraph, networkx.MultiDiGraph]]
    graph = kinds[_pairs_repeat(run, edges)][run.directed](name=run.name)
    graph.add_nodes_from(run.nodes)
    for edge in plain_text(run.with_ids(edges)).to_pylist():
        source, target = edge.pop("source"), edge.pop("target")
        edge.setdefault("relationship", run.record.edges.relationships[0])
        graph.add_edges_from([(source, target, {name: value for name, value in edge.items() if value is not None})])
    return graph


def to_scipy(run: Run, column: str) -> scipy.sparse.csr_array:
    from scipy import sparse

    edges = run.edges(["source", "target", column]).drop_null()
    if _pairs_repeat(run, edges):
        raise EdgewiseError(f"Some pairs repeat in the run {run.name}, so it is no matrix. Use to_pandas().")
    source, target, values = (np.asarray(edges[name]) for name in ("source", "target", column))
    if not run.directed:
        apart = source != target
        source, target = np.append(source, target[apart]), np.append(target, source[apart])
        values = np.append(values, values[apart])
    return sparse.csr_array((values, (source, target)), shape=(len(run.nodes), len(run.nodes)))
