"""The ids and the values of profiles, from a matrix or from a run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from edgewise.data.arrow import to_numpy
from edgewise.data.ids import positions
from edgewise.data.matrix import Matrix
from edgewise.data.sorted_arrays import distinct
from edgewise.errors import EdgewiseError, counted, flag, some
from edgewise.runs.views import edge_table, ends_of, every_pair, has_threshold, is_imported, numbers_in

if TYPE_CHECKING:
    from edgewise.contract.context import Context
    from edgewise.core_scorers.profiles import ProfileParameters
    from edgewise.runs.run import Run

Triples = tuple[np.ndarray, np.ndarray, np.ndarray]

_NOT_MONOPARTITE = "--include-self is for a monopartite network. Add --monopartite, or leave it out."


def from_matrix(matrix: Matrix, parameters: "ProfileParameters", context: "Context") -> tuple[list[str], Any]:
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


def _as_sets(values: Any, threshold: float | None, context: "Context") -> Any:
    if not isinstance(values, np.ndarray) and threshold is not None and threshold <= 0:
        values = values.toarray()
    stored = values if isinstance(values, np.ndarray) else values.data
    if gaps := int(np.isnan(stored).sum()):
        context.note(f"Counted {counted(gaps, 'missing value')} as no partner.")
    counts = np.abs(stored) > 0 if threshold is None else stored >= threshold
    return counts if stored is values else sparse.csr_array((counts, values.indices, values.indptr), values.shape)


def _square(matrix: Matrix, nodes: list[str], partners: list[str], values: Any, parameters: "ProfileParameters") -> Any:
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


@dataclass(frozen=True)
class _Sides:
    """Which of a run's nodes are rows and which are columns; each array maps a node to its place, or -1."""

    rows: np.ndarray
    columns: np.ndarray
    flipped: bool
    both_ends: bool
    monopartite: bool

    @classmethod
    def of(cls, run: "Run", parameters: "ProfileParameters") -> "_Sides":
        monopartite, flipped = parameters.monopartite or not run.directed, parameters.side == "target"
        if parameters.include_self and not monopartite:
            raise EdgewiseError(_NOT_MONOPARTITE)
        marks = [to_numpy(run.unfiltered.node_table[end]) | monopartite for end in ("is_source", "is_target")]
        rows, columns = (np.where(mark, np.cumsum(mark, dtype=np.int32) - 1, -1) for mark in marks)
        both_ends = not run.directed or (monopartite and parameters.side is None)
        return cls(*((columns, rows) if flipped else (rows, columns)), flipped, both_ends, monopartite)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.rows.max(initial=-1)) + 1, int(self.columns.max(initial=-1)) + 1

    def cells(self, source: np.ndarray, target: np.ndarray, values: np.ndarray) -> Triples:
        if self.monopartite:
            apart = source != target
            source, target, values = source[apart], target[apart], values[apart]
        if self.both_ends:
            return np.append(source, target), np.append(target, source), np.append(values, values)
        own, other = (target, source) if self.flipped else (source, target)
        return self.rows[own], self.columns[other], values


def from_run(run: "Run", parameters: "ProfileParameters", context: "Context", sets: bool) -> tuple[list[str], Any]:
    sides, meaning = _Sides.of(run, parameters), run.record.edges
    nodes = [run.nodes[index] for index in np.flatnonzero(sides.rows >= 0)]
    if idle := [run.nodes[index] for index in np.flatnonzero((sides.rows < 0) & (sides.columns < 0))]:
        context.note(f"Left out {counted(len(idle), 'node')} on neither side of the network: {some(idle)}.")
    weightless = parameters.weight is None and (not meaning.weighted or (sets and has_threshold(run)))
    if parameters.threshold is not None or parameters.unweighted or (weightless and parameters.absent != "gap"):
        return nodes, _edge_sets(run, sides, parameters, context)
    if sets and not is_imported(run):
        raise EdgewiseError(
            f"This index compares sets, and the run {run.name} ({run.record.rule}) does not say which pairs are "
            "edges. Pass --threshold X, filter the run first, or use pcc, cosine or csi."
        )
    return nodes, _weights(run, sides, parameters, context)


def _edge_sets(run: "Run", sides: _Sides, parameters: "ProfileParameters", context: "Context") -> Any:
    column = parameters.weight or run.record.edges.profile
    source, target = ends_of(edge_table(run, parameters.threshold, column, context.threads.count))
    if parameters.threshold is None and not run.complete:
        context.note(f"A node's partners are the edges that {run.name} kept ({run.record.rule}).")
    if not len(source):
        raise EdgewiseError(f"No pair of {run.name} counts as an edge, so every profile is empty. Lower the threshold.")
    _note_loops(source, target, sides, context)
    rows, columns, ones = sides.cells(source, target, np.ones(len(source), bool))
    values = sparse.csr_array((ones, (rows, columns)), sides.shape)
    if repeated := (len(rows) - values.nnz) // (1 + sides.both_ends):
        context.note(f"Merged {counted(repeated, 'row')} that repeated an edge.")
    return values + sparse.eye_array(len(sides.rows), dtype=bool) if parameters.include_self else values


