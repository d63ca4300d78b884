"""A run's plots, as pictures inside the page."""

import base64
import re
import shlex
from collections.abc import Sequence
from functools import partial
from typing import Any

from edgewise.analysis.membership import grouped_by, is_similarity
from edgewise.contract.hooks import Plot
from edgewise.errors import EdgewiseError
from edgewise.output.plots.canvas import Size, function_of, options_of, plots_for, rendered
from edgewise.output.report.lead import Lead
from edgewise.runs.run import Run
from edgewise.runs.views import origin_of

_FEW_PAIRS, _MANY_PAIRS, _FEW_SECONDS = 1_000_000, 20_000_000, 3


def draw_plots(lead: Lead, modules: Sequence[Run], only_quick: bool) -> None:
    """Give a run's findings its pictures, and a reason for each plot that is absent."""
    run, plots = lead.run, plots_for(lead.run) if lead.run.record.pairs else []
    own = next((one for one in modules if (its := grouped_by(one)) and its.fingerprint == run.fingerprint), None)
    for plot in plots:
        if plot.in_report == "never" or (plot.name == "heatmap" and not (own or is_similarity(run))):
            continue
        if plot.in_report == "if quick" and only_quick and not _is_quick(run):
            name = ["--", run.name] if run.name.startswith("-") else [run.name]
            command = shlex.join(["edgewise", "plot", plot.name, *name, f"{plot.name}.png"])
            lead.omitted.append(f"{plot.name}: it reads every pair, which takes a while. Draw it with: {command}")
            continue
        pictures = lead.beside if plot is plots[0] and plot.scorers and (lead.tables or plot.per_edge) else lead.gallery
        for title, options in _for_each_edge(plot, lead) or [("", {"modules": own} if plot.name == "heatmap" else {})]:
            try:
                content, caption = rendered(partial(function_of(plot), run, **options), "svg", Size(dpi=150))
            except Exception as error:  # One plot, perhaps a stranger's, must not cost the whole page.
                reason = error if isinstance(error, EdgewiseError) else f"it failed ({type(error).__name__})."
                lead.omitted.append(f"{plot.name}: {reason}")
            else:
                file = "-".join([run.name, plot.name, *re.findall(r"\w+", title.partition("(")[0].lower())])
                svg = base64.b64encode(content).decode()
                pictures.append({"plot": plot, "title": title, "file": file, "svg": svg, "caption": caption})


def _for_each_edge(plot: Plot, lead: Lead) -> list[tuple[str, dict[str, Any]]]:
    """A plot of one edge is drawn for each edge that the findings single out: its title and options."""
    edges = lead.plotted if plot.per_edge else []
    keys = [key for key in lead.run.record.edges.keys if edges and key in options_of(plot)]
    return [(title, {"node": (one["source"], one["target"])} | {key: one[key] for key in keys}) for title, one in edges]


def _is_quick(run: Run) -> bool:
    """Whether going through every pair, stored or scored again, takes a second or two."""
    scan = origin_of(run)
    return scan.record.pairs <= (_MANY_PAIRS if scan.complete or scan.record.seconds <= _FEW_SECONDS else _FEW_PAIRS)
