"""Which two columns of a table of pairs are the ends of its edges. A guess needs evidence; without it, we ask."""

import re
from itertools import combinations

import numpy as np

from edgewise.contract.reading import Reading
from edgewise.data.ids import GROUP_WORDS, NODE_WORDS, PERSON_WORDS, heading, is_heading_for, look_like_samples
from edgewise.data.numbers import parse_numbers
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.matrices.not_data import position_name
from edgewise.inputs.text.source import TableSource

SCORES = ("score", "weight", "probability", "combined_score", "confidence")
ENTITY_WORDS = f"{NODE_WORDS} {GROUP_WORDS} array participant partner member subunit"

_PAIRS = (
    "source target, from to, regulator target, regulatory target, tf target, bait prey, query array, mirna target, "
    "drug target, kinase substrate, enzyme substrate, ligand receptor, parent child, src dst, head tail, "
    "subject object, startid endid"
)
_SUFFIXES = ("", "node", "gene", "id", "name", "symbol", "genesymbol", "nodeid", "orf", "strainid")
_ROW_IDS = "id suid index row no nr edge edgeid interactionid pairid key"
RELATIONS = "interaction interactiontype type relation relationship predicate mode effect direction sign"
_FEW = 12


def find_ends(source: TableSource, names: list[str], header: bool, reading: Reading) -> tuple[int, int]:
    """A guess that the headings do not settle goes into the source's notes."""
    one, other = (column_named(source, names, name) for name in (reading.source_column, reading.target_column))
    if one is not None and other is not None:
        if one == other:
            raise EdgewiseError(f"{source.origin}: --source-column and --target-column name the same column.")
        return one, other
    given = [at for at in (one, other) if at is not None]
    if not (header and (found := named_ends(source))):
        found = _guessed(source, names, header, given)
        if not given and [is_heading_for(names[at], "tf transcriptionfactor regulator") for at in found] == [0, 1]:
            found.reverse()
            source.note(f"the edges lead from the regulators, {names[found[0]]}; --source-column chooses otherwise")
        for at in (at for at in found if at not in given):
            headed = is_heading_for(names[at], PERSON_WORDS) or is_heading_for(stem(names[at]), "sample iid")
            if headed or look_like_samples(source.first_cells(at)):
                raise EdgewiseError(
                    f"{source.origin}: the column {names[at]!r} looks like samples, and the ids of nodes reach "
                    f"exports, graphs and reports. If they are meant to be nodes, pass --source-column "
                    f"{names[found[0]]!r} --target-column {names[found[1]]!r}."
                )
    spare = [at for at in found if at not in given]
    return spare[0] if one is None else one, spare[-1] if other is None else other


def named_ends(source: TableSource) -> list[int]:
    """The ends, where the headings settle them."""
    names = {heading(name) for name in source.header}
    pairs = ([word + suffix for word in pair.split()] for suffix in _SUFFIXES for pair in _PAIRS.split(","))
    if found := [[source.column(name) for name in pair] for pair in pairs if names.issuperset(pair)]:
        # Beside "tf" and "target", a column "source" names a database, unless it leads as in edgewise's exports.
        rivals = [pair for pair in found[1:] if pair[1] == found[0][1] and found[0] != [0, 1]]
        return (rivals or found)[0]
    group = group_column(source.header)
    # A member under two names and then its group, as in CYC2008.
    if group and group > 1 and is_heading_for(source.header[1], "name genename symbol genesymbol alias"):
        return [0, group]
    return []


def group_column(header: list[str]) -> int | None:
    return next((at for at, name in enumerate(header) if is_heading_for(name, GROUP_WORDS)), None)


def stem(cell: str) -> str:
    """A heading without the mark that tells "gene1" from "gene2", or "gene_a_id" from "gene_b_id"."""
    return re.sub(r"(\d|[ab]|[xy])$", "", heading(re.sub(r"(?i)[ ._]([ab12])[ ._](.+)", r"\2\1", cell)))


def column_named(source: TableSource, names: list[str], name: str | None) -> int | None:
    return None if name is None else names.index(name) if names.count(name) == 1 else source.column(name)


