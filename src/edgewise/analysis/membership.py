"""Telling similarities and modules from other runs, and reading a run of `modules`."""

import numpy as np

from edgewise.errors import EdgewiseError
from edgewise.runs.run import Run
from edgewise.runs.views import origin_of

MEMBER_OF = "MEMBER_OF"


def is_similarity(run: Run) -> bool:
    """Whether the run compares every two of its nodes with a symmetric index."""
    origin = origin_of(run)
    every_source = origin.record.layout == "triangle" and bool(np.all(origin.node_table["is_source"]))
    return every_source and origin.record.edges.relationships == ("SIMILAR_TO",)


def holds_modules(run: Run) -> bool:
    return run.record.edges.relationships == (MEMBER_OF,) and "module" in run.columns


def grouped_by(run: Run) -> Run | None:
    """The network whose nodes a run of `modules` groups. None for any other run, and once the ids were renamed."""
    return run.unfiltered.parents[0][1] if run.unfiltered.record.kind == "grouped" else None


def module_numbers(run: Run) -> dict[str, int]:
    """Each node that was grouped, with the number of its module, or 0 if that was left out as too small."""
    if not holds_modules(run):
        raise EdgewiseError(f"The run {run.name} holds no modules. Make them first: edgewise modules {run.name}")
    edges, numbers = run.edges(["source", "module"]), np.zeros(len(run.nodes), np.int64)
    numbers[np.asarray(edges["source"])] = edges["module"]
    return {run.nodes[node]: int(numbers[node]) for node in np.flatnonzero(run.node_table["is_source"])}


def modules_of(nodes: list[str], run: Run) -> np.ndarray:
    """The number of each node's module, or 0."""
    numbers = module_numbers(run)
    return np.array([numbers.get(node, 0) for node in nodes], np.int64)
