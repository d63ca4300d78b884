"""The overhead of a Dask cluster against threads on a job of about a minute, and the costs that bound a larger one."""

import pickle
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import distributed
import numpy as np

import edgewise as ew
from benchmarks.measure import THREADS, show, side_by_side
from benchmarks.workloads import markers
from edgewise.contract.registry import registry
from edgewise.engine import checkpoints
from edgewise.engine.scan import Scan
from edgewise.engine.worker import BlockTask, BlockWorker
from edgewise.plugin import Context, Reading, Selection, read_inputs
from edgewise.runtime.threads import single_threaded_blas

MARKERS = 40_000


def parts(inputs: dict) -> dict[str, float]:
    """What the client does alone, and for each block: unpack it, count it and save it for resuming."""
    scorer = registry().scorer("epistasis")
    started = time.perf_counter()
    parsed = read_inputs(scorer.inputs, inputs, Reading(), None)
    prepared = Context(THREADS).prepare(scorer, parsed)
    preparing = time.perf_counter() - started
    worker, blocks = BlockWorker(prepared, Selection(fdr=0.05)), prepared.blocks()[:40]
    started = time.perf_counter()
    with single_threaded_blas():
        packed = [pickle.dumps(worker(BlockTask(index, block))) for index, block in enumerate(blocks)]
    scoring = time.perf_counter() - started
    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(checkpoints, "CHECKPOINT_AFTER_SECONDS", 0):
        unpack = SimpleNamespace(map=lambda worker, tasks: map(pickle.loads, packed))
        scan = Scan(prepared, worker.selection, Context(1), unpack, Path(scratch), blocks)
        collecting = side_by_side({"": lambda: list(scan.edges())}, rounds=1)[""]
    return {
        "preparing s": preparing,
        "shipped MB": len(pickle.dumps(worker)) / 1e6,
        "rows in a block": blocks[0].shape[0],
        "ns for a pair": 1e9 * scoring / sum(np.prod(block.shape) for block in blocks),
        "client ms for a block": 1e3 * collecting / len(blocks),
        "kB for a block": np.mean([len(one) for one in packed]) / 1e3,
    }


def main() -> None:
    inputs = markers(np.random.default_rng(3), MARKERS)
    inputs["genotypes"] = inputs["genotypes"].astype(np.float32)
    small = inputs | {"genotypes": inputs["genotypes"].iloc[:, :2000]}
    local = {"n_workers": THREADS, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**local) as cluster, distributed.Client(cluster) as client:
        rows = []
        for name, means in (("threads", {"threads": THREADS}), ("Dask workers", {"dask": client})):
            ew.score("epistasis", **small, **means)
            started = time.process_time()
            seconds = side_by_side({name: partial(ew.score, "epistasis", **inputs, **means)}, rounds=1)[name]
            rows.append({"on": name, "s": seconds, "CPU s in this process": time.process_time() - started})
    rows[1]["overhead"] = f"{rows[1]['s'] / rows[0]['s'] - 1:.0%}"
    show(f"epistasis, {MARKERS:,} markers x 1,300 samples", rows)
    show("Costs of its parts", [parts(inputs)])


if __name__ == "__main__":
    main()
