"""Node-by-partner profiles from a network or a matrix, for every scorer that compares them.

Declare `inputs = PROFILE_INPUTS`, derive the parameters from `ProfileParameters`, and call `read_profiles`.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from edgewise.contract.context import Context
from edgewise.contract.inputs import Input, Inputs
from edgewise.contract.pairs import Listed, Pairs, Triangle
from edgewise.contract.parameters import Parameters
from edgewise.data.binary import as_sets, is_binary
from edgewise.data.ids import positions
from edgewise.errors import EdgewiseError, counted, some
from edgewise.inputs.declared import IdsInput, MatrixInput, NetworkInput
from edgewise.runs.run import Run
from edgewise.runs.views import edge_table, ends_of


@dataclass(frozen=True)
class _PairsInput(NetworkInput):
    reading: ClassVar[tuple[str, ...]] = ("id_map", "keep_dates")


PROFILE_INPUTS: tuple[Input, ...] = (
    NetworkInput("network", "An edge list or a run. A node's profile is its partners.", required=False),
    MatrixInput(
        "profiles", "A matrix with one row for each node: 0 and 1, or weights.", False, sparse=True, profiles=True
    ),
    IdsInput("sources", "Score only the pairs that hold one of these nodes.", required=False),
    _PairsInput("pairs", "Score only these pairs: a table of two columns, or a run.", required=False),
)


class ProfileParameters(Parameters):
    side: Literal["source", "target"] | None = None
    """Which nodes to compare: the sources (the first column, or a matrix's rows; the default) or the targets."""
    monopartite: bool = False
    """Nodes and partners are one set. Edges count for both ends, unless --side picks the direction."""
    include_self: bool = False
    """In a monopartite network, put each node in its own profile, so that adjacent nodes share each other."""
    universe: int | None = Field(default=None, ge=1, lt=2**31)
    """The number of possible partners, if more than those in the input."""
    weight: str | None = None
    """The column of the network that gives the weights (default: its score, or the column that the run names)."""
    threshold: float | None = None
    """Make profiles of 0 and 1: a partner counts if its weight (its size, in a signed run) is at least this."""
    unweighted: bool = False
    """Make profiles of 0 and 1: every kept edge, or every cell other than 0, counts."""
    absent: Literal["zero", "gap"] | None = None
    """What a pair missing from the network is (default: zero in an imported network, a gap in a scored run)."""
    repeats: Literal["mean", "apart"] | None = None
    """For a pair with several weights: take their mean, or make a partner of each of the run's conditions."""

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.unweighted and (self.threshold is not None or self.weight is not None):
            raise ValueError("--unweighted ignores the weights, so it cannot be combined with --threshold or --weight")
        return self


@dataclass(frozen=True)
class Profiles:
    values: Any
    """One row for each of `pairs.nodes`: a SciPy CSR array with no stored zeros, or floats with NaN for a gap."""
    universe: int
    """The number of partners. Those past the last column of `values` are 0 in every profile."""
    binary: bool
    """Whether every value is 0 or 1, with no gaps. Such profiles are always sparse."""
    gaps: bool
    pairs: Pairs
    """The pairs to score: a `Triangle`, or `Listed` ones."""

    @property
    def nodes(self) -> list[str]:
        return self.pairs.nodes

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def dense(self, context: Context) -> np.ndarray:
        """A new float64 array of nodes by the whole universe, with NaN for a gap."""
        purpose = f"A table of {len(self.nodes):,} profiles by {self.universe:,} partners"
        context.require_memory(8 * len(self.nodes) * self.universe, purpose, "Use fewer nodes or partners.")
        dense = np.zeros((len(self.nodes), self.universe))
        if self.is_sparse:
            dense[np.repeat(np.arange(len(dense)), np.diff(self.values.indptr)), self.values.indices] = self.values.data
        else:
            dense[:, : self.values.shape[1]] = self.values
        return dense


def read_profiles(inputs: Inputs, parameters: ProfileParameters, context: Context, *, sets: bool = False) -> Profiles:
    """The profiles and the pairs that a call asks for. With `sets`, only profiles of 0 and 1 will do."""
    from edgewise.core_scorers.profile_values import Network, from_matrix  # It loads SciPy.

    if ("network" in inputs) == ("profiles" in inputs):
        raise EdgewiseError("Give either --network (an edge list or a run) or --profiles (a matrix).")
    if "sources" in inputs and "pairs" in inputs:
        raise EdgewiseError("Give either --sources or --pairs, not both.")
    if "network" in inputs:
        nodes, values = Network(inputs.network("network"), parameters, context).profiles(sets)
    else:
        nodes, values = from_matrix(inputs.matrix("profiles"), parameters, context)
    if binary := is_binary(values):
        values = as_sets(values)
    elif sets:
        raise EdgewiseError(
            "This index compares sets, and the profiles hold weights or gaps. Say which partners count with "
            "--threshold X or --unweighted, or use pcc, cosine or csi."
        )
    if parameters.universe is not None and parameters.universe < values.shape[1]:
        raise EdgewiseError(
            f"--universe {parameters.universe} is less than the {values.shape[1]:,} partners in the input. "
            "Give at least that, or leave it out."
        )
    if "sources" in inputs:
        order, count = _sources_first(nodes, inputs.ids("sources"), context)
        pairs: Pairs = Triangle([nodes[index] for index in order], sources=count)
        values = values[order]
    else:
        pairs = _listed(nodes, inputs.network("pairs"), context) if "pairs" in inputs else Triangle(nodes)
    gaps = not binary and bool(np.isnan(values if isinstance(values, np.ndarray) else values.data).any())
    if gaps and not isinstance(values, np.ndarray):
        values = Profiles(values, values.shape[1], binary, gaps, pairs).dense(context)
    return Profiles(values, parameters.universe or values.shape[1], binary, gaps, pairs)


def _sources_first(nodes: list[str], sources: list[str], context: Context) -> tuple[np.ndarray, int]:
    found = positions(sources, nodes)
    strangers = [source for source, at in zip(sources, found, strict=True) if at < 0]
    if len(strangers) == len(sources):
        raise EdgewiseError(f"None of --sources ({some(sources)}) has a profile. The nodes are: {some(nodes)}.")
    if strangers:
        context.note(f"Left out {counted(len(strangers), 'source')} with no profile: {some(strangers)}.")
    chosen = np.isin(np.arange(len(nodes)), found)
    return np.argsort(~chosen, kind="stable"), int(chosen.sum())


def _listed(nodes: list[str], run: Run, context: Context) -> Listed:
    position = positions(run.nodes, nodes)
    source, target = (position[end] for end in ends_of(edge_table(run)))
    kept, dropped = distinct_pairs(source, target)
    if not len(kept):
        named = f"It names {some(run.nodes)}; the nodes are: {some(nodes)}."
        raise EdgewiseError(f"No pair in --pairs joins two nodes that have profiles. {named}")
    if dropped:
        context.note(f"Left out of --pairs: {dropped}.")
    return Listed(nodes, source[kept], target[kept])


def distinct_pairs(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, str]:
    """The rows that first give each unordered pair of two known nodes (-1 is unknown), and the others in words."""
    low, high = np.minimum(source, target).astype(np.int64), np.maximum(source, target)
    known = low >= 0
    usable = np.flatnonzero(known & (low != high))
    kept = usable[np.sort(np.unique((low[usable] << 32) | high[usable], return_index=True)[1])]
    dropped = [
        (len(low) - int(known.sum()), "pair", " with an unknown node"),
        (int(known.sum()) - len(usable), "self-pair", ""),
        (len(usable) - len(kept), "repeat", ""),
    ]
    return kept, ", ".join(counted(count, noun) + rest for count, noun, rest in dropped if count)
