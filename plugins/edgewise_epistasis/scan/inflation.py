"""Measuring how far a scan's statistics are inflated, and putting that right.

A high median statistic is also what many true interactions give, as in a panel of known hits. So it is corrected only
as far as a null explains it: shuffled genotypes are inflated too, or unlinked markers show the samples to be related.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from edgewise.plugin import Context, counted
from edgewise_epistasis.numerics.fits import DF, SEPARATED, STATISTIC, chi2_quantile
from edgewise_epistasis.scan.common import ScanParameters
from edgewise_epistasis.study.assembly import Study
from edgewise_epistasis.study.duplicates import design_effect, genomes
from edgewise_epistasis.study.kinship import FEWEST_MARKERS, Kinship, ancestry_components, inflation_possible
from edgewise_epistasis.study.null import Null

_TOLERATED = 1.05
_MOST_LEFT = 0.75  # of the excess, for kinship to count as its cause
_FEWEST_TESTS = 100
_SHUFFLES, _SPREADS = 10, 3.0
_LEAST_SPREAD = 1.9  # of the logarithm of the median of independent statistics, times the root of their total df
_PRODUCTS = 64


@dataclass
class Calibration:
    study: Study
    """With any components of ancestry among its covariates."""
    null: Null
    inflation: float = 1.0
    """What every statistic is divided by."""
    retained: float = 1.0
    """The share of an interaction's effect that is left in the trait once the polygenic part is out."""
    retained_main: float = 1.0
    """Likewise for a marker's own effect."""
    steps: dict[str, float] = field(default_factory=dict)
    """The inflation that each model left."""
    said: list[str] = field(default_factory=list)


