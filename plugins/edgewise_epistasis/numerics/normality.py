"""Whether residuals are close enough to normal for the far tail of an F test to be believed."""

import math

import numpy as np

from edgewise.kernels import kernel

_SKEW_LIMIT, _KURTOSIS_LIMIT = 3.0, 4.0  # in standard errors
_OUTLIER_CHANCE = 0.005


@kernel(fast=True)
def looks_normal(residuals: np.ndarray, n: float) -> bool:
    """By skewness, kurtosis and the largest of `n` residuals with a mean of 0. Any further entries must be 0."""
    second, third, fourth, largest = 0.0, 0.0, 0.0, 0.0
    for at in range(len(residuals)):
        square = residuals[at] ** 2
        second += square / n
        third += square * residuals[at] / n
        fourth += square * square / n
        largest = max(largest, square)
    return (
        abs(third) <= _SKEW_LIMIT * math.sqrt(6 / n * second**3)
        and fourth <= (3 + _KURTOSIS_LIMIT * math.sqrt(24 / n)) * second**2
        and n * math.erfc(math.sqrt(largest / (2 * second))) >= _OUTLIER_CHANCE
    )
