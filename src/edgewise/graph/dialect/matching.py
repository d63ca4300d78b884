"""Writing patterns: those of MATCH, of conditions, of EXISTS and COUNT, and of comprehensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from edgewise.graph.cypher import quoted
from edgewise.graph.dialect import comparing
from edgewise.graph.dialect.kinds import PATH, RELATIONSHIP, kind, list_of
from edgewise.graph.dialect.patterns import Element, Path, path
from edgewise.graph.dialect.reader import ABSENT, Expression, Reader, mistake, refusal
from edgewise.graph.dialect.syntax import expression, optional
from edgewise.graph.dialect.writing import Problem, Site, Value, key, variables_in

if TYPE_CHECKING:
    from edgewise.graph.dialect.scope import Scope

_LIMITED_SHORTEST = Problem(
    "it puts another condition than {run: 'name'} on a shortest path, or names its relationships",
    "Make a run of the edges to follow, with `filter` or `import --cypher`",
)
_CROWDED = Problem("it has a shortest path outside MATCH, or beside other relationships", "Give it a MATCH of its own")
_MANY_SHORTEST = Problem(
    "two nodes have 256 shortest paths or more", "Find their length with shortestPath, and match that many hops"
)
_ALONG_A_TRAIL = Problem(
    "it has this condition on a relationship of variable length", "Write WHERE all(r IN relationships(p) WHERE ...)"
)
_TYPED_AGAIN = "it gives a type to a relationship that is already matched"

Clause = tuple[list[Path], Expression]
"""The patterns of a MATCH, and its WHERE."""


def clause(reader: Reader) -> Clause:
    return reader.several(path), optional(reader, "WHERE")


def subquery(site: Site, scope: Scope, reader: Reader) -> Matching:
    """What the braces of EXISTS or COUNT hold: patterns, or MATCH clauses."""
    full = reader.takes("MATCH")
    clauses = reader.several(clause, "MATCH") if full else [clause(reader)]
    if any(each.name for paths, _ in clauses for each in paths):
        raise site.refusal("it names a path in EXISTS or COUNT", "Use a comprehension, as in [p = (a)-->() | p]")
    matching = Matching(site, scope, clauses)
    if full and reader.takes("RETURN") and not reader.takes("*"):
        for one in reader.several(expression):  # without DISTINCT or an aggregate, they change no count
            matching.scope.value(one)
    return reader.finish(matching)


class Matching:
    """MATCH clauses as `words` with one WHERE, and the `scope` after them. `keyword` is empty in an expression."""

    def __init__(self, site: Site, scope: Scope, clauses: Sequence[Clause], keyword: str = "") -> None:
        self.site, self.scope, self.writer = site, scope, scope.writer
        self._tests: list[str] = []
        self._edges: set[str] = set()
        self._copies: dict[str, Value] = {}
        for paths, where in clauses:
            for each in paths:
                self._declare(each)
            conjuncts = where.parts if (where.form, where.names) == ("logic", ("AND",)) else [where]
            conjuncts = [one for one in conjuncts if one is not ABSENT and not _moved_into(paths, one)]
            self._tests += [self.scope.condition(one).text for one in conjuncts]
        paths = [each for paths, _ in clauses for each in paths]
        self._own = self._variables(paths)
        # Asked for a few matches of a chain, KGLite stops before it drops those that use a relationship twice.
        self.has_a_chain = any(each.is_a_chain for each in paths)
        self.writer.has_a_chain |= self.has_a_chain and bool(keyword)
        if shortest := next((each for each in paths if each.function), None):
            words = self._ends(shortest, paths, keyword) + self._shortest(shortest)
        else:
            words = " MATCH ".join(", ".join(map(self._path, paths)) for paths, _ in clauses)
        self.words = words + _where(self._tests)
        if shortest and shortest.function == "allshortestpaths":
            self._check_count(scope)

    def _check_count(self, outer: Scope) -> None:
        """KGLite silently stops at 256 paths between two nodes, so they are counted before the clause."""
        first, last, count, most, checked = (self.writer.variable(kind()) for _ in range(5))
        ends = f"head(nodes({self._whole})) AS {first}, last(nodes({self._whole})) AS {last}"
        counting = outer.called(f"MATCH {self.words} WITH {ends}, count(*) AS {count} RETURN max({count}) AS {most}")
        words = f"{counting} UNWIND [CASE WHEN {most} >= 256 THEN {self.site.stop(_MANY_SHORTEST)} END] AS {checked}"
        self.writer.subqueries.append((self.site.source, words, outer.used_in(words)))

    def _declare(self, each: Path) -> None:
        for one in (element for element in each.elements if element.name):
            known, site = self.scope.variables.get(one.name), Site(self.writer, one.source)
            if one.name in self._edges or (known and one.hops):
                raise site.refusal("it uses a relationship, or a list of them, again", "Give each its own name")
            if known and known.kind.types not in ([one.type], []):
                raise site.mistyped([one.type], known.kind.without(one.type).types)
            if not known and one.name in self.scope.lost:
                raise mistake(one.source, f"{one.name} cannot be seen beside an aggregate or DISTINCT. Group by it")
            if not known:
                found = self.writer.stored(one.type, one.labels)
                self.scope = self.scope.declaring(one.name, list_of(found) if one.hops else found)
            if known and one.type == RELATIONSHIP:
                if one.labels:  # which Neo4j at times ignores
                    raise site.refusal(_TYPED_AGAIN, "Test type(r) in WHERE")
                # KGLite remembers the ends of a matched relationship as they were met. Those of a copy are right.
                self._copies[one.name] = self.site.once(Value(known.text, known.kind))
            if one.type == RELATIONSHIP:
                self._edges.add(one.name)
            self.writer.names_a_trail |= bool(one.hops)
        if each.name:
            self.scope = self.scope.declaring(each.name, kind(PATH))

    def _variables(self, paths: Sequence[Path]) -> set[str]:
        names = [*(each.name for each in paths), *(one.name for each in paths for one in each.elements)]
        return {self.scope.variables[name].text for name in names if name}

    def _path(self, each: Path) -> str:
        return (f"{self.scope.variables[each.name]} = " if each.name else "") + self._chain(each)

    def _chain(self, each: Path) -> str:
        return "".join(self._element(one).join(one.around) for one in each.elements)

    def _element(self, element: Element) -> str:
        """Entries that KGLite would get wrong in braces go to the tests instead."""
        stored = self.writer.stored(element.type, element.labels)
        variable = self.scope.variables[element.name] if element.name else self.writer.variable(stored)
        entries, named = [], bool(element.name)
        if element.type == RELATIONSHIP:
            self.writer.runs_matched.add(self._run_of(element))
            self.writer.types_matched.update(element.labels or self.writer.schema[RELATIONSHIP])
        for name, part in zip(element.properties.names, element.properties.parts, strict=True):
            value, held, site = self.scope.value(part), stored.of(name), Site(self.writer, element.source)
            comparing.note_if_never_equal(site, held, value.kind)
            unfit = self._own & variables_in(value.text) or comparing.rounds(held, value.kind)
            if not unfit:  # a bare r.run would match nothing
                entries.append(f"{key(name)}: {value if value.is_constant else f'coalesce({value}, null)'}")
            if unfit or comparing.confuses(held, value.kind):
                if element.hops:
                    raise refusal(element.source, *_ALONG_A_TRAIL)
                named = True
                self._tests.append(site.close(comparing.compare(site, "=", variable.field(name), value)).text)
        if element.where is not ABSENT and element.hops:
            step, named = self.writer.variable(stored), True
            test = self.scope.plus({element.name: step}).condition(element.where)
            self._tests.append(f"all({step} IN {variable} WHERE {test})")
            self.writer.names_a_trail = True
        elif element.where is not ABSENT:
            self._tests.append(self.scope.condition(element.where).text)
        words = self._copies.get(element.name, variable).text if named else ""
        words += ":" + element.separator.join(map(quoted, element.labels)) if element.labels else ""
        words += "*{}..{}".format(*element.hops) if element.hops else ""
        return words + (f" {{{', '.join(entries)}}}" if entries else "")

    def _run_of(self, edge: Element) -> str | None:
        part = dict(zip(edge.properties.names, edge.properties.parts, strict=True)).get("run", ABSENT)
        return name if isinstance(name := self.scope.value(part).constant, str) else None

    def _ends(self, shortest: Path, paths: Sequence[Path], keyword: str) -> str:
        """Lone nodes beside a shortest path get a MATCH of their own, with the tests that are about them."""
        ends = [each for each in paths if each is not shortest]
        if not keyword or any(keyword != "MATCH" or each.elements[1:] or each.name for each in ends):
            raise refusal(shortest.source, *_CROWDED)
        if not ends:
            return ""
        words, later = ", ".join(map(self._path, ends)), self._own - self._variables(ends)
        early = [test for test in self._tests if later.isdisjoint(variables_in(test))]
        self._tests = [test for test in self._tests if test not in early]
        return f"{words}{_where(early)} MATCH "

    def _shortest(self, each: Path) -> str:
        """Where the ends are one node, Neo4j fails and KGLite finds nothing. A path of no hops shows that case."""
        if len(each.elements) != 3 or (each.elements[1].hops or (1, 1))[0] > 1:
            raise mistake(each.source, "a shortest path has one relationship in its pattern, from 0 or 1 hops")
        edge, whole = each.elements[1], self.scope.variables.get(each.name) or self.writer.variable(kind(PATH))
        self._whole = whole
        least, most = edge.hops or (1, 1)
        edge.hops = (0, most)
        words = f"{whole} = {each.function}({self._chain(each)})"
        wanted = " AND ".join(self._tests) or "true"
        if edge.properties.names == ("run",) and self._run_of(edge) is not None:
            self.writer.only_run, edge.properties = self._run_of(edge), ABSENT
        if edge.name or (edge.properties, edge.where) != (ABSENT, ABSENT) or whole.text in variables_in(wanted):
            raise refusal(each.source, *_LIMITED_SHORTEST)
        if least:
            stop = self.site.stop(mistake(each.source, "its ends are one node. Add WHERE a <> b"))
            self._tests.append(f"CASE WHEN length({whole}) > 0 THEN true WHEN {wanted} THEN {stop} ELSE false END")
        return words


def _moved_into(paths: Sequence[Path], test: Expression) -> bool:
    """Turn all(r IN relationships(p) WHERE r.run = x) into {run: x} in the shortest path p."""
    if (test.form, test.names[:1]) != ("quantifier", ("all",)):
        return False
    items, inner = test.parts
    run = Expression("property", ("run",), (Expression("variable", test.names[1:]),))
    for each in paths:
        own = Expression("call", ("relationships", ""), (Expression("variable", (each.name,)),))
        is_bare = each.function and len(each.elements) == 3 and each.elements[1].properties is ABSENT
        if is_bare and items == own and inner.names == ("=",) and inner.parts[:1] == (run,):
            each.elements[1].properties = Expression("map", ("run",), inner.parts[1:])
            return True
    return False


def _where(tests: Sequence[str]) -> str:
    return f" WHERE {' AND '.join(tests)}" if tests else ""
