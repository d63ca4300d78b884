"""What Numba does not vectorise unaided: exp, log, and sums over listed samples held in registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from edgewise.kernels import kernel

STRIP = 32
"""Markers whose calls lie side by side for each sample."""
LANES = 128
"""Pairs whose models are solved side by side."""

_LN2 = 0.6931471805599453
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD


def _reinterpreting(target: Any) -> Any:
    @intrinsic
    def cast(typing: Any, value: Any) -> Any:
        return target(value), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(target))

    return cast


_bits, _float = _reinterpreting(types.int64), _reinterpreting(types.float64)


@kernel(fast=True, inline=True)
def exp(x: float) -> float:
    """e to the power x, for x within 700 of zero."""
    twos = np.floor(x * (1 / _LN2) + 0.5)
    r = x - twos * _LN2
    high = 1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r / 479001600))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * high))))))
    return series * _float(_bits(twos + (2.0**52 + 1023)) << 52)


@kernel(fast=True, inline=True)
def log(x: float) -> float:
    """The natural logarithm of a positive, finite x."""
    twos = (_bits(x) - _BITS_OF_ROOT_HALF) >> 52
    near_one = _float(_bits(x) - (twos << 52))
    s = (near_one - 1) / (near_one + 1)
    q = s * s
    high = 1 / 11 + q * (1 / 13 + q * (1 / 15 + q * (1 / 17 + q / 19)))
    return np.int32(twos) * _LN2 + 2 * s * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * high)))))


def _strip_sums(count: int) -> Any:
    """`out[v] = sum of (strip[s] & mask) * vectors[v, s] for s in samples[span]`, for the first `count` vectors."""

    @intrinsic
    def sums(typing: Any, strip: Any, mask: Any, samples: Any, vectors: Any, out: Any, span: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            strip, samples, vectors, out = (
                context.make_array(signature.args[at])(context, builder, args[at]) for at in (0, 2, 3, 4)
            )
            index, word = ir.IntType(64), ir.IntType(32)
            codes, words, floats = (ir.VectorType(kind, STRIP) for kind in (ir.IntType(8), word, ir.DoubleType()))

            def spread(value: Any, kind: Any) -> Any:
                first = builder.insert_element(kind(None), value, word(0))
                return builder.shuffle_vector(first, kind(None), words(None))

            def at(array: Any, offset: Any, kind: Any) -> Any:
                return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())

            wanted, length = spread(builder.trunc(args[1], word), words), builder.extract_value(vectors.shape, 1)
            totals = [cgutils.alloca_once_value(builder, floats(None)) for _ in range(count)]
            start, stop = cgutils.unpack_tuple(builder, args[5])
            with cgutils.for_range(builder, stop, start) as loop:
                sample = builder.zext(builder.load(at(samples, loop.index, word)), index)
                row = builder.load(at(strip, builder.mul(sample, index(STRIP)), codes), align=1)
                row = builder.sitofp(builder.and_(builder.zext(row, words), wanted), floats)
                for vector, total in enumerate(totals):
                    place = builder.add(sample, builder.mul(length, index(vector)))
                    weight = spread(builder.load(at(vectors, place, ir.DoubleType())), floats)
                    term = builder.fmul(row, weight, flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
            stride = builder.extract_value(out.shape, 1)
            for vector, total in enumerate(totals):
                builder.store(builder.load(total), at(out, builder.mul(stride, index(vector)), floats), align=8)

        return types.void(strip, types.int64, samples, vectors, out, span), generate

    return sums


sums_of_one, sums_of_two, sums_of_four = (_strip_sums(count) for count in (1, 2, 4))
