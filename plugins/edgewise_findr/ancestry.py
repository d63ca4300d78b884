"""Ancestry and kinship tie a variant to every gene whose expression differs between populations or families."""

from dataclasses import replace

import numpy as np

from edgewise.plugin import Context, Inputs, counted
from edgewise.plugin.expression import Cohort
from edgewise.plugin.genetics import FEWEST_IN_HALF, MarkerMap, shared_components
from edgewise_findr.hidden_factors import unit_residuals
from edgewise_findr.replicates import donors_by_genotype

_MOST_VARIANTS, _MOST_VALUES = 6000, 20_000_000
_LEAST_MAF = 0.05
_SAMPLES_FOR_EACH = 3
_SURELY_LINKED = 0.2
_FEWEST_ON_X = 20


def spread_of(markers: MarkerMap) -> np.ndarray:
    """The rows of the variants that measure ancestry, in the order of the genome or else of the file."""
    samples, variants = markers.genotypes.shape
    rows = markers.rows if _has_map(markers) else np.arange(variants)
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_VARIANTS, _MOST_VALUES // samples)).astype(np.intp)]


def _has_map(markers: MarkerMap) -> bool:
    return len(markers.rows) >= 2 * FEWEST_IN_HALF


def given_ancestry(inputs: Inputs, cohort: Cohort, markers: MarkerMap, context: Context) -> Cohort:
    """The cohort with the components of ancestry and kinship, if there are any, among its covariates.

    Of samples that have the same genotypes it keeps one, since to adjust for them would leave nothing to test.
    """
    calls = markers.genotypes.dense(spread := spread_of(markers), cohort.samples).astype(np.float64)
    # A rare variant would make a component of each carrier, and a measurement with a wider range is no genotype.
    variances = np.var(calls, axis=1, where=~np.isnan(calls) | np.isnan(calls).all(axis=1, keepdims=True))
    common = (variances > 2 * _LEAST_MAF * (1 - _LEAST_MAF)) & (variances <= 1 + 1e-9)
    cohort = _given_sex(cohort, calls[common & np.isin(spread, _on_x(markers))], context)
    values = unit_residuals(calls[common], cohort.covariates)

    def components(half: np.ndarray) -> np.ndarray:
        return shared_components(values[half == 0], values[half == 1], cohort.free, cohort.free // _SAMPLES_FOR_EACH)

    if not len(axes := components(_halves_by_place(markers, len(calls))[common])):
        return cohort
    genomes = len(set(donors := donors_by_genotype(calls[common], cohort.samples)))
    # The halves of a file can be linked to each other, so what they share needs a second look.
    if not _has_map(markers) and not len(axes := components(_halves_by_linkage(values, genomes))):
        return cohort
    if genomes < len(cohort.samples):
        return given_ancestry(inputs, one_of_each(inputs, cohort, donors, context), markers, context)
    context.note(
        f"The samples differ in ancestry or are related, so {counted(len(axes), 'principal component')} of the "
        "genotypes joined the covariates; --no-ancestry turns this off."
    )
    return replace(cohort, covariates=np.vstack([cohort.covariates, axes]), components=len(axes))


def _on_x(markers: MarkerMap) -> np.ndarray:
    """PLINK numbers it 23."""
    return markers.rows[np.isin(markers.chromosomes, ("X", "23")).repeat(np.diff(markers.starts))]


def _given_sex(cohort: Cohort, on_x: np.ndarray, context: Context) -> Cohort:
    """Males lack one genotype on X: 1 or 2, by the coding. That ties its variants to every gene that differs by sex."""
    for genotype in (1, 2) if len(on_x) >= _FEWEST_ON_X else ():
        shares = np.mean(np.rint(on_x) == genotype, axis=0)
        male, female = shares < 0.15 * (usual := np.quantile(shares, 0.9)), shares > 0.3 * usual
        # In a cross, a chromosome that did not recombine has one genotype throughout.
        if usual < 0.7 and min(male.mean(), female.mean()) > 0.1 and np.mean(male | female) > 0.95:
            sex = unit_residuals(1.0 * male[None], cohort.covariates)
            if (sex @ male) ** 2 > 0.1 * male.var() * len(male):  # Otherwise the covariates hold it already.
                context.note("Sex, as the X chromosome shows it, joined the covariates; --no-ancestry turns this off.")
                return replace(cohort, covariates=np.vstack([cohort.covariates, sex]))
    return cohort


def one_of_each(inputs: Inputs, cohort: Cohort, donors: np.ndarray, context: Context) -> Cohort:
    distinct = [cohort.samples[at] for at in np.unique(donors)]
    context.note(
        f"Left out {counted(len(cohort.samples) - len(distinct), 'sample')} with the same genotypes as another. "
        "To use replicates, give their mean, or the sum of their counts, as one sample."
    )
    return Cohort.of(inputs, cohort.how, context, distinct)


def _halves_by_place(markers: MarkerMap, count: int) -> np.ndarray:
    """0 or 1 for each variant of the spread, or -1 for neither half.

    The cut is between two chromosomes. Failing that, the outer thirds will do where linkage is short.
    """
    if not _has_map(markers):
        return 2 * np.arange(count) // count
    at, third = np.linspace(0, len(markers.rows) - 1, count).astype(np.intp), 3 * np.arange(count) // count
    half = _halves(np.searchsorted(markers.starts, at, "right"))
    if 0.2 <= half.mean() <= 0.8:
        return half
    apart = np.ptp(markers.positions[at[third == 1]]) > markers.cis_window()
    return np.array([0, -1, 1])[third] if apart and not markers.is_cross else np.full(count, -1)


def _halves_by_linkage(values: np.ndarray, genomes: int) -> np.ndarray:
    """Keep together the variants that a chain of linkage joins, such as a chromosome of a cross or one region.

    Any r2 beyond chance links two variants. Kinship raises that of all pairs, so the limit rises until they part.
    """
    from scipy.sparse import csgraph, csr_array

    r2, chance = np.square(np.inner(single := values.astype(np.float32), single)), 2.5 * np.log(len(values)) / genomes
    highest = min(_SURELY_LINKED, len(values) / 1000)  # A small panel has gaps, across which linkage looks weak.
    for limit in np.geomspace(chance, max(chance, highest), 5):
        half = _halves(csgraph.connected_components(csr_array(r2 > limit), directed=False)[1])
        if 0.2 <= half.mean() <= 0.8:
            break
    return half


def _halves(group: np.ndarray) -> np.ndarray:
    """Cut between two groups, as near to the middle as can be."""
    return group > np.argmin(abs(np.cumsum(np.bincount(group)) - len(group) / 2))
