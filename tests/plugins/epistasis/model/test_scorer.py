"""`epistasis-model` as a user meets it."""

import subprocess
import sys
import tracemalloc
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import edgewise as ew
from edgewise import EdgewiseError
from edgewise_epistasis.model.parameters import FitName
from tests.plugins.epistasis.model.support import cohort, edges_of, fit, sim
from tests.support import shared

PLANTED = frozenset({"m0", "m1"})
FITS = get_args(FitName)


def study(effects, seed=0, binary=False, **shape):
    genotypes, centred, random = cohort(seed=seed, **shape)
    y = effects(centred) + random.normal(size=len(genotypes))
    return {"genotypes": genotypes, "traits": pd.DataFrame({"y": (y > 0) * 1 if binary else y}, genotypes.index)}


def with_parents(g):
    return 0.6 * g.m0 + 0.6 * g.m1 + 1.2 * g.m0 * g.m1


def test_the_default_fit_finds_what_was_planted_in_sim(cli, workspace):
    files = sim(trait="qt", exposure="env", name="joint")
    said = cli("score", "epistasis-model", *(word for key in files for word in (f"--{key}", files[key]))).out
    edges, model = workspace["joint"].to_pandas(), workspace["joint"].table("coefficients")
    assert edges[["source", "target", "above_noise"]].to_numpy().tolist() == [["s3", "s17", True]]
    found = set(zip(model["source"], model["target"], model["kind"], model["component"], strict=True))
    assert found >= {("s3", "s17", "GxG", "a:a"), ("s6", "s22", "GxG", "d:d"), ("s1", "env", "GxE", "a:env")}
    assert "false discovery rate of 5%: 1," in " ".join(said.split()) and "closely linked" in said
    cypher = "MATCH (:Entity {id: 's3'})-[r:EPISTATIC_WITH]-(n) WHERE r.above_noise RETURN n.id AS partner"
    assert workspace.query(cypher)["partner"].tolist() == ["s17"]
    assert not [file for file in workspace.path.rglob("*") if file.suffix in (".pkl", ".pickle")]
    stored = "".join(workspace["joint"].table(name).to_csv() for name in workspace["joint"].record.tables)
    assert ",i17" not in stored


@pytest.mark.parametrize("method", ["lasso", "spike-slab"])
def test_a_false_discovery_rate_leaves_only_planted_edges_in_sim(method):
    found = edges_of(fit(**sim(trait="qt", exposure="env"), fit=method, fdr=0.05))
    assert {"s3", "s17"} in found and found <= {frozenset({"s3", "s17"}), frozenset({"s6", "s22"})}


def test_a_q_value_pays_for_the_pairs_that_were_screened_out():
    data = study(lambda g: 0.7 * g.m0 * g.m1, markers=20)
    edge = fit(**data, fit="stepwise", coding="additive", max_pairs=5).to_pandas().iloc[0]
    g = data["genotypes"] - data["genotypes"].mean()
    z = sm.OLS(data["traits"]["y"], sm.add_constant(g.m0 * g.m1)).fit().tvalues.iloc[-1]
    assert edge["qvalue"] == pytest.approx(190 * 2 * stats.norm.sf(z), rel=1e-6)


def test_linked_markers_that_share_an_interaction_give_one_edge():
    data = study(lambda g: 0.8 * g.m0 * g.m1, samples=600)
    genotypes = data["genotypes"]
    genotypes["m0"], genotypes["twin"] = (genotypes["m0"].mask(np.arange(600) % 60 == one, 1) for one in (0, 1))
    shared_out = {PLANTED, frozenset({"twin", "m1"})}
    assert edges_of(fit(**data, min_score=1e-9)) >= shared_out
    assert len(edges := edges_of(fit(**data))) == 1 and edges < shared_out


