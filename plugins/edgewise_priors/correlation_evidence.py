"""The scorer `correlation-evidence`."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from edgewise.plugin import (
    Block,
    Context,
    Edges,
    EdgewiseError,
    Grid,
    Inputs,
    Listed,
    Matrix,
    NetworkInput,
    Note,
    Pairs,
    Plan,
    Scorer,
    Scores,
    Triangle,
    asserted_edges,
    counted,
    some,
)
from edgewise.plugin.expression import (
    COVARIATES,
    EXPRESSION,
    FEWEST_FREE,
    Cohort,
    ExpressionInput,
    ExpressionParameters,
    Products,
    skewness,
    tempered,
)
from edgewise.plugin.networks import PairIndex, file_facts, match_nodes
from edgewise_priors.bayes_factor import FEWEST_SAMPLES, Curve, log_bayes_factor
from edgewise_priors.correlations import Correlations, CountCorrelations
from edgewise_priors.null import FEWEST_PAIRS, Null, fit_null

LOG_BAYES_FACTOR = "log Bayes factor"
NO_DATA = Note("no usable data, so the Bayes factor is 1")
_PAIRS_PER_CURVE = 200_000


@dataclass(frozen=True)
class SideNetwork(NetworkInput):
    """A network that the options for columns, channels and ids pass by, because they are meant for another."""

    reading: ClassVar[tuple[str, ...]] = ("header", "keep_dates")


class CorrelationParameters(ExpressionParameters):
    null: Literal["bulk", "textbook"] = "bulk"
    """The null: as wide as the bulk of all pairs (given 1,000 pairs), or that of independent samples."""
    kappa: float = Field(default=1.0, ge=0.1, le=2)
    """The width of the prior on a true correlation: 1 is uniform, and less expects weaker ones."""


@dataclass(frozen=True)
class Weigher:
    """Turns pairs of variables, as rows of `correlations`, into evidence."""

    correlations: Correlations | CountCorrelations
    layer: np.ndarray
    nulls: dict[tuple[int, int], tuple[Null, Curve]]
    """For each pair of tables, the lower first."""
    skew: np.ndarray
    """Of each variable that was counted, else 0."""

    def weigh(self, one: np.ndarray, other: np.ndarray, *, rectangle: bool) -> Scores:
        r, samples = (self.correlations.rectangle if rectangle else self.correlations.listed)(one, other)
        no_data = None
        if samples is not None:
            no_data = np.isnan(r) | (samples < FEWEST_SAMPLES)
        elif self.correlations.constant.any():
            no_data = np.isnan(r)
        if no_data is not None:
            r[no_data] = 0
        weighed = tempered(r, self.skew[one[:, None] if rectangle else one], self.skew[other])
        if len(self.nulls) == 1:
            evidence = self._under(*next(iter(self.nulls.values())), weighed, samples)
        else:
            evidence = np.zeros(r.shape)
            first, second = self.layer[one[:, None] if rectangle else one], self.layer[other]
            for (low, high), null in self.nulls.items():
                at = ((first == low) & (second == high)) | ((first == high) & (second == low))
                evidence[at] = self._under(*null, weighed[at], None if samples is None else samples[at])
        if no_data is not None:
            evidence[no_data], r[no_data] = 0, np.nan
        columns = {"correlation": lambda *at: r[at].clip(-1, 1)} | ({} if samples is None else {"samples": samples})
        return Scores(evidence, columns=columns, note=no_data)

    def _under(self, null: Null, curve: Curve, r: np.ndarray, samples: np.ndarray | None) -> np.ndarray:
        if samples is None:
            return curve(r)
        evidence = curve(r, np.maximum(self.correlations.samples - samples, 0))
        if (rest := np.isnan(evidence)).any():
            evidence[rest] = log_bayes_factor(r[rest], null.effective(samples[rest]), curve.kappa)
        return evidence


@dataclass(frozen=True)
class State:
    weigher: Weigher
    source_rows: np.ndarray
    target_rows: np.ndarray
    """The variable behind each of the plan's sources and targets."""


