"""A run's scores as a clustered matrix, with its modules marked."""

from typing import Any

import numpy as np
from pydantic import PositiveInt

from edgewise.analysis import clustering
from edgewise.analysis.coexpression import signed_column
from edgewise.analysis.membership import grouped_by, modules_of
from edgewise.analysis.modules import tree_of
from edgewise.analysis.square import filled_square, only_kept_pairs
from edgewise.contract.context import Context
from edgewise.errors import EdgewiseError, counted
from edgewise.output.plots.drawing import COLOURS, DIVERGING, INK, SEQUENTIAL, Axes, colour_bar, plain, score_label
from edgewise.output.plots.findings import findings_of
from edgewise.runs.run import Run

_MOST_NAMED = 40
_NUMBERED_SHARE = 0.04


def heatmap(
    run: Run,
    axes: Axes,
    *,
    modules: Run | None = None,
    top: PositiveInt = 300,
    count: PositiveInt | None = None,
    linkage: clustering.Linkage = "average",
) -> str:
    from scipy.cluster.hierarchy import leaves_list

    if network := grouped_by(run):
        run, modules = network, run
    nodes = sorted(run.nodes if len(run.nodes) <= top else (run.nodes[at] for at in findings_of(run).busiest(top)))
    if len(nodes) < max(2, count or 0):
        raise EdgewiseError(f"The heatmap of {run.name} would have {counted(len(nodes), 'node')}, which is too few.")
    context = Context()
    context.require_memory(32 * len(nodes) ** 2, f"A heatmap of {len(nodes):,} nodes", "Lower its option top.")
    values, missing = filled_square(run, nodes, or_kept=True)
    tree = tree_of(run, values.copy(), linkage, context)
    if modules is None:
        numbers = clustering.numbered(clustering.cut(tree, count or clustering.usual_count(tree)[0]))
    elif not (numbers := modules_of(nodes, modules)).any():
        raise EdgewiseError(f"The modules of {modules.name} hold none of these nodes. Give modules of {run.name}.")
    order = leaves_list(tree)
    if modules is not None:
        order = order[np.argsort(np.where(numbers, numbers, numbers.max() + 1)[order], kind="stable")]

    apart = values[~np.eye(len(nodes), dtype=bool)]
    low, high = apart.min(), np.abs(apart).max() or 1
    if signed := signed_column(run):
        low = -high
    if lost := only_kept_pairs(run) and bool(missing):
        values[values == 0] = np.nan
    colours = {"cmap": DIVERGING, "vmin": -high} if low < 0 else {"cmap": SEQUENTIAL, "vmin": 0}
    image = axes.imshow(values[np.ix_(order, order)], vmax=high, interpolation="nearest", **colours)
    label = f"size of {score_label(run)}" if run.record.edges.magnitude and not signed else score_label(run)
    colour_bar(axes, image, signed if signed == "correlation" else label)
    _mark_modules(axes, numbers[order], INK if low < 0 else "white")
    labels = [plain(nodes[at], 18) for at in order] if len(nodes) <= _MOST_NAMED else []
    axes.set(xticks=range(len(labels)), yticks=range(len(labels)), xticklabels=labels, yticklabels=labels)
    axes.set(xlabel="nodes, in clustered order", ylabel="nodes", frame_on=False)
    axes.tick_params(length=0, labelsize=8 if len(labels) <= 20 else 5.5)
    axes.tick_params("x", labelrotation=90)

    which = f"the {top:,} best-connected of {len(run.nodes):,}" if top < len(run.nodes) else f"all {len(nodes):,}"
    caption = (
        f"The {'correlations' if signed else 'scores'} of {which} nodes{'' if lost else ', kept or not'}, ordered by "
        f"{linkage} linkage. The numbered bars are modules, "
        + (f"from the run {modules.name}." if modules else "cut from that tree.")
    )
    if run.directed and not signed:
        caption += " A pair shows the higher of its two directions."
    if lost:
        return f"{caption} Blank: {counted(missing, 'pair')} that the run did not keep; `edgewise rerun` scores them."
    return f"{caption} Shown as 0: {counted(missing, 'pair')} with no score." if missing else caption


def _mark_modules(axes: Axes, numbers: np.ndarray, outline: str) -> None:
    from matplotlib.patches import Rectangle

    size, starts = len(numbers), np.flatnonzero(np.diff(numbers, prepend=-1))
    above: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
    for start, width in zip(starts.tolist(), np.diff(starts, append=size).tolist(), strict=True):
        if number := int(numbers[start]):
            colour = COLOURS[(number - 1) % len(COLOURS)]
            axes.add_patch(Rectangle((start - 0.5, 1.01), width, 0.03, fc=colour, ec="white", lw=0.4, **above))
            axes.add_patch(Rectangle((start - 0.5, start - 0.5), width, width, fill=False, ec=outline, lw=0.6))
            if width >= _NUMBERED_SHARE * size:
                axes.text(start - 0.5 + width / 2, 1.05, str(number), ha="center", va="bottom", fontsize=7, **above)
