"""How the samples are related, as their markers show it, and the polygenic part of a trait under a mixed model."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edgewise.plugin.genetics import shared_components
from edgewise_epistasis.numerics.fits import chi2_quantile
from edgewise_epistasis.study.assembly import Study
from edgewise_epistasis.study.null import Null, base_of

FEWEST_MARKERS, MOST_MARKERS = 100, 20_000
_LARGEST_MATRIX = 4_000
_MOST_VALUES = 100_000_000
_FOR_STRUCTURE, _MOST_COMPONENTS = 400, 5
_BEYOND_CHANCE = 3 * 2.33  # Three standard errors of a median of chi-squares, times the root of their number.
_RATIOS = np.geomspace(1e-3, 1e2, 400)
_SIGNIFICANT = 3.84
_MOST_STEPS = 300


def _spread_of_markers(study: Study, count: int, null: Null | None = None) -> np.ndarray:
    """Up to so many from all over the genome, by samples: standardised, and free of the (null's) covariates."""
    rows = np.linspace(0, len(study.markers) - 1, min(len(study.markers), count)).astype(np.intp)
    values, base = study.standardised(rows), (null.base if null else base_of(study.covariates)).astype(np.float32)
    for some in np.array_split(values, 16):  # in place, since they may be large
        some -= some @ base.T / base.shape[1] @ base
    return values


def inflation_possible(study: Study) -> float:
    """The most inflation that relatives or ancestry could cause, given the covariates.

    Among unrelated samples of one population, n r squared of unlinked markers is chi-square. Its excess is the sum of a
    sample's squared kinships, which bounds what relatives can do. Ancestry, a large eigenvalue, can do far more.
    """
    values, free = _spread_of_markers(study, _FOR_STRUCTURE), len(study.samples) - len(study.covariate_names)
    products, count = values @ values.T, len(values)
    spreads = np.sqrt(products.diagonal().clip(1e-6))
    correlations, rows = products / spreads / spreads[:, None], np.linspace(0, len(study.markers) - 1, count)
    chromosomes = study.markers.about["chromosome"].to_numpy(str)[rows.astype(np.intp)]
    apart = np.triu(chromosomes != chromosomes[:, None])
    apart = apart if apart.sum() >= count**2 / 5 else np.triu(np.ones_like(apart), 1)
    if not apart.any():
        return 1.0
    excess = float(np.median(free * correlations[apart] ** 2)) / chi2_quantile(math.log(0.5), 1) - 1
    # Linked markers, as those of a cross are, make fewer independent pairs.
    independent = apart.sum() / max(float((correlations**2).sum() / count - count / free), 1) ** 2
    if excess < _BEYOND_CHANCE / math.sqrt(independent):
        return 1.0
    largest_by_chance = (1 + math.sqrt(count * (1 + excess) / free)) ** 2
    return math.inf if np.linalg.eigvalsh(correlations)[-1] > 1.1 * largest_by_chance else 1 + 4 * excess


def ancestry_components(study: Study) -> np.ndarray:
    """Rows over the samples: the principal components that both halves of the genome bear out."""
    samples = len(study.samples)
    values = _spread_of_markers(study, min(_LARGEST_MATRIX, max(_MOST_VALUES // 2 // samples, 200))).astype(np.float64)
    half, free = len(values) // 2, samples - len(study.covariate_names)
    return shared_components(values[:half], values[half:], free, _MOST_COMPONENTS)


@dataclass(frozen=True)
class Kinship:
    """The eigenvectors (samples by components) and eigenvalues of the kinship, once the covariates are taken out."""

    vectors: np.ndarray
    values: np.ndarray
    markers: int
    ratio: float
    """The polygenic variance over the residual variance."""

    @classmethod
    def fitted(cls, study: Study, null: Null) -> "Kinship | None":
        """None if the markers are too few, the samples too many, or kinship explains none of the trait."""
        count = len(study.samples)
        most = min(MOST_MARKERS if count <= _LARGEST_MATRIX else _LARGEST_MATRIX, _MOST_VALUES // count)
        if (markers := min(len(study.markers), most)) < FEWEST_MARKERS:
            return None
        vectors, values = _spectrum(_spread_of_markers(study, markers, null))
        weights, residuals = null.working()
        residuals = residuals * weights**0.5
        residuals -= (null.base @ residuals / count) @ null.base
        squares, free = (residuals @ vectors) ** 2, count - len(null.base)
        rest = max(residuals @ residuals - squares.sum(), 0)
        spreads = 1 + np.append(0, _RATIOS)[:, None] * values
        deviances = free * np.log((squares / spreads).sum(axis=1) + rest) + np.log(spreads).sum(axis=1)  # REML
        if deviances[0] - deviances.min() < _SIGNIFICANT:
            return None
        return cls(vectors, values, markers, float(_RATIOS[deviances.argmin() - 1]))

    @property
    def heritability(self) -> float:
        return self.ratio / (1 + self.ratio)

    def retained(self, columns: np.ndarray) -> float:
        """The share of an effect along such columns (by samples) that the polygenic part does not take up."""
        columns = (columns - columns.mean(axis=1, keepdims=True))[columns.std(axis=1) > 0]
        taken = (columns @ self.vectors) ** 2 @ (1 - 1 / (1 + self.ratio * self.values))
        return 1 - float(np.mean(taken / (columns**2).sum(axis=1)))

    def added_to(self, null: Null) -> Null:
        """The null model with each sample's predicted polygenic value: the mode of the penalised likelihood."""
        count = len(null.trait)
        penalty = null.working()[0].mean() / (self.ratio * self.values)
        current, effects = replace(null, polygenic=True), np.zeros(len(self.values))
        for _ in range(_MOST_STEPS):  # With the largest weight for all samples, each step is safe and needs no solve.
            weights, residuals = current.working()
            scores, largest = weights * residuals, weights.max()
            step = (scores @ self.vectors - penalty * effects) / (largest + penalty)
            move = self.vectors @ step + (null.base @ scores / (count * largest)) @ null.base
            effects, current = effects + step, replace(current, predictor=current.predictor + move)
            if abs(move).max() < 1e-5:
                break
        return current


def _spectrum(genotypes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From whichever of the two cross-products is smaller."""
    wide = genotypes.shape[1] > len(genotypes)
    values, vectors = np.linalg.eigh(genotypes @ genotypes.T if wide else genotypes.T @ genotypes)
    kept = values > 1e-5 * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    vectors = genotypes.T @ vectors / values**0.5 if wide else vectors
    return vectors.astype(np.float64), values.astype(np.float64) / len(genotypes)
