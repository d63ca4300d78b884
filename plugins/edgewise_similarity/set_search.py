"""The search for each node's best K by an index of sets."""

from functools import partial

import numpy as np

from edgewise.kernels import kernel
from edgewise.kernels.bits import list_marked
from edgewise.kernels.heap import reaches
from edgewise_similarity.best import Search, may_enter, offer
from edgewise_similarity.bit_vectors import BITS
from edgewise_similarity.measure import PCC
from edgewise_similarity.sets import Formula, fill_row, formula
from edgewise_similarity.shared import Partners, count, first_holders

_CELLS_FOR_A_STEP = 3
"""A step through a shared partner takes about as long as this many cells of a tile."""
_BYTES_IN_CACHE = 1 << 19
_ROWS_OF_ONE_PANEL, _MOST_PANELS = 16, 8
_FEW_CANDIDATES = 16


def search_for(measure: Formula) -> Search:
    """Over the nodes that share a partner if they are few, and otherwise over all."""
    sets, sizes = measure.sets, (measure.index, (measure.degrees, measure.degrees.min(), measure.universe))
    steps = np.square(np.bincount(sets.indices), dtype=np.float64).sum()
    # Pearson's correlation ranks even the nodes that share nothing.
    if _CELLS_FOR_A_STEP * steps > len(measure.degrees) ** 2 or measure.index == PCC:
        assert measure.partners is not None
        return partial(_search_tiles, measure.partners, *sizes)
    rising = np.argsort(measure.degrees).astype(np.uint32)
    holders = sets[rising].tocsc()
    lists = (sets.indptr.astype(np.int64), sets.indices.astype(np.uint32), holders.indptr.astype(np.int64))
    return partial(_search_lists, (*lists, rising[holders.indices]), *sizes)


@kernel(inline=True)
def _fewest_shared(index: int, floor: float, a: float, least_b: float, universe: float, known: int) -> int:
    """No count below this reaches the floor, since every formula rises with k and falls with b."""
    k = float(known)
    while floor > 0 and k <= a and formula(index, k, a, max(k, least_b), universe) < floor * (1 - 1e-9):
        k += 1
    return int(k)


@kernel
def _search_lists(
    lists: tuple, index: int, sizes: tuple, order: np.ndarray, start: int, rank_rows: np.ndarray, tag_rows: np.ndarray
) -> None:
    """`lists` has the starts and entries of each node's partners, and of each partner's nodes by rising degree."""
    (starts, partners, holder_starts, holders), (degrees, least, universe) = lists, sizes
    ranks, tags, top = rank_rows.ravel(), tag_rows.ravel(), rank_rows.shape[1]
    shared, several, by_id = np.zeros(len(order), np.int32), np.empty(len(order), np.uint32), np.empty_like(order)
    for node in range(len(order)):
        by_id[order[node]] = node
    for node in range(start, start + len(rank_rows)):
        own, root, many, needed = degrees[node], (node - start) * top, np.uint64(0), 1
        its_partners = partners[starts[node] : starts[node + 1]]
        shared[node] = 2  # A node is not its own candidate.
        for partner in its_partners:
            for at in range(np.uint64(holder_starts[partner]), np.uint64(holder_starts[partner + 1])):
                several[many] = other = holders[at]
                many += np.uint64(shared[other] == 1)
                shared[other] += 1
        for other in several[:many]:
            if shared[other] >= needed:
                score = formula(index, float(shared[other]), own, degrees[other], universe)
                offer(ranks, tags, root, top, score, order[other], shared[other])
                needed = _fewest_shared(index, ranks[root], own, least, universe, needed)
        # Among those that share one partner the score falls with the degree, so the lists' heads come first.
        for first, last in (0, 1), (1, len(order)):
            for partner in its_partners:
                head = holder_starts[partner]
                for at in range(head + first, min(head + last, holder_starts[partner + 1])):
                    other = holders[np.uint64(at)]
                    score = formula(index, 1.0, own, degrees[other], universe)
                    if score < ranks[root]:
                        break
                    if shared[other] == 1:
                        offer(ranks, tags, root, top, score, order[other], shared[other])
        for other in by_id:  # Any places left go to the first ids among the nodes that score 0.
            if not may_enter(ranks, tags, root, 0.0, order[other]):
                break
            if not shared[other]:
                offer(ranks, tags, root, top, 0.0, order[other], shared[other])
        shared[node] = 0
        for partner in its_partners:
            for at in range(np.uint64(holder_starts[partner]), np.uint64(holder_starts[partner + 1])):
                shared[holders[at]] = 0


