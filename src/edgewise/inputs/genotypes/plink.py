"""PLINK's three files: .bed, .bim and .fam, which count A1, or .pgen, .pvar and .psam, which count ALT."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from edgewise.contract.reading import Reading
from edgewise.data.dataset import Provenance
from edgewise.data.genotype_rows import Rows, encode, rows_in
from edgewise.data.matrix import Matrix
from edgewise.data.samples import with_families
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.genotypes.variants import first_columns, named_variants, own_traits, variant_table
from edgewise.inputs.text.files import explained, opened, opened_text
from edgewise.inputs.text.source import Columns, Kind
from edgewise.inputs.text.tabular import open_table
from edgewise.lazy import require

_MAGIC = b"\x6c\x1b\x01"
_MISSING = -9
_HUMAN_NUMBERS = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
_BIM = first_columns("chromosome id centimorgans position a1 a2", position="number")
FAM = first_columns("family id father mother sex phenotype", phenotype="auto")
_PSAM = {"FID": "family", "IID": "id", "PAT": "father", "MAT": "mother", "SEX": "sex"}


def read_bed(path: Path, reading: Reading) -> Matrix:
    bed = _beside(path, ".bed")
    with bed.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise EdgewiseError(f"{bed} does not start as a PLINK 1 .bed file does. Write it with plink --make-bed.")
    variants = _read_bim(_beside(path, ".bim"))
    samples, facts = people(_headerless(_beside(path, ".fam"), FAM))
    expected = len(_MAGIC) + len(variants) * -(-len(samples) // 4)
    if (size := bed.stat().st_size) != expected:
        raise EdgewiseError(
            f"{bed} has {size:,} bytes, but the {len(variants):,} variants of its .bim and the {len(samples):,} "
            f"samples of its .fam need {expected:,}. Check that the three files belong together and are whole."
        )
    rows = rows_in(bed.open("rb"), len(variants), len(samples), True, len(_MAGIC))
    return named_variants(Provenance(str(bed), facts=facts | {"plink_numbers": True}), rows, samples, variants)


def read_pgen(path: Path, reading: Reading) -> Matrix:
    pgenlib = require("pgenlib", "pgen")
    path = path.with_suffix("") if path.suffix == ".zst" else path
    pgen, (sites, human) = _beside(path, ".pgen"), _read_pvar(_beside(path, ".pvar", ".pvar.zst", ".bim"))
    samples, facts = people(_read_psam(_beside(path, ".psam", ".fam")))
    alts = pc.split_pattern(sites["counted_allele"].combine_chunks(), ",")
    site, offsets = alts.value_parent_indices().to_numpy(), alts.offsets.to_numpy()
    split = int((np.diff(offsets) > 1).sum())
    alleles = (offsets + np.arange(len(offsets))).astype(np.uintp) if split else None
    with explained(pgen, "PLINK 2 genotypes with its .pvar and .psam", RuntimeError):
        reader = pgenlib.PgenReader(bytes(pgen), len(samples), len(sites), allele_idx_offsets=alleles)
    with pgen.open("rb") as file:
        header = file.read(12)
    # By the storage mode; or in the usual mode, 16, by record types of four bits, which cannot mark a dosage.
    hard_calls = header[2] in (1, 2) or (header[2] == 16 and header[11] & 15 < 4)

    def read(rows: np.ndarray) -> np.ndarray:
        counts = np.empty((len(rows), len(samples)), np.int8 if hard_calls else np.float32)
        with explained(pgen, "PLINK 2 genotypes", RuntimeError):
            for row, out in zip(rows.tolist(), counts, strict=True):
                (reader.read if hard_calls else reader.read_dosages)(site[row], out, row - offsets[site[row]] + 1)
        return encode(counts if hard_calls else np.where(counts < 0, np.nan, counts))

    about = Provenance(str(pgen), facts=facts | {"plink_numbers": human})
    about.note_count("split", split, "site", "with several ALT alleles, one variant each")
    variants = sites.take(site).set_column(3, "counted_allele", alts.values) if split else sites
    return named_variants(about, Rows(len(site), len(samples), hard_calls, read), samples, variants)


def _read_pvar(file: Path) -> tuple[pa.Table, bool]:
    """The sites, and whether their chromosomes may be a human's."""
    with opened_text(file, "a .pvar file") as text:
        header = list(takewhile(lambda line: line.startswith("#"), text))
    if not header:
        return _read_bim(file), True
    with explained(file, "a .pvar file with tabs between its columns", pa.ArrowException):
        sites = _read_sites(file, ("ID", "#CHROM", "POS", "ALT", "REF"), skip_rows=len(header) - 1)
    return sites, not any(line.startswith("##chrSet") for line in header)


