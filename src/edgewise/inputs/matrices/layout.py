"""Which columns of a table hold a matrix's ids, which describe its rows, and which hold its values."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgewise.contract.reading import Reading
from edgewise.contract.registry import plain_suffix
from edgewise.data.ids import SAMPLE_WORDS, VARIABLE_WORDS, as_text, heading, id_shape, is_heading_for
from edgewise.data.numbers import matches, parse_numbers
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.matrices import not_data
from edgewise.inputs.matrices.not_data import EDGE_COLUMNS, position_name
from edgewise.inputs.text.layout import GCT_VERSIONS
from edgewise.inputs.text.source import TableSource

_PLINK_STEMS = {".eigenvec": "PC"} | dict.fromkeys((".pheno", ".phen", ".phe"), "PHENO")
_PLINK_STEMS |= dict.fromkeys((".cov", ".covar", ".qcovar"), "COVAR")
_ROLE_STEMS = {"traits": "PHENO", "covariates": "COVAR", "exposures": "EXPOSURE", "groups": "GROUP"}
_ID_WORDS = f"{SAMPLE_WORDS} {VARIABLE_WORDS} fid id name v1 x1"
_NAMES_OF_IDS = "sample iid id gene ensembl symbol snp marker rsid locus"
_ONE_SAMPLE = {"effectivelength", "efflength", "tpm", "fpkm", "unstranded", "strandedfirst"}


@dataclass
class Layout:
    names: list[str]
    """The header, or names in place of one."""
    headed: bool
    ids: list[int]
    """The column of the ids, after that of the families in a table of PLINK's."""
    descriptions: list[int] = field(default_factory=list)
    values: list[int] = field(default_factory=list)
    variables_in_rows: bool = False
    """Whether the format says so."""
    shape: tuple[int, int] | None = None
    """The numbers of rows and of columns of values, which a GCT states."""
    rows_above: int = 0
    """Rows below the header that describe the samples."""
    zero_based: bool = False
    usual_ids: int | None = None
    """The column that --id-column replaced."""


def find_layout(source: TableSource, role: str, reading: Reading, *, labels: bool, ids: int | None = None) -> Layout:
    """With `labels`, a column of words may be a variable. `ids` is the column of the ids, if that is known."""
    layout = Layout(source.header, True, [ids]) if ids is not None else None
    layout = layout or _gct(source) or _bed(source) or _headerless(source, role, reading) or _headed(source, labels)
    names, first = layout.names, source.header
    if len(_ONE_SAMPLE.intersection(map(heading, names[:10]))) > 1 or first == ["N_unmapped", *first[1:2] * 3]:
        raise EdgewiseError(
            f"{source.origin} holds one sample, as Salmon, kallisto, RSEM and STAR write it. Join the samples into one "
            "table first, with a column for each, as `salmon quantmerge` and tximport do."
        )
    if first[0] == "ID_REF" and len(source.head) == 1:
        raise EdgewiseError(
            f"{source.origin} has a header but no rows. GEO keeps the counts of a sequencing study in the "
            "supplementary files of its series: give one of those."
        )
    if reading.id_column and layout.headed and (chosen := source.find(reading.id_column)) is not None:
        layout.descriptions += [at for at in layout.ids if at != chosen]
        layout.ids, layout.usual_ids = [chosen], layout.ids[-1]
    rest = [at for at in range(len(names)) if at not in layout.ids and at not in layout.descriptions]
    if layout.shape is None:
        placed = {position_name(names[at]) for at in rest[:EDGE_COLUMNS]} > {"chromosome", None}
        in_rows = layout.variables_in_rows or placed or is_heading_for(names[layout.ids[-1]], VARIABLE_WORDS)
        known = set(not_data.known_descriptions(names)).intersection(rest) if in_rows else set()
        words = set() if labels else _outer_words(source, rest, known)
        found = [at for at in sorted(known | words) if names[at] not in reading.listed("columns")]
        layout.variables_in_rows |= not labels and any(
            position_name(names[at]) or is_heading_for(names[at], "gene symbol") for at in found
        )
        layout.descriptions += found
    layout.descriptions = [at for at in layout.descriptions if at not in layout.ids]
    layout.values = [at for at in rest if at not in layout.descriptions]
    if not layout.values:
        problem = f"no column of measurements among {some(names, 12)}. Give a matrix of numbers"
        if len(names) <= len(layout.ids):
            problem = "no column of values beside its ids. Separate the columns with tabs or commas"
        raise EdgewiseError(f"{source.origin} has {problem}.")
    return layout


def _gct(source: TableSource) -> Layout | None:
    """GenePattern's GCT. Its second line counts the rows and samples, and in 1.3 the descriptions of each."""
    if not source.above or source.above[0][0] not in GCT_VERSIONS:
        return None
    sizes = [cell for row in source.above[1:2] for cell in " ".join(row).split()]
    if len(sizes) not in (2, 4) or not all(map(str.isdigit, sizes)):
        raise EdgewiseError(f"{source.origin}, line 2: GCT gives the numbers of rows and samples here. Add them.")
    rows, samples, of_rows, of_samples = [*map(int, sizes), 1, 0][:4]
    # GTEx's files of single tissues number their rows, before the Name and Description of 1.2.
    ids = int(source.header[:3] == ["id", "Name", "Description"] and not _holds_words(source, 0))
    described = list(range(max(1 + of_rows, 3 * ids)))
    return Layout(source.header, True, [ids], described, shape=(rows, samples), rows_above=of_samples)


