"""Runs and workspaces as Jupyter shows them."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from edgewise.data.arrow import to_pandas
from edgewise.runs import summary

if TYPE_CHECKING:
    import pandas as pd

    from edgewise.runs.run import Run

_RUNS_SHOWN = 30


def run_html(run: Run) -> str:
    headline, _, remarks = summary.outcome(run).partition("\n")
    parts = [f"<p><b>{escape(headline)}</b></p>", f"<pre>{escape(remarks)}</pre>" if remarks else ""]
    if len(run):
        edges = to_pandas(summary.leading_edges(run))
        parts += [f"<p>{escape(summary.edges_heading(run))}</p>", _table(edges)]
    parts.append(f"<details><summary>Provenance</summary><pre>{escape(summary.provenance(run))}</pre></details>")
    return f"<div>{''.join(parts)}</div>"


def workspace_html(headline: str, runs: pd.DataFrame | None) -> str:
    listing = "" if runs is None or runs.empty else _table(runs.tail(_RUNS_SHOWN))
    return f"<div><p><b>{escape(headline)}</b></p>{listing}</div>"


def _table(frame: pd.DataFrame) -> str:
    return frame.to_html(index=False, escape=True, na_rep="", float_format="{:.4g}".format, border=0)
