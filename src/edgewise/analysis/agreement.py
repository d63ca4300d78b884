"""The statistics of `compare`, on symmetric matrices over the same nodes. `tested` marks the pairs that count."""

import math

import numpy as np

from edgewise.analysis.permutation import Shuffler, total_at, total_product
from edgewise.analysis.square import mirror

Row = dict[str, float]


class Ranked:
    """The tested pairs' scores in rising order, and each pair's percentile among them (ties share one)."""

    def __init__(self, scores: np.ndarray, tested: np.ndarray) -> None:
        upper = np.triu(tested, 1)
        values = scores[upper]
        order = np.argsort(values)
        self.rising = values[order]
        starts = np.flatnonzero(np.append(True, self.rising[1:] != self.rising[:-1]))
        ties = np.diff(starts, append=len(values))
        self.spread = (1 - float((ties.astype(np.float64) ** 3).sum()) / float(len(values)) ** 3) / 12
        """The variance of the percentiles."""
        percentiles = np.empty(len(values), np.float32)
        percentiles[order] = np.repeat(((starts + ties / 2) / len(values)).astype(np.float32), ties)
        self.percentiles = np.full(scores.shape, -1, np.float32)
        self.percentiles[upper] = percentiles
        mirror(self.percentiles)

    def mean_percentiles(self) -> np.ndarray:
        known = self.percentiles >= 0
        return self.percentiles.sum(axis=1, where=known, dtype=np.float64) / known.sum(axis=1).clip(1)


def listed_against_others(listed: np.ndarray, pairs: np.ndarray, ranked: Ranked, shuffler: Shuffler) -> Row:
    """`listed` holds the scores of `pairs`, which is two rows of nodes."""
    listed, total = np.sort(listed), len(ranked.rising)
    some, rest = len(listed), total - len(listed)
    below, up_to = (np.searchsorted(ranked.rising, listed, side) for side in ("left", "right"))
    u = (int(below.sum()) + int(up_to.sum()) - some**2) / 2
    others = np.delete(ranked.rising, below + np.arange(some) - np.searchsorted(listed, listed))
    deviation = math.sqrt(max(ranked.spread, 0) * some * rest * total**2 / (total - 1))
    chance, pvalue = shuffler.test(lambda labels: total_at(ranked.percentiles, pairs, labels), 0.5)
    row = {"listed": some, "others": rest, "auroc": u / (some * rest)}
    row |= {"auroc_by_degree": (chance * total - some / 2) / rest, "pvalue": pvalue}
    for group, scores in (("listed", listed), ("others", others)):
        low, median, high = np.interp(np.array([0.25, 0.5, 0.75]) * (len(scores) - 1), np.arange(len(scores)), scores)
        row |= {f"{group}_q1": low, f"{group}_median": median, f"{group}_q3": high}
    naive = math.erfc((u - some * rest / 2 - 0.5) / deviation / math.sqrt(2)) / 2 if deviation else 1.0
    return row | {"u": u, "mann_whitney_p": naive}


def edges_against_edges(one: np.ndarray, other: np.ndarray, tested: np.ndarray, shuffler: Shuffler) -> Row:
    """`one` and `other` are each two rows of nodes: distinct tested pairs."""
    marks = tested.view(np.int8) - np.int8(1)
    marks[one[0], one[1]] = marks[one[1], one[0]] = 1
    edges, other_edges, shared = one.shape[1], other.shape[1], int(marks[other[0], other[1]].sum())
    density = 2 * edges / np.count_nonzero(tested)
    chance, pvalue = shuffler.test(lambda labels: total_at(marks, other, labels), density)
    row = {"edges": edges, "other_edges": other_edges, "shared": shared}
    row |= {"shared_by_chance": density * other_edges, "shared_by_degree": chance * other_edges}
    return row | {"jaccard": shared / (edges + other_edges - shared), "pvalue": pvalue}


def scores_against_scores(one: Ranked, other: Ranked, shuffler: Shuffler) -> Row:
    scale = math.sqrt(one.spread * other.spread)
    if not scale > 0:
        return {}
    total, count = total_product(one.percentiles, other.percentiles, np.arange(len(one.percentiles), dtype=np.uint32))
    chance, pvalue = shuffler.test(lambda labels: total_product(one.percentiles, other.percentiles, labels), 0)
    return {"spearman": np.clip(total / count / scale, -1, 1), "spearman_by_degree": chance / scale, "pvalue": pvalue}