def test_the_samplers_edges_are_those_more_likely_than_not():
    data = study(lambda g: 0.8 * g.m0 * g.m1, samples=600, markers=4)
    genotypes = data["genotypes"]
    genotypes["m0"], genotypes["twin"] = (genotypes["m0"].mask(np.arange(600) % 150 == one, 1) for one in (0, 1))
    run = fit(**data, fit="spike-slab")
    assert len(run) == 1 and 0.5 <= run.to_pandas()["score"][0] < 0.95
    assert not len(fit(**data, fit="spike-slab", fdr=0.05))


def test_the_default_fit_and_its_checks_load_no_heavy_library():
    code = "import sys, edgewise as ew; from tests.plugins.epistasis.model.support import cohort, fit; "
    code += "calls, g, _ = cohort(); ew.check_model(fit(genotypes=calls[['m0', 'm1']], traits=g[['m2']] + 0.5)); "
    code += "print({'sklearn', 'statsmodels', 'scipy.stats', 'scipy.special', 'scipy.sparse'} & set(sys.modules))"
    root = Path(__file__).parents[4]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).strip() == "set()"


@pytest.mark.parametrize("method", ["stepwise", "spike-slab", "laplace"])
def test_typing_only_the_extreme_animals_makes_no_edges(method):
    """Most of hyper's markers were. Its one known interaction is between chromosomes 6 and 15."""
    run = fit(genotypes=shared("data/qtl/hyper.csv"), fit=method)
    assert all({name.split("Mit")[0] for name in edge} == {"D6", "D15"} for edge in edges_of(run))
    assert "D4Mit164" in set(run.table("main_effects")["source"]) and "animals typed" in "".join(run.notes)


def test_pos_is_reported_as_removable():
    assert not len(fit(**sim(trait="pos")))
    row = ew.removable(fit(**sim(trait="pos"), transform="none")).iloc[0]
    assert (row["source"], row["target"], row["removable"]) == ("s3", "s17", True)


@pytest.mark.parametrize("method", FITS)
@pytest.mark.parametrize("binary", [False, True])
def test_every_fit_finds_a_strong_pair(method, binary):
    options = {"coding": "additive"} if method == "full" else {"size": 4} if method == "two-stage-lasso" else {}
    run = fit(**study(with_parents, binary=binary, markers=5), fit=method, **options)
    best = run.with_ids(run.strongest(1)).to_pylist()[0]
    assert {best["source"], best["target"]} == PLANTED
    if method in ("stepwise", "spike-slab", "student-t", "ridge-stepwise", "full"):
        assert len(run) == 1
    if method == "spike-slab":
        assert best["score"] > 0.99 and best["bayes_factor"] > 100 and "R-hat" in "".join(run.notes)


@pytest.mark.parametrize(("family", "link"), [("poisson", "log"), ("gamma", "log"), ("gamma", "inverse")])
def test_other_families(family, link):
    genotypes, g, random = cohort(markers=4)
    mean = np.exp(0.5 * g.m0 * g.m1) if link == "log" else 1 / (1.5 + 0.5 * g.m0 * g.m1)
    traits = pd.DataFrame(
        {"y": random.poisson(3 * mean) if family == "poisson" else random.gamma(9, mean / 9)}, g.index
    )
    for method in ("lasso", "stepwise", "student-t"):
        assert PLANTED in edges_of(fit(genotypes=genotypes, traits=traits, family=family, link=link, fit=method))


@pytest.mark.parametrize("method", ["lasso", "stepwise", "student-t", "spike-slab"])
def test_additive_effects_and_a_screen_of_noise_give_no_edges(method):
    run = fit(**study(lambda g: g.m0 + g.m1 - g.m2, markers=60), fit=method, max_pairs=25)
    assert len(run) == 0 and run.record.pairs == 25
    assert {"m0", "m1", "m2"} <= set(run.table("main_effects")["source"])


