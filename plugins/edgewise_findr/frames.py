"""Each source as a few orthonormal vectors over the samples. One matrix product with the targets then gives all tests.

The vectors are the contrasts of the source's instrument, followed by what is left of the source's own expression. All
are orthogonal to the covariates, and 0 for a sample that lacks the source or its instrument.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgewise.kernels import kernel
from edgewise_findr.normalise import FEWEST_FREE, Variables, skewness
from edgewise_findr.null_law import CERTAIN, Law, null_law

_ALIASED = 1e-10
_NOTHING = np.empty(0)


class Frame(NamedTuple):
    vectors: np.ndarray
    contrasts: int
    loadings: np.ndarray
    """The source's expression, of length 1, in terms of the vectors."""
    present: np.ndarray
    free: int
    """The samples present, less the rank of the covariates and the intercept."""

    def law(self, test: int) -> Law:
        contrasts, rest = self.contrasts, self.free - self.contrasts - 1
        degrees = {0: (1, self.free - 1), 2: (contrasts, rest + 1), 3: (contrasts, rest), 4: (contrasts + 1, rest)}
        return null_law(*degrees.get(test, (1, rest)))

    @property
    def instrument_share(self) -> float:
        """The share of the source's variance that its instrument explains."""
        return float(1 - self.loadings[-1] ** 2)

    @property
    def instrument_f(self) -> float:
        return self.instrument_share / (1 - self.instrument_share) * (self.free - self.contrasts) / self.contrasts


def frame_of(
    covariates: np.ndarray, source: np.ndarray | None, instrument: np.ndarray | None, discrete: bool
) -> Frame | None:
    """None if the source or its instrument does not vary, or they leave too few samples to test."""
    given = [_NOTHING if values is None else values for values in (source, instrument)]
    frame = Frame(*_frame(covariates, given[0], given[1], discrete))
    sound = (instrument is None or frame.contrasts > 0) and (source is None or len(frame.vectors) > frame.contrasts)
    return frame if sound and frame.free - frame.contrasts >= FEWEST_FREE - 2 else None


@kernel(fast=True)
def _extend(basis: np.ndarray, size: int, overlaps: np.ndarray) -> int:
    """Make row `size` orthonormal to those above it, and return the new size: the old one if it adds nothing."""
    vector = basis[size]
    before = 0.0
    for sample in range(len(vector)):
        before += vector[sample] * vector[sample]
    for row in range(size):
        overlap = 0.0
        for sample in range(len(vector)):
            overlap += vector[sample] * basis[row, sample]
        for sample in range(len(vector)):
            vector[sample] -= overlap * basis[row, sample]
        overlaps[row] = overlap
    after = 0.0
    for sample in range(len(vector)):
        after += vector[sample] * vector[sample]
    if not after > _ALIASED * before:
        return size
    overlaps[size] = np.sqrt(after)
    for sample in range(len(vector)):
        vector[sample] /= overlaps[size]
    return size + 1


@kernel
def _frame(covariates: np.ndarray, source: np.ndarray, instrument: np.ndarray, discrete: bool) -> tuple:
    samples = covariates.shape[1]
    present, count, complete = np.ones(samples, np.bool_), 0, True
    levels, sizes, groups = np.empty(samples), np.zeros(samples), 0
    for sample in range(samples):
        if (len(source) and np.isnan(source[sample])) or (len(instrument) and np.isnan(instrument[sample])):
            present[sample] = complete = False
            continue
        count += 1
        if discrete:
            group = 0
            while group < groups and levels[group] != instrument[sample]:
                group += 1
            levels[group], groups = instrument[sample], max(groups, group + 1)
            sizes[group] += 1
    basis = np.empty((len(covariates) + groups + 2, samples))
    overlaps, size = np.zeros(len(basis)), np.int64(0)
    for row in range(len(covariates)):
        for sample in range(samples):
            basis[size, sample] = covariates[row, sample] * present[sample]
        size = size + 1 if complete else _extend(basis, size, overlaps)
    nuisance = size
    for _ in range(groups - 1 if discrete else min(1, len(instrument))):
        # The rarest group first: its contrast is the most skewed, and gets a vector of its own.
        rarest = 0
        for group in range(groups):
            if sizes[group] < sizes[rarest] or (sizes[group] == sizes[rarest] and levels[group] < levels[rarest]):
                rarest = group
        sizes[rarest] = np.inf
        for sample in range(samples):
            value = 1.0 * (instrument[sample] == levels[rarest]) if discrete else instrument[sample]
            basis[size, sample] = value if present[sample] else 0.0
        size = _extend(basis, size, overlaps)
    contrasts = size - nuisance
    if len(source):
        for sample in range(samples):
            basis[size, sample] = source[sample] if present[sample] else 0.0
        size = _extend(basis, size, overlaps)
    length = 0.0
    for row in range(nuisance, size):
        length += overlaps[row] ** 2
    for row in range(nuisance, size):
        overlaps[row] /= np.sqrt(length)
    return basis[nuisance:size], contrasts, overlaps[nuisance:size], present, count - nuisance


