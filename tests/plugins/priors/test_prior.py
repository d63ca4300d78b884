import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import edgewise as ew
from tests.plugins.priors.studies import by_pair, database, measurements, sorted_pairs

STATED = {"listed": 0.3, "unlisted": 0.02}


def table(*rows, value="bayes_factor", ends=("gene1", "gene2")):
    return pd.DataFrame(rows, columns=[*ends, value][: len(rows[0])])


def test_the_worked_examples_with_their_labels():
    evidence = table(("a", "b", 50), ("a", "c", 0.1), ("a", "d", 500), ("b", "c", 0.9), ("b", "d", 3), ("c", "d", None))
    network = table(("c", "a"), ("b", "c"), ("b", "d"), ("c", "d"), ends=("source", "target"))
    given = {"evidence": evidence, "network": network, "listed": 0.6, "unlisted": 0.01}
    edges = by_pair(ew.score("prior", **given, all=True))
    assert edges["score"].tolist() == pytest.approx([0.335570, 0.130435, 500 / 599, 27 / 47, 9 / 11, 0.6], abs=1e-6)
    assert edges["label"].tolist() == ["absent", "supported, not retained", "newly inferred", *["supported"] * 3]
    assert edges["prior_only"].tolist() == [False, False, False, True, False, True]
    assert edges["note"].notna().tolist() == [False] * 5 + [True]
    assert by_pair(ew.score("prior", **given)).index.tolist() == edges.index[1:].tolist()
    assert by_pair(ew.score("prior", **given, false_negative_cost=2))["included"].tolist() == [True, False, *[True] * 4]


@pytest.mark.parametrize(("prior", "cost"), [(0.5, 1), (0.2, 4), (0.1, 9), (0.25, 3)])
def test_a_tie_excludes(prior, cost):
    given = {"evidence": table(("a", "b", 1.0), ("a", "c", 1.0)), "network": table(("a", "b"))}
    run = ew.score("prior", **given, listed=prior, unlisted=prior, false_negative_cost=cost)
    assert run.to_pandas()["included"].tolist() == [False]


def test_edges_whose_probability_rounds_to_one_are_still_ranked():
    evidence = table(("a", "b", 800.0), ("a", "c", 5000.0), ("b", "c", -900.0), value="strength")
    run = ew.score("prior", evidence=evidence, log_bayes_factor_column="strength", network=table(("a", "b")), **STATED)
    assert run.with_ids(run.strongest(2))["target"].to_pylist() == ["c", "b"]


def test_categories(write):
    evidence = table(("a", "b", 1.0), ("a", "c", 1.0), ("b", "c", 1.0), ("c", "d", 1.0))
    network = table(("a", "b", "low"), ("b", "a", "high"), ("a", "c", "low"), ("b", "c", "low;high"), value="level")
    stated = {"high": 0.7, "low": 0.2, "unlisted": 0.01}
    for categories in (stated, write("bare.csv", "high,0.7\nlow,0.2\nunlisted,0.01\n")):
        run = ew.score("prior", evidence=evidence, network=network, categories=categories, all=True)
        assert by_pair(run)["prior"].tolist() == [0.7, 0.2, 0.7, 0.01]
    for categories, message in [
        ({"high": 0.7, "unlisted": 0.01}, "no probability for low"),
        ({"high": 0.7, "low": 0.2}, "--unlisted"),
        (stated | {"high": 1}, "row 1.*below 1"),
    ]:
        with pytest.raises(ew.EdgewiseError, match=message):
            ew.score("prior", evidence=evidence, network=network, categories=categories)


def test_a_filtered_run_gives_every_pair_its_true_bayes_factor(workspace):
    data, network = measurements(60, 30), database(60)
    whole = by_pair(ew.score("correlation-evidence", expression=data))
    workspace.filter(workspace.score("correlation-evidence", expression=data, top=2), min_score=5, name="few")
    edges = by_pair(workspace.score("prior", evidence="few", network=network, **STATED))
    listed = whole.index.isin(sorted_pairs(network))
    posterior = expit(logit(np.where(listed, 0.3, 0.02)) + whole["score"])[lambda p: (p > 0.5) | listed]
    pd.testing.assert_series_equal(edges["score"], posterior)
    pd.testing.assert_frame_equal(edges, by_pair(ew.score("prior", expression=data, network=network, **STATED)))


@pytest.mark.parametrize("combination", ["none", "mean"])
def test_a_posterior_has_its_built_in_prior_taken_out(combination):
    given = {"expression": measurements(120, 60, strength=1.5), "combination": combination}
    found = by_pair(ew.score("coexpression", **given, all=True))["score"]
    both = found if combination == "none" else pd.concat([found, found.swaplevel()])
    means = both.groupby(level=0).mean()
    source, target = (means[found.index.get_level_values(end)].to_numpy() for end in (0, 1))
    built_in = source if combination == "none" else (source + target) / 2
    run = ew.score(
        "prior", evidence=ew.score("coexpression", **given, top=1), network=database(120), all=True, **STATED
    )
    edges, usual = by_pair(run), found.between(1e-9, 1 - 1e-9)
    assert usual.sum() > 100 and (edges["prior"] == 0.3).sum() == len(database(120)) * (1 + run.directed)
    assert edges["log_bayes_factor"][usual].to_numpy() == pytest.approx(
        (logit(found) - logit(built_in))[usual].to_numpy()
    )
    assert edges["note"][found == 0].notna().all() and np.isfinite(edges["log_odds"]).all()


