"""The `delta-dose` scorer."""

import numpy as np
import pyarrow as pa

from edgewise import plugin
from edgewise.plugin import Block, Context, Edges, Inputs, Listed, Note, Plan, Scorer, Scores, TableInput, counted
from edgewise_delta.common import CITATION, RELATIONSHIP, Columns, distinct_rows, first_that_applies, group_means
from edgewise_delta.dose.curves import FEWEST_DOSES
from edgewise_delta.dose.errors import detection_limit, student_test, variance_of_delta
from edgewise_delta.dose.inputs import DoseParameters, read_doses
from edgewise_delta.dose.measures import COLUMNS, MEANINGS, NAMES, Measures
from edgewise_delta.dose.wells import Wells, wells_of

_NOTES = {
    "missing": Note("no delta, since the response to a single drug or to the combination is missing"),
    "dead": Note("no delta, since a well has no survivor (see --floor)"),
    "some dead": Note("the mean leaves out cells with no survivor (see --floor), and these may be the strongest"),
    "some missing": Note("the mean leaves out cells with a missing response"),
    "floored": Note("a viability was raised to the floor"),
    "untested": Note("no test, since it has too few replicates"),
    "above 1": Note("a single drug or the combination has a viability above 1"),
}
_MEANINGS = {
    "low": "the score's lower limit",
    "high": "the score's upper limit",
    "cell_line": "where it was measured",
    "condition": "the further columns that divide the matrices",
    "block": "the matrix",
    "dose_a": "the source's dose",
    "dose_b": "the target's dose",
    "unit_a": "the unit of dose_a",
    "unit_b": "the unit of dose_b",
    **MEANINGS,
    "se": "the standard error of delta, from each well's own replicates",
    "pooled_se": "the standard error of the score in its test, which borrows from the other wells",
    "df": "the degrees of freedom of the test",
    "viability": "the surviving fraction under both drugs",
    "expected": "the surviving fraction if the drugs acted independently",
    "viability_a": "the surviving fraction under the source alone",
    "viability_b": "the surviving fraction under the target alone",
    "cells": "the pairs of doses behind the mean score",
    "blocks": "the matrices that they come from",
}
_KEYS = {"pair": ("cell_line", "condition"), "block": ("cell_line", "condition", "block")}
_KEYS["cell"] = (*_KEYS["block"], "dose_a", "dose_b")
_CLEAR, _ZERO = 0.01, 0.001  # an excess beyond the first has a sign, which one within the second does not share


class DeltaDose(Scorer[DoseParameters]):
    """Drug synergy from dose matrices: delta, beside Bliss, HSA, Loewe and ZIP.

    delta = ln(v_a v_b / (v_0 v_ab)) for surviving fractions v. Positive is synergy. By default an edge is the mean
    over the combination cells of one drug pair in one cell line, and the side table `cells` has each cell. Replicates
    give an interval and a test.
    """

    name = "delta-dose"
    version = "2"
    citation = CITATION
    parameters = DoseParameters
    inputs = (TableInput("doses", "Dose matrices in either SynergyFinder layout.", layout=read_doses),)

    @np.errstate(all="ignore")
    def prepare(self, inputs: Inputs, parameters: DoseParameters, context: Context) -> Plan:
        wells = wells_of(inputs.table("doses"), parameters, context)
        measures, column = Measures(wells, wells.viability[:, None], context), COLUMNS[parameters.measure]
        (cells, marks), per_cell = _cells(measures, parameters), parameters.per == "cell"
        named = {name: codes for name, codes in wells.matrices.items() if codes.any()}
        tables = {} if per_cell or parameters.brief else {"cells": _side_table(wells, named, cells, marks)}
        if per_cell:
            rows, edge, matrix = dict(cells), np.arange(len(wells.cells)), wells.cell_matrix
        else:
            alike = distinct_rows(*(wells.matrices[name] for name in ("drug_a", "drug_b", *_KEYS[parameters.per])))[0]
            own, firsts = distinct_rows(alike[combined := np.flatnonzero(wells.combined)])
            edge, matrix = own[np.cumsum(wells.combined) - 1][wells.cell_matrix], combined[firsts]
            if parameters.floor is None and "delta" in cells and (limit := detection_limit(wells, edge)):
                context.note(f"Viabilities under {limit:.2g} are near the noise, so mean deltas take them linearly.")
                measures.limit, marks["dead"] = limit, marks["dead"] & np.isnan(measures.none[:, 0])
                cells["delta"] = measures.delta()[:, 0]
            rows, marks = _means(measures, cells, marks, edge, column)
            rows["blocks"] = np.bincount(own)
        rows["score"] = rows.pop(column) if column == "delta" else rows[column]
        if test := student_test(measures, parameters.measure, cells[column], edge, rows, parameters.confidence):
            marks["untested"] = np.isnan(test["df"]) & ~np.isnan(rows["score"])
        else:
            context.note("There is no test, since there are too few replicates.")
        _compare(rows, parameters, context)
        rows |= test | {"note": first_that_applies(_NOTES, marks)}

        labels = {}
        for name in named.keys() & {*_KEYS[parameters.per], *(("unit_a", "unit_b") if per_cell else ())}:
            rows[name], labels[name] = _labelled(wells, named[name][matrix])
        ends, drugs = _labelled(wells, np.column_stack([named["drug_a"], named["drug_b"]])[matrix].ravel())
        score = "delta" if column == "delta" else f"{NAMES[parameters.measure]} excess"
        edges = Edges(
            RELATIONSHIP,
            directed=False,
            score=score if per_cell else f"mean {score} over the doses",
            columns={name: meaning for name, meaning in _MEANINGS.items() if name in rows},
            labels=dict(sorted(labels.items())),
            keys=tuple(name for name in _KEYS[parameters.per] if name in rows),
            magnitude=True,
            correction="bh" if test else None,
            notes=tuple(_NOTES.values()),
            question="Which two drugs together kill more cells, or fewer, than their effects alone predict?",
            signs=("antagonism", "synergy"),
            method=_method(parameters, bool(test)),
        )
        return Plan(rows, Listed(list(drugs), ends[::2], ends[1::2]), edges, tables)

    def score(self, state: Columns, block: Block) -> Scores:
        columns = {name: values[block.rows] for name, values in state.items()}
        return Scores(columns.pop("score"), columns.pop("log_p", None), note=columns.pop("note"), columns=columns)


