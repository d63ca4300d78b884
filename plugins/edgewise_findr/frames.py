"""Each source as a few orthonormal vectors over the samples. One matrix product with the targets then gives all tests.

The vectors are the contrasts of the source's instrument, followed by what is left of the source's own expression. All
are orthogonal to the covariates, and 0 for a sample that lacks the source or its instrument. A source with fewer
contrasts than the others has vectors of zeros in their place.
"""

from typing import NamedTuple

import numpy as np

from edgewise.plugin import pooled
from edgewise.plugin.expression import FEWEST_FREE, NOTHING_LEFT, Variables, remove_covariates, skewness, tempered

_AT_A_TIME = 256


class Frames(NamedTuple):
    vectors: np.ndarray
    """Sources by vectors by samples."""
    loadings: np.ndarray
    """Each source's expression, of length 1, in terms of its vectors."""
    of_instrument: int
    """How many of the vectors are the instrument's."""
    contrasts: np.ndarray
    """For each source, how many of those are not 0."""
    present: np.ndarray
    free: np.ndarray
    """The samples present, less the rank of the covariates and the intercept."""
    sound: np.ndarray
    """False where the source or its instrument does not vary, or they leave too few samples to test."""

    @classmethod
    def of(cls, covariates: np.ndarray, sources: np.ndarray | None, contrasts: np.ndarray | None) -> "Frames":
        """From each source's expression, the `contrasts_of` its instrument, or both; NaN marks a missing value."""
        given = [part for part in (contrasts, None if sources is None else sources[:, None]) if part is not None]
        vectors = np.concatenate(given, axis=1)
        present = ~np.isnan(vectors[:, 0] + vectors[:, -1])
        np.copyto(vectors, 0, where=~present[:, None])
        before = np.vecdot(vectors, vectors)
        free = present.sum(axis=1) - remove_covariates(vectors, present, covariates)
        lengths = np.zeros(before.shape)
        for at in range(vectors.shape[1]):  # Gram-Schmidt
            overlaps = np.vecdot(vectors[:, :at], vectors[:, at, None])
            vectors[:, at] -= np.einsum("ij,ijk->ik", overlaps, vectors[:, :at])
            squares = np.vecdot(vectors[:, at], vectors[:, at])
            lengths[:, at] = np.sqrt(squares) * (squares > NOTHING_LEFT * before[:, at])
            vectors[:, at] *= 1 / np.where(lengths[:, at, None], lengths[:, at, None], np.inf)
        loadings = np.column_stack([overlaps, lengths[:, -1]])
        loadings /= np.linalg.norm(loadings, axis=1, keepdims=True).clip(1e-300)
        width = 0 if contrasts is None else contrasts.shape[1]
        rank = np.count_nonzero(lengths[:, :width], axis=1)
        sound = (free - rank >= FEWEST_FREE - 2) & ((rank > 0) | (width == 0)) & lengths[:, width:].all(axis=1)
        return cls(vectors, loadings, width, rank, present, free, sound)

    @classmethod
    def plain(cls, count: int, free: int) -> "Frames":
        """For sources without gaps whose projections are known already, so that their vectors are not needed."""
        ones = np.ones(count, np.int64)
        return cls(np.empty((count, 1, 0)), np.ones((count, 1)), 0, 0 * ones, np.empty(0), free * ones, ones > 0)

    @classmethod
    def joined(cls, parts: list["Frames"], order: np.ndarray) -> "Frames":
        """The sources of all the parts, in this order."""
        fields = zip(*parts, strict=True)
        return cls._make(np.concatenate(field)[order] if np.ndim(field[0]) else field[0] for field in fields)

    def instrument_f(self) -> np.ndarray:
        """The F statistic of each instrument's effect on its source."""
        unexplained = np.where(self.sound, self.loadings[:, -1] ** 2, 1)
        return (1 / unexplained - 1).clip(0) * (self.free - self.contrasts) / self.contrasts.clip(1)

    def project(self, targets: Variables, covariates: np.ndarray) -> np.ndarray:
        """Sources by vectors by targets: their correlations in the targets' precision, allowing for gaps and ties."""
        if not isinstance(targets.values, np.ndarray):
            parts = (targets.take(slice(at, at + _AT_A_TIME)) for at in range(0, len(targets.ids), _AT_A_TIME))
            return np.concatenate([self.project(part, covariates) for part in parts], axis=2)
        vectors = np.concatenate(self.vectors, dtype=targets.values.dtype)
        projections = np.matmul(vectors, targets.values.T, out=pooled((len(vectors), len(targets.ids)), vectors.dtype))
        projections = projections.reshape(*self.loadings.shape, len(targets.ids))
        for source in np.flatnonzero(~self.present.all(axis=1)).tolist():
            projections[source] /= _length_on(self.present[source], targets, covariates)
        if len(targets.incomplete):
            # The correlation over the shared samples, shrunk to follow the null distribution of the source's samples.
            shared = self.present @ targets.observed.T - len(covariates)
            shared = np.where(shared >= FEWEST_FREE - 2, shared / self.free[:, None], np.nan)
            covered = np.tensordot(self.vectors**2, targets.observed.T, 1).clip(1e-12)
            r = projections[..., targets.incomplete] / np.sqrt(covered)
            # Among few samples, a gap can pass for an outlier and take that past 1.
            projections[..., targets.incomplete] = r * np.sqrt(shared / np.einsum("ijk,ijk->ik", r, r).clip(1))[:, None]
        if not targets.skew.any():
            return projections
        explained = np.einsum("ijk,ijk->ik", projections, projections)[:, None]
        return tempered(projections, skewness(self.vectors)[..., None], targets.skew, explained)


def contrasts_of(instruments: np.ndarray, discrete: np.ndarray) -> np.ndarray:
    """Instruments by contrasts by samples: a linear effect, or an indicator for each group but the commonest."""
    ordered = np.sort(np.where(discrete[:, None], instruments, np.nan))
    rows, before = np.divmod(np.flatnonzero(ordered[:, 1:] > ordered[:, :-1]), ordered.shape[1] - 1)
    slots = np.arange(len(rows)) - np.searchsorted(rows, rows) + 1
    levels = np.full((len(ordered), slots.max(initial=1) + 1), np.nan)
    levels[:, 0], levels[rows, slots] = ordered[:, 0], ordered[rows, before + 1]
    members = instruments[:, None] == levels[..., None]
    # The rarest group first: its contrast is the most skewed, and gets a vector of its own.
    order = np.argsort(members.sum(axis=2), axis=1, kind="stable")[:, :-1]
    contrasts = members[np.arange(len(order))[:, None], order] + 0 * instruments[:, None]
    contrasts[~discrete, 0] = instruments[~discrete]
    return contrasts


def _length_on(present: np.ndarray, targets: Variables, covariates: np.ndarray) -> np.ndarray:
    """The length of each target over these samples alone, once adjusted for the covariates there; NaN if it is none."""
    lost, lost_covariates = targets.by_sample[~present], covariates[:, ~present]
    weights, axes = np.linalg.eigh(np.eye(len(covariates)) - lost_covariates @ lost_covariates.T)
    shift = (axes[:, weights > 1e-10] / np.sqrt(weights[weights > 1e-10])).T @ lost_covariates @ lost
    squares = 1 - np.einsum("ij,ij->j", lost, lost) - np.einsum("ij,ij->j", shift, shift)
    return np.sqrt(np.where(squares > 1e-9, squares, np.nan))
