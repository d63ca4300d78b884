"""Reading the simple interaction format: a source, a type and any number of targets on each line."""

import re
from pathlib import Path

from edgewise.contract.reading import Reading
from edgewise.data.ids import is_heading_for
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError
from edgewise.inputs.networks.ends import ENTITY_WORDS, RELATIONS, stem
from edgewise.inputs.networks.graph_file import edge_table
from edgewise.inputs.text.files import opened_text
from edgewise.inputs.text.layout import unquoted

_DECIMAL = re.compile(r"-?\d*\.\d+([eE][+-]?\d+)?")


def read_sif(path: Path, reading: Reading) -> Table | None:
    """None for a table whose header names further columns, as in the extended SIF of Pathway Commons."""
    with opened_text(path, "SIF") as file:
        text = file.read()
    separator = "\t" if "\t" in text else None  # the format's rule: with any tab, spaces belong to the names
    lines, tidy = text.split("\n"), unquoted if '"' in text else str.strip
    first, header = list(map(tidy, lines[0].rstrip().split(separator))), reading.header
    if header is None:
        related = len(first) > 2 and is_heading_for(first[1], f"{RELATIONS} edge")
        header = related and is_heading_for(stem(first[0]), f"{ENTITY_WORDS} from")
    if header and len(first) > 3:
        return None
    names, edges = dict[str, str](), list[tuple[str, str, str]]()
    for number, line in enumerate(lines[header:], 1 + header):
        if not any(fields := list(map(tidy, line.rstrip().split(separator)))):
            continue
        if len(fields) > 2 and _DECIMAL.fullmatch(fields[-1]) and not _DECIMAL.fullmatch(fields[0]):
            raise EdgewiseError(
                f"{path}, line {number}: SIF has no scores, so {fields[-1]} would be a node. End the file's name in "
                ".tsv to read it as a table."
            )
        if len(fields) == 2 or not all(fields[:2]):
            raise EdgewiseError(
                f"{path}, line {number}: a line of SIF holds a source, a type and targets, or one node alone. "
                "Fill in the missing field; a table of two columns is read if its name ends in .tsv."
            )
        names[fields[0]] = fields[0]
        for target in filter(None, fields[2:]):
            names[target] = target
            edges.append((fields[0], fields[1], target))
    distinct = dict.fromkeys(edges)
    sources, types, targets = ([edge[field] for edge in distinct] for field in range(3))
    table = edge_table(path, reading, names, (sources, targets), {"interaction": types})
    table.note_count("merged", len(edges) - len(distinct), "repeated edge", "(as SIF does)")
    return table
