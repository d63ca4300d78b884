"""Default tests on data that break their models. Each simulation knows which pairs interact."""

import numpy as np
import pandas as pd
import pytest

import edgewise as ew
from benchmarks.delta_screens import discoveries, dose_screen, guide_screen
from tests.plugins.delta.tables import delta


def survey(random, spread=0.0, exposed=0.3, hazard=0.1, informative=0.0, towns=None):
    """No exposure does anything. With `towns`, whole towns are exposed, and they differ in risk."""
    town, weight = random.integers(0, towns or 1500, 1500), random.lognormal(0, spread, 1500)
    hazard = hazard * weight**informative * (random.gamma(3, 1 / 3, towns)[town] if towns else 1)
    exposures = random.random((1500, 14)) < exposed
    frame = pd.DataFrame(1 * (exposures[town] if towns else exposures)).add_prefix("x")
    design = {"cluster": "design"} if towns else {"weights": "design"}
    frame = frame.assign(ill=1 * (random.exponential(size=1500) < hazard), design=town if towns else weight)
    return delta(cohort=frame, outcome="ill", **design)


@pytest.mark.parametrize(
    "options",
    [
        {"spread": 1.5},
        {"spread": 1, "exposed": 0.12, "hazard": 1.5},
        {"spread": 1, "exposed": 0.15, "informative": -0.7},
        {"towns": 30, "hazard": 0.2},
    ],
)
def test_sparse_cells_of_a_survey_keep_the_test_at_its_size(options):
    random = np.random.default_rng(0)
    edges = pd.concat(survey(random, **options) for _ in range(6))
    tested = edges.dropna(subset=["pvalue", "low", "high"])
    assert 0.015 < (tested.pvalue < 0.05).mean() < 0.07
    assert ((tested.pvalue < 0.05) == (tested.low * tested.high > 0)).all()
    assert edges.note[edges.pvalue.isna()].str.contains("is empty|one cluster").all()


def test_a_product_of_covariates_is_adjusted_for_among_many():
    """The exposures are harmless. They, and the risk, rise with age in one sex and fall in the other."""
    random = np.random.default_rng(0)
    age, sex = random.normal(size=30_000), random.choice([-1, 1], 30_000)
    frame = pd.DataFrame(1 * (random.logistic(0.7, 1, (7, 30_000)) < age * (0.4 + sex)).T).add_prefix("x")
    ill = 1 * (random.exponential(size=30_000) < 0.12 * np.exp(age * (0.5 + sex)))
    frame = frame.assign(age=age, sex=sex, region=random.integers(0, 5, 30_000), ill=ill)
    assert abs(delta(cohort=frame, outcome="ill", covariate="region,sex,age").z.mean()) < 0.6


def test_oversampled_cases_lose_no_power():
    """Every case and a twentieth of the others: the error is that of the four sampled odds."""
    cases, others = np.array([200, 300, 300, 520]), np.full(4, 300)
    cell = np.tile(np.arange(4), 2).repeat(np.r_[cases, others])
    ill = 1 * (np.arange(len(cell)) < cases.sum())
    frame = pd.DataFrame({"a": cell // 2, "b": cell % 2, "ill": ill, "weight": 20 - 19 * ill})
    edge, risks = delta(cohort=frame, outcome="ill", weights="weight").iloc[0], cases / (cases + 20 * others)
    assert edge.lr == pytest.approx(edge.score**2 / (risks**2 @ (1 / cases + 1 / others)), rel=0.15)


@pytest.mark.parametrize("blocks", [False, True])
def test_drugs_that_kill_nearly_everything_are_not_antagonistic(blocks):
    random, (pair, plate, a, b) = np.random.default_rng(0), np.indices((600, 3, 5, 5)).reshape(4, -1)
    killing = random.uniform(0.6, 1.2, (2, 600))[:, pair]
    viability = np.exp(-killing[0] * a - killing[1] * b - 0.5 * (pair < 100) * (a * b > 0))
    table = pd.DataFrame({"cell_line": pair, "block_id": plate * blocks, "conc1": a, "conc2": b})
    table = table.assign(drug1="X", drug2="Y", response=100 * random.normal(viability, 0.02))
    edges = ew.score("delta-dose", doses=table, response="viability", brief=True).to_pandas()
    planted = edges.cell_line.astype(int) < 100
    assert abs(edges.score[~planted].mean()) < 0.02 and 0.025 < (edges.pvalue[~planted] < 0.05).mean() < 0.075
    assert (edges.qvalue[planted] < 0.1).mean() > 0.5


def test_wild_readings_neither_make_nor_hide_synergy():
    random = np.random.default_rng(0)
    screen = dose_screen(random, 600, 50)
    wild = random.random(len(screen["doses"])) < 0.02
    screen["doses"].loc[wild, "response"] = random.uniform(0, 120, wild.sum())
    false, found, rejected = discoveries("delta-dose", screen, 50)
    assert found >= 45 and false <= 10 and rejected < 7.5
    edges = ew.score("delta-dose", **screen, brief=True).to_pandas()
    clean = ew.score("delta-dose", **dose_screen(np.random.default_rng(0), 600, 50), brief=True).to_pandas()
    assert (edges.score - 0.3 * (edges.index < 50)).std() < 1.15 * (clean.score - 0.3 * (clean.index < 50)).std()


@pytest.mark.parametrize("fault", ["bottleneck", "shallow", "unselected"])
def test_a_failed_replicate_is_left_out(fault):
    random = np.random.default_rng(0)
    table = guide_screen(random, 200, hits=20)["fitness"]
    assert not any(
        "replicate's noise" in note for note in ew.score("delta-fitness", fitness=table, controls="NTC").notes
    )
    reads = {
        "bottleneck": table.line_rep1 * random.gamma(0.5, 2, len(table)),
        "shallow": table.line_rep1 / 1000,
        "unselected": table.plasmid * random.gamma(15, 1 / 15, len(table)),
    }
    tables = table.assign(line_rep1=random.poisson(reads[fault])), table.drop(columns="line_rep1")
    found, expected = (ew.score("delta-fitness", fitness=one, controls="NTC") for one in tables)
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas())
    assert any("Not used: line_rep1" in note for note in found.notes)


def test_unedited_cells_do_not_make_essential_genes_buffer_each_other():
    """No pair interacts, but 5% of every construct's cells escape, however many reads there are."""
    random, (a, b) = np.random.default_rng(0), np.indices((96, 96)).reshape(2, -1)
    cost = np.r_[random.uniform(1, 5, 12), np.zeros(20)].repeat(3)
    genes, start = np.array([*(f"g{gene}" for gene in range(30)), "NTC", "NTC"]), random.poisson(2000, len(a))
    left = start * (0.05 + 0.95 * 2 ** -(cost[a] + cost[b])) * random.lognormal(0, 0.15, len(a))
    table = pd.DataFrame({"gene_a": genes[a // 3], "gene_b": genes[b // 3], "guide_a": a, "guide_b": b})
    table = table.assign(plasmid=start, final=random.poisson(left))
    edges = ew.score("delta-fitness", fitness=table, controls="NTC").to_pandas()
    assert (edges.qvalue <= 0.1).sum() <= 2 and edges.pvalue.isna().sum() <= 12 * 11 / 2
