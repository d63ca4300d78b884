"""A directed acyclic graph from a run's edges (Wang, Audenaert and Michoel 2019)."""

from dataclasses import replace as altered
from typing import Any, Literal

import numpy as np

from edgewise import Run, Workspace
from edgewise.kernels import kernel
from edgewise.plugin import (
    Context,
    EdgewiseError,
    Inputs,
    NetworkInput,
    Parameters,
    Plan,
    TableScorer,
    counted,
    restate,
)

Method = Literal["greedy-edges", "heuristic-sort", "greedy-insertion"]


def dag(
    workspace: Workspace,
    run: Any,
    *,
    method: Method = "greedy-edges",
    name: str | None = None,
    replace: bool = False,
    **reading: Any,
) -> Run:
    """Keep the edges of a directed run that form no cycle, favouring the strong ones, as a new run.

    Parameters
    ----------
    run
        A run's name, or a file of scored edges.
    method
        greedy-edges adds edges from the best down unless they close a cycle. heuristic-sort orders the nodes by
        outgoing over incoming score. greedy-insertion improves an order of the nodes by moving one at a time.
    name
        The new run's name.
    replace
        Take the name even if a different run has it.

    Returns
    -------
    Run
        The edges that remain.

    Examples
    --------
    >>> import edgewise as ew
    >>> import pandas as pd
    >>> cycle = pd.DataFrame({"source": ["A", "B", "C"], "target": ["B", "C", "A"], "score": [0.9, 0.8, 0.7]})
    >>> ew.dag(cycle).to_pandas()["source"].tolist()
    ['A', 'B']

    References
    ----------
    Wang, Audenaert and Michoel 2019, Front Genet 10:1196.
    """
    return workspace.derive(Dag(), {"run": run, "method": method, **reading}, name, replace)


class DagParameters(Parameters):
    method: Method = "greedy-edges"


class Dag(TableScorer[DagParameters]):
    """A run's edges without its cycles."""

    name = command = "dag"
    citation = (
        "Wang, Audenaert and Michoel 2019. High-dimensional Bayesian network inference from systems genetics data "
        "using genetic node ordering. Front Genet 10:1196."
    )
    inputs = (NetworkInput("run", "A directed network."),)
    parameters = DagParameters

    def prepare(self, inputs: Inputs, parameters: DagParameters, context: Context) -> Plan:
        run = inputs.network("run")
        if not run.directed:
            raise EdgewiseError(f"The edges of {run.name} have no direction, so they form no DAG. Use a directed run.")
        edges = run.edges()
        order = run.best_first(edges)
        source, target, weight = (np.asarray(edges[column])[order] for column in ("source", "target", "score"))
        scored = ~np.isnan(weight)
        if not scored.all():
            context.note(f"Left out {counted(int((~scored).sum()), 'edge')} with no score.")
        weight = run.record.edges.strength(weight)
        if (method := parameters.method) != "greedy-edges" and (weight < 0).any():
            raise EdgewiseError(f"{run.name} has negative scores, which {method} cannot add up. Use greedy-edges.")

        # Only edges between sources can lie on a cycle. Sources are numbered as they first appear.
        sources = source[scored][np.sort(np.unique(source[scored], return_index=True)[1])]
        number = np.full(len(run.nodes), -1)
        number[sources] = np.arange(len(sources))
        keep = scored & (source != target)
        inner = keep & (number[target] >= 0)
        if method == "greedy-edges":
            purpose = f"A DAG of {len(sources):,} sources"
            context.require_memory(len(sources) ** 2 / 8, purpose, "Use --method heuristic-sort.")
        keep[inner] = _METHODS[method](number[source[inner]], number[target[inner]], weight[inner], len(sources))
        meaning = altered(run.record.edges, own_rule=f"no cycles, by {method}")
        return restate(run.nodes, edges, meaning, keep[np.argsort(order)])


@kernel
def _greedy_edges(source: np.ndarray, target: np.ndarray, weight: np.ndarray, nodes: int) -> np.ndarray:
    reaches = np.zeros((nodes, nodes // 8 + 1), np.uint8)
    for node in range(nodes):
        reaches[node, node >> 3] = 1 << (node & 7)
    keep = np.zeros(len(source), np.bool_)
    for edge in range(len(source)):
        start, end = source[edge], target[edge]
        keep[edge] = not reaches[end, start >> 3] >> (start & 7) & 1
        if keep[edge] and not reaches[start, end >> 3] >> (end & 7) & 1:
            beyond = reaches[end].copy()
            for node in range(nodes):
                known = reaches[node]
                if known[start >> 3] >> (start & 7) & 1 and not known[end >> 3] >> (end & 7) & 1:
                    for byte in range(len(beyond)):
                        known[byte] |= beyond[byte]
    return keep


def _heuristic_sort(source: np.ndarray, target: np.ndarray, weight: np.ndarray, nodes: int) -> np.ndarray:
    height = np.bincount(source, weight, nodes) / (np.bincount(target, weight, nodes) + 0.01)
    return height[source] > height[target]


def _greedy_insertion(source: np.ndarray, target: np.ndarray, weight: np.ndarray, nodes: int) -> np.ndarray:
    own, other, outflow = np.append(source, target), np.append(target, source), np.append(weight, -weight)
    edges_of = np.split(np.argsort(own, kind="stable"), np.cumsum(np.bincount(own, minlength=nodes))[:-1])
    order, moved = np.arange(nodes), True
    while moved:
        moved = False
        for position in range(nodes):
            edges = edges_of[node := order[position]]
            gain_before = np.bincount(other[edges], outflow[edges], nodes)[order]
            # The gain of staying, of each place before, and of each place after. The nearest of equal places wins.
            gains = np.concatenate([[0], gain_before[:position][::-1].cumsum(), -gain_before[position + 1 :].cumsum()])
            if best := int(np.argmax(gains >= gains.max() - 1e-10)):
                place, moved = position - best if best <= position else best, True
                order = np.insert(np.delete(order, position), place, node)
    return np.argsort(order)[source] < np.argsort(order)[target]


_METHODS = {"greedy-edges": _greedy_edges, "heuristic-sort": _heuristic_sort, "greedy-insertion": _greedy_insertion}