@pytest.mark.parametrize("method", ["lasso", "stepwise", "laplace", "spike-slab"])
@pytest.mark.parametrize(("heredity", "needed"), [("strong", 2), ("weak", 1), ("soft", 0), ("none", 0)])
def test_heredity(method, heredity, needed):
    data = study(lambda g: with_parents(g) + 1.2 * g.m2 * g.m3 + 1.2 * g.m0 * g.m4, seed=2, markers=6)
    run = fit(**data, fit=method, heredity=heredity, **({"penalty": 0.15} if method == "lasso" else {}))
    mains = set(run.table("main_effects")["source"])
    assert PLANTED in edges_of(run)
    assert all(len(edge & mains) >= needed for edge in edges_of(run))
    if not needed:
        assert {"m2", "m3"} in edges_of(run) and not mains & {"m2", "m3"}


@pytest.mark.parametrize("role", ["prior", "groups"])
def test_a_stored_network_of_genes_raises_a_pairs_prior_odds(workspace, role):
    data = study(lambda g: 0.3 * g.m0 * g.m1, seed=1)
    ends = {"prior": (["A", "C"], ["B", "X"]), "groups": (["A", "B", "C"], ["P", "P", "Q"])}[role]
    workspace.import_(pd.DataFrame({"source": ends[0], "target": ends[1]}), name="known")
    genes = pd.DataFrame({"marker": ["m0", "m1", "m5"], "gene": ["A", "B", "C"]})
    options = data | {"fit": "stepwise"}
    plain = workspace.score("epistasis-model", **options)
    helped = workspace.score("epistasis-model", **options, genes=genes, prior_odds=1000, **{role: "known"})
    assert edges_of(plain) == set() and edges_of(helped) == {PLANTED}
    with pytest.raises(EdgewiseError, match="--genes"):
        workspace.score("epistasis-model", **options, **{role: "known"})


def test_a_group_pools_weak_effects_whichever_allele_is_counted():
    data = study(lambda g: 0.15 * g.iloc[:, :6].sum(axis=1), samples=600)
    data["genotypes"]["m0"] = 2 - data["genotypes"]["m0"]
    groups = pd.DataFrame({"source": [f"m{one}" for one in range(6)], "target": "pathway"})
    alone, pooled = (
        fit(**data, fit="student-t", max_pairs=0, groups=given).table("coefficients").query("component == 'a'")
        for given in (None, groups)
    )
    truth = np.repeat([-0.15, 0.15, 0], [1, 5, 6])
    assert np.abs(pooled["estimate"] - truth).sum() < 0.5 * np.abs(alone["estimate"] - truth).sum()


def test_a_scans_shuffles_give_the_lod_penalties():
    cross = {"genotypes": shared("data/qtl/hyper.csv"), "trait": "bp"}
    scan = ew.score("epistasis", **cross, sources="D6Mit15,D4Mit164,D1Mit94", permutations=10)
    one, heavy, both = scan.table("thresholds").set_index("alpha").loc[0.05, ["lod_one", "lod_int", "lod_fv1"]]
    found, stated = (
        fit(**cross, candidates=scan, fit="stepwise", criterion="lod", lod_penalties=penalties).table("tuning")
        for penalties in (None, (one, heavy, both - one))
    )
    pd.testing.assert_frame_equal(found, stated)


def test_candidates_come_from_a_list():
    listed = pd.DataFrame({"source": ["m1", "m2", "nowhere"], "target": ["m0", "m3", "m3"]})
    run = fit(**study(with_parents), fit="stepwise", candidates=listed)
    assert run.record.pairs == 2 and edges_of(run) == {PLANTED}
    assert any("1 edge" in note for note in run.notes)


