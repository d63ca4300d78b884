"""The commands that write runs to a file: export and report."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from edgewise.commands.neighbours import neighbours
from edgewise.data.rendering import to_arrow
from edgewise.errors import EdgewiseError, counted, unknown
from edgewise.output.destination import check_destination, check_writable, output_file
from edgewise.output.outgoing import Outgoing
from edgewise.runs.run import Run
from edgewise.workspace.base import BaseWorkspace


def export(
    workspace: BaseWorkspace,
    run: list[Any] | Any,
    file: Any,
    *,
    around: str | None = None,
    hops: int | None = None,
    isolated: bool | None = None,
) -> None:
    """Write edges to a file, each run's best first (past ten million edges, in the order of scoring).

    Parameters
    ----------
    run
        One run or several. In Python, a DataFrame such as `neighbours` returns will do too.
    file
        The file to write. Its extension gives the format: .tsv, .csv, .xlsx, .parquet, .graphml, .sif, .cx2 or .html.
        A file that a command has read is never replaced.
    around
        Write only the neighbourhood of this node.
    hops
        How many steps the neighbourhood reaches (default: 1).
    isolated
        Whether a network file lists the nodes that have no edge (default: only if the run kept every pair).

    Examples
    --------
    >>> import tempfile, numpy as np, edgewise as ew
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ew.export(ew.score("jaccard", profiles=np.eye(3)), f"{folder}/network.graphml")
    """
    if isinstance(file, str) and not Path(file).suffix and file in workspace:
        raise EdgewiseError(f"{file} is a run. Name the runs first, and then the file to write.")
    writer = check_destination(Path(file))
    if hops is not None and around is None:
        raise EdgewiseError("--hops says how far a neighbourhood reaches. Name its centre with --around.")
    if isinstance(run, pd.DataFrame):
        if around is not None:
            raise EdgewiseError("--around picks a neighbourhood from runs, and this is a table. Give the runs.")
        named = run["run"].dropna().astype(str).unique() if list(run.columns).count("run") == 1 else ()
        known = {"source", "target"} <= set(run.columns) and all(name in workspace for name in named)
        runs, table = [workspace.run(name) for name in named] if known else [], to_arrow(run)
    else:
        runs, hops = _distinct_runs(workspace, run), 1 if hops is None else hops
        table = None if around is None else to_arrow(neighbours(workspace, around, hops=hops, run=runs))
    rows = Outgoing(runs, table, partial(workspace._annotations, runs), isolated, workspace.threads)
    with output_file(Path(file).expanduser(), workspace._folder, runs) as draft:
        writer(rows, draft)
    workspace.progress.say(f"Wrote {counted(rows.count, 'edge' if runs else 'row')} to {file}.")


def report(
    workspace: BaseWorkspace,
    run: list[Any] | Any,
    file: Any,
    *,
    title: str | None = None,
    plots: Literal["quick", "all", "none"] = "quick",
) -> None:
    """Write one page with the findings, a network explorer, the edges, plots and methods. It opens offline.

    Parameters
    ----------
    run
        One run or several. A run of `modules` colours the nodes.
    file
        The page to write, ending in .html.
    title
        Its heading (default: the runs' names).
    plots
        Which plots to draw. quick leaves out those that would score a large run's pairs again.

    Examples
    --------
    >>> import pandas as pd, edgewise as ew
    >>> run = ew.import_(pd.DataFrame({"source": ["A", "B"], "target": ["B", "C"]}))
    >>> ew.report(run, "links.html", plots="none")
    """
    from edgewise.output.report import page

    if plots not in (choices := ("quick", "all", "none")):
        raise unknown("choice of --plots named", str(plots), choices)
    path = Path(file).expanduser()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise EdgewiseError(f"{file} cannot be the page. Name the runs and then a file that ends in .html.")
    check_writable(path)
    runs = _distinct_runs(workspace, run)
    with output_file(path, workspace._folder, runs) as draft:
        size = draft.write_bytes(page.of_runs(runs, workspace._annotations(runs), title, plots))
    workspace.progress.say(f"Wrote {file} ({size / 1e6:.1f} MB). Open it in a browser.")


def _distinct_runs(workspace: BaseWorkspace, given: Any) -> list[Run]:
    runs = [workspace.run(one) for one in (given if isinstance(given, list | tuple) else [given])]
    if not runs:
        raise EdgewiseError("Name at least one run. `edgewise runs` lists them.")
    by_name: dict[str, Run] = {}
    for run in runs:
        if by_name.setdefault(run.name, run).fingerprint != run.fingerprint:
            raise EdgewiseError(f"Two different runs are named {run.name}. Give each a name of its own.")
    return list(by_name.values())
