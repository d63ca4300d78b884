"""Correlations of prepared variables, in bounded memory however many samples there are."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from edgewise.contract.context import Context
from edgewise.expression.variables import Variables
from edgewise.expression.vectors import stretches

_MOST_TABULATED = 1 << 27
_VALUES_IN_TILE, _VALUES_IN_PANEL = 1 << 24, 1 << 26
_MOST_IN_TILE = 384
_COPY = 1 - 1e-9


@dataclass(frozen=True)
class Products:
    """Of every source with every target. A missing value counts as the variable's mean."""

    sources: Variables
    targets: Variables
    together: bool
    """Whether both are from one table, and so share its estimate of the depth."""
    table: np.ndarray | None = None

    @classmethod
    def of(cls, sources: Variables, targets: Variables, context: Context, *, together: bool = True) -> Self:
        """With many samples, symmetry halves the work, and the products take less room than the vectors."""
        count, samples = targets.values.shape
        tabulate = sources is targets and count**2 <= _MOST_TABULATED and samples >= min(count // 2, 2000)
        return cls(sources, targets, together, all_products(targets.values, context) if tabulate else None)

    @property
    def block_rows(self) -> int | None:
        """Where each block must compute the targets again, blocks have to be large."""
        held = self.table is not None or isinstance(self.targets.values, np.ndarray)
        return None if held else int(np.clip(_VALUES_IN_PANEL // 2 // self.targets.values.shape[1], 16, 512))

    def block(self, rows: Any, columns: Any = slice(None)) -> np.ndarray:
        """A new array of the correlations of some sources with some targets, each a slice or positions."""
        if self.table is not None:
            r = np.array(self.table[rows][:, columns], order="C")
        elif isinstance(values := self.targets.values, np.ndarray):
            r = self.sources.values[rows].astype(values.dtype, copy=False) @ values[columns].T
        else:
            vectors, at = self.sources.values[rows].astype(values.dtype, copy=False), np.arange(len(values))[columns]
            r = np.hstack(
                [vectors @ values[at[part]].T for part in stretches(len(at), values.shape[1], _VALUES_IN_TILE)]
            )
        if r.dtype == np.float32:
            self._recognise_copies(r, np.arange(len(self.sources.ids))[rows], np.arange(len(self.targets.ids))[columns])
        return self.corrected(r, rows, columns)

    def corrected(self, r: np.ndarray, rows: Any, columns: Any = slice(None)) -> np.ndarray:
        """Take from correlations of counts, in place, what the error of the estimated depth adds to them."""
        if self.together and self.sources.shared_error is not None and self.targets.shared_error is not None:
            mirrored = np.roll(self.targets.shared_error[columns], self.targets.shared_error.shape[1] // 2, axis=1)
            shift = self.sources.shared_error[rows].astype(r.dtype) @ mirrored.astype(r.dtype).T
            r += shift.clip(-0.5, 0.5, out=shift) * (1 - r * r)  # It fades near 1, so that a copy stays a copy.
        return r

    def _recognise_copies(self, r: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
        """In single precision, a copy's correlation is only nearly 1."""
        for row, column in zip(*np.divmod(np.flatnonzero(abs(r) > 0.9995), r.shape[1]), strict=True):
            if self.together and self.sources.ids[rows[row]] == self.targets.ids[columns[column]]:
                r[row, column] = 1
                continue
            x, y = self.sources.values[rows[[row]]][0], self.targets.values[columns[[column]]][0]
            sign = np.sign(r[row, column])
            r[row, column] = sign * (1 - np.sum((x - sign * y) ** 2, dtype=np.float64) / 2)


def all_products(values: Any, context: Context) -> np.ndarray:
    """`values @ values.T` on the engine's threads. One panel of rows is held while the later rows pass by."""
    count, samples = values.shape
    table, held = np.empty((count, count), values.dtype), isinstance(values, np.ndarray)
    tile = _MOST_IN_TILE if held else int(np.clip(_VALUES_IN_TILE // samples, 8, _MOST_IN_TILE))
    step = count if held else tile * max(_VALUES_IN_PANEL // (tile * samples), 1)
    buffer = values if held else np.empty((step, samples), values.dtype)

    def fill_panel(first: int) -> None:
        panel, starts = buffer[: count - first], range(first, count, tile)

        def gather(start: int) -> None:
            panel[start - first : start - first + tile] = values[start : start + tile]

        def multiply(start: int) -> None:
            inside = start - first < len(panel)
            rows = panel[start - first : start - first + tile] if inside else values[start : start + tile]
            part, before = slice(start, start + len(rows)), min(start - first, len(panel))
            table[part, first : first + before] = found = rows @ panel[:before].T
            table[first : first + before, part] = found.T
            if inside:
                table[part, part] = rows @ rows.T

        context.map(gather, () if held else starts[: step // tile])
        context.map(multiply, reversed(starts), "Correlating the genes" if count * count * samples > 1e11 else None)

    for first in range(0, count, step):
        fill_panel(first)
    return table


def tempered(r: np.ndarray, skew: np.ndarray, other_skew: np.ndarray, explained: Any = None) -> np.ndarray:
    """Shrink correlations between skewed variables, whose null has a long tail on one side. The arguments broadcast.

    Two genes that are mostly zero correlate strongly whenever a few of their counts happen to coincide. Bernstein's
    bound for a sum of such products is the normal tail at r / sqrt(1 + skew * skew * r / 3). A copy is left as it is,
    to be recognised, unless the two are so sparse that it could be chance. Where a source is several orthogonal
    vectors, `explained` is the sum of their squared correlations.
    """
    if not (skew.any() and other_skew.any()):
        return r
    lean = r * (skew / 3).astype(r.dtype)
    lean *= other_skew.astype(r.dtype)
    np.fmax(lean, 0, out=lean)
    lean *= ((r * r if explained is None else explained) < _COPY) | (lean > 3)
    lean += 1
    return np.divide(r, np.sqrt(lean, out=lean), out=lean)


def untempered(r: np.ndarray, skew: np.ndarray, other_skew: np.ndarray) -> np.ndarray:
    """The inverse of `tempered`."""
    half = np.maximum(skew * other_skew * r, 0) / 6
    return (r * (half + np.sqrt(1 + half * half))).clip(-1, 1)
