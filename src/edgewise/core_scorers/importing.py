"""Turning an edge list into a run, and giving a run's nodes other ids."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from edgewise.contract.context import Context
from edgewise.contract.inputs import Inputs
from edgewise.contract.parameters import Parameters
from edgewise.contract.scorer import Edges, Plan
from edgewise.contract.table_scorer import TableScorer, restate
from edgewise.data.arrow import from_numpy, table_of
from edgewise.data.ids import positions
from edgewise.data.pair_keys import repeated_rows
from edgewise.errors import counted
from edgewise.inputs.declared import EdgeListInput, NetworkInput, TableInput
from edgewise.inputs.networks.id_map import read_id_map, rename

ID_MAP = TableInput("id_map", "Two columns: old id and new id.", required=False, layout=read_id_map)
FILE_FACTS = "file"
"""The side table in which an import keeps what its file's format and header told."""
_FACTS_KEPT = ("directed", "format", "channel", "groups", "alike")


class ImportParameters(Parameters):
    type: str = "LINKED_TO"
    directed: bool | None = None


class Import(TableScorer[ImportParameters]):
    """A network from a file."""

    name = command = "import"
    kind = "imported"
    inputs = (EdgeListInput("file", "The network."), ID_MAP)
    parameters = ImportParameters

    def prepare(self, inputs: Inputs, parameters: ImportParameters, context: Context) -> Plan:
        table = inputs.table("file")
        (source, source_ids), (target, target_ids) = table.codes("source"), table.codes("target")
        sides = table.facts.get("sides", {"source": [], "target": []})
        groups = [source_ids, target_ids, sides["source"], sides["target"], table.facts.get("isolated", [])]
        nodes, position = _distinct([name for ids in groups for name in ids], inputs, context)
        of_source, of_target, *of_sides, _ = np.split(position, np.cumsum([len(ids) for ids in groups[:-1]]))
        rows = table.data.set_column(0, "source", from_numpy(of_source[source]))
        rows = rows.set_column(1, "target", from_numpy(of_target[target]))
        if "score" not in table:
            rows = rows.add_column(2, "score", from_numpy(np.ones(len(rows))))
        directed = table.facts.get("directed", True) if parameters.directed is None else parameters.directed
        if not directed and (table.facts.get("directed", True) or "id_map" in inputs):
            rows = _each_once(rows, len(nodes), context)
        score = table.facts.get("score", "the file's score" if "score" in table else "1 for every listed edge")
        method = f"The {'directed' if directed else 'undirected'} edges were imported. The score is {score}."
        question = "Which pairs does the imported network list?"
        edges = Edges(parameters.type, directed, score, weighted="score" in table, question=question, method=method)
        plan = restate(nodes, rows, edges)
        if "sides" in table.facts:
            plan.pairs.sides = of_sides[0], of_sides[1]
        facts = {name: json.dumps(table.facts[name]) for name in _FACTS_KEPT if name in table.facts}
        told = table_of({"fact": list(facts), "value": list(facts.values())})
        return replace(plan, tables={FILE_FACTS: told} if facts else {})


class Rename(TableScorer[Parameters]):
    """A run's kept edges under other ids."""

    name = "rename"
    command = "import"
    kind = "renamed"
    inputs = (NetworkInput("run", "The run."), ID_MAP)

    def prepare(self, inputs: Inputs, parameters: Parameters, context: Context) -> Plan:
        run = inputs.network("run")
        nodes, position = _distinct(run.nodes, inputs, context)
        rows = run.edges()
        for index, end in enumerate(("source", "target")):
            rows = rows.set_column(index, end, from_numpy(position[np.asarray(rows[end])]))
        if not run.complete:
            context.note(f"Only the edges that {run.name} kept ({run.record.rule}) were renamed, not all its pairs.")
        plan = restate(nodes, rows, replace(run.record.edges, own_rule=None))
        sources, targets = (position[np.asarray(run.node_table[end])] for end in ("is_source", "is_target"))
        plan.pairs.sides = sources, targets
        return plan


def _distinct(ids: Sequence[str], inputs: Inputs, context: Context) -> tuple[list[str], np.ndarray]:
    """The distinct ids after any renaming, and the position of each given id among them."""
    if "id_map" in inputs:
        ids = rename(ids, inputs.table("id_map"), context.note)
    nodes = list(dict.fromkeys(ids))
    return nodes, positions(ids, nodes).astype(np.int32)


def _each_once(rows: pa.Table, nodes: int, context: Context) -> pa.Table:
    """Merge the rows of an undirected network that say the same of the same pair."""
    source, target, *others = (
        np.asarray(column.combine_chunks().indices if pa.types.is_dictionary(column.type) else column)
        for column in rows.columns
    )
    repeated = repeated_rows(source, target, nodes, others)
    if repeated.any():
        context.note(f"Merged {counted(int(repeated.sum()), 'row')} that repeated an undirected edge.")
    return rows.filter(~repeated)
