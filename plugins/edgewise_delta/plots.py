"""Figures of screens, dose matrices and cohorts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from edgewise import Run
from edgewise.plugin import EdgewiseError, counted, drawing, some
from edgewise.plugin.drawing import BLUE, GREY, INK, ORANGE, RED, SKY, colour_bar, plain
from edgewise_delta.commands import classify, compared_rows, degree_table
from edgewise_delta.common import refuse_unknown
from edgewise_delta.dose.measures import COLUMNS, NAMES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED_HUBS, _COUNTED_DOTS = 6, 6
_FDR, _MOST_PASSED_OVER = 0.05, 1000
_MOST_WRITTEN_CELLS = 64
_KEYS = ("cell_line", "condition", "block")
_SURFACES = {column: f"{NAMES[name]} excess" for name, column in COLUMNS.items()}
_SURFACES |= {"delta": "delta (positive is synergy)", "viability": "viability"}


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
    for limit in (-sds, sds):
        axes.axhline(limit * y.std(ddof=1), color=INK, linestyle=":", linewidth=0.7)
        axes.axvline(limit * x.std(ddof=1), color=INK, linestyle=":", linewidth=0.7)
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
    # Degrees are whole numbers, so many genes can share a dot.
    spots = genes.groupby([f"degree_{second}", f"degree_{first}"])
    dots = spots.agg(count=("gene", "size"), gene=("gene", "first"), fitness=("single_fitness", "mean"))
    (x, y), counts = np.array(dots.index.tolist()).T, dots["count"].to_numpy()
    top = 1.6 * max(x.max(), y.max(), 2)
    axes.plot((0, top), (0, top), ":", color=INK, linewidth=1)
    style: dict[str, Any] = {"cmap": drawing.SEQUENTIAL, "linewidths": 0, "rasterized": len(x) > 500}
    drawn = axes.scatter(x, y, 16 * np.minimum(counts, 100) ** 0.5, dots["fitness"], plotnonfinite=True, **style)
    drawn.set_cmap(drawn.get_cmap().with_extremes(bad=GREY))
    colour_bar(axes, drawn, "fitness of the single mutant")
    ticks = [tick for tick in (0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10000) if tick <= top]
    axes.set_xscale("function", functions=(np.arcsinh, np.sinh))
    axes.set_yscale("function", functions=(np.arcsinh, np.sinh))
    axes.set(xticks=ticks, yticks=ticks, xlim=(-0.3, top), ylim=(-0.3, top))
    axes.set(xlabel=f"partners by the {plain(second)} score", ylabel=f"partners by the {plain(first)} score")
    hubs = [at for at in np.argsort(-np.abs(y - x), kind="stable") if x[at] != y[at] and counts[at] == 1][:_NAMED_HUBS]
    labels = {at: plain(dots["gene"].iloc[at], 16) for at in hubs}
    crowded = np.argsort(-counts, kind="stable")[:_COUNTED_DOTS]
    labels |= {at: f"{counts[at]:,} genes" for at in crowded if counts[at] > 1}
    _label_clear_of_dots(axes, np.column_stack([x, y]), labels)
    caption = f"The degrees of {counted(len(genes), 'gene')} under the two measures; on the dotted line they agree."
    if len(dots) < len(genes):
        caption += f" They fall on {counted(len(dots), 'dot')}: a larger dot has more genes, and their mean fitness."
    return " ".join([caption, *genes.attrs["notes"]])


def _label_clear_of_dots(axes: Axes, dots: np.ndarray, labels: dict[Any, str]) -> None:
    """Each label goes to the nearest free place around its dot, with a line to it. With none it is left out."""
    places = (axes.transScale + axes.transLimits).transform(dots)
    taken, reach = places, np.full(places.shape, 0.02)
    shifts = [radius * np.exp(1j * np.pi * turn / 4) for radius in (0.05, 0.1, 0.16) for turn in range(8)]
    for at, text in labels.items():
        half = np.array([0.011 * len(text), 0.02])
        for shift in shifts:
            middle = places[at] + (shift.real + half[0] * np.sign(round(shift.real, 3)), shift.imag)
            if (abs(middle - 0.5) + half < 0.5).all() and (abs(taken - middle) > reach + half).any(axis=1).all():
                line = {"arrowstyle": "-", "linewidth": 0.5, "color": INK, "shrinkA": 0}
                where: dict[str, Any] = {"textcoords": "axes fraction", "ha": "center", "va": "center"}
                axes.annotate(text, tuple(dots[at]), tuple(middle), fontsize=7, arrowprops=line, **where)
                taken, reach = np.vstack([taken, middle]), np.vstack([reach, half])
                break


def dose_surface(
    run: Run,
    axes: Axes,
    *,
    node: Sequence[str] = (),
    cell_line: str | None = None,
    block: str | None = None,
    value: Literal["delta", "bliss_excess", "hsa_excess", "loewe_excess", "zip_excess", "viability"] = "delta",
) -> str:
    cells = _matrix(run, node, {"cell_line": cell_line, "block": block})
    if value not in cells:
        raise EdgewiseError(f"The run {run.name} has no column {value}. Score it again, or draw delta.")
    surface = cells.pivot_table(value, "dose_a", "dose_b", dropna=False).astype(float)
    values, about = surface.to_numpy(), cells.iloc[0]
    reach = np.fmax.reduce(np.abs(values), axis=None, initial=1e-9)
    colours, low = ("viridis_r", 0) if value == "viability" else (drawing.DIVERGING, -reach)
    image = axes.imshow(values, colours, vmin=low, vmax=reach, origin="lower", aspect="auto")
    axes.set_facecolor(GREY)
    colour_bar(axes, image, _SURFACES[value])
    for row, column in np.argwhere(~np.isnan(values)) if values.size <= _MOST_WRITTEN_CELLS else ():
        colour = "white" if abs(values[row, column]) > 0.6 * reach else INK
        axes.text(column, row, f"{values[row, column]:.2f}", ha="center", va="center", color=colour, fontsize=7)
    for axis, side, doses in ((axes.yaxis, "a", surface.index), (axes.xaxis, "b", surface.columns)):
        axis.set_ticks(range(len(doses)), [f"{dose:.3g}" for dose in doses])
        unit = f" ({plain(about[f'unit_{side}'])})" if about.get(f"unit_{side}") else ""
        axis.set_label_text(f"dose of {plain(about[f'drug_{side}'])}{unit}")
    axes.tick_params(axis="x", labelrotation=45 if len(surface.columns) > 6 else 0)
    where = [f"{name.replace('_', ' ')} {about[name]}" for name in _KEYS if about.get(name)]
    if "block" in cells and (blocks := cells["block"].nunique()) > 1:
        where[-1] = f"mean of {blocks} blocks"
    axes.set_title(plain(", ".join(where), 60))
    caption = f"{', '.join([f'{about.drug_a} with {about.drug_b}', *where])}: {_SURFACES[value]} at each pair of doses."
    return f"{caption} Grey cells have no value." if np.isnan(values).any() else caption


def _matrix(run: Run, node: Sequence[str], wanted: dict[str, str | None]) -> pd.DataFrame:
    """The cells behind the pair's strongest edge, among those that are wanted."""
    whole, pair, per_cell = run.unfiltered, drawing.chosen_pair(run, node), "dose_a" in run.columns
    score = COLUMNS[whole.record.parameters.get("measure", "delta")]
    if "cells" in whole.record.tables:
        cells = whole.table("cells")
    else:
        cells = pd.concat((whole.with_ids(batch).to_pandas() for batch in whole.all_pairs()), ignore_index=True)
        cells = cells.rename(columns={"source": "drug_a", "target": "drug_b"}).assign(**{score: cells["score"]})
    ends = cells["drug_a"].astype(str), cells["drug_b"].astype(str)
    cells = cells[((ends[0] == pair[0]) & (ends[1] == pair[1])) | ((ends[0] == pair[1]) & (ends[1] == pair[0]))]
    if cells.empty:
        raise EdgewiseError(f"The run {run.name} has no matrix of {some(pair)}. Name two drugs that were combined.")
    for name, value in wanted.items():
        if value is not None:
            own = cells[name].astype(str) if name in cells else pd.Series()
            refuse_unknown([value], list(own.unique()), f"{name} for {some(pair)}")
            cells = cells[own == value]
    if keys := [key for key in _KEYS if key in run.columns]:
        edges = cells.groupby(keys, observed=True, dropna=False)[score]
        strength = edges.transform(lambda scores: scores.abs().max() if per_cell else abs(scores.mean())).fillna(0)
        cells = cells[edges.ngroup() == edges.ngroup().iloc[strength.argmax()]]
    # A run of version 1 may list the two drugs either way round.
    turned = cells["drug_a"].astype(str) != str(cells["drug_a"].iloc[0])
    other_side = {f"{name}_{a}": f"{name}_{b}" for name in ("drug", "dose", "unit") for a, b in ("ab", "ba")}
    return pd.concat([cells[~turned], cells[turned].rename(columns=other_side)])


