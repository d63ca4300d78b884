"""Hill curves, v = top - depth / (1 + (C / dose)^h), fitted by least squares to many short series at once."""

import math
from typing import Any, NamedTuple

import numpy as np

from edgewise.plugin import Context

FEWEST_DOSES = 3
_STEEPEST = math.log(10.0)  # h lies between 0.1 and 10
_REACH = math.log(1000.0)  # how far C may lie outside the doses
_MOST_STEPS = 60
_CHUNK = 16_384


class Curves(NamedTuple):
    """NaN for a series with too few doses."""

    top: np.ndarray
    depth: np.ndarray
    log_c: np.ndarray
    slope: np.ndarray

    def at(self, log_doses: np.ndarray | float) -> np.ndarray:
        return self.top - self.depth / (1 + np.exp(self.slope * (self.log_c - log_doses)))


def loewe_effect(a: Curves, b: Curves) -> np.ndarray:
    """The fall in v at which 1 / D_a + 1 / D_b = 1, where D is the dose that gives it alone.

    Where one drug alone already exceeds all that the other can do, the other's D is infinite and it adds nothing.
    """
    effect, most = a.top - np.minimum(a.at(0.0), b.at(0.0)), np.minimum(a.depth, b.depth)
    solved = np.flatnonzero((effect > 0) & (effect < most))
    for at in np.array_split(solved, 1 + len(solved) // _CHUNK):
        # The sum's logarithm is convex in the log odds of effect / most, so Newton's steps rise straight to the root.
        depth, log_c, slope = np.array([[a[part].take(at), b[part].take(at)] for part in (1, 2, 3)])
        deeper, against = depth / most.take(at), most.take(at) / effect.take(at) - 1
        for _ in range(_MOST_STEPS):
            left = deeper - 1 + deeper * against
            shares = np.exp(np.log(left) / slope - log_c)
            total = shares.sum(axis=0)
            change = against * np.expm1(-np.log(total) * total / _dot(shares, deeper / left / slope) / against)
            against += np.nan_to_num(change)
            if not (change < -1e-9).any():
                break
        effect.put(at, most.take(at) / (1 + against))
    return effect


def fit(
    series: np.ndarray, log_doses: np.ndarray, v: np.ndarray, top: np.ndarray, highest: np.ndarray, context: Context
) -> np.ndarray:
    """Series k starts from `top[k]`. It ends no higher than `highest[k]`, nor below both 0 and its own values.

    `v`, `top` and `highest` have a column for each version of the data. The result has the parts of `Curves`.
    """
    order, versions = np.argsort(series, kind="stable"), v.shape[1]
    order = order[~np.isnan(v[:, 0] + top[series, 0])[order]]
    sizes, out = np.bincount(series[order], minlength=len(top)), np.full((4, *top.shape), np.nan)
    starts, out[0] = np.cumsum(sizes) - sizes, top

    @np.errstate(all="ignore")
    def fit_chunk(chunk: np.ndarray) -> None:
        at = order[starts[chunk] + np.arange(sizes[chunk[0]])[:, None]]
        effects = top[chunk] - v[at]
        depths = np.reshape([top[chunk] - highest[chunk], np.maximum(top[chunk], effects.max(axis=0))], (2, -1))
        found = _least_squares(log_doses[at].repeat(versions, axis=1), effects.reshape(len(at), -1), depths)
        out[1:, chunk] = found.reshape(3, -1, versions)

    alike = [np.flatnonzero(sizes == size) for size in np.unique(sizes) if size >= FEWEST_DOSES]
    step = 1 + _CHUNK // versions
    context.map(fit_chunk, [one[start : start + step] for one in alike for start in range(0, len(one), step)])
    return out


def _least_squares(x: np.ndarray, y: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Levenberg and Marquardt's method for the shape (ln C, ln h), from the best of a grid with C at each dose.

    Each series is a column, and `depths` has the least and the greatest depth of each.
    """
    at, steepest, out = np.arange(x.shape[1]), np.full(x.shape[1], _STEEPEST), np.empty((3, x.shape[1]))
    low, high = np.array([x.min(axis=0) - _REACH, -steepest]), np.array([x.max(axis=0) + _REACH, steepest])
    x32, y32, depths32 = (part.astype(np.float32) for part in (x, y, depths))
    grid = [_best_depth(x32, y32, depths32, log_c, np.float32(log_h))[0] for log_c in x32 for log_h in (0, 1)]
    best = np.argmin(grid, axis=0)
    shape, damping = np.array([x[best // 2, at], best % 2]), np.full(len(at), 0.1)
    error, depth, rise = _best_depth(x, y, depths, *shape)
    for left in range(_MOST_STEPS, -1, -1):
        by_c = depth * np.exp(shape[1]) * rise * (rise - 1)
        jacobian = np.array([by_c, by_c * (shape[0] - x)])
        gradient = _dot(jacobian, y - depth * rise)
        # Within its limits, the depth follows the shape (Kaufman's variable projection).
        follows = (depths[0] < depth) & (depth < depths[1])
        jacobian -= (follows * _dot(jacobian, rise) / _dot(rise, rise))[:, None] * rise
        free = shape != np.where(gradient < 0, low, high)
        gradient *= free
        own, cross = _dot(jacobian, jacobian), _dot(*jacobian) * free.all(axis=0)
        own += damping * (own + 1e-6)
        step = (own[::-1] * gradient - cross * gradient[::-1]) / (own[0] * own[1] - cross**2)
        out[0, at], out[1, at], out[2, at] = depth, shape[0], np.exp(shape[1])
        going = np.flatnonzero(_dot(step, gradient) > 1e-7 * error + 1e-15)
        if not left or not len(going):
            break
        at, x, y, depths, low, high, damping = (one.take(going, -1) for one in (at, x, y, depths, low, high, damping))
        now = [one.take(going, -1) for one in (shape, error, depth, rise)]
        shape = (now[0] + step.take(going, -1)).clip(low, high)
        error, depth, rise = _best_depth(x, y, depths, *shape)
        worse = np.flatnonzero(~(error < now[1]))
        for tried, before in zip((shape, error, depth, rise), now, strict=True):
            tried[..., worse] = before[..., worse]
        damping /= 5
        damping[worse] *= 40
    return out


def _best_depth(x: np.ndarray, y: np.ndarray, depths: np.ndarray, log_c: Any, log_h: Any) -> tuple[np.ndarray, ...]:
    """The least sum of squares for this shape, its depth, and the share of that depth at each dose."""
    rise = 1 / (1 + np.exp(np.exp(log_h) * (log_c - x)))
    depth = (_dot(rise, y) / _dot(rise, rise)).clip(*depths)
    residuals = y - depth * rise
    return _dot(residuals, residuals), depth, rise


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...ij->...j", one, other)