def _guessed(source: TableSource, names: list[str], header: bool, given: list[int]) -> list[int]:
    # A column with no name holds the row numbers that R and pandas write.
    columns = [at for at, name in enumerate(names) if name]
    if len(columns) <= 2 or len(source.head) <= header:
        return columns[:2] if len(columns) > 1 else [0, 1]
    kinds = {at: _kind(source, names[at], at, header) for at in columns[:60]} | dict.fromkeys(given, "ids")
    likely = [at for at, kind in kinds.items() if kind == "ids"]
    for kind in ("whole numbers", "row ids", "relations"):
        if len(likely) < 2:
            likely = sorted(likely + [at for at in kinds if kinds[at] == kind])
    pairs = [pair for pair in combinations(likely, 2) if set(given) <= set(pair)]
    twins = [pair for pair in pairs if header and stem(names[pair[0]]) == stem(names[pair[1]])]
    twins.sort(key=lambda pair: not _names_entities(names[pair[0]]))
    if twins and (twins[0] == pairs[0] or _names_entities(names[twins[0][0]])):
        pairs = [twins[0] if names[twins[0][0]] <= names[twins[0][1]] else twins[0][::-1]]
    elif pairs:
        before = [at for at in kinds if at < pairs[0][1] and kinds[at] in ("row ids", "whole numbers")]
        passed_over = any(at not in pairs[0] and not _is_numbering(source, at) for at in before)
        cells = [source.first_cells(at) for at in pairs[0]]
        # Columns that match one to one, as a gene's id and its symbol do, name the same thing.
        aliases = len(source.head) > _FEW and len({len(set(one)) for one in (*cells, zip(*cells, strict=True))}) == 1
        entities = header and not aliases and all(_names_entities(names[at]) for at in pairs[0])
        if (len(pairs) > 1 or passed_over) and not (entities or _cells_suggest(source, header, pairs[0], likely)):
            pairs = []
    if pairs:
        one, other = pairs[0]
        if len(pairs) > 1 or [one, other] != columns[:2]:
            cure = "--source-column and --target-column choose other ends"
            source.note(f"the edges lead from {names[one]} to {names[other]}; {cure}")
        return [one, other]
    raise EdgewiseError(
        f"{source.origin}: cannot tell which columns are the ends of the edges. Name them with --source-column and "
        f"--target-column, from: {some((names[at] for at in columns), 20)}."
    )


def _kind(source: TableSource, name: str, column: int, header: bool) -> str:
    """What a column holds, by its heading and its first cells."""
    cells = source.first_cells(column, header)
    numbers, words = parse_numbers(cells, True)
    known = numbers[~np.isnan(numbers)]
    measured = not words.any() and (not len(known) or (known != np.floor(known)).any() or (known < 0).any())
    measured = measured and not (len(known) and _names_entities(name) and column < 2)
    if measured or heading(name) in map(heading, SCORES) or position_name(stem(name)):
        return "measurements"
    if is_heading_for(name, _ROW_IDS) and len(set(cells)) == len(cells):
        return "row ids"
    if is_heading_for(name, RELATIONS):
        return "relations"
    if words.any() or _names_entities(name) or stem(name) == "id":
        return "ids"
    return "row ids" if len(cells) > 2 and _is_numbering(source, column) else "whole numbers"


def _is_numbering(source: TableSource, column: int) -> bool:
    """Whether a column counts the rows, as 1, 2, 3 or e0, e1, e2 do."""
    digits = [re.fullmatch(r"\D{0,5}(\d+)", cell) for cell in source.first_cells(column)]
    return all(digits) and bool((np.diff([float(one[1]) for one in digits if one]) == 1).all())


def _names_entities(name: str) -> bool:
    return is_heading_for(name, ENTITY_WORDS) or is_heading_for(stem(name), ENTITY_WORDS)


def _cells_suggest(source: TableSource, header: bool, pair: tuple[int, int], likely: list[int]) -> bool:
    """Whether the two columns share ids, or all the others are a few categories."""
    table = source.read_text({str(at): at for at in likely[:6]}, header=header)
    ids = {at: set(table.labels(str(at))) for at in likely[:6]}
    shared = {two: len(ids[two[0]] & ids[two[1]]) for two in combinations(ids, 2)}
    if any(shared.values()):
        return shared.get(pair, 0) == max(shared.values())
    others = [len(ids[at]) for at in ids if at not in pair]
    return bool(others) and pair == (0, 1) and max(others) <= min(_FEW, len(ids[1]) - 1)
