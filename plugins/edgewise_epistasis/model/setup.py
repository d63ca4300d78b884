"""A call's inputs, read once for the fit and for all its folds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from edgewise.plugin import Context, EdgewiseError, Inputs, counted, some
from edgewise_epistasis.model.basis import Samples, measured_basis
from edgewise_epistasis.model.knowledge import PRIOR_ROLES, Priors, saw_the_trait, without_samples
from edgewise_epistasis.model.parameters import ModelParameters
from edgewise_epistasis.scan.linkage import Linkage
from edgewise_epistasis.study.assembly import Study, read_study
from edgewise_epistasis.study.duplicates import design_effect, genomes
from edgewise_epistasis.study.families import Family
from edgewise_epistasis.study.kinship import FEWEST_MARKERS, inflation_possible

_FEWEST_SAMPLES = 30


@dataclass(frozen=True)
class Setup:
    inputs: Inputs
    parameters: ModelParameters
    context: Context
    study: Study
    samples: Samples
    everyone: np.ndarray
    """The study's samples that have every exposure."""
    ids: list[str]
    """The markers, and then the exposures."""
    measured: pd.DataFrame
    """The basis of covariates and exposures."""
    priors: Priors | None

    @classmethod
    def read(cls, inputs: Inputs, parameters: ModelParameters, context: Context) -> "Setup":
        has_priors = any(role in inputs for role in PRIOR_ROLES)
        if "genes" in inputs and not (parameters.collapse or has_priors):
            raise EdgewiseError("--genes needs --collapse, --prior or --groups.")
        study = read_study(inputs, parameters, context.note)
        if parameters.fit == "spike-slab" and study.family.name == "binomial":
            study = replace(study, family=Family.of("binomial", "probit"))
        exposed = [one.name for one in study.exposures]
        if clashes := sorted(set(exposed).intersection(study.markers.ids) - set(study.covariate_names)):
            raise EdgewiseError(f"{some(clashes)} names both a marker and an exposure. Rename the exposure.")
        ids, lacking = [*study.markers.ids, *exposed], np.zeros(len(study.samples), bool)
        for exposure in study.exposures:
            gaps = np.isnan(exposure.columns).any(axis=1)
            if not exposure.columns[~gaps].size or not np.ptp(exposure.columns[~gaps], axis=0).any():
                raise EdgewiseError(f"The exposure {exposure.name} does not vary. Choose others with --exposure.")
            if count := int((gaps & ~lacking).sum()):
                context.note(f"Left out {counted(count, 'sample')} with no {exposure.name}.")
            lacking |= gaps
        everyone = np.flatnonzero(~lacking)
        if len(everyone) < _FEWEST_SAMPLES:
            raise EdgewiseError(f"A joint model needs at least {_FEWEST_SAMPLES} samples, and {len(everyone)} remain.")
        priors = Priors.read(inputs, study.markers, ids, context.note) if has_priors else None
        return cls(inputs, parameters, context, study, Samples.of(study), everyone, ids, measured_basis(study), priors)

    def priors_without(self, held_out: set[str]) -> Priors | None:
        """For a fold, a network that came from a scan is made again without the held-out samples."""
        scans = {role: run for role, run in self.inputs.items() if role in PRIOR_ROLES and saw_the_trait(run)}
        if not scans or not held_out:
            return self.priors
        again = {role: without_samples(run, held_out, self.context.threads.count) for role, run in scans.items()}
        return Priors.read(Inputs(self.inputs | again), self.study.markers, self.ids)

    @cached_property
    def linkage(self) -> Linkage:
        return Linkage.measured(self.study)

    @cached_property
    def owners(self) -> np.ndarray:
        """For each sample, the first with the same genotypes, if such samples are alike in the trait."""
        apart, trait = np.arange(len(self.samples)), self.study.trait
        owners = apart if self.parameters.relatedness == "ignore" else self.study.once(genomes)
        return owners if design_effect(trait - trait.mean(), owners) > 1 else apart

    @cached_property
    def related(self) -> bool:
        """Whether a scan would be inflated. The animals of one cross are all equally related."""
        how, few = self.parameters.relatedness, len(self.study.markers) < FEWEST_MARKERS
        if how == "kinship" and few:
            raise EdgewiseError(f"--relatedness kinship needs at least {FEWEST_MARKERS} markers. Give a whole genome.")
        if how != "auto" or few or "cross" in self.inputs.matrix("genotypes").facts:
            return how == "kinship"
        from edgewise_epistasis.scan.scorer import EpistasisParameters, calibration_of

        scan = EpistasisParameters(relatedness="divide", seed=self.parameters.seed)
        found = calibration_of(self.study, scan, Context(self.context.threads.count))
        return found.inflation > 1 and inflation_possible(self.study) > 1

    @cached_property
    def lod_penalties(self) -> tuple[float, ...] | None:
        """As stated, or from the 5% thresholds of a scan of the cross among the candidates' ancestors."""
        if self.parameters.criterion != "lod":
            return None
        if self.parameters.lod_penalties:
            return tuple(map(float, self.parameters.lod_penalties.split(",")))
        for run in (one for given in self.inputs.get("candidates", ()) for one in given.lineage()):
            if "thresholds" in run.record.tables and "lod_fv1" in (table := run.table("thresholds")):
                main, heavy, both = table.set_index("alpha").loc[0.05, ["lod_one", "lod_int", "lod_fv1"]]
                light = both - main
                self.context.note(f"Penalties from the shuffles of {run.name}: {main:.2f}, {heavy:.2f}, {light:.2f}.")
                return main, heavy, light
        self.context.note("The penalties are Bonferroni's 5% thresholds, which are strict for linked markers.")
        return None

    def folds(self, samples: np.ndarray, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Training and held-out samples. Families and twins stay together, and each fold gets its share of cases."""
        trait = self.study.trait[samples]
        binary = self.study.family.name == "binomial"
        fewest = int(min(trait.sum(), len(trait) - trait.sum()) if binary else len(trait) // 3)
        if fewest < count:
            what = "cases and as many controls" if binary else "times three samples"
            raise EdgewiseError(f"Cross-validation in {count} folds needs {count} {what}. Give fewer --folds.")
        genotypes = self.inputs.matrix("genotypes")
        families = np.array(genotypes.facts.get("families", genotypes.samples), object)
        families = families[pd.Index(genotypes.samples).get_indexer(self.study.samples)]
        if len(set(families)) < 2 * count:  # So few ids name populations, not families.
            families = np.arange(len(families))
        groups = pd.factorize(families[self.owners[samples]])[0]
        sizes, random = np.bincount(groups), np.random.default_rng(seed)
        cases = trait if binary else np.zeros(len(trait))
        if len(sizes) >= 2 * count and 1 < sizes.max() <= len(samples) / count:
            fold = _deal_families(np.bincount(groups, cases), sizes, count, random)[groups]
        else:
            fold = np.empty(len(samples), np.intp)
            fold[np.lexsort([random.random(len(samples)), cases])] = np.arange(len(samples)) % count
        return [(samples[fold != one], samples[fold == one]) for one in range(count)]


def _deal_families(cases: np.ndarray, sizes: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Each family's fold: from the largest down, that which has the least of what the family brings."""
    shares = np.column_stack([cases / max(cases.sum(), 1), (sizes - cases) / (sizes - cases).sum()])
    held, folds = np.zeros((count, 2)), np.empty(len(sizes), np.intp)
    for family in np.lexsort([random.random(len(sizes)), -sizes]):
        folds[family] = np.argmin(held @ shares[family] + 1e-9 * held.sum(axis=1))
        held[folds[family]] += shares[family]
    return folds
