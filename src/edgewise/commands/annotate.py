"""The annotate command."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from edgewise.data.ids import check_no_dates, free_name
from edgewise.errors import EdgewiseError, counted, some, unknown
from edgewise.files import atomic
from edgewise.graph import model
from edgewise.inputs.text.tabular import as_path, open_table
from edgewise.runs.annotations import by_node, path_in, stored
from edgewise.workspace.base import BaseWorkspace


def annotate(
    workspace: BaseWorkspace,
    file: Any | None = None,
    *,
    id_column: str | None = None,
    remove: list[str] | None = None,
    sheet: str | None = None,
    keep_dates: bool = False,
) -> str:
    """Give nodes properties from a table, for queries. A new value replaces an old one; a blank cell changes nothing.

    Parameters
    ----------
    file
        A table with a header, one row for each node and one column for each property. In Python, the index of a
        DataFrame or of a named Series can give the ids.
    id_column
        The column that holds the nodes' ids (default: the one named id, or else the first).
    remove
        Take this property from every node (may be repeated).
    sheet
        The sheet to read from a workbook (default: the first that is not empty).
    keep_dates
        Accept ids such as 1-Mar, which are usually gene names that a spreadsheet turned into dates.

    Returns
    -------
    str
        How many nodes were annotated, and which ids are in no run.

    Examples
    --------
    >>> import tempfile, pandas as pd, edgewise as ew
    >>> ws = ew.Workspace(tempfile.mkdtemp())
    >>> run = ws.import_([("TP53", "MDM2")])
    >>> ws.annotate(pd.Series({"TP53": 17, "MDM2": 12}, name="chromosome"))
    'Annotated 2 nodes with chromosome.'
    """
    store, dropped = workspace._store, [remove] if isinstance(remove, str) else list(dict.fromkeys(remove or ()))
    if file is None and not dropped:
        raise EdgewiseError("Name a table of annotations, or a property to --remove.")
    new, notes = (None, []) if file is None else _read(file, id_column, sheet, keep_dates)
    lines = [] if new is None else [_outcome(workspace, new), *(f"- {note}" for note in notes)]
    with store.locked():
        before = stored(store)
        for name in dropped:
            if name not in before.column_names[1:]:
                raise unknown("annotation named", name, before.column_names[1:])
        # The server comes first for a removal, which no later push would make up for.
        if dropped and workspace.neo4j:
            workspace._server().annotate({node: dict.fromkeys(dropped) for node in before["id"].to_pylist()})
        after = before.drop_columns(dropped)
        with atomic(path_in(store)) as draft:
            pq.write_table(after if new is None else _merged(after, new), draft, write_page_checksum=True)
    if new is not None and workspace.neo4j:
        try:
            workspace._server().annotate(by_node(new))
        except EdgewiseError as error:
            raise EdgewiseError(f"{error}\nThe annotations are saved, and go with the next `edgewise push`.") from None
    return "\n".join([f"Removed {some(dropped, 20)}.", *lines] if dropped else lines)


def _read(file: Any, id_column: str | None, sheet: str | None, keep_dates: bool) -> tuple[pa.Table, list[str]]:
    source = open_table(file if id_column else _index_as_ids(file), "annotations", sheet)
    key = source.column(id_column) if id_column else source.find("id")
    if key is None:
        # R and pandas write row names, or mere row numbers, under no heading.
        numbered = not source.header[0] and all(row[0].isdigit() for row in source.head[1:])
        key = int(numbered and len(source.header) > 2)
    table = source.read_all(text=[key], others="typed")
    names = table.data.column_names
    ids = table.text(names[key])
    if as_path(file) and not keep_dates:
        check_no_dates(ids, table.origin)
    columns = {"id": pa.array(ids, pa.string())}
    for position, name in enumerate(names):
        values = _values(table.data[name]) if position != key and source.header[position] else None
        if values is not None and values.null_count < len(values):
            free = free_name(name, names) if name == "id" else name
            if free != name:
                table.notes.append(f"The column id is named {free}, since id is the node's own.")
            columns[free] = values
    if len(columns) < 2:
        raise EdgewiseError(f"{table.origin} has ids but no values. Add a column for each property, with a header.")
    model.check_property_names(columns, table.origin)
    frame = (rows := pa.table(columns)).to_pandas()
    repeated = frame.duplicated().to_numpy()
    for row in np.flatnonzero(frame["id"].duplicated() & ~repeated).tolist():
        problem = f"{ids[row]} has an earlier row with other values. Merge them, or choose another --id-column."
        raise table.error(row, names[key], problem)
    if repeated.any():
        table.notes.append(f"Skipped {counted(int(repeated.sum()), 'repeated row')}.")
    return rows.filter(~repeated), table.notes


def _index_as_ids(table: Any) -> Any:
    """An index gives the ids, unless it only numbers the rows or there is a column named id."""
    if isinstance(table, pd.Series) and table.name is None:
        raise EdgewiseError('The Series has no name for its property. Give it one: series.rename("degree").')
    frame = table.to_frame() if isinstance(table, pd.Series) else table
    if not isinstance(frame, pd.DataFrame) or frame.index.names != [None] or "id" in frame.columns:
        return frame
    labelled = frame.shape[1] > 1 and not pd.api.types.is_numeric_dtype(frame.dtypes.iloc[0])
    numbered = isinstance(frame.index, pd.RangeIndex) or (frame.index.dtype.kind in "iu" and labelled)
    return frame if numbered else frame.rename_axis("id")


def _values(column: pa.ChunkedArray) -> pa.ChunkedArray:
    values = model.property_values(column)
    if pa.types.is_floating(values.type):
        numbers = np.asarray(values.drop_null())
        if (np.abs(numbers) < 2**53).all() and (numbers == numbers.round()).all():
            return values.cast(pa.int64())
    return values


def _merged(old: pa.Table, new: pa.Table) -> pa.Table:
    ids = pc.unique(pa.chunked_array([*old["id"].chunks, *new["id"].chunks], pa.string()))
    old, new = (table.take(pc.index_in(ids, table["id"])) for table in (old, new))
    columns = {name: old[name] for name in old.column_names} | {"id": ids}
    for name, values in zip(new.column_names[1:], new.columns[1:], strict=True):
        if name in columns and pc.any(pc.and_(values.is_null(), columns[name].is_valid())).as_py():
            if pa.types.is_string(values.type) != pa.types.is_string(columns[name].type):
                raise EdgewiseError(
                    f"The annotation {name!r} would be text for some nodes and a number for others. Rename the "
                    f"column, or pass --remove {name} to drop the earlier values."
                )
            if pa.types.is_boolean(values.type) != pa.types.is_boolean(columns[name].type):
                values, columns[name] = values.cast(pa.float64()), columns[name].cast(pa.float64())
            values = pc.coalesce(values, columns[name])
        columns[name] = values
    return pa.table(columns)


def _outcome(workspace: BaseWorkspace, new: pa.Table) -> str:
    runs = [workspace.run(name) for name in workspace._store.names()]
    known = set(model.entity_ids(runs, model.measured(runs)))
    strangers = [node for node in new["id"].to_pylist() if node not in known]
    line = f"Annotated {counted(len(new) - len(strangers), 'node')} with {some(new.column_names[1:], 20)}."
    if strangers:
        line += f"\n- {counted(len(strangers), 'id')} in no run ({some(strangers)}): kept for runs to come."
    return line
