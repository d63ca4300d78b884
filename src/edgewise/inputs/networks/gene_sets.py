"""Named sets of genes: a GMT file, or a table with a member or a list of members in each row."""

import re
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from edgewise.contract.reading import Reading
from edgewise.contract.registry import plain_suffix
from edgewise.data.arrow import from_text
from edgewise.data.dataset import Provenance
from edgewise.data.ids import as_text, encode, heading, id_shape, is_heading_for
from edgewise.data.numbers import matches
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.networks.ends import ENTITY_WORDS, group_column, named_ends, stem
from edgewise.inputs.text.files import opened_text
from edgewise.inputs.text.layout import unquoted
from edgewise.inputs.text.source import TableSource
from edgewise.inputs.text.tabular import as_path, open_table

GO_DENIAL = r"^NOT($|[| _])"
_MEMBERS = re.compile(r"subunit|member|component|(gene|protein|symbol|uniprot|entrez|participant).*(s|list)$|^targets$")
_COPIES_AND_ISOFORMS = re.compile(r"\(\d+\)|[][]|(?<=\w{6})-(PRO_)?\d+")  # as Complex Portal writes its proteins
_NO_DESCRIPTION = re.compile(r"(?i)|na|n/a|null|none|-|\.|https?://.*")
_WITH_WEIGHT = re.compile(r",\s*-?\d*\.?\d+([eE][+-]?\d+)?$")


def read_gene_sets(value: Any, nodes: Container[str], notes: list[str]) -> dict[str, list[str]]:
    """Where a table gives several kinds of id, the members are those of the column that names most of `nodes`."""
    if isinstance(value, Mapping):
        return {str(name): as_text(genes) for name, genes in value.items()}
    if (path := as_path(value)) and is_gmt(path):
        return _gmt_sets(path)[0]
    source = open_table(value, "gene_sets")
    group = _naming_column(source, distinct=False)
    genes = len(source.header) > 2 and " " not in "".join(source.header[2:])  # Headings have spaces; genes have none.
    if group is None and path and genes and plain_suffix(path) in (".txt", ".tsv"):
        return _gmt_sets(path)[0]
    if group is None or len(source.header) < 2:
        raise EdgewiseError(
            f"{source.origin} needs a column of members, and one of sets headed set, pathway or complex. Its columns "
            f"are: {some(source.header, 12)}. Rename one, add a header line, or give a .gmt file."
        )
    others = (_table_sets(source, group, at) for at in range(len(source.header)) if at != group)
    sets = max(others, key=lambda sets: sum(one in nodes for one in set().union(*sets.values())))
    notes += dict.fromkeys(source.notes)
    return sets


def read_listed_members(source: TableSource, reading: Reading) -> Table | None:
    """A table with a row for each set and its members in one cell, as CORUM's is."""
    names = source.header
    if len(names) < 2 or (named_ends(source) and not reading.target_column and group_column(names) is None):
        return None
    lists = [at for at, name in enumerate(names[:60]) if (at, len(names)) == (1, 2) or _MEMBERS.search(heading(name))]
    lists.sort(key=lambda at: not re.search("genenames?$|symbols?$|genes$|^expanded", heading(names[at])))
    if reading.target_column:
        lists = [at for at in lists if at == source.find(reading.target_column)]
    if not (lists := [at for at in lists if _separator(source, group_column(names) or 0, at)]):
        return None
    stated = reading.source_column
    group = source.column(stated) if stated else _naming_column(source, distinct=True) or 0
    if group == lists[0] or (len(names) == 2 and group_column(names) is None and not _one_row_each(source, group)):
        return None
    header = source.named or not (reading.header is False or re.search("[;|]", names[lists[0]]))
    columns = f"{names[group]} to each member in {names[lists[0]]}" if header else "each to its members"
    source.note(f"read as sets, from {columns}; --source-column and --target-column choose others")
    return _as_network(_table_sets(source, group, lists[0], header), source)


def _naming_column(source: TableSource, distinct: bool) -> int | None:
    """The column of the sets' names, or else of their ids. With `distinct`, names that repeat give way to ids."""
    first = group_column(source.header)
    named = None if first is None else source.find(re.sub("id$", "name", heading(source.header[first])))
    if distinct and named not in (None, first):
        table = source.read_text({"id": first, "name": named})
        return named if len(table.labels("id")) <= len(table.labels("name")) else first
    return first if named is None else named


def _separator(source: TableSource, group: int, column: int) -> str | None:
    """What stands between the members in a column's cells. Commas and spaces also occur in names."""
    cells = list(filter(None, source.first_cells(column)))
    listing = _MEMBERS.search(heading(source.header[column])) and _one_row_each(source, group)
    for mark in ";" if not listing else ";|," if heading(source.header[column]) == "targets" else ";|, ":
        if (count := sum(mark in cell for cell in cells)) and (2 * count >= len(cells) or (listing and mark == ";")):
            return mark
    return None


def _one_row_each(source: TableSource, group: int) -> bool:
    return len(set(source.first_cells(group))) > 0.8 * (len(source.head) - 1)