class Survey:
    """The tests of up to `size` random markers, as `fits(sample, null)` makes them."""

    def __init__(
        self, fits: Callable[[Study, Null], np.ndarray], size: int, parameters: ScanParameters, context: Context
    ) -> None:
        self.fits, self.size, self.context = fits, size, context
        self.how, self.seed = parameters.adjustment, parameters.seed

    def calibrate(self, study: Study, *, ancestry: bool = False) -> Calibration:
        """Samples that share a genome show their inflation directly, even where the tests are too few to show it."""
        if self.how == "ignore" or study.markers.polygenic:
            return Calibration(study, study.null())
        owners, found = study.once(genomes), self._surveyed(study, ancestry)
        scores = np.multiply(*found.null.working())
        partners = [np.nan_to_num(row - np.nanmean(row)) for one in study.exposures for row in one.columns.T]
        if (effect := max(design_effect(scores * one, owners) for one in partners or [np.ones(1)])) > found.inflation:
            copies = counted(len(owners) - len(np.unique(owners)), "sample")
            found.inflation = effect
            found.said.append(
                f"But the genotypes of {copies} repeat another's, as in twins or replicates, and their traits are "
                f"alike, so in all every statistic was divided by {effect:.2f}."
            )
        return found

    def _surveyed(self, study: Study, ancestry: bool) -> Calibration:
        """If the tests are inflated: add components of `ancestry` if asked to, fit the kinship, and divide the rest."""
        found = Calibration(study, study.null())
        is_plain_cross = study.cross and study.family.name in ("gaussian", "binomial")
        if is_plain_cross and self.how == "auto" and self._possible(study) == 1:
            return found  # Nothing would be adjusted, and the survey would be much of so small a scan.
        random = np.random.default_rng(self.seed)
        sample = study.with_markers(np.sort(random.permutation(len(study.markers))[: self.size]))
        measured, df = self._measure(sample, found.null)
        if len(df) < _FEWEST_TESTS and self.how != "kinship":
            found.said.append("The markers are too few to measure inflation, so the samples are taken to be unrelated.")
            return found
        found.steps["unadjusted"] = measured
        found.said.append(f"Inflation is {measured:.2f} in a sample of {len(df):,} tests.")
        if ancestry and self.how == "auto" and measured > _TOLERATED and not study.cross:
            sample, measured = self._add_ancestry(found, sample, measured)
        found.inflation = self._divisor(found, sample, measured, df)
        related = self.how == "auto" and found.inflation > 1 and self._possible(found.study) > 1
        if (related or self.how == "kinship") and (left := self._add_kinship(found, sample, measured, random)):
            found.inflation = self._divisor(found, sample, left, df)
        if found.inflation > 1:
            found.said.append(f"Divided every statistic by {found.inflation:.2f}.")
        elif len(found.said) == 1:
            why = "as it should be"
            if measured > _TOLERATED:
                related = self._possible(study) > 1
                why = "within chance" if related else "chance or true signal, as the samples are unrelated"
            found.said.append(f"That is {why}, so nothing was adjusted.")
        return found

    def _measure(self, sample: Study, null: Null) -> tuple[float, np.ndarray]:
        """The median of the statistics over that of their null distributions, and the df of each."""
        fits = self.fits(sample, null)
        sound = (fits[DF] > 0) & np.isfinite(fits[STATISTIC]) & (fits[SEPARATED] == 0)
        statistics, df = fits[STATISTIC, sound], fits[DF, sound]
        for one in np.unique(df):
            statistics[df == one] /= chi2_quantile(math.log(0.5), int(one))
        return float(np.median(statistics)) if len(df) else math.nan, df

    def _possible(self, study: Study) -> float:
        return math.inf if self.how == "divide" else study.once(inflation_possible)

    def _divisor(self, found: Calibration, sample: Study, measured: float, df: np.ndarray) -> float:
        """The inflation that is beyond chance, which with few or linked markers moves the median a long way."""
        if not measured > max(_TOLERATED, math.exp(_SPREADS * _LEAST_SPREAD / math.sqrt(max(df.sum(), 1)))):
            return 1.0
        orders = [np.random.default_rng([self.seed, one]).permutation(len(sample.samples)) for one in range(_SHUFFLES)]
        chance = np.log(self.context.map(lambda order: self._measure(sample.shuffled(order), found.null)[0], orders))
        spread, shuffled = _SPREADS * chance.std(ddof=1), max(chance.mean(), 0)
        # A binary trait has no dispersion to be wrong about: what survives shuffling comes from small cells.
        usual = shuffled if sample.family.name == "binomial" else 0
        if not math.log(measured) - usual > max(spread, math.log(_TOLERATED)):
            return 1.0
        shown = shuffled - usual > max(spread / math.sqrt(_SHUFFLES), math.log(_TOLERATED))
        return min(measured, self._possible(found.study) * (math.exp(shuffled) if shown else 1))

    def _add_ancestry(self, found: Calibration, sample: Study, measured: float) -> tuple[Study, float]:
        """Where populations differ in an exposure, each marker that tells them apart seems to interact with it.

        Such markers are the tail of the tests, so neither a polygenic offset nor a common divisor removes them.
        """
        if self._possible(found.study) < math.inf or not len(axes := found.study.once(ancestry_components)):
            return sample, measured
        names = [f"ancestry {number + 1}" for number in range(len(axes))]
        found.study, sample = found.study.with_covariates(axes.T, names), sample.with_covariates(axes.T, names)
        found.null = found.study.null()
        found.steps["ancestry"] = left = self._measure(sample, found.null)[0]
        found.said.append(
            f"The samples differ in ancestry, so {counted(len(axes), 'principal component')} of the genotypes joined "
            f"the covariates, which leaves {left:.2f}."
        )
        return sample, left

    def _add_kinship(
        self, found: Calibration, sample: Study, measured: float, random: np.random.Generator
    ) -> float | None:
        """The inflation that it leaves, or None if kinship is not the cause."""
        self.context.progress.say("Fitting a kinship model, since the samples may be related.")
        if len(found.study.markers) < FEWEST_MARKERS:
            found.said.append(f"A kinship model needs {FEWEST_MARKERS} markers, so none was fitted.")
            return None
        kinship, forced = Kinship.fitted(found.study, found.null), self.how == "kinship"
        null = kinship.added_to(found.null) if kinship else found.null
        left = self._measure(sample, null)[0] if kinship else measured
        if not kinship or not (forced or left - 1 < (measured - 1) * _MOST_LEFT):
            found.said.append("Kinship does not account for the trait." if forced else "Kinship is not the cause.")
            return None
        # A typical column of a main effect is a centred marker, and that of an interaction a product of two.
        counts = sample.standardised(random.integers(len(sample.markers), size=2 * _PRODUCTS))
        found.retained, found.retained_main = kinship.retained(counts[::2] * counts[1::2]), kinship.retained(counts)
        found.null, found.steps["kinship"] = null, left
        found.said.append(
            f"Adjusted for kinship, from {kinship.markers:,} markers (heritability {kinship.heritability:.2f}), "
            f"which leaves {left:.2f}."
        )
        return left
