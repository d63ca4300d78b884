"""How many partners two nodes share: the one count behind every index of sets.

A common partner is a row of bits over the nodes, and a node's rows are added 512 nodes at a time by carry-save adders.
A rare partner is a list of its nodes. So the time follows the density, partner by partner, hubs included.
"""

from typing import Any, NamedTuple

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import pooled
from edgewise_similarity.bit_vectors import BITS, WORDS, add, load, nothing, prefetch, unpack_counts

_COMMON_ABOVE = 1 / 256
_GROUP = 8
_MOST_IN_A_BYTE = 255 // _GROUP * _GROUP


class Partners(NamedTuple):
    panels: np.ndarray
    """For each stretch of 512 nodes, the bits of each common partner, after an empty row that serves as padding."""
    common_starts: np.ndarray
    common: np.ndarray
    """Each node's rows in a panel, padded to a multiple of eight."""
    rare_starts: np.ndarray
    rare: np.ndarray
    holder_starts: np.ndarray
    holders: np.ndarray
    """Each rare partner's nodes in rising order, and then a number that is past every node."""

    @classmethod
    def of(cls, sets: Any) -> "Partners":
        """From a CSR array of nodes by partners."""
        size, width = sets.shape
        starts, partners = sets.indptr.astype(np.int64), sets.indices.astype(np.int32, copy=False).view(np.uint32)
        degrees = np.bincount(sets.indices, minlength=width)
        is_common = degrees > _COMMON_ABOVE * size
        row_of = (np.cumsum(is_common) * is_common).astype(np.uint32)
        holder_starts = np.append(0, np.cumsum((degrees + 1) * ~is_common))
        rare = int(degrees[~is_common].sum())
        panels = pooled((-(-size // BITS), int(is_common.sum()) + 1, WORDS), np.uint64)  # A row is one cache line.
        panels[:] = 0
        built = cls(
            panels,
            np.zeros(size + 1, np.int64),
            np.zeros(len(partners) - rare + _GROUP * size, np.uint32),
            np.zeros(size + 1, np.int64),
            np.empty(rare, np.uint32),
            holder_starts,
            np.full(holder_starts[-1], 2**32 - 1, np.uint32),
        )
        _index_edges(starts, partners, row_of, built)
        return built

    def shared(self, rows: slice, columns: slice) -> np.ndarray:
        counts = pooled((rows.stop - rows.start, columns.stop - columns.start), np.int32)
        count(self, rows.start, columns.start, first_holders(self, rows.start, rows.stop, columns.start), counts)
        return counts


@kernel
def _index_edges(starts: np.ndarray, partners: np.ndarray, row_of: np.ndarray, built: Partners) -> None:
    panels, common_starts, common, rare_starts, rare, holder_starts, holders = built
    commons, rares, next_holder = 0, 0, holder_starts.copy()
    for node in range(len(starts) - 1):
        panel, word, bit = panels[node // BITS], np.uint64(node % BITS // 64), np.uint64(1) << np.uint64(node % 64)
        for partner in partners[starts[node] : starts[node + 1]]:
            row = row_of[partner]
            if row:
                panel[row, word] |= bit
                common[commons] = row
                commons += 1
            else:
                holders[next_holder[partner]] = node
                next_holder[partner] += 1
                rare[rares] = partner
                rares += 1
        commons += -commons % _GROUP
        common_starts[node + 1], rare_starts[node + 1] = commons, rares


@kernel(inline=True)
def _add_two(ones: Any, panel: np.ndarray, rows: np.ndarray, at: int) -> Any:
    first, second = rows[np.uint64(at)], rows[np.uint64(at + 1)]
    prefetch(panel, len(panel) + first)  # Fetching the next panel early triples the speed on large networks.
    prefetch(panel, len(panel) + second)
    return add(ones, load(panel, first), load(panel, second))


@kernel(inline=True)
def _add_rows(panel: np.ndarray, rows: np.ndarray, start: int, stop: int, sums: np.ndarray) -> None:
    zero = ones = twos = fours = d8 = d16 = d32 = d64 = d128 = nothing()
    for at in range(start, stop, _GROUP):
        ones, a = _add_two(ones, panel, rows, at)
        ones, b = _add_two(ones, panel, rows, at + 2)
        twos, low = add(twos, a, b)
        ones, a = _add_two(ones, panel, rows, at + 4)
        ones, b = _add_two(ones, panel, rows, at + 6)
        twos, high = add(twos, a, b)
        fours, carry = add(fours, low, high)
        d8, carry = add(d8, carry, zero)
        d16, carry = add(d16, carry, zero)
        d32, carry = add(d32, carry, zero)
        d64, carry = add(d64, carry, zero)
        d128, carry = add(d128, carry, zero)
    unpack_counts((ones, twos, fours, d8, d16, d32, d64, d128), sums)


@kernel
def first_holders(partners: Partners, start: int, stop: int, first_column: int) -> np.ndarray:
    """For each rare partner of the nodes from `start` to `stop`, where its holders from `first_column` on begin."""
    rare = partners.rare[partners.rare_starts[start] : partners.rare_starts[stop]]
    cursors = np.empty(len(rare), np.int64)
    for edge, partner in enumerate(rare):
        at = partners.holder_starts[partner]
        while partners.holders[at] < first_column:
            at += 1
        cursors[edge] = at
    return cursors


@kernel
def count(partners: Partners, first_row: int, first_column: int, cursors: np.ndarray, counts: np.ndarray) -> None:
    """Fill a rectangle, and move these rows' `cursors` on to the column after it."""
    panels, common_starts, common, rare_starts, _, _, holders = partners
    height, width = counts.shape
    sums = np.empty(BITS, np.uint8)
    for index in range(first_column // BITS, min(-(-(first_column + width) // BITS), len(panels))):
        panel, corner = panels[index], index * BITS - first_column
        low, high = max(corner, 0), min(corner + BITS, width)
        into, skipped = np.uint64(low), np.uint64(low - corner)
        for row in range(height):
            start, stop = common_starts[first_row + row], common_starts[first_row + row + 1]
            for part in range(start, max(stop, start + 1), _MOST_IN_A_BYTE):
                _add_rows(panel, common, part, min(part + _MOST_IN_A_BYTE, stop), sums)
                if part == start:
                    for bit in range(np.uint64(high - low)):
                        counts[row, into + bit] = sums[skipped + bit]
                else:
                    for bit in range(np.uint64(high - low)):
                        counts[row, into + bit] += sums[skipped + bit]
    for row in range(height):
        for edge in range(rare_starts[first_row + row], rare_starts[first_row + row + 1]):
            at = np.uint64(cursors[edge - rare_starts[first_row]])
            while holders[at] < first_column + width:
                counts[row, np.uint64(holders[at] - first_column)] += 1
                at += np.uint64(1)
            cursors[edge - rare_starts[first_row]] = at
