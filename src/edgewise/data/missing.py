"""Codes for a missing value, such as -9 and NONE: one rule for every input.

A code is missing where it cannot be a value, and a value where it is one among others like it. In between, the user is
asked, and `--missing` answers.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.arrow import Column, from_numpy
from edgewise.data.dataset import Provenance
from edgewise.data.ids import encode
from edgewise.data.numbers import is_numeric, parse_numbers
from edgewise.data.table import Text
from edgewise.errors import EdgewiseError, counted, some

_LOW_CODES = (-9.0, -99.0, -999.0, -9999.0, -99999.0, -666.0, -99.9, -99.99, -999.9, -999.99)
_HIGH_CODES = (9.0, 99.0, 999.0, 9999.0, 99999.0)
_NUMBER = re.compile(r"[+-]?\d+\.?\d*")
_GENOTYPE = re.compile(r"[ACGTDI][/|]?[ACGTDI]")


@dataclass
class MissingCodes:
    """Finds the codes of one input, and counts them for its notes."""

    about: Provenance
    role: str = ""
    stated: Sequence[str] = ()
    """The items of --missing: CODE or NAME=CODE, with ^ before a code that is a value."""
    plink: bool = False
    """Whether the input is one of PLINK's tables, whose format defines -9 and NONE."""
    only: Sequence[str] | None = None
    """The columns of a table to look at, if not all."""
    found: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def may_be_between(self, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
        """Which columns are worth a look, given their ranges."""
        return (lowest <= max(_LOW_CODES)) | np.isin(highest, _HIGH_CODES) | bool(self.stated)

    def in_numbers(self, values: np.ndarray, column: str = "") -> np.ndarray:
        """The numbers that mean missing in a column, or without `column` in a whole matrix."""
        stated = {float(code): missing for code, missing in self.stated_for(column).items() if _NUMBER.fullmatch(code)}
        lowest, highest = (extreme.reduce(values, axis=None, initial=np.nan) for extreme in (np.fmin, np.fmax))
        suspects = [code for code in _LOW_CODES if code >= lowest]
        suspects += [code for code in _HIGH_CODES[0 if column else 2 :] if code == highest]
        counts = {code: count for code in (*stated, *suspects) if (count := int(np.count_nonzero(values == code)))}
        others = values[~np.isnan(values) & ~np.isin(values, np.array([*counts], values.dtype))] if counts else values
        codes = []
        for code, count in counts.items():
            if stated[code] if code in stated else self._number_is_missing(code, count, others, column):
                self.found[f"{code:g}"][column] += count
                codes.append(code)
        return np.array(codes, values.dtype)

    def in_text(self, text: Text, column: str = "", *, numbers: bool = True) -> np.ndarray:
        """Which labels mean missing. With `numbers`, those that spell a number are judged too."""
        stated, words = self.stated_for(column), text.labels[text.words].tolist()
        missing = np.zeros(len(text.labels), bool)
        for word in sorted({*stated, "NONE", "NN", "--"}.intersection(words)):
            if stated[word] if word in stated else self._word_is_missing(word, words, column):
                missing |= text.labels == word
                self.found[word][column] += int((text.labels == word)[text.codes].sum())
        if numbers and (stated or np.isin(text.numbers, (*_LOW_CODES, *_HIGH_CODES)).any()):
            missing |= np.isin(text.numbers, self.in_numbers(text.numbers[text.codes], column))
        return missing

    def blanked(self, cells: Column, column: str) -> Column:
        """A column of a table with null in place of its codes."""
        if self.only is not None and column not in self.only:
            return cells
        if is_numeric(cells.type):
            codes = self.in_numbers(values := parse_numbers(cells)[0], column)
            return pc.if_else(from_numpy(np.isin(values, codes)), pa.NA, cells) if len(codes) else cells
        cells = encode(cells)
        labels = pc.if_else(from_numpy(self.in_text(Text.of(cells), column)[:-1]), pa.NA, cells.dictionary)
        return encode(pa.DictionaryArray.from_arrays(cells.indices, labels, ordered=cells.type.ordered, safe=False))

    def notes(self) -> list[str]:
        notes = []
        for code, counts in self.found.items():
            cells = counted(counts.total(), "cell") + (f" of {some(counts)}" if any(counts) else "")
            cure = "" if self.stated else f" If it is a value, pass --missing '^{code}'."
            notes.append(f"{self.about.name}: read {code} as missing in {cells}.{cure}")
        return notes

    def stated_for(self, column: str) -> dict[str, bool]:
        """Whether each code that --missing names for this column, or for the whole input, means missing."""
        items = (item.rpartition("=") for item in self.stated)
        return {code.removeprefix("^"): code[:1] != "^" for name, _, code in items if name in ("", column, self.role)}

    def _number_is_missing(self, code: float, count: int, others: np.ndarray, column: str) -> bool:
        if code > 0:
            enough = (count > 1 or code > 99) and len(others) > max(count, 5)
            if enough and 0 < 3 * others.max() < code:
                raise self._question(f"{code:g}", column, "lies far above the other values")
            return False
        near = others[(others <= code / 2) & (others >= 2 * code)]
        if (self.plink and code == -9) or not (others <= code / 2).any():
            return True
        if count >= 3 * np.unique(near, return_counts=True)[1].max(initial=1):
            raise self._question(f"{code:g}", column, "is far commoner than the values near it")
        return False

    def _word_is_missing(self, word: str, words: list[str], column: str) -> bool:
        others = [other for other in words if other != word]
        if word == "NN" and others:  # MM, MN and NN are blood groups
            return all(map(_GENOTYPE.fullmatch, others))
        if word == "--":  # GDC's '-- less its apostrophe. Beside +- or ++ it is a genotype or a grade.
            return not any(other.strip("+-/") == "" for other in others)
        if word == "NONE" and self.plink:
            return True
        raise self._question(word, column, "is what some programs write for a missing value")

    def _question(self, code: str, column: str, reason: str) -> EdgewiseError:
        name = column if re.fullmatch(r"[\w.]+", column) else self.role
        missing, value = (",".join([f"{name}={mark}{code}".lstrip("="), *self.stated]) for mark in ("", "^"))
        return EdgewiseError(
            f"{self.about.origin}{f', column {column!r}' if column else ''}: {code} {reason}. Pass --missing "
            f"'{missing}' if it means missing, or --missing '{value}' if it is a value."
        )