def _table_sets(source: TableSource, group: int, members: int, header: bool = True) -> dict[str, list[str]]:
    qualifier = 3 if group == 4 and len(source.header) > 11 else source.find("qualifier")  # as in a GAF
    table = source.read_text({"set": group, "members": members, "qualifier": qualifier}, header=header)
    if "qualifier" in table and (denied := matches(table.text("qualifier", blank=True), GO_DENIAL)).any():
        source.note_count("left out", denied.sum(), "row", "marked NOT")
        table.data = table.data.filter(~denied)
    separator = _separator(source, group_column(source.header) or 0, members)
    sets: dict[str, dict[str, None]] = {}
    for name, cell in zip(table.text("set", blank=True), table.text("members", blank=True), strict=True):
        if source.header[group].endswith("Complex ac"):
            cell, separator = _COPIES_AND_ISOFORMS.sub("", cell).replace(",", "|"), "|"
        ids = [one for one in map(str.strip, cell.split(separator) if separator else [cell]) if one not in ("", "None")]
        if name and ids:
            sets.setdefault(name, {}).update(dict.fromkeys(ids))
    return {name: list(ids) for name, ids in sets.items()}


def is_gmt(path: Path) -> bool:
    """By its name or, for text, by lines of many lengths or with a blank or a link where the description goes."""
    if plain_suffix(path) not in (".gmt", ".txt", ".tsv"):
        return False
    if ".gmt" in map(str.lower, path.suffixes):
        return True
    with opened_text(path, "a table") as file:
        text = re.sub(r'(?<=\t)"[^"\t]*\n[^"\t]*"', "text", file.read(1 << 18))  # A table may quote a line break.
    rows = [line.split("\t") for line in text.splitlines()[:20] if line.strip()]
    if len(rows) < 2 or min(map(len, rows[:-1])) < 3 or is_heading_for(stem(rows[0][0]), f"{ENTITY_WORDS} id from"):
        return False
    ragged = len(set(map(len, rows))) > max(2, len(rows) // 3) and len({row[0] for row in rows}) == len(rows)
    return ragged or all(_NO_DESCRIPTION.fullmatch(row[1]) for row in rows if len(row) > 2)


def read_gmt(path: Path, reading: Reading) -> Table:
    return _as_network(*_gmt_sets(path))


def _as_network(sets: Mapping[str, list[str]], about: Provenance) -> Table:
    """From each set to its members."""
    if not any(sets.values()):
        raise EdgewiseError(f"{about.origin} has no set with a member. Check that it was saved or downloaded whole.")
    names, members = zip(*((name, gene) for name, genes in sets.items() for gene in genes), strict=True)
    data = pa.table({"source": encode(from_text(names)), "target": encode(from_text(members))})
    return Table(about.origin, data=data, facts={"groups": "source"}, notes=about.notes)


def _gmt_sets(path: Path) -> tuple[dict[str, list[str]], Provenance]:
    """Each line holds a set's name, a description and its genes, with tabs between them."""
    with opened_text(path, "GMT") as file:
        lines = list(file)
    sets, about = dict[str, list[str]](), Provenance(str(path))
    for number, line in enumerate(lines, 1):
        name, *rest = map(unquoted, line.split("\t"))
        if not name and not any(rest):
            continue
        if not name or not rest or (len(rest) < 2 and not sets):
            problem = "a line of GMT holds a name, a description and genes"
            raise EdgewiseError(f"{path}, line {number}: {problem}. Separate them with tabs.")
        if name in sets:
            raise EdgewiseError(f"{path}, line {number}: the set {name!r} is there twice. Rename or remove one.")
        sets[name] = rest
    if not sets:
        raise EdgewiseError(f"{path} is empty. Check that it was saved or downloaded whole.")
    if ".gmt" not in map(str.lower, path.suffixes):
        about.note("read as GMT, by the shape of its lines")
    about.note_count("has", sum(not any(cells[1:]) for cells in sets.values()), "set", "without members")
    if any(_WITH_WEIGHT.search(cell) for cells in sets.values() for cell in cells[1:2]):
        sets = {name: [_WITH_WEIGHT.sub("", cell) for cell in cells] for name, cells in sets.items()}
        about.note("dropped the weights that follow the members, as in Enrichr's libraries")
    members = {cell for cells in sets.values() for cell in cells[1:] if cell}
    shapes = set(map(id_shape, members))
    seconds = [cells[0] for name, cells in sets.items() if cells[0] != name and not _NO_DESCRIPTION.fullmatch(cells[0])]
    first = int(2 * sum(cell in members for cell in seconds) <= len(sets))
    if not first:
        about.note("has no descriptions; its second fields are members of other sets, and are read so")
    elif 2 * sum(id_shape(cell) in shapes for cell in seconds) > len(sets):
        cure = f"If it is one ({some(dict.fromkeys(seconds), 3)}), add a column of descriptions"
        about.note(f"GMT's second field is a description, so it is not read as a member. {cure}")
    return {name: list(dict.fromkeys(filter(None, cells[first:]))) for name, cells in sets.items()}, about
