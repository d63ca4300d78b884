"""Removing the sequencing depth from counts.

With a sample's depth d and a gene's expected share m, a count x has the Pearson residual of a negative binomial model,

    (x - d m) / sqrt(d m + phi (d m)^2),

where phi is the gene's overdispersion, found by moments.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edgewise.contract.context import Context
from edgewise.expression.normal_scores import normal_scores
from edgewise.expression.vectors import independence, standardise, stretches
from edgewise.kernels import kernel

_USUAL_OVERDISPERSION, _LEAST_OVERDISPERSION = 0.3, 0.05
_GENES_COMPARED, _SAMPLES_COMPARED = 1000, 5000
_QUANTILES = 8
_LEAST_INDEPENDENCE = 0.1
"""Below it lie programmes as wide as cell types, whose part in the depth cannot be known."""
_LEAST_SHARE = 0.05

Read = Callable[[Any], np.ndarray]
"""From some rows to their counts."""


@dataclass(frozen=True)
class Depth:
    """Each sample's depth is a weighted total. In a plain one, a few abundant genes would make all others correlate."""

    of_sample: np.ndarray
    share: np.ndarray
    overdispersion: np.ndarray
    weight: np.ndarray
    """A gene's precision, 1 / (1 + phi m), times its independence."""
    independence: np.ndarray
    """Less than 1 for a gene that rises with others, whose programme would otherwise pass for depth."""

    @classmethod
    def of(cls, read: Read, genes: int, covariates: np.ndarray, context: Context) -> "Depth":
        """A first estimate takes all genes to be independent and alike, and the second starts from it."""
        samples = covariates.shape[1]

        def estimate(before: np.ndarray | None, independence: np.ndarray, covariates: np.ndarray | None) -> "Depth":
            share, overdispersion, weight = np.empty((3, genes))

            def totals(parts: list[slice]) -> np.ndarray:
                sums = np.zeros((2, samples))
                for part in parts:
                    model = _Model(read(part), np.ones(samples) if before is None else before, covariates)
                    phi = _USUAL_OVERDISPERSION if before is None else model.overdispersion.clip(_LEAST_OVERDISPERSION)
                    share[part], overdispersion[part] = model.share, model.overdispersion
                    weight[part] = independence[part] / (1 + phi * model.share)
                    sums += model.totals(weight[part])
                return sums

            observed, expected = np.sum(context.map(totals, groups), axis=0)
            depth = observed / expected.clip(1e-300)
            return cls(depth / max(depth.mean(), 1e-300), share, overdispersion, weight, independence)

        parts = stretches(genes, samples)
        groups = [parts[start : start + 16] for start in range(0, len(parts), 16)]
        first = estimate(None, np.ones(genes), None)
        return estimate(first.of_sample, first._measure_independence(read, covariates, context), covariates)

    def _measure_independence(self, read: Read, covariates: np.ndarray | None, context: Context) -> np.ndarray:
        """One over the sum of a gene's clear positive correlations, measured among the most abundant genes."""
        share, samples = self.share, len(self.of_sample)
        rows = np.flatnonzero((share >= np.sort(share)[-_GENES_COMPARED:][0]) & (share > 0))[: 2 * _GENES_COMPARED]
        if not len(rows):
            return self.independence
        some = np.argsort(self.of_sample, kind="stable")[:: samples // _SAMPLES_COMPARED + 1]

        def vectors(part: slice) -> np.ndarray:
            values = np.nan_to_num(self.residuals(read(rows[part]), covariates).take(some, axis=1)).clip(-5, 5)
            standardise(values)
            return values.astype(np.float32)

        measured = independence(np.concatenate(context.map(vectors, stretches(len(rows), samples))))
        of_all = np.full(len(share), 1 / np.median(1 / measured))
        of_all[rows] = measured
        return of_all

    def residuals(self, counts: np.ndarray, covariates: np.ndarray | None = None) -> np.ndarray:
        model = _Model(counts, self.of_sample, covariates)
        residuals = np.outer(model.share, self.of_sample) if model.fitted is None else model.fitted
        _to_residuals(model.counts, self.of_sample, model.share, model.overdispersion, residuals)
        return residuals

    def flattened_scores(self, counts: np.ndarray) -> np.ndarray:
        """Normal scores of counts over depth, freed of the trends with depth that zeros leave in mean and variance."""
        scores, trend = normal_scores(counts * _inverse(self.of_sample)), self._trend
        absent = np.isnan(scores)
        scores[absent] = 0
        scores -= scores @ trend @ trend.T
        squares = np.where(absent, np.mean(scores**2, axis=1, keepdims=True), scores**2)
        variance = np.maximum(squares @ trend @ trend.T, 0.3 * squares.mean(axis=1, keepdims=True) + 1e-300)
        return np.where(absent, np.nan, scores / np.sqrt(variance))

    @cached_property
    def _trend(self) -> np.ndarray:
        """Orthonormal polynomials in the normal scores of the depth: a line, or a cubic given many samples."""
        powers = np.vander(normal_scores(self.of_sample[None])[0], 4 if len(self.of_sample) >= 500 else 2)
        return np.linalg.qr(powers[:, ::-1])[0]

    def shared_error(self, rows: np.ndarray) -> np.ndarray:
        """Rows (a, u) such that the error of the estimated depth adds -(a . u' + u . a') to two genes' correlation.

        A residual loses a = mean / sd times that relative error, which has a variance V, and with which the gene and
        its module have a covariance b. So u = b - a V / 2. The columns are at eight quantiles of the depth.
        """
        mean = np.outer(self.share, np.quantile(self.of_sample, np.arange(0.5, _QUANTILES) / _QUANTILES))
        sd = np.sqrt(mean + self.overdispersion[:, None] * mean**2).clip(1e-300)
        a, b = mean / sd, self.weight[:, None] * sd / (self.weight @ mean).clip(1e-300)
        with_module = b / self.independence.clip(_LEAST_INDEPENDENCE)[:, None]
        return np.hstack([a, with_module - a * (b * with_module).sum(axis=0) / 2])[rows] / _QUANTILES**0.5


class _Model:
    """The negative binomial model of some genes at given depths, fitted on the samples that each gene has.

    The overdispersion is that at which Pearson's chi-square has its expected value.
    """

    def __init__(self, counts: np.ndarray, depth: np.ndarray, covariates: np.ndarray | None) -> None:
        self.counts, self.fitted = np.require(counts, requirements=["C", "W"]), None
        self._filled = filled = counts.astype(np.float64)
        self._gaps = genes, samples = np.divmod(np.flatnonzero(np.isnan(counts)), len(depth))
        filled[genes, samples] = 0
        total, lacking = filled @ np.ones(len(depth)), np.bincount(genes, minlength=len(counts))
        self.share = total * _inverse(depth.sum() - np.bincount(genes, depth[samples], len(counts)))
        excess = (filled * filled) @ _inverse(depth) * _inverse(self.share) - total - (len(depth) - lacking - 1)
        if covariates is not None and len(covariates) > 1:  # A gene's share is then linear in them.
            weighted, totals = covariates * depth, filled @ covariates.T
            coefficients = totals @ np.linalg.pinv(weighted @ covariates.T, hermitian=True)
            for row in np.flatnonzero(lacking):
                coefficients[row] = np.linalg.lstsq((weighted * ~np.isnan(counts[row])) @ covariates.T, totals[row])[0]
            self.fitted = coefficients @ weighted
            mean = np.maximum(self.fitted, np.outer(_LEAST_SHARE * self.share, depth) + 1e-300)
            excess = np.nansum(((counts - self.fitted) ** 2 - counts) / mean, axis=1)
        self.overdispersion = excess.clip(0) * _inverse(total)

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """Each sample's weighted total, and what it would be at a depth of 1."""
        (genes, samples), observed = self._gaps, weights @ self._filled
        lost = np.bincount(samples, (weights * self.share)[genes], len(observed))
        return np.array([observed, weights @ self.share - lost])


def _inverse(values: np.ndarray) -> np.ndarray:
    """With 0 for 0."""
    return 1 / np.where(values > 0, values, np.inf)


@kernel(fast=True)
def _to_residuals(
    counts: np.ndarray, depth: np.ndarray, shares: np.ndarray, overdispersions: np.ndarray, fitted: np.ndarray
) -> None:
    for gene in range(len(counts)):
        row, own, least, phi = counts[gene], fitted[gene], _LEAST_SHARE * shares[gene], overdispersions[gene]
        for sample in range(len(row)):
            mean = max(own[sample], least * depth[sample])
            own[sample] = (row[sample] - own[sample]) / np.sqrt(mean + phi * mean * mean + 1e-300)
