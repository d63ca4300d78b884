"""Least squares for a rectangle of pairs, from sums over the samples.

With x and z two markers less their centres, each entry of a pair's normal equations is the sum of some vector times
x^a z^b, over the samples typed at both. Calls are centred on 1, so that x^3 = x, and x^2 is 1/2 less the dominance
column. The powers 0 to 2 thus serve both tests.
"""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import pooled
from edgewise_epistasis.numerics.cholesky import ALIASED, aligned, solve
from edgewise_epistasis.numerics.fits import DF, DF_RESIDUAL, EFFECTS, MAIN, STATISTIC, N
from edgewise_epistasis.numerics.tables import POWERS
from edgewise_epistasis.study.markers import MISSING, Markers

Factors = Sequence[tuple[np.ndarray, int]]
"""Vectors by samples, each with the highest power that it meets."""
WIDTH = 256
"""The most markers of a second side."""
_SAMPLES_AT_ONCE = 2048
TERMS = {1: [(0, 0), (1, 0), (0, 1), (1, 1)]}
"""By the columns that a marker has: each design column's a and b."""
TERMS[2] = [(0, 0), (1, 0), (2, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 1), (2, 2)]


class Side:
    """Some markers that are to be paired with many others."""

    def __init__(self, markers: Markers, rows: np.ndarray) -> None:
        self.markers, self.rows, self.centres = markers, rows, markers.scaling[0][rows]

    @cached_property
    def values(self) -> np.ndarray:
        return self.markers.values(self.rows)

    @cached_property
    def lists(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For calls: each marker's commonest, its other samples by class, and where each class starts.

        The classes are 0, 1, 2 and missing. A last list has all samples, as if they were missing.
        """
        commonest, (count, width) = np.append(np.rint(self.centres), 0).astype(np.intp), self.values.shape
        samples, starts = pooled((count + 1, width + 1), np.uint32), np.zeros((count + 1, 5), np.intp)
        samples[-1], starts[-1, -1] = np.arange(width + 1), width
        _list_samples(self.values, commonest, samples, starts)
        return commonest, samples, starts


def cross_sums(first: Side, second: Side, factors: Factors, known: np.ndarray) -> np.ndarray:
    """Below the `known` sums, for each factor: a by b by vectors, all as rows, by the pairs of the two sides."""
    ends = np.cumsum([len(known), *(len(vectors) * (degree + 1) ** 2 for vectors, degree in factors)])
    sums, called = pooled((ends[-1], known.shape[1])), first.values.dtype == second.values.dtype == np.int8
    sums[: len(known)], strip = known, np.ascontiguousarray(second.values.T) if called else known
    for (vectors, degree), part in zip(factors, np.split(sums, ends[:-1])[1:], strict=True):
        part = part.reshape(degree + 1, degree + 1, len(vectors), len(first.rows), -1)
        if called:
            _by_cells(first.lists, strip, vectors, aligned(5, 3, WIDTH), part)
        else:
            _by_products(first, second, vectors, part)
    return sums


def _by_products(first: Side, second: Side, vectors: np.ndarray, sums: np.ndarray) -> None:
    """For dosages. The power 0 marks the samples with a value; if all have one it is one row, and almost free."""
    sums.fill(0)
    for start in range(0, vectors.shape[1], _SAMPLES_AT_ONCE):
        some, powers = slice(start, start + _SAMPLES_AT_ONCE), []
        for values, centres in ((side.values[:, some], side.centres) for side in (first, second)):
            typed = values >= 0 if values.dtype == np.int8 else ~np.isnan(values)
            x = np.where(typed, values - centres[:, None], 0)
            powers.append([1.0 * (typed[:1] if typed.all() else typed), x, x * x][: len(sums)])
        for a, own in enumerate(powers[0]):
            left = (vectors[:, None, some] * own).reshape(-1, own.shape[1])
            for b, other in enumerate(powers[1]):
                sums[a, b] += (left @ other.T).reshape(len(vectors), len(own), -1)


@kernel
def _list_samples(calls: np.ndarray, commonest: np.ndarray, samples: np.ndarray, starts: np.ndarray) -> None:
    for row in range(len(calls)):
        count = 0
        for own in range(4):
            for s in range(0 if own == commonest[row] else calls.shape[1]):
                samples[row, np.uint64(count)] = s
                count += calls[row, s] == (own if own < 3 else MISSING)
            starts[row, own + 1] = count


@kernel(fast=True)
def _by_cells(lists: tuple, strip: np.ndarray, vectors: np.ndarray, cells: np.ndarray, sums: np.ndarray) -> None:
    """For calls. `strip` is samples by the second markers. A first marker's commonest call gets what is left."""
    commonest, samples, starts = lists
    across = range(strip.shape[1])  # The last of the five classes of `cells` is all samples.
    for v in range(len(vectors)):
        for row in range(-1, len(samples) - 1):
            for own in range(4):
                into, last = own + (own == 3 and row < 0), starts[row, own + 1] - 1
                cells[into].fill(0.0)
                # With the power 0 alone, only the missing matter. Four at a time spare stores.
                for at in range(starts[row, own] if own == 3 or len(sums) > 1 else last + 1, last + 1, 4):
                    s0, s1 = samples[row, at], samples[row, min(at + 1, last)]
                    s2, s3 = samples[row, min(at + 2, last)], samples[row, min(at + 3, last)]
                    w0, w1 = vectors[v, s0], vectors[v, s1] * (at < last)
                    w2, w3 = vectors[v, s2] * (at + 1 < last), vectors[v, s3] * (at + 2 < last)
                    for j in across:
                        for call in range(3):
                            total, code = cells[into, call, j], np.int8(call)
                            total = total + w0 if strip[s0, j] == code else total
                            total = total + w1 if strip[s1, j] == code else total
                            total = total + w2 if strip[s2, j] == code else total
                            cells[into, call, j] = total + w3 if strip[s3, j] == code else total
            if row < 0:
                continue
            for call in range(3):
                for j in across:
                    listed = cells[0, call, j] + cells[1, call, j] + cells[2, call, j] + cells[3, call, j]
                    cells[commonest[row], call, j] = cells[4, call, j] - listed
            for power in range(len(sums) ** 2):
                a, b = divmod(power, len(sums))
                for j in across:
                    total = 0.0
                    for cell in range(9):
                        total += POWERS[3 * a + b, cell] * cells[cell // 3, cell % 3, j]
                    sums[a, b, v, row, j] = total


@cache
def _layout(degree: int, vectors: int) -> np.ndarray:
    """Where `least_squares` finds each product of two of: the covariates, the design columns, and the response."""
    (a, b), covariates = np.transpose(TERMS[degree]), vectors - 1
    terms, others = covariates + np.arange(len(a)), np.append(np.arange(covariates), covariates + len(a))
    layout, power = np.zeros((len(a) + vectors,) * 2, np.intp), np.array([0, 1, 2, 1, 2])
    layout[np.ix_(terms, terms)] = 3 * power[a[:, None] + a] + power[b[:, None] + b]
    layout[np.ix_(terms, others)] = 9 + ((degree + 1) * a + b)[:, None] * vectors + np.arange(vectors)
    one, other = np.tril_indices(vectors)
    layout[others[one], others[other]] = 9 + len(a) * vectors + np.arange(len(one))
    return np.maximum(layout, layout.T)[:, :-1].copy()


def least_squares(
    sums: np.ndarray, degree: int, vectors: int, dispersed: bool, fits: np.ndarray, bar: float = 0.0
) -> None:
    """Fill in the test of the products, and the effects of the pairs whose statistics reach the `bar`.

    The vectors are the covariates and then the response. `sums` has rows for the weights up to degree 2, the weighted
    vectors up to the test's degree, and the weighted products of two vectors in the order of a lower triangle.
    Unless `dispersed` the residual variance is 1, which gives a score test.
    """
    tested = degree**2
    found, dispersion = solve(sums, _layout(degree, vectors), 0 if bar else tested), np.ones(sums.shape[1])
    gains, df = found.scores[0] ** 2, found.kept[-tested:].sum(axis=0, dtype=np.uint8)
    fits[DF], fits[DF_RESIDUAL] = df, fits[N] - found.kept.sum(axis=0, dtype=np.int16) if dispersed else np.inf
    if dispersed:
        rest = sums[-1] - gains.sum(axis=0)
        dispersion = np.where((rest > ALIASED * fits[N]) & (fits[DF_RESIDUAL] > 0), rest / fits[DF_RESIDUAL], np.nan)
    fits[STATISTIC], fits[MAIN] = gains[-tested:].sum(axis=0) / dispersion, gains[vectors:-tested].sum(axis=0)
    at = np.flatnonzero(fits[STATISTIC] >= 0.999 * bar) if bar else slice(None)
    found = solve(sums[:, at], _layout(degree, vectors), tested) if bar else found
    effects, signs = fits[EFFECTS : EFFECTS + 2 * tested], np.array([1, -1, -1, 1])[:tested, None]
    effects[::2, at], effects[1::2, at] = found.coefficients[0] * signs, found.variances * dispersion[at]
    fits[EFFECTS + 2 * tested :] = np.nan
