"""Rows of an undirected network that say the same of the same pair."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def pair_keys(source: np.ndarray, target: np.ndarray, nodes: int, directed: bool) -> np.ndarray:
    """One number for each pair, which `divmod(key, nodes)` turns back. An undirected pair has its lower end first."""
    if not directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    keys = np.multiply(source, nodes, dtype=np.int64)
    return np.add(keys, target, out=keys if keys.shape == np.shape(target) else None)


def repeated_rows(source: np.ndarray, target: np.ndarray, nodes: int, columns: Sequence[np.ndarray]) -> np.ndarray:
    """Which rows repeat another row's unordered pair with the same values. One row of each kind is left."""
    backward = source > target
    if len(columns) == 1 and _mirrored(source, target, backward, nodes, columns[0]):
        return backward
    keys = pair_keys(source, target, nodes, directed=False)
    return pd.DataFrame(dict(enumerate([keys, *columns])), copy=False).duplicated().to_numpy()


def _mirrored(source: np.ndarray, target: np.ndarray, backward: np.ndarray, nodes: int, scores: np.ndarray) -> bool:
    """Whether each pair stands exactly once each way with one small whole score, as in STRING. Two sorts can tell."""
    if 2 * np.count_nonzero(backward) != len(source) or scores.dtype.kind != "f" or nodes >= 1 << 26:
        return False
    if not 0 <= scores.min() <= scores.max() < 1024 or not np.array_equal(whole := scores.astype(np.int16), scores):
        return False
    halves = []
    for rows, first, second in ((~backward, source, target), (backward, target, source)):
        at = np.flatnonzero(rows)
        packed = pair_keys(first.take(at), second.take(at), nodes, directed=True)
        packed <<= 10
        packed |= whole.take(at)
        packed.sort()
        halves.append(packed)
    return np.array_equal(halves[0], halves[1]) and not np.any(packed[1:] == packed[:-1])
