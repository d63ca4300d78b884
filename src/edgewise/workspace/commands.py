"""The commands that work on whole runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from edgewise.errors import EdgewiseError, unknown
from edgewise.output import summary
from edgewise.plugin.contract import Selection
from edgewise.workspace.derived import CORE_SCORERS
from edgewise.workspace.on_disk import Damaged
from edgewise.workspace.run import Run

if TYPE_CHECKING:
    from edgewise.api import Workspace


def import_(
    workspace: Workspace,
    file: Any,
    *,
    name: str | None = None,
    type: str | None = None,
    directed: bool | None = None,
    replace: bool = False,
    **reading: Any,
) -> Run:
    """Store a network as a run.

    Parameters
    ----------
    file
        A table of edges, or a network in another known format. With --id-map, a run to rename.
    name
        The run's name.
    type
        The relationship type of its edges (default: LINKED_TO).
    directed
        Whether an edge leads from source to target (the default, unless the format says otherwise).
    replace
        Take the name even if a different run has it.
    """
    if workspace.is_run(file):
        if reading.get("id_map") is None:
            return workspace.save(workspace.run(file), name=name, replace=replace)
        return workspace.derive(CORE_SCORERS["rename"], {"run": file, "id_map": reading["id_map"]}, name, replace)
    arguments = {"file": file, "type": type, "directed": directed, **reading}
    return workspace.derive(CORE_SCORERS["import"], arguments, name, replace)


def filter(
    workspace: Workspace,
    run: Any,
    *,
    fdr: float | None = None,
    min_score: float | None = None,
    top: int | None = None,
    name: str | None = None,
    replace: bool = False,
) -> Run:
    """Keep part of a run's edges as a new run. The q-values are not computed again.

    Parameters
    ----------
    run
        The run to filter.
    fdr
        Keep edges whose q-value is at most this.
    min_score
        Keep edges whose score (its size, for a signed measure) is at least this.
    top
        Keep each source's best K edges; an undirected edge needs to be in the best K of either end.
    name
        The new run's name.
    replace
        Take the name even if a different run has it.
    """
    limits = Selection.checked(fdr=fdr, min_score=min_score, top=top).model_dump(exclude_defaults=True)
    return workspace.derive(CORE_SCORERS["filter"], {"run": run, **limits}, name, replace)


def runs(workspace: Workspace) -> pd.DataFrame:
    """List the stored runs, oldest first."""
    rows = []
    for name in workspace.store.names():
        try:
            record = workspace.run(name).record
            types = ", ".join(record.edges.relationships)
            rows.append((name, record.scorer, types, record.kept, record.pairs, record.rule, record.created))
        except Damaged as damage:
            workspace.progress.say(str(damage))
            rows.append((name, "(damaged)", "", 0, 0, "", ""))
    for file in workspace.store.unreadable_names():
        workspace.progress.say(
            f"{file} is damaged, so one run's name is lost. Delete it and repeat that run's command."
        )
    columns = ["name", "scorer", "relationship", "kept", "pairs", "rule", "created"]
    return pd.DataFrame(rows, columns=columns).sort_values("created", kind="stable", ignore_index=True)


def show(workspace: Workspace, run: Any) -> str:
    """Describe a run: its strongest edges, where it came from, and the command that repeats it.

    Parameters
    ----------
    run
        The run's name.
    """
    return summary.details(workspace.run(run))


def rm(workspace: Workspace, *runs: Any, server_only: bool = False) -> None:
    """Remove runs. The files of a run stay for as long as another name or a derived run needs them.

    With --neo4j the server's copy goes too.

    Parameters
    ----------
    runs
        The runs' names.
    server_only
        Remove the server's runs of these names, whatever they hold, and leave the workspace as it is.
    """
    names = list(dict.fromkeys(run.name if isinstance(run, Run) else run for run in runs))
    if not names:
        raise EdgewiseError("Name the runs to remove. `edgewise runs` lists them.")
    server = workspace.server() if workspace.neo4j or server_only else None
    remote, local = server.contents() if server else {}, {} if server_only else workspace.store.names()
    for name in names:  # every name is checked before anything is removed
        if name not in remote and server_only:
            raise unknown(f"run on {workspace.neo4j} named", name, remote)
        if name not in remote and name not in workspace.store:
            workspace.run(name)
    for name in names:
        if server and name in remote and local.get(name, remote[name]) == remote[name]:
            server.remove(name, remote[name])
            workspace.progress.say(f"Removed {name} from {workspace.neo4j}.")
        elif name in remote:
            workspace.progress.say(f"{name} on {workspace.neo4j} is a different run, and stays. See --server-only.")
        if server_only or name not in workspace.store:
            continue
        gone = workspace.store.remove(name)
        workspace.progress.say(f"Removed {name}." + ("" if gone else " Its files stay, since another run needs them."))
