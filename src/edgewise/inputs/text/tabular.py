"""Opening any table: a text file, a workbook, a Parquet file or a Python object."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edgewise.contract.reading import Reading
from edgewise.contract.registry import plain_suffix, registry
from edgewise.data.arrow import Column, from_text
from edgewise.data.ids import as_text
from edgewise.errors import EdgewiseError, some, unknown
from edgewise.inputs.text.delimited import DelimitedSource
from edgewise.inputs.text.files import explained
from edgewise.inputs.text.layout import COMMENT_MARKS, GEO_END, find_header, used_columns
from edgewise.inputs.text.source import HEAD_ROWS, TableSource

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_NO_TABLES = {
    "a file of R's": ".rds .rdata .rda",
    "an HDF5 file": ".h5 .hdf5 .loom .h5ad .h5mu .gctx .h5seurat",
    "a file of Python's": ".pkl .pickle .npy .npz",
    "a file of SPSS, Stata, SAS or MATLAB": ".sav .dta .sas7bdat .xpt .mat",
    "a file of genotypes, which only --genotypes can take": ".pgen .bgen .bcf .gds",
    "a file of sequencing reads": ".bam .cram .fastq .fq",
    "a session of Cytoscape or Gephi": ".cys .gephi",
    "an archive of a kind that edgewise does not unpack": ".xz .7z .rar .tar .tgz",
}


def as_path(value: Any) -> Path | None:
    """The existing file that an argument names, or None if the argument is an object."""
    if not isinstance(value, str | os.PathLike):
        return None
    path = Path(value).expanduser()
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise EdgewiseError(f"{path} {problem}. Give the path of a saved file.")
    return path


def read_registered(kind: Any, path: Path, reading: Reading) -> Any:
    """What the first registered format that claims the file gives, or None."""
    results = (read(path, reading) for read in registry().functions_for(kind, path))
    return next((result for result in results if result is not None), None)


def open_table(value: Any, role: str, sheet: str | None = None, *, row_names: bool = False) -> TableSource:
    """With `row_names`, an unnamed index of a Parquet file is a column too."""
    path = as_path(value)
    if path is None or path.suffix.lower() == ".parquet":
        from edgewise.inputs.text.frames import FrameSource, read_parquet

        return FrameSource(read_parquet(path, row_names), str(path)) if path else FrameSource(value, role)
    if path.suffix.lower() in _WORKBOOKS:
        return WorkbookSource(path, sheet)
    if format := next((name for name, suffixes in _NO_TABLES.items() if plain_suffix(path) in suffixes.split()), None):
        raise EdgewiseError(f"{path} is {format}. Here a table is needed: save it as .tsv, .csv, .xlsx or .parquet.")
    return DelimitedSource(path)


class WorkbookSource(TableSource):
    def __init__(self, path: Path, sheet: str | None) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        super().__init__(str(path))
        with explained(path, "a workbook", CalamineError), CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise unknown(f"sheet in {path} named", sheet, book.sheet_names)
            names = [sheet] if sheet else book.sheet_names
            sheets = [one for name in names if (one := book.get_sheet_by_name(name, load_merged_cells=False)).height]
            rows = [as_text(row) for row in sheets[0].to_python(skip_empty_area=False)] if sheets else []
        if not any(map(any, rows)):
            raise EdgewiseError(f"{path} is empty. Check that it was saved whole.")
        self._lines = [number for number, row in enumerate(rows, 1) if any(row) and row[0] != GEO_END]
        rows = [rows[number - 1] for number in self._lines]
        comments = sum(row[0].startswith(COMMENT_MARKS) for row in rows)
        start = find_header(rows[: HEAD_ROWS + comments], len(rows[0]))
        self.above = rows[:start]
        used = used_columns(rows[start:], len(rows[0]))
        self._rows = [[row[column] for column in used] for row in rows[start:]]
        self._lines = self._lines[start:]
        self.head = self._rows[:HEAD_ROWS]
        self.note_count("skipped", start, "line", "above the header")
        if len(sheets) > 1:
            others = some(one.name for one in sheets[1:])
            self.note(f"read the sheet {sheets[0].name!r}, not {others}; --sheet picks another")

    def raw(self, columns: Sequence[int], numeric: set[int], header: bool) -> list[Column]:
        return [from_text(row[column] for row in self._rows[header:]) for column in columns]

    def place(self, row: int, header: bool) -> str:
        return f"row {self._lines[row + header]}"
