"""The report, driven in a real browser with the network off."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest

import edgewise as ew
from edgewise.output.report import excerpt
from tests.output.browser import Report, chromium
from tests.support import Lookup, lookup_matrix

CHAIN = [("A", "B", 0.9), ("B", "C", 0.7), ("C", "D", 0.5), ("A", "E", 0.3), ("X", "Y", 0.1)]
HOSTILE = [
    "<script>alert(1)</script>",
    "</script><img src=x onerror=alert(2)>",
    '"><svg onload=alert(3)>',
    "<!--<script>",
    "{{ 7 * 7 }} &amp; $\\frac$",
    "=HYPERLINK(1)",
    "__proto__",
    "a, 'b'",
]


def edges_of(rows):
    return pd.DataFrame(rows, columns=["source", "target", "score"])


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def opened(browser, workspace, tmp_path):
    """Open the report of some runs, or a page that exists. Any console error or request fails the test."""
    reports = []

    def open_report(*runs, path=None, plots="none", **options):
        if path is None:
            workspace.report(list(runs), path := tmp_path / "report.html", plots=plots, **options)
        reports.append(Report(browser, path))
        return reports[-1]

    yield open_report
    for report in reports:
        report.context.close()
        assert report.problems == []


@pytest.fixture
def chain(workspace):
    return workspace.import_(edges_of(CHAIN), name="chain")


def test_search_expand_and_return(opened, chain):
    report = opened(chain)
    assert report.edges() == {row[:2] for row in CHAIN}
    report.search("a")
    assert report.nodes() == set("ABE")
    report.click_node("B")
    assert "2 edges" in report.text("#details")
    report.page.click("#expand")
    assert report.nodes() == set("ABCE")
    report.click_node("C", times=2)
    report.page.wait_for_function("() => graph.nodes().length === 5")
    assert report.nodes() == set("ABCDE")
    report.search("nobody")
    assert "No node has “nobody”" in report.text("#details")
    report.page.click("#overview")
    assert len(report.edges()) == 5


def test_the_threshold_follows_the_slider_and_the_box(opened, chain):
    report = opened(chain)
    for step in (1000, 600, 300, 0):
        report.page.fill("input[type=range]", str(step))
        least = float(report.page.input_value("input[type=number]"))
        assert report.edges() == {row[:2] for row in CHAIN if row[2] >= least}
        assert len(report.edges()) == {1000: 1, 600: 2, 300: 3, 0: 5}[step]
    report.page.fill("input[type=number]", "0.6")
    report.page.press("input[type=number]", "Enter")
    assert report.edges() == {("A", "B"), ("B", "C")}


def test_a_signed_score_passes_by_its_size_and_ties_pass_together(opened, workspace):
    table = lookup_matrix([[0, -0.9, 0.9, 0.2], [0, 0, -0.5, 0.1], [0, 0, 0, 0.3], [0, 0, 0, 0]])
    run = workspace.score(Lookup(), table=table, layout="triangle", magnitude=True)
    report = opened(run)
    report.page.fill("input[type=range]", "1000")
    assert report.edges() == {(table.index[0], table.index[1]), (table.index[0], table.index[2])}
    assert "negative" in report.text("#legend")


def test_an_edge_tells_its_numbers_and_origin(opened, workspace, write):
    file = write("binding.tsv", "source\ttarget\tscore\tassay\nA\tB\t0.123456\tpulldown\nB\tC\t0.5\ty2h\n")
    report = opened(workspace.import_(file, name="binding", type="BINDS"))
    report.click_edge("A", "B")
    for expected in ("A → B", "BINDS in binding", "binding.tsv", "0.1235", "pulldown"):
        assert expected in report.text("#details")


def test_runs_switch_off_and_modules_colour(opened, workspace, chain):
    triangles = [(*pair, 1.0) for group in ("PQR", "STU") for pair in itertools.combinations(group, 2)]
    other = workspace.import_(edges_of(triangles), name="triangles")
    report = opened(chain, other, workspace.modules(other, name="groups"))
    assert len(report.edges()) == 11
    report.page.get_by_label("chain", exact=True).uncheck()
    assert report.nodes() == set("PQRSTU")
    colours = "Object.fromEntries(graph.nodes().map(one => [one.data('label'), one.style('background-color')]))"
    found = report.page.evaluate(colours)
    assert found["P"] == found["Q"] == found["R"] != found["S"] == found["T"] == found["U"]
    report.page.select_option("#colour", label="nothing")
    assert len(set(report.page.evaluate(colours).values())) == 1


def test_the_table_sorts_filters_and_downloads(opened, chain):
    report = opened(chain, plots="quick")
    assert [row[2] for row in report.rows()] == ["0.9", "0.7", "0.5", "0.3", "0.1"]
    report.page.click("th:has-text('score')")
    assert [row[2] for row in report.rows()] == ["0.1", "0.3", "0.5", "0.7", "0.9"]
    saved = pd.read_csv(io.BytesIO(report.download("#download")))
    assert list(saved.itertuples(index=False, name=None)) == CHAIN[::-1]
    report.page.fill("#table-filter", "d")
    assert report.rows() == [["C", "D", "0.5"]]
    report.page.click("tbody tr")
    assert "C → D" in report.text("#details")
    assert report.download("#save").startswith(b"\x89PNG")
    assert b"<svg" in report.download("figure[data-plot=scores] button")
    assert report.page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]


def test_names_that_hold_markup_stay_text(opened, workspace):
    rows = [(one, other, 1 - at / 10) for at, (one, other) in enumerate(itertools.pairwise(HOSTILE))]
    run = workspace.import_(edges_of(rows).assign(**{HOSTILE[2]: HOSTILE[1]}), name="odd")
    workspace.annotate(pd.DataFrame({"id": HOSTILE, "remark": HOSTILE[::-1]}))
    report = opened(run, title=HOSTILE[1], plots="all")
    assert report.nodes() == set(HOSTILE)
    assert report.text("h1") == HOSTILE[1]
    assert HOSTILE[0] in report.text("#findings")
    assert [row[0] for row in report.rows()] == HOSTILE[:-1]
    for name in HOSTILE:
        report.search(name)
        assert report.text("#details h3") == name
    report.search(HOSTILE[0])
    report.click_edge(*HOSTILE[:2])
    assert report.text("#details").count(HOSTILE[1]) == 2
    assert report.page.evaluate("document.querySelectorAll('script, svg, img:not(figure img)').length") == 2
    saved = pd.read_csv(io.BytesIO(report.download("#download")))
    assert list(saved["source"]) == [f"'{name}" if name[0] == "=" else name for name in HOSTILE[:-1]]


def test_a_large_run_opens_readable_and_finds_its_weakest_node(opened, workspace, monkeypatch):
    monkeypatch.setattr(excerpt, "MOST_EDGES", 600)
    values = np.random.default_rng(0).random((150, 150))
    values[:, -1] /= 100
    table = lookup_matrix(values)
    report = opened(workspace.score(Lookup(), table=table, layout="triangle", name="dense"))
    assert "the strongest 600 of its 11,175 edges" in report.text("#extent")
    assert 20 <= len(report.edges()) <= 2 * len(report.nodes()) <= 230
    assert report.page.evaluate("graph.zoom()") * 12 >= 9, "labels are at least 9 pixels high"
    boxes = report.page.evaluate("graph.nodes().map(one => one.boundingBox({includeNodes: false}))")
    for a, b in itertools.combinations(boxes, 2):
        margin = 10  # a label's box includes its outline and padding
        assert any(min(a[f"{x}2"], b[f"{x}2"]) - max(a[f"{x}1"], b[f"{x}1"]) < margin for x in "xy")
    report.search(table.index[-1])
    assert report.nodes() == {table.index[-1], *table.index[np.argsort(values[:-1, -1])[-4:]]}
    assert "149 edges, 4 on this page" in report.text("#details")


def test_neighbours_writes_a_page(opened, chain, cli, tmp_path):
    cli("neighbours", "B", "--hops", "2", "--out", "around.html")
    report = opened(path=tmp_path / "around.html")
    assert report.text("h1") == "The neighbourhood of B"
    assert report.edges() == {row[:2] for row in CHAIN[:4]}
    cli("neighbours", "B", "--min-score", "2", "--out", "empty.html")
    assert opened(path=tmp_path / "empty.html").nodes() == set()


def test_a_run_without_edges_or_scores(opened, workspace, chain):
    assert "None of the 5 pairs" in opened(workspace.filter(chain, min_score=2), plots="all").text("#findings")
    listed = ew.import_(edges_of(CHAIN)[["source", "target"]])
    report = opened(listed)
    assert len(report.edges()) == 5
    assert report.rows()[0] == ["A", "B"]
