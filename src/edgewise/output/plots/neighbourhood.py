"""A node's neighbourhood on rings, where no label can cover another."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from edgewise.errors import EdgewiseError, counted
from edgewise.output.plots.drawing import BLUE, GREY, INK, ORANGE, RED, SKY, Axes, distinct
from edgewise.output.plots.findings import findings_of
from edgewise.runs.neighbours import Walk, check_nodes, edges_around
from edgewise.runs.run import Run

_USUAL_TOP = {1: 30, 2: 6}
_MOST_NODES = 300


def neighbourhood(
    run: Run, axes: Axes, *, node: Sequence[str] = (), hops: Literal[1, 2] = 1, top: PositiveInt | None = None
) -> str:
    if len(node) > 1 or not run.nodes:
        raise EdgewiseError("A neighbourhood has one centre. Name one --node.")
    centre, top = node[0] if node else run.nodes[findings_of(run).busiest(1)[0]], top or _USUAL_TOP[hops]
    check_nodes([centre], [run])
    edges = edges_around([centre], [run], Walk(hops=hops, top=top))
    edges = edges[edges["source"] != edges["target"]].drop_duplicates(["source", "target"])
    if edges.empty:
        raise EdgewiseError(f"The run {run.name} kept no edge between {centre} and another node. Name another --node.")
    places = _places(centre, edges)
    if len(places) > _MOST_NODES:
        raise EdgewiseError(f"{len(places):,} nodes are too many to label. Lower top, or use `edgewise report`.")
    _draw_edges(run, axes, edges, places)
    size, labels = 8 if len(places) <= 50 else 6, distinct(places, 18)
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": GREY, "linewidth": 0.5}
    for name, place in places.items():
        axes.plot(place.real, place.imag, "o", color=ORANGE if name == centre else SKY, markersize=6, zorder=3)
        if abs(place) > 0.99:  # On the outer ring, a label points away from the centre.
            left = abs(angle := np.degrees(np.angle(place))) > 90
            turned = {"rotation": angle + 180 * left, "rotation_mode": "anchor", "ha": "right" if left else "left"}
            axes.text(1.07 * place.real, 1.07 * place.imag, labels[name], va="center", fontsize=size, **turned)
        else:
            axes.text(place.real, place.imag, labels[name], ha="center", va="center", fontsize=size, bbox=box)
    reach = 1.1 / (1 - 0.0035 * size * min(max(map(len, labels.values())), 24))  # This leaves room for labels.
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()
    return (
        f"The {counted(len(edges), 'edge')} within {counted(hops, 'step')} of {centre}, following at most the best "
        f"{top} of each node, clockwise from the top. A wider line has a stronger score ({run.record.edges.score})."
    )


def _places(centre: str, edges: pd.DataFrame) -> dict[str, complex]:
    """Each node has an angle of its own, and a node on the inner ring stands amid those that it led to."""
    children: dict[str, list[str]] = {centre: []}
    for source, target in zip(edges["source"], edges["target"], strict=True):
        for parent, child in ((source, target), (target, source)):
            if parent in children and child not in children:
                children[parent].append(child)
                children[child] = []
    slots = sum(max(len(children[near]), 1) for near in children[centre])
    places, slot = {centre: 0j}, 0
    for near in children[centre]:
        outer = children[near] or [near]
        angles = np.pi / 2 - 2 * np.pi * (slot + 0.5 + np.arange(len(outer))) / slots
        places[near] = 0.6 * np.exp(1j * angles.mean())
        places |= dict(zip(outer, np.exp(1j * angles), strict=True))
        slot += len(outer)
    return places


def _draw_edges(run: Run, axes: Axes, edges: pd.DataFrame, places: dict[str, complex]) -> None:
    from matplotlib.patches import FancyArrowPatch

    scores = edges["score"].to_numpy(np.float64)
    sizes = np.nan_to_num(np.abs(scores), posinf=0)
    signed = bool((scores < 0).any())
    for source, target, score, size in zip(edges["source"], edges["target"], scores, sizes, strict=True):
        arrow = FancyArrowPatch(
            *((places[end].real, places[end].imag) for end in (source, target)),
            arrowstyle="-|>" if run.directed else "-",
            mutation_scale=8,
            shrinkA=4,
            shrinkB=4,
            linewidth=0.4 + 1.4 * size / (sizes.max() or 1),
            color=(BLUE if score < 0 else RED) if signed else INK,
            alpha=0.8 if signed else 0.45,
        )
        axes.add_patch(arrow)
    if signed:
        axes.plot([], [], color=RED, label="positive")
        axes.plot([], [], color=BLUE, label="negative")
        axes.legend(loc="upper left", bbox_to_anchor=(0.95, 1), frameon=False)
