"""What `delta-dose` is given: its options, the columns of its table, and those that divide the matrices."""

import re
from typing import Any, Literal

import numpy as np
from pydantic import Field

from edgewise.plugin import Context, EdgewiseError, Parameters, Table, TableSource, some
from edgewise_delta.common import Words, distinct_rows, refuse_unknown, split_names

_REQUIRED = {
    "drug1": ("drug1", "drug_row", "drug_a"),
    "drug2": ("drug2", "drug_col", "drug_b"),
    "conc1": ("conc1", "conc_r", "conc_row", "dose_a"),
    "conc2": ("conc2", "conc_c", "conc_col", "dose_b"),
    "response": ("response", "inhibition", "viability"),
}
_OPTIONAL = {
    "block": ("block_id", "PairIndex", "block"),
    "cell_line": ("cell_line_name", "cell_line", "cell_name", "cell_line_id", "cell_type", "cell"),
    "drug3": ("drug3",),
    "conc3": ("conc3",),
    "unit1": ("conc_unit1", "conc_r_unit", "conc_unit"),
    "unit2": ("conc_unit2", "conc_c_unit", "conc_unit"),
    "unit3": ("conc_unit3", "conc_unit"),
}
Coded = tuple[np.ndarray, list[str]]
"""Each row's position among some labels, and those labels."""
_OTHER = "other:"
_REPEATS = (
    r"(?i)(.*[\W_])?(bio|tech)?(rep(licate|eat)?s?|plate|barcode|batch|run|date|exp(eriment)?)([\W_]?(id|no|num.*))?"
)
_PEOPLE = r"(?i).*(patient|donor|subject|sample|participant|individual|specimen).*"


class DoseParameters(Parameters):
    response: Literal["viability", "inhibition"]
    """What the response measures. The files do not say, and the wrong choice gives a wrong answer."""
    scale: Literal["percent", "fraction"] | None = None
    """The response's scale (default: percent, unless the values look like fractions, when it must be stated)."""
    measure: Literal["delta", "bliss", "hsa", "loewe", "zip"] = "delta"
    """The measure that is scored, tested and selected. The others stand beside it."""
    per: Literal["pair", "block", "cell"] = "pair"
    """What an edge is: the mean for a drug pair in a cell line, the mean for one matrix, or one pair of doses."""
    conditions: Words = None
    """Further columns whose values are kept apart, such as hours; or none (default: those that divide the matrices)."""
    untreated: Literal["measured", "one"] = "measured"
    """The untreated well's viability: as measured (1 where there is no such well), or exactly 1."""
    floor: float | None = Field(default=None, gt=0, lt=1)
    """Raise surviving fractions to at least this, so that wells with no survivor have a delta."""
    confidence: float = Field(default=0.95, ge=0.5, le=0.999999)
    """The level of the intervals."""
    brief: bool = False
    """Give only the chosen measure and its test, without the other measures or the table of cells."""


def read_doses(source: TableSource, parameters: DoseParameters) -> Table:
    found = {name: source.column(*spellings) for name, spellings in _REQUIRED.items()}
    found |= {name: at for name, spellings in _OPTIONAL.items() if (at := source.find(*spellings)) is not None}
    if source.find("conc4") is not None or ("drug3" in found) != ("conc3" in found):
        raise EdgewiseError(f"{source.origin}: give two or three drugs, each with its column of concentrations.")
    if (named := source.header[found["response"]].lower()) not in ("response", parameters.response):
        raise EdgewiseError(
            f"{source.origin} calls its response {named!r}, not {parameters.response}. Check --response."
        )
    kinds: dict[str, Any] = {name: "number" if name.startswith(("conc", "response")) else "text" for name in found}
    others = {_OTHER + name: at for at, name in enumerate(source.header) if name and at not in found.values()}
    return source.read({name: (at, kinds.get(name, "auto")) for name, at in (found | others).items()})


def conditions_of(
    table: Table, matrix: np.ndarray, pooled: np.ndarray, given: np.ndarray, asked: Words, context: Context
) -> Coded:
    """Each row's condition. `pooled` numbers the rows that would be averaged, and `given` marks each drug's rows."""
    others = [name.removeprefix(_OTHER) for name in table.data.column_names if name.startswith(_OTHER)]
    stated = split_names(asked, others)
    refuse_unknown([] if stated == ["none"] else stated, others, f"further column of {table.origin}")
    columns, averaged, drugs = {}, [], given.sum(axis=0)
    for name in others:
        codes, labels = coded(table, _OTHER + name)
        if name not in stated and not _varies(codes, pooled):
            continue
        part = distinct_rows(matrix, codes)[0]
        # A condition leaves whole matrices, where a well's position or a second reading leaves scraps of them.
        alone = np.sum([np.bincount(part, one & (drugs == 1)) > 0 for one in given], axis=0)
        whole = not _varies(codes, matrix) or (alone > 1)[part[drugs > 1]].all()
        if name in stated or (whole and not stated and not re.fullmatch(_REPEATS, name)):
            if not stated and re.fullmatch(_PEOPLE, name):
                raise EdgewiseError(
                    f"{table.origin}: matrices that differ in {name!r} would be averaged. Keep them apart with "
                    f"--conditions {name}, which puts its values in the edges, or pool them with --conditions none."
                )
            columns[name], pooled = (codes, labels), distinct_rows(pooled, codes)[0]
        else:
            averaged.append(name)
    if averaged:
        context.note(f"Averaged over rows that differ in {some(averaged, 10)}; --conditions keeps a column apart.")
    if not columns:
        return np.zeros(len(table), np.int8), [""]
    context.note(f"Kept apart by {some(columns, 10)}, in the column condition; --conditions none averages them.")
    condition, firsts = distinct_rows(*(codes for codes, _ in columns.values()))
    words = [", ".join(f"{name}={own[codes[row]]}" for name, (codes, own) in columns.items()) for row in firsts]
    return condition, words


def coded(table: Table, column: str) -> Coded:
    """A blank cell, and every cell of a column that is not there, has the last label, which is empty."""
    if column not in table:
        return np.zeros(len(table), np.int8), [""]
    codes, labels = table.codes(column, blank=True)
    return codes, [*labels, ""]


def _varies(codes: np.ndarray, groups: np.ndarray) -> bool:
    one = np.empty(groups.max() + 1, codes.dtype)
    one[groups] = codes
    return bool((one[groups] != codes).any())
