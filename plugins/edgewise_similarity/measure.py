"""An index that is ready to score any pairs of some profiles, whether a scorer reports it or CSI builds on it."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from edgewise.plugin import Context, Listed, Note, Pairs, Scores

JACCARD, SIMPSON, GEOMETRIC, COSINE, PCC = range(5)
"""The cases of `sets.formula`. One compiled function holds them all, so that the kernels compile only once."""


class Among(NamedTuple):
    """Some pairs of nodes: two slices for a rectangle that reaches the last node, or two arrays for listed pairs."""

    first: Any
    second: Any

    @property
    def listed(self) -> bool:
        return not isinstance(self.first, slice)

    def ends(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A value of each node, at the two ends of the pairs, shaped so as to broadcast."""
        return values[self.first] if self.listed else values[self.first, None], values[self.second]

    def products(self, left: Any, right: Any) -> np.ndarray:
        """The dot products of the rows of two dense arrays; for listed pairs, sparse ones will do."""
        if not self.listed:
            return left[self.first] @ right[self.second].T
        if isinstance(left, np.ndarray):
            return np.einsum("ij,ij->i", left[self.first], right[self.second])
        return left[self.first].multiply(right[self.second]).sum(axis=1)


class Measure(ABC):
    diagonal: np.ndarray
    """Each node's score with itself."""
    columns: tuple[tuple[str, str], ...] = ()
    notes: tuple[Note, ...] = ()

    @abstractmethod
    def scores(self, among: Among) -> Scores: ...

    def best(self, pairs: Pairs, top: int, context: Context) -> tuple[Listed, Scores] | None:
        """Each source's `top` pairs, if a search can find them without scoring all."""
        return None
