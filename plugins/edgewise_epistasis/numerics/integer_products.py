"""The screen's sums over samples, in 16-bit integers, which multiply twice as fast as single-precision floats.

The values are counts or dosages from 0 to 2. Rounding moves a sum by well under 1% of its standard deviation.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from edgewise.kernels import kernel
from edgewise_epistasis.numerics.cholesky import aligned
from edgewise_epistasis.study.markers import less_centre

Coded = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Markers by samples, and each marker's centre and scale."""
Factors = tuple[np.ndarray, np.ndarray]
"""Integers as stretches by rows by samples, and what 1 stands for in each row."""
ROWS, COLUMNS = 2, 4
"""A tile's sums and factors just fit the sixteen vector registers."""
_WIDTH = 16
_PAIRWISE = "llvm.x86.avx2.pmadd.wd"
_STRETCH, _LARGEST = 1024, 4000.0  # A 32-bit sum takes an eighth of a stretch, and cannot overflow.


@intrinsic
def _tile(typing: Any, left: Any, first: Any, right: Any, out: Any) -> Any:
    """The dot products of two rows of `left`, from the `first` on, with the four rows of `right`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        left, right, out = (context.make_array(signature.args[at])(context, builder, args[at]) for at in (0, 2, 3))
        index, word = ir.IntType(64), ir.IntType(32)
        shorts, words = ir.VectorType(ir.IntType(16), _WIDTH), ir.VectorType(word, _WIDTH // 2)

        def pick(one: Any, other: Any, places: Any) -> Any:
            return builder.shuffle_vector(one, other, ir.VectorType(word, len(places))(list(places)))

        def loaded(array: Any, line: Any, at: Any) -> Any:
            start = builder.mul(line, builder.extract_value(array.shape, 1))
            place = builder.gep(array.data, [builder.add(start, at)])
            return builder.load(builder.bitcast(place, shorts.as_pointer()), align=2)

        def pairwise(one: Any, other: Any) -> Any:
            """The products, summed in neighbouring pairs. LLVM does not find the AVX2 instruction for it unaided."""
            _, processor, features = context.codegen().magic_tuple()
            if "+avx2" in features or (processor == "haswell" and not features):
                kind = ir.FunctionType(words, [shorts, shorts])
                return builder.call(cgutils.get_or_insert_function(builder.module, kind, _PAIRWISE), [one, other])
            wide = builder.mul(*(builder.sext(part, ir.VectorType(word, _WIDTH)) for part in (one, other)))
            return builder.add(*(pick(wide, wide, range(start, _WIDTH, 2)) for start in range(2)))

        totals = [[cgutils.alloca_once_value(builder, words(None)) for _ in range(COLUMNS)] for _ in range(ROWS)]
        for total in (one for sums in totals for one in sums):
            builder.store(words(None), total)
        length = builder.extract_value(right.shape, 1)
        with cgutils.for_range_slice(builder, index(0), length, index(_WIDTH)) as (at, _):
            rows = [loaded(left, builder.add(args[1], index(i)), at) for i in range(ROWS)]
            for j in range(COLUMNS):
                column = loaded(right, index(j), at)
                for row, sums in zip(rows, totals, strict=True):
                    builder.store(builder.add(builder.load(sums[j]), pairwise(row, column)), sums[j])

        def folded(one: Any, other: Any) -> Any:
            return builder.fadd(*(pick(one, other, [at + odd for at in (0, 2, 8, 10, 4, 6, 12, 14)]) for odd in (0, 1)))

        for i, sums in enumerate(totals):
            a, b, c, d = (builder.sitofp(builder.load(one), ir.VectorType(ir.FloatType(), 8)) for one in sums)
            twice = folded(folded(a, b), folded(c, d))
            four = builder.fadd(pick(twice, twice, range(4)), pick(twice, twice, range(4, 8)))
            place = builder.bitcast(builder.gep(out.data, [index(i * COLUMNS)]), four.type.as_pointer())
            builder.store(four, place, align=4)

    return types.void(left, types.int64, right, out), generate


def in_integers(parts: Iterable[np.ndarray], count: int, samples: int) -> Factors:
    """So many rows over the samples, which come a few at a time. They are padded to whole tiles and stretches."""
    stretches, done = -(-samples // _STRETCH), 0
    integers = np.zeros((-(-count // ROWS) * ROWS, -(-samples // (stretches * _WIDTH)) * stretches * _WIDTH), np.int16)
    units = np.zeros(len(integers), np.float32)
    for part in parts:
        rows, done = slice(done, done + len(part)), done + len(part)
        units[rows] = abs(part).max(axis=1) / _LARGEST + 1e-30
        np.rint(part / units[rows, None], out=integers[rows, :samples], casting="unsafe")
    stretched = aligned(stretches, len(integers), integers.shape[1] // stretches, kind=np.int16)
    stretched[:] = integers.reshape(len(integers), stretches, -1).swapaxes(0, 1)
    return stretched, units


@kernel(fast=True)
def add_products(first: Factors, second: Coded, power: int, diagonal: int, left: int, out: np.ndarray) -> None:
    """Add to `out`, from the column `left` on, each factor times each standardised marker to the power 1 or 2.

    Rows beyond a column plus `diagonal` are not needed.
    """
    (stretched, units), (values, centres, scales), length = first, second, first[0].shape[2]
    others, own_units = np.zeros((COLUMNS, length), np.int16), np.zeros(COLUMNS, np.float32)
    found = np.empty((ROWS, COLUMNS), np.float32)
    for start in range(0, values.shape[1], length):
        factors = stretched[start // length]
        for column in range(0, len(values), COLUMNS):
            for j in range(min(COLUMNS, len(values) - column)):
                own, centre = values[column + j, start : start + length], np.float32(centres[column + j])
                largest, scale = max(centre, np.float32(2) - centre), scales[column + j]
                per_unit = np.float32(_LARGEST / (largest * largest if power == 2 else largest))
                own_units[j] = (scale * scale if power == 2 else scale) / per_unit
                for s in range(len(own)):
                    b = less_centre(own[s], centre)
                    others[j, s] = np.int16(np.int32(np.rint((b * b if power == 2 else b) * per_unit)))
            for row in range(0, min(len(factors), column + COLUMNS + diagonal), ROWS):
                _tile(factors, row, others, found)  # type: ignore[call-arg]
                for i in range(ROWS):
                    line, unit = np.uint64(row + i), units[np.uint64(row + i)]
                    for j in range(COLUMNS):
                        out[line, np.uint64(left + column + j)] += found[i, j] * unit * own_units[j]
