"""The report, driven in a real browser with the network off."""

import io
import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import edgewise as ew
from edgewise.output.report import excerpt
from tests.output.studies import CHAIN, edges_of
from tests.support import Lookup, lookup_matrix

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


def boxes(report, selector):
    return report.page.locator(selector).evaluate_all("all => all.map(one => one.getBoundingClientRect().toJSON())")


def overlap(a, b, margin=3):
    sides = (("left", "right"), ("top", "bottom"))
    return all(min(a[high], b[high]) - max(a[low], b[low]) > margin for low, high in sides)


def test_search_expand_and_return(opened, chain):
    report = opened(chain)
    assert report.edges() == {row[:2] for row in CHAIN}
    report.search("a")
    assert report.nodes() == set("ABE")
    assert report.page.locator("#suggestions option").all_text_contents() == ["A"]
    report.node("B").click()
    assert "1 of 2 edges drawn" in report.text("#details")
    report.page.click("#expand")
    assert report.nodes() == set("ABCE")
    report.double_click("C")
    assert report.nodes() == set("ABCDE")
    report.search("nobody")
    assert "No node has “nobody”" in report.text("#details")
    report.page.click("#overview")
    assert len(report.edges()) == 5


def test_the_threshold_follows_the_slider_and_the_box(opened, chain):
    report = opened(chain)
    for step, least in {5: "0.9", 4: "0.7", 2: "0.3", 0: ""}.items():
        report.page.fill("input[type=range]", str(step))
        assert report.page.input_value("input[type=number]") == least
        assert report.edges() == {row[:2] for row in CHAIN if row[2] >= float(least or 0)}
    report.limit(0.6)
    assert report.edges() == {("A", "B"), ("B", "C")} == {tuple(row[:2]) for row in report.rows()}


def test_a_threshold_outlasts_a_search_and_an_expansion(opened, chain):
    report = opened(chain)
    report.limit(0.6)
    report.search("A")
    report.double_click("B")
    assert report.edges() == {("A", "B"), ("B", "C")}
    assert report.page.input_value("input[type=number]") == "0.6"


def test_a_signed_score_passes_by_its_size_and_ties_pass_together(opened, workspace):
    table = lookup_matrix([[0, -0.9, 0.9, 0.2], [0, 0, -0.5, 0.1], [0, 0, 0, 0.3], [0, 0, 0, 0]])
    run = workspace.score(Lookup(), table=table, layout="triangle", magnitude=True)
    report = opened(run)
    report.page.press("input[type=range]", "End")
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
    colours = (
        "Object.fromEntries([...byId('nodes').children].map(g => [g.textContent, g.firstChild.getAttribute('fill')]))"
    )
    found = report.page.evaluate(colours)
    assert found["P"] == found["Q"] == found["R"] != found["S"] == found["T"] == found["U"]
    report.search("S")
    assert report.page.evaluate(colours)["S"] == found["S"]
    assert "module" in report.text("#details")
    report.page.select_option("#colour", label="nothing")
    assert "module" not in report.text("#details") + report.text("#legend")
    report.click_edge("S", "T")
    report.page.get_by_label("triangles", exact=True).uncheck()
    assert report.page.is_hidden("#details")


def test_the_table_sorts_filters_and_downloads(opened, chain):
    report = opened(chain, plots="quick")
    assert [row[2] for row in report.rows()] == ["0.9", "0.7", "0.5", "0.3", "0.1"]
    report.page.click("th button:has-text('score')")
    assert [row[2] for row in report.rows()] == ["0.1", "0.3", "0.5", "0.7", "0.9"]
    saved = pd.read_csv(io.BytesIO(report.download("#download")))
    assert list(saved.itertuples(index=False, name=None)) == CHAIN[::-1]
    report.page.fill("#table-filter", "d")
    assert report.rows() == [["C", "D", "0.5"]]
    report.page.click("#table tbody tr")
    assert "C → D" in report.text("#details")
    assert b"<svg" in report.download("figure[data-plot=scores] button")
    assert report.saved_as == "chain-scores.svg"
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
    assert report.page.evaluate("document.querySelectorAll('script, [onload], img:not(figure img)').length") == 2
    assert HOSTILE[0][:14] in "".join(ElementTree.fromstring(report.download("#save-svg")).itertext())
    assert opened(path=report.path, fragment=report.link()).view() == report.view()
    saved = pd.read_csv(io.BytesIO(report.download("#download")))
    assert list(saved["source"]) == [f"'{name}" if name[0] == "=" else name for name in HOSTILE[:-1]]


def test_a_large_run_opens_readable_and_finds_its_weakest_node(opened, workspace, monkeypatch):
    monkeypatch.setattr(excerpt, "MOST_EDGES", 600)
    values = np.random.default_rng(0).random((150, 150))
    values[:, -1] /= 100
    table = lookup_matrix(values)
    report = opened(workspace.score(Lookup(), table=table, layout="triangle", name="dense"))
    assert "of the 11,175 edges of dense: the strongest 600, and some at each of its 150 nodes" in report.text(
        "#extent"
    )
    assert 20 <= len(report.edges()) <= 2 * len(report.nodes()) <= 230
    assert report.page.evaluate("graph.getScreenCTM().a") * 12 >= 9, "labels are at least 9 pixels high"
    assert not any(overlap(a, b) for a, b in itertools.combinations(boxes(report, "#nodes text"), 2))
    opening = report.edges()
    report.page.click("#more")
    assert opening < report.edges()
    assert len(report.edges()) == 2 * len(opening)
    report.search(table.index[-1])
    assert report.nodes() == {table.index[-1], *table.index[np.argsort(values[:-1, -1])[-4:]]}
    assert "4 of 149 edges drawn, 4 on this page" in report.text("#details")


