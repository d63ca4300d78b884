"""Each node's best K edges, found in one pass over the blocks.

An edge beats another by a higher rank, then by its other end's id coming first. A node's floor is its K-th best edge
so far. Floors only rise, so a block may be thinned against floors that are out of date.
"""

from typing import NamedTuple

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin.pairs import Block, Pairs

_LAST = np.iinfo(np.int32).max


class Floors(NamedTuple):
    rank: np.ndarray
    order: np.ndarray


def id_order(nodes: list[str]) -> np.ndarray:
    order = np.empty(len(nodes), np.int32)
    order[sorted(range(len(nodes)), key=nodes.__getitem__)] = np.arange(len(nodes))
    return order


class Top:
    def __init__(self, pairs: Pairs, k: int, directed: bool) -> None:
        self.k, self.directed, self.order = k, directed, id_order(pairs.nodes)
        # A node with no more than K pairs keeps them all, and needs no heap.
        sizes = np.where(pairs.most_partners() > k, k, 0)
        if directed:
            sizes[~np.isin(np.arange(len(sizes)), pairs.sources)] = 0
        self._starts = np.append(0, np.cumsum(sizes))
        self._heaps = Floors(np.full(self._starts[-1], -np.inf), np.full(self._starts[-1], _LAST, np.int32))
        self._floors = Floors(np.full(len(sizes), -np.inf), np.full(len(sizes), _LAST, np.int32))

    def floors(self) -> Floors:
        return Floors(self._floors.rank.copy(), self._floors.order.copy())

    def offer(self, source: np.ndarray, target: np.ndarray, rank: np.ndarray) -> None:
        for own, other in self._ends(source, target):
            _offer(_plain(own), _plain(other), _plain(rank), self.order, self._starts, *self._heaps, *self._floors)

    def holds(self, source: np.ndarray, target: np.ndarray, rank: np.ndarray) -> np.ndarray:
        held = np.zeros(len(rank), bool)
        for own, other in self._ends(source, target):
            _mark_held(_plain(own), _plain(other), _plain(rank), self.order, *self._floors, held)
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
    column_floor = np.full(len(targets), np.nan) if directed else floors.rank[targets]
    _thin(
        keep,
        _plain(rank),
        min(k, len(targets) + 1),
        (order[sources], floors.rank[sources], floors.order[sources]),
        (order[targets], column_floor, floors.order[targets]),
    )


def _plain(values: np.ndarray) -> np.ndarray:
    """One array type for Numba, which would compile again for each mixture of writable and read-only arrays."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


@kernel(inline=True)
def _reaches(rank: float, order: int, floor_rank: float, floor_order: int) -> bool:
    return (rank > floor_rank) | ((rank == floor_rank) & (order <= floor_order))


@kernel
def _replace_worst(ranks: np.ndarray, orders: np.ndarray, start: int, size: int, rank: float, order: int) -> None:
    """Sift a new root down the heap that lies at `start`, whose root is its worst edge."""
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        at = start + child
        if child + 1 < size and _reaches(ranks[at], orders[at], ranks[at + 1], orders[at + 1]):
            child, at = child + 1, at + 1
        if _reaches(ranks[at], orders[at], rank, order):
            break
        ranks[start + hole], orders[start + hole] = ranks[at], orders[at]
        hole = child
    ranks[start + hole], orders[start + hole] = rank, order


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
        node, partner = own[edge], order[other[edge]]
        start, size = starts[node], starts[node + 1] - starts[node]
        if size and _reaches(rank[edge], partner, floor_rank[node], floor_order[node]):
            _replace_worst(ranks, orders, start, size, rank[edge], partner)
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
        held[edge] |= _reaches(rank[edge], order[other[edge]], floor_rank[own[edge]], floor_order[own[edge]])


@kernel
def _thin(keep: np.ndarray, rank: np.ndarray, k: int, rows: tuple, columns: tuple) -> None:
    row_order, row_floor, row_floor_order = rows
    column_order, column_floor, column_floor_order = columns
    ranks, orders = np.empty(k), np.empty(k, np.int32)
    for row in range(len(keep)):
        marks, values, own = keep[row], rank[row], row_order[row]
        # The heap starts full of the floor, so only cells that reach the floor enter it.
        floor, floor_order = row_floor[row], row_floor_order[row]
        for slot in range(k):
            ranks[slot], orders[slot] = floor, floor_order
        for column in range(len(values)):
            if values[column] >= floor and marks[column] & _reaches(
                values[column], column_order[column], floor, floor_order
            ):
                _replace_worst(ranks, orders, 0, k, values[column], column_order[column])
                floor, floor_order = ranks[0], orders[0]
        for column in range(len(values)):
            marks[column] &= _reaches(values[column], column_order[column], floor, floor_order) | _reaches(
                values[column], own, column_floor[column], column_floor_order[column]
            )