def _bed(source: TableSource) -> Layout | None:
    """The phenotype tables of tensorQTL (chr, start, end, id) and QTLtools (then group and strand)."""
    names = source.header
    if len(names) < 5 or [position_name(name) for name in names[:3]] != ["chromosome", "start", "end"]:
        return None
    if not (is_heading_for(names[3], f"{_ID_WORDS} pid target") or _holds_words(source, 3)):
        return None
    stranded = len(names) > 6 and (position_name(names[5]) or set(source.first_cells(5)) <= {"+", "-"})
    bed = names[0].startswith("#") or plain_suffix(Path(source.origin)) == ".bed"
    return Layout(names, True, [3], [0, 1, 2, 4, 5] if stranded else [0, 1, 2], variables_in_rows=True, zero_based=bed)


def _headerless(source: TableSource, role: str, reading: Reading) -> Layout | None:
    """PLINK's tables and those of HTSeq have no header. The names are those that PLINK 2 would give."""
    first, stem = source.header, _PLINK_STEMS.get(plain_suffix(Path(source.origin)))
    if source.named or len(first) < 2 or not first[0] or any(is_heading_for(cell, _ID_WORDS) for cell in first[:2]):
        return None
    if plain_suffix(Path(source.origin)) == ".fam" and role in _ROLE_STEMS and len(first) > 4:
        phenotypes = (f"PHENO{at + 1}" for at in range(len(first) - 5))
        return Layout(["FID", "IID", "PAT", "MAT", "SEX", *phenotypes], False, [0, 1])
    pairs = [tuple(row[:2]) for row in source.head]
    own = {other for _, other in pairs}
    named = all(one == other for one, other in pairs) or (_holds_words(source, 1, 0) and 2 * len(own) > len(pairs))
    families = named and len(set(pairs)) == len(pairs) > 1
    ids = [0, 1] if len(first) > 2 and (stem or families) else [0]
    if reading.header or not _is_a_record(source, len(ids), bool(stem) or reading.header is False):
        return None
    stem = stem or _ROLE_STEMS.get(role)
    ids = ids if stem else [0]  # A second column of words beside genes holds their symbols.
    values = (f"{stem}{at + 1}" if stem else f"column_{at + 2}" for at in range(len(first) - len(ids)))
    names = [*(["FID", "IID"] if len(ids) == 2 else [""]), *values]
    source.notes.append(f"{source.name} has no header, so its columns are named {some(names[len(ids) :], 2)}.")
    return Layout(names, False, ids)


def _is_a_record(source: TableSource, ids: int, expected: bool) -> bool:
    """Whether the first line is like those below it. Samples may be numbered, so numbers alone do not show that."""
    first, below = source.header, source.head[1:]
    columns = range(ids, min(len(first), EDGE_COLUMNS))
    numbers, words = parse_numbers([first[at] for at in columns], source.decimal_comma)
    if any(word and all(row[at] != first[at] for row in below) for at, word in zip(columns, words, strict=True)):
        return False
    if expected or ids == 2 or first[0] in not_data.SUMMARIES:
        return True
    if len(numbers) > 3 and (np.diff(numbers) > 0).all():  # times, doses or the numbers of samples
        return False
    alike = id_shape(first[0]) in {id_shape(row[0]) for row in below}
    if not alike or re.search(r"\d", first[0]) or len(set(first[1:])) < len(first) - 1:
        return alike
    raise EdgewiseError(
        f"{source.origin}: cannot tell whether the first line ({some(source.header, 3)}) names the columns or holds "
        "values. Pass --header or --no-header, or head the first column 'gene' or 'sample'."
    )


def _headed(source: TableSource, labels: bool) -> Layout:
    """The ids are in the first column, unless it is headed otherwise and another says that it holds them."""
    names = source.header
    if [heading(name) for name in names[:2]] == ["fid", "iid"]:
        return Layout(names, True, [0, 1])
    firsts = source.first_cells(0)
    if is_heading_for(names[0], f"{SAMPLE_WORDS} {VARIABLE_WORDS} fid") or (
        len(set(firsts)) == len(firsts) and parse_numbers(firsts, source.decimal_comma)[1].any()
    ):
        copies = [at for at in range(1, len(names[:10])) if source.first_cells(at) == firsts]  # as in DESeq2's colData
        return Layout(names, True, [0], copies if _holds_words(source, 0) else [])
    named = [at for at, name in enumerate(names) if len(name) < 16 and is_heading_for(name, _NAMES_OF_IDS)]
    if not (named or labels or names[0]) and len(names) > 2 and set(firsts) <= set(as_text(range(len(firsts) + 1))):
        named = [1] if _holds_words(source, 1) or is_heading_for(names[1], VARIABLE_WORDS) else []
    ids = list(filter(None, source.first_cells(named[0]))) if named else []
    if ids and len(set(ids)) == len(ids):
        # A first column with no name holds the row numbers that R and pandas write.
        return Layout(names, True, [named[0]], [] if names[0] else [0])
    return Layout(names, True, [0])


def _outer_words(source: TableSource, columns: list[int], known: set[int]) -> set[int]:
    """The columns of words before the first of measurements and after the last. Those between are mistakes."""
    found = set()
    for side in (columns, columns[::-1]):
        for at in side:
            if _holds_words(source, at):
                found.add(at)
            elif at not in known and not not_data.describes_variables(source.header[at]):
                break
    return found if len(found | known) + 2 < len(columns) else set()  # or it is a list of pairs


def _holds_words(source: TableSource, column: int, start: int = 1) -> bool:
    """Whether a column's first cells are mostly text, and not numbers written in some other way."""
    cells = source.first_cells(column, start)
    numbers, unreadable = parse_numbers(cells, source.decimal_comma)
    words = unreadable & ~matches(cells, r"^[<>~]?[+-]?\d[\d.,' ]*%?$")
    return bool(words.sum() > 4 * (unreadable & ~words).sum() + 4 * (~np.isnan(numbers)).sum())
