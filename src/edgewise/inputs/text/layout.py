"""Where a table lies in its file: the separator, the width, and the header below any titles."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, zip_longest

import numpy as np

from edgewise.data.ids import is_heading_for
from edgewise.data.numbers import parse_numbers

GEO_START, GEO_END = "!series_matrix_table_begin", "!series_matrix_table_end"
COMMENT_MARKS = ("# ", "##", "!Series_", "!Sample_", GEO_START)
GCT_VERSIONS = ("#1.2", "#1.3")


def records(lines: Iterable[str], delimiter: str, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its last line."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, quotechar='"' if quoted else None)
    return ((reader.line_num, row) for row in reader)


def unquoted(cell: str) -> str:
    """A cell of a format that has no quoting, less the quotes that R and spreadsheets put around it all the same."""
    return cell[1:-1] if len(cell := cell.strip()) > 1 and cell[0] == cell[-1] == '"' else cell


def usual_width(rows: list[list[str]]) -> int:
    widths = [len(row) for row in rows if any(row) and not row[0].startswith(COMMENT_MARKS)] or [1]
    return Counter(reversed(widths[len(widths) // 3 :])).most_common(1)[0][0]


def find_delimiter(lines: list[str]) -> str:
    """The separator that cuts most lines into the same number of cells. Spaces count only if nothing else does."""
    lines = [line for line in lines if line.strip() and not line.startswith(COMMENT_MARKS)]
    agreeing = Counter[str]()
    for delimiter in "\t;,| ":
        if delimiter == " " and 2 * max(agreeing.values(), default=0) >= len(lines):
            break
        with suppress(csv.Error):  # with the wrong separator a wide line is one huge cell
            rows = [row for _, row in records(lines, delimiter)] if any(delimiter in line for line in lines) else []
            if (width := usual_width(rows)) > 1:
                agreeing[delimiter] = sum(len(row) == width for row in rows)
    return max(agreeing, key=agreeing.__getitem__, default="\t")


def find_header(rows: Sequence[Sequence[str]], width: int) -> int:
    """Which row is the header of a table `width` cells wide, below any titles, comments and empty rows."""
    if len(rows) > 2 and rows[0] and rows[0][0] in GCT_VERSIONS:
        return 2
    used = used_columns(rows[len(rows) // 2 :], width)
    for index, row in enumerate(rows):
        filled = [column for column, cell in enumerate(row) if cell]
        commented = len(filled) == width > 3 and row[0].startswith("# ") and not _has_number(row)
        if commented and any(len(other) == width and _has_number(other) for other in rows[index + 1 : index + 2]):
            return index  # a header written as a comment, as by HUMAnN and NumPy
        if not filled or row[filled[0]].startswith(COMMENT_MARKS):
            continue
        if len(used) > 1 and (2 * len(filled) < len(used) or (len(filled) == 1 and filled[0] <= used[0])):
            continue
        below, next_below, *_ = [*(other for other in rows[index + 1 :] if any(other)), (), ()]
        has_gaps = len(filled) < sum(map(bool, below)) == len(used) and set(used[1:]) - set(filled)
        if has_gaps and len(row) >= width and _has_number(next_below) and not _has_number(below):
            continue  # headings of groups of columns, above the columns' own names
        headed = [bool(one) and is_heading_for(one[0], "sample gene source variant id") for one in (row, below)]
        if " " in row[0] and headed == [False, True] and not _has_number(below):
            continue  # a title that its own commas happen to cut to the table's width
        # R leaves out the header cell above its row names. A title may be one cell short too, but names follow it.
        if len(row) >= width or len(row) > used[-1] or (len(row) == width - 1 and _has_number(below)):
            return index
    return next(index for index, row in enumerate(rows) if any(row))


def _has_number(row: Sequence[str]) -> bool:
    return bool((~np.isnan(parse_numbers(list(row[:200]), decimal_comma=True)[0])).any())


def used_columns(head: Sequence[Sequence[str]], width: int) -> list[int]:
    """The columns that are not blank throughout, as those around a table in a spreadsheet are."""
    return list(compress(range(width), map(any, zip_longest(*head))))