def test_a_directed_database_supports_one_direction():
    ends = ("source", "target")
    given = {"evidence": table(("a", "b", 1.0), ("b", "a", 1.0), ends=ends), "network": table(("b", "a"), ends=ends)}
    assert by_pair(ew.score("prior", **given, **STATED, all=True))["prior"].tolist() == [0.02, 0.3]


def test_independent_data_sets_add_over_the_union_of_their_pairs():
    tables = [measurements(20, 30, seed=1), measurements(26, 25, seed=2).iloc[:, :3:-1]]
    runs = [ew.score("correlation-evidence", expression=data) for data in tables]
    own = table(("g0", "g25", 2.0), ("g6", "g5", -1.0), value="log_bayes_factor")
    parts = [*(by_pair(run)["score"] for run in runs), pd.Series({("g0", "g25"): 2.0, ("g5", "g6"): -1.0})]
    run = ew.score("prior", evidence=[*runs, own], network=database(26), all=True, **STATED)
    edges, expected = by_pair(run), pd.concat(parts).groupby(level=[0, 1]).sum()
    assert edges.index.tolist() == expected.index.tolist()
    assert edges["log_bayes_factor"].to_numpy() == pytest.approx(expected.to_numpy())
    without = edges["log_odds"] - parts[1].reindex(edges.index).fillna(0) > 0
    flips = run.table("diagnostics").set_index("diagnostic")["value"].filter(like="no evidence 2").item()
    assert flips == (without != edges["included"]).sum() > 0


def test_the_same_data_are_not_counted_twice():
    data, network = measurements(20, 30), database(20)
    first = ew.score("correlation-evidence", expression=data)
    for again in (data, np.exp(data.iloc[5:, 3:])):
        second = ew.score("correlation-evidence", expression=again, kappa=0.5)
        with pytest.raises(ew.EdgewiseError, match=r"same data.*cannot be added"):
            ew.score("prior", evidence=[first, second], network=network, **STATED)
    with pytest.raises(ew.EdgewiseError, match=r"same data.*count twice"):
        ew.score("prior", expression=data, network=first, **STATED)
    namesakes = ew.score("correlation-evidence", expression=measurements(20, 30, seed=5).set_axis(data.index))
    assert "30 sample ids in common" in " ".join(
        ew.score("prior", evidence=[first, namesakes], network=network, **STATED).notes
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"listed": None, "unlisted": None}, "score is not a probability"),
        ({"unlisted": None}, "--listed needs --unlisted"),
        ({"unlisted": 0}, "--unlisted 0"),
        ({"listed": 0.001}, "Swap"),
        ({"expression": None}, "needs --expression"),
        ({"network": table(("ENSG1", "ENSG2"))}, "Only 0 of the 2 ids.*ENSG1, ENSG2.*g0, g1.*--id-map"),
        ({"network": table(("G1", "G2"))}, "letter case"),
        ({"evidence": table(("g1", "g2", 2.0))}, "--expression cannot go with --evidence"),
        ({"expression": None, "evidence": table(("g1", "g2", 0.9), value="score")}, "is no Bayes factor"),
        ({"expression": None, "evidence": table(("g1", "g2", -2.0))}, "--log-bayes-factor-column"),
        ({"expression": None, "evidence": table(("g1", "g2", 2.0), ("g2", "g1", 3.0))}, "several rows"),
        ({"reference": table(("g1", "g2"), ("g3", "g4"))}, "at least 10"),
        ({"reference": database(20)}, "cannot calibrate the other"),
    ],
)
def test_mistakes_are_explained(changes, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.score("prior", **{"expression": measurements(20, 30), "network": database(20), **STATED, **changes})


@pytest.mark.parametrize("across", [False, True])
def test_the_diagnostics_are_those_of_all_the_pairs(across):
    data, network = measurements(80, 25), database(80)
    given = {"expression": data.iloc[:, ::2], "targets": data.iloc[:, 1::2]} if across else {"expression": data}
    given |= {"network": network, "false_positive_cost": 2, **STATED}
    run, edges = ew.score("prior", **given), by_pair(ew.score("prior", **given, all=True))
    prior, log_bf, included, supported = (
        edges["prior"],
        edges["log_bayes_factor"],
        edges["included"],
        edges["prior"] > 0.02,
    )
    assert (supported == edges.index.isin(sorted_pairs(network))).all()

    def flips(log_odds):
        return ((log_odds > np.log(2)) != included).sum()

    ends = pd.Series([end for pair in edges.index[included] for end in pair])
    expected = {
        "unlisted pair needs": np.log(2) - logit(0.02),
        "stated false share": 1 - edges["score"][included].mean(),
        "newly inferred": (included & ~supported).sum(),
        "supported retained": included[supported].mean(),
        "top 10": ends.value_counts(normalize=True)[:10].sum(),
        "/ 10": flips(edges["log_odds"] - np.log(10)),
        "x 2": flips(edges["log_odds"] + np.log(2)),
        "x 10": flips(edges["log_odds"] + np.log(10)),
        "no network": flips(logit(0.02) + log_bf),
        "no evidence": flips(logit(prior)),
        "uniform": flips(logit(prior.mean()) + log_bf),
    }
    found = run.table("diagnostics").set_index("diagnostic")["value"]
    assert {name: found.filter(like=name).item() for name in expected} == pytest.approx(expected)
    bands = [-np.inf, *np.log([1e-3, 1e-2, 0.1, 1, 10, 100, 1000]), np.inf]
    for name, values in (("other_bf", log_bf[~supported]), ("other_posterior", edges["log_odds"][~supported])):
        assert run.table("distributions")[name].tolist() == np.histogram(values, bands)[0].tolist()
    assert "decisions that flip" in repr(run)
