"""The ids and the values of profiles, from a matrix or from a run."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from edgewise.contract.context import Context
from edgewise.core_scorers.profiles import ProfileParameters
from edgewise.data.arrow import to_numpy
from edgewise.data.ids import positions
from edgewise.data.matrix import Matrix
from edgewise.data.sorted_arrays import distinct
from edgewise.errors import EdgewiseError, counted, flag, some
from edgewise.runs.run import Run
from edgewise.runs.views import edge_table, ends_of, every_pair, has_threshold, is_imported, numbers_in

Triples = tuple[np.ndarray, np.ndarray, np.ndarray]

_NOT_MONOPARTITE = "--include-self is for a monopartite network. Add --monopartite, or leave it out."


def from_matrix(matrix: Matrix, parameters: ProfileParameters, context: Context) -> tuple[list[str], Any]:
    for name in ("weight", "absent", "repeats"):
        if getattr(parameters, name) is not None:
            raise EdgewiseError(f"{flag(name)} is for --network. In --profiles, an empty cell or NA is a gap.")
    nodes, partners, values = matrix.variables, matrix.samples, matrix.values
    if parameters.side == "target":
        nodes, partners, values = partners, nodes, values.T.tocsr() if matrix.is_sparse else values.T
    if parameters.threshold is not None or parameters.unweighted:
        values = _as_sets(values, parameters.threshold, context)
    if parameters.monopartite:
        values = _square(matrix, nodes, partners, values, parameters)
    elif parameters.include_self:
        raise EdgewiseError(_NOT_MONOPARTITE)
    if not isinstance(values, np.ndarray) and not values.data.all():
        values = values.copy()
        values.eliminate_zeros()
    return nodes, values


def _as_sets(values: Any, threshold: float | None, context: Context) -> Any:
    if not isinstance(values, np.ndarray) and threshold is not None and threshold <= 0:
        values = values.toarray()
    stored = values if isinstance(values, np.ndarray) else values.data
    if gaps := int(np.isnan(stored).sum()):
        context.note(f"Counted {counted(gaps, 'missing value')} as no partner.")
    counts = np.abs(stored) > 0 if threshold is None else stored >= threshold
    return counts if stored is values else sparse.csr_array((counts, values.indices, values.indptr), values.shape)


def _square(matrix: Matrix, nodes: list[str], partners: list[str], values: Any, parameters: ProfileParameters) -> Any:
    if set(nodes) != set(partners):
        raise EdgewiseError(f"{matrix.origin}: with --monopartite, the rows and the columns must have the same ids.")
    values = sparse.csr_array(values[:, positions(nodes, partners)], dtype=np.float64)
    if parameters.side is None:
        one_sided = values - values.multiply(values.T != 0)
        values = values + one_sided.T
        if (abs(values - values.T) > 1e-9 * abs(values)).nnz:
            raise EdgewiseError(f"{matrix.origin} is not symmetric. Pick its rows or its columns with --side.")
    own = sparse.eye_array(len(nodes)) * parameters.include_self
    return (sparse.triu(values, 1) + sparse.tril(values, -1) + own).tocsr()


class Network:
    """`rows` and `columns` map each of a run's nodes to its place among the profiles and the partners, or to -1."""

    def __init__(self, run: Run, parameters: ProfileParameters, context: Context) -> None:
        self.run, self.parameters, self.context = run, parameters, context
        self.monopartite = parameters.monopartite or not run.directed
        if parameters.include_self and not self.monopartite:
            raise EdgewiseError(_NOT_MONOPARTITE)
        ends = ("is_target", "is_source") if parameters.side == "target" else ("is_source", "is_target")
        marks = [to_numpy(run.unfiltered.node_table[end]) | self.monopartite for end in ends]
        self.rows, self.columns = (np.where(mark, np.cumsum(mark, dtype=np.int32) - 1, -1) for mark in marks)
        self.shape = int(marks[0].sum()), int(marks[1].sum())
        self.both_ends = not run.directed or (self.monopartite and parameters.side is None)
        self.weight = parameters.weight or run.record.edges.profile

    def profiles(self, sets: bool) -> tuple[list[str], Any]:
        run, parameters = self.run, self.parameters
        nodes = [run.nodes[index] for index in np.flatnonzero(self.rows >= 0)]
        if idle := [run.nodes[index] for index in np.flatnonzero((self.rows < 0) & (self.columns < 0))]:
            self.context.note(f"Left out {counted(len(idle), 'node')} on neither side of the network: {some(idle)}.")
        weightless = parameters.weight is None and (not run.record.edges.weighted or (sets and has_threshold(run)))
        if parameters.threshold is not None or parameters.unweighted or (weightless and parameters.absent != "gap"):
            return nodes, self._edge_sets()
        if sets and not is_imported(run):
            raise EdgewiseError(
                f"This index compares sets, and the run {run.name} ({run.record.rule}) does not say which pairs are "
                "edges. Pass --threshold X, filter the run first, or use pcc, cosine or csi."
            )
        return nodes, self._weights()

    def _cells(self, edges: pa.Table, values: np.ndarray) -> Triples:
        source, target = ends_of(edges)
        if self.monopartite and (loops := source == target).any():
            self.context.note(f"Left out {counted(int(loops.sum()), 'self-loop')}.")
            source, target, values = source[~loops], target[~loops], values[~loops]
        if self.both_ends:
            return np.append(source, target), np.append(target, source), np.append(values, values)
        own, other = (target, source) if self.parameters.side == "target" else (source, target)
        return self.rows[own], self.columns[other], values

    def _edge_sets(self) -> Any:
        run, threshold, context = self.run, self.parameters.threshold, self.context
        edges = edge_table(run, threshold, self.weight, context.threads.count)
        if threshold is None and not run.complete:
            context.note(f"A node's partners are the edges that {run.name} kept ({run.record.rule}).")
        if not len(edges):
            cure = "Lower the threshold."
            raise EdgewiseError(f"No pair of {run.name} counts as an edge, so every profile is empty. {cure}")
        rows, columns, ones = self._cells(edges, np.ones(len(edges), bool))
        values = sparse.csr_array((ones, (rows, columns)), self.shape)
        if repeated := (len(rows) - values.nnz) // (1 + self.both_ends):
            context.note(f"Merged {counted(repeated, 'row')} that repeated an edge.")
        return values + sparse.eye_array(len(self.rows), dtype=bool) if self.parameters.include_self else values

    def _weights(self) -> Any:
        run, parameters, context, column, shape = self.run, self.parameters, self.context, self.weight, self.shape
        gaps = parameters.absent == "gap" if parameters.absent else not is_imported(run)
        if column != "score":
            context.note(f"The weights are the column {column!r} of {run.name}.")
        if not run.complete:
            other_way = "--unweighted takes only its kept edges"
            context.note(f"The weights are those of all the pairs of {run.name}; {other_way}.")
        keys = list(run.record.edges.keys) if parameters.repeats == "apart" else []
        if parameters.repeats == "apart" and not keys:
            raise EdgewiseError(f"--repeats apart: the run {run.name} has no column that tells repeated pairs apart.")
        batches = every_pair(run, [column, *keys], context.threads.count)
        cells: Iterable[Triples] = (self._cells(batch, numbers_in(run, batch, column)) for batch in batches)
        if run.unfiltered.record.layout == "listed" or run.record.edges.keys:  # A pair may stand more than once.
            if not (listed := list(batches)):
                raise EdgewiseError(f"The run {run.name} has no pairs, so every profile is empty.")
            table = pa.concat_tables(listed)
            rows, columns, at = self._cells(table, np.arange(len(table)))
            if keys:
                conditions = table.select(keys).to_pandas().groupby(keys, dropna=False, observed=True).ngroup()
                partners, columns = np.unique(columns + conditions.to_numpy()[at] * shape[1], return_inverse=True)
                shape = shape[0], len(partners)
            rows, columns, weights = self._one_weight_each(rows, columns, numbers_in(run, table, column)[at])
            if not gaps:
                values = sparse.csr_array((weights, (rows, columns)), shape)
                values.eliminate_zeros()
                return values + sparse.eye_array(*shape) if parameters.include_self else values
            cells = [(rows, columns, weights)]
        cure = "Make sets of them with --threshold X."
        context.require_memory(8 * shape[0] * shape[1], f"A table of the weights in {run.name}", cure)
        dense = np.full(shape, np.nan if gaps else 0.0)
        for rows, columns, weights in cells:
            dense[rows, columns] = weights
        if parameters.include_self:
            np.fill_diagonal(dense, 1)
        return dense

    def _one_weight_each(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> Triples:
        run, keys = self.run, (rows.astype(np.int64) << 32) | columns
        if len(distinct(keys)) == len(keys):
            return rows, columns, weights
        table = pa.table({"key": keys, "weight": pa.array(weights, from_pandas=True)})
        each = table.group_by("key", use_threads=False).aggregate([("weight", how) for how in ("min", "max", "mean")])
        keys, low, high, mean = (np.asarray(each[name]) for name in ("key", "weight_min", "weight_max", "weight_mean"))
        rows, columns = np.divmod(keys, 1 << 32)
        if len(mixed := np.flatnonzero(low < high)):
            at, pairs = mixed[0], counted(len(mixed) // (1 + self.both_ends), "pair")
            if self.parameters.repeats is None and is_imported(run):
                node, partner = np.argmax(self.rows == rows[at]), np.argmax(self.columns == columns[at])
                raise EdgewiseError(
                    f"In {run.name}, the pair {run.nodes[node]}, {run.nodes[partner]} has the weights {low[at]:g} and "
                    f"{high[at]:g}. Keep one, or pass --repeats mean, --threshold X or --unweighted."
                )
            self.context.note(f"Took the mean for {pairs} with several weights.")
        return rows, columns, np.where(low < high, mean, low)