class CorrelationEvidence(Scorer[CorrelationParameters]):
    """The Bayes factor for a (partial) correlation between each pair of variables.

    The score is its natural logarithm: above 0 the data favour a correlation, below 0 none. Give the run to `prior`
    as --evidence to combine it with what a database knows.
    """

    name = "correlation-evidence"
    version = "2"
    citation = "Ly, Verhagen and Wagenmakers 2016, Journal of Mathematical Psychology 72:19"
    inputs = (
        EXPRESSION,
        ExpressionInput("layer2", "Another omics table of the same samples, paired within and across.", required=False),
        ExpressionInput("layer3", "A third table.", required=False),
        ExpressionInput("layer4", "A fourth table.", required=False),
        ExpressionInput("targets", "Score only the pairs of the other tables' variables with these.", required=False),
        COVARIATES,
        SideNetwork("pairs", "Score only these pairs: a network file or a run.", required=False),
    )
    parameters = CorrelationParameters

    def prepare(self, inputs: Inputs, parameters: CorrelationParameters, context: Context) -> Plan:
        cohort, covariates = Cohort.usable(inputs, parameters.normalise, context), inputs.get("covariates")
        cohort = cohort.within(cohort.samples, inputs, context)
        tables, basis = list(cohort.counts), cohort.covariates
        if covariates and len(cohort.samples) < FEWEST_SAMPLES:
            raise EdgewiseError(
                f"{covariates.origin}: next to no sample has every covariate. Remove those with most gaps."
            )
        correlations, skew, prepared = _correlations(tables, cohort, context)
        if correlations.samples < FEWEST_SAMPLES:
            context.note(f"The covariates leave fewer than {FEWEST_SAMPLES} samples, which hold no evidence.")
            correlations.constant[:] = True
        ids = [name for table in tables for name in table.variables]
        if constant := [ids[row] for row in np.flatnonzero(correlations.constant)]:
            context.note(f"{counted(len(constant), 'variable')} without variation: {some(constant)}.")
        split = len(ids) - len(tables[-1].variables) if "targets" in inputs else len(ids)
        pairs, source_rows, target_rows, directed = _pairs(ids[:split], ids[split:], inputs, context)
        weigher, fitted = _weigher(correlations, skew, tables, "targets" in inputs, parameters, context)
        columns = {"correlation": "the partial correlation" if len(basis) > 1 else "Pearson's correlation"}
        if correlations.most_gaps:
            columns["samples"] = "the samples that both have, less the rank of any covariates"
        edges = Edges(
            "COEXPRESSED_WITH",
            directed,
            LOG_BAYES_FACTOR,
            columns,
            notes=(NO_DATA,),
            profile="correlation",
            question="How strongly do the data favour a correlation between each two variables?",
            signs=("anticorrelated", "correlated"),
            sign_column="correlation",
            method=f"{prepared}The evidence for each {'partial ' * (len(basis) > 1)}correlation is its Bayes factor "
            f"under a stretched beta prior of width {parameters.kappa:g}"
            f"{', with the samples counted as the bulk of all pairs shows' * (parameters.null == 'bulk')}.",
        )
        rows = correlations.products.block_rows if isinstance(correlations, CountCorrelations) else None
        return Plan(State(weigher, source_rows, target_rows), pairs, edges, {"null": fitted}, block_rows=rows)

    def score(self, state: State, block: Block) -> Scores:
        other = state.target_rows[block.columns or block.rows]
        return state.weigher.weigh(state.source_rows[block.rows], other, rectangle=block.columns is not None)


def _correlations(
    tables: list[Matrix], cohort: Cohort, context: Context
) -> tuple[Correlations | CountCorrelations, np.ndarray, str]:
    """Also each variable's skewness, and what was done to counts. Continuous measurements are taken as they are."""
    ids, samples, basis = [table.variables for table in tables], cohort.samples, cohort.covariates
    counts = {
        at: cohort.variables(table, context, compact=True)
        for at, table in enumerate(tables)
        if cohort.free >= FEWEST_FREE and cohort.counts[table]
    }
    starts = np.cumsum([0, *map(len, ids)])
    rows = {at: starts[at] + tables[at].positions(variables.ids) for at, variables in counts.items()}
    skew, method = np.zeros(starts[-1]), "".join({f"{variables.method} " for variables in counts.values()})
    for at, variables in counts.items():
        skew[rows[at]] = variables.skew
    if len(tables) == 1 and counts and not len(counts[0].incomplete):
        products = Products.of(counts[0], counts[0], context)
        return CountCorrelations(ids[0], counts[0], products, len(basis) - 1), skew, method
    context.require_memory(17 * len(skew) * len(samples), f"Correlating {tables[0].origin}", "Use fewer genes.")
    values = np.zeros((len(skew), len(samples)))
    for at, table in enumerate(tables):
        if at in counts:
            values[rows[at]] = counts[at].with_gaps(slice(None))
        else:
            values[starts[at] : starts[at + 1]] = table.dense(samples=samples)
    silent = [part for part in map(slice, starts, starts[1:]) if cohort.how != "none" and _often_zero(values[part])]
    correlations = Correlations(values, basis)
    for part in silent:
        skew[part] = skewness(correlations.values[part])
    return correlations, skew, method


