"""The centrality command."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from edgewise.commands.annotate import annotate as annotate_nodes
from edgewise.engine.selection import DEFAULT_FDR
from edgewise.errors import EdgewiseError, counted, unknown
from edgewise.runs.run import Run
from edgewise.runs.views import asserted_edges, ends_of, has_threshold, is_imported
from edgewise.workspace.base import BaseWorkspace

_MEASURES = ("degree", "pagerank", "betweenness")
_MOST_STEPS = 2e9
"""Nodes times edges, beyond which betweenness takes minutes and must be asked for."""


def centrality(
    workspace: BaseWorkspace,
    run: Any,
    *,
    measure: list[Literal["degree", "pagerank", "betweenness"]] | None = None,
    annotate: bool = False,
) -> pd.DataFrame:
    """Rank a run's nodes by degree, PageRank and betweenness.

    Each linked pair counts once, whatever its score, and loops do not count. Of a test that kept every pair, the edges
    with q <= 0.05 count. PageRank has a damping of 0.85. Betweenness is exact, and divided by the number of pairs of
    other nodes. Both follow the edges' direction.

    Parameters
    ----------
    run
        A run or a network file.
    measure
        Compute only this (may be repeated; default: all, but betweenness only where it is quick).
    annotate
        Also give the nodes these values as properties, named RUN_degree and so on.

    Returns
    -------
    DataFrame
        A row for each node, highest in the first measure first. A directed run also has in_degree and out_degree.

    Examples
    --------
    >>> import edgewise as ew
    >>> star = ew.import_({"source": ["hub"] * 3, "target": ["A", "B", "C"]}, directed=False)
    >>> ew.centrality(star)["betweenness"].tolist()
    [1.0, 0.0, 0.0, 0.0]

    References
    ----------
    Brin S, Page L (1998). The anatomy of a large-scale hypertextual Web search engine. Comput Netw ISDN Syst 30:107.
    Brandes U (2001). A faster algorithm for betweenness centrality. J Math Sociol 25:163.
    """
    import rustworkx

    asked: list[str] = [measure] if isinstance(measure, str) else list(measure or ())
    for name in set(asked) - set(_MEASURES):
        raise unknown("measure", name, _MEASURES)
    found = workspace.run(run) if workspace.is_run(run) else workspace.network(run)
    size, (source, target, notes) = len(found.nodes), _links(found)
    wanted = asked or _MEASURES[: 3 if size * len(source) <= _MOST_STEPS else 2]
    if not asked and "betweenness" not in wanted:
        notes.append("Left out betweenness, which would take minutes or more. Ask for it with --measure betweenness.")
    graph: Any = rustworkx.PyDiGraph()
    if set(wanted) != {"degree"}:
        graph.add_nodes_from(range(size))
        graph.add_edges_from_no_data(list(zip(source.tolist(), target.tolist(), strict=True)))
    columns: dict[str, Any] = {"id": found.nodes}
    for name in wanted:
        if name == "degree":
            into, out = np.bincount(target, minlength=size), np.bincount(source, minlength=size)
            columns |= {name: into + out, "in_degree": into, "out_degree": out} if found.directed else {name: out}
        elif name == "pagerank":
            columns[name] = dict(rustworkx.pagerank(graph, tol=1e-12, max_iter=1000))
        else:
            parallel = size + 1 if workspace.threads == 1 else 50
            columns[name] = dict(rustworkx.digraph_betweenness_centrality(graph, parallel_threshold=parallel))
    frame = pd.DataFrame(columns, range(size))
    frame = frame.sort_values([wanted[0], "id"], ascending=[False, True], ignore_index=True)
    if annotate:
        named = frame.rename(columns={name: f"{found.name}_{name}" for name in frame.columns[1:]})
        notes.append(annotate_nodes(workspace, named))
    frame.attrs["notes"] = notes
    return frame


def _links(run: Run) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The distinct links between different nodes, both ways if undirected, and notes on what does not count."""
    notes, unselected = [], not (has_threshold(run) or is_imported(run))
    by_qvalue = unselected and run._has_qvalues
    edges = asserted_edges(run, ["source", "target", "qvalue"] if by_qvalue else ["source", "target"])
    if by_qvalue:
        edges = edges.filter(np.asarray(edges["qvalue"]) <= DEFAULT_FDR)
        notes.append(f"Counted the {counted(len(edges), 'edge')} with q <= {DEFAULT_FDR:g}, of {len(run):,} kept.")
    elif unselected and run.complete and run.record.layout != "listed":
        raise EdgewiseError(
            f"{run.name} kept every pair, so all its nodes are equally central. Choose the edges first, as with "
            "`edgewise filter RUN --min-score X`."
        )
    source, target = (end.astype(np.int64) for end in ends_of(edges))
    if loops := int(np.count_nonzero(source == target)):
        notes.append(f"Left out {counted(loops, 'loop')}.")
    links = [source << 32 | target] if run.directed else [source << 32 | target, target << 32 | source]
    distinct = np.unique(np.concatenate([one[source != target] for one in links]))
    return distinct >> 32, distinct & 0xFFFFFFFF, notes
