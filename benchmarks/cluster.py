"""The overhead of a Dask cluster against threads on a job of about a minute, and the costs that bound a larger one."""

import time
from functools import partial

import distributed
import numpy as np

import edgewise as ew
from benchmarks.measure import THREADS, show, side_by_side
from benchmarks.workloads import markers

MARKERS = 40_000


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


if __name__ == "__main__":
    main()
