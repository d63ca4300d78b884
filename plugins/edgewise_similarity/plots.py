"""Whether an index merely follows the nodes' degrees."""

import numpy as np
from matplotlib.axes import Axes

from edgewise import Run
from edgewise.plugin import EdgewiseError, counted
from edgewise.plugin.drawing import BLUE, SKY, count_ticks, legend_above, score_label

_MOST_BANDS = 14


def degree_bias(run: Run, axes: Axes) -> str:
    profiles = run.unfiltered.table("profiles")
    if "degree" not in profiles:
        raise EdgewiseError(f"The profiles of {run.name} are measurements and not sets of partners, with no degree.")
    degree, best = profiles["degree"].to_numpy(), np.full(len(profiles), -np.inf)
    for batch in run.batches(["source", "target", "score"]):
        scores = np.fmax(np.asarray(batch["score"]), -np.inf)
        for end in ("source", "target"):
            np.maximum.at(best, np.asarray(batch[end]), scores)
    shown = np.isfinite(best) & (degree > 0)
    if not shown.any():
        raise EdgewiseError(f"The run {run.name} kept no edge with a score, so there is nothing to plot.")
    degree, best = degree[shown], best[shown]
    band = np.digitize(degree, np.geomspace(degree.min(), degree.max() + 1, _MOST_BANDS + 1))
    bands = [band == one for one in np.unique(band)]
    middles = [np.median(degree[members]) for members in bands]
    low, median, high = np.transpose([np.quantile(best[members], (0.1, 0.5, 0.9)) for members in bands])
    axes.fill_between(middles, low, high, color=SKY, alpha=0.35, linewidth=0, label="middle 80% of nodes")
    axes.plot(middles, median, "o-", color=BLUE, markersize=4, label="median")
    axes.set(xscale="log", xlabel="partners in the node's profile (log scale)")
    axes.set_ylabel(f"the node's best score\n({score_label(run)})")
    count_ticks(axes.xaxis)
    legend_above(axes)
    return (
        f"The best kept score of each of {counted(len(best), 'node')}, by its number of partners. "
        "A slope means that one threshold favours nodes with few partners, or with many."
    )
