"""Profiles as dense arrays, a few at a time, so that a sparse matrix is never made dense as a whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edgewise.contract.pairs import Block, Pairs
from edgewise.core_scorers.profiles import Profiles
from edgewise.runtime.buffers import pooled

_CELLS_IN_TILE = 1 << 21


def in_full(tile: np.ndarray) -> np.ndarray:
    """A tile as the author's function sees it: float64, and read-only."""
    full = pooled(tile.shape)  # It starts on a cache line, so a vector is one load.
    full[:] = tile
    full.flags.writeable = False
    return full


class Tiles:
    def __init__(self, profiles: Profiles) -> None:
        values = profiles.values.astype(np.float32 if profiles.binary else np.float64, copy=False)
        self.values = values if profiles.is_sparse else np.ascontiguousarray(values)
        self.width, self._height = profiles.universe, max(_CELLS_IN_TILE // max(profiles.universe, 1), 2)

    def __getitem__(self, nodes: Any) -> np.ndarray:
        tile = self.values[nodes]
        tile = tile if isinstance(tile, np.ndarray) else tile.toarray()
        return np.pad(tile, [(0, 0), (0, self.width - tile.shape[1])]) if tile.shape[1] < self.width else tile

    def sample(self, most: int) -> np.ndarray:
        count = self.values.shape[0]
        return self[np.linspace(0, count - 1, min(most, count, self._height)).astype(np.intp)]

    def of_block(self, pairs: Pairs, block: Block, scores: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Rows, columns and their part of `scores`. For listed pairs, row k goes with column k alone."""
        for part, nodes in self._cut(block.rows):
            if block.columns is None:
                yield self[pairs.sources[nodes]], self[pairs.targets[nodes]], scores[part, None]
            else:
                rows = self[nodes]
                for across, others in self._cut(block.columns):
                    yield rows, self[others], scores[part, across]

    def _cut(self, whole: slice) -> Iterator[tuple[slice, slice]]:
        """Pieces of a stretch, counted from its start and from 0."""
        for start in range(whole.start, whole.stop, self._height):
            stop = min(start + self._height, whole.stop)
            yield slice(start - whole.start, stop - whole.start), slice(start, stop)
