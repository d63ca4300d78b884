"""The commands that work on whole runs."""

from typing import Any

import pandas as pd

from edgewise.contract.parameters import Selection
from edgewise.core_scorers.filtering import Filter
from edgewise.errors import EdgewiseError, unknown
from edgewise.runs import summary
from edgewise.runs.on_disk import Damaged
from edgewise.runs.run import Run
from edgewise.workspace.base import BaseWorkspace


def filter(
    workspace: BaseWorkspace,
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

    Returns
    -------
    Run
        The edges that pass, with the given run as their parent.

    Examples
    --------
    >>> import edgewise as ew
    >>> run = ew.import_({"source": ["A", "A"], "target": ["B", "C"], "score": [0.9, 0.2]})
    >>> len(ew.filter(run, min_score=0.5))
    1
    """
    limits = Selection.checked(fdr=fdr, min_score=min_score, top=top).model_dump(exclude_defaults=True)
    return workspace.derive(Filter(), {"run": run, **limits}, name, replace)


def runs(workspace: BaseWorkspace) -> pd.DataFrame:
    """List the stored runs, oldest first. With --neo4j, the server's too.

    Returns
    -------
    DataFrame
        A row for each run. With a server, `where` is workspace, server or both, and `pushed_by` names who pushed it.

    Examples
    --------
    >>> import edgewise as ew
    >>> workspace = ew.Workspace("study")
    >>> _ = workspace.import_({"source": ["A"], "target": ["B"]}, name="net")
    >>> workspace.runs()[["name", "kept"]].values.tolist()
    [['net', 1]]
    """
    local, say = workspace._local_names() if workspace.neo4j else workspace._store.names(), workspace.progress.say
    shared = workspace._on_server(needed=not local)
    holders = workspace._shared.holders if workspace.neo4j else {}
    rows = []
    for name in local:
        place = ("both", holders[name].push.by) if shared.get(name) == local[name] else ("workspace", "")
        try:
            rows.append((*_facts(workspace.run(name)), *place))
        except Damaged as damage:
            say(str(damage))
            rows.append((name, "(damaged)", "", 0, 0, "", "", *place))
    for name, held in holders.items():
        if name in shared and shared[name] != local.get(name):
            rows.append((*_facts(workspace._shared.run(name)), "server", held.push.by))
        elif held.status in ("loading", "removing"):
            say(f"The run {name} is unfinished on the server ({held.status}).")
    for file in workspace._folder.unreadable_names() if workspace._folder else ():
        say(f"{file} is damaged, so one run's name is lost. Delete it and repeat that run's command.")
    columns = ["name", "scorer", "relationship", "kept", "pairs", "rule", "created", "where", "pushed_by"]
    frame = pd.DataFrame(rows, columns=columns).sort_values(["created", "name"], ignore_index=True)
    return frame if workspace.neo4j else frame.drop(columns=["where", "pushed_by"])


def _facts(run: Run) -> tuple[Any, ...]:
    record = run.record
    types = ", ".join(record.edges.relationships)
    return run.name, record.scorer, types, record.kept, record.pairs, record.rule, record.created


def show(workspace: BaseWorkspace, run: Any) -> str:
    """Describe a run: its strongest edges, where it came from, and the command that repeats it.

    Parameters
    ----------
    run
        The run's name.

    Returns
    -------
    str
        The description. With a server, its last line says where the run is.

    Examples
    --------
    >>> import edgewise as ew
    >>> ew.show(ew.import_({"source": ["A"], "target": ["B"]}, name="net")).startswith("net: kept 1 of 1")
    True
    """
    found = workspace.run(run)
    text = summary.details(found)
    if workspace._on_server(needed=False).get(found.name) != found.fingerprint:
        return f"{text}\n\nIt is not on the server." if workspace.neo4j else text
    push, here = workspace._shared.holders[found.name].push, "in the workspace and " if found.name in workspace else ""
    by, onto = f", pushed by {push.by}" if push.by else "", f", onto {' and '.join(push.where)}" if push.onto else ""
    return f"{text}\n\nIt is {here}on {workspace.neo4j}{by}{onto}."


def rm(workspace: BaseWorkspace, *runs: Any, server_only: bool = False) -> None:
    """Remove runs. The files of a run stay for as long as another name or a derived run needs them.

    With --neo4j the server's copy goes too, if it was pushed from this workspace.

    Parameters
    ----------
    runs
        The runs' names.
    server_only
        Remove the server's runs of these names, whoever pushed them, and leave the workspace as it is.

    Examples
    --------
    >>> import edgewise as ew
    >>> workspace = ew.Workspace("study")
    >>> workspace.rm(workspace.import_({"source": ["A"], "target": ["B"]}, name="net"))
    >>> "net" in workspace
    False
    """
    wanted = dict((run.name, run.fingerprint) if isinstance(run, Run) else (run, None) for run in runs)
    if not wanted:
        raise EdgewiseError("Name the runs to remove. `edgewise runs` lists them.")
    workspace._on_server()
    remote = workspace._shared.holders if workspace.neo4j or server_only else {}
    for name, fingerprint in wanted.items():  # Every name is checked before anything is removed.
        if name not in remote and server_only:
            raise unknown(f"run on {workspace.neo4j} named", name, remote)
        if name not in remote and name not in workspace:
            workspace.run(name)
        if fingerprint and name in workspace and not server_only:
            workspace._store.check_current(name, fingerprint)
        elif fingerprint and remote[name].fingerprint != fingerprint:
            raise EdgewiseError(f"The name {name} now belongs to another run on {workspace.neo4j}. None was removed.")
    for name, fingerprint in wanted.items():
        if server_only:
            workspace._server().remove(held := remote[name])
            by = f", which {held.push.by} pushed," if held.push.by else ""
            workspace.progress.say(f"Removed {name}{by} from {workspace.neo4j}.")
        else:
            workspace._remove(name, fingerprint, workspace.progress)
