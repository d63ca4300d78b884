"""Figures of screens, dose matrices and cohorts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from edgewise.plugin import EdgewiseError, counted, drawing, some, unknown
from edgewise.plugin.drawing import BLUE, GREY, INK, ORANGE, RED, SKY, colour_bar, plain
from edgewise_delta.agreement import classify, spreads
from edgewise_delta.commands import compared_rows, degree_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from edgewise import Run

_NAMED_HUBS = 6
_MOST_WRITTEN_CELLS = 64


def disagreement(
    run: Run, axes: Axes, *, first: str = "additive", second: str = "multiplicative", sds: PositiveFloat = 1.0
) -> str:
    rows, notes = compared_rows(run, first, second)
    y, x = np.asarray(rows[first]), np.asarray(rows[second])
    classes = classify(y, x, sds)
    names = ("neither", "both", "opposite signs", f"only {plain(first)}", f"only {plain(second)}")
    counts = np.bincount(classes, minlength=len(names))
    for code, (name, colour) in enumerate(zip(names, (GREY, INK, RED, ORANGE, SKY), strict=True)):
        at = classes == code
        drawing.points(axes, x[at], y[at], color=colour, markersize=2.5, label=f"{name} ({counts[code]:,})")
    for line, spread in zip((axes.axhline, axes.axvline), spreads(y, x), strict=True):
        for limit in (-sds * spread, sds * spread):
            line(limit, color=INK, linestyle=":", linewidth=0.7)
    axes.set(xlabel=f"{plain(second)} score", ylabel=f"{plain(first)} score")
    drawing.legend_above(axes, 3, markerscale=1.8, handlelength=1)
    called = int(counts[1:].sum())
    caption = (
        f"The two measures of {counted(len(rows), 'pair')}. A measure calls a pair beyond its dotted lines, {sds:g} "
        f"sd from 0. They disagree on {called - counts[1]:,} of the {called:,} pairs that either calls."
    )
    return " ".join([caption, *notes])


def hubs(
    run: Run,
    axes: Axes,
    *,
    first: str = "additive",
    second: str = "multiplicative",
    sds: PositiveFloat = 2.0,
    max_pvalue: PositiveFloat | None = None,
) -> str:
    genes = degree_table(run, first, second, sds, max_pvalue)
    notes, genes = genes.attrs["notes"], genes.sort_values("single_fitness", ascending=False)
    y, x = genes[f"degree_{first}"].to_numpy(), genes[f"degree_{second}"].to_numpy()
    top = 1.6 * max(x.max(), y.max(), 2)
    axes.plot((0, top), (0, top), ":", color=INK, linewidth=1)
    style = {"cmap": drawing.SEQUENTIAL, "linewidths": 0, "rasterized": len(x) > 500}
    colour_bar(axes, axes.scatter(x, y, 16, genes["single_fitness"], **style), "fitness of the single mutant")  # type: ignore[arg-type]
    ticks = [tick for tick in (0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10000) if tick <= top]
    axes.set_xscale("function", functions=(np.arcsinh, np.sinh))
    axes.set_yscale("function", functions=(np.arcsinh, np.sinh))
    axes.set(xticks=ticks, yticks=ticks, xlim=(-0.3, top), ylim=(-0.3, top))
    axes.set(xlabel=f"partners by the {plain(second)} score", ylabel=f"partners by the {plain(first)} score")
    named: list[np.ndarray] = []
    for at in np.argsort(-np.abs(y - x), kind="stable")[:_NAMED_HUBS]:
        place = np.arcsinh([x[at], y[at]]) / np.arcsinh(top)
        if x[at] != y[at] and all((np.abs(place - other) > (0.3, 0.04)).any() for other in named):
            named.append(place)
            offset, side = ((-4, 2), "right") if place[0] > 0.4 else ((4, 2), "left")
            name = plain(genes["gene"].iloc[at], 16)
            axes.annotate(name, (x[at], y[at]), offset, textcoords="offset points", ha=side, fontsize=7)
    return " ".join(["Each gene's degree under the two measures; on the dotted line they agree.", *notes])


def dose_surface(
    run: Run,
    axes: Axes,
    *,
    node: Sequence[str] = (),
    cell_line: str | None = None,
    block: str | None = None,
    value: Literal["delta", "bliss_excess", "viability"] = "delta",
) -> str:
    cells = _matrix(run, node, {"cell_line": cell_line, "block": block})
    surface = cells.pivot(index="dose_a", columns="dose_b", values=value).astype(float)
    values, about = surface.to_numpy(), cells.iloc[0]
    reach = np.fmax.reduce(np.abs(values), axis=None, initial=1e-9)
    colours, low = ("viridis_r", 0) if value == "viability" else (drawing.DIVERGING, -reach)
    image = axes.imshow(values, colours, vmin=low, vmax=reach, origin="lower", aspect="auto")
    axes.set_facecolor(GREY)
    labels = {"delta": "delta (positive is synergy)", "bliss_excess": "Bliss excess", "viability": "viability"}
    colour_bar(axes, image, labels[value])
    for (row, column), cell in np.ndenumerate(values) if values.size <= _MOST_WRITTEN_CELLS else ():
        colour = "white" if abs(cell) > 0.6 * reach else INK
        axes.text(column, row, f"{cell:.2f}" * bool(cell == cell), ha="center", va="center", color=colour, fontsize=7)
    for axis, side, doses in ((axes.yaxis, "a", surface.index), (axes.xaxis, "b", surface.columns)):
        axis.set_ticks(range(len(doses)), [f"{dose:.3g}" for dose in doses])
        unit = f" ({plain(about[f'unit_{side}'])})" if about.get(f"unit_{side}") else ""
        axis.set_label_text(f"dose of {plain(about[f'drug_{side}'])}{unit}")
    axes.tick_params(axis="x", labelrotation=45 if len(surface.columns) > 6 else 0)
    where = [f"{name.replace('_', ' ')} {about[name]}" for name in ("cell_line", "block") if about.get(name)]
    axes.set_title(plain(", ".join(where), 60))
    caption = f"{', '.join([f'{about.drug_a} with {about.drug_b}', *where])}: {labels[value]} at each pair of doses."
    return caption + " Grey cells have no value." * bool(np.isnan(values).any())


def _matrix(run: Run, node: Sequence[str], wanted: dict[str, str | None]) -> pd.DataFrame:
    """The cells of the pair's matrix with the largest mean delta, among those that are wanted."""
    whole, pair = run.unfiltered, drawing.chosen_pair(run, node)
    if "cells" in whole.record.tables:
        cells = whole.table("cells")
    else:
        cells = pd.concat(whole.with_ids(batch).to_pandas() for batch in whole.all_pairs())
        cells = cells.rename(columns={"source": "drug_a", "target": "drug_b", "score": "delta"})
    ends = cells["drug_a"].astype(str), cells["drug_b"].astype(str)
    cells = cells[((ends[0] == pair[0]) & (ends[1] == pair[1])) | ((ends[0] == pair[1]) & (ends[1] == pair[0]))]
    if cells.empty:
        raise EdgewiseError(f"The run {run.name} has no matrix of {some(pair)}. Name two drugs that were combined.")
    for name, value in wanted.items():
        known = list(cells[name].astype(str).unique()) if name in cells else []
        if value is not None and value not in known:
            raise unknown(f"{name} for {some(pair)} named", value, known)
        cells = cells if value is None else cells[cells[name].astype(str) == value]
    keys = ["drug_a", *(name for name in wanted if name in cells)]
    matrices = [matrix for _, matrix in cells.groupby(keys, observed=True, sort=False, dropna=False)]
    return max(matrices, key=lambda matrix: np.nan_to_num(abs(matrix["delta"].mean())))


