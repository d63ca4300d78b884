"""A user's query as tokens and bracketed groups: enough to refuse what must not run, and to reword the rest."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, groupby, takewhile
from typing import Any

from edgewise.errors import EdgewiseError

_TOKEN = re.compile(
    r"""(?P<space>(?:\s|//[^\r\n]*|/\*.*?\*/)+)
    |(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
    |(?P<quoted>`(?:[^`]|``)*`)
    |(?P<parameter>\$(?:\w+|`(?:[^`]|``)*`))
    |(?P<number>0x[0-9a-fA-F]+|0o[0-7]+|(?:[0-9][0-9_]*(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<word>[^\W\d]\w*)
    |(?P<sign>\.\.|<>|<=|>=|=~|!=|\|\||::|[-+*/%^=<>.,:;|&!?$()\[\]{}])""",
    re.VERBOSE | re.DOTALL,
)
CLOSERS = {"(": ")", "[": "]", "{": "}"}
FIRST_WORDS = ("MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN", "CALL")
_JOINING = ("AS", "IS", "IN", "AND", "OR", "XOR", "THEN", "END")
_AFTER_A_VALUE = (*_JOINING, "ASC", "DESC", "ORDER", "LIMIT", "RETURN", "WITH")
_AFTER_ITEMS = ("ORDER", "SKIP", "OFFSET", "LIMIT", "UNION")
_LONGEST_QUERY, _DEEPEST_BRACKETS = 1_000_000, 100


@dataclass
class Token:
    """A word, literal or sign; or an opening bracket, with all that it holds."""

    kind: str
    text: str
    start: int
    stop: int
    spaced: bool = False
    inside: list["Token"] = field(default_factory=list)
    keyword: str = ""
    """The word in capitals, unless its place shows it to be a name: after a dot, a colon or AS."""

    @property
    def name(self) -> str:
        """For a word or a parameter, the name without backticks."""
        text = self.text.removeprefix("$")
        return text[1:-1].replace("``", "`") if text.startswith("`") else text

    @property
    def is_name(self) -> bool:
        return self.kind in ("word", "quoted")


NOTHING = Token("nothing", "", 0, 0)


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def at(tokens: Sequence[Token], index: int) -> Token:
    return tokens[index] if 0 <= index < len(tokens) else NOTHING


def spelt(tokens: Sequence[Token], start: int, stop: int) -> str:
    """The text of some tokens without spaces, and with an opening bracket for each pair."""
    return "".join(token.text for token in tokens[max(start, 0) : stop])


def is_relationship(tokens: Sequence[Token], index: int) -> bool:
    return tokens[index].text == "[" and spelt(tokens, index - 3, index + 2).endswith(("(-[-", "(<-[-"))


def types_in(brackets: Token) -> list[str]:
    """The types that a relationship pattern asks for. None are given for a negation, or a wildcard."""
    head = takewhile(lambda token: token.text not in ("*", "{") and token.keyword != "WHERE", brackets.inside)
    names = [token for token in dropwhile(lambda token: token.text != ":", head) if token.text not in (":", "|")]
    return [token.name for token in names] if all(token.is_name for token in names) else []


def items(tokens: Sequence[Token]) -> list[list[Token]]:
    return [list(item) for is_comma, item in groupby(tokens, lambda token: token.text == ",") if not is_comma]


def entries(braces: Token) -> dict[str, list[Token]]:
    """The tokens of each of a map's values, by its key."""
    return {item[0].name: item[2:] for item in items(braces.inside)}


class Query:
    """One statement that reads no file. The back ends refuse whatever writes."""

    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST_QUERY:
            raise EdgewiseError(f"A query may have {_LONGEST_QUERY:,} characters. Pass long lists as parameters.")
        self.text = text
        self.tokens = _parse(text)
        if at(self.tokens, len(self.tokens) - 1).text == ";":
            self.tokens.pop()
        self.places = list(_places(self.tokens))
        """Each token, as those within the same brackets and its index among them."""
        self.procedures = [name for tokens, index in self.places if (name := _procedure(tokens, index))]
        """The names of those that it calls, in lower case."""
        self.parameters = {tokens[index].name for tokens, index in self.places if tokens[index].kind == "parameter"}

    def types(self) -> list[str]:
        patterns = (tokens[index] for tokens, index in self.places if is_relationship(tokens, index))
        return list(dict.fromkeys(name for brackets in patterns for name in types_in(brackets)))

    def runs_named(self, parameters: Mapping[str, Any]) -> list[str]:
        """As in {run: 'x'}, r.run = 'x', r.run IN [...] and (:Run {name: 'x'})."""
        found: list[list[Token]] = []
        for tokens, index in self.places:
            token, before = tokens[index], spelt(tokens, index - 3, index)
            if is_relationship(tokens, index):
                found += [entries(one).get("run", []) for one in token.inside if one.text == "{"]
            elif token.text == "{" and before.endswith(":Run"):
                found.append(entries(token).get("name", []))
            elif re.fullmatch(r"\.run(=|(?i:in))", before):
                found += [[one] for one in token.inside] if token.text == "[" else [[token]]
        given = [value[0] for value in found if len(value) == 1]
        values = [parameters[one.name] for one in given if one.kind == "parameter"]
        values += [one.text[1:-1] for one in given if one.kind == "text" and "\\" not in one.text]
        names = (name for value in values for name in (value if isinstance(value, list) else [value]))
        return list(dict.fromkeys(name for name in names if isinstance(name, str)))

    def column_names(self) -> list[str]:
        """Those of the first RETURN: each alias, or else the text as written. Empty if the text does not tell."""
        rest = list(dropwhile(lambda token: token.keyword != "RETURN", self.tokens))
        rest = rest[2:] if at(rest, 1).keyword == "DISTINCT" else rest[1:]
        ends = (index for index, token in enumerate(rest) if index and token.keyword in _AFTER_ITEMS)
        returned = items(rest[: next((index for index in ends if rest[index - 1].kind != "sign"), None)])
        return [
            item[-1].name
            if at(item, len(item) - 2).keyword == "AS" or (len(item) == 1 and item[0].is_name)
            else self.text[item[0].start : item[-1].stop]
            for item in ([] if at(rest, 0).text == "*" else returned)
        ]


def _places(tokens: list[Token]) -> Iterator[tuple[list[Token], int]]:
    for index, token in enumerate(tokens):
        yield tokens, index
        yield from _places(token.inside)


def _parse(text: str) -> list[Token]:
    opened = [Token("group", "", 0, 0)]
    position, spaced = 0, False
    while position < len(text):
        found = _TOKEN.match(text, position)
        if not found or (found[0] == "/" and text.startswith("/*", position)):
            raise _misread(text, position, "a quote or comment is not closed, or the character is not Cypher")
        kind, word, start, position = found.lastgroup or "", found[0], position, found.end()
        siblings = opened[-1].inside
        if kind == "space":
            spaced = True
            continue
        # Neo4j decodes these escapes before it reads the query, so one could close a quote unseen.
        if re.search(r"\\u(?!(?!00[0-7])[0-9a-fA-F]{4})" if kind == "text" else r"\\u", word.replace("\\\\", "")):
            raise _misread(text, start, "write the character itself in place of its \\u escape, or pass a parameter")
        if word in CLOSERS.values():
            if word != CLOSERS.get(opened[-1].text):
                raise _misread(text, start, f"this {word} closes nothing")
            opened.pop().stop = position
        else:
            before = at(siblings, len(siblings) - 1)
            named = before.text in (".", ":") or before.keyword == "AS"
            keyword = word.upper() if kind == "word" and not named else ""
            siblings.append(Token("group" if word in CLOSERS else kind, word, start, position, spaced, [], keyword))
            opened += siblings[-1:] if word in CLOSERS else []
            if len(opened) > _DEEPEST_BRACKETS:
                raise _misread(text, start, f"brackets may nest {_DEEPEST_BRACKETS} deep")
        spaced = False
    if len(opened) > 1:
        raise _misread(text, opened[-1].start, f"this {opened[-1].text} is not closed")
    return opened[0].inside


def place(text: str, position: int) -> str:
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    return f"line {line}, column {column}"


def _misread(text: str, position: int, problem: str) -> EdgewiseError:
    return EdgewiseError(f"The query cannot be read at {place(text, position)}: {problem}.")


def _procedure(tokens: Sequence[Token], index: int) -> str | None:
    """The one called here, if any. Whatever else reaches past the graph, to files, URLs or the server, is refused."""
    token, following = tokens[index], at(tokens, index + 1)
    word = token.text.upper()
    if word == ";":
        raise EdgewiseError("Give one query at a time.")
    if (word, following.text.upper()) == ("LOAD", "CSV"):
        raise EdgewiseError("A query cannot read files or URLs. Use `import` or `annotate` in place of LOAD CSV.")
    if word in ("TERMINATE", "SHOW") and following.text.upper().startswith(("TRANSACTION", "SETTING")):
        raise EdgewiseError("A query cannot manage the server. Use cypher-shell for that.")
    if token.name.lower().startswith("apoc") and (name := _dotted_name(tokens, index)).startswith("apoc.cypher."):
        raise cannot_call(name)
    # Whatever stands before it, `CALL name` is taken for a call, unless a keyword shows it to be a property.
    is_call = word == "CALL" and following.is_name and (token.keyword or following.keyword not in _AFTER_A_VALUE)
    return _dotted_name(tokens, index + 1) if is_call else None


def _dotted_name(tokens: Sequence[Token], first: int) -> str:
    """The name of a function or procedure, in lower case, from its first word."""
    last = first
    while at(tokens, last + 1).text == ".":
        last += 2
    return "".join(token.name for token in tokens[first : last + 1]).lower()


def cannot_call(name: str) -> EdgewiseError:
    return EdgewiseError(
        f"A query cannot call {name}, which may write, read files or manage the server. "
        "Use cypher-shell or Neo4j Browser for that."
    )
