"""Many regression designs that differ in a few columns. Kernels lay out one at a time, which stays in the cache."""

import math
from typing import NamedTuple

import numpy as np

from edgewise.kernels import kernel
from edgewise_epistasis.numerics.cholesky import aligned

STRETCH = 512
"""Samples whose columns stay in the first cache."""


class Designs(NamedTuple):
    """For each (i, j) of `ends`: the base, left[i], right[j], left times the `crossed` covariates, left times right.

    Columns run over the samples. A design leaves out the samples at which one of its sides is NaN.
    """

    base: np.ndarray
    left: np.ndarray
    right: np.ndarray
    ends: np.ndarray
    crossed: int
    joint: np.ndarray
    """If not empty, each design's last columns, in place of left times right."""
    about: np.ndarray
    """Once they are laid out, each design's n and the r squared of its sides."""

    @classmethod
    def of(cls, base: np.ndarray, left: np.ndarray, right: np.ndarray, ends: np.ndarray, crossed: int = 0) -> "Designs":
        return cls(base, left, right, ends, crossed, np.zeros((0, 0, 0)), np.empty((2, len(ends))))

    @property
    def tested(self) -> int:
        """The products; with no right columns, the left ones."""
        return self.left.shape[1] * max(self.right.shape[1], 1)

    @property
    def size(self) -> int:
        return len(self.base) + self.left.shape[1] * (1 + self.crossed + self.right.shape[1]) + self.right.shape[1]

    def work_area(self) -> np.ndarray:
        return padded(self.base, self.size)


def padded(rows: np.ndarray, height: int = 0) -> np.ndarray:
    """An aligned copy, perhaps with more rows. Kernels take its further samples as left out."""
    copy = aligned(height or len(rows), rows.shape[1])
    copy[: len(rows), : rows.shape[1]] = rows
    return copy


@kernel(fast=True)
def lay_out(designs: Designs, model: int, x: np.ndarray) -> None:
    """Into a work area. Its first row, the intercept, becomes 0 for the samples that are left out."""
    one, other, start = designs.left[designs.ends[model, 0]], designs.right[designs.ends[model, 1]], len(designs.base)
    last, samples = other if len(other) else one, range(one.shape[1])
    n = a = b = aa = ab = bb = 0.0
    for s in samples:
        u, v = one[0, s], last[0, s]
        u, v, used = (0.0, 0.0, 0.0) if math.isnan(u + v) else (u, v, 1.0)
        x[0, s], n, a, b, aa, ab, bb = used, n + used, a + u, b + v, aa + u * u, ab + u * v, bb + v * v
    designs.about[0, model] = n
    designs.about[1, model] = (n * ab - a * b) ** 2 / ((n * aa - a * a) * (n * bb - b * b)) if len(other) else 0.0
    at = start
    for side in (one, other, designs.joint[model] if len(designs.joint) else one[:0]):
        for k in range(len(side)):
            for s in samples:
                value = side[k, s]
                x[at, s] = value if x[0, s] else 0.0
            at += 1
    for first, count in ((1, designs.crossed), (start + len(one), len(other) if at < len(x) else 0)):
        for i in range(start, start + len(one)):
            for j in range(first, first + count):
                for s in samples:
                    x[at, s] = x[i, s] * x[j, s]
                at += 1


@kernel(fast=True)
def add_products(x: np.ndarray, w: np.ndarray, scores: np.ndarray, sums: np.ndarray) -> None:
    """The normal equations of the first columns: their weighted products, and then those with each of `scores`."""
    size, count = sums.shape[1], x.shape[1]
    sums.fill(0.0)
    for start in range(0, count, STRETCH):
        stretch = range(np.uint64(start), np.uint64(min(start + STRETCH, count)))
        for j in range(0, size, 3):  # Three columns by three at a time, to spare loads.
            j1, j2 = min(j + 1, size - 1), min(j + 2, size - 1)
            for i in range(j, size, 3):
                i1, i2 = min(i + 1, size - 1), min(i + 2, size - 1)
                a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = 0.0
                for s in stretch:
                    x0, x1, x2 = x[j, s], x[j1, s], x[j2, s]
                    a, b, c = w[s] * x[i, s], w[s] * x[i1, s], w[s] * x[i2, s]
                    a0, a1, a2 = a0 + a * x0, a1 + a * x1, a2 + a * x2
                    b0, b1, b2 = b0 + b * x0, b1 + b * x1, b2 + b * x2
                    c0, c1, c2 = c0 + c * x0, c1 + c * x1, c2 + c * x2
                for cell, total in enumerate((a0, a1, a2, b0, b1, b2, c0, c1, c2)):
                    if max(i + cell // 3, j + cell % 3) < size:
                        sums[i + cell // 3, j + cell % 3] += total
            for response in range(len(scores)):
                a0 = a1 = a2 = 0.0
                for s in stretch:
                    a = x[0, s] * scores[response, s]
                    a0, a1, a2 = a0 + a * x[j, s], a1 + a * x[j1, s], a2 + a * x[j2, s]
                sums[size + response, j] += a0
                sums[size + response, j1] += a1 * (j1 > j)
                sums[size + response, j2] += a2 * (j2 > j1)


@kernel
def decode(calls: np.ndarray, contrasts: np.ndarray, columns: np.ndarray) -> None:
    """Fill (markers, columns, samples) from each marker's (3, columns) contrasts, with NaN for a missing call."""
    for at in range(len(calls)):
        for k in range(columns.shape[1]):
            zero, one, two = contrasts[at, 0, k], contrasts[at, 1, k], contrasts[at, 2, k]
            for s in range(calls.shape[1]):
                call = calls[at, s]
                columns[at, k, s] = zero if call == 0 else one if call == 1 else two if call == 2 else math.nan