def intervals(run: Run, axes: Axes, *, top: PositiveInt = 15) -> str:
    edges = run.with_ids(run.strongest(top)).to_pandas().dropna(subset="score")
    edges = edges[np.isfinite(edges["score"])]
    if edges.empty:
        raise EdgewiseError(f"The run {run.name} kept no edge with a score, so there is nothing to plot.")
    rows = -np.arange(len(edges))
    axes.axvline(0, color=INK, linestyle=":", linewidth=1)
    axes.plot(edges["score"], rows, "o", color=BLUE, markersize=4)
    if "low" in edges:
        limits = edges[["low", "high"]].to_numpy(np.float64)
        finite = np.append(limits[np.isfinite(limits)], [0, *edges["score"]])
        view = np.array([finite.min(), finite.max()]) + np.array([-0.05, 0.05]) * (np.ptp(finite) or 1)
        axes.hlines(rows, *limits.clip(*view).T, color=BLUE)
        axes.set_xlim(*view)
    labels = [
        " \N{MULTIPLICATION SIGN} ".join(
            plain(f"{edge[end]}: {edge[level]}" if pd.notna(edge.get(level)) else edge[end], 20)
            for end, level in (("source", "level_a"), ("target", "level_b"))
        )
        for edge in edges.to_dict("records")
    ]
    axes.set_yticks(rows, labels, fontsize=8)
    axes.set(xlabel=drawing.score_label(run), ylabel="exposures", ylim=(-len(rows), 1))
    bars = ", each with its confidence interval, which is not adjusted for multiple testing" * ("low" in edges)
    return f"The strongest {len(edges):,} of {counted(len(run), 'kept interaction')}{bars}."
