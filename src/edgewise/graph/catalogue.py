"""The runs on a server. Each function here works in one transaction, during the client's turn.

A run that is being loaded or removed is an UnfinishedRun, and becomes a Run only in the last transaction of its
push. Whatever edgewise writes bears the property `_edgewise`: on a Run node it is the run's token, on its edges
their row in the run, and on Entity and Dataset nodes the list of the tokens of the runs that need them.
"""

import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from neo4j import Transaction

from edgewise.errors import EdgewiseError
from edgewise.graph import model
from edgewise.graph.connection import Connection, T
from edgewise.graph.model import RunNode
from edgewise.runs.record import DatasetRecord, ParentRecord, removed_name
from edgewise.runs.run import Run

LOADING, REMOVING = "loading", "removing"
WRITERS = 2
"""Edges go in this many transactions at a time. Each writer counts its edges on an EdgewiseLane node of its own."""


@dataclass(frozen=True)
class Push:
    """Who pushed a run, and where its edges went. The first release recorded none of this."""

    by: str = ""
    workspace: str = ""
    onto: list[list[str]] = field(default_factory=list)
    """The label and property of the sources and of the targets, unless those are Entity nodes."""

    def is_anothers(self, mine: "Push") -> bool:
        return bool(self.workspace) and (self.by, self.workspace) != (mine.by, mine.workspace)

    @property
    def where(self) -> list[str]:
        return list(dict.fromkeys(".".join(end) for end in self.onto))


@dataclass(frozen=True)
class Listed(RunNode):
    """A Run node that edgewise wrote."""

    token: int
    types: list[str]
    push: Push
    pinned: bool = False
    """Whether someone else has added to the node, which therefore stays."""

    @property
    def properties(self) -> dict[str, Any]:
        return super().properties | {"pushed_by": self.push.by or None, "onto": self.push.where or None}


@dataclass(frozen=True)
class Unfinished:
    token: int
    name: str
    status: str
    fingerprint: str
    types: list[str]
    push: Push
    checksum: str = ""
    """Of the edges and their order. A push resumes only if its own are the same."""


def new_token() -> int:
    return secrets.randbits(34)  # small enough for Neo4j to store in one block


def listed(transaction: Transaction) -> list[Listed]:
    rows = transaction.run(
        "MATCH (r:Run) WHERE r._edgewise IS NOT NULL RETURN r._edgewise, r._edgewise_record, keys(r), "
        "size(labels(r)) > 1 OR EXISTS { (r)-[link]-() WHERE link._edgewise IS NULL }"
    )
    found = []
    for token, text, keys, added_to in rows:
        name, status, facts, parents, datasets, types, *push = json.loads(text)
        records = [ParentRecord(**one) for one in parents], [DatasetRecord(**one) for one in datasets]
        run = Listed(name, status, facts, *records, token, types, Push(*push))
        foreign_keys = {key for key in keys if not key.startswith(model.OWN)} - set(run.properties)
        found.append(replace(run, pinned=added_to or bool(foreign_keys)))
    return found


def unfinished(transaction: Transaction) -> list[Unfinished]:
    rows = transaction.run("MATCH (r:UnfinishedRun) WHERE r._edgewise IS NOT NULL RETURN r._edgewise_record")
    stored = [json.loads(text) for (text,) in rows]
    return [Unfinished(**one | {"push": Push(**one.get("push", {}))}) for one in stored]


class Overtaken(Exception):
    """Another client has finished or removed the run that this one is at work on."""


def while_unfinished(connection: Connection, run: Unfinished, work: Callable[[Transaction], T]) -> T:
    """Take a turn for a run, unless its name and its edges may be another run's by now."""

    def checked(transaction: Transaction) -> T:
        if run not in unfinished(transaction):
            raise Overtaken
        return work(transaction)

    return connection.in_turn(checked)


