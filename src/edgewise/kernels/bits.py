"""Counting and finding set bits."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from edgewise.kernels.options import kernel


def _popcount(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


popcount: Any = intrinsic(_popcount)
"""The number of set bits, in the word's own type. LLVM uses the processor's instruction where there is one."""


def _sixty_four(typing: Any, marks: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        first = builder.gep(context.make_array(marks)(context, builder, values[0]).data, [values[1]])
        loaded = builder.load(builder.bitcast(first, vector.as_pointer()), align=1, typ=vector)
        return builder.bitcast(builder.icmp_unsigned("!=", loaded, ir.Constant(vector, None)), ir.IntType(64))

    return (types.uint64(marks, types.intp), build) if marks.layout == "C" and marks.dtype == types.boolean else None


_word_of: Any = intrinsic(_sixty_four)
"""64 booleans, from `start` on, as the bits of a word."""


@kernel
def list_marked(marks: np.ndarray, out: np.ndarray) -> int:
    """Write the positions of a row's true values to `out`, and count them.

    A test in a loop of its own vectorises. Listing its few hits then takes one unpredictable branch for 64 cells.
    """
    count, one, whole = np.uint64(0), np.uint64(1), len(marks) // 64 * 64
    for start in range(0, whole, 64):
        word = _word_of(marks, start)
        while word:
            out[count] = start + np.int64(popcount(~word & (word - one)))
            word &= word - one
            count += one
    for position in range(whole, len(marks)):
        if marks[position]:
            out[count] = position
            count += one
    return int(np.int64(count))


@kernel
def list_marked_by_row(marks: np.ndarray, starts: np.ndarray, columns: np.ndarray) -> None:
    """Fill the two index arrays of a CSR matrix."""
    for row in range(len(marks)):
        starts[row + 1] = starts[row] + list_marked(marks[row], columns[starts[row] :])
