"""Writing TSV, CSV, Parquet, and Excel workbooks in which text stays text."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from edgewise.data.arrow import plain_text
from edgewise.data.rendering import delimited_bytes
from edgewise.errors import EdgewiseError
from edgewise.output.outgoing import Outgoing, cannot_hold, is_number

MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 1_048_575, 16_384, 32_767


def _write_delimited(format: Literal["tsv", "csv"], rows: Outgoing, path: Path) -> None:
    with pa.output_stream(path, compression="detect") as file:
        file.writelines(delimited_bytes(rows, format))


write_tsv, write_csv = partial(_write_delimited, "tsv"), partial(_write_delimited, "csv")


def write_parquet(rows: Outgoing, path: Path) -> None:
    rest = map(plain_text, rows)
    first = next(rest)
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], rest):
            writer.write_table(table)


def write_xlsx(rows: Outgoing, path: Path) -> None:
    import xlsxwriter

    _check_fits(rows.count, MOST_ROWS, "rows")
    # Rows go to a scratch file as they come, so that memory does not grow with the table.
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        _write_sheet(book, "edges" if rows.runs else "table", rows)
        if rows.runs and rows.nodes.num_columns > 1:
            _check_fits(len(rows.nodes), MOST_ROWS, "nodes")
            _write_sheet(book, "nodes", [rows.nodes])


def _check_fits(count: int, most: int, what: str) -> None:
    if count > most:
        cure = "Keep fewer with `edgewise filter`, or write a .tsv or .parquet file."
        raise EdgewiseError(f"A worksheet holds {most:,} {what}, and there are {count:,}. {cure}")


def _write_sheet(book: Any, name: str, tables: Iterable[pa.Table]) -> None:
    sheet, row = book.add_worksheet(name), 0
    # The text format also stops Excel from making a date of SEPT2 when the cell is edited.
    plain, bold = book.add_format({"num_format": "@"}), book.add_format({"num_format": "@", "bold": True})

    def write_text(row: int, column: int, value: Any) -> None:
        text, format = str(value), plain if row else bold
        if len(text) > _LONGEST_CELL:
            raise cannot_hold("A workbook", text, f"more than {_LONGEST_CELL:,} characters")
        if text.startswith("<r>"):  # XlsxWriter would paste it in as markup, but it escapes the pieces of rich text.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:], format)
        else:
            sheet.write_string(row, column, text, format)

    def write_number(row: int, column: int, number: float) -> None:
        if not math.isnan(number):
            (sheet.write_number if math.isfinite(number) else write_text)(row, column, number)

    sheet.freeze_panes(1, 0)
    for table in map(plain_text, tables):
        _check_fits(table.num_columns, _MOST_COLUMNS, "columns")
        for column, heading in enumerate(() if row else table.column_names):
            sheet.set_column(column, column, min(max(len(heading) + 2, 14), 40))
            write_text(0, column, heading)
        writers = {pa.bool_(): sheet.write_boolean} | dict.fromkeys(filter(is_number, table.schema.types), write_number)
        write = [writers.get(kind, write_text) for kind in table.schema.types]
        for cells in zip(*(column.to_pylist() for column in table.columns), strict=True):
            row += 1
            for column, cell in enumerate(cells):
                if cell is not None:
                    write[column](row, column, cell)
