"""Association: the linkage test alone, with each variant or grouping as a source."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from edgewise.plugin import Block, Context, GenotypesInput, Grid, Inputs, Matrix, Note, Plan, Scorer, Scores
from edgewise.plugin.expression import COVARIATES, EXPRESSION, Cohort
from edgewise.plugin.genetics import Genome, MarkerMap
from edgewise_findr import study
from edgewise_findr.ancestry import given_ancestry, spread_of
from edgewise_findr.frames import Frames
from edgewise_findr.instruments import Instruments
from edgewise_findr.likelihood import LINKAGE
from edgewise_findr.pvalues import PValues, Weighting
from edgewise_findr.replicates import donors_by_expression
from edgewise_findr.rows import Rows, Study


@dataclass
class State(Study):
    weighting: Weighting | None
    instruments: Instruments
    variants: np.ndarray

    def rows(self, rows: slice) -> Rows:
        frames = Frames.of(self.covariates, None, self.instruments.contrasts(self.variants[rows]))
        return Rows(self, rows, frames, frames.project(self.targets, self.covariates), [LINKAGE])


class AssociationParameters(study.InstrumentParameters):
    ancestry: bool = True
    """Adjust for ancestry and kinship, where the genotypes show them."""


def _map_of(genotypes: Matrix, samples: list[str]) -> MarkerMap:
    return MarkerMap.of(Genome(None, genotypes, [], lambda _: None), samples)


def _used(genotypes: Matrix, inputs: Inputs, parameters: AssociationParameters) -> np.ndarray | None:
    if "sources" not in inputs or (sources := genotypes.positions(inputs.ids("sources"))).max() < 0:
        return None
    markers = _map_of(genotypes, genotypes.samples)
    return np.append(sources, spread_of(markers)) if parameters.ancestry else sources


class Association(Scorer[AssociationParameters]):
    """The probability that a gene's expression differs between the groups of a variant.

    Any grouping of the samples will do as a variant, such as tissue or treatment, in numbers or in words.
    """

    name = "association"
    version = "2"
    citation = study.CITATION
    inputs = (
        EXPRESSION,
        GenotypesInput("genotypes", "Genotypes, or any other groupings of the samples.", used=_used),
        study.SOURCES,
        COVARIATES,
    )
    parameters = AssociationParameters

    def prepare(self, inputs: Inputs, parameters: AssociationParameters, context: Context) -> Plan:
        genotypes, qvalue = inputs.matrix("genotypes"), study.choose_qvalue(parameters, True, context)
        cohort = Cohort.of(inputs, parameters.normalise, context)
        if parameters.ancestry:
            cohort = given_ancestry(inputs, cohort, _map_of(genotypes, cohort.samples), context)
        variants = study.chosen_rows(inputs, genotypes.variables, genotypes.name, context)
        donors = donors_by_expression(inputs, cohort) if parameters.ancestry else None
        instruments = Instruments(genotypes, variants, cohort.samples, parameters.instrument, context, donors)
        variants = instruments.testable(variants, cohort.covariates, context)
        targets = cohort.variables(inputs["expression"], context, compact=True)
        study.note_few_targets(targets, False, context)
        pairs = Grid(genotypes.names(variants), targets.ids, self_pairs=True)
        weighting = Weighting.of(targets.ids) if qvalue == "weighted" else None
        state = State(pairs, targets, cohort.covariates, parameters.method, weighting, instruments, variants)
        edges = study.edges(
            "ASSOCIATED_WITH",
            True,
            qvalue,
            columns={"r2": "the share of the gene's variance that the variant explains"},
            notes=(study.UNTESTABLE, Note("the groups determine the gene's expression exactly")),
            question="Which genes differ in expression between the groups of each variant?",
            method=f"{targets.method} Each variant's effect on each gene{cohort.given} was tested by a likelihood "
            "ratio, and its posterior probability was estimated from the distribution of the variant's ratios.",
        )
        return Plan(state, pairs, edges, block_rows=study.block_rows(pairs))

    def score(self, state: State, block: Block) -> Scores:
        rows = state.rows(block.rows)
        found = PValues(rows, [LINKAGE], block.log_p_cutoff, state.weighting)
        columns = {"r2": rows.shares(LINKAGE)}
        return Scores(partial(rows.probability, LINKAGE), found.log_p, found.weights, columns, rows.note)
