"""Dose matrices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import edgewise as ew
from benchmarks.delta_screens import discoveries, dose_screen

OLD_NAMES = {"drug1": "drug_row", "drug2": "drug_col", "conc1": "conc_r", "conc2": "conc_c"}


def matrix(seed=0, delta=0.4):
    """Percent viability in three replicates of 3 x 4 doses."""
    a, b, _ = np.indices((3, 4, 3)).reshape(3, -1)
    viability = 95 * np.exp(-0.3 * a - 0.2 * b - delta * (a * b > 0) + np.random.default_rng(seed).normal(0, 0.02, 36))
    return pd.DataFrame({"block_id": 1, "drug1": "X", "drug2": "Y", "conc1": a, "conc2": b / 10, "response": viability})


def dose(table, response="viability", **options):
    return ew.score("delta-dose", doses=table, response=response, **options).to_pandas()


def test_cells_and_their_mean_by_formula():
    table = matrix()
    wells = table.groupby(["conc1", "conc2"]).response
    v, w = wells.mean().unstack().to_numpy() / 100, ((wells.sem() / wells.mean()) ** 2).unstack().to_numpy()
    expected = v[1:, :1] * v[:1, 1:] / v[0, 0]
    cells = dose(table, per="cell")
    assert_allclose(cells.score, np.log(expected / v[1:, 1:]).ravel())
    assert_allclose(cells.bliss_excess, (expected - v[1:, 1:]).ravel())
    assert_allclose(cells.se**2, (w[0, 0] + w[1:, :1] + w[:1, 1:] + w[1:, 1:]).ravel())
    run = ew.score("delta-dose", doses=table, response="viability")
    edge = run.to_pandas().iloc[0]
    assert (edge.score, edge.bliss_excess, edge.cells) == pytest.approx(
        (cells.score.mean(), cells.bliss_excess.mean(), 6)
    )
    assert edge.se**2 == pytest.approx(w[0, 0] + w[1:, 0].sum() / 4 + w[0, 1:].sum() / 9 + w[1:, 1:].sum() / 36)
    assert_allclose(run.table("cells").delta, cells.score)


def test_layouts_and_scales_agree():
    table = matrix()
    score = dose(table).score[0]
    assert dose(table.rename(columns=OLD_NAMES)).score[0] == score
    assert dose(table.assign(response=100 - table.response), "inhibition").score[0] == pytest.approx(score)
    assert dose(table.assign(response=table.response / 100), scale="fraction").score[0] == pytest.approx(score)
    assert dose(table[3:]).score[0] == dose(table, untreated="one").score[0] != score


def test_blocks_join_within_a_cell_line_whichever_way_round():
    turned = matrix(1, 0.8).rename(columns={"drug1": "drug2", "drug2": "drug1", "conc1": "conc2", "conc2": "conc1"})
    parts = [
        matrix().assign(cell_line="P"),
        turned.assign(block_id=2, cell_line="P"),
        matrix(2, -1).assign(cell_line="Q"),
    ]
    pairs, blocks = dose(pd.concat(parts)), dose(pd.concat(parts), per="block")
    assert_allclose(blocks.score, [0.4, 0.8, -1], atol=0.05)
    assert_allclose(pairs.score, [blocks.score[:2].mean(), blocks.score[2]])
    assert pairs.se[0] == pytest.approx(np.hypot(*blocks.se[:2]) / 2)
    assert (list(pairs.blocks), list(pairs.cell_line), set(blocks.source)) == ([2, 1], ["P", "Q"], {"X"})


def test_no_survivors_and_missing_singles():
    table = matrix().query("conc1 != 0 or conc2 != 0.1").copy()
    table.loc[(table.conc1 == 2) & (table.conc2 == 0.3), "response"] = -1
    run = ew.score("delta-dose", doses=table, response="viability", per="cell")
    cells = run.to_pandas()
    assert list(cells.score.isna()) == [1, 0, 0, 1, 0, 1] and cells.bliss_excess[5] > 0
    assert [note.split(",")[0] for note in run.notes[-2:]] == ["2 pairs: no delta", "1 pair: no delta"]
    edge = dose(table).iloc[0]
    assert edge.cells == 3 and "no survivor" in edge.note
    floored = dose(table, per="cell", floor=0.01).iloc[5]
    assert floored.score == pytest.approx(np.log(floored.expected / 0.01)) and "floor" in floored.note


def hill(dose, depth, c, h, top=1.0):
    return top - depth * dose**h / (c**h + dose**h)


def surface(function, names="XY"):
    a, b = (part.ravel() for part in np.meshgrid(*[[0, 0.1, 0.3, 1, 3, 10]] * 2, indexing="ij"))
    return pd.DataFrame(
        {"drug1": names[0], "drug2": names[1], "conc1": a, "conc2": b, "response": 100 * function(a, b)}
    )


@pytest.mark.parametrize("names", ["XX", "XY"])
def test_a_drug_with_itself_has_no_loewe_excess(names):
    run = ew.score("delta-dose", doses=surface(lambda a, b: hill(a + b, 0.99, 2, 2.5), names), response="viability")
    assert run.to_pandas().bliss_excess[0] > 0.01 and run.to_pandas().hsa_excess[0] > 0.02
    assert_allclose(run.table("cells").loewe_excess, 0, atol=1e-6)
    assert any("disagree in sign" in note and "Loewe for 1" in note for note in run.notes)


def test_independent_drugs_have_no_zip_excess():
    cells = dose(surface(lambda a, b: hill(a, 0.7, 1, 2) * hill(b, 0.9, 2, 0.8)), per="cell")
    assert_allclose(cells[["score", "bliss_excess", "zip_excess"]], 0, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_hsa_loewe_and_zip_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    table = surface(
        lambda a, b: hill(a, 0.7, 1, 1.5) * hill(b, 0.9, 2, 1) * 0.8 ** (a * b > 0) + random.normal(0, 0.01, 36)
    )
    v, doses, cells = (
        table.response.to_numpy().reshape(6, 6) / 100,
        table.conc2[1:6].to_numpy(),
        dose(table, per="cell"),
    )

    def fit(values, top):
        bounds = ([top - 1.5, 1e-4, 0.1], [top, 1e4, 10])
        found = optimize.least_squares(
            lambda p: hill(doses, *p, top) - values, [top / 2, 1, 1], bounds=bounds, gtol=1e-14
        )
        return (*found.x, top)

    a, b = fit(v[1:, 0], v[0, 0]), fit(v[0, 1:], v[0, 0])
    alone = hill(doses, *a), hill(doses, *b)

    def loewe(i, j):
        def shares(level):
            ends = ((doses[i], a), (doses[j], b))
            return sum(d / c * max(depth / (top - level) - 1, 0) ** (1 / h) for d, (depth, c, h, top) in ends) - 1

        return optimize.brentq(shares, -1, v[0, 0] - 1e-9)

    assert_allclose(cells.hsa_excess, (np.minimum(v[1:, :1], v[:1, 1:]) - v[1:, 1:]).ravel())
    assert_allclose(cells.loewe_excess, [loewe(i, j) - v[i + 1, j + 1] for i, j in np.ndindex(5, 5)], atol=1e-4)
    columns = np.array([hill(doses, *fit(v[1:, j + 1], alone[1][j])) for j in range(5)]).T
    rows = np.array([hill(doses, *fit(v[i + 1, 1:], alone[0][i])) for i in range(5)])
    assert_allclose(cells.zip_excess, (np.outer(*alone) / v[0, 0] - (rows + columns) / 2).ravel(), atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"blocks": True}])
def test_replicates_give_a_test_of_the_right_size(options):
    false, found, rejected = discoveries("delta-dose", dose_screen(np.random.default_rng(0), 600, 50, **options), 50)
    assert found >= 45 and false <= 10 and 2.5 < rejected < 7.5


def test_whole_matrices_as_replicates_give_students_interval():
    blocks = pd.concat(matrix(seed)[::3].assign(block_id=seed) for seed in range(4))
    edge, expected = dose(blocks).iloc[0], stats.ttest_1samp(dose(blocks, per="block").score, 0)
    assert (edge.pvalue, edge.low, edge.high) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_the_error_of_another_measure_is_the_spread_of_its_estimates():
    edges = dose(pd.concat(matrix(seed).assign(cell_line=seed) for seed in range(300)), measure="hsa", brief=True)
    assert edges.pooled_se.mean() == pytest.approx(edges.score.std(), rel=0.15)
    assert "bliss_excess" not in edges


@pytest.mark.parametrize(("name", "values"), [("cell", "PQ"), ("tissue", "PQ"), ("hours", (24, 72.5))])
@pytest.mark.parametrize("second_block", [1, 2])
def test_a_column_that_divides_the_matrices_keeps_them_apart(name, values, second_block):
    parts = matrix().assign(**{name: values[0]}), matrix(1, -1).assign(**{name: values[1]}, block_id=second_block)
    table = pd.concat(parts).assign(row=lambda rows: rows.conc1, replicate=np.arange(72) % 3, study="ours")
    run = ew.score("delta-dose", doses=table, response="viability")
    assert_allclose(run.to_pandas().score, [dose(part).score[0] for part in parts])
    assert any("Averaged over rows that differ in row, replicate" in note for note in run.notes)
    assert len(dose(table, conditions="none")) == (2 if name == "cell" else 1)
    assert len(dose(table, conditions="replicate")) == (6 if name == "cell" else 3)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (matrix(), {"response": None}, "--response is required"),
        (matrix(), {"response": "inhibition"}, "untreated wells have"),
        (matrix().eval("response = response / 100"), {}, "--scale"),
        (matrix(), {"scale": "fraction"}, "--scale percent"),
        (matrix().query("conc1 == 0"), {}, "no row with two drugs"),
        (matrix().eval("conc1 = -conc1"), {}, "row 13, column 'conc1'.*negative"),
        (matrix().assign(conc_unit=["uM", "nM"] * 18), {}, "several units"),
        (pd.concat([matrix().assign(patient=7), matrix().assign(patient=8)]), {}, "--conditions patient"),
        (matrix(), {"conditions": "hours"}, "no further column"),
    ],
)
def test_mistakes_are_refused(table, options, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        dose(table, **options)


def test_matrices_that_differ_more_than_their_wells_replicates_keep_the_test_at_its_size():
    """No pair interacts. A well's three readings share the error of its dispensing, which only other plates show."""
    random, (pair, plate, a, b, _) = np.random.default_rng(0), np.indices((600, 3, 3, 3, 3)).reshape(5, -1)
    errors = random.normal(0, 0.03, len(a) // 3).repeat(3) + random.normal(0, 0.03, len(a))
    table = pd.DataFrame({"cell_line": pair, "block_id": plate, "drug1": "X", "drug2": "Y", "conc1": a, "conc2": b})
    edges = dose(table.assign(response=100 * np.exp(errors - 0.3 * a - 0.2 * b)))
    assert 0.025 < np.mean(edges.pvalue < 0.05) < 0.075
