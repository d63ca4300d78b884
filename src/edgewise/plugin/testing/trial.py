"""Running one call of a scorer again and again, with its inputs or the division of the work altered."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from edgewise.api import Workspace
from edgewise.contract.context import Context, Prepared
from edgewise.contract.inputs import Inputs
from edgewise.contract.parameters import Selection
from edgewise.contract.scorer import Plan, Scorer
from edgewise.data.arrow import to_pandas
from edgewise.data.dataset import Dataset
from edgewise.engine.scan import Scan
from edgewise.plugin.testing.altered import Order
from edgewise.workspace.call import Call

_ALL = Selection(all=True)


class Trial:
    """A scorer with its parsed inputs, its plan for them, and the edges that any other way must give too."""

    def __init__(self, scorer: Scorer[Any], arguments: Mapping[str, Any], rtol: float, atol: float) -> None:
        self.scorer, self.rtol, self.atol = scorer, rtol, atol
        self.call = Call.parse(Workspace(None), scorer, arguments, _ALL, Context(1).threads)
        self.digests = self.input_digests()
        self.plan = self.planned()
        self.baseline = self.scan(self.plan)

    def input_digests(self) -> dict[str, str]:
        return {role: value.digest() for role, value in self.call.inputs.items() if isinstance(value, Dataset)}

    def planned(self, changed: Mapping[str, Any] = {}, threads: int = 1) -> Plan:
        """With some of the inputs changed."""
        inputs = Inputs({**self.call.inputs, **changed})
        return Prepared.of(self.scorer, inputs, self.call.parameters, Context(threads)).plan

    def scan(self, plan: Plan, threads: int = 1, selection: Selection = _ALL, whole: bool = False) -> pd.DataFrame:
        """The edges by their ids, sorted. With `whole`, every block is scored even if the scorer has a short cut."""
        prepared = Prepared(self.scorer, plan)
        tables = Scan(prepared, selection, Context(threads), blocks=prepared.blocks() if whole else None).edges()
        frame = to_pandas(pa.concat_tables(tables))
        ends = np.array(plan.pairs.nodes, object)[frame[["source", "target"]].to_numpy().T]
        frame["source"], frame["target"] = ends if plan.edges.directed else np.sort(ends, axis=0)
        frame["turned"] = frame["source"] != ends[0]
        return frame.sort_values([*self.identity(frame), "score"], ignore_index=True)

    def identity(self, frame: pd.DataFrame) -> list[str]:
        """The columns that tell one row from another."""
        return [name for name in ("source", "target", "relationship", *self.plan.edges.keys) if name in frame.columns]

    def reordered(self, change: Callable[[Any, Order], Any], order: Order) -> pd.DataFrame:
        return self.scan(self.planned({role: change(value, order) for role, value in self.call.inputs.items()}))

    def difference(self, found: pd.DataFrame, expected: pd.DataFrame | None = None, exact: bool = False) -> str | None:
        """The first difference from the expected edges, by default the baseline, in words."""
        expected = self.baseline if expected is None else expected
        identity = self.identity(expected)
        if list(found.columns) != list(expected.columns):
            return f"the columns are {list(found.columns)[:-1]} and were {list(expected.columns)[:-1]}"
        if len(found) != len(expected):
            return f"there are {len(found):,} edges and there were {len(expected):,}"
        # A further column may describe one end, so it is compared only where the ends are in the same order.
        turned = (found["turned"] != expected["turned"]).to_numpy()
        for name in dict.fromkeys([*identity, *expected.columns[:-1]]):
            if name in self.plan.edges.keys and turned.any():
                continue
            now, before = found[name].to_numpy(), expected[name].to_numpy()
            if now.dtype.kind == before.dtype.kind == "f" and not exact:
                same = np.isclose(now, before, self.rtol, self.atol, equal_nan=True)
            else:
                same = (now == before) | (pd.isna(now) & pd.isna(before))
            if name not in (*identity, "score", "pvalue", "qvalue"):
                same |= turned
            if not same.all():
                row = int(np.argmin(same))
                return f"{name} of {pair_at(expected, row)} is {now[row]} and was {before[row]}"
        return None


def pair_at(frame: pd.DataFrame, row: int) -> str:
    return f"the pair {frame['source'].iloc[row]}, {frame['target'].iloc[row]}"