def _often_zero(values: np.ndarray) -> bool:
    """As TPM with silent genes is. Those correlate strongly whenever a few values coincide, as rare counts do."""
    return len(values) >= 100 and np.mean(values == 0) > 0.05 and not (values < 0).any()


def _pairs(
    sources: list[str], targets: list[str], inputs: Inputs, context: Context
) -> tuple[Pairs, np.ndarray, np.ndarray, bool]:
    """The pairs, the variable behind each source and each target, and whether the order of a pair matters."""
    if len(set(sources)) < len(sources):
        names, counts = np.unique(sources, return_counts=True)
        raise EdgewiseError(
            f"Several of the tables have the ids {some(names[counts > 1])}, which would be one node. Give each table "
            "ids of its own (TP53_protein), or give the second as --targets."
        )
    pairs = Grid(sources, targets) if targets else Triangle(sources)
    source_rows = np.arange(len(sources))
    target_rows = len(sources) + np.arange(len(targets)) if targets else source_rows
    # With an id on both sides, (a, b) and (b, a) are different pairs of measurements.
    directed = len(pairs.nodes) < len(sources) + len(targets)
    if directed:
        context.note("Some ids are in --targets too, so an edge leads to its target; none is paired with itself.")
    if "pairs" not in inputs:
        return pairs, source_rows, target_rows, directed
    candidates = inputs.network("pairs")
    name = file_facts(candidates)["name"]
    position = match_nodes(candidates.nodes, name, pairs.nodes, "the data", context.note, "Use the same ids in both.")
    one, other = (position[np.asarray(end)] for end in asserted_edges(candidates, ["source", "target"]).columns)
    as_source, as_target = np.full((2, len(pairs.nodes) + 1), -1)
    as_source[pairs.sources], as_target[pairs.targets] = source_rows, target_rows
    if targets and not directed:
        one, other = np.where(as_source[one] < 0, (other, one), (one, other))
    usable = (as_source[one] >= 0) & (as_target[other] >= 0) & (one != other)
    index = PairIndex(one[usable], other[usable], len(pairs.nodes), directed=bool(targets))
    if len(index) < len(one):
        context.note(
            f"Of the {len(one):,} rows of {name}, {int((~usable).sum()):,} are no pair of the data and "
            f"{int(usable.sum()) - len(index):,} repeat another."
        )
    one, other = index.ends
    return Listed(pairs.nodes, one, other), as_source[one], as_target[other], directed


def _weigher(
    correlations: Correlations | CountCorrelations,
    skew: np.ndarray,
    tables: list[Matrix],
    across: bool,
    parameters: CorrelationParameters,
    context: Context,
) -> tuple[Weigher, pa.Table]:
    """With a null for each pair of tables, since two assays share less than the variables of one."""
    layer = np.repeat(np.arange(len(tables), dtype=np.int8), [len(table.variables) for table in tables])
    # In the order of the ids, so that the sample of pairs does not depend on the order of a file.
    rows = [np.flatnonzero(layer == at)[np.argsort(table.variables)] for at, table in enumerate(tables)]
    last, nulls, fitted = len(tables) - 1, {}, []
    # A curve for each number of samples that a pair may lack, as far as the pairs repay it.
    lacking = np.arange(min(2 * correlations.most_gaps, len(layer) ** 2 // _PAIRS_PER_CURVE) + 1)
    for low, high in (
        [(at, last) for at in range(last)] if across else combinations_with_replacement(range(last + 1), 2)
    ):
        null, name = Null(), " and ".join(dict.fromkeys((tables[low].name, tables[high].name)))
        if parameters.null == "bulk":
            null = fit_null(correlations, rows[low], None if low == high else rows[high], context)
        effective = float(null.effective(correlations.samples))
        if null.excess:
            context.note(
                f"The bulk of the pairs of {name} correlate as {effective:.1f} independent samples would, not "
                f"{correlations.samples:,}, and the Bayes factors count that many (--null textbook counts all)."
            )
        elif parameters.null == "bulk" and null.pairs < FEWEST_PAIRS:
            context.note(f"Too few pairs in {name} to fit the null, so the samples are taken as independent.")
        nulls[low, high] = null, Curve(null.effective(correlations.samples - lacking), parameters.kappa)
        spread = None if np.isnan(null.spread) else null.spread
        fitted.append(
            {"tables": name, "samples": correlations.samples, "effective_samples": effective, "spread": spread}
        )
    return Weigher(correlations, layer, nulls, skew), pa.Table.from_pylist(fitted)
