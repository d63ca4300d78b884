"""Gene-gene and gene-environment interaction: scans of every pair, and joint models."""

from typing import Any

from edgewise.plugin import Command, Format, hookimpl
from edgewise_epistasis import model


@hookimpl
def edgewise_scorers() -> dict[str, Any]:
    return {**model.SCORERS}


@hookimpl
def edgewise_commands() -> list[Command]:
    return [*model.COMMANDS]


@hookimpl
def edgewise_formats() -> list[Format]:
    return [
        Format("genotypes", "PLINK", (".bed", ".bim", ".fam"), "edgewise.inputs.plink:read_bed"),
        Format("genotypes", "VCF", (".vcf", ".bcf"), "edgewise.inputs.vcf:read_vcf"),
        Format("genotypes", "R/qtl cross", (".csv", ".tsv", ".txt", ".xlsx"), "edgewise.inputs.cross:read_cross"),
    ]
