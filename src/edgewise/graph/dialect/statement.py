"""A whole query: its clauses, subqueries and unions."""

from dataclasses import replace

from edgewise.errors import EdgewiseError
from edgewise.graph.backend import CANNOT_WRITE
from edgewise.graph.cypher import FIRST_WORDS, Query, at
from edgewise.graph.dialect import functions, matching
from edgewise.graph.dialect.kinds import NODE, NULL, ODD, PATH, RELATIONSHIP, TEXT, TWINS, kind, list_of
from edgewise.graph.dialect.projection import Grouping, Projection
from edgewise.graph.dialect.reader import ABSENT, Reader, mistake, refusal
from edgewise.graph.dialect.scope import Scope
from edgewise.graph.dialect.syntax import expression, optional
from edgewise.graph.dialect.writing import TOO_DEEP, Site, Value, Writer

_WRITING = ("CREATE", "INSERT", "MERGE", "SET", "DELETE", "DETACH", "NODETACH", "REMOVE", "FOREACH")
_LISTINGS = {"db.relationshiptypes": ("relationshipType", RELATIONSHIP), "db.labels": ("label", NODE)}

Variables = dict[str, Value]


def statement(query: Query, writer: Writer) -> tuple[str, list[str]]:
    """The words for KGLite, and the names of the columns."""
    if other := next((name for name in query.procedures if name not in _LISTINGS), None):
        raise EdgewiseError(f"The embedded graph refuses the query, as it cannot call {other}. Use --neo4j.")
    if at(query.tokens, 0).keyword not in (*FIRST_WORDS, "EXPLAIN", "PROFILE", "CYPHER", "LET"):
        raise EdgewiseError(f"A query cannot write, and must start with one of {', '.join(FIRST_WORDS)}.")
    if query.procedures and not any(token.keyword == "RETURN" for token in query.tokens):
        query = Query(f"{query.text[: query.tokens[-1].stop]} RETURN *")
    try:
        words, columns = _union(writer, Reader(query.text, query.tokens, len(query.text)), {}, None, False)
    except RecursionError:
        raise refusal(query.text, *TOO_DEEP) from None
    if writer.only_run is not None and writer.runs_matched != {writer.only_run}:
        problem = "it has a shortest path within one run beside other relationships"
        raise refusal(query.text, problem, "Give each of them the same {run: 'name'}")
    writer.reads_every_property |= any(one.kind.holds(RELATIONSHIP, PATH) for one in columns.values())
    return words, list(columns)


def collected(site: Site, scope: Scope, reader: Reader) -> Value:
    """COLLECT { }, as a subquery before the clause. Each value is put in a list, since `collect` drops nulls."""
    words, columns = _union(scope.writer, reader, dict(scope.variables), {}, must_name=False)
    if len(columns) != 1:
        raise mistake(site.source, "it must return one column")
    (column,), item, lists = columns.values(), scope.writer.variable(NULL), scope.writer.variable(NULL)
    words = scope.called(f"{scope.called(words)} RETURN collect([{column}]) AS {lists}")
    scope.writer.subqueries.append((site.source, words, scope.used_in(words)))
    return Value(f"[{item} IN {lists} | {item}[0]]", list_of(column.kind))


def _subqueries(scope: Scope, start: int) -> list[str]:
    """The subqueries that go before the clause that was just read, which can see only what `scope` had before it."""
    found, scope.writer.subqueries[start:] = scope.writer.subqueries[start:], []
    for source, words, used in found:
        if not used <= scope.used_in(words):
            raise refusal(source, "it uses a variable of its own clause", "Name it in a WITH of its own")
    return [words for _, words, _ in found]


def _union(
    writer: Writer, reader: Reader, imported: Variables, outer: Variables | None, must_name: bool
) -> tuple[str, Variables]:
    """`outer` are the variables that a subquery's first WITH may import. It is None outside a subquery."""
    columns: Variables = {}
    parts: list[str] = []
    joins = set()
    while True:
        start = len(writer.subqueries)
        words, before = _clauses(writer, reader, imported, outer)
        last = Projection(before, imported, reader, must_name)
        if parts and set(columns) != set(last.values):
            raise mistake("UNION", "each side must return the same columns. Name them with AS")
        columns = columns or {name: writer.variable(NULL, name) for name in last.values}
        if not columns:
            raise mistake("RETURN *", "there is no variable to return")
        columns = {name: replace(one, kind=one.kind | last.values[name].kind) for name, one in columns.items()}
        returned = last.returned(columns)
        parts.append(" ".join([*words, *_subqueries(before, start), returned]))
        if not (join := reader.one_of("UNION ALL", "UNION")):
            break
        joins.add(join)
    reader.finish()
    if len(joins) > 1:
        raise mistake("UNION", "it cannot be mixed with UNION ALL")
    if joins != {"UNION"} or not any(one.kind.holds(TWINS, ODD) for one in columns.values()):
        return f" {''.join(joins)} ".join(parts), columns
    grouping = Grouping(Scope(writer))
    values = {name: grouping.key("UNION", one) for name, one in columns.items()}
    columns = {name: writer.variable(one.kind, name) for name, one in columns.items()}
    returned = ", ".join(f"{values[name]} AS {one}" for name, one in columns.items())
    every_row = Scope(writer, imported | (outer or {})).called(" UNION ALL ".join(parts))
    return f"{every_row} {grouping.words} RETURN {returned}", columns


