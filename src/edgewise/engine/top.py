"""Each node's best K edges, found in one pass over the blocks.

An edge beats another by a higher rank, then by its other end's id coming first. A node's floor is its K-th best edge
so far. Floors only rise, so a block may be thinned against floors that are out of date.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgewise.contract.pairs import Block, Pairs
from edgewise.kernels import kernel
from edgewise.kernels.bits import list_marked
from edgewise.kernels.dense import plain
from edgewise.kernels.heap import id_order, reaches, replace_worst

_LAST = np.iinfo(np.int32).max
_STRETCH, _SMALL_HEAP = 1024, 128


class _Edges(NamedTuple):
    rank: np.ndarray
    order: np.ndarray


@dataclass
class Floors:
    """`latest` is replaced whole, so a thread sees the newest floors, and another process those it was sent."""

    latest: _Edges


class Top:
    def __init__(self, pairs: Pairs, k: int, directed: bool) -> None:
        self.k, self.directed, self.order = k, directed, id_order(pairs.nodes)
        # A node with no more than K pairs keeps them all, and needs no heap.
        sizes = np.where(pairs.most_partners() > k, k, 0)
        # A triangle over some sources asks for their best edges. Every other node has too few to turn any down.
        floors = np.full(len(sizes), np.nan if directed or pairs.layout == "triangle" else -np.inf)
        floors[pairs.sources] = -np.inf
        sizes[np.isnan(floors)] = 0
        self._starts = np.append(0, np.cumsum(sizes))
        self._heaps = _Edges(np.full(self._starts[-1], -np.inf), np.full(self._starts[-1], _LAST, np.int32))
        self._floors = _Edges(floors, np.full(len(sizes), _LAST, np.int32))
        self._shown = Floors(self._floors)

    def floors(self) -> Floors:
        self._shown.latest = _Edges(self._floors.rank.copy(), self._floors.order.copy())
        return self._shown

    def offer(self, source: np.ndarray, target: np.ndarray, rank: np.ndarray) -> None:
        for own, other in self._ends(source, target):
            # Large heaps stay in the processor's cache only if each takes all its edges in turn.
            at = np.argsort(own.astype(np.uint16), kind="stable") if self.k > _SMALL_HEAP else slice(None)
            edges = plain(own[at]), plain(other[at]), plain(rank[at])
            _offer(*edges, self.order, self._starts, *self._heaps, *self._floors)

    def holds(self, source: np.ndarray, target: np.ndarray, rank: np.ndarray) -> np.ndarray:
        held = np.zeros(len(rank), bool)
        for own, other in self._ends(source, target):
            _mark_held(plain(own), plain(other), plain(rank), self.order, *self._floors, held)
        return held

    def _ends(self, source: np.ndarray, target: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(source, target)] if self.directed else [(source, target), (target, source)]


def thin(
    keep: np.ndarray,
    rank: np.ndarray,
    block: Block,
    pairs: Pairs,
    k: int,
    directed: bool,
    order: np.ndarray,
    floors: Floors,
) -> None:
    """Unmark the cells of a dense block that can be in no node's best K."""
    sources, targets = pairs.sources[block.rows], pairs.targets[block.columns]
    latest = floors.latest
    rows, columns = (_Edges(latest.rank[nodes], latest.order[nodes]) for nodes in (sources, targets))
    if directed:
        columns.rank[:] = np.nan
    elif min(keep.shape) > k and np.isneginf(columns.rank).any():
        # Until the heaps have filled, most of a block would reach the floors, and have to be offered on one thread.
        ranks = np.where(keep & ~np.isnan(rank), rank, -np.inf)
        columns, rows = _raised(columns, ranks.T.copy(), k), _raised(rows, ranks, k)
    _thin(keep, plain(rank), min(k, len(targets) + 1), (order[sources], *rows), (order[targets], *columns))


def _raised(floors: _Edges, ranks: np.ndarray, k: int) -> _Edges:
    """No floor need be below the K-th best of its row of `ranks`, which this reorders."""
    ranks.partition(ranks.shape[1] - k, axis=1)
    higher = ranks[:, -k] > floors.rank
    return _Edges(np.where(higher, ranks[:, -k], floors.rank), np.where(higher, np.int32(_LAST), floors.order))


@kernel
def _offer(
    own: np.ndarray,
    other: np.ndarray,
    rank: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    ranks: np.ndarray,
    orders: np.ndarray,
    floor_rank: np.ndarray,
    floor_order: np.ndarray,
) -> None:
    for edge in range(len(rank)):
        node, partner = np.uint32(own[edge]), order[np.uint32(other[edge])]
        if reaches(rank[edge], partner, floor_rank[node], floor_order[node]) and starts[node + 1] > starts[node]:
            start = starts[node]
            replace_worst(ranks, orders, start, starts[node + 1] - start, rank[edge], partner)
            floor_rank[node], floor_order[node] = ranks[start], orders[start]


@kernel
def _mark_held(
    own: np.ndarray,
    other: np.ndarray,
    rank: np.ndarray,
    order: np.ndarray,
    floor_rank: np.ndarray,
    floor_order: np.ndarray,
    held: np.ndarray,
) -> None:
    for edge in range(len(rank)):
        node = np.uint32(own[edge])
        held[edge] |= reaches(rank[edge], order[np.uint32(other[edge])], floor_rank[node], floor_order[node])


@kernel
def _thin(keep: np.ndarray, rank: np.ndarray, k: int, rows: tuple, columns: tuple) -> None:
    row_order, row_floor, row_floor_order = rows
    column_order, column_floor, column_floor_order = columns
    ranks, orders = np.empty(k), np.empty(k, np.int32)
    reaching, candidates = np.empty(_STRETCH, np.bool_), np.empty(_STRETCH, np.intp)
    entered = np.empty(keep.shape[1], np.uint64)
    for row in range(len(keep)):
        own, count = row_order[row], 0
        # The heap starts full of the floor, so only cells that reach the floor enter it.
        floor, floor_order = row_floor[row], row_floor_order[row]
        for slot in range(k):
            ranks[slot], orders[slot] = floor, floor_order
        for start in range(0, keep.shape[1], _STRETCH):
            length = min(_STRETCH, keep.shape[1] - start)
            for step in range(np.uint64(length)):
                column = np.uint64(start) + step
                value, marked = rank[row, column], keep[row, column]
                reaching[step] = marked & reaches(value, column_order[column], floor, floor_order)
                keep[row, column] = marked & reaches(value, own, column_floor[column], column_floor_order[column])
            for candidate in candidates[: list_marked(reaching[:length], candidates)]:
                column = np.uint64(start + candidate)
                if reaches(rank[row, column], column_order[column], floor, floor_order):
                    replace_worst(ranks, orders, 0, k, rank[row, column], column_order[column])
                    floor, floor_order, entered[count] = ranks[0], orders[0], column
                    count += 1
        for column in entered[:count]:
            keep[row, column] |= reaches(rank[row, column], column_order[column], floor, floor_order)
