"""Writing a query out again from its tokens."""

from collections.abc import Sequence

from edgewise.errors import EdgewiseError
from edgewise.graph.cypher import Token, is_call
from edgewise.graph.model import OWN

_LONGEST_REWORDING = 10_000_000


class Rewording:
    """For Neo4j: the query as it was read, without comments, and with edgewise's own marks left out of `keys`."""

    def __call__(self, tokens: Sequence[Token]) -> str:
        parts, index = [], 0
        while index < len(tokens):
            text, taken = self.phrase(tokens, index)
            parts.append(" " * tokens[index].spaced + text)
            index += taken
        if sum(map(len, parts)) > _LONGEST_REWORDING:
            raise EdgewiseError("The query nests too many functions. Work out the inner ones in a WITH clause.")
        return "".join(parts)

    def phrase(self, tokens: Sequence[Token], index: int) -> tuple[str, int]:
        """The words for what starts at a token, and how many tokens they stand for."""
        token = tokens[index]
        if is_call(tokens, index) and (call := self.call(token.name.lower(), tokens[index + 1].inside)):
            return call, 2
        return token.around(self(token.inside)) if token.kind == "group" else token.text, 1

    def call(self, function: str, arguments: Sequence[Token]) -> str | None:
        if function == "keys":
            return f"[{OWN} IN keys({self(arguments)}) WHERE NOT {OWN} STARTS WITH '{OWN}']"
        if function == "stdev":  # of no values, it is 0 in Neo4j 5 and null in later releases
            return f"coalesce(stDev({self(arguments)}), 0.0)"
        return None
