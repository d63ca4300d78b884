"""check-model, removable, effects and predict."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from bed_reader import to_bed
from numpy.testing import assert_allclose
from scipy.stats import chi2
from sklearn.metrics import roc_auc_score

import edgewise as ew
from edgewise import EdgewiseError
from edgewise_epistasis.commands.training import Training
from edgewise_epistasis.model.knowledge import without_samples
from tests.plugins.epistasis.cohorts import FAMILIES, write_bed
from tests.plugins.epistasis.model.support import cohort, edges_of, fit


def checks(run, **options):
    return ew.check_model(run, **options).set_index("statistic")


@pytest.fixture(scope="module")
def logistic():
    """Two markers fitted with no penalty, and statsmodels' fit of the same."""
    genotypes, g, random = cohort(samples=600, markers=2)
    about = pd.DataFrame({"age": random.normal(50, 8, 600), "site": random.choice(["a", "b"], 600)}, g.index)
    traits = (g.m0 * g.m1 + 0.05 * (about.age - 50) + random.logistic(size=600) > 0).astype(int).to_frame("y")
    data = {"genotypes": genotypes, "covariates": about, "traits": traits}
    frame = pd.concat(data.values(), axis=1)
    fits = [sm.formula.glm(f"y ~ age + site + m0 {op} m1", frame, family=sm.families.Binomial()).fit() for op in "*+"]
    return fit(**data, fit="full", coding="additive", all=True), data, frame, fits


@pytest.mark.parametrize("scan_as", [None, "candidates", "prior"])
def test_noise_has_an_auc_of_a_half_although_the_screen_fits_it(scan_as):
    genotypes, _, random = cohort(samples=400, markers=80)
    data = {"genotypes": genotypes, "traits": pd.DataFrame({"y": random.integers(2, size=400)}, genotypes.index)}
    scan = {scan_as: ew.filter(ew.score("epistasis", **data), min_score=2)} if scan_as else {}
    run = fit(**data, **scan, fit="full", coding="additive", max_pairs=15, max_markers=1)
    assert ew.predict(run, **data, table="accuracy").set_index("statistic")["value"]["AUC"] > 0.75
    assert checks(run, only="cross-validation")["value"]["AUC"] == pytest.approx(0.5, abs=0.07)


def test_a_scans_shuffles_do_not_change_the_folds():
    genotypes, g, random = cohort(markers=4)
    traits = pd.DataFrame({"y": g.m0 * g.m1 + random.normal(size=400), "site": np.arange(400) % 2})
    data = {"genotypes": genotypes, "traits": traits, "trait": "y"}
    plain, shuffled = (
        checks(fit(**data, candidates=ew.score("epistasis", **data, **more), fit="stepwise"), only="cross-validation")
        for more in ({}, {"permutations": 3, "strata": "site"})
    )
    pd.testing.assert_frame_equal(plain, shuffled)


def test_a_scan_of_other_samples_is_not_made_again():
    genotypes, g, random = cohort(markers=3)
    scan = ew.score("epistasis", genotypes=genotypes, traits=(g.m0 + random.normal(size=400)).to_frame("y"))
    assert without_samples(scan, {"stranger"}, 1) is scan
    assert without_samples(scan, {"stranger", "id7"}, 1).to_pandas()["n"].tolist() == [399] * 3


def test_stored_clumps_and_genes_are_made_again_for_each_fold(workspace):
    genotypes, g, random = cohort(markers=4)
    data = {"genotypes": genotypes, "traits": (g.m0 * g.m1 + random.normal(size=400)).to_frame("y")}
    genes = pd.DataFrame({"marker": genotypes.columns, "gene": list("ABCD")})
    workspace.clump(workspace.score("epistasis", **data), name="loci")
    workspace.roll_up("loci", genes=genes, name="genes")
    assert without_samples(workspace["genes"], {"id7"}, 1).to_pandas()["n"].tolist() == [399]
    run = workspace.score("epistasis-model", **data, candidates="loci", prior="genes", genes=genes)
    assert edges_of(run) == {frozenset({"m0", "m1"})}


