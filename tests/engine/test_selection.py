"""Selection and q-values against brute force, on every path that the engine can take."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

import edgewise as ew
from edgewise.engine import checkpoints, qvalues, selection, worker
from tests.support import Lookup, lookup_matrix


def random_table(seed, size):
    rng = np.random.default_rng(seed)
    values = rng.random((size, size))
    hubs = rng.random(size) < 0.3
    values[hubs] = 1 - values[hubs] ** 8
    values = np.where(rng.random(values.shape) < 0.3, values.round(1), values)
    values[rng.random(values.shape) < 0.05] = np.nan
    values[rng.random(values.shape) < 0.05] = -99
    return lookup_matrix(values)


def brute_force(table, layout, correction, weighted, fdr, min_score, top):
    cells = [
        (i, j) for i in range(len(table)) for j in range(len(table)) if (i < j if layout == "triangle" else i != j)
    ]
    rows = [(table.index[i], table.index[j], table.iat[i, j], 1 + 4 * (i % 3) * weighted) for i, j in cells]
    edges = pd.DataFrame(rows, columns=["source", "target", "score", "weight"]).query("score != -99")
    tested = edges.dropna()
    if correction == "bh":
        errors = (1 - tested.score) / tested.weight
        rates = tested.weight.sum() * errors / errors.rank(method="max")
        edges["qvalue"] = errors.map(lambda error: min(1, rates[errors >= error].min()))
    elif correction == "posterior":
        edges["qvalue"] = tested.score.map(lambda score: (1 - tested.score[tested.score >= score]).mean())
    pairs = len(edges)
    if fdr:
        edges = edges[edges.qvalue <= fdr]
    if min_score:
        edges = edges[edges.score >= min_score]
    if top:
        ends = edges.dropna(subset="score")
        if layout == "triangle":
            ends = pd.concat([ends, ends.rename(columns={"source": "target", "target": "source"})])
        best = ends.sort_values(["score", "target"], ascending=[False, True]).groupby("source").head(top)
        edges = edges[edges.index.isin(best.index)]
    return edges, pairs


@settings(max_examples=250)
@given(
    seed=st.integers(0, 10_000),
    size=st.integers(2, 24),
    layout=st.sampled_from(["grid", "triangle", "listed"]),
    test=st.sampled_from([(None, False), ("bh", False), ("bh", True), ("posterior", False)]),
    fdr=st.sampled_from([None, 0.0513, 0.3117]),
    min_score=st.sampled_from([None, None, 0.7, 0.999]),
    top=st.sampled_from([None, None, 1, 3, 50]),
    rows=st.sampled_from([None, 1, 5]),
    lazy=st.booleans(),
    tight=st.booleans(),
)
def test_matches_brute_force(seed, size, layout, test, fdr, min_score, top, rows, lazy, tight):
    correction, weighted = test
    limits = {"fdr": fdr if correction else None, "min_score": min_score, "top": top}
    table = random_table(seed, size)
    with pytest.MonkeyPatch.context() as patch:
        if tight:  # the paths that billions of pairs take
            patch.setattr(worker, "MOST_GATHERED", 0)
            patch.setattr(worker, "_SPARE_CANDIDATES", 0)
            patch.setattr(qvalues, "MOST_IN_MEMORY", 3)
            patch.setattr(qvalues, "_CHUNK", 7)
            patch.setattr("edgewise.engine.top._SMALL_HEAP", 0)
        run = ew.score(
            Lookup, table=table, layout=layout, correction=correction, weighted=weighted, rows=rows, lazy=lazy, **limits
        )
    expected, pairs = brute_force(table, layout, correction, weighted, **limits)
    found = run.to_pandas()
    assert run.record.pairs == pairs
    assert found[["source", "target"]].to_numpy().tolist() == expected[["source", "target"]].to_numpy().tolist()
    for column in ["score", "qvalue"] if correction else ["score"]:
        np.testing.assert_allclose(found[column], expected[column].astype(float), rtol=1e-9, atol=1e-15)


def test_qvalues_are_scipys():
    table = lookup_matrix(1 - np.random.default_rng(0).random((90, 90)) ** 3)
    edges = ew.score(Lookup, table=table, correction="bh").to_pandas()
    np.testing.assert_allclose(edges.qvalue, false_discovery_control(edges.pvalue), rtol=1e-12)


def test_magnitude_ranks_and_limits_by_size():
    table = lookup_matrix([[0, -3, 2], [1, 0, -0.5], [0.1, 0.2, 0]])
    assert ew.score(Lookup, table=table, magnitude=True, top=1).to_pandas().score.tolist() == [-3, 1, 0.2]
    assert ew.score(Lookup, table=table, magnitude=True, min_score=2).to_pandas().score.tolist() == [-3, 2]


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "top 100 per source"), ({"correction": "bh"}, "q <= 0.05"), ({"layout": "listed"}, "all")],
)
def test_default_rule_of_a_large_scan(monkeypatch, options, expected):
    table = random_table(1, 10)
    assert ew.score(Lookup, table=table, **options).record.rule == "all"
    monkeypatch.setattr(selection, "KEEP_ALL_UP_TO", 50)
    assert ew.score(Lookup, table=table, **options).record.rule == expected


def test_notes_are_counted_and_missing_values_are_null():
    run = ew.score(Lookup, table=lookup_matrix([[0, np.nan, -99], [1, 0, -99], [2, 3, 0]]))
    assert run.notes == ["1 pair: no value.", "Left out 2 pairs: marked with -99."]
    assert run.to_arrow()["score"].to_pylist() == [None, 1, 2, 3]
    assert run.to_arrow()["note"].to_pylist() == ["no value", None, None, None]


@pytest.mark.parametrize("limits", [{"all": True}, {"fdr": 0.2}, {"top": 2}])
def test_threads_and_spilling_change_nothing(workspace, monkeypatch, limits):
    options = {"table": random_table(3, 60), "layout": "triangle", "correction": "bh", "rows": 4, **limits}
    alone = ew.score(Lookup, threads=1, **options).to_pandas()
    monkeypatch.setattr(checkpoints, "MOST_BYTES_HELD", 0)
    pd.testing.assert_frame_equal(workspace.score(Lookup, threads=5, **options).to_pandas(), alone, check_exact=True)


def test_contradictory_or_impossible_selections_are_refused():
    table = random_table(0, 4)
    with pytest.raises(ew.EdgewiseError, match="--fdr needs q-values"):
        ew.score(Lookup, table=table, fdr=0.1)
    with pytest.raises(ew.EdgewiseError, match="cannot be combined"):
        ew.score(Lookup, table=table, all=True, top=3)
    with pytest.raises(ew.EdgewiseError, match="--fdr 5: Input should be less than or equal to 1"):
        ew.score(Lookup, table=table, fdr=5)
