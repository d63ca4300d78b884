"""The Python interface."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from types import MethodType
from typing import Any

from edgewise.contract.context import Context
from edgewise.contract.parameters import Selection
from edgewise.contract.reading import Reading
from edgewise.contract.registry import as_scorer, registry
from edgewise.contract.scorer import Scorer
from edgewise.engine.estimate import Estimate
from edgewise.errors import unknown
from edgewise.inputs.declared import EdgeListInput
from edgewise.keywords import checks_keywords, methods_check_keywords
from edgewise.lazy import resolve
from edgewise.output.destination import check_destination, noting_inputs
from edgewise.runs import notebook
from edgewise.runs.run import Run
from edgewise.runtime.progress import Progress
from edgewise.workspace import execution
from edgewise.workspace.base import BaseWorkspace
from edgewise.workspace.call import Call


def reading_options_of(command: Callable[..., Any]) -> list[str]:
    """What a command's `**reading` stands for: the options for networks, unless its attribute `reading` says others."""
    own = signature(command).parameters
    return [name for name in getattr(command, "reading", EdgeListInput.reading) if "reading" in own and name not in own]


class _WithCommands(type):
    """Makes every command a method, whose module is imported on first use. `__init__.pyi` lists them for editors."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if (command := registry().command_for_method(name)) is None:
            raise AttributeError(str(unknown("method of Workspace named", name, ["score", *registry().methods])))
        function = resolve(command.function)
        method, written = checks_keywords(noting_inputs(function)), signature(function)
        parameters = [Parameter("self", Parameter.POSITIONAL_ONLY)]
        parameters += [one for one in list(written.parameters.values())[1:] if one.name != "reading"]
        for option in reading_options_of(function):
            field = Reading.model_fields[option]
            parameters.append(
                Parameter(option, Parameter.KEYWORD_ONLY, default=field.default, annotation=field.annotation)
            )
        method.__signature__ = written.replace(parameters=parameters)
        return method

    def __dir__(cls) -> list[str]:
        return sorted({*super().__dir__(), *registry().methods})


@methods_check_keywords
class Workspace(BaseWorkspace, metaclass=_WithCommands):
    """A folder of runs with their provenance. Every command, a plugin's included, is a method of the same name.

    `score`, and each command that needs no stored run, is also a function that works in memory: `edgewise.filter`.

    Parameters
    ----------
    path
        The folder, which is made on the first write. With None, runs are made in memory and nothing is stored.
    neo4j
        The address of a Neo4j server, such as bolt://localhost:7687, which then answers `query` and gets a copy of
        each new run. NEO4J_USERNAME and NEO4J_PASSWORD say who connects.
    threads
        How many threads to use (default: all that this process may).
    progress
        Whether to show progress and messages on standard error.

    Examples
    --------
    >>> import numpy as np, edgewise as ew
    >>> workspace = ew.Workspace("study")
    >>> workspace.score("jaccard", profiles=np.array([[1, 1, 0], [0, 1, 1]]), name="similar").nodes
    ['0', '1']
    >>> len(workspace["similar"])
    1
    """

    def _repr_html_(self) -> str:
        return notebook.workspace_html(repr(self).strip("<>"), None if self.path is None else self.runs())

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *registry().methods})

    def score(
        self,
        scorer: str | Scorer[Any] | type[Scorer[Any]],
        /,
        *,
        fdr: float | None = None,
        min_score: float | None = None,
        top: int | None = None,
        all: bool = False,
        name: str | None = None,
        replace: bool = False,
        out: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        dry_run: bool = False,
        dask: Any = None,
        **arguments: Any,
    ) -> Run | Estimate:
        """Score pairs, and return the run. A call that the workspace has seen before returns the stored run.

        `edgewise.score` does the same in memory, and writes nothing.

        Parameters
        ----------
        scorer
            A scorer's name (see `scorers`), or a scorer.
        fdr, min_score, top, all
            Which edges to keep. By default, all of up to a million pairs; of more, q <= 0.05 for a test, and
            otherwise each node's top 100.
        name, replace
            The run's name, and whether to take it from a different run.
        out
            A file to export the edges to as well.
        threads, progress
            For this call, in place of the workspace's.
        dry_run
            Score nothing and store nothing: return the number of pairs and a rough cost in place of a run.
        dask
            A scheduler's address or a `distributed.Client`, to score the blocks on that cluster.
        **arguments
            The scorer's inputs (files or objects) and parameters, and options for reading files.

        Returns
        -------
        Run
            The network. With `dry_run`, an `Estimate`.

        Examples
        --------
        >>> import numpy as np, edgewise as ew
        >>> ew.score("jaccard", profiles=np.array([[1, 1, 0], [0, 1, 0]])).to_pandas().score.tolist()
        [0.5]
        >>> ew.score("pcc", profiles=np.eye(100), top=5, dry_run=True).pairs
        4950
        """
        selection = Selection.checked(fdr=fdr, min_score=min_score, top=top, all=all)
        if out is not None:
            check_destination(Path(out), arguments)
        context = Context(
            self.threads if threads is None else threads, self.progress if progress is None else Progress(progress)
        )
        started = time.perf_counter()
        with self._undoing_imports():
            call = Call.parse(self, as_scorer(scorer), arguments, selection, context.threads, dry_run, dask)
            if dry_run:
                return execution.dry_run(call, context, self._folder is not None, started)
            run = self._make(call, context, name, replace, dask)
        if out is not None:
            self.export(run, out)
        return self._pushed(run, replace)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return MethodType(_WithCommands.__getattr__(type(self), name), self)
