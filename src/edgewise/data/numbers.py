"""Cells of text to numbers, as people write them."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.arrow import Column, from_numpy, from_text, in_one_piece, to_floats, to_numpy

MISSING = ["", "NA", "na", "Na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "<NA>", ".", "-", "./."]
MISSING += ["[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Unknown]"]  # TCGA's clinical tables

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_WITH_COMMA = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}[,.]\d{3}$"


def matches(cells: Column | list[str], pattern: str) -> np.ndarray:
    return to_numpy(pc.match_substring_regex(from_text(cells) if isinstance(cells, list) else cells, pattern))


def shows_decimal_comma(cells: Column | list[str]) -> bool:
    """Whether some cell's comma cannot be a thousands separator."""
    return bool((matches(cells, _WITH_COMMA) & ~matches(cells, _GROUPED)).any())


def parse_numbers(cells: Column | list[str], decimal_comma: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The numbers (NaN where missing or unreadable), and which cells were unreadable."""
    cells = from_text(cells) if isinstance(cells, list) else cells
    if pa.types.is_dictionary(cells.type):
        cells = in_one_piece(cells)
        values, unreadable = parse_numbers(cells.dictionary, decimal_comma)
        codes = to_numpy(cells.indices, -1)
        return np.append(values, np.nan)[codes], np.append(unreadable, False)[codes]
    unreadable = np.zeros(len(cells), bool)
    if not is_numeric(cells.type):
        cells = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
        cells = pc.if_else(pc.is_in(cells, from_text(MISSING)), pa.NA, cells)
        with suppress(pa.ArrowInvalid):
            if not decimal_comma:
                return to_numpy(cells.cast(pa.float64())), unreadable
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        if decimal_comma or shows_decimal_comma(cells):
            if matches(cells, _WITH_COMMA).any():
                # Beside decimal commas, 1.234 may mean a thousand and more.
                unreadable = matches(cells, _GROUPED) & matches(cells, r"\.")
            cells = pc.replace_substring(cells, ",", ".")
        unreadable |= ~matches(cells, _NUMBER) & to_numpy(cells.is_valid())
        cells = pc.if_else(from_numpy(unreadable), pa.NA, cells)
    return to_floats(cells), unreadable


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def too_long_for_a_float(cells: Column) -> bool:
    return pa.types.is_integer(cells.type) and any(abs(end or 0) > 2**53 for end in pc.min_max(cells).as_py().values())


def not_a_number(cell: object) -> str:
    """The problem and its cure, for an unreadable cell."""
    text = str(cell).strip()
    if re.fullmatch(_GROUPED, text):
        return f"{text!r} could have a decimal mark or a thousands separator. Save the file without separators."
    if re.fullmatch(r"[+-]?\d{1,3}([,.'\s]\d{3})+([.,]\d+)?", text):
        return f"{text!r} has thousands separators. Save the file without them."
    return f"{text[:60]!r} is not a number. Correct it or, if it means missing, write NA or give it to --missing."
