"""Running the blocks on a Dask cluster. Import it through `lazy.require`: Dask is an extra."""

import ctypes
import os
import platform
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any

import cloudpickle
import distributed

from edgewise.contract.registry import registry
from edgewise.contract.scorer import Scorer
from edgewise.errors import EdgewiseError, some
from edgewise.runtime.progress import Progress
from edgewise.runtime.threads import in_order, single_threaded_blas
from edgewise.version import __version__

_SECONDS_TO_CONNECT = 15
_KEPT_BYTES = 1 << 28
_SHORTEST_TASK = 0.25
_TASKS_A_SECOND = 50
"""Blocks are bundled so that however many cores there are, the client handles about this many tasks."""


class _ScorerPlugin(distributed.WorkerPlugin):
    """A scorer's work with its inputs. The scheduler hands it once to every worker, even one that joins later."""

    def __init__(self, scorer: Scorer[Any], function: Callable[[Any], Any]) -> None:
        self.packed = cloudpickle.dumps((scorer, function))
        self.identity = __version__, scorer.code() if scorer.name in registry().scorer_names else None
        self.problem = ""

    def setup(self, worker: distributed.Worker) -> None:
        try:
            scorer, self.function = cloudpickle.loads(self.packed)
            if self.identity != (__version__, self.identity[1] and scorer.code()):
                self.problem = "it has another version of edgewise or of the plugin"
        except Exception as error:
            self.problem = f"{type(error).__name__}: {error}"
        self.packed = b""
        _keep_freed_memory(_KEPT_BYTES)

    def teardown(self, worker: distributed.Worker) -> None:
        if not any(isinstance(other, _ScorerPlugin) and other is not self for other in worker.plugins.values()):
            _keep_freed_memory(None)


def _keep_freed_memory(size: int | None) -> None:
    """Let glibc keep this much freed memory for reuse, or with None, what Dask had set.

    Dask's workers hand memory back at once, so every array of every block would fault in fresh pages. That doubles
    the time of a scan.
    """
    if (usual := os.environ.get("MALLOC_TRIM_THRESHOLD_", "")).isdecimal() and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, size or min(int(usual), 2**31 - 1))
        mallopt(mmap_threshold, 1 << 25 if size else 1 << 17)


def _work(plugin_name: str, tasks: list[Any]) -> tuple[list[Any], float]:
    worker, started = distributed.get_worker(), time.perf_counter()
    plugin: Any = worker.plugins[plugin_name]
    if plugin.problem:
        raise EdgewiseError(f"The worker {worker.address} cannot run the scorer ({plugin.problem}). {_SAME_PACKAGES}")
    with single_threaded_blas():
        return [plugin.function(task) for task in tasks], time.perf_counter() - started


_SAME_PACKAGES = "Install the same packages on every worker as here."


class Cluster(ExitStack):
    """An executor for one run. It closes a client that it opened, and leaves the caller's open."""

    def __init__(self, dask: Any, scorer: Scorer[Any], progress: Progress) -> None:
        super().__init__()
        self._scorer, self._progress, self._plugin_name = scorer, progress, ""
        self._function: Callable[[Any], Any] | None = None
        if isinstance(dask, str):
            try:
                dask = self.enter_context(distributed.Client(dask, timeout=_SECONDS_TO_CONNECT, set_as_default=False))
            except (OSError, ValueError) as error:
                raise EdgewiseError(f"No Dask scheduler answers at {dask} ({error}). Check the address.") from None
        elif not isinstance(dask, distributed.Client):
            raise EdgewiseError(
                f"dask must be a scheduler's address or a distributed.Client, not {type(dask).__name__}."
            )
        self._client = dask
        self.callback(self._unregister)

    def _send(self, function: Callable[[Any], Any]) -> None:
        self._unregister()
        if not self._client.nthreads():
            self._progress.say("Waiting for the cluster's first worker.")
            # An adaptive cluster starts workers only for tasks, and keeps one for as long as it holds a result.
            self._demand = self._client.submit(int, pure=False)
            self._client.wait_for_workers(1)
        self._check_installed("edgewise")
        if self._scorer.name in registry().scorer_names:
            self._check_installed(self._scorer.__module__.partition(".")[0])
        plugin, name = _ScorerPlugin(self._scorer, function), f"edgewise-{uuid.uuid4().hex}"
        self._client.register_plugin(plugin, name=name)
        self._function, self._plugin_name, self._blocks_in_task = function, name, 1

    def _unregister(self) -> None:
        with suppress(OSError, distributed.comm.CommClosedError):  # The cluster is gone, and the inputs with it.
            if name := self._plugin_name:
                self._plugin_name = ""
                self._client.unregister_worker_plugin(name)

    def _check_installed(self, package: str) -> None:
        def installed() -> bool:  # A local function travels by value, so a worker without edgewise can run it.
            import importlib.util

            return importlib.util.find_spec(package) is not None

        answers = self._client.run(installed, on_error="ignore")
        if lacking := [worker for worker, has in answers.items() if not has]:
            raise EdgewiseError(f"These workers lack the package {package}: {some(lacking)}. {_SAME_PACKAGES}")

    def map(self, function: Callable[[Any], Any], tasks: Iterable[Any], /) -> Iterator[Any]:
        if function is not self._function:
            self._send(function)
        tasks = iter(tasks)
        bundles = iter(lambda: list(islice(tasks, self._blocks_in_task)), [])
        self._cores, counted_at = sum(self._client.nthreads().values()), time.monotonic()

        def submit(bundle: list[Any]) -> Any:
            return self._client.submit(_work, self._plugin_name, bundle, pure=False)

        try:
            for results, seconds in in_order(submit, bundles, lambda: 3 * max(self._cores, 1)):
                if time.monotonic() - counted_at > 2:  # A batch queue's workers come and go.
                    self._cores, counted_at = sum(self._client.nthreads().values()), time.monotonic()
                wanted = max(_SHORTEST_TASK, self._cores / _TASKS_A_SECOND) * len(results) / seconds
                self._blocks_in_task = max(1, min(int(wanted), 2 * len(results)))
                yield from results
        except distributed.KilledWorker as error:
            raise EdgewiseError(
                f"Several workers died on the same block, most likely for lack of memory ({error}). "
                "Give each worker more memory or fewer threads, and repeat the command to carry on."
            ) from None
