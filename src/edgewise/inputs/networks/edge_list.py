"""Networks as tables with the columns source and target, perhaps score, and any others."""

import re
import sys
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.contract.reading import Reading
from edgewise.data.arrow import from_text
from edgewise.data.ids import (
    GROUP_WORDS,
    SAMPLE_WORDS,
    as_text,
    check_no_dates,
    encode,
    free_name,
    heading,
    is_heading_for,
)
from edgewise.data.missing import MissingCodes
from edgewise.data.numbers import matches, parse_numbers
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, flag
from edgewise.inputs.networks.biogrid import read_biogrid
from edgewise.inputs.networks.databases import DATABASE_OPTIONS, coded
from edgewise.inputs.networks.ends import ENTITY_WORDS, SCORES, column_named, find_ends, named_ends, stem
from edgewise.inputs.networks.gene_sets import GO_DENIAL, is_gmt, read_gmt, read_listed_members
from edgewise.inputs.networks.omnipath import read_omnipath
from edgewise.inputs.networks.string_db import read_string
from edgewise.inputs.text.source import Kind, TableSource
from edgewise.inputs.text.tabular import as_path, open_table, read_registered

CYTOSCAPE_COLUMNS = ("SUID", "selected", "shared name", "shared interaction")
"""Cytoscape's own bookkeeping, which it adds to every network that it saves."""

_EDGE_NAME = re.compile(r"(?P<source>.+?) \([^()]+\) (?P<target>.+)")
_GO_DENIALS = dict.fromkeys(("qualifier", "column_4"), GO_DENIAL)
_MITAB_DENIALS = {"negative": "(?i)^true$", "column_36": "(?i)^true$", "source": "^-$", "target": "^-$"}
_WIDEST_LIST = 30
_COLUMN_WORDS = f"{ENTITY_WORDS} {SAMPLE_WORDS} from to id name old new"


def read_edge_list(value: Any, role: str, reading: Reading) -> Table:
    """`facts` holds what the format or the header tells.

    directed: whether the edges have a direction. format, score, channel: from a database's reader.
    groups: the end, source or target, whose heading is that of groups. alike: the two ends have like headings.
    isolated: nodes without an edge. sides: all the sources and all the targets, with an edge or not.
    """
    table = _read(value, role, reading)
    if as_path(value) and not reading.keep_dates:
        ids = [*table.codes("source")[1], *table.codes("target")[1], *table.facts.get("isolated", ())]
        check_no_dates(list(dict.fromkeys(ids)), table.origin)
    if "format" not in table.facts and (unused := [flag(name) for name in DATABASE_OPTIONS if getattr(reading, name)]):
        table.notes.append(f"{table.name} is not from STRING, BioGRID or OmniPath: {', '.join(unused)} had no effect.")
    return table


def _read(value: Any, role: str, reading: Reading) -> Table:
    if (networkx := sys.modules.get("networkx")) and isinstance(value, networkx.Graph):
        return _from_networkx(value, role, reading)
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(value):
        return _from_sparse(value, role, reading)
    if path := as_path(value):
        if (table := read_registered("network", path, reading)) is not None:
            return table
        if is_gmt(path):
            return read_gmt(path, reading)
    source = open_table(value, role, reading.sheet)
    for read_database in (read_string, read_biogrid, read_omnipath, read_listed_members):
        if (table := read_database(source, reading)) is not None:
            return table
    source.missing = MissingCodes(source, role, reading.listed("missing"))
    return read_plain(source, reading)


def _from_sparse(matrix: Any, origin: str, reading: Reading) -> Table:
    cells = matrix.tocoo(copy=True)
    cells.sum_duplicates()
    cells.eliminate_zeros()
    source = open_table({"source": cells.row, "target": cells.col, "score": cells.data}, origin)
    rows, columns = (as_text(range(size)) for size in matrix.shape)
    return replace(read_plain(source, reading), facts={"sides": {"source": rows, "target": columns}})


