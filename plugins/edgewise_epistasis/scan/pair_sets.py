"""Which pairs of markers a scan tests: all, one set against another, or those that a network joins."""

from typing import Any

import numpy as np
import pandas as pd

from edgewise.plugin import (
    Block,
    Context,
    EdgewiseError,
    Grid,
    Inputs,
    Listed,
    Matrix,
    Pairs,
    Triangle,
    asserted_edges,
    counted,
    some,
)
from edgewise_epistasis.numerics.fits import EFFECTS, LINKED, R2, REPEATED, Findings, Limits, N
from edgewise_epistasis.scan.linkage import Linkage
from edgewise_epistasis.scan.regression import Regression
from edgewise_epistasis.study.genes import memberships
from edgewise_epistasis.study.kinship import FEWEST_MARKERS, MOST_MARKERS
from edgewise_epistasis.study.markers import Markers, described

_BYTES_FOR_A_LISTED_PAIR = 100
_BYTES_FOR_KINSHIP = 8 << 20


class MarkerPairs:
    def __init__(self, pairs: Pairs, markers: Markers, linkage: Linkage) -> None:
        self.pairs, self.linkage, self.is_triangle = pairs, linkage, pairs.layout == "triangle"
        self.rows = pd.Index(markers.ids).get_indexer(pairs.nodes)
        """For each node of `pairs`, its position in the study."""

    def ends(self, block: Block, *cells: Any) -> tuple[np.ndarray, np.ndarray]:
        """The study's positions of the two markers in some cells of a block."""
        sources, targets = self.pairs.sources[block.rows], self.pairs.targets[block.columns or block.rows]
        return self.rows[sources[cells[0]]], self.rows[targets[cells[-1]]]

    def ends_of(self, block: Block, cells: np.ndarray) -> np.ndarray:
        """Likewise from the cells' flat positions, as 2 by cells."""
        return np.array(self.ends(block, *np.unravel_index(cells, block.shape)))

    def findings(self, block: Block, regression: Regression, limits: Limits) -> tuple[Findings, np.ndarray]:
        """Empty ones, and the cells to test. Where two sets overlap, a pair is tested only one way round."""
        pairs, live, rows = self.pairs, self.pairs.cells(block), EFFECTS + 2 * regression.width**2
        found = Findings(block.shape, limits, rows, regression.inflation, regression.careful)
        if pairs.layout == "grid":  # It numbers its targets first.
            sources, across = pairs.sources[block.rows], pairs.sources[pairs.sources < len(pairs.targets)]
            down = np.flatnonzero(sources < len(pairs.targets))
            i, j = np.nonzero(sources[down, None] > across)
            found.notes[down[i], across[j]], live[down[i], across[j]] = REPEATED, False
        return found, live

    def leave_out_linked(self, found: Findings, cells: np.ndarray, ends: Any, fits: np.ndarray) -> np.ndarray:
        """Note which of these cells' pairs are linked, and return that. A cell of -1 is none."""
        linked = self.linkage.linked(ends[0], ends[1], fits[R2], fits[N]) & (cells >= 0)
        found.notes.ravel()[cells[linked]] = LINKED
        return linked


def chosen_pairs(inputs: Inputs, markers: Markers, context: Context) -> Pairs:
    if "pairs" in inputs and ("sources" in inputs or "targets" in inputs):
        raise EdgewiseError("--pairs lists the pairs itself, so it cannot be combined with --sources or --targets.")
    if not {"sources", "targets", "pairs"} & set(inputs):
        return Triangle(markers.ids)
    names = _names(inputs, markers.ids, markers.about)
    sets = [_set(inputs, role, names, context) for role in ("sources", "targets") if role in inputs]
    ids = np.array(markers.ids, object)
    if "pairs" in inputs:
        return _joined(inputs, names, ids, context)
    if len(sets) == 2 and not np.array_equal(sets[0], sets[1]):
        return Grid(ids[sets[0]].tolist(), ids[sets[1]].tolist())
    if len(sets) == 1:
        return Triangle([*ids[sets[0]], *np.delete(ids, sets[0])], sources=len(sets[0]))
    return Triangle(ids[sets[0]].tolist())


def chosen_markers(inputs: Inputs, markers: Markers, context: Context) -> np.ndarray:
    """Those of --sources, or all."""
    if "sources" not in inputs:
        return np.arange(len(markers))
    return _set(inputs, "sources", _names(inputs, markers.ids, markers.about), context)


