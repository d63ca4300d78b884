"""Samples of one donor. An array of donors has, for each sample, the position of its donor's first by id."""

import numpy as np

from edgewise.kernels.heap import id_order
from edgewise.plugin import Inputs
from edgewise.plugin.expression import (
    MOST_COMPARED,
    Cohort,
    nearness_of,
    normal_scores,
    skewness,
    spread_rows,
    stretches,
    with_neighbours,
)
from edgewise_findr.hidden_factors import unit_residuals

_SAME_GENOME, _VARIANTS, _AT_A_TIME = 0.9, 300, 100
_FEWEST_GENES, _MOST_GENES, _FEWEST_DONORS = 50, 1000, 8
_LINKED, _GAP = 4.0, 2.0  # In standard deviations of a sample's partial correlations.


def donors_by_genotype(calls: np.ndarray, samples: list[str], some: np.ndarray | slice = slice(None)) -> np.ndarray:
    """From the concordance of two samples' centred genotypes where both have a call, which allows for errors."""
    calls, by_id = calls[:: len(calls) // _VARIANTS + 1], np.argsort(samples)
    called = (~np.isnan(calls)).astype(np.float32)
    centred = np.nan_to_num(calls - np.nansum(calls, axis=1, keepdims=True) / called.sum(axis=1)[:, None].clip(1))
    own = np.vstack([2 * centred / _SAME_GENOME, -(centred**2), -called], dtype=np.float32).T[some]
    other = np.vstack([centred, called, centred**2], dtype=np.float32)[:, by_id]
    # The margin of 1 keeps a failed sample, with a few calls, from matching others by chance.
    same = np.vstack([own[part] @ other > 1 for part in stretches(len(own), len(samples), 1 << 22)])
    return np.where(same.any(axis=1), by_id[same.argmax(axis=1)], np.arange(len(samples))[some])


def donors_by_expression(inputs: Inputs, cohort: Cohort) -> np.ndarray | None:
    """From samples that are alike given all others, which no programme causes. Distinct genomes rule them out."""
    expression, genotypes, samples = inputs.matrix("expression"), inputs.matrix("genotypes"), cohort.samples
    calls, count = genotypes.dense(slice(None, None, genotypes.shape[1] // _VARIANTS + 1), samples), len(samples)
    some = spread_rows(samples, 2 * _AT_A_TIME)
    if len(calls) >= 40 and np.mean(donors_by_genotype(calls, samples, some) != some) < 0.1:
        return None
    genes = spread_rows(expression.variables, _MOST_GENES // (1 if count <= MOST_COMPARED else 3))
    unit = unit_residuals(np.nan_to_num(normal_scores(expression.dense(genes, samples))), cohort.covariates)
    if len(unit := unit[abs(skewness(unit)) < 1]) < _FEWEST_GENES:  # Rare genes would link cells by chance.
        return None
    around = with_neighbours(unit) if count > MOST_COMPARED else None
    donors, waiting, places = np.arange(count), np.argsort(samples), id_order(samples)
    while len(waiting):
        at = around(waiting[:_AT_A_TIME]) if around else waiting
        own, covariates = unit[:, at], cohort.covariates[:, at]
        first = _first_of_group(nearness_of(own.T @ own * count / len(unit) + covariates.T @ covariates), places[at])
        if first is not None:
            donors[at] = at[first]
        elif len(waiting) == count:
            return None
        waiting = waiting[~np.isin(waiting, at)]
    return donors


def _first_of_group(near: np.ndarray, places: np.ndarray) -> np.ndarray | None:
    """For each of some samples, the first by `places` of those that are linked to it; None if these are no donors."""
    if np.mean(near.max(axis=1) > _LINKED) < 0.25:
        return None
    from scipy.sparse.csgraph import connected_components

    group, by_id = connected_components(near > _LINKED)[1], np.argsort(places)
    first = by_id[np.unique(group[by_id], return_index=True)[1]][group]
    # Chance links in a tissue are hardly stronger than the next best, and a few clusters may be a factorial design.
    gaps = near.max(axis=1) - near.max(axis=1, where=first[:, None] != first, initial=0)
    clear = np.median(gaps[first != np.arange(len(near))]) > _GAP
    return first if clear and group.max() + 1 >= _FEWEST_DONORS else None


def between_donors(values: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """The rows that hardly vary within a donor: by under a quarter of what they do between any two samples."""
    within = np.nansum((values - values[:, donors]) ** 2, axis=1) / (len(donors) - len(set(donors)))
    return within <= np.ma.masked_invalid(values).var(axis=1).filled(0) / 2
