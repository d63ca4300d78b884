"""Logarithms of tail probabilities, exact far below the smallest float."""

import math

from edgewise.kernels.options import kernel

_TINY = 1e-300
_CONVERGED = 1e-15
_MOST_TERMS = 100_000


@kernel
def log_beta_function(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@kernel
def _beta_fraction(x: float, a: float, b: float) -> float:
    """The continued fraction of the incomplete beta function (DLMF 8.17.22), by forward recurrence."""
    numerator_before, denominator_before = 1.0, 1.0
    numerator, denominator = 1.0, 1.0 - (a + b) * x / (a + 1.0)
    for step in range(1, _MOST_TERMS):
        even = step * (b - step) * x / ((a + 2 * step - 1.0) * (a + 2 * step))
        odd = -(a + step) * (a + b + step) * x / ((a + 2 * step) * (a + 2 * step + 1.0))
        numerator_even = numerator + even * numerator_before
        denominator_even = denominator + even * denominator_before
        scale = 1.0 / (denominator_even + odd * denominator)
        value = (numerator_even + odd * numerator) * scale
        if abs(value * denominator - numerator) <= _CONVERGED * abs(numerator):
            return value
        numerator_before, denominator_before = numerator_even * scale, denominator_even * scale
        numerator, denominator = value, 1.0
    return numerator


@kernel
def log_beta_tail(x: float, rest: float, a: float, b: float, log_beta: float) -> float:
    """ln P(X > x) for X ~ Beta(a, b). `rest` is 1 - x, and `log_beta` is `log_beta_function(a, b)`.

    The caller passes both because it usually knows them better or sooner than this function could.
    """
    if math.isnan(x):
        return math.nan
    if x <= 0.0:
        return 0.0
    if rest <= 0.0:
        return -math.inf
    log_front = a * math.log(x) + b * math.log(rest) - log_beta
    if x < (a + 1.0) / (a + b + 2.0):
        return math.log1p(-math.exp(log_front) * _beta_fraction(x, a, b) / a)
    return log_front + math.log(_beta_fraction(rest, b, a) / b)


@kernel
def log_f_tail(statistic: float, df1: float, df2: float) -> float:
    """ln P(F > statistic). With df1 = 1 and the square of t, it is Student's two-sided tail."""
    if math.isinf(statistic):
        return -math.inf
    if df1 == 1.0 and df2 >= 200.0 and 1e-4 <= statistic <= 40.0:
        # Hill's expansion (CACM algorithm 395) turns Student's t into a normal score, here to 13 digits.
        y, b = (df2 - 0.5) * math.log1p(statistic / df2), 48 * (df2 - 0.5) ** 2
        stretch = 1 + ((((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3) / b
        return math.log(math.erfc(stretch * math.sqrt(y / 2)))
    if df1 == 4.0 and statistic >= 0.01:
        return math.log1p(2 * statistic * df2 / (4 * statistic + df2)) - df2 / 2 * math.log1p(4 * statistic / df2)
    total = df1 * statistic + df2
    return log_beta_tail(df1 * statistic / total, df2 / total, df1 / 2, df2 / 2, log_beta_function(df1 / 2, df2 / 2))


@kernel
def log_chi2_tail(statistic: float, df: float) -> float:
    """ln P(chi-square > statistic). With df = 1 and the square of z, it is the normal two-sided tail."""
    if math.isnan(statistic):
        return math.nan
    if statistic <= 0.0:
        return 0.0
    if math.isinf(statistic):
        return -math.inf
    x, a = statistic / 2, df / 2
    if df == 1.0 and x < 600.0:
        return math.log(math.erfc(math.sqrt(x)))
    log_front = a * math.log(x) - x - math.lgamma(a)
    if x < a + 1.0:
        term = total = 1.0 / a
        for step in range(1, _MOST_TERMS):
            term *= x / (a + step)
            total += term
            if term < total * _CONVERGED:
                break
        return math.log1p(-math.exp(log_front) * total)
    # Legendre's continued fraction, by Lentz's method.
    shift = x + 1.0 - a
    upper, lower = 1.0 / _TINY, 1.0 / shift
    value = lower
    for step in range(1, _MOST_TERMS):
        coefficient = -step * (step - a)
        shift += 2.0
        lower = 1.0 / (coefficient * lower + shift)
        upper = shift + coefficient / upper
        value *= lower * upper
        if abs(lower * upper - 1.0) < _CONVERGED:
            break
    return log_front + math.log(value)
