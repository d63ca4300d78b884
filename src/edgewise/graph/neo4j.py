"""Asking a Neo4j server, which itself judges whether a query only reads."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from neo4j import Transaction
from neo4j.graph import Node, Path, Relationship
from neo4j.time import DateTime

from edgewise.errors import EdgewiseError
from edgewise.graph import backend, catalogue
from edgewise.graph.backend import Gather, Question, T
from edgewise.graph.connection import Connection, ServerError
from edgewise.graph.cypher import FIRST_WORDS, Query, at, cannot_call, quoted
from edgewise.graph.model import COMPLETE, OWN
from edgewise.graph.rewording import WHOLE_RUNS, reworded, shortest_with_where, without_unfinished

_STATE = """
MATCH (r:UnfinishedRun) WHERE r._edgewise IS NOT NULL RETURN r.name AS name, r.status AS status, r._edgewise AS token
UNION ALL
MATCH (r:Run) WHERE r._edgewise IS NOT NULL RETURN r.name AS name, r.status AS status, r._edgewise AS token"""
_MAY_NOT_READ = "SHOW PROCEDURES YIELD name, mode, admin WHERE admin OR NOT mode IN ['READ', 'DEFAULT'] RETURN name"
_HARMLESS = ("dbms.components", "dbms.info", "dbms.showcurrentuser")
_REACH_OUTSIDE = re.compile(r"apoc\.(bolt|cypher|case|when|export|import|load|log|periodic|systemdb)\b|gds\..*export")
"""Procedures that count as reading, but use files or the network, or run other queries."""
# Past two million rows, a step of 0 makes it fail.
_PACKED = """CALL () {{ {query} }} WITH [{names}] AS row LIMIT 2000000 WITH collect(row) AS rows
UNWIND range(0, size(rows), CASE WHEN size(rows) < 2000000 THEN 100 ELSE 0 END) AS at RETURN rows[at..at + 100] AS part
"""
_TRIES = 3
_PLAIN = frozenset([type(None), str, int, float, bool])


class Neo4jGraph:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def ask(self, question: Question, gather: Gather[T]) -> tuple[T, list[str]]:
        try:
            self._check(query := shortest_with_where(question.query))
            if question.expects_many_rows and query.column_names():
                with suppress(EdgewiseError):  # There may be too many to pack, or the query may be no subquery.
                    return self._ask_packed(question, query, gather)
            for _ in range(_TRIES):
                if answer := self._ask(question, query, gather):
                    return answer
        except ServerError as error:
            if error.code.endswith(("AccessMode", "NotALeader", "ForbiddenOnReadOnlyDatabase")):
                raise EdgewiseError(backend.CANNOT_WRITE) from None
            if ".Statement." in error.code:
                raise EdgewiseError(f"The query failed: {str(error).partition(' refused: ')[2]}") from None
            raise
        raise EdgewiseError(f"The runs on {self.connection.uri} changed during the query, again and again. Repeat it.")

    @contextmanager
    def _reading(self) -> Iterator[Transaction]:
        """A transaction that is never committed, as the read mode alone is no promise."""
        session = self.connection.session("READ", notifications_min_severity="WARNING")
        with session as opened, closing(opened.begin_transaction()) as transaction:
            yield transaction

    def _planned(self, text: str, parameters: Mapping[str, Any]) -> tuple[list[str], str | None]:
        """The columns and the kind of a query, without running it."""
        with self._reading() as transaction:
            unprofiled = re.sub(r"(?i)^(\s*(CYPHER(\s+\w+(\s*=\s*\w+)?)*?\s+)?)PROFILE\b", r"\1", text)
            result = transaction.run(f"EXPLAIN {unprofiled}", dict(parameters))
            return list(result.keys()), result.consume().query_type

    def _ask_packed(self, question: Question, query: Query, gather: Gather[T]) -> tuple[T, list[str]]:
        """The driver takes thirty times longer over a row than over an item of a list, so the server packs the rows."""
        names = query.column_names()
        packed = _PACKED.format(query=query.text[: query.tokens[-1].stop], names=", ".join(map(quoted, names)))
        return self.ask(
            Question(Query(packed), question.parameters),
            lambda _, parts: gather(names, (row for (part,) in parts for row in part)),
        )

    def _check(self, query: Query) -> None:
        refused = {name.lower() for (name,) in self.connection.rows(_MAY_NOT_READ)} if query.procedures else ()
        for name in query.procedures:
            if (name in refused and name not in _HARMLESS) or _REACH_OUTSIDE.match(name):
                raise cannot_call(name)
        # A statement that starts otherwise may manage the server, and take effect without a commit.
        is_usual = at(query.tokens, 0).keyword in FIRST_WORDS
        if not query.tokens or not (is_usual or self._planned(reworded(query.tokens), {})[1] == "r"):
            raise EdgewiseError(backend.CANNOT_WRITE)

    def _ask(self, question: Question, query: Query, gather: Gather[T]) -> tuple[T, list[str]] | None:
        """None if a push or a removal overlapped the query, since a reader sees each batch as it is committed."""
        with self._reading() as transaction:
            before = transaction.run(_STATE).values()
            whole = [name for name, status, _ in before if status == COMPLETE]
            if question.runs and set(question.runs) != set(whole):
                raise EdgewiseError(
                    "--run chooses the runs of the embedded graph, and a server answers over all of its own. "
                    "Name the runs in the query instead: WHERE r.run IN $runs."
                )
            parameters = {**question.parameters, WHOLE_RUNS: whole}
            text, notes = reworded(query.tokens), list[str]()
            if any(status in (catalogue.LOADING, catalogue.REMOVING) for _, status, _ in before):
                text, notes = self._around_unfinished(query, text, parameters, catalogue.unfinished(transaction))
            result, plain = transaction.run(text, parameters), _Values(transaction)
            shown = [index for index, name in enumerate(result.keys()) if not name.startswith(f"{OWN}_")]
            columns = self._headings(question.query, [result.keys()[index] for index in shown], parameters)
            answer = gather(columns, ([plain(row[index]) for index in shown] for row in result))
            summary = result.consume()
            # The harmless procedures count as administration. Beside them, a write would have failed or is undone.
            if summary.query_type != "r" and not {*query.procedures} & {*_HARMLESS}:
                raise EdgewiseError(backend.CANNOT_WRITE)
            plain.name_ends()
            if {token for *_, token in transaction.run(_STATE)} != {token for *_, token in before}:
                return None
            types = transaction.run("CALL db.relationshipTypes()").value() if query.types() else []
        if summary.profile:
            notes.append(summary.profile["args"]["string-representation"])
        elif summary.plan:
            answer = gather(["operator", "details", "estimated_rows"], _steps(summary.plan))
        if before and re.search(r"\.created\s*[<>=]+\s*['\"]", query.text):
            notes.append("Run.created is a time, which no text matches. Write the text as datetime('2026-01-31').")
        notes += question.absent([name for name, *_ in before], types)
        statuses = summary.gql_status_objects  # `absent` has a better note than 01N51 on an unknown type.
        warnings = [one.status_description for one in statuses if one.is_notification and one.gql_status != "01N51"]
        return answer, notes + [one.removeprefix("warn: ") for one in warnings if OWN not in one]

    def _around_unfinished(
        self, query: Query, text: str, parameters: Mapping[str, Any], runs: Sequence[catalogue.Unfinished]
    ) -> tuple[str, list[str]]:
        """The query in words that leave out the edges of unfinished runs, if there are such words, and a note."""
        careful = reworded(without_unfinished(query, {kind for run in runs for kind in run.types}).tokens)
        if careful == text:
            return text, []
        outcome = "the answer may include some of its edges"
        with suppress(ServerError):
            if not re.search(r"(?i)DISTINCT ?\*", query.text):  # A new variable would count among those.
                self._planned(careful, parameters)
                text, outcome = careful, "its edges are left out"
        return text, [
            f"The run {run.name} is unfinished on the server ({run.status}), so {outcome}. If no one is at work on it, "
            f"{run.push.by or 'its owner'} can finish it with `edgewise push`, or clear it with `edgewise rm`."
            for run in runs
        ]

    def _headings(self, query: Query, found: list[str], parameters: Mapping[str, Any]) -> list[str]:
        """A column without an alias is named by its text, which rewording may have changed."""
        words = [token.keyword for token in query.tokens]
        if words.count("RETURN") == words.count("UNION") + 1 and len(names := query.column_names()) == len(found):
            return names
        with suppress(ServerError):
            return found if all(name in query.text for name in found) else self._planned(query.text, parameters)[0]
        return found


def _steps(plan: Mapping[str, Any]) -> Iterator[list[Any]]:
    yield [plan["operatorType"].partition("@")[0], plan["args"].get("Details", ""), plan["args"].get("EstimatedRows")]
    for child in plan.get("children", ()):
        yield from _steps(child)


class _Values:
    """The driver's values in the shapes that `Graph` promises."""

    def __init__(self, transaction: Transaction) -> None:
        self.transaction = transaction
        self.edges: list[dict[str, Any]] = []

    def __call__(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, list):
            return [item if type(item) in _PLAIN else self(item) for item in value]
        if isinstance(value, Path):
            return backend.path(self(list(value.nodes)), self(list(value.relationships)))
        if isinstance(value, DateTime):
            return value.to_native().isoformat()
        if not isinstance(value, dict | Node | Relationship):
            return value
        properties = {name: self(item) for name, item in value.items() if not name.startswith(OWN)}
        if not isinstance(value, Relationship):
            return properties
        self.edges.append(backend.edge(*value.nodes, value.type, properties))
        return self.edges[-1]

    def name_ends(self) -> None:
        """A relationship arrives without the properties of its ends, which are fetched here in one go."""
        ends = [(edge, end) for edge in self.edges for end in ("source", "target")]
        wanted = ", ".join(f".{key}" for key in backend.NODE_KEYS)
        cypher = f"UNWIND $ids AS id MATCH (n) WHERE elementId(n) = id RETURN id, n {{{wanted}}}"
        ids = list({edge[end].element_id for edge, end in ends})
        found = dict(self.transaction.run(cypher, ids=ids).values()) if ids else {}
        for edge, end in ends:
            node = edge[end]  # The nodes of db.schema.visualization exist only in its answer.
            edge[end] = backend.node_key(found.get(node.element_id, node), node.element_id)
