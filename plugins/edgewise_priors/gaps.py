"""Turning products over all samples into partial correlations over the samples that each pair shares.

The cross products of (covariates, x, y) are known for all samples. Those of the missing ones are taken off, and the
covariates are eliminated, so a pair costs what it lacks and not what it has. `data` holds `values`; `basis`, which is
samples by orthonormal covariates; and `starts` and `gaps`: variable v lacks `gaps[starts[v] : starts[v + 1]]`.
"""

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin.expression import NOTHING_LEFT

_TILE = 128


@kernel
def listed_on_shared_samples(data: tuple, one: np.ndarray, other: np.ndarray, r: np.ndarray, count: np.ndarray) -> None:
    values, basis, starts, gaps = data
    n, k = basis.shape
    cross, row, taken = np.empty((k + 2, k + 2)), np.empty(k + 2), np.full(n, -1)
    for at in range(len(r)):
        x, y, shared = one[at], other[at], n
        if starts[x] == starts[x + 1] and starts[y] == starts[y + 1]:
            continue
        for i in range(k + 2):
            for j in range(i + 1):
                cross[i, j] = i == j
        cross[k + 1, k] = r[at]
        for end in x, y:
            for gap in gaps[starts[end] : starts[end + 1]]:
                if taken[gap] != at:
                    taken[gap], shared, row[k], row[k + 1] = at, shared - 1, values[x, gap], values[y, gap]
                    for i in range(k):
                        row[i] = basis[gap, i]
                    for i in range(k + 2):
                        for j in range(i + 1):
                            cross[i, j] -= row[i] * row[j]
        rank = 0
        for pivot in range(k):
            if cross[pivot, pivot] > NOTHING_LEFT:
                rank += 1
                for i in range(pivot + 1, k + 2):
                    share = cross[i, pivot] / cross[pivot, pivot]
                    for j in range(pivot + 1, i + 1):
                        cross[i, j] -= share * cross[j, pivot]
        count[at] = shared - max(rank - 1, 0)
        varies = min(cross[k, k], cross[k + 1, k + 1]) > NOTHING_LEFT
        r[at] = cross[k + 1, k] / np.sqrt(cross[k, k] * cross[k + 1, k + 1]) if varies else np.nan


