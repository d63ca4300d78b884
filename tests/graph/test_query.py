import json
import shutil

import numpy as np
import pandas as pd
import pytest

import edgewise as ew
from edgewise.graph import snapshot
from tests.graph.study import build_study, net, rows_of
from tests.graph.test_same_answers import AGREED, QUERIES

COUNT = "MATCH (:Entity)-[r]->(:Entity) RETURN count(r)"
AWKWARD = ["it's", 'say "hi"', "back`tick", "two\nlines", "🧬", "a\\", "\\u0060", "007", "x`}]->() DETACH DELETE a //"]


def test_users_text_stays_text(either):
    edges = pd.DataFrame({"source": AWKWARD, "target": "hub"} | dict.fromkeys(AWKWARD, AWKWARD))
    name = "o'clock `1` \\u0027 🧬\" }) DELETE r //"
    either.import_(edges, name=name)
    either.annotate(edges.drop(columns="target"))
    for text in AWKWARD:
        found = either.query(
            "MATCH (a:Entity {id: $id})-[r {run: $name}]->() RETURN a, r, r[$id] AS x", id=text, name=name
        )
        columns = dict.fromkeys(AWKWARD, text)
        edge = {"source": text, "target": "hub", "relationship": "LINKED_TO", "run": name, "score": 1.0}
        assert found.to_numpy().tolist() == [[{"id": text} | columns, edge | columns, text]]
    literal = "MATCH (a {id: 'it\\'s'})-[r {`back``tick`: \"it's\"}]->() RETURN r.`🧬`, a.`two\nlines` AS `b``c`"
    assert either.query(literal).to_dict("records") == [{"r.`🧬`": "it's", "b`c": "it's"}]
    with pytest.raises(ew.EdgewiseError, match="cannot be a relationship type"):
        either.import_(edges, type="A`]->() DELETE a //")


def test_a_column_cannot_pass_for_bookkeeping(either):
    with pytest.raises(ew.EdgewiseError, match="cannot be a property"):
        either.import_(net("AB", _edgewise=1))
        either.query(COUNT)


def test_a_query_neither_writes_nor_reaches_outside(either, write):
    either.import_(net("AB", "BC"))
    url = write("secret.csv", "secret\n").as_uri()
    refused = {
        "cannot write": [
            *("CREATE (n:Entity {id: 'X'}) RETURN n", "MATCH (n) DETACH DELETE n", "MATCH (n) SET n.id = 'X' RETURN n"),
            *("MATCH ()-[r]->() DELETE r RETURN 1", "WITH 1 AS x MERGE (n:New) RETURN n", "DROP CONSTRAINT x"),
            *(
                "MATCH (n:Run {name: 'none'}) REMOVE n.name RETURN n",
                "SHOW USERS",
                "CREATE USER guest SET PASSWORD 'guest-password'",
                "",
            ),
        ],
        "cannot read files": [
            f"WITH 1 AS x LOAD CSV FROM '{url}' AS row RETURN row",
            f"WITH 1 AS x load /* ' */ // \"\r csv FROM '{url}' AS row RETURN row",
            f"CALL () {{ LOAD\u00a0CSV FROM '{url}' AS row RETURN row }} RETURN row",
        ],
        "cannot be read": [
            f"WITH 'a\\u0027 AS x LOAD CSV FROM \"{url}\" AS row RETURN row //' AS y RETURN y",
            f"WITH 1 AS x L\\u004fAD CSV FROM '{url}' AS row RETURN row",
            *("RETURN 'open", "RETURN (1", "RETURN 1)", "RETURN 1 /* open", "RETURN " + "(" * 200),
        ],
        "cannot call": [
            *("CALL db.createLabel('New')", "CALL `db` . `clearQueryCaches`", "CALL dbms.listConfig()"),
            *(
                f"RETURN apoc.cypher.runFirstColumnSingle('{url}', {{}})",
                "MATCH (n) CALL db.stats.clear('QUERIES') RETURN n",
            ),
        ],
        "one query at a time": ["RETURN 1; MATCH (n) DETACH DELETE n"],
    }
    for message, queries in refused.items():
        for cypher in queries:
            with pytest.raises(ew.EdgewiseError, match=message):
                either.query(cypher)
    assert either.query(COUNT + ";").iat[0, 0] == 2
    assert either.query("RETURN 'LOAD CSV; CALL x.y()' AS text // CREATE").iat[0, 0] == "LOAD CSV; CALL x.y()"


def test_parameters(either):
    either.import_(net("AB", "BC", score=[0.25, 0.75]), name="one")
    either.import_(net("AB"), name="two")
    cypher = "MATCH (a)-[r {run: $run}]->() WHERE a.id IN $ids AND r.score > $least RETURN a.id"
    assert either.query(cypher, run="one", ids=pd.Series(["A", "B"]), least=np.float32(0.5)).iat[0, 0] == "B"
    rows = pd.DataFrame({"id": ["A", "C"]})
    assert either.query("UNWIND $rows AS row MATCH ({id: row.id})-[r]->() RETURN count(r)", rows=rows).iat[0, 0] == 2
    with pytest.raises(ew.EdgewiseError, match="--param least=VALUE"):
        either.query(cypher, run="one", ids=[])
    with pytest.raises(ew.EdgewiseError, match="The query failed"):
        either.query("MATCH (a) RETURN b")
    assert "NO_SUCH" in either.query("MATCH ()-[r:NO_SUCH]->() RETURN r").attrs["notes"][0]


