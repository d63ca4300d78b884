"""Counting bits, for kernels that work on bit planes."""

from typing import Any

from numba.extending import intrinsic


def _popcount(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


popcount: Any = intrinsic(_popcount)
"""The number of set bits, in the word's own type. LLVM uses the processor's instruction where there is one."""
