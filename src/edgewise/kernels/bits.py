"""Counting bits, for kernels that work on bit planes."""

from typing import Any

from numba.extending import intrinsic


@intrinsic
def popcount(typing: Any, word: Any) -> Any:
    """The number of set bits, in the word's own type. LLVM uses the processor's instruction where there is one."""
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])
