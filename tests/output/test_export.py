"""Every format is read back by a reader that shares no code with its writer."""

import csv
import gzip
import json

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ndex2.cx2 import RawCX2NetworkFactory

import edgewise as ew
from edgewise.output import outgoing, table_files
from tests.support import Lookup, lookup_matrix

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pandas.io.excel")

AWKWARD = ["=SUM(A1)", "SEPT2", "007", "1e3", "NA", 'a "b" <c> & d', "TNF-β 1", "<r>x</r>", "https://a.test", "_x0041_"]
NETWORK_FORMATS = ["graphml", "cx2", "sif"]
FORMATS = [*NETWORK_FORMATS, "xlsx", "tsv", "parquet"]


def read(path):
    """The edges of a file as dicts."""
    if path.suffix == ".graphml":
        graph = nx.read_graphml(path)
        return [{"source": source, "target": target, **data} for source, target, data in graph.edges.data()]
    if path.suffix == ".cx2":
        network = RawCX2NetworkFactory().get_cx2network(json.loads(path.read_bytes(), parse_constant=pytest.fail))
        name = {key: node["v"]["name"] for key, node in network.get_nodes().items()}
        return [{"source": name[e["s"]], "target": name[e["t"]], **e["v"]} for e in network.get_edges().values()]
    if path.suffix == ".sif":
        rows = csv.reader(path.read_text("utf-8").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
        return [dict(zip(["source", "interaction", "target"], row, strict=True)) for row in rows if len(row) > 2]
    if path.suffix == ".xlsx":
        frame = pd.read_excel(path, engine="calamine", dtype=object, keep_default_na=False, na_values=[""])
    elif path.suffix == ".tsv":
        frame = pd.read_csv(path, sep="\t", dtype={"source": str, "target": str}, keep_default_na=False, na_values=[""])
    else:
        frame = pd.read_parquet(path)
    return [{name: value for name, value in row.items() if pd.notna(value)} for row in frame.to_dict("records")]


def pairs(edges):
    return sorted((edge["source"], edge["target"]) for edge in edges)


@pytest.fixture
def awkward():
    return pd.DataFrame(
        {"source": AWKWARD, "target": np.roll(AWKWARD, 1), "score": np.arange(10) / 3, "why": [*AWKWARD[:9], None]}
    )


@pytest.fixture
def two_runs(workspace):
    first = pd.DataFrame({"source": ["A", "B", "X"], "target": ["B", "C", "Y"], "score": [1, 2, 3], "dose": [1, 2, 3]})
    second = pd.DataFrame({"source": ["A", "C"], "target": ["B", "D"], "score": [0.5, 0.25], "dose": ["low", "high"]})
    workspace.import_(first, name="one", type="REGULATES")
    workspace.import_(second, name="two", type="BINDS", directed=False)


@pytest.mark.parametrize("format", FORMATS)
def test_a_run_arrives_whole(format, awkward, tmp_path):
    ew.export(ew.import_(awkward, type="BINDS"), tmp_path / f"out.{format}")
    edges = {edge["source"]: edge for edge in read(tmp_path / f"out.{format}")}
    assert pairs(edges.values()) == pairs(awkward.to_dict("records"))
    for row in awkward.itertuples():
        if format in NETWORK_FORMATS:
            assert edges[row.source]["interaction"] == "BINDS"
        if format != "sif":
            assert edges[row.source]["score"] == pytest.approx(row.score, rel=1e-15)
            assert edges[row.source].get("why") == (row.why if pd.notna(row.why) else None)


def test_text_stays_text_in_a_workbook(awkward, tmp_path):
    ew.export(ew.import_(awkward.rename(columns={"why": "=1+1"})), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx")["edges"]
    text = [*sheet["A"], *sheet["B"], *sheet[1]]
    assert {(cell.data_type, cell.number_format, cell.hyperlink) for cell in text} == {("s", "@", None)}
    assert {"=SUM(A1)", "SEPT2", "007", "=1+1"} <= {cell.value for cell in text}
    assert [cell.value for cell in sheet["C"][1:3]] == [3, pytest.approx(8 / 3)]


@pytest.mark.parametrize("format", FORMATS)
def test_several_runs_are_told_apart(format, two_runs, cli, tmp_path):
    cli("export", "one", "two", f"out.{format}")
    edges = read(tmp_path / f"out.{format}")
    kinds = sorted((edge["source"], edge["target"], edge.get("relationship") or edge["interaction"]) for edge in edges)
    assert kinds == [
        ("A", "B", "BINDS"),
        ("A", "B", "REGULATES"),
        ("B", "C", "REGULATES"),
        ("C", "D", "BINDS"),
        ("X", "Y", "REGULATES"),
    ]
    if format != "sif":
        doses = {(edge["run"], edge["dose"]) for edge in edges}
        assert doses == {("one", "1"), ("one", "2"), ("one", "3"), ("two", "low"), ("two", "high")}
    if format in ("graphml", "cx2"):
        assert {(edge["run"], edge["directed"]) for edge in edges} == {("one", True), ("two", False)}


@pytest.mark.parametrize("format", FORMATS)
def test_a_neighbourhood(format, two_runs, cli, tmp_path):
    cli("neighbours", "A", "--hops", 2, "--out", f"near.{format}")
    cli("export", "one", "two", f"around.{format}", "--around", "A", "--hops", 2)
    assert pairs(read(tmp_path / f"near.{format}")) == [("A", "B"), ("A", "B"), ("B", "C")]
    assert read(tmp_path / f"around.{format}") == read(tmp_path / f"near.{format}")


def test_direction_and_annotations_reach_the_file(two_runs, workspace, cli, tmp_path):
    workspace.annotate(pd.DataFrame({"id": ["A", "Q"], "name": ["alpha", "q"], "length": [12, 3]}))
    cli("neighbours", "A", "--run", "two", "--out", "near.graphml")
    graph = nx.read_graphml(tmp_path / "near.graphml")
    assert not graph.is_directed()
    assert dict(graph.nodes.data()) == {"A": {"name": "A", "name_": "alpha", "length": 12}, "B": {"name": "B"}}
    cli("export", "one", "one.cx2")
    nodes = RawCX2NetworkFactory().get_cx2network(str(tmp_path / "one.cx2")).get_nodes().values()
    assert {"name": "A", "name_": "alpha", "length": 12} in [node["v"] for node in nodes]
    cli("export", "one", "one.xlsx")
    assert ("A", "alpha", 12) in list(openpyxl.load_workbook(tmp_path / "one.xlsx")["nodes"].values)


def test_nodes_that_selection_left_alone_are_listed_on_request(tmp_path):
    values = np.zeros((4, 4))
    values[0, 1] = 1
    run = ew.score(Lookup, table=lookup_matrix(values), min_score=0.5)
    for isolated, count in [(None, 2), (True, 4)]:
        ew.export(run, tmp_path / "out.graphml", isolated=isolated)
        assert len(nx.read_graphml(tmp_path / "out.graphml")) == count


@pytest.mark.parametrize("format", FORMATS)
def test_no_edges_and_many_pieces(format, tmp_path, monkeypatch):
    table = lookup_matrix(np.random.default_rng(0).random((6, 6)))
    ew.export(ew.score(Lookup, table=table, min_score=2), tmp_path / f"none.{format}")
    assert read(tmp_path / f"none.{format}") == []
    monkeypatch.setattr(outgoing, "_ROWS_AT_A_TIME", 7)
    ew.export(ew.score(Lookup, table=table), tmp_path / f"all.{format}")
    assert pairs(read(tmp_path / f"all.{format}")) == sorted((a, b) for a in table for b in table if a != b)


@pytest.mark.parametrize(("format", "infinity"), [("graphml", np.inf), ("cx2", np.finfo(float).max), ("xlsx", "inf")])
def test_unusual_numbers(format, infinity, tmp_path):
    numbers = [np.inf, np.nan, 1e-300, 1e10, 9999999999.0, -2.0, 1e22]
    frame = pd.DataFrame({"source": list("abcdefg"), "target": "z", "score": numbers})
    ew.export(frame, tmp_path / f"out.{format}")
    assert [edge.get("score") for edge in read(tmp_path / f"out.{format}")] == [infinity, None, *numbers[2:]]


_ids = st.text(st.characters(exclude_categories=["C", "Z"]) | st.sampled_from(" &<>\"'\\"), min_size=1, max_size=6)


@settings(max_examples=12)
@given(st.lists(st.tuples(_ids.map("a{}z".format), _ids.map("a{}z".format)), min_size=1, max_size=5, unique=True))
def test_any_ids_survive_export_and_import(tmp_path_factory, ends):
    run = ew.import_(pd.DataFrame(ends, columns=["source", "target"]))
    for format in NETWORK_FORMATS:
        path = tmp_path_factory.getbasetemp() / f"any.{format}"
        ew.export(run, path)
        assert pairs(read(path)) == pairs(ew.import_(path).to_pandas().to_dict("records")) == sorted(ends)


def test_compression(awkward, tmp_path):
    run = ew.import_(awkward)
    for format in [*NETWORK_FORMATS, "csv"]:
        plain, packed = tmp_path / f"out.{format}", tmp_path / f"out.{format}.gz"
        ew.export(run, plain)
        ew.export(run, packed)
        assert gzip.decompress(packed.read_bytes()) == plain.read_bytes()
        assert sorted(ew.import_(packed).nodes) == sorted(AWKWARD)


@pytest.mark.parametrize(
    ("name", "frame", "message"),
    [
        ("out.graphml", {"source": ["a\x01"], "target": ["b"]}, "control character"),
        ("out.sif", {"source": ["a\tb"], "target": ["b"]}, "a tab"),
        ("out.xlsx", {"source": ["a" * 40_000], "target": ["b"]}, "32,767 characters"),
        ("out.xlsx", {"source": list("abcd"), "target": "e"}, "holds 3 rows, and there are 4"),
        ("out.cx2", {"gene": ["a"]}, "needs a source and a target"),
        ("out.xlsx.gz", {"gene": ["a"]}, "compressed already"),
        ("out.gml", {"gene": ["a"]}, r"\.graphml"),
    ],
)
def test_a_refusal_leaves_the_old_file(name, frame, message, write, tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "MOST_ROWS", 3)
    path = write(name, "old")
    before = path.read_bytes()
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.export(pd.DataFrame(frame), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before
