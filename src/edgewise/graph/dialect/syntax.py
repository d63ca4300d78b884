"""Reading an expression, by Neo4j's order of operations."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from edgewise.errors import EdgewiseError
from edgewise.graph.cypher import Token
from edgewise.graph.dialect.reader import ABSENT, Expression, Reader, refusal

QUANTIFIERS = ("all", "any", "none", "single")
AGGREGATES = ("count", "sum", "avg", "min", "max", "collect", "stdev", "percentilecont")
_ARITHMETIC = (("+", "-", "||"), ("*", "/", "%"), ("^",))
_TYPES = [f":: {name}{end}" for name in ("INTEGER", "FLOAT", "STRING", "BOOLEAN") for end in (" NOT NULL", "")]
_TESTS = [f"{verb} {what}" for verb in ("IS", "IS NOT") for what in ("NULL", *_TYPES)]
_CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None, "NAN": math.nan, "INF": math.inf, "INFINITY": math.inf}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", "'": "'", '"': '"'}
_NUMBER = re.compile(r"0x[0-9a-fA-F]+|0o[0-7]+|0|[1-9](_?\d)*|(?P<float>(0|[1-9]\d*)?(?=[.eE])(\.\d+)?([eE][-+]?\d+)?)")

Entry = tuple[str, Expression]


def expression(reader: Reader, joins: Sequence[str] = ("OR", "XOR", "AND")) -> Expression:
    if not joins:
        return _negation(reader)
    start, parts = reader.index, [expression(reader, joins[1:])]
    while reader.takes(joins[0]):
        parts.append(expression(reader, joins[1:]))
    return reader.made(start, "logic", *parts, names=joins[:1]) if parts[1:] else parts[0]


def optional(reader: Reader, *words: str) -> Expression:
    return expression(reader) if reader.takes(*words) else ABSENT


def _negation(reader: Reader) -> Expression:
    start = reader.index
    if reader.takes("NOT"):
        return reader.made(start, "negation", _negation(reader))
    parts, signs = [_predicate(reader)], []
    while sign := reader.one_of("=", "<>", "<", "<=", ">", ">="):
        signs.append(sign)
        parts.append(_predicate(reader))
    return reader.made(start, "comparison", *parts, names=signs) if signs else parts[0]


def _predicate(reader: Reader) -> Expression:
    start, left = reader.index, _arithmetic(reader)
    if sign := reader.one_of("IN", "=~", "STARTS WITH", "ENDS WITH", "CONTAINS"):
        return reader.made(start, "operator", left, _arithmetic(reader), names=[sign])
    if test := reader.one_of(*_TESTS):
        return reader.made(start, "test", left, names=[test])
    return left


def _arithmetic(reader: Reader, level: int = 0) -> Expression:
    if level == len(_ARITHMETIC):
        return _signed(reader)
    start, left = reader.index, _arithmetic(reader, level + 1)
    while sign := reader.one_of(*_ARITHMETIC[level]):
        left = reader.made(start, "operator", left, _arithmetic(reader, level + 1), names=[sign])
    return left


def _signed(reader: Reader) -> Expression:
    start = reader.index
    if not (reader.sees("-") and reader.peek(1).kind == "number") and (sign := reader.one_of("-", "+")):
        return reader.made(start, "sign", _suffixed(reader), names=[sign])
    return _suffixed(reader)


def _suffixed(reader: Reader) -> Expression:
    start, value = reader.index, _atom(reader)
    while True:
        if reader.takes("."):
            value = reader.made(start, "property", value, names=[reader.name()])
        elif reader.takes(":"):
            return reader.made(start, "labelled", value, names=reader.several(Reader.name, ":"))
        elif reader.sees("["):
            inside = reader.enter("[")
            bounds = [ABSENT if inside.sees("..") else expression(inside)]
            if inside.takes(".."):
                bounds.append(ABSENT if inside.done and bounds != [ABSENT] else expression(inside))
            value = inside.finish(reader.made(start, "slice" if bounds[1:] else "subscript", value, *bounds))
        else:
            return value


def _atom(reader: Reader) -> Expression:
    start, token = reader.index, reader.peek()
    if token.kind in ("number", "text") or token.text.upper() in _CONSTANTS or reader.sees("-"):
        value = _literal(reader)
        return reader.made(start, "literal", names=[repr(value)], content=value)
    if token.kind == "parameter":
        reader.index += 1
        return reader.made(start, "parameter", names=[token.name])
    if reader.sees_pattern():
        while reader.sees_pattern():
            reader.index += next(step for step in range(1, 7) if reader.peek(step).text == "(")
        reader.index += 1
        return _unparsed(reader, start, "pattern", reader.tokens[start : reader.index])
    if reader.sees("("):
        inside = reader.enter("(")
        return inside.finish(expression(inside))
    if reader.sees("["):
        return _list(reader)
    if reader.sees("{"):
        return _map(reader, start, "map", _named)
    if reader.takes("CASE"):
        return _case(reader, start)
    if reader.takes("EXISTS", "{") or reader.takes("COUNT", "{") or reader.takes("COLLECT", "{"):
        return _unparsed(reader, start, token.text.lower(), reader.peek(-1).inside)
    name = reader.name()
    if reader.sees("("):
        inside = reader.enter("(")
        return inside.finish(_call(reader, start, name.lower(), inside))
    variable = reader.made(start, "variable", names=[name])
    if not reader.sees("{"):
        return variable
    return _map(reader, start, "projection", lambda inside: _selector(inside, variable), variable)


def _map(reader: Reader, start: int, form: str, entry: Callable[[Reader], Entry], *whole: Expression) -> Expression:
    entries = reader.enter("{").all(entry)
    if len(by_key := dict(entries)) < len(entries):
        raise refusal(reader.since(start), "it has one key twice", "Take one out")
    return reader.made(start, form, *whole, *by_key.values(), names=list(by_key))


def _unparsed(reader: Reader, start: int, form: str, tokens: Sequence[Token]) -> Expression:
    return reader.made(start, form, names=[reader.since(start)], content=tokens)


def _literal(reader: Reader) -> Any:
    sign, token = -1 if reader.takes("-") else 1, reader.peek()
    value: Any = _CONSTANTS.get(token.text.upper())
    if token.kind == "text":
        value = re.sub(r"\\(u....|.)", _unescaped, token.text[1:-1], flags=re.DOTALL)
        try:
            value = value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise reader.unread() from None
    elif token.kind == "number":
        if len(token.text) > 1000 or not (found := _NUMBER.fullmatch(token.text)):
            raise reader.unread()
        value = sign * (float(token.text) if found["float"] else int(token.text, 0))
        if math.isinf(value) if found["float"] else not -(2**63) <= value < 2**63:
            raise EdgewiseError(f"The query failed: {token.text} does not fit in 64 bits.")
    reader.index += 1
    return value


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if escape[1][1:] else _ESCAPES.get(escape[1], escape[0])


def _named(reader: Reader, word: str = ":") -> Entry:
    """A name and an expression with this word between them."""
    return reader.name(), expression(reader.past(word))


def _selector(reader: Reader, variable: Expression) -> Entry:
    start = reader.index
    if reader.takes(".", "*"):
        return "*", ABSENT
    if reader.peek(1).text == ":":
        return _named(reader)
    if reader.takes("."):
        return (key := reader.name()), reader.made(start, "property", variable, names=[key])
    return (key := reader.name()), reader.made(start, "variable", names=[key])


def _list(reader: Reader) -> Expression:
    start, inside = reader.index, reader.enter("[")
    signs = [token.text for token in inside.tokens]
    if "|" in signs and inside.sees_pattern(2 if inside.peek(1).text == "=" else 0):
        return _unparsed(reader, start, "matches", inside.tokens)
    if not inside.peek().is_name or inside.peek(1).text.upper() != "IN" or "," in signs:
        return reader.made(start, "list", *inside.all(expression))
    name, items = _named(inside, "IN")
    parts = optional(inside, "WHERE"), optional(inside, "|")
    return inside.finish(reader.made(start, "comprehension", items, *parts, names=[name]))


def _case(reader: Reader, start: int) -> Expression:
    """Its parts are the subject, each test and its result in turn, and the default."""
    parts = [ABSENT if reader.sees("WHEN") else expression(reader)]
    while reader.takes("WHEN"):
        tests = [expression(reader)] if parts[0] is ABSENT else reader.several(expression)
        result = expression(reader.past("THEN"))
        parts += [part for test in tests for part in (test, result)]
    if not parts[1:]:
        raise reader.unread()
    parts.append(optional(reader, "ELSE"))
    return reader.past("END").made(start, "case", *parts)


def _call(reader: Reader, start: int, function: str, inside: Reader) -> Expression:
    if function in QUANTIFIERS:
        name, items = _named(inside, "IN")
        return reader.made(start, "quantifier", items, expression(inside.past("WHERE")), names=[function, name])
    if function == "reduce":
        total, first = _named(inside, "=")
        name, items = _named(inside.past(","), "IN")
        return reader.made(start, "reduce", first, items, expression(inside.past("|")), names=[total, name])
    if function == "exists" and inside.sees_pattern():
        return _unparsed(reader, start, "linked", _atom(inside).content)
    if function == "count" and inside.takes("*"):
        return reader.made(start, "call", names=[function, "*"])
    distinct = inside.one_of("DISTINCT")
    return reader.made(start, "call", *inside.all(expression), names=[function, distinct])
