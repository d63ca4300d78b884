"""The Connection Specificity Index.

CSI(A, B) counts the nodes C with S(A, C) and S(B, C) both below S(A, B) - constant. Once each row of S is sorted,
"below the cut" is "ranked before some place", so two tables of 16-bit numbers stand in for the whole of S.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from edgewise.kernels import kernel
from edgewise.plugin import Context, Edges, EdgewiseError, Inputs, Listed, Pairs, Profiles, Scores, Triangle, pooled
from edgewise_similarity.best import best_pairs, may_enter, offer
from edgewise_similarity.measure import Among, Measure
from edgewise_similarity.scorers import GAIN, INDICES, Index, IndexName, WeightedParameters

MOST_NODES = 65_535
TIE = 1e-12

_UNRANKED = np.iinfo(np.uint16).max
_ROW_MULTIPLE = 128
_CELLS_IN_STRETCH = 1 << 19
_RANKS_IN_CACHE = 1 << 18
_WALK_IF_UNDER_ONE_IN = 40


class CsiParameters(WeightedParameters):
    index: IndexName = "pcc"
    """The first-level index, by which the pairs are ranked."""
    constant: float = Field(default=0.05, ge=0)
    """How far below a pair's own similarity another must lie to count."""


class Csi(Index):
    """Connection Specificity Index: the fraction of nodes less like A and B than these are like each other.

    It discounts partners that nearly everything has, and puts strong and weak modules on one scale. Every node takes
    part in each value, whatever --sources or --pairs picks.
    """

    name = "csi"
    citation = f"Green et al. 2011, Cell 145:470; {GAIN}"
    parameters = CsiParameters

    def read(self, inputs: Inputs, parameters: CsiParameters, context: Context) -> Profiles:
        return INDICES[parameters.index].read(inputs, parameters, context)

    def measure(self, profiles: Profiles, parameters: CsiParameters, context: Context) -> Measure:
        size, stretches = len(profiles.nodes), context.threads.count * 64 * _CELLS_IN_STRETCH
        cure = "Compare fewer nodes, or use a first-level index such as pcc, which needs no whole matrix."
        context.require_memory(4 * size**2 + stretches, f"CSI of {size:,} nodes", cure)
        if size > MOST_NODES:
            raise EdgewiseError(f"CSI takes up to {MOST_NODES:,} nodes, and there are {size:,}. {cure}")
        whole = replace(profiles, pairs=Triangle(profiles.nodes))
        return Specificity(INDICES[parameters.index].measure(whole, parameters, context), parameters.constant, context)

    def describe(self, profiles: Profiles, parameters: CsiParameters, compared: str) -> Edges:
        return Edges(
            "SIMILAR_TO",
            directed=False,
            score=f"CSI on {parameters.index}",
            bounds=(0, 1),
            question="Which nodes are more like each other than like most other nodes?",
            method=f"{compared} by {INDICES[parameters.index].definition}. A pair's Connection Specificity Index is "
            "the fraction of all nodes whose similarity to both is below the pair's own by more than "
            f"{parameters.constant:g}.",
        )