def project(frames: Sequence[Frame], targets: Variables, covariates: np.ndarray) -> list[np.ndarray]:
    """For each frame, the correlation of each of its vectors (rows) with each target (columns)."""
    vectors = np.concatenate([frame.vectors for frame in frames])
    bounds = np.cumsum([len(frame.vectors) for frame in frames])[:-1]
    projections = np.split(vectors @ targets.values, bounds)
    for frame, projection in zip(frames, projections, strict=True):
        if not frame.present.all():
            projection /= _length_on(frame.present, targets, covariates)
    if len(targets.incomplete):
        coverage = np.split(vectors**2 @ targets.observed, bounds)
        present = np.array([frame.present for frame in frames], np.float64)
        overlap = present @ targets.observed - len(covariates)
        for frame, projection, covered, shared in zip(frames, projections, coverage, overlap, strict=True):
            # The correlation over the shared samples, shrunk so that it follows the null law of all the frame's.
            scale = np.sqrt(shared.clip(0) / frame.free / covered.clip(1e-12))
            projection[:, targets.incomplete] *= np.where(shared >= FEWEST_FREE - 2, scale, np.nan)
    if targets.skew.any():
        for frame, projection in zip(frames, projections, strict=True):
            _temper(projection, skewness(frame.vectors, len(targets.values)), targets.skew)
    return projections


def _length_on(present: np.ndarray, targets: Variables, covariates: np.ndarray) -> np.ndarray:
    """The length of each target over these samples alone, once adjusted for the covariates there; NaN if it is none."""
    lost, lost_covariates = targets.values[~present], covariates[:, ~present]
    weights, axes = np.linalg.eigh(np.eye(len(covariates)) - lost_covariates @ lost_covariates.T)
    shift = (axes[:, weights > _ALIASED] / np.sqrt(weights[weights > _ALIASED])).T @ lost_covariates @ lost
    squares = 1 - np.einsum("ij,ij->j", lost, lost) - np.einsum("ij,ij->j", shift, shift)
    return np.sqrt(np.where(squares > 1e-9, squares, np.nan))


@kernel
def _temper(projection: np.ndarray, vector_skew: np.ndarray, target_skew: np.ndarray) -> None:
    """Shrink correlations between skewed variables, whose null has a long tail on one side.

    Two genes that are mostly zero correlate strongly whenever a few of their counts happen to coincide. Bernstein's
    bound for a sum of such products is the normal tail at r / sqrt(1 + skew * skew * r / 3).
    """
    explained = np.zeros(len(target_skew))
    for row in range(len(projection)):
        for target in range(len(target_skew)):
            explained[target] += projection[row, target] ** 2
    for row in range(len(projection)):
        for target in range(len(target_skew)):
            value = projection[row, target]
            lean = max(0.0, vector_skew[row] * target_skew[target] * value)
            projection[row, target] = value / np.sqrt(1 + lean / 3 * (explained[target] < CERTAIN or lean > 9))
