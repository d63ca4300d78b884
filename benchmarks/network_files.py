"""Writing and reading GraphML and CX2, against NetworkX and ndex2."""

import tempfile
from functools import partial
from pathlib import Path

import networkx
import numpy as np

import edgewise as ew
from benchmarks.measure import show, side_by_side

NODES = 400


def compare(folder):
    run = ew.score("pcc", profiles=np.random.default_rng(0).random((NODES, 50)), all=True)
    graphml, cx2, other = folder / "edges.graphml", folder / "edges.cx2", str(folder / "other")
    ew.export(run, graphml)
    ew.export(run, cx2)
    graph = networkx.read_graphml(graphml)
    jobs = {
        "write GraphML": (partial(ew.export, run, graphml), "NetworkX", partial(networkx.write_graphml, graph, other)),
        "read GraphML": (partial(ew.import_, graphml), "NetworkX", partial(networkx.read_graphml, graphml)),
    }
    try:
        from ndex2.cx2 import RawCX2NetworkFactory
    except ImportError:
        print("ndex2 is not installed, so CX2 is left out.")
    else:
        read = partial(RawCX2NetworkFactory().get_cx2network, str(cx2))
        jobs["write CX2"] = partial(ew.export, run, cx2), "ndex2", partial(read().write_as_raw_cx2, other)
        jobs["read CX2"] = partial(ew.import_, cx2), "ndex2", read
    rows = []
    for job, (ours, peer, theirs) in jobs.items():
        own, its = side_by_side({"edgewise": ours, peer: theirs}, rounds=2).values()
        rows.append({"job": job, "edgewise s": own, "peer": peer, "peer s": its, "times faster": its / own})
    show(f"{len(run):,} edges", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch))