def test_the_edges_that_a_prior_run_rejected_are_not_known_pairs():
    evidence = pd.DataFrame({"gene1": ["m0", "m2"], "gene2": ["m1", "m3"], "bayes_factor": [100, 0.01]})
    known = ew.score("prior", evidence=evidence, network=evidence[["gene1", "gene2"]], listed=0.5, unlisted=0.01)
    assert known.to_pandas()["included"].tolist() == [True, False]
    data = study(with_parents, markers=4)
    assert edges_of(ew.score("epistasis", **data, pairs=known)) == {PLANTED}
    assert edges_of(fit(**data, fit="stepwise", candidates=known, all=True)) == {PLANTED}
    assert any("covers 2 of 4" in note for note in fit(**data, fit="stepwise", prior=known).notes)


def test_a_labelled_exposure_with_gaps():
    genotypes, g, random = cohort(markers=4)
    site = pd.Series(random.choice(["east", "north", "west"], 400), g.index)
    traits = pd.DataFrame({"y": 1.2 * g.m2 * (site == "west") + random.normal(size=400)})
    site.iloc[:7] = None
    run = fit(genotypes=genotypes, traits=traits, exposures=site.to_frame("site"), fit="stepwise")
    assert run.to_pandas()[["source", "target", "component"]].to_numpy().tolist() == [["m2", "site", "a:site=west"]]
    assert "Left out 7 samples with no site." in run.notes
    assert set(ew.effects(run)["target_value"]) == {"east", "north", "west", ""}


@pytest.mark.parametrize("method", ["stepwise", "spike-slab", "student-t", "laplace"])
def test_unequal_variance_is_not_taken_for_gxe(method):
    genotypes, g, random = cohort(samples=1000, markers=60)
    smoke = pd.Series(1 * (random.random(1000) < 0.1), g.index, name="smoke")
    y = 3 * g.m0 * smoke + random.normal(size=1000) * (1 + 2 * smoke)
    run = fit(genotypes=genotypes, traits=y.to_frame("y"), exposures=smoke.to_frame(), fit=method, max_pairs=0)
    assert edges_of(run) == {frozenset({"m0", "smoke"})}


NOISE = {
    "outliers": lambda calls, random: random.standard_t(3, 1000),
    "a marker that raises the variance": lambda calls, random: random.normal(size=1000) * (1 + calls[:, 0]),
    "rare events": lambda calls, random: random.poisson(0.15, 1000),
    "overdispersed counts": lambda calls, random: random.negative_binomial(5, 0.4, 1000),
}


@pytest.mark.parametrize("method", ["lasso", "stepwise"])
@pytest.mark.parametrize("noise", NOISE)
def test_uneven_noise_among_rare_genotypes_is_not_taken_for_gxg(noise, method):
    """At a rate of 5%, more than one of six studies would have an edge once in thirty times."""
    options, edges = {"fit": method, "family": "poisson" if "counts" in noise else None, "max_pairs": 100}, []
    for random in map(np.random.default_rng, range(6)):
        calls = random.binomial(2, random.uniform(0.02, 0.2, 40), (1000, 40))
        traits = pd.DataFrame({"y": NOISE[noise](calls, random)})
        edges.append(len(fit(genotypes=pd.DataFrame(calls).add_prefix("m"), traits=traits, **options)))
    assert np.count_nonzero(edges) <= 1


@pytest.mark.parametrize("role", ["exposures", "covariates"])
def test_a_heritable_quantity_that_acts_through_its_logarithm_gives_no_edge(role):
    genotypes, g, random = cohort(samples=8000, markers=6)
    log_dose = 0.5 * g.iloc[:, :4].sum(axis=1) + random.normal(size=8000)
    dose, traits = np.exp(0.6 * log_dose).to_frame("dose"), (log_dose + random.normal(size=8000)).to_frame("y")
    run = fit(genotypes=genotypes, traits=traits, **{role: dose})
    assert not len(run)
    assert (ew.predict(run, genotypes=genotypes, **{role: dose})["prediction"].to_numpy() - log_dose).std() < 0.1
    if role == "exposures":
        means = ew.effects(run, pair="dose")
        np.testing.assert_allclose(means["mean"], np.log(means["source_value"].astype(float)) / 0.6, atol=0.15)