class Specificity(Measure):
    """`ranks[A, C]` is the place of S(A, C) in its row, lowest first, and rows are padded to a whole number of vectors.
    `cuts[A, B]` is how many values in row A lie below S(A, B) - constant."""

    def __init__(self, first: Any, constant: float, context: Context) -> None:
        self.first, own, size = first, np.fmax(first.diagonal, 1), len(first.diagonal)
        if first.notes:  # The profiles have gaps.
            self.columns, self.notes = first.columns, first.notes
        self.ranks = pooled((size, -(-size // _ROW_MULTIPLE) * _ROW_MULTIPLE), np.uint16)  # aligned, unlike NumPy's
        self.ranks[:, size:] = _UNRANKED
        self.cuts = np.empty((size, size), np.uint16)
        height = max(min(_CELLS_IN_STRETCH // size, size // 8), 16)

        def rank_stretch(start: int) -> None:
            rows = slice(start, min(start + height, size))
            similarity = first.scores(Among(rows, slice(0, size))).score
            if first.notes:
                similarity[np.isnan(similarity)] = 0
            np.fill_diagonal(similarity[:, rows], own[rows])
            _place(similarity, np.argsort(similarity), constant, self.ranks[rows], self.cuts[rows])

        context.map(rank_stretch, range(0, size, height), "Ranking similarities")
        self.diagonal = self.cuts.diagonal() / size

    def scores(self, among: Among) -> Scores:
        score = np.zeros(len(among.first) if among.listed else [end.stop - end.start for end in among])
        if among.listed:
            _listed(self.ranks, self.cuts, *among, score)
        else:
            _triangle(self.ranks, self.cuts, among.first.start, score)
        if not self.notes:
            return Scores(score)
        columns, too_few = self.first.coverage(among)
        return Scores(np.where(too_few, np.nan, score), columns=columns, note=too_few.view(np.int8))

    def best(self, pairs: Pairs, top: int, context: Context) -> tuple[Listed, Scores]:
        listed, counts = best_pairs(partial(_search, self.ranks, self.cuts), pairs, top, context)
        return listed, Scores(counts / len(self.cuts))


@kernel
def _place(similarity: np.ndarray, order: np.ndarray, constant: float, ranks: np.ndarray, cuts: np.ndarray) -> None:
    rising = np.empty(order.shape[1])
    for row in range(len(order)):
        below = np.uint64(0)
        for place in range(len(rising)):
            node = np.uint64(order[row, place])
            rising[place] = similarity[row, node]
            cut = rising[place] - constant - TIE
            while rising[below] < cut:
                below += np.uint64(1)
            ranks[row, node], cuts[row, node] = place, below


@kernel(inline=True)
def _below_both(ranks: np.ndarray, a: int, b: int, a_cut: np.uint16, b_cut: np.uint16) -> int:
    count = np.uint16(0)
    for node in range(ranks.shape[1]):
        count = np.uint16(count + ((ranks[a, node] < a_cut) & (ranks[b, node] < b_cut)))
    return int(count)


@kernel(inline=True)
def _walk(order: np.ndarray, row: int, start: int, stop: int, ranks: np.ndarray, b: int, b_cut: np.uint16) -> int:
    """How many of the nodes in these places of A's order are below B's cut."""
    count = 0
    for place in range(np.uint64(start), np.uint64(stop)):
        count += ranks[b, order[row, place]] < b_cut
    return count


@kernel(inline=True)
def _count(ranks: np.ndarray, cuts: np.ndarray, order: np.ndarray, row: int, a: int, b: int) -> int:
    """The nodes below both cuts. `order[row]` lists the nodes by their rank in A's row."""
    a_cut, b_cut, size = cuts[a, b], cuts[b, a], len(cuts)
    if a_cut == 0 or b_cut == 0:
        return 0
    if a_cut < size // _WALK_IF_UNDER_ONE_IN:
        return _walk(order, row, 0, a_cut, ranks, b, b_cut)
    if size - a_cut < size // _WALK_IF_UNDER_ONE_IN:
        return b_cut - _walk(order, row, a_cut, size, ranks, b, b_cut)
    return _below_both(ranks, a, b, a_cut, b_cut)


@kernel
def _triangle(ranks: np.ndarray, cuts: np.ndarray, corner: int, score: np.ndarray) -> None:
    size = len(cuts)
    order = np.empty((max(_RANKS_IN_CACHE // size, 4), size), np.uint16)
    for first in range(corner, corner + len(score), len(order)):
        last = min(first + len(order), corner + len(score))
        for a in range(first, last):
            for node in range(size):
                order[a - first, ranks[a, node]] = node
        for b in range(first + 1, size):
            for a in range(first, min(last, b)):
                score[a - corner, b - corner] = _count(ranks, cuts, order, a - first, a, b) / size


@kernel
def _search(
    ranks: np.ndarray, cuts: np.ndarray, places: np.ndarray, start: int, counts: np.ndarray, tags: np.ndarray
) -> None:
    """From each node's most similar partner down, until its own cut, which no count exceeds, is below the K-th best."""
    order, top = np.empty((1, len(cuts)), np.uint16), counts.shape[1]
    heap, heap_tags = counts.ravel(), tags.ravel()
    for a in range(start, start + len(counts)):
        root = (a - start) * top
        for node in range(len(cuts)):
            order[0, ranks[a, node]] = node
        for b in order[0, ::-1]:
            if cuts[a, b] < heap[root]:
                break
            if b != a and may_enter(heap, heap_tags, root, cuts[a, b] and min(cuts[a, b], cuts[b, a]), places[b]):
                count = _count(ranks, cuts, order, 0, a, b)
                offer(heap, heap_tags, root, top, float(count), places[b], count)


@kernel
def _listed(ranks: np.ndarray, cuts: np.ndarray, sources: np.ndarray, targets: np.ndarray, score: np.ndarray) -> None:
    for pair in range(len(score)):
        a, b = sources[pair], targets[pair]
        score[pair] = _below_both(ranks, a, b, cuts[a, b], cuts[b, a]) / len(cuts)
