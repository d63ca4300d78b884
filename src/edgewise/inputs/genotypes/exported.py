"""Text formats of genotypes, known by their headers: PLINK's .raw and .traw, HapMap and R/qtl."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from edgewise.contract.reading import Reading
from edgewise.contract.registry import plain_suffix
from edgewise.data.ids import heading
from edgewise.data.matrix import Matrix
from edgewise.data.samples import with_families
from edgewise.data.table import Table, Text
from edgewise.errors import EdgewiseError
from edgewise.inputs.genotypes.cross import read_cross
from edgewise.inputs.genotypes.plink import FAM, people
from edgewise.inputs.genotypes.tables import IUPAC, spelling
from edgewise.inputs.genotypes.variants import first_columns, named_variants, variant_table
from edgewise.inputs.text.source import Columns, TableSource
from edgewise.inputs.text.tabular import open_table
from edgewise.lazy import resolve

_RAW_MARKER = re.compile(r"(.+)_([ACGTIDB]+|[0-4.*-]|<.+?>|HET)(?:\(/(.+)\))?")
_TRAW = first_columns("chromosome id centimorgans position counted other", position="number")
_HAPMAP = first_columns("id alleles chromosome position", position="number")
_HAPMAP_COLUMNS = 11
_INDELS = IUPAC | {"+": "++", "0": "+-"}
_CALL = re.compile(r"(?i)[RYSWKM]|([ACGTIDN0+.-][/|:_ ]?){1,2}")


def read_exported(path: Path, reading: Reading) -> Matrix | None:
    if plain_suffix(path) in (".ped", ".tped"):
        raise EdgewiseError(f"{path} has no header to name its markers and samples. Convert it with plink --make-bed.")
    source = open_table(path, "genotypes", reading.sheet)
    names = [heading(cell) for cell in source.header[:_HAPMAP_COLUMNS]]
    if source.header[0] == "#CHROM" and names[5:9] == ["qual", "filter", "info", "format"]:
        return resolve("edgewise.inputs.genotypes.vcf:read_vcf")(path, reading)
    if names[:6] == ["fid", "iid", "pat", "mat", "sex", "phenotype"] and len(names) > 6:
        # A table of traits may start with the same six columns.
        is_raw = ".raw" in path.suffixes or all(map(_RAW_MARKER.fullmatch, source.header[6:]))
        return _read_raw(source) if is_raw else None
    if names[:6] == ["chr", "snp", "cm", "pos", "counted", "alt"] and len(names) > 6:
        return _read_traw(source)
    if names[0].startswith("rs") and names[-1] == "qccode" and len(source.header) > _HAPMAP_COLUMNS:
        return _read_hapmap(source)
    return read_cross(source)


def _with_counts(source: TableSource, first: Columns) -> tuple[Table, np.ndarray]:
    table, cells = source.read_matrix(first, range(len(first), len(source.header)))
    table.text("id")  # refuses a row of counts that has no id
    text = cells if isinstance(cells, Text) else None
    counts = text.numbers[text.codes] if text else cells
    if (wrong := (counts < 0) | (counts > 2) | (text.words[text.codes] if text else False)).any():
        row, column = np.argwhere(wrong)[0]
        cell = text.labels[text.codes[row, column]] if text else f"{counts[row, column]:g}"
        problem = f"{cell} is not a count of 0 to 2 alleles. Write NA for a missing call."
        raise table.error(row, source.header[len(first) + column], problem)
    return table, counts


def _check_markers(table: Table, alleles: str) -> None:
    if (bare := np.isnan(table.numbers("position")) & (table.codes(alleles, blank=True)[0] < 0)).any():
        raise table.error(int(bare.argmax()), alleles, "a row without alleles or a position is no marker. Remove it.")


def _read_raw(source: TableSource) -> Matrix:
    table, counts = _with_counts(source, FAM)
    samples, table.facts = people(table)
    parts = [found.groups("") if (found := _RAW_MARKER.fullmatch(name)) else (name, "", "") for name in source.header]
    kept = [at for at in range(len(FAM), len(parts)) if parts[at][1] != "HET"]
    ids, alleles, others = map(list, zip(*(parts[at] for at in kept), strict=True))
    ids = ids if len(set(ids)) == len(ids) else [source.header[at] for at in kept]
    table.note("read as PLINK's .raw, in which SEX and PHENOTYPE are not markers")
    table.note_count("left out", counts.shape[1] - len(kept), "column", "ending in _HET, since the counts give them")
    variants = variant_table(ids, [""] * len(ids), np.zeros(len(ids)), alleles, others)
    return named_variants(table, counts.T[np.array(kept) - len(FAM)], samples, variants)


def _read_traw(source: TableSource) -> Matrix:
    table, counts = _with_counts(source, _TRAW)
    _check_markers(table, "counted")
    text, samples = table.data, source.header[len(_TRAW) :]
    # A column is named FID_IID. Where the ids have underscores too, the split is certain only for FID = IID or 0.
    splits = [re.fullmatch(r"(.+)_(\1)|(0)_(.+)|([^_]+)_([^_]+)", name) for name in samples]
    if all(splits):
        families, ids = zip(*(filter(None, split.groups()) for split in splits if split), strict=True)
        samples, table.facts["families"] = with_families(list(ids), families), list(families)
    variants = variant_table(text["id"], text["chromosome"], table.numbers("position"), text["counted"], text["other"])
    table.facts["plink_numbers"] = True
    return named_variants(table, counts, samples, variants)


def _read_hapmap(source: TableSource) -> Matrix:
    """Calls count the second of the alleles listed."""
    table, text = source.read_matrix(_HAPMAP, range(_HAPMAP_COLUMNS, len(source.header)), numeric=False)
    _check_markers(table, "alleles")
    samples, labels = source.header[_HAPMAP_COLUMNS:], ["N" if label in ("NA", "") else label for label in text.labels]
    codes = text.codes % len(labels)

    @cache
    def spelt(present: bytes, listed: str) -> tuple[np.ndarray, list[str]] | None:
        """The count for each label of the file, and the marker's alleles."""
        used, counts = np.flatnonzero(np.frombuffer(present, bool)), np.full(len(labels), -1, np.int8)
        known = [allele for allele in listed.upper().split("/") if allele not in ("N", "NA", "", ".")]
        if not (found := spelling([labels[code] for code in used], _INDELS if "+" in known else IUPAC, known)):
            return None
        counts[used] = np.fmax(found.counts[:-1], -1)
        return counts, [*found.alleles, "", ""][: max(len(found.alleles), 2)]

    calls, alleles = np.empty(codes.shape, np.int8), []
    for row, listed in enumerate(table.text("alleles", blank=True)):
        present = np.bincount(codes[row], minlength=len(labels)) > 0
        if (found := spelt(present.tobytes(), listed)) is None:
            at = int(np.argmax([not _CALL.fullmatch(labels[code]) for code in codes[row]]))
            problem = f"{labels[codes[row, at]]!r} is no genotype. Write AG or R, and NN for a missing call."
            raise table.error(row, samples[at], problem)
        calls[row] = found[0][codes[row]]
        alleles.append(found[1])
    kept = np.array([len(pair) == 2 for pair in alleles])
    if not kept.any():
        raise EdgewiseError(f"{source.origin} has no marker with two alleles. Give the genotypes as a VCF.")
    table.note_count("left out", (~kept).sum(), "marker", "with more than two alleles")
    counted_alleles, others = ([pair[at] for pair in alleles] for at in (1, 0))
    places = [name.removesuffix(".0") for name in table.text("chromosome", blank=True)], table.numbers("position")
    variants = variant_table(table.data["id"], *places, counted_alleles, others).filter(kept)
    return named_variants(table, calls[kept], samples, variants)