def _read_psam(file: Path) -> Table:
    source = open_table(file, "genotypes")
    names = [name.removeprefix("#") for name in source.header]
    if "IID" not in names:
        return _headerless(file, FAM)
    kinds: dict[str, Kind] = {name: "text" if name in _PSAM else "auto" for name in names if name != "SID"}
    return source.read({_PSAM.get(name, name): (names.index(name), kind) for name, kind in kinds.items()})


def _beside(path: Path, *suffixes: str) -> Path:
    """The file of the same name with the first of these extensions that is there."""
    files = [path.with_suffix(suffix) for suffix in suffixes]
    if found := next(filter(Path.is_file, files), None):
        return found
    raise EdgewiseError(f"{files[0]} does not exist. Keep PLINK's three files together, under one name.")


def _read_bim(file: Path) -> pa.Table:
    columns = ("id", "chromosome", "position", "a1", "a2")
    with suppress(pa.ArrowException):
        return _read_sites(file, columns, column_names=list(_BIM))
    markers = _headerless(file, _BIM)
    return variant_table(*(markers.numbers(name) if name == "position" else markers.data[name] for name in columns))


def _read_sites(file: Path, columns: Sequence[str], **options: Any) -> pa.Table:
    """The `variant_table` of a file as PLINK writes it, with tabs. It takes a third of the memory of `open_table`."""
    kinds = dict.fromkeys(columns, pa.string()) | {columns[2]: pa.int64()}
    with opened(file, "a list of variants") as content:
        batches = arrow_csv.open_csv(
            content,
            arrow_csv.ReadOptions(use_threads=False, **options),
            arrow_csv.ParseOptions(delimiter="\t"),
            arrow_csv.ConvertOptions(include_columns=list(kinds), column_types=kinds, null_values=[]),
        )
        trimmed = (
            [cells.to_numpy() if at == 2 else pc.utf8_trim_whitespace(cells) for at, cells in enumerate(batch.columns)]
            for batch in batches
        )
        return pa.concat_tables([variant_table(*cells) for cells in trimmed])


def _headerless(file: Path, columns: Columns) -> Table:
    source = open_table(file, "genotypes")
    if len(source.header) < len(columns):
        raise EdgewiseError(
            f"{file} has {len(source.header)} columns, and a {file.suffix} file has {len(columns)}: "
            f"{', '.join(columns)}. Write it again with plink --make-bed."
        )
    return source.read(columns, header=False)


def people(table: Table) -> tuple[list[str], dict[str, Any]]:
    """The ids of a table with a .fam's columns, after the family's where they repeat; and its families and traits."""
    samples, traits = table.text("id"), dict[str, Any]()
    families = table.text("family") if "family" in table else ["0"] * len(samples)
    for name in (name for name in table.data.column_names if name not in _PSAM.values()):
        if table.is_numeric(name):
            traits[name] = np.where(table.numbers(name) == _MISSING, np.nan, table.numbers(name)).tolist()
        else:
            traits[name] = ["" if cell in ("NONE", "NA") else cell for cell in table.text(name, blank=True)]
    if "sex" in table:
        sexes = {"1": "male", "M": "male", "2": "female", "F": "female"}
        traits["sex"] = [sexes.get(code.upper(), "") for code in table.text("sex", blank=True)]
    return with_families(samples, families), {"families": families, "traits": own_traits(traits)}


def name_sex_chromosomes(genotypes: Matrix) -> Matrix:
    """PLINK writes 0 for an unknown chromosome and, in a human, 23 to 26 for X, Y, XY and MT."""
    about: pa.Table = genotypes.annotations
    names = about["chromosome"].unique().to_pylist()
    numbers = [name for name in _HUMAN_NUMBERS if name in names]
    new = {"0": ""} | (_HUMAN_NUMBERS if numbers and _is_human(about, names) else {})
    if "23" in new:
        genotypes.note(
            f"read the chromosomes {some(numbers)} as {some(new[name] for name in numbers)}, as PLINK does for humans. "
            "If they are autosomes, name them chr23 and so on (plink --output-chr chrM)"
        )
    renamed = pa.array([new.get(name, name) for name in names])
    if new.keys() & names:
        chunks = [renamed.take(pc.index_in(chunk, pa.array(names))) for chunk in about["chromosome"].chunks]
        genotypes.annotations = about.set_column(0, "chromosome", pa.chunked_array(chunks))
    return genotypes


def _is_human(about: pa.Table, names: list[str]) -> bool:
    """Not with a higher number or a named X, nor if many markers of 25 or 26 lie where XY or MT has none."""
    if "X" in names or any(name.isdecimal() and int(name) > 26 for name in names):
        return False
    for name, low, high in (("25", 3e6, 88e6), ("26", 1e6, np.inf)):
        places = about["position"].filter(pc.equal(about["chromosome"], name)).fill_null(0).to_numpy()
        if np.count_nonzero((low < places) & (places < high)) > max(20, len(places) / 2):
            return False
    return True
