"""From a call's inputs to one study: the same samples in the trait, covariates, exposures and genotypes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from edgewise.plugin import EdgewiseError, Inputs, Matrix, counted, shared_samples, some
from edgewise_epistasis.study import genes
from edgewise_epistasis.study.columns import genetic_side, measurements, read_traits, sex_of, trait_names
from edgewise_epistasis.study.crosses import Cross
from edgewise_epistasis.study.curves import clearly_curved, curves_of
from edgewise_epistasis.study.families import Family
from edgewise_epistasis.study.markers import Markers, markers_of, scores_of
from edgewise_epistasis.study.null import Null
from edgewise_epistasis.study.parameters import Note, StudyParameters, listed
from edgewise_epistasis.study.scale import Scale, choose_scale, named_on, transformed
from edgewise_epistasis.study.traits import named_columns, only, traits_of

_FEWEST_SAMPLES, _FEWEST_FOR_CURVES = 8, 100
_ALIASED = 1e-7
_MOST_EXPOSURES_FOR_SCALE = 20


@dataclass(frozen=True)
class Exposure:
    name: str
    columns: np.ndarray
    """Samples by columns, with NaN: one column for numbers, K - 1 indicators for K labels."""
    column_names: list[str]
    labels: list[str]
    """All K of them, or none."""

    def curves(self) -> np.ndarray:
        """Samples by the columns of a curve in the exposure, if it is a quantity."""
        return self.columns[:, :0] if self.labels else curves_of(self.columns[:, 0])


@dataclass(frozen=True)
class Study:
    """The samples that have the trait and every covariate. Calls and exposures may still be missing."""

    samples: list[str]
    trait_name: str
    trait: np.ndarray
    family: Family
    covariates: np.ndarray
    """Samples by columns of full rank, starting with the intercept."""
    covariate_names: list[str]
    exposures: list[Exposure]
    markers: Markers
    cross: Cross | None = None
    """Under Haley-Knott, the genotype probabilities."""
    burden: pd.DataFrame | None = None
    """Under --collapse, the recipe of each gene's score: see `genes.burden_terms`."""
    tables: tuple[Matrix, ...] = ()
    """Those of the covariates and exposures, with their coded columns as labels."""
    scale: Scale = "none"
    untransformed: np.ndarray | None = None
    memo: dict[tuple, Any] = field(default_factory=dict)
    """For `once`. The traits of the same samples share it."""

    @property
    def measured(self) -> np.ndarray:
        """The trait in its own units."""
        return self.trait if self.untransformed is None else self.untransformed

    @property
    def analysed(self) -> str:
        """The trait's name, with its scale."""
        return named_on(self.scale, self.trait_name)

    def null(self) -> Null:
        return Null.of(self.trait, self.covariates, self.family)

    def once(self, measure: Callable[["Study"], Any]) -> Any:
        """A measure of the genotypes given the covariates, which need not be taken again for another trait."""
        key = measure.__name__, *self.covariate_names
        if key not in self.memo:
            self.memo[key] = measure(self)
        return self.memo[key]

    def counts(self, markers: np.ndarray) -> np.ndarray:
        """Markers by samples: the count of the counted allele, or its expectation, with NaN where it is unknown."""
        return self.cross.probabilities(markers) @ np.arange(3.0) if self.cross else self.markers.counts(markers)

    def standardised(self, markers: np.ndarray) -> np.ndarray:
        """Likewise in float32, with a mean of 0, a variance of 1, and 0 where it is unknown."""
        if not self.cross:
            return self.markers.standardised(markers)
        counts = self.counts(markers).T
        counts = (counts - np.nanmean(counts, axis=0)) / np.nanstd(counts, axis=0).clip(1e-9)
        return np.nan_to_num(counts.T).astype(np.float32)

    def with_covariates(self, columns: np.ndarray, names: list[str]) -> "Study":
        """With those of these further columns that add something."""
        design, names = np.hstack([self.covariates, columns]), self.covariate_names + names
        kept = independent(design)
        return replace(self, covariates=design[:, kept], covariate_names=list(compress(names, kept)))

    def with_markers(self, rows: np.ndarray) -> "Study":
        cross = replace(self.cross, rows=self.cross.rows[rows]) if self.cross else None
        return replace(self, markers=self.markers.take(rows), cross=cross)

    def shuffled(self, order: np.ndarray) -> "Study":
        """The genotypes dealt out to the samples in another order."""
        return replace(self, markers=self.markers.of_samples(order), cross=self.cross and self.cross.of_samples(order))


def read_study(inputs: Inputs, parameters: StudyParameters, note: Note) -> Study:
    names = trait_names(inputs, parameters)
    if len(names) > 1:
        raise EdgewiseError(f"--trait {parameters.trait}: a joint model has one trait. Fit one for each.")
    return read_studies(inputs, parameters, note)[0]