def _note_loops(source: np.ndarray, target: np.ndarray, sides: _Sides, context: "Context") -> None:
    if sides.monopartite and (loops := int(np.count_nonzero(source == target))):
        context.note(f"Left out {counted(loops, 'self-loop')}.")


def _weights(run: "Run", sides: _Sides, parameters: "ProfileParameters", context: "Context") -> Any:
    meaning = run.record.edges
    column = parameters.weight or meaning.profile
    gaps = parameters.absent == "gap" if parameters.absent else not is_imported(run)
    if column != "score":
        context.note(f"The weights are the column {column!r} of {run.name}.")
    if not run.complete:
        context.note(f"The weights are those of all the pairs of {run.name}; --unweighted takes only its kept edges.")
    if parameters.repeats == "apart" and not meaning.keys:
        raise EdgewiseError(f"--repeats apart: the run {run.name} has no column that tells repeated pairs apart.")
    keys = list(meaning.keys) if parameters.repeats == "apart" else []
    batches = every_pair(run, [column, *keys], context.threads.count)
    shape = sides.shape
    cells: Iterable[Triples]
    if run.unfiltered.record.layout != "listed" and not meaning.keys:
        cells = (sides.cells(*ends_of(batch), numbers_in(run, batch, column)) for batch in batches)
    else:
        rows, columns, weights = _listed_cells(run, batches, column, keys, sides, context)
        if keys:
            columns = np.unique(columns, return_inverse=True)[1]
            shape = shape[0], int(columns.max(initial=-1)) + 1
        strict = parameters.repeats is None and is_imported(run)
        rows, columns, weights = _one_weight_each(run, sides, (rows, columns, weights), strict, context)
        if not gaps:
            values = sparse.csr_array((weights, (rows, columns)), shape)
            values.eliminate_zeros()
            return values + sparse.eye_array(*shape) if parameters.include_self else values
        cells = [(rows, columns, weights)]
    context.require_memory(
        8 * shape[0] * shape[1], f"A table of the weights in {run.name}", "Make sets of them with --threshold X."
    )
    dense = np.full(shape, np.nan if gaps else 0.0)
    for rows, columns, weights in cells:
        dense[rows, columns] = weights
    if parameters.include_self:
        np.fill_diagonal(dense, 1)
    return dense


def _listed_cells(
    run: "Run", batches: Iterator[pa.Table], column: str, keys: list[str], sides: _Sides, context: "Context"
) -> Triples:
    listed = list(batches)
    if not listed:
        raise EdgewiseError(f"The run {run.name} has no pairs, so every profile is empty.")
    table = pa.concat_tables(listed)
    source, target = ends_of(table)
    _note_loops(source, target, sides, context)
    rows, columns, at = sides.cells(source, target, np.arange(len(table)))
    if keys:
        condition = table.select(keys).to_pandas().groupby(keys, dropna=False, observed=True).ngroup().to_numpy()
        columns = columns + condition[at] * sides.shape[1]
    return rows, columns, numbers_in(run, table, column)[at]


def _one_weight_each(run: "Run", sides: _Sides, cells: Triples, strict: bool, context: "Context") -> Triples:
    rows, columns, weights = cells
    keys = (rows.astype(np.int64) << 32) | columns
    if len(distinct(keys)) == len(keys):
        return cells
    groups = pa.table({"key": keys, "weight": pa.array(weights, from_pandas=True)}).group_by("key", use_threads=False)
    each = groups.aggregate([("weight", summary) for summary in ("min", "max", "mean")])
    keys, low, high, mean = (np.asarray(each[name]) for name in ("key", "weight_min", "weight_max", "weight_mean"))
    rows, columns = np.divmod(keys, 1 << 32)
    if len(mixed := np.flatnonzero(low < high)):
        at = mixed[0]
        if strict:
            node, partner = np.argmax(sides.rows == rows[at]), np.argmax(sides.columns == columns[at])
            raise EdgewiseError(
                f"In {run.name}, the pair {run.nodes[node]}, {run.nodes[partner]} has the weights {low[at]:g} and "
                f"{high[at]:g}. Keep one, or pass --repeats mean, --threshold X or --unweighted."
            )
        context.note(f"Took the mean for {counted(len(mixed) // (1 + sides.both_ends), 'pair')} with several weights.")
    return rows, columns, np.where(low < high, mean, low)