@kernel(fast=True)
def rectangle_on_shared_samples(
    data: tuple, rows: np.ndarray, columns: np.ndarray, r: np.ndarray, count: np.ndarray
) -> None:
    """The same for every row with every column, with each step taken for a tile of columns at once."""
    _, basis, starts, gaps = data
    n, k = basis.shape
    cross, shared, share = np.empty((k + 2, k + 2, _TILE)), np.empty(_TILE), np.empty(_TILE)
    lost_x, lost_y, inverse = np.empty((_TILE, k + 1, _TILE)), np.empty((k + 1, _TILE)), np.empty(_TILE)
    for top in range(0, len(rows), _TILE):
        own = rows[top : top + _TILE]
        x, x_gram = _tile(data, own)
        for left in range(0, len(columns), _TILE):
            others = columns[left : left + _TILE]
            y, y_gram = _tile(data, others)
            lacking, counts, y_gaps = np.empty((n, _TILE), np.uint8), np.zeros(n, np.int64), np.zeros(_TILE)
            for column, other in enumerate(others):
                _lost_products(x, basis, gaps[starts[other] : starts[other + 1]], lost_x[column])
                y_gaps[column] = starts[other + 1] - starts[other]
                for gap in gaps[starts[other] : starts[other + 1]]:
                    lacking[gap, counts[gap]] = column
                    counts[gap] += 1
            for row, one in enumerate(own):
                x_gaps, products = gaps[starts[one] : starts[one + 1]], r[top + row, left:]
                _lost_products(y, basis, x_gaps, lost_y)
                for i in range(k):
                    for j in range(i + 1):
                        whole = (i == j) - x_gram[i, j, row]
                        for c in range(_TILE):
                            cross[i, j, c] = whole - y_gram[i, j, c]
                for i in range(k + 1):
                    for c in range(_TILE):
                        cross[k, i, c] = (i == k) - lost_x[c, i, row] if c < len(others) else 0.0
                    for c in range(_TILE):
                        cross[k + 1, i + (i == k), c] = (i == k) - lost_y[i, c]
                for c in range(_TILE):
                    cross[k + 1, k, c] = products[c] if c < len(others) else 0.0
                    shared[c] = n + 1 - len(x_gaps) - y_gaps[c]
                for gap in x_gaps:  # A sample that both lack was taken off twice.
                    for c in lacking[gap, : counts[gap]]:
                        shared[c] += 1
                        for i in range(k):
                            for j in range(i + 1):
                                cross[i, j, c] += basis[gap, i] * basis[gap, j]
                for pivot in range(k):
                    for c in range(_TILE):
                        counted = cross[pivot, pivot, c] > NOTHING_LEFT
                        inverse[c] = 1 / cross[pivot, pivot, c] if counted else 0.0
                        shared[c] -= 1.0 if counted or not pivot else 0.0
                    for i in range(pivot + 1, k + 2):
                        for c in range(_TILE):
                            share[c] = cross[i, pivot, c] * inverse[c]
                        for j in range(pivot + 1, i + 1):
                            _add(cross[i, j], share, cross[j, pivot], -1.0)
                for c in range(len(others)):
                    xx, yy = cross[k, k, c], cross[k + 1, k + 1, c]
                    products[c] = cross[k + 1, k, c] / np.sqrt(xx * yy) if min(xx, yy) > NOTHING_LEFT else np.nan
                    count[top + row, left + c] = shared[c]


@kernel(fast=True)
def _add(total: np.ndarray, one: np.ndarray, other: np.ndarray, sign: float) -> None:
    for c in range(_TILE):
        total[c] += sign * one[c] * other[c]


@kernel
def _tile(data: tuple, variables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their values by sample, and the covariates' cross products over the gaps of each."""
    values, basis, starts, gaps = data
    n, k = basis.shape
    tile, gram = np.zeros((n, _TILE)), np.zeros((k, k, _TILE))
    for at, variable in enumerate(variables):
        for sample in range(n):
            tile[sample, at] = values[variable, sample]
        for gap in gaps[starts[variable] : starts[variable + 1]]:
            for i in range(k):
                for j in range(i + 1):
                    gram[i, j, at] += basis[gap, i] * basis[gap, j]
    return tile, gram


@kernel(fast=True)
def _lost_products(tile: np.ndarray, basis: np.ndarray, gaps: np.ndarray, lost: np.ndarray) -> None:
    """Over these samples, each variable's products with the covariates, and lastly with itself."""
    k = basis.shape[1]
    for i in range(k + 1):
        for c in range(_TILE):
            lost[i, c] = 0.0
    for at in range(0, len(gaps) - 3, 4):  # Four at a time, which saves most of the loads and stores.
        s, t, u, v = gaps[at], gaps[at + 1], gaps[at + 2], gaps[at + 3]
        for i in range(k):
            a, b, d, e = basis[s, i], basis[t, i], basis[u, i], basis[v, i]
            for c in range(_TILE):
                lost[i, c] += a * tile[s, c] + b * tile[t, c] + d * tile[u, c] + e * tile[v, c]
        for c in range(_TILE):
            lost[k, c] += tile[s, c] ** 2 + tile[t, c] ** 2 + tile[u, c] ** 2 + tile[v, c] ** 2
    for gap in gaps[len(gaps) // 4 * 4 :]:
        for i in range(k):
            weight = basis[gap, i]
            for c in range(_TILE):
                lost[i, c] += weight * tile[gap, c]
        _add(lost[k], tile[gap], tile[gap], 1.0)
