"""The p-values of a block, and their weights.

An edge that needs two tests to pass has the composite null that at least one is null. With t the larger of the two
p-values, P(t' <= t) is about t where one null holds, and t squared where both do. Most pairs are of the second kind, so
t itself wastes power (Dai, Stanford and LeBlanc 2022, JASA 117:198). If a share s of a source's targets pass either
test in excess of chance, a null target has

    P(t' <= t) <= t (t + s).

The share is counted at one level. It grows no faster than the level does, which carries the bound beyond it.

Both tests can also pass for unrelated reasons: a bystander at a hotspot has correlated genes of its own, and some of
them are among the hotspot's targets. Where such coincidences could make up a quarter of a source's clear edges, the
chance of one is the least that a p-value of that source can be.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from edgewise.kernels.heap import id_order
from edgewise.plugin import pooled
from edgewise_findr.rows import Rows

_LEVEL, _CLEAR = 0.02, 0.001
_COINCIDENT = 0.25
_EXPECTED_BY_CHANCE = 0.05
_MOST_WEIGHT = 20.0
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Weighting:
    """Weights for Benjamini-Hochberg that favour sources with many targets.

    The targets are dealt into two halves, and each half is weighted by the signal seen in the other, so that no p-value
    sets its own weight.
    """

    halves: np.ndarray
    """Two rows over the targets, with 1 for their members."""
    usual: float = 4.0
    """The clear targets in one half of an ordinary source's: a guess, unless the scorer measures them."""

    @classmethod
    def of(cls, targets: list[str]) -> "Weighting":
        """Every other target in the order of the ids, which the order of the file cannot change."""
        return cls((id_order(targets) % 2 == np.arange(2)[:, None]).astype(np.float32))

    def clear(self, rows: Rows, tests: Sequence[int]) -> np.ndarray:
        """Sources by halves. Only clear targets count: correlated ones would pass a looser limit together by chance."""
        cells = rows.passing(tests, math.log(_EXPECTED_BY_CHANCE / rows.note.shape[1]))
        return np.column_stack([rows.count(cells[half[rows.ends(cells)[1]] > 0]) for half in self.halves])

    def of_halves(self, rows: Rows, tests: Sequence[int]) -> np.ndarray:
        """They stay near 1 within the Poisson noise of an ordinary source, as weights that follow noise cost power."""
        excess = (self.clear(rows, tests)[:, ::-1] - self.usual).clip(0)
        return np.hypot(1, excess / (4 + 2 * math.sqrt(self.usual))).clip(max=_MOST_WEIGHT)


class PValues:
    """The larger p-value of some tests, or their composite. Pairs with a note count towards no weight or share."""

    def __init__(
        self, rows: Rows, tests: Sequence[int], cutoff: float, weighting: Weighting | None, composite: bool = False
    ) -> None:
        self.tests, self._nulls = tests, [rows.null(test) for test in tests]
        self._composite = _composite_null(rows, tests) if composite else None
        self.weights, self.log_heaviest = None, np.zeros(len(rows.note))
        if weighting:
            by_half = weighting.of_halves(rows, tests)
            self.weights = np.matmul(by_half.astype(np.float32), weighting.halves, out=pooled(rows.note.shape, "f4"))
            self.log_heaviest = np.log(by_half.max(axis=1))
        if cutoff == 0:
            self.log_p = self.joined(np.arange(len(rows.note))[:, None], map(rows.shares, tests))
            return
        cells = rows.passing(
            tests, self._largest_log_t(np.minimum(cutoff + self.log_heaviest, 0)) + _ROUNDING, noted=True
        )
        self.log_p = pooled(rows.note.shape)
        self.log_p.fill(0)
        self.log_p.put(cells, self.joined(cells // rows.note.shape[1], (rows.shares(one).take(cells) for one in tests)))
        self.log_p[rows.untestable] = np.nan

    def joined(self, sources: np.ndarray, shares: Iterable[np.ndarray]) -> np.ndarray:
        """The log p of some pairs, from their shares in each test."""
        log_t = reduce(np.maximum, (null[sources].log_tail(own) for null, own in zip(self._nulls, shares, strict=True)))
        if self._composite is None:
            return log_t
        t, (excess, least) = np.exp(log_t), (one[sources] for one in self._composite)
        return np.maximum(log_t + np.log(np.minimum(1, t + excess * np.maximum(1, t / _LEVEL))), least)

    def _largest_log_t(self, log_p: np.ndarray) -> np.ndarray:
        """A bound on the t whose p-value is this."""
        if self._composite is None:
            return log_p
        excess = self._composite[0]
        return np.maximum(log_p, np.minimum((log_p - np.log1p(excess / _LEVEL)) / 2, log_p - np.log(excess)))


def _composite_null(rows: Rows, tests: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """For each source: s with one standard error added, and its least log p."""
    targets = rows.without_note().clip(1)
    excess, clear = 1 + np.sqrt(2 * _LEVEL * targets), []
    for test in tests:
        cells = rows.passing([test], math.log(_LEVEL))
        excess += (rows.count(cells) - _LEVEL * targets).clip(0)
        least = rows.null(test).share_at(math.log(_CLEAR))
        clear.append(cells[rows.shares(test).take(cells) >= least.repeat(rows.count(cells))])
    first, second, both = map(rows.count, (*clear, np.intersect1d(clear[0], clear[1], assume_unique=True)))
    expected = (first - both) * (second - both) / (targets - first - second + both).clip(1)
    coincident = (both > 0) & (expected > _COINCIDENT * both)
    return excess / targets, np.where(coincident, np.log((expected / targets).clip(1e-300, 1)), -np.inf)
