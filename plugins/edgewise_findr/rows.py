"""A block of sources against all targets: p-values for every pair, and other columns where they are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edgewise.plugin import Block, Grid
from edgewise_findr.frames import Frame, project
from edgewise_findr.likelihood import RELEVANCE, larger_log_p, shares_of
from edgewise_findr.normalise import Variables
from edgewise_findr.null_law import CERTAIN
from edgewise_findr.posterior import Curve, Method, fit, probability
from edgewise_findr.weights import log_p_of_signal, weights_of

Column = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Scene:
    """The part of a scorer's state that all three have."""

    pairs: Grid
    targets: Variables
    covariates: np.ndarray
    method: Method
    halves: np.ndarray | None
    """The half of each target, if q-values are weighted."""


class Row:
    """One source."""

    def __init__(self, frame: Frame, projection: np.ndarray, method: Method) -> None:
        self.frame, self.projection, self.method = frame, projection, method
        self._curves: dict[int, Curve] = {}

    def shares(self, test: int, columns: np.ndarray | None = None) -> np.ndarray:
        return shares_of(
            test, self.frame, self.projection if columns is None else self.projection.take(columns, axis=1)
        )

    def curve(self, test: int) -> Curve:
        if test not in self._curves:
            self._curves[test] = fit(self.shares(test), self.frame.law(test), self.method)
        return self._curves[test]

    def probability(self, test: int, columns: np.ndarray) -> np.ndarray:
        """That the test's alternative is true."""
        return probability(self.curve(test), self.shares(test, columns))

    def correlation(self, columns: np.ndarray) -> np.ndarray:
        return (self.frame.loadings @ self.projection[:, columns]).clip(-1, 1)


class Rows:
    def __init__(self, scene: Scene, block: Block, frames: Sequence[Frame]) -> None:
        self.scene, self.block = scene, block
        projections = project(frames, scene.targets, scene.covariates)
        self.rows = [
            Row(frame, projection, scene.method) for frame, projection in zip(frames, projections, strict=True)
        ]
        self.note = np.zeros((len(frames), len(scene.targets.ids)), np.uint8)
        """1 for a pair that cannot be tested, and 2 for a target that the source determines."""
        for row, own, note in zip(self.rows, scene.pairs.own_column[block.rows], self.note, strict=True):
            if own >= 0:
                row.projection[:, own] = np.nan
            explained = row.shares(RELEVANCE)
            odd = np.flatnonzero(~(explained < CERTAIN))
            note[odd] = np.where(np.isnan(explained[odd]), 1, 2)

    def log_p(self, tests: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray | None]:
        """The largest log p of these tests, exact where it might pass the block's cutoff; and the weights."""
        halves, cutoff = self.scene.halves, self.block.log_p_cutoff
        log_p, weights = np.zeros(self.note.shape), None
        for index, row in enumerate(self.rows):
            each = [(row.shares(test), row.frame.law(test)) for test in tests]
            larger_log_p(*each[0], *each[-1], max(cutoff, log_p_of_signal(log_p.shape[1])), log_p[index])
            counted = log_p[index] if not self.note[index].any() else np.where(self.note[index] > 1, 0, log_p[index])
            if halves is not None and (by_half := weights_of(counted, halves)) is not None:
                weights = np.ones(log_p.shape, np.float32) if weights is None else weights
                weights[index] = by_half[0] + (by_half[1] - by_half[0]).astype(np.float32) * halves
                if cutoff:
                    larger_log_p(*each[0], *each[-1], cutoff + np.log(by_half.max()), log_p[index])
        log_p[self.note == 1] = np.nan
        return log_p, weights

    def column(self, values_of: Callable[[Row, np.ndarray], np.ndarray]) -> Column:
        """A column that the engine asks for only where it needs it."""

        def values(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            found = np.empty(len(rows))
            bounds = np.searchsorted(rows, np.arange(len(self.rows) + 1)).tolist()
            for row, start, stop in zip(self.rows, bounds, bounds[1:], strict=False):
                if stop > start:
                    found[start:stop] = values_of(row, columns[start:stop])
            return found

        return values
