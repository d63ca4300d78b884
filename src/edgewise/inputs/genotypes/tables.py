"""Genotypes in an ordinary table or a DataFrame: numbers, or letters such as AG, A/G, 0/1 and IUPAC's R.

Labels that are no genotypes stay, as groups of samples.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from edgewise.contract.reading import Reading
from edgewise.data.arrow import from_text
from edgewise.data.genotypes import Genotypes
from edgewise.data.matrix import Matrix
from edgewise.data.missing import MissingCodes
from edgewise.errors import EdgewiseError, counted, some

IUPAC = {base: base * 2 for base in "ACGT"} | dict(zip("RYSWKM", ("AG", "CT", "CG", "AT", "GT", "AC"), strict=True))
_BLANK = frozenset("N-.?0")
_MISSING_CODES = (-1, -9, 9, 99, -99, -999)


def as_genotypes(matrix: Matrix, reading: Reading) -> Matrix:
    """Blank the code for a missing call, the stated one or a usual one among 0 to 2. Then count the alleles."""
    numeric = np.array([variable not in matrix.levels for variable in matrix.variables])[:, None]
    values, code = matrix.values, reading.missing_genotype
    outside = values[((values < 0) | (values > 2)) & numeric]
    if code is None and len(outside) and outside.min() == outside.max():
        # With no 2 in the table, -1 may be the first of the codes -1, 0, 1.
        if (odd := float(outside[0])) in _MISSING_CODES and (odd != -1 or (values > 1).any()):
            code = odd
        else:
            matrix.note(f"{odd:g} is read as a genotype; if it means missing, pass --missing-genotype {odd:g}")
    if code is not None:
        values[missing := (values == code) & numeric] = np.nan
        matrix.note(f"read {code:g} as a missing genotype in {counted(int(missing.sum()), 'call')}")
    codes = MissingCodes(matrix, "genotypes", reading.listed("missing"))
    if len(found := codes.in_numbers(values)):
        values[np.isin(values, found) & numeric] = np.nan
        matrix.notes += codes.notes()
    return as_counts(matrix)


def as_counts(matrix: Matrix) -> Matrix:
    """Count the alleles. If only hard calls result, they are held at two bits."""
    values = matrix.values
    if not matrix.levels and np.fmin.reduce(values, axis=None) == -1 and np.fmax.reduce(values, axis=None) <= 1:
        matrix.note("read the genotypes -1, 0, 1 as 0, 1, 2")
        values += 1
    if matrix.levels:
        _count_alleles(matrix)
    if matrix.levels or not ((values == 0) | (values == 1) | (values == 2) | np.isnan(values)).all():
        return matrix
    ids, about = from_text(matrix.variables), matrix.annotations
    variants = pa.table({"id": ids}) if about is None else about.add_column(0, "id", ids)
    return Genotypes(matrix, values, matrix.samples, variants)


def _count_alleles(matrix: Matrix) -> None:
    letters, known = _parents(label for labels in matrix.levels.values() for label in labels)
    spelt = cache(lambda labels: spelling(labels, letters, known))
    alleles, markers, blanked = np.full((len(matrix.variables), 2), "", object), 0, 0
    for row, marker in zip(matrix.positions(list(matrix.levels)), list(matrix.levels), strict=True):
        if (found := spelt(labels := tuple(matrix.levels[marker]))) is None:
            # One odd label among calls of bases would make groups of them all.
            calls = [label for label in labels if re.fullmatch(r"[ACGT][/|]?[ACGT]", label)]
            if len(calls) > 1 and any(call[0] == call[-1] for call in calls):
                strays = [label for label in labels if spelling([*calls, label], {}) is None] or list(labels)
                raise EdgewiseError(
                    f"{matrix.origin}, marker {marker}: {some(strays)} cannot be read beside the genotypes "
                    f"{some(calls)}. Correct it, or pass --missing {strays[0]!r} if it marks a missing call."
                )
            continue
        codes = np.nan_to_num(matrix.values[row], nan=-1).astype(np.intp)
        if len(found.alleles) <= 2:
            matrix.values[row], alleles[row], markers = found.counts[codes], [*found.alleles, "", ""][:2], markers + 1
            del matrix.levels[marker]
        else:
            groups = sorted(set(filter(None, found.genotypes)))
            matrix.levels[marker] = ["/".join(pair) for pair in groups]
            numbers = [groups.index(pair) if pair else np.nan for pair in found.genotypes]
            matrix.values[row] = np.append(numbers, np.nan)[codes]
        blanked += int((np.isnan(matrix.values[row]) & (codes >= 0)).sum())
    matrix.note_count("read", blanked, "call", "such as NN or -- as missing")
    if markers:
        allele = known[1] if known else "the allele that is later in the alphabet"
        matrix.note_count("read the letters of", markers, "marker", f"as copies of {allele}")
        about = {} if matrix.annotations is None else matrix.annotations.to_pydict()
        matrix.annotations = pa.table(about | {"counted_allele": alleles[:, 1], "other_allele": alleles[:, 0]})


class Spelling(NamedTuple):
    genotypes: list[tuple[str, ...] | None]
    """For each label, its two alleles in order, or None if it marks a missing call."""
    alleles: list[str]
    """The other allele, then the counted one."""
    counts: np.ndarray
    """For each label, and last for no label at all."""


def spelling(labels: Sequence[str], letters: Mapping[str, str], known: Sequence[str] = ()) -> Spelling | None:
    """What one marker's labels stand for, or None if they are no genotypes.

    `letters` gives the pair of alleles that a single letter means. `known` are alleles that the file states.
    """
    if len(set("".join(labels).upper()) - _BLANK - set("/|")) > 1:  # In AA, Aa and aa the case is the allele.
        labels = [label.upper() for label in labels]
    spelt = [letters.get(label, label * 2 if label in _BLANK else label) for label in labels]
    pairs = [tuple(sorted(re.split(r"[/|:_ ]", text) if len(text) > 2 else text)) for text in spelt]
    if any(len(pair) != 2 for pair in pairs):
        return None
    found, blank = {allele for pair in pairs for allele in pair}, _BLANK - set(known)
    if found <= {"0", "1", "."} or any(pair[0] == "0" < pair[1] and pair[1].isdecimal() for pair in pairs):
        blank -= {"0"}  # as in a VCF
    alleles = sorted(found - blank)
    genotypes = [None if blank & set(pair) else pair for pair in pairs]
    usual = set(alleles) <= set(known) or (any(genotypes) and re.fullmatch(r"[ACGTBID]+|\d+", "".join(alleles)))
    if not usual and not (len(alleles) <= 2 and any(pair and pair[0] == pair[1] for pair in genotypes)):
        return None
    alleles = list(known) if len(known) == 2 and set(alleles) <= set(known) else alleles
    counts = [pair.count("".join(alleles[1:2])) if pair else np.nan for pair in [*genotypes, None]]
    return Spelling(genotypes, alleles, np.array(counts))


def _parents(labels: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """For all the labels of a table: what single letters mean, and the parents' letters if it is of a cross."""
    labels = {label.upper() for label in labels}
    single = {label for label in labels if len(label) == 1 and label.isalpha()}
    double = {label for label in labels if len(label) == 2 and label.isalpha()}
    found = {"A", "B"} if single and single <= set("AHBNU") and single != {"A", "N"} else single - {"H", "U"}
    if len(found) == 2:
        a, b = sorted(found)
        return {"U": "..", a: a + a, "H": a + b, b: b + b}, [a, b]
    mixed = set("".join(label for label in double if label[0] != label[1]))
    are_bases = single <= {*IUPAC, "N"} and len(single & set("ACGT")) > 1
    return IUPAC if are_bases else {}, sorted(mixed) if len(mixed) == 2 == len(mixed.union(*double - {"NN"})) else []
