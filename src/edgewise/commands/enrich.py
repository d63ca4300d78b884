"""The enrich command: over-representation of gene sets in modules, or in the targets of each source."""

from typing import Any

import numpy as np
import pandas as pd

from edgewise.analysis.matching import match_nodes
from edgewise.analysis.membership import holds_modules, module_numbers
from edgewise.contract.parameters import Selection
from edgewise.engine.qvalues import QValues
from edgewise.engine.selection import DEFAULT_FDR
from edgewise.errors import EdgewiseError, counted
from edgewise.inputs.networks.gene_sets import read_gene_sets
from edgewise.inputs.text.tabular import as_path
from edgewise.kernels.hypergeometric import log_hypergeometric_tail_of_each
from edgewise.runs.run import Run
from edgewise.runs.views import asserted_edges, ends_of, has_threshold, is_imported
from edgewise.workspace.base import BaseWorkspace

_SMALLEST = 2
_FEWEST_FOR_BIAS = 20


def enrich(
    workspace: BaseWorkspace, modules: Any, gene_sets: Any, *, fdr: float = 0.05, textbook: bool = False
) -> pd.DataFrame:
    """Test each module, or each source's targets, for more members of each gene set than chance gives.

    Chance draws from the nodes that were clustered, or that were tested as targets.

    Parameters
    ----------
    modules
        A run made by `modules`, or a directed run such as one of `causal`.
    gene_sets
        A GMT file, or a table with a set and a member in each row. In Python, also a mapping from names to genes.
    fdr
        List the overlaps whose q-value is at most this; 1 lists them all.
    textbook
        Make no allowance for groups whose genes are in many sets.

    Returns
    -------
    DataFrame
        A row for each overlap, best first, with its hypergeometric p-value and the genes in it.

    Examples
    --------
    >>> import edgewise as ew
    >>> edges = [("A", f"g{i}") for i in range(5)] + [("B", f"g{i}") for i in range(5, 30)]
    >>> ew.enrich(ew.import_(edges), {"ribosome": ["g0", "g1", "g2", "g3"]})[["source", "gene_set", "shared"]]
      source  gene_set  shared
    0      A  ribosome       4
    """
    Selection.checked(fdr=fdr)
    run, notes = workspace.run(modules), list[str]()
    kind = "source" if run.directed and not holds_modules(run) else "module"
    members, universe = _targets(run, notes) if kind == "source" else _members(run)
    path, known = as_path(gene_sets), set(universe)
    sets = read_gene_sets(gene_sets, known, notes)
    annotated = list(dict.fromkeys(gene for genes in sets.values() for gene in genes))
    cure = "Use gene sets with the same kind of id, or score the network with --id-map."
    match_nodes(universe, run.name, annotated, path.name if path else "gene_sets", notes.append, cure)

    size = "targets" if kind == "source" else "module_size"
    listed = [(name, gene) for name, genes in sets.items() for gene in sorted(known.intersection(genes))]
    members, groups = _sized(members, kind, size)
    in_sets, usable = _sized(pd.DataFrame(listed, columns=["gene_set", "gene"]), "gene_set", "set_size")
    overlaps = in_sets.merge(members, on="gene").groupby([kind, "gene_set", size, "set_size"], sort=False)["gene"]
    frame = overlaps.size().reset_index(name="shared")[[kind, "gene_set", "shared", size, "set_size"]]
    shared, in_group, in_set = (frame[name].to_numpy(float) for name in ("shared", size, "set_size"))
    bias, expected = np.ones(len(frame)), in_group * in_set / len(known)
    if not textbook and usable >= _FEWEST_FOR_BIAS:
        bias = _bias(pd.factorize(frame[kind])[0], shared, expected, in_group * len(in_sets) / len(known))
    if (bias > 1).any():
        notes.append(f"Allowed up to {bias.max():.1f}-fold for genes that are in many sets; --textbook does not.")
    drawn_from = np.maximum(np.round(len(known) / bias), in_group + in_set - shared)
    log_p = log_hypergeometric_tail_of_each(shared, in_group, in_set, drawn_from)
    frame["fold"], frame["pvalue"] = shared * len(known) / (in_group * in_set), (pvalue := np.exp(log_p))
    frame["qvalue"] = QValues("bh", [pvalue], len(pvalue), groups * usable, None, None)(pvalue)
    genes = np.split(overlaps.obj.to_numpy()[np.argsort(overlaps.ngroup(), kind="stable")], frame["shared"].cumsum())
    frame = frame.iloc[np.argsort(log_p, kind="stable")].query("qvalue <= @fdr")
    frame = frame.assign(genes=np.array([",".join(genes[row]) for row in frame.index], object)).reset_index(drop=True)
    frame.attrs["notes"] = [
        *notes,
        f"Tested {counted(groups, kind)} against {usable:,} of {counted(len(sets), 'set')} (those with {_SMALLEST} "
        f"members or more among the nodes): {counted(len(frame), 'overlap')} with q <= {fdr:g}.",
    ]
    return frame


def _bias(owner: np.ndarray, shared: np.ndarray, expected: np.ndarray, total: np.ndarray) -> np.ndarray:
    """How many times the `total` that chance gives each owner's overlaps add up to, or 1 if not clearly more."""
    bias = np.ones(len(owner))
    for _ in range(8):  # Each overlap is capped near the rest, so that true enrichment does not pass for bias.
        cap = bias * expected + 2 * np.sqrt(bias * expected) + 1
        bias = np.bincount(owner, np.minimum(shared, cap))[owner] / total
    return np.where(bias > 1 + 4 / np.sqrt(total), bias, 1)


def _sized(members: pd.DataFrame, group: str, size: str) -> tuple[pd.DataFrame, int]:
    """The rows of the groups that are large enough, with a column of their `size`; and how many those groups are."""
    members[size] = members.groupby(group)["gene"].transform("size")
    members = members[members[size] >= _SMALLEST]
    return members, members[group].nunique()


def _members(run: Run) -> tuple[pd.DataFrame, list[str]]:
    members = pd.DataFrame(module_numbers(run).items(), columns=["gene", "module"])
    return members[members["module"] > 0].copy(), members["gene"].tolist()


def _targets(run: Run, notes: list[str]) -> tuple[pd.DataFrame, list[str]]:
    edges = asserted_edges(run, ["source", "target", *["qvalue"] * run._has_qvalues])
    if not has_threshold(run) and not is_imported(run):
        if not run._has_qvalues:
            raise EdgewiseError(f"The run {run.name} does not say which pairs are edges. Choose them with `filter`.")
        edges = edges.filter(np.asarray(edges["qvalue"]) <= DEFAULT_FDR)
        notes.append(f"A source's targets are its edges with q <= {DEFAULT_FDR}.")
    ids, tested = np.array(run.nodes, object)[np.column_stack(ends_of(edges))], run.unfiltered.node_table
    members = pd.DataFrame(ids, columns=["source", "gene"]).drop_duplicates()
    return members, tested["id"].filter(tested["is_target"]).to_pylist()
