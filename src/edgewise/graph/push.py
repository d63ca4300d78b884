"""The push command."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from edgewise.errors import EdgewiseError, counted
from edgewise.graph import model
from edgewise.graph.server import NameTaken
from edgewise.workspace.annotations import by_node, stored
from edgewise.workspace.run import Run

if TYPE_CHECKING:
    from edgewise.api import Workspace


def push(workspace: Workspace, *runs: Any, replace: bool = False) -> None:
    """Copy runs to the Neo4j server that --neo4j names, with their input networks, provenance and annotations.

    An interrupted push carries on where it stopped, and a run that is already there is not written again.

    Parameters
    ----------
    runs
        The runs' names (default: all).
    replace
        Take a name even if a different run has it on the server.
    """
    names = workspace.store.names()
    chosen = {run.name: run for run in workspace.runs_named(workspace.names_of(runs))}
    inputs = {one.name: one for run in chosen.values() for one in _input_networks(run) if one.name in names}
    server, say = workspace.server(), workspace.progress.say
    for name, run in (inputs | chosen).items():
        try:
            loaded = server.push(run, names, replace and name in chosen)
        except NameTaken:
            if name in chosen:
                raise
            say(f"The name of the input network {name} is taken on the server, so it goes without its edges.")
            continue
        if loaded:
            say(f"Pushed {name} ({counted(len(run), 'edge')}) to {server.connection.uri}.")
        elif name in chosen:
            say(f"{server.connection.uri} already holds {name}.")
    if known := by_node(stored(workspace.store)):
        pushed = list((inputs | chosen).values())
        ids = model.entity_ids(pushed, model.measured(pushed))
        server.annotate({node: known[node] for node in ids if node in known})


def _input_networks(run: Run) -> Iterator[Run]:
    """The ancestors whose edges go too. A filter is how users make a run small enough, so its source stays behind."""
    wanted = {run.fingerprint}
    for one in run.lineage():
        if one.fingerprint in wanted and one.record.scorer != "filter":
            wanted |= {parent.fingerprint for parent in one.record.parents}
    return (one for one in reversed(run.lineage()[1:]) if one.fingerprint in wanted)


def push_new(workspace: Workspace, run: Run, replace: bool) -> None:
    """Push a run that has just been stored. If that fails, say that it is safe and how to push it later."""
    try:
        push(workspace, run.name, replace=replace)
    except EdgewiseError as error:
        options = ["--replace"] * (replace or isinstance(error, NameTaken))
        options += ["--neo4j", str(workspace.neo4j), "--workspace", str(workspace.path)]
        words = ["edgewise", "push", *([*options, "--", run.name] if run.name[0] == "-" else [run.name, *options])]
        raise EdgewiseError(
            f"{error}\nThe run {run.name} is saved in the workspace. To copy it to the server: {shlex.join(words)}"
        ) from None
