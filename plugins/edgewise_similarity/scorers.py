"""The six first-level indices as scorers."""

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


class WeightedParameters(ProfileParameters):
    min_overlap: int | None = Field(default=None, ge=2)
    """With gaps: the fewest partners measured for both that give a score (default: 10, or half if under 20)."""


def compared(profiles: Profiles) -> str:
    """The start of a methods section."""
    kind = "binary" if profiles.binary else "weighted"
    shared = ", each pair on the partners measured for both," if profiles.gaps else ""
    size = f"{len(profiles.nodes):,} nodes over {profiles.universe:,} partners"
    return f"The {kind} profiles of {size} were compared{shared}"


def plan_for(state: Any, profiles: Profiles, edges: Edges, diagonal: np.ndarray) -> Plan:
    """`modules` takes the matrix's diagonal from the side table, and `compare` the degrees."""
    pairs, rows = profiles.pairs, None
    facts: dict[str, Any] = {"id": pairs.nodes, "own_score": diagonal}
    if profiles.is_sparse:
        facts["degree"] = np.diff(profiles.values.indptr).astype(np.int64)
    if pairs.layout == "listed":  # A block holds both profiles of each of its pairs.
        width = facts["degree"].max() if profiles.binary else profiles.universe
        rows = max(_VALUES_IN_BLOCK // max(int(width), 1), 64)
    return Plan((state, pairs), pairs, edges, tables={"profiles": table_of(facts)}, block_rows=rows)


class Index(Scorer[ProfileParameters]):
    """An index of two profiles. CSI builds on any of them."""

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

    def read(self, inputs: Inputs, parameters: ProfileParameters, context: Context) -> Profiles:
        profiles = read_profiles(inputs, parameters, context, sets=not self.takes_weights)
        if len(profiles.nodes) < 2:
            raise EdgewiseError("There is only one node to compare. Check --side, which picks the nodes.")
        context.note(f"Compared {len(profiles.nodes):,} nodes over {profiles.universe:,} possible partners.")
        return profiles

    def measure(self, profiles: Profiles, pairs: Pairs, min_overlap: int | None, context: Context) -> Measure:
        if not profiles.binary:
            from edgewise_similarity.weighted import weighted_measure

            return weighted_measure(profiles, self.centred, min_overlap, context)
        from edgewise_similarity.sets import Formula

        return Formula(self.formula, profiles.values, profiles.universe, pairs.layout == "listed", context)

    def prepare(self, inputs: Inputs, parameters: ProfileParameters, context: Context) -> Plan:
        profiles = self.read(inputs, parameters, context)
        measure = self.measure(profiles, profiles.pairs, getattr(parameters, "min_overlap", None), context)
        signed = self.centred or not profiles.binary
        edges = Edges(
            "SIMILAR_TO",
            directed=False,
            score=self.meaning,
            columns=dict(measure.columns),
            correction=self.correction,
            notes=measure.notes,
            bounds=(-1 if signed else 0, self.highest),
            question="Which nodes have similar partners?" if profiles.binary else "Which nodes have similar profiles?",
            signs=("opposite profiles", "similar profiles") if signed else None,
            method=f"{compared(profiles)} by {self.definition}.",
        )
        return plan_for(measure, profiles, edges, measure.diagonal)

    def score(self, state: tuple[Measure, Pairs], block: Block) -> Scores:
        measure, pairs = state
        return measure.scores(Among.of(pairs, block))

    def best(self, state: tuple[Measure, Pairs], top: int, context: Context) -> tuple[Listed, Scores] | None:
        from edgewise_similarity.best import best_pairs, worth_searching
        from edgewise_similarity.set_search import search_for
        from edgewise_similarity.sets import Formula

        measure, pairs = state
        if not isinstance(measure, Formula) or not worth_searching(pairs, top):
            return None
        listed, shared = best_pairs(search_for(measure), pairs, top, context)
        return listed, measure.scores_from(shared, Among(listed.sources, listed.targets))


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

    def measure(self, profiles: Profiles, pairs: Pairs, min_overlap: int | None, context: Context) -> Measure:
        from edgewise_similarity.hypergeometric import Significance

        return Significance(profiles.values, profiles.universe, pairs.layout == "listed", context, len(pairs))


INDICES = {index.name: index() for index in (Jaccard, Simpson, Geometric, Cosine, Pcc, Hypergeometric)}
