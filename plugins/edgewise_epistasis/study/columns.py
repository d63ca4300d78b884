"""Which columns of the inputs are the traits, the genetic side, the covariates and the exposures."""

import re
from dataclasses import replace

import numpy as np

from edgewise.plugin import EdgewiseError, Inputs, Matrix, some, unknown
from edgewise_epistasis.study.families import LINKS_OF, Family
from edgewise_epistasis.study.labels import with_labels
from edgewise_epistasis.study.parameters import Note, StudyParameters, listed
from edgewise_epistasis.study.traits import only, own_traits, read_trait, traits_of


def genetic_side(inputs: Inputs, parameters: StudyParameters, note: Note) -> Matrix:
    names = listed(getattr(parameters, "polygenic_score", ()))
    if ("genotypes" in inputs) == bool(names or "scores" in inputs):
        raise EdgewiseError("Give either --genotypes, or polygenic scores with --scores or --polygenic-score.")
    if "genotypes" in inputs:
        return inputs.matrix("genotypes")
    note("The effects of a polygenic score are for one standard deviation of it.")
    tables = [inputs.matrix(role) for role in ("scores", "traits", "covariates") if role in inputs]
    if not names:  # PLINK writes counts of alleles beside its scores.
        names = [name for name in tables[0].variables if re.fullmatch(r"SCORE(SUM)?|(?!NAMED_).+_(AVG|SUM)", name)]
    holding = [one for one in tables if set(names) <= set(one.variables)] or tables or [traits_of(inputs)]
    return only(holding[0], names or holding[0].variables)


def trait_names(inputs: Inputs, parameters: StudyParameters) -> list[str]:
    traits, stated = traits_of(inputs), parameters.trait
    candidates = [name for name in traits.variables if name.lower() not in ("sex", "pgm")] or traits.variables
    if stated is None and len(candidates) > 1:
        raise EdgewiseError(
            f"{traits.origin} has several traits: {some(candidates, 20)}. Choose one with --trait, or for a scan "
            "several with commas, or all."
        )
    if stated is None or (stated == "all" and stated not in traits.variables):
        roles = ("covariate", "exposure", "strata", "polygenic_score")
        taken = {name for role in roles for name in listed(getattr(parameters, role, None) or ())}
        return [name for name in candidates if name not in taken] or candidates
    return only(traits, [stated]).variables


def read_traits(table: Matrix, parameters: StudyParameters, note: Note) -> tuple[Matrix, list[Family]]:
    implied = next((name for name, links in LINKS_OF.items() if links[1:].count(parameters.link)), None)
    stated = parameters.family or implied
    found = [read_trait(only(table, [name]), stated, parameters.case, note) for name in table.variables]
    numbers = replace(table, values=np.array([values for values, _ in found]), levels={})
    return numbers, [Family.of(family, parameters.link) for _, family in found]


def measurements(inputs: Inputs, parameters: StudyParameters, traits: list[str], note: Note) -> list[list[Matrix]]:
    """The tables of covariates, and those of exposures."""
    categorical, numeric = listed(parameters.categorical), listed(parameters.numeric)
    chosen = {role: _chosen(inputs, f"{role}s", getattr(parameters, role, ())) for role in ("covariate", "exposure")}
    scores = listed(getattr(parameters, "polygenic_score", ()))
    chosen = {role: _without(tables, scores, lambda text: None) for role, tables in chosen.items()}
    for name in traits:
        chosen = {role: _without(tables, [name], note) for role, tables in chosen.items()}
    known = [name for tables in chosen.values() for table in tables for name in table.variables]
    for name in [*categorical, *(one for one in numeric if one != "all")]:
        if name not in known:
            raise unknown("covariate or exposure named", name, known)
        if name in categorical and name in numeric:
            raise EdgewiseError(f"{name} is given as both --categorical and --numeric. Choose one.")
    quantities = numeric if parameters.careful and "all" not in numeric else None
    return [[with_labels(one, role, categorical, quantities, note) for one in own] for role, own in chosen.items()]


def _chosen(inputs: Inputs, role: str, names: tuple[str, ...]) -> list[Matrix]:
    if role in inputs:
        return [only(inputs[role], names) if names else inputs[role]]
    return columns_named(inputs, names) if names else []


def columns_named(inputs: Inputs, names: tuple[str, ...]) -> list[Matrix]:
    """Each column from the first that has it among the traits, the covariates and the genotype file's own traits."""
    tables = [inputs[role] for role in ("traits", "covariates") if role in inputs]
    parts = listed(names)
    if "genotypes" in inputs and (not tables or set(parts) & set(inputs["genotypes"].facts.get("traits", ()))):
        tables.append(own_traits(inputs["genotypes"]))
    return [only(next((one for one in tables if part in one.variables), tables[0]), [part]) for part in parts]


def _without(tables: list[Matrix], taken: list[str], note: Note) -> list[Matrix]:
    if both := [name for table in tables for name in table.variables if name in taken]:
        note(f"{both[0]} is the trait, so it is not also a covariate or an exposure.")
    others = [[name for name in table.variables if name not in taken] for table in tables]
    return [only(table, names) for table, names in zip(tables, others, strict=True) if names]


def sex_of(genotypes: Matrix, note: Note) -> list[Matrix]:
    for name, cells in genotypes.facts.get("traits", {}).items():
        if name.lower() == "sex" and set(cells) != {None}:
            note("Sex is a covariate, since markers on sex chromosomes are kept.")
            return [only(own_traits(genotypes), [name])]
    note(f"{genotypes.name} does not give the samples' sex. Make it a covariate if both sexes are present.")
    return []