def test_the_command_line_keeps_ids_as_text(either, cli):
    either.import_(pd.DataFrame({"source": ["7157", "007"], "target": "1e3", "score": [0.5, 0.9]}))
    server = ["--neo4j", either.neo4j] if either.neo4j else []
    for condition, value in [
        ("a.id = $x", "7157"),
        ("a.id IN $x", "[7157]"),
        ("r.score < $x", "0.6"),
        ("a.id IN ['other', $x]", "7157"),
    ]:
        cypher = f"MATCH (a)-[r]->() WHERE {condition} RETURN a"
        printed = cli("query", cypher, "--param", f"x={value}", "--format", "json", *server).out
        assert json.loads(printed) == [{"a": {"id": "7157"}}]


def test_a_number_in_place_of_an_id_gets_a_note(workspace):
    workspace.import_(net(("7157", "4193")))
    values = {"ids": [7157], "rows": pd.DataFrame({"gene": [7157]})}
    for start in (
        *("MATCH (a {id: 7157})", "MATCH (a:Entity) WHERE 7157 = a.id", "MATCH (a) WHERE a.id IN [7157, 4193]"),
        *("UNWIND $ids AS gene MATCH (a {id: gene})", "UNWIND $rows AS row MATCH (a:Entity {id: row.gene})"),
    ):
        (note,) = workspace.query(f"{start} RETURN a", **values).attrs["notes"]
        assert "compares text with a number" in note
    cured = workspace.query(
        "UNWIND $ids AS gene MATCH (a {id: toString(gene)})-[{score: 1}]->(b) RETURN b.id", **values
    )
    assert (cured.iat[0, 0], cured.attrs["notes"]) == ("4193", [])


def test_a_union_keeps_its_headings(either):
    either.import_(net("AB"))
    half = "reduce(s = 0, x IN [0.5] | s + x) / 2"
    assert either.query(f"RETURN {half} UNION RETURN {half}").to_dict("records") == [{half: 0.25}]


def test_run_chooses_the_embedded_graph_and_is_refused_by_a_server(workspace, remote):
    remote.import_(net("AB", "BC", score=[0.25, 0.75]), name="all")
    best = remote.filter("all", min_score=0.5, name="best")
    assert workspace.query(COUNT, run=[best]).iat[0, 0] == 1
    statuses = workspace.query("MATCH (r:Run) RETURN r.name, r.status ORDER BY r.name", run="best")
    assert statuses.to_numpy().tolist() == [["all", "lineage only"], ["best", "complete"]]
    with pytest.raises(ew.EdgewiseError, match=r"WHERE r\.run IN"):
        remote.query(COUNT, run=["best"])


def test_the_snapshot_is_built_once_for_each_state(workspace, monkeypatch):
    builds, build = [], snapshot.Tables.build
    monkeypatch.setattr(snapshot.Tables, "build", lambda *arguments: builds.append(1) or build(*arguments))
    workspace.import_(net("AB"), name="one")
    assert [one.query(COUNT).iat[0, 0] for one in (workspace, workspace, ew.Workspace(workspace.path))] == [1, 1, 1]
    assert len(builds) == 1
    ew.Workspace(workspace.path).import_(net("AB", "CD"), name="one", replace=True)
    assert workspace.query(COUNT).iat[0, 0] == 2
    workspace.annotate(pd.DataFrame({"id": ["A"], "x": [1]}))
    assert workspace.query("MATCH (n {x: 1}) RETURN n.id").iat[0, 0] == "A"
    for file in (workspace.path / "graph").glob("*.kgl"):
        file.write_bytes(file.read_bytes()[:100])
    assert ew.Workspace(workspace.path).query(COUNT).iat[0, 0] == 2


def test_a_query_gets_the_same_answer_from_the_part_that_it_needs(workspace):
    build_study(workspace.path)
    whole = ew.Workspace(workspace.path)
    whole.query("MATCH ()-[r]->() RETURN r")
    for cypher in [*AGREED, *(query.text for query in QUERIES[::4])]:
        expected = whole.query(cypher)
        shutil.rmtree(workspace.path / "graph")
        found = ew.Workspace(workspace.path).query(cypher)
        assert (rows_of(found), found.attrs) == (rows_of(expected), expected.attrs), cypher


def test_the_same_runs_are_loaded_at_most_twice(workspace, monkeypatch):
    parts, build = [], snapshot.Tables.build
    monkeypatch.setattr(snapshot.Tables, "build", lambda *arguments: parts.append(arguments[1]) or build(*arguments))
    workspace.import_(net("AB", score=0.5, dose=2), type="UP")
    for returned, expected in {"r.dose": 2, "count(r)": 1, "r.score": 0.5, "size(keys(r))": 3}.items():
        assert ew.Workspace(workspace.path).query(f"MATCH ()-[r:UP]->() RETURN {returned}").iat[0, 0] == expected
    assert parts == [{"UP": ["dose"]}, {"USED": ["role"], "UP": ["score", "dose", "run"]}]


def test_past_its_size_the_embedded_graph_names_the_ways_out(workspace, monkeypatch):
    monkeypatch.setattr(snapshot, "MOST_EDGES", 2)
    workspace.import_(net("AB", "BC"), name="one")
    workspace.import_(net("CD"), name="two")
    with pytest.raises(ew.EdgewiseError, match=r"--run.*filter.*Neo4j"):
        workspace.query(COUNT)
    assert workspace.query(COUNT, run=["one"]).iat[0, 0] == 2
