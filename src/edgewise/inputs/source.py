"""A table that has been opened but not yet read: its header is known, and the caller picks the columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from edgewise.errors import EdgewiseError, counted, some
from edgewise.inputs.dataset import base_name
from edgewise.inputs.ids import encode, heading, is_heading_for
from edgewise.inputs.numbers import is_numeric, matches, not_a_number, parse_numbers
from edgewise.inputs.table import Table

Kind = Literal["text", "number", "auto"]

HEAD_ROWS = 60


class TableSource(ABC):
    origin: str
    head: list[list[str]]
    """The first rows as trimmed text, starting with the header (or, in a file that has none, the first record)."""
    notes: list[str]
    named: bool = False
    """Whether the first row is certain to hold column names, as in a DataFrame."""
    decimal_comma: bool = False
    quoted: bool = True
    """A reader may clear this for a format in which quotation marks are plain text."""

    @property
    def header(self) -> list[str]:
        return self.head[0]

    def find(self, *names: str) -> int | None:
        """The position of the column with the first of these names that is present, whatever its letter case."""
        for name in names:
            found = [index for index, cell in enumerate(self.header) if cell == name]
            found = found or [
                index for index, cell in enumerate(self.header) if cell and heading(cell) == heading(name)
            ]
            if len(found) > 1:
                raise EdgewiseError(f"{self.origin}: several columns are named {name!r}. Rename all but one.")
            if found:
                return found[0]
        return None

    def column(self, *names: str) -> int:
        """Like `find`, for a column that must be there."""
        found = self.find(*names)
        if found is None:
            raise EdgewiseError(
                f"{self.origin} has no column {names[0]!r}. Its columns are: {some(self.header, 20)}. "
                "Rename the right one, or add the header line."
            )
        return found

    @abstractmethod
    def raw(self, columns: Sequence[int], numeric: set[int], header: bool) -> list[pa.ChunkedArray]:
        """The cells of these columns. Those in `numeric` may come as numbers, where that is quicker."""

    @abstractmethod
    def place(self, row: int, header: bool) -> str:
        """Where a row of `raw` stands in the file."""

    def read(self, columns: Mapping[str, tuple[int, Kind]], *, header: bool = True) -> Table:
        """Read the columns {new name: (position, kind)}. An "auto" column is numeric if all its cells are numbers."""
        wanted = sorted({position for position, _ in columns.values()})
        textual = {position for position, kind in columns.values() if kind != "number"}
        raw = dict(zip(wanted, self.raw(wanted, set(wanted) - textual, header), strict=True))
        converted = {name: self._convert(raw[at], at, kind, header) for name, (at, kind) in columns.items()}
        data = pa.table(converted)
        filled = np.zeros(len(data), bool)
        for column in converted.values():
            filled |= np.asarray(~np.isnan(column) if isinstance(column, np.ndarray) else column.is_valid())
            if filled.all():
                break
        if not filled.any():
            raise EdgewiseError(f"{self.origin} has a header but no rows. Check that it was saved whole.")
        notes = list(self.notes)
        place: Callable[[int], str] = lambda row: self.place(row, header)  # noqa: E731
        if not filled.all():
            rows = np.flatnonzero(filled)
            notes.append(f"{self.name}: skipped {counted(len(data) - len(rows), 'empty row')}.")
            data, place = data.take(rows), lambda row: self.place(int(rows[row]), header)
        return Table(origin=self.origin, data=data, place=place, notes=notes)

    def read_all(self, *, text: Sequence[int] = ()) -> Table:
        """Every column under its own name; those at the positions in `text` stay text even if they look numeric."""
        columns: dict[str, tuple[int, Kind]] = {}
        for position, name in enumerate(self.header):
            if name in columns:
                raise EdgewiseError(f"{self.origin}: several columns are named {name!r}. Rename all but one.")
            columns[name or f"column_{position + 1}"] = (position, "text" if position in text else "auto")
        return self.read(columns)

    @property
    def name(self) -> str:
        return base_name(self.origin)

    def _convert(self, cells: pa.ChunkedArray, position: int, kind: Kind, header: bool) -> np.ndarray | pa.Array:
        if kind == "text":
            return encode(cells)
        if kind == "auto" and not is_numeric(cells.type):
            cells = encode(cells)
            if matches(cells.dictionary, r"^(0\d|\d{16,}$)").any():  # ids such as 007, which a float would spoil
                return cells
        values, unreadable = parse_numbers(cells, self.decimal_comma)
        if kind == "auto" and not is_numeric(cells.type) and (unreadable.any() or np.isnan(values).all()):
            return cells
        if not unreadable.any():
            return values
        row = int(np.argmax(unreadable))
        column = repr(self.header[position]) if header else position + 1
        raise EdgewiseError(
            f"{self.origin}, {self.place(row, header)}, column {column}: {not_a_number(cells[row].as_py())}"
        )


def find_header(rows: Sequence[Sequence[str]], width: int) -> int:
    """Which row is the header of a table `width` cells wide, below any titles, comments and empty rows."""
    used = [
        column for column in range(width) if any(column < len(row) and row[column] for row in rows[len(rows) // 2 :])
    ]
    for index, row in enumerate(rows):
        filled = [column for column, cell in enumerate(row) if cell]
        if not filled or row[filled[0]].startswith(("# ", "##")):
            continue
        if len(used) > 1 and (2 * len(filled) < len(used) or (len(filled) == 1 and filled[0] <= used[0])):
            continue
        below, next_below, *_ = [*(other for other in rows[index + 1 :] if any(other)), (), ()]
        spans_columns = (
            len(filled) < sum(map(bool, below)) == len(used) and set(used[1:]) - set(filled) and len(row) >= width
        )
        if spans_columns and _has_number(next_below) and not _has_number(below):
            continue  # headings of groups of columns, above the columns' own names
        if _starts_like_a_header(below) and not _has_number(below) and " " in row[0] and not _starts_like_a_header(row):
            continue  # a title that its own commas happen to cut to the table's width
        # R leaves out the header cell above its row names. A title may be one cell short too, but names follow it.
        if len(row) >= width or len(row) > used[-1] or (len(row) == width - 1 and _has_number(below)):
            return index
    return next(index for index, row in enumerate(rows) if any(row))


def _starts_like_a_header(row: Sequence[str]) -> bool:
    return bool(row) and is_heading_for(row[0], "sample gene source variant id")


def _has_number(row: Sequence[str]) -> bool:
    return bool((~np.isnan(parse_numbers(pa.array(row[:200], pa.string()), decimal_comma=True)[0])).any())


def used_columns(head: Sequence[Sequence[str]], width: int) -> list[int]:
    """The columns that are not blank throughout, as those around a table in a spreadsheet are."""
    return [column for column in range(width) if any(column < len(row) and row[column] for row in head)]


def title_note(name: str, skipped: Sequence[Sequence[str]]) -> list[str]:
    titles = sum(any(row) for row in skipped)
    return [f"{name}: skipped {counted(titles, 'line')} above the header."] if titles else []
