import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgewise.kernels.hypergeometric import log_hypergeometric_tails


def tails(first, a, b, total, count=1):
    out = np.empty(count)
    log_hypergeometric_tails(float(first), float(a), float(b), float(total), out)
    return out


@pytest.mark.parametrize(
    ("shared", "a", "b", "total", "expected"),
    [  # -phyper(shared - 1, a, total - a, b, lower.tail = FALSE, log.p = TRUE) / log(10) in R
        (2, 5, 3, 7, 0.0669467896306),
        (0, 5, 3, 20, 0),
        (1, 3000, 3000, 6000, 0),
        (4, 7, 7, 10, 0),
        (5, 7, 7, 10, 0.149762320333),
        (40, 50, 300, 1600, 20.8096656641),
        (1500, 3000, 3000, 6000, 0.292174978143),
        (500, 500, 500, 20000, 1013.69683987),
        (3000, 3000, 3000, 6000, 1804.19282032),
        (10, 10, 100000, 10000000, 20.0001934844),
        (10001, 1000000, 50000, 10000000, 972.720294566),
    ],
)
def test_tails_are_rs(shared, a, b, total, expected):
    assert -tails(shared, a, b, total)[0] / math.log(10) == pytest.approx(expected, rel=1e-11, abs=0)


@given(st.data())
def test_a_window_of_tails_is_exact(data):
    total = data.draw(st.integers(1, 150))
    a, b, first = (data.draw(st.integers(0, total)) for _ in range(3))
    terms = [math.comb(a, i) * math.comb(total - a, b - i) for i in range(min(a, b) + 1)]
    exact = [Fraction(sum(terms[k:]), math.comb(total, b)) for k in range(first // 3, first // 3 + 60)]
    expected = [math.log1p(tail - 1) if tail > 0.5 else math.log(tail) if tail else -math.inf for tail in exact]
    np.testing.assert_allclose(tails(first // 3, a, b, total, 60), expected, rtol=1e-11)
