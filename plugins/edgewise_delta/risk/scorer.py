"""The `delta` scorer."""

import math
from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any

import numpy as np

from edgewise import plugin
from edgewise.plugin import Block, Context, EdgewiseError, Inputs, Plan, Scorer, Scores, Summary, TableInput
from edgewise_delta.common import CITATION, Columns, first_that_applies
from edgewise_delta.risk.estimation.adjusted import Adjusted
from edgewise_delta.risk.estimation.analysis import Analysis, Test
from edgewise_delta.risk.estimation.cohort import OfCohort, OfRisks
from edgewise_delta.risk.estimation.odds import OfCaseControl
from edgewise_delta.risk.estimation.other_measures import by_cell, neutral_risks
from edgewise_delta.risk.estimation.relative import Relative
from edgewise_delta.risk.estimation.whole_table import global_tests
from edgewise_delta.risk.inputs.rows import read_counts, read_risks, read_subjects
from edgewise_delta.risk.inputs.study import Study, Tables, study_of
from edgewise_delta.risk.options import DeltaParameters
from edgewise_delta.risk.wording import COUNTED, NOTES, edges_of

_UNADJUSTED = {"risks": OfRisks, "cohort": OfCohort, "rates": OfCohort, "case-control": OfCaseControl}
_CELLS_IN_BLOCK = 1 << 21
_COUNTS = "Columns events and total, beside either factor_a, factor_b, level_a and level_b or a column for each factor."


class Delta(Scorer[DeltaParameters]):
    """Interactions between exposures: the delta measure with its test, beside RERI, AP and the synergy index.

    delta = ln q10 + ln q01 - ln q00 - ln q11, where q is the chance of escaping the outcome. It is 0 if two exposures
    act independently, and positive if together they do more. Give one of --cohort, --counts and --risks.
    """

    name = "delta"
    version = "3"
    citation = CITATION
    parameters = DeltaParameters
    inputs = (
        TableInput("cohort", "One row for each subject, of a cohort or a case-control study.", False, read_subjects),
        TableInput("counts", _COUNTS, False, read_counts),
        TableInput("risks", "Like --counts, with a column risk. Risks alone allow no test.", False, read_risks),
    )

    def prepare(self, inputs: Inputs, parameters: DeltaParameters, context: Context) -> Plan:
        if len(inputs) != 1:
            raise EdgewiseError("Give one of --cohort (a row for each subject), --counts and --risks.")
        table = inputs.table(next(iter(inputs)))
        study = study_of(table, parameters, context)
        tested = study.kind != "risks"
        if study.kind == "case-control":
            context.note(
                "A case-control study gives no risks and no delta. The score is RERI from odds ratios; if the outcome "
                "is rare it has delta's sign, and the p-value tests delta = 0."
            )
        if not tested:
            context.note("Risks without counts allow no test and no interval.")
        edges, tables = edges_of(study, table, parameters), {}
        if survey := study.survey:
            design = {"clusters": np.array([len(survey.stratum_of_cluster)]), "df": np.array([survey.df])}
            tables["survey"] = plugin.table_of(design)
        # The pairs of a cohort are listed only so that their levels can be: they are a scan, and selected as one.
        large = tested and "factors" in table.facts and len(study.pair) > plugin.KEEP_ALL_UP_TO
        selection = plugin.Selection(fdr=plugin.DEFAULT_FDR) if large else None
        analysis: Any = Relative if study.by_regression else Adjusted if study.adjustment else _UNADJUSTED[study.kind]
        state, block_rows = (analysis(study, parameters), tuple(edges.columns)), _block_rows(study, edges.columns)
        return Plan(state, study.pairs(), edges, tables, selection, block_rows)

    def score(self, state: tuple[Analysis, tuple[str, ...]], block: Block) -> Scores:
        (analysis, names), edges = state, np.arange(block.rows.start, block.rows.stop)
        found = _by_shape(analysis.study, edges, analysis.test)

        def describe(rows: np.ndarray) -> Columns:
            # With no rows to describe, one is described all the same, for the columns' types.
            chosen = edges[rows] if len(rows) else edges[:1]
            columns = analysis.study.level_columns(chosen)
            if not analysis.parameters.brief:
                columns |= _by_shape(analysis.study, chosen, partial(_describe, analysis, names))
            return {name: _finite(values[: len(rows)]) for name, values in columns.items()}

        later = plugin.found_together(names, describe)
        columns = {name: _finite(found[name]) if name in found else later[name] for name in names}
        tallies = {"thinned": np.count_nonzero(found.get("thinned", 0))}
        if (test := found.get("test")) is not None:
            found |= {"untested": test == Test.NONE, "bootstrap": test == Test.BOOTSTRAP}
            found["tail"] = (test == Test.SPARSE_TAIL) | (test == Test.SPARSE_WALD)
        note = first_that_applies(NOTES, found)
        return Scores(_finite(found["score"]), found.get("log_p"), None, columns, note, tallies=tallies)

    def summarise(self, state: Any, tallies: Mapping[str, Any]) -> Summary:
        pairs = plugin.counted(thinned := int(tallies.get("thinned", 0)), "pair")
        note = f"{pairs} used only the strata that have all four cells; see the column strata."
        return Summary(notes=(note,) if thinned else ())


def _block_rows(study: Study, names: Container[str]) -> int:
    """Few enough that the progress bar moves while models are fitted or whole tables are redrawn."""
    fewest, most = (4, 64) if study.adjustment is not None else (16, 1024) if "global_df" in names else (64, 16_384)
    fitting = _CELLS_IN_BLOCK // (study.groups * int(study.widths.max()) ** 2)
    return max(1, min(max(math.ceil(len(study.pair) / 16), fewest), most, fitting))


def _by_shape(study: Study, edges: np.ndarray, function: Callable[[Tables], Columns]) -> Columns:
    columns: Columns = {}
    with np.errstate(all="ignore"):
        for at, tables in study.tables(edges):
            for name, values in function(tables).items():
                columns.setdefault(name, np.empty(len(edges), values.dtype))[at] = values
    return columns


def _describe(analysis: Analysis, names: Container[str], tables: Tables) -> Columns:
    kind, (events, sizes), columns = analysis.kind, tables.totals, analysis.describe(tables)
    if kind != "risks":
        sizes = sizes * analysis.parameters.per if kind == "rates" else sizes.astype(np.int64)
        counted = COUNTED.get(kind, ("events", "total"))
        columns |= by_cell(counted[0], events.astype(np.int64)) | by_cell(counted[1], sizes)
    if "neutral_00" in names:
        columns |= by_cell("neutral", tables.corners(neutral_risks(tables.events, tables.sizes))[:, 0])
    if "global_df" in names:
        columns |= global_tests(analysis, analysis.whole(tables))
    return columns


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(values), np.nan, values) if values.dtype.kind == "f" else values
