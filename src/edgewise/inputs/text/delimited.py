"""Delimited text, read with Arrow once its first lines have shown its layout."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from edgewise.data.arrow import Column, from_text, to_numpy
from edgewise.data.ids import as_text, encode
from edgewise.data.numbers import MISSING, matches, shows_decimal_comma
from edgewise.data.table import Text
from edgewise.errors import EdgewiseError, counted
from edgewise.inputs.text import layout
from edgewise.inputs.text.files import explained, opened, opened_text
from edgewise.inputs.text.source import HEAD_ROWS, TableSource

LONGEST_LINE = 1 << 28
_HEAD_BYTES = 1 << 19
_FEWEST_HEAD_ROWS = 12
_WIDE = 200
_VERY_WIDE = 1000
_SMALL_BYTES = 1 << 20
_FORMAT = "a table"


class DelimitedSource(TableSource):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.path = path
        lines = self._first_lines()
        self.delimiter = layout.find_delimiter(lines)
        with explained(path, _FORMAT):
            numbered = [(number, list(map(str.strip, row))) for number, row in layout.records(lines, self.delimiter)]
        rows = [row for _, row in numbered]
        if not any(map(any, rows)):
            raise EdgewiseError(f"{path} is empty. Check that it was saved or downloaded whole.")
        self.width = layout.usual_width(rows)
        start = layout.find_header(rows, self.width)
        self._lines_above = {False: numbered[start - 1][0] if start else 0, True: numbered[start][0]}
        """How many lines precede the body, without a header and with one."""
        self.above, head = list(filter(any, rows[:start])), list(filter(any, rows[start:]))
        if len(head[0]) == self.width - 1 and any(row[-1] for row in head[1:]):
            head[0] = ["", *head[0]]
        if any(head[0][self.width :]):
            self.width = len(head[0])
        self._used = layout.used_columns(head, self.width)
        self.head = [(row + [""] * self.width)[: self.width] for row in head]
        if len(self._used) < self.width:
            self.head = [[row[column] for column in self._used] for row in self.head]
        self.note_count("skipped", len(self.above), "line", "above the header")
        cells = [cell for row in self.head for cell in row[:_WIDE] if "," in cell]
        self.decimal_comma = bool(cells) and (self.delimiter == ";" or shows_decimal_comma(cells))
        aligned = self.delimiter == " " and any("  " in line or line.strip("\r\n") != line.strip() for line in lines)
        series = self.header[0] == "ID_REF" or any(row[0] == layout.GEO_START for row in self.above)
        self._needs_tidying = aligned or series or not self._encoding.startswith("utf-8")

    def _lines(self, start: int = 0) -> Iterator[str]:
        """The lines from this one on, up to the end marker if the file is a series matrix of GEO."""
        in_series = False
        with opened_text(self.path, _FORMAT, newline="") as file:
            self._encoding = file.encoding
            for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), "")):
                if len(line) == LONGEST_LINE:
                    raise EdgewiseError(f"{self.path} has a line of over 256 MB. Save the table transposed.")
                if layout.GEO_END in line[:30]:
                    return
                in_series |= layout.GEO_START in line[:30]
                if number >= start:
                    yield line
        if in_series:
            raise EdgewiseError(
                f"{self.path} is cut short: a series matrix of GEO ends with the line {layout.GEO_END}. Download it "
                "again or, if you shortened it yourself, add that line."
            )

    def _first_lines(self) -> list[str]:
        lines, filled, size = [], 0, 0
        for line in self._lines():
            lines.append(line)
            filled += bool(line.strip()) and not line.lstrip('"').startswith(layout.COMMENT_MARKS)
            size += len(line)
            if filled >= HEAD_ROWS or (filled >= _FEWEST_HEAD_ROWS and size > _HEAD_BYTES):
                break
        return lines

    def _body(self, header: bool) -> Iterator[tuple[int, list[str]]]:
        """The records that Arrow makes rows of, each with its line number. Slow, but it knows where it is."""
        above = self._lines_above[header]
        following = above + 1
        with explained(self.path, _FORMAT):
            for last, row in layout.records(self._lines(above), self.delimiter, self.quoted):
                number, following = following, above + last + 1
                if len(row) == self.width:
                    yield number, row
                elif any(cell.strip() for cell in row):
                    raise EdgewiseError(
                        f"{self.path}, line {number}: {counted(len(row), 'cell')} where the table has {self.width}. "
                        "Complete or remove that line, and put quotes around text that holds the separator."
                    )

    def place(self, row: int, header: bool) -> str:
        return f"line {next(islice(self._body(header), row, None))[0]}"

    def raw(self, columns: Sequence[int], numeric: set[int], header: bool) -> list[Column]:
        blank = sorted(set(range(self.width)) - set(self._used))
        wanted = [*(self._used[column] for column in columns), *blank]
        cells = self._parse(wanted, {self._used[column] for column in numeric if not self.decimal_comma}, header)
        for column, stray in zip(blank, cells[len(columns) :], strict=True):
            if found := encode(stray).dictionary.to_pylist():
                problem = f"column {column + 1} has no name but holds {found[0]!r}"
                raise EdgewiseError(f"{self.path}: {problem}. Name or clear it.")
        another_row = f"[\r\n].*(?:{re.escape(self.delimiter)}.*){{{min(self.width - 1, 20)}}}"
        # A matrix of thousands of text columns holds genotypes, and is not worth the search.
        for at in [at for at, column in enumerate(columns) if column not in numeric][:_WIDE]:
            cells[at] = encode(cells[at])
            if (swallowing := matches(cells[at].dictionary, another_row)).any():
                place = self.place(int(np.argmax(to_numpy(cells[at].indices, -1) == np.argmax(swallowing))), header)
                raise EdgewiseError(
                    f"{self.path}, {place}: a quotation mark opens here and takes in the next rows. Close or remove it."
                )
        return cells[: len(columns)]

    def _parse(self, columns: list[int], numeric: set[int], header: bool) -> list[Column]:
        """Arrow tries the file as it is. Failing that, it gets a tidy copy, whose making names any bad line."""
        # A thread of Arrow's that still reads a Python object at exit aborts the process, which a small zip would risk.
        small_zip = self.path.suffix.lower() == ".zip" and self.path.stat().st_size < _SMALL_BYTES
        if not (self._needs_tidying or small_zip):
            for typed in (numeric, set()) if numeric else (numeric,):
                with suppress(pa.ArrowInvalid), opened(self.path, _FORMAT) as file:
                    how = arrow_csv.ParseOptions(delimiter=self.delimiter, quote_char=self.quoted and '"')
                    return self._columns(file, how, self._lines_above[header], columns, typed)
        copy = pa.BufferOutputStream()
        with io.TextIOWrapper(copy, "utf-8", newline="") as text:
            text.write("Arrow skips this line, and would refuse an empty file.\n")
            csv.writer(text).writerows(row for _, row in self._body(header))
        content, how = copy.getvalue(), arrow_csv.ParseOptions(newlines_in_values=True)
        with suppress(pa.ArrowInvalid):
            return self._columns(pa.BufferReader(content), how, 1, columns, numeric)
        return self._columns(pa.BufferReader(content), how, 1, columns, set())

    def _columns(self, file: Any, how: Any, skipped: int, columns: list[int], numeric: set[int]) -> list[Column]:
        text = pa.string() if self.width > _WIDE else pa.dictionary(pa.int32(), pa.string())
        line_bytes = max(sum(map(len, row)) + len(row) for row in self.head)
        names, size = as_text(range(self.width)), min(max(1 << 22, 200 * line_bytes), 1 << 30)
        reading = arrow_csv.ReadOptions(column_names=names, skip_rows=skipped, block_size=size)
        kinds, wanted = {names[at]: pa.float64() if at in numeric else text for at in columns}, list(map(str, columns))
        converting = arrow_csv.ConvertOptions(include_columns=wanted, column_types=kinds, null_values=MISSING)
        return arrow_csv.read_csv(file, reading, how, converting).columns

    def _raw_matrix(
        self, wanted: list[int], block: Sequence[int], header: bool, numeric: bool
    ) -> tuple[list[Column], np.ndarray | Text]:
        plain = numeric and not self.decimal_comma and _VERY_WIDE < self.width == len(self._used)
        if plain and max(wanted) < block[0] == self.width - len(block):
            with suppress(pa.ArrowInvalid):
                ids, values = _read_wide(self._lines(self._lines_above[header]), self.delimiter, block[0], len(block))
                return [from_text(row[at] for row in ids) for at in wanted], values
        return super()._raw_matrix(wanted, block, header, numeric)


def _read_wide(lines: Iterator[str], delimiter: str, ids: int, numbers: int) -> tuple[list[list[str]], np.ndarray]:
    """Each line's first `ids` cells and the numbers after them, which are parsed as one long column.

    With a column for each, Arrow would take twice the time, and 20 KB of memory for every column.
    """
    names, text = [], pa.BufferOutputStream()
    for line in filter(None, (line.rstrip("\r\n") for line in lines)):
        *own, rest = line.split(delimiter, ids)
        names.append(list(map(layout.unquoted, own)))
        if len(own) < ids or rest.count(delimiter) != numbers - 1 or '"' in "".join(names[-1]):
            raise pa.ArrowInvalid("a line needs the general reader")
        text.write(f"{rest}\n".replace(delimiter, "\n").encode())
    cells = arrow_csv.read_csv(
        pa.BufferReader(text.getvalue()),
        arrow_csv.ReadOptions(column_names=["cell"]),
        arrow_csv.ParseOptions(ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types={"cell": pa.float64()}, null_values=MISSING),
    )
    return names, to_numpy(cells["cell"]).reshape(len(names), numbers)
