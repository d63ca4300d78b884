"""Which pairs of markers are too closely linked to test: both may tag one untyped variant, and seem to interact."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from edgewise.kernels import kernel

_LIKELY, _CERTAIN = 10.8, 30.0  # n times r squared is chi-square: these are p = 0.001 and 4e-8
_STRONG, _WEAK = 0.2, 0.02
_NEAR_BASES, _NEAR_CENTIMORGANS = 1e6, 20.0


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

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """NaN across chromosomes, and where a place is unknown."""
        together = (self.chromosomes[first] == self.chromosomes[second]) & (self.chromosomes[first] >= 0)
        return np.where(together, abs(self.places[first] - self.places[second]), np.nan)

    def linked(self, first: np.ndarray, second: np.ndarray, r2: np.ndarray, n: np.ndarray) -> np.ndarray:
        """For pairs of markers, given the squared correlation of their counts in the `n` samples typed at both."""
        near = _NEAR_CENTIMORGANS if self.unit == "centimorgans" else _NEAR_BASES
        limit = math.nan if self.max_r2 is None else self.max_r2
        return _linked(first, second, r2, n, self.chromosomes, self.places, near, limit, self.min_distance)


@kernel
def _linked(
    first: np.ndarray,
    second: np.ndarray,
    r2: np.ndarray,
    n: np.ndarray,
    chromosomes: np.ndarray,
    places: np.ndarray,
    near: float,
    limit: float,
    closest: float,
) -> np.ndarray:
    linked, automatic = np.zeros(len(first), np.bool_), math.isnan(limit)
    for pair in range(len(first)):
        evidence = n[pair] * r2[pair] if automatic else 0.0
        if not (evidence > _LIKELY or r2[pair] > limit or closest > 0):
            continue
        one, other = chromosomes[first[pair]], chromosomes[second[pair]]
        distance = abs(places[first[pair]] - places[second[pair]]) if one == other >= 0 else math.nan
        linked[pair] = (
            r2[pair] > limit
            or distance < closest
            or (evidence > _LIKELY and (r2[pair] >= _STRONG or distance <= near))
            or (evidence > _CERTAIN and r2[pair] >= _WEAK and (one == other or min(one, other) < 0))
        )
    return linked