def _search_tiles(
    partners: Partners, index: int, sizes: tuple, order: np.ndarray, start: int, ranks: np.ndarray, tags: np.ndarray
) -> None:
    """Count shared partners in tiles that fit in the processor's cache together with their bit panels."""
    panels = min(max(_BYTES_IN_CACHE // (partners.panels.shape[1] * BITS // 8), 1), _MOST_PANELS)
    counts, stop = np.empty((_ROWS_OF_ONE_PANEL // panels, panels * BITS), np.int32), start + len(ranks)
    # The arrays are made here, since each kind of array that a kernel makes adds to its compilation.
    scratch = np.zeros(len(order), np.int64), np.empty(BITS), np.empty(BITS, np.bool_), np.empty(BITS, np.intp)
    search = index, sizes, order, (ranks.ravel(), tags.ravel(), start, ranks.shape[1]), scratch
    _each_tile(partners, start, stop, first_holders(partners, start, stop, 0), counts, search)


@kernel
def _each_tile(
    partners: Partners, start: int, stop: int, cursors: np.ndarray, counts: np.ndarray, search: tuple
) -> None:
    for left in range(0, len(partners.rare_starts) - 1, counts.shape[1]):
        for first in range(start, stop, len(counts)):
            tile = counts[: stop - first]
            count(partners, first, left, cursors[partners.rare_starts[first] - partners.rare_starts[start] :], tile)
            _offer_tile(tile, first, left, search)


@kernel
def _offer_tile(tile: np.ndarray, first: int, left: int, search: tuple) -> None:
    """The count alone rules out most cells. Where it leaves many, their scores are worked out together."""
    index, (degrees, least, universe), order, (ranks, tags, start, top), scratch = search
    needed, scores, all_marks, candidates = scratch
    for corner in range(left, min(left + tile.shape[1], len(degrees)), BITS):
        theirs, places = degrees[corner : corner + BITS], order[corner : corner + BITS]
        marks = all_marks[: len(theirs)]
        for node in range(first, first + len(tile)):
            shared, own, root = tile[node - first, corner - left :], degrees[node], (node - start) * top
            needed[node] = _fewest_shared(index, ranks[root], own, least, universe, needed[node])
            if _mark_counts(shared, np.int32(needed[node]), marks) > _FEW_CANDIDATES:
                fill_row(index, shared, own, theirs, universe, scores)
                _mark_scores(scores, places, ranks[root], np.int32(tags[root] >> 32), marks)
            for column in candidates[: list_marked(marks, candidates)]:
                if corner + column != node:
                    score = formula(index, float(shared[column]), own, theirs[column], universe)
                    offer(ranks, tags, root, top, score, places[column], shared[column])


@kernel
def _mark_counts(shared: np.ndarray, fewest: np.int32, marks: np.ndarray) -> np.int32:
    marked = np.int32(0)
    for column in range(len(marks)):
        marks[column] = enough = shared[column] >= fewest
        marked = np.int32(marked + enough)
    return marked


@kernel
def _mark_scores(
    scores: np.ndarray, places: np.ndarray, floor: float, floor_place: np.int32, marks: np.ndarray
) -> None:
    for column in range(len(marks)):
        marks[column] = reaches(scores[column], places[column], floor, floor_place)
