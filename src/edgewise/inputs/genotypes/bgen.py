"""BGEN probabilities, as dosages of the second allele. The samples are named in the file, or in a .sample beside it."""

from pathlib import Path
from typing import Any

import numpy as np

from edgewise.contract.reading import Reading
from edgewise.data.dataset import Provenance
from edgewise.data.genotype_rows import Rows, encode
from edgewise.data.matrix import Matrix
from edgewise.errors import EdgewiseError
from edgewise.inputs.genotypes.plink import people
from edgewise.inputs.genotypes.variants import named_variants, variant_table
from edgewise.inputs.text.files import explained
from edgewise.inputs.text.tabular import open_table
from edgewise.lazy import require

_FAILURES = (ValueError, RuntimeError, IndexError)


def read_bgen(path: Path, reading: Reading) -> Matrix:
    bgen = require("bgen", "bgen")
    with explained(path, "BGEN", *_FAILURES):
        # A reader that has been iterated over can no longer be indexed.
        listing, reader = (bgen.BgenReader(path.absolute(), delay_parsing=True) for _ in range(2))
        sites = [
            (number, site.rsid or site.varid, site.chrom.removeprefix("0"), site.pos, *site.alleles[::-1])
            for number, site in enumerate(listing)
            if len(site.alleles) == 2
        ]
    if not sites:
        raise EdgewiseError(f"{path} has no variant with two alleles. Check that it was saved whole.")
    samples, facts = _samples(path, reader)
    about = Provenance(str(path), facts=facts)
    numbers, *columns = map(list, zip(*sites, strict=True))
    about.note_count("left out", len(reader) - len(sites), "site", "with more than two alleles")

    def read(rows: np.ndarray) -> np.ndarray:
        with explained(path, "BGEN", *_FAILURES):
            chosen = (reader[numbers[row]] for row in rows)
            dosages = [site.alt_dosage * (2 / np.maximum(site.ploidy, 1).astype(np.float32)) for site in chosen]
        return encode(np.round(dosages, 4))

    return named_variants(about, Rows(len(numbers), len(samples), False, read), samples, variant_table(*columns))


def _samples(path: Path, reader: Any) -> tuple[list[str], dict[str, Any]]:
    file = path.with_suffix(".sample")
    if not file.is_file():
        if reader.header.has_sample_ids:
            return list(reader.samples), {}
        raise EdgewiseError(f"{path} does not name its samples. Copy or link its .sample file to {file}.")
    source = open_table(file, "genotypes")
    table = source.read_text({"family": source.find("ID_1"), "id": source.find("ID_2") or 0, "sex": source.find("sex")})
    table.data = table.data.slice(1).combine_chunks()  # The second line gives the types of the columns.
    samples, facts = people(table)
    if len(samples) != reader.header.nsamples:
        raise EdgewiseError(
            f"{file} lists {len(samples):,} samples below its two header lines, and {path} has "
            f"{reader.header.nsamples:,}. Check that the two belong together."
        )
    return samples, facts
