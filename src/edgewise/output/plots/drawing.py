"""What plots share, a plugin's included: colours that colour-blind readers tell apart, and safe labels."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise.errors import EdgewiseError, some
from edgewise.runs.adjacency import edges_at, positions
from edgewise.runs.neighbours import check_nodes
from edgewise.runs.run import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any  # Matplotlib is imported only when something is drawn.

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
"""The palette of Okabe and Ito."""
BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW = COLOURS
GREY, INK = "#B4B9BF", "#22272E"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

_VECTOR_POINTS = 500
_GRID = 600


def plain(text: object, most: int = 28) -> str:
    """A user's text as a label: of readable length, and not taken for mathematics."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if len(shown) > most:  # Long ids often differ only at the end.
        shown = f"{shown[: most * 2 // 3]}…{shown[len(shown) - most // 3 + 1 :]}"
    return shown.replace("$", r"\$")


def distinct(texts: Iterable[object], most: int = 28) -> dict[str, str]:
    """A label for each text, as by `plain`. Texts that would share one show the part where they differ."""
    alike: dict[str, list[str]] = {}
    for text in dict.fromkeys(map(str, texts)):
        alike.setdefault(plain(text, most), []).append(text)
    labels: dict[str, str] = {}
    for label, group in alike.items():
        shared = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*group, strict=False)))
        if len(group) == 1 or not shared:
            labels |= {text: label if len(group) == 1 else plain(text, len(text)) for text in group}
        else:
            rests = distinct((text[shared:] for text in group), most // 2)
            lead = plain(f"{group[0][: most // 3]}…{group[0][max(shared - 4, 0) : shared]}", most)
            labels |= {text: lead + rests[text[shared:]] for text in group}
    return labels


def score_label(run: Run) -> str:
    return plain(run.record.edges.score, 60)


def points(axes: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    """A scatter plot of any number of points in one colour. Of points that would cover each other, one is drawn."""
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[finite], y[finite]
    many = len(x) > _VECTOR_POINTS
    if many:
        column, row = (((one - one.min()) * ((_GRID - 1) / (np.ptp(one) or 1))).astype(np.intp) for one in (x, y))
        drawn = np.full(_GRID**2, -1)
        drawn[column * _GRID + row] = np.arange(len(x))
        x, y = x[drawn[drawn >= 0]], y[drawn[drawn >= 0]]
    axes.plot(x, y, "o", **{"markersize": 2.5 if many else 4, "markeredgewidth": 0, "rasterized": many, **style})


def count_ticks(axis: Any) -> None:
    """Label a logarithmic axis of counts as 1, 10, 100. Call it once the data are drawn."""
    from matplotlib import ticker

    low, high = axis.get_view_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * max(low, 1) else (1,)))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1 else ""))
    axis.set_minor_locator(ticker.NullLocator())


def legend_above(axes: Axes, columns: int = 2, **options: Any) -> None:
    """A legend that covers no data."""
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, borderaxespad=0.2, **options)


def colour_bar(axes: Axes, drawn: Any, label: str) -> None:
    axes.figure.colorbar(drawn, ax=axes, label=label, shrink=0.8, aspect=25).outline.set_visible(False)


def chosen_pair(run: Run, node: Sequence[str]) -> tuple[str, str]:
    """The pair that `--node` means: two nodes, the best edge of one, or with none the run's best edge."""
    if len(node) > 2:
        raise EdgewiseError(f"This plot shows one pair, and --node names {some(node)}. Name one node or two.")
    if node:
        check_nodes(node, [run])
    if len(node) == 2:
        return node[0], node[1]
    edges = edges_at(run, positions(run, node), ["source", "target"]) if node else run.strongest(1)
    if not len(edges):
        raise EdgewiseError(f"The run {run.name} kept no such edge. Name both ends of a pair with --node.")
    best = int(run.best_first(edges)[0])
    return run.nodes[edges["source"][best].as_py()], run.nodes[edges["target"][best].as_py()]
