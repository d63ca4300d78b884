"""Tables as the bytes of TSV or CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from edgewise.data.arrow import Column, plain_text

# Spreadsheets open a CSV file on a double click, and would run a cell that starts like this.
_FORMULA = r"^([=@]|[+-].*[(|!])"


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
