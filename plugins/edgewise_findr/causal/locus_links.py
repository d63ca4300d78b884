"""The loci of a causal run and their targets, as a network of their own."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from edgewise import Run, Workspace
from edgewise.plugin import Context, Edges, EdgewiseError, Inputs, NetworkInput, Parameters, Plan, TableScorer, restate
from edgewise_findr.causal.mediators import LIKELY


def loci(workspace: Workspace, run: Any, *, name: str | None = None, replace: bool = False) -> Run:
    """Make a run with an AFFECTS edge from each locus of a causal run to each of its targets, for Cypher.

    Parameters
    ----------
    run
        A run of `causal`.
    name
        The new run's name.
    replace
        Take the name even if a different run has it.

    Returns
    -------
    Run
        Its sources are the loci's lead variants, and each edge names the locus's likely gene, if there is one.

    Examples
    --------
    >>> import edgewise as ew
    >>> from edgewise_findr.simulate import simulate
    >>> study = simulate(samples=200, genes=200, sources=5, edges=30, hubs=1, effects=(0.6, 0.9), seed=1)
    >>> links = ew.loci(ew.score("causal", **study.inputs)).to_pandas()
    >>> links.groupby(["source", "likely_gene"]).size().idxmax()
    ('v1', 'G1')
    """
    return workspace.derive(LocusLinks(), {"run": run}, name, replace)


def with_loci(run: Run) -> Run:
    """The scan behind a run, if it has the tables of its loci."""
    if "locus_targets" not in run.unfiltered.record.tables:
        raise EdgewiseError(
            f"The run {run.name} has no loci. They come with a run of `causal`; for one that an earlier version made, "
            f"use `edgewise rerun {run.name}`."
        )
    return run.unfiltered


class LocusLinks(TableScorer[Parameters]):
    """The links from a causal run's loci to their targets."""

    name = command = "loci"
    inputs = (NetworkInput("run", "A run of `causal`."),)

    def prepare(self, inputs: Inputs, parameters: Parameters, context: Context) -> Plan:
        run = with_loci(inputs.network("run"))
        links, genes = run.table("locus_targets"), run.table("loci")
        likely = genes[(genes["rank"] == 1) & (genes["verdict"] == LIKELY)]
        likely_gene = dict(zip(likely["locus"], likely["source"], strict=True))
        ends, nodes = pd.factorize(np.array([*links["locus"], *links["target"]], object))
        table = {
            **dict(zip(("source", "target"), np.split(ends, 2), strict=True)),
            "score": links["correlation"].to_numpy(np.float64),
            "pvalue": links["pvalue"].to_numpy(np.float64),
            "likely_gene": pa.array(map(likely_gene.get, links["locus"]), pa.string()),
        }
        edges = Edges(
            "AFFECTS",
            True,
            "partial correlation with the lead variant",
            {"likely_gene": "the gene that probably carries the locus's effect"},
            magnitude=True,
            bounds=(-1, 1),
            question="Which genes does each locus affect in trans?",
            signs=("lower expression with the counted allele", "higher expression with the counted allele"),
            method="A locus's targets are the genes that are associated with its lead variant at a false discovery "
            "rate of 5% within the locus, and neither near it nor linked to it.",
        )
        return restate(nodes.tolist(), pa.table(table), edges)
