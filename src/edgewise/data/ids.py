"""Ids are text. Here they are tidied, checked and matched."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.arrow import Column, in_one_piece
from edgewise.data.numbers import matches
from edgewise.errors import EdgewiseError, some

_MONTH = "(jan|feb|mar|mrz|apr|may|mai|jun|jul|aug|sep|sept|oct|okt|nov|dec|dez)"
_DATE = (
    rf"(?i)^(\d{{1,2}}[-./ ]+{_MONTH}([-./ ]\d{{2,4}})?|{_MONTH}-\d\d"
    r"|\d{4}-\d\d-\d\d([ T]00:00:00)?|\d{1,2}[/.]\d{1,2}[/.]\d{4})$"
)
_VERSIONED = re.compile(r"^(ENS[A-Z]*\d+|[NX][MRP]_\d+)\.\d+(_\d+(?=$|_PAR))?")
_SAMPLE_ID = re.compile(
    r"(TCGA|GTEX|TARGET)[-.].+|(GSM|[SED]R[RSX]|SAMN)\d{5,}|(HG|NA)\d{5}|.+\.[bs]am|[ACGT]{12,}([-._]\d+)?"
    r"|(?i:sample|patient|subject|donor|individual|participant|control|ctrl|treated|case|tumou?r|.*[-_.]rep)[-_. ]?\d+"
    r"|(?i:sample|patient|subject|donor)[-_. ]?\d+[-_. ].+"
)
_HEADING_ENDS = "s|ids?|names?|symbol|geneid|no|number|(bar)?code|accession"

SPREAD = re.compile(r"SD|SEM|std|(?i:st(d|andard)?[._ ]*(dev|deviation|err|error))")
"""Names of a measure of spread. The case counts, since sd is a gene of the fly."""
PERSON_WORDS = "sample subject individual iid patient donor barcode participant person specimen caseid eid"
SAMPLE_WORDS = f"{PERSON_WORDS} animal mouse cell condition"
VARIABLE_WORDS = (
    "gene orf probe probeset feature transcript protein metabolite mirna symbol ensembl variant snp rsid rs marker "
    "variable covariate phenotype node idref tx entrez ensemblgene ensembltranscript entrezgene hugo hgnc"
)
GROUP_WORDS = "complex complexac group set geneset pathway term goterm module cluster family"
NODE_WORDS = f"{VARIABLE_WORDS} source target regulator tf bait prey query drug compound disease interactor uniprot"


def heading(text: str) -> str:
    """A column name as it is compared: letter case, spaces and punctuation do not count."""
    return re.sub(r"[\W_]+", "", text.casefold())


def is_heading_for(text: str, words: str) -> bool:
    """Whether a header cell is one of the words, or a form of one such as "Gene ID" or "samples"."""
    return re.fullmatch(f"({words.replace(' ', '|')})({_HEADING_ENDS})?", heading(text)) is not None


def look_like_samples(ids: Sequence[str]) -> bool:
    return 2 * sum(bool(_SAMPLE_ID.fullmatch(name)) for name in ids[:50]) > len(ids[:50])


def id_shape(name: str) -> str:
    """What ids of one kind have in common: "A0" for both HG00096 and NA12878."""
    return re.sub(r"\d+", "0", re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", name)))


def without_versions(ids: Iterable[str]) -> list[str]:
    """Ensembl and RefSeq ids without the .12 at their end. In a symbol such as AC000061.1 it is part of the name."""
    return [_VERSIONED.sub(r"\1", name) for name in ids]


def as_text(values: Iterable[object]) -> list[str]:
    return list(map(str, values)) if isinstance(values, range) else [cell_text(value).strip() for value in values]


def cell_text(value: object) -> str:
    """A Python value as it would stand in a text file."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() and abs(value) < 1e16 else str(value)
    return "" if value is None else str(value)


def encode(cells: Column) -> pa.DictionaryArray:
    """Text as codes into distinct trimmed labels, with null for blank."""
    if not pa.types.is_dictionary(cells.type):
        blanked = pc.if_else(pc.is_nan(cells), pa.NA, cells) if pa.types.is_floating(cells.type) else cells
        cells = blanked.dictionary_encode()
    cells = in_one_piece(cells)
    labels = pc.utf8_trim_whitespace(cells.dictionary.cast(pa.string()))
    labels = pc.replace_substring_regex(labels, r"^'([=@+-])", r"\1")  # the guard that our CSV puts before a formula
    labels = pc.if_else(pc.binary_length(labels).cast(pa.bool_()), labels, pa.NA).dictionary_encode()
    unchanged = len(labels.dictionary) == len(labels)
    codes = cells.indices.cast(pa.int32()) if unchanged else labels.indices.take(cells.indices)
    return pa.DictionaryArray.from_arrays(codes, labels.dictionary, ordered=cells.type.ordered, safe=False)


def positions(ids: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Where each id stands in `among`, or -1."""
    position = {name: index for index, name in enumerate(among)}
    return np.array([position.get(name, -1) for name in ids], np.intp)


def free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def check_distinct(ids: Sequence[str], kind: str, origin: str, cure: str = "") -> None:
    if len(set(ids)) < len(ids):
        repeated = [name for name, count in Counter(ids).items() if count > 1]
        places = [index + 1 for index, name in enumerate(ids) if name == repeated[0]]
        raise EdgewiseError(
            f"{origin}: duplicate {kind} ids: {some(repeated)} ({repeated[0]} is number {some(places)}). "
            + (cure or f"Give each {kind} its own id, or merge the repeats.")
        )


def check_no_dates(ids: Sequence[str], origin: str) -> None:
    """Refuse a few dates among other ids. Where most ids are dates, they are meant to be."""
    dates = np.flatnonzero(matches(list(ids), _DATE)).tolist()
    if 0 < len(dates) <= len(ids) / 2:
        raise EdgewiseError(
            f"{origin}: the ids {some(ids[index] for index in dates)} look like gene names (MARCH1, SEPT2) that a "
            "spreadsheet turned into dates. Restore the names, or pass --keep-dates to use them as they are."
        )


def check_no_total(last: str, place: Callable[[], str]) -> None:
    """Refuse a last row that sums up the others, given its id."""
    if heading(last) in ("total", "totals", "grandtotal", "sum", "mean", "average") or SPREAD.fullmatch(last):
        raise EdgewiseError(
            f"{place()}: {last!r} looks like a summary of the rows above it. Remove the row, or give it another id if "
            "it is a measurement."
        )
