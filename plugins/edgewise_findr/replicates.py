"""Samples of one donor. An array of donors has, for each sample, the position of its donor's first by id."""

import numpy as np

from edgewise.kernels.heap import id_order
from edgewise.plugin import Inputs
from edgewise.plugin.expression import Cohort, nearness_of, normal_scores, skewness, stretches
from edgewise_findr.hidden_factors import evenly_spread, unit_residuals

_SAME_GENOME, _VARIANTS, _MOST_SAMPLES = 0.9, 300, 1500
_FEWEST_GENES, _MOST_GENES, _FEWEST_DONORS = 50, 1000, 8
_LINKED, _GAP = 4.0, 2.0  # In standard deviations of a sample's partial correlations.


def donors_by_genotype(calls: np.ndarray, samples: list[str]) -> np.ndarray:
    """From the concordance of two samples' centred genotypes where both have a call, which allows for errors."""
    calls, by_id = calls[:: len(calls) // _VARIANTS + 1], np.argsort(samples)
    called = (~np.isnan(calls)).astype(np.float32)
    centred = np.nan_to_num(calls - np.nansum(calls, axis=1, keepdims=True) / called.sum(axis=1)[:, None].clip(1))
    own = np.vstack([2 * centred / _SAME_GENOME, -(centred**2), -called], dtype=np.float32).T
    other = np.vstack([centred, called, centred**2], dtype=np.float32)[:, by_id]
    # The margin of 1 keeps a failed sample, with a few calls, from matching others by chance.
    same = np.vstack([own[part] @ other > 1 for part in stretches(len(own), len(own), 1 << 22)])
    return np.where(same.any(axis=1), by_id[same.argmax(axis=1)], np.arange(len(own)))


def donors_by_expression(inputs: Inputs, cohort: Cohort) -> np.ndarray | None:
    """From samples that are alike given all others, which no programme causes. Distinct genomes rule them out."""
    expression, genotypes, samples = inputs.matrix("expression"), inputs.matrix("genotypes"), cohort.samples
    calls, count = genotypes.dense(slice(None, None, genotypes.shape[1] // _VARIANTS + 1), samples), len(samples)
    if count > _MOST_SAMPLES or (len(calls) >= 40 and len(set(donors_by_genotype(calls, samples))) > 0.9 * count):
        return None
    scores = normal_scores(expression.dense(evenly_spread(id_order(expression.variables), _MOST_GENES), samples))
    unit = unit_residuals(np.nan_to_num(scores), cohort.covariates)
    if len(unit := unit[abs(skewness(unit)) < 1]) < _FEWEST_GENES:  # Rare genes would link cells by chance.
        return None
    near = nearness_of(unit.T @ unit * count / len(unit) + cohort.covariates.T @ cohort.covariates)
    if np.mean(near.max(axis=1) > _LINKED) < 0.25:
        return None
    from scipy.sparse.csgraph import connected_components

    group, by_id = connected_components(near > _LINKED)[1], np.argsort(samples)
    donors = by_id[np.unique(group[by_id], return_index=True)[1]][group]
    # Chance links in a tissue are hardly stronger than the next best, and a few clusters may be a factorial design.
    gaps = near.max(axis=1) - near.max(axis=1, where=donors[:, None] != donors, initial=0)
    return donors if np.median(gaps[donors != np.arange(count)]) > _GAP and group.max() + 1 >= _FEWEST_DONORS else None


def between_donors(values: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """The rows that hardly vary within a donor: by under a quarter of what they do between any two samples."""
    within = np.nansum((values - values[:, donors]) ** 2, axis=1) / (len(donors) - len(set(donors)))
    return within <= np.ma.masked_invalid(values).var(axis=1).filled(0) / 2
