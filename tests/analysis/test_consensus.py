import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

import edgewise as ew
from edgewise.analysis import consensus as module
from tests.support import Lookup, lookup_matrix


def indexed(run):
    return run.to_pandas().astype({"source": str, "target": str}).set_index(["source", "target"]).sort_index()


@pytest.mark.parametrize("most_pairs", [10, 10**6])
def test_percentiles_are_among_all_tested_pairs_kept_or_not(monkeypatch, most_pairs):
    monkeypatch.setattr(module, "MOST_PAIRS", most_pairs)
    tables = [lookup_matrix(np.random.default_rng(size).integers(0, 30, (size, size))) for size in (12, 15, 16)]
    runs = [ew.score(Lookup, table=table, top=2, rows=5) for table in tables]
    whole = [indexed(ew.score(Lookup, table=table))["score"] for table in tables]
    percentiles = pd.concat([pd.Series((rankdata(one) - 0.5) / len(one), one.index) for one in whole], axis=1)
    support = pd.concat(map(indexed, runs)).groupby(level=[0, 1]).size()
    for least in (1, 2):
        found = indexed(ew.Workspace(None).consensus(*runs, min_runs=least))
        assert found["support"].to_dict() == support[support >= least].to_dict()
        assert found["score"].to_numpy() == pytest.approx(percentiles.fillna(0.5).mean(axis=1)[found.index].to_numpy())


def test_lists_of_edges_vote_and_direction_gives_way():
    first = pd.DataFrame({"source": [*"abc"], "target": [*"bca"], "score": [1, 3, 2]})
    second = pd.DataFrame({"gene1": [*"bd"], "gene2": [*"ac"]})
    run = ew.Workspace(None).consensus(first, second)
    found = indexed(run)
    assert not run.directed and found["support"].tolist() == [2, 1, 1, 1]
    assert found["percentile_2"].tolist() == pytest.approx([5 / 6, 2 / 6, 2 / 6, 5 / 6])


def test_a_stored_consensus_is_judged_on_all_its_pairs(cli, workspace):
    table = lookup_matrix(np.random.default_rng(0).random((10, 10)))
    for name, values in (("one", table), ("other", table**2 + 0.1 * table.T)):
        workspace.filter(workspace.save(ew.score(Lookup, table=values)), top=1, name=name)
    assert "kept by at least 1 of 2 runs" in cli("consensus", "one", "other", "--name", "both").out
    truth = pd.DataFrame([table.index[:2]], columns=["source", "target"])
    assert workspace.evaluate("both", truth=truth)["pairs"][0] == 9


def test_mistakes_are_explained():
    edges, memory = pd.DataFrame({"source": ["a"], "target": ["b"]}), ew.Workspace(None)
    for runs, message in [
        ([edges], "two or more"),
        ([edges, edges], "each named once"),
        ([edges, {"x": "y"}], "Only 0"),
    ]:
        with pytest.raises(ew.EdgewiseError, match=message):
            memory.consensus(*runs)
