"""A query as each back end must be given it for both to mean the same."""

from collections.abc import Sequence

from edgewise.graph.cypher import NOTHING, Token, at, split
from edgewise.graph.model import OWN

_BEFORE_A_VALUE = {
    *("IN", "RETURN", "WITH", "UNWIND", "WHERE", "AND", "OR", "XOR", "NOT"),
    *("CASE", "WHEN", "THEN", "ELSE", "DISTINCT", "BY", "CONTAINS"),
}


def ends_a_value(token: Token) -> bool:
    return token.kind in ("group", "parameter") or (token.is_name and token.keyword not in _BEFORE_A_VALUE)


def is_subquery(tokens: Sequence[Token], index: int) -> bool:
    before = at(tokens, index - 1)
    opener = at(tokens, index - 2) if before.text == "(" else before
    return tokens[index].text == "{" and (
        opener.keyword == "CALL" or before.text.upper() in ("EXISTS", "COUNT", "COLLECT")
    )


class Rewording:
    """For Neo4j: the query as it was read, without comments, and with edgewise's own marks left out of `keys`."""

    def __call__(self, tokens: Sequence[Token]) -> str:
        parts, index = [], 0
        while index < len(tokens):
            token, following = tokens[index], at(tokens, index + 1)
            called = token.is_name and following.text == "(" and at(tokens, index - 1).text != "."
            call = self.call(token.name.lower(), following.inside) if called else None
            parts.append(" " * token.spaced + (call or self.token(tokens, index)))
            index += 2 if call else 1
        return "".join(parts)

    def call(self, function: str, arguments: Sequence[Token]) -> str | None:
        """Other words for a call of a function, if it needs them."""
        if function == "keys":
            return f"[{OWN} IN keys({self(arguments)}) WHERE NOT {OWN} STARTS WITH '{OWN}']"
        return None

    def token(self, tokens: Sequence[Token], index: int) -> str:
        token = tokens[index]
        return token.around(self(token.inside)) if token.kind == "group" else token.text


class EmbeddedRewording(Rewording):
    """For KGLite: every key of a node, relationship or map under the prefix with which it is stored."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def call(self, function: str, arguments: Sequence[Token]) -> str | None:
        if function == "keys":
            stored = f"{OWN} IN keys({self(arguments)}) WHERE {OWN} STARTS WITH '{self.prefix}'"
            return f"[{stored} | substring({OWN}, {len(self.prefix)})]"
        return None

    def token(self, tokens: Sequence[Token], index: int) -> str:
        token, before = tokens[index], at(tokens, index - 1)
        if token.is_name and before.text == ".":
            return self._key(token)
        if token.text == "(" and at(token.inside, 0).keyword == "COUNT" and at(token.inside, 1).text == "{":
            return token.around(f"0 + {self(token.inside)}")  # or it would be read as a node
        if token.text == "{" and not is_subquery(tokens, index):
            return token.around(",".join(map(self._entry, split(token.inside, ","))))
        if token.text == "[" and ends_a_value(before) and not _plainly_of_a_list(token.inside):
            key = f"({self(token.inside)})"
            return token.around(f"CASE WHEN toString({key}) = {key} THEN '{self.prefix}' + {key} ELSE {key} END")
        return super().token(tokens, index)

    def _key(self, token: Token) -> str:
        return "`" + self.prefix + token.name.replace("`", "``") + "`"

    def _entry(self, entry: Sequence[Token]) -> str:
        if not at(entry, 0).is_name:
            return self(entry)
        return self._key(entry[0]) + (self(entry[1:]) if at(entry, 1) is not NOTHING else f": {entry[0].text}")


def _plainly_of_a_list(subscript: Sequence[Token]) -> bool:
    return any(token.text == ".." for token in subscript) or all(
        token.kind == "number" or token.text == "-" for token in subscript
    )
