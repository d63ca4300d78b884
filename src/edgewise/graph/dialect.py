"""A query as KGLite must be given it to answer as Neo4j would."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from edgewise.graph.cypher import (
    NOTHING,
    Query,
    Token,
    at,
    ends_a_value,
    is_projection,
    is_relationship,
    is_subquery,
    split,
)
from edgewise.graph.model import OWN
from edgewise.graph.rewording import Rewording

_NO_LIMIT = 1_000_000
"""Of hops. KGLite would stop at ten where a pattern gives none."""
_AROUND_SORT_KEYS = ("ORDER", "BY", "ASC", "ASCENDING", "DESC", "DESCENDING", "SKIP", "OFFSET", "LIMIT")

STOPS = {
    "division by zero": "to divide by zero",
    "a string, got int": "to add up text",
    "a string, got float": "to write a very small or very large float as text",
}
"""The errors that a reworded query provokes where KGLite would go wrong, and what it was asked."""

_INFINITY = "exp(1000)"
_NAN = f"({{0}} * 0 + {_INFINITY} - {_INFINITY})"
_AS_TEXT = (
    "CASE WHEN {0} IS :: FLOAT NOT NULL AND {0} <> 0 AND NOT (abs({0}) >= 0.001 AND abs({0}) < 10000000) "
    "THEN toBoolean({0}) ELSE {0} END"
)
# By name and number of arguments. They avoid CASE, in which KGLite takes no aggregate.
_FORMULAS = {
    ("log", 1): f"coalesce(log({{0}}), sqrt({{0}}) - {_INFINITY}, {_NAN})",
    ("log10", 1): f"coalesce(log10({{0}}), sqrt({{0}}) - {_INFINITY}, {_NAN})",
    ("sqrt", 1): f"coalesce(sqrt({{0}}), {_NAN})",
    ("round", 1): "floor({0} + 0.5)",
    # Up from a half as it is written in decimal: 1.005 gives 1.01.
    ("round", 2): "(sign({0}) * (floor(abs({0}) * 10.0 ^ {1}) + floor(1 + sign(abs({0}) - "
    "(floor(abs({0}) * 10.0 ^ {1}) + 0.5) / 10.0 ^ {1}) / 2.0)) / 10.0 ^ {1})",
}


class EmbeddedRewording(Rewording):
    """For KGLite: every key under the prefix with which it is stored, and Neo4j's arithmetic."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def statement(self, query: Query) -> str:
        """KGLite knows a column by a summary such as sum(CASE), which two may share. So each gets a name."""
        head, items, tail = query.ending()
        if not items or query.column_names() is None or any(token.keyword == "UNION" for token in head):
            return self(query.tokens)
        names: dict[str, str] = {}
        columns = []
        for number, item in enumerate(items):
            named = at(item, len(item) - 2).keyword == "AS"
            if named or (len(item) == 1 and item[0].is_name) or [token.text for token in item[1::2]] == ["."]:
                columns.append(self(item))
                names |= {self(item[:-2]).strip(): item[-1].text} if named else {}
            else:
                columns.append(f"{self(item)} AS {OWN}{number}")
                names[self(item).strip()] = f"{OWN}{number}"
        return f"{self(head)} {', '.join(columns)} {self._ordered_by_name(tail, names)}"

    def _ordered_by_name(self, tail: Sequence[Token], names: Mapping[str, str]) -> str:
        parts: list[str] = []
        for key, stretch in groupby(tail, lambda token: token.text != "," and token.keyword not in _AROUND_SORT_KEYS):
            text = self(list(stretch)).strip()
            parts.append(names.get(text, text) if key and parts and parts[-1].upper().endswith(("BY", ",")) else text)
        return " ".join(parts)

    def call(self, function: str, arguments: Sequence[Token]) -> str | None:
        parts = split(arguments, ",")
        if function == "keys":
            stored = f"{OWN} IN keys({self(arguments)}) WHERE {OWN} STARTS WITH '{self.prefix}'"
            return _enclosed(f"[{stored} | substring({OWN}, {len(self.prefix)})]")
        if function == "round" and [token.text for part in parts[1:] for token in part] == ["0"]:
            parts = parts[:1]
        if formula := _FORMULAS.get((function, len(parts))):
            return formula.format(*(_enclosed(self(part)) for part in parts))
        if function == "tostring":
            return f"toString({self._writable(arguments)})"
        if function in ("sum", "avg", "stdev"):
            distinct = at(arguments, 0).keyword == "DISTINCT"
            value = self(arguments[distinct:])
            if [token.text for token in arguments[distinct + 1 :]] != [".", "score"]:
                value = f"coalesce({_enclosed(value)} * 1, toBoolean(size({value})))"
            total = f"{function}({'DISTINCT ' * distinct}{value})"
            return f"coalesce({total}, 0.0)" if function == "stdev" else total
        return None

    def phrase(self, tokens: Sequence[Token], index: int) -> tuple[str, int]:
        token, before = tokens[index], at(tokens, index - 1)
        if token.is_name and before.text == ".":
            return self._key(token), 1
        if token.is_name and is_projection(tokens, index + 1):  # KGLite projects nodes alone
            return self._projection(token, split(tokens[index + 1].inside, ",")), 2
        if token.text == "/":
            divisor = _operand(tokens, index + 1)
            if [one.kind for one in divisor] != ["number"] or not divisor[0].text.strip("0."):
                return "/ (0 / sign({0}) + {0})".format(self(divisor)), 1 + len(divisor)  # a float zero would give null
        if token.text == "+" and before.kind == "text" and (term := _operand(tokens, index + 1, "*/%")):
            return f"+ {self._writable(term)}", 1 + len(term)
        if token.text == "(" and at(token.inside, 0).keyword == "COUNT" and at(token.inside, 1).text == "{":
            return token.around(f"0 + {self(token.inside)}"), 1  # or it would be read as a node
        if token.text == "{" and not is_subquery(tokens, index):
            return token.around(",".join(map(self._entry, split(token.inside, ",")))), 1
        if is_relationship(tokens, index):
            return token.around(self._bounded(token.inside)), 1
        if token.text == "[" and ends_a_value(before) and not _plainly_of_a_list(token.inside):
            key = self(token.inside)
            return f"[CASE WHEN toString({key}) = {key} THEN '{self.prefix}' + {key} ELSE {key} END]", 1
        return super().phrase(tokens, index)

    def _writable(self, value: Sequence[Token]) -> str:
        """A value that is about to become text. Neo4j writes 1.0E-4 where KGLite writes 0.0001."""
        plain = len(value) <= 2 and (at(value, 0).kind == "text" or at(value, 0).keyword in ("COUNT", "SIZE"))
        return self(value) if plain else _AS_TEXT.format(_enclosed(self(value)))

    def _key(self, token: Token) -> str:
        return "`" + self.prefix + token.name.replace("`", "``") + "`"

    def _entry(self, entry: Sequence[Token]) -> str:
        if not at(entry, 0).is_name:
            return self(entry)
        if [token.text for token in entry[1::2]] == [":", "."]:  # in a pattern, a bare r.run would match nothing
            return f"{self._key(entry[0])}: {_enclosed(self(entry[2:]))}"
        return self._key(entry[0]) + (self(entry[1:]) if at(entry, 1) is not NOTHING else f": {entry[0].text}")

    def _projection(self, variable: Token, entries: Sequence[Sequence[Token]]) -> str:
        if at(entries[0], 1).text == "*":
            return f"properties({variable.text})"
        parts = [
            f"{self._key(at(entry, 1))}: {self([variable, *entry])}" if at(entry, 0).text == "." else self._entry(entry)
            for entry in entries
        ]
        return f"CASE WHEN {variable.text} IS NOT NULL THEN {{{', '.join(parts)}}} END"

    def _bounded(self, edge: Sequence[Token]) -> str:
        stop = next((index for index, token in enumerate(edge) if token.text == "{"), len(edge))
        limit = {"*": f"1..{_NO_LIMIT}", "..": str(_NO_LIMIT)}.get(at(edge, stop - 1).text, "")
        return self(edge[:stop]) + limit + self(edge[stop:])


def _enclosed(value: str) -> str:
    """As brackets would, which KGLite sometimes takes for a node."""
    return f"coalesce({value}, null)"


def _plainly_of_a_list(subscript: Sequence[Token]) -> bool:
    return any(token.text == ".." for token in subscript) or all(
        token.kind == "number" or token.text == "-" for token in subscript
    )


def _operand(tokens: Sequence[Token], start: int, operators: str = "") -> Sequence[Token]:
    """The value that begins at a token, through any powers and these other operators."""
    stop, cases = start, 0
    while stop < len(tokens):
        cases += {"CASE": 1, "END": -1}.get(tokens[stop].keyword, 0)
        stop += 1
        if (
            not cases
            and tokens[stop - 1].text not in (*"-+.^", *operators)
            and at(tokens, stop).text not in (*".^([{", *operators)
        ):
            break
    return tokens[start:stop]
