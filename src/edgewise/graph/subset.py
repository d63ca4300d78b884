"""What the embedded graph refuses, because KGLite would not answer it as Neo4j does."""

import re
from collections.abc import Container, Iterator, Sequence

from edgewise.errors import EdgewiseError
from edgewise.graph.cypher import Query, Token, at, is_call, is_projection, is_relationship, split

AGGREGATES = ("count", "sum", "avg", "min", "max", "collect", "stdev")
FUNCTIONS = (
    *AGGREGATES,
    *("abs", "ceil", "floor", "round", "sign", "sqrt", "exp", "log", "log10", "pi", "sin", "cos", "tan", "atan2"),
    *("tointeger", "tofloat", "tostring", "toboolean", "coalesce", "rand"),
    *("toupper", "tolower", "trim", "ltrim", "rtrim", "left", "right", "substring", "replace", "split"),
    *("size", "head", "last", "tail", "range", "reverse", "reduce", "all", "any", "none", "single", "exists"),
    *("labels", "type", "keys", "properties", "startnode", "endnode", "nodes", "relationships", "length"),
    *("shortestpath", "allshortestpaths"),
)
_CLAUSES = ("MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN", "CALL", "UNION")


def refusal(what: str, cure: str = "") -> EdgewiseError:
    return EdgewiseError(
        f"The embedded graph refuses {what}, as its answer could differ from Neo4j's. "
        + (f"{cure}, or use --neo4j." if cure else "Use --neo4j.")
    )


def check_subset(query: Query, mixed: Container[str]) -> None:
    """`mixed` are the properties that are integers in one run and floats in another."""
    levels = list(query.levels())
    variables = {name for tokens in levels for clause in _clauses(tokens) for name in _declared(clause)}
    for tokens in levels:
        for index, token in enumerate(tokens):
            _check_token(tokens, index, variables)
            if token.name in mixed and at(tokens, index - 1).text == ".":
                _check_grouping(query, tokens, index)
        for clause in _clauses(tokens):
            _check_pattern(clause)
            _check_shortest_path(clause)
    if query.column_names() is None and not query.returns_everything():
        raise refusal("RETURN * beside other columns", "Name each column")


def names_a_trail(query: Query) -> bool:
    """Whether a variable stands for the list of relationships of a variable-length pattern."""
    return any(
        is_relationship(tokens, index) and at(token.inside, 0).is_name and any(one.text == "*" for one in token.inside)
        for tokens in query.levels()
        for index, token in enumerate(tokens)
    )


def _check_token(tokens: Sequence[Token], index: int, variables: Container[str]) -> None:
    token, before, following = tokens[index], at(tokens, index - 1), at(tokens, index + 1)
    if token.keyword == "CALL" and following.is_name:
        raise refusal("procedures")
    if token.keyword in ("HAVING", "FORMAT", "INTERSECT", "EXCEPT") and following.is_name and following.keyword != "AS":
        raise refusal(token.keyword, "Write standard Cypher")
    if token.kind == "text" and re.search(r"\\[^\\'\"ntru]", token.text.replace("\\\\", "")):
        raise refusal(f"the escape in {token.text}", "Double the backslash, pass the text as a parameter")
    if is_call(tokens, index) and token.name.lower() not in FUNCTIONS:
        by_id = token.name.lower() in ("id", "elementid")
        raise refusal(f"the function {token.name}", "Use the property id, as in a.id < b.id" * by_id)
    if is_call(tokens, index) and token.name.lower().endswith("node") and at(tokens, index + 2).text != ".":
        raise refusal(f"{token.name} as a whole", f"Take one property, as in {token.name}(r).id")
    if is_projection(tokens, index) and len(token.inside) > 2 and ".*" in "".join(one.text for one in token.inside):
        raise refusal(".* beside other entries", "Return properties(n) and the others as columns")
    bare = at(tokens, index - 2).text != "." and at(tokens, index + 2).text != "."
    if token.text in ("<", ">", "<=", ">=") and bare and before.name in variables and following.name in variables:
        raise refusal(f"{token.text} between nodes or relationships", "Compare a property, as in a.id < b.id")


def _check_grouping(query: Query, tokens: Sequence[Token], index: int) -> None:
    """KGLite tells 1 from 1.0 when it groups."""
    words = {token.text.lower() for level in query.levels() for token in level}
    projected = at(tokens, index - 3).keyword in ("RETURN", "WITH", "DISTINCT") or at(tokens, index - 3).text == ","
    if projected and words & {"distinct", "union", *AGGREGATES}:
        name = tokens[index].name
        raise refusal(f"to group by {name}, which is an integer in some runs only", f"Write toFloat(r.{name})")


def _clauses(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    starts = [0, *(index for index, token in enumerate(tokens) if token.keyword in _CLAUSES)]
    return (tokens[start:stop] for start, stop in zip(starts, [*starts[1:], len(tokens)], strict=True))


def _elements(clause: Sequence[Token]) -> Iterator[Token]:
    """The nodes and relationships of a clause's patterns."""
    pattern = split(clause, "WHERE")[0]
    if at(pattern, 0).keyword == "MATCH" or any(is_relationship(pattern, index) for index in range(len(pattern))):
        yield from (
            one for index, one in enumerate(pattern) if one.text in ("(", "[") and not is_call(pattern, index - 1)
        )


def _declared(clause: Sequence[Token]) -> dict[str, list[Token]]:
    declared: dict[str, list[Token]] = {}
    for element in _elements(clause):
        if at(element.inside, 0).is_name:
            declared.setdefault(element.inside[0].name, []).append(element)
    return declared


def _variables_in(tokens: Sequence[Token]) -> Iterator[str]:
    for index, token in enumerate(tokens):
        if token.is_name and at(tokens, index - 1).text != "." and at(tokens, index + 1).text != ":":
            yield token.name
        yield from _variables_in(token.inside)


def _check_pattern(clause: Sequence[Token]) -> None:
    declared = _declared(clause)
    for name, elements in declared.items():
        if len(elements) > 1 and elements[0].text == "[":
            raise refusal(f"the relationship {name} twice in one pattern", "Give each its own name")
    maps = [token for element in _elements(clause) for token in element.inside if token.text == "{"]
    if own := [name for name in _variables_in(maps) if name in declared]:
        raise refusal(f"{own[0]} in the braces of its own pattern", "Move the condition to WHERE")


def _check_shortest_path(clause: Sequence[Token]) -> None:
    for index, token in enumerate(clause):
        if is_call(clause, index) and "shortestpath" in token.name.lower():
            pattern, conditions = clause[index + 1].inside, split(clause, "WHERE")[1:]
            edge = next((one.inside for one in pattern if one.text == "["), [])
            limited = at(clause, index - 2).name in {name for part in conditions for name in _variables_in(part)}
            if limited or at(edge, 0).is_name or any(one.text == "{" for one in edge):
                raise refusal(
                    "conditions on a shortest path, or a name for its relationships",
                    "Match a path of bounded length, with ORDER BY length(p) LIMIT 1",
                )
            if token.name.lower() == "allshortestpaths" and not any(one.text in ("<", ">") for one in pattern):
                raise refusal("allShortestPaths without a direction", "Use shortestPath")
