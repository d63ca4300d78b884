"""Testing genes against the variants in their windows, and combining each gene's tests into one p-value."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgewise.plugin import pooled
from edgewise.plugin.expression import Null, Variables, standardise, tempered
from edgewise.plugin.genetics import MarkerMap, Places
from edgewise_findr.hidden_factors import HiddenFactors, unit_residuals

_CALLS_AT_A_TIME = 1 << 17
_MOST_GENES, _FEWEST_VARIANTS = 64, 1024
_ALIASED = 1e-8
_TIE = 1e-9

FIELDS = ("gene", "at", "variants", "log_p", "nominal_pvalue", "effect", "se", "frequency")
"""Of a gene's result. `at` is its lead variant's position in the marker map."""


def cauchy_combination(log_p: np.ndarray) -> float:
    """ln of the p-value of T = mean(cot(pi p)), whose tail is Cauchy's whatever the tests' correlation.

    Liu and Xie 2020, JASA 115:393. The terms are scaled by the least p-value, so that none overflows.
    """
    least, small = log_p.min(), log_p < -20
    scale = math.exp(least)
    # A p-value of exactly 1, which ties can give, would cancel all others.
    total = scale * np.sum(1 / np.tan(np.pi * np.exp(log_p[~small]).clip(max=0.999)))
    total += np.exp(least - log_p[small]).sum() / math.pi
    if least < -40:
        return least - math.log(math.pi * total / len(log_p))
    return math.log(math.atan2(scale, total / len(log_p)) / math.pi)


@dataclass(frozen=True)
class CisScan:
    markers: MarkerMap
    genes: Variables
    places: Places
    first: np.ndarray
    stop: np.ndarray
    """Each gene's window, as positions in the marker map."""
    factors: HiddenFactors
    min_maf: float

    def regions(self) -> Iterator[np.ndarray]:
        """Groups of neighbouring genes, each spanning about two windows, so that a variant is read about twice."""
        order = np.lexsort([self.stop, self.first])
        order, start = order[(self.stop > self.first)[order]], 0
        while start < len(order):
            first, following = self.first[order[start]], order[start : start + _MOST_GENES]
            room = max(self.stop[order[start]] - first, _FEWEST_VARIANTS)
            count = int(np.searchsorted(self.first[following], first + room, "right"))
            yield following[:count]
            start += count

    def leads(self, genes: np.ndarray) -> dict[str, np.ndarray]:
        """A region's `FIELDS`. Only the variants' products with the genes and factors are held, never their calls."""
        offset, factors = int(self.first[genes].min()), self.factors
        vectors = np.vstack([factors.covariates, factors.axes, self.genes.values[genes]])
        products, moments = self._products(self.markers.rows[offset : self.stop[genes].max()], vectors)
        on_covariates, on_axes, on_genes = np.split(products, [len(factors.covariates), -len(genes)], axis=1)
        squares, frequency = 1 - np.vecdot(on_covariates, on_covariates), moments[0] / 2
        minor = np.minimum(frequency, 1 - frequency)
        squares[(squares <= _ALIASED) | np.isnan(moments[2]) | ((minor >= 0) & (minor < self.min_maf))] = np.nan
        involvement = factors.involvement(on_axes / np.sqrt(squares)[:, None], min(len(self.markers.rows), 10**6))
        involvement[np.isnan(involvement)] = 0
        adjusted: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
        leads = []
        for column, gene in enumerate(genes.tolist()):
            window = slice(self.first[gene] - offset, self.stop[gene] - offset)
            locus = window.start + int(np.argmax(involvement[window] >= involvement[window].max() * (1 - _TIE)))
            if (locus := locus if involvement[locus] > 1 else -1) not in adjusted:
                used = factors.common if locus < 0 else self._factors_of(offset + locus)
                on_factors, loadings = on_axes @ used.T, factors.loadings[genes] @ used.T
                left = squares - np.einsum("ij,ij->i", on_factors, on_factors)
                adjusted[locus] = on_genes.T - loadings @ on_factors.T, left, loadings
            cross, left, loadings = adjusted[locus]
            if ((left := left[window]) > _ALIASED).any():
                leads.append(self._lead(gene, loadings[column], cross[column, window], left, moments[:, window]))
        return dict(zip(FIELDS, np.reshape(leads, (-1, len(FIELDS))).T.copy(), strict=True))

    def _products(self, rows: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also the moments of each variant, in which a missing call stands at the mean."""
        genotypes, step = self.markers.genotypes, max(_CALLS_AT_A_TIME // vectors.shape[1], 64)
        products, moments = pooled((len(rows), len(vectors))), np.empty((3, len(rows)))
        buffer, columns = np.empty((step, vectors.shape[1])), genotypes.columns(self.markers.samples)
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            values = buffer[: len(rows[part])]
            values[:] = genotypes.floats(rows[part], columns)
            moments[:, part] = standardise(values)
            np.matmul(values, vectors.T, out=products[part])
        return products, moments

    def _factors_of(self, at: int) -> np.ndarray:
        variant = self.markers.genotypes.dense(self.markers.rows[at : at + 1], self.markers.samples).astype(float)
        return self.factors.of_locus(self.genes.values @ unit_residuals(variant, self.factors.covariates)[0])

    def _lead(self, gene: int, loadings: np.ndarray, cross: np.ndarray, left: np.ndarray, moments: np.ndarray) -> Any:
        """The regression of a gene on each variant, given the covariates and factors that were taken from both."""
        tested, own = np.flatnonzero(left > _ALIASED), max(1 - loadings @ loadings, _ALIASED)
        free, (mean, length, skew) = self.factors.free - len(loadings) - 1, moments
        r = tempered(cross[tested] / np.sqrt(left[tested] * own), self.genes.skew[gene], skew[tested])
        log_p = Null.of(1, free).log_tail(np.minimum(r * r, 1 - 1e-15))
        # Variants in full linkage tie, and the one nearest to the gene leads.
        tied, place = np.flatnonzero(abs(r) >= abs(r).max() * (1 - _TIE)), self.places[gene : gene + 1]
        middle = (place.start[0] + place.end[0]) / 2
        best = tied[np.argmin(abs(self.markers.positions[self.first[gene] + tested[tied]] - middle))]
        at = tested[best]
        slope = cross[at] / left[at]
        se = math.sqrt(max(own - slope * cross[at], 0) / left[at] / free)
        # The scores have length 1 over the samples with a value, and the others stand at the mean.
        samples = len(self.markers.samples)
        measured = np.count_nonzero(self.genes.values[gene]) if gene in self.genes.incomplete else samples
        scale = self.genes.lengths[gene] * samples / math.sqrt(measured) / length[at]
        found = cauchy_combination(log_p), math.exp(log_p[best]), slope * scale, se * scale, mean[at] / 2
        return gene, self.first[gene] + at, len(tested), *found
