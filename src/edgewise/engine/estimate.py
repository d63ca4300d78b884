"""What a scan would cost, from a few of its blocks."""

import time
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from edgewise.engine.memory import available_memory, size
from edgewise.engine.prepared import Context, Prepared
from edgewise.engine.progress import duration
from edgewise.engine.rule import describe
from edgewise.engine.scan import Scan
from edgewise.engine.shelf import MOST_BYTES_HELD
from edgewise.engine.sieve import Order, Sieve
from edgewise.plugin.contract import Selection

_SAMPLED_BLOCKS = 6
_SECONDS_TO_STORE_A_BYTE = 3e-9


@dataclass(frozen=True)
class Estimate:
    """What a dry run returns. Only `pairs` is exact; `memory` and `disk` are in bytes."""

    pairs: int
    rule: str
    edges: int
    memory: int
    disk: int
    seconds: float
    threads: int
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        lines = [
            f"pairs:  {self.pairs:,}",
            f"edges:  about {self.edges:,} ({self.rule})",
            f"memory: about {size(self.memory)}, with {size(available_memory())} free",
            f"disk:   {size(self.disk)} at most",
            f"time:   about {duration(self.seconds)} on {self.threads} threads",
        ]
        return "\n".join([*lines, *(f"- {note}" for note in self.notes)])


def estimate(prepared: Prepared, selection: Selection, context: Context, spent: float, stored: bool) -> Estimate:
    """`spent` is the time that preparing took, which the real run will take again."""
    import psutil

    plan, blocks = prepared.plan, prepared.blocks()
    sample = [blocks[index] for index in sorted(set(np.linspace(0, len(blocks) - 1, _SAMPLED_BLOCKS).astype(int)))]
    scale = sum(np.prod(block.shape) for block in blocks) / max(sum(np.prod(block.shape) for block in sample), 1)

    def scan_sample() -> tuple[pa.Table, float]:
        started = time.perf_counter()
        scan = Scan(prepared, selection, Context(1), blocks=sample)
        return pa.concat_tables(list(scan.edges())), time.perf_counter() - started

    scan_sample()  # compiles
    edges, seconds = scan_sample()
    resident = psutil.Process().memory_info().rss
    tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    tracemalloc.reset_peak()
    Sieve(prepared, selection)(Order(0, sample[0]))
    block_bytes = tracemalloc.get_traced_memory()[1]
    if not tracing:
        tracemalloc.stop()

    count = min(len(plan.pairs), round(len(edges) * scale))
    if selection.top:
        count = min(
            count,
            selection.top * (len(set(plan.pairs.sources.tolist())) if plan.edges.directed else len(plan.pairs.nodes)),
        )
    edge_bytes = count * edges.nbytes / max(len(edges), 1)
    threads = min(context.threads.count, len(blocks))
    return Estimate(
        pairs=len(plan.pairs),
        rule=describe(selection, plan.edges),
        edges=count,
        memory=int(
            resident + (threads - 1) * block_bytes + (min(edge_bytes, MOST_BYTES_HELD) if stored else edge_bytes)
        ),
        disk=int(stored * edge_bytes * (1 if edge_bytes < MOST_BYTES_HELD else 2)),
        seconds=spent + seconds * scale / threads + stored * edge_bytes * _SECONDS_TO_STORE_A_BYTE,
        threads=threads,
        notes=tuple(context.notes),
    )
