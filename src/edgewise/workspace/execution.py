"""From a parsed call to a run: in memory, or in a workspace that may already hold it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace as altered
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.contract.context import Context, Prepared, blaming
from edgewise.contract.pairs import Pairs
from edgewise.contract.parameters import Selection
from edgewise.contract.registry import registry
from edgewise.data.arrow import table_of
from edgewise.engine.checkpoints import ResumableMap
from edgewise.engine.estimate import Estimate, estimate
from edgewise.engine.scan import Scan
from edgewise.engine.selection import describe, selection_for
from edgewise.errors import counted
from edgewise.inputs.declared import TableInput
from edgewise.lazy import require
from edgewise.runs.contents import InMemory
from edgewise.runs.on_disk import OnDisk, write_edges, write_rest
from edgewise.runs.record import RunRecord, default_name
from edgewise.runs.run import Run
from edgewise.runs.store import Store
from edgewise.runtime.threads import single_threaded_blas
from edgewise.version import __version__
from edgewise.workspace.call import Call

_LIBRARIES = ("numpy", "numba", "scipy", "pandas", "pyarrow")


def make_in_memory(call: Call, context: Context, dask: Any, name: str | None) -> Run:
    chunks: list[pa.Table] = []

    def hold(edges: Iterator[pa.Table]) -> int:
        chunks.extend(edges)
        return sum(map(len, chunks))

    record, nodes, tables = _compute(call, call.fingerprint(), context, dask, None, hold)
    datasets = {dataset.role: call.inputs[dataset.role] for dataset in call.datasets}
    parents = {run.fingerprint: run for _, run in call.parents}
    contents = InMemory(call.scorer, nodes, pa.concat_tables(chunks), tables, datasets, parents)
    return Run(name or record.default_name, record, contents)


def make_stored(call: Call, context: Context, dask: Any, store: Store, name: str | None, replace: bool) -> Run:
    fingerprint = call.fingerprint()
    if name is None:
        name = default_name(call.scorer.name, fingerprint)
        name = store.name_of(fingerprint, name) or name
    store.check_name(name, fingerprint, replace)
    with store.workbench(fingerprint) as bench:
        run = store.reuse(fingerprint, name, replace)
        if run is None:
            record, nodes, tables = _compute(
                call, fingerprint, context, dask, bench, lambda edges: write_edges(bench / "run", edges)
            )
            write_rest(bench / "run", record, nodes, tables)
            restated = {one.name for one in call.scorer.inputs if isinstance(one, TableInput) and one.restated}
            needed = [one for one in call.datasets if one.role not in restated or record.kept < record.pairs]
            run = store.publish(record, name, replace, bench, {one.content: call.inputs[one.role] for one in needed})
        elif call.scorer.kind not in ("imported", "renamed"):  # Most imports only serve another command.
            context.progress.say(f"The workspace already holds this result, so {name} was not computed again.")
    assert isinstance(run._contents, OnDisk)
    notes = [*dict.fromkeys(note for note in call.reading_notes() if note not in run.notes), *run.notes]
    return Run(run.name, run.record.model_copy(update={"notes": notes}), altered(run._contents, scorer=call.scorer))


def adopt(run: Run, store: Store, name: str | None = None, replace: bool = False) -> Run:
    """Store a run that was made in memory or in another workspace, with its ancestors."""
    if name is None and store.run_folder(run.fingerprint).exists():
        return store.open(run.fingerprint, store.name_of(run.fingerprint, run.name) or run.name)
    for _, parent in run.parents:
        adopt(parent, store)
    if name is None:
        name = run.name if run.name not in store else run.record.default_name
    with store.workbench(run.fingerprint) as bench:
        if stored := store.reuse(run.fingerprint, name, replace):
            return stored
        write_edges(bench / "run", [run.edges()])
        write_rest(
            bench / "run", run.record, run.node_table, {one: run._contents.table(one) for one in run.record.tables}
        )
        inputs = {one.content: run._contents.dataset(one) for one in run.record.datasets if run._contents.has(one)}
        return store.publish(run.record, name, replace, bench, inputs)


def dry_run(call: Call, context: Context, stored: bool, started: float) -> Estimate:
    with context.progress.announcing_compilation():
        prepared, selection = _prepare(call, context)
        return estimate(prepared, selection, context, time.perf_counter() - started, stored)


def _prepare(call: Call, context: Context) -> tuple[Prepared, Selection]:
    for note in call.reading_notes():
        context.note(note)
    prepared = Prepared.of(call.scorer, call.inputs, call.parameters, context)
    return prepared, selection_for(prepared.plan, call.selection, call.scorer.name)


def _executor(dask: Any, call: Call, context: Context) -> Any:
    if dask is None:
        return nullcontext()
    require("distributed", "dask")
    from edgewise.engine.cluster import Cluster

    return Cluster(dask, call.scorer, context.progress)


def _compute(
    call: Call,
    fingerprint: str,
    context: Context,
    dask: Any,
    scratch: Path | None,
    consume: Callable[[Iterator[pa.Table]], int],
) -> tuple[RunRecord, pa.Table, dict[str, pa.Table]]:
    started = time.perf_counter()
    with context.progress.announcing_compilation(), _executor(dask, call, context) as executor:
        context._spread = ResumableMap(executor or context.threads, scratch, context.progress)
        prepared, selection = _prepare(call, context)
        plan, scan = prepared.plan, Scan(prepared, selection, context, executor, scratch)
        kept = consume(scan.edges())
    with blaming(call.scorer), single_threaded_blas():
        summary = call.scorer.summarise(plan.state, scan.tallies)
    for note, count in zip(plan.edges.notes, scan.note_counts.tolist(), strict=True):
        if count:
            context.note(f"{'Left out ' if note.leave_out else ''}{counted(count, 'pair')}: {note.text}.")
    tables = {**plan.tables, **summary.tables}
    record = RunRecord(
        fingerprint=fingerprint,
        scorer=call.scorer.name,
        kind=call.scorer.kind,
        version=call.scorer.version,
        code="" if registry().is_shipped(call.scorer) else call.code,
        citation=call.scorer.citation,
        parameters=call.parameters.model_dump(mode="json"),
        parameters_stated=list(call.parameters.model_dump(exclude_defaults=True)),
        selection=selection.model_dump(exclude_defaults=True),
        selection_stated=call.selection != Selection(),
        rule=describe(selection, plan.edges),
        command=call.command,
        datasets=call.datasets,
        parents=call.parent_records(),
        layout=plan.pairs.layout,
        edges=altered(plan.edges, labels={}),
        pairs=scan.pairs,
        kept=kept,
        notes=[*context.notes, *summary.notes],
        tables=list(tables),
        shown_tables=list(summary.shown),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds=round(time.perf_counter() - started, 3),
        software={"edgewise": __version__}
        | {one: sys.modules[one].__version__ for one in _LIBRARIES if one in sys.modules},
    )
    return record, _node_table(plan.pairs), tables


def _node_table(pairs: Pairs) -> pa.Table:
    marks = np.zeros((2, len(pairs.nodes)), bool)
    sources, targets = pairs.sides or (pairs.sources, pairs.targets)
    marks[0, sources] = marks[1, targets] = True
    return table_of({"id": pairs.nodes, "is_source": marks[0], "is_target": marks[1]})