def _from_networkx(graph: Any, origin: str, reading: Reading) -> Table:
    if not graph.number_of_edges():
        raise EdgewiseError(f"{origin} has no edges. Give a graph with at least one.")
    facts = {"directed": graph.is_directed(), "isolated": [str(node) for node, degree in graph.degree if not degree]}
    edges, side = list(graph.edges.data()), dict(graph.nodes.data("bipartite"))
    marked = all(mark in (0, 1) for mark in side.values())
    if marked and not graph.is_directed() and all(side[one] != side[other] for one, other, _ in edges):
        edges = [(other, one, data) if side[one] else (one, other, data) for one, other, data in edges]
        sources, targets = ([str(node) for node in side if side[node] == mark] for mark in (0, 1))
        facts |= {"directed": True, "sides": {"source": sources, "target": targets}}
    rows = [{**attributes, "source": str(one), "target": str(other)} for one, other, attributes in edges]
    return replace(read_plain(open_table(rows, origin), reading), facts=facts)


def read_plain(source: TableSource, reading: Reading) -> Table:
    """A table of pairs from no database."""
    if len(source.header) < 2:
        raise EdgewiseError(f"{source.origin} has one column. Put a tab or a comma between each source and its target.")
    chosen = [name for name in (reading.source_column, reading.target_column, reading.score_column) if name]
    if not (reading.source_column or reading.target_column or named_ends(source)):
        if (table := _read_cytoscape(source, reading)) is not None:
            return table
        _refuse_matrix(source)
    header = reading.header
    if header is None:
        header = any(source.find(name) is not None or not name.startswith("column_") for name in chosen)
        header = header or (not chosen and _has_header(source))
    names = source.header if header else [f"column_{index + 1}" for index in range(len(source.header))]
    return _read_pairs(source, reading, names, header, find_ends(source, names, header, reading))


def _read_pairs(source: TableSource, reading: Reading, names: list[str], header: bool, ends: tuple[int, int]) -> Table:
    others = [index for index in range(len(names)) if index not in ends and names[index]]
    score, last = source.find(*SCORES) if header else None, len(names) - 1
    if reading.score_column:
        score = column_named(source, names, reading.score_column)
    elif not header and [at for at in others if at > ends[1] or (at > ends[0] and _numeric_head(source, at))] == [last]:
        score = last if _numeric_head(source, last) else None
    elif score is not None and heading(names[score]) == "confidence" and not _numeric_head(source, score, start=1):
        score = None if "".join(source.first_cells(score)).isalpha() else score  # grades, as DoRothEA's A to E
    columns: dict[str, tuple[int, Kind]] = {"source": (ends[0], "text"), "target": (ends[1], "text")}
    if score is not None:
        columns["score"] = (score, "number")
    for index in others:
        if index != score:
            columns[free_name(names[index], (*columns, "score", "run", "relationship"))] = (index, "typed")
    if source.missing:  # Only the score is computed with. Ids and further columns stay as they are.
        source.missing.only = [] if score is None else [names[score]]
    table = source.read(columns, header=header)
    groups = [end for end, at in zip(("source", "target"), ends, strict=True) if is_heading_for(names[at], GROUP_WORDS)]
    if header and stem(names[ends[0]]) == stem(names[ends[1]]):
        table.facts = {"alike": True} if stem(names[ends[0]]) and ends[0] != ends[1] else {}
    elif len(groups) == 1:
        table.facts = {"groups": groups[0]}
    _take_direction(table)
    mitab = "Confidence value(s)" in table or (last >= 14 and re.search(r"MI:\d{4}", " ".join(source.head[-1][6:13])))
    _leave_out_denials(table, _MITAB_DENIALS if mitab else _GO_DENIALS)
    numeric = [one.name for one in table.data.schema if table.is_numeric(one.name) and one.type != pa.bool_()]
    if score is None and numeric and "groups" not in table.facts:
        table.note(f"no column is taken as the score; --score-column {numeric[0]} would pick one")
    return table


def _read_cytoscape(source: TableSource, reading: Reading) -> Table | None:
    """Cytoscape's table of edges has no columns for the ends. They are in each edge's name: "A (pp) B"."""
    marked = source.find("SUID", "shared interaction", "interaction") is not None
    name = source.find("shared name", "name") if marked else None
    if name is None or not all(map(_EDGE_NAME.fullmatch, source.first_cells(name))):
        return None
    names = ["" if heading(cell) in map(heading, (*CYTOSCAPE_COLUMNS, "name")) else cell for cell in source.header]
    table = _read_pairs(source, reading, names, True, (name, name))
    parts = [_EDGE_NAME.fullmatch(text) for text in table.text("source")]
    if None in parts:
        raise table.error(parts.index(None), source.header[name], 'Cytoscape names an edge "A (type) B". Correct it.')
    for index, end in enumerate(("source", "target")):
        table.data = table.data.set_column(index, end, encode(from_text(part[end] for part in parts if part)))
    table.note("read as Cytoscape's table of edges, with the ends from their names")
    return table


