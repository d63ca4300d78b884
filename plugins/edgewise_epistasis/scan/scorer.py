"""The scorer `epistasis`: a test of interaction for each pair of markers."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from edgewise.plugin import Block, Context, Edges, EdgewiseError, IdsInput, Inputs, NetworkInput, Plan, Triangle
from edgewise_epistasis.numerics.fits import R2, RATIO, ROBUST, SMALLEST, WALD, Findings
from edgewise_epistasis.scan.common import LN_10, ScanParameters, Sites, whole
from edgewise_epistasis.scan.inflation import Calibration, Survey
from edgewise_epistasis.scan.linkage import Linkage
from edgewise_epistasis.scan.lods import LOD_COLUMNS, Lods, for_lods
from edgewise_epistasis.scan.pair_sets import MarkerPairs, chosen_pairs, markers_used
from edgewise_epistasis.scan.permutations import Permutations
from edgewise_epistasis.scan.regression import Regression, sharing_a_design
from edgewise_epistasis.scan.state import Scan, ScanScorer
from edgewise_epistasis.scan.tester import PairTester
from edgewise_epistasis.study.assembly import Study, read_studies
from edgewise_epistasis.study.codings import Coding
from edgewise_epistasis.study.genes import GENE_MAP_HELP
from edgewise_epistasis.study.null import Null
from edgewise_epistasis.study.parameters import COVARIATES, GENES, GENOTYPES, TRAITS

_SURVEYED, _SURVEYED_SLOWLY = 256, 64
_PAIRS_IN_BLOCK = 1 << 20
_SURE_HITS = 100
_PRODUCTS = {
    "": "additive x additive",
    "_ad": "additive x dominance",
    "_da": "dominance x additive",
    "_dd": "dominance x dominance",
}


class EpistasisParameters(ScanParameters):
    keep_linked: bool = False
    """Test closely linked pairs too."""
    max_r2: float | None = Field(default=None, ge=0, le=1)
    """Leave out pairs whose r squared is above this, in place of the rule that also weighs their distance."""
    min_distance: float | None = Field(default=None, ge=0)
    """Leave out pairs closer than this, in base pairs, or centimorgans for a cross (default: as far as linkage is
    common in the data)."""

    def linkage(self, study: Study) -> Linkage:
        off = self.max_r2 is None and (self.keep_linked or self.textbook)
        if not off and self.max_r2 is None and self.min_distance is None:
            return Linkage.measured(study)
        return Linkage.of(study.markers.about, np.inf if off else self.max_r2, self.min_distance or 0.0)

    def regression(self, study: Study, null: Null, inflation: float = 1.0) -> Regression:
        coding: Coding = "cockerham" if self.test == "full" else "additive"
        method = RATIO if self.test == "full" else WALD
        if study.cross and not self.textbook and study.family.name != "binomial":
            method = ROBUST  # Crosses are often typed in their extreme animals, whose residuals are the largest.
        return Regression(study, null, coding, method, self.careful, inflation)


class Epistasis(ScanScorer[EpistasisParameters]):
    """Test pairs of markers for interaction in a trait.

    Each pair's product is tested in a generalised linear model with both markers and the covariates, on the samples
    typed at both. Closely linked pairs are left out, a skewed trait is transformed, and related samples are detected
    and adjusted for.
    """

    name = "epistasis"
    inputs = (
        replace(GENOTYPES, used=markers_used),
        TRAITS,
        COVARIATES,
        IdsInput("sources", "Test only pairs with one of these markers or genes.", required=False),
        IdsInput("targets", "Pair the sources only with these markers or genes.", required=False),
        NetworkInput("pairs", "Test only pairs that this network of markers or genes joins.", required=False),
        replace(GENES, help=f"For --collapse, and for sets and networks of genes. {GENE_MAP_HELP}"),
    )
    parameters = EpistasisParameters

    def prepare(self, inputs: Inputs, parameters: EpistasisParameters, context: Context) -> Plan:
        if "genes" in inputs and not (parameters.collapse or {"pairs", "sources", "targets"} & set(inputs)):
            raise EdgewiseError(
                "--genes needs --collapse, --pairs or --sources. For gene edges, use roll-up afterwards."
            )
        studies = read_studies(inputs, parameters, context.note)
        study = max(studies, key=lambda one: len(one.samples))
        pairs = chosen_pairs(inputs, study.markers, context)
        if not len(pairs):
            raise EdgewiseError(f"Only the marker {pairs.nodes[0]} can be tested, and a pair needs two. Give more.")
        calibrations, linkage = [calibration_of(one, parameters, context) for one in studies], parameters.linkage(study)
        scan = PairScan(calibrations, MarkerPairs(pairs, study.markers, linkage), parameters, context)
        if linkage.min_distance and parameters.min_distance is None:
            context.note(
                f"Pairs within {linkage.min_distance:,.0f} {linkage.unit} count as linked, since even uncorrelated "
                "markers there can tag one untyped variant together; see --min-distance."
            )
        tables = {}
        if kind := inputs["genotypes"].facts.get("cross"):
            scan.lods = Lods([for_lods(one, kind, parameters.transform) for one in scan.regressions])
            places = {"marker": study.markers.ids} | study.markers.about[["chromosome", "centimorgans"]].to_dict("list")
            tables = scan.stacked("markers", [places | {"lod": single} for single in scan.lods.single])
        for trait, one in enumerate(studies if parameters.permutations else ()):
            scan.shuffles.append(Permutations(one, partial(scan.highest, trait), inputs, parameters, context))
        return scan.plan(pairs, _edges(scan, parameters), scan.block_rows(scan.count), tables)


def calibration_of(study: Study, parameters: EpistasisParameters, context: Context) -> Calibration:
    """The null model, with whatever the inflation of the study's pairs calls for."""

    def fits(sample: Study, null: Null) -> np.ndarray:
        linkage = Linkage.of(sample.markers.about, parameters.max_r2, parameters.min_distance or 0.0)
        pairs = MarkerPairs(Triangle(sample.markers.ids), sample.markers, linkage)
        return PairTester([parameters.regression(sample, null)], pairs).survey(len(study.markers) ** 2 // 2)

    return Survey(fits, _SURVEYED_SLOWLY if study.cross else _SURVEYED, parameters, context).calibrate(study)


class PairScan(Scan):
    lods: Lods | None = None

    def __init__(
        self, calibrations: list[Calibration], pairs: MarkerPairs, parameters: EpistasisParameters, context: Context
    ) -> None:
        super().__init__(calibrations, context)
        self.pairs, self.sites = pairs, Sites.of(self.studies[0], pairs.linkage)
        self.regressions = [parameters.regression(one.study, one.null, one.inflation) for one in calibrations]
        self.groups = sharing_a_design(self.regressions)
        self.testers = [PairTester([self.regressions[trait] for trait in group], pairs) for group in self.groups]

    def test(self, block: Block) -> list[Findings]:
        found = dict[int, Findings]()
        for group, tester in zip(self.groups, self.testers, strict=True):
            found |= zip(group, tester.test(block), strict=True)
        return [found[trait] for trait in range(self.count)]

    def describe(self, block: Block, fits: np.ndarray, traits: np.ndarray, *cells: np.ndarray) -> dict[str, Any]:
        (first, second), columns = self.pairs.ends(block, *cells), self.effects(fits, traits, list(_PRODUCTS))
        distances = self.sites.lengths(self.pairs.linkage.distances(first, second))
        columns |= {"r2": fits[R2], "distance": distances, "smallest_cell": whole(fits[SMALLEST])}
        columns |= self.lods.columns(traits, first, second) if self.lods else {}
        return columns | self.sites.columns("source", first) | self.sites.columns("target", second)

    def block_rows(self, traits: int) -> int | None:
        """Many, over which to spread the cost of unpacking a column."""
        pairs, samples = self.pairs.pairs, max(len(study.samples) for study in self.studies)
        rows = max(_PAIRS_IN_BLOCK // len(pairs.targets), min(max(samples // 64, 128), 256))
        rows = min(rows // traits, len(pairs.sources) // 7)
        return None if pairs.layout == "listed" else max(rows // 32, 1) * 32

    def highest(self, trait: int, shuffled: Study) -> dict[str, float]:
        """The highest score of a shuffled scan, and for a cross its highest LODs."""
        tester = PairTester([replace(self.regressions[trait], study=shuffled, inflation=1.0)], self.pairs)
        pairs, least, tested = self.pairs.pairs, 0.0, []
        # Some pair is all but sure to pass the first cutoff, which spares the first block an exact test of every pair.
        for cutoff in [0.0] if self.lods else [min(math.ceil(math.log(_SURE_HITS / len(pairs))), 0.0), 0.0]:
            for block in pairs.blocks(self.block_rows(1)):
                found = tester.test(replace(block, log_p_cutoff=0.0 if self.lods else min(np.ceil(least), cutoff)))[0]
                least = np.fmin.reduce(found.log_p, axis=None, initial=least)
                tested += [self.pairs.ends_of(block, found.cells)] if self.lods else []
            if least <= cutoff:
                break
        if not self.lods:
            return {"score": least / -LN_10}
        again = Lods([replace(self.lods.regressions[trait], study=shuffled)])
        return {"score": least / -LN_10} | again.highest(np.hstack(tested), self.pairs.linkage.chromosomes)


def _edges(scan: PairScan, parameters: EpistasisParameters) -> Edges:
    sites, linkage, columns = scan.sites, scan.pairs.linkage, dict[str, str]()
    for suffix, product in list(_PRODUCTS.items())[: 4 if parameters.test == "full" else 1]:
        columns |= {f"effect{suffix}": f"the {product} coefficient", f"se{suffix}": "its standard error"}
    columns |= {
        "r2": "squared correlation of the two markers",
        "distance": f"{linkage.unit} between them, if they share a chromosome",
        "smallest_cell": "samples with the rarest pair of genotypes that occurs",
    }
    tested = "four products of their genotypes" if parameters.test == "full" else "product of their allele counts"
    more = ["Genotypes were probabilities given all markers (Haley-Knott regression)."] if scan.studies[0].cross else []
    if linkage.max_r2 != np.inf:
        near = f" or within {linkage.min_distance:,.0f} {linkage.unit}" if linkage.min_distance else ""
        more.append(f"Pairs in linkage disequilibrium{near} were not tested.")
    return Edges(
        "EPISTATIC_WITH",
        directed=False,
        score="-log10 p",
        columns=columns | (LOD_COLUMNS if scan.lods else {}) | sites.meanings("source") | sites.meanings("target"),
        labels=sites.labels("source") | sites.labels("target"),
        question=f"Which pairs of markers interact in their effect on {scan.in_words}?",
        signs=("less than additive in the counted alleles", "more than additive in the counted alleles"),
        sign_column="effect",
        method=scan.method(f"For each pair of markers, the {tested} was tested beside both main effects", *more),
    )
