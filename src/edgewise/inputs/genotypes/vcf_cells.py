"""The kernels that read the samples' cells of a VCF.

Each takes a whole line, since Numba counts the references to an array at every call, which costs more than a cell.
"""

import numpy as np

from edgewise.data.genotype_rows import DOSAGE_SCALE, MISSING_DOSAGE
from edgewise.kernels import kernel

FINE, TOO_FEW, TOO_MANY, NO_CALL, POLYPLOID, NO_DOSAGE = range(6)

_NEWLINE, _SPACE, _PLUS, _COMMA, _MINUS, _DOT, _SLASH, _ZERO, _NINE, _COLON, _E, _BAR = b"\n +,-./09:e|"
_ONE = np.uint64(1)  # Unsigned positions spare the test for a negative index.


@kernel
def read_cells(text: np.ndarray, rows: np.ndarray, unit: int, out: np.ndarray) -> tuple[int, int, int]:
    """Fill `out` with the copies of an allele, `unit` for each. Return the row, sample and problem of a bad cell.

    Each of `rows` is: where its cells start, the field's place in FORMAT, whether it is DS, the allele, the last one,
    and whether the cells start with GT.
    """
    starts, lone = np.empty(out.shape[1], np.uint64), np.zeros(out.shape[1], np.uint8)
    for row in range(len(rows)):
        allele, last = rows[row, 3], rows[row, 4]
        sample, problem = 0, _find_fields(text, np.uint64(rows[row, 0]), rows[row, 1], starts, lone)
        if not problem and rows[row, 2]:
            # Some programs write a lone dot for any missing call, so it is haploid only beside calls that are.
            haploid = 1 if rows[row, 5] and lone.max() > _DOT else 0
            sample, problem = _read_dosages(text, starts, allele, last, lone, haploid, out[row])
        elif not problem:
            sample, problem = _read_calls(text, starts, allele, last, unit, out[row])
        if problem:
            return row, sample, problem
    return 0, 0, FINE


@kernel
def _find_fields(text: np.ndarray, at: np.uint64, field: int, starts: np.ndarray, lone: np.ndarray) -> int:
    """Where the field starts in each cell, or 0: a cell may drop its last fields. `lone` marks calls of one allele."""
    for sample in range(len(starts)):
        if text[at - _ONE] == _NEWLINE:
            return TOO_FEW
        colons = 0
        if field and text[at] > _NEWLINE:
            after = at + _ONE + np.uint64(_ZERO <= text[at + _ONE] <= _NINE)
            lone[sample] = text[at] if _ends_a_field(text[after]) else 0
        while colons < field and text[at] > _NEWLINE:
            colons, at = colons + (text[at] == _COLON), at + _ONE
        starts[sample] = at if colons == field else np.uint64(0)
        while text[at] > _NEWLINE:
            at += _ONE
        at += _ONE
    while text[at - _ONE] != _NEWLINE:
        if text[at] > _SPACE:
            return TOO_MANY
        at += _ONE
    return FINE


@kernel
def _read_calls(
    text: np.ndarray, starts: np.ndarray, allele: int, last: int, unit: int, out: np.ndarray
) -> tuple[int, int]:
    """A haploid call counts twice, and one with a missing allele is missing."""
    for sample in range(len(starts)):
        at, count, alleles, missing = starts[sample], 0, 0, not starts[sample]
        if at and (text[at] == _BAR or text[at] == _SLASH):  # VCF 4.4 may give the first allele's phase.
            at += _ONE
        while at:
            start, number = at, 0
            while _ZERO <= text[at] <= _NINE and number <= last:
                number, at = 10 * number + text[at] - _ZERO, at + _ONE
            if at == start and text[at] == _DOT:
                missing, at = True, at + _ONE
            count, alleles, after = count + (number == allele), alleles + 1, text[at]
            if at == start or number > last or not (after in (_BAR, _SLASH) or _ends_a_field(after)):
                return sample, NO_CALL
            if _ends_a_field(after):
                break
            at += _ONE
        if alleles > 2:
            return sample, POLYPLOID
        out[sample] = MISSING_DOSAGE if missing else count * (3 - alleles) * unit
    return 0, FINE


@kernel
def _read_dosages(
    text: np.ndarray, starts: np.ndarray, allele: int, last: int, lone: np.ndarray, haploid: int, out: np.ndarray
) -> tuple[int, int]:
    for sample in range(len(starts)):
        at, commas, out[sample] = starts[sample], 0, MISSING_DOSAGE
        if not at or (text[at] == _DOT and _ends_a_field(text[at + _ONE])):
            continue
        while commas < allele - 1 and not _ends_a_field(text[at]):
            commas, at = commas + (text[at] == _COMMA), at + _ONE
        if text[at] == _DOT and (text[at + _ONE] == _COMMA or _ends_a_field(text[at + _ONE])):
            continue
        scale = (-1.0 if text[at] == _MINUS else 1.0) * (1 + haploid * (lone[sample] > 0))
        at += np.uint64(scale < 0)
        start, value, place = at, 0.0, 0.1
        while _ZERO <= text[at] <= _NINE:
            value, at = 10 * value + (text[at] - _ZERO), at + _ONE
        at += np.uint64(text[at] == _DOT)
        while _ZERO <= text[at] <= _NINE:
            value, place, at = value + (text[at] - _ZERO) * place, place * 0.1, at + _ONE
        if at > start and text[at] | 32 == _E:  # in either case
            base, exponent = 0.1 if text[at + _ONE] == _MINUS else 10.0, 0.0
            at += _ONE + np.uint64(text[at + _ONE] in (_MINUS, _PLUS))
            while _ZERO <= text[at] <= _NINE:
                exponent, at = 10 * exponent + (text[at] - _ZERO), at + _ONE
            value *= base**exponent
        ended = text[at] == _COMMA if allele < last else _ends_a_field(text[at])
        if not ended or at == start or text[at - _ONE] < _DOT or not -0.01 < scale * value < 2.01:
            return sample, NO_DOSAGE
        out[sample] = int(min(max(scale * value, 0.0), 2.0) * DOSAGE_SCALE + 0.5)
    return 0, FINE


@kernel(inline=True)
def _ends_a_field(byte: int) -> bool:
    return byte <= _SPACE or byte == _COLON
