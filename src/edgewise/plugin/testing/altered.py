"""Parsed inputs in another order, or made degenerate."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.data.matrix import MISSING_CALL, Matrix
from edgewise.data.table import Table, numbered_row
from edgewise.runs.contents import InMemory
from edgewise.runs.run import Run

Order = Callable[[int], np.ndarray]
"""Given a number of items, the positions of those to take."""


def variables_in(value: Any, order: Order) -> Any:
    """Reorder (or thin out) a matrix's variables, a table's rows, or a network's nodes and edges."""
    if isinstance(value, list):
        return [variables_in(one, order) for one in value]
    if isinstance(value, Matrix):
        at = order(len(value.variables))
        annotations = None if value.annotations is None else value.annotations.take(at)
        variables = [value.variables[index] for index in at]
        return replace(value, values=value.values[at], variables=variables, annotations=annotations)
    if isinstance(value, Table):
        return replace(value, data=value.data.take(order(len(value))), place=numbered_row)
    return _network_in(value, order) if isinstance(value, Run) else value


def samples_in(value: Any, order: Order) -> Any:
    if not isinstance(value, Matrix):
        return value
    at = order(len(value.samples))
    values = value.values[:, at].sorted_indices() if value.is_sparse else np.ascontiguousarray(value.values[:, at])
    return replace(value, values=values, samples=[value.samples[index] for index in at])


def _network_in(run: Run, order: Order) -> Run:
    """Only a run that is a plain list of edges can be rearranged: any other is scored again from its own inputs."""
    if not (isinstance(run._contents, InMemory) and run.record.layout == "listed" and run.complete):
        return run
    edges, nodes = run.edges().take(order(len(run))), run.node_table
    if len(at := order(len(nodes))) == len(nodes):
        nodes, position = nodes.take(at), np.argsort(at).astype(np.int32)
        for end in ("source", "target"):
            edges = edges.set_column(edges.column_names.index(end), end, pa.array(position[np.asarray(edges[end])]))
    record = run.record.model_copy(update={"kept": len(edges), "pairs": len(edges)})
    return Run(run.name, record, replace(run._contents, node_table=nodes, edge_table=edges))


def degenerate(value: Any) -> Iterator[tuple[str, Any]]:
    """What can go wrong with this input in real data, each with the input made so."""
    yield "cut to 1 of its variables or rows", variables_in(value, lambda count: np.arange(count)[:1])
    yield "cut to 2 of its variables or rows", variables_in(value, lambda count: np.arange(count)[:2])
    if isinstance(value, Matrix):
        yield "cut to 1 of its samples", samples_in(value, lambda count: np.arange(count)[:1])
        yield "cut to 3 of its samples", samples_in(value, lambda count: np.arange(count)[:3])
        yield "with a variable that is 0 throughout", _filled(value, np.s_[0], 0)
        yield "with two variables that are 1 throughout", _filled(value, np.s_[:2], 1)
        yield "with two identical variables", _filled(value, np.s_[-1], None)
        yield "with one missing value", _filled(value, np.s_[0, 0], np.nan)
        yield "with a variable that is missing throughout", _filled(value, np.s_[0], np.nan)
        yield "with every value 0", _filled(value, np.s_[:], 0)
    elif isinstance(value, Table):
        for number, words in [(0.0, "0"), (np.nan, "missing")]:
            yield f"with the numbers of one row {words}", _first_rows_filled(value, 1, number)
            yield f"with every number {words}", _first_rows_filled(value, len(value), number)


def _filled(matrix: Matrix, cells: Any, number: float | None) -> Matrix:
    """With no number, the cells get the values of the first variable."""
    values = matrix.values.toarray() if matrix.is_sparse else matrix.values.copy()
    missing_call = number is not None and np.isnan(number) and values.dtype == np.int8
    values[cells] = values[0] if number is None else MISSING_CALL if missing_call else number
    for row, variable in enumerate(matrix.variables):
        if variable in matrix.levels:  # A label is a position among its own variable's levels.
            values[row] = np.clip(values[row], 0, len(matrix.levels[variable]) - 1)
    return replace(matrix, values=type(matrix.values)(values) if matrix.is_sparse else values)


def _first_rows_filled(table: Table, rows: int, number: float) -> Table:
    data, first = table.data, np.arange(len(table)) < rows
    columns = [np.where(first, number, one) if pa.types.is_floating(one.type) else one for one in data.columns]
    return replace(table, data=pa.table(columns, schema=data.schema))
