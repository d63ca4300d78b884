"""The figures behind `compare` and `evaluate`."""

from typing import Any

import numpy as np

from edgewise.analysis.compare import listed_and_others
from edgewise.analysis.evaluate import judge
from edgewise.analysis.matching import file_facts
from edgewise.contract.context import Context
from edgewise.errors import EdgewiseError, counted
from edgewise.output.plots.drawing import BLUE, COLOURS, GREY, INK, ORANGE, Axes, legend_above, plain, score_label
from edgewise.runs.run import Run


def densities(run: Run, axes: Axes, *, other: Run, other_threshold: float | None = None) -> str:
    context, name = Context(), file_facts(other)["name"]
    groups = [scores[np.isfinite(scores)] for scores in listed_and_others(run, other, context, other_threshold)]
    if not all(map(len, groups)):
        raise EdgewiseError(f"{name} lists none, or all, of the pairs that {run.name} scored. Give another --other.")
    limits = min(map(np.min, groups)), max(map(np.max, groups))
    bins = int(np.clip(3 * len(groups[0]) ** (1 / 3), 10, 60))
    for scores, label, colour in zip(groups, (f"in {plain(name)}", "other pairs"), (ORANGE, BLUE), strict=True):
        heights, edges = np.histogram(scores, bins, limits, density=True)
        axes.stairs(heights, edges, fill=True, color=colour, alpha=0.25)
        axes.stairs(heights, edges, color=colour, linewidth=1.5, label=f"{label} ({len(scores):,})")
        axes.axvline(float(np.median(scores)), color=colour, linestyle="--", linewidth=1)
    axes.set(xlabel=f"size of {score_label(run)}" if run.record.edges.magnitude else score_label(run), ylabel="density")
    legend_above(axes)
    caption = (
        f"The scores of the {counted(len(groups[0]), 'pair')} in {name} and of {len(groups[1]):,} other pairs. "
        f"The dashed lines are their medians, {np.median(groups[0]):.3g} and {np.median(groups[1]):.3g}."
    )
    return " ".join([caption, *context.notes])


def roc(
    run: Run,
    axes: Axes,
    *,
    truth: Run,
    column: str | None = None,
    groups: bool | None = None,
    directed: bool | None = None,
    unlisted: bool = False,
) -> str:
    return _curve(run, axes, "auroc", truth, column, groups=groups, directed=directed, unlisted=unlisted)


def precision_recall(
    run: Run,
    axes: Axes,
    *,
    truth: Run,
    column: str | None = None,
    groups: bool | None = None,
    directed: bool | None = None,
    unlisted: bool = False,
) -> str:
    return _curve(run, axes, "aupr", truth, column, groups=groups, directed=directed, unlisted=unlisted)


def _curve(run: Run, axes: Axes, measure: str, truth: Run, column: str | None, **options: Any) -> str:
    """Several runs may be drawn on the same axes, each in its own colour and dashes."""
    verdict = judge(run, truth, column=column, **options)
    if measure == "auroc":
        (x, y), chance = verdict.ranking.roc_curve(), [0.0, 1.0]
        axes.set(xlabel="false positive rate", ylabel="true positive rate", aspect="equal")
    else:
        (recall, precision), chance = verdict.ranking.precision_recall_curve(), [verdict.ranking.prevalence] * 2
        x, y = np.append(0, recall).repeat(2)[1:-1], precision.repeat(2)
        axes.set(xlabel="recall", ylabel="precision")
    row = verdict.table().set_index("measure").loc[measure]
    value, earlier = f"{measure.upper()} {row['value']:.3g}", sum(line.get_gid() == "curve" for line in axes.lines)
    label = f"{value}: {plain(file_facts(run)['name'])}" + (f", by {plain(column)}" if column else "")
    axes.plot(x, y, ("-", "--", "-.")[earlier % 3], color=COLOURS[earlier % len(COLOURS)], label=label, gid="curve")
    axes.plot([0, 1], chance, ":", color=GREY if earlier else INK, linewidth=1, label="" if earlier else "chance")
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    legend_above(axes, 1)
    interval = f"95% interval {row['low']:.3g} to {row['high']:.3g}; " if np.isfinite(row["low"]) else ""
    caption = (
        f"Judged{' on held-out pairs' if verdict.held_out else ''} by {file_facts(truth)['name']}, with "
        f"{row['positives']:,} true pairs among {row['pairs']:,}: {value} ({interval}chance {row['chance']:.3g})."
    )
    return " ".join([caption, *verdict.notes])