def _cells(measures: Measures, parameters: DoseParameters) -> tuple[Columns, Columns]:
    """The columns of each pair of doses above 0, and the marks of its notes."""
    wells, a, b, ab = measures.wells, measures.a[:, 0], measures.b[:, 0], measures.ab[:, 0]
    cells = {"dose_a": wells.dose_a[wells.cells], "dose_b": wells.dose_b[wells.cells]}
    for name in [parameters.measure] if parameters.brief else NAMES:
        cells[COLUMNS[name]] = getattr(measures, name)()[:, 0]
    if not parameters.brief:
        cells["se"] = np.sqrt((wells.own_variance / wells.living**2).take(wells.corners).sum(axis=0))
        cells |= {"viability": ab, "expected": measures.expected[:, 0], "viability_a": a, "viability_b": b}
    of_wells = {"missing": np.isnan(wells.viability), "dead": np.isnan(wells.living), "floored": wells.floored}
    marks = {name: marked.take(wells.corners).any(axis=0) for name, marked in of_wells.items()}
    return cells, marks | {"above 1": (a > 1) | (b > 1) | (ab > 1)}


def _means(
    measures: Measures, cells: Columns, marks: Columns, edge: np.ndarray, column: str
) -> tuple[Columns, Columns]:
    """Each edge's means over the cells that have a value, and the marks of its notes."""
    wells, count = measures.wells, edge.max() + 1
    rows = {name: group_means(edge, cells[name], count)[0] for name in MEANINGS if name in cells}
    rows["cells"] = np.bincount(edge[~np.isnan(cells[column])], minlength=count)
    if "se" in cells:
        rows["se"] = np.full(count, np.nan)
        if wells.replicated:
            rows["se"] = np.sqrt(variance_of_delta(measures, wells.own_variance, edge, ~np.isnan(cells["delta"])))
    kinds = 1 + len(marks)
    noted = np.bincount(edge * kinds + first_that_applies(marks, marks), minlength=kinds * count)
    plain, missing, dead, floored, above = noted.reshape(-1, kinds).T > 0
    empty = ~(plain | floored | above)
    marks = {"missing": empty & ~dead, "dead": empty, "some dead": dead, "some missing": missing}
    return rows, marks | {"floored": floored, "above 1": above}


def _labelled(wells: Wells, words: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    codes, firsts = distinct_rows(words)
    return codes, tuple(wells.words[word] for word in words[firsts].tolist())


def _side_table(wells: Wells, named: Columns, cells: Columns, marks: Columns) -> pa.Table:
    words = plugin.table_of({"": [*wells.words, *(note.text for note in _NOTES.values())]})[0]
    note = np.r_[np.nan, len(wells.words) : len(words)][first_that_applies(_NOTES, marks)]
    codes = plugin.table_of({name: own[wells.cell_matrix] for name, own in named.items()} | {"note": note})
    spelt = {name: words.take(codes[name].cast("int32")) for name in codes.column_names}
    return plugin.table_of({name: spelt[name] for name in named} | cells | {"note": spelt["note"]})


def _compare(rows: Columns, parameters: DoseParameters, context: Context) -> None:
    """Say where a measure is missing, and where the measures disagree about synergy."""
    if lacking := int(np.isnan(rows.get("loewe_excess", rows.get("zip_excess", 0))).sum()):
        context.note(f"No Loewe or ZIP for {counted(lacking, 'edge')}: each drug needs {FEWEST_DOSES} doses alone.")
    if parameters.brief:
        return
    chosen = parameters.measure
    excess = rows["bliss_excess" if chosen == "delta" else "score"]
    sign = np.where(np.abs(excess) > _CLEAR, np.sign(rows["score"]), np.nan)
    against = {NAMES[name]: sign * rows[COLUMNS[name]] < _ZERO for name in NAMES if name != chosen}
    if disputed := int(np.any(list(against.values()), axis=0).sum()):
        counts = ", ".join(f"{name} for {marks.sum():,}" for name, marks in against.items() if marks.any())
        context.note(
            f"The measures disagree in sign for {disputed:,} of {counted(len(sign), 'edge')}, where another is 0 or "
            f"opposite to {NAMES[chosen]}: {counts}. Loewe suits two drugs with one target, and Bliss and delta suit "
            "drugs that act apart."
        )


def _method(parameters: DoseParameters, tested: bool) -> str:
    text = f"Each pair of doses was scored by {MEANINGS[COLUMNS[parameters.measure]]}"
    text += "." if parameters.per == "cell" else ", and the scores were averaged over the doses."
    if parameters.measure in ("loewe", "zip") or not parameters.brief:
        text += " Loewe and ZIP used Hill curves fitted by least squares, starting from the untreated viability."
    if tested:
        text += " Replicates gave a two-sided t-test, with variances pooled across wells and matrices."
    return text
