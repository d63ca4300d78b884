"""What the three scorers share before scoring: options, sources and the description of their edges."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from edgewise.plugin import Context, Edges, EdgewiseError, Grid, IdsInput, Inputs, Note, counted, some
from edgewise.plugin.expression import ExpressionInput, ExpressionParameters, Variables
from edgewise_findr.histogram import FEWEST_TARGETS
from edgewise_findr.instruments import Coding
from edgewise_findr.posterior import Method

CITATION = (
    "Wang and Michoel 2017. Efficient and accurate causal inference with hidden confounders from genome-transcriptome "
    "variation data. PLoS Comput Biol 13:e1005703."
)

TARGETS = ExpressionInput("targets", "Expression of the targets, if they are in a table of their own.", required=False)
SOURCES = IdsInput("sources", "Use only these sources: ids with commas between them, or a file.", required=False)

UNTESTABLE = Note("no test, since the target does not vary over the samples that it shares with the source")

_PAIRS_IN_BLOCK = 1_400_000


class FindrParameters(ExpressionParameters):
    method: Method = "hist"
    """How each source's posterior probabilities are estimated from its likelihood ratios."""
    qvalue: Literal["weighted", "bh", "posterior"] | None = None
    """weighted: Benjamini-Hochberg with more weight on sources that have many targets (the default for a score with
    a p-value). bh: without weights. posterior: the published estimate, which often understates the error."""


class InstrumentParameters(FindrParameters):
    instrument: Coding = "auto"
    """discrete: unordered groups. dosage: a linear effect. continuous: a linear effect of normal scores. auto: labels
    and whole numbers are discrete, fractions from 0 to 2 are dosages, and anything else is continuous."""


def choose_qvalue(parameters: FindrParameters, has_pvalue: bool, context: Context) -> str:
    qvalue = parameters.qvalue or ("weighted" if has_pvalue else "posterior")
    if qvalue == "posterior":
        context.note("The q-values are posterior estimates, and the true share of false edges may be higher.")
    elif not has_pvalue:
        combination = parameters.model_dump()["combination"]
        raise EdgewiseError(
            f"--combination {combination} has no p-value, so --qvalue {qvalue} does not apply. Leave it out."
        )
    return qvalue


def edges(relationship: str, directed: bool, qvalue: str, **described: Any) -> Edges:
    if qvalue == "weighted" and directed:
        described["weighting"] = "by each source's signal in the other half of the targets"
    correction: Literal["posterior", "bh"] = "posterior" if qvalue == "posterior" else "bh"
    return Edges(relationship, directed, "posterior probability", correction=correction, bounds=(0, 1), **described)


def chosen_rows(inputs: Inputs, ids: Sequence[str], origin: str, context: Context) -> np.ndarray:
    """The positions of the ids that --sources names, or of all."""
    if "sources" not in inputs:
        return np.arange(len(ids))
    wanted = set(inputs.ids("sources"))
    absent = sorted(wanted.difference(ids))
    if len(absent) == len(wanted):
        raise EdgewiseError(
            f"None of the --sources ({some(absent)}) is in {origin}, which has {some(ids)}. Use its ids."
        )
    if absent:
        context.note(f"Left out {counted(len(absent), 'source')} not in {origin}: {some(absent)}.")
    return np.flatnonzero([name in wanted for name in ids])


def note_few_targets(targets: Variables, own: bool, context: Context) -> None:
    if len(targets.ids) - own < FEWEST_TARGETS:
        context.note(
            f"With under {FEWEST_TARGETS} targets no mixture can be fitted, so each score is calibrated from its "
            "p-value. The p-values are exact as always."
        )


def block_rows(pairs: Grid) -> int:
    """Large blocks, since each block streams the whole target matrix through BLAS, and an even number of them."""
    sources, targets = len(pairs.sources), len(pairs.targets)
    blocks = 2 * -(-sources * targets // (2 * _PAIRS_IN_BLOCK))
    return min(-(-sources // max(blocks, 4)), 2048) if sources > 64 else 16
