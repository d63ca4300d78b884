"""Weighted least squares for many designs, and tests that hold when the variance is not what the family says."""

from typing import NamedTuple

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import pooled
from edgewise_epistasis.numerics import fits as row
from edgewise_epistasis.numerics.cholesky import ALIASED, Solution, aligned, solve
from edgewise_epistasis.numerics.designs import Designs, add_products, lay_out
from edgewise_epistasis.numerics.fits import ROBUST, ROBUST_SCORE
from edgewise_epistasis.study.null import looks_normal

_STRETCH = 256
_FEWEST_CARRIERS = 10


class Problem(NamedTuple):
    designs: Designs
    responses: np.ndarray
    """1 by traits by samples; or with weights, for each design one response that is multiplied by them."""
    weights: np.ndarray = np.zeros((0, 0))


def linear_tests(problem: Problem, method: int, dispersed: bool = True) -> np.ndarray:
    """The fits of each design's last columns, as traits by rows by designs."""
    designs, responses, weights = problem
    traits, models, tested = responses.shape[1], len(designs.ends), designs.tested
    sums, squares = np.empty((models, designs.size + traits, designs.size)), np.empty((traits, models))
    own_squares = responses**2 / (weights[:, None].clip(1e-300) if len(weights) else 1)
    _normal_equations(problem, designs.work_area(), own_squares, sums, squares)
    found, n = solve(sums.transpose(1, 2, 0)), designs.about[0]
    gains, free = found.scores**2, n - found.kept.sum(axis=0)
    fits = np.zeros((row.EFFECTS + 2 * tested, traits, models))
    rest, gain = squares - gains.sum(axis=1), gains[:, -tested:].sum(axis=1)
    bare = rest + gains[:, len(designs.base) :].sum(axis=1)
    for at, deviance in ((row.LOD_ADD, rest + gain), (row.LOD_FULL, rest)):
        fits[at] = np.where(deviance > ALIASED * bare, n / 2 * np.log10(bare / deviance), np.nan)
    dispersions = np.where((free > 0) & (rest > ALIASED * n), rest / free, np.nan) if dispersed else np.ones_like(rest)
    fits[row.DF], fits[row.DF_RESIDUAL] = found.kept[-tested:].sum(axis=0), free
    fits[row.STATISTIC] = gain / dispersions
    fits[row.EFFECTS :: 2] = found.coefficients[:, -tested:].swapaxes(0, 1)
    fits[row.EFFECTS + 1 :: 2] = found.variances[-tested:, None] * dispersions
    if method >= ROBUST:
        undefined = np.isnan(fits)
        _make_robust(problem, found, dispersions, method == ROBUST_SCORE, fits)
        fits[undefined] = np.nan
    return fits.swapaxes(0, 1)


def _make_robust(problem: Problem, fit: Solution, dispersions: np.ndarray, restricted: bool, fits: np.ndarray) -> None:
    """Give the coefficients their HC3 variances, and the test a chi-square and the fewest df of its parts.

    The Wald statistic is a sum of squared t values. Each has only as many df as samples carry it (Satterthwaite), and
    is turned into a normal score with those, or a handful of rare homozygotes would give a false tiny p.
    If `restricted`, the statistic takes its variance from the residuals without the last columns (a score test), so
    that a few outliers cannot make it large.
    """
    designs, responses, weights = problem
    (traits, samples), (size, models), tested = responses.shape[1:], fit.kept.shape, designs.tested
    # Each row combines the columns: into a whitened one or, from an even row on, into a response's fitted values.
    recipes = np.zeros((models, size + size % 2 + traits + traits % 2, size + 3))
    recipes[:, :size, :size] = fit.whitener.T
    recipes[:, size + size % 2 :][:, :traits, :size] = fit.coefficients.transpose(2, 0, 1)
    held = models if restricted or tested > 1 else 1  # Of one column, the sum of fourth powers is all that is needed.
    lines, meat = pooled((held, tested + restricted, samples)), np.zeros((models, traits, tested, tested))
    work, fourths = (designs.work_area(), aligned(recipes.shape[1] + 1, _STRETCH)), np.zeros(models)
    _add_meat(problem, work, recipes, dispersions.T.copy(), (lines, meat, fourths))
    lines = lines * np.sqrt(weights[:held, None]) if len(weights) else lines
    bread, scores = fit.whitener[-tested:, -tested:].T, fit.scores[:, -tested:].transpose(2, 0, 1)
    fits[row.EFFECTS + 1 :: 2], columns = np.einsum("mkj,mrkl,mlj->jrm", bread, meat, bread), lines[:, None, :tested]
    if restricted:
        meat = columns * (lines[:, -1:] + scores @ columns[:, 0])[:, :, None] ** 2 @ columns.swapaxes(2, 3)
    parts = solve(np.concatenate([meat, scores[:, :, None]], axis=2).reshape(-1, tested + 1, tested).transpose(1, 2, 0))
    squares, kept = (one.T.reshape(scores.shape) for one in (parts.scores[0] ** 2, parts.kept))
    carriers = 1 / fourths[:, None, None]
    if tested > 1:  # Each t value is that of a column made independent of the earlier ones.
        columns = (parts.whitener.T.reshape(meat.shape) @ columns) ** 2
        carriers = columns.sum(axis=3) ** 2 / np.vecdot(columns, columns)
    df = np.fmax(carriers - 1, 1)
    fits[row.CARRIERS], fits[row.DF_RESIDUAL] = np.where(kept, df, np.inf).min(axis=2).T, np.inf
    if restricted:
        fits[row.NORMAL] = (fits[row.CARRIERS] >= _FEWEST_CARRIERS) & looks_normal(lines[:, -1], designs.about[0])
    else:
        squares = np.maximum(df - kept.cumsum(axis=2) + 0.5, 0.5) * np.log1p(squares / df)
    fits[row.STATISTIC] = squares.sum(axis=2).T


