"""Spike and slab against every model enumerated, and the diagnostics against theory."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, special, stats

from edgewise.plugin import Context, EdgewiseError
from edgewise_epistasis.model.fits.spike_slab import diagnose, fit_spike_slab
from edgewise_epistasis.model.parameters import ModelParameters
from tests.plugins.epistasis.model.support import problem_of, response


def sampled(problem, prior, slab, chains, sweeps, needed=0):
    heredity = ("none", "weak", "strong")[needed]
    options = ModelParameters.model_construct(chains=chains, max_iterations=sweeps, heredity=heredity)
    return fit_spike_slab(problem, prior, slab, options, Context(1))


def ten_terms():
    """Four markers, two of them nearly the same, their six products, and a covariate."""
    random = np.random.default_rng(3)
    mains = random.binomial(2, 0.4, (4, 120)) - 1.0
    mains[1] = np.where(random.random(120) < 0.9, mains[0], mains[1])
    pairs = list(combinations(range(4), 2))
    x = np.vstack([mains, [mains[one] * mains[other] for one, other in pairs]])
    fixed = np.vstack([np.ones(120), random.normal(size=120)])
    y = 3 + fixed[1] + 0.4 * x[0] + 0.55 * x[9] + random.normal(size=120)
    return problem_of(response(y), x, [(-1, -1)] * 4 + pairs, fixed)


def enumerated(problem, prior, slab, needed):
    """Inclusion probabilities and posterior means, with the variance integrated over a fine grid."""
    rest = np.linalg.svd(problem.fixed)[2][len(problem.fixed) :]
    x, y, variances = problem.x[:] @ rest.T, rest @ problem.response.y, np.geomspace(0.3, 4, 200)[:, None]
    models, weights, means = [], [], []
    for model in map(np.array, product([False, True], repeat=10)):
        allowed = (problem.parents[:, 0] < 0) | (model[problem.parents].sum(axis=1) >= needed)
        if (model & ~allowed).any():
            continue
        left, sizes, right = np.linalg.svd(slab * x[model], full_matrices=False)
        along, total = right @ y, variances + sizes**2
        misfit = (np.log(total) + along**2 / total).sum(axis=1) + (len(y) - len(sizes)) * np.log(variances[:, 0])
        log_density = -(misfit + (y @ y - along @ along) / variances[:, 0]) / 2
        mean = np.zeros(10)
        mean[model] = slab * left @ (special.softmax(log_density) @ (sizes * along / total))
        models.append(model)
        means.append(mean)
        weights.append(special.logsumexp(log_density) + np.log(np.where(model, prior, 1 - prior)[allowed]).sum())
    return special.softmax(weights) @ models, special.softmax(weights) @ means


@pytest.mark.parametrize("needed", [0, 1, 2])
def test_agrees_with_enumeration_of_all_models(needed):
    problem, prior = ten_terms(), np.repeat([0.3, 0.15], [4, 6])
    inclusion, means = enumerated(problem, prior, 0.5, needed)
    assert ((inclusion > 0.2) & (inclusion < 0.8)).sum() >= 2
    found = sampled(problem, prior, np.full(10, 0.5), needed=needed, chains=16, sweeps=1500)
    assert_allclose(found.inclusion, inclusion, atol=0.02)
    assert_allclose(found.coefficients[2:], means, atol=0.012)


def test_probit_agrees_with_quadrature():
    random = np.random.default_rng(1)
    x = random.binomial(2, 0.4, (2, 150)) - 0.5
    y = 0.35 * x[0] - 0.5 + random.normal(size=150) > 0
    grid = np.linspace(-1.5, 1.5, 49)
    intercept, *slopes = np.meshgrid(grid, grid, grid, indexing="ij")
    cells, counts = np.unique(np.vstack([x, 2 * y - 1]), axis=1, return_counts=True)
    eta = intercept[..., None] + np.stack(slopes, axis=-1) @ cells[:2]
    prior = 0.4 * stats.norm.pdf(grid, 0, 0.4) * (grid[1] - grid[0])
    mass = np.exp(special.log_ndtr(cells[2] * eta) @ counts)
    spike, either = 0.6 * (grid == 0), prior + 0.6 * (grid == 0)
    total = either @ mass.sum(axis=0) @ either
    expected = [1 - spike @ mass.sum(axis=0) @ either / total, 1 - either @ mass.sum(axis=0) @ spike / total]
    problem = problem_of(response(y, "binomial", "probit"), x)
    found = sampled(problem, np.full(2, 0.4), np.full(2, 0.4), chains=8, sweeps=2000)
    assert_allclose(found.inclusion, expected, atol=0.025)


def test_chains_that_are_too_short_are_an_error():
    with pytest.raises(EdgewiseError, match=r"R-hat .* did not converge"):
        sampled(ten_terms(), np.full(10, 0.2), np.full(10, 0.5), chains=2, sweeps=20)


def test_diagnostics_follow_theory():
    noise = np.random.default_rng(0).normal(size=(4, 20_000, 1))
    chains = signal.lfilter([1], [1, -0.8], noise, axis=1)
    assert diagnose(chains)[1][0] == pytest.approx(80_000 * 0.2 / 1.8, rel=0.1)
    assert diagnose(chains)[0][0] == pytest.approx(1, abs=0.005)
    apart = noise + np.array([1, 1, -1, -1])[:, None, None]
    assert diagnose(apart)[0][0] == pytest.approx(np.sqrt(1 + 8 / 7), rel=0.01)
