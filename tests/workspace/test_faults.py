"""Kills, full disks, rival writers and damaged files."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import pytest

import edgewise as ew
from edgewise.contract.context import Prepared
from edgewise.engine import checkpoints
from edgewise_findr.eqtl import cis_scan
from edgewise_findr.simulate import simulate
from tests.cases import CASES
from tests.support import ROOT, Lookup
from tests.workspace.crashing import table

OFF_DIAGONAL = ~np.eye(60, dtype=bool)


@contextmanager
def writer(folder):
    command = [sys.executable, "-W", "ignore", "-m", "tests.workspace.crashing", folder]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def start(*seeds):
            print(*seeds, file=process.stdin, flush=True)
            return int(process.stdout.readline())

        yield start, lambda: int(process.stdout.readline())


def check_whole(workspace, names):
    for name in names:
        run = workspace[name]
        assert len(run.edges()) == len(run)
        if name != "latest":
            expected = table(int(name.lstrip("runhalf"))).to_numpy()[OFF_DIAGONAL]
            np.testing.assert_array_equal(run.edges()["score"], expected[expected >= 0.5 * name.startswith("half")])
            assert run.lineage()[-1]._contents.dataset(run.lineage()[-1].record.datasets[0]).shape == (60, 60)


def test_killed_at_fifty_random_moments(tmp_path):
    workspace, rng, seen, killed = ew.Workspace(tmp_path / "workspace"), random.Random(0), set(), 0
    with writer(tmp_path) as (start, finish):
        start(1)
        started = time.perf_counter()
        assert finish() == 0
        duration = time.perf_counter() - started
        for seed in range(2, 52):
            process = start(seed, seed + 100, seed + 200)
            time.sleep(rng.uniform(0, duration))
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
            killed += finish() == -signal.SIGKILL
            names = set(workspace.runs().name)
            assert {name for name in seen if name.startswith("half")} <= names
            check_whole(workspace, (names - seen) | {"latest"})
            assert len(pd.read_csv(tmp_path / "edges.tsv", sep="\t")) == 3540
            seen = names
        start(50, 51)
        assert finish() == 0
    assert killed > 40
    check_whole(workspace, workspace.runs().name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["edges.tsv", "workspace"]


def test_several_processes_write_at_once(tmp_path):
    with writer(tmp_path) as first, writer(tmp_path) as second, writer(tmp_path) as third:
        for (start, _), own in zip((first, second, third), (1, 3, 5), strict=True):
            start(2, own, 4, own + 10, 6)
        assert [finish() for _, finish in (first, second, third)] == [0, 0, 0]
    workspace = ew.Workspace(tmp_path / "workspace")
    expected = {f"half{seed}" for seed in (0, 1, 2, 3, 4, 5, 6, 11, 13, 15)} | {
        "run0",
        "run2",
        "run4",
        "run6",
        "latest",
    }
    assert set(workspace.runs().name) == expected
    check_whole(workspace, expected)


@pytest.mark.parametrize("limit", [0, 300, 20_000, 60_000])
def test_a_full_disk(cli, workspace, write, tmp_path, limit):
    """A limit on file size fails a write as a full disk does, and needs no privileges."""
    resource = pytest.importorskip("resource")
    rows = "".join(f"g{row}\th{row % 97}\t{row**0.5}\n" for row in range(8000))
    write("big.tsv", f"source\ttarget\tscore\n{rows}")
    write("out.tsv", "before")
    cli("import", "big.tsv", "--name", "earlier")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        messages = [
            cli("import", "big.tsv", "--type", "OTHER", "--name", "later", status=1).err,
            cli("export", "earlier", "out.tsv", status=1).err,
        ]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert all("free space" in message for message in messages)
    assert workspace.runs().name.tolist() == ["earlier"]
    assert (tmp_path / "out.tsv").read_text() == "before"
    assert not list(tmp_path.rglob(".edgewise-draft*")) + list(tmp_path.rglob("work/*/*"))
    cli("import", "big.tsv", "--type", "OTHER", "--name", "later")
    assert len(workspace["later"].edges()) == len(workspace["earlier"].edges()) == 8000


@pytest.mark.parametrize("limits", [{"fdr": 0.3}, {"top": 2}, {"all": True}])
def test_an_interrupted_run_resumes(workspace, monkeypatch, limits):
    options = {"table": table(1) ** 0.2, "layout": "triangle", "correction": "bh", "rows": 3, "threads": 1, **limits}
    expected = ew.score(Lookup, **options)
    scored, interrupt, score = [], [36], Prepared.score

    def watched(prepared, block):
        if block.rows.start in interrupt:
            raise KeyboardInterrupt
        scored.append(block.rows.start)
        return score(prepared, block)

    monkeypatch.setattr(checkpoints, "CHECKPOINT_AFTER_SECONDS", 0)
    monkeypatch.setattr(Prepared, "score", watched)
    with pytest.raises(KeyboardInterrupt):
        workspace.score(Lookup, **options)
    assert workspace.runs().empty
    last = next(workspace.path.glob("work/*/block-11.npz"))
    last.write_bytes(last.read_bytes()[:200])
    scored.clear()
    interrupt.clear()
    resumed = workspace.score(Lookup, **options)
    assert scored == list(range(33, 60, 3))
    pd.testing.assert_frame_equal(resumed.to_pandas(), expected.to_pandas(), check_exact=True)
    assert resumed.record.pairs == expected.record.pairs


@pytest.mark.parametrize("name", ["differential", "partial-correlation"])
def test_a_built_in_scorer_resumes_with_the_same_edges(workspace, monkeypatch, name):
    options = CASES[name](np.random.default_rng(0)) | {"threads": 1, "all": True}
    expected, scored, score = ew.score(name, **options), [], Prepared.score

    def watched(prepared, block):
        scored.append(block.rows.start)
        if block.rows.start and scored.count(block.rows.start) == 1:
            raise KeyboardInterrupt
        return score(prepared, block)

    monkeypatch.setattr(checkpoints, "CHECKPOINT_AFTER_SECONDS", 0)
    monkeypatch.setattr(Prepared, "score", watched)
    with pytest.raises(KeyboardInterrupt):
        workspace.score(name, **options)
    pd.testing.assert_frame_equal(workspace.score(name, **options).to_pandas(), expected.to_pandas(), check_exact=True)
    assert scored.count(0) == 1


def test_eqtl_mapping_resumes_after_its_last_finished_region(workspace, monkeypatch):
    options = CASES["eqtl"](np.random.default_rng(0)) | {"threads": 1}
    monkeypatch.setattr(cis_scan, "_MOST_GENES", 2)
    expected, mapped, leads, limit = ew.score("eqtl", **options), [], cis_scan.CisScan.leads, [2]

    def watched(scan, genes):
        if len(mapped) in limit:
            raise KeyboardInterrupt
        mapped.append(genes[0])
        return leads(scan, genes)

    monkeypatch.setattr(checkpoints, "CHECKPOINT_AFTER_SECONDS", 0)
    monkeypatch.setattr(cis_scan.CisScan, "leads", watched)
    with pytest.raises(KeyboardInterrupt):
        workspace.score("eqtl", **options)
    limit.clear()
    pd.testing.assert_frame_equal(
        workspace.score("eqtl", **options).to_pandas(), expected.to_pandas(), check_exact=True
    )
    assert len(mapped) == len(set(mapped)) > 2


@pytest.mark.parametrize("harm", ["cut", "flip", "delete"])
@pytest.mark.parametrize(
    "pattern", ["runs/*/edges.parquet", "runs/*/nodes.parquet", "runs/*/record.json", "inputs/*/values.npy"]
)
def test_a_damaged_file_is_named_and_made_again(workspace, pattern, harm):
    expression = simulate(samples=20, genes=30, sources=2, edges=0).expression
    options = {"expression": expression, "top": 5, "name": "harmed"}
    expected = workspace.score("coexpression", **options).to_pandas()
    file = next(workspace.path.glob(pattern))
    workspace.score(Lookup, table=table(0), name="run0")
    content = bytearray(file.read_bytes())
    content[len(content) // 2 if file.suffix == ".npy" else 60] ^= 0xFF
    file.unlink() if harm == "delete" else file.write_bytes(content if harm == "flip" else content[:100])

    with pytest.raises(ew.EdgewiseError, match=f"The run harmed is damaged: .*{file.parent.name}"):
        workspace["harmed"].to_pandas(), list(workspace["harmed"].all_pairs())
    assert set(workspace.runs().name) == {"harmed", "run0"}
    check_whole(workspace, ["run0"])
    assert len(workspace.query("MATCH ()-[r:LOOKED_UP]->() RETURN r.score", run="run0")) == 3540

    workspace.score("coexpression", **options)
    pd.testing.assert_frame_equal(workspace["harmed"].to_pandas(), expected)
    assert sum(map(len, workspace["harmed"].all_pairs())) == 30 * 29


def test_a_damaged_run_can_be_removed(workspace):
    workspace.score(Lookup, table=table(0), name="harmed")
    next(workspace.path.glob("runs/*/record.json")).write_text("{")
    workspace.rm("harmed")
    assert not list(workspace.path.glob("runs/*")) + list(workspace.path.glob("inputs/*"))