def intervals(run: Run, axes: Axes, *, top: PositiveInt = 15) -> str:
    edges = run.with_ids(run.strongest(top + _MOST_PASSED_OVER)).to_pandas()
    numbers = edges.reindex(columns=["score", "low", "high", "qvalue"]).astype(float)
    numbers = numbers[numbers[["score", "low", "high"]].notna().any(axis=1) | (numbers["qvalue"] <= _FDR)][:top]
    edges, (score, low, high, qvalue) = edges.loc[numbers.index], numbers.to_numpy().T
    if edges.empty:
        raise EdgewiseError(f"No kept edge of {run.name} has an estimate or is significant: there is nothing to plot.")
    values, rows = np.concatenate([[0], score, low, high]), -np.arange(len(edges), dtype=float)
    values = values[np.isfinite(values)]
    view = np.array([values.min(), values.max()]) + np.array([-0.08, 0.08]) * (np.ptp(values) or 10)
    colours = np.where(qvalue > _FDR, GREY, BLUE)
    # An interval with only one limit is open at the other end.
    limits = np.where(np.isnan(low) & np.isnan(high), np.nan, [np.fmax(low, view[0]), np.fmin(high, view[1])])
    axes.hlines(rows, *limits, color=colours)
    axes.axvline(0, color=INK, linestyle=":", linewidth=1)
    for row, estimate, ends, colour in zip(rows, score, limits.T, colours, strict=True):
        axes.plot(estimate, row, "o", color=colour, markersize=4)
        for side, marker in enumerate("<>"):
            if ends[side] == view[side] or estimate == (-np.inf, np.inf)[side]:
                axes.plot(view[side], row, marker, color=colour, markersize=4, clip_on=False)
        if np.isnan(estimate) and np.isnan(ends).all():
            style: dict[str, Any] = {"color": colour, "fontsize": 7, "va": "center", "backgroundcolor": "w"}
            axes.text(view.mean(), row, "no finite estimate", **style)
    axes.set_yticks(rows, _exposure_labels(edges), fontsize=7)
    axes.set(xlabel=drawing.score_label(run), ylabel="exposures", xlim=view, ylim=(-len(rows), 1))
    caption = f"The strongest {len(edges):,} of {counted(len(run), 'kept interaction')}."
    if not np.isnan(qvalue).all():
        labels = ["" if np.isnan(q) else f"q = {q:.2g}" for q in qvalue]
        axes.secondary_yaxis("right").set_ticks(rows, labels, fontsize=7)
        caption = (
            f"{len(edges):,} of {counted(len(run), 'kept interaction')}, most significant first: those with q ≤ {_FDR} "
            "in blue, and in grey others that have an estimate."
        )
    if not np.isnan(limits).all():
        level = 100 * run.unfiltered.record.parameters.get("confidence", 0.95)
        caption += (
            f" Bars are {level:g}% confidence intervals, not adjusted for multiple testing; an arrow is unbounded."
        )
    return caption


def _exposure_labels(edges: pd.DataFrame) -> list[str]:
    edges = edges.reindex(columns=["source", "level_a", "target", "level_b"]).astype(object)
    short = drawing.distinct(edges.stack().dropna(), 18)
    sides = [
        [": ".join(short[str(part)] for part in side if pd.notna(part)) for side in (row[:2], row[2:])]
        for row in edges.to_numpy()
    ]
    return [f"{a}{' ' if len(a + b) < 34 else chr(10)}\N{MULTIPLICATION SIGN} {b}" for a, b in sides]
