"""A test of a model's last columns that holds when the variance is not what the family says."""

import math

import numpy as np

from edgewise.kernels import kernel
from edgewise_epistasis.numerics.glm import ETA, SCORE, SCRATCH, WEIGHT, add_multiple, dot, inverse_row


@kernel(fast=True)
def robust_test(
    design: np.ndarray,
    beta: np.ndarray,
    factor: np.ndarray,
    dispersion: float,
    restricted: bool,
    samples: np.ndarray,
    variances: np.ndarray,
) -> tuple[float, float]:
    """Give the last coefficients their HC3 `variances`. Return a chi-square statistic and the fewest df of its parts.

    The Wald statistic is a sum of squared t values. Each has only as many df as samples carry it (Satterthwaite), and
    is turned into a normal score with those, or a handful of rare homozygotes would give a false tiny p.
    If `restricted`, the statistic takes its variance from the residuals without the last columns (a score test), so
    that a few outliers cannot make it large. It overwrites `design`.
    """
    size, count = design.shape
    first = size - len(variances)
    for s in range(count):
        samples[ETA, s], samples[SCRATCH, s] = math.sqrt(samples[WEIGHT, s]), 1.0
    for k in range(size):  # Whiten the columns, and take their leverage from 1.
        for s in range(count):
            design[k, s] *= samples[ETA, s]
        for j in range(k):
            add_multiple(design, k, -factor[k, j], design, j)
        scale = 1.0 / factor[k, k] if factor[k, k] else 0.0
        for s in range(count):
            design[k, s] *= scale
            samples[SCRATCH, s] -= design[k, s] ** 2
    for s in range(count):
        rest, weight = samples[SCRATCH, s], samples[WEIGHT, s]
        known = (rest > 1e-6) & (weight > 0)
        samples[SCRATCH, s] = samples[SCORE, s] ** 2 / (weight * rest * rest) if known else dispersion
    row, scores = np.empty(size), np.zeros(size)
    for k in range(first, size):
        estimable = inverse_row(factor, size, k, row) > 0
        for s in range(count):
            samples[ETA, s] = 0.0
        for i in range(k, size):
            add_multiple(samples, ETA, row[i], design, i)
            scores[k] += factor[i, k] * beta[i]
        variances[k - first] = _weighted_dot(samples, ETA, ETA, samples) if estimable else math.nan
    if restricted:
        for s in range(count):
            samples[SCRATCH, s] = samples[SCORE, s] / math.sqrt(samples[WEIGHT, s]) if samples[WEIGHT, s] > 0 else 0.0
        for k in range(first, size):
            add_multiple(samples, SCRATCH, scores[k], design, k)
        for s in range(count):
            samples[SCRATCH, s] **= 2
    statistic, earlier, fewest = 0.0, 0, math.inf
    for k in range(first, size):
        if not factor[k, k]:
            continue
        spread, fourth = _weighted_dot(design, k, k, samples), 0.0
        for s in range(count):
            fourth += design[k, s] ** 4
        df = max(dot(design, k, design, k) ** 2 / fourth - 1, 1.0)
        square = scores[k] ** 2 / spread
        statistic += square if restricted else max(df - earlier - 0.5, 0.5) * math.log1p(square / df)
        earlier, fewest = earlier + 1, min(fewest, df)
        for i in range(k + 1, size):
            shared = _weighted_dot(design, i, k, samples) / spread
            add_multiple(design, i, -shared, design, k)
            scores[i] -= shared * scores[k]
    return statistic, fewest


@kernel(fast=True)
def _weighted_dot(rows: np.ndarray, i: int, j: int, samples: np.ndarray) -> float:
    total = 0.0
    for s in range(rows.shape[1]):
        total += rows[i, s] * rows[j, s] * samples[SCRATCH, s]
    return total
