"""What the scans of marker pairs and of markers against exposures share."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field, model_validator

from edgewise_epistasis.scan.linkage import Linkage
from edgewise_epistasis.study.assembly import Study
from edgewise_epistasis.study.parameters import StudyParameters

CITATION = "Yi N (2010). Statistical analysis of genetic interactions. Genetics Research 92:443-459."
LN_10 = math.log(10)


class ScanParameters(StudyParameters):
    test: Literal["additive", "full"] = "additive"
    """Test the product of allele counts (1 df), or that of genotypes (4 df for two markers)."""
    textbook: bool = False
    """Give what R's lm and glm give, with no guard against linkage, kinship, skew, separation or variance."""
    relatedness: Literal["auto", "kinship", "divide", "ignore"] | None = None
    """If the tests are inflated: fit kinship and divide out what is no signal (auto, the default), divide by all of it,
    or ignore it. With kinship, always fit it."""
    permutations: int = Field(default=0, ge=0, le=1_000_000)
    """Repeat the scan on this many shuffles, for genome-wide thresholds and adjusted p-values."""
    strata: str | None = None
    """A column of the traits or covariates; shuffles stay within its groups."""
    seed: int = Field(default=0, ge=0)
    """For the shuffles, and for the markers on which inflation is measured."""

    @model_validator(mode="after")
    def _strata_are_for_shuffles(self) -> Self:
        if self.strata and not self.permutations:
            raise ValueError("--strata is for shuffles. Give --permutations too")
        return self

    @property
    def careful(self) -> bool:
        return not self.textbook

    @property
    def adjustment(self) -> str:
        return self.relatedness or ("ignore" if self.textbook else "auto")


@dataclass(frozen=True)
class Sites:
    """The columns that say where the marker at one end of an edge lies, and which allele its effects count."""

    linkage: Linkage
    alleles: np.ndarray
    allele_names: tuple[str, ...]

    @classmethod
    def of(cls, study: Study, linkage: Linkage) -> "Sites":
        alleles = study.markers.about["counted_allele"]
        codes, names = pd.factorize(alleles.mask(alleles == ""))
        return cls(linkage, codes, tuple(names))

    def meanings(self, end: str) -> dict[str, str]:
        return {
            f"{end}_allele": f"the counted allele of the {end}",
            f"{end}_chromosome": f"the chromosome of the {end}",
            f"{end}_position": f"its position, in {self.linkage.unit}",
        }

    def labels(self, end: str) -> dict[str, tuple[str, ...]]:
        return {f"{end}_allele": self.allele_names, f"{end}_chromosome": self.linkage.names}

    def columns(self, end: str, markers: np.ndarray) -> dict[str, Any]:
        return {
            f"{end}_allele": self.alleles[markers],
            f"{end}_chromosome": self.linkage.chromosomes[markers],
            f"{end}_position": self.lengths(self.linkage.places[markers]),
        }

    def lengths(self, values: np.ndarray) -> Any:
        return whole(values) if self.linkage.unit == "base pairs" else values


def whole(values: np.ndarray) -> pa.Array:
    """Counts held as floats, as integers with null where there is none."""
    missing = ~np.isfinite(values)
    return pa.array(np.where(missing, 0, values).astype(np.int64), mask=missing if missing.any() else None)
