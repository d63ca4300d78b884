"""The embedded graph against Neo4j. EDGEWISE_TEST_QUERIES sets how many random queries of each sort are asked."""

import os
import re
from contextlib import suppress
from pathlib import Path

import kglite
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import edgewise as ew
from edgewise.graph.dialect import functions, patterns, syntax
from edgewise.plugin import Edges, MatrixInput, TableScorer, restate
from tests.graph.random_expressions import RandomExpression, build_awkward_study
from tests.graph.random_queries import RandomQuery
from tests.graph.study import assert_same_graph, build_study, net, rows_of
from tests.support import ROOT, lookup_matrix

SEEDS = range(int(os.environ.get("EDGEWISE_TEST_QUERIES", 250)))
QUERIES = [RandomQuery(seed) for seed in SEEDS]
AGREED, REJECTED, REFUSED = (
    Path(__file__).with_name(f"{name}.cypher").read_text("utf-8").splitlines()[1:]
    for name in ("agreed", "rejected", "refused")
)


def answer(workspace, cypher, **parameters):
    ordered = "ORDER BY" in cypher.rpartition("RETURN")[2].rpartition("}")[2] and "UNION" not in cypher
    return rows_of(workspace.query(cypher, **parameters), ordered)


def answer_if_any(workspace, cypher, **parameters):
    with suppress(ew.EdgewiseError):
        return answer(workspace, cypher, **parameters)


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


def test_random_expressions(workspace, remote):
    """The embedded graph gives Neo4j's answer or an error. So where Neo4j fails, it fails too."""
    build_awkward_study(workspace)
    remote.push()
    answered, rejected = {False: [], True: []}, 0
    for query in map(RandomExpression, SEEDS):
        found = answer_if_any(workspace, query.text, **query.parameters)
        if found is None and query.mistyped:
            rejected += 1
            continue
        expected = answer_if_any(remote, query.text, **query.parameters)
        assert found in (None, expected), (query.text, query.parameters)
        answered[query.awkward] += [found is not None] * (expected is not None and not query.mistyped)
    assert np.mean(answered[False]) > 0.9 and np.mean(answered[True]) > 0.6
    assert rejected > len(SEEDS) / 20


def test_floats_are_rounded_and_written_to_the_last_digit(workspace, remote):
    remote.import_(net("AB"))
    rng = np.random.default_rng(0)
    decimals = rng.integers(-(10**7), 10**7, 2000) / 10.0 ** rng.integers(0, 9, 2000)
    floats = [*decimals, *np.float32(10 ** rng.uniform(-4, 7, 2000)), *10 ** rng.uniform(-300, 7, 2000)]
    cypher = "UNWIND $floats AS x RETURN x + '', toString(round(x)), toString(round(x, 1)), toString(round(x, 4))"
    assert answer(workspace, cypher, floats=floats) == answer(remote, cypher, floats=floats)


def test_the_generator_catches_kglites_own_optimiser(workspace):
    build_study(workspace.path)
    workspace.query("MATCH ()-[r]->() RETURN r")
    graph = kglite.load(str(next(workspace.path.glob("graph/*.kgl"))))
    chains = [query.text for query in QUERIES[4::5] if "id" not in query.text and "type" not in query.text]
    wrong = [text for text in chains if graph.cypher(text).scalar() != workspace.query(text).iat[0, 0]]
    assert wrong, f"KGLite {kglite.__version__} may no longer need its fused passes switched off"


def test_chosen_queries(study, workspace, remote):
    assert_same_graph(workspace, remote)
    for cypher in AGREED:
        assert answer(workspace, cypher) == answer_if_any(remote, cypher), cypher
    for cypher in REJECTED:
        for graph in (workspace, remote):
            with pytest.raises(ew.EdgewiseError, match=r"The query failed|embedded graph refuses"):
                pytest.fail(f"{cypher} gave {answer(graph, cypher)}")


def test_what_would_differ_is_refused(workspace):
    build_study(workspace.path)
    for cypher in REFUSED:
        with pytest.raises(ew.EdgewiseError, match=r"embedded graph refuses.*--neo4j"):
            pytest.fail(f"{cypher} gave {answer(workspace, cypher)}")


def test_a_message_names_the_expression_and_the_cure(workspace):
    build_study(workspace.path)
    with pytest.raises(ew.EdgewiseError, match=r"`r.dose \* 2`: it takes an integer or a float, and got text.*WHERE"):
        workspace.query("MATCH ()-[r]->() RETURN r.run ORDER BY 1 + r.dose * 2")
    with pytest.raises(ew.EdgewiseError, match=r"line 2, column 10: it did not expect !"):
        workspace.query("MATCH (a)\nMATCH (b:!Run) RETURN b")
    for deep in ("NOT " * 5000 + "true", "reduce(s = 0, x IN [0.5] | s + " * 30 + "x" + ")" * 30):
        with pytest.raises(ew.EdgewiseError, match="nests too deep"):
            workspace.query(f"RETURN {deep}")


def test_every_function_of_the_subset_is_tested_and_documented():
    called = {name.lower() for name in re.findall(r"(\w+)\(", "\n".join(AGREED))}
    documented = {name.lower() for name in re.findall(r"`(\w+)`", (ROOT / "docs/cypher.md").read_text("utf-8"))}
    subset = {*functions.FUNCTIONS, *syntax.AGGREGATES, *patterns.SHORTEST, *syntax.QUANTIFIERS}
    assert subset <= called & documented


def test_paths_of_any_length(either):
    either.import_(pd.DataFrame({"source": range(15), "target": range(1, 16)}))
    assert either.query("MATCH p = ({id: '0'})-[*]->() RETURN max(length(p))").iat[0, 0] == 15
    assert either.query("MATCH p = shortestPath(({id: '0'})-[*]->({id: '15'})) RETURN length(p)").iat[0, 0] == 15


def test_all_shortest_paths_are_all_or_refused(workspace):
    ways = [pair for middle in range(300) for pair in (("A", str(middle)), (str(middle), "B"))]
    workspace.import_(net(*ways, ("7", "C"), ("8", "C")))
    cypher = "MATCH p = allShortestPaths(({id: 'A'})-[*]->({id: $end})) RETURN count(p)"
    assert workspace.query(cypher, end="C").iat[0, 0] == 2
    with pytest.raises(ew.EdgewiseError, match="256 shortest paths"):
        workspace.query(cypher, end="B")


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


class Typed(TableScorer):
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
    for graph in (workspace, remote):
        groups = graph.query("MATCH ()-[r:UP|DOWN]->() WHERE r.run <> 'text' RETURN r.n AS n, count(*) AS c ORDER BY n")
        assert groups.to_numpy().tolist() == [[3, 2], [2**60 + 1, 1], [None, 1]]