def test_the_default_fit_has_an_auc_of_a_half_on_noise():
    genotypes, _, random = cohort(samples=300, markers=20, seed=1)
    run = fit(
        genotypes=genotypes, traits=pd.DataFrame({"y": random.integers(2, size=300)}, genotypes.index), max_pairs=20
    )
    assert len(run) == 0
    assert checks(run, only="cross-validation", folds=3)["value"]["AUC"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
def test_dic_has_the_likelihoods_constants(family):
    genotypes, g, random = cohort(markers=2)
    mean = np.exp(1 + 0.2 * g.m0)
    y = random.poisson(mean) if family == "poisson" else random.gamma(30, mean / 30)
    run = fit(genotypes=genotypes, traits=pd.DataFrame({"y": y}, g.index), family=family, fit="full", coding="additive")
    peer = sm.GLM(y, sm.add_constant(g.assign(product=g.m0 * g.m1)), FAMILIES[family]).fit()
    assert checks(run, only="dic")["value"]["DIC"] == pytest.approx(peer.aic + 2 * (family != "poisson"), abs=1.5)


def test_folds_keep_families_together_and_share_out_the_cases(tmp_path):
    genotypes, _, random = cohort(markers=3)
    families, y = random.integers(40, size=400), 1 + (random.random(400) < 0.2)
    for labels in (families, np.arange(400)):
        bed = write_bed(tmp_path / "x.bed", genotypes * 1.0, [1, 2, 3], [1, 1, 1], fid=labels, pheno=y)
        setup = Training(ew.Workspace(None), fit(genotypes=bed, fit="stepwise")).setup
        splits = setup.folds(setup.everyone, 5, 0)
        assert sorted(np.concatenate([test for _, test in splits])) == list(range(400))
        for train, test in splits:
            assert len(train) + len(test) == 400 and not set(labels[train]) & set(labels[test])
            assert abs(len(test) - 80) <= 8 and abs((y[test] == 2).sum() - (y == 2).sum() / 5) <= 3


def test_with_flat_priors_dic_is_aic_and_a_true_interaction_helps(logistic):
    run, _, _, (whole, plain) = logistic
    found = checks(run)
    assert_allclose(found.loc["DIC", ["value", "without_interactions"]].tolist(), [whole.aic, plain.aic], atol=0.8)
    assert found["value"]["effective parameters"] == pytest.approx(6, abs=0.4)
    assert found["value"]["AUC"] > found["without_interactions"]["AUC"] + 0.02
    assert found["without_interactions"]["two-locus cell means"] < 0.02 < found["value"]["two-locus cell means"]


@pytest.mark.parametrize("method", ["stepwise", "spike-slab"])
def test_posterior_predictive_checks_see_skew_and_unequal_variance(method):
    genotypes, g, random = cohort(markers=3)
    exposures = pd.DataFrame({"smoke": random.integers(2, size=400)}, g.index)
    noises = [random.normal(size=400), random.exponential(size=400) * (1 + exposures["smoke"])]
    sound, misfit = (
        checks(
            fit(genotypes=genotypes, traits=(g.m0 + noise).to_frame("y"), exposures=exposures, fit=method),
            only="posterior-predictive",
        )["value"]
        for noise in noises
    )
    assert sound.between(0.02, 0.98).all()
    assert misfit[["skewness", "variance against smoke"]].max() < 0.01


def test_effects_have_the_delta_methods_intervals(logistic):
    run, _, frame, (whole, _) = logistic

    def mean(coefficients, m0, m1):
        rows = np.column_stack([np.ones(600), frame.site == "b", frame.age, np.tile([m0, m1, m0 * m1], (600, 1))])
        return whole.model.predict(coefficients, rows).mean()

    gradient = sm.tools.numdiff.approx_fprime(
        whole.params.to_numpy(), lambda b: mean(b, 2, 1) - mean(b, 0, 0), centered=True
    )
    reach = 1.644854 * np.sqrt(gradient @ whole.cov_params() @ gradient)
    row = ew.effects(run, confidence=0.9).set_index(["source_value", "target_value"]).loc[("2", "1")]
    assert row["mean"] == pytest.approx(mean(whole.params, 2, 1))
    assert row["from_overall"] == pytest.approx(row["mean"] - frame.y.mean())
    assert row["from_first_high"] - row["from_first"] == pytest.approx(reach, rel=1e-4)
    assert row["samples"] == ((frame.m0 == 2) & (frame.m1 == 1)).sum()


def test_effects_flag_a_combination_that_no_sample_has():
    genotypes, g, random = cohort(markers=2)
    genotypes.loc[genotypes.m0 == 2, "m1"] %= 2
    run = fit(genotypes=genotypes, traits=(g.m0 + random.normal(size=400)).to_frame("y"), fit="spike-slab")
    table = ew.effects(run, pair="m0,m1")
    assert table[table["note"] != ""][["source_value", "target_value"]].to_numpy().tolist() == [["2", "2"]]
    assert (table["mean_low"] < table["mean"]).all() and (table["mean"] < table["mean_high"]).all()


def test_another_link_removes_what_it_should(logistic):
    run, _, frame, _ = logistic
    probit = sm.families.Binomial(sm.families.links.Probit())
    whole, plain = (sm.formula.glm(f"y ~ age + site + m0 {op} m1", frame, family=probit).fit() for op in "*+")
    row = ew.removable(run).set_index("scale").loc["probit"]
    assert row["pvalue"] == pytest.approx(chi2.sf(plain.deviance - whole.deviance, 1), rel=1e-5)
    assert row["order_reverses"] and not row["removable"]
    genotypes, g, random = cohort(markers=2)
    traits = pd.DataFrame({"y": random.poisson(2 + 8 * genotypes.m0 + 8 * genotypes.m1)}, g.index)
    counts = ew.removable(fit(genotypes=genotypes, traits=traits, family="poisson", fit="full"))
    assert counts.set_index("scale")["removable"].to_dict() == {"square root": False, "identity": True}


def test_a_trait_with_negative_values_is_rescaled_by_yeo_and_johnson():
    genotypes, g, random = cohort(markers=2)
    traits = (np.exp(0.4 * (g.m0 + g.m1 + 0.7 * random.normal(size=400))) - 1).to_frame("y")
    row = ew.removable(fit(genotypes=genotypes, traits=traits, fit="full"), pair="m0,m1").iloc[0]
    assert (row["scale"], row["removable"]) == ("Yeo-Johnson", True) and row["power_high"] < 1


def test_predictions_and_their_accuracy(logistic):
    run, data, frame, fits = logistic
    found = ew.predict(run, **data | {"covariates": data["covariates"].iloc[::-1]})
    for name, fitted in zip(("prediction", "without_interactions"), fits, strict=True):
        assert_allclose(found[name], fitted.fittedvalues, atol=1e-8)
    figures = ew.predict(run, **data, table="accuracy").set_index("statistic")
    assert figures["without_interactions"]["AUC"] == pytest.approx(roc_auc_score(frame.y, fits[1].fittedvalues))
    assert figures["value"]["Brier score"] == pytest.approx((fits[0].resid_response ** 2).mean())
    assert_allclose(figures["value"][["calibration intercept", "calibration slope"]], [0, 1], atol=1e-7)
    tenths = ew.predict(run, **data, table="calibration").query("model == 'prediction'")
    assert tenths["observed"].iloc[-1] == frame.y[fits[0].fittedvalues.nlargest(60).index].mean()
    carriers = ew.predict(run, **data, table="carriers")
    assert_allclose(carriers["observed"], frame.groupby(["m0", "m1"]).y.mean())
    rare = ew.predict(run, **data, prevalence=0.01)["prediction"]
    odds = found["prediction"] / (1 - found["prediction"]) * (0.01 / 0.99) / (frame.y.mean() / (1 - frame.y.mean()))
    assert_allclose(rare, odds / (1 + odds))
    one = ew.predict(run, genotypes=data["genotypes"].iloc[:1], covariates=data["covariates"])
    assert one["prediction"][0] == pytest.approx(found["prediction"][0])


def test_what_new_samples_lack_is_named(logistic):
    run, data, _, _ = logistic
    genotypes, about = data["genotypes"], data["covariates"]
    mistakes = {
        "needs the covariate": {"covariates": None},
        "but not c": {"covariates": about.assign(site="c")},
        "lacks 1 of the model's 2 markers: m1": {"genotypes": genotypes[["m0"]]},
        "mirror": {"genotypes": genotypes.assign(m1=2 - genotypes.m1)},
        "needs the new samples' trait": {"traits": None, "table": "accuracy"},
    }
    for message, change in mistakes.items():
        with pytest.raises(EdgewiseError, match=message):
            ew.predict(run, **data | change)
    absent = ew.predict(run, **data | {"genotypes": genotypes[["m0"]]}, fill_absent=True)
    averaged = ew.predict(run, **data | {"genotypes": genotypes.assign(m1=genotypes.m1.mean())})
    assert_allclose(absent["prediction"], averaged["prediction"])
    gap = ew.predict(run, **data | {"covariates": about.assign(age=about.age.mask(about.index == "id3"))})
    assert gap["sample"][gap["prediction"].isna()].tolist() == ["id3"]


def test_alleles_strands_and_collapsed_genes_are_aligned(cli, tmp_path):
    genotypes, g, random = cohort(samples=1000, markers=3)
    for index in range(12):
        genotypes[f"r{index}"] = random.binomial(2, 0.008, 1000)
    carrier = genotypes.filter(like="r").sum(axis=1)
    y = g.m0 * g.m1 + 1.5 * g.m2 * (carrier - carrier.mean()) + random.normal(size=1000)
    y.to_frame("y").to_csv(tmp_path / "y.csv", index_label="sample")
    pd.DataFrame({"marker": genotypes.columns[3:], "gene": "GENE"}).to_csv(tmp_path / "genes.csv", index=False)

    def save(name, calls, alleles):
        first, second = zip(*(alleles.get(marker, "AG") for marker in calls), strict=True)
        about = {"iid": calls.index, "sid": calls.columns, "allele_1": first, "allele_2": second}
        to_bed(tmp_path / name, calls.to_numpy(np.int8), about)

    turned = genotypes.assign(m0=2 - genotypes.m0, m2=2 - genotypes.m2, r1=2 - genotypes.r1).iloc[:, ::-1]
    save("old.bed", genotypes, {})
    save("new.bed", turned, {"m0": "GA", "m1": "TC", "m2": "CT", "r1": "GA"})
    save("wrong.bed", genotypes, {"m1": "AC"})
    files = ["--genotypes", "old.bed", "--traits", "y.csv", "--genes", "genes.csv"]
    cli("score", "epistasis-model", *files, "--collapse", "sum", "--rare", "0.02", "--fit", "stepwise", "--name", "m")
    run = ew.Workspace(tmp_path / "edgewise-workspace")["m"]
    assert edges_of(run) == {frozenset({"m0", "m1"}), frozenset({"m2", "GENE"})}
    cli("predict", "m", "--genotypes", "old.bed", "--out", "old.csv")
    said = cli("predict", "m", "--genotypes", "new.bed", "--out", "new.csv").err
    old, new = (pd.read_csv(tmp_path / name) for name in ("old.csv", "new.csv"))
    assert_allclose(old["prediction"], new["prediction"], atol=1e-9)
    assert np.corrcoef(new["prediction"], y)[0, 1] > 0.5
    assert "3 markers count the other allele, 2 lie on the other strand" in said
    assert "m1 (A/C, trained on A/G)" in cli("predict", "m", "--genotypes", "wrong.bed", status=2).err
    assert "GENE" in cli("effects", "m").out and "DIC" in cli("check-model", "m", "--only", "dic").out
    assert "Did you mean" in cli("removable", "m", "--pair", "m0,GENES", status=2).err


def test_a_run_without_a_model_is_refused():
    with pytest.raises(EdgewiseError, match="holds no model"):
        ew.effects(ew.Workspace(None).import_(pd.DataFrame({"source": ["a"], "target": ["b"]})))