def _take_direction(table: Table) -> None:
    """WGCNA, Gephi and others say in a column that every edge is undirected."""
    for name in table.data.column_names[2:]:
        if heading(name) in ("direction", "directed", "isdirected", "type"):
            cells = {cell.lower() for cell in table.labels(name)}
            if cells == {"undirected"} or (heading(name).endswith("directed") and cells in ({"false"}, {"0"}, {"no"})):
                table.facts["directed"], table.data = False, table.data.drop_columns(name)
                table.note(f"the column {name} says that the edges are undirected")


def _leave_out_denials(table: Table, denials: dict[str, str]) -> None:
    """GO's annotations and MITAB also list what was shown not to hold, and MITAB has "-" for no partner."""
    patterns = {name: pattern for name in table.data.column_names if (pattern := denials.get(name.lower()))}
    words = [one.name for one in table.data.schema if one.name in patterns and not pa.types.is_floating(one.type)]
    cells = {name: table.codes(name, blank=True) for name in words}
    marks = [np.append(matches(labels, patterns[name]), False)[codes] for name, (codes, labels) in cells.items()]
    if np.any(marks):
        kept, place = np.flatnonzero(~np.any(marks, axis=0)), table.place
        table.note_count("left out", len(table) - len(kept), "row", "marked NOT or Negative, or without a partner")
        table.data, table.place = table.data.take(kept), lambda row: place(kept[row])
        for at, end in enumerate(("source", "target")):
            table.data = table.data.set_column(at, end, coded(*table.codes(end)))


def _refuse_matrix(source: TableSource) -> None:
    """Read as pairs, its first column of values would become the targets."""
    width = len(source.header)
    if width < 4 or len(source.head) < 5 or not _numeric_head(source, 1, start=1):
        return
    values = parse_numbers(source.first_cells(1), True)[0]
    no_ids = width > _WIDEST_LIST or (values != np.floor(values)).any() or np.abs(values).max() <= 1
    if no_ids and all(_numeric_head(source, column, start=1) for column in range(2, min(width, _WIDEST_LIST))):
        raise EdgewiseError(
            f"{source.origin} looks like a matrix of {width:,} columns, and a network has one pair in each row. To "
            "compare its rows, give it as --profiles. If it does list pairs, name --source-column and --target-column."
        )


def _numeric_head(source: TableSource, column: int, start: int = 0) -> bool:
    values, unreadable = parse_numbers(source.first_cells(column, start), True)
    return not unreadable.any() and not np.isnan(values).all()


def _has_header(source: TableSource) -> bool:
    """Whether the first row of a table of pairs names the columns. Taking an edge for a header would lose it."""
    first = source.header
    stems = [stem(cell) for cell in first[:2]]
    headed = any(is_heading_for(cell, _COLUMN_WORDS) for cell in set(first).difference(*source.head[1:]))
    if source.named or "" in first[:2] or named_ends(source) or headed:
        return True
    if numeric := [column for column in range(len(first)) if _numeric_head(source, column, start=1)]:
        return not all(_numeric_head(source, column) for column in numeric)
    ends = source.read_text({"first": 0, "second": 1}) if len(source.head) > 1 else None
    if ends and set(first[:2]) & {*ends.labels("first"), *ends.labels("second")}:
        return False
    wordy = stems == ["", ""] or any(word in own for own in stems for word in _COLUMN_WORDS.split() if len(word) > 3)
    # "gene1, gene2" heads a table, unless the ids below are of the same make.
    if wordy and not any(re.sub(r"\d+$", "", heading(row[0])) == stems[0] for row in source.head[1:]):
        return True
    raise EdgewiseError(
        f"{source.origin}: cannot tell whether the first line ({first[0]}, {first[1]}) names the columns or is a pair. "
        "Pass --header or --no-header, or head the columns 'source' and 'target'."
    )
