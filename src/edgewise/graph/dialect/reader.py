"""Stepping through a query's tokens, the tree that an expression is read into, and the errors that quote it."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from edgewise.errors import EdgewiseError
from edgewise.graph.cypher import NOTHING, Token, at, place, spelt

T = TypeVar("T")


@dataclass(frozen=True)
class Expression:
    """Two are equal if they are the same but for spaces and brackets."""

    form: str
    names: tuple[str, ...] = ()
    parts: tuple[Expression, ...] = ()
    content: Any = field(default=None, compare=False)
    """The value of a literal, or the tokens of a pattern."""
    source: str = field(default="", compare=False)

    def walk(self) -> Iterator[Expression]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def calls(self, *functions: str) -> bool:
        return any(part.form == "call" and part.names[0] in functions for part in self.walk())


ABSENT = Expression("literal")
"""In place of a part that was left out. Its value is null."""


def variable(name: str) -> Expression:
    return Expression("variable", (name,), source=name)


def refusal(source: str, what: str, cure: str = "") -> EdgewiseError:
    advice = f"{cure}, or use --neo4j." if cure else "Use --neo4j."
    return EdgewiseError(
        f"The embedded graph refuses {_shown(source)}: {what}, and its answer could differ from Neo4j's. {advice}"
    )


def mistake(source: str, message: str) -> EdgewiseError:
    """For what Neo4j rejects as well."""
    return EdgewiseError(f"The query failed at {_shown(source)}: {message}.")


def _shown(source: str) -> str:
    return f"`{textwrap.shorten(source[:200], 80, placeholder=' ...')}`"


class Reader:
    """A place among the tokens that one pair of brackets holds."""

    def __init__(self, text: str, tokens: Sequence[Token], end: int) -> None:
        self.text, self.tokens, self.end, self.index = text, tokens, end, 0

    def peek(self, ahead: int = 0) -> Token:
        return at(self.tokens, self.index + ahead)

    def sees(self, *words: str) -> bool:
        return all(self.peek(ahead).text.upper() == word for ahead, word in enumerate(words))

    def takes(self, *words: str) -> bool:
        found = self.sees(*words)
        self.index += len(words) if found else 0
        return found

    def one_of(self, *words: str) -> str:
        return next((word for word in words if self.takes(*word.split())), "")

    def past(self, word: str) -> Reader:
        """This reader, once it has taken a word that must come next."""
        if not self.takes(word):
            raise self.unread()
        return self

    def name(self) -> str:
        if not self.peek().is_name:
            raise self.unread()
        self.index += 1
        return self.peek(-1).name

    def enter(self, bracket: str) -> Reader:
        group = self.past(bracket).peek(-1)
        return Reader(self.text, group.inside, group.stop - 1)

    @property
    def done(self) -> bool:
        return self.peek() is NOTHING

    def finish(self, result: Any = None) -> Any:
        """What was read, if nothing is left after it."""
        if not self.done:
            raise self.unread()
        return result

    def several(self, read: Callable[[Reader], T], separator: str = ",") -> list[T]:
        found = [read(self)]
        while self.takes(separator):
            found.append(read(self))
        return found

    def all(self, read: Callable[[Reader], T]) -> list[T]:
        return self.finish([] if self.done else self.several(read))

    def since(self, index: int) -> str:
        return self.text[self.tokens[index].start : self.peek(-1).stop]

    def made(
        self, index: int, form: str, *parts: Expression, names: Sequence[str] = (), content: Any = None
    ) -> Expression:
        return Expression(form, tuple(names), parts, content, self.since(index))

    def unread(self) -> EdgewiseError:
        where = place(self.text, self.end if self.done else self.peek().start)
        problem = "something is missing" if self.done else f"it did not expect {self.peek().text}"
        return EdgewiseError(
            f"The embedded graph refuses the query at {where}: {problem}. Correct it, or if it is Cypher that the "
            "embedded graph lacks, use --neo4j."
        )

    def sees_pattern(self, ahead: int = 0) -> bool:
        node = self.peek(ahead).inside
        signs = spelt(self.tokens, self.index + ahead, self.index + ahead + 7)
        after_name = at(node, 1 if at(node, 0).is_name else 0).text.upper()
        return bool(re.match(r"\(<?-\[?->?\(", signs)) and after_name in ("", ":", "{", "WHERE")