@kernel(fast=True)
def _normal_equations(problem: Problem, x: np.ndarray, squares: np.ndarray, sums: np.ndarray, rest: np.ndarray) -> None:
    designs, responses, weights = problem
    for model in range(len(sums)):
        lay_out(designs, model, x)
        add_products(x, weights[model] if len(weights) else x[0], responses[model % len(responses)], sums[model])
        own = model % len(squares)
        for trait in range(len(rest)):
            total = 0.0
            for s in range(x.shape[1]):
                total += x[0, s] * squares[own, trait, s]
            rest[trait, model] = total


@kernel(fast=True)
def _add_meat(problem: Problem, work: tuple, recipes: np.ndarray, dispersions: np.ndarray, found: tuple) -> None:
    """Sum the last whitened columns' products times the square of each residual over 1 less its leverage.

    `out` gets those columns and, if it has a further row, the first trait's residuals; `fourths` their fourth powers.
    """
    (designs, responses, weights), (x, lines), (out, meat, fourths) = problem, work, found
    (size, count), tested, scale = x.shape, meat.shape[2], lines[-1]
    for model in range(len(meat)):
        lay_out(designs, model, x)
        w, y, r = weights[model] if len(weights) else x[0], responses[model % len(responses)], recipes[model]
        for begin in range(0, count, _STRETCH):
            start, stretch = np.uint64(begin), range(np.uint64(min(_STRETCH, count - begin)))
            for k in range(0, len(r), 2):  # Two rows by four columns at a time, to spare loads and stores.
                for j in range(0, min(k + 2, size), 4):
                    j1, j2, j3 = min(j + 1, size - 1), min(j + 2, size - 1), min(j + 3, size - 1)
                    a0, a1, a2, a3 = r[k, j], r[k, j + 1], r[k, j + 2], r[k, j + 3]
                    b0, b1, b2, b3 = r[k + 1, j], r[k + 1, j + 1], r[k + 1, j + 2], r[k + 1, j + 3]
                    for s in stretch:
                        x0, x1, x2, x3 = x[j, start + s], x[j1, start + s], x[j2, start + s], x[j3, start + s]
                        a, b = (lines[k, s], lines[k + 1, s]) if j else (0.0, 0.0)
                        lines[k, s] = a + a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3
                        lines[k + 1, s] = b + b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3
                for s in stretch if k < size else range(np.uint64(0)):
                    a, b = lines[k, s], lines[k + 1, s]
                    scale[s] = (scale[s] if k else 0.0) + a * a + b * b
            for s in stretch:
                rest = 1 - scale[s] * w[start + s]
                scale[s] = x[0, start + s] / rest if rest > 1e-6 else 0.0
            for k in range(tested):
                own, total = out[model % len(out), k], 0.0
                for s in stretch:
                    own[start + s] = value = lines[size - tested + k, s] * x[0, start + s]
                    total += (w[start + s] * value * value) ** 2
                fourths[model] += total
                for j in range(k + 1):
                    for trait in range(len(y)):
                        fitted, usual, total = size + size % 2 + trait, dispersions[model, trait], 0.0
                        for s in stretch:
                            weight, product = w[start + s], lines[size - tested + k, s] * lines[size - tested + j, s]
                            error = (y[trait, start + s] - weight * lines[fitted, s]) * scale[s]
                            total += product * (error * error if scale[s] else usual * weight)
                        meat[model, trait, j, k] = meat[model, trait, k, j] = meat[model, trait, k, j] + total
            for s in stretch if out.shape[1] > tested else range(np.uint64(0)):
                weight = w[start + s]
                out[model, tested, start + s] = y[0, start + s] / weight - lines[size + size % 2, s] if weight else 0.0
