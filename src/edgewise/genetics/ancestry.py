"""Ancestry and kinship, as principal components of the genotypes.

Linkage makes components too, above all in a cross, and to adjust for those would remove the signal. So a component of
one half of the genome counts only if the other half bears it out.
"""

import numpy as np

FEWEST_IN_HALF = 50

_BEYOND_DOUBT, _FURTHER = 4.0, 2.0
"""In standard deviations. Once one component is beyond doubt, kinship is known to have many weak ones."""


def shared_components(first: np.ndarray, second: np.ndarray, free: int, most: int) -> np.ndarray:
    """Orthonormal rows over the samples, strongest first; none if the samples are unrelated and of one population.

    The two sets of variants are unlinked. Their rows have one length, and span at most `free` dimensions.
    """
    if min(len(first), len(second)) < FEWEST_IN_HALF:
        return first[:0]
    axes = _leading_axes(first, most)
    variances, mean = np.square(second @ axes.T).sum(axis=0), np.square(second).sum() / free
    # Along a random direction, the variance is a mean of the eigenvalues with chi-square weights.
    spread = np.sqrt(2 * max(np.square(_smaller_gram(second)).sum() / free - mean**2, 0) / free)
    # With few chromosomes that has a long tail, so the limit is set on the log scale.
    if variances.max(initial=0) <= mean * np.exp(_BEYOND_DOUBT * spread / mean):
        return first[:0]
    both, axes = np.vstack([first, second]), axes[variances > mean + _FURTHER * spread]
    for _ in range(2):  # Both halves together place the components better than one did.
        axes = np.linalg.qr(both.T @ (both @ axes.T))[0].T
    return axes


def _smaller_gram(values: np.ndarray) -> np.ndarray:
    return values @ values.T if len(values) < values.shape[1] else values.T @ values


def _leading_axes(values: np.ndarray, most: int) -> np.ndarray:
    variances, vectors = (one[..., ::-1][..., :most] for one in np.linalg.eigh(_smaller_gram(values)))
    real = variances > 1e-6 * variances.max(initial=0)
    variances, vectors = variances[real], vectors[:, real]
    return (values.T @ vectors / np.sqrt(variances) if len(values) < values.shape[1] else vectors).T
