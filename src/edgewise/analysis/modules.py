"""Modules of any run, as a run of their own: (node)-[:MEMBER_OF]->(module)."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from edgewise.analysis import clustering
from edgewise.analysis.clustering import Linkage
from edgewise.analysis.coexpression import Components, signed_column, stored_variables
from edgewise.analysis.membership import MEMBER_OF, is_similarity
from edgewise.analysis.square import filled_square, only_kept_pairs, strengths
from edgewise.contract.context import Context
from edgewise.contract.inputs import Inputs
from edgewise.contract.pairs import Triangle
from edgewise.contract.parameters import Parameters
from edgewise.contract.scorer import Edges, Plan, Summary
from edgewise.contract.table_scorer import TableScorer, restate
from edgewise.data.pair_keys import pair_keys
from edgewise.engine.top import Top
from edgewise.errors import EdgewiseError, counted, flag, some
from edgewise.inputs.declared import NetworkInput
from edgewise.kernels.heap import id_order
from edgewise.runs.run import Run
from edgewise.runs.views import asserted_edges, ends_of, every_pair, has_threshold, is_imported, numbers_in

Method = Literal["hierarchical", "components", "leiden"]

NEIGHBOURS, CORRELATED_NEIGHBOURS = 10, 15
_SHOWN = 10
_NAMES = {"components": "the connected components", "leiden": "Leiden clustering"}
_OPTIONS: dict[Method, tuple[str, ...]] = {
    "hierarchical": ("count", "linkage"),
    "components": ("threshold",),
    "leiden": ("resolution", "seed", "threshold"),
}


class ModuleParameters(Parameters):
    method: Method | None = None
    count: int | None = Field(default=None, ge=1)
    linkage: Linkage | None = None
    threshold: float | None = None
    resolution: float | None = Field(default=None, gt=0)
    seed: int | None = Field(default=None, ge=0, lt=2**63)
    min_size: int = Field(default=1, ge=1)

    def method_for(self, run: Run) -> Method:
        given = {name for names in _OPTIONS.values() for name in names if getattr(self, name) is not None}
        fitting = [method for method in _OPTIONS if given <= set(_OPTIONS[method]) and self.method in (None, method)]
        if not fitting:
            owners = "; ".join(f"{method} takes {', '.join(map(flag, names))}" for method, names in _OPTIONS.items())
            raise EdgewiseError(f"These options do not belong to one method: {owners}.")
        return "leiden" if len(fitting) == len(_OPTIONS) and not is_similarity(run) else fitting[0]


class Modules(TableScorer[ModuleParameters]):
    """Groups of nodes that are alike, or closely linked."""

    name = command = "modules"
    version = "2"
    kind = "grouped"
    inputs = (NetworkInput("run", "The network."),)
    parameters = ModuleParameters

    def prepare(self, inputs: Inputs, parameters: ModuleParameters, context: Context) -> Plan:
        run = inputs.network("run")
        nodes = sorted(run.nodes)  # so that the order of a file's rows breaks no tie
        if len(nodes) < 2:
            raise EdgewiseError(f"The run {run.name} has fewer than two nodes, so there is nothing to group.")
        method = parameters.method_for(run)
        variables = stored_variables(run, nodes, context.threads.count) if signed_column(run) else None
        components = variables and Components(variables, nodes)
        if method == "hierarchical":
            labels = _hierarchical(run, nodes, parameters, context)
        elif method == "components":
            source, target = _graph(run, method, parameters.threshold, context).nonzero()
            labels = clustering.components(source, target, len(nodes))
        else:
            graph = _graph(run, method, parameters.threshold, context)
            labels = clustering.leiden(graph, parameters.resolution or 1.0, parameters.seed or 0)
            if components and parameters.resolution is None:
                labels, before = components.merged(labels), len(set(labels.tolist()))
                if joined := before - len(set(labels.tolist())):
                    context.note(f"Joined {counted(joined, 'module')} to others with nearly the same first component.")
        # A module is a node of the graph, so its id must differ from those of every other clustering.
        mark = hashlib.sha256((run.fingerprint + parameters.model_dump_json()).encode()).hexdigest()[:6]
        hubs = components.correlations(labels) if components else None
        on = "signed correlations" if signed_column(run) else "scores"
        described = f"The nodes were grouped by {_NAMES.get(method, 'hierarchical clustering')} of their {on}."
        return _memberships(nodes, _large_enough(labels, parameters.min_size, context), hubs, mark, described)

    def summarise(self, state: Any, tallies: Any) -> Summary:
        return Summary(shown=("largest",))


def _hierarchical(run: Run, nodes: list[str], parameters: ModuleParameters, context: Context) -> np.ndarray:
    if (parameters.count or 0) > len(nodes):
        raise EdgewiseError(f"--count {parameters.count}: {run.name} has only {len(nodes):,} nodes. Ask for fewer.")
    purpose = f"Hierarchical clustering of {len(nodes):,} nodes"
    context.require_memory(16 * len(nodes) ** 2, purpose, "--method leiden needs no whole matrix.")
    values, missing = filled_square(run, nodes, context.threads.count)
    if missing:
        context.note(f"Took the score to be 0 for {counted(missing, 'pair')} that {run.name} has none for.")
    tree = tree_of(run, values, parameters.linkage or "average", context)
    count, reason = (parameters.count, "as asked") if parameters.count else clustering.usual_count(tree)
    what = "signed correlations" if signed_column(run) else "scores"
    context.note(f"Clustered the {what} of all pairs, and cut the tree into {count:,} {reason} (--count).")
    return clustering.cut(tree, count)


def tree_of(run: Run, values: np.ndarray, linkage: Linkage, context: Context) -> np.ndarray:
    """The linkage matrix for the run's `filled_square`, whose rows this may rescale in place."""
    if is_similarity(run) and run.record.edges.bounds[1] is None:
        context.note("Scaled each node's scores to length 1, since this index grows with the degree.")
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
        values /= np.where(lengths > 0, lengths, 1)[:, None]
    return clustering.row_tree(values, linkage, context.threads.count)


