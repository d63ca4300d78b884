"""What other runs say about the markers: prior networks and a scan's pairs, and how to make a scan again for a fold."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from edgewise import Run, Workspace
from edgewise.plugin import EdgewiseError, Inputs, asserted_edges, counted, some
from edgewise_epistasis.study.genes import memberships
from edgewise_epistasis.study.markers import Markers
from edgewise_epistasis.study.parameters import Note
from edgewise_epistasis.study.traits import traits_of

PRIOR_ROLES = ("prior", "groups")
_SCANS, _SHUFFLING = ("epistasis", "gxe"), ("permutations", "strata")


@dataclass(frozen=True)
class Priors:
    """Sparse matrices with a row for each variable. A pair is favoured if its `left` and `right` share a column."""

    left: Any
    right: Any
    groups: Any
    """Variables by genes or pathways, or None."""

    @classmethod
    def read(cls, inputs: Inputs, markers: Markers, ids: list[str], note: Note | None = None) -> "Priors":
        """`ids` are the markers and then the exposures. With `note`, each network must cover some of them."""
        from scipy import sparse

        def links(first: Any, second: Any, shape: tuple[int, int]) -> sparse.csr_array:
            return sparse.csr_array((np.ones(len(first), np.float32), (first, second)), shape=shape)

        members, left, right = pd.DataFrame({"row": np.arange(len(ids)), "gene": ids}), {}, {}
        if "genes" in inputs:
            members = pd.concat([members, memberships(inputs["genes"], markers.ids, markers.about, required=False)])
        for role, run in ((role, inputs.network(role)) for role in PRIOR_ROLES if role in inputs):
            nodes, edges = pd.Index(run.nodes).get_indexer(members["gene"]), asserted_edges(run, ["source", "target"])
            placed = links(members["row"].to_numpy()[nodes >= 0], nodes[nodes >= 0], (len(ids), len(run.nodes)))
            one_way = links(np.asarray(edges["source"]), np.asarray(edges["target"]), (len(run.nodes),) * 2)
            left[role] = reached = placed @ (one_way + one_way.T)
            right[role] = placed if role == "prior" else reached
            if note and not reached.nnz:
                raise EdgewiseError(
                    f"--{role} {run.name} has no edge at any marker ({some(ids, 3)}); its nodes are "
                    f"{some(run.nodes, 3)}. Give a map from markers to genes with --genes, or rename with --id-map."
                )
            if note:
                covered = np.count_nonzero(np.diff(reached.indptr))
                note(f"--{role} {run.name} covers {covered:,} of {counted(len(ids), 'variable')}.")
        return cls(sparse.hstack([*left.values()], "csr"), sparse.hstack([*right.values()], "csr"), left.get("groups"))

    def favoured(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Pair by pair; or as a table, if `first` is a column."""
        left, right = self.left[first.ravel()], self.right[second]
        return ((left @ right.T).toarray() if first.ndim == 2 else (left * right).sum(axis=1)) > 0


def saw_the_trait(run: Run, of: set[str] | None = None) -> bool:
    """Whether a scan or a model is among its ancestors; if samples are named, one whose genotypes hold any of them."""
    scans = [one for one in run.lineage() if one.record.scorer.startswith(_SCANS)]
    studies: Any = (scan.dataset(one.role) for scan in scans for one in scan.record.datasets if one.role == "genotypes")
    return bool(scans) if of is None else any(not of.isdisjoint(genotypes.samples) for genotypes in studies)


def without_samples(run: Run, held_out: set[str], threads: int) -> Run:
    """The run as it would have been without these samples: each of its steps that saw a trait is made again."""
    if not held_out or not saw_the_trait(run, held_out):
        return run

    def again(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(again, value))
        return without_samples(value, held_out, threads) if isinstance(value, Run) else value

    inputs, scanned = run.inputs(), run.record.scorer.startswith(_SCANS)
    arguments: dict[str, Any] = {name: value for name, value in run.record.parameters.items() if name not in _SHUFFLING}
    arguments |= {role: again(value) for role, value in inputs.items()}
    if scanned:  # Today's version stands in for an older one, on the same scale.
        traits = traits_of(inputs)
        kept, facts = np.array([sample not in held_out for sample in traits.samples]), dict(traits.facts)
        if "families" in facts:
            facts["families"] = list(compress(facts["families"], kept))
        traits = replace(traits, values=traits.values[:, kept], samples=[*compress(traits.samples, kept)], facts=facts)
        arguments = {"transform": "none", "numeric": ("all",), **arguments, "traits": traits}
    workspace = Workspace(None, threads=threads)
    if run.record.scorer == "clump":
        return workspace.clump(**arguments)
    scorer = run.record.scorer if scanned else run.scorer()
    if not isinstance(scorer, str) and scorer.command:
        return workspace.derive(scorer, arguments)
    return workspace.score(scorer, **arguments, **run.record.selection)


def listed_pairs(run: Run, ids: list[str]) -> tuple[np.ndarray, int]:
    """A run's pairs as positions in `ids`, best first and each once; and how many edges name something else."""
    edges = asserted_edges(run)
    order = run.best_first(edges)
    if (column := p_value_column(run)) is not None:
        order = order[np.argsort(np.asarray(edges[column], np.float64)[order], kind="stable")]
    position = pd.Index(ids).get_indexer(run.nodes)
    pairs = np.sort(np.column_stack([position[np.asarray(edges[end])[order]] for end in ("source", "target")]), axis=1)
    known = (pairs[:, 0] >= 0) & (pairs[:, 0] < pairs[:, 1])
    return pd.DataFrame(pairs[known]).drop_duplicates().to_numpy(), int((~known).sum())


def p_value_column(run: Run) -> str | None:
    names = [name for name in run.columns if name.lower().replace("_", "").replace("-", "") in ("p", "pvalue", "pval")]
    return next((name for name in names if run.schema.field(name).type == "double"), None)
