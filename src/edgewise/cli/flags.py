"""Flags from declarations, and printing what a command returns."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

import pyarrow as pa
from cyclopts import Group, Parameter
from threadpoolctl import threadpool_limits

from edgewise.api import Workspace
from edgewise.contract.parameters import Parameters, meanings
from edgewise.data.rendering import TableFormat, render
from edgewise.runs import summary
from edgewise.runs.run import Run
from edgewise.runtime.threads import thread_count

READING = Group("Reading files", sort_key=4)
RESULT = Group("Result", sort_key=3)


def option(
    name: str, kind: Any, help: str, group: Group, default: Any = None, several: bool = False
) -> inspect.Parameter:
    switch = kind is bool and default is False
    described = Parameter(
        help=" ".join(help.split()),
        group=group,
        negative=() if switch or several else None,
        show_default=not switch and None,
        consume_multiple=several or None,
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, described]
    )


def options_of(
    model: type[Parameters], group: Group, with_help: bool, names: Iterable[str] | None = None
) -> list[inspect.Parameter]:
    described = meanings(model) if with_help else {}
    fields = {name: model.model_fields[name] for name in (model.model_fields if names is None else names)}
    return [
        option(
            name,
            str | None if field.annotation is Any else field.annotation,
            described.get(name, ""),
            group,
            inspect.Parameter.empty if field.is_required() else field.get_default(call_default_factory=True),
        )
        for name, field in fields.items()
    ]


OUT = option("out", str | None, "Write the whole result to this file; its extension gives the format.", RESULT)


def with_signature(
    function: Callable[..., None], parameters: Sequence[inspect.Parameter], doc: str
) -> Callable[..., None]:
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    function.__doc__ = _unwrapped(doc)
    return function


def _unwrapped(doc: str) -> str:
    """Each paragraph of prose on one line, for the terminal to wrap. Sections and indented lines keep their form."""
    prose, *sections = re.split(r"(?m)^(?=\w[\w ]*\n-{3,}$)", inspect.cleandoc(doc), maxsplit=1)
    return "".join([re.sub(r"(?m)^(\S.*)\n(?=[^\s-])", r"\1 ", prose), *sections])


def open_workspace(settings: Mapping[str, Any]) -> Workspace:
    # The process is ours here, so the global thread pools of Arrow and BLAS may follow --threads too.
    pa.set_cpu_count(thread_count(settings["threads"]))
    if settings["threads"]:
        threadpool_limits(settings["threads"])
    return Workspace(**settings)


def report(workspace: Workspace, result: Any, format: TableFormat = "table") -> None:
    if isinstance(result, Run):
        result = "\n\n".join(part for part in (summary.outcome(result), summary.strongest(result)) if part)
    elif hasattr(result, "attrs"):  # It is a DataFrame; a score need not import pandas to learn that it is not.
        for note in result.attrs.get("notes", ()):
            workspace.progress.say(note)
        result = (format == "table" and result.attrs.get("text")) or render(result, format)
    if result is not None:
        sys.stdout.write(f"{result}\n")
