"""The query command."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from edgewise.data.ids import cell_text
from edgewise.errors import EdgewiseError
from edgewise.graph import backend
from edgewise.graph.cypher import Query
from edgewise.workspace.base import BaseWorkspace


def query(
    workspace: BaseWorkspace,
    cypher: str,
    /,
    *,
    run: list[Any] | None = None,
    param: list[str] | None = None,
    max_memory: float | None = None,
    **values: Any,
) -> pd.DataFrame:
    """Ask a question of the stored runs in Cypher. A query only reads.

    Parameters
    ----------
    cypher
        The query.
    run
        Put only this run in the embedded graph (may be repeated).
    param
        KEY=VALUE, which the query uses as $KEY (may be repeated). In Python, pass keywords instead.
    max_memory
        How many GB the embedded graph may use for the query (default: 2, or 0.5 for each million edges if more).

    Returns
    -------
    DataFrame
        The query's columns. Notes, as on a run or a relationship type that does not exist, are in `attrs["notes"]`.

    Examples
    --------
    >>> import edgewise as ew
    >>> workspace = ew.Workspace("study")
    >>> _ = workspace.import_({"source": ["7157"], "target": ["4193"]})
    >>> workspace.query("MATCH (:Entity {id: $gene})-->(n) RETURN n.id", gene=7157).iat[0, 0]
    '4193'
    """
    if max_memory is not None and not max_memory > 0:
        raise EdgewiseError("--max-memory takes a number of GB above 0.")
    named = any(text.startswith("run=") for text in param or ())
    if run is not None and not isinstance(run, list) and not named and "run" in Query(cypher).parameters:
        values["run"], run = workspace._name_of(run), None
    asked = replace(question(cypher, param, values), runs=workspace._names_of(run), gigabytes=max_memory)
    frame, notes = workspace._graph.ask(asked, backend.table)
    frame.attrs["notes"] = notes
    return frame


def question(cypher: str, param: list[str] | None, values: Mapping[str, Any] | None = None) -> backend.Question:
    """A query with the values of its parameters, from KEY=VALUE or from Python."""
    parsed, given = Query(cypher), {**(values or {}), **dict(_parameter(text, cypher) for text in param or ())}
    if missing := sorted(parsed.parameters - set(given)):
        raise EdgewiseError(f"The query uses ${missing[0]}. Give it a value with --param {missing[0]}=VALUE.")
    parameters = {name: _plain(name, given[name]) for name in parsed.parameters}
    labels = set(re.findall(r"\(\s*\w*\s*:\s*`?(\w+)", cypher))
    if labels <= {"Entity", "Run", "Dataset"}:  # Others' ids may be numbers.
        parameters |= {name: _as_text(parameters[name]) for name in parameters if _compared_as_text(name, cypher)}
    return backend.Question(parsed, parameters)


def _compared_as_text(key: str, cypher: str) -> str:
    """How the query compares a parameter with an id or a name: "=", "IN" or not at all."""
    named, used = r"\b(id|run|name|sha256|fingerprint)", rf"\${re.escape(key)}\b"
    signs = r":|=|<>|\s(STARTS|ENDS)\s+WITH|\sCONTAINS|\sIN\s*\[([^\[\]()|]*,)?"
    after = rf"(?i:{named}\s*({signs}))\s*{used}(?![.\[])"
    if re.search(after, cypher) or re.search(rf"{used}\s*(=|<>)\s*\w+\.{named}\b", cypher):
        return "="
    return "IN" if re.search(rf"{named}\s+(?i:IN)\s+{used}", cypher) else ""


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return cell_text(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _parameter(text: str, cypher: str) -> tuple[str, Any]:
    """A number, list or quoted text as JSON has it; but text wherever the query compares it with an id or a name."""
    key, equals, value = text.partition("=")
    if not equals:
        raise EdgewiseError(f"--param {text}: write KEY=VALUE.")
    if (compared := _compared_as_text(key, cypher)) != "=":
        as_text = str if compared else None
        with suppress(ValueError):
            return key, json.loads(value, parse_constant=str, parse_int=as_text, parse_float=as_text)
    return key, value


def _plain(name: str, value: Any) -> Any:
    """A parameter in the few types that both back ends take alike."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, Mapping):
        return {str(key): _plain(name, item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [_plain(name, item) for item in value]
    raise EdgewiseError(f"${name} must be text, a number of 64 bits, true, false, or a list or dict of these.")