def holders(transaction: Transaction) -> dict[str, Listed | Unfinished]:
    """What goes by each name that edgewise gave: a run, finished or not, or an ancestor."""
    runs: list[Listed | Unfinished] = [*listed(transaction), *unfinished(transaction)]
    return {one.name: one for one in runs}


def foreign_names(transaction: Transaction) -> list[str]:
    rows = transaction.run("MATCH (r:Run) WHERE r._edgewise IS NULL AND r.name IS :: STRING NOT NULL RETURN r.name")
    return rows.value()


def begin(transaction: Transaction, run: Unfinished) -> None:
    node = {"name": run.name, "status": run.status, model.OWN: run.token, "_edgewise_record": json.dumps(asdict(run))}
    transaction.run("CREATE (:UnfinishedRun $node)", node=node)
    for lane in range(WRITERS) if run.status == LOADING else ():
        transaction.run("CREATE (:EdgewiseLane {_edgewise: $token, lane: $lane, edges: 0})", token=run.token, lane=lane)


def end(transaction: Transaction, token: int) -> None:
    """Deleting the writers' nodes waits for any batch under way, and stops the next."""
    for label in ("EdgewiseLane", "UnfinishedRun"):
        transaction.run(f"MATCH (n:{label} {{_edgewise: $token}}) DELETE n", token=token)


def complete(transaction: Transaction, entry: Unfinished, run: Run, edges: int) -> None:
    (loaded,) = transaction.run("MATCH (n:EdgewiseLane {_edgewise: $run}) RETURN sum(n.edges)", run=entry.token).value()
    if loaded != edges:
        raise EdgewiseError(
            f"The server holds {loaded:,} of the {edges:,} edges of {run.name}. Remove it with "
            "`edgewise rm --server-only`, and push it again."
        )
    end(transaction, entry.token)
    before = listed(transaction)
    # A node that stood for this run's lineage becomes the run, with whatever others have added to it.
    former = next((one for one in before if (one.name, one.fingerprint) == (run.name, run.fingerprint)), None)
    if former:
        transaction.run("MATCH (r:Run {_edgewise: $old}) SET r._edgewise = $new", old=former.token, new=entry.token)
    node = Listed(**vars(RunNode.of(run, model.COMPLETE)), token=entry.token, types=entry.types, push=entry.push)
    known, push = {one.fingerprint for one in before}, replace(entry.push, onto=[])
    ancestors = [Listed(**vars(one), token=new_token(), types=[], push=push) for one in model.ancestors(run)]
    new = [one for one in ancestors if one.fingerprint not in known]
    rewrite(transaction, [node, *(one for one in before if one is not former), *new])


def attach(transaction: Transaction, packed: Mapping[str, Mapping[str, Any]], renew: int | None = None) -> None:
    """Give Run nodes what `packing` made of their runs, by fingerprint. Only `renew` loses what it had."""
    cypher = "MATCH (r:Run {_edgewise: $token}) WHERE r._edgewise_run IS NULL OR $token = $renew SET r += $packed"
    for run in listed(transaction):
        if run.fingerprint in packed:
            transaction.run(cypher, token=run.token, renew=renew, packed=packed[run.fingerprint]).consume()


def retire(transaction: Transaction, name: str) -> None:
    """Free a name. Edges that went by it are left to an UnfinishedRun, for `removal` to delete."""
    for run in unfinished(transaction):
        if run.name == name:
            end(transaction, run.token)
            begin(transaction, replace(run, status=REMOVING))
    runs = listed(transaction)
    for index, one in enumerate(runs):
        if one.name == name:
            if one.status == model.COMPLETE:
                begin(transaction, Unfinished(one.token, name, REMOVING, one.fingerprint, one.types, one.push))
            gone = removed_name(name, one.fingerprint)
            runs[index] = replace(one, name=gone, status=model.REMOVED, push=replace(one.push, onto=[]))
    rewrite(transaction, runs)


