"""The query command."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pandas as pd

from edgewise.errors import EdgewiseError

if TYPE_CHECKING:
    from edgewise.api import Workspace


def query(
    workspace: Workspace, cypher: str, /, *, run: list[str] | None = None, param: list[str] | None = None, **values: Any
) -> pd.DataFrame:
    """Ask a question of the stored runs in Cypher. A query only reads.

    Parameters
    ----------
    cypher
        The query.
    run
        Put only this run in the graph (may be repeated).
    param
        KEY=VALUE, which the query uses as $KEY (may be repeated). In Python, pass keywords instead.
    """
    from edgewise.graph import embedded

    values |= dict(_parameter(text, cypher) for text in param or ())
    if isinstance(run, str):
        values.setdefault("run", run)
        run = [run]
    runs = [workspace.run(name) for name in dict.fromkeys(run or workspace.store.names())]
    if not runs:
        raise EdgewiseError(f"{workspace.path} holds no runs. Make one with `edgewise score`, or check --workspace.")
    return embedded.ask(workspace.store, runs, cypher, values)


def _parameter(text: str, cypher: str) -> tuple[str, Any]:
    """A number, list or quoted text as JSON has it; but text wherever the query compares it with an id or a name."""
    key, equals, value = text.partition("=")
    if not equals:
        raise EdgewiseError(f"--param {text}: write KEY=VALUE.")
    if not re.search(rf"\b(id|run|name)\s*(:|=|<>)\s*\${re.escape(key)}\b", cypher):
        with suppress(ValueError):
            return key, json.loads(value, parse_constant=str)
    return key, value
