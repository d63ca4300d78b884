"""What other runs say about the markers: prior networks, genes and pathways, and the candidates of a scan."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

import edgewise
from edgewise.plugin import EdgewiseError, Inputs, asserted_edges, counted, some
from edgewise_epistasis.genes import memberships
from edgewise_epistasis.markers import Markers
from edgewise_epistasis.study import Note
from edgewise_epistasis.traits import traits_of

if TYPE_CHECKING:
    from edgewise import Run

PRIOR_ROLES = ("prior", "groups")
_SHUFFLING = ("permutations", "strata")


def _links(first: Any, second: Any, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(first), np.float32), (first, second)), shape=shape)


def _adjacency(run: "Run") -> sparse.csr_array:
    edges = asserted_edges(run, ["source", "target"])
    one_way = _links(np.asarray(edges["source"]), np.asarray(edges["target"]), (len(run.nodes),) * 2)
    return one_way + one_way.T


@dataclass(frozen=True)
class Priors:
    """Two variables are favoured if their rows of `left` and `right` share a column."""

    left: sparse.csr_array
    right: sparse.csr_array
    groups: sparse.csr_array | None
    """Variables by genes or pathways."""
    covered: dict[str, int]
    """For each network's role, how many variables have an edge in it."""

    @classmethod
    def read(cls, inputs: Inputs, markers: Markers, ids: list[str]) -> "Priors | None":
        """`ids` are the markers and then the exposures."""
        members = pd.DataFrame({"row": np.arange(len(ids)), "gene": ids})
        if "genes" in inputs and ("prior" in inputs or "groups" in inputs):
            members = pd.concat([members, memberships(inputs["genes"], markers.ids, markers.about, required=False)])
        left, right, groups, covered = [], [], None, {}
        for role in PRIOR_ROLES:
            if role not in inputs:
                continue
            run = inputs.network(role)
            nodes = pd.Index(run.nodes).get_indexer(members["gene"])
            placed = _links(members["row"].to_numpy()[nodes >= 0], nodes[nodes >= 0], (len(ids), len(run.nodes)))
            reached = placed @ _adjacency(run)
            covered[role] = int(np.count_nonzero(np.diff(reached.indptr)))
            left.append(reached)
            right.append(placed if role == "prior" else reached)
            groups = reached if role == "groups" else groups
        return cls(sparse.hstack(left, "csr"), sparse.hstack(right, "csr"), groups, covered) if left else None

    def check(self, inputs: Inputs, ids: list[str], note: Note) -> None:
        for role, count in self.covered.items():
            run = inputs.network(role)
            if not count:
                raise EdgewiseError(
                    f"--{role} {run.name} has no edge at any marker ({some(ids, 3)}); its nodes are "
                    f"{some(run.nodes, 3)}. Give a map from markers to genes with --genes, or rename with --id-map."
                )
            note(f"--{role} {run.name} covers {count:,} of {counted(len(ids), 'variable')}.")

    def table(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (self.left[first] @ self.right[second].T).toarray() > 0

    def favoured(self, pairs: np.ndarray) -> np.ndarray:
        return (self.left[pairs[:, 0]] * self.right[pairs[:, 1]]).sum(axis=1) > 0


def _scans(run: "Run") -> "list[Run]":
    return [one for one in run.lineage() if one.record.scorer.startswith(("epistasis", "gxe"))]


def saw_the_trait(run: "Run") -> bool:
    return bool(_scans(run))


def _saw_any(run: "Run", samples: set[str]) -> bool:
    studies: list[Any] = [
        scan.contents.dataset(one) for scan in _scans(run) for one in scan.record.datasets if one.role == "genotypes"
    ]
    return any(not samples.isdisjoint(genotypes.samples) for genotypes in studies)


def without_samples(run: "Run", held_out: set[str], threads: int) -> "Run":
    """The run as it would have been without these samples: each of its steps that saw a trait is made again."""
    if not _saw_any(run, held_out):
        return run
    scorer, inputs = run.scorer(), run.inputs()
    arguments: dict[str, Any] = {name: value for name, value in run.record.parameters.items() if name not in _SHUFFLING}
    for role, value in inputs.items():
        if isinstance(value, list):
            arguments[role] = [without_samples(one, held_out, threads) for one in value]
        else:
            arguments[role] = without_samples(value, held_out, threads) if isinstance(value, edgewise.Run) else value
    if any(one.name == "traits" for one in scorer.inputs):
        traits = traits_of(inputs)
        kept = np.array([sample not in held_out for sample in traits.samples])
        facts = (
            traits.facts | {"families": np.array(traits.facts["families"])[kept].tolist()}
            if "families" in traits.facts
            else traits.facts
        )
        samples = np.array(traits.samples, object)[kept].tolist()
        arguments["traits"] = replace(traits, values=traits.values[:, kept], samples=samples, facts=facts)
    workspace = edgewise.Workspace(None, threads=threads)
    if scorer.command:
        return workspace.derive(scorer, arguments)
    return workspace.score(scorer, **arguments, **run.record.selection)


def listed_pairs(run: "Run", ids: list[str]) -> tuple[np.ndarray, int]:
    """A run's pairs as positions in `ids`, best first and each once; and how many edges name something else."""
    edges = asserted_edges(run)
    order = run.best_first(edges)
    if (column := p_value_column(run)) is not None:
        order = order[np.argsort(np.asarray(edges[column], np.float64)[order], kind="stable")]
    position = pd.Index(ids).get_indexer(run.nodes)
    pairs = np.sort(np.column_stack([position[np.asarray(edges[end])[order]] for end in ("source", "target")]), axis=1)
    known = (pairs[:, 0] >= 0) & (pairs[:, 0] < pairs[:, 1])
    return pd.DataFrame(pairs[known]).drop_duplicates().to_numpy(), int((~known).sum())


def p_value_column(run: "Run") -> str | None:
    names = [name for name in run.columns if name.lower().replace("_", "").replace("-", "") in ("p", "pvalue", "pval")]
    return next((name for name in names if run.contents.schema().field(name).type == "double"), None)
