"""Tables for a terminal or a pipe."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from edgewise.data.delimited import delimited_bytes

if TYPE_CHECKING:
    import pandas as pd

TableFormat = Literal["table", "tsv", "csv", "json"]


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
    return pa.table([_column(column) for _, column in frame.items()], names=[str(name) for name in frame.columns])


def _column(column: pd.Series) -> pa.Array:
    from pandas.api.types import infer_dtype

    if column.dtype != object or infer_dtype(column) in ("string", "boolean"):
        return pa.array(column, from_pandas=True)
    return pa.array([None if value is None else _cell(value) for value in _values(column)], pa.string())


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
