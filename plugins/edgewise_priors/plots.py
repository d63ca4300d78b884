"""Whether the posterior can be believed, and how far the data moved it from the prior."""

from typing import TYPE_CHECKING

import numpy as np

from edgewise import Run
from edgewise.plugin import EdgewiseError, counted
from edgewise.plugin.drawing import BLUE, GREEN, GREY, INK, ORANGE, PINK, SKY, legend_above, points
from edgewise_priors.decision import LABELS
from edgewise_priors.evidence import logit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TICKS = (1e-6, 1e-4, 0.01, 0.1, 0.5, 0.9, 0.99, 0.9999)
_LOWEST, _HIGHEST = 1e-7, 0.99999
_Z = 1.959964


def reliability(run: Run, axes: "Axes") -> str:
    if "reliability" not in run.unfiltered.record.tables:
        raise EdgewiseError(f"The run {run.name} has no held-out pairs to check. Score it with --reference.")
    table = run.unfiltered.table("reliability")
    pairs, stated, realised = (table[name].to_numpy(np.float64) for name in ("pairs", "stated", "realised"))
    pull = _Z**2 / pairs  # Wilson's interval
    centre, reach = realised + pull / 2, np.sqrt(pull * realised * (1 - realised) + pull**2 / 4)
    errors = np.abs(np.array([centre - reach, centre + reach]) / (1 + pull) - realised)
    axes.plot((0, 1), (0, 1), ":", color=INK, linewidth=1, label="perfectly calibrated")
    axes.errorbar(stated, realised, errors, fmt="o-", color=BLUE, markersize=4, capsize=2, label="held-out pairs")
    for count, x, y, low in zip(pairs, stated, realised, realised - errors[0], strict=True):
        place, offset = ((x, y), (7, -4)) if 0.01 < x < 0.1 else ((x, low), (0, -11))
        side = "left" if x > 0.01 else "center"
        axes.annotate(f"{count:,.0f}", place, offset, textcoords="offset points", ha=side, fontsize=7)
    axes.set(xlim=(-0.07, 1.1), ylim=(-0.08, 1.06))
    axes.set(xlabel="stated posterior probability", ylabel="share that the reference confirms")
    legend_above(axes)
    return (
        f"{counted(int(pairs.sum()), 'pair')} of the reference, each scored by a fit to its other half, in bands of "
        "posterior probability. Numbers count the pairs; bars are 95% intervals that take them to be independent."
    )


def prior_posterior(run: Run, axes: "Axes") -> str:
    if not len(run):
        raise EdgewiseError(f"The run {run.name} kept no edge, so there is nothing to plot.")
    edges = run.edges(["prior", "log_odds", "label"]).to_pandas()
    limits = logit(np.array([_LOWEST, _HIGHEST]))
    prior = logit(edges["prior"].to_numpy().clip(_LOWEST, _HIGHEST))
    posterior = edges["log_odds"].to_numpy().clip(*limits)
    for label, colour in zip(LABELS, (GREY, ORANGE, PINK, BLUE, SKY, GREEN), strict=True):
        if (at := (edges["label"] == label).to_numpy()).any():
            legend = f"{label} ({at.sum():,})"
            points(axes, prior[at], posterior[at], color=colour, markersize=3, alpha=0.7, label=legend)
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    axes.plot(limits, limits, ":", color=INK, linewidth=1, label="unmoved by the data")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(logit(np.array(_TICKS)), [np.format_float_positional(tick) for tick in _TICKS])
    axes.set(xlim=(left - 1, right + 1), ylim=(bottom - 1, top + 1))
    axes.set(xlabel="prior probability (log-odds scale)", ylabel="posterior probability (log-odds scale)")
    legend_above(axes, markerscale=1.8)
    beyond = int(np.count_nonzero(np.isin(posterior, limits)))
    return (
        f"The {counted(len(edges), 'kept pair')} before and after the data. Above the dotted line a pair has gained. "
        '"Supported" pairs are those whose prior the database raises.'
    ) + f" Drawn at the edge of the scale: {beyond:,} that lie beyond it." * bool(beyond)
