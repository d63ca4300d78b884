"""The test of interaction between two markers (Cordell 2002, Human Molecular Genetics 11:2463-2468; Yi 2010).

With allele counts g1 and g2, covariates Z and the trait's link h, the model is

    h(E y) = Z a + b1 g1 + b2 g2 + b12 g1 g2,

fitted to the samples typed at both markers. The additive test is Wald's of b12 = 0. The full test gives each marker an
additive and a dominance column, and is the likelihood ratio or F test of their four products.

`regression` fits just that. The modules beside it give the same answers sooner: `exhaustive` from two-locus tables and
sums over samples, and `screen` by showing that most pairs of a large scan cannot pass, so that few need a fit.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from edgewise.plugin import Block
from edgewise_epistasis.numerics import fits as row
from edgewise_epistasis.numerics.fits import ROBUST, ROBUST_SCORE, Findings, limits_for, log_p_of
from edgewise_epistasis.numerics.tables import planes_of
from edgewise_epistasis.scan.exhaustive import Exhaustive
from edgewise_epistasis.scan.pair_sets import MarkerPairs
from edgewise_epistasis.scan.regression import Regression, fit_together
from edgewise_epistasis.scan.screen import Bounds, Screen, worth_screening

_WORTH_A_SECOND_LOOK = {True: math.log(1e-3), False: math.log(1e-4)}  # with heavy tails, and without
_HIGHEST_SCREENED = math.log(0.11)  # At a higher false discovery rate, too many pairs need exact p-values.
_MOST_FITTED = 0.02  # Beyond this share of a block's pairs, testing all of them is quicker than fitting those.


class PairTester:
    """Tests blocks of pairs in traits that share their samples and their design. Each result has one entry a trait."""

    def __init__(self, regressions: Sequence[Regression], pairs: MarkerPairs) -> None:
        self.regressions, self.lead, self.pairs = regressions, regressions[0], pairs
        self._screens = worth_screening(self.lead, len(pairs.pairs) * len(regressions))
        self._heavy_tails = [one.null.has_heavy_tails for one in regressions]

    def test(self, block: Block) -> list[Findings]:
        if self.lead.study.cross:
            found = self._fit_every_pair(block)
        else:
            screened = self._screens and block.rough and block.columns and block.log_p_cutoff < _HIGHEST_SCREENED
            bounds = Bounds(self._screen, block) if screened else None
            found = [self._test_trait(trait, block, bounds) for trait in range(len(self.regressions))]
        if self.lead.careful and self.lead.method != ROBUST:
            for trait, findings in enumerate(found):
                self._check_robustly(trait, findings, block)
        return found

    def survey(self, scanned: int) -> np.ndarray:
        """Fits from which to measure the inflation of a scan of so many pairs. Score tests will do."""
        block = Block(everything := slice(0, len(self.pairs.rows)), everything)
        if self.lead.study.cross:
            return self._fit_every_pair(block)[0].fits
        if worth_screening(self.lead, scanned):
            statistics = Bounds(self._screen, block).score_tests()
            if 2 * len(statistics) > len(self.pairs.pairs):
                return row.fits_of_statistics(statistics, 1)
        return Exhaustive(self.lead, self.pairs, surveying=True).test(block, self._planes).fits

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.regressions, self.pairs)

    @cached_property
    def _planes(self) -> list[np.ndarray]:
        return planes_of(self.lead.study.markers, np.arange(len(self.lead.study.markers)), self.lead.null.cases)

    def _test_trait(self, trait: int, block: Block, bounds: Bounds | None) -> Findings:
        regression, exhaustive = self.regressions[trait], Exhaustive(self.regressions[trait], self.pairs)
        if bounds or not block.columns:
            found, live = self.pairs.findings(block, regression, limits_for(block.log_p_cutoff, bool(bounds), True))
            cells = bounds.dismiss(trait, found, live, regression.inflation) if bounds else np.flatnonzero(live)
            if not bounds or len(cells) <= _MOST_FITTED * live.size + 100:
                return exhaustive.fit(found, block, cells)
        return exhaustive.test(block, self._planes)

    def _fit_every_pair(self, block: Block) -> list[Findings]:
        """For a cross, whose genotypes are probabilities. One design serves every trait."""
        blanks = [self.pairs.findings(block, one, limits_for(0.0)) for one in self.regressions]
        cells = np.flatnonzero(blanks[0][1])
        ends = self.pairs.ends_of(block, cells)
        for (found, _), fits in zip(blanks, fit_together(self.regressions, *ends), strict=True):
            self.pairs.leave_out_linked(found, cells, ends, fits)
            found.record(cells, fits)
        return [found for found, _ in blanks]

    def _check_robustly(self, trait: int, found: Findings, block: Block) -> None:
        """Give each small p-value that of the robust test, if that is larger and the pair's residuals call for it.

        They do if the trait has heavy tails, or if its variance is clearly higher where the product is large.
        """
        regression, heavy_tails = self.regressions[trait], self._heavy_tails[trait]
        if not heavy_tails and regression.null.family.name != "gaussian":
            return
        log_p, notes = found.log_p.ravel(), found.notes.ravel()
        slots = np.flatnonzero((log_p[found.cells] < _WORTH_A_SECOND_LOOK[heavy_tails]) & (notes[found.cells] == 0))
        cells = found.cells[slots]
        if not len(cells):
            return
        fits = replace(regression, method=ROBUST_SCORE).pairs(*self.pairs.ends_of(block, cells))
        robust, excess = log_p_of(fits), fits[row.EFFECTS + 1] / found.fits[row.EFFECTS + 1, slots] - 1
        uneven = (excess > np.maximum(2.0 * np.sqrt(2 / fits[row.CARRIERS]), 0.1)) & (fits[row.CARRIERS] > 10)
        larger = (robust > log_p[cells]) & (uneven | (heavy_tails & (fits[row.NORMAL] == 0)))
        fits[row.SMALLEST] = found.fits[row.SMALLEST, slots]
        fits[row.STATISTIC] *= regression.inflation  # The edge's columns divide it out, and this test is not inflated.
        fits[row.EFFECTS + 1 :: 2] /= regression.inflation
        found.fits[:, slots[larger]] = fits[:, larger]
        log_p[cells[larger]], notes[cells[larger]] = robust[larger], row.ROBUSTLY
