"""The compare command."""

from typing import Any

import pandas as pd

from edgewise.analysis.compare import COUNTS, CompareOptions, Question, compare_sides
from edgewise.analysis.matching import check_database_options
from edgewise.analysis.sides import Nodes, Side
from edgewise.contract.context import Context
from edgewise.contract.reading import Reading
from edgewise.errors import EdgewiseError
from edgewise.workspace.base import BaseWorkspace


def compare(
    workspace: BaseWorkspace,
    run: Any,
    *others: Any,
    question: Question | None = None,
    threshold: float | None = None,
    other_threshold: float | None = None,
    nodes: Nodes | None = None,
    permutations: int = 999,
    seed: int = 0,
    **reading: Any,
) -> pd.DataFrame:
    """Compare a run with other networks or lists of pairs, one row for each. Direction is ignored.

    Parameters
    ----------
    run
        A run or a network file.
    others
        Runs, network files or lists of pairs. The options for reading files apply to these.
    question
        What each side counts as. By default a similarity run, or one that holds every pair, counts as scores.
    threshold
        Take the first run as edges: the pairs whose score is at least this.
    other_threshold
        Take the others as edges likewise.
    nodes
        Scores against edges: all the scored nodes (the default for a plain list), or those in common.
    permutations
        How many times to shuffle the nodes for the p-value; 0 skips the test.
    seed
        The seed of the shuffling.

    Returns
    -------
    DataFrame
        A row for each of the others. The columns depend on the question.

    Examples
    --------
    >>> import edgewise as ew
    >>> one, other = [("A", "B"), ("B", "C"), ("C", "D")], [("A", "B"), ("C", "D"), ("A", "D")]
    >>> ew.compare(one, other, permutations=0)["shared"].tolist()
    [2]
    """
    limits = {"threshold": threshold, "other_threshold": other_threshold}
    options = CompareOptions.checked(question=question, nodes=nodes, permutations=permutations, seed=seed, **limits)
    given = others[0] if len(others) == 1 and _is_several(others[0]) else others
    if not given:
        raise EdgewiseError("Name at least one network or list of pairs to compare with.")
    context, how = Context(workspace.threads, workspace.progress), Reading.checked(**reading)
    roles = question.split("-") if question else [""]
    first = Side.of(workspace.network(run, Reading(keep_dates=how.keep_dates)), roles[0], threshold, "--threshold")
    networks, rows = [workspace.network(other, how) for other in given], []
    check_database_options(how, networks, "the networks after the first")
    for other, network in zip(given, networks, strict=True):
        for note in () if workspace.is_run(other) else network.notes:
            context.note(note)
        second = Side.of(network, roles[-1], other_threshold, "--other-threshold")
        rows.append({"run": first.name, "other": second.name} | compare_sides(first, second, options, context))
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    frame = frame.astype({name: "Int64" for name in COUNTS if name in frame and frame[name].isna().any()})
    frame.attrs["notes"] = context.notes
    return frame


def _is_several(value: Any) -> bool:
    """A list of networks, and not one network given as a list of pairs."""
    return isinstance(value, list | tuple) and not any(isinstance(one, list | tuple | dict) for one in value)
