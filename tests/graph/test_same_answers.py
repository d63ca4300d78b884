"""The embedded graph against Neo4j. EDGEWISE_TEST_QUERIES sets how many random queries are asked."""

import os
import re
from pathlib import Path

import kglite
import pandas as pd
import pyarrow as pa
import pytest

import edgewise as ew
from edgewise.graph import embedded, subset
from edgewise.plugin import Edges, MatrixInput, Restating, restate
from tests.graph.random_queries import RandomQuery
from tests.graph.study import assert_same_graph, build_study, net, rows_of
from tests.support import ROOT, lookup_matrix

QUERIES = [RandomQuery(seed) for seed in range(int(os.environ.get("EDGEWISE_TEST_QUERIES", 250)))]
AGREED = Path(__file__).with_name("agreed.cypher").read_text("utf-8").splitlines()[1:]


@pytest.fixture
def study(workspace, remote):
    build_study(workspace.path)
    remote.push()


def test_random_pattern_queries(study, workspace, remote):
    answered = 0
    for query in QUERIES:
        expected = rows_of(remote.query(query.text), query.ordered)
        assert rows_of(workspace.query(query.text), query.ordered) == expected, query.text
        answered += bool(expected[1])
    assert answered > len(QUERIES) / 2


def test_the_generator_catches_kglites_own_optimiser(workspace, monkeypatch):
    build_study(workspace.path)

    def answers():
        return [rows_of(workspace.query(query.text), query.ordered) for query in QUERIES[4::5]]

    right = answers()
    monkeypatch.setattr(embedded, "_UNSAFE_PASSES", [])
    assert answers() != right, f"KGLite {kglite.__version__} may no longer need its fused passes switched off"


def test_chosen_queries(study, workspace, remote):
    assert_same_graph(workspace, remote)
    for cypher in AGREED:
        ordered = "ORDER BY" in cypher.rpartition("RETURN")[2].rpartition("}")[2] and "UNION" not in cypher
        assert rows_of(workspace.query(cypher), ordered) == rows_of(remote.query(cypher), ordered), cypher


def test_every_function_of_the_subset_is_tested_and_documented():
    called = {name.lower() for name in re.findall(r"(\w+)\(", "\n".join(AGREED))}
    documented = {name.lower() for name in re.findall(r"`(\w+)`", (ROOT / "docs/graph.md").read_text("utf-8"))}
    assert set(subset.FUNCTIONS) - {"rand"} <= called
    assert set(subset.FUNCTIONS) <= documented


@pytest.mark.parametrize(
    "cypher",
    [
        "MATCH (a)-[r]->(b {id: a.id}) RETURN a",
        "MATCH (a)-[r]->(b)-[s {run: r.run}]->() RETURN a",
        "MATCH ()-[r]-()-[r]-() RETURN r",
        "MATCH (a)-->(b) WHERE a < b RETURN a",
        "MATCH (a) RETURN id(a)",
        "MATCH ()-[r]->() RETURN startNode(r)",
        "MATCH p = shortestPath((a {id: 'A'})-[*]-(b {id: 'C'})) WHERE length(p) > 1 RETURN p",
        "MATCH p = shortestPath((a {id: 'A'})-[r*]-(b {id: 'C'})) RETURN r",
        "MATCH p = allShortestPaths((a {id: 'A'})-[*]-(b {id: 'C'})) RETURN p",
        "MATCH ()-[r]->() RETURN 1 / (r.score - 1)",
        "MATCH ()-[r]->() RETURN avg(r.run)",
        "MATCH ()-[r]->() RETURN 'p = ' + r.score / 100000",
        "MATCH (a) RETURN a {.*, x: 1}",
        "MATCH (a) RETURN *, a.id",
        "MATCH (a) RETURN a.id FORMAT CSV",
        "RETURN date('2020-01-02')",
        r"RETURN 'a\bc'",
        "CALL db.labels()",
    ],
)
def test_what_would_differ_is_refused(workspace, cypher):
    workspace.import_(net("AB", "BC", "AC"))
    with pytest.raises(ew.EdgewiseError, match=r"embedded graph refuses.*--neo4j"):
        workspace.query(cypher)


def test_paths_of_any_length(either):
    either.import_(pd.DataFrame({"source": range(15), "target": range(1, 16)}))
    assert either.query("MATCH p = ({id: '0'})-[*]->() RETURN max(length(p))").iat[0, 0] == 15
    assert either.query("MATCH p = shortestPath(({id: '0'})-[*]->({id: '15'})) RETURN length(p)").iat[0, 0] == 15


def test_the_shapes_of_nodes_relationships_and_paths(either):
    either.import_(net("AB", score=0.5, type="up"), name="one", type="BINDS")
    either.annotate(pd.DataFrame({"id": ["A"], "name": ["first"]}))
    a, b = {"id": "A", "name": "first"}, {"id": "B"}
    edge = {"source": "A", "target": "B", "relationship": "BINDS", "run": "one", "score": 0.5, "type": "up"}
    found = either.query("MATCH p = (b)<-[r:BINDS]-(a) RETURN a, r, p, b.name, b.type, size(keys(r)) AS keys")
    assert found.to_dict("records") == [
        {"a": a, "r": edge, "p": [b, edge, a], "b.name": None, "b.type": None, "keys": 3}
    ]
    assert either.query("MATCH ()-[r:BINDS]->() RETURN r").iat[0, 0] == edge


class Typed(Restating):
    """Two relationship types, and a column of each kind."""

    name = "typed"
    inputs = (MatrixInput("table", "Unused.", profiles=True),)

    def prepare(self, inputs, parameters, context):
        columns = {"source": [0, 1, 2], "target": [1, 2, 0], "score": [1.0, None, float("inf")]}
        columns |= {"relationship": pa.array(["UP", "DOWN", "UP"]).dictionary_encode(), "n": [2**60 + 1, None, 3]}
        columns |= {"sure": [True, None, False], "small": pa.array([0.5, 0.25, None], pa.float32())}
        return restate(list("ABC"), pa.table(columns), Edges(("UP", "DOWN", "NEVER"), True, "any"))


def test_a_column_keeps_its_type_in_each_run(workspace, remote):
    remote.score(Typed(), table=lookup_matrix([[1, 2], [3, 4]]), name="typed")
    remote.import_(net("AB", n=3.0, sure="yes"), name="floats", type="UP")
    remote.import_(net("AB", n="many"), name="text", type="UP")
    assert_same_graph(workspace, remote)
    found = workspace.query("MATCH ()-[r:UP]->() RETURN r.n ORDER BY r.run, r.n").iloc[:, 0]
    assert list(map(repr, found)) == ["3.0", "'many'", "3", str(2**60 + 1)]
    with pytest.raises(ew.EdgewiseError, match=r"toFloat\(r.n\)"):
        workspace.query("MATCH ()-[r:UP]->() RETURN r.n, count(*)")