def _graph(run: Run, method: Method, threshold: float | None, context: Context) -> Any:
    """The symmetric sparse matrix to part, over the nodes in sorted order."""
    from scipy import sparse

    # A top K of each node was most likely kept to save room, and must give the modules of the whole run.
    chosen = is_imported(run) or (has_threshold(run) and set(run.record.selection) != {"top"})
    signed, threads = signed_column(run), context.threads.count
    columns = list(dict.fromkeys(["source", "target", "score", signed or "score"]))
    count, best = (CORRELATED_NEIGHBOURS, "highest correlations") if signed else (NEIGHBOURS, "best pairs")
    if threshold is not None:
        batches, strength = every_pair(run, columns, threads), run.record.edges.strength
        passing = [batch.filter(strength(numbers_in(run, batch, "score")) >= threshold) for batch in batches]
        edges = pa.concat_tables(passing) if passing else run.edges(columns)
        which = f"the {counted(len(edges), 'edge')} of {run.name} with a score of {threshold:g} or more"
    elif chosen:
        edges = asserted_edges(run, columns)
        which = f"the {counted(len(edges), 'edge')} of {run.name} that it kept ({run.record.rule})"
        if signed and method == "leiden":
            edges, which = _nearest(run, [edges], count), f"each node's {count} {best} among {which}"
    elif method != "leiden":
        raise EdgewiseError(f"{run.name} ({run.record.rule}) does not say which pairs join. Pass --threshold X.")
    else:
        kept = only_kept_pairs(run)
        edges = _nearest(run, run.unfiltered.batches(columns) if kept else every_pair(run, columns, threads), count)
        among = f"among those that {run.name} kept, since its scorer has changed" if kept else f"in {run.name}"
        which = f"each node's {count} {best} {among}"
    context.note(f"Ran {method} on {which}.")
    weights = strengths(run, edges) if method == "leiden" or signed else np.ones(len(edges))
    if unusable := int(np.count_nonzero(~(weights > 0))):
        why = "positive correlation" if signed else "score above 0, which Leiden cannot weigh"
        context.note(f"Left out {counted(unusable, 'edge')} with no {why}.")
    place, size = id_order(run.nodes), len(run.nodes)
    source, target = (place[end] for end in ends_of(edges))
    usable = (weights > 0) & (source != target)
    keys, pair = np.unique(pair_keys(source, target, size, directed=False)[usable], return_inverse=True)
    highest = np.zeros(len(keys))
    # Squares, so that the many weak links of a small module do not outweigh its few strong ones.
    np.maximum.at(highest, pair, weights[usable] ** (2 if signed else 1))
    upper = sparse.csr_array((highest, np.divmod(keys, size)), (size, size))
    return upper + upper.T


