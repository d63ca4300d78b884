"""The six first-level indices as scorers, and what CSI shares with them."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from edgewise.plugin import (
    PROFILE_INPUTS,
    Block,
    Context,
    Edges,
    EdgewiseError,
    Inputs,
    Listed,
    Pairs,
    Plan,
    ProfileParameters,
    Profiles,
    Scorer,
    Scores,
    read_profiles,
    table_of,
)
from edgewise_similarity.measure import COSINE, GEOMETRIC, JACCARD, PCC, SIMPSON, Among, Measure

IndexName = Literal["jaccard", "simpson", "geometric", "cosine", "pcc", "hypergeometric"]

GAIN = "Fuxman Bass et al. 2013, Nature Methods 10:1169"
_VALUES_IN_BLOCK = 1 << 21
_SEARCH_IF_UNDER_ONE_IN = 8


class WeightedParameters(ProfileParameters):
    min_overlap: int | None = Field(default=None, ge=2)
    """With gaps: the fewest partners measured for both that give a score (default: 10, or half if under 20)."""


class Index(Scorer[Any]):
    """An index of two profiles."""

    citation = GAIN
    inputs = PROFILE_INPUTS
    parameters: type[ProfileParameters] = ProfileParameters
    meaning: str
    definition: str
    """The formula in words, for a methods section."""
    formula: int
    """The formula for profiles of 0 and 1."""
    takes_weights = False
    centred = False
    """Whether profiles are centred, which makes the index signed even for sets."""
    correction: Literal["bh"] | None = None
    highest: float | None = 1

    def read(self, inputs: Inputs, parameters: Any, context: Context) -> Profiles:
        return read_profiles(inputs, parameters, context, sets=not self.takes_weights)

    def measure(self, profiles: Profiles, parameters: Any, context: Context) -> Measure:
        from edgewise_similarity import sets, weighted  # They load Numba.

        if profiles.binary:
            return sets.Formula(self.formula, profiles, context)
        return weighted.weighted_measure(profiles, self.centred, parameters.min_overlap, context)

    def describe(self, profiles: Profiles, parameters: Any, compared: str) -> Edges:
        """`compared` begins the methods section."""
        signed = self.centred or not profiles.binary
        return Edges(
            "SIMILAR_TO",
            directed=False,
            score=self.meaning,
            correction=self.correction,
            bounds=(-1 if signed else 0, self.highest),
            question="Which nodes have similar partners?" if profiles.binary else "Which nodes have similar profiles?",
            signs=("opposite profiles", "similar profiles") if signed else None,
            method=f"{compared} by {self.definition}.",
        )

    def prepare(self, inputs: Inputs, parameters: Any, context: Context) -> Plan:
        profiles = self.read(inputs, parameters, context)
        pairs, size, universe, rows = profiles.pairs, len(profiles.nodes), profiles.universe, None
        if size < 2:
            raise EdgewiseError("There is only one node to compare. Check --side, which picks the nodes.")
        context.note(f"Compared {size:,} nodes over {universe:,} possible partners.")
        measure, kind = self.measure(profiles, parameters, context), "binary" if profiles.binary else "weighted"
        compared = f"The {kind} profiles of {size:,} nodes over {universe:,} partners were compared"
        compared += ", each pair on the partners measured for both," if profiles.gaps else ""
        edges = self.describe(profiles, parameters, compared)
        edges = replace(edges, columns=dict(measure.columns), notes=measure.notes)
        # `modules` takes the matrix's diagonal from the side table, and `compare` the degrees.
        facts: dict[str, Any] = {"id": pairs.nodes, "own_score": measure.diagonal}
        if profiles.is_sparse:
            facts["degree"] = np.diff(profiles.values.indptr).astype(np.int64)
        if pairs.layout == "listed":  # A block holds both profiles of each of its pairs.
            rows = max(_VALUES_IN_BLOCK // int(facts["degree"].max(initial=1) if profiles.binary else universe), 64)
        return Plan((measure, pairs), pairs, edges, tables={"profiles": table_of(facts)}, block_rows=rows)

    def score(self, state: tuple[Measure, Pairs], block: Block) -> Scores:
        measure, pairs = state
        if block.columns is None:
            return measure.scores(Among(pairs.sources[block.rows], pairs.targets[block.rows]))
        return measure.scores(Among(block.rows, block.columns))

    def best(self, state: tuple[Measure, Pairs], top: int, context: Context) -> tuple[Listed, Scores] | None:
        measure, pairs = state
        worth_it = pairs.layout != "listed" and _SEARCH_IF_UNDER_ONE_IN * top <= len(pairs.nodes)
        return measure.best(pairs, top, context) if worth_it else None


class Jaccard(Index):
    """Jaccard index: the partners that two nodes share, over those that either has.

    A plain measure of overlap from 0 to 1, which falls when the degrees differ.
    """

    name = "jaccard"
    meaning = "Jaccard index"
    definition = "the Jaccard index, the size of the intersection over that of the union"
    formula = JACCARD


class Simpson(Index):
    """Simpson index: the partners that two nodes share, over the smaller degree.

    It is 1 when one node's partners are all among the other's.
    """

    name = "simpson"
    meaning = "Simpson index"
    definition = "the Simpson index, the number of shared partners over the smaller degree"
    formula = SIMPSON


class Geometric(Index):
    """Geometric index: the square of the number of shared partners, over the product of the degrees.

    It ranks pairs as the cosine does, and plays small overlaps down.
    """

    name = "geometric"
    meaning = "geometric index"
    definition = "the geometric index, the squared number of shared partners over the product of the degrees"
    formula = GEOMETRIC


class Cosine(Index):
    """Cosine of two profiles, which may be weighted and have gaps.

    For sets it is the number of shared partners over the geometric mean of the degrees.
    """

    name = "cosine"
    meaning = "cosine"
    definition = "the cosine of the angle between them"
    formula = COSINE
    takes_weights = True
    parameters = WeightedParameters


class Pcc(Index):
    """Pearson correlation of two profiles, which may be weighted and have gaps.

    It is 0 at the overlap that chance would give, and negative for nodes that avoid each other's partners.
    """

    name = "pcc"
    meaning = "Pearson correlation"
    definition = "the Pearson correlation coefficient"
    formula = PCC
    takes_weights = centred = True
    parameters = WeightedParameters


class Hypergeometric(Index):
    """Hypergeometric test of the overlap of two nodes' partners, with p- and q-values.

    The score is -log10 of the chance of sharing so many or more. It measures significance, not the size of the overlap.
    """

    name = "hypergeometric"
    meaning = "-log10 p"
    definition = "the one-sided hypergeometric test of the number of shared partners"
    correction = "bh"
    highest = None

    def measure(self, profiles: Profiles, parameters: Any, context: Context) -> Measure:
        from edgewise_similarity.hypergeometric import Significance

        return Significance(profiles, context)


INDICES = {index.name: index() for index in (Jaccard, Simpson, Geometric, Cosine, Pcc, Hypergeometric)}
