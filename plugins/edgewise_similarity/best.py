"""Each node's best K by an index of sets, found in tiles that never leave the processor's cache.

The engine would find the same edges from whole blocks of scores, at the cost of writing and reading every one.
"""

from typing import Any

import numpy as np

from edgewise.kernels import kernel
from edgewise.kernels.bits import popcount
from edgewise.kernels.heap import id_order, reaches, replace_worst
from edgewise.plugin import Context, Listed, Pairs
from edgewise_similarity.lanes import BITS
from edgewise_similarity.sets import Formula, rectangle
from edgewise_similarity.shared import Partners, count, first_holders

_ROWS_IN_TILE = 16
_MOST_ROWS = 1024
_LOW = 2**32 - 1


def best_pairs(measure: Formula, pairs: Pairs, top: int, context: Context) -> tuple[Listed, np.ndarray]:
    """The pairs in the best `top` of a source, in the triangle's order, and how many partners each shares."""
    order, sources = id_order(pairs.nodes), len(pairs.sources)
    # A tag holds the partner's place among the ids, which breaks ties, above the count.
    ranks, tags = np.full((sources, top), -np.inf), np.full((sources, top), np.iinfo(np.int64).max)
    height = min(_MOST_ROWS, -(-sources // 8))

    def search(start: int) -> None:
        heaps = ranks[start : start + height], tags[start : start + height]
        assert measure.partners is not None
        _search(measure.partners, measure.index, measure.degrees, measure.universe, order, start, *heaps)

    context.map(search, range(0, sources, height), "Scoring")
    own, other = np.arange(sources)[:, None], np.argsort(order)[tags >> 32]
    keys = (np.minimum(own, other) << 32 | np.maximum(own, other)).ravel()
    rising = np.argsort(keys)
    rising = rising[np.diff(keys[rising], prepend=-1) > 0]
    return Listed(pairs.nodes, keys[rising] >> 32, keys[rising] & _LOW), (tags.ravel()[rising] & _LOW).astype(np.int32)


@kernel
def _mark(scores: np.ndarray, row: int, places: np.ndarray, floor: float, floor_place: Any, out: np.ndarray) -> bool:
    """Mark the cells of a row that reach its floor, and say whether any does."""
    found = False
    for lane in range(len(places)):
        out[lane] = reached = reaches(scores[row, lane], places[lane], floor, floor_place)
        found |= reached
    return found


@kernel
def _search(
    partners: Partners,
    index: int,
    degrees: np.ndarray,
    universe: float,
    order: np.ndarray,
    start: int,
    ranks: np.ndarray,
    tags: np.ndarray,
) -> None:
    stop, top = start + len(ranks), ranks.shape[1]
    cursors, heap_ranks, heap_tags = first_holders(partners, start, stop, 0), ranks.ravel(), tags.ravel()
    counts, hopeful = np.empty((_ROWS_IN_TILE, BITS), np.int32), np.zeros(BITS, np.uint8)
    scores, any_of_eight = np.empty(counts.shape), hopeful.view(np.uint64)
    for left in range(0, len(degrees), BITS):
        theirs, places = degrees[left : left + BITS], order[left : left + BITS]
        for first in range(start, stop, _ROWS_IN_TILE):
            tile = counts[: stop - first]
            count(partners, first, left, cursors[partners.rare_starts[first] - partners.rare_starts[start] :], tile)
            rectangle(index, tile, degrees[first : first + len(tile)], theirs, universe, scores)
            for row in range(len(tile)):
                root = (first + row - start) * top
                floor, floor_place = heap_ranks[root], np.int32(heap_tags[root] >> 32)
                if not _mark(scores, row, places, floor, floor_place, hopeful):
                    continue
                for word in range((len(theirs) + 7) // 8):
                    eight = any_of_eight[word]
                    while eight:
                        lane = 8 * word + np.int64(popcount(~eight & (eight - np.uint64(1)))) // 8
                        eight &= eight - np.uint64(1)
                        if lane < len(theirs) and left + lane != first + row:
                            score = scores[row, lane]
                            tag = np.int64(places[lane]) << 32 | tile[row, lane]
                            if reaches(score, tag, heap_ranks[root], heap_tags[root]):
                                replace_worst(heap_ranks, heap_tags, root, top, score, tag)
