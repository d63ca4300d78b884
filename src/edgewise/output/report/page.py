"""Putting the page together."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from itertools import zip_longest
from pathlib import Path
from typing import Any

import jinja2
import pyarrow as pa

from edgewise.analysis.membership import grouped_by
from edgewise.errors import counted
from edgewise.output.outgoing import ENDS, Outgoing
from edgewise.output.report import excerpt, figures, payload, words
from edgewise.output.report.lead import Lead
from edgewise.runs import summary
from edgewise.runs.run import Run
from edgewise.version import __version__

_SCRIPTS = ("data", "state", "choice", "layout", "picture", "gestures", "panel", "table", "main")


def write_html(rows: Outgoing, path: Path) -> None:
    """The export format: the report of whole runs, or a page for a table of edges such as a neighbourhood."""
    page = of_runs(rows.runs, rows.annotations()) if rows.table is None else _of_table(rows)
    with pa.output_stream(path, compression="detect") as file:
        file.write(page)


def of_runs(runs: Sequence[Run], annotations: pa.Table | None, title: str | None = None, plots: str = "quick") -> bytes:
    modules = [run for run in runs if grouped_by(run)]
    networks = [run for run in runs if not grouped_by(run)] or [*filter(None, [grouped_by(runs[0])])]
    excerpts = excerpt.of_runs(networks)
    leads = [Lead(run, one, annotations) for run, one in zip_longest(networks + modules, excerpts)]
    galleries = [] if plots == "none" else leads[: len(networks)]
    for lead in galleries:
        figures.draw_plots(lead, modules, only_quick=plots == "quick")
    data = payload.fitted(excerpts, modules, annotations, ofRuns=True, centre=None)
    title = title or words.listing(run.name for run in runs)
    return _rendered(networks + modules, **data, title=title, leads=leads, galleries=galleries)


def _of_table(rows: Outgoing) -> bytes:
    excerpts = list(excerpt.of_table(rows.table, rows.runs))
    centre = _centre(excerpts)
    data = payload.fitted(excerpts, (), rows.annotations(), ofRuns=False, centre=centre)
    size = f"{counted(rows.count, 'edge')} among {counted(len(rows.nodes), 'node')}"
    origins = [
        f"{one.total:,} from {one.name}, which has {len(run):,}. {words.origin(run)}"
        for one in excerpts
        if (run := one.run)
    ]
    lead = {"headline": f"{size}, around {centre}." if centre else f"{size}.", "sentences": origins}
    title = f"The neighbourhood of {centre}" if centre else "A table of edges"
    return _rendered(rows.runs, **data, title=title, leads=[lead])


def _centre(excerpts: Sequence[excerpt.Excerpt]) -> str | None:
    """The one node that every first step of a neighbourhood touches, and if that leaves two, no later step."""
    tables = [one.edges.select([*ENDS, "hop"]) for one in excerpts if "hop" in one.edges.column_names]
    steps = [({row["source"], row["target"]}, row["hop"]) for edges in tables for row in edges.to_pylist()]
    first = [ends for ends, hop in steps if hop == 1]
    common = set.intersection(*first) if first else set()
    if len(common) > 1:
        common = common.difference(*(ends for ends, hop in steps if hop != 1))
    return common.pop() if len(common) == 1 else None


def _rendered(runs: Sequence[Run], **parts: Any) -> bytes:
    assets = files(__package__) / "assets"
    script = "\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    parts |= {"script": script, "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}
    parts["paragraphs"], parts["references"] = words.methods(runs)
    parts |= {"provenance": summary.provenance(*runs), "commands": summary.commands(*runs)}
    html, style = ((assets / name).read_text("utf-8") for name in ("page.html", "page.css"))
    template = jinja2.Template(html, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return template.render(**parts, style=style, version=__version__).encode()
