"""Reading a pattern."""

from dataclasses import dataclass, field

from edgewise.graph.dialect.kinds import NODE, RELATIONSHIP
from edgewise.graph.dialect.reader import ABSENT, Expression, Reader, mistake
from edgewise.graph.dialect.syntax import expression, optional

SHORTEST = ("shortestpath", "allshortestpaths")
_NO_LIMIT = 1_000_000
"""Of hops. KGLite would stop at ten where a pattern gives none."""


@dataclass
class Element:
    """A node, or a relationship with its arrow."""

    type: str
    source: str = ""
    name: str = ""
    labels: list[str] = field(default_factory=list)
    separator: str = "|"
    hops: tuple[int, int] | None = None
    properties: Expression = ABSENT
    where: Expression = ABSENT
    around: tuple[str, str] = ("(", ")")


@dataclass
class Path:
    source: str
    name: str
    function: str
    elements: list[Element]

    @property
    def is_a_chain(self) -> bool:
        """Whether it has several relationships, or one that must be several hops long."""
        return len(self.elements) > 3 or any(one.hops and one.hops[0] > 1 for one in self.elements)


def path(reader: Reader) -> Path:
    start = reader.index
    name = reader.name() if reader.peek(1).text == "=" else ""
    reader.index += 1 if name else 0
    function = reader.one_of(*map(str.upper, SHORTEST))
    inside = reader.enter("(") if function else reader
    elements = [_element(inside, NODE)]
    while inside.sees("-") or inside.sees("<", "-") or inside.sees("(", "{"):
        edge = _repeated(inside) if inside.sees("(") else _relationship(inside)
        if not edge.hops and not function and (inside.sees("{") or inside.sees("+") or inside.sees("*")):
            edge.hops = _quantifier(inside)
        elements += [edge, _element(inside, NODE)]
    if function:
        inside.finish()
    return Path(reader.since(start), name, function.lower(), elements)


def _relationship(reader: Reader) -> Element:
    left = reader.one_of("<")
    edge = _element(reader, RELATIONSHIP) if reader.past("-").sees("[") else Element(RELATIONSHIP)
    right = reader.past("-").one_of(">")
    edge.around = ("-[", "]-") if left and right else (f"{left}-[", f"]-{right}")
    return edge


def _repeated(reader: Reader) -> Element:
    """The relationship of (()-[r]->() WHERE ...), whose nodes must be bare."""
    inside = reader.enter("(")
    inside.enter("(").finish()
    edge = _relationship(inside)
    inside.enter("(").finish()
    edge.where = optional(inside, "WHERE") if edge.where is ABSENT else edge.where
    return inside.finish(edge)


def _quantifier(reader: Reader) -> tuple[int, int]:
    if sign := reader.one_of("+", "*"):
        return int(sign == "+"), _NO_LIMIT
    inside = reader.enter("{")
    least = _hops(inside)
    most = inside.finish(_hops(inside) if inside.takes(",") else least)
    if most == 0 or (least or 0) > (most or _NO_LIMIT):
        raise mistake(reader.since(reader.index - 1), "its upper bound must be at least 1, and no less than the lower")
    return least or 0, most or _NO_LIMIT


def _element(reader: Reader, type_: str) -> Element:
    inside = reader.enter("(" if type_ == NODE else "[")
    element = Element(type_, reader.since(reader.index - 1), inside.name() if inside.peek().is_name else "")
    if inside.takes(":"):
        element.separator = ":" if type_ == NODE and inside.peek(1).text == ":" else "|"
        element.labels = inside.several(Reader.name, element.separator)
    if type_ == RELATIONSHIP and inside.takes("*"):
        least = _hops(inside)
        most = _hops(inside) if inside.takes("..") else least
        element.hops = (1 if least is None else least, _NO_LIMIT if most is None else most)
    element.properties = expression(inside) if inside.sees("{") else ABSENT
    element.where = ABSENT if element.hops else optional(inside, "WHERE")
    if element.properties.form != "map" and element.properties is not ABSENT:
        raise mistake(element.source, "the braces must come last")
    return inside.finish(element)


def _hops(reader: Reader) -> int | None:
    digits = reader.peek().text
    return int(digits) if digits.isdecimal() and len(digits) < 10 and reader.takes(digits) else None
