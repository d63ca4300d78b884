"""Causal inference: a source's eQTL as the instrument that gives its correlations a direction."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from edgewise.plugin import Block, Context, Grid, Inputs, Plan, Scorer, Scores, Summary, counted, found_together, some
from edgewise.plugin.expression import Cohort, Variables, spread_rows, stretches
from edgewise.plugin.genetics import USUAL_CIS_WINDOW
from edgewise_findr import study
from edgewise_findr.ancestry import given_ancestry
from edgewise_findr.causal.adjustment import AdjustedBlock, Adjustment
from edgewise_findr.causal.exclusions import OF_ANOTHER_CAUSE, Exclusions, Layout, mark_alike
from edgewise_findr.causal.hotspots import Hotspots
from edgewise_findr.causal.loci import Loci, linked_targets
from edgewise_findr.causal.mediators import Mediation
from edgewise_findr.causal.options import COMBINATIONS, INPUTS, TESTS, CausalParameters, describe_edges
from edgewise_findr.causal.sources import candidates_of, choose_instruments, cis_only, eqtls_of
from edgewise_findr.hidden_factors import HiddenFactors, loadings_on
from edgewise_findr.instruments import Instruments
from edgewise_findr.likelihood import LINKAGE, MEDIATION, explain
from edgewise_findr.pvalues import PValues, Weighting
from edgewise_findr.replicates import donors_by_expression
from edgewise_findr.rows import Rows, Study

LARGE_JOB = 1_200_000_000
"""Pairs times samples. Beyond this, --fdr multiplies in single precision, and repeats in double what may be kept."""

_USUAL_SHARE_KEPT = 0.004
_WEAK_F = 10
_SOURCES_SAMPLED = 15


@dataclass
class State(Study):
    quick: Variables
    """The targets, in single precision for a large job."""
    parameters: CausalParameters
    adjustment: Adjustment
    exclusions: Exclusions
    loci: Loci
    sources: pd.DataFrame
    weighting: Weighting | None = None
    hotspots: Hotspots = field(init=False)

    def rows(self, rows: slice | np.ndarray, total: bool = False) -> Rows:
        """As precise as it takes to count targets."""
        adjusted = AdjustedBlock(self.adjustment, rows, total)
        note, _ = self.exclusions.notes(rows, self.pairs.own_column[rows], self.parameters.max_r2)
        return Rows(self, rows, adjusted.frames, adjusted.project(self.quick), [LINKAGE], note)


class Causal(Scorer[CausalParameters]):
    """The probability that one gene regulates another, with its eQTL as the instrument.

    Every gene that has an eQTL is a source, and every gene is a target. The run also tells which loci drive how many
    genes, and the likely gene at each.
    """

    name = "causal"
    version = "2"
    citation = study.CITATION
    inputs = INPUTS
    parameters = CausalParameters

    def prepare(self, inputs: Inputs, parameters: CausalParameters, context: Context) -> Plan:
        genotypes, (_, tested) = inputs.matrix("genotypes"), COMBINATIONS[parameters.combination]
        qvalue = study.choose_qvalue(parameters, bool(tested), context)
        cohort = Cohort.of(inputs, parameters.normalise, context)
        layout = Layout(inputs, cohort.samples, parameters.cis_window, context)
        if parameters.adjusts_for_ancestry:
            cohort = given_ancestry(inputs, cohort, layout.markers, context)
            layout.markers = replace(layout.markers, samples=cohort.samples)
        window = max(layout.window, USUAL_CIS_WINDOW)
        eqtls = cis_only(eqtls_of(inputs, context), layout.genome, layout.markers, window, context)
        covariates, listed = cohort.covariates, np.unique(eqtls["row"])
        donors = donors_by_expression(inputs, cohort) if parameters.adjusts_for_ancestry else None
        instruments = Instruments(genotypes, listed, cohort.samples, parameters.instrument, context, donors)

        targets = cohort.variables(inputs.get("targets", inputs["expression"]), context)
        candidates = candidates_of(inputs, set(eqtls["gene"]), targets, cohort, context)
        large = len(candidates.ids) * targets.values.size > LARGE_JOB
        quick = _in_single_precision(targets, context) if large else targets
        factors = HiddenFactors.of(targets.ids, quick.values, covariates, parameters.hidden_factors, context)
        if large and factors.count:  # Single precision will do for the axes, but their loadings must be exact.
            factors = replace(factors, loadings=loadings_on(factors.axes, targets.values, context))
        sources = choose_instruments(candidates, eqtls, instruments, factors, context)
        study.note_few_targets(targets, "targets" not in inputs, context)

        pairs, variants = Grid(sources.ids, targets.ids), genotypes.names(sources.variants)
        adjustment = Adjustment(sources, quick, factors, len(listed), context)
        exclusions = Exclusions(layout, sources, targets.ids, eqtls, instruments)
        loci, described = Loci(sources, variants, quick, exclusions, context), layout.describe(sources)
        common = pairs, targets, covariates, parameters.method
        state = State(*common, quick, parameters, adjustment, exclusions, loci, described)
        far = layout.outside_window(sources.ids, sources.variants[loci.leads[loci.locus_of]])
        mediation = Mediation(loci, adjustment, targets, pairs.own_column, far)
        state.hotspots = Hotspots(mediation, lambda leads: linked_targets(state.rows(leads, True), leads), context)
        if qvalue == "weighted":
            # An ordinary source is measured, so that the weights stay equal when all sources are alike.
            weighting, sampled = Weighting.of(targets.ids), spread_rows(sources.ids, _SOURCES_SAMPLED)
            clear = weighting.clear(state.rows(sampled), tested).sum(axis=1)
            state.weighting = replace(weighting, usual=float(np.median(clear)) / 2)
        labels = {"instrument": tuple(variants), "locus": tuple(loci.names)}
        preparation = f"{targets.method} All tests were made{cohort.given}." if cohort.given else targets.method
        edges = describe_edges(parameters, qvalue, layout.window, factors.count, preparation, **labels)
        return Plan(state, pairs, edges, block_rows=study.block_rows(pairs))

    def score(self, state: State, block: Block) -> Scores:
        parameters, loci, own = state.parameters, state.loci, np.arange(block.rows.start, block.rows.stop)
        (formula, tested), adjusted = COMBINATIONS[parameters.combination], AdjustedBlock(state.adjustment, block.rows)
        targets = state.quick if block.rough and not parameters.tests else state.targets
        note, r2 = state.exclusions.notes(block.rows, state.pairs.own_column[block.rows], parameters.max_r2)
        for row in np.flatnonzero(state.hotspots.linked[block.rows].any(axis=1)).tolist():
            note[row, state.hotspots.of_another_cause(own[row]) & (note[row] == 0)] = OF_ANOTHER_CAUSE
        rows = Rows(state, block.rows, adjusted.frames, adjusted.project(targets), (LINKAGE, *tested), note)
        log_p, weights, exact = None, None, 0.0
        if tested:
            found = PValues(rows, tested, block.log_p_cutoff, state.weighting, parameters.composite)
            log_p, weights = found.log_p, found.weights
            if targets.values.dtype == np.float32:
                exact = _refine(found, adjusted, state.targets, block.log_p_cutoff)
        mark_alike(rows)
        # The linked targets of the loci that are no hotspots come with the block that holds their lead. A tally under
        # a name of the block's own reaches `summarise` as it is.
        leads = np.where(np.isin(own, loci.leads[~state.hotspots.analysed]), own, -1)
        tallies = {f"linked {block.rows.start}": linked_targets(rows, leads), "strength": np.zeros(len(loci.locus_of))}
        tallies["strength"][block.rows] = rows.frames.instrument_f()

        def score(*cells: np.ndarray) -> np.ndarray:
            return formula(lambda test: _probability(rows, test, *cells))

        columns: dict[str, Any] = {
            **found_together(("effect", "se"), partial(adjusted.effects, rows, targets.lengths)),
            "locus": loci.locus_of[block.rows, None],
            "correlation": rows.correlation,
            "instrument": own[:, None],
            "instrument_f": tallies["strength"][block.rows, None],
            "linkage_r2": partial(state.exclusions.r2_at, r2),
        }
        for test in TESTS if parameters.tests else ():
            columns |= found_together((f"p{test}", f"pvalue{test}", f"llr{test}"), partial(_of_test, rows, test))
        return Scores(score, log_p, weights, columns, rows.note, tallies=tallies, log_p_exact=exact)

    def summarise(self, state: State, tallies: Mapping[str, Any]) -> Summary:
        linked = np.concatenate([rows for name, rows in tallies.items() if name != "strength"])
        summary = state.hotspots.summary(linked, state.sources)
        weak = state.sources["source"][tallies["strength"] < _WEAK_F]
        note = f"{counted(len(weak), 'source')} with a weak instrument (F < {_WEAK_F}): {some(weak)}."
        return replace(summary, notes=(note, *summary.notes)) if len(weak) else summary

    def upgrade(self, run: Any, arguments: dict[str, Any]) -> dict[str, Any]:
        """The first version stored its fixed default for the window, which a cross must not take as stated."""
        stated = any(word.startswith("--cis-window") for word in run.record.command)
        return arguments if stated else {**arguments, "cis_window": None}


def _in_single_precision(targets: Variables, context: Context) -> Variables:
    single = np.empty(targets.values.shape, np.float32)
    context.map(lambda part: np.copyto(single[part], targets.values[part]), stretches(*single.shape))
    return replace(targets, values=single)


def _refine(found: PValues, adjusted: AdjustedBlock, targets: Variables, log_fdr: float) -> float:
    """Make the small p-values exact, and return the log p up to which they are.

    Benjamini-Hochberg stops at the rate times the share of pairs that are kept. If that share proves larger than is
    allowed for here, the engine has the block scored again.
    """

    def at_most(share: float) -> np.ndarray:
        """The margin is for the rounding."""
        return np.flatnonzero(found.log_p <= (log_fdr + math.log(share) + found.log_heaviest + 1e-3)[:, None])

    cells = at_most(share := _USUAL_SHARE_KEPT)
    if 3 * len(cells) > share * found.log_p.size:
        cells = at_most(share := min(5 * len(cells) / found.log_p.size, 0.99))
    sources, columns = np.divmod(cells, found.log_p.shape[1])
    wanted, position = np.unique(columns, return_inverse=True)
    shares = explain(found.tests, adjusted.frames, adjusted.project(targets.take(wanted), wanted))[0]
    found.log_p.put(cells, found.joined(sources, shares[:, sources, position]))
    return log_fdr + math.log(share)


def _probability(rows: Rows, test: int, *cells: np.ndarray) -> np.ndarray:
    """In the mediation test it is the null that speaks for an edge."""
    return 1 - rows.probability(test, *cells) if test == MEDIATION else rows.probability(test, *cells)


def _of_test(rows: Rows, test: int, sources: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
    shares, probability = rows.share(test, sources, targets), _probability(rows, test, sources, targets)
    pvalue = np.exp(rows.null(test)[sources].log_tail(shares))
    return {f"p{test}": probability, f"pvalue{test}": pvalue, f"llr{test}": -0.5 * np.log1p(-shares)}
