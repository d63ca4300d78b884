"""The LOD scores by which a cross is judged, as R/qtl defines them: of whole genotypes, whatever the test."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgewise_epistasis.numerics.fits import LOD_ADD, LOD_FULL, RATIO
from edgewise_epistasis.scan.regression import Regression, fit_together, sharing_a_design
from edgewise_epistasis.study.null import Null

LOD_COLUMNS = {
    "lod_full": "LOD of both markers' genotypes and their interaction, against neither",
    "lod_add": "LOD of both markers' genotypes without interaction, against neither",
    "lod_int": "lod_full - lod_add, on 4 df in an intercross",
    "lod_fv1": "lod_full less the LOD of the better marker alone",
    "lod_av1": "lod_add less the LOD of the better marker alone",
}


def for_lods(scan: Regression, kind: str, transform: str | None) -> Regression:
    """The LODs are of the trait as it was given, unless its scale was stated: R/qtl would not choose one."""
    study, coding = scan.study, "cockerham" if kind == "intercross" else scan.coding
    null = Null.of(study.measured if transform in (None, "auto") else study.trait, study.covariates, study.family)
    return replace(scan, null=null, coding=coding, method=RATIO, lods=True)


class Lods:
    """With a regression for each trait."""

    def __init__(self, regressions: Sequence[Regression]) -> None:
        self.regressions = regressions
        self.single = np.array([one.alone(np.arange(len(one.study.markers)))[LOD_FULL] for one in regressions])
        """Traits by markers: each marker's LOD on its own."""

    def columns(self, traits: np.ndarray, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
        lods, count = np.empty((2, len(traits))), self.single.shape[1]
        for group in sharing_a_design(self.regressions):
            at = np.flatnonzero(np.isin(traits, group))
            pairs, back = np.unique(first[at] * count + second[at], return_inverse=True)
            found = fit_together([self.regressions[one] for one in group], *np.divmod(pairs, count))
            lods[:, at] = found[:, [LOD_FULL, LOD_ADD]][np.searchsorted(group, traits[at]), :, back].T
        return _contrasts(lods[0], lods[1], np.fmax(self.single[traits, first], self.single[traits, second]))

    def highest(self, ends: np.ndarray, chromosomes: np.ndarray) -> dict[str, float]:
        """For the first trait's thresholds, each contrast is between the maxima within a pair of chromosomes."""
        chromosomes, count = chromosomes + 1, chromosomes.max() + 2
        single, (full, add) = np.full(count, np.nan), np.full((2, count, count), np.nan)
        cells, fits = tuple(np.sort(chromosomes[ends], axis=0)), self.regressions[0].pairs(*ends)
        np.fmax.at(single, chromosomes, self.single[0])
        np.fmax.at(full, cells, fits[LOD_FULL])
        np.fmax.at(add, cells, fits[LOD_ADD])
        found = _contrasts(full, add, np.fmax.outer(single, single)) | {"lod_one": single}
        return {name: float(np.fmax.reduce(values, axis=None)) for name, values in found.items()}


def _contrasts(full: np.ndarray, add: np.ndarray, single: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(LOD_COLUMNS, (full, add, full - add, full - single, add - single), strict=True))
