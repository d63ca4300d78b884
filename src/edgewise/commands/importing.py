"""The import command, whose network may be the rows of a query."""

from collections.abc import Iterable, Sequence
from dataclasses import replace as altered
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from edgewise.commands.query import question
from edgewise.contract.context import Context
from edgewise.contract.parameters import Selection
from edgewise.core_scorers.importing import Import, ImportParameters
from edgewise.data.ids import cell_text
from edgewise.errors import EdgewiseError, some
from edgewise.runs.run import Run
from edgewise.workspace.base import BaseWorkspace
from edgewise.workspace.call import Call

_ROWS_AT_ONCE = 20_000


class _QueryParameters(ImportParameters):
    cypher: str
    param: tuple[str, ...] = ()
    server: str | None = None


class _ImportQuery(Import):
    """A network from the rows of a query."""

    parameters = _QueryParameters  # type: ignore[assignment]


def import_(
    workspace: BaseWorkspace,
    file: Any | None = None,
    *,
    cypher: str | None = None,
    param: list[str] | None = None,
    name: str | None = None,
    type: str | None = None,
    directed: bool | None = None,
    replace: bool = False,
    **reading: Any,
) -> Run:
    """Store a network as a run.

    Parameters
    ----------
    file
        A table of edges, or a network in another known format. With --id-map, a run to rename.
    cypher
        In place of a file, a query that returns the columns source, target and perhaps score and others. The server
        answers it if one is named, and else the embedded graph.
    param
        KEY=VALUE, which the query uses as $KEY (may be repeated).
    name
        The run's name.
    type
        The relationship type of its edges (default: LINKED_TO).
    directed
        Whether an edge leads from source to target (the default, unless the format says otherwise).
    replace
        Take the name even if a different run has it.

    Returns
    -------
    Run
        The stored network.

    Examples
    --------
    >>> import edgewise as ew
    >>> len(ew.import_({"source": ["TP53", "MYC"], "target": ["MDM2", "MAX"]}, type="BINDS"))
    2
    """
    options = {"type": type, "directed": directed, **reading}
    if (file is None) == (cypher is None) or (param and cypher is None):
        raise EdgewiseError("Give either a file to import, or a query with --cypher and its --param values.")
    if cypher is None:
        return workspace._import(file, name, replace, **options)
    rows, notes = workspace._graph.ask(altered(question(cypher, param), expects_many_rows=True), _edges)
    if rows.empty:
        raise EdgewiseError(" ".join(["The query returned no rows, so there is nothing to import.", *notes]))
    for note in notes:
        workspace.progress.say(note)
    context = Context(workspace.threads, workspace.progress)
    arguments = {"file": rows, "cypher": cypher, "param": param, "server": workspace.neo4j, **options}
    call = Call.parse(workspace, _ImportQuery(), arguments, Selection(), context.threads)
    command = ["--neo4j" if word == "--server" else word for word in call.command if word != "<file>"]
    datasets = [one.model_copy(update={"name": "query"}) if one.role == "file" else one for one in call.datasets]
    call = altered(call, command=command, datasets=datasets)
    return workspace._pushed(workspace._make(call, context, name, replace), replace)


def _edges(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    """Only some rows are held as Python objects at a time."""
    if not {"source", "target"} <= set(columns):
        raise EdgewiseError(
            f"The query returns {some(columns, 20)}, and a network needs the columns source and target. Name them as "
            "in RETURN g.symbol AS source, d.name AS target."
        )
    chunks: dict[str, list[pa.Array]] = {name: [] for name in columns}
    rows = iter(rows)
    while part := list(islice(rows, _ROWS_AT_ONCE)):
        for name, values in zip(columns, zip(*part, strict=True), strict=True):
            types, is_end = set(map(type, values)) - {type(None)}, name in ("source", "target")
            if is_end and types & {dict, list}:
                raise EdgewiseError(f"The query returns whole nodes or lists as {name}. Return a property, as in n.id.")
            plain = types == {str} or (not is_end and (types <= {int, float} or types == {bool}))
            cells = values if plain else [None if one is None else cell_text(one) for one in values]
            chunks[name].append(pa.array(cells))
    return pd.DataFrame({name: _joined(parts) for name, parts in chunks.items() if parts})


def _joined(parts: list[pa.Array]) -> pd.Series:
    try:
        column = pa.concat_tables([pa.table({"x": part}) for part in parts], promote_options="permissive")["x"]
    except pa.ArrowException:  # Some are numbers and some text.
        column = pa.chunked_array([part.cast(pa.string()) for part in parts])
    return column.to_pandas(strings_to_categorical=True)
