"""Expression as normal scores, freed of the covariates and scaled to length 1."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import NormalDist

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import Context, EdgewiseError, Matrix, counted, some

FEWEST_FREE = 5
"""How many more samples than covariates a variable needs."""

_VALUES_AT_A_TIME = 1 << 18
_NOTABLE_SKEW = 0.05


@dataclass(frozen=True)
class Variables:
    ids: list[str]
    values: np.ndarray
    """Variables by samples, with 0 for a missing value."""
    skew: np.ndarray
    """The skewness that ties leave in a variable, or 0."""
    incomplete: np.ndarray
    """The variables that have missing values."""
    observed: np.ndarray
    """Incomplete variables by samples: 1 where there is a value."""

    @cached_property
    def by_sample(self) -> np.ndarray:
        return np.ascontiguousarray(self.values.T)

    def with_gaps(self, rows: np.ndarray | slice) -> np.ndarray:
        """Some variables, with NaN for missing."""
        values = self.values[rows].copy()
        if len(self.incomplete):
            _, gappy, slots = np.intersect1d(np.arange(len(self.ids))[rows], self.incomplete, return_indices=True)
            values[gappy] = np.where(self.observed[slots], values[gappy], np.nan)
        return values


@lru_cache(maxsize=64)
def _score_of_rank(count: int) -> np.ndarray:
    """Blom's scores for the ranks 1, 1.5, 2, ... count."""
    quantile = NormalDist().inv_cdf
    return np.array([quantile((rank / 2 - 0.375) / (count + 0.25)) for rank in range(2, 2 * count + 1)])


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Each row's scores, centred and of length 1, with NaN kept. Equal values share their mean rank."""
    scores = np.empty(values.shape)
    _write_scores(values, scores)
    return np.where(np.isnan(values), np.nan, scores)


