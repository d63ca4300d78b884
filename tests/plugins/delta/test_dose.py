"""Dose matrices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import edgewise as ew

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
    assert [note.split(",")[0] for note in run.notes] == ["2 pairs: no delta", "1 pair: no delta"]
    edge = dose(table).iloc[0]
    assert edge.cells == 3 and "no survivor" in edge.note
    floored = dose(table, per="cell", floor=0.01).iloc[5]
    assert floored.score == pytest.approx(np.log(floored.expected / 0.01)) and "floor" in floored.note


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
    ],
)
def test_mistakes_are_refused(table, options, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        dose(table, **options)
