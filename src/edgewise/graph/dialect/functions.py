"""The functions that the embedded graph answers: the types that each takes, and how it is written."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from edgewise.graph.dialect import conversion, kinds, numeric, text
from edgewise.graph.dialect.kinds import INTEGER, KEYED, LIST, NODE, NUMBER, RELATIONSHIP, TEXT, kind, list_of
from edgewise.graph.dialect.numeric import INFINITY, NAN
from edgewise.graph.dialect.reader import mistake
from edgewise.graph.dialect.writing import BOOKKEEPING, PREFIX, Form, Problem, Site, Value, Way, check
from edgewise.graph.model import OWN

_BACKWARDS = Problem("its step leads away from an end that is less than one step off")
_FAR = Problem("it has a position beyond 32 bits")
_LOGARITHM = f"coalesce({{}}($x), sqrt($x) - {INFINITY}, $x * {NAN})"


class Function(NamedTuple):
    takes: Sequence[Sequence[str]]
    write: Way
    optional: int = 0


def _of_element(name: str, element: str, part: str, several: bool = False) -> Function:
    """KGLite makes null of an error in the argument of these."""

    def write(site: Site, value: Value) -> Value:
        result = kind(TEXT) if part == TEXT else site.writer.stored(part)
        return Value(f"{name}({site.once(value)})", list_of(result) if several else result)

    return Function([[element]], write)


def _keys(site: Site, value: Value) -> Value:
    site.writer.reads_every_property |= RELATIONSHIP in value.kind
    name = site.writer.variable(kind(TEXT))
    ours = f"{name} IN keys({site.once(value)}) WHERE {name} STARTS WITH '{PREFIX}'"
    return Value(f"[{ours} | substring({name}, {len(PREFIX)})]", list_of(kinds.ANY_TEXT))


def properties(site: Site, value: Value) -> Value:
    site.writer.reads_every_property |= RELATIONSHIP in value.kind
    traits = [kinds.MARKED] if value.kind.holds(NODE, RELATIONSHIP, kinds.MARKED) else []
    return Value(f"properties({site.once(value)})", kinds.map_of(value.kind.fields, *traits))


def _range(site: Site, start: Value, end: Value, step: Value | None = None) -> Value:
    result = list_of(start.kind | end.kind | kind(INTEGER))
    if step is None:
        return Value(f"range({start}, {end})", result)
    start, end = site.once(start), site.once(end)
    step = check("sign($z - $y) * sign($x) < 0 AND abs($z - $y) < abs($x)", _BACKWARDS)(site, step, start, end)
    return Value(f"range({start}, {end}, {step})", result)


def _reverse(site: Site, value: Value) -> Value:
    result = site.by_type(value, {TEXT: text.backwards, LIST: Form("reverse($x)")})
    return result if result.kind.types else Value(result.text, kind(TEXT, LIST))


def _element_id(site: Site, value: Value) -> Value:
    """KGLite numbers nodes and relationships alike, and a relationship's number depends on which others are loaded."""
    if RELATIONSHIP in value.kind:
        site.writer.types_matched.update(site.writer.schema[RELATIONSHIP])
    value = site.once(value)
    sort = f"CASE WHEN {value.is_(NODE)} THEN '4:' WHEN {value} IS NOT NULL THEN '5:' END"
    return Value(f"({sort} + elementId({value}))", kind(TEXT))


