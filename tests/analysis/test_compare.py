import io
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import edgewise as ew
from edgewise.analysis.compare import listed_and_others
from edgewise.contract.context import Context
from tests.support import Lookup, lookup_matrix, shared


def pair_list(pairs):
    return pd.DataFrame([*pairs], columns=["source", "target"]).astype(str)


def scores_by_pair(run):
    return {frozenset(row[:2]): row[2] for row in run.to_pandas().to_numpy()}


@pytest.fixture(scope="module")
def sets():
    random = np.random.default_rng(0)
    return random.random((40, 60)) < random.uniform(0.03, 0.5, (40, 1))


@pytest.mark.parametrize("index", ["jaccard", "simpson", "pcc", "csi"])
def test_listed_pairs_match_the_reference(index):
    folder = shared("reference/similarity")
    expected = pd.read_csv(folder / "yeast60_compare.tsv", sep="\t", index_col=0).loc[index]
    run = ew.score(index, network=folder / "yeast60_edges.tsv.gz", top=1)
    row = ew.compare(run, folder / "yeast60_listed_pairs.tsv").iloc[0]
    found = row[["listed", "others", "listed_median", "others_median", "u", "auroc", "mann_whitney_p"]]
    np.testing.assert_allclose(found.astype(float), expected, rtol=1e-9)


def test_several_lists_against_all_other_pairs(sets):
    every = scores_by_pair(ew.score("jaccard", profiles=sets))
    lists = [[(0, 1), (2, 3), (9, 4), (1, 0), (5, 5), (6, 77)], list(combinations(range(8), 2))]
    frame = ew.compare(ew.score("jaccard", profiles=sets, min_score=0.3), *map(pair_list, lists))
    for pairs, row in zip(lists, frame.itertuples(), strict=True):
        chosen = {frozenset(map(str, pair)) for pair in pairs}
        listed, others = (
            [score for pair, score in every.items() if (pair in chosen) == side] for side in (True, False)
        )
        test = stats.mannwhitneyu(listed, others, alternative="greater", method="asymptotic")
        assert (row.listed, row.others, row.u) == (len(listed), len(others), test.statistic)
        assert (row.auroc, row.mann_whitney_p) == pytest.approx(
            (test.statistic / len(listed) / len(others), test.pvalue)
        )
        assert (row.listed_q1, row.others_q3) == pytest.approx((np.quantile(listed, 0.25), np.quantile(others, 0.75)))
    drawn = listed_and_others(ew.score("jaccard", profiles=sets), ew.import_(pair_list(lists[1])), Context())
    assert [sorted(scores) for scores in drawn] == [sorted(listed), sorted(others)]
    assert any("1 pair with an unknown node, 1 self-pair, 1 repeat" in note for note in frame.attrs["notes"])
    assert ew.compare(ew.score("jaccard", profiles=sets), pair_list(lists[0]), nodes="common").nodes[0] == 8


def test_pairs_of_hubs_fool_mann_whitney_but_not_the_permutation_test():
    rows = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        rates = random.uniform(0.02, 0.5, 80)
        sets = random.random((80, 200)) < rates[:, None]
        degrees = sets.sum(axis=1) ** 2
        hubs = pair_list(random.choice(80, (60, 2), p=degrees / degrees.sum()))
        rows.append(ew.compare(ew.score("jaccard", profiles=sets), hubs, permutations=99).iloc[0])
    frame = pd.DataFrame(rows)
    assert frame.mann_whitney_p.max() < 1e-4
    assert (frame.pvalue <= 0.05).sum() <= 3
    assert frame.auroc_by_degree.mean() == pytest.approx(frame.auroc.mean(), abs=0.02)


def test_a_real_signal_has_the_smallest_p_value_whatever_the_threads(sets):
    run = ew.score("pcc", profiles=sets)
    frames = [ew.Workspace(None, threads=count).compare(run, run, other_threshold=0.3) for count in (1, 3)]
    pd.testing.assert_frame_equal(*frames)
    assert (frames[0].auroc[0], frames[0].pvalue[0]) == (1, 0.001)


def test_similarity_against_similarity_on_the_nodes_in_common(sets):
    one, other = scores_by_pair(ew.score("jaccard", profiles=sets)), scores_by_pair(ew.score("pcc", profiles=sets[:25]))
    row = ew.compare(ew.score("jaccard", profiles=sets, top=1), ew.score("pcc", profiles=sets[:25], top=2)).iloc[0]
    expected = stats.spearmanr([one[pair] for pair in other], list(other.values())).statistic
    assert (row.question, row.nodes, row.pairs, row.pvalue) == ("similarity", 25, 300, 0.001)
    assert row.spearman == pytest.approx(expected, abs=1e-6)
    unrelated = ew.score("pcc", profiles=np.random.default_rng(1).normal(size=(40, 9)))
    assert ew.compare(ew.score("jaccard", profiles=sets), unrelated).pvalue[0] > 0.05


