"""DataFrames and Parquet files as tables. Only these need pandas."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from edgewise.data.arrow import Column
from edgewise.data.ids import as_text, cell_text
from edgewise.errors import EdgewiseError
from edgewise.inputs.text.files import explained
from edgewise.inputs.text.source import HEAD_ROWS, TableSource

_PLAIN = ("string", "boolean", "integer", "floating")


def read_parquet(path: Path, row_names: bool) -> pd.DataFrame:
    with explained(path, "Parquet", pa.ArrowException):
        frame = as_frame(pq.ParquetFile(path).read())
    unnamed = frame.index.names == [None] and not isinstance(frame.index, pd.RangeIndex)
    return frame.reset_index(names="") if row_names and unnamed else frame


def as_frame(value: Any) -> Any:
    """A Series, or any table with Arrow's stream interface, as a DataFrame. Anything else stays as it is."""
    if isinstance(value, pd.Series):
        return value.to_frame()
    if type(value).__name__ == "LazyFrame":
        value = value.collect()
    if isinstance(value, pd.DataFrame) or not hasattr(value, "__arrow_c_stream__"):
        return value
    try:
        table = pa.table(value)
    except (pa.ArrowException, TypeError, ValueError):
        return value
    for index, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):  # pandas takes neither unsigned codes nor views of text
            column = table.column(index).combine_chunks()
            labels = pa.array(as_text(column.dictionary.to_pylist()), pa.string())
            codes = column.indices.cast(pa.int32())
            ordered = field.type.ordered or b"_PL_ENUM" in b"".join(field.metadata or ())
            column = pa.DictionaryArray.from_arrays(codes, labels, ordered=True) if ordered else labels.take(codes)
            table = table.set_column(index, field.name, column)
    return table.to_pandas(integer_object_nulls=True)


class FrameSource(TableSource):
    """A DataFrame of any library, a mapping of columns or a list of rows. A named index counts as columns."""

    named = True

    def __init__(self, value: Any, origin: str) -> None:
        super().__init__(origin)
        value = as_frame(value)
        if isinstance(value, Mapping) and all(isinstance(item, str | None) for item in value.values()):
            value = list(value.items())
        try:
            frame = pd.DataFrame(value)
        except (TypeError, ValueError):
            raise EdgewiseError(f"{origin} must be a file or a DataFrame, not {type(value).__name__}.") from None
        if frame.empty:
            raise EdgewiseError(f"{origin} is empty. Give a table with at least one row.")
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        self._frame, self._kinds = frame, frame.dtypes.tolist()
        self.head = [as_text(frame.columns), *map(as_text, frame.head(HEAD_ROWS).to_numpy(object))]

    def raw(self, columns: Sequence[int], numeric: set[int], header: bool) -> list[Column]:
        every = [series for _, series in self._frame.items()]  # several times quicker than picking each
        return [_arrow(every[column]) for column in columns]

    def is_typed(self, column: int) -> bool:
        return not pd.api.types.infer_dtype(self._frame.iloc[:, column]).startswith(("mixed", "decimal"))

    def order(self, column: int) -> list[str] | None:
        return as_text(kind.categories) if _has_order(kind := self._kinds[column]) else None


def _has_order(kind: Any) -> bool:
    """pandas sorts the categories that it finds itself, so any other order is the user's."""
    return isinstance(kind, pd.CategoricalDtype) and bool(kind.ordered or not kind.categories.is_monotonic_increasing)


def _arrow(series: pd.Series) -> Column:
    """A copy, so that the run does not change when the caller later edits their frame."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        used = series.cat.remove_unused_categories().cat
        codes, labels = np.array(used.codes, np.int32), pa.array(as_text(used.categories), pa.string())
        return pa.DictionaryArray.from_arrays(codes, labels, codes < 0, _has_order(series.dtype))
    if series.dtype.kind not in "OMm" or pd.api.types.infer_dtype(series) in _PLAIN:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(series.values.copy(), from_pandas=True)
    return pa.array([cell_text(cell) for cell in series.astype(object).where(series.notna(), None)])