_TEXTS, _INTEGERS, _LISTS = [TEXT], [INTEGER], [LIST]
FUNCTIONS = {
    "abs": Function([NUMBER], Form("abs($x)", numeric.numeric)),
    "floor": Function([NUMBER], Form("floor($x)", numeric.float_like)),
    "round": Function([NUMBER, _INTEGERS], numeric.rounded, optional=1),
    "sign": Function([NUMBER], Form("sign($x)", kind(INTEGER))),
    "sqrt": Function([NUMBER], Form(f"coalesce(sqrt($x), $x * {NAN})", kinds.ANY_FLOAT)),
    **{name: Function([NUMBER], Form(_LOGARITHM.format(name), kinds.ANY_FLOAT)) for name in ("log", "log10")},
    **{name: Function([NUMBER], Form(f"{name}($x)", kinds.ANY_FLOAT)) for name in ("ceil", "exp", "sin", "cos", "tan")},
    "atan2": Function([NUMBER, NUMBER], Form("atan2($x, $y)", kinds.ANY_FLOAT)),
    **{name: Function([], Form(f"{name}()", kind(kinds.FLOAT))) for name in ("pi", "rand")},
    "tointeger": Function([[*NUMBER, TEXT, kinds.BOOLEAN]], conversion.to_integer),
    "tofloat": Function([[*NUMBER, TEXT]], conversion.to_float),
    "tostring": Function([[*NUMBER, TEXT, kinds.BOOLEAN, kinds.TIME]], conversion.to_string),
    "datetime": Function([[TEXT, kinds.TIME]], conversion.to_time, optional=1),
    "toboolean": Function([[INTEGER, TEXT, kinds.BOOLEAN]], conversion.to_boolean),
    **{name.lower(): Function([_TEXTS], partial(text.recased, name)) for name in ("toUpper", "toLower")},
    **{name: Function([_TEXTS], partial(text.trimmed, name)) for name in ("trim", "ltrim", "rtrim")},
    **{name: Function([_TEXTS, _INTEGERS], partial(text.cut, name)) for name in ("left", "right")},
    "substring": Function([_TEXTS, _INTEGERS, _INTEGERS], partial(text.cut, "substring"), optional=1),
    "replace": Function([_TEXTS] * 3, text.replaced),
    "split": Function([_TEXTS] * 2, text.split),
    "size": Function([[LIST, TEXT]], Form("size($x)", kind(INTEGER))),
    **{name: Function([_LISTS], Form(f"{name}($x)", lambda items: items.kind.item)) for name in ("head", "last")},
    "tail": Function([_LISTS], Form("tail($x)", lambda items: list_of(items.kind.item))),
    "range": Function([_INTEGERS] * 3, _range, optional=1),
    "reverse": Function([[LIST, TEXT]], _reverse),
    "isempty": Function([[LIST, TEXT]], Form("(size($x) = 0)", kinds.TRUTH)),
    "elementid": Function([[NODE, RELATIONSHIP]], _element_id),
    "keys": Function([KEYED], _keys),
    "properties": Function([KEYED], properties),
    "labels": _of_element("labels", NODE, TEXT, several=True),
    "type": _of_element("type", RELATIONSHIP, TEXT),
    **{name: _of_element(name, RELATIONSHIP, NODE) for name in ("startnode", "endnode")},
    "nodes": _of_element("nodes", kinds.PATH, NODE, several=True),
    "relationships": _of_element("relationships", kinds.PATH, RELATIONSHIP, several=True),
    "length": Function([[kinds.PATH]], Form("length($x)", kind(INTEGER))),
}


def call(site: Site, name: str, values: Iterable[Value]) -> Value:
    if name not in (*FUNCTIONS, "coalesce"):
        cure = "Use the property id, as in a.id < b.id" if name == "id" else ""
        raise site.refusal(f"it lacks this use of the function {name}", cure)
    arguments = list(values)
    if name == "coalesce":
        if not arguments:
            raise mistake(site.source, "coalesce needs an argument")
        return Value(f"coalesce({', '.join(map(str, arguments))})", kinds.either(one.kind for one in arguments))
    takes, write, optional = FUNCTIONS[name]
    if len(arguments) > len(takes):
        raise site.refusal(f"it lacks a {name} with so many arguments")
    if len(arguments) < len(takes) - optional:
        raise mistake(site.source, f"{name} needs more arguments")
    return write(site, *(site.typed(one, *types) for one, types in zip(arguments, takes, strict=False)))


def _position(site: Site, value: Value) -> Value:
    value = site.typed(value, INTEGER)
    if value.is_constant and abs(value.constant or 0) < kinds.SMALL:
        return value
    return check(f"$x >= {kinds.SMALL} OR $x <= -{kinds.SMALL}", _FAR)(site, value)


def subscript(site: Site, whole: Value, index: Value) -> Value:
    if index.kind.types == [INTEGER] or (LIST in whole.kind and index.kind.types != [TEXT]):
        return Value(f"({site.typed(whole, LIST)}[{_position(site, index)}])", whole.kind.item)
    whole, index = site.typed(whole, *KEYED), site.typed(index, TEXT)
    if isinstance(index.constant, str):
        return whole.field(index.constant)
    site.writer.reads_every_property |= RELATIONSHIP in whole.kind
    index = check(f"$x STARTS WITH '{OWN}'", BOOKKEEPING)(site, index)
    return Value(f"({whole}[('{PREFIX}' + {index})])", kinds.either(whole.kind.fields.values()))


def sliced(site: Site, whole: Value, *bounds: Value | None) -> Value:
    whole = site.once(site.typed(whole, LIST))
    start, end = (bound and site.once(_position(site, bound)) for bound in bounds)
    given = " AND ".join(f"{bound} IS NOT NULL" for bound in (start, end) if bound)
    return Value(f"CASE WHEN {given} THEN {whole}[{start or ''} .. {end or ''}] END", list_of(whole.kind.item))


def unwound(site: Site, value: Value) -> Value:
    """The list that UNWIND makes of a value. KGLite would read text in square brackets as one."""
    listed = site.by_type(value, {TEXT: Form("CASE WHEN $x IS NOT NULL THEN [$x] END")})
    return replace(listed, kind=list_of(value.kind.item | value.kind.without(LIST)))


def labelled(site: Site, value: Value, labels: Sequence[str]) -> Value:
    value = site.once(site.typed(value, NODE, RELATIONSHIP))
    names = [site.writer.constant(label) for label in labels]
    tests = [f"coalesce({name} IN labels({value}), type({value}) = {name})" for name in names]
    return Value(f"({' AND '.join(tests)})", kinds.TRUTH)
