"""The tests of screens, and their pooled variances."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import edgewise as ew
from benchmarks.delta_screens import colony_screen, discoveries, guide_screen
from benchmarks.workloads import workload
from edgewise_delta.student import Prior, apparent_df
from edgewise_delta.tails import log_tails
from tests.plugins.delta.test_fitness import costanzo, fitness, plain
from tests.support import shared


def test_the_prior_recovers_how_variances_are_spread():
    random = np.random.default_rng(0)
    true = 0.3 * 8 / random.chisquare(8, 50_000)
    prior = Prior.of(true * random.chisquare(3, len(true)) / 3, 3.0)
    assert (prior.variance, prior.df) == pytest.approx((0.3, 8), rel=0.06)
    assert_allclose(Prior(2.0, 4.0).moderated(np.array([5.0, np.nan]), 2.0), [[3, 2], [6, 4]])
    assert apparent_df(random.chisquare(5, 50_000)) == pytest.approx(5, rel=0.03)


@pytest.mark.parametrize(
    ("simulate", "options"),
    [(guide_screen, {}), (guide_screen, {"guides": 1}), (colony_screen, {}), (colony_screen, {"summarised": True})],
)
def test_planted_pairs_are_found_and_little_else(simulate, options):
    random = np.random.default_rng(1)
    false, _, rejected = discoveries("delta-fitness", simulate(random, **options), 0)
    assert false <= 2 and 2 < rejected < 7
    false, found, _ = discoveries("delta-fitness", simulate(random, hits=50, **options), 50)
    assert found >= 30 and false <= 0.2 * found


@pytest.mark.parametrize(
    ("simulate", "options"),
    [
        (guide_screen, {"guides": 2}),
        (guide_screen, {"dropouts": 0.03}),
        (colony_screen, {"summarised": True, "stated": True, "replicates": 3}),
    ],
)
def test_the_false_discovery_rate_holds(simulate, options):
    random = np.random.default_rng(0)
    screens = (simulate(random, hits=50, **options) for _ in range(12))
    false, found, _ = np.sum([discoveries("delta-fitness", screen, 50) for screen in screens], axis=0)
    assert false / (false + found) < 0.115  # one standard error above 0.1


def test_a_construct_that_dropped_out_is_left_out_and_counted():
    table = guide_screen(np.random.default_rng(6), 60)["fitness"]
    lost = table.query("gene_a == 'a7' and gene_b == 'b7'").plasmid.idxmax()
    expected = fitness(table.drop(index=lost), controls="NTC")
    table.loc[lost, table.columns[-3:]] = 20
    run = ew.score("delta-fitness", fitness=table, controls="NTC")
    assert_allclose(run.to_pandas()[["score", "se"]], expected[["score", "se"]])
    assert any("that fell far below" in note for note in run.notes)


def test_pgpen_finds_the_published_synthetic_lethals():
    counts = shared("data/sga/pgpen_hela_counts.tsv.gz")
    published = pd.read_csv(shared("data/sga/pgpen_hela_published.tsv.gz"), sep="\t").query(
        "HeLa_GI_flag == 'SL_in_HeLa'"
    )
    edges = fitness(counts, controls="NTC", start="HeLa_plasmid")
    assert edges.se.notna().all() and (edges.pvalue.notna() | edges.note.notna()).all()
    called = {frozenset(pair) for pair in edges.query("qvalue <= 0.1 and score < 0")[["source", "target"]].to_numpy()}
    assert len(called & set(map(frozenset, zip(published.target1, published.target2, strict=True)))) >= 42
    assert len(called) < 70


def test_stated_errors_give_the_normal_test_and_choosing_the_strongest_has_its_price():
    table = plain(("x", "y", 0.8, 0.5, 0.2, 0.01, 0.02, 0.04), more=("se_a", "se_b", "se_ab"))
    p = 2 * stats.norm.sf(0.1 / np.linalg.norm([0.01, 0.02, 0.04]))
    assert fitness(table).pvalue[0] == pytest.approx(p, rel=1e-4)
    assert fitness(pd.concat([table, table.assign(fitness_ab=0.3)]), repeats="strongest").pvalue[0] == pytest.approx(
        2 * p, rel=1e-4
    )


def test_one_pairs_replicates_give_students_test():
    a, b, ab = np.random.default_rng(2).normal([[0.9], [0.8], [0.6]], 0.03, (3, 5))
    table = pd.DataFrame({"a": "x", "b": "y", "fitness_a": a, "fitness_b": b, "fitness_ab": ab})
    assert fitness(table).pvalue[0] == pytest.approx(stats.ttest_1samp(ab + 1 - a - b, 0).pvalue)
    with pytest.raises(ew.EdgewiseError, match="fdr"):
        fitness(pd.concat([table[:1]] * 3), fdr=0.1)


def test_deviations_of_colonies_are_scaled_to_the_scores():
    table = colony_screen(np.random.default_rng(3), 2000, summarised=True)["fitness"]
    layout = costanzo(table.assign(a=table.a + "_sn1", b=table.b + "_dma1", array="DMA30"))
    assert 0.03 < (fitness(layout).pvalue < 0.05).mean() < 0.07


@pytest.mark.parametrize(
    "names", [("gRNA1_seq", "gRNA2_seq"), ("sgRNA_A_id", "sgRNA_B_id"), ("left_guide", "right_guide"), ("U6", "H1")]
)
def test_guide_columns_are_found_by_name_or_by_their_dna(names):
    given = guide_screen(np.random.default_rng(4), 30)
    table, expected = given["fitness"], fitness(given["fitness"], controls="NTC")
    dna = {f"g{k}": "ACGTACGTACGTACGTAC" + "ACGT"[k % 4] + "AC"[k // 4] for k in range(6)}
    renamed = table.replace(dna).rename(columns=dict(zip(("guide_a", "guide_b"), names, strict=True)))
    pd.testing.assert_frame_equal(fitness(renamed, controls="NTC"), expected)
    both = renamed.assign(guide1_name=table.guide_a, guide2_name=table.guide_b)
    pd.testing.assert_frame_equal(fitness(both, controls="NTC"), expected)
    without = ew.score("delta-fitness", fitness=table.drop(columns=["guide_a", "guide_b"]), controls="NTC")
    assert any("no two columns of guides" in note for note in without.notes)


def test_two_lethal_genes_are_not_called_buffering():
    table = guide_screen(np.random.default_rng(5), 60)["fitness"]
    table.loc[(table.gene_a == "a0") | (table.gene_b == "b0"), table.columns[-3:]] = 1
    edge = fitness(table, controls="NTC").set_index("source").loc["a0"]
    assert edge.score > 5 and np.isnan(edge.pvalue) and "too few reads" in edge.note


def test_tails_stay_exact_below_the_smallest_float():
    """Far out, Student's two tails are 2 f(t) (df + t^2) / (df t). Chi-square's with 2 degrees is exp(-x / 2)."""
    expected = stats.t.logpdf(1e4, 1000) + np.log(2 * (1000 + 1e8) / 1e7)
    assert_allclose(log_tails(np.array([1e8]), 1, 1000), expected, 1e-9)
    assert_allclose(log_tails(np.array([5000.0, 1.0]), np.array([2, 0])), [-2500, np.nan])


@pytest.mark.parametrize(("scorer", "role"), [("delta-fitness", "fitness"), ("delta-dose", "doses")])
def test_a_screen_without_a_test_loads_neither_pandas_nor_numba(scorer, role, tmp_path):
    options = workload(scorer, 0.01)
    options[role].to_csv(tmp_path / "screen.csv", index=False)
    options[role] = "screen.csv"
    script = f"import sys, edgewise; edgewise.score({scorer!r}, **{options}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"pandas", "numba", "scipy"} & set(loaded.stdout.split())


def test_rows_that_differ_more_than_their_errors_keep_the_test_at_its_size():
    """No pair interacts. A row's four readings share an error that only the pair's other rows show."""
    random, pair = np.random.default_rng(0), np.arange(2000).repeat(3)
    readings = random.normal(random.normal(0.8, 0.05, len(pair)), 0.04, (4, len(pair)))
    table = pd.DataFrame({"a": "q", "b": pair, "fitness_ab": readings.mean(axis=0), "se_ab": stats.sem(readings)})
    edges = fitness(table.assign(fitness_a=0.9, fitness_b=0.9, se_a=0.001, se_b=0.001))
    assert 0.035 < (edges.pvalue < 0.05).mean() < 0.065
