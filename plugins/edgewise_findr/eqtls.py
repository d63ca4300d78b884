"""The table of eQTLs, and choosing one instrument for each source from it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from edgewise.plugin import Context, EdgewiseError, Matrix, Table, TableSource, counted, some
from edgewise_findr.frames import Frame, frame_of
from edgewise_findr.instruments import Instruments
from edgewise_findr.likelihood import LINKAGE
from edgewise_findr.normalise import Variables
from edgewise_findr.null_law import log_tails

VARIANT_COLUMNS = ("variant", "variant_id", "snp", "snp_id", "snps", "rsid", "marker", "instrument", "eqtl")
GENE_COLUMNS = ("gene", "gene_id", "phenotype_id", "gene_name", "symbol", "mirna", "feature", "probe", "source")


def read_eqtls(source: TableSource, parameters: Any) -> Table:
    if len(source.header) < 2:
        raise EdgewiseError(f"{source.origin} has one column, and eQTLs need two: variant and gene.")
    variant, gene = source.find(*VARIANT_COLUMNS), source.find(*GENE_COLUMNS)
    # Unknown column names are read as one more pair, which then matches nothing and is reported.
    header = source.named or variant is not None or gene is not None
    spare = (index for index, name in enumerate(source.header) if index not in (variant, gene) and (name or not header))
    variant, gene = (next(spare, 0) if index is None else index for index in (variant, gene))
    return source.read({"variant": (variant, "text"), "gene": (gene, "text")}, header=header)


def variants_by_gene(
    table: Table, genotypes: Matrix, measured: Iterable[str], context: Context
) -> dict[str, list[int]]:
    """For each measured gene, the rows of its variants in the genotypes, in the order of their ids."""
    variants, genes, known = table.text("variant"), table.text("gene"), set(measured)
    if not known.intersection(genes) and known.intersection(variants):
        variants, genes = genes, variants
    pairs = sorted(set(zip(variants, genes, strict=True)))
    rows = genotypes.positions([variant for variant, _ in pairs]).tolist()
    found, unknown_variants, unknown_genes = defaultdict(list), [], []
    for (variant, gene), row in zip(pairs, rows, strict=True):
        if gene not in known:
            unknown_genes.append(gene)
        elif row < 0:
            unknown_variants.append(variant)
        else:
            found[gene].append(row)
    if not found:
        raise EdgewiseError(
            f"{table.origin}: no row names both a variant of the genotypes ({some(genotypes.variables, 3)}) and a gene "
            f"of the expression ({some(sorted(known), 3)}). It has the variants {some(variants, 3)} and the genes "
            f"{some(genes, 3)}. Use the same ids, and head its columns 'variant' and 'gene'."
        )
    for kind, names in (
        ("gene is not in the expression", unknown_genes),
        ("variant is not genotyped", unknown_variants),
    ):
        if names:
            context.note(f"Left out {counted(len(names), 'eQTL')} whose {kind}: {some(dict.fromkeys(names))}.")
    return found


def choose_instruments(
    sources: Variables,
    candidates: dict[str, list[int]],
    instruments: Instruments,
    covariates: np.ndarray,
    context: Context,
) -> tuple[np.ndarray, np.ndarray, list[Frame]]:
    """The sources that have a usable variant, the one most strongly associated with each, and their frames."""
    columns, variants, frames, unusable, several = [], [], [], [], 0
    for column, gene in enumerate(sources.ids):
        rows, expression = np.array(candidates[gene]), sources.column(column)
        options = [
            (row, frame)
            for row, values in zip(rows.tolist(), instruments.values(rows), strict=True)
            if (frame := frame_of(covariates, expression, values, bool(instruments.discrete[row]))) is not None
        ]
        if not options:
            unusable.append(gene)
            continue
        several += len(options) > 1
        row, frame = options[0] if len(options) == 1 else min(options, key=lambda option: _log_p(option[1]))
        columns.append(column)
        variants.append(row)
        frames.append(frame)
    why = "is monomorphic, has too few samples, or determines the gene exactly"
    if not frames:
        raise EdgewiseError(f"No source has a usable instrument: the variant of each ({some(unusable)}) {why}.")
    if unusable:
        context.note(f"Left out {counted(len(unusable), 'source')} whose variant {why}: {some(unusable)}.")
    if several:
        context.note(f"Used the strongest of several variants for {counted(several, 'source')}.")
    return np.array(columns), np.array(variants), frames


def _log_p(frame: Frame) -> float:
    # Rounded, so that variants in full linkage tie and the first by id wins on any machine.
    return round(float(log_tails(np.array([max(frame.instrument_share, 0)]), frame.law(LINKAGE))[0]), 7)