def read_studies(inputs: Inputs, parameters: StudyParameters, note: Note) -> list[Study]:
    """A study for each trait. All have the same markers, and those with the same samples share everything else."""
    genotypes, names = genetic_side(inputs, parameters, note), trait_names(inputs, parameters)
    traits, families = read_traits(only(traits_of(inputs), names), parameters, note)
    covariates, exposures = measurements(inputs, parameters, names, note)
    markers = markers_of(genotypes) if genotypes is inputs.get("genotypes") else scores_of(genotypes)
    if parameters.sex_chromosomes and markers.on_sex_chromosomes().any():
        covariates += sex_of(genotypes, note)
    shared = shared_samples([genotypes, traits, *covariates, *exposures], note)
    samples = _complete(shared, [traits, *covariates] if len(names) == 1 else covariates, note)
    values, columns = traits.dense(samples=samples), np.arange(len(samples))
    if samples != genotypes.samples:
        columns = pd.Index(genotypes.samples).get_indexer(samples)
    chained = "cross" in genotypes.facts and parameters.cross == "haley-knott"
    cross = Cross.of(markers, genotypes.facts, columns) if chained else None
    whole = Study(samples, "", values[0], families[0], np.ones((0, 0)), [], [], markers.of_samples(columns), cross)
    whole = _usable_markers(replace(whole, tables=(*covariates, *exposures)), inputs, parameters, note)

    def among(known: np.ndarray) -> Study:
        alike = [one for one, row in zip(names, values, strict=True) if (np.isnan(row) != known).all()]
        own = samples if known.all() else _complete(samples, [only(traits, alike)], note)
        design, labels = _design(covariates, own, note)
        if len(own) < len(labels) + _FEWEST_SAMPLES:
            raise EdgewiseError(f"{len(own)} samples are too few for {counted(len(labels) - 1, 'covariate')}.")
        exposed = [Exposure(one, *found) for table in exposures for one, found in named_columns(table, own).items()]
        part = whole if known.all() else whole.shuffled(np.flatnonzero(known))
        return replace(part, samples=own, covariates=design, covariate_names=labels, exposures=exposed, memo={})

    studies, by_samples = [], dict[bytes, Study]()
    for name, family, trait in zip(names, families, values, strict=True):
        known = ~np.isnan(trait)
        if known.tobytes() not in by_samples:
            by_samples[known.tobytes()] = among(known)
        if not np.ptp(trait[known]):
            raise EdgewiseError(f"{traits.origin}: {name} is the same in all {known.sum():,} samples that remain.")
        study = replace(by_samples[known.tobytes()], trait_name=name, trait=trait[known], family=family)
        study = _on_its_scale(study, parameters, note if len(names) == 1 else lambda text: None)
        studies.append(_with_curves(study, parameters, note) if hasattr(parameters, "textbook") else study)
    for scale in dict.fromkeys(one.scale for one in studies if one.scale != "none" and len(names) > 1):
        chosen = [one.trait_name for one in studies if one.scale == scale]
        note(f"Analysed {named_on(scale, some(chosen))}: see --transform, and the table 'traits'.")
    if parameters.transform in ("log", "rank-normal") and all(one.scale == "none" for one in studies):
        raise EdgewiseError(f"--transform is for a gaussian trait, and {names[0]} is {families[0].name}. Leave it out.")
    return studies


def _squares(study: Study, parameters: StudyParameters) -> tuple[list[int], np.ndarray]:
    """The covariates whose effects may be curved, and samples by their standardised squares."""
    slopes = listed(parameters.numeric) if parameters.careful else ["all"]
    free = [at for at, name in enumerate(study.covariate_names) if at and not {name, "all"} & set(slopes)]
    free = [at for at in free if ((one := study.covariates[:, at]) != one.min()).any(where=one != one.max())]
    values = study.covariates[:, free]
    return free, ((values - values.mean(axis=0)) / values.std(axis=0)) ** 2


def _with_curves(study: Study, parameters: StudyParameters, note: Note) -> Study:
    free, squares = _squares(study, parameters)
    if not free or len(study.samples) < _FEWEST_FOR_CURVES:
        return study
    for at in compress(free, clearly_curved(study.null(), squares)):
        name, curves = study.covariate_names[at], curves_of(study.covariates[:, at])
        note(f"The effect of {name} is curved, so the model has a curve in it; --numeric {name} fits a slope.")
        study = study.with_covariates(curves, [f"a curve in {name}"] * curves.shape[1])
    return study