def test_edges_against_edges():
    one, other = nx.gnp_random_graph(30, 0.2, seed=0), nx.gnp_random_graph(25, 0.1, seed=1)
    other.add_edges_from(list(one.subgraph(range(25)).edges)[:25])
    first, second = set(map(frozenset, one.subgraph(range(25)).edges)), set(map(frozenset, other.edges))
    row = ew.compare(one, other).iloc[0]
    assert (row.pairs, row.edges, row.other_edges, row.shared) == (300, len(first), len(second), len(first & second))
    assert (row.jaccard, row.pvalue) == (len(first & second) / len(first | second), 0.001)
    assert row.shared_by_chance == pytest.approx(len(first) * len(second) / 300)


def test_modules_count_as_the_pairs_within_them():
    cliques = nx.ring_of_cliques(6, 5)
    row = ew.compare(ew.modules(cliques), cliques).iloc[0]
    assert (row.nodes, row.edges, row.other_edges, row.shared) == (30, 60, 66, 60)


def test_groups_count_as_the_pairs_within_them():
    members = pd.DataFrame({"complex": [*"xxxxyyyy"], "gene": [0, 1, 2, 5, 5, 6, 7, 99]})
    cliques = ew.modules(nx.ring_of_cliques(6, 5))
    row, turned = ew.compare(cliques, members).iloc[0], ew.compare(members, cliques).iloc[0]
    assert (row.nodes, row.edges, row.other_edges, row.shared) == (6, 6, 9, 6)
    assert (turned.edges, turned.other_edges, turned.shared) == (9, 6, 6)


def test_a_dag_stands_among_the_pairs_that_its_parent_tested():
    run = ew.score(Lookup, table=lookup_matrix(np.random.default_rng(0).random((12, 12))), min_score=0.9)
    row = ew.compare(ew.dag(run), run).iloc[0]
    assert row.pairs == 66 and row.edges == row.shared == len(ew.dag(run))


def test_a_threshold_on_the_wrong_scale_is_pointed_out(sets):
    run = ew.score("jaccard", profiles=sets)
    for threshold, words in ((700, "No score of"), (-1, "Every score of")):
        assert any(words in note for note in ew.compare(run, run, other_threshold=threshold).attrs["notes"])


def test_a_run_of_every_pair_needs_a_threshold_to_be_edges(sets):
    run, listed = ew.score("jaccard", profiles=sets), pair_list(combinations(range(0, 40, 3), 2))
    for whole in (run, run.to_pandas()):
        with pytest.raises(ew.EdgewiseError, match="Pass --threshold X"):
            ew.compare(whole, listed, question="edges")
    strong = sum(score >= 0.2 for pair, score in scores_by_pair(run).items() if all(int(n) % 3 == 0 for n in pair))
    assert ew.compare(ew.filter(run, top=1), listed, threshold=0.2).shared[0] == strong
    assert ew.compare(listed, run).question[0] == "edges-similarity"


def test_pairs_that_were_not_tested_do_not_count(sets):
    row = ew.compare(ew.score("jaccard", profiles=sets, sources="0,1"), pair_list([(0, 5), (7, 1), (8, 9)])).iloc[0]
    assert (row.listed, row.others) == (2, 75)
    values = np.random.default_rng(0).random((6, 6))
    values[0, 1] = values[1, 0] = np.nan
    directed = ew.score(Lookup, table=lookup_matrix(values))
    row = ew.compare(directed, pair_list([directed.nodes[2:4]])).iloc[0]
    assert (row.pairs, row.listed_median) == (14, max(values[2, 3], values[3, 2]))


def test_from_the_command_line(cli, workspace, write, sets):
    workspace.score("csi", profiles=sets, name="csi")
    workspace.score("pcc", profiles=sets, name="pcc")
    out = cli("compare", "csi", write("pairs.csv", "a,b\n1,2\n3,4\n").name, "pcc", "--format", "tsv").out
    frame = pd.read_csv(io.StringIO(out), sep="\t")
    assert frame[["other", "question"]].to_numpy().tolist() == [
        ["pairs.csv", "similarity-edges"],
        ["pcc", "similarity"],
    ]
    assert "Only 0 of the 2 ids" in cli("compare", "csi", write("wrong.csv", "a,b\nX,Y\n"), status=2).err


def test_networks_that_share_only_their_hubs_do_not_agree():
    random, (one, other), pvalues = np.random.default_rng(0), np.triu_indices(150, 1), []
    for _ in range(10):
        fame, pairs = random.normal(size=150), pair_list(zip(one, other, strict=True))
        runs = [ew.import_(pairs.assign(score=random.normal(fame[one] + fame[other], 0.3))) for _ in range(2)]
        pvalues.append(ew.compare(*runs).pvalue[0])
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01
