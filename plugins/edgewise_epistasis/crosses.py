"""Genotype probabilities in an experimental cross, from a hidden Markov chain along each chromosome."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from edgewise_epistasis.markers import MISSING, Markers

ERROR = 1e-4
"""The chance that a call is wrong."""
_NOT_2, _NOT_0, _UNTYPED = 3, 4, 5


@dataclass(frozen=True)
class Cross:
    """The chain runs over every marker of the file; `rows` says which of them the study kept."""

    kind: str
    observed: np.ndarray
    chromosomes: np.ndarray
    centimorgans: np.ndarray
    unmapped: np.ndarray
    """Markers taken one by one, as called: those on sex chromosomes, where the chain would depend on the animal."""
    rows: np.ndarray

    @classmethod
    def of(cls, markers: Markers, facts: dict[str, Any], samples: np.ndarray) -> "Cross":
        observed = np.where(markers.calls == MISSING, _UNTYPED, markers.calls)
        for name, code in (("not_2", _NOT_2), ("not_0", _NOT_0)):
            observed[tuple(np.array(facts["partial_calls"][name], np.intp).reshape(-1, 2).T)] = code
        centimorgans = markers.about["centimorgans"].to_numpy()
        unmapped = markers.on_sex_chromosomes() | np.isnan(centimorgans)
        chromosomes = markers.about["chromosome"].to_numpy(str)
        return cls(facts["cross"], observed[:, samples], chromosomes, centimorgans, unmapped, np.arange(len(markers)))

    def probabilities(self, markers: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Study markers by samples by the genotypes 0, 1, 2. NaN where a marker outside the chain is untyped."""
        forward, backward = self._passes
        rows = self.rows[markers]
        return _normalised(forward[rows] * backward[rows])

    def linked(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether two study markers are in one chain, so that their joint probabilities are not products."""
        first, second = self.rows[first], self.rows[second]
        return (self.chromosomes[first] == self.chromosomes[second]) & ~self.unmapped[first]

    def joint(self, first: int, seconds: np.ndarray) -> np.ndarray:
        """For one study marker and others in its chain: those by samples by its genotype by theirs."""
        forward, backward = self._passes
        start = self.rows[first]
        wanted = {row: index for index, row in enumerate(self.rows[seconds].tolist())}
        joint = np.empty((len(seconds), self.observed.shape[1], 3, 3))
        chain = next(chain for chain in self._chains() if start in chain).tolist()
        at = chain.index(start)
        for path, onward in ((chain[at:], True), (chain[at::-1], False)):
            carried = (forward if onward else backward)[start][:, :, None] * np.eye(3)
            for before, row in pairwise(path[: _last_wanted(path, wanted) + 1]):
                step = self._transition(before, row)
                if onward:
                    carried = carried @ step * self._emitted(row)[:, None, :]
                else:
                    carried = carried * self._emitted(before)[:, None, :] @ step.T
                carried = _normalised(carried, (1, 2))
                if row in wanted:
                    joint[wanted[row]] = carried * (backward if onward else forward)[row][:, None, :]
        return _normalised(joint, (2, 3))

    def _chains(self) -> Iterator[np.ndarray]:
        for name in np.unique(self.chromosomes[~self.unmapped]):
            rows = np.flatnonzero((self.chromosomes == name) & ~self.unmapped)
            yield rows[np.argsort(self.centimorgans[rows], kind="stable")]

    @cached_property
    def _passes(self) -> tuple[np.ndarray, np.ndarray]:
        called = np.vstack([np.eye(3), np.full((3, 3), np.nan)])
        forward = called[self.observed]
        backward = np.ones_like(forward)
        for chain in self._chains():
            forward[chain[0]] = _normalised(self._prior * self._emitted(chain[0]))
            for before, row in pairwise(chain):
                forward[row] = _normalised(forward[before] @ self._transition(before, row) * self._emitted(row))
            for after, row in pairwise(chain[::-1]):
                backward[row] = _normalised(backward[after] * self._emitted(after) @ self._transition(row, after).T)
        return forward, backward

    @cached_property
    def _prior(self) -> np.ndarray:
        if self.kind == "backcross":
            return np.array([0.5, 0.5, 0] if (self.observed[~self.unmapped] == 0).any() else [0, 0.5, 0.5])
        return np.array([0.5, 0, 0.5] if self.kind == "inbred" else [0.25, 0.5, 0.25])

    @cached_property
    def _emissions(self) -> np.ndarray:
        wrong = ERROR / (np.count_nonzero(self._prior) - 1)
        partial = [[1 - ERROR / 2, 1 - ERROR / 2, ERROR], [ERROR, 1 - ERROR / 2, 1 - ERROR / 2]]
        return np.vstack([np.where(np.eye(3), 1 - ERROR, wrong), partial, np.ones(3)])

    def _emitted(self, row: int) -> np.ndarray:
        return self._emissions[self.observed[row]]

    def _transition(self, one: int, other: int) -> np.ndarray:
        r = max(-np.expm1(-abs(self.centimorgans[other] - self.centimorgans[one]) / 50) / 2, 1e-14)  # Haldane
        if self.kind == "intercross":
            s = 1 - r
            return np.array([[s * s, 2 * r * s, r * r], [r * s, r * r + s * s, r * s], [r * r, 2 * r * s, s * s]])
        r = 2 * r / (1 + 2 * r) if self.kind == "inbred" else r
        return np.where(np.eye(3), 1 - r, r) * (self._prior > 0)


def _last_wanted(path: list[int], wanted: dict[int, int]) -> int:
    return max((index for index, row in enumerate(path) if row in wanted), default=0)


def _normalised(weights: np.ndarray, axes: int | tuple[int, int] = -1) -> np.ndarray:
    return weights / weights.sum(axis=axes, keepdims=True)
