"""Comparing, sorting and grouping values as Neo4j does."""

from edgewise.graph.dialect import kinds
from edgewise.graph.dialect.kinds import BIG, LIST, MAP, ODD, QUOTED, TEXT, TRUTH, TWINS, Kind
from edgewise.graph.dialect.writing import Form, Problem, Site, Value, check

_MINUS_ZERO = "($x = 0 AND atan2($x, -1) < 0)"
_TWO_ZEROS = Problem("it compares -0.0 with 0, which Neo4j takes for larger", "Add 0.0 to the number")
_INEXACT = Problem("it compares an integer beyond 2^53 with a float", "Convert the integer with toFloat")
_LIKE_A_LIST = Problem(
    "it looks among several values for text such as '[\"a\"]'", "Compare the texts one by one with ="
)
_TWO_ORDERS = Problem("it puts emoji in order with characters from U+E000 to U+FFFF")

# Neo4j sorts -0.0 before 0, so the float just below zero stands in for it.
_as_sorted = Form(
    f"CASE WHEN {_MINUS_ZERO} THEN $least WHEN $x = $least THEN $stop ELSE $x END",
    least=-5e-324,
    stop=Problem("it sorts -5e-324"),
)
from_sorted = Form("CASE $x WHEN $least THEN -(0.0) ELSE $x END", least=-5e-324)


def rounds(one: Kind, other: Kind) -> bool:
    """Whether an integer may meet a float that is too coarse for it. Neo4j is exact then only at times."""
    return (one.holds(BIG) and other.holds(ODD)) or (other.holds(BIG) and one.holds(ODD))


def confuses(one: Kind, other: Kind) -> bool:
    return (one.holds(QUOTED) and other.holds(TEXT)) or (other.holds(QUOTED) and one.holds(TEXT))


def note_if_never_equal(site: Site, one: Kind, other: Kind) -> None:
    """An id such as 7157 is easily given as a number, which finds nothing and raises no error."""
    for text, number in ((one, other), (other, one)):
        if kinds.STORED in text and text.types == [TEXT] and number.types and {*number.types} <= {*kinds.NUMBER}:
            site.writer.notes.append(
                f"`{site.source}` compares text with a number, which it never equals. Use toString."
            )


def _exact(site: Site, value: Value, other: Kind) -> Value:
    return site.nowhere(value, BIG, check(f"$x > {2**53} OR $x < -{2**53}", _INEXACT)) if other.holds(ODD) else value


def _fit_for_equality(site: Site, value: Value, other: Kind) -> Value:
    if value.kind.holds(kinds.MARKED) and other.holds(MAP):
        raise site.refusal("it compares all the properties at once", "Compare them one by one")
    if other.holds(TEXT):
        value = site.nowhere(value, QUOTED, check("""$x STARTS WITH '["' AND $x ENDS WITH '"]'""", _LIKE_A_LIST))
    return _exact(site, value, other)


def _fit_for_order(site: Site, value: Value, other: Kind) -> Value:
    if value.kind.holds(MAP, kinds.NODE, kinds.RELATIONSHIP, kinds.PATH):
        raise site.refusal("it puts nodes, relationships, paths or maps in order", "Use a property, as in a.id < b.id")
    if other.holds(kinds.ASTRAL):
        high = f"(?s).*{kinds.CHARACTERS[kinds.HIGH]}.*"
        value = site.nowhere(value, kinds.HIGH, check("$x =~ $high", _TWO_ORDERS, high=high))
    return _exact(site, value, other)


def _in_order(site: Site, sign: str, left: Value, right: Value) -> Value:
    left, right = _fit_for_order(site, left, right.kind), _fit_for_order(site, right, left.kind)
    # The answer changes only if the side that is asked to be less, or no less, is -0.0 and the other is 0.
    low, high = (left, right) if sign in ("<", ">=") else (right, left)
    if LIST in low.kind and LIST in high.kind:
        low, high = (site.nowhere(one, ODD, check(_MINUS_ZERO, _TWO_ZEROS)) for one in (low, high))
    elif ODD in low.kind and not (high.is_constant and high.constant != 0):
        high = site.once(high)
        low = check(f"{_MINUS_ZERO} AND $y = 0 AND NOT ($y = 0 AND atan2($y, -1) < 0)", _TWO_ZEROS)(site, low, high)
    else:
        return Value(f"({left} {sign} {right})", TRUTH)
    return Value(f"({low} {'<' if sign in '<>' else '>='} {high})", TRUTH)


def compare(site: Site, sign: str, left: Value, right: Value) -> Value:
    if {*left.kind.types, *right.kind.types} >= {kinds.TIME, TEXT}:
        raise site.refusal("it compares a time with text", "Write the text as datetime('2026-01-31')")
    if sign not in ("=", "<>"):
        return _in_order(site, sign, left, right)
    note_if_never_equal(site, left.kind, right.kind)
    if left.kind.types == right.kind.types == [TEXT] and confuses(left.kind, right.kind):
        return Form(f"({'' if sign == '=' else 'NOT '}($x = $y AND size($x) = size($y)))", TRUTH)(site, left, right)
    left, right = _fit_for_equality(site, left, right.kind), _fit_for_equality(site, right, left.kind)
    return Value(f"({left} {sign} {right})", TRUTH)


def among(site: Site, value: Value, items: Value) -> Value:
    items = site.typed(items, LIST)
    note_if_never_equal(site, value.kind, items.kind.item)
    value, items = _fit_for_equality(site, value, items.kind), _fit_for_equality(site, items, value.kind)
    return Value(f"({value} IN {items if items.plain else f'coalesce({items})'})", TRUTH)


def sort_key(site: Site, value: Value) -> Value:
    return site.throughout(_fit_for_order(site, value, value.kind), ODD, _as_sorted)


def group_key(site: Site, value: Value) -> Value:
    """What KGLite must group by. It is the value itself, unless that has twins."""
    value = site.nowhere(value, ODD, check("$x <> $x", Problem("it groups by NaN")))  # Neo4j gives each NaN a group.
    whole = Form("CASE WHEN toInteger($x) = $x THEN toInteger($x) ELSE $x END")
    return site.throughout(_exact(site, value, value.kind), TWINS, whole) if value.kind.holds(TWINS) else value
