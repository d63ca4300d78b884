"""A real Dask cluster of worker processes on this machine."""

import sys
import types

import distributed
import numpy as np
import pandas as pd
import psutil
import pytest

import edgewise as ew
from edgewise.engine.cluster import Cluster
from edgewise.engine.scan import Scan
from edgewise_findr.simulate import simulate
from tests.cases import CASES
from tests.support import Lookup, lookup_matrix

TABLE = lookup_matrix(np.random.default_rng(0).random((150, 150)) ** 0.2)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def assert_same(run, other):
    pd.testing.assert_frame_equal(run.to_pandas(), other.to_pandas(), check_exact=True)
    assert (run.fingerprint, run.record.pairs, run.notes) == (other.fingerprint, other.record.pairs, other.notes)


@pytest.mark.parametrize("limits", [{"fdr": 0.3}, {"top": 3}, {"all": True}])
def test_results_equal_the_threaded_ones(client, limits):
    options = {"table": TABLE, "layout": "triangle", "correction": "bh", "weighted": True, "rows": 7, **limits}
    assert_same(ew.score(Lookup, dask=client, **options), ew.score(Lookup, **options))
    assert client.status == "running"
    left = client.run(lambda dask_worker: [name for name in dask_worker.plugins if name.startswith("edgewise")])
    assert not any(left.values())


@pytest.mark.parametrize("name", CASES)
def test_every_scorer_runs_there(client, name):
    arguments = CASES[name](np.random.default_rng(0))
    assert_same(ew.score(name, dask=client, **arguments), ew.score(name, **arguments))


@pytest.mark.parametrize(
    ("name", "case", "options", "work"),
    [
        ("eqtl", "eqtl", {}, "leads"),
        ("causal", "eqtl", {}, "leads"),
        ("epistasis", "epistasis", {"permutations": 4}, "scan"),
        ("gxe", "gxe", {"permutations": 4}, "scan"),
    ],
)
def test_long_preparation_is_done_by_the_workers(client, monkeypatch, name, case, options, work):
    arguments, sent, send = CASES[case](np.random.default_rng(0)) | options, [], Cluster._send
    monkeypatch.setattr(Cluster, "_send", lambda cluster, function: sent.append(function) or send(cluster, function))
    assert_same(ew.score(name, dask=client, **arguments), ew.score(name, **arguments))
    assert sent[0].__name__ == work


def test_by_address_from_the_command_line(client, cli, workspace):
    study = simulate(samples=80, genes=200, sources=40, edges=100)
    flags = []
    for role, table in study.inputs.items():
        table.to_csv(f"{role}.csv", index=role != "eqtls")
        flags += [f"--{role}", f"{role}.csv"]
    cli("score", "causal", *flags, "--name", "remote", "--dask", client.scheduler.address)
    assert_same(workspace["remote"], ew.score("causal", **{role: f"{role}.csv" for role in study.inputs}))


def test_a_killed_worker_changes_nothing(client, monkeypatch):
    options = {"table": TABLE, "correction": "bh", "rows": 1, "top": 4}
    expected, absorb = ew.score(Lookup, **options), Scan._absorb
    workers = [psutil.Process(worker.pid) for worker in client.cluster.workers.values()]

    def kill_one(scan, result):
        if result.index in (3, 60):  # in the end no worker is one that the inputs were first sent to
            workers.pop().kill()
        absorb(scan, result)

    monkeypatch.setattr(Scan, "_absorb", kill_one)
    assert_same(ew.score(Lookup, dask=client, **options), expected)
    assert not workers


def test_a_worker_that_lacks_the_plugin_is_named(client, monkeypatch):
    plugin = types.ModuleType("only_here")
    plugin.Absent = type("Absent", (Lookup,), {"__module__": "only_here"})
    monkeypatch.setitem(sys.modules, "only_here", plugin)
    with pytest.raises(ew.EdgewiseError, match=r"worker tcp://127\.0\.0\.1:\d+ cannot run .*only_here"):
        ew.score(plugin.Absent, table=TABLE, dask=client)


def test_a_wrong_argument_is_explained():
    with pytest.raises(ew.EdgewiseError, match="scheduler's address"):
        ew.score(Lookup, table=TABLE, dask=4)


def test_an_adaptive_cluster_with_no_worker_yet():
    options = {"n_workers": 0, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        assert_same(ew.score(Lookup, table=TABLE, top=3, dask=client), ew.score(Lookup, table=TABLE, top=3))
