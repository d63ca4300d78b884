"""A block of sources against all targets: each test's shares for every pair, and what follows for some of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from edgewise.plugin import Grid
from edgewise.plugin.expression import Variables
from edgewise_findr.frames import Frames
from edgewise_findr.likelihood import CERTAIN, explain, null_of
from edgewise_findr.posterior import Method, Posteriors

UNTESTABLE, DETERMINED = 1, 2
"""Positions among the scorers' notes."""


@dataclass
class Study:
    """The part of a scorer's state that all three have."""

    pairs: Grid
    targets: Variables
    covariates: np.ndarray
    method: Method


class Rows:
    """A cell is a pair's position in the block, in row order. Methods that take `sources` and `targets` give a value
    for each of those pairs.
    """

    def __init__(
        self,
        study: Study,
        rows: slice | np.ndarray,
        frames: Frames,
        projections: np.ndarray,
        tests: Sequence[int],
        note: np.ndarray | None = None,
    ) -> None:
        """The `tests` that are sure to be needed are done in one pass. `note` has the caller's own notes."""
        self.method, self.frames, self.projections = study.method, frames, projections
        self.note = np.zeros(projections.shape[::2], np.uint8) if note is None else note
        self.null = cache(partial(null_of, frames=frames))
        shares, notable = explain(tests := list(set(tests)), frames, projections)
        self._shares, self.notable = dict(zip(tests, shares, strict=True)), np.flatnonzero(notable)
        own, (sources, targets) = study.pairs.own_column[rows], self.ends(self.notable)
        explained = np.square(projections[sources, :, targets], dtype=np.float64).sum(axis=1)
        odd = ~(explained < CERTAIN) & (targets != own[sources])
        sources, targets, untestable = sources[odd], targets[odd], np.isnan(explained[odd])
        self.note[sources, targets] = np.where(untestable, UNTESTABLE, DETERMINED)
        self.untestable, self.has_itself = (sources[untestable], targets[untestable]), own >= 0
        self._blank(np.flatnonzero(self.has_itself), own[self.has_itself])
        if 0 < frames.of_instrument < projections.shape[1]:
            # A target that its source and instrument determine says nothing about regulation.
            self._blank(sources, targets)

    def _blank(self, sources: np.ndarray, targets: np.ndarray) -> None:
        self.projections[sources, :, targets] = np.nan
        for shares in self._shares.values():
            shares[sources, targets] = np.nan

    def ends(self, cells: np.ndarray) -> tuple[np.ndarray, ...]:
        return np.divmod(cells, self.note.shape[1])

    def shares(self, test: int) -> np.ndarray:
        if test not in self._shares:
            self._shares[test] = explain([test], self.frames, self.projections)[0][0]
        return self._shares[test]

    def passing(self, tests: Sequence[int], log_p: Any, *, noted: bool = False) -> np.ndarray:
        """The cells that pass all the tests at a level, which may differ by source. `noted` admits noted ones."""
        limits = [self.null(test).share_at(log_p) for test in tests]
        cells = np.flatnonzero(self.shares(tests[0]) >= limits[0][:, None])
        for test, limit in zip(tests[1:], limits[1:], strict=True):
            cells = cells[self.shares(test).take(cells) >= limit.repeat(self.count(cells))]
        return cells if noted else cells[self.note.take(cells) == 0]

    def without_note(self) -> np.ndarray:
        """How many targets of each source have none."""
        return self.note.shape[1] - self.count(np.flatnonzero(self.note > 0))

    def count(self, cells: np.ndarray) -> np.ndarray:
        """For each source."""
        return np.diff(np.searchsorted(cells, np.arange(len(self.note) + 1) * self.note.shape[1]))

    def posteriors(self, test: int, sources: np.ndarray) -> Posteriors:
        return Posteriors(self.shares(test), sources, self.null(test), self.method)

    def share(self, test: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.shares(test).take(sources * self.note.shape[1] + targets)

    def probability(self, test: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """That the test's alternative is true."""
        wanted = np.flatnonzero(np.diff(np.searchsorted(sources, np.arange(len(self.note) + 1))))
        return self.posteriors(test, wanted)(sources, self.share(test, sources, targets))

    def correlation(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.along(self.frames.loadings, sources, targets).clip(-1, 1)

    def along(self, loadings: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each target's correlation with a combination of its source's vectors."""
        return np.einsum("ij,ij->i", loadings[sources], self.projections[sources, :, targets])
