"""Where finished blocks wait: in memory, and on disk once a scan is long or large, so that it can be resumed."""

import shutil
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.engine.worker import BlockResult
from edgewise.errors import EdgewiseError
from edgewise.runtime.memory import require_memory, size
from edgewise.runtime.progress import Progress

CHECKPOINT_AFTER_SECONDS = 5.0
MOST_BYTES_HELD = 1 << 29

_KEEP_FEWER = "Keep fewer with --top, --fdr or --min-score."
_USE_A_WORKSPACE = " Or score in a workspace, which keeps the edges on disk."
_PLAIN_FIELDS = [field.name for field in fields(BlockResult) if field.name not in ("edges", "tallies")]


class Checkpoints:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._held: dict[int, BlockResult] = {}
        self._bytes = 0
        self._started = time.monotonic()

    def put(self, result: BlockResult) -> None:
        self._held[result.index] = result
        self._bytes += result.edges.nbytes + result.raw_p.nbytes
        late = time.monotonic() - self._started >= CHECKPOINT_AFTER_SECONDS
        if self.folder and (late or self._bytes > MOST_BYTES_HELD):
            while self._held:
                self._write(self._held.popitem()[1])
        elif self._bytes > MOST_BYTES_HELD:
            require_memory(MOST_BYTES_HELD, "Holding still more edges", _KEEP_FEWER + _USE_A_WORKSPACE)
            self._bytes = 0

    def require_room(self, sample: pa.Table, count: int) -> None:
        """Refuse now, rather than hours from now, if `count` edges like these cannot be held."""
        needed, purpose = count * sample.nbytes / len(sample), f"Keeping all {count:,} pairs"
        needed += 16 * count * ("qvalue" in sample.column_names)
        if self.folder is None:
            require_memory(needed, purpose, _KEEP_FEWER + _USE_A_WORKSPACE)
        elif needed > MOST_BYTES_HELD and 2 * needed > (free := shutil.disk_usage(self.folder).free):
            raise EdgewiseError(
                f"{purpose} needs about {size(2 * needed)} of disk while it runs, and {size(free)} is free. "
                f"{_KEEP_FEWER} Or put the --workspace on a larger disk."
            )

    def __getitem__(self, index: int) -> BlockResult:
        return self._held.get(index) or self._read(index)

    def resumed(self, count: int, progress: Progress) -> Iterator[BlockResult]:
        """The blocks that an interrupted run finished, up to the first that is missing or that a crash damaged."""
        done = 0
        with suppress(OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
            while self.folder and done < count:
                yield self._read(done)
                done += 1
        if done:
            progress.say(f"Resuming: {done:,} of {count:,} blocks were already scored.")

    def _path(self, index: int) -> Path:
        assert self.folder is not None
        return self.folder / f"block-{index}.npz"

    def _write(self, result: BlockResult) -> None:
        edges = pa.BufferOutputStream()
        with pa.ipc.new_stream(edges, result.edges.schema) as stream:
            stream.write_table(result.edges)
        arrays = {name: getattr(result, name) for name in _PLAIN_FIELDS}
        arrays |= {f"tally:{name}": value for name, value in result.tallies.items()}
        # No rename is needed: a file cut short fails the archive's own checks, and the block is scored again.
        self._path(result.index).parent.mkdir(exist_ok=True)
        np.savez(self._path(result.index), edges=np.frombuffer(edges.getvalue(), np.uint8), **arrays)

    def _read(self, index: int) -> BlockResult:
        with self._path(index).open("rb") as file, np.load(file) as arrays:
            return BlockResult(
                edges=pa.ipc.open_stream(pa.py_buffer(arrays["edges"])).read_all(),
                tallies={name[6:]: arrays[name][()] for name in arrays if name.startswith("tally:")},
                **{name: arrays[name][()] for name in _PLAIN_FIELDS},
            )


class ResumableMap:
    """What `Context.spread` does in a run. Each call has its own folder, which a repeated run finds by its turn."""

    def __init__(self, executor: Any, scratch: Path | None, progress: Progress) -> None:
        self._executor, self._scratch, self._progress, self._calls = executor, scratch, progress, 0

    def __call__(self, function: Callable[[Any], dict[str, Any]], items: list[Any], stage: str) -> list[dict[str, Any]]:
        self._calls += 1
        checkpoints = Checkpoints(self._scratch and self._scratch / f"block-preparing-{self._calls}")
        results = [result.tallies for result in checkpoints.resumed(len(items), self._progress)]
        with self._progress.stage(stage, len(items) - len(results)) as advance:
            for found in self._executor.map(function, items[len(results) :]):
                checkpoints.put(BlockResult(len(results), pa.table({}), tallies=found))
                results.append(found)
                advance(1)
        return results
