"""How much more a column's z squared varies by chance than the model says: its robust over its usual variance.

A product gives most of its weight to the few samples with two rare genotypes, so outliers or a larger variance among
those pass for an interaction.
"""

import numpy as np

from edgewise_epistasis.model.fits.likelihood import solve
from edgewise_epistasis.model.fits.problem import GXE, GXG, MAIN, Problem, Products
from edgewise_epistasis.study.duplicates import design_effect

_CLEAR = 4.0  # by which a robust z squared exceeds the largest that chance gives
_RAISED, _UNEVEN, _HEAVY = 2.0, 3.5, 4.0  # in standard errors
_UNRELIABLE = 0.4  # the standard error of a ratio


def excess_variance(problem: Problem, is_cross: bool, owners: np.ndarray) -> np.ndarray:
    """It is 1 unless an exposure, one of the column's markers, heavy tails or overdispersion give cause for more.

    So do samples with the same `owners`, which have one genome, if their residuals are alike.
    """
    response, null, x, kind = problem.response, problem.null, problem.x, problem.kind
    squared, scores = np.square(x.values), np.multiply(*response.working(null.eta))
    # Clear effects are fitted first, or a real interaction would itself pass for uneven variance.
    margin = (x @ scores) ** 2 / (Products(squared, x.factors) @ scores**2).clip(1e-300) - problem.noise_level**2
    clear = np.argsort(-margin)[: min((margin > _CLEAR).sum(), problem.samples // 20)]
    weights, residual = response.working((solve(response, problem.rows(clear), eta=null.eta) or null).eta)
    pearson = np.mean(weights * residual**2).clip(1e-300)
    squares = weights * residual**2 / pearson

    def ratios(factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each product, the ratio and its standard error."""
        second = Products(squared, factors)
        total = (second @ weights).clip(1e-100)
        ratio = second @ (weights * squares) / total
        unevenness = Products(squared**2, factors) @ weights**2 / total**2 - 1 / problem.samples
        return ratio, np.sqrt((squares.var() * unevenness).clip(1e-12))

    ratio, error = ratios(x.factors)
    if is_cross:  # Where only the extreme animals were typed, a product varies among those alone.
        suspect = (kind == GXG) & (ratio > 1 + _RAISED * error)
    else:
        uneven = problem.any_of_term((kind == MAIN) & (ratio > 1 + _UNEVEN * error))[problem.term]
        heavy_tails = squares.var() > 2 + _HEAVY * np.sqrt(24 / problem.samples)  # That is the kurtosis less 1.
        suspect = np.append(uneven, False)[problem.parents].any(axis=1)
        suspect |= heavy_tails & (kind != MAIN) & (error > _UNRELIABLE)
    excess, exposed = np.where(suspect, ratio.clip(1), 1), kind == GXE
    ratio, error = ratios(x.factors[exposed] * [0, 1])  # the exposure alone, as row 0 is the intercept
    excess[exposed] = np.maximum(excess[exposed], np.where(ratio > 1 + _RAISED * error, ratio, 1))
    scores = weights * residual
    if (effect := design_effect(scores, owners)) > 1:  # A column that rests on the copied samples has more than that.
        together = Products(squared, x.factors) @ (scores * np.bincount(owners, scores)[owners])
        own = together / (Products(squared, x.factors) @ scores**2).clip(1e-300)
        excess[~exposed] *= np.maximum(own, effect)[~exposed]
    for row in np.unique(x.factors[exposed, 1]):
        excess[exposed & (x.factors[:, 1] == row)] *= design_effect(scores * x.values[row], owners)
    overdispersed = (
        response.family.name == "poisson" and 1 - 1 / pearson > _RAISED * squares.std() / len(squares) ** 0.5
    )
    return excess * pearson if overdispersed else excess