@pytest.mark.parametrize("method", ["lasso", "student-t", "spike-slab"])
def test_twin_markers_and_a_label_of_one_sample_give_one_clear_edge(method):
    data = study(with_parents, markers=4)
    data["genotypes"]["twin"] = 2 - data["genotypes"]["m0"]
    sites = pd.DataFrame({"site": ["x", *"ab" * 199, "a"]}, data["traits"].index)
    run = fit(**data, exposures=sites, fit=method)
    clear = run.to_pandas().query("score > 0.9" if method == "spike-slab" else "above_noise")
    assert clear[["source", "target"]].to_numpy().tolist() == [["m0", "m1"]]
    assert "Left out 1 marker with the same genotypes as another: twin." in run.notes


def test_related_samples_give_no_false_edges_and_a_planted_pair_is_found():
    random = np.random.default_rng(0)
    parents = random.binomial(1, 0.5, (30, 2, 2, 300))
    family = np.arange(480) % 30
    calls = sum(
        np.where(random.random((480, 300)) < 0.5, parents[family, side, 0], parents[family, side, 1]) for side in (0, 1)
    )
    genotypes = pd.DataFrame(calls, [f"id{one}" for one in range(480)], [f"m{one}" for one in range(300)])
    g = genotypes - genotypes.mean()
    y = g @ random.normal(0, 0.05, 300) + 1.5 * random.normal(size=30)[family] + g.m0 * g.m1 + random.normal(size=480)
    options = {"genotypes": genotypes, "traits": y.to_frame("y"), "fit": "stepwise", "max_pairs": 100}
    run = fit(**options)
    assert edges_of(run) == {PLANTED} and any("polygenic" in note for note in run.notes)
    assert len(fit(**options, relatedness="ignore")) > 1
    assert np.corrcoef(ew.predict(run, genotypes=genotypes)["prediction"], y)[0, 1] > 0.85


def test_the_lasso_never_holds_all_candidate_columns():
    """Thirty markers and their 435 pairs are 1,800 columns."""
    data = study(with_parents, samples=8000, markers=30)
    fit(**data, max_pairs=1)
    tracemalloc.start()
    run = fit(**data, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert PLANTED in edges_of(run) and peak < 8 * 8000 * 1800


def test_threads_change_nothing():
    data = study(with_parents, markers=5)
    for method in ("lasso", "spike-slab"):
        one, two = (fit(**data, fit=method, threads=threads).table("coefficients") for threads in (1, 2))
        pd.testing.assert_frame_equal(one, two, check_exact=True)


@pytest.mark.parametrize("method", ["student-t", "laplace", "lasso"])
def test_a_fit_that_did_not_converge_is_an_error_and_no_run(workspace, method):
    options = {"penalty": 0.002} if method == "lasso" else {}
    with pytest.raises(EdgewiseError, match="did not converge"):
        workspace.score("epistasis-model", **study(with_parents, binary=True), fit=method, max_iterations=1, **options)
    assert workspace.runs().empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "aic"}, "--criterion is for --fit stepwise"),
        ({"fit": "stepwise", "criterion": "lod", "lod_penalties": "1,2"}, "three positive numbers"),
        ({"fit": "spike-slab", "link": "logit"}, "probit"),
        ({"fit": "stepwise", "coding": "indicators"}, "needs a penalty"),
        ({"fit": "full"}, "columns for 60 samples"),
        ({"folds": 50}, "fewer --folds"),
        ({"relatedness": "kinship"}, "at least 100 markers"),
        ({"candidates": pd.DataFrame({"source": ["BRCA1"], "target": ["TP53"]})}, "joins no two markers"),
    ],
)
def test_mistakes_name_their_cure(options, message):
    with pytest.raises(EdgewiseError, match=message):
        fit(**study(with_parents, samples=60), **options)
