"""Writing one run's nodes and edges to a server, so that any step can be repeated and none counts twice."""

import hashlib
import math
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from neo4j import Transaction

from edgewise.errors import EdgewiseError
from edgewise.graph import catalogue, model
from edgewise.graph.catalogue import DATASET, WRITERS, Overtaken, Unfinished
from edgewise.graph.connection import Connection, ServerError
from edgewise.graph.placement import Placement
from edgewise.runs.run import Run

NODES_AT_ONCE = 20_000
VALUES_AT_ONCE = 40_000
"""Of edges, counting both ends and each column. The server holds a transaction in memory."""

_PRESENT = "MATCH (e:Entity) WHERE e.id IN $ids RETURN e.id, elementId(e), e._edgewise IS NOT NULL"
_CREATE = "UNWIND $ids AS id CREATE (e:Entity {id: id, _edgewise: [$token]}) RETURN collect([id, elementId(e)])"
_BY_ELEMENT = "UNWIND $elements AS element MATCH (e) WHERE elementId(e) = element"
_NEED = f"{_BY_ELEMENT} AND NOT $token IN e._edgewise SET e._edgewise = e._edgewise + $token"
_DATASET = f"""
OPTIONAL MATCH {DATASET.format("$sha256")}
FOREACH (_ IN CASE WHEN d IS NULL THEN [1] END | CREATE (:Dataset {{_edgewise: [$token], _edgewise_sha256: $sha256}}))
WITH d WHERE NOT $token IN d._edgewise SET d._edgewise = d._edgewise + $token"""
_MEASURES = f"MATCH {DATASET.format('$sha256')} {_BY_ELEMENT} MERGE (e)<-[:MEASURES {{_edgewise: 0}}]-(d)"
_WRITER = "MATCH (writer:EdgewiseLane {_edgewise: $token, lane: $writer})"
# Each node is looked up once for the batch, and not once for each of its edges.
_EDGES = """
CALL () {{
  UNWIND range(0, size($ids) - 1) AS at WITH at, $ids[at] AS id
  MATCH (e) WHERE elementId(e) = id[0] AND e[id[1]] = id[2]
  WITH e, at ORDER BY at RETURN collect(e) AS nodes
}}
UNWIND CASE WHEN size(nodes) = size($ids) THEN range(0, size($source) - 1) END AS i
WITH nodes[$source[i]] AS source, nodes[$target[i]] AS target, i
CREATE (source)-[r:`{kind}` {{run: $run{properties}}}]->(target)"""


def checksum(run: Run, placement: Placement | None) -> str:
    """Of what decides the batches: one fingerprint may keep other edges on a machine that rounds otherwise."""
    settings = WRITERS, VALUES_AT_ONCE, run.record.software["edgewise"], run.nodes, placement and placement.nodes
    digest = hashlib.sha256(repr(settings).encode())
    for batch in run.batches(["source", "target"]):
        for column in batch.columns:
            digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()


def index_entities(connection: Connection) -> None:
    """With a text index, since that goes together with any range index or constraint that others make on the id."""
    indexed = "SHOW INDEXES YIELD labelsOrTypes AS labels, properties WHERE labels = ['Entity'] AND properties = ['id']"
    if not connection.rows(indexed):
        connection.change_schema("CREATE TEXT INDEX edgewise_entity_id IF NOT EXISTS FOR (n:Entity) ON (n.id)")


