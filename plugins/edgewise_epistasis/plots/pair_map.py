"""The genome against itself."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from edgewise import Run
from edgewise.plugin import EdgewiseError, counted
from edgewise.plugin.drawing import GREY, colour_bar, plain
from edgewise_epistasis.scan.linkage import Linkage
from edgewise_epistasis.scan.stored import studies_of

_COLOURS = "YlGnBu"
_MOST_CELLS = 300
_MOST_DOTS = 3000
_LETTER_SHARE = 0.02


def pair_map(run: Run, axes: Axes) -> str:
    markers = studies_of(run)[0].markers
    genome, size = Linkage.of(markers.about), len(markers)
    by_number = sorted(genome.names, key=lambda name: (not name.isdecimal(), name.zfill(9)))
    chromosomes = np.append([by_number.index(name) for name in genome.names], len(by_number))[genome.chromosomes]
    order = np.lexsort([genome.places, chromosomes])
    cells = min(size, _MOST_CELLS)
    cell_of = pd.Index(np.array(markers.ids, object)[order]).get_indexer(run.nodes) * cells // size
    best = np.full(cells**2, -np.inf)
    for batch in run.batches(["source", "target", "score"]):
        at = cell_of[np.asarray(batch["source"])] * cells + cell_of[np.asarray(batch["target"])]
        np.maximum.at(best, at, np.fmax(np.asarray(batch["score"]), -np.inf))
    grid = np.ma.masked_invalid(np.maximum(best.reshape(cells, cells), best.reshape(cells, cells).T))
    if not grid.count():
        raise EdgewiseError(f"The run {run.name} kept no pair with a test. Score it with --top 5 to see the best.")
    if run.complete or grid.count() > _MOST_DOTS:
        drawn: Any = axes.imshow(grid, _COLOURS, origin="lower", extent=(0, size, 0, size), interpolation="nearest")
    else:  # single cells would be too small to see
        weakest_first = np.argsort(grid.compressed())
        x, y = ((at[weakest_first] + 0.5) * size / cells for at in np.nonzero(~np.ma.getmaskarray(grid)))
        drawn = axes.scatter(x, y, 14, grid.compressed()[weakest_first], cmap=_COLOURS, ec="black", lw=0.2, zorder=3)
    colour_bar(axes, drawn, "-log10 p")
    _mark_chromosomes(axes, chromosomes[order], [*by_number, "?"])
    return (
        f"The {counted(len(run), 'kept pair')} of {size:,} markers, in the order of the genome and mirrored about the "
        "diagonal. White means not tested or not kept."
    ) + f" Each cell shows the best pair of about {size / cells:.3g} by {size / cells:.3g} markers." * (cells < size)


def _mark_chromosomes(axes: Axes, chromosomes: np.ndarray, names: list[str]) -> None:
    size, starts = len(chromosomes), np.flatnonzero(np.diff(chromosomes, prepend=-1))
    label = "marker, in the file's order"
    if len(names) > 1:
        label, middles = "chromosome", starts + np.diff(starts, append=size) / 2
        for row in range(2):  # in two staggered rows, so that short chromosomes keep their names
            ticks, labels = [-float(size)], []
            for start, middle in zip(starts[row::2], middles[row::2], strict=True):
                name = plain(names[int(chromosomes[start])], 8)
                if middle - ticks[-1] >= _LETTER_SHARE * size * max(len(name), 1.5):
                    ticks.append(middle)
                    labels.append(name)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_ticks(ticks[1:], labels, minor=bool(row))
            axes.tick_params(which=("major", "minor")[row], length=0, pad=3 + 9 * row, labelsize=7)
        axes.vlines(starts[1:], 0, size, GREY, linewidth=0.4)
        axes.hlines(starts[1:], 0, size, GREY, linewidth=0.4)
    axes.set(xlabel=label, ylabel=label, xlim=(0, size), ylim=(0, size), aspect="equal")
    axes.spines[:].set(visible=True, color=GREY)
