"""Reading a matrix from a file or a Python object."""

from typing import Any

import numpy as np

from edgewise.contract.reading import Reading
from edgewise.data.ids import SAMPLE_WORDS, SPREAD, as_text, cell_text, check_no_total, heading, is_heading_for
from edgewise.data.numbers import MISSING, matches
from edgewise.data.samples import with_families
from edgewise.data.table import Text
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.matrices import not_data
from edgewise.inputs.matrices.layout import Layout, find_layout
from edgewise.inputs.matrices.not_data import chosen, describes_variables, position_name, spelt_out
from edgewise.inputs.matrices.orientation import numbered_like_samples, told_by_names
from edgewise.inputs.matrices.sheet import Sheet
from edgewise.inputs.matrices.single_cell import read_cells
from edgewise.inputs.text.source import Columns, TableSource
from edgewise.inputs.text.tabular import as_path, open_table

_OPPOSITE = {"columns": "gene", "rows": "sample"}
"""From what the name of a frame's columns would say as the first header cell, a word that says the opposite."""


def read_sheet(value: Any, role: str, reading: Reading, *, labels: bool = True) -> Sheet:
    """Without `labels`, the columns of words beside the measurements are set aside."""
    if sheet := read_cells(value, role):
        return sheet
    if path := as_path(value):
        sheet = _from_source(open_table(path, role, reading.sheet, row_names=True), role, reading, labels)
    elif isinstance(kind := getattr(value, "dtype", None), np.dtype) and value.ndim == 2 and kind.kind in "fiub":
        if isinstance(value, np.ndarray):
            value = np.ma.filled(value.astype(float), np.nan) if np.ma.isMaskedArray(value) else np.asarray(value)
        sheet = Sheet(role, value, as_text(range(value.shape[0])), as_text(range(value.shape[1])), "", "columns")
    else:
        sheet = _from_frame(value, role, reading, labels)
    sheet.role, sheet.from_file = role, path is not None
    return sheet


def _from_frame(value: Any, role: str, reading: Reading, labels: bool) -> Sheet:
    """The columns are the variables, unless the names say otherwise: then the frame is treated as a file is."""
    import pandas as pd

    from edgewise.inputs.text.frames import FrameSource, as_frame

    if not isinstance(frame := as_frame(value), pd.DataFrame):
        raise EdgewiseError(
            f"{role} must be a file, a DataFrame, an AnnData or a two-dimensional array of numbers, "
            f"not {type(value).__name__}."
        )
    kinds = set(frame.dtypes.tolist())
    ids_in_a_column = frame.index.nlevels > 1 or reading.id_column in frame.columns
    if frame.shape[1] > 1 and frame.index.dtype.kind in "iu" and frame.index.name is None:  # It may only number rows.
        unique = isinstance(frame.index, pd.RangeIndex) and frame.iloc[:, 0].is_unique
        ids_in_a_column |= frame.dtypes.iloc[0].kind not in "fiub" and (unique or not labels)
        ids_in_a_column |= is_heading_for(str(frame.columns[0]), "sample subject individual iid fid id gene entrez")
    corner = cell_text(frame.index.name) or _OPPOSITE.get(told_by_names(cell_text(frame.columns.name)) or "", "")
    if ids_in_a_column:
        sheet = _from_source(FrameSource(frame, role), role, reading, labels)
    elif all(kind.kind in "fiub" for kind in kinds):
        plain = len(kinds) == 1 and isinstance(frame.dtypes.iloc[0], np.dtype)
        values = frame.to_numpy() if plain else frame.to_numpy(np.float64, na_value=np.nan)
        header = as_text(frame.columns.tolist())
        sheet = Sheet(role, values, as_text(frame.index.tolist()), header, corner, header=header)
        sheet.keep("columns", chosen(header, spelt_out(reading.listed("columns"), f"{role}:", header)))
    else:
        frame = frame.rename_axis(index=None).reset_index(names=corner, allow_duplicates=True)
        sheet = _from_source(FrameSource(frame, role), role, reading, labels, ids=0)
    if sheet.variables is None and told_by_names(sheet.corner, sheet.rows, sheet.columns) != "rows":
        sheet.variables = "columns"
    return sheet


