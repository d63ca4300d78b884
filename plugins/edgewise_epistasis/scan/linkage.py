"""Which pairs of markers are too closely linked to test: both may tag one untyped variant, and seem to interact."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from edgewise.kernels import kernel
from edgewise.plugin.genetics import squared_correlations
from edgewise_epistasis.study.assembly import Study

_LIKELY, _CERTAIN = 10.8, 30.0  # n times r squared is chi-square: these are p = 0.001 and 4e-8
_STRONG, _WEAK = 0.2, 0.02
_NEAR_BASES, _NEAR_CENTIMORGANS = 1e6, 20.0
_FEWEST_NEIGHBOURS, _NEIGHBOURS, _COMMON = 20, 100, 0.25


class Rule(NamedTuple):
    near: float
    max_r2: float
    """NaN for the rule that weighs the evidence."""
    min_distance: float


@dataclass(frozen=True)
class Linkage:
    chromosomes: np.ndarray
    """A code for each marker, or -1 where it is unknown."""
    names: tuple[str, ...]
    places: np.ndarray
    unit: str
    max_r2: float | None
    """A plain limit, or None for the rule that also weighs distance and chance."""
    min_distance: float

    @classmethod
    def of(cls, about: pd.DataFrame, max_r2: float | None = None, min_distance: float = 0.0) -> "Linkage":
        codes, names = pd.factorize(about["chromosome"].mask(about["chromosome"] == ""))
        mapped = about["position"].isna().all() and about["centimorgans"].notna().any()
        places = np.array(about["centimorgans" if mapped else "position"], np.float64)
        return cls(codes, tuple(names), places, "centimorgans" if mapped else "base pairs", max_r2, min_distance)

    @classmethod
    def measured(cls, study: Study) -> "Linkage":
        """The default rule, which also leaves out every pair within 1 Mb, or as far as linkage is common here.

        Two such markers can be uncorrelated themselves, and still mark out a haplotype together.
        """
        linkage, reach = cls.of(study.markers.about), -1.0
        order = np.lexsort([linkage.places, linkage.chromosomes])
        gaps = linkage.distances(order[:-1], order[1:])
        # Positions that merely number the markers, as simulators write them, are no distances.
        if linkage.unit == "base pairs" and (gaps > 1).any():
            reach = _NEAR_BASES
        for lag in np.unique(np.geomspace(1, len(order), 2 * len(order).bit_length()).astype(int)):
            near = np.flatnonzero(linkage.distances(order[:-lag], order[lag:]) >= 0)
            if len(near) < _FEWEST_NEIGHBOURS:
                break
            near = near[np.linspace(0, len(near) - 1, min(len(near), _NEIGHBOURS)).astype(int)]
            first, second = order[near], order[near + lag]
            if linkage.distances(first, second).max() <= reach:
                continue
            r2, n = _sampled_correlations(study, first, second)
            correlated = (n * r2 > _CERTAIN) & (r2 >= _WEAK)
            if correlated.mean() < _COMMON:
                break
            reach = max(reach, float(np.median(linkage.distances(first, second)[correlated])))
        return linkage if reach < 0 else replace(linkage, min_distance=math.nextafter(reach, math.inf))

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """NaN across chromosomes, and where a place is unknown."""
        together = (self.chromosomes[first] == self.chromosomes[second]) & (self.chromosomes[first] >= 0)
        return np.where(together, abs(self.places[first] - self.places[second]), np.nan)

    def linked(self, first: np.ndarray, second: np.ndarray, r2: np.ndarray, n: np.ndarray) -> np.ndarray:
        """For pairs of markers, given the squared correlation of their counts in the `n` samples typed at both."""
        return _linked(first, second, r2, n, (self.chromosomes, self.places, self.rule))

    @property
    def rule(self) -> Rule:
        near = _NEAR_CENTIMORGANS if self.unit == "centimorgans" else _NEAR_BASES
        return Rule(near, math.nan if self.max_r2 is None else float(self.max_r2), float(self.min_distance))


def _sampled_correlations(study: Study, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if study.cross:
        return squared_correlations(study.counts(first), study.counts(second))
    one, other, count = study.markers.standardised(first), study.markers.standardised(second), len(study.samples)
    n = study.markers.sums[first, 0] * study.markers.sums[second, 0] / count
    return (np.einsum("ij,ij->i", one, other) / n) ** 2, n


@kernel(inline=True)
def is_linked(one: int, other: int, distance: float, r2: float, n: float, rule: Rule) -> bool:
    """For markers on the chromosomes `one` and `other`."""
    evidence, together = n * r2 if math.isnan(rule.max_r2) else 0.0, one == other >= 0
    return (
        r2 > rule.max_r2
        or (rule.min_distance > 0 and together and not distance >= rule.min_distance)  # An unknown place may be near.
        or (evidence > _LIKELY and (r2 >= _STRONG or (together and distance <= rule.near)))
        or (evidence > _CERTAIN and r2 >= _WEAK and (one == other or min(one, other) < 0))
    )


@kernel
def _linked(first: np.ndarray, second: np.ndarray, r2: np.ndarray, n: np.ndarray, genome: tuple) -> np.ndarray:
    linked, (chromosomes, places, rule) = np.zeros(len(first), np.bool_), genome
    for pair in range(len(first)):
        i, j = np.uint64(first[pair]), np.uint64(second[pair])
        linked[pair] = is_linked(chromosomes[i], chromosomes[j], abs(places[i] - places[j]), r2[pair], n[pair], rule)
    return linked
