"""Genotype formats."""

from edgewise.contract.hooks import Format

_TABLES = (".csv", ".tsv", ".txt", ".tab", ".xlsx", ".raw", ".traw", ".hmp", ".hapmap", ".ped", ".tped")

FORMATS = (
    Format("genotypes", "PLINK", (".bed", ".bim", ".fam"), f"{__name__}.plink:read_bed"),
    Format("genotypes", "PLINK 2", (".pgen", ".pvar", ".psam"), f"{__name__}.plink:read_pgen"),
    Format("genotypes", "BGEN", (".bgen",), f"{__name__}.bgen:read_bgen"),
    Format("genotypes", "VCF", (".vcf", ".gvcf", ".bcf", ".bgz"), f"{__name__}.vcf:read_vcf"),
    Format("genotypes", "PLINK .raw and .traw, HapMap, R/qtl cross", _TABLES, f"{__name__}.exported:read_exported"),
)
