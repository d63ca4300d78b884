"""Changing a Neo4j server's copy of the runs: pushing one, removing one, and annotating its nodes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace as altered
from functools import partial
from typing import Any, Literal

from neo4j import Transaction

from edgewise.errors import EdgewiseError, counted
from edgewise.graph import catalogue, loading, model, packing, removal
from edgewise.graph.catalogue import LOADING, REMOVING, Listed, Push, Unfinished
from edgewise.graph.connection import Connection, ServerError
from edgewise.graph.placement import Placement, onto_nodes
from edgewise.runs.run import Run
from edgewise.runtime.progress import Progress

Replace = Literal["none", "own", "any"]
"""Which other runs a push may take a name from."""

_RENAME = "give this one another name: `edgewise import RUN --name NEW`"
_ANYTHING_LEFT = "MATCH (r:Run|UnfinishedRun) WHERE r._edgewise IS NOT NULL RETURN 1 LIMIT 1"


class NameTaken(EdgewiseError):
    """The server has something else under a run's name."""

    own = False


class Server:
    def __init__(self, connection: Connection, progress: Progress, me: Push) -> None:
        self.connection, self.progress, self.me = connection, progress, me
        # The first release kept Entity.id unique, for everyone, and wrote `created` as text.
        if connection.rows("SHOW CONSTRAINTS YIELD name WHERE name = 'edgewise_entity'"):
            connection.change_schema("DROP CONSTRAINT edgewise_entity IF EXISTS")
            if connection.rows(_ANYTHING_LEFT):
                loading.index_entities(connection)
        if connection.rows("MATCH (r:Run) WHERE r._edgewise IS NOT NULL AND r.created IS :: STRING NOT NULL RETURN 1"):
            connection.in_turn(lambda transaction: catalogue.rewrite(transaction, catalogue.listed(transaction)))

    def _drop_unused_schema(self) -> None:
        if not self.connection.rows(_ANYTHING_LEFT):
            self.connection.change_schema("DROP INDEX edgewise_entity_id IF EXISTS")
            self.connection.change_schema("DROP CONSTRAINT edgewise_lock IF EXISTS")

    def push(self, run: Run, replace: Replace, onto: Sequence[list[str]] = ()) -> int | None:
        """Copy a run, and count the edges that it now has there. None if it was there already."""
        model.check_property_names(run.columns, f"The run {run.name}")
        placement = onto_nodes(self.connection, run, list(onto)) if onto else None
        types, push = list(run.record.edges.relationships), altered(self.me, onto=list(onto))
        checksum, edges = loading.checksum(run, placement), None
        wanted = Unfinished(catalogue.new_token(), run.name, LOADING, run.fingerprint, types, push, checksum)
        while entry := self.connection.in_turn(partial(self._claim, run, wanted, replace, edges is not None)):
            if entry.status == REMOVING:
                removal.finish(self.connection, entry)
                continue
            edges = len(run) - len(placement.unplaced or ()) if placement else len(run)
            with suppress(catalogue.Overtaken):
                self._load(run, entry, placement, edges)
        if edges is not None and placement and placement.note:
            self.progress.say(placement.note)
        return edges

    def _claim(
        self, run: Run, wanted: Unfinished, replace: Replace, loaded: bool, transaction: Transaction
    ) -> Unfinished | None:
        """What must be loaded or removed next for the run to be there; None once it is."""
        name, uri = wanted.name, self.connection.uri
        if name in catalogue.foreign_names(transaction):
            raise NameTaken(f"{uri} has a Run node named {name!r} that edgewise did not write, so {_RENAME}.")
        held = catalogue.holders(transaction).get(name)
        same = held is not None and held.fingerprint == wanted.fingerprint
        moves = held is not None and wanted.push.onto not in ([], held.push.onto)
        if held and same and held.status == model.COMPLETE and not moves:
            self._complete_record(run, transaction)
            return None
        if loaded:
            raise EdgewiseError(f"Another client removed or replaced {name} on {uri} during this push.")
        if isinstance(held, Unfinished) and (held.status == REMOVING or (same and held.checksum == wanted.checksum)):
            return held
        if held and (not same or held.status in (model.COMPLETE, LOADING)):
            self._check_replacing(held, same, replace)
            catalogue.retire(transaction, name)
            return self._claim(run, wanted, replace, loaded, transaction)
        catalogue.begin(transaction, wanted)
        return wanted

    def _check_replacing(self, held: Listed | Unfinished, same: bool, replace: Replace) -> None:
        taken = f"{'The same' if same else 'A different'} run is already named {held.name!r} on {self.connection.uri}"
        if held.push.is_anothers(self.me) and not (same and held.status == LOADING):
            if replace != "any":
                raise NameTaken(f"{taken}. {held.push.by} pushed it from another workspace, so {_RENAME}.")
            self.progress.say(f"Replacing {held.name}, which {held.push.by} pushed.")
        elif not same and replace == "none":
            error = NameTaken(f"{taken}{'. Pass --replace, or' if held.push.workspace else ', so'} {_RENAME}.")
            error.own = bool(held.push.workspace)
            raise error

    def _complete_record(self, run: Run, transaction: Transaction) -> None:
        """A run that the first release pushed becomes this client's, if it has the whole record."""
        runs = catalogue.listed(transaction)
        if packing.INCOMPLETE not in run.notes and any(one.name == run.name and not one.push.by for one in runs):
            runs = [altered(one, push=self.me) if one.name == run.name else one for one in runs]
            catalogue.rewrite(transaction, runs)
            catalogue.attach(transaction, {one.fingerprint: packing.packed(one) for one in run.lineage()})

    def _load(self, run: Run, entry: Unfinished, placement: Placement | None, total: int) -> None:
        load = loading.Loading(self.connection, run, entry)
        load.datasets()
        placement = placement or load.entities()
        with self.progress.stage("Pushing", total) as advance:
            edges = load.edges(placement, advance)

        def complete(packed: Mapping[str, Mapping[str, Any]], transaction: Transaction) -> None:
            catalogue.complete(transaction, entry, run, edges)
            catalogue.attach(transaction, packed, renew=entry.token)

        packed = {one.fingerprint: packing.packed(one) for one in run.lineage()[1:]}
        packed[run.fingerprint] = packing.packed(run, placement.unplaced)
        try:
            load.step(partial(complete, packed))
        except ServerError as error:
            if not error.too_large:
                raise
            load.step(partial(complete, {}))
            self.progress.say(f"The server had too little memory for the whole record of {run.name}, and holds part.")

    def remove(self, held: Listed | Unfinished) -> None:
        def retire(transaction: Transaction) -> list[Unfinished]:
            now = catalogue.holders(transaction).get(held.name)
            if now and now.fingerprint == held.fingerprint:
                catalogue.retire(transaction, held.name)
            return [one for one in catalogue.unfinished(transaction) if (one.name, one.status) == (held.name, REMOVING)]

        for entry in self.connection.in_turn(retire):
            removal.finish(self.connection, entry)
        self._drop_unused_schema()

    def annotate(self, properties: Mapping[str, Mapping[str, Any]]) -> None:
        """Set properties of the nodes with these ids; None removes one. What others wrote is left as it is."""

        def annotate(ids: Sequence[str]) -> int:
            return self.connection.in_turn(partial(_annotate, properties, ids))

        if spared := sum(self.connection.in_parts("annotations", list(properties), loading.NODES_AT_ONCE, annotate)):
            self.progress.say(
                f"Left out {counted(spared, 'annotation')} on {self.connection.uri}, where the node or the property "
                "is someone else's."
            )
        self._drop_unused_schema()


def _annotate(properties: Mapping[str, Mapping[str, Any]], ids: Sequence[str], transaction: Transaction) -> int:
    changes, spared = [], 0
    theirs = {key for keys in catalogue.unique_properties(transaction, "Entity") for key in keys}
    nodes = transaction.run("MATCH (e:Entity) WHERE e.id IN $ids RETURN elementId(e), properties(e)", ids=ids)
    for element, present in nodes:
        own, wanted = present.get("_edgewise_keys", []), properties[present["id"]]
        allowed = {
            key: value
            for key, value in wanted.items()
            if model.OWN in present and (key in own or key not in present) and (value is None or key not in theirs)
        }
        spared += sum(key not in allowed and value not in (None, present.get(key)) for key, value in wanted.items())
        if any(present.get(key) != value for key, value in allowed.items()):
            keys = [key for key in dict.fromkeys([*own, *allowed]) if allowed.get(key, True) is not None]
            changes.append([element, allowed | {"_edgewise_keys": keys}])
    cypher = "UNWIND $changes AS change MATCH (e) WHERE elementId(e) = change[0] SET e += change[1]"
    transaction.run(cypher, changes=changes).consume()
    return spared
