"""Edges between markers as edges between genes, where they meet the other networks."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from edgewise import EdgewiseError, Run, Workspace
from edgewise.plugin import Context, Inputs, NetworkInput, Parameters, Plan, TableInput, TableScorer, counted, restate
from edgewise_epistasis.commands.clump import Clump
from edgewise_epistasis.study.genes import GENE_MAP_HELP, memberships, read_gene_map
from edgewise_epistasis.study.markers import markers_of

_MEANINGS = {
    "source_marker": "the marker, in the source gene, of the best pair, which the other columns describe",
    "target_marker": "its partner",
    "marker_pairs": "edges between the markers of the two genes",
    "gene_p": "the best p-value, times the number of pairs that the genes' markers can form (Bonferroni)",
}


class RollUp(TableScorer[Parameters]):
    """Turn edges between markers into edges between genes."""

    name = command = "roll-up"
    inputs = (NetworkInput("run", "A run between markers."), TableInput("genes", GENE_MAP_HELP, layout=read_gene_map))

    def prepare(self, inputs: Inputs, parameters: Parameters, context: Context) -> Plan:
        run = inputs.network("run")
        if "source_marker" in run.columns:
            raise EdgewiseError(f"The edges of {run.name} join genes already. Roll up the scan that it came from.")
        edges, genes = run.edges(), _genes_of_nodes(run, inputs)
        edges = edges.take(run.best_first(edges))
        edges = edges.filter(edges["score"].is_valid())
        codes, nodes = pd.factorize(genes["gene"])
        keys = ("trait",) if "trait" in run.columns else ()
        pairs = edges.select(["source", "target", *keys]).to_pandas().reset_index(names="edge")
        for end in ("source", "target"):
            pairs = pairs.merge(pd.DataFrame({end: genes["row"], f"{end}_gene": codes}), on=end)
        inside = pairs["source_gene"] == pairs["target_gene"]
        if lost := len(edges) - pairs["edge"].nunique():
            context.note(f"Left out {counted(lost, 'edge')} with a marker in no gene.")
        if within := pairs["edge"][inside].nunique():
            context.note(f"Left out {counted(within, 'edge')} within one gene.")
        pairs = pairs[~inside].sort_values("edge", kind="stable").reset_index(drop=True)
        ends = pairs[["source_gene", "target_gene"]].to_numpy()
        groups = pairs.groupby([*(ends if run.directed else np.sort(ends, axis=1)).T, *keys], observed=True)["edge"]
        best = groups.head(1)
        table, ends = edges.take(best.to_numpy()), ends[best.index]
        named = run.with_ids(table)
        columns = {"source": ends[:, 0], "target": ends[:, 1], "source_marker": named["source"]}
        columns |= {"target_marker": named["target"], "marker_pairs": groups.transform("size").to_numpy()[best.index]}
        if "pvalue" in run.columns:
            columns["gene_p"] = np.minimum(np.asarray(table["pvalue"]) * np.bincount(codes)[ends].prod(axis=1), 1)
        table = pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)
        meaning = replace(run.record.edges, columns={**run.record.edges.columns, **_MEANINGS}, keys=keys, own_rule=None)
        return restate(nodes.tolist(), table, meaning)


def _genes_of_nodes(run: Run, inputs: Inputs) -> pd.DataFrame:
    """A `gene` for each node's `row`. A node that is no marker (an exposure, a collapsed gene) stays itself."""
    scan = run.unfiltered
    while scan.record.scorer == Clump.name:
        scan = scan.parents[0][1].unfiltered
    if not any(dataset.role == "genotypes" for dataset in scan.record.datasets):
        raise EdgewiseError(f"{run.name} was not scored from genotypes. To rename its nodes, import it with --id-map.")
    markers = markers_of(scan.inputs()["genotypes"])
    nodes = pd.Index(run.nodes)
    genes = memberships(inputs["genes"], markers.ids, markers.about)
    genes = pd.DataFrame({"row": nodes.get_indexer(markers.ids)[genes["row"]], "gene": genes["gene"]})
    others = np.flatnonzero(~nodes.isin(markers.ids))
    return pd.concat([genes[genes["row"] >= 0], pd.DataFrame({"row": others, "gene": nodes[others]})])


def roll_up(workspace: Workspace, run: Any, *, genes: Any, name: str | None = None, replace: bool = False) -> Run:
    """Turn edges between markers into edges between genes. Each pair of genes keeps its best pair of markers.

    Parameters
    ----------
    run
        A run scored from genotypes, or one filtered or clumped from it.
    genes
        A table of marker and gene, or of gene, chromosome, start and end, such as PLINK's gene list.
    name
        The new run's name.
    replace
        Take the name even if a different run has it.

    Returns
    -------
    Run
        One edge for each pair of genes, with its best pair of markers.

    Examples
    --------
    >>> import numpy as np, pandas as pd, edgewise as ew
    >>> random = np.random.default_rng(0)
    >>> calls = pd.DataFrame(random.binomial(2, 0.5, (300, 3)), columns=["rs1", "rs2", "rs3"])
    >>> traits = pd.DataFrame({"y": (calls.rs1 - 1) * (calls.rs2 - 1) + random.normal(size=300)})
    >>> run = ew.score("epistasis", genotypes=calls, traits=traits)
    >>> genes = pd.DataFrame({"marker": ["rs1", "rs2", "rs3"], "gene": ["A", "B", "B"]})
    >>> ew.roll_up(run, genes=genes).to_pandas()["target_marker"].tolist()
    ['rs2']
    """
    return workspace.derive(RollUp(), {"run": run, "genes": genes}, name, replace)
