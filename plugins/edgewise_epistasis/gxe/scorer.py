"""The scorer `gxe`: a test of interaction for each marker, or polygenic score, with each exposure."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from edgewise.plugin import Block, Context, Edges, EdgewiseError, Grid, IdsInput, Inputs, Plan, some
from edgewise_epistasis.gxe.strata import Strata, strata_columns
from edgewise_epistasis.gxe.tester import LEVEL, ExposureTester
from edgewise_epistasis.numerics.fits import RATIO, ROBUST, Findings, limits_for
from edgewise_epistasis.scan.common import LN_10, ScanParameters, Sites, whole
from edgewise_epistasis.scan.inflation import Calibration, Survey
from edgewise_epistasis.scan.linkage import Linkage
from edgewise_epistasis.scan.pair_sets import chosen_markers, markers_used
from edgewise_epistasis.scan.permutations import Permutations
from edgewise_epistasis.scan.regression import Regression
from edgewise_epistasis.scan.state import Scan, ScanScorer
from edgewise_epistasis.study.assembly import Study, read_studies
from edgewise_epistasis.study.null import Null
from edgewise_epistasis.study.parameters import (
    COVARIATES,
    EXPOSURES,
    GENES,
    GENOTYPES,
    SCORES,
    TRAITS,
    ExposureParameters,
)

_SURVEYED_TESTS = 4000
_TESTS_IN_BLOCK = 4096


class GxeParameters(ScanParameters, ExposureParameters):
    coding: Literal["additive", "codominant", "cockerham", "centred"] | None = None
    """How genotypes become columns (default: additive, or cockerham for --test full). The last three test alike."""
    polygenic_score: tuple[str, ...] = ()
    """Columns of --scores to test in place of markers; without that file, columns of the traits or covariates."""
    brief: bool = False
    """Give the interaction alone, without the further fits for the main effect, the strata and the joint test."""

    def tester(self, study: Study, null: Null) -> ExposureTester:
        coding = self.coding or ("cockerham" if self.test == "full" else "additive")
        method = ROBUST if self.careful and study.family.name != "binomial" else RATIO
        return ExposureTester(Regression(study, null, coding, method, self.careful))


class Gxe(ScanScorer[GxeParameters]):
    """Test markers or polygenic scores for interaction with exposures in a trait.

    Each marker's product with each exposure is tested in a generalised linear model. The test holds when the trait's
    variance differs with the exposure, when the exposure's own effect is curved, and when a covariate is what
    interacts. Each edge also has the marker's main effect, its effect in each stratum, and the joint test.
    """

    name = "gxe"
    inputs = (
        replace(GENOTYPES, required=False, used=markers_used),
        TRAITS,
        EXPOSURES,
        COVARIATES,
        SCORES,
        IdsInput("sources", "Test only these markers or genes.", required=False),
        GENES,
    )
    parameters = GxeParameters

    def prepare(self, inputs: Inputs, parameters: GxeParameters, context: Context) -> Plan:
        if "genes" in inputs and not (parameters.collapse or "sources" in inputs):
            raise EdgewiseError("--genes needs --collapse or --sources. For gene edges, use roll-up afterwards.")
        if parameters.coding == "additive" and parameters.test == "full":
            raise EdgewiseError("--test full needs two columns for a marker, and --coding additive has one.")
        studies = _with_usable_exposures(read_studies(inputs, parameters, context.note), context)

        def fits(sample: Study, null: Null) -> np.ndarray:
            quarters = np.array_split(np.arange(len(sample.markers)), 4)
            return np.hstack(context.map(parameters.tester(sample, null).survey, filter(len, quarters)))

        exposures = [one.name for one in studies[0].exposures]
        survey = Survey(fits, max(_SURVEYED_TESTS // len(exposures), 8), parameters, context)
        scan = ExposureScan([survey.calibrate(study, ancestry=True) for study in studies], inputs, parameters, context)
        markers = scan.testers[0].regression.study.markers.ids
        height = max(min(_TESTS_IN_BLOCK // len(exposures), len(markers) // 8), 16)
        return scan.plan(Grid(markers, exposures), _edges(scan, parameters), height, {})


class ExposureScan(Scan):
    def __init__(
        self, calibrations: list[Calibration], inputs: Inputs, parameters: GxeParameters, context: Context
    ) -> None:
        super().__init__(calibrations, context)
        rows, self.testers, self.strata = chosen_markers(inputs, self.studies[0].markers, context), [], []
        for one in calibrations:
            study = one.study.with_markers(rows)
            tester = parameters.tester(one.study, one.null).on(study, one.inflation)
            self.testers.append(tester)
            self.strata.append([Strata(setting, tester.regression) for setting in tester.settings])
            if parameters.permutations:
                self.shuffles.append(Permutations(study, partial(_highest, tester), inputs, parameters, context))
        self.sites = Sites.of(study, Linkage.of(study.markers.about))

    def test(self, block: Block) -> list[Findings]:
        limits = limits_for(block.log_p_cutoff, True, True) if block.rough else limits_for(0.0)
        return [tester.test(np.arange(block.rows.start, block.rows.stop), limits) for tester in self.testers]

    def describe(self, block: Block, fits: np.ndarray, traits: np.ndarray, *cells: np.ndarray) -> dict[str, Any]:
        markers, labels, count = cells[0] + block.rows.start, self.edges.labels, len(self.strata[0])
        columns = {name: np.full(len(markers), -1 if name in labels else np.nan) for name in self.edges.columns}
        columns["smallest_cell"], groups = np.empty(len(markers)), traits * count + cells[1]
        for group in np.unique(groups):
            (trait, exposure), at = divmod(int(group), count), np.flatnonzero(groups == group)
            strata, calibration = self.strata[trait][exposure], self.calibrations[trait]
            found: dict[str, Any] = {"smallest_cell": strata.smallest_cells(markers[at])}
            if "joint_p" in columns:
                found |= strata.columns(markers[at], fits[:, at], calibration.null.unit / calibration.retained_main)
                found |= {f"stratum_{k}": labels["stratum_1"].index(name) for k, name in enumerate(strata.names, 1)}
            if "level" in labels:
                codes = [labels["level"].index(name) for name in calibration.study.exposures[exposure].column_names]
                found["level"] = np.take(codes, fits[LEVEL, at].astype(np.intp))
            for name, values in found.items():
                columns[name][at] = values
        columns |= self.effects(fits, traits, ["", "_d"]) | self.sites.columns("source", markers)
        return columns | {"smallest_cell": whole(columns["smallest_cell"])}


def _highest(tester: ExposureTester, shuffled: Study) -> dict[str, float]:
    found = tester.on(shuffled, inflation=1.0).test(np.arange(len(shuffled.markers)), limits_for(0.0))
    return {"score": np.fmin.reduce(found.log_p, None, initial=0) / -LN_10}


def _with_usable_exposures(studies: list[Study], context: Context) -> list[Study]:
    names, ids = [one.name for one in studies[0].exposures], set(studies[0].markers.ids)
    if not names:
        raise EdgewiseError("gxe needs exposures: a table with --exposures, or columns of the traits with --exposure.")
    if clashes := [name for name in names if name in ids]:
        raise EdgewiseError(f"{some(clashes)} names both a marker and an exposure. Rename the exposure.")
    every = (one for study in studies for one in study.exposures)
    constant = sorted({one.name for one in every if len(np.unique(one.columns[~np.isnan(one.columns)])) < 2})
    if len(constant) == len(names):
        raise EdgewiseError(f"No exposure differs between the samples: {some(constant)}. Give one that does.")
    if constant:
        context.note(f"Left out exposures that do not differ between the samples: {some(constant)}.")
    return [replace(study, exposures=[one for one in study.exposures if one.name not in constant]) for study in studies]


def _edges(scan: ExposureScan, parameters: GxeParameters) -> Edges:
    columns = {"effect": "the coefficient of the marker's column a times the exposure", "se": "its standard error"}
    if scan.testers[0].regression.width > 1:
        columns |= {"effect_d": "the coefficient of its column d times the exposure", "se_d": "its standard error"}
    exposures, scores = [one for study in scan.studies for one in study.exposures], scan.studies[0].markers.polygenic
    side, labels = ("polygenic score", {}) if scores else ("marker", scan.sites.labels("source"))
    if any(one.labels for one in exposures):
        columns["level"] = "whose effects these are: of an exposure's labels, the one that differs most from its first"
        labels["level"] = tuple(dict.fromkeys(name for one in exposures for name in one.column_names))
    if not parameters.brief:
        strata = [one.names for own in scan.strata for one in own]
        count, names = max(map(len, strata)), tuple(dict.fromkeys(name for one in strata for name in one))
        columns, labels = columns | strata_columns(count), labels | {f"stratum_{at + 1}": names for at in range(count)}
    if not scores:
        columns["smallest_cell"] = "samples with the rarest genotype, within each label of an exposure that has labels"
        columns |= scan.sites.meanings("source")
    more = []
    if parameters.careful:
        more.append("The model held each covariate's products with both, and a curve in a quantitative exposure.")
    if any(one.regression.method == ROBUST for one in scan.testers):
        more.append("Standard errors were robust to unequal variance (HC3).")
    exposed = some(dict.fromkeys(one.name for one in exposures))
    return Edges(
        "MODIFIED_BY",
        directed=True,
        score="-log10 p",
        columns=columns,
        labels=labels,
        question=f"Which {side}s' effects on {scan.in_words} change with {exposed}?",
        signs=("the effect falls with the exposure", "the effect rises with the exposure"),
        sign_column="effect",
        method=scan.method(f"The product of each {side} and each exposure was tested beside both main effects", *more),
    )