def _on_its_scale(study: Study, parameters: StudyParameters, note: Note) -> Study:
    if study.family.name != "gaussian":
        return study
    stated = parameters.transform or ("auto" if parameters.careful else "none")
    if stated == "auto":
        parts = [np.hstack([one.columns, one.curves()]) for one in study.exposures[:_MOST_EXPOSURES_FOR_SCALE]]
        exposed = np.ma.masked_invalid(np.hstack([study.covariates[:, :0], *parts]))
        exposed = (exposed - exposed.mean(axis=0)).filled(0)
        covariates = np.hstack([study.covariates, _squares(study, parameters)[1]])
        scale, trait = choose_scale(study.trait, covariates, exposed, study.markers, study.trait_name, note)
    else:
        scale, trait = stated, transformed(study.trait, stated, study.trait_name)
    return replace(study, trait=trait, scale=scale, untransformed=study.trait)


def _complete(samples: list[str], tables: list[Matrix], note: Note) -> list[str]:
    for table in tables:
        missing = np.isnan(table.dense(samples=samples))
        if missing.any():
            lacking = some(name for name, row in zip(table.variables, missing, strict=True) if row.any())
            samples = [sample for sample, gap in zip(samples, missing.any(axis=0), strict=True) if not gap]
            note(f"Left out {counted(int(missing.any(axis=0).sum()), 'sample')} with no {lacking}.")
            if len(samples) < _FEWEST_SAMPLES:
                raise EdgewiseError(f"{table.origin}: only {len(samples)} genotyped samples have {lacking}.")
    return samples


def _design(tables: list[Matrix], samples: list[str], note: Note) -> tuple[np.ndarray, list[str]]:
    parts = [part for table in tables for part in named_columns(table, samples).values()]
    design = np.hstack([np.ones((len(samples), 1)), *(columns for columns, *_ in parts)])
    names = np.array(["intercept", *(name for _, labels, _ in parts for name in labels)], object)
    kept = independent(design)
    if not kept.all():
        note(f"Left out covariates that are constant or follow from the others: {some(names[~kept])}.")
    return design[:, kept], names[kept].tolist()


def independent(design: np.ndarray) -> np.ndarray:
    """Which columns add something to those before them. The first is the intercept."""
    basis, kept = np.full((1, len(design)), len(design) ** -0.5), [True]
    for column in design.T[1:]:
        centred = rest = column - column.mean()
        for _ in range(2):  # once is not accurate for nearly dependent columns
            rest = rest - (basis @ rest) @ basis
        kept.append(bool(np.ptp(column) > 0 and np.linalg.norm(rest) > _ALIASED * np.linalg.norm(centred)))
        if kept[-1]:
            basis = np.vstack([basis, rest / np.linalg.norm(rest)])
    return np.array(kept)


def _usable_markers(study: Study, inputs: Inputs, parameters: StudyParameters, note: Note) -> Study:
    if parameters.collapse and "genes" not in inputs:
        raise EdgewiseError("--collapse needs --genes, which says what variants each gene has.")
    markers, keep = study.markers, np.ones(len(study.markers), bool)

    def leave_out(unusable: np.ndarray, why: str) -> None:
        if count := int((unusable & keep).sum()):
            note(f"Left out {counted(count, 'marker')} {why}.")
        keep[unusable] = False

    if not parameters.sex_chromosomes:
        leave_out(markers.on_sex_chromosomes(), "on X, Y or MT; --sex-chromosomes keeps them")
    _, frequency, varies = markers.summary()
    if study.cross:
        expected = np.ma.masked_invalid(study.counts(np.arange(len(markers))))
        frequency, varies = expected.mean(axis=1).filled(0) / 2, expected.std(axis=1).filled(0) > _ALIASED
    leave_out(~varies, "with one genotype or none")
    terms = None
    if parameters.collapse:
        if study.cross:
            raise EdgewiseError("--collapse is for rare variants, and a cross has none. Leave it out.")
        varied = markers.take(np.flatnonzero(keep))
        terms = genes.burden_terms(varied, inputs["genes"], parameters.collapse, parameters.rare)
        note(f"Collapsed {counted(terms['marker'].nunique(), 'variant')} rarer than {parameters.rare:g}.")
        keep &= ~pd.Index(markers.ids).isin(terms["marker"])
    too_rare = (np.minimum(frequency, 1 - frequency) < parameters.maf - 1e-12) & (not markers.polygenic)
    leave_out(too_rare, f"with a minor allele frequency below {parameters.maf:g} (--maf)")
    study = study.with_markers(np.flatnonzero(keep))
    if terms is not None and parameters.collapse:
        scores = genes.burden_scores(markers, terms, parameters.collapse)
        study = replace(study, markers=genes.beside(study.markers, scores, note), burden=terms)
    if markers.polygenic and not len(study.markers):
        raise EdgewiseError(f"The score {some(markers.ids)} is the same in all samples. Give one that differs.")
    if not len(study.markers):
        raise EdgewiseError(
            f"{inputs['genotypes'].origin}: no marker is left among {len(markers):,}. Lower --maf, collapse rare "
            "variants with --collapse, or pass --sex-chromosomes."
        )
    return study
