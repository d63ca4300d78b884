"""Writing an expression for KGLite, given the variables that it can see."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace

from edgewise.graph.dialect import comparing, conversion, functions, kinds, matching, numeric, patterns, text
from edgewise.graph.dialect.kinds import BOOLEAN, INTEGER, KEYED, LIST, NUMBER, TRUTH, Kind, either, list_of, map_of
from edgewise.graph.dialect.reader import ABSENT, Expression, Reader, mistake, variable
from edgewise.graph.dialect.syntax import AGGREGATES, expression, optional
from edgewise.graph.dialect.writing import TOO_DEEP, Site, Value, Way, Writer, can_fail, key, variables_in

_OPERATORS = {"IN": comparing.among, "=~": text.matches, "+": conversion.plus, "||": conversion.concatenation}
_ROUNDS_TO_SETTLE = 6


@dataclass(frozen=True)
class Scope:
    """Each form of expression is written by the method of its name."""

    writer: Writer
    variables: Mapping[str, Value] = field(default_factory=dict)
    columns: Mapping[Expression, Value] = field(default_factory=dict)
    """Expressions that a WITH or RETURN has already worked out."""
    lost: Container[str] = ()
    """Variables that grouping has done away with, which a pattern must not take for new ones."""
    aggregate: Callable[[Site, Expression], Value] | None = None

    def plus(self, variables: Mapping[str, Value]) -> Scope:
        hidden = set(map(variable, variables))
        columns = {known: value for known, value in self.columns.items() if hidden.isdisjoint(known.walk())}
        return Scope(self.writer, {**self.variables, **variables}, columns, self.lost)

    def declaring(self, name: str, kind: Kind) -> Scope:
        if name in self.variables:
            raise mistake(name, "it is already a variable. Choose another name")
        return self.plus({name: self.writer.variable(kind, name)})

    def used_in(self, words: str) -> set[str]:
        """The variables that these words take from here, by their names for KGLite."""
        return variables_in(words) & {one.text for one in self.variables.values()}

    def called(self, words: str) -> str:
        return f"CALL ({', '.join(sorted(self.used_in(words)))}) {{ {words} }}"

    def value(self, node: Expression, then: Way = lambda site, value: value) -> Value:
        site = Site(self.writer, node.source)
        known = self.columns.get(node) if self.columns else None
        return site.close(then(site, known or getattr(self, f"_{node.form}")(site, node)))

    def condition(self, node: Expression) -> Value:
        if node.form == "pattern":
            node = replace(node, form="linked")
        return self.value(node, lambda site, value: site.typed(value, BOOLEAN))

    def _parts(self, node: Expression) -> list[Value]:
        return [self.value(part) for part in node.parts]

    def _literal(self, site: Site, node: Expression) -> Value:
        return self.writer.constant(node.content)

    def _parameter(self, site: Site, node: Expression) -> Value:
        return self.writer.given[node.names[0]]

    def _variable(self, site: Site, node: Expression) -> Value:
        if node.names[0] in self.variables:
            return self.variables[node.names[0]]
        raise mistake(node.source, "no such variable can be seen here. Pass it on with WITH, or group by it")

    def _list(self, site: Site, node: Expression) -> Value:
        if all(part.form == "literal" for part in node.parts):
            return self.writer.constant([part.content for part in node.parts])
        items = self._parts(node)
        return Value(f"[{', '.join(map(str, items))}]", list_of(either(item.kind for item in items)))

    def _map(self, site: Site, node: Expression) -> Value:
        entries = dict(zip(node.names, self._parts(node), strict=True))
        written = ", ".join(f"{key(name)}: {value}" for name, value in entries.items())
        return Value(f"coalesce({{{written}}})", map_of({name: value.kind for name, value in entries.items()}))

    def _projection(self, site: Site, node: Expression) -> Value:
        whole, entries = site.typed(self.value(node.parts[0]), *KEYED), node.parts[1:]
        if entries == (ABSENT,):
            return functions.properties(site, whole)
        if ABSENT in entries:
            raise site.refusal("it has .* beside other entries", "Return properties(n) and the others as columns")
        result = self._map(site, replace(node, parts=entries))
        return Value(f"CASE WHEN {whole} IS NOT NULL THEN {result} END", result.kind)

    def _property(self, site: Site, node: Expression) -> Value:
        whole = node.parts[0]
        if whole.form == "call" and whole.names in (("startnode", ""), ("endnode", "")):
            return functions.call(site, whole.names[0], self._parts(whole)).field(node.names[0])
        return site.typed(self.value(whole), *KEYED).field(node.names[0])

    def _subscript(self, site: Site, node: Expression) -> Value:
        return functions.subscript(site, *self._parts(node))

    def _slice(self, site: Site, node: Expression) -> Value:
        bounds = [None if part is ABSENT else self.value(part) for part in node.parts[1:]]
        return functions.sliced(site, self.value(node.parts[0]), *bounds)

    def _labelled(self, site: Site, node: Expression) -> Value:
        return functions.labelled(site, self.value(node.parts[0]), node.names)

    def _call(self, site: Site, node: Expression) -> Value:
        name, distinct = node.names
        if name in AGGREGATES and self.aggregate:
            return self.aggregate(site, node)
        if name in AGGREGATES:
            raise mistake(node.source, "an aggregate cannot stand here. Name it in a WITH or RETURN first")
        if name in ("startnode", "endnode"):
            raise site.refusal(
                "it takes the end of a relationship as a whole", "Take one property, as in startNode(r).id"
            )
        if distinct:
            raise mistake(node.source, "only an aggregate takes DISTINCT")
        return functions.call(site, name, map(self.value, node.parts))

    def _sign(self, site: Site, node: Expression) -> Value:
        return numeric.signed(site, node.names[0], *self._parts(node))

    def _operator(self, site: Site, node: Expression) -> Value:
        sign, (left, right) = node.names[0], self._parts(node)
        if sign in _OPERATORS:
            return _OPERATORS[sign](site, left, right)
        if sign in "-*/%^":
            return numeric.arithmetic(site, sign, left, right)
        return Value(f"({left} {sign} {right})", TRUTH)

    def _comparison(self, site: Site, node: Expression) -> Value:
        first, *middle, last = self._parts(node)
        values = [first, *map(site.once, middle), last]
        tests = [comparing.compare(site, *step).text for step in zip(node.names, values, values[1:], strict=False)]
        return Value(f"({' AND '.join(tests)})", TRUTH)

    def _test(self, site: Site, node: Expression) -> Value:
        return Value(f"({self.value(node.parts[0])} {node.names[0]})", TRUTH)

    def _negation(self, site: Site, node: Expression) -> Value:
        return Value(f"(NOT {self.condition(node.parts[0])})", TRUTH)

    def _logic(self, site: Site, node: Expression) -> Value:
        return Value(f"({f' {node.names[0]} '.join(self.condition(part).text for part in node.parts)})", TRUTH)

    def _case(self, site: Site, node: Expression) -> Value:
        subject, *steps, default = node.parts
        if subject is ABSENT:
            tests = [self.condition(test) for test in steps[::2]]
        else:
            value = site.once(self.value(subject))
            tests = [self.value(test, lambda at, one: comparing.compare(at, "=", value, one)) for test in steps[::2]]
        results = [self.value(result) for result in [*steps[1::2], default]]
        written = " ".join(f"WHEN {test} THEN {result}" for test, result in zip(tests, results, strict=False))
        return Value(f"CASE {written} ELSE {results[-1]} END", either(result.kind for result in results))

    def _iterating(self, site: Site, name: str, source: Expression) -> tuple[str, Value, Scope]:
        items = site.typed(self.value(source), LIST)
        item = self.writer.variable(items.kind.item, name)
        return f"{item} IN {items}", item, self.plus({name: item})

    def _comprehension(self, site: Site, node: Expression) -> Value:
        source, test, result = node.parts
        head, item, inner = self._iterating(site, node.names[0], source)
        where = "" if test is ABSENT else f" WHERE {inner.condition(test)}"
        item = item if result is ABSENT else inner.value(result)
        return Value(f"[{head}{where} | {item}]", list_of(item.kind))

    def _quantifier(self, site: Site, node: Expression) -> Value:
        head, _, inner = self._iterating(site, node.names[1], node.parts[0])
        return Value(f"{node.names[0]}({head} WHERE {inner.condition(node.parts[1])})", TRUTH)

    def _reduce(self, site: Site, node: Expression) -> Value:
        if node.names[0] == node.names[1]:
            raise mistake(node.source, "its two variables need different names")
        first = self.value(node.parts[0])
        head, _, inner = self._iterating(site, node.names[1], node.parts[1])
        total = self.writer.variable(first.kind, node.names[0])
        alike = [*first.kind.types, *NUMBER] if first.kind.only(*NUMBER).types else first.kind.types
        for _ in range(_ROUNDS_TO_SETTLE):
            step = inner.plus({node.names[0]: total}).value(node.parts[2])
            if alike and step.kind.types and not step.kind.only(*alike).types:
                raise site.mistyped(first.kind.types, step.kind.types)
            if total.kind | step.kind == total.kind:
                return Value(f"reduce({total} = {first}, {head} | {step})", total.kind)
            total = replace(total, kind=total.kind | step.kind)
        raise site.refusal(*TOO_DEEP)

    def _reader(self, node: Expression) -> Reader:
        return Reader(self.writer.text, node.content, node.content[-1].stop if node.content else 0)

    def _pattern(self, site: Site, node: Expression) -> Value:
        raise mistake(node.source, "a pattern can only be a condition. Write EXISTS { ... } or COUNT { ... }")

    def _exists(self, site: Site, node: Expression) -> Value:
        found = matching.subquery(site, self, self._reader(node))
        if node.form == "linked" and (new := sorted({*found.scope.variables} - {*self.variables})):
            raise mistake(node.source, f"a condition cannot bring in the variable {new[0]}. Write EXISTS {{ ... }}")
        # KGLite's EXISTS asks for one match, and takes an error for a mismatch.
        test = "0 < COUNT" if found.has_a_chain or can_fail(found.words) else "EXISTS"
        return Value(f"({test} {{ MATCH {found.words} }})", TRUTH)

    _linked = _exists  # A pattern as a condition, or in exists().

    def _count(self, site: Site, node: Expression) -> Value:
        found = matching.subquery(site, self, self._reader(node))
        return Value(f"coalesce(COUNT {{ MATCH {found.words} }})", kinds.kind(INTEGER))

    def _collect(self, site: Site, node: Expression) -> Value:
        from edgewise.graph.dialect.statement import collected

        return collected(site, self, self._reader(node))

    def _matches(self, site: Site, node: Expression) -> Value:
        reader = self._reader(node)
        found = matching.Matching(site, self, [([patterns.path(reader)], optional(reader, "WHERE"))])
        item = reader.finish(found.scope.value(expression(reader.past("|"))))
        return Value(f"[{found.words} | {item}]", list_of(item.kind))
