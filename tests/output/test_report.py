"""What a report says and holds."""

import gzip
import html
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import edgewise as ew
from edgewise.output.report import excerpt, figures
from tests.output import studies
from tests.support import Lookup, lookup_matrix


def data_of(page):
    return json.loads(re.search('id="data" type="application/json">(.*?)</script>', page)[1])


def section(page, name):
    return html.unescape(re.sub("<.*?>", "", re.search(f'<section id="{name}">(.*?)</section>', page, re.S)[1]))


@pytest.fixture
def page_of(tmp_path):
    def write(run, plots="none"):
        ew.report(run, tmp_path / "a.html", plots=plots)
        return (tmp_path / "a.html").read_text()

    return write


def test_it_leads_with_what_was_found(page_of):
    run = studies.causal()
    edges, page = run.to_pandas(), page_of(run)
    best, busiest = edges.loc[edges["score"].idxmax()], edges["source"].value_counts()
    nodes = len({*edges["source"], *edges["target"]})
    for sentence in (
        f"Found {len(edges)} edges with q ≤ 0.1 among {nodes} nodes, out of 1,196 pairs.",
        f"expect about {edges['qvalue'].max() * len(edges):.0f} of the {len(edges)} to be false",
        f": {best['source']} → {best['target']}",
        f"lead from {busiest.index[0]} with {busiest.iloc[0]}",
    ):
        assert sentence in section(page, "findings")
    for words in ("by the method causal [1]", "weighted", "[1] Wang and Michoel", run.fingerprint):
        assert words in section(page, "methods")


def test_pairs_that_were_merely_kept_are_not_called_findings(page_of):
    run = ew.score(Lookup(), table=lookup_matrix(np.full((10, 10), 0.5)), correction="bh")
    assert "None of the 90 pairs has q ≤ 0.05." in section(page_of(run), "findings")
    prior = studies.prior()
    assert f"Found {prior.to_pandas()['included'].sum()} edges" in section(page_of(prior), "findings")


def test_no_false_share_is_promised_for_a_part_of_the_discoveries(page_of):
    loose = section(page_of(run := studies.scan(min_score=1)), "findings")
    assert f"Of these {len(run)}, {(run.to_pandas()['qvalue'] <= 0.05).sum()} reach q ≤ 0.05." in loose
    derived = section(page_of(ew.dag(studies.causal())), "findings")
    assert "made from the network causal" in derived
    assert "to be false" not in loose + derived


def test_the_methods_tell_each_step_once_and_in_order(page_of):
    run = studies.similarity()
    best = ew.filter(run, min_score=0.5)
    text = section(page_of([best, ew.modules(best, count=3), run]), "methods")
    assert re.findall(r"method (jaccard|modules)|(formed) the", text) == [
        ("jaccard", ""),
        ("", "formed"),
        ("modules", ""),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_large_run_shows_its_strongest_edges_and_each_nodes_best(page_of, monkeypatch, seed):
    monkeypatch.setattr(excerpt, "MOST_EDGES", 100)
    monkeypatch.setattr("edgewise.runs.contents.BATCH_ROWS", 300)
    rng = np.random.default_rng(seed)
    table = lookup_matrix(rng.normal(size=(40, 40)) * rng.random(40) * rng.random((40, 1)))
    run = ew.score(Lookup(), table=table, magnitude=True)
    data = data_of(page_of(run))
    (shown,), edges = data["runs"], run.to_pandas().sort_values("score", key=abs, ascending=False)
    pairs = [(data["nodes"][a], data["nodes"][b]) for a, b in zip(shown["sources"], shown["targets"], strict=True)]
    ranked = list(zip(edges["source"], edges["target"], strict=True))
    own_best = {pair for node in run.nodes for pair in [one for one in ranked if node in one][:2]}
    assert pairs == ranked[:100] + [pair for pair in ranked[100:] if pair in own_best]
    np.testing.assert_allclose(shown["columns"][0]["values"], [table.loc[pair] for pair in pairs], rtol=1e-5)


def test_wide_rows_and_long_names_stay_under_five_megabytes(page_of):
    rng = np.random.default_rng(0)
    ends = {end: [f"{end}{'é' * 60}{at}" for at in range(12_000)] for end in ("source", "target")}
    page = page_of(ew.import_(pd.DataFrame(ends | {name: rng.random(12_000) for name in ("score", *"abcdefgh")})))
    assert len(page.encode()) < 5e6
    assert f"holds {len(data_of(page)['runs'][0]['sources']):,} of the 12,000 edges" in page
    assert f"some at {len(data_of(page)['nodes']):,} of its 24,000 nodes" in page


def test_infinite_and_missing_values_are_carried(page_of):
    class Unbounded(Lookup):
        def score(self, state, block):
            scores = super().score(state, block)
            return replace(scores, score=np.where(scores.score == 9, np.inf, scores.score))

    table = lookup_matrix([[0, 9, np.nan], [0, 0, 0.5], [0, 0, 0]])
    page = page_of(ew.score(Unbounded(), table=table, layout="triangle"), "all")
    assert data_of(page)["runs"][0]["columns"][0]["values"] == ["Infinity", 0.5, None]
    assert "Not drawn" not in page


def test_a_slow_plot_is_named_with_its_command(page_of, monkeypatch):
    monkeypatch.setattr(figures, "_is_quick", lambda run: False)
    assert "edgewise plot heatmap similarity heatmap.png" in section(page_of(studies.similarity(), "quick"), "plots")


def test_the_commands(cli, workspace, tmp_path):
    workspace.save(studies.similarity())
    workspace.modules("similarity", name="groups")
    assert "Wrote a.html" in cli("report", "similarity", "groups", "a.html", "--plots", "none").err
    page = (tmp_path / "a.html").read_text()
    assert data_of(page)["groupings"][0]["name"] == "groups"
    assert "ends in .html" in cli("report", "similarity", "groups", status=2).err
    assert "Did you mean 'groups'" in cli("report", "group", "b.html", status=2).err
    cli("export", "similarity", "c.html.gz")
    assert "out of 153 pairs" in section(gzip.decompress((tmp_path / "c.html.gz").read_bytes()).decode(), "findings")
    assert "source and a target" in cli("runs", "--out", "d.html", status=2).err
    assert sorted(path.name for path in tmp_path.glob("*.html")) == ["a.html"]


def test_the_demo_ends_with_a_report(cli, tmp_path):
    assert "demo_report.html" in cli("demo").out.splitlines()[-1]
    assert 'data-plot="mixture"' in (tmp_path / "edgewise-demo" / "demo_report.html").read_text()


def test_a_small_network_is_reported_without_kernels(tmp_path):
    script = "import sys, edgewise as ew; ew.report(ew.import_([('a', 'b')]), 'a.html'); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"False"