def _clauses(writer: Writer, reader: Reader, imported: Variables, outer: Variables | None) -> tuple[list[str], Scope]:
    """The words for the clauses before a RETURN, and what that RETURN can see."""
    scope = Scope(writer, imported | (_importable(reader, outer) if outer else {}))
    words: list[str] = []
    while not reader.takes("RETURN"):
        before, first, start = scope, len(words), len(writer.subqueries)
        if clause := reader.one_of("MATCH", "OPTIONAL MATCH"):
            site = Site(writer, clause)
            found = matching.Matching(site, scope, [matching.clause(reader)], clause)
            words, scope = [*words, *site.as_clauses(), f"{clause} {found.words}"], found.scope
        elif reader.takes("WITH"):
            written, variables = Projection(scope, imported, reader, must_name=True).passed_on()
            if hidden := [name for name in imported if variables.get(name, imported[name]).text != imported[name].text]:
                raise mistake(hidden[0], "the subquery imports a variable of this name. Choose another")
            scope = Scope(writer, imported | variables)
            words.append(written)
        elif reader.takes("UNWIND"):
            items = scope.value(expression(reader), functions.unwound)
            scope = scope.declaring(name := reader.past("AS").name(), items.kind.item)
            words.append(f"UNWIND {items} AS {scope.variables[name]}")
        elif reader.takes("CALL", "DB", "."):
            written, scope = _listing(scope, reader)
            words.append(written)
        elif reader.takes("CALL"):
            written, columns = _subquery(scope, reader)
            if taken := [name for name in columns if name in scope.variables]:
                raise mistake(taken[0], "it is already a variable. Choose another name")
            words, scope = [*words, scope.called(written)], scope.plus(columns)
        elif reader.one_of(*_WRITING):
            raise EdgewiseError(CANNOT_WRITE)
        else:
            raise reader.unread()
        words[first:first] = _subqueries(before, start)
    return words, scope


def _importable(reader: Reader, outer: Variables) -> Variables:
    """A subquery without brackets sees the outer variables in a first WITH that does nothing but list them."""
    if not reader.sees("WITH"):
        return {}
    end = 2
    while reader.peek(end).text == ",":
        end += 2
    following = reader.peek(end).text.upper()
    return outer if following in ("MATCH", "OPTIONAL", "WITH", "UNWIND", "CALL", "RETURN", *_WRITING) else {}


def _listing(scope: Scope, reader: Reader) -> tuple[str, Scope]:
    """CALL db.labels() and its like, as an UNWIND."""
    name, element = _LISTINGS[f"db.{reader.name().lower()}"]
    values = sorted(scope.writer.schema[element])
    if reader.sees("("):
        reader.enter("(").finish()
    if reader.takes("YIELD") and not reader.takes("*"):
        name = reader.name() if reader.past(name.upper()).takes("AS") else name
    scope = scope.declaring(name, kind(TEXT))
    where = optional(reader, "WHERE")
    test = "" if where is ABSENT else f" WITH * WHERE {scope.condition(where)}"
    return f"UNWIND {scope.writer.constant(values)} AS {scope.variables[name]}{test}", scope


def _subquery(scope: Scope, reader: Reader) -> tuple[str, Variables]:
    if not reader.sees("("):
        return _union(scope.writer, reader.enter("{"), {}, dict(scope.variables), True)
    names = reader.enter("(")
    imported = dict(scope.variables) if names.takes("*") else {}
    for one in names.all(expression):
        if one.form != "variable":
            raise mistake(one.source, "a subquery imports variables alone")
        imported[one.names[0]] = scope.value(one)
    return _union(scope.writer, reader.enter("{"), imported, {}, True)
