"""The hypergeometric upper tail in log space: the chance that two random sets share `shared` members or more.

The sets have the sizes `a` and `b`, in a universe of `total`. All are floats, so that no product overflows.
"""

import math
from typing import Any

import numpy as np

from edgewise.kernels.options import kernel

_HALF_LOG_TAU = 0.5 * math.log(math.tau)
_STIRLING_ERRORS = np.array(
    [0.0] + [math.lgamma(n + 1) - (n + 0.5) * math.log(n) + n - _HALF_LOG_TAU for n in range(1, 32)]
)


@kernel
def _stirling_error(n: float) -> float:
    if n < len(_STIRLING_ERRORS):
        return _STIRLING_ERRORS[int(n)]
    square = 1 / (n * n)
    return (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680))) / n


@kernel
def _log_choose(n: float, k: float) -> float:
    """By Stirling's series, since a difference of log factorials loses eight digits in a universe of millions."""
    k, rest = min(k, n - k), max(k, n - k)
    if k == 0:
        return 0.0
    errors = _stirling_error(n) - _stirling_error(k) - _stirling_error(rest)
    return (
        (k + 0.5) * math.log(n / k) + (rest + 0.5) * math.log1p(k / rest) - 0.5 * math.log(n) - _HALF_LOG_TAU + errors
    )


@kernel(inline=True)
def _step(shared: float, a: float, b: float, total: float) -> float:
    """P(shared + 1) / P(shared)."""
    return (a - shared) * (b - shared) / ((shared + 1) * (total - a - b + shared + 1))


@kernel
def _far_tail(shared: float, a: float, b: float, total: float) -> tuple[float, float]:
    """For a count from the mode up, where the terms fall: ln of the tail, and the tail over its first term."""
    term = ratio = 1.0
    count = shared
    while term > 1e-17 * ratio:
        term *= _step(count, a, b, total)
        ratio += term
        count += 1
    small, large = min(a, b), max(a, b)
    first = _log_choose(large, shared) + _log_choose(total - large, small - shared) - _log_choose(total, small)
    return first + math.log(ratio), ratio


@kernel(inline=True)
def mode(a: float, b: float, total: float) -> float:
    return np.floor((a + 1) * (b + 1) / (total + 2))


@kernel
def log_hypergeometric_tails(first: float, a: float, b: float, total: float, out: np.ndarray) -> None:
    """Fill `out` with ln of the tails at `first`, `first + 1` and so on. Each after one costs a single logarithm."""
    a, b = min(a, b), max(a, b)
    certain, peak, last = max(0.0, a + b - total), mode(a, b, total), first + len(out) - 1
    for index in range(len(out)):
        out[index] = 0.0 if first + index <= certain else -np.inf
    low, high = max(first, max(peak, certain) + 1), min(last, a)
    if low <= high:
        log_tail, ratio = _far_tail(high, a, b, total)
        for count in range(int(high), int(low) - 1, -1):
            out[count - int(first)] = log_tail
            ratio *= _step(count - 1.0, a, b, total)
            log_tail += math.log(1 + 1 / ratio)
            ratio += 1
    # Up to the mode, take the chance of sharing fewer: that of sharing more with the other set's complement.
    low, high = max(first, certain + 1), min(last, min(peak, a))
    if low <= high:
        log_tail, ratio = _far_tail(a - low + 1, a, total - b, total)
        for count in range(int(low), int(high) + 1):
            out[count - int(first)] = math.log1p(-math.exp(log_tail))
            ratio *= _step(a - count, a, total - b, total)
            log_tail += math.log(1 + 1 / ratio)
            ratio += 1


@kernel
def log_hypergeometric_tail_of_each(shared: np.ndarray, a: np.ndarray, b: np.ndarray, total: Any) -> np.ndarray:
    out, totals = np.empty(len(shared)), np.zeros(len(shared)) + total  # one total, or one for each
    for at in range(len(out)):
        log_hypergeometric_tails(float(shared[at]), float(a[at]), float(b[at]), totals[at], out[at : at + 1])
    return out
