"""Repeating a stored run with the scorers that are installed now."""

from dataclasses import replace as altered
from typing import Any

import numpy as np
import pandas as pd

from edgewise.contract.context import Context
from edgewise.contract.parameters import Selection
from edgewise.core_scorers.importing import Rename
from edgewise.errors import EdgewiseError, counted, flag
from edgewise.runs.run import Run
from edgewise.runs.views import asserted_edges
from edgewise.workspace.base import BaseWorkspace
from edgewise.workspace.call import Call


class _InputNotStored(EdgewiseError):
    """The first release did not store a screen whose rows were all kept as edges."""


def rerun(workspace: BaseWorkspace, run: Any, *, name: str | None = None, replace: bool = False) -> Run:
    """Repeat a run and its ancestors from the stored inputs, by today's scorers, and say how the edges changed.

    Options that were changed from their defaults keep their values, and the others take today's defaults. Imported
    networks stay as they are. The old run stays too, unless the new one replaces its name.

    Parameters
    ----------
    run
        The run to repeat.
    name
        The new run's name.
    replace
        Take the name even if a different run has it.

    Returns
    -------
    Run
        The new run. Its last notes compare each repeated step with the old one; they are not stored.

    Examples
    --------
    >>> import numpy as np, edgewise as ew
    >>> ew.rerun(ew.score("jaccard", profiles=np.eye(3), name="old")).notes[-1]
    "old is already what today's scorers give."
    """
    old = workspace.run(run)
    repeated: dict[str, Run] = {}
    notes: list[str] = []
    for step in reversed(old.lineage()):
        before = None if step.record.kind == "imported" else _edges_by_id(step)  # Replacing a name may delete them.
        try:
            new = _repeat(workspace, step, repeated, name if step is old else None, replace and step is old, notes)
        except _InputNotStored:
            if step is old:
                raise
            new = step
            notes.append(f"{step.name} was used as it is, since the workspace holds no copy of its input.")
        repeated[step.fingerprint] = new
        if new.fingerprint != step.fingerprint:
            notes.append(_changes(step, before, new))
    if new.fingerprint == old.fingerprint:
        notes.append(f"{old.name} is already what today's scorers give.")
    new = workspace._pushed(new, replace)
    return Run(new.name, new.record.model_copy(update={"notes": [*new.notes, *notes]}), new._contents)


def _repeat(
    workspace: BaseWorkspace, old: Run, repeated: dict[str, Run], name: str | None, replace: bool, notes: list[str]
) -> Run:
    record = old.record
    same_parents = all(repeated[parent.fingerprint].fingerprint == parent.fingerprint for parent in record.parents)
    if record.kind in ("imported", "renamed") and same_parents:
        return workspace.save(old, name=name, replace=replace) if name else old
    scorer = Rename() if record.kind == "renamed" else next(old._installed_scorers(), None)
    if scorer is None:
        raise old._scorer_missing()

    arguments = {option: record.parameters[option] for option in record.parameters_stated}
    for role, value in old.inputs().items():
        if isinstance(value, list):
            arguments[role] = [repeated[one.fingerprint] for one in value]
        else:
            arguments[role] = repeated[value.fingerprint] if isinstance(value, Run) else value
    if record.kind == "renamed" and "id_map" not in arguments:
        arguments["id_map"] = _id_map(old)
    arguments = scorer.upgrade(old, arguments)
    known = {*(one.name for one in scorer.inputs), *scorer.parameters.model_fields}
    for dataset in record.datasets:
        if dataset.role in known and dataset.role not in arguments:
            raise _InputNotStored(
                f"The workspace holds no copy of {dataset.name}, since the edges of {old.name} restate it. Score the "
                f"file again; `edgewise show {old.name}` gives the command."
            )
    notes += [f"{scorer.name} no longer has {flag(one)}, so it was left out." for one in arguments if one not in known]

    context = Context(workspace.threads, workspace.progress)
    selection = Selection(**record.selection) if record.selection_stated and not scorer.command else Selection()
    arguments = {option: value for option, value in arguments.items() if option in known}
    call = Call.parse(workspace, scorer, arguments, selection, context.threads)
    # The new record has the checksums of the files that were first read, and not those of their stored copies.
    files = {one.role: {"name": one.name, "sha256": one.sha256} for one in record.datasets}
    names = {parent.name: repeated[parent.fingerprint].name for parent in record.parents}
    fixed = 2 if scorer.command else 3  # These words name the command, even if a run has the same name.
    call = altered(
        call,
        datasets=[one.model_copy(update=files.get(one.role)) for one in call.datasets],
        command=[*record.command[:fixed], *(names.get(word, word) for word in record.command[fixed:])],
    )
    return workspace._make(call, context, name, replace)


def _id_map(renamed: Run) -> pd.DataFrame:
    """The map of a renaming that did not store it, read off its nodes or, where some were merged, off its edges."""
    parent = renamed.parents[0][1]
    if len(parent.nodes) == len(renamed.nodes):
        return pd.DataFrame({"old": parent.nodes, "new": renamed.nodes})
    ends = (_edges_by_id(one, every=True)[["source", "target"]].to_numpy().ravel() for one in (parent, renamed))
    new_ids = {node: node for node in set(parent.nodes) & set(renamed.nodes)} | dict(zip(*ends, strict=True))
    if len(new_ids) < len(parent.nodes):
        raise EdgewiseError(
            f"The workspace holds no copy of the map that made {renamed.name}. Rerun {parent.name}, and rename the new "
            "run with `edgewise import RUN --id-map FILE`."
        )
    return pd.DataFrame({"old": list(new_ids), "new": list(new_ids.values())})


def _edges_by_id(run: Run, every: bool = False) -> pd.DataFrame:
    columns = ["source", "target", *run.record.edges.keys, "score"]
    return run.with_ids(run.edges(columns) if every else asserted_edges(run, columns)).to_pandas()


def _changes(old: Run, before: Any, new: Run) -> str:
    after = _edges_by_id(new)
    keys = [column for column in before.columns if column in after.columns and column != "score"]
    ids = pd.Index(sorted({*before.source.cat.categories, *new.nodes}))
    for edges in (before, after):
        ends = [ids.get_indexer(edges[end].cat.categories)[edges[end].cat.codes] for end in ("source", "target")]
        edges["source"], edges["target"] = ends if old.directed and new.directed else np.sort(ends, axis=0)
    before, after = before.drop_duplicates(keys), after.drop_duplicates(keys)
    both = before.merge(after, on=keys)
    first, second = both.score_x, both.score_y
    if np.allclose(first, second, rtol=1e-6, atol=1e-9, equal_nan=True):
        scores = " with the same scores" if len(both) else ""
    elif min(first.nunique(), second.nunique()) > 2:
        scores = f" with other scores (rank correlation {first.rank().corr(second.rank()):.3f})"
    else:
        scores = " with other scores"
    return (
        f"From {old.name} ({old.record.scorer} {old.record.version}) to {new.name} (version {new.record.version}): "
        f"{counted(len(both), 'edge')} stayed{scores}; {len(before) - len(both):,} lost, "
        f"{len(after) - len(both):,} new."
    )
