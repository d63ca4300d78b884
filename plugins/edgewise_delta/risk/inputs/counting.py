"""Counting the events and the size of the cells where two levels meet, in each group.

The levels of all factors are numbered in one sequence.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from edgewise.kernels import kernel
from edgewise.kernels.bits import popcount
from edgewise_delta.risk.inputs.levels import Factor
from edgewise_delta.risk.inputs.rows import Rows

Counter = Callable[[np.ndarray], np.ndarray]
"""From the two levels of each cell, to its events and its size in each group. Both have two rows."""


def row_counter(coded: Sequence[tuple[Factor, np.ndarray]], rows: Rows) -> Counter:
    """For rows that have a level of every factor. Subjects are counted as bits, 64 at a time."""
    segment = 2 * rows.group + (rows.events > 0)
    words = -(-np.bincount(segment, minlength=2 * rows.groups) // 64)
    if rows.kind not in ("rates", "risks") and (rows.sizes == 1).all() and words.sum() < len(segment) / 8 + 4:
        # Each group's non-events, and then its events, start on a fresh word. The padding points at a level of -1.
        bounds, order = np.append(0, np.cumsum(words)), np.argsort(segment, kind="stable")
        place = 64 * bounds[segment[order]] + np.arange(len(order)) - np.searchsorted(segment[order], segment[order])
        source = np.full(64 * bounds[-1], -1)
        source[place] = rows.at[order]
        members = (_members(factor, np.append(codes, np.int8(-1))[source]) for factor, codes in coded)
        planes = np.concatenate([np.packbits(part, axis=1) for part in members]).view(np.uint64)
        return partial(_count, rows.groups, planes, bounds)
    order = np.argsort(rows.group, kind="stable")
    marks = np.concatenate([_members(factor, codes[rows.at[order]]) for factor, codes in coded]).view(np.uint8)
    bounds = np.searchsorted(rows.group[order], np.arange(rows.groups + 1))
    return partial(_count, rows.groups, marks, (bounds, rows.events[order], rows.sizes[order]))


def _members(factor: Factor, codes: np.ndarray) -> np.ndarray:
    return codes == np.arange(len(factor.levels), dtype=np.int8)[:, None]


def _count(groups: int, members: np.ndarray, rows: Any, cells: np.ndarray) -> np.ndarray:
    out = np.empty((2, cells.shape[1], groups))
    (_shared_bits if members.dtype == np.uint64 else _shared_sums)(members, rows, cells, out)
    return out


def cell_counter(levels: np.ndarray, rows: Rows) -> Counter:
    """For rows that are cells already, each at these two levels."""
    keys, cell = np.unique(levels[0] << 32 | levels[1], return_inverse=True)
    sums = np.zeros((2, len(keys), rows.groups))
    sums[:, cell, rows.group] = rows.events, rows.sizes
    return partial(_look_up, keys, sums)


def _look_up(keys: np.ndarray, sums: np.ndarray, cells: np.ndarray) -> np.ndarray:
    wanted = cells[0] << 32 | cells[1]
    at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return sums[:, at] * (keys[at] == wanted)[:, None]


@kernel
def _shared_bits(planes: np.ndarray, bounds: np.ndarray, cells: np.ndarray, out: np.ndarray) -> None:
    for cell in range(cells.shape[1]):
        a, b, size = planes[cells[0, cell]], planes[cells[1, cell]], np.uint64(0)
        for segment in range(len(bounds) - 1):
            total = np.uint64(0)
            for word in range(np.uint64(bounds[segment]), np.uint64(bounds[segment + 1])):  # unsigned, to vectorise
                total += popcount(a[word] & b[word])
            size = size + total if segment % 2 else total
            out[0, cell, segment // 2], out[1, cell, segment // 2] = total, size


@kernel(fast=True)
def _shared_sums(members: np.ndarray, rows: tuple[np.ndarray, ...], cells: np.ndarray, out: np.ndarray) -> None:
    bounds, events, sizes = rows
    for cell in range(cells.shape[1]):
        a, b = members[cells[0, cell]], members[cells[1, cell]]
        for group in range(len(bounds) - 1):
            event_sum = size_sum = 0.0
            for row in range(np.uint64(bounds[group]), np.uint64(bounds[group + 1])):
                event_sum += (a[row] & b[row]) * events[row]
                size_sum += (a[row] & b[row]) * sizes[row]
            out[0, cell, group], out[1, cell, group] = event_sum, size_sum
