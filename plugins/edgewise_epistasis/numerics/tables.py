"""Two-locus tables, counted from bit planes: one plane for each genotype, one bit for each sample.

Tables are kinds by 9 cells by pairs. The first kind counts all samples, and for a binary trait a second the cases.
"""

import numpy as np

from edgewise.kernels import kernel
from edgewise.kernels.bits import popcount
from edgewise.plugin import pooled
from edgewise_epistasis.numerics.fits import R2, SEPARATED, SMALLEST, N
from edgewise_epistasis.study.markers import Markers

POWERS = np.kron(*[np.array([[1.0, 1, 1], [-1, 0, 1], [1, 0, 1]])] * 2)
"""Each x^a z^b of `sums`, by cells."""


def planes_of(markers: Markers, rows: np.ndarray, cases: np.ndarray | None) -> list[np.ndarray]:
    """Markers by genotypes by words: of all samples, or of the controls and of the cases. A dosage has no bits."""
    groups = [np.arange(markers.calls.shape[1])] if cases is None else [np.flatnonzero(~cases), np.flatnonzero(cases)]
    planes = [np.zeros((len(rows), 3, -(-len(group) // 64)), np.uint64) for group in groups]
    for at in markers.stretches(np.flatnonzero(rows < len(markers.calls))):
        calls = markers.values(rows[at])
        for words, group in zip(planes, groups, strict=True):
            own = calls if cases is None else calls.take(group, axis=1)
            bits = np.packbits(own[:, None] == np.arange(3, dtype=np.int8)[:, None], axis=2)
            words.view(np.uint8)[at, :, : bits.shape[2]] = bits
    return planes


def count_tables(planes: list[np.ndarray], first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For pairs of positions among the planes' markers."""
    tables = pooled((len(planes), 9, len(first)), np.int32)
    for group, table in zip(planes, tables, strict=True):
        _count(group, first, second, table)
    if len(tables) > 1:
        tables[0] += tables[1]
    return tables


@kernel
def _count(planes: np.ndarray, first: np.ndarray, second: np.ndarray, table: np.ndarray) -> None:
    for pair in range(len(first)):
        i, j = np.uint64(first[pair]), np.uint64(second[pair])
        for call in range(3):
            zero = one = two = np.uint64(0)
            for word in range(planes.shape[2]):
                own = planes[i, call, word]
                zero += popcount(own & planes[j, 0, word])
                one += popcount(own & planes[j, 1, word])
                two += popcount(own & planes[j, 2, word])
            table[3 * call, pair], table[3 * call + 1, pair], table[3 * call + 2, pair] = zero, one, two


@kernel(fast=True)
def describe(tables: np.ndarray, full: bool, fits: np.ndarray) -> None:
    """Fill in N, R2, SMALLEST and SEPARATED. For the 1-df test the last says only that separation is possible."""
    for pair in range(tables.shape[2]):
        n = a = b = aa = bb = ab = 0.0
        smallest = np.inf
        for cell in range(9):
            count, x, z = float(tables[0, cell, pair]), cell // 3 - 1.0, cell % 3 - 1.0
            n, a, b = n + count, a + x * count, b + z * count
            aa, bb, ab = aa + x * x * count, bb + z * z * count, ab + x * z * count
            smallest = count if (count > 0) & (count < smallest) else smallest
        fits[N, pair], fits[SMALLEST, pair], fits[SEPARATED, pair] = n, smallest if n else np.nan, 0.0
        fits[R2, pair] = (n * ab - a * b) ** 2 / ((n * aa - a * a) * (n * bb - b * b))
    for pair in range(tables.shape[2] if len(tables) > 1 else 0):
        occupied = mixed = 0  # a bit for each cell
        for cell in range(9):
            count, cases = tables[0, cell, pair], tables[1, cell, pair]
            occupied, mixed = occupied | (count > 0) << cell, mixed | ((cases > 0) & (cases < count)) << cell
        # Four cells in a rectangle, each with cases and controls, hold all four coefficients finite.
        one, two, three = mixed & (mixed >> 3) & 7, mixed & (mixed >> 6), (mixed >> 3) & (mixed >> 6)
        rectangle = (one & (one - 1)) | (two & (two - 1)) | (three & (three - 1))  # Two rows share two columns.
        fits[SEPARATED, pair] = (occupied != mixed) & (full | (rectangle == 0))
