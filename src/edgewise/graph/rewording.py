"""A query as Neo4j is given it."""

import re
from collections.abc import Iterable, Sequence
from itertools import dropwhile, takewhile

from edgewise.graph.cypher import CLOSERS, Query, Token, at, entries, is_relationship, quoted, spelt, types_in
from edgewise.graph.model import OWN

# By the name before a bracket, and perhaps the first word in it.
_FORMS = {
    "keys(": f"[{OWN} IN keys({{}}) WHERE NOT {OWN} STARTS WITH '{OWN}']",  # without edgewise's own marks
    # Or no two edges would have the same properties.
    "properties(": f"[{OWN} IN [{{}}] | CASE WHEN {OWN}.{OWN} IS NULL THEN properties({OWN}) "
    f"ELSE {OWN} {{{{.*, {OWN}: 0}}}} END][0]",
    "stdev(": "coalesce(stDev({}), 0.0)",  # of no values, it is 0 in Neo4j 5 and null in later releases
    "reduce(": "coalesce(reduce({}), null)",  # or Neo4j takes no arithmetic on floats that were added to a 0
    # In the WHERE of an OPTIONAL MATCH, Neo4j 5.26 loses the rows where a bare count of matches is 0.
    "count{": "coalesce(COUNT {{{}}}, null)",
    "size(": "coalesce(size({}), null)",
    "min(length": "[min({}), count(DISTINCT 0)][0]",  # or it has the fault in `_may_repeat` too
}
_VARIABLE_LENGTH = re.compile(r"\*[\d. ]*[\]{]|[->] ?[+*{]")
_COUNTS_ROWS = re.compile(r"\b(avg|collect|count|max|min|percentile\w+|stdevp?|sum|rand\w*) ?\(", re.IGNORECASE)
_CLAUSES = ("MATCH", "OPTIONAL", "WITH", "UNWIND", "CALL", "RETURN", "UNION", "NEXT", "LET", "FILTER", "ORDER", "LIMIT")
WHOLE_RUNS = f"{OWN}_whole"
"""The parameter that names the runs whose edges `without_unfinished` lets through."""
_IS_WHOLE = f"({{0}}.{OWN} IS NULL OR {{0}}.run IS NULL OR {{0}}.run IN ${WHOLE_RUNS})"

Edit = tuple[int, int, str]
"""Where a part of a query's text starts and stops, and what takes its place."""


def reworded(tokens: Sequence[Token]) -> str:
    """The tokens as they were read and checked, without comments."""
    parts: list[str] = []
    for index, token in enumerate(tokens):
        before = at(tokens, index - 1)
        if token.keyword == "DISTINCT" and before.keyword in ("WITH", "RETURN") and _may_repeat(parts, tokens[index:]):
            parts[-1] = f" WITH DISTINCT * UNWIND [0] AS {OWN}{index} {before.text}"
        is_map = token.text == "{" and at(token.inside, 1).text == ":"  # as after a label named Count
        opening = before.name.lower() + token.text if before.is_name and token.inside and not is_map else ""
        if form := opening and (_FORMS.get(opening) or _FORMS.get(opening + token.inside[0].text.lower())):
            parts[-1] = " " + form.format(reworded(token.inside))
        elif token.text == "{" and spelt(token.inside, 0, 3) == ".*" and _is_compared(tokens, index):
            parts[-1] = " " + _FORMS["properties("].format(before.text)
        else:
            text = token.text + reworded(token.inside) + CLOSERS.get(token.text, "")
            parts.append(f" {text}" if token.spaced else text)
    return "".join(parts)


def _is_compared(tokens: Sequence[Token], index: int) -> bool:
    """Whether the projection r {.*} may serve for grouping, and need not give its name to a column."""
    before = at(tokens, index - 3).keyword, at(tokens, index - 2).keyword
    return at(tokens, index + 1).keyword == "AS" or before == ("RETURN", "DISTINCT")


