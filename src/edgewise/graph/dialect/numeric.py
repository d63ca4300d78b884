"""Arithmetic and the functions of numbers. KGLite gives null where Neo4j gives NaN or an infinity."""

from edgewise.graph.dialect.kinds import ANY_FLOAT, ANY_INTEGER, BIG, FLOAT, INTEGER, NULL, NUMBER, ODD, Kind, kind
from edgewise.graph.dialect.reader import mistake
from edgewise.graph.dialect.writing import Problem, Site, Value, check

INFINITY = "exp(1000)"
NAN = f"({INFINITY} - {INFINITY})"

_TOO_MANY_DIGITS = Problem("it rounds to more digits than a float holds", "Round to fewer places")
_PLACES = Problem("it rounds to under 0 or over 22 places", "Round to a number of places between these")


def numeric(value: Value) -> Kind:
    """Neo4j takes the result of arithmetic for a number, even if it can only be null."""
    return value.kind if value.kind.types else kind(INTEGER)


def float_like(value: Value) -> Kind:
    """For a float that is no odder than the number."""
    return ANY_FLOAT if ODD in value.kind or BIG in value.kind else kind(FLOAT)


def arithmetic(site: Site, sign: str, left: Value, right: Value) -> Value:
    left, right = site.typed(left, *NUMBER), site.typed(right, *NUMBER)
    kinds = numeric(left), numeric(right)
    whole, fraction = all(INTEGER in one for one in kinds), any(FLOAT in one for one in kinds)
    result = ANY_FLOAT if sign == "^" else (ANY_INTEGER if whole else NULL) | (ANY_FLOAT if fraction else NULL)
    usual = right.is_constant and right.constant and ODD not in right.kind
    if usual or sign in "+-*":
        return Value(f"({left} {sign} {right})", result)
    x, y = site.once(left), site.once(right)
    if sign == "^":  # Java has NaN for 1 to an infinite power
        return Value(f"CASE WHEN {x} = 1 OR {x} = -1 THEN {x} ^ {y} + {y} * 0.0 ELSE {x} ^ {y} END", result)
    by_zero = site.stop(mistake(site.source, "it divides by the integer 0. Leave out those rows with WHERE"))
    if sign == "/":
        fails, otherwise = y.is_(INTEGER), f"{x} * {y} ^ -1"
    else:
        fails, otherwise = f"{y.is_(INTEGER)} AND {x.is_(INTEGER)}", f"{x} * {NAN}"
    at_zero = f"CASE WHEN {fails} THEN {by_zero} ELSE {otherwise} END"
    return Value(f"CASE WHEN {y} = 0 THEN {at_zero} ELSE {x} {sign} {y} END", result)


def signed(site: Site, sign: str, value: Value) -> Value:
    value = site.typed(value, *NUMBER)
    return Value(f"(0 - {value})" if sign == "-" else value.text, numeric(value))  # so -x is never -0.0


def rounded(site: Site, x: Value, places: Value | None = None) -> Value:
    """To no places, a half goes up. To some, it goes away from zero, as written in decimal: 1.005 gives 1.01."""
    result, x = float_like(x), site.once(Value(f"toFloat({x})", x.kind))
    too_many, finite = site.stop(_TOO_MANY_DIGITS), f"{x} * 0 = 0"
    whole = (
        f"CASE WHEN NOT {finite} THEN {x} WHEN abs({x}) > {2**63 - 1} THEN {too_many} "
        f"WHEN {x} - floor({x}) >= 0.5 THEN floor({x}) + 1 ELSE floor({x}) + 0 END"
    )
    if places is None or places.constant == 0:
        return Value(whole, result)
    if not (places.is_constant and places.constant in range(23)):
        places = site.once(check("$x < 0 OR $x > 22", _PLACES)(site, places))
    scale = f"10.0 ^ {places}"
    below = f"floor(abs({x}) * {scale})"
    up = f"toInteger(abs({x}) >= ({below} + 0.5) / {scale})"
    some = (
        f"CASE WHEN abs({x}) * {scale} < 10.0 ^ 14 THEN sign({x}) * ({below} + {up}) / {scale} + 0 "
        f"WHEN NOT {finite} OR {x} = floor({x}) AND abs({x}) < {2**53} OR abs({x}) * {scale} >= 10.0 ^ 18 THEN {x} "
        f"WHEN {x} IS NOT NULL THEN {too_many} END"
    )
    if places.constant in range(23):
        return Value(some, result)
    return Value(f"CASE WHEN {places} = 0 THEN {whole} WHEN {places} > 0 THEN {some} END", result)
