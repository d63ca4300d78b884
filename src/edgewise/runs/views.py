"""A run read in the two ways that analyses need: as plain edges, or as a weight for every tested pair.

The two must not be mixed up. A pair that a threshold turned down is no edge, but its weight is not zero.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from edgewise.data.arrow import to_floats, to_numpy
from edgewise.errors import EdgewiseError, unknown

if TYPE_CHECKING:
    from edgewise.runs.run import Run


def origin_of(run: "Run") -> "Run":
    """The run whose pairs these are, behind any filters and renamings."""
    while run.record.kind in ("filtered", "renamed"):
        run = run.parents[0][1]
    return run


def is_imported(run: "Run") -> bool:
    return origin_of(run).record.kind == "imported"


def has_threshold(run: "Run") -> bool:
    """Whether the kept edges passed a test of some kind, and were not merely all the pairs or as many as fit."""
    record = run.record
    if record.kind == "renamed":
        return has_threshold(run.parents[0][1])
    only_for_room = set(record.selection) == {"top"} and not record.selection_stated
    return not record.edges.weighted or _says_included(run) or not (record.selection.get("all") or only_for_room)


def _says_included(run: "Run") -> bool:
    return "included" in run.columns and run.schema.field("included").type == pa.bool_()


def asserted_edges(run: "Run", columns: Sequence[str] | None = None) -> pa.Table:
    """The kept edges, without those that the run keeps only to show that it did not include them."""
    if not _says_included(run):
        return run.edges(columns)
    edges = run.edges(None if columns is None else [*columns, "included"])
    return edges.filter(edges["included"]).select(columns or edges.column_names)


def every_pair(run: "Run", columns: Sequence[str], threads: int | None = None) -> Iterator[pa.Table]:
    """`source`, `target` and these columns for each tested pair, whether it was kept or not."""
    renamed = run.unfiltered
    while renamed.record.kind == "renamed":
        parent = renamed.parents[0][1]
        if not parent.complete:
            raise EdgewiseError(
                f"This needs every pair of {parent.name}, and only those that it kept ({parent.record.rule}) were "
                f"renamed. Use {parent.name} as it is, or score it again with --id-map or --all."
            )
        renamed = parent.unfiltered
    for batch in run.all_pairs(threads=threads):
        for column in columns:
            if column not in batch.column_names:
                raise unknown(f"column for all the pairs of {run.name} named", column, batch.column_names)
        yield batch.select(list(dict.fromkeys(["source", "target", *columns])))


def numbers_in(run: "Run", edges: pa.Table, column: str) -> np.ndarray:
    """A column of some of the run's pairs as float64, with NaN where there is no value."""
    kind = edges.schema.field(column).type
    if column in ("source", "target") or not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        raise EdgewiseError(f"The column {column!r} of {run.name} holds no measurements. Name a column of numbers.")
    return to_floats(edges[column])


def edge_table(
    run: "Run", threshold: float | None = None, column: str = "score", threads: int | None = None
) -> pa.Table:
    """The kept edges; with `threshold`, all the tested pairs whose `column` reaches it (in size, if signed)."""
    if threshold is None:
        return asserted_edges(run, ["source", "target", "score"])
    passing = []
    for batch in every_pair(run, [column], threads):
        passing.append(batch.filter(run.record.edges.strength(numbers_in(run, batch, column)) >= threshold))
    return pa.concat_tables(passing) if passing else run.edges(["source", "target", column])


def ends_of(edges: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    return to_numpy(edges["source"]), to_numpy(edges["target"])


def asserted_ends(run: "Run") -> np.ndarray:
    """The sources and the targets of `asserted_edges`, as two rows of positions in `run.nodes`."""
    return np.array(ends_of(asserted_edges(run, ["source", "target"])))
