"""Nothing lost and nothing doubled, whatever is killed whenever."""

import os
import random
import time

import numpy as np
import pytest

import edgewise as ew
from edgewise.graph import loading
from tests.graph import pushing
from tests.graph.pushing import kill_at_random, start_client
from tests.graph.study import assert_same_graph, edges_in, edges_on, random_edges

KILLS = {"client": 20, "server": int(os.environ.get("EDGEWISE_TEST_SERVER_KILLS", 6))}
EDGES = 2000
IDS = [f"G{number}" for number in range(100)]
COUNT = "MATCH ()-[r {run: 'new'}]->() RETURN count(r)"


@pytest.fixture
def networks(workspace, monkeypatch):
    monkeypatch.setattr(loading, "VALUES_AT_ONCE", pushing.VALUES_AT_ONCE)  # So this process can resume.
    rng = np.random.default_rng(0)
    frames = {"old": random_edges(rng, 200, IDS), "new": random_edges(rng, EDGES, IDS)}
    for name, frame in frames.items():
        workspace.import_(frame, name=name)
    return {name: edges_in(frame) for name, frame in frames.items()}


def was_unfinished(server, workspace, networks):
    """Check the state that a kill left, and that pushing again mends it."""
    remote = ew.Workspace(workspace.path, neo4j=server.uri)
    remote._connected().in_turn(lambda _: None)  # This waits for any last step of the client that was killed.
    assert edges_on(server, "old") == networks["old"]
    listed = server.run("MATCH (r:Run {name: 'new'}) RETURN r.status")
    unfinished = bool(server.run("MATCH (r:UnfinishedRun) RETURN r.name"))
    if unfinished:
        assert not listed
        answer = remote.query("MATCH (:Entity)-->(:Entity) RETURN count(*)")
        assert answer.iat[0, 0] == len(networks["old"])
        assert "new is unfinished" in answer.attrs["notes"][0]
    else:
        assert edges_on(server, "new") == (networks["new"] if listed else [])
    remote.push("new")
    assert edges_on(server, "new") == networks["new"]
    assert remote.query(COUNT).iat[0, 0] == EDGES
    return unfinished


@pytest.mark.parametrize("victim", ["client", "server"])
def test_kills_during_a_push(victim, request, workspace, networks):
    server = request.getfixturevalue("neo4j_server" if victim == "client" else "killable_neo4j_server")
    ew.Workspace(workspace.path, neo4j=server.uri).push("old")
    choose, interrupted = random.Random(victim), 0
    for _ in range(KILLS[victim]):
        client = start_client(server, workspace, "push", "new")
        kill_at_random(client if victim == "client" else server, client, server, "new", EDGES, choose)
        client.kill()
        client.join()
        if victim == "server":
            server.start()
        interrupted += was_unfinished(server, workspace, networks)
        ew.Workspace(workspace.path, neo4j=server.uri).rm("new", server_only=True)
    assert interrupted >= KILLS[victim] / 2


def test_a_client_outlives_the_server(killable_neo4j_server, workspace, networks):
    server = killable_neo4j_server
    ew.Workspace(workspace.path, neo4j=server.uri).push("old")
    client = start_client(server, workspace, "push", "new")
    kill_at_random(server, client, server, "new", EDGES, random.Random(5))
    server.start()
    client.join()
    assert client.exitcode in (0, 2)  # it carried on, or gave up with a message
    was_unfinished(server, workspace, networks)


def test_kills_during_a_removal(neo4j_server, workspace, remote, networks):
    remote.push()
    for delay in (0.02, 0.05, 0.1, 0.2):
        client = start_client(neo4j_server, workspace, "rm", "new", server_only=True)
        time.sleep(delay)
        client.kill()
        client.join()
        was_unfinished(neo4j_server, workspace, networks)
    assert_same_graph(workspace, remote)


@pytest.mark.parametrize("names", [("old", "new"), ("new", "new", "old")])
def test_clients_push_at_once(names, neo4j_server, workspace, remote, networks):
    neo4j_server.run("DROP CONSTRAINT edgewise_lock IF EXISTS")
    neo4j_server.run("DROP INDEX edgewise_entity_id IF EXISTS")
    for client in [start_client(neo4j_server, workspace, "push", name) for name in names]:
        client.join()
        assert client.exitcode == 0
    assert {name: edges_on(neo4j_server, name) for name in networks} == networks
    assert_same_graph(workspace, remote)


def test_two_contents_race_for_one_name(neo4j_server, workspace, networks, tmp_path):
    rival = ew.Workspace(tmp_path / "rival")
    rival.save(workspace["old"], name="new")
    clients = [start_client(neo4j_server, one, "push", "new") for one in (workspace, rival)]
    for client in clients:
        client.join()
    assert sorted(client.exitcode for client in clients) == [0, 2]
    assert edges_on(neo4j_server, "new") == networks["old" if clients[0].exitcode else "new"]


def test_a_removal_stops_a_push(neo4j_server, workspace, remote, networks):
    client = start_client(neo4j_server, workspace, "push", "new")
    while client.is_alive() and not neo4j_server.run(COUNT)[0][0]:
        time.sleep(0.005)
    remote.rm("new", server_only=True)
    client.join()
    assert neo4j_server.run("MATCH (n) RETURN count(n)") == [(0,)]


def test_a_query_is_asked_again_if_a_push_overlaps_it(workspace, remote, networks, monkeypatch):
    from edgewise.graph import neo4j

    remote.push("old")
    monkeypatch.setattr(neo4j._Values, "name_ends", lambda _: remote.push("new"))
    assert remote.query(COUNT).iat[0, 0] == EDGES
