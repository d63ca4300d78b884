"""Experimental crosses in R/qtl's CSV layout: names, chromosomes, centimorgans, then one row for each animal.

The traits come first, and are blank in the second and third rows. Calls count the second parent's allele.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.data.genotypes import Genotypes
from edgewise.data.ids import check_distinct, check_no_total, is_heading_for
from edgewise.data.matrix import MISSING_CALL, Matrix
from edgewise.data.numbers import MISSING, not_a_number, parse_numbers
from edgewise.data.table import Table, Text
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.genotypes.variants import own_traits, variant_table
from edgewise.inputs.text.source import Columns, TableSource

_NOT_2, _NOT_0 = 3, 4
_KINDS = {"backcross": "a backcross", "intercross": "an F2 intercross", "inbred": "inbred lines made by selfing"}


def read_cross(source: TableSource) -> Matrix | None:
    filled = [bool(cell) for cell in source.head[1]] if len(source.head) > 3 else []
    traits = filled.count(False)
    if not 0 < traits < len(filled) or any(filled[:traits]):
        return None
    markers, chromosomes = source.header[traits:], source.head[1][traits:]
    check_distinct(markers, "marker", source.origin)
    own: Columns = {str(at): (at, "text") for at in range(traits)}
    table, text = source.read_matrix(own, range(traits, len(source.header)), numeric=False)
    mapped = not any(source.head[2][:traits])
    above = 1 + mapped
    animals = replace(table, data=table.data.slice(above), place=lambda row: table.place(row + above))
    is_x = np.array([name.upper().removeprefix("CHR") == "X" for name in chromosomes])
    calls, codes, parents = _calls(animals, markers, text[above:].compact())
    autosomal = calls if is_x.all() else calls[~is_x]
    present = {code for code in range(5) if (autosomal == code).any()}
    kind = "inbred" if present == {0, 2} else "backcross" if present in ({0, 1}, {1, 2}) else "intercross"
    partial = {name: np.argwhere(calls == code).tolist() for name, code in (("not_2", _NOT_2), ("not_0", _NOT_0))}
    calls[calls > 2] = MISSING_CALL
    columns = {name: animals.text(str(at), blank=True) for at, name in enumerate(source.header[:traits])}
    # Without a column of ids, the animals get names that no other file can match by chance.
    ids = next((name for name in columns if is_heading_for(name, "id sample individual animal mouse")), None)
    samples = [f"row_{row + 1}" for row in range(len(animals))] if ids is None else columns.pop(ids)
    check_distinct(samples, "sample", source.origin)
    check_no_total(samples[-1], lambda: f"{source.origin}, {animals.place(len(samples) - 1)}")
    centimorgans = text.numbers[text.codes[1]] if mapped else pa.nulls(len(markers), pa.float64())
    if mapped and not np.isfinite(centimorgans).all():
        marker = markers[np.argmin(np.isfinite(centimorgans))]
        raise EdgewiseError(f"{source.origin}, third row, column {marker!r}: give the marker's place in centimorgans.")
    alleles = ([letter] * len(markers) for letter in parents[::-1])
    variants = variant_table(markers, chromosomes, np.zeros(len(markers)), *alleles)
    values = {name: _trait(animals, name, column, source.decimal_comma) for name, column in columns.items()}
    meanings = ", ".join(f"{label} = {count}" for label, count in codes.items() if count in present & {0, 1, 2})
    table.note_count(f"read as {_KINDS[kind]}, with", len(markers), "marker", f"({meanings})")
    table.facts = {"cross": kind, "partial_calls": partial, "traits": own_traits(values)}
    return Genotypes(table, calls, samples, variants.add_column(3, "centimorgans", pa.array(centimorgans)))


def _calls(animals: Table, markers: list[str], cells: Text) -> tuple[np.ndarray, dict[str, int], str]:
    """A row of calls for each marker, from cells with a row for each animal; and what `_codes` gives."""
    uses = dict(sorted(zip(cells.labels, np.bincount(cells.codes.ravel()), strict=True)))
    usual = [label for label, _ in Counter(uses).most_common() if label not in MISSING]
    # R/qtl numbers its genotypes 1 to 4. An F2's 4 is a dominant call, which is rare where 1 and 2 were told apart.
    ones, twos, fours = ((cells.labels == code)[cells.codes].sum(axis=0) for code in "124")
    by_labels = {"AC", "BC", "AD", "BD"} <= set(usual) or ({"1", "2"} <= set(usual) and set(usual) & {"6", "7", "8"})
    if by_labels or ((ones > 0) & (twos > 0) & (5 * fours > ones + twos)).any():
        raise EdgewiseError(
            f"{animals.origin} holds {some(sorted(usual), 8)}, the codes of a four-way cross, which has four alleles "
            "at a marker. Only a backcross, an F2 or inbred lines can be read. If it is an F2, write A, H and B, with "
            "D for 'not BB' and C for 'not AA'; or give a table with a 0/1 variable for each parent's side of a marker."
        )
    codes, parents = _codes(usual)
    unknown = [label for label in usual if label not in codes]
    if unknown or not usual:
        animal, marker = np.argwhere((cells.labels == unknown[-1])[cells.codes])[0] if unknown else (0, 0)
        problem = f"{unknown[-1] if unknown else ''!r} is no genotype of this cross, which holds {some(usual, 8)}"
        raise animals.error(animal, markers[marker], f"{problem}. Use A, H, B or AA, AB, BB, and - for no call.")
    return np.array([codes.get(label, MISSING_CALL) for label in cells.labels], np.int8)[cells.codes.T], codes, parents


def _codes(labels: list[str]) -> tuple[dict[str, int], str]:
    """What the labels, commonest first, stand for, and the letters of the two parents."""
    mixed = [label for label in labels if len(label) == 2 and label[0] != label[1]]
    doubled = sorted(label[0] for label in labels if len(label) == 2 and label[0] == label[1])
    if labels and len(labels[0]) == 2 and (mixed or len(doubled) > 1):
        a, b = list(mixed[0]) if mixed else doubled[:2]
        return {a + a: 0, a + b: 1, b + a: 1, b + b: 2, f"not {b}{b}": _NOT_2, f"not {a}{a}": _NOT_0}, a + b
    if labels and labels[0].isdecimal():
        return {"0": 0, "1": 1, "2": 2} if "0" in labels else {"1": 0, "2": 1, "3": 2, "4": _NOT_2, "5": _NOT_0}, "AB"
    parents = sorted([label for label in labels if len(label) == 1 and label != "H"][:2])
    if parents and not set(parents) <= {"A", "B"} and not {"A", "B"} <= set(labels):
        a, b = (*parents, "?")[:2]
        return {a: 0, "H": 1, b: 2}, a + b
    return {"A": 0, "H": 1, "B": 2, "D": _NOT_2, "C": _NOT_0}, "AB"


def _trait(animals: Table, name: str, cells: list[str], decimal_comma: bool) -> list[Any]:
    values, unreadable = parse_numbers(cells, decimal_comma)
    if unreadable.sum() > np.isfinite(values).sum():
        return ["" if cell in MISSING else cell for cell in cells]
    if wrong := np.flatnonzero(unreadable | np.isinf(values)).tolist():
        raise animals.error(wrong[0], name, not_a_number(cells[wrong[0]]))
    return values.tolist()