class Loading:
    def __init__(self, connection: Connection, run: Run, entry: Unfinished) -> None:
        self.connection, self.run, self.entry = connection, run, entry
        self.step: Callable[..., Any] = partial(catalogue.while_unfinished, connection, entry)
        self._stop = threading.Event()
        self._written = [0] * WRITERS

    def _statement(self, cypher: str, elements: Sequence[str] = (), **values: Any) -> None:
        self.step(lambda one: one.run(cypher, values, elements=elements, token=self.entry.token).consume())

    def datasets(self) -> None:
        for sha256 in {one.sha256 for run in self.run.lineage() for one in run.record.datasets}:
            self._statement(_DATASET, sha256=sha256)

    def entities(self) -> Placement:
        """Find or make a node for each id, and link the datasets to those that they measure."""
        index_entities(self.connection)
        measures, in_parts = model.measured([self.run]), self.connection.in_parts
        ids = model.entity_ids([self.run], measures)
        parts = in_parts("nodes", ids, NODES_AT_ONCE, lambda part: self.step(partial(self._entities, part)))
        element = {name: found for part in parts for name, found in part.items()}
        for sha256, names in measures.items():
            elements = [element[name] for name in names]
            in_parts("measures", elements, NODES_AT_ONCE, partial(self._statement, _MEASURES, sha256=sha256))
        each = np.arange(len(self.run.nodes))
        return Placement([[element[name], "id", name] for name in self.run.nodes], each, each)

    def _entities(self, ids: Sequence[str], transaction: Transaction) -> dict[str, str]:
        """Our own node if there is one, or else someone's. If they have several with one id, it gets its own."""
        own, theirs = {}, defaultdict(list)
        for name, element, ours in transaction.run(_PRESENT, ids=ids):
            if ours:
                own[name] = element
            else:
                theirs[name].append(element)
        found = {name: elements[0] for name, elements in theirs.items() if len(elements) == 1} | own
        transaction.run(_NEED, elements=list(own.values()), token=self.entry.token).consume()
        created = transaction.run(_CREATE, ids=[name for name in ids if name not in found], token=self.entry.token)
        return found | dict(created.value()[0])

    def edges(self, placement: Placement, advance: Callable[[int], None]) -> int:
        """Write the edges whose ends have a place, and count them."""

        def drive(writer: int, kind: str, edges: pa.Table, batches: Sequence[np.ndarray]) -> None:
            def write(rows: Any) -> None:
                if not self._stop.is_set():
                    self.connection.transact(partial(self._batch, writer, kind, edges.take(rows), placement))
                    self._written[writer] += len(rows)
                    advance(len(rows))

            try:
                for rows in batches:
                    self.connection.in_parts("edges", rows, len(rows), write)
            except BaseException as error:
                self._stop.set()
                if isinstance(error, ServerError) and error.code.endswith("EntityNotFound"):
                    raise Overtaken from None  # The writer's node went while this waited for it.
                raise

        with ThreadPoolExecutor(WRITERS) as pool:
            try:
                for kind, edges in model.typed_edges(self.run, [*self.run.columns, model.OWN]):
                    for index, end in enumerate(placement.ends(edges)):
                        edges = edges.set_column(index, edges.column_names[index], pa.array(end))
                    edges = edges.filter(np.minimum(edges["source"], edges["target"]) >= 0).combine_chunks()
                    batches = _tiles(edges) if len(edges) else []
                    share = math.ceil(len(batches) / WRITERS)
                    shares = [batches[writer * share : (writer + 1) * share] for writer in range(WRITERS)]
                    for job in [pool.submit(drive, writer, kind, edges, shares[writer]) for writer in range(WRITERS)]:
                        job.result()
            finally:
                self._stop.set()
        return sum(self._written)

    def _batch(self, writer: int, kind: str, edges: pa.Table, placement: Placement, transaction: Transaction) -> None:
        where = {"token": self.entry.token, "writer": writer}
        done = transaction.run(f"{_WRITER} SET writer.locked = true RETURN writer.edges", where).value()
        if not done or done[0] is None:
            raise Overtaken
        edges = edges[done[0] - self._written[writer] :]  # An earlier try, or another client, wrote the others.
        if not len(edges):
            return
        cypher, values = self._statement_for(kind, edges, placement)
        if transaction.run(cypher, values).consume().counters.relationships_created != len(edges):
            raise EdgewiseError(f"Someone deleted nodes of {self.run.name} from the server meanwhile. Push it again.")
        transaction.run(f"{_WRITER} SET writer.edges = writer.edges + $edges", where, edges=len(edges)).consume()

    def _statement_for(self, kind: str, edges: pa.Table, placement: Placement) -> tuple[str, dict[str, Any]]:
        used, ends = np.unique([edges["source"], edges["target"]], return_inverse=True)
        source, target = ends.reshape(2, -1).tolist()
        ids = [placement.nodes[position] for position in used.tolist()]
        values = {"run": self.run.name, "ids": ids, "source": source, "target": target}
        properties, odd = "", {}
        for index, name in enumerate(edges.drop_columns(["source", "target"]).column_names):
            column = model.property_values(edges[name])
            if re.fullmatch(r"[A-Za-z0-9_]+", name):
                properties += f", `{name}`: $column{index}[i]"
                values[f"column{index}"] = column.to_pylist()
            else:  # any other name travels as data
                odd[name] = column
        cypher = _EDGES.format(kind=kind, properties=properties)  # `Edges` allows only plain names as types
        return (f"{cypher} SET r += $odd[i]", values | {"odd": pa.table(odd).to_pylist()}) if odd else (cypher, values)


def _tiles(edges: pa.Table) -> list[np.ndarray]:
    """The rows of each batch: about a square of the adjacency matrix, as a commit pays for each node it touches."""
    count = math.ceil(len(edges) * edges.num_columns / VALUES_AT_ONCE)
    side = math.ceil(math.sqrt(count))
    target = np.asarray(edges["target"])
    stripes = np.array_split(np.argsort(np.asarray(edges["source"]), kind="stable"), side)
    # Each writer's stripes start at other targets, so that they seldom wait for each other's locks.
    ordered = np.concatenate(
        [
            np.roll(part[np.argsort(target[part], kind="stable")], len(part) * (index * WRITERS // side) // WRITERS)
            for index, part in enumerate(stripes)
        ]
    )
    return np.array_split(ordered, min(count, len(edges)))
