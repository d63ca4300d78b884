"""Expression as normal scores, freed of the covariates and scaled to length 1."""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import Context, EdgewiseError, Matrix, counted, some

FEWEST_FREE = 5
"""How many more samples than covariates a variable needs."""

_VALUES_AT_A_TIME = 1 << 17
_NOTABLE_SKEW = 0.05


@dataclass(frozen=True)
class Variables:
    ids: list[str]
    values: np.ndarray
    """Samples by variables, with 0 for a missing value."""
    skew: np.ndarray
    """The skewness that ties leave in a variable, or 0."""
    incomplete: np.ndarray
    """The variables that have missing values."""
    observed: np.ndarray
    """Samples by incomplete variables: 1 where there is a value."""

    def column(self, index: int) -> np.ndarray:
        """One variable, with NaN for missing."""
        values = self.values[:, index].copy()
        if len(self.incomplete):
            at = np.searchsorted(self.incomplete, index)
            if at < len(self.incomplete) and self.incomplete[at] == index:
                values[self.observed[:, at] == 0] = np.nan
        return values


@lru_cache(maxsize=64)
def _score_of_rank(count: int) -> np.ndarray:
    """Blom's scores for the ranks 1, 1.5, 2, ... count."""
    quantile = NormalDist().inv_cdf
    return np.array([quantile((rank / 2 - 0.375) / (count + 0.25)) for rank in range(2, 2 * count + 1)])


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Each row's scores, centred and of length 1, with NaN kept. Equal values share their mean rank."""
    values = np.ascontiguousarray(values, np.float64)
    order, scores = np.argsort(values), np.empty(values.shape)
    missing = np.isnan(values)
    counts = values.shape[1] - missing.sum(axis=1) if missing.any() else np.full(len(values), values.shape[1])
    for count in set(counts.tolist()):
        _assign_scores(values, order, np.flatnonzero(counts == count), _score_of_rank(count), scores)
    return scores


@kernel
def _assign_scores(
    values: np.ndarray, order: np.ndarray, rows: np.ndarray, score_of_rank: np.ndarray, scores: np.ndarray
) -> None:
    count = (len(score_of_rank) + 1) // 2
    for row in rows:
        given, ranked, found = values[row], order[row], scores[row]
        first, total, squares = 0, 0.0, 0.0
        for last in range(count):
            if last + 1 == count or given[ranked[last + 1]] != given[ranked[last]]:
                score = score_of_rank[first + last]
                total += score * (last + 1 - first)
                squares += score * score * (last + 1 - first)
                while first <= last:
                    found[ranked[first]] = score
                    first += 1
        for rank in range(count, len(ranked)):
            found[ranked[rank]] = np.nan
        mean = total / max(count, 1)
        spread = squares - total * mean
        scale = 1 / np.sqrt(spread) if spread > 1e-9 else 0.0
        for sample in range(len(found)):
            found[sample] = (found[sample] - mean) * scale


def skewness(vectors: np.ndarray, samples: int) -> np.ndarray:
    """Of centred rows of length 1."""
    return np.einsum("ij,ij->i", vectors * vectors, vectors) * samples**0.5


def normalise(
    matrix: Matrix, rows: np.ndarray | None, samples: list[str], covariates: np.ndarray, context: Context
) -> Variables:
    """Leaves out, with a note, the variables that cannot be tested."""
    rows = np.arange(len(matrix.variables)) if rows is None else rows
    context.require_memory(16 * len(rows) * len(samples), f"Normalising {matrix.origin}", "Use fewer genes or samples.")
    values = np.empty((len(samples), len(rows)))
    skew, usable = np.zeros(len(rows)), np.zeros(len(rows), bool)
    step = max(8, _VALUES_AT_A_TIME // len(samples))

    def normalise_from(start: int) -> tuple[np.ndarray, np.ndarray]:
        part = slice(start, start + step)
        scores = normal_scores(matrix.dense(rows[part], samples))
        missing = np.isnan(scores)
        gappy = np.flatnonzero(missing.any(axis=1))
        scores[missing] = 0
        skew[part] = skewness(scores, len(samples))
        if len(covariates) > 1:
            _adjust(scores, covariates, gappy, missing)
            skew[part] = np.where(abs(skew[part]) < _NOTABLE_SKEW, 0, skewness(scores, len(samples)))
        usable[part] = scores.any(axis=1)
        usable[start + gappy] &= (~missing[gappy]).sum(axis=1) >= len(covariates) + FEWEST_FREE
        values[:, part] = scores.T
        gappy = gappy[usable[start + gappy]]
        return start + gappy, ~missing[gappy]

    gaps = context.map(normalise_from, range(0, len(rows), step))
    incomplete, observed = (np.concatenate(parts) for parts in zip(*gaps, strict=True))
    skew[abs(skew) < _NOTABLE_SKEW] = 0
    ids = [matrix.variables[row] for row in rows[usable].tolist()]
    _report(matrix, [matrix.variables[row] for row in rows[~usable]], bool(ids), observed, context)
    if not usable.all():
        values, skew, incomplete = values[:, usable].copy(), skew[usable], (np.cumsum(usable) - 1)[incomplete]
    return Variables(ids, values, skew, incomplete, observed.T.astype(np.float64, order="C"))


def _adjust(scores: np.ndarray, covariates: np.ndarray, gappy: np.ndarray, missing: np.ndarray) -> None:
    """Replace the scores by their residuals. `covariates` has orthonormal rows."""
    fitted = scores @ covariates.T @ covariates
    for row in gappy:
        design = covariates.T * ~missing[row, :, None]
        fitted[row] = design @ np.linalg.lstsq(design, scores[row])[0]
    scores -= fitted
    lengths = np.linalg.norm(scores, axis=1, keepdims=True)
    scores /= np.where(lengths > 1e-6, lengths, np.inf)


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
