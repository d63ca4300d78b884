"""Finding millions of numbers among sorted bounds. The leading bits of a number say where to look."""

import numpy as np

from edgewise.engine.dense import plain
from edgewise.kernels import kernel
from edgewise.plugin.buffers import pooled

_TOGETHER = 256
_SHIFT = 43
_FIRST = int(np.float64(2.0**-128).view(np.int64)) >> _SHIFT
_SLOTS = (int(np.float64(1).view(np.int64)) >> _SHIFT) - _FIRST + 1


class Steps:
    """`heights[searchsorted(bounds, -errors, "right") - 1]`, for errors from 0 to 1 or NaN.

    The bounds are the negatives of errors in rising order, after -inf and before NaN.
    """

    def __init__(self, bounds: np.ndarray, heights: np.ndarray) -> None:
        self._bounds, self._heights = plain(bounds), plain(heights)
        lowest = ((np.arange(_SLOTS, 0, -1) + _FIRST) << _SHIFT).view(np.float64)
        self._places = np.append(len(bounds) - 1, np.searchsorted(bounds, -lowest, "right")[::-1])
        self._places[-1] = 1

    def __call__(self, errors: np.ndarray) -> np.ndarray:
        out = pooled(len(errors), np.float64)
        _look_up(plain(errors), plain(errors).view(np.int64), self._places, self._bounds, self._heights, out)
        return out


@kernel
def _look_up(
    errors: np.ndarray, bits: np.ndarray, places: np.ndarray, bounds: np.ndarray, heights: np.ndarray, out: np.ndarray
) -> None:
    """Many searches advance together and without branches, so that their cache misses overlap."""
    steps, spans, open_ = np.empty(_TOGETHER, np.int64), np.empty(_TOGETHER, np.int64), np.empty(_TOGETHER, np.uint64)
    for start in range(0, len(errors), _TOGETHER):
        part = errors[start : start + _TOGETHER]
        for index in range(len(part)):
            slot = np.uint64(min(max((bits[start + index] >> _SHIFT) - _FIRST, 0), _SLOTS - 1))
            steps[index] = places[slot + np.uint64(1)] - 1
            spans[index], open_[index] = places[slot] - steps[index], index
        count = len(part)
        while count:
            searching, count = count, 0
            for turn in range(searching):
                at = open_[turn]
                half = spans[at] >> 1
                steps[at] += half * (bounds[np.uint64(steps[at] + half)] <= -part[at])
                spans[at] -= half
                open_[np.uint64(count)] = at
                count += spans[at] > 1
        for index in range(len(part)):
            out[start + index] = np.nan if np.isnan(part[index]) else heights[np.uint64(steps[index])]