def _write_scores(values: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Write the scores with 0 for missing, and return each row's number of values and skewness (NaN if constant)."""
    values = np.require(values, np.float64, ["C", "W"])
    keys, skew = np.empty(values.shape, np.int64), np.empty(len(values))
    sample_mask = (1 << values.shape[1].bit_length()) - 1
    counts = _sort_keys(values, sample_mask, keys)
    keys.sort()
    for count in set(counts.tolist()):
        _assign_scores(values, keys, sample_mask, np.flatnonzero(counts == count), _score_of_rank(count), scores, skew)
    return counts, skew


@kernel
def _sort_keys(values: np.ndarray, sample_mask: int, keys: np.ndarray) -> np.ndarray:
    """Integers in the order of the values, with the sample in their last bits: a sort is far faster than argsort."""
    counts, largest = np.zeros(len(values), np.int64), 2**63 - 1
    for row in range(len(values)):
        given, bits, count = values[row], values[row].view(np.int64), 0
        for sample in range(len(given)):
            present = given[sample] == given[sample]
            ordered = -(bits[sample] & largest) if bits[sample] < 0 else bits[sample]
            keys[row, sample] = ((ordered if present else largest) & ~sample_mask) | sample
            count += present
        counts[row] = count
    return counts


@kernel
def _assign_scores(
    values: np.ndarray,
    keys: np.ndarray,
    sample_mask: int,
    rows: np.ndarray,
    score_of_rank: np.ndarray,
    scores: np.ndarray,
    skew: np.ndarray,
) -> None:
    count = (len(score_of_rank) + 1) // 2
    untied, tied = np.empty(count), np.empty(count)
    for rank in range(count):
        untied[rank] = score_of_rank[2 * rank]
    _standardise(untied)
    for row in rows:
        ranked, found, close = keys[row], scores[row], 0
        for rank in range(1, count):
            close += (ranked[rank] ^ ranked[rank - 1]) & ~sample_mask == 0
        skew[row] = 0.0 if count > 1 else np.nan
        if close:
            _tied_scores(values[row], ranked, sample_mask, score_of_rank, tied)
            skew[row] = _standardise(tied) * np.sqrt(len(found))
        by_rank = tied if close else untied
        for rank in range(len(found)):
            found[np.uint64(ranked[rank] & sample_mask)] = by_rank[rank] if rank < count else 0.0


@kernel
def _tied_scores(
    given: np.ndarray, ranked: np.ndarray, sample_mask: int, score_of_rank: np.ndarray, tied: np.ndarray
) -> None:
    for rank in range(1, len(tied)):  # values that differ only in the bits given to the sample may be out of order
        key, slot = ranked[rank], rank
        while slot and given[ranked[slot - 1] & sample_mask] > given[key & sample_mask]:
            ranked[slot] = ranked[slot - 1]
            slot -= 1
        ranked[slot] = key
    first = 0
    for last in range(len(tied)):
        if last + 1 == len(tied) or given[ranked[last + 1] & sample_mask] != given[ranked[last] & sample_mask]:
            for rank in range(first, last + 1):
                tied[rank] = score_of_rank[first + last]
            first = last + 1


@kernel(fast=True)
def _standardise(scores: np.ndarray) -> float:
    """Centre and scale to length 1, and return the sum of cubes: NaN for a constant, which becomes 0."""
    mean = squares = cubes = 0.0
    for score in scores:
        mean += score / max(len(scores), 1)
    for score in scores:
        squares += (score - mean) ** 2
    scale = 1 / np.sqrt(squares) if squares > 1e-9 else 0.0
    for rank in range(len(scores)):
        scores[rank] = (scores[rank] - mean) * scale
        cubes += scores[rank] ** 3
    return cubes if scale else np.nan


def skewness(vectors: np.ndarray, samples: int) -> np.ndarray:
    """Of centred rows of length 1."""
    return np.einsum("ij,ij->i", vectors * vectors, vectors) * samples**0.5


def normalise(
    matrix: Matrix, rows: np.ndarray | None, samples: list[str], covariates: np.ndarray, context: Context
) -> Variables:
    """Leaves out, with a note, the variables that cannot be tested."""
    ids = matrix.variables if rows is None else [matrix.variables[row] for row in rows.tolist()]
    context.require_memory(8 * len(ids) * len(samples), f"Normalising {matrix.origin}", "Use fewer genes or samples.")
    values, skew = np.empty((len(ids), len(samples))), np.zeros(len(ids))
    step = max(8, _VALUES_AT_A_TIME // len(samples))

    def normalise_from(start: int) -> tuple[np.ndarray, np.ndarray]:
        part = slice(start, start + step)
        given = matrix.dense(part if rows is None else rows[part], samples)
        counts, skew[part] = _write_scores(given, values[part])
        skew[part][counts < len(covariates) + FEWEST_FREE] = np.nan
        gappy = np.flatnonzero(counts < len(samples))
        observed = ~np.isnan(given[gappy])
        if len(covariates) > 1:
            varies = _adjust(values[part], covariates, gappy, observed)
            skewed = abs(skew[part]) >= _NOTABLE_SKEW
            skew[part][skewed] = skewness(values[part][skewed], len(samples))
            skew[part][~varies] = np.nan
        usable = ~np.isnan(skew[part][gappy])
        return start + gappy[usable], observed[usable]

    gaps = context.map(normalise_from, range(0, len(ids), step))
    incomplete, observed = (np.concatenate(parts) for parts in zip(*gaps, strict=True))
    usable = ~np.isnan(skew)
    skew[abs(skew) < _NOTABLE_SKEW] = 0
    _report(matrix, [ids[row] for row in np.flatnonzero(~usable).tolist()], bool(usable.any()), observed, context)
    if not usable.all():
        ids = [ids[row] for row in np.flatnonzero(usable).tolist()]
        values, skew, incomplete = values[usable], skew[usable], (np.cumsum(usable) - 1)[incomplete]
    return Variables(ids, values, skew, incomplete, observed.astype(np.float64))


def _adjust(scores: np.ndarray, covariates: np.ndarray, gappy: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Replace the scores by their residuals, and say which rows have any. `covariates` has orthonormal rows."""
    fitted = scores @ covariates.T @ covariates
    for row, present in zip(gappy, observed, strict=True):
        design = (covariates * present).T
        fitted[row] = design @ np.linalg.lstsq(design, scores[row])[0]
    scores -= fitted
    lengths = np.linalg.norm(scores, axis=1, keepdims=True)
    scores /= np.where(lengths > 1e-6, lengths, np.inf)
    return lengths[:, 0] > 1e-6


def _report(matrix: Matrix, unusable: list[str], any_left: bool, observed: np.ndarray, context: Context) -> None:
    why = "constant, almost wholly missing or explained by the covariates"
    if not any_left:
        raise EdgewiseError(f"{matrix.origin}: every gene to be tested ({some(unusable)}) is {why}. Check its values.")
    if unusable:
        context.note(f"Left out {counted(len(unusable), 'gene')} of {matrix.name} as {why}: {some(unusable)}.")
    if len(observed):
        context.note(
            f"{matrix.name}: {counted(int((~observed).sum()), 'value')} of {counted(len(observed), 'gene')} missing; "
            "each pair is tested on the samples that it has."
        )
