"""Turning a function of a workspace into a command."""

import inspect
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from cyclopts import Parameter

from edgewise.api import Workspace, reading_options_of
from edgewise.cli.flags import OUT, READING, RESULT, open_workspace, option, options_of, report, with_signature
from edgewise.contract.hooks import Command
from edgewise.contract.reading import Reading
from edgewise.data.rendering import TableFormat
from edgewise.errors import PluginError
from edgewise.lazy import resolve
from edgewise.output.destination import check_destination, noting_inputs
from edgewise.runs.run import Run

_ROWS_SHOWN_BESIDE_A_FILE = 10
_AS_TEXT = {
    Any: str,
    Any | None: str | None,
    list[Any]: list[str],
    list[Any] | Any: list[str],
    list[Any] | None: list[str] | None,
}


def as_command(command: Command, settings: Mapping[str, Any], with_help: bool) -> Callable[..., None]:
    try:
        function = resolve(command.function)
        hints = typing.get_type_hints(
            function, localns={"Workspace": Workspace, "Run": Run, "pd": pd}, include_extras=True
        )
    except Exception as error:
        problem = PluginError(f"The command {command.name} ({command.function}) cannot be used: {error}")

        def refuse(*words: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> None:
            raise problem

        return refuse
    _, *own = inspect.signature(function).parameters.values()
    parameters = [
        one.replace(annotation=_AS_TEXT.get(hint := hints.get(one.name, str), hint))
        for one in own
        if one.kind is not one.VAR_KEYWORD
    ]
    if list[Any] | Any in hints.values():  # cyclopts lets only a positional argument follow a list.
        parameters = [
            one.replace(kind=one.POSITIONAL_ONLY) if one.kind is one.POSITIONAL_OR_KEYWORD else one
            for one in parameters
        ]
    names = {one.name for one in own}
    parameters += options_of(Reading, READING, with_help, reading_options_of(function))
    results = set(typing.get_args(hints.get("return")) or [hints.get("return")])
    added = [OUT] if results & {Run, pd.DataFrame} else []
    if pd.DataFrame in results:
        added.append(option("format", TableFormat, "How to print the table.", RESULT, "table"))
    added = [one for one in added if one.name not in names]

    def run(*arguments: Any, **options: Any) -> None:
        output = {one.name: options.pop(one.name, one.default) for one in added}
        if out := output.pop("out", None):
            check_destination(Path(out), {**options, **{str(at): value for at, value in enumerate(arguments)}})
        workspace = open_workspace(settings)
        result = noting_inputs(function)(workspace, *arguments, **options)
        if out and isinstance(result, Run | pd.DataFrame):
            workspace.export(result, out)
            if isinstance(result, pd.DataFrame) and output.get("format") == "table":
                result = result.head(_ROWS_SHOWN_BESIDE_A_FILE)
        report(workspace, result, **output)

    return with_signature(run, parameters + added, function.__doc__ or command.summary)
