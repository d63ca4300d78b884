"""The null law of a test: the share u of variance that it explains follows Beta(a/2, b/2).

The log-likelihood ratio per sample is L = -ln(1 - u) / 2. Everything here works on u, which spares the logarithms.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgewise.kernels import kernel
from edgewise.kernels.tails import log_beta_function, log_beta_tail

CERTAIN = 1 - 1e-9
"""A share that only rounding keeps from 1."""

_KNOTS = 768


class Law(NamedTuple):
    a: float
    b: float
    log_beta: float
    knots_per_root: float
    table: np.ndarray
    """The log tail and its slope at equal steps of sqrt(u), in which it is smooth. Cubics between them err by 1e-10."""


@lru_cache(maxsize=4096)
def null_law(a: int, b: int) -> Law:
    reach = min(0.7, (math.sqrt(a) + 8) / math.sqrt(a + b))
    law = Law(float(a), float(b), log_beta_function(a / 2, b / 2), (_KNOTS - 1) / reach, np.empty((_KNOTS, 2)))
    _tabulate(law)
    return law


@kernel
def _tabulate(law: Law) -> None:
    for knot in range(_KNOTS):
        root = knot / law.knots_per_root
        share = root * root
        tail = log_beta_tail(share, 1 - share, law.a / 2, law.b / 2, law.log_beta)
        log_power = 0.0 if law.a == 1 else (law.a - 1) * np.log(root)
        slope = -2 * math.exp(log_power + (law.b / 2 - 1) * math.log1p(-share) - law.log_beta - tail)
        law.table[knot, 0], law.table[knot, 1] = tail, slope / law.knots_per_root


@kernel(inline=True)
def log_tail(share: float, law: Law) -> float:
    """ln p."""
    position = math.sqrt(share) * law.knots_per_root
    if not position < _KNOTS - 1:
        return log_beta_tail(share, 1 - share, law.a / 2, law.b / 2, law.log_beta)
    knot = int(position)
    offset, left, left_slope = position - knot, law.table[knot, 0], law.table[knot, 1]
    rise, right_slope = law.table[knot + 1, 0] - left, law.table[knot + 1, 1]
    bend = 3 * rise - 2 * left_slope - right_slope + offset * (left_slope + right_slope - 2 * rise)
    return min(0.0, left + offset * (left_slope + offset * bend))


@kernel
def log_tails(shares: np.ndarray, law: Law) -> np.ndarray:
    tails = np.empty(len(shares))
    for index in range(len(shares)):
        tails[index] = log_tail(shares[index], law)
    return tails


@kernel
def share_at(log_p: float, law: Law, halvings: int) -> float:
    """The share whose tail is `log_p`, from below."""
    root, step = 0.0, 0.5
    if log_p > law.table[-1, 0]:
        step = 0.5 * (_KNOTS - 1) / law.knots_per_root
    for _ in range(halvings):
        root += step if log_tail((root + step) ** 2, law) > log_p else 0.0
        step /= 2
    return root * root


def log_density(shares: np.ndarray, a: float, b: float) -> np.ndarray:
    """ln of the density of L at these shares."""
    return math.log(2) + (a / 2 - 1) * np.log(shares) + b / 2 * np.log1p(-shares) - log_beta_function(a / 2, b / 2)
