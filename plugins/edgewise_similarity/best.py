"""Each node's best K, by a search that passes over the pairs that a bound rules out.

The engine would find the same edges from whole blocks of scores, at the cost of working out every one.
"""

from collections.abc import Callable

import numpy as np

from edgewise.kernels import kernel
from edgewise.kernels.heap import id_order, reaches, replace_worst
from edgewise.plugin import Context, Listed, Pairs

Search = Callable[[np.ndarray, int, np.ndarray, np.ndarray], None]
"""`search(order, start, ranks, tags)` offers partners to the heaps of the nodes from `start` on, a row for each."""

_MOST_ROWS = 1024
_LOW = 2**32 - 1


def best_pairs(search: Search, pairs: Pairs, top: int, context: Context) -> tuple[Listed, np.ndarray]:
    """The pairs in the best `top` of a source, in the triangle's order, and the count that each was offered with."""
    order, sources = id_order(pairs.nodes), len(pairs.sources)
    # A tag holds the partner's place among the ids, which breaks ties, above the count.
    ranks, tags = np.full((sources, top), -np.inf), np.full((sources, top), np.iinfo(np.int64).max)
    height = min(_MOST_ROWS, -(-sources // 8))

    def search_from(start: int) -> None:
        search(order, start, ranks[start : start + height], tags[start : start + height])

    context.map(search_from, range(0, sources, height), "Scoring")
    by_id = np.empty_like(order)
    by_id[order] = np.arange(len(order))
    own, other = np.arange(sources)[:, None], by_id[tags >> 32]
    keys = (np.minimum(own, other) << 32 | np.maximum(own, other)).ravel()
    rising = np.argsort(keys)
    keys = keys[rising]
    first = np.append(True, keys[1:] != keys[:-1])
    keys, counts = keys[first], tags.ravel()[rising[first]] & _LOW
    return Listed(pairs.nodes, keys >> 32, keys & _LOW), counts.astype(np.int32)


@kernel(inline=True)
def may_enter(ranks: np.ndarray, tags: np.ndarray, root: int, score: float, place: int) -> bool:
    """For the heap at `root` of the flattened rows."""
    return reaches(score, place, ranks[root], tags[root] >> 32)


@kernel(inline=True)
def offer(ranks: np.ndarray, tags: np.ndarray, root: int, top: int, score: float, place: int, count: int) -> None:
    if may_enter(ranks, tags, root, score, place):
        replace_worst(ranks, tags, root, top, score, int(np.int64(place)) << 32 | count)
