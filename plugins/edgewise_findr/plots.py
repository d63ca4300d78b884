"""The plots `mixture`, of one source's test statistics and their fit, and `loci`, of the largest loci."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import PositiveInt

from edgewise.plugin import Context, EdgewiseError, Prepared, Reading, counted, some
from edgewise.plugin.drawing import BLUE, GREY, INK, ORANGE, RED, chosen_pair, count_ticks, legend_above, plain
from edgewise_findr import study
from edgewise_findr.causal.locus_links import with_loci
from edgewise_findr.causal.mediators import LIKELY, NONE, UNDECIDED
from edgewise_findr.likelihood import CERTAIN, CORRELATION, LINKAGE, MEDIATION, PLEIOTROPY, RELEVANCE
from edgewise_findr.posterior import Mixture
from edgewise_findr.rows import Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from edgewise import Run

_NAMES = {CORRELATION: "correlation", LINKAGE: "linkage", MEDIATION: "mediation", RELEVANCE: "relevance"}
_NAMES[PLEIOTROPY] = "pleiotropy"
_TESTS = {"coexpression": (CORRELATION,), "association": (LINKAGE,), "causal": tuple(_NAMES)[1:]}
_SURE = 0.9


def mixture(run: Run, axes: Axes, *, node: Sequence[str] = (), test: Literal[0, 2, 3, 4, 5] | None = None) -> str:
    scorer = run.unfiltered.record.scorer
    chosen = _TESTS[scorer][0] if test is None else test
    if chosen not in _TESTS[scorer]:
        raise EdgewiseError(f"The scorer {scorer} has no test {test}. Choose from: {some(_TESTS[scorer])}.")
    source, rows = _rows_of(run, node)
    posteriors, shares = rows.posteriors(chosen, np.arange(1)), rows.shares(chosen)[0]
    shares = shares[(shares > 0) & (shares < CERTAIN)]
    if len(shares) < 2:
        raise EdgewiseError(f"{source} has fewer than two targets that can be tested. Name another --node.")
    curve = posteriors.curve(0)
    null_share = getattr(curve, "null_share", 1 - float(curve(shares).mean()))

    ratios = -0.5 * np.log1p(-shares)
    # Equal steps of the root show the bulk near 0 and the far tail together.
    edges = np.linspace(0, np.sqrt(ratios.max()) * 1.001, int(np.clip(len(shares) ** 0.5 * 1.3, 8, 60)) + 1) ** 2
    middles = ((np.sqrt(edges[:-1]) + np.sqrt(edges[1:])) / 2) ** 2
    observed, posterior = np.histogram(ratios, edges)[0], curve(-np.expm1(-2 * middles))
    null = len(shares) * null_share * -np.diff(np.exp(posteriors.null[0].log_tail(-np.expm1(-2 * edges))))
    axes.stairs(observed, edges, fill=True, color=GREY, label="observed")
    axes.plot(middles, null, "--", color=INK, label=f"null ({null_share:.1%} of targets)")
    # Only the moments model the alternative. Otherwise the posterior implies the mixture, until it nears 1.
    if isinstance(curve, Mixture):
        from scipy.special import betainc

        alternative = np.diff(betainc(curve.a / 2, curve.b / 2, -np.expm1(-2 * edges)))
        fitted, remark = null + len(shares) * (1 - null_share) * alternative, ""
    else:
        fitted = null / np.where(posterior < _SURE, 1 - posterior, np.nan)
        remark = f" The mixture is the one that the probability implies, drawn up to {_SURE}."
    axes.plot(middles, fitted, color=BLUE, label="fitted mixture")
    axes.set_xscale("function", functions=(lambda x: np.sqrt(np.abs(x)), np.square))
    ticks = [float(f"{edges[-1] * share**2:.1g}") for share in (0, 0.2, 0.4, 0.6, 0.82)]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(yscale="log", xlim=(0, edges[-1]), ylim=(0.5, 1.6 * observed.max()), ylabel="targets (log scale)")
    axes.set_xlabel(f"log-likelihood ratio per sample (root scale)\n{_NAMES[chosen]} test of {plain(source)}")
    count_ticks(axes.yaxis)
    right = axes.twinx()
    right.plot(middles, posterior, color=RED, linewidth=1.2)
    right.set(ylim=(0, 1.02), ylabel="probability of the alternative")
    right.spines[["right"]].set(visible=True, color=RED)
    axes.plot([], [], color=RED, linewidth=1.2, label="probability (right axis)")
    legend_above(axes)
    return (
        f"The {_NAMES[chosen]} test (test {chosen}) of {source} on {counted(len(shares), 'target')}, fitted by the "
        f"method {rows.method}. The bulk should follow the dashed null; targets beyond it get a high probability."
        + remark
    )


def _rows_of(run: Run, node: Sequence[str]) -> tuple[str, Rows]:
    """A source's fit depends on no other source, so the scorer is prepared for this one alone."""
    sources = run.node_table["id"].filter(run.node_table["is_source"]).to_pylist()
    if node and (len(node) > 1 or node[0] not in sources):
        raise EdgewiseError(f"--node {some(node)}: name one source of {run.name}, such as {some(sources, 3)}.")
    source, scan = (node or (chosen_pair(run, ()) if len(run) else sources))[0], run.unfiltered
    scorer, inputs, given = scan.scorer(), scan.inputs(), dict(scan.record.parameters)
    inputs["sources"] = study.SOURCES.read([source], Reading(), None)
    if scorer.name == "coexpression":
        given["combination"] = "none"
    prepared = Prepared.of(scorer, inputs, scorer.parameters.checked(**given), Context())
    return source, prepared.plan.state.rows(slice(0, 1))


def loci(run: Run, axes: Axes, *, top: PositiveInt = 15) -> str:
    genes = with_loci(run).table("loci")
    every = genes[genes["rank"] == 1]
    if every.empty:
        raise EdgewiseError(f"No locus of {run.name} has linked targets.")
    shown = every.head(top).reset_index(drop=True)
    names = shown["symbol"].fillna(shown["source"]) if "symbol" in shown else shown["source"]
    for verdict, colour in (LIKELY, BLUE), (NONE, ORANGE), (UNDECIDED, GREY):
        if len(own := shown[shown["verdict"] == verdict]):
            bars = axes.barh(own.index, own["linked_targets"], color=colour, label=verdict)
            if verdict == LIKELY:
                axes.bar_label(bars, [plain(name) for name in names[own.index]], padding=3)
    labels = [plain(name) for name in shown["locus"]]
    for row, locus in shown.dropna(subset="position").iterrows() if "position" in shown else ():
        labels[row] += f" ({plain(locus['chromosome'])}: {locus['position'] / 1000:,.0f} kb)"
    axes.set_yticks(shown.index, labels)
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlim=(0, 1.2 * shown["linked_targets"].max()), xlabel="linked targets")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    legend_above(axes, 3)
    return (
        f"The {len(shown):,} of {counted(len(every), 'lead variant')} with the most targets in trans. A named gene "
        "probably carries its locus's effect. With no measured gene, the cause was not measured or does not act "
        "through its level of expression, and the locus's genes are bystanders."
    )
