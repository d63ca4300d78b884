"""The fitting methods against R's glmnet, arm, MASS, glm and qtl."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed
from numpy.testing import assert_allclose

import edgewise as ew
from edgewise.plugin import Context
from edgewise_epistasis.commands.removable import POWERS, PairTests, rescaled
from edgewise_epistasis.commands.training import Training
from edgewise_epistasis.model.fits.lasso_path import Path, Penalty
from edgewise_epistasis.model.fits.likelihood import normal_covariance
from edgewise_epistasis.model.fits.penalised import Fold, choose, cross_validate
from edgewise_epistasis.model.fits.shrinkage import student_t
from tests.plugins.epistasis.model.support import (
    as_products,
    edges_of,
    fit,
    problem_of,
    reference,
    response,
    sim,
    sim_response,
)
from tests.support import shared


@pytest.fixture(scope="module")
def design():
    return reference("design.tsv").to_numpy().T


def test_penalised_fits_match_glmnet(design):
    fits = reference("glmnet.tsv").groupby(["trait", "family", "alpha", "lambda", "penalty"])
    assert len(fits) == 36
    for (trait, family, alpha, strength, kind), expected in fits:
        problem = problem_of(sim_response(trait, family), design)
        factor = np.ones(44) if kind == "equal" else np.repeat([0, 44 / 28], [16, 28])
        path = Path(problem, Penalty.as_glmnet(problem.response, factor, alpha, 1.0), 1e-10)
        path.advance(strength)
        assert_allclose(path.coefficients, expected["beta"], atol=1e-7)


@pytest.mark.parametrize(("trait", "family"), [("qt", "gaussian"), ("cc", "binomial")])
def test_cross_validation_matches_cv_glmnet(design, trait, family):
    expected, y = reference("glmnet_cv.tsv").query("trait == @trait"), sim_response(trait, family).y
    folds = [
        Fold(
            problem_of(response(y[~held], family), design[:, ~held]),
            response(y[held], family),
            as_products(np.vstack([np.ones(100), design[:, held]])),
        )
        for held in np.arange(500) % 5 == np.arange(5)[:, None]
    ]
    trials = list(cross_validate(folds, lambda _: Penalty(np.ones(44), np.zeros(44)), expected["lambda"], Context()))
    assert_allclose([trial.loss for trial in trials], expected["cvm"], atol=1e-5)
    assert_allclose([trial.error for trial in trials], expected["cvsd"], atol=1e-5)
    for rule in ("min", "1se"):
        assert [choose(trials, rule).strength] == expected["lambda"][expected[f"is_{rule}"] == 1].tolist()


@pytest.mark.parametrize("from_null", [False, True])
def test_em_iwls_matches_bayesglm(design, from_null):
    rows = np.vstack([np.ones(500), design])
    fits = reference("bayesglm.tsv").groupby(["trait", "family", "link", "prior_df", "scale_main", "scale_int"])
    assert len(fits) == 15
    for (trait, family, link, df, main, product), expected in fits:
        y = sim_response(trait, family, link)
        # arm gives the intercept a prior too, so here it is a column and there are no covariates.
        problem = replace(problem_of(y, rows), fixed=rows[:0])
        scale = np.repeat([10, main, product], [1, 16, 28])
        found = student_t(problem, scale, np.repeat([1, df], [1, 44]), 1000, like_arm=not from_null)
        covariance = normal_covariance(y, rows, found.coefficients @ rows, found.precision, found.dispersion)
        assert_allclose(found.coefficients, expected["beta"], atol=2e-6)
        assert_allclose(
            np.sqrt(covariance.diagonal() / found.dispersion * expected["dispersion"]), expected["se"], 2e-6
        )


def one_pair(**options):
    with open_bed(shared("reference/epistasis/sim_full.bed")) as bed:
        calls = pd.DataFrame(bed.read(), bed.iid, bed.sid)[["s3", "s17"]]
    return fit(**sim(covariate=("age", "sex", "env"), **options) | {"genotypes": calls}, all=True)


def check_averages(run, trait, link, tolerance):
    means = reference("r_average_predictions.tsv").query("trait == @trait and link == @link")
    averages = ew.effects(run).set_index(["source_value", "target_value"])["mean"]
    keys = [tuple("" if np.isnan(g) else f"{g:g}" for g in pair) for pair in means[["s3", "s17"]].to_numpy()]
    expected = pd.Series(means["mean_prediction"].to_numpy(), pd.MultiIndex.from_tuples(keys))
    assert len(averages) == 15
    assert_allclose(averages, expected[averages.index], atol=tolerance)


@pytest.mark.parametrize(
    ("trait", "family", "link"), [("qt", "gaussian", "identity"), ("count", "poisson", "log"), ("pos", "gamma", "log")]
)
def test_codings_and_average_predictions_match_r(trait, family, link):
    fits = reference("r_codings.tsv").query("trait == @trait").groupby("coding")
    assert len(fits) == 3
    for coding, rows in fits:
        run = one_pair(trait=trait, family=family, coding=coding, fit="full")
        assert_allclose(run.table("coefficients")["estimate"], rows["beta"], atol=5e-6)
        assert_allclose(run.table("coefficients")["se"], rows["se"], rtol=1e-5)
        check_averages(run, trait, link, 1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_separated_fit_is_an_error_and_its_finite_part_matches_r(link):
    """One cell of `cc` holds only cases, so R's last coefficient is wherever it gave up."""
    options = {"trait": "cc", "link": link, "coding": "codominant"}
    with pytest.raises(ew.EdgewiseError, match="only cases"):
        one_pair(**options, fit="full")
    run = one_pair(**options, fit="student-t", prior_df=1e9, scale_main=1e4, scale_interaction=1e4)
    expected = reference("r_codings.tsv").query("link == @link and coding == 'codominant'")
    assert_allclose(run.table("coefficients")["estimate"][:-1], expected["beta"][:-1], atol=5e-6)
    assert_allclose(run.table("coefficients")["se"][:-1], expected["se"][:-1], rtol=1e-5)
    check_averages(run, "cc", link, 1e-6)


