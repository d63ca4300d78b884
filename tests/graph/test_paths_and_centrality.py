"""Against NetworkX."""

import threading

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import edgewise as ew
from edgewise.runs import adjacency
from tests.graph.study import net, random_edges
from tests.support import Lookup, lookup_matrix

IDS = [f"G{number}" for number in range(40)]


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("direction", ["out", "in", "both"])
def test_shortest_paths(workspace, direction, indexed, monkeypatch):
    monkeypatch.setattr(adjacency, "INDEXED_SIZES", range(10**6 * indexed))
    rng = np.random.default_rng(0)
    arrows, links = random_edges(rng, 70, IDS), random_edges(rng, 12, IDS)
    workspace.import_(arrows, name="arrows")
    workspace.import_(links, name="links", directed=False)
    graph = nx.DiGraph()
    graph.add_nodes_from(pd.concat([arrows, links])[["source", "target"]].to_numpy().ravel())
    graph.add_edges_from(arrows[arrows.score >= 0.25][["source", "target"]].to_numpy())
    for one, other in links[links.score >= 0.25][["source", "target"]].to_numpy():
        graph.add_edges_from([(one, other), (other, one)])
    graph = {"out": graph, "in": graph.reverse(), "both": graph.to_undirected()}[direction]
    for first, last in rng.choice(list(graph), (12, 2)):
        found, nodes = workspace.shortest_path(first, last, direction=direction, min_score=0.25), [first]
        for _, edges in found.groupby("hop"):
            (following,) = {*edges["source"], *edges["target"]} - {nodes[-1]}
            nodes.append(following)
        if nx.has_path(graph, first, last):
            assert nodes in list(nx.all_shortest_paths(graph, first, last))
        else:
            assert found.empty and "No path" in found.attrs["notes"][0]


def test_a_path_keeps_to_its_filters(workspace):
    workspace.import_(net("AC", score=0.2), name="direct", type="BINDS")
    workspace.import_(net("AB", "BC", score=0.9), name="detour")
    assert list(workspace.shortest_path("A", "C")["run"]) == ["direct"]
    for limit in ({"run": "detour"}, {"type": "LINKED_TO"}, {"min_score": 0.5}):
        assert list(workspace.shortest_path("A", "C", **limit)["target"]) == ["B", "C"]
    table = lookup_matrix([[0, 0.9999, 0.2], [0.3, 0, 0.9999], [0.2, 0.4, 0]])
    tested = workspace.score(Lookup(), table=table, correction="bh")
    first, _, last = tested.nodes
    assert [len(workspace.shortest_path(first, last, run=tested, fdr=fdr)) for fdr in (None, 0.05)] == [1, 2]


@pytest.mark.parametrize("directed", [False, True])
def test_centrality(workspace, directed):
    edges = random_edges(np.random.default_rng(1), 80, IDS)
    workspace.import_(edges, name="net", directed=directed)
    graph = nx.from_pandas_edgelist(edges, create_using=nx.DiGraph if directed else nx.Graph)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    found = workspace.centrality("net", annotate=True).set_index("id")
    assert found["degree"].is_monotonic_decreasing and found["degree"].to_dict() == dict(graph.degree)
    assert found["pagerank"].to_dict() == pytest.approx(nx.pagerank(graph, tol=1e-12, max_iter=1000), abs=1e-9)
    assert found["betweenness"].to_dict() == pytest.approx(nx.betweenness_centrality(graph))
    assert workspace.query("MATCH (n) RETURN max(n.net_degree)").iat[0, 0] == found["degree"].max()


def test_centrality_of_a_run_that_kept_every_pair():
    table = lookup_matrix([[0, 0.9999, 0.2], [0.3, 0, 0.1], [0.2, 0.4, 0]])
    assert list(ew.centrality(ew.score(Lookup(), table=table, correction="bh"))["degree"]) == [1, 1, 0]
    with pytest.raises(ew.EdgewiseError, match="kept every pair"):
        ew.centrality(ew.score(Lookup(), table=table))


def test_a_symbol_stands_for_its_node(workspace, cli):
    workspace.import_(net(("7157", "4193"), ("4193", "1")), name="net")
    workspace.annotate(pd.DataFrame({"id": ["7157", "4193", "1", "2"], "Gene symbol": ["TP53", "X", "X", "TP53"]}))
    assert list(workspace.neighbours("TP53")["target"]) == list(workspace.neighbours(7157)["target"]) == ["4193"]
    assert workspace.explain("TP53", 4193)["status"][0] == "kept"
    assert "TP53 is the Gene symbol of 7157" in cli("path", "TP53", "1").err
    assert "several nodes: 4193, 1" in cli("neighbours", "X", status=2).err
    assert "Did you mean 'TP53'" in cli("neighbours", "tp53", status=2).err


def test_notes_on_what_the_graph_lacks(either):
    either.import_(net(("7157", "B")), name="liver")
    assert (
        either.query("MATCH (:Entity {id: $g})-[:LINKED_TO {run: 'liver'}]-(n) RETURN n.id", g=7157).attrs["notes"]
        == []
    )
    assert len(either.query("MATCH (n:Entity) WHERE n.id IN $ids RETURN n", ids=np.array([7157]))) == 1
    for pattern in ("()-[r {run: 'livr'}]->()", "()-[r]->() WHERE r.run IN ['liver', 'livr']", "(r:Run {name: $name})"):
        (note,) = either.query(f"MATCH {pattern} RETURN r", name="livr").attrs["notes"]
        assert "no run in the graph named 'livr'. Did you mean 'liver'" in note
    (note,) = either.query("MATCH ()-[r:LINKED_TO|LINKS_TO*1..2]->() RETURN r").attrs["notes"]
    assert "'LINKS_TO'. Did you mean 'LINKED_TO'" in note


def test_a_query_that_outgrows_its_memory_is_stopped(workspace):
    workspace.import_(random_edges(np.random.default_rng(0), 400, IDS))
    refusals = []

    def ask():
        for cypher in (
            "MATCH p = (a)-[*]->(b) RETURN count(p)",
            "MATCH ()-[a]->(), ()-[b]->(), ()-[c]->() RETURN count(*)",
        ):
            with pytest.raises(ew.EdgewiseError, match=r"0.05 GB.*max.memory") as refusal:
                workspace.query(cypher, max_memory=0.05)
            refusals.append(refusal)

    ask()
    (thread := threading.Thread(target=ask)).start()
    thread.join()
    assert len(refusals) == 4
    assert workspace.query("MATCH ()-[r:LINKED_TO]->() RETURN count(r)", max_memory=1).iat[0, 0] == 400
