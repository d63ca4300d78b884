"""The functions of text, and regular expressions, where Rust's ways are not Java's."""

import re
from functools import cache, partial
from itertools import groupby

from edgewise.graph.dialect.kinds import ASTRAL, CHARACTERS, SMALL, TEXT, TRUTH, Kind, kind, list_of
from edgewise.graph.dialect.writing import Form, Problem, Site, Value, check

_POSITION = Problem("it has a length or position that is negative or beyond 32 bits")
_ODD_SPACE = Problem("it trims a no-break space or a control character", "Take that out with replace")
_HALF_A_CHARACTER = Problem("it cuts an emoji or the like at ''", "Use substring")
_CASELESS = Problem("it changes the case of a letter that Unicode's versions treat differently")
_RARE_PATTERN = "its pattern has more than characters, classes of ASCII, groups, repeats, and (?i) at the start"

_SPACES_OF_ONE = r"[\x1c-\x1f\x85\xa0\x{2007}\x{202f}]"
_NEWLY_CASED = r"[\x{19b}\x{264}[[\p{Cased}\p{Cn}]&&\P{Age=13.0}]]"
_PIECE = re.compile(
    r"""(?P<atom>\[\^?(?:[ -%'-Z^-~]|\\[dDwWsStnr!-/:-@\[-`{-~])+\]|\\[dDwWsStnr -/:-@\[-`{-~]|[^\\\[(){|^$*+?])
    (?P<repeat>(?:[*+?]|\{\d{1,3}(?:,\d{0,3})?\})\??)?
    |(?P<group>\((?:\?:)?|\||\^|\)(?:(?:[*+?]|\{\d{1,3}(?:,\d{0,3})?\})\??)?)
    |(?P<end>\$(?=\Z|\|[^)]*\Z))""",
    re.VERBOSE,
)


def like(*values: Value) -> Kind:
    """For text that is made of these."""
    return kind(TEXT, *(trait for trait in CHARACTERS for value in values if trait in value.kind))


def _refusing(site: Site, text: Value, pattern: str, problem: Problem) -> Value:
    return check("$x =~ $pattern", problem, pattern=f"(?s){pattern}")(site, text)


def cut(function: str, site: Site, text: Value, *positions: Value) -> Value:
    usable = check(f"$x < 0 OR $x >= {SMALL}", _POSITION)
    checked = [x if x.is_constant and 0 <= (x.constant or 0) < SMALL else site.once(usable(site, x)) for x in positions]
    return Value(f"{function}({text}, {', '.join(map(str, checked))})", like(text))


def trimmed(function: str, site: Site, text: Value) -> Value:
    text = _refusing(site, text, rf"\s*{_SPACES_OF_ONE}.*|.*{_SPACES_OF_ONE}\s*", _ODD_SPACE)
    return Value(f"{function}({text})", like(text))


def recased(function: str, site: Site, text: Value) -> Value:
    if isinstance(text.constant, str) and text.constant.isascii():
        return site.writer.constant(text.constant.upper() if function == "toUpper" else text.constant.lower())
    # Java and Rust also differ on where a word ends, which decides the form of a small sigma.
    sigma = r"|.*[^\p{Lu}\p{Ll}\s]Σ.*|.*Σ[^\p{Lu}\p{Ll}\s].*" if function == "toLower" else ""
    return Value(f"{function}({_refusing(site, text, f'.*{_NEWLY_CASED}.*{sigma}', _CASELESS)})", like(text))


def _at_separator(way: Form, site: Site, text: Value, separator: Value, *others: Value) -> Value:
    """`split` or `replace`, which at '' may cut a character in two."""
    if ASTRAL in text.kind and not (separator.is_constant and separator.constant != ""):
        separator, wide = site.once(separator), f"(?s).*{CHARACTERS[ASTRAL]}.*"
        text = check("$y = '' AND $x =~ $wide", _HALF_A_CHARACTER, wide=wide)(site, text, separator)
    return way(site, text, separator, *others)


replaced = partial(_at_separator, Form("replace($x, $y, $z)", lambda text, _, new: like(text, new)))
split = partial(_at_separator, Form("split($x, $y)", lambda text, _: list_of(like(text))))
backwards = Form("substring(reverse($x + 'x'), 1)", like)  # Without the letter, KGLite reverses '[1, 2]' as a list.


def matches(site: Site, text: Value, pattern: Value) -> Value:
    text, pattern = site.typed(text, TEXT), site.typed(pattern, TEXT)
    if not pattern.is_constant:
        raise site.refusal("its pattern is worked out by the query", "Pass the pattern as a parameter")
    if pattern.constant is not None:
        if (spelt := _spelt_out(pattern.constant)) is None:
            raise site.refusal(_RARE_PATTERN, "Simplify the pattern")
        pattern = site.writer.constant(spelt)
    return Value(f"({text} =~ {pattern})", TRUTH)


def _spelt_out(pattern: str) -> str | None:
    """A pattern of Java's with each class spelt out, as Java's classes and its (?i) know ASCII alone."""
    flags = re.ASCII | (re.IGNORECASE if pattern.startswith("(?i)") else 0)
    position, pieces, depth = 4 if flags & re.IGNORECASE else 0, [], 0
    while position < len(pattern):
        piece = _PIECE.match(pattern, position)
        if not piece or (members := _members(piece["atom"], flags) if piece["atom"] else piece[0]) is None:
            return None
        pieces.append(members + (piece["repeat"] or ""))
        position, depth = piece.end(), depth + {"(": 1, ")": -1}.get(piece[0][0], 0)
        if depth < 0:
            return None
    return None if depth else "".join(pieces)


@cache
def _members(atom: str, flags: int) -> str | None:
    if atom == ".":
        return r"[^\n\r\x85\x{2028}\x{2029}]"
    if not atom.isascii():
        return atom
    if re.search(r"--|~~|\|\|", atom):
        return None
    try:
        matcher = re.compile(atom, flags)
    except re.error:
        return None
    runs = [list(codes) for found, codes in groupby(range(129), lambda code: bool(matcher.match(chr(code)))) if found]
    ranges = "".join(rf"\x{{{run[0]:x}}}-\x{{{0x10FFFF if run[-1] == 128 else run[-1]:x}}}" for run in runs)
    return f"[{ranges}]" if ranges else None
