"""Genotype probabilities in an experimental cross, from a hidden Markov chain along each chromosome."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import pooled
from edgewise_epistasis.study.markers import MISSING, Markers

ERROR = 1e-4
"""The chance that a call is wrong."""
_NOT_2, _NOT_0, _UNTYPED = 3, 4, 5


class Chain(NamedTuple):
    """Over every marker of the file. The chromosomes follow one another, as if infinitely far apart."""

    numbers: np.ndarray
    """Each marker's chromosome. -1 for those taken as called: on sex chromosomes the chain depends on the animal."""
    order: np.ndarray
    steps: np.ndarray
    """For each marker, the chance of each genotype given that of the marker before."""
    emissions: np.ndarray
    """For each call, its chance under each genotype."""

    @classmethod
    def of(cls, markers: Markers, kind: str) -> "Chain":
        centimorgans = markers.about["centimorgans"].to_numpy()
        numbers = np.unique(markers.about["chromosome"].to_numpy(str), return_inverse=True)[1]
        numbers[markers.on_sex_chromosomes() | np.isnan(centimorgans)] = -1
        order, gaps = np.lexsort([centimorgans, numbers]), np.full(len(numbers), np.inf)
        gaps[order[1:]] = np.where(np.diff(numbers[order]) == 0, np.diff(centimorgans[order]), np.inf)
        r = np.maximum(-np.expm1(-gaps / 50) / 2, 1e-14)  # Haldane
        if kind == "intercross":
            s, genotypes = 1 - r, 3
            steps = np.array([[s * s, 2 * r * s, r * r], [r * s, r * r + s * s, r * s], [r * r, 2 * r * s, s * s]])
        else:
            r, genotypes = 2 * r / (1 + 2 * r) if kind == "inbred" else r, 2
            absent = 1 if kind == "inbred" else 2 if (markers.calls[numbers >= 0] == 0).any() else 0
            steps = np.where(np.eye(3)[:, :, None], 1 - r, r)
            steps[absent] = steps[:, absent] = 0
        partial = [[1 - ERROR / 2, 1 - ERROR / 2, ERROR], [ERROR, 1 - ERROR / 2, 1 - ERROR / 2]]
        emissions = np.vstack([np.where(np.eye(3), 1 - ERROR, ERROR / (genotypes - 1)), partial, np.ones(3)])
        return cls(numbers, order, np.ascontiguousarray(steps.transpose(2, 0, 1)), emissions)

    def passes(self, observed: np.ndarray) -> np.ndarray:
        """The forward and the backward weights, by markers by genotypes by samples."""
        passes = np.ones((2, len(observed), 3, observed.shape[1]))
        apart = self.numbers < 0
        passes[0, apart] = np.vstack([np.eye(3), np.full((3, 3), np.nan)])[observed[apart]].transpose(0, 2, 1)
        order, forward, backward = self.order[apart.sum() :], passes[0], passes[1]
        chances = self.emissions.T[:, observed].swapaxes(0, 1)
        for before, row in zip([*order[:1], *order], order, strict=False):
            forward[row] = self.steps[row].T @ forward[before] * chances[row]
            forward[row] /= forward[row].sum(axis=0)
        for after, row in pairwise(order[::-1]):
            backward[row] = self.steps[after] @ (chances[after] * backward[after])
            backward[row] /= backward[row].sum(axis=0)
        return passes


@dataclass(frozen=True)
class Cross:
    kind: str
    chain: Chain
    observed: np.ndarray
    passes: np.ndarray
    rows: np.ndarray
    """Which markers of the file the study kept."""

    @classmethod
    def of(cls, markers: Markers, facts: dict[str, Any], samples: np.ndarray) -> "Cross":
        observed = np.where(markers.calls[:] == MISSING, _UNTYPED, markers.calls[:])
        for name, code in (("not_2", _NOT_2), ("not_0", _NOT_0)):
            observed[tuple(np.array(facts["partial_calls"][name], np.intp).reshape(-1, 2).T)] = code
        chain, observed = Chain.of(markers, facts["cross"]), observed.take(samples, axis=1)
        return cls(facts["cross"], chain, observed, chain.passes(observed), np.arange(len(markers)))

    def of_samples(self, samples: np.ndarray) -> "Cross":
        return replace(self, observed=self.observed.take(samples, axis=1), passes=self.passes.take(samples, axis=3))

    def probabilities(self, markers: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Study markers by samples by the genotypes 0, 1, 2. NaN where a marker outside the chain is untyped."""
        return self._probabilities[self.rows[markers]].transpose(0, 2, 1)

    def linked(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether two study markers are in one chain, so that their joint probabilities are not products."""
        chains = self.chain.numbers[self.rows]
        return (chains[first] == chains[second]) & (chains[first] >= 0)

    def joint(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For pairs of study markers in one chain: pairs by the first's genotype by the second's by samples."""
        chain, joint = self.chain, pooled((len(first), 3, 3, self.observed.shape[1]))
        places = np.argsort(chain.order)[self.rows[np.array([first, second])]]
        turns = np.lexsort(np.sort(places, axis=0)[::-1])
        _joint(places, turns, chain, self.observed, self.passes, joint)
        joint /= joint.sum(axis=(1, 2), keepdims=True)
        return joint

    @cached_property
    def _probabilities(self) -> np.ndarray:
        weights = self.passes[0] * self.passes[1]
        return weights / weights.sum(axis=1, keepdims=True)


@kernel(fast=True)
def _joint(
    places: np.ndarray, turns: np.ndarray, chain: Chain, observed: np.ndarray, passes: np.ndarray, out: np.ndarray
) -> None:
    """The pairs take turns in the order of the map, so that each carries on from the one before."""
    (_, order, steps, emissions), samples, start, reached = chain, observed.shape[1], -1, -1
    carried, totals = np.empty((3, 3, samples)), np.empty(samples)
    for pair in turns:
        one, other = places[0, pair], places[1, pair]
        if min(one, other) != start:
            start = reached = min(one, other)
            carried.fill(0.0)
            totals.fill(1.0)
            for genotype in range(3):
                for s in range(samples):
                    carried[genotype, genotype, s] = passes[0, order[start], genotype, s]
        while reached < max(one, other):
            reached += 1
            row = order[reached]
            for s in range(samples):  # On to the next marker's genotypes, weighed by its call.
                total = 0.0
                for near in range(3):
                    zero, het, two = carried[near, 0, s], carried[near, 1, s], carried[near, 2, s]
                    for far in range(3):
                        chance = zero * steps[row, 0, far] + het * steps[row, 1, far] + two * steps[row, 2, far]
                        carried[near, far, s] = chance * emissions[observed[row, s], far] / totals[s]
                        total += carried[near, far, s]
                totals[s] = total
        for near in range(3):
            for far in range(3):
                i, j = (near, far) if one < other else (far, near)
                for s in range(samples):
                    out[pair, i, j, s] = carried[near, far, s] * passes[1, order[reached], far, s]
