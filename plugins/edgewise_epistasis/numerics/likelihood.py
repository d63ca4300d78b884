"""The tests of many designs' last columns for a trait that is not Gaussian."""

import math

import numpy as np

from edgewise_epistasis.numerics import fits as row
from edgewise_epistasis.numerics.cholesky import ALIASED, Solution, solve
from edgewise_epistasis.numerics.designs import Designs
from edgewise_epistasis.numerics.fits import RATIO, ROBUST, WALD
from edgewise_epistasis.numerics.glm import CONVERGED, DIVERGED, UNSETTLED, Estimates, Models
from edgewise_epistasis.numerics.least_squares import Problem, linear_tests
from edgewise_epistasis.study.null import Null

_NEAR = 20.0  # in deviance


def likelihood_tests(designs: Designs, null: Null, method: int, careful: bool, lods: bool) -> np.ndarray:
    """Rows by designs. If `careful`, separated coefficients get a prior."""
    count, size, tested, dispersed = len(designs.ends), designs.size, designs.tested, null.family.has_dispersion
    models = Models(designs, null.trait, null.predictor, null.family, keep_working=dispersed or method >= ROBUST)
    full, fits = models.fit(np.zeros((count, size))), np.zeros((row.EFFECTS + 2 * tested, count))
    found, ending, dispersion = _whitened(full), full.ending, np.ones(count)
    fits[row.STATISTIC], fits[row.DF] = (found.scores[0, -tested:] ** 2).sum(axis=0), full.kept[:, -tested:].sum(axis=1)
    fits[row.EFFECTS :: 2], fits[row.EFFECTS + 1 :: 2] = full.coefficients.T[-tested:], found.variances[-tested:]
    fits[row.SEPARATED], fits[row.DF_RESIDUAL] = (separated := (ending == DIVERGED) & (not dispersed)), np.inf
    near = (ending == CONVERGED) & (fits[row.STATISTIC] < _NEAR) & (null.family.link != "inverse")
    if dispersed or method >= ROBUST:  # At its estimate, the model is least squares on the working response.
        weights, scores, eta = models.working.swapaxes(0, 1).copy()
        own = linear_tests(Problem(designs, (scores + weights * eta)[:, None], weights), method, dispersed)[0]
        fits[:, ~separated], fits[row.NORMAL] = own[:, ~separated], 0
        if dispersed:
            free = np.where(np.isnan(own[row.STATISTIC]), np.nan, designs.about[0] - full.kept.sum(axis=1))
            dispersion = np.vecdot(scores, scores / weights.clip(1e-300)) / free
    if method == RATIO or lods or separated.any():  # The reduced model starts from where the full one points.
        start = np.einsum("jkm,km->mj", found.whitener[:-tested, :-tested], found.scores[0, :-tested])
        reduced = models.fit(np.where(near[:, None], start, 0))
        ratios = np.maximum(reduced.deviance - full.deviance, 0) / dispersion
        ending = np.maximum(ending, reduced.ending)
        fits[row.STATISTIC] = np.where(separated | (method == RATIO), ratios, fits[row.STATISTIC])
    if lods:
        bare = models.fit(np.zeros((count, len(designs.base)))).deviance
        for at, deviance in ((row.LOD_ADD, reduced.deviance), (row.LOD_FULL, full.deviance)):
            fits[at] = np.where(deviance > ALIASED * bare, (bare - deviance) / dispersion / math.log(100), np.nan)
    if not careful:
        fits[row.EFFECTS + 1 :: 2, separated] = fits[row.STATISTIC, separated & (method == WALD)] = np.nan
    elif separated.any():
        joint = designs.joint[separated] if len(designs.joint) else designs.joint
        models.designs = designs._replace(ends=designs.ends[separated], joint=joint, about=designs.about.copy())
        shrunk = models.fit(np.zeros((separated.sum(), size)), full.kept[separated])
        fits[row.EFFECTS :: 2, separated] = shrunk.coefficients.T[-tested:]
        fits[row.EFFECTS + 1 :: 2, separated] = _whitened(shrunk).variances[-tested:]
    fits[row.STATISTIC, ending == UNSETTLED] = np.nan
    return fits


def _whitened(estimates: Estimates) -> Solution:
    """The least squares problem whose solution the estimates are."""
    sums, beta = estimates.information, estimates.coefficients[:, None]
    sums[:, -1:] = beta @ (np.tril(sums[:, :-1]) + np.tril(sums[:, :-1], -1).swapaxes(1, 2))
    return solve(sums.transpose(1, 2, 0))