def _nearest(run: Run, batches: Iterable[pa.Table], count: int) -> pa.Table:
    # Where the two directions of a pair have the same value, each end must count it once.
    top, held = Top(Triangle(run.nodes), count, directed=run.directed and bool(signed_column(run))), []
    for batch in batches:
        ranked = *ends_of(batch), strengths(run, batch)
        top.offer(*ranked)
        held.append(batch.filter(top.holds(*ranked)))
    edges = pa.concat_tables(held) if held else run.edges()
    return edges.filter(top.holds(*ends_of(edges), strengths(run, edges)))


def _large_enough(labels: np.ndarray, min_size: int, context: Context) -> np.ndarray:
    """Each node's module, numbered from the largest, or 0 if that is too small."""
    numbers = clustering.numbered(labels)
    sizes = np.bincount(numbers)[1:]
    if sizes[0] < min_size:
        raise EdgewiseError(f"--min-size {min_size}: the largest module has {counted(sizes[0], 'member')}. Lower it.")
    if small := int(sizes[sizes < min_size].sum()):
        context.note(f"Left out {counted(small, 'node')} in modules of under {min_size}.")
    sizes = sizes[sizes >= min_size]
    alone = f", and {np.count_nonzero(sizes == 1):,} hold only one" if sizes[-1] == 1 else ""
    context.note(
        f"{counted(len(sizes), 'module')}; the largest holds {sizes[0]:,} of the {len(labels):,} nodes{alone}."
    )
    return numbers * (numbers <= len(sizes))


def _memberships(nodes: list[str], numbers: np.ndarray, hubs: np.ndarray | None, mark: str, method: str) -> Plan:
    members = np.lexsort([numbers] if hubs is None else [-hubs, numbers])[np.count_nonzero(numbers == 0) :]
    number, sizes = numbers[members], np.bincount(numbers)[1:]
    ids = [f"M{module + 1}-{mark}" for module in range(len(sizes))]
    values = {"source": members, "target": len(nodes) + number - 1, "score": np.ones(len(members))}
    values |= {"module": number, "size": sizes[number - 1]}
    columns = {"module": "the module's number, from the largest", "size": "how many members it has"}
    if hubs is not None:
        values["correlation"] = hubs[members]
        columns["correlation"] = "with the module's first principal component; highest for its hubs"
    question = "Which nodes group together?"
    edges = Edges(MEMBER_OF, True, "1 for every member", columns, weighted=False, question=question, method=method)
    plan = restate([*nodes, *ids], pa.table(values), edges)
    plan.pairs.sides = np.arange(len(nodes)), len(nodes) + np.arange(len(ids))
    shown = [some((nodes[at] for at in members[number == module + 1]), 8) for module in range(len(sizes[:_SHOWN]))]
    return replace(plan, tables={"largest": pa.table({"id": ids[:_SHOWN], "size": sizes[:_SHOWN], "members": shown})})
