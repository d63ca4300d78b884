"""The distributions of any run's scores and degrees."""

from collections.abc import Iterator

import numpy as np

from edgewise.errors import EdgewiseError, counted
from edgewise.output.plots.drawing import BLUE, ORANGE, Axes, count_ticks, legend_above, plain, score_label
from edgewise.output.plots.findings import findings_of
from edgewise.runs.run import Run
from edgewise.runs.views import every_pair, numbers_in

_LINEAR_RANGE, _MOST_BARS = 200, 12


def scores(run: Run, axes: Axes, *, column: str = "score", all_pairs: bool = False) -> str:
    def values() -> Iterator[np.ndarray]:
        batches = every_pair(run, [column]) if all_pairs else run.batches([column])
        return (found[np.isfinite(found)] for found in (numbers_in(run, batch, column) for batch in batches))

    if column == "score" and not run.record.edges.weighted:
        raise EdgewiseError(f"The edges of {run.name} are only listed, and have no scores to plot.")
    parts = [(len(found), found.min(), found.max()) for found in values() if len(found)]
    if not parts:
        raise EdgewiseError(f"The run {run.name} has no edge with a value of {column}, so there is nothing to plot.")
    sizes, lows, highs = zip(*parts, strict=True)
    count, low, high = sum(sizes), min(lows), max(highs)
    if high - low <= 1e-9 * abs(high):
        low, high = low - 0.05 * (abs(low) or 1), high + 0.05 * (abs(high) or 1)
    bins = int(np.clip(2 * count ** (1 / 3), 11, 60))
    heights = np.sum([np.histogram(found, bins, (low, high))[0] for found in values()], axis=0)
    axes.stairs(heights, np.linspace(low, high, bins + 1), fill=True, color=BLUE)
    logarithmic = heights.max() > _LINEAR_RANGE * heights[heights > 0].min()
    if logarithmic:
        axes.set_yscale("log")
        axes.set_ylim(bottom=0.7)
        count_ticks(axes.yaxis)
    else:
        axes.locator_params(axis="y", integer=True)
        axes.yaxis.set_major_formatter("{x:,.0f}")
    noun = "pair" if all_pairs else "edge"
    axes.set_xlabel(score_label(run) if column == "score" else plain(column))
    axes.set_ylabel(f"{noun}s (log scale)" if logarithmic else f"{noun}s")
    total = run.unfiltered.record.pairs if all_pairs else len(run)
    which = counted(total, "tested pair") if all_pairs else f"{counted(total, 'kept edge')} ({run.record.rule})"
    return f"The {column} of the {which}." + (f" Not shown: {total - count:,} with no value." if count < total else "")


def degrees(run: Run, axes: Axes) -> str:
    found = findings_of(run)
    which = f" with {found.criterion}" if found.criterion else ""
    if not found.count:
        raise EdgewiseError(f"The run {run.name} has no edge{which} to count.")
    series = {"outgoing": found.out_degrees, "incoming": found.in_degrees} if run.directed else {"": found.degrees}
    highest, width = int(np.max([*series.values()], initial=3)), 0.8 / len(series)
    for at, (name, degree) in enumerate(series.items()):
        (values, nodes), colour = np.unique(degree[degree > 0], return_counts=True), (BLUE, ORANGE)[at]
        if highest <= _MOST_BARS:
            axes.bar(values - 0.4 + (at + 0.5) * width, nodes, width, color=colour, label=name)
        else:
            size = 4 if len(values) < 60 else 0
            axes.step(values, np.cumsum(nodes[::-1])[::-1], color=colour, label=name, marker="os"[at], markersize=size)
    if highest <= _MOST_BARS:
        axes.set(xlabel="degree", ylabel="nodes", xticks=range(1, highest + 1), xlim=(0.4, highest + 0.6))
        axes.locator_params(axis="y", integer=True)
    else:
        axes.set(xscale="log", yscale="log", xlabel="degree (log scale)", ylabel="nodes with at least this degree")
        axes.set(xlim=(0.8, None), ylim=(0.8, None))
        count_ticks(axes.xaxis)
        count_ticks(axes.yaxis)
    if run.directed:
        legend_above(axes)
    linked = f"Of {counted(len(found.degrees), 'node')}, {np.count_nonzero(found.degrees):,} have at least one."
    return f"Degrees by the {counted(found.count, 'edge')}{which}. {linked}"
