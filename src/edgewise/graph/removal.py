"""Deleting from a server what edgewise wrote for one run, and nothing else. Each step can be repeated."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from edgewise.graph import catalogue, model
from edgewise.graph.catalogue import Overtaken, Unfinished
from edgewise.graph.connection import Connection

AT_ONCE = 20_000

# Each step is a pattern for `x`, a test of it, and what to do with it.
_EDGES = "()-[x{}]->()", "x.run = $name AND x._edgewise IS NOT NULL", "DELETE x"
_RELEASE = "(x{})", "$token IN x._edgewise", "SET x._edgewise = [token IN x._edgewise WHERE token <> $token]"
_UNMEASURE = "(d)-[x{}]->()", "x._edgewise = 0 AND d._edgewise = []", "DELETE x"
# A node stays if anyone else has given it a relationship, a label or a property.
_NODES = (
    "(x{})",
    "x._edgewise = [] AND size(labels(x)) = 1 AND NOT EXISTS { (x)--() } "
    "AND all(key IN keys(x) WHERE key STARTS WITH '_edgewise' "
    "OR key IN $own[labels(x)[0]] + coalesce(x._edgewise_keys, []))",
    "DELETE x",
)
_OWN_KEYS = {"Dataset": list(model.DATASET_KEYS), "Entity": ["id"]}


def finish(connection: Connection, run: Unfinished) -> None:
    """Delete a retired run's edges, then the nodes that only it needed."""
    values = {"name": run.name, "token": run.token, "own": _OWN_KEYS}

    def change(cypher: str, ids: Sequence[str]) -> None:
        catalogue.while_unfinished(connection, run, lambda turn: turn.run(cypher, values, ids=ids).consume())

    def scan(cypher: str) -> Iterator[list[str]]:
        with connection.session(fetch_size=AT_ONCE) as session:
            rows = iter(session.run(cypher, values))
            while ids := [row[0] for row in islice(rows, AT_ONCE)]:
                yield ids

    steps = [(kind, _EDGES) for kind in run.types]
    steps += [("Dataset", _RELEASE), ("MEASURES", _UNMEASURE), ("Dataset", _NODES)]
    steps += [("Entity", _RELEASE), ("Entity", _NODES)]
    with suppress(Overtaken):
        for label, (pattern, test, action) in steps:
            cypher = f"UNWIND $ids AS id MATCH {pattern.format('')} WHERE elementId(x) = id AND {test} {action}"
            found = True
            while found:  # A scan may miss some while others are deleted, so only an empty one counts.
                found = False
                for ids in scan(f"MATCH {pattern.format(f':`{label}`')} WHERE {test} RETURN elementId(x)"):
                    connection.in_parts(action, ids, AT_ONCE, partial(change, cypher))
                    found = True
        connection.in_turn(lambda transaction: catalogue.end(transaction, run.token))
