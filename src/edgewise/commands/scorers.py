"""Describing the scorers from their own declarations."""

import textwrap
from typing import Any, Literal, get_args, get_origin

import pandas as pd

from edgewise.contract.parameters import meanings
from edgewise.contract.registry import registry
from edgewise.contract.scorer import Scorer
from edgewise.errors import flag
from edgewise.workspace.base import BaseWorkspace


def scorers(workspace: BaseWorkspace, name: str | None = None) -> pd.DataFrame | str:
    """List the scorers, or describe one.

    Parameters
    ----------
    name
        The scorer to describe.

    Returns
    -------
    DataFrame or str
        Each scorer with its summary; or, given a name, the scorer's help with its options.

    Examples
    --------
    >>> import edgewise as ew
    >>> ew.Workspace(None).scorers("jaccard").splitlines()[0]
    'jaccard (version ...)'
    """
    if name is None:
        rows = [(scorer.name, scorer.description.splitlines()[0]) for scorer in registry().scorers()]
        frame = pd.DataFrame(rows, columns=["scorer", "summary"])
        frame.attrs["problems"] = list(registry().problems)
        return frame
    scorer = registry().scorer(name)
    lines = [f"{scorer.name} (version {scorer.version})", "", scorer.description, ""]
    for option, meaning in options(scorer):
        lines += [f"  {option}", textwrap.indent(textwrap.fill(meaning, 100), "      ")]
    return "\n".join([*lines, "", f"Cite: {scorer.citation}"] if scorer.citation else lines)


def options(scorer: Scorer[Any]) -> list[tuple[str, str]]:
    """Each flag of a scorer with its meaning."""
    rows = [(flag(one.name), one.help + (" Required." if one.required else "")) for one in scorer.inputs]
    described = meanings(scorer.parameters)
    for name, field in scorer.parameters.model_fields.items():
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        usual = field.get_default(call_default_factory=True)
        default = "" if usual in (None, (), []) or usual is False else f" Default: {usual}."
        meaning = " ".join(described[name].split()) + (" Required." if field.is_required() else default)
        rows.append((f"{flag(name)} {'|'.join(map(str, choices))}".strip(), meaning))
    return rows
