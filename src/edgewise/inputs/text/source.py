"""A table that has been opened but not yet read: its header is known, and the caller picks the columns."""

from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from edgewise.data.arrow import Column, from_numpy, in_one_piece, rows_where, to_numpy
from edgewise.data.dataset import Provenance
from edgewise.data.ids import encode, heading
from edgewise.data.missing import MissingCodes
from edgewise.data.numbers import is_numeric, matches, not_a_number, parse_numbers, too_long_for_a_float
from edgewise.data.table import Table, Text, numbered_row
from edgewise.errors import EdgewiseError, some

Kind = Literal["text", "number", "auto", "typed"]
"""An "auto" column is numeric if all its cells are numbers. "typed" keeps a declared type, and is otherwise "auto"."""
Columns = Mapping[str, tuple[int, Kind]]
"""The columns to read: {new name: (position, kind)}."""

HEAD_ROWS = 60


class TableSource(Provenance, ABC):
    head: list[list[str]]
    """The first rows as trimmed text, starting with the header (or, in a file that has none, the first record)."""
    above: Sequence[Sequence[str]] = ()
    """The titles and comments above the header."""
    missing: MissingCodes | None = None
    """If set, `read` blanks the codes that this finds."""
    named: bool = False
    """Whether the first row is certain to hold column names, as in a DataFrame."""
    decimal_comma: bool = False
    quoted: bool = True
    """A reader may clear this for a format in which quotation marks are plain text."""

    @property
    def header(self) -> list[str]:
        return self.head[0]

    def first_cells(self, column: int, start: int = 1) -> list[str]:
        """A column of `head`, by default below the header."""
        return [row[column] for row in self.head[start:]]

    def find(self, *names: str) -> int | None:
        """The position of the column with the first of these names that is present, whatever its letter case."""
        for name in names:
            found = [at for at, cell in enumerate(self.header) if cell == name]
            found = found or [at for at, cell in enumerate(self.header) if cell and heading(cell) == heading(name)]
            if len(found) > 1:
                raise EdgewiseError(f"{self.origin}: several columns are named {name!r}. Rename all but one.")
            if found:
                return found[0]
        return None

    def column(self, *names: str) -> int:
        """Like `find`, for a column that must be there."""
        if (found := self.find(*names)) is None:
            raise EdgewiseError(
                f"{self.origin} has no column {names[0]!r}. Its columns are: {some(self.header, 20)}. "
                "Rename the right one, or add the header line."
            )
        return found

    @abstractmethod
    def raw(self, columns: Sequence[int], numeric: set[int], header: bool) -> list[Column]:
        """The cells of these columns. Those in `numeric` may come as numbers, where that is quicker."""

    def is_typed(self, column: int) -> bool:
        """Whether the source says what a column holds, as a DataFrame does and text does not."""
        return False

    def order(self, column: int) -> list[str] | None:
        """The labels of a categorical column, if they have an order."""
        return None

    def place(self, row: int, header: bool) -> str:
        """Where a row of `raw` stands in the file."""
        return numbered_row(row)

    def read(self, columns: Columns, *, header: bool = True) -> Table:
        wanted = sorted({position for position, _ in columns.values()})
        textual = {position for position, kind in columns.values() if kind != "number"}
        raw = self.raw(wanted, set(wanted) - textual, header)
        return self._table(columns, dict(zip(wanted, raw, strict=True)), header, None)[0]

    def read_text(
        self, columns: Mapping[str, int | None], *, header: bool = True, numbers: Container[str] = ()
    ) -> Table:
        """Read the columns {new name: position or None if absent} as text, except those named in `numbers`."""
        present = {name: at for name, at in columns.items() if at is not None}
        return self.read(
            {name: (at, "number" if name in numbers else "text") for name, at in present.items()}, header=header
        )

    def read_all(self, *, text: Sequence[int] = (), others: Kind = "auto") -> Table:
        """Every column under its own name; those at the positions in `text` stay text even if they look numeric."""
        columns: dict[str, tuple[int, Kind]] = {}
        for position, name in enumerate(self.header):
            if name in columns:
                raise EdgewiseError(f"{self.origin}: several columns are named {name!r}. Rename all but one.")
            columns[name or f"column_{position + 1}"] = (position, "text" if position in text else others)
        return self.read(columns)

    def read_matrix(
        self, columns: Columns, block: Sequence[int], *, header: bool = True, numeric: bool = True
    ) -> tuple[Table, Any]:
        """`read`, and the columns in `block` as one matrix: an array if they are `numeric` and parse, else `Text`."""
        wanted = [position for position, _ in columns.values()]
        raw, cells = self._raw_matrix(wanted, block, header, numeric)
        filled: Any = (cells.codes >= 0 if isinstance(cells, Text) else ~np.isnan(cells)).any(axis=1)
        table, rows = self._table(columns, dict(zip(wanted, raw, strict=True)), header, filled)
        return table, cells if len(table) == len(filled) else cells[rows]

    def _raw_matrix(
        self, wanted: list[int], block: Sequence[int], header: bool, numeric: bool
    ) -> tuple[list[Column], np.ndarray | Text]:
        raw = self.raw([*wanted, *block], set(block if numeric else ()), header)
        raw, own, shape = raw[: len(wanted)], raw[len(wanted) :], (len(block), len(raw[0]))
        kind = pa.float64() if numeric and all(is_numeric(column.type) for column in own) else pa.large_string()
        chunks = (chunk for column in own for chunk in getattr(column, "chunks", [column]))
        cells = pa.chunked_array([one if one.type == kind else one.cast(kind, safe=False) for one in chunks], kind)
        if kind == pa.float64():
            return raw, to_numpy(cells).reshape(shape).T
        text = Text.of(cells, self.decimal_comma)
        return raw, replace(text, codes=text.codes.reshape(shape).T)

    def _table(
        self, columns: Columns, raw: dict[int, Column], header: bool, filled: np.ndarray | None
    ) -> tuple[Table, Sequence[int]]:
        """The table without its empty rows, and the rows that it keeps. Those `filled` hold something elsewhere."""
        if self.missing:
            self.missing.found.clear()
            raw = {at: self.missing.blanked(raw[at], self.header[at] if header else f"column_{at + 1}") for at in raw}
        data = pa.table({name: self._convert(raw[at], at, kind, header) for name, (at, kind) in columns.items()})
        filled = np.zeros(len(data), bool) if filled is None else filled.copy()
        for column in data.columns:
            if not filled.all():
                filled |= ~to_numpy(column.is_null(nan_is_null=True))
        if not filled.any():
            raise EdgewiseError(f"{self.origin} has a header but no rows. Check that it was saved whole.")
        notes = [*self.notes, *(self.missing.notes() if self.missing else ())]
        rows = range(len(data)) if filled.all() else np.flatnonzero(filled).tolist()
        table = Table(self.origin, data=rows_where(data, filled), notes=notes)
        table.place = lambda row: self.place(rows[row], header)
        table.note_count("skipped", len(data) - len(rows), "empty row")
        return table, rows

    def _convert(self, cells: Column, position: int, kind: Kind, header: bool) -> pa.Array:
        if kind == "typed" and self.is_typed(position) and not pa.types.is_floating(cells.type):
            if pa.types.is_boolean(cells.type) or (pa.types.is_integer(cells.type) and cells.type != pa.uint64()):
                return in_one_piece(cells).cast(pa.int64() if pa.types.is_integer(cells.type) else pa.bool_())
            return encode(cells)
        if kind == "text" or (kind != "number" and too_long_for_a_float(cells)):
            return encode(cells)
        if may_be_text := kind != "number" and not is_numeric(cells.type):
            cells = encode(cells)
            # A float would spoil ids such as 007, and lose the order of categories.
            if cells.type.ordered or matches(cells.dictionary, r"^(0\d|\d{16,}$)").any():
                return cells
        values, unreadable = parse_numbers(cells, self.decimal_comma)
        if may_be_text and (unreadable.any() or np.isnan(values).all()):
            return cells
        if not unreadable.any():
            return from_numpy(values)
        row, column = int(np.argmax(unreadable)), repr(self.header[position]) if header else position + 1
        place = f"{self.place(row, header)}, column {column}"
        raise EdgewiseError(f"{self.origin}, {place}: {not_a_number(cells[row].as_py())}")
