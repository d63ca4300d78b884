"""The indices of profiles of 0 and 1. Each is a formula in k shared partners, the degrees a and b, and the universe."""

import math

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import Context, Listed, Pairs, Profiles, Scores, counted, pooled
from edgewise_similarity.best import best_pairs
from edgewise_similarity.measure import COSINE, GEOMETRIC, JACCARD, PCC, SIMPSON, Among, Measure
from edgewise_similarity.shared import Partners


@kernel(inline=True)
def formula(index: int, k: float, a: float, b: float, universe: float) -> float:
    """A denominator of 0 comes with a numerator of 0, so raising it to 1 gives such pairs the value 0."""
    if index == JACCARD:
        return k / max(a + b - k, 1.0)
    if index == SIMPSON:
        return k / max(min(a, b), 1.0)
    if index == GEOMETRIC:
        return k * k / max(a * b, 1.0)
    if index == COSINE:
        return math.sqrt(k * k / max(a * b, 1.0))  # Equal ratios then tie exactly.
    return (k * universe - a * b) / math.sqrt(max((a * (universe - a)) * (b * (universe - b)), 1.0))


@kernel
def fill_row(index: int, shared: np.ndarray, a: float, b: np.ndarray, universe: float, out: np.ndarray) -> None:
    for column in range(len(b)):
        out[column] = formula(index, float(shared[column]), a, b[column], universe)


@kernel
def _rectangle(index: int, shared: np.ndarray, a: np.ndarray, b: np.ndarray, universe: float, out: np.ndarray) -> None:
    for row in range(len(a)):
        fill_row(index, shared[row], a[row], b, universe, out[row])


class SetMeasure(Measure):
    columns = (("shared", "the number of partners that the two share"),)

    def __init__(self, profiles: Profiles, context: Context) -> None:
        self.sets, self.universe = profiles.values, float(profiles.universe)
        self.degrees = np.diff(self.sets.indptr).astype(np.float64)
        self.partners = None if profiles.pairs.layout == "listed" else Partners.of(self.sets)
        if empty := int(np.count_nonzero(self.degrees == 0)):
            context.note(f"{counted(empty, 'node')} with no partner: the index is 0.")

    def shared(self, among: Among) -> np.ndarray:
        if self.partners is None:
            return among.products(self.sets, self.sets).astype(np.int32)
        return self.partners.shared(*among)


class Formula(SetMeasure):
    def __init__(self, index: int, profiles: Profiles, context: Context) -> None:
        super().__init__(profiles, context)
        self.index, full = index, (self.degrees == self.universe) & (index == PCC)
        if full.any():
            context.note(f"{counted(int(full.sum()), 'node')} with every partner: PCC is undefined, and given as 0.")
        self.diagonal = ((self.degrees > 0) & ~full).astype(np.float64)

    def best(self, pairs: Pairs, top: int, context: Context) -> tuple[Listed, Scores]:
        from edgewise_similarity.set_search import search_for

        listed, shared = best_pairs(search_for(self), pairs, top, context)
        return listed, self.scores(Among(listed.sources, listed.targets), shared)

    def scores(self, among: Among, shared: np.ndarray | None = None) -> Scores:
        shared = self.shared(among) if shared is None else shared
        out, fill = pooled(shared.shape), _list if among.listed else _rectangle
        fill(self.index, shared, self.degrees[among.first], self.degrees[among.second], self.universe, out)
        return Scores(out, columns={"shared": shared})


@kernel
def _list(index: int, shared: np.ndarray, a: np.ndarray, b: np.ndarray, universe: float, out: np.ndarray) -> None:
    for pair in range(len(out)):
        out[pair] = formula(index, float(shared[pair]), a[pair], b[pair], universe)
