"""For a scorer that has its whole edge table by the end of `prepare`, such as one that keeps part of another run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.contract.pairs import Block, Listed
from edgewise.contract.scorer import Edges, P, Plan, Scorer, Scores
from edgewise.data.arrow import to_numpy


class TableScorer(Scorer[P]):
    """Implement only `prepare`, and return `restate(...)`."""

    def score(self, state: Any, block: Block) -> Scores:
        table, keep = state
        rows = table[block.rows]
        columns = {name: rows[name] for name in rows.column_names if name != "score"}
        return Scores(score=rows["score"], columns=columns, keep=None if keep is None else keep[block.rows])


Restating = TableScorer
"""The name under which the first release documented it."""


def restate(nodes: Sequence[str], table: pa.Table, edges: Edges, keep: np.ndarray | None = None) -> Plan:
    """A plan whose edges are the rows of `table`, with `source` and `target` as positions in `nodes`.

    Its other columns, p-values and notes included, are carried as they are. `keep` goes with `edges.own_rule`.
    """
    pairs = Listed(nodes, to_numpy(table["source"]), to_numpy(table["target"]))
    table = table.drop_columns(["source", "target"])
    carried = {
        name: edges.columns.get(name, "") for name in table.column_names if name not in ("score", "relationship")
    }
    for index, column in enumerate(table.columns):
        if pa.types.is_floating(column.type) and pc.any(pc.is_nan(column)).as_py():
            table = table.set_column(index, table.field(index), pc.if_else(pc.is_nan(column), None, column))
    return Plan((table, keep), pairs, replace(edges, columns=carried, labels={}, notes=(), correction=None))
