"""Many small systems of normal equations, solved side by side. In every array the last axis runs over the systems."""

import math
from dataclasses import dataclass

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import pooled

ALIASED = 1e-11
"""A column is dropped when less than this share of its sum of squares is its own."""
_LANES, _LINE = 128, 8


def aligned(*shape: int, kind: type = np.float64) -> np.ndarray:
    """Zeros, padded so that every row starts a cache line. Loads that straddle two take twice as long."""
    shape = (*shape[:-1], -(-shape[-1] // _LINE) * _LINE)
    spare: np.ndarray = np.zeros(math.prod(shape) + _LINE * 8, kind)
    return spare[-spare.ctypes.data % (_LINE * 8) // spare.itemsize :][: math.prod(shape)].reshape(shape)


@dataclass(frozen=True)
class Solution:
    """In terms of the whitened columns: each is made orthogonal to those before it, and of length 1."""

    kept: np.ndarray
    """Which columns are not aliased."""
    scores: np.ndarray
    """Responses by whitened columns. A score's square is what its column explains."""
    whitener: np.ndarray
    """For the last columns: each one's part in each whitened column."""

    @property
    def coefficients(self) -> np.ndarray:
        """Responses by the last columns."""
        return np.einsum("jkc,rkc->rjc", self.whitener, self.scores[:, len(self.kept) - len(self.whitener) :])

    @property
    def variances(self) -> np.ndarray:
        """Of those, at a dispersion of 1. An aliased column has NaN."""
        variances = np.einsum("jkc,jkc->jc", self.whitener, self.whitener)
        variances[variances == 0] = np.nan
        return variances


def solve(sums: np.ndarray, layout: np.ndarray | None = None, last: int | None = None) -> Solution:
    """`sums` holds the columns' products with each other and, in further rows, with each response.

    With a `layout`, the sums are `sums[layout]`. Only the `last` columns get coefficients, by default all.
    """
    if layout is None:
        layout = np.arange(math.prod(sums.shape[:2])).reshape(sums.shape[:2])
    (rows, size), count = layout.shape, sums.shape[-1]
    last = size if last is None else last
    kept, below = np.empty((size, count), bool), pooled((rows - size + last, size, count))
    below[rows - size :] = 0
    flat = np.ascontiguousarray(sums).reshape(math.prod(sums.shape[:-1]), count)
    _factorise(flat, layout, aligned(size + len(below), size, min(count, _LANES)), kept, below)
    return Solution(kept, below[: rows - size], below[rows - size :, size - last :])


@kernel
def _factorise(sums: np.ndarray, layout: np.ndarray, factor: np.ndarray, kept: np.ndarray, below: np.ndarray) -> None:
    """Cholesky's method, carried on through the responses and then through rows of the identity, which it inverts."""
    rows, size = layout.shape
    for begin in range(0, sums.shape[1], _LANES):
        start, lanes = np.uint64(begin), range(np.uint64(min(_LANES, sums.shape[1] - begin)))
        for k in range(size):
            for i in range(k, max(rows, len(factor) - size + k + 1)):
                first = 0 if i < rows else i + size - len(factor)  # where the row's 1 stands
                source = layout[min(i, rows - 1), k]
                for lane in lanes:
                    factor[i, k, lane] = sums[source, start + lane] if i < rows else first == k
                for j in range(first, k):
                    for lane in lanes:
                        factor[i, k, lane] -= factor[i, j, lane] * factor[k, j, lane]
                if i == k:  # The diagonal keeps 1 over its value.
                    for lane in lanes:
                        pivot = factor[k, k, lane]
                        kept[k, start + lane] = own = pivot > ALIASED * (sums[source, start + lane] + 1e-9)
                        factor[k, k, lane] = 1 / math.sqrt(pivot) if own else 0.0
                    continue
                for lane in lanes:
                    factor[i, k, lane] *= factor[k, k, lane]
                if i >= size:
                    for lane in lanes:
                        below[i - size, k, start + lane] = factor[i, k, lane]
