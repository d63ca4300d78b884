"""Tables as text: aligned for a terminal, or as TSV, CSV or JSON."""

from __future__ import annotations

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from edgewise.data.arrow import Column, plain_text

if TYPE_CHECKING:
    import pandas as pd

TableFormat = Literal["table", "tsv", "csv", "json"]

# Spreadsheets open a CSV file on a double click, and would run a cell that starts like this.
_FORMULA = r"^([=@]|[+-].*[(|!])"


def render(frame: pd.DataFrame, format: TableFormat = "table") -> str:
    if format == "table":
        return _aligned((name, _values(column), column.dtype.kind in "fiu") for name, column in frame.items())
    if format == "json":
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
        return json.dumps(rows, ensure_ascii=False, indent=1, default=str)
    return b"".join(delimited_bytes([to_arrow(frame)], format)).decode().removesuffix("\n")


def aligned(table: pa.Table) -> str:
    """As `render` shows a frame."""
    numeric = [pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in table.schema.types]
    return _aligned(zip(table.column_names, (column.to_pylist() for column in table.columns), numeric, strict=True))


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """A frame for writing to a file, with lists, maps and mixed values as text."""
    from pandas.api.types import infer_dtype

    columns = []
    for _, column in frame.items():
        if column.dtype != object or infer_dtype(column) in ("string", "boolean"):
            columns.append(pa.array(column, from_pandas=True))
        else:
            columns.append(pa.array([None if one is None else _cell(one) for one in _values(column)], pa.string()))
    return pa.table(columns, names=list(map(str, frame.columns)))


def _values(column: pd.Series) -> list[Any]:
    return [None if missing else value for value, missing in zip(column.tolist(), column.isna(), strict=True)]


def _cell(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)


def _shown(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    # Control characters in an id must not steer the terminal.
    return text if (text := _cell(value)).isprintable() else repr(text)[1:-1]


def _aligned(named: Iterable[tuple[Any, list[Any], bool]]) -> str:
    columns = []
    for name, values, numeric in named:
        cells = [_shown(name), *map(_shown, values)]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def delimited_bytes(tables: Iterable[pa.Table], format: Literal["tsv", "csv"]) -> Iterator[bytes]:
    delimiter = "\t" if format == "tsv" else ","
    for index, table in enumerate(tables):
        if format == "csv":
            names = _guarded(pa.array(table.column_names)).to_pylist()
            table = pa.table(list(map(_guarded, table.columns)), names)
        if index == 0:
            header = io.StringIO()
            csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(table.column_names)
            yield header.getvalue().encode()
        # Arrow quotes all text or none, and most readers of TSV expect none.
        special = any(_holds(column, f'["\r\n{delimiter}]') for column in table.columns)
        options = arrow_csv.WriteOptions(
            include_header=False, batch_size=1 << 14, delimiter=delimiter, quoting_style="needed" if special else "none"
        )
        body = pa.BufferOutputStream()
        arrow_csv.write_csv(plain_text(table), body, options)
        yield body.getvalue().to_pybytes()


def _holds(column: Column, pattern: str) -> bool:
    if pa.types.is_dictionary(column.type):
        return any(_holds(chunk.dictionary, pattern) for chunk in column.chunks)
    textual = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    return textual and bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def _guarded(cells: Column) -> Column:
    return pc.replace_substring_regex(cells.cast(pa.string()), _FORMULA, r"'\1") if _holds(cells, _FORMULA) else cells
