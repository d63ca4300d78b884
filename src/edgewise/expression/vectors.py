"""Rows over the samples as vectors whose products are correlations."""

from typing import NamedTuple

import numpy as np

from edgewise.kernels import kernel

NOTHING_LEFT = 1e-10
"""A share of a row's variation so small that only rounding is left."""
MEDIAN_TO_SD = 1.4826
"""From the median absolute deviation of a normal distribution."""


def stretches(count: int, samples: int, values: int = 1 << 18) -> list[slice]:
    """Slices of `count` rows, each with about this many values."""
    step = max(8, values // max(samples, 1))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def as_slice(rows: np.ndarray) -> np.ndarray | slice:
    """If they are consecutive, which spares a copy."""
    return slice(rows[0], rows[-1] + 1) if len(rows) and np.all(np.diff(rows) == 1) else rows


def spread_rows(ids: list[str], most: int) -> np.ndarray:
    """Some rows, evenly spaced in the order of the ids, so that the order of a file changes nothing."""
    return np.argsort(ids)[np.linspace(0, len(ids) - 1, min(most, len(ids))).astype(np.intp)]


class Moments(NamedTuple):
    """Of each row, over the samples that it has."""

    mean: np.ndarray
    length: np.ndarray
    skew: np.ndarray
    """NaN for a constant."""


def standardise(values: np.ndarray) -> Moments:
    """Centre each row in place and give it length 1. A missing value becomes 0, as does a constant row."""
    moments = Moments(*np.empty((3, len(values))))
    _standardise(values, *moments)
    return moments


@kernel(fast=True)
def _standardise(values: np.ndarray, means: np.ndarray, lengths: np.ndarray, skews: np.ndarray) -> None:
    for at in range(len(values)):
        row = values[at]
        total = count = squares = cubes = 0.0
        for sample in range(len(row)):
            present = row[sample] == row[sample]
            total += row[sample] if present else 0.0
            count += 1.0 if present else 0.0
        mean = total / count
        for sample in range(len(row)):
            value = row[sample] = row[sample] - mean if row[sample] == row[sample] else 0.0
            squares += value * value
            cubes += value * value * value
        scale = 1 / np.sqrt(squares) if squares > 1e-9 else 0.0
        for sample in range(len(row)):
            row[sample] *= scale
        means[at], lengths[at] = mean, np.sqrt(squares)
        skews[at] = cubes * scale**3 * np.sqrt(len(row)) if scale else np.nan


def skewness(vectors: np.ndarray) -> np.ndarray:
    """Of centred rows of length 1."""
    return np.vecdot(vectors * vectors, vectors) * vectors.shape[-1] ** 0.5


def independence(unit: np.ndarray) -> np.ndarray:
    """For centred rows of length 1: one over the sum of each one's clear positive correlations."""
    r = unit @ unit.T
    return 1 / np.where(r > 3.5 / np.sqrt(unit.shape[1]), r, 0).sum(axis=1, dtype=np.float64).clip(1)


def to_unit_residuals(values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Replace each row by what the covariates leave of it, of length 1, and 0 where it is missing. Returns `values`."""
    present = ~np.isnan(values)
    standardise(values)
    remove_covariates(values, present, covariates)
    left = np.vecdot(values, values)
    return np.divide(values, np.sqrt(np.where(left > NOTHING_LEFT, left, np.inf))[:, None], out=values)


def remove_covariates(values: np.ndarray, present: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Replace each variable by its residuals on the samples that it has, and return the covariates' rank on those.

    `values` is variables by samples, or variables by vectors by samples, with 0 where `present` is false.
    `covariates` has orthonormal rows.
    """
    vectors, rank = values[:, None] if values.ndim == 2 else values, np.full(len(values), len(covariates))
    fitted, gappy = np.tensordot(vectors, covariates.T, 1), np.flatnonzero(~present.all(axis=1))
    for part in stretches(len(gappy), covariates.size):
        rows = gappy[part]
        squares, axes = np.linalg.eigh((covariates * present[rows, None]) @ covariates.T)
        rank[rows] = np.count_nonzero(squares > NOTHING_LEFT, axis=1)
        fitted[rows] = fitted[rows] @ axes / np.where(squares > NOTHING_LEFT, squares, np.inf)[:, None] @ axes.mT
    vectors -= np.tensordot(fitted, covariates, 1)
    vectors[gappy] *= present[gappy, None]
    return rank
