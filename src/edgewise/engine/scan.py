"""Running a prepared scorer over all its blocks, and deciding which edges are kept."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pyarrow as pa

from edgewise.contract.context import Context, Prepared
from edgewise.contract.pairs import Block
from edgewise.contract.parameters import Selection
from edgewise.data.arrow import as_arrow, rows_where, to_floats, to_numpy
from edgewise.engine.checkpoints import Checkpoints
from edgewise.engine.qvalues import BINS, Histogram, QValues, bin_of
from edgewise.engine.selection import most_kept
from edgewise.engine.worker import BlockResult, BlockTask, BlockWorker
from edgewise.runtime.memory import require_memory

if TYPE_CHECKING:
    from edgewise.engine.top import Floors, Top

_BYTES_IN_HEAP = 12
"""For one of a node's best K edges."""


class Executor(Protocol):
    def map(self, function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]:
        """Results in the order of the items, which are drawn only a little ahead of them."""


class Scan:
    def __init__(
        self,
        prepared: Prepared,
        selection: Selection,
        context: Context,
        executor: Executor | None = None,
        scratch: Path | None = None,
        blocks: list[Block] | None = None,
    ) -> None:
        self.plan, self.selection, self.context = prepared.plan, selection, context
        self.pairs = 0
        self.note_counts = np.zeros(len(self.plan.edges.notes), np.int64)
        self.tallies: dict[str, Any] = {}
        self._block_worker = BlockWorker(prepared, selection)
        self._some_blocks = blocks
        self._executor = executor or context.threads
        self._checkpoints = Checkpoints(scratch)
        self._may_search = executor is None and blocks is None
        self._histogram = Histogram.empty()
        self._last_bins: dict[int, int] = {}
        self._floors: Floors | None = None
        if selection.top:
            needed = _BYTES_IN_HEAP * most_kept(self.plan, selection.top, once=False)
            require_memory(needed, f"--top {selection.top}", "Choose a smaller --top, or use --min-score.")

    @cached_property
    def _blocks(self) -> list[Block]:
        return self._some_blocks or self._block_worker.prepared.blocks()

    @cached_property
    def _top(self) -> "Top | None":
        if not self.selection.top:
            return None
        from edgewise.engine.top import Top

        return Top(self.plan.pairs, self.selection.top, self.plan.edges.directed)

    def edges(self) -> Iterator[pa.Table]:
        """Score every block, then yield the kept edges block by block. The counts are final once it is exhausted."""
        independent = self.plan.pairs.layout == "listed" and not (self.plan.edges.correction or self.selection.top)
        return self._streamed() if independent else self._searched() or self._checkpointed()

    def _streamed(self) -> Iterator[pa.Table]:
        """Where no block waits for another, each goes straight to the writer, and the table is never held whole."""
        for result in self._run("Scoring", range(len(self._blocks))):
            self._absorb(result)
            yield result.edges

    def _searched(self) -> Iterator[pa.Table] | None:
        """By the scorer's own search for --top, if it has one."""
        top, least = self.selection.top, self.selection.min_score
        best = self._block_worker.prepared.best(top, self.context) if top and self._may_search else None
        if best is None:
            return None
        self.pairs = len(self.plan.pairs)
        if least is not None:
            best = rows_where(best, self.plan.edges.strength(to_floats(best["score"])) >= least)
        return iter([best])

    def _checkpointed(self) -> Iterator[pa.Table]:
        """Where q-values or --top need every block first, the blocks wait as checkpoints."""
        self._score_all()
        qvalues = self._qvalues() if self.plan.edges.correction else None
        indices = range(len(self._blocks))
        if self._top and not self._block_worker.streams_top:
            for index in indices:
                self._top.offer(*self._ranked(self._passing(index, qvalues)))
        yield from self.context.threads.map(lambda index: self._held(self._passing(index, qvalues)), indices)

    def _score_all(self) -> None:
        for result in self._checkpoints.resumed(len(self._blocks), self.context.progress):
            self._absorb(result)
        for result in self._run("Scoring", range(len(self._last_bins), len(self._blocks))):
            self._absorb(result)
            self._checkpoints.put(result)

    def _run(self, stage: str, indices: Iterable[int], **instructions: Any) -> Iterator[BlockResult]:
        sizes = {index: int(np.prod(self._blocks[index].shape)) for index in indices}
        tasks = (BlockTask(index, self._blocks[index], self._latest_floors(), **instructions) for index in sizes)
        with self.context.progress.stage(stage, sum(sizes.values())) as advance:
            for result in self._executor.map(self._block_worker, tasks) if sizes else ():
                yield result
                advance(sizes[result.index])

    def _latest_floors(self) -> "Floors | None":
        """One copy for all the tasks between two results, so that a bundle of them carries it once."""
        if self._floors is None and self._top and self._block_worker.streams_top and self.plan.pairs.layout != "listed":
            self._floors = self._top.floors()
        return self._floors

    def _absorb(self, result: BlockResult) -> None:
        if self.selection.all and result.index == 0 and len(result.edges):
            self._checkpoints.require_room(result.edges, len(self.plan.pairs))
        self.pairs += int(result.pairs)
        self.note_counts += result.note_counts
        self.tallies |= {name: self.tallies.get(name, 0) + value for name, value in result.tallies.items()}
        self._count(result, 1)
        self._histogram.weight += result.weight
        self._last_bins[result.index] = result.last_bin
        if self._top and self._block_worker.streams_top:
            self._top.offer(*self._ranked(result.edges))
            result.edges, self._floors = self._held(result.edges), None

    def _count(self, result: BlockResult, sign: int) -> None:
        bins = result.histogram[0].astype(np.intp)
        self._histogram.counts[bins] += sign * result.histogram[1].astype(np.int64)
        self._histogram.sums[bins] += sign * result.histogram[2]

    def _ranked(self, edges: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = to_floats(edges[self.plan.edges.rank_by])
        return to_numpy(edges["source"]), to_numpy(edges["target"]), self.plan.edges.rank(values)

    def _held(self, edges: pa.Table) -> pa.Table:
        return rows_where(edges, self._top.holds(*self._ranked(edges))) if self._top else edges

    def _passing(self, index: int, qvalues: QValues | None) -> pa.Table:
        edges = self._checkpoints[index].edges
        if qvalues is None:
            return edges
        values = qvalues(to_floats(edges["qvalue"]))
        edges = edges.set_column(edges.column_names.index("qvalue"), "qvalue", as_arrow(values))
        return edges if self.selection.fdr is None else rows_where(edges, values <= self.selection.fdr)

    def _stored_raw_p(self) -> Iterator[np.ndarray]:
        return (to_floats(self._checkpoints[index].edges["qvalue"]) for index in range(len(self._blocks)))

    def _qvalues(self) -> QValues:
        correction, histogram, left_out = self.plan.edges.correction, self._histogram, None
        assert correction is not None
        everywhere = range(len(self._blocks))
        gathered = (self._checkpoints[index].raw_p for index in everywhere)
        parts: Iterable[np.ndarray]
        if self.selection.all:
            parts, count = self._stored_raw_p(), self.pairs
        elif not self._block_worker.uses_histogram:
            parts, count = gathered, self.pairs
        elif self.selection.fdr is not None:
            # Past the last bin that can pass, every rate is above the limit and so decides no kept q-value.
            last = histogram.last_bin(correction, self.selection.fdr)
            short = [index for index in everywhere if self._last_bins[index] < last]
            for result in self._run("Collecting edges", short, last_bin=last):
                self._count(self._checkpoints[result.index], -1)  # It may have held lower bounds.
                self._count(result, 1)
                self._checkpoints.put(result)
            held = self._stored_raw_p() if self.selection.min_score is None else gathered
            parts, count = (raw_p[bin_of(raw_p) <= last] for raw_p in held), int(histogram.counts[: last + 1].sum())
        else:
            wanted = np.zeros(BINS, bool)
            for raw_p in self._stored_raw_p():
                wanted[bin_of(raw_p[~np.isnan(raw_p)])] = True
            deciding = histogram.deciding(correction, wanted)
            revisited = self._run("Computing q-values", everywhere if deciding.any() else (), gather=deciding)
            parts, count = (result.raw_p for result in revisited), int(histogram.counts[deciding].sum())
            left_out = np.where(deciding, 0, histogram.counts), np.where(deciding, 0, histogram.sums)
        return QValues(correction, parts, count, histogram.weight, left_out, self._checkpoints.folder)