def rewrite(transaction: Transaction, runs: Sequence[Listed]) -> None:
    """Make the Run nodes and their links those that the model gives for these runs."""
    taken = [one.name for one in runs if one.status == model.COMPLETE] + foreign_names(transaction)
    wanted = model.Provenance(runs, [index for index, one in enumerate(runs) if one.pinned], taken)
    nodes = [one.properties | {model.OWN: one.token, "_edgewise_record": _record(one)} for one in wanted.runs]
    datasets = [one | {"_edgewise_sha256": one["sha256"]} for one in wanted.datasets]
    values = {
        "nodes": _within_constraints(transaction, "Run", nodes),
        "datasets": _within_constraints(transaction, "Dataset", datasets),
        "tokens": [one.token for one in wanted.runs],
        "derived": wanted.derived_from,
        "used": wanted.used,
    }
    for statement in _REWRITE:
        transaction.run(statement, values).consume()


def _record(run: Listed) -> str:
    parents, datasets = [one.model_dump() for one in run.parents], [one.model_dump() for one in run.datasets]
    return json.dumps([run.name, run.status, run.facts, parents, datasets, run.types, *asdict(run.push).values()])


def unique_properties(transaction: Transaction, label: str) -> list[list[str]]:
    """The sets of properties that someone's constraints keep unique among the nodes with this label."""
    return transaction.run(
        f"SHOW CONSTRAINTS YIELD type, entityType, labelsOrTypes, properties WHERE labelsOrTypes = ['{label}'] "
        "AND entityType = 'NODE' AND (type CONTAINS 'UNIQUE' OR type CONTAINS 'KEY') RETURN properties"
    ).value()


def _within_constraints(transaction: Transaction, label: str, nodes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Leave out each value that someone's uniqueness constraint would refuse. edgewise reads only its own marks."""
    for key, *others in unique_properties(transaction, label):
        if nodes and {key, *others} <= set(nodes[0]):
            theirs = f"MATCH (n:{label}) WHERE n._edgewise IS NULL AND n.{key} IN $values RETURN n.{key}"
            taken = transaction.run(theirs, values=[node[key] for node in nodes]).value()
            # A value may pass from one of our nodes to another.
            cleared = "n._edgewise IS NOT NULL" if label == "Run" else "n._edgewise_sha256 IS NOT NULL"
            transaction.run(f"MATCH (n:{label}) WHERE {cleared} REMOVE n.{key}").consume()
            for node in nodes:
                node[key] = None if node[key] in taken else node[key]
                taken.append(node[key])
    return nodes


DATASET = "(d:Dataset WHERE d._edgewise IS NOT NULL AND coalesce(d._edgewise_sha256, d.sha256) = {})"
"""The pattern of our Dataset with some checksum. The first release gave it only `sha256`."""
_REWRITE = (
    "MATCH (:Run)-[link:USED|DERIVED_FROM {_edgewise: 0}]->() DELETE link",
    "MATCH (r:Run) WHERE r._edgewise IS NOT NULL AND NOT r._edgewise IN $tokens DELETE r",
    "UNWIND $nodes AS node MERGE (r:Run {_edgewise: node._edgewise}) SET r += node",
    "UNWIND $derived AS link MATCH (child:Run {_edgewise: $tokens[link.source]}) "
    "MATCH (parent:Run {_edgewise: $tokens[link.target]}) "
    "CREATE (child)-[:DERIVED_FROM {role: link.role, _edgewise: 0}]->(parent)",
    f"UNWIND $datasets AS dataset MATCH {DATASET.format('dataset._edgewise_sha256')} SET d += dataset",
    "UNWIND $used AS link MATCH (r:Run {_edgewise: $tokens[link.source]}) "
    f"MATCH {DATASET.format('$datasets[link.target]._edgewise_sha256')} "
    "CREATE (r)-[:USED {role: link.role, _edgewise: 0}]->(d)",
)
