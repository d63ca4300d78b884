"""Between text, numbers and booleans as Java does it, and +, which converts."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from edgewise.errors import EdgewiseError
from edgewise.graph.dialect import kinds, numeric
from edgewise.graph.dialect.kinds import BOOLEAN, FLOAT, INTEGER, LIST, NULL, NUMBER, TEXT, TRUTH, Kind, kind, list_of
from edgewise.graph.dialect.numeric import INFINITY
from edgewise.graph.dialect.text import like, trimmed
from edgewise.graph.dialect.writing import Form, Problem, Site, Value

_UNWRITABLE = Problem("it writes as text a float whose digits depend on Java's version", "Return it as a column")
_NO_INTEGER = Problem("it makes an integer of NaN, or of a number beyond 64 bits")
_UNUSUAL_NUMBER = Problem("it reads a number that is very long or unusually written")

_DECIMAL = r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_text_as_float = Form(
    "CASE WHEN $x =~ $usual THEN toFloat(trim($x)) WHEN $x =~ $javas THEN $stop END",
    kinds.ANY_FLOAT,
    usual=rf"[\t-\r ]*[-+]?(NaN|Infinity|{_DECIMAL})[\t-\r ]*",
    javas=rf"(?s)[\x00- ]*[-+]?(NaN|Infinity|{_DECIMAL}[fFdD]?|0[xX].*[pP].*)[\x00- ]*",
    stop=_UNUSUAL_NUMBER,
)
_text_as_integer = Form(
    "CASE WHEN $x =~ $usual THEN toInteger(split($x, '.')[0]) "
    "WHEN toString(toInteger($x)) = $x OR $x =~ $short AND abs(toFloat($x)) < 10.0 ^ 15 THEN toInteger($x) "
    "WHEN $x =~ $javas THEN $stop END",
    kinds.ANY_INTEGER,
    usual=r"[-+]?[0-9]{1,18}(\.[0-9]*)?",
    short=r"[-+]?([0-9]{1,7}\.?[0-9]{0,7}|\.[0-9]{1,14})([eE][-+]?[0-9]{1,3})?",
    javas=r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?",
    stop=_UNUSUAL_NUMBER,
)
_written = Form("toString($x)", kind(TEXT))


def _shortest_digits(site: Site, x: Value) -> Value:
    """Without a sign or an exponent. If x is halfway between two such, KGLite takes the upper and Java the even one."""
    full = site.once(Value(f"toString(abs({x}))", NULL))
    last = f"toInteger(right({full}, 1))"
    halfway = f"abs({x}) * 2 ^ (size(split({full}, '.')[1]) + 1) % 2 = 1 AND {last} % 2 = 1"
    lower = f"left({full}, size({full}) - 1) + ({last} - 1)"
    return Value(f"CASE WHEN size({full}) > 15 AND {halfway} THEN {lower} ELSE {full} END", NULL)


def _scientific(site: Site, x: Value, full: Value) -> Value:
    padded = site.once(Value(f"toString(toInteger(replace({full}, '.', '')))", NULL))
    digits = site.once(Value(f"reverse(toString(toInteger(reverse({padded}))))", NULL))
    return Value(
        f"CASE WHEN size({digits}) > 12 AND abs({x}) = 2 ^ round(log(abs({x})) / log(2)) THEN {site.stop(_UNWRITABLE)} "
        f"ELSE left({digits}, 1) + '.' + CASE size({digits}) WHEN 1 THEN '0' ELSE substring({digits}, 1) END "
        f"+ 'E' + (size({padded}) - size(split({full}, '.')[1]) - 1) END",
        NULL,
    )


def _float_written(site: Site, x: Value) -> Value:
    """KGLite writes 0.00012 and Java 1.2E-4. Before Java 19, large floats and powers of two may get a digit more."""
    x = site.once(x)
    full = site.once(_shortest_digits(site, x))
    return Value(
        f"CASE WHEN {x} IS NULL OR {x} <> {x} OR {x} = 0 THEN toString({x}) "
        f"ELSE CASE WHEN {x} < 0 THEN '-' ELSE '' END + "
        f"CASE WHEN abs({x}) >= 0.001 AND abs({x}) < 10000000 THEN {full} WHEN abs({x}) = {INFINITY} THEN 'Infinity' "
        f"WHEN abs({x}) >= 10.0 ^ 15 OR abs({x}) < 10.0 ^ -307 THEN {site.stop(_UNWRITABLE)} "
        f"ELSE {site.apart(_scientific, x, full)} END END",
        kind(TEXT),
    )


def _time_written(site: Site, x: Value) -> Value:
    return Form("($x + CASE size($x) WHEN 16 THEN ':00Z' ELSE 'Z' END)")(site, _written(site, x))


def to_time(site: Site, value: Value | None = None) -> Value:
    """Times are in UTC, without a zone."""
    if value is not None and TEXT not in value.kind:
        return value
    if value is None:
        return site.writer.constant(datetime.now(UTC).replace(tzinfo=None))
    if isinstance(value.constant, str) and re.fullmatch(r"\d{4}-\d\d-\d\d(T[\d:.]+(Z|[-+][\d:]+)?)?", value.constant):
        with suppress(ValueError):
            time = datetime.fromisoformat(value.constant)
            return site.writer.constant((time.astimezone(UTC) if time.tzinfo else time).replace(tzinfo=None))
    raise site.refusal("it reads only given text such as '2026-01-31T09:30' as a time")


def to_string(site: Site, value: Value) -> Value:
    text = site.by_type(value, {INTEGER: _written, BOOLEAN: _written, FLOAT: _float_written, kinds.TIME: _time_written})
    return Value(text.text, like(text), text.plain)


def to_float(site: Site, value: Value) -> Value:
    value = site.by_type(value, {TEXT: _text_as_float})
    return Value(f"toFloat({value})", numeric.float_like(value))


def to_integer(site: Site, value: Value) -> Value:
    odd = "coalesce(toInteger($x), CASE WHEN $x IS NOT NULL THEN $stop END)"
    float_as_integer = Form(odd if kinds.ODD in value.kind else "toInteger($x)", kinds.ANY_INTEGER, stop=_NO_INTEGER)
    value = site.by_type(value, {FLOAT: float_as_integer, TEXT: _text_as_integer})
    return Value(f"toInteger({value})", value.kind.only(INTEGER) | kind(INTEGER))


def to_boolean(site: Site, value: Value) -> Value:
    value = site.by_type(value, {TEXT: partial(trimmed, "trim"), INTEGER: Form("($x <> 0)", TRUTH)})
    return Value(f"toBoolean({value})", TRUTH)


def plus(site: Site, left: Value, right: Value) -> Value:
    """Joins lists if either is one, or else text if either is that, or else adds."""
    left, right = site.typed(left, *kinds.TYPES), site.typed(right, *kinds.TYPES)
    known = [one.kind if one.kind.types else other.kind for one, other in ((left, right), (right, left))]
    left, right = replace(left, kind=known[0]), replace(right, kind=known[1])
    if not left.kind.types:
        return Value(f"({left} + {right})", NULL)
    if isinstance(left.constant, str) and isinstance(right.constant, str):
        return site.writer.constant(left.constant + right.constant)
    type_ = LIST if LIST in kinds.either(known) else TEXT
    if type_ not in kinds.either(known):
        return numeric.arithmetic(site, "+", left, right)
    join = _lists_joined if type_ == LIST else _texts_joined
    if [type_] in (left.kind.types, right.kind.types):
        return join(site, left, right)
    left, right = site.once(left), site.once(right)
    joined = site.apart(join, left, right)
    try:
        other = site.apart(plus, *(replace(one, kind=one.kind.without(type_)) for one in (left, right)))
    except EdgewiseError as error:
        other = Value(f"CASE WHEN {left} IS NOT NULL AND {right} IS NOT NULL THEN {site.stop(error)} END", NULL)
    text = f"CASE WHEN {left.is_(type_)} OR {right.is_(type_)} THEN {joined} ELSE {other} END"
    return Value(text, joined.kind | other.kind)


def _lists_joined(site: Site, left: Value, right: Value) -> Value:
    items = _items_joined(*(one.kind.item | one.kind.without(LIST) for one in (left, right)))
    return Form("CASE WHEN $x IS NOT NULL AND $y IS NOT NULL THEN $x + $y END", list_of(items))(site, left, right)


def _items_joined(one: Kind, other: Kind) -> Kind:
    both = one | other
    if one.types == other.types == [LIST]:
        return list_of(_items_joined(one.item, other.item))
    unlike = one.types and other.types and not one.only(*other.types).types
    return both | kind(kinds.VAGUE) if unlike and (kinds.STORED not in both or both.without(*NUMBER).types) else both


def _texts_joined(site: Site, *sides: Value) -> Value:
    types = [(TEXT, *NUMBER, BOOLEAN) if kinds.STORED in one.kind else (TEXT, *NUMBER) for one in sides]
    left, right = (to_string(site, site.typed(one, *allowed)) for one, allowed in zip(sides, types, strict=True))
    return Value(f"({left} + {right})", like(left, right))


def concatenation(site: Site, left: Value, right: Value) -> Value:
    type_ = LIST if LIST in left.kind | right.kind else TEXT
    result = plus(site, site.typed(left, type_), site.typed(right, type_))
    return replace(result, kind=result.kind | kind(type_))
