"""The embedded graph: asking a read-only KGLite snapshot of some runs."""

import re
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from typing import Any, cast

import kglite

from edgewise.errors import EdgewiseError
from edgewise.graph import backend
from edgewise.graph.backend import Gather, Question, T
from edgewise.graph.dialect.kinds import RELATIONSHIP
from edgewise.graph.dialect.statement import statement
from edgewise.graph.dialect.writing import PREFIX, Writer
from edgewise.graph.snapshot import Snapshots
from edgewise.runs import annotations
from edgewise.runs.store import Store
from edgewise.runtime.memory import available_memory
from edgewise.runtime.progress import Progress

_GB_FOR_A_QUERY, _BYTES_TO_QUERY_AN_EDGE, _BYTES_OF_A_ROW = 2, 500, 1000

# KGLite's fused plans give wrong answers to some aggregating queries.
_UNSAFE_PASSES = [name for name in kglite.cypher_pass_names() if name.startswith("fuse_")]


class EmbeddedGraph:
    def __init__(self, store: Store, progress: Progress) -> None:
        self.store, self.progress = store, progress
        self._state: object = None

    def ask(self, question: Question, gather: Gather[T]) -> tuple[T, list[str]]:
        names = self.store.names()
        if (state := (names, sorted(question.runs), annotations.stamp(self.store))) != self._state:
            runs = [self.store.run(name) for name in sorted(question.runs or names)]
            self._snapshots, self._state = Snapshots(self.store, runs, self.progress), state
        query, snapshots = question.query, self._snapshots
        writer = Writer(query.text, snapshots.schema, question.parameters)
        words, headings = statement(query, writer)
        graph = snapshots.graph(writer.touched(words), writer.only_run)
        limit = question.gigabytes or max(_GB_FOR_A_QUERY, snapshots.edges * _BYTES_TO_QUERY_AN_EDGE / 1e9)
        with _within(limit, question.gigabytes is not None) as most_rows:
            result = _answer(graph, words, writer, most_rows)
        plain, columns = _Values(graph), [result.column(name) for name in result.columns]
        rows = zip(*(map(plain, column) for column in columns), strict=True)
        notes = question.absent(snapshots.run_names, snapshots.schema[RELATIONSHIP]) + list(dict.fromkeys(writer.notes))
        notes += [_as_written(one) for one in result.warnings if "relationship type" not in one]
        return gather(query.column_names() or headings, rows), notes


@contextmanager
def _within(gigabytes: float, stated: bool) -> Iterator[int | None]:
    """Stop a query that takes more memory than this. What is yielded is KGLite's limit of rows, or None for its own.

    KGLite aborts the process when memory runs out, and a row may be a path of any length. But it heeds Ctrl-C on the
    main thread, so there a watcher sends that signal. Elsewhere the rows are counted instead.
    """
    import psutil

    process, done, stopped = psutil.Process(), threading.Event(), threading.Event()
    start, allowed = process.memory_info().rss, gigabytes * 1e9

    def watch() -> None:
        while not done.wait(0.02):
            used = process.memory_info().rss - start
            if used > allowed or available_memory() < used / 2:  # A list that doubles needs room for its copy.
                stopped.set()
                signal.raise_signal(signal.SIGINT)
                return

    heeded = threading.current_thread() is threading.main_thread() and sys.platform != "win32"
    watcher = threading.Thread(target=watch, daemon=True)
    try:
        try:
            if heeded:
                watcher.start()
            yield (2**62 if stated else None) if heeded else int(allowed / _BYTES_OF_A_ROW)
        finally:
            done.set()
            if heeded:
                watcher.join()
    except (KeyboardInterrupt, MemoryError) as error:
        if isinstance(error, KeyboardInterrupt) and not stopped.is_set():
            raise
        raise EdgewiseError(
            f"The query matches more than the embedded graph can hold in {gigabytes:.3g} GB, or in the memory that is "
            "free. Bound its paths, as in [*..3]; start it from given nodes; join its patterns on a node; or raise "
            "--max-memory. For a shortest path, use shortestPath or `edgewise path`."
        ) from None


def _answer(graph: kglite.KnowledgeGraph, words: str, writer: Writer, most_rows: int | None) -> kglite.ResultView:
    def run(*unsafe: str) -> Any:
        # Where it starts a pattern from the far end, KGLite lists a variable-length relationship backwards.
        passes = [*_UNSAFE_PASSES, *unsafe, *(["optimize_pattern_start_node"] if writer.names_a_trail else [])]
        return graph.cypher(words, params=values, disabled_passes=passes, timeout_ms=0, max_work_units=most_rows)

    values, policy = writer.parameters, kglite.get_query_warning_policy()
    kglite.set_query_warning_policy("silent")  # Its warnings become notes instead.
    try:
        if not writer.has_a_chain:
            return run()
        # Stopping early at a LIMIT can lose matches of a chain. It is much faster, and right if the LIMIT is reached.
        limit = words.partition(" LIMIT ")[2]
        may_stop = limit.isdecimal() and " UNION " not in words and " ORDER BY " not in words
        return result if may_stop and len(result := run()) == int(limit) else run("push_limit_into_match")
    except (kglite.KgError, ValueError) as error:
        if "max_work_units" in str(error):
            raise MemoryError from None
        raise writer.stopped(str(error)) or EdgewiseError(f"The query failed: {_as_written(str(error))}") from None
    finally:
        kglite.set_query_warning_policy(policy)


def _as_written(message: str) -> str:
    """KGLite's message without the lines that quote the reworded query."""
    first, *others = re.sub(r"\bew\d*__| at line \d+, col \d+", "", message).splitlines()
    return " ".join([first, *(line.strip() for line in others if "Did you mean" in line)])


class _Values:
    """KGLite's values in the shapes that `Graph` promises. Users' keys have the prefix, so none passes for a node."""

    def __init__(self, graph: kglite.KnowledgeGraph) -> None:
        self.graph = graph
        self.key = cache(self._key)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self(item) for item in value]
        if not isinstance(value, dict):
            return value.replace(tzinfo=UTC).isoformat() if isinstance(value, datetime) else value
        if "nodes" in value:
            return backend.path(self(value["nodes"]), self(value["relationships"]))
        if "properties" not in value:
            return {name: self(item) for name, item in _unprefixed(value).items()}
        properties = {name: self(item) for name, item in _unprefixed(value["properties"]).items() if item is not None}
        if "labels" in value:
            return properties
        return backend.edge(self.key(value["start"]), self.key(value["end"]), value["type"], properties)

    def _key(self, index: int) -> Any:
        found = self.graph.cypher("MATCH (n) WHERE elementId(n) = $index RETURN n", params={"index": str(index)})
        return backend.node_key(_unprefixed(cast(kglite.ResultView, found).scalar()["properties"]))


def _unprefixed(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Those without the prefix were made up by KGLite."""
    return {name.removeprefix(PREFIX): value for name, value in properties.items() if name.startswith(PREFIX)}