def markers_used(genotypes: Matrix, inputs: Inputs, parameters: Any) -> np.ndarray | None:
    """The rows of the file that a scan of chosen markers reads: those, and a spread of others to measure kinship."""
    roles = [role for role in ("sources", "targets", "pairs") if role in inputs]
    against_all = hasattr(parameters, "keep_linked") and len(roles) == 1 and roles != ["pairs"]
    if not roles or against_all or "cross" in genotypes.facts:
        return None
    wanted = [name for role in roles for name in (inputs.network(role).nodes if role == "pairs" else inputs.ids(role))]
    rows = genotypes.positions(wanted)
    if "genes" in inputs:
        names = _names(inputs, genotypes.variables, described(genotypes))
        rows = names["row"][names["name"].isin(wanted)].to_numpy()
    if rows.max(initial=-1) < 0:
        return None
    samples, total = genotypes.shape
    count = _BYTES_FOR_KINSHIP * (4 if genotypes.hard_calls else 0.5) // samples
    count = 0 if parameters.adjustment == "ignore" else min(max(count, FEWEST_MARKERS * 1.2), MOST_MARKERS, total)
    return np.union1d(rows, np.linspace(0, total - 1, int(count)).astype(np.intp))


def _names(inputs: Inputs, ids: list[str], about: pd.DataFrame) -> pd.DataFrame:
    """Every `name` by which a marker's `row` can be called: its id, and those of its genes."""
    names = pd.DataFrame({"name": ids, "row": np.arange(len(ids))})
    if "genes" in inputs and {"pairs", "sources", "targets"} & set(inputs):
        genes = memberships(inputs["genes"], ids, about, required=False)
        names = pd.concat([names, genes[["gene", "row"]].rename(columns={"gene": "name"})])
    return names


def _set(inputs: Inputs, role: str, names: pd.DataFrame, context: Context) -> np.ndarray:
    wanted, known = inputs.ids(role), set(names["name"])
    absent = [name for name in wanted if name not in known]
    if len(absent) == len(wanted):
        raise EdgewiseError(
            f"--{role}: none of {some(wanted, 3)} is among the markers that can be tested ({some(names['name'], 3)}). "
            "Use the ids of the genotypes, or give --genes if these are genes."
        )
    if absent:
        lacking = counted(len(absent), "id")
        context.note(f"Left out {lacking} of --{role} with no marker that can be tested: {some(absent)}.")
    return np.unique(names["row"][names["name"].isin(wanted)])


def _joined(inputs: Inputs, names: pd.DataFrame, ids: np.ndarray, context: Context) -> Listed:
    network = inputs.network("pairs")
    names = pd.DataFrame({"node": pd.Index(network.nodes).get_indexer(names["name"]), "row": names["row"].to_numpy()})
    names = names[names["node"] >= 0]
    edges = asserted_edges(network, ["source", "target"]).to_pandas()
    sizes = np.bincount(names["node"], minlength=len(network.nodes))
    expanded = sizes[edges["source"]] * sizes[edges["target"]]
    context.require_memory(
        _BYTES_FOR_A_LISTED_PAIR * float(expanded.sum()),
        f"Listing {expanded.sum():,} pairs of markers",
        "Filter the network first, or scan all pairs, which needs no list.",
    )
    edges = edges[expanded > 0].merge(names, left_on="source", right_on="node")
    edges = edges.merge(names, left_on="target", right_on="node")
    ends = np.sort(edges[["row_x", "row_y"]].to_numpy(np.int64), axis=1)
    ends = np.array(np.divmod(np.unique((ends @ [len(ids), 1])[ends[:, 0] != ends[:, 1]]), len(ids)))
    if not len(ends[0]):
        raise EdgewiseError(
            f"No edge of {network.name} joins two markers that can be tested. Its nodes are {some(network.nodes, 3)} "
            f"and the markers are {some(ids, 3)}. If its nodes are genes, give a map with --genes."
        )
    if lost := int((expanded == 0).sum()):
        context.note(f"Left out {counted(lost, 'edge')} of the network, with no marker at one end.")
    used, positions = np.unique(ends, return_inverse=True)
    return Listed(ids[used].tolist(), *positions.reshape(2, -1))