def _from_source(source: TableSource, role: str, reading: Reading, labels: bool, ids: int | None = None) -> Sheet:
    layout = find_layout(source, role, reading, labels=labels, ids=ids)
    names, wanted = layout.names, _wanted_columns(source, layout, role, reading)
    # The descriptions are read too, since a stray quotation mark in any of them would swallow rows.
    texts: Columns = {str(at): (at, "text") for at in (*layout.ids, *layout.descriptions)}
    table, cells = source.read_matrix(texts, wanted, header=layout.headed)
    rows = table.text(str(layout.ids[-1]), blank=True)
    if layout.usual_ids not in (None, layout.ids[-1]):
        blank, usual = sum(name in MISSING for name in rows), table.text(str(layout.usual_ids), blank=True)
        table.note_count("the first ids stand in for", blank, "blank", f"in {names[layout.ids[-1]]}")
        rows = [other if name in MISSING else name for name, other in zip(rows, usual, strict=True)]
    values, text = (cells.numbers[cells.codes], cells) if isinstance(cells, Text) else (cells, None)
    sheet = Sheet(source.origin, values, rows, [names[at] for at in wanted], names[layout.ids[0]], header=names)
    sheet.text, sheet.place, sheet.notes = text if text and text.words.any() else None, table.place, table.notes
    sheet.orders = {names[at]: order for at in wanted if (order := source.order(at))}
    placed = {kind: at for at in layout.descriptions if (kind := position_name(names[at]))}
    places = {kind: table.text(str(at), blank=True) for kind, at in placed.items()}
    sheet.positions = not_data.positions_in(places, layout.zero_based)
    sheet.plink = len(layout.ids) == 2 or heading(sheet.corner) == "iid"
    if len(layout.ids) == 2:
        sheet.facts["families"] = table.text(str(layout.ids[0]), blank=True)
        sheet.rows = with_families(sheet.rows, sheet.facts["families"])
    sheet.keep("rows", range(layout.rows_above, len(table)))
    if "" in sheet.rows:
        _drop_unnamed_rows(sheet)
    if layout.variables_in_rows or not not_data.SUMMARIES.isdisjoint(sheet.rows):
        sheet.variables = "rows"
    elif sheet.plink:
        sheet.variables = "columns"
    elif layout.shape and not is_heading_for(sheet.corner, SAMPLE_WORDS):
        # A GCT can lie either way, so its format counts for as much as a first header cell.
        sheet.corner = "" if len(sheet.rows) < len(sheet.columns) and numbered_like_samples(sheet) else "gene"
    _check_rows(sheet, layout)
    return sheet


def _wanted_columns(source: TableSource, layout: Layout, role: str, reading: Reading) -> list[int]:
    """The columns of values that --columns leaves. What is not read goes into the source's notes."""
    names, items = layout.names, spelt_out(reading.listed("columns"), f"{role}:", layout.names)
    wanted = [layout.values[at] for at in chosen([names[at] for at in layout.values], items)]
    if not wanted:
        raise EdgewiseError(f"{source.origin}: --columns leaves no column. Choose some.")
    if unnamed := [at for at in wanted if not names[at]]:
        raise EdgewiseError(f"{source.origin}: column {unnamed[0] + 1} has no name. Name or remove it.")
    source.note_count("--columns left out", len(layout.values) - len(wanted), "column")
    # A column of words with an unknown name could be a failed sample, and notes name no sample.
    aside = [at for at in sorted(layout.descriptions) if names[at]]
    spelt = some((names[at] if describes_variables(names[at]) else f"column {at + 1}" for at in aside), 12)
    source.note_count("set aside", len(aside), "column", f"with no measurements ({spelt})")
    return wanted


def _drop_unnamed_rows(sheet: Sheet) -> None:
    """Such a row may hold a remark, or marks of missing values, and nothing else."""
    unnamed = [at for at, name in enumerate(sheet.rows) if not name]
    for row in unnamed:
        if not np.isnan(sheet.values[row]).all() or (sheet.text and sheet.text.words[sheet.text.codes[row]].any()):
            raise EdgewiseError(
                f"{sheet.origin}, {sheet.place(row)}: the row has values but no id. Give it one, remove it, or choose "
                "an --id-column."
            )
    sheet.note_count("skipped", len(unnamed), "empty row")
    sheet.keep("rows", [at for at, name in enumerate(sheet.rows) if name])


def _check_rows(sheet: Sheet, layout: Layout) -> None:
    if layout.shape and layout.shape != (shape := (len(sheet.rows), len(layout.values))):
        raise EdgewiseError(
            f"{sheet.origin}, line 2 announces {' by '.join(map(str, layout.shape))} values, and the file has "
            f"{' by '.join(map(str, shape))}. Check that it was saved or downloaded whole, or correct that line."
        )
    ends = range(len(sheet.rows))[-6:]  # A mean and its spread may have n, min and max below them.
    means = [at - 1 for at in ends[1:] if heading("".join(sheet.rows[at - 1 : at + 1])) in ("meansd", "meanse")]
    last = min([*means, *(at for at in ends if SPREAD.fullmatch(sheet.rows[at])), ends[-1]])
    check_no_total(sheet.rows[last], lambda: f"{sheet.origin}, {sheet.place(last)}")
    decimals = matches(sheet.rows, r"^-?\d+[.,]\d+([eE].*)?$")
    if sheet.corner and decimals.mean() > 0.5 and not is_heading_for(sheet.corner, f"{SAMPLE_WORDS} id time"):
        raise EdgewiseError(
            f"{sheet.origin}: the first column ({sheet.corner}) holds measurements such as {sheet.rows[0]}, where ids "
            "are expected. Add a first column of ids, or head it 'id' if these are the ids."
        )
