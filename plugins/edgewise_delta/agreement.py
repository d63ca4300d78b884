"""Where two measures of the same pairs agree, and the degrees that they give. Plain arrays in, plain arrays out."""

import numpy as np
import pandas as pd

CLASSES = ("neither", "both", "opposite", "first only", "second only")


def spreads(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Each measure's sample standard deviation, over the pairs where both are defined."""
    defined = np.isfinite(first) & np.isfinite(second)
    return float(first[defined].std(ddof=1)), float(second[defined].std(ddof=1))


def classify(first: np.ndarray, second: np.ndarray, sds: float = 1.0) -> np.ndarray:
    """Each pair's position in CLASSES, or -1 if a measure is missing. A call is more than `sds` sd from 0."""
    first_sd, second_sd = spreads(first, second)
    one, other = np.abs(first) > sds * first_sd, np.abs(second) > sds * second_sd
    missing, alike = ~(np.isfinite(first) & np.isfinite(second)), (first > 0) == (second > 0)
    return np.select([missing, one & other & alike, one & other, one, other], np.array([-1, 1, 2, 3, 4], np.int8), 0)


def partner_scores(source: np.ndarray, target: np.ndarray, scores: np.ndarray) -> pd.Series:
    """One score for each unordered pair: the largest in size of each orientation, and then their mean.

    The index is the lower node's position times 2**32 plus the higher one's.
    """
    source, target = source.astype(np.int64), target.astype(np.int64)
    key = (np.minimum(source, target) << 32 | np.maximum(source, target)) << 1 | (source > target)
    extremes = pd.Series(scores).groupby(key).agg(["min", "max"])
    strongest = extremes["max"].where(extremes["max"] >= -extremes["min"], extremes["min"])
    return strongest.groupby(strongest.index.to_numpy() >> 1).mean()


def degrees(
    nodes: int, source: np.ndarray, target: np.ndarray, scores: tuple[np.ndarray, ...], thresholds: tuple[float, ...]
) -> np.ndarray:
    """Three rows: the number of each node's partners by the first measure, by the second, and by both."""
    first, second = (partner_scores(source, target, values) for values in scores)
    pairs = first.index.to_numpy()
    one, other = first.abs().to_numpy() > thresholds[0], second.abs().to_numpy() > thresholds[1]
    ends = np.array([pairs >> 32, pairs & 0xFFFFFFFF])
    return np.array([np.bincount(ends[:, called].ravel(), minlength=nodes) for called in (one, other, one & other)])