def test_neighbours_writes_a_page(opened, chain, cli, tmp_path):
    cli("neighbours", "B", "--hops", "2", "--out", "around.html")
    report = opened(path=tmp_path / "around.html")
    assert report.text("h1") == "The neighbourhood of B"
    assert report.edges() == {row[:2] for row in CHAIN[:4]}
    cli("neighbours", "B", "--min-score", "2", "--out", "empty.html")
    assert opened(path=tmp_path / "empty.html").nodes() == set()


def test_a_large_neighbourhood_opens_on_its_centre(opened, three, cli, tmp_path):
    edges = three[1].to_pandas()
    cli("neighbours", "G199", "--hops", "2", "--run", "tied", "--out", "around.html")
    report = opened(path=tmp_path / "around.html")
    assert {(source, "G199") for source in edges["source"][edges["target"] == "G199"]} < report.edges()
    assert "in this table" in report.view()["counts"][0]


def test_a_search_opens_only_the_node_that_was_named(opened, workspace):
    run = workspace.import_(edges_of([("TRAPPC5", "MRPS28", 0.9), ("RPS2", "APPL1", 0.5), ("RPS28A", "X", 0.2)]))
    report = opened(run)
    report.search("APP")
    assert len(report.edges()) == 3
    assert "No node is named “APP”" in report.text("#details")
    assert report.page.locator("#details li").all_inner_texts() == ["APPL1", "TRAPPC5"]
    report.page.click("#details li button")
    assert report.nodes() == {"APPL1", "RPS2"}
    report.page.fill("#table-filter", "RPS2")
    assert report.rows() == [["RPS2", "APPL1", "0.5"]]
    report.page.fill("#table-filter", "RPS")
    assert "3 edges at the 3 nodes with “RPS” in the name" in report.text("#table-count")


def test_symbols_reach_the_findings_the_table_and_the_search(opened, workspace, chain):
    workspace.annotate(pd.DataFrame({"id": ["A", "B"], "symbol": ["TP53", "MDM2"]}))
    report = opened(chain)
    assert "TP53 (A) → MDM2 (B)" in report.text("#findings")
    assert report.rows()[0] == ["A", "B", "TP53", "MDM2", "0.9"]
    report.search("tp53")
    assert report.nodes() == set("ABE")


def test_a_saved_picture_is_what_is_on_screen_with_its_key(opened, chain):
    report = opened(chain)
    report.node("B").click()
    plain = report.download("#save-svg")
    report.node("A").click()
    assert report.download("#save-svg") == plain, "the selection is not saved"
    report.page.click("#zoom-in", click_count=3)
    _, scene, key = ElementTree.fromstring(zoomed := report.download("#save-svg"))
    assert zoomed != plain
    assert scene.get("viewBox") == report.view()["frame"]
    assert "chain" in "".join(key.itertext())
    pixels = pytest.importorskip("matplotlib.image").imread(io.BytesIO(report.download("#save")))
    assert pixels.shape[1] == 3000
    assert pixels[..., :3].min() < 0.5


def test_no_arrowhead_lies_under_its_targets_label(opened, workspace):
    report = opened(workspace.import_(edges_of([(f"S{at}", "A_LONG_TARGET_NAME", at) for at in range(12)])))
    box = "text => ['x', 'y', 'width', 'height'].map(side => text.getBBox()[side])"
    left, top, width, height = report.page.locator("#nodes text:has-text('A_LONG')").evaluate(box)
    tips = re.findall(r'class="arrow".*?translate\((\S+) (\S+)\)', report.view()["picture"])
    assert len(tips) == 12
    assert not any(0 < float(x) - left < width and 0 < float(y) - top < height for x, y in tips)


def test_a_node_can_be_moved_and_the_picture_too(opened, chain):
    report = opened(chain)
    report.node("A").scroll_into_view_if_needed()
    for start, moved in ((report.node("A"), "A"), (report.page.locator("#graph"), "AB")):
        before = {node: report.node(node).bounding_box()["x"] for node in "AB"}
        x, y = (start.bounding_box()[axis] + 8 for axis in "xy")
        report.page.mouse.move(x, y)
        report.page.mouse.down()
        report.page.mouse.move(x + 60, y, steps=3)
        report.page.mouse.up()
        for node, then in before.items():
            assert report.node(node).bounding_box()["x"] - then == pytest.approx(60 * (node in moved), abs=5)
    assert opened(path=report.path, fragment=report.link()).view() == report.view()


def test_the_commands_can_be_copied_and_run_in_order(opened, workspace, write, cli, tmp_path):
    write("links.tsv", edges_of(CHAIN).to_csv(sep="\t", index=False))
    cli("import", "links.tsv", "--name", "links")
    cli("filter", "links", "--min-score", "0.2", "--name=-x")
    cli("score", "jaccard", "--network=-x", "--name", "alike")
    report = opened("alike", "links")
    report.page.click("#copy-commands")
    commands = report.page.evaluate("String(getSelection())").splitlines()
    assert len(commands) == 3
    for command in commands:
        cli(*re.sub("^edgewise ", "", command).split(), "--workspace", "again")
    assert ew.Workspace(tmp_path / "again")["alike"].fingerprint == workspace["alike"].fingerprint


def test_a_run_without_edges_or_scores(opened, workspace, chain):
    assert "None of the 5 pairs" in opened(workspace.filter(chain, min_score=2), plots="all").text("#findings")
    listed = ew.import_(edges_of(CHAIN)[["source", "target"]])
    report = opened(listed)
    assert len(report.edges()) == 5
    assert report.rows()[0] == ["A", "B"]
