"""The plots that suit a run, and the figure that each is drawn on."""

import ast
import inspect
import io
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from pydantic import Field

from edgewise.contract.hooks import Plot
from edgewise.contract.parameters import Parameters
from edgewise.contract.registry import registry
from edgewise.errors import PluginError
from edgewise.lazy import resolve
from edgewise.output.plots.drawing import Axes
from edgewise.runs.run import Run

FORMATS: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
"""With the metadata that makes the same figure the same file."""

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "text.usetex": False,
    "svg.fonttype": "none",  # Journals ask for text that can be edited.
    "pdf.fonttype": 42,
    "svg.hashsalt": "edgewise",
}


class Size(Parameters):
    width: float = Field(default=5.2, ge=2, le=30)
    height: float = Field(default=4.0, ge=2, le=30)
    dpi: int = Field(default=300, ge=50, le=600)


def plots_for(run: Run) -> list[Plot]:
    """The scorer's own plots, and then those of any run."""
    plots, scorer = registry().plots.values(), run.unfiltered.record.scorer
    return [one for one in plots if scorer in one.scorers] + [one for one in plots if not one.scorers]


def function_of(plot: Plot) -> Callable[..., str]:
    try:
        return resolve(plot.function)
    except Exception as error:
        raise PluginError(f"The plot {plot.name} ({plot.function}) cannot be used: {error}") from error


def options_of(plot: Plot) -> list[str]:
    """Their names are read from the source if it is at hand, since importing a plot may load its scorer's kernels."""
    with suppress(AttributeError, ImportError, OSError, SyntaxError, TypeError):
        module, _, name = plot.function.partition(":")
        for node in ast.parse(find_spec(module).loader.get_source(module)).body:  # type: ignore[union-attr]
            if isinstance(node, ast.FunctionDef) and node.name == name:
                return [one.arg for one in node.args.posonlyargs + node.args.args + node.args.kwonlyargs][2:]
    return list(inspect.signature(function_of(plot)).parameters)[2:]


def drawn(drawing: Callable[[Axes], str], axes: Axes | None) -> Axes:
    """On the caller's axes in the caller's style, or else on a new figure of pyplot's. The caption is their label."""
    if axes is not None:
        axes.set_label(drawing(axes))
        return axes
    from matplotlib import pyplot

    with pyplot.rc_context(_STYLE):
        figure, new = pyplot.subplots(figsize=(Size().width, Size().height), layout="constrained")
        try:
            return drawn(drawing, new)
        except BaseException:
            pyplot.close(figure)
            raise


def rendered(drawing: Callable[[Axes], str], format: str, size: Size) -> tuple[bytes, str]:
    """The file's content and the caption. It leaves pyplot alone, so it needs no display."""
    from matplotlib import figure, rc_context

    with rc_context(_STYLE), warnings.catch_warnings():
        if format == "svg":  # Its reader supplies the font.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas, content = figure.Figure(figsize=(size.width, size.height), layout="constrained"), io.BytesIO()
        caption = drawing(canvas.add_subplot())
        canvas.savefig(content, format=format, dpi=size.dpi, metadata=FORMATS[format])
    return content.getvalue(), caption
