"""The defaults on data from models other than the fitted one."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import edgewise as ew
from tests.plugins.epistasis.cohorts import (
    by_pair,
    centred,
    genotypes,
    interaction,
    reference,
    said,
    scan,
    table,
    write_bed,
)
from tests.support import shared


def cohort(seed, samples=6000, markers=12):
    """Calls, the sum of the first four in standard units, and a generator."""
    random = np.random.default_rng(seed)
    calls = genotypes(random, samples, markers, missing=0)
    return calls, stats.zscore(calls.to_numpy()[:, :4]).sum(axis=1), random


def test_uncorrelated_neighbours_that_tag_one_variant_are_not_tested(tmp_path):
    random = np.random.default_rng(1)
    one, other = random.random((2, 2, 3000)) < 0.5
    calls = genotypes(random, 3000, 3).assign(m0=one.sum(axis=0), m1=other.sum(axis=0))
    traits = table(calls, y=(one & other).sum(axis=0) + random.normal(size=3000))

    def hits(places):
        bed = write_bed(tmp_path / "x.bed", calls, ["1", "1", "2"], places)
        return list(by_pair(ew.score("epistasis", genotypes=bed, traits=traits, fdr=0.05)).index)

    assert hits([1000, 900_000, 5]) == [] and hits([1000, 1_900_000, 5]) == hits([1, 2, 3]) == [("m0", "m1")]
    for second, found in (("chr1:900000:A:G", 0), ("chr1:1900000:A:G", 1)):  # A table has its places in its ids.
        named = calls.set_axis(["chr1:1000:C:T", second, "chr2:5000:C:T"], axis=1)
        run = ew.score("epistasis", genotypes=named, traits=traits, fdr=0.05)
        assert by_pair(run)["distance"].tolist() == [1_899_000] * found


@pytest.mark.parametrize(("last", "pairs"), [("chrXVI", 3), ("chrV", 1)])
def test_x_is_an_autosome_in_yeast_but_not_in_the_worm(last, pairs, tmp_path):
    calls, _, random = cohort(1, samples=200, markers=3)
    bed = write_bed(tmp_path / "x.bed", calls, ["chrI", "chrX", last], [1000] * 3)
    assert len(ew.score("epistasis", genotypes=bed, traits=table(calls, y=random.normal(size=200)))) == pairs


def test_a_panel_of_true_hits_is_not_divided_out_but_ancestry_is():
    calls, _, random = cohort(2, markers=90)
    exposed, options = random.binomial(1, 0.5, 6000), {"scorer": "gxe", "fdr": 0.05}
    trait = (calls - calls.mean()) @ random.normal(0, 0.12, 90) * (1 + exposed) + random.normal(size=6000)
    options["exposures"] = table(calls, e=exposed, f=random.permutation(exposed))
    run = scan(calls, trait, **options)
    assert len(run) > 8 and run.table("inflation")["inflation"][0] > 1.3 and said(run, "nothing was adjusted")

    group = np.arange(6000) % 2
    calls[:] = random.binomial(2, random.uniform(0.3, 0.5, (2, 90))[group])
    trait = group * options["exposures"].sum(axis=1) + random.normal(size=6000)
    assert len(scan(calls, trait, relatedness="ignore", **options)) > 20
    run = scan(calls, trait, **options)
    assert len(run) < 3 and said(run, "Divided every statistic")


@pytest.mark.parametrize("scorer", ["gxe", "epistasis-model"])
def test_a_heritable_exposure_with_a_curved_effect_gives_no_edge(scorer):
    calls, genetic, random = cohort(13)
    exposure = 0.2 * genetic + random.normal(size=6000)
    trait, options = 0.5 * exposure**2 + random.normal(size=6000), {"exposures": table(calls, e=exposure), "fdr": 0.05}
    assert len(scan(calls, trait, "gxe", textbook=True, **options)) >= 4
    assert not len(scan(calls, trait, scorer, **options))


@pytest.mark.parametrize("scorer", ["epistasis", "epistasis-model"])
def test_a_heritable_covariate_with_a_curved_effect_gives_no_edge(scorer):
    calls, genetic, random = cohort(4)
    weight = 0.4 * genetic + random.normal(size=6000)
    trait, options = 0.4 * weight**2 + random.normal(size=6000), {"covariates": table(calls, z=weight), "fdr": 0.05}
    assert len(scan(calls, trait, numeric="z", transform="none", **options)) >= 4
    assert not len(scan(calls, trait, scorer, **options))


@pytest.mark.parametrize(
    ("world", "scale"),
    [
        (lambda genetic, noise: np.exp(0.2 * genetic + 0.5 * noise), "log"),
        (lambda genetic, noise: -np.exp(0.2 * genetic + 0.5 * noise), "rank-normal"),
        (lambda genetic, noise: 0.5 * genetic + np.exp(noise), "none"),
        (lambda genetic, noise: 0.5 * genetic + noise, "none"),
    ],
)
def test_a_trait_is_analysed_on_the_scale_where_its_effects_add(world, scale):
    calls, genetic, random = cohort(5)
    trait = world(genetic, random.normal(size=6000))
    run = scan(calls, trait, fdr=0.05)
    assert run.table("traits")["transform"].tolist() == [scale] and not len(run)
    if scale != "none":
        assert len(scan(calls, trait, fdr=0.05, transform="none")) > 2


def test_stated_transforms_are_the_usual_ones():
    calls, genetic, random = cohort(6, samples=300)
    trait = np.exp(0.2 * genetic + random.normal(size=300)).round(1) + 0.1
    for scale, values in {
        "log": np.log(trait),
        "rank-normal": stats.norm.ppf((stats.rankdata(trait) - 0.5) / 300),
    }.items():
        edge = by_pair(scan(calls, trait, transform=scale, textbook=True)).loc["m0", "m1"]
        fit, p = interaction(values, [], calls["m0"], calls["m1"])
        assert_allclose([edge["effect"], edge["pvalue"]], [fit.params[-1], p])
    with pytest.raises(ew.EdgewiseError, match="values of 0 or less"):
        scan(calls, trait - 1, transform="log")
    with pytest.raises(ew.EdgewiseError, match="is for a gaussian trait"):
        scan(calls, trait > 1, transform="log")


@pytest.mark.parametrize("scale", ["log", "rank-normal"])
def test_a_model_of_a_transformed_trait_predicts_in_its_own_units(scale):
    calls, genetic, random = cohort(7, samples=3000, markers=5)
    run = scan(calls, np.exp(3 + 0.2 * genetic + 0.5 * random.normal(size=3000)), "epistasis-model", transform=scale)
    assert_allclose(ew.predict(run, genotypes=calls)["prediction"], np.exp(3 + 0.2 * genetic + 0.125), rtol=0.15)


def test_a_marker_that_raises_the_variance_does_not_inflate_its_pairs():
    random = np.random.default_rng(8)
    calls = genotypes(random, 1500, 2500, missing=0).assign(m0=random.binomial(1, 0.04, 1500))
    trait = random.uniform(-1, 1, 1500) * (1 + 0.7 * calls["m0"])
    small = [
        (by_pair(scan(calls, trait, sources="m0", textbook=plain))["pvalue"] < 1e-4).sum() for plain in (True, False)
    ]
    assert small[0] > 15 and small[1] < small[0] / 5


def test_the_lasso_finds_what_a_scan_finds_and_no_more():
    found = []
    for seed in range(6):
        calls, genetic, random = cohort(seed, samples=600, markers=25)
        product = stats.zscore(centred(calls, "m10") * centred(calls, "m11"))
        trait = 0.2 * genetic + 0.18 * product + random.normal(size=600)
        runs = scan(calls, trait, fdr=0.05), scan(calls, trait, "epistasis-model")
        found.append([[(hit := ("m10", "m11") in by_pair(run).index), len(run) - hit] for run in runs])
    (of_scan, _), (of_lasso, false) = np.sum(found, axis=0)
    assert of_lasso >= of_scan - 1 >= 2 and false <= 1


def test_numbers_that_are_labels():
    calls, _, random = cohort(9, samples=400, markers=3)
    data = table(calls, y=random.normal(size=400), centre=random.choice([11001, 11004, 11020], 400))
    data = data.assign(smoking=random.choice([0, 1, 2, -3], 400), drinks=random.integers(4, size=400))

    def edge(scorer, **options):
        run = ew.score(scorer, genotypes=calls, traits=data, trait="y", **options)
        return run, run.to_pandas().iloc[0]

    for options, term in (({}, "C(centre)"), ({"numeric": "centre"}, "centre"), ({"textbook": True}, "centre")):
        run, found = edge("epistasis", covariate="centre", **options)
        assert_allclose(found["pvalue"], smf.ols(f"y ~ {term} + m0 * m1", data.join(calls)).fit().pvalues["m0:m1"])
        assert said(run, "taken as labels") == (not options)
    with pytest.raises(ew.EdgewiseError, match="--categorical smoking if they are labels, or --numeric smoking"):
        edge("gxe", exposure="smoking")
    assert edge("gxe", exposure="smoking", categorical="smoking")[1]["df"] == 3
    run, found = edge("gxe", exposure="drinks")
    assert found["df"] == 1 and said(run, "pass --categorical drinks")
    with pytest.raises(ew.EdgewiseError, match="no covariate or exposure named 'center'"):
        edge("epistasis", covariate="centre", categorical="center")


def test_an_intercross_has_rqtls_lods_under_the_default_test(tmp_path):
    run = ew.score("epistasis", genotypes=shared("data/qtl/listeria.csv"), transform="log")
    theirs = reference("scantwo_listeria_hk.tsv.gz").set_index(["marker1", "marker2"])
    ours = by_pair(run)
    theirs = theirs.loc[ours.index]
    assert len(ours) > 7000 and (ours["df"] == 1).all()
    assert_allclose(ours["lod_int"], theirs["lod_full"] - theirs["lod_add"], atol=1e-5)


def test_one_interaction_in_inbred_lines_is_one_clump(tmp_path):
    random = np.random.default_rng(10)
    lines = np.cumsum(random.random((400, 2, 30)) < np.append(0.5, np.full(29, 0.07)), axis=2).reshape(400, -1) % 2
    trait = 4 * (lines[:, 12] - 0.5) * (lines[:, 47] - 0.5) * 2 + random.normal(size=400)
    head = [["y", *(f"m{one}" for one in range(60))], ["", *"4" * 30, *"5" * 30], ["", *list(range(0, 120, 4)) * 2]]
    rows = np.column_stack([trait, np.array(["AA", "BB"])[lines]])
    pd.DataFrame([*head, *rows]).to_csv(tmp_path / "lines.csv", header=False, index=False)
    run = ew.score("epistasis", genotypes=tmp_path / "lines.csv", fdr=0.05)
    clumps = ew.clump(run).to_pandas()
    assert len(ew.clump(run, window=50)) > 4
    assert clumps[["source", "target", "pairs"]].to_numpy().tolist() == [["m12", "m47", len(run)]]


BOUNDED = {
    "floored": (lambda random, eta: np.maximum(eta + random.normal(size=len(eta)), 0), "latent"),
    "ordinal": (lambda random, eta: np.digitize(eta + random.normal(size=len(eta)), [0.7, 1.4, 2.1]), "latent"),
    "counts": (lambda random, eta: random.poisson(np.exp(eta - 1)), "log-mean"),
}


@pytest.mark.parametrize("scorer", ["epistasis", "gxe", "epistasis-model"])
@pytest.mark.parametrize("kind", BOUNDED)
def test_a_bounded_trait_has_its_planted_interaction_and_none_of_its_main_effects(kind, scorer):
    calls, genetic, random = cohort(14, samples=12_000)
    exposure, (world, scale) = random.normal(size=12_000), BOUNDED[kind]
    partner, planted = (exposure, ("m10", "e")) if scorer == "gxe" else (centred(calls, "m11"), ("m10", "m11"))
    trait = world(random, 0.4 * genetic + 0.4 * exposure + 0.25 * centred(calls, "m10") * partner)
    options = {"fdr": 0.01, "covariates" if scorer == "epistasis" else "exposures": table(calls, e=exposure)}
    assert len(scan(calls, trait, scorer, transform="none", **options)) > 3
    run = scan(calls, trait, scorer, **options)
    assert planted in by_pair(run).index and not {"m0", "m1", "m2", "m3"} & set(run.to_pandas()["source"])
    if scorer != "epistasis-model":  # The lasso shrinks it.
        assert_allclose(by_pair(run).loc[planted, "effect"], 0.25, atol=0.08)
    assert run.table("model" if scorer == "epistasis-model" else "traits")["transform"].tolist() == [scale]


def test_a_model_of_a_floored_trait_predicts_its_mean():
    calls, genetic, random = cohort(15)
    eta = 0.4 * genetic
    run = scan(calls, np.maximum(eta + random.normal(size=6000), 0), "epistasis-model")
    mean = eta * stats.norm.cdf(eta) + stats.norm.pdf(eta)
    assert_allclose(ew.predict(run, genotypes=calls)["prediction"], mean, rtol=0.1, atol=0.04)


@pytest.mark.parametrize("scorer", ["epistasis", "gxe", "epistasis-model"])
def test_three_visits_of_each_person_count_as_about_one(scorer):
    """With too few markers for a kinship model, and with the gaps and errors of genotyping each visit."""
    random = np.random.default_rng(16)
    people, visits = genotypes(random, 600, 30, lowest=0.25, missing=0), np.tile(np.arange(600), 3)
    exposure = random.normal(size=600)
    partner, planted = (exposure, ("m0", "e")) if scorer == "gxe" else (centred(people, "m1"), ("m0", "m1"))
    trait = (0.7 * centred(people, "m0") * partner + random.normal(size=600))[visits] + random.normal(0, 0.3, 1800)
    calls = people.iloc[visits].reset_index(drop=True).rename(index="v{}".format)
    calls = calls.mask(random.random(calls.shape) < 0.002, 1).mask(random.random(calls.shape) < 0.02)
    options = {"exposures": table(calls, e=exposure[visits])} if scorer == "gxe" else {}
    assert len(scan(calls, trait, scorer, fdr=0.05, relatedness="ignore", **options)) > 2
    run = scan(calls, trait, scorer, fdr=0.05, **options)
    assert list(by_pair(run).index) == [planted] and said(run, "repeat another's")
    if scorer != "epistasis-model":  # Kish's design effect is 1 + 2 times the correlation of two visits.
        assert_allclose(run.table("traits")["divided_by"], 1 + 2 / 1.09, rtol=0.15)


def test_samples_that_match_by_chance_at_linked_markers_are_not_twins():
    calls, genetic, random = cohort(17, markers=4)
    linked = pd.concat([calls.add_suffix(f"_{copy}") for copy in range(15)], axis=1)
    run = scan(linked, genetic + random.normal(size=6000))
    assert run.table("traits")["divided_by"].tolist() == [1]