def _clause_end(tokens: Sequence[Token], start: int) -> int:
    for index in range(start, len(tokens)):
        word, before, after = tokens[index].keyword, at(tokens, index - 1), at(tokens, index + 1)
        is_variable = after.text == "." or before.kind == "sign" or before.keyword in ("WHERE", "AND", "OR", "NOT")
        if word in _CLAUSES and not is_variable and before.keyword not in ("STARTS", "ENDS"):
            return index
    return len(tokens)


def _edited(query: Query, edits: Iterable[Edit]) -> Query:
    text = query.text
    for start, stop, new in sorted(edits, key=lambda edit: edit[:2])[::-1]:
        text = text[:start] + new + text[stop:]
    return Query(text)


def _and_where(tokens: Sequence[Token], end: int, test: str) -> list[Edit]:
    """Put a test in the WHERE among these tokens, or in a new one. They stop at the position `end`."""
    if where := next((token for token in tokens if token.keyword == "WHERE"), None):
        return [(where.stop, where.stop, f" {test} AND ("), (end, end, ")")]
    return [(end, end, f" WHERE {test} ")]


def shortest_with_where(query: Query) -> Query:
    """Neo4j takes no {run: 'x'} in a shortest path, but searches by the same condition if that is in the WHERE."""
    for tokens, index in query.places:
        if spelt(tokens, index - 2, index + 1).lower() not in ("=shortestpath(", "=allshortestpaths("):
            continue
        maps = [one.inside[-1] for one in tokens[index].inside if one.text == "[" and one.inside]
        clause = next((one.keyword for one in reversed(tokens[:index]) if one.keyword in (*_CLAUSES, "WHERE")), "")
        if clause == "MATCH" and maps and (braces := maps[0]).text == "{":
            tests = [f"{OWN}.{quoted(key)} = ({reworded(value)})" for key, value in entries(braces).items()]
            test = f"all({OWN} IN relationships({tokens[index - 3].text}) WHERE {' AND '.join(tests) or 'true'})"
            rest = tokens[index : _clause_end(tokens, index)]
            edits = [(braces.start, braces.stop, ""), *_and_where(rest, rest[-1].stop, test)]
            return shortest_with_where(_edited(query, edits))
    return query


def without_unfinished(query: Query, types: set[str]) -> Query:
    """Make each pattern that could meet an edge of these types pass over edgewise's edges, but for WHOLE_RUNS.

    Where Neo4j takes no condition in a pattern, as in `WHERE (a)-->()` or a shortest path, it rejects the result.
    """
    edits: list[Edit] = []
    for tokens, index in query.places:
        token, name = tokens[index], f"{OWN}_{tokens[index].start}"
        if token.text == "-" and re.search(r"\(<?--[>(]$", spelt(tokens, index - 3, index + 2)):
            edits.append((token.start, token.start, f"[{name} WHERE {_IS_WHOLE.format(name)}]"))
        elif is_relationship(tokens, index) and types & set(types_in(token) or types):
            head = list(takewhile(lambda one: one.text != "{" and one.keyword != "WHERE", token.inside))
            if at(head, 0).is_name:
                name = head[0].text
            else:
                edits.append((token.start + 1, token.start + 1, f"{name} "))
            if hops := list(dropwhile(lambda one: one.text != "*", head)):  # Only a quantifier goes with a WHERE.
                least, dots, most = spelt(hops, 1, len(hops)).partition("..")
                after = tokens[index + 2 if at(tokens, index + 2).text == ">" else index + 1].stop
                quantifier = f"{{{least or 1},{most if dots else least}}}"
                edits += [(hops[0].start, hops[-1].stop, ""), (after, after, quantifier)]
            edits += _and_where(token.inside, token.stop - 1, _IS_WHOLE.format(name))
    return _edited(query, edits)


def _may_repeat(before: Sequence[str], rest: Sequence[Token]) -> bool:
    """After a pattern of variable length, Neo4j 5.26 takes DISTINCT n.family for DISTINCT n, and repeats rows.

    An UNWIND in between prevents that. A DISTINCT before it keeps the search short, if the items count no rows.
    """
    if at(rest, 1).text == "*" or not _VARIABLE_LENGTH.search("".join(before)):
        return False
    return not _COUNTS_ROWS.search(reworded(rest[: _clause_end(rest, 0)]))
