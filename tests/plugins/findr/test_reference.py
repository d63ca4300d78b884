"""Agreement with BioFindr and C findr on GEUVADIS, and the places where we depart from them."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import edgewise as ew
from edgewise.expression import normal_scores as normalise
from edgewise.plugin.expression import normal_scores
from edgewise_findr.frames import Frames, contrasts_of
from edgewise_findr.histogram import Histograms
from edgewise_findr.likelihood import explain, null_of
from edgewise_findr.posterior import KernelDensity, fit_mixture, null_share
from tests.support import shared

FOUR = ["WDR97", "RILP", "TTC39B", "RIMS2"]


@cache
def data(name):
    return pd.read_csv(shared(f"data/geuvadis/{name}.tsv.gz"), sep="\t", index_col=None if "eqtls" in name else 0)


@cache
def reference(name):
    return pd.read_csv(shared(f"reference/findr/{name}.tsv.gz"), sep="\t")


@cache
def untied(name):
    """The peers rank equal values in sample order. Breaking the ties that way hands us their normalised values."""
    return data(name).rank(method="first")


def beside(run, name):
    expected = reference(name)
    expected = expected[expected.source.isin(run.to_pandas().source)]
    found = run.to_pandas().merge(expected, on=["source", "target"], suffixes=("", "_peer"), validate="1:1")
    assert len(found) == len(expected) == len(run)
    return found


def causal(expression=None, **options):
    inputs = {"genotypes": data("genotypes"), "eqtls": data("gene_eqtls"), "sources": FOUR, "keep_linked": True}
    inputs["hidden_factors"] = 0
    return ew.score(
        "causal", expression=untied("gene_expression") if expression is None else expression, **inputs | options
    )


def assert_close(found, expected, tolerance):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def assert_same_qvalues(found, column, expected):
    """Tied probabilities get the q-value of the last of them, where the peer goes by table order."""
    assert_close(found.qvalue, found.groupby(found[column].round(12))[expected].transform("max"), 1e-6)


def test_normal_scores():
    expected = reference("biofindr_normalised").set_index("sample")
    ours = normal_scores(data("gene_expression")[expected.columns].T.to_numpy()).T * np.sqrt(360)
    assert_close(ours[:, :2], expected.iloc[:, :2], 1e-8)
    # SPIRE1 has one tie, and its two samples share their mean rank.
    moved = np.flatnonzero(abs(ours[:, 2] - expected.SPIRE1) > 1e-4)
    assert len(moved) == 2
    assert ours[moved[0], 2] == ours[moved[1], 2]


def test_likelihood_ratios_and_pvalues():
    found = beside(causal(tests=True), "biofindr_llr_pvalues")
    for test in 2, 3, 4, 5:
        assert_close(found[f"llr{test}"], found[f"llr{test}_peer"], 1e-8)
        np.testing.assert_allclose(found[f"pvalue{test}"], found[f"pval{test}"], rtol=1e-7)
    np.testing.assert_allclose(found.pvalue, np.maximum(found.pval2, found.pval5), rtol=1e-7)
    found = beside(ew.score("coexpression", expression=untied("gene_expression"), sources=FOUR), "biofindr_llr_pvalues")
    assert_close(-0.5 * np.log1p(-(found.correlation**2)), found.llr0, 1e-8)
    np.testing.assert_allclose(found.pvalue, found.pval0, rtol=1e-7)


@pytest.mark.parametrize("source", FOUR)
@pytest.mark.parametrize("test", [0, 2, 3, 4, 5])
def test_kernels_given_the_peers_null_share_and_moments(source, test):
    fit = reference("biofindr_fits").set_index(["source", "test"]).loc[source, test]
    scores = pd.DataFrame(normal_scores(untied("gene_expression").T.to_numpy()), data("gene_expression").columns)
    own, variant = (np.array([values], float) for values in (scores.loc[source], data("genotypes")[fit.variant]))
    frames = Frames.of(np.full((1, 360), 360**-0.5), own, contrasts_of(variant, np.array([True])))
    shares, table = (
        explain([test], frames, frames.vectors @ scores.drop(source).T.to_numpy())[0][0, 0],
        null_of(test, frames)[0],
    )
    assert (table.a, table.b) == (fit.null_a, fit.null_b)
    assert null_share(np.exp(table.log_tail(shares))) == pytest.approx(fit.pi0, abs=1e-8)

    size = table.a + table.b
    mixture = fit_mixture(shares, table, fit.pi0, (table.a / size, table.a * (table.a + 1) / (size * (size + 1))))
    assert (mixture is not None) == (fit.moments_status == "fitted")
    if mixture:
        assert (mixture.a, mixture.b) == pytest.approx((fit.moments_a, fit.moments_b), rel=1e-6)
    density = KernelDensity(shares, table, fit.pi0)
    assert density.bandwidth == pytest.approx(fit.kde_bandwidth, abs=1e-8)
    histogram = partial(Histograms(shares[None], np.arange(1), null_of(test, frames)), 0)
    curves = {"hist": histogram, "moments": mixture or histogram, "kde": density if fit.pi0 < 1 else np.zeros_like}
    for method, curve in curves.items():
        expected = reference(f"biofindr_posteriors_{method}").query("source == @source")[f"P{test}"]
        assert_close(curve(shares), 1 - expected if test == 3 else expected, 1e-6)


@pytest.mark.parametrize("method", ["hist", "kde"])
def test_posteriors(method):
    found = beside(causal(tests=True, method=method), f"biofindr_posteriors_{method}")
    # The peer's kde gives every target 0 when the null share is 1. We do so only if no target is clearly true.
    clear = found.groupby("source").pvalue2.transform("min") * 2999 <= 0.01
    for test in 2, 3, 4, 5:
        same = ~clear if (method, test) == ("kde", 2) else slice(None)
        assert_close(found[f"p{test}"][same], found[f"P{test}"][same], 1e-6)


@pytest.mark.parametrize(("ours", "theirs"), [("iv", "IV"), ("mediation", "mediation"), ("orig", "orig")])
def test_combinations_and_posterior_qvalues(ours, theirs):
    options = {"combination": ours, "method": "kde", "qvalue": "posterior"}
    bipartite = causal(
        untied("mirna_expression"),
        targets=untied("gene_expression"),
        eqtls=data("mirna_eqtls"),
        sources=data("mirna_expression").columns[:2],
        **options,
    )
    for found in beside(causal(**options), "biofindr_combined_kde"), beside(bipartite, "biofindr_bipartite_causal_kde"):
        assert_close(found.score, found[theirs], 1e-6)
        assert_same_qvalues(found, theirs, f"q_{theirs}")


def test_association_and_bipartite_coexpression():
    genes, variants = untied("gene_expression"), data("genotypes")[["rs34324679", "rs35595789"]]
    run = ew.score("association", expression=genes, genotypes=variants, method="hist")
    found = beside(run, "biofindr_association")
    assert_close(found.score, found["hist"], 1e-6)
    for method in "hist", "kde":
        run = ew.score("coexpression", expression=untied("mirna_expression").iloc[:, :2], targets=genes, method=method)
        found = beside(run, "biofindr_bipartite_coexpression")
        assert_close(found.score, found[method], 1e-6)


def test_kde_keeps_the_cis_target_that_the_peer_zeroes():
    variants = data("genotypes")[["rs34324679", "rs35595789"]]
    run = ew.score("association", expression=untied("gene_expression"), genotypes=variants, method="kde")
    found = beside(run, "biofindr_association").set_index(["source", "target"])
    assert_close(found.loc["rs35595789"].score, found.loc["rs35595789"].kde, 1e-6)
    assert found.kde["rs34324679", "WDR97"] == 0
    assert found.score["rs34324679", "WDR97"] > 0.9999


@pytest.mark.parametrize("combination", ["none", "prod", "mean", "anti"])
def test_symmetrised_coexpression(combination):
    genes = untied("gene_expression").iloc[:, :80]
    run = ew.score("coexpression", expression=genes, combination=combination, method="kde")
    assert run.directed == (combination in ("none", "anti"))
    assert len(run) == 80 * 79 // (1 if run.directed else 2)
    # Among 79 targets the peer can find a null share of 0 by chance, and then calls every target.
    expected = reference("biofindr_coexpression_symmetrised_kde")
    misled = expected.groupby("source")["none"].min().loc[lambda least: least == 1].index
    found = run.to_pandas().merge(expected)
    found = found[~found.source.isin(misled) & ~found.target.isin(misled)]
    assert len(found) > 0.8 * len(run)
    assert_close(found.score, found[combination], 1e-6)


def test_our_departures_end_to_end():
    """Mean ranks move a posterior by little; the right null moment moves it by much."""
    tied = beside(causal(data("gene_expression"), tests=True, method="kde"), "biofindr_posteriors_kde")
    assert 1e-6 < max(abs(tied[f"p{test}"] - tied[f"P{test}"]).max() for test in (2, 3, 4, 5)) < 0.003
    moments = beside(causal(tests=True, method="moments"), "biofindr_posteriors_moments")
    assert 0.1 < max(abs(moments[f"p{test}"] - moments[f"P{test}"]).max() for test in (2, 3, 4, 5)) < 0.71


def test_c_findr_pvalues(monkeypatch):
    """Given its normal scores, which are those of r / (n + 1)."""
    monkeypatch.setattr(
        normalise, "_score_of_rank", lambda count: stats.norm.ppf(np.arange(2, 2 * count + 1) / 2 / (count + 1))
    )
    discrete = beside(causal(tests=True, sources=FOUR[:3]), "cfindr_discrete")
    anchors, mirnas = data("continuous_instruments"), data("mirna_expression").columns[:2]
    eqtls = pd.DataFrame({"variant": anchors.columns[:2], "gene": mirnas})
    run = causal(
        untied("mirna_expression"),
        targets=untied("gene_expression"),
        genotypes=anchors,
        eqtls=eqtls,
        sources=None,
        tests=True,
    )
    for found in discrete, beside(run, "cfindr_continuous"):
        for test in 2, 3, 4, 5:
            assert_close(found[f"pvalue{test}"], found[f"pval{test}"], 1e-2)


@pytest.mark.parametrize("method", ["greedy-edges", "heuristic-sort", "greedy-insertion"])
def test_dag(method):
    expected = reference("dag")
    kept = ew.dag(expected[["source", "target", "probability"]], method=method).to_pandas()
    expected = expected[expected[method.replace("-", "_")] == 1]
    assert kept[["source", "target"]].to_numpy().tolist() == expected[["source", "target"]].to_numpy().tolist()


def test_the_main_job(cli, workspace):
    folder = shared("data/geuvadis")
    files = {"expression": "gene_expression", "genotypes": "genotypes", "eqtls": "gene_eqtls"}
    inputs = [word for role, name in files.items() for word in (f"--{role}", folder / f"{name}.tsv.gz")]
    assert (
        "Left out 76 pairs: the target's own eQTL"
        in cli("score", "causal", *inputs, "--fdr", "0.05", "--name", "geuvadis").out
    )
    edges = workspace["geuvadis"].to_pandas()
    assert len(edges) > 5
    assert not (edges.linkage_r2 > 0.5).any()
    hubs = "MATCH (a)-[r:REGULATES {run: 'geuvadis'}]->(b) RETURN a.id AS gene, count(b) AS targets"
    hubs += " ORDER BY targets DESC LIMIT 5"
    counts = [int(line.split()[1]) for line in cli("query", hubs).out.splitlines()[1:]]
    assert counts == edges.source.value_counts().head(5).tolist()

    with_linked = causal(data("gene_expression"), sources=None, qvalue="bh", fdr=0.05).to_pandas()
    assert len(with_linked) == 45
    assert 20 <= (with_linked.linkage_r2 > 0.5).sum() <= 25
