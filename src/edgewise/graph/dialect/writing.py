"""The means of writing a query for KGLite: names, parameters, choices by type, and checks that stop it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from string import Template
from typing import Any, NamedTuple

from edgewise.errors import EdgewiseError
from edgewise.graph.cypher import quoted
from edgewise.graph.dialect import kinds
from edgewise.graph.dialect.kinds import LIST, MAP, RELATIONSHIP, Kind
from edgewise.graph.dialect.reader import mistake, refusal
from edgewise.graph.model import OWN

PREFIX = "ew__"
"""Of every key. KGLite gives its own meaning to properties such as id, name, title and type."""
_VARIABLE = re.compile(r"\bew\d+__\w*")

_UNKNOWN: Any = object()
_MOST_WRITTEN = 20_000_000
"""In characters, counting each part again in each expression that holds it, and as 200 at least."""
_STOP = f"{PREFIX}stop"


class Problem(NamedTuple):
    """Why KGLite's answer could differ from Neo4j's, and what to do about it."""

    what: str
    cure: str = "Leave out those rows with WHERE"


TOO_DEEP = Problem("it nests too deep", "Work out the inner parts in a WITH clause")
BOOKKEEPING = Problem("it reads edgewise's own marks, which only a server has", "")
_JOINED_LISTS = Problem("it works on an item of joined lists of different types", "Convert them to one type first")


def variables_in(words: str) -> set[str]:
    return set(_VARIABLE.findall(words))


def can_fail(words: str) -> bool:
    """Whether they have a check, or arithmetic that could overflow."""
    return bool(re.search(rf"{_STOP}| [-+*/%] |abs\(|range\(", words))


def key(name: str) -> str:
    if not name or "\0" in name:
        raise EdgewiseError("The query failed: a key cannot be empty, nor hold a NUL character.")
    if name.startswith(OWN):
        raise refusal(name, *BOOKKEEPING)
    return quoted(PREFIX + name)


@dataclass(frozen=True)
class Value:
    """An expression for KGLite, which needs no brackets around it."""

    text: str
    kind: Kind
    plain: bool = False
    """Whether it is cheap to repeat, and cannot fail."""
    constant: Any = _UNKNOWN

    def __str__(self) -> str:
        return self.text

    @property
    def is_constant(self) -> bool:
        return self.constant is not _UNKNOWN

    @property
    def is_variable(self) -> bool:
        return bool(_VARIABLE.fullmatch(self.text))

    def field(self, name: str) -> Value:
        return Value(f"{self}.{key(name)}", self.kind.of(name), self.plain)

    def is_(self, *types: str) -> str:
        tests = [f"{self} IS :: {kinds.TYPES[one]} NOT NULL" for one in types if one in self.kind]
        return f"({' OR '.join(tests) or 'false'})"


class Writer:
    """What the parts of one query share."""

    def __init__(self, text: str, schema: kinds.Schema, given: Mapping[str, Any]) -> None:
        self.text, self.schema = text, schema
        self.types_matched: set[str] = set()
        self.reads_every_property = False
        """Whether the query sees properties of relationships that it does not name."""
        self.only_run: str | None = None
        """The run that a shortest path keeps to. KGLite heeds no condition there, so it gets that run's edges alone."""
        self.runs_matched: set[str | None] = set()
        """For each relationship pattern, the run that it keeps to."""
        self.subqueries: list[tuple[str, str, set[str]]] = []
        """Those that must come before their clause, as for COLLECT: the source, the words and the variables used."""
        self.parameters: dict[str, Any] = {}
        self.stops: list[EdgewiseError] = []
        self.notes: list[str] = []
        self.written = 0
        self.names_a_trail = self.has_a_chain = False
        self._numbers = count()
        self.given = {name: self.constant(value) for name, value in given.items()}

    def variable(self, kind: Kind, name: str = "") -> Value:
        """Under a name that is used once, as KGLite lets an outer variable show through an inner one."""
        return Value(f"ew{next(self._numbers)}__{re.sub('[^A-Za-z0-9]', '_', name)}", kind, plain=True)

    def constant(self, value: Any) -> Value:
        if value is None or isinstance(value, int):
            text = str(value).lower().replace("none", "null")
        elif isinstance(value, str) and re.fullmatch("[-A-Za-z0-9.]+", value):
            text = f"'{value}'"  # KGLite uses its index for a.id = 'x' OR a.id = 'y' only with literals
        else:
            text = f"$p{len(self.parameters)}"
            self.parameters[text[1:]] = _prefixed(value)
        return Value(text, kinds.of_values([value]), True, value)

    def stored(self, element: str, labels: Iterable[str] = ()) -> Kind:
        """The kind of a node or relationship with one of these labels or types, or with any if none is given."""
        tables = [self.schema[element].get(label, {}) for label in labels or self.schema[element]]
        fields: dict[str, Kind] = {}
        for name, marks in (entry for table in tables for entry in table.items()):
            fields[name] = fields.get(name, kinds.NULL) | kinds.kind(kinds.STORED, *marks)
        return Kind(frozenset([element]), None, fields)

    def touched(self, words: str) -> dict[str, list[str]]:
        """The relationship types and properties on which the answer to the finished query can depend."""
        return {
            kind: [name for name in names if self.reads_every_property or quoted(PREFIX + name) in words]
            for kind, names in self.schema[RELATIONSHIP].items()
            if kind in self.types_matched
        }

    def stopped(self, message: str) -> EdgewiseError | None:
        """The error that one of the query's checks stands for, if KGLite's message comes from one."""
        found = re.search(rf'requires a map.*?got List\(\[String\("{_STOP}(\d+)"', message)
        return self.stops[int(found[1])] if found else None


