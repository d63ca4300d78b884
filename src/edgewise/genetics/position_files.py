"""Reading where genes and variants lie: a table, a BioMart export, BED, GTF or GFF.

Each becomes a table of `id`, `chromosome`, `start` and `end` (counted from 1, both ends included). The column `name`,
a second id such as the symbol, is there if the file has one.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from edgewise.contract.reading import Reading
from edgewise.contract.registry import plain_suffix
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError
from edgewise.inputs.declared import TableInput
from edgewise.inputs.text.files import opened_text
from edgewise.inputs.text.source import Kind, TableSource
from edgewise.inputs.text.tabular import as_path, open_table

GENE_COLUMNS = ("gene", "gene_id", "phenotype_id", "gene_name", "symbol", "mirna", "feature", "probe", "source")
VARIANT_COLUMNS = ("variant", "variant_id", "snp", "snp_id", "snps", "rsid", "marker", "instrument", "eqtl")

_IDS = ("id", "pid", "Gene stable ID", "ensembl_gene_id", "Gene stable ID version", *GENE_COLUMNS, *VARIANT_COLUMNS)
_NAMES = ("gene_name", "symbol", "external_gene_name", "hgnc_symbol", "name")
_CHROMOSOMES = ("chromosome", "chr", "chrom", "#chr", "#chrom", "chromosome_name", "Chromosome/scaffold name")
_STARTS = ("position", "pos", "bp", "start", "Gene start (bp)", "start_position", "chromStart", "tss", "s1", "left")
_ENDS = ("end", "Gene end (bp)", "end_position", "chromEnd", "stop", "s2", "right")
_ATTRIBUTE = re.compile(r'(\w+)(?: +"([^"]*)"|=([^;]*))')


@dataclass(frozen=True)
class PositionsInput(TableInput):
    """Where genes, and perhaps variants, lie on the genome."""

    def read(self, value: Any, reading: Reading, parameters: Any) -> Table:
        path = as_path(value)
        suffix = plain_suffix(path) if path else ""
        if path and suffix in (".gtf", ".gff", ".gff3"):
            return _read_features(path)
        return _read_table(open_table(value, self.name, reading.sheet), bed=suffix == ".bed")


def _read_table(source: TableSource, bed: bool) -> Table:
    first = source.header
    headless = not source.named and len(first) >= 4 and first[1].isdecimal() and first[2].isdecimal()
    headless = headless and (bed or not first[3].isdecimal())  # The gene lists of PLINK have this layout too.
    if headless or (bed and len(first) >= 4):
        chromosome, start, end, identifier = range(4)
        name = None
    else:
        chromosome, start = source.column(*_CHROMOSOMES, "seqname", "seqnames"), source.column(*_STARTS)
        end = start if (found := source.find(*_ENDS)) is None else found
        spare = [at for at in range(len(first)) if at not in (chromosome, start, end)]
        if not spare:
            raise EdgewiseError(f"{source.origin} has positions but no ids. Add a column 'id'.")
        identifier = spare[0] if (found := source.find(*_IDS, "name")) is None else found
        name = source.find(*_NAMES)
    columns: dict[str, tuple[int, Kind]] = {"id": (identifier, "text"), "chromosome": (chromosome, "text")}
    columns |= {"start": (start, "number"), "end": (end, "number")}
    if name is not None and name != identifier:
        columns["name"] = (name, "text")
    table = source.read(columns, header=not headless)
    if bed:
        table.data = table.data.set_column(2, "start", pa.array(table.numbers("start") + 1))
    return table


def _read_features(path: Path) -> Table:
    """The genes of a GTF or GFF file; where it lists none, its transcripts or exons, each under its gene's id."""
    genes, parts = [], []
    with opened_text(path, "GTF or GFF") as file:
        for number, line in enumerate(file, 1):
            if line.startswith("##FASTA"):
                break
            if line.startswith(("#", "track ", "browser ")) or not line.strip():
                continue
            cells = line.rstrip("\n").split("\t", 8)
            if len(cells) < 9 or not (cells[3].isdecimal() and cells[4].isdecimal()):
                raise EdgewiseError(
                    f"{path}, line {number}: a feature needs nine cells with tabs between them, the fourth and fifth "
                    "being its start and end. Download the file again, or give a table of id, chromosome and position."
                )
            if cells[2].endswith("gene"):
                genes.append(cells)
            elif not genes and "gene_id" in cells[8]:
                parts.append(cells)
    rows = [row for cells in genes or parts if (row := _feature(cells))[0]]
    if not rows:
        raise EdgewiseError(f"{path} has no gene with a gene_id or an ID. Give an annotation of genes.")
    columns = list(zip(*rows, strict=True))
    data = [*(pa.array(text, pa.string()).dictionary_encode() for text in columns[:3]), *map(pa.array, columns[3:])]
    return Table(origin=str(path), data=pa.table(data, names=["id", "chromosome", "name", "start", "end"]))


def _feature(cells: list[str]) -> tuple[str, str, str | None, float, float]:
    told = {key: quoted or unquote(plain) for key, quoted, plain in _ATTRIBUTE.findall(cells[8])}
    identifier = re.sub(r"^gene[:-]", "", told.get("gene_id") or told.get("locus_tag") or told.get("ID", ""))
    name = told.get("gene_name") or told.get("gene") or told.get("Name")
    return identifier, cells[0], name, float(cells[3]), float(cells[4])
