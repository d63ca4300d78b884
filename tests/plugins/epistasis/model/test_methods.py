"""The parts that no reference file covers, against direct calculations."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import ElasticNet, Ridge

from edgewise_epistasis.commands.predict import accuracy
from edgewise_epistasis.model.fits.lasso_path import Path, Penalty
from edgewise_epistasis.model.fits.likelihood import LeastSquares, solve
from edgewise_epistasis.model.fits.shrinkage import laplace, student_t
from edgewise_epistasis.model.fits.stepwise import Criterion, Search
from edgewise_epistasis.model.parameters import ModelParameters
from tests.plugins.epistasis.model.support import problem_of, response


def three_markers(seed, family):
    random = np.random.default_rng(seed)
    mains, pairs = random.binomial(2, 0.5, (3, 300)) - 1.0, list(combinations(range(3), 2))
    x = np.vstack([mains, [mains[one] * mains[other] for one, other in pairs]])
    eta = 0.5 * x[0] + 0.8 * x[5]
    y = eta + random.normal(size=300) if family == "gaussian" else eta + random.logistic(size=300) > 0
    return problem_of(response(y, family), x, [(-1, -1)] * 3 + pairs)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(("name", "needed"), [("aic", 0), ("bic", 1), ("bic", 2), ("mbic", 0)])
def test_stepwise_finds_the_best_of_all_models(family, name, needed):
    problem = three_markers(needed, family)
    cost = {"aic": 2, "bic": np.log(300), "mbic": np.log(300) + 2 * np.log(6 / 2.2 - 1)}[name]
    values = {}
    for model in (model for size in range(7) for model in combinations(range(6), size)):
        if all(len(set(problem.parents[one]) & set(model)) >= needed for one in model if one > 2):
            kind = sm.OLS if family == "gaussian" else sm.Logit
            fitted = kind(problem.response.y, problem.rows(list(model)).T).fit(disp=0)
            values[model] = -2 * fitted.llf + cost * len(model)
    options = ModelParameters(fit="stepwise", criterion=name, heredity=("none", "weak", "strong")[needed])
    found, best = Search(problem, options, Criterion(problem, options)).fit(), min(values, key=values.get)
    assert tuple(np.flatnonzero(found.selected)) == best
    assert found.facts["criterion"] == pytest.approx(values[best] - values[()], abs=1e-6)


def test_ridge_on_all_indicators_has_park_and_hasties_df():
    problem = three_markers(0, "binomial")
    rows = np.vstack([problem.fixed, [problem.x[:][0] == value for value in (-1, 0, 1, 2)]])
    ridge = np.array([0, 2.0, 2, 2, 2])
    found = solve(problem.response, rows, ridge)
    mean = 1 / (1 + np.exp(-found.coefficients @ rows))
    information = rows * mean * (1 - mean) @ rows.T
    assert_allclose(rows @ (problem.response.y - mean), ridge * found.coefficients, atol=1e-8)
    assert found.df == pytest.approx(np.trace(np.linalg.solve(information + np.diag(ridge), information)))
    assert found.coefficients[-1] == 0


def test_separation_has_no_solution_and_an_aliased_column_has_no_coefficient():
    x = np.vstack([np.ones(40), np.arange(40) < 5, np.arange(40) >= 5])
    assert solve(response((np.arange(40) < 5) | (np.arange(40) % 2 == 0), "binomial"), x[:2]) is None
    assert solve(response(np.arange(40)), x).estimable.tolist() == [True, True, False]


@pytest.mark.parametrize("columns", [20, 90])
def test_both_routes_to_the_normal_posterior_give_the_textbook_one(columns):
    random = np.random.default_rng(columns)
    rows, weights, z = random.normal(size=(columns, 30)), random.uniform(0.1, 1, 30), random.normal(size=30)
    variance = np.append([np.inf, np.inf], random.uniform(0.01, 2, columns - 2))
    covariance = np.linalg.inv(rows * weights @ rows.T / 1.7 + np.diag(1 / variance))
    squares = LeastSquares(rows[:2], rows[2:], weights)
    effects, shrinkage = squares.ridge(z, 1.7 / variance[2:], with_shrinkage=True)
    assert_allclose([*squares.covariates(z, effects), *effects], covariance @ rows @ (weights * z) / 1.7, atol=1e-10)
    assert_allclose(shrinkage * variance[2:], covariance.diagonal()[2:], rtol=1e-8)


@pytest.mark.parametrize(("family", "link"), [("gaussian", None), ("binomial", "logit"), ("binomial", "probit")])
def test_the_laplace_fit_is_the_posterior_mode(family, link):
    base = three_markers(4, family)
    problem = problem_of(response(base.response.y, family, link), base.x[:])
    found, rows = laplace(problem, np.full(6, 1 / 9), 100), problem.rows(slice(None))
    law = sm.families.Binomial(getattr(sm.families.links, link.title())()) if link else sm.families.Gaussian()
    score = sm.GLM(problem.response.y, rows.T, law).score(found.coefficients, scale=found.dispersion)
    effects, active = found.coefficients[1:], found.coefficients[1:] != 0
    assert 0 < active.sum() < 6 and (abs(score[1:][~active]) <= 9).all()
    assert_allclose([score[0], *score[1:][active]], [0, *(9 * np.sign(effects[active]))], atol=1e-4)


@pytest.mark.parametrize(("columns", "share"), [(30, 1.0), (150, 1.0), (150, 0.3), (30, 0.0), (150, 0.0)])
def test_penalised_fits_of_correlated_columns_match_scikit_learn(columns, share):
    random = np.random.default_rng(columns)
    x = np.cumsum(random.normal(size=(columns, 80)), axis=0) / np.sqrt(np.arange(1, columns + 1))[:, None] + 3
    y = x[3] - x[20] + random.normal(size=80)
    path = Path(problem_of(response(y), x), Penalty(np.full(columns, share), np.full(columns, 1 - share)), 1e-10)
    path.advance(0.03)
    peer = ElasticNet(0.03, l1_ratio=share, tol=1e-13, max_iter=10**6) if share else Ridge(0.03 * 80)
    peer.fit(x.T, y)
    assert_allclose(path.coefficients, [peer.intercept_, *peer.coef_], atol=1e-6)


@pytest.mark.parametrize(
    ("family", "link", "law"),
    [
        ("binomial", "cloglog", sm.families.Binomial(sm.families.links.CLogLog())),
        ("poisson", "log", sm.families.Poisson()),
        ("gamma", "log", sm.families.Gamma(sm.families.links.Log())),
        ("gamma", "inverse", sm.families.Gamma()),
    ],
)
@pytest.mark.filterwarnings("ignore:The InversePower link")
def test_a_lasso_with_covariates_meets_the_conditions_of_an_optimum(family, link, law):
    random, x = np.random.default_rng(9), three_markers(9, "gaussian").x[:]
    fixed, mean = np.vstack([np.ones(300), random.normal(50, 5, 300)]), np.exp(0.6 * x[0] + 0.6 * x[5])
    y = {"binomial": random.poisson(mean) > 0, "poisson": random.poisson(mean), "gamma": random.gamma(4, mean / 4)}
    problem = problem_of(response(y[family], family, link), x, fixed=fixed)
    path = Path(problem, Penalty(np.ones(6), np.zeros(6)), 1e-9)
    path.advance(0.05)
    score = sm.GLM(problem.response.y, problem.rows(slice(None)).T, law).score(path.coefficients, scale=1) / 300
    active = path.effects != 0
    assert 0 < active.sum() < 6 and (abs(score[2:][~active]) <= 0.05).all()
    assert_allclose([*score[:2], *score[2:][active]], [0, 0, *(0.05 * np.sign(path.effects[active]))], atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_accuracy_matches_scikit_learn(family):
    problem = three_markers(1, family)
    y, eta = problem.response.y, problem.x[:][0] + problem.x[:][5]  # with ties
    found, mean = accuracy(problem.response.family, y, eta), 1 / (1 + np.exp(-eta))
    if family == "binomial":
        expected = {"AUC": metrics.roc_auc_score(y, eta), "Brier score": metrics.brier_score_loss(y, mean)}
    else:
        expected = {"R2": metrics.r2_score(y, eta), "root mean squared error": metrics.root_mean_squared_error(y, eta)}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_group_prior_is_a_shared_random_effect():
    problem = three_markers(5, "binomial")
    rows, group, ridge = problem.rows(slice(None)), np.array([[0, 1.0, -1, 1, 0, 0, 0]]), [0, *[100] * 6]
    found = student_t(replace(problem, groups=group.T[1:]), np.full(6, 0.1), np.inf, 1000).coefficients
    ridge = np.append(ridge, problem.response.y.var())  # The group's mean is worth one sample.
    apart = solve(problem.response, np.vstack([rows, group @ rows]), ridge).coefficients
    assert_allclose(found, apart[:-1] + apart[-1] * group[0], atol=1e-5)
