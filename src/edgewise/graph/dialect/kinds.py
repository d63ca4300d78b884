"""What is known of a value before the query runs. Any value may also be null."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pyarrow as pa

INTEGER, FLOAT, TEXT, BOOLEAN, LIST, MAP = "an integer", "a float", "text", "a boolean", "a list", "a map"
NODE, RELATIONSHIP, PATH, TIME = "a node", "a relationship", "a path", "a time"
TYPES = {
    **{INTEGER: "INTEGER", FLOAT: "FLOAT", TEXT: "STRING", BOOLEAN: "BOOLEAN", LIST: "LIST<ANY>", MAP: "MAP"},
    **{NODE: "NODE", RELATIONSHIP: "RELATIONSHIP", PATH: "PATH", TIME: "LOCAL DATETIME"},
}
NUMBER, KEYED = (INTEGER, FLOAT), (MAP, NODE, RELATIONSHIP)

# Traits mark values that may need care, so that all the others are spared the checks.
BIG = "big"
"""An integer that may not fit 32 bits."""
ODD = "odd"
"""A float that may be as big, or NaN, or -0.0."""
TWINS = "twins"
"""A number that may be 1 or 1.0, which are one group to Neo4j and two to KGLite. It follows from the types."""
QUOTED = "quoted"
"""Text that may hold a double quote. KGLite takes '["a"]' for equal to 'a'."""
ASTRAL, HIGH = "astral", "high"
"""Text that may hold a character past U+FFFF, or one from U+E000 to there. UTF-8 and UTF-16 sort them differently."""
MARKED = "marked"
"""A map of all properties, which has each back end's bookkeeping in it until it is returned."""
STORED = "stored"
"""A property. Neo4j allows more where it cannot tell the type from the query alone."""
VAGUE = "vague"
"""An item of lists of different types that were joined. Neo4j allows no operation on it."""

CHARACTERS = {QUOTED: '"', ASTRAL: "[\U00010000-\U0010ffff]", HIGH: "[\ue000-\uffff]"}
TYPE_OF = {BIG: INTEGER, ODD: FLOAT, TWINS: FLOAT, MARKED: MAP} | dict.fromkeys(CHARACTERS, TEXT)

SMALL = 2**31

Schema = dict[str, dict[str, dict[str, list[str]]]]
"""The marks of each stored property: by NODE or RELATIONSHIP, by label or type, and by name."""


@dataclass(frozen=True)
class Kind:
    """The types that a value may have, their traits, and the same for what it may hold."""

    marks: frozenset[str] = frozenset()
    items: Kind | None = None
    fields: Mapping[str, Kind] = field(default_factory=dict)

    def __contains__(self, mark: str) -> bool:
        return {*NUMBER} <= self.marks if mark == TWINS else mark in self.marks

    def __or__(self, other: Kind) -> Kind:
        items = self.item | other.item if self.items or other.items else None
        fields = {name: self.of(name) | other.of(name) for name in {*self.fields, *other.fields}}
        return Kind(self.marks | other.marks, items, fields)

    @property
    def types(self) -> list[str]:
        return [one for one in TYPES if one in self.marks]

    @property
    def item(self) -> Kind:
        return self.items or NULL

    def of(self, name: str) -> Kind:
        return self.fields.get(name, NULL)

    def only(self, *types: str) -> Kind:
        marks = frozenset(mark for mark in self.marks if mark in (STORED, VAGUE) or TYPE_OF.get(mark, mark) in types)
        return Kind(marks, self.items if LIST in marks else None, self.fields if marks & {*KEYED} else {})

    def without(self, *types: str) -> Kind:
        return self.only(*(one for one in TYPES if one not in types))

    def holds(self, *marks: str) -> bool:
        """Whether the value has one of these, or anything in its lists and maps does."""
        if any(mark in self for mark in marks) or (LIST in self and self.item.holds(*marks)):
            return True
        return MAP in self and any(one.holds(*marks) for one in self.fields.values())


def kind(*marks: str) -> Kind:
    return Kind(frozenset(marks))


def list_of(item: Kind) -> Kind:
    return Kind(frozenset([LIST]), item)


def map_of(fields: Mapping[str, Kind], *traits: str) -> Kind:
    return Kind(frozenset([MAP, *traits]), None, fields)


def either(kinds: Iterable[Kind]) -> Kind:
    return reduce(or_, kinds, NULL)


NULL, TRUTH, ANY_INTEGER, ANY_FLOAT = kind(), kind(BOOLEAN), kind(INTEGER, BIG), kind(FLOAT, ODD)
ANY_TEXT = kind(TEXT, *CHARACTERS)


def of_values(values: Iterable[Any]) -> Kind:
    """Of a literal or parameter that is one of these."""
    marks: set[str] = set()
    texts, items, fields = [], [], defaultdict(list)
    for value in values:
        if isinstance(value, str):
            marks.add(TEXT)
            texts.append(value)
        elif isinstance(value, bool):
            marks.add(BOOLEAN)
        elif isinstance(value, int):
            marks.update((INTEGER,) if abs(value) < SMALL else (INTEGER, BIG))
        elif isinstance(value, float):
            usual = abs(value) < SMALL and (value or math.copysign(1, value) > 0)
            marks.update((FLOAT,) if usual else (FLOAT, ODD))
        elif isinstance(value, datetime):
            marks.add(TIME)
        elif isinstance(value, list):
            marks.add(LIST)
            items += value
        elif isinstance(value, dict):
            marks.add(MAP)
            for name, item in value.items():
                fields[name].append(item)
    joined = "".join(texts)
    marks.update(trait for trait, sign in CHARACTERS.items() if re.search(sign, joined))
    by_name = {name: of_values(found) for name, found in fields.items()}
    return Kind(frozenset(marks), of_values(items) if LIST in marks else None, by_name)


def of_column(column: pa.ChunkedArray) -> Kind:
    if column.type not in (pa.int64(), pa.float64()) or column.null_count == len(column):
        return of_values(column.unique().to_pylist())
    numbers = np.asarray(column.drop_null())
    zeros = [-0.0] if np.signbit(numbers[numbers == 0]).any() else []
    return of_values([numbers.min().item(), numbers.max().item(), *zeros])
