"""Arrow arrays from and to Python's. Arrow's own conversions import pandas, which these avoid."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    import pandas as pd

Column: TypeAlias = pa.Array | pa.ChunkedArray


def from_numpy(values: np.ndarray, missing: np.ndarray | None = None) -> pa.Array:
    """Numbers or booleans, with null where `missing` is true."""
    present = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    content = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, pa.py_buffer(content)])


def from_text(cells: Iterable[str]) -> pa.Array:
    text = "".join(cells := list(cells))
    offsets = np.zeros(len(cells) + 1, np.int32)
    np.fromiter(map(len, cells if text.isascii() else map(str.encode, cells)), np.int32).cumsum(out=offsets[1:])
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), pa.py_buffer(text.encode()))


def as_arrow(values: np.ndarray | Column) -> Column:
    """A column of any type, with null for NaN."""
    if isinstance(values, Column):
        return values
    if values.dtype.kind not in "fiub" or not values.dtype.isnative:
        return pa.array(values, pa.string() if values.dtype.kind in "OUT" else None, from_pandas=True)
    any_missing = values.dtype.kind == "f" and np.isnan(values.min(initial=0))
    return from_numpy(values, np.isnan(values) if any_missing else None)


def table_of(columns: Mapping[str, np.ndarray | Column | list[str]]) -> pa.Table:
    return pa.table({name: from_text(one) if isinstance(one, list) else as_arrow(one) for name, one in columns.items()})


def to_numpy(cells: Column, blank: float = np.nan) -> np.ndarray:
    """Numbers with `blank` for null, or booleans with False. It may be a view: do not write to it."""
    if pa.types.is_boolean(cells.type):
        return to_numpy(cells.cast(pa.uint8()), 0).view(bool)
    if cells.null_count:
        cells = cells.fill_null(from_numpy(np.array([blank]))[0].cast(cells.type))
    return np.from_dlpack(in_one_piece(cells))


def to_floats(cells: Column) -> np.ndarray:
    return to_numpy(cells.cast(pa.float64(), safe=False))


def rows_where(table: pa.Table, chosen: np.ndarray) -> pa.Table:
    return table if chosen.all() else table.filter(from_numpy(chosen))


def in_one_piece(cells: Column) -> pa.Array:
    if isinstance(cells, pa.Array):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()  # which would copy even one


def text_buffers(cells: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """Where each cell starts and the last one ends, and the bytes that these offsets are in."""
    _, offsets, text = cells.buffers()
    return np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset), np.frombuffer(text or b"", np.uint8)


def plain_text(table: pa.Table) -> pa.Table:
    """The table with its dictionary-encoded columns spelt out."""
    fields = [
        field.with_type(pa.large_string()) if pa.types.is_dictionary(field.type) else field for field in table.schema
    ]
    return table.cast(pa.schema(fields))


def to_pandas(table: pa.Table) -> "pd.DataFrame":
    return plain_text(table).to_pandas()
