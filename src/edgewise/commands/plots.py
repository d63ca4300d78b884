"""The plot commands. The figures themselves arrive through the hook `edgewise_plots`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_type_hints

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from edgewise.contract.hooks import Plot
from edgewise.contract.reading import Reading
from edgewise.contract.registry import registry
from edgewise.data.ids import cell_text
from edgewise.errors import EdgewiseError, flag, unknown
from edgewise.output.destination import check_writable, output_file
from edgewise.output.plots.canvas import FORMATS, Size, drawn, function_of, options_of, plots_for, rendered
from edgewise.runs.on_disk import OnDisk
from edgewise.runs.run import Run
from edgewise.workspace.base import BaseWorkspace

_FLAGS = ("node", "truth", "other", "modules")


def plot(
    workspace: BaseWorkspace,
    kind: str,
    run: Any,
    file: Any,
    *,
    node: list[Any] | None = None,
    truth: Any | None = None,
    other: Any | None = None,
    modules: Any | None = None,
    param: list[str] | None = None,
    width: float = Size().width,
    height: float = Size().height,
    dpi: int = Size().dpi,
    **reading: Any,
) -> str:
    """Draw a figure of a run, and give its caption. In Python, `run.plot(kind)` gives Matplotlib axes instead.

    Parameters
    ----------
    kind
        Which figure. `edgewise plots RUN` lists them, with their options.
    run
        A run or a network file.
    file
        The file to write: .png, .svg or .pdf.
    node
        The node to show; give it twice for a pair (default: the strongest).
    truth
        For roc and precision-recall: the gold standard, as for `evaluate`.
    other
        For densities: the listed pairs, as for `compare`.
    modules
        For heatmap: a run of `modules` (default: cut the heatmap's own tree).
    param
        Another option of the figure, as KEY=VALUE (may be repeated). In Python, a dict will do.
    width
        In inches.
    height
        In inches.
    dpi
        Dots per inch, for a PNG file and for the dense layers of the others.

    Returns
    -------
    str
        The figure's caption.

    Examples
    --------
    >>> import pandas as pd, edgewise as ew
    >>> run = ew.import_(pd.DataFrame({"source": ["A", "B"], "target": ["B", "C"]}))
    >>> ew.plot("degrees", run, "degrees.svg")
    'Degrees by the 2 edges. Of 3 nodes, 3 have at least one.'
    """
    path, size = Path(file).expanduser(), Size.checked(width=width, height=height, dpi=dpi)
    check_writable(path, [run, truth, other, modules])
    format = path.suffix.lower().removeprefix(".")
    if format not in FORMATS or path.is_dir():
        raise EdgewiseError(f"Cannot tell which format to draw {file} in. End the file's name in .png, .svg or .pdf.")
    texts = [param] if isinstance(param, str) else param or []
    options = dict(param) if isinstance(param, Mapping) else dict(map(_key_and_value, texts))
    flags = {name: one for name, one in zip(_FLAGS, (node, truth, other, modules), strict=True) if one is not None}
    content, caption = rendered(_drawing(workspace, _named(kind), run, flags | options, reading), format, size)
    with output_file(path, workspace._folder) as draft:
        draft.write_bytes(content)
    workspace.progress.say(f"Wrote {file}.")
    return caption


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise EdgewiseError(f"--param {text}: write KEY=VALUE.")
    return key.replace("-", "_"), value


def plots(workspace: BaseWorkspace, run: Any | None = None) -> pd.DataFrame:
    """List the figures that `plot` can draw.

    Parameters
    ----------
    run
        List only those that suit this run.

    Returns
    -------
    pandas.DataFrame
        A row for each figure: its name, what it shows, its options and the scorers whose runs it draws.

    Examples
    --------
    >>> import edgewise as ew
    >>> ew.plots().set_index("plot").loc["scores", "options"]
    'column, all_pairs'
    """
    found = registry().plots.values() if run is None else plots_for(workspace.run(run))
    rows = [(one.name, one.summary, ", ".join(options_of(one)), ", ".join(one.scorers) or "any") for one in found]
    return pd.DataFrame(rows, columns=["plot", "shows", "options", "scorers"])


def on_axes(run: Run, kind: str, axes: Any, options: Mapping[str, Any]) -> Any:
    """For `Run.plot`, whose keywords may be the plot's own or options for reading files."""
    workspace = BaseWorkspace(run._contents.store.path if isinstance(run._contents, OnDisk) else None)
    plot, own = _named(kind), dict(options)
    reading = {name: own.pop(name) for name in options if name in Reading.model_fields and name not in options_of(plot)}
    return drawn(_drawing(workspace, plot, run, own, reading), axes)


def _named(kind: str) -> Plot:
    if kind not in registry().plots:
        raise unknown("plot", kind, registry().plots)
    return registry().plots[kind]


def _drawing(workspace: BaseWorkspace, plot: Plot, run: Any, options: dict, reading: dict) -> Callable[[Any], str]:
    """The options for reading files apply to the plot's own networks if it has any, and otherwise to `run`."""
    kind, function, how = plot.name, function_of(plot), Reading.checked(**reading)
    declared = dict(list(inspect.signature(function).parameters.items())[2:])
    for name in options:
        if name not in declared:
            raise unknown(f"option of the plot {kind} named", name, declared)
    for name, option in declared.items():
        if option.default is option.empty and name not in options:
            raise EdgewiseError(f"The plot {kind} needs {flag(name) if name in _FLAGS else f'--param {name}=VALUE'}.")
    hints = get_type_hints(function, localns={"Run": Run, "Axes": Any}, include_extras=True)
    networks = [name for name in options if hints.get(name) in (Run, Run | None)]
    if not isinstance(run, Run) or (reading and not networks):
        run = workspace.network(run, how.only(["sheet", "keep_dates"]) if networks else how)
    if plot not in plots_for(run):
        raise EdgewiseError(
            f"The plot {kind} is for runs of {', '.join(plot.scorers)}, and {run.name} is a run of "
            f"{run.unfiltered.record.scorer}. Choose from: {', '.join(one.name for one in plots_for(run))}."
        )
    values = {
        name: workspace.network(value, how) if name in networks else _checked(name, value, hints.get(name, Any))
        for name, value in options.items()
        if value is not None
    }
    return lambda axes: function(run, axes, **values)


def _checked(name: str, value: Any, hint: Any) -> Any:
    if hint == Sequence[str]:
        return [cell_text(one) for one in (value if isinstance(value, list | tuple) else [value])]
    choices = [one for part in (hint, *get_args(hint)) for one in get_args(part) if type(one) is int]
    value = next((one for one in choices if str(one) == value), value)  # Pydantic reads no text as a literal number.
    try:
        return TypeAdapter(hint).validate_python(value)
    except ValidationError as error:
        raise EdgewiseError(f"The plot's option {name}={value}: {error.errors()[0]['msg']}.") from None