def test_box_cox_matches_mass():
    run = fit(**sim("sim_full.bed", trait="pos", covariates=None), fit="stepwise")
    training, expected = Training(ew.Workspace(None), run), reference("boxcox.tsv")
    tests = PairTests(training.setup, (2, 16), np.zeros(500))
    main, full, p = tests.profile(rescaled(tests.trait))
    assert_allclose(POWERS, expected["lambda"], atol=1e-12)
    assert_allclose(main, expected["loglik_main"], atol=1e-6)
    assert_allclose(full, expected["loglik_full"], atol=1e-6)
    assert_allclose(p, expected["p_interaction"], rtol=1e-7)
    row = ew.removable(run, pair="s3,s17").iloc[0]
    assert (row["power"], row["removable"], row["order_reverses"]) == (-0.05, True, False)
    plausible = expected["lambda"][expected["loglik_main"] > expected["loglik_main"].max() - 1.92]
    assert (row["power_low"], row["power_high"]) == (plausible.min(), plausible.max())


@pytest.mark.parametrize("max_pairs", [500, 20_000])
def test_penalised_lod_matches_stepwiseqtl(max_pairs):
    for row in reference("stepwiseqtl_hyper.tsv").itertuples():
        penalties = (row.pen_main, row.pen_heavy, row.pen_light)
        options = {"fit": "stepwise", "criterion": "lod", "lod_penalties": penalties, "max_pairs": max_pairs}
        run = fit(genotypes=shared("data/qtl/hyper.csv"), trait="bp", **options)
        facts = run.table("model").iloc[0]
        assert set(run.table("main_effects")["source"]) == set(row.markers.split(","))
        assert edges_of(run) == ({frozenset({"D6Mit15", "D15Mit206"})} if ":" in row.formula else set())
        assert facts["lod"] == pytest.approx(row.lod, abs=1e-6)
        assert -facts["criterion"] / (2 * np.log(10)) == pytest.approx(row.plod, abs=1e-6)
