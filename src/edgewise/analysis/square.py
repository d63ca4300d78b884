"""A run as a full symmetric matrix, the pairs that it did not keep included."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from edgewise.analysis.coexpression import signed_column, stored_variables
from edgewise.contract.context import Context
from edgewise.data.ids import positions
from edgewise.errors import EdgewiseError
from edgewise.expression.products import Products
from edgewise.runs.run import Run
from edgewise.runs.views import ends_of, every_pair, is_imported, numbers_in, origin_of
from edgewise.runtime.memory import require_memory

_ROWS_AT_ONCE = 64


def strengths(run: Run, edges: pa.Table) -> np.ndarray:
    """How alike some of the run's pairs are: the signed correlation if it has one, else the size of the score."""
    if column := signed_column(run):
        return numbers_in(run, edges, column)
    return run.record.edges.strength(numbers_in(run, edges, "score"))


def only_kept_pairs(run: Run) -> bool:
    """Whether the pairs that the run did not keep are out of reach, because its scorer has changed since."""
    if run.unfiltered.complete or run.unfiltered.record.kind != "scored":
        return False
    try:
        run.unfiltered.scorer()
    except EdgewiseError:
        return True
    return False


def square(
    run: Run, nodes: Sequence[str], threads: int | None = None, *, signed: str | None = None, or_kept: bool = False
) -> np.ndarray:
    """The sizes of the scores, or the column `signed`, among these nodes, with NaN on the diagonal and for no score.

    A pair with several scores, such as one in each direction, has its highest. With `or_kept`, the kept edges will
    do where there are `only_kept_pairs`; correlations then come from the stored expression.
    """
    require_memory(8 * len(nodes) ** 2, f"The matrix of {len(nodes):,} nodes of {run.name}", "Use fewer nodes.")
    values, out_of_reach = np.full((len(nodes), len(nodes)), np.nan), only_kept_pairs(run)
    if signed == "correlation" and out_of_reach and (variables := stored_variables(run, nodes, threads)):
        at = positions(variables.ids, nodes)
        values[np.ix_(at, at)] = Products.of(variables, variables, Context(threads)).block(slice(None))
    else:
        place, column = positions(run.nodes, nodes), signed or "score"
        for batch in run.unfiltered.batches() if or_kept and out_of_reach else every_pair(run, [column], threads):
            (source, target), scores = (place[end] for end in ends_of(batch)), numbers_in(run, batch, column)
            cells = np.where(np.minimum(source, target) < 0, 0, source * len(nodes) + target)  # 0 is on the diagonal
            with np.errstate(invalid="ignore"):
                np.fmax.at(values.ravel(), cells, scores if signed else run.record.edges.strength(scores))
        mirror(values)
    np.fill_diagonal(values, np.nan)
    return values


def filled_square(
    run: Run, nodes: Sequence[str], threads: int | None = None, *, or_kept: bool = False
) -> tuple[np.ndarray, int]:
    """`square` as it is clustered and drawn: with a diagonal, and 0 for no score. Also how many pairs have none.

    The diagonal is the scorer's own if it stores one, and otherwise the highest score that is possible, or found.
    """
    values = square(run, nodes, threads, signed=signed_column(run), or_kept=or_kept)
    missing = np.isnan(values)
    values[missing] = 0
    own = node_facts(run, "own_score", nodes)
    if own is None:
        highest = 1 if signed_column(run) else run.record.edges.bounds[1]
        own = np.full(len(nodes), values.max(initial=0) if highest is None else highest)
    np.fill_diagonal(values, np.nan_to_num(own))
    return values, 0 if is_imported(run) else (int(np.count_nonzero(missing)) - len(nodes)) // 2


def node_facts(run: Run, column: str, nodes: Sequence[str]) -> np.ndarray | None:
    """A column of the side table `profiles`, in which a scorer may describe its nodes."""
    origin = origin_of(run)
    if "profiles" not in origin.record.tables or len(origin.nodes) != len(run.nodes):
        return None
    table = origin._contents.table("profiles")  # a renaming that merges no nodes keeps their order
    return np.asarray(table[column], np.float64)[positions(nodes, run.nodes)] if column in table.column_names else None


def mirror(values: np.ndarray) -> None:
    """Give each cell the higher of its own value and its mirror image's. Bands keep the transposing in the cache."""
    for start in range(0, len(values), _ROWS_AT_ONCE):
        rows, columns = values[start : start + _ROWS_AT_ONCE, start:], values[start:, start : start + _ROWS_AT_ONCE]
        np.fmax(rows, columns.copy().T, out=rows)
        columns[:] = rows.T