def _prefixed(value: Any) -> Any:
    if isinstance(value, dict):
        return {PREFIX + name: _prefixed(item) for name, item in value.items()}
    return [_prefixed(item) for item in value] if isinstance(value, list) else value


class Site:
    """One operation of the query while it is written. Its result must go through `close`."""

    def __init__(self, writer: Writer, source: str) -> None:
        self.writer, self.source = writer, source
        self._bound: list[tuple[Value, Value]] = []

    def refusal(self, what: str, cure: str = "") -> EdgewiseError:
        return refusal(self.source, what, cure)

    def once(self, value: Value) -> Value:
        """The value in a form that may be repeated. It is worked out before the operation."""
        if value.plain:
            return value
        self._bound.append((self.writer.variable(value.kind), value))
        return self._bound[-1][0]

    def close(self, result: Value) -> Value:
        while self._bound:
            name, value = self._bound.pop()
            result = Value(f"head([{name} IN [{value}] | {result}])", result.kind)
        self.writer.written += max(len(result.text), 200)
        if self.writer.written > _MOST_WRITTEN:
            raise self.refusal(*TOO_DEEP)
        return result

    def as_clauses(self) -> list[str]:
        """In place of `close`, for what a whole clause needs."""
        return [f"UNWIND [{value}] AS {name}" for name, value in self._bound]

    def apart(self, way: Way, *values: Value) -> Value:
        """What a way makes of these values, as a part that is worked out only on some condition."""
        site = Site(self.writer, self.source)
        return site.close(way(site, *values))

    def stop(self, error: Problem | EdgewiseError) -> str:
        """Words that make KGLite fail if it comes to them."""
        self.writer.stops.append(self.refusal(*error) if isinstance(error, Problem) else error)
        return f"(['{_STOP}{len(self.writer.stops) - 1}'][''])"

    def mistyped(self, wanted: Sequence[str], found: Sequence[str]) -> EdgewiseError:
        return mistake(
            self.source,
            f"it takes {' or '.join(wanted)}, and got {' or '.join(found)}. Convert the value, as with toFloat or "
            "toString, or leave out those rows with WHERE",
        )

    def typed(self, value: Value, *types: str) -> Value:
        """The value, which must be of one of these types."""
        others = value.kind.without(*types).types
        if kinds.VAGUE in value.kind:
            raise self.refusal(*_JOINED_LISTS)
        if not others:
            return value
        if others == value.kind.types:
            raise self.mistyped(types, others)
        value = self.once(value)
        stop = self.stop(self.mistyped(types, others))
        return Value(f"CASE WHEN {value.is_(*others)} THEN {stop} ELSE {value} END", value.kind.only(*types))

    def by_type(self, value: Value, ways: Mapping[str, Way]) -> Value:
        """What the way for its type makes of the value. Other types stay as they are, and null must stay null."""
        types = [one for one in ways if one in value.kind]
        if not types:
            return value
        if len(value.kind.types) == 1:
            return ways[types[0]](self, value)
        value, text, kind = self.once(value), "", value.kind.without(*types)
        for one in types:
            result = self.apart(ways[one], replace(value, kind=value.kind.only(one)))
            text, kind = f"{text} WHEN {value.is_(one)} THEN {result}", kind | result.kind
        return Value(f"CASE{text} ELSE {value} END", kind)

    def throughout(self, value: Value, trait: str, way: Way) -> Value:
        """Apply a way to all that has a trait, in lists and maps too. Maps come out fit only for telling them apart."""

        def within(site: Site, part: Value) -> Value:
            return site.throughout(part, trait, way)

        def in_list(site: Site, items: Value) -> Value:
            item = site.writer.variable(items.kind.item)
            changed = site.apart(within, item)
            return items if changed == item else Value(f"[{item} IN {items} | {changed}]", items.kind)

        def in_map(site: Site, whole: Value) -> Value:
            whole = site.once(whole)
            parts = "".join(f", {site.apart(within, whole.field(name))}" for name in whole.kind.fields)
            return Value(f"CASE WHEN {whole} IS NOT NULL THEN {{parts: [keys({whole}){parts}]}} END", whole.kind)

        if not value.kind.holds(trait):
            return value
        own = {kinds.TYPE_OF[trait]: way} if trait in value.kind else {}
        return self.by_type(value, {LIST: in_list, MAP: in_map} | own)

    def nowhere(self, value: Value, trait: str, refusing: Form) -> Value:
        """The value, after a check of all in it that has this trait."""
        if not value.kind.holds(trait):
            return value
        value = self.once(value)
        checked = self.throughout(value, trait, refusing)
        return Value(f"last([{checked}, {value}])", value.kind) if value.kind.holds(MAP) else checked


Way = Callable[..., Value]
"""Writes an operation, given its Site and its operands."""


class Form:
    """A way that is given as Cypher, in which $x, $y and $z stand for the operands.

    Each of the `parts` is a constant, or a Problem that stops the query. The result is of the kind of $x by default.
    """

    def __init__(self, words: str, result: Kind | Callable[..., Kind] = lambda x, *_: x.kind, **parts: Any) -> None:
        self.words, self.result, self.parts = words, result, parts

    def __call__(self, site: Site, *operands: Value) -> Value:
        written = {
            name: site.stop(part) if isinstance(part, Problem) else site.writer.constant(part)
            for name, part in self.parts.items()
        }
        for name, value in zip("xyz", operands, strict=False):
            written[name] = site.once(value) if self.words.count(f"${name}") > 1 else value
        kind = self.result(*operands) if callable(self.result) else self.result
        return Value(Template(self.words).substitute(written), kind)


def check(test: str, problem: Problem, **parts: Any) -> Form:
    """The form that gives $x as it is, but stops the query where the test holds."""
    return Form(f"CASE WHEN {test} THEN $stop ELSE $x END", stop=problem, **parts)
