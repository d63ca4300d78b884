"""The default causal network where its model fails: batches, bystanders, crosses and mapping artefacts."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.sandbox.regression.gmm import IV2SLS

import edgewise as ew
from edgewise.plugin import Context
from edgewise_findr.causal import scorer
from edgewise_findr.hidden_factors import HiddenFactors
from edgewise_findr.simulate import simulate
from tests.plugins.findr.crosses import cross
from tests.support import shared


def pairs(run):
    return set(run.to_pandas()[["source", "target"]].itertuples(index=False, name=None))


def rates(run, truth):
    found = pairs(run)
    return len(found - truth) / max(len(found), 1), len(found & truth) / len(truth)


def scores(frame):
    return pd.DataFrame(stats.zscore(stats.norm.ppf((frame.rank() - 0.375) / (len(frame) + 0.25))), *frame.axes)


@pytest.fixture(scope="module")
def batched():
    return simulate(genes=1200, sources=20, edges=400, hubs=3, bystanders=3, hidden=0.2, batch=0.3, effects=(0.4, 0.8))


@pytest.fixture(scope="module")
def crossed():
    study = cross()
    return study, ew.score("causal", **study.inputs, fdr=0.05)


def test_bystanders_and_batches_make_no_edges(batched):
    false, power = rates(ew.score("causal", **batched.inputs, fdr=0.05), batched.truth)
    assert false <= 0.05
    published = rates(ew.score("causal", **batched.inputs, fdr=0.05, hidden_factors=0), batched.truth)
    assert published[0] > 0.4
    assert power > published[1]


@pytest.mark.parametrize(("samples", "genes"), [(60, 400), (400, 300)])
def test_factors_are_principal_components(samples, genes):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(genes, samples)) + rng.choice([-1, 1], (genes, 3)) @ rng.normal(size=(3, samples))
    values, ids = stats.zscore(values, axis=1) / samples**0.5, [f"g{gene}" for gene in range(genes)]
    intercept = np.full((1, samples), samples**-0.5)
    factors = HiddenFactors.of(ids, values, intercept, "auto", Context(1))
    assert factors.count == 3
    np.testing.assert_allclose(abs(factors.axes[:3] @ np.linalg.svd(values)[2][:3].T), np.eye(3), atol=1e-5)
    noise = stats.zscore(rng.normal(size=values.shape), axis=1) / samples**0.5
    assert HiddenFactors.of(ids, noise, intercept, "auto", Context(1)).count == 0


def test_adjusted_tests_and_effects_are_those_of_regressions():
    study = simulate(samples=80, genes=300, sources=5, edges=10, hidden=0.5, effects=(0.6, 0.9), seed=1)
    age = pd.DataFrame({"age": np.linspace(0, 1, 80)}, study.expression.index)
    options = {"covariates": age, "hidden_factors": 5, "instrument": "dosage", "tests": True}
    run = ew.score("causal", **study.inputs, **options)
    assert not any("move a factor" in note for note in run.notes)
    found = run.to_pandas().set_index(["source", "target"])
    normal, base = scores(study.expression), sm.add_constant(age)
    residuals = normal - base.to_numpy() @ np.linalg.lstsq(base, normal)[0]
    base = np.hstack([base, np.linalg.svd(residuals / residuals.std())[0][:, :5]])
    for source, target in sorted(study.truth)[::3]:
        a, b, e, row = normal[source], normal[target], study.genotypes[f"v{source[1:]}"], found.loc[source, target]
        assert row.pvalue2 == pytest.approx(sm.OLS(b, np.c_[e, base]).fit().pvalues.iloc[0], rel=1e-4)
        assert row.pvalue5 == pytest.approx(sm.OLS(b, np.c_[a, e, base]).fit().pvalues.iloc[0], rel=1e-4)
        fit = IV2SLS(b.to_numpy(), np.c_[a, base], np.c_[e, base]).fit()
        assert (row.effect, row.se) == pytest.approx((fit.params[0], fit.bse[0]), rel=1e-4)
        assert row.pvalue <= max(row.pvalue2, row.pvalue5)


def test_the_effect_keeps_its_sign_against_a_confounder():
    rng = np.random.default_rng(0)
    calls, hidden = rng.binomial(2, 0.5, (500, 1)), rng.normal(size=(500, 1))
    source = calls + 1.5 * hidden + 0.3 * rng.normal(size=(500, 1))
    values = np.c_[source, 0.6 * source - 1.6 * hidden + 0.5 * rng.normal(size=(500, 30)), rng.normal(size=(500, 300))]
    inputs = {"expression": pd.DataFrame(values).add_prefix("g"), "genotypes": pd.DataFrame(calls, columns=["v"])}
    edges = ew.score("causal", **inputs, eqtls=[("v", "g0")], fdr=0.05).to_pandas().set_index("target")
    true = edges.loc[[f"g{target}" for target in range(1, 31)]]
    assert (true.effect > 0).all()
    assert (true.correlation < 0).all()


def test_no_edges_without_regulation():
    studies = [
        simulate(samples=150, genes=600, sources=30, edges=0, hidden=0.4, bystanders=2, seed=s) for s in range(12)
    ]
    assert sum(len(ew.score("causal", **study.inputs, fdr=0.05)) > 0 for study in studies) <= 2


def test_weights_cost_under_one_percent_when_sources_are_alike():
    study = simulate(genes=2000, sources=60, edges=5000, seed=2)
    weighted, plain = (rates(ew.score("causal", **study.inputs, fdr=0.05, qvalue=q), study.truth) for q in (None, "bh"))
    assert weighted[1] > 0.99 * plain[1]


def test_single_precision_changes_no_kept_pvalue(batched, monkeypatch):
    options = {"fdr": 0.05, "hidden_factors": 0, "genotypes": batched.genotypes.mask(batched.genotypes.cumsum() == 9)}
    exact = ew.score("causal", **batched.inputs | options).to_pandas()
    adjusted = ew.score("causal", **batched.inputs, fdr=0.05)
    monkeypatch.setattr(scorer, "LARGE_JOB", 0)
    quick = ew.score("causal", **batched.inputs | options).to_pandas()
    pd.testing.assert_frame_equal(
        quick[["source", "target", "pvalue"]], exact[["source", "target", "pvalue"]], rtol=1e-9, atol=0
    )
    assert 0 < abs(quick.score - exact.score).max() < 0.005
    assert len(pairs(ew.score("causal", **batched.inputs, fdr=0.05)) ^ pairs(adjusted)) <= 2


def test_a_cross_gives_its_regulators_alone(crossed):
    study, run = crossed
    false, power = rates(run, study.truth)
    assert false <= 0.05
    assert power > 0.85
    first = run.table("loci").query("rank == 1").head(3).set_index("chromosome")
    for chromosome, regulator in study.regulators.items():
        locus = first.loc[str(chromosome)]
        assert (locus.source if locus.verdict == "likely gene" else None) == regulator
        assert locus.linked_targets == pytest.approx(len(study.targets[chromosome]), rel=0.15)
        assert abs(locus.position - 500_000) < 30_000
    assert repr(run).index("(no measured gene)") < repr(run).index("hidden factors")


@pytest.mark.parametrize("seed", [2, 9])
def test_a_close_target_beside_an_unmeasured_hotspot_is_not_its_gene(seed):
    study = cross(seed)
    run = ew.score("causal", **study.inputs, fdr=0.05)
    assert rates(run, study.truth)[0] <= 0.05
    named = run.table("loci").query("rank == 1 and verdict == 'likely gene' and linked_targets > 50")
    assert sorted(named.source) == ["g0", "g1"]


def test_sources_and_targets_take_their_places_from_their_own_files(tmp_path):
    study = simulate(samples=60, genes=100, sources=4, edges=10)
    places = study.positions.set_index("id")
    table = study.expression.T.rename_axis("phenotype_id").reset_index()
    for at, (heading, column) in enumerate([("#chr", "chromosome"), ("start", "position"), ("end", "position")]):
        table.insert(at, heading, places[column][table.phenotype_id].to_numpy() - (heading == "start"))
    # The last two targets lie beside the variants of G1 and G2.
    table.iloc[-2:, :3] = table.iloc[:2, :3].to_numpy()
    files = {"expression": tmp_path / "sources.bed", "targets": tmp_path / "targets.bed"}
    for rows, path in zip((table[:4], table[4:]), files.values(), strict=True):
        rows.to_csv(path, sep="\t", index=False)
    run = ew.score("causal", **study.inputs | files, positions=study.positions[100:], all=True)
    every = {(source, target) for source in table.phenotype_id[:4] for target in table.phenotype_id[4:]}
    assert every - pairs(run) == {("G1", "G99"), ("G2", "G100")}


def test_a_target_in_linkage_is_left_out_beyond_the_window(crossed):
    study, _ = crossed
    run = ew.score("causal", **study.inputs, cis_window=40_000, sources="g0", all=True)
    places = study.inputs["positions"].set_index("id").loc[run.to_pandas().target]
    assert abs(places.query("chromosome == 1").position - 500_000).min() > 150_000 or not (places.chromosome == 1).any()
    assert len(places) > 1200


def test_loci_in_cypher_and_the_reason_for_a_missing_pair(crossed, workspace):
    study, run = crossed
    workspace.loci(workspace.save(run, name="cross"), name="links")
    query = "MATCH ()-[r:AFFECTS {likely_gene: 'g0'}]->(gene) RETURN gene.id AS gene"
    found = set(workspace.query(query, run=["links"]).gene)
    assert len(found & study.targets[1]) > 0.9 * max(len(found), len(study.targets[1]))
    genes = run.table("loci")
    bystander = genes.source[(genes.chromosome == "1") & (genes["rank"] == 2)].iloc[0]
    target = run.to_pandas().query("source == 'g0'").sort_values("pvalue").target.iloc[0]
    assert "hotspot" in workspace.explain(bystander, target, run=["cross"]).reason[0]
    assert "g0" in [text.get_text() for text in run.plot("loci").texts]


def test_enrich_tests_each_sources_targets(crossed):
    study, run = crossed
    found = ew.enrich(run, {"first": study.targets[1], "other": [f"g{gene}" for gene in range(100, 200)]})
    assert found[["source", "gene_set"]].to_numpy().tolist() == [["g0", "first"]]
    row, universe = found.iloc[0], study.inputs["expression"].shape[1]
    assert row.targets == (run.to_pandas().source == "g0").sum()
    assert row.pvalue == pytest.approx(stats.hypergeom.sf(row.shared - 1, universe, len(study.targets[1]), row.targets))


def test_an_instrument_must_be_in_cis(batched):
    eqtls = batched.eqtls.assign(variant=batched.eqtls.variant.mask(batched.eqtls.gene == "G2", "v9"))
    run = ew.score("causal", **batched.raw_inputs, eqtls=eqtls, fdr=0.05)
    assert "G2" not in set(run.to_pandas().source)
    assert "Left out 1 eQTL whose variant lies more than 1,000,000 bases from its gene: G2." in run.notes


def test_a_gene_measured_twice_is_flagged(batched):
    twin = batched.expression.G10 + np.random.default_rng(0).normal(size=360)
    edges = ew.score("causal", **batched.inputs | {"expression": batched.expression.assign(twin=twin)}, fdr=0.05)
    notes = edges.to_pandas().set_index(["source", "target"]).note
    assert "pseudogene" in notes["G10", "twin"]
    assert notes["G1"].isna().all()


def test_the_yeast_cross():
    folder, first = shared("data/yeast_cross"), []
    validated = pd.read_csv(folder / "validated_regulators.tsv", sep="\t").orf
    files = {"genotypes": folder / "genotypes.tsv.gz", "positions": folder / "positions.tsv.gz"}
    for medium in "ethanol", "glucose":
        run = ew.score("causal", expression=folder / f"expression_{medium}.tsv.gz", **files)
        genes = run.table("loci")
        first += list(genes.source[(genes["rank"] == 1) & genes.source.isin(validated)])
    assert len(first) >= 5
    # The largest hotspot is due to IRA2, which was not measured.
    assert genes.iloc[0][["chromosome", "verdict"]].tolist() == ["15", "no measured gene"]
    assert run.to_pandas().source.mode().tolist() == ["YHR005C"]


@pytest.mark.parametrize("seed", [3, 9])
def test_a_hub_with_a_weak_instrument_is_not_adjusted_away(seed):
    study = simulate(samples=200, genes=200, sources=5, edges=30, hubs=1, effects=(0.6, 0.9), seed=seed)
    default, published = (ew.score("causal", **study.inputs, fdr=0.05, hidden_factors=one) for one in ("auto", 0))
    assert rates(default, study.truth)[1] > rates(published, study.truth)[1]
