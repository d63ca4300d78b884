"""The sources: from the table of eQTLs to one instrument for each gene."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from edgewise import Run
from edgewise.plugin import Context, EdgewiseError, Inputs, Table, TableSource, counted, some
from edgewise.plugin.expression import FEWEST_FREE, Cohort, Variables, stretches
from edgewise.plugin.genetics import GENE_COLUMNS, VARIANT_COLUMNS, Genome, MarkerMap
from edgewise_findr import study
from edgewise_findr.frames import Frames, contrasts_of
from edgewise_findr.hidden_factors import HiddenFactors, unit_residuals
from edgewise_findr.instruments import Instruments
from edgewise_findr.likelihood import LINKAGE, null_of

_EQTL_FDR = 0.05


@dataclass(frozen=True)
class Sources:
    """Each field has an entry or a row for each gene that has an instrument."""

    ids: list[str]
    expression: np.ndarray
    lengths: np.ndarray
    """What the covariates leave of the expression."""
    variants: np.ndarray
    """The instrument's row in the genotypes."""
    genotypes: np.ndarray
    directions: np.ndarray
    """The genotypes, freed of the covariates and of length 1."""
    contrasts: np.ndarray
    labelled: np.ndarray


def read_eqtls(source: TableSource, parameters: Any) -> Table:
    if len(source.header) < 2:
        raise EdgewiseError(f"{source.origin} has one column, and eQTLs need two: variant and gene.")
    variant, gene = source.find(*VARIANT_COLUMNS), source.find(*GENE_COLUMNS)
    # Unknown column names are read as one more pair, which then matches nothing and is reported.
    header = source.named or variant is not None or gene is not None
    headed = variant is not None and gene is not None
    spare = (index for index, name in enumerate(source.header) if index not in (variant, gene) and (name or not header))
    variant, gene = (next(spare, 0) if index is None else index for index in (variant, gene))
    table = source.read({"variant": (variant, "text"), "gene": (gene, "text")}, header=header)
    table.facts["headed"] = headed
    return table


def _significant_eqtls(run: Run, context: Context) -> Table:
    """The edges of a run, from variants to genes, as a table of eQTLs."""
    edges = run.to_arrow()
    if "qvalue" in edges.column_names and run.complete:
        edges = edges.filter(np.asarray(edges["qvalue"]) <= _EQTL_FDR)
    if not len(edges):
        raise EdgewiseError(
            f"The run {run.name} has no eQTL at q <= {_EQTL_FDR}, so no gene has an instrument. Check that the "
            "positions are of the genotypes' genome build, and that the sample ids are not mixed up."
        )
    context.note(f"The instruments are {counted(len(edges), 'eQTL')} of the run {run.name}.")
    data = edges.select(["source", "target"]).rename_columns(["variant", "gene"])
    return Table(origin=f"The run {run.name}", data=data)


def eqtls_of(inputs: Inputs, context: Context) -> pd.DataFrame:
    """The usable pairs of `variant` and `gene` in the order of their ids, with the variant's `row` in the genotypes."""
    given, genotypes = inputs["eqtls"], inputs.matrix("genotypes")
    table = given if isinstance(given, Table) else _significant_eqtls(given, context)
    known = {gene for role in ("expression", "targets") if role in inputs for gene in inputs[role].variables}
    variants, genes = table.text("variant"), table.text("gene")
    if not known.intersection(genes) and known.intersection(variants):
        if table.facts.get("headed"):
            raise EdgewiseError(
                f"{table.origin}: its variants ({some(variants, 3)}) are ids of the expression, and its genes are not. "
                "Swap --expression and --genotypes, or else the headings of its two columns."
            )
        variants, genes = genes, variants
    eqtls = pd.DataFrame(sorted(set(zip(variants, genes, strict=True))), columns=["variant", "gene"])
    eqtls["row"], measured = genotypes.positions(eqtls["variant"].tolist()), eqtls["gene"].isin(known)
    if not (measured & (eqtls["row"] >= 0)).any():
        raise EdgewiseError(
            f"{table.origin}: no row names both a variant of the genotypes ({some(genotypes.names(slice(4)), 3)}) and "
            f"a gene of the expression ({some(sorted(known), 3)}). It has the variants {some(variants, 3)} and the "
            f"genes {some(genes, 3)}. Use the same ids, and head its columns 'variant' and 'gene'."
        )
    eqtls = _without(eqtls, ~measured, "gene is not in the expression", "gene", context)
    return _without(eqtls, eqtls["row"] < 0, "variant is not genotyped", "variant", context)


def cis_only(eqtls: pd.DataFrame, genome: Genome, markers: MarkerMap, window: int, context: Context) -> pd.DataFrame:
    """A variant that lies elsewhere acts through some other gene, and is no instrument."""
    owner, genes = pd.factorize(eqtls["gene"])
    genome.check_shared(places := genome.genes(genes.tolist())[owner])
    far = places.apart(genome.variants[eqtls["row"].to_numpy()]) > np.maximum(markers.cis_windows(places, None), window)
    why = f"lies more than {window:,} bases from its gene"
    if far.all():
        raise EdgewiseError(f"Every eQTL {why} ({some(genes)}). Use cis-eQTLs, and positions of one genome build.")
    return _without(eqtls, far, f"variant {why}", "gene", context)


def _without(eqtls: pd.DataFrame, unusable: Any, why: str, named: str, context: Context) -> pd.DataFrame:
    if len(names := eqtls[named][unusable]):
        context.note(f"Left out {counted(len(names), 'eQTL')} whose {why}: {some(names.unique())}.")
    return eqtls[~unusable]


def eqtls_among(eqtls: pd.DataFrame, genes: list[str]) -> np.ndarray:
    """Rows of a position among these genes and a row of the genotypes, gene by gene."""
    pairs = np.column_stack([pd.Index(genes).get_indexer(eqtls["gene"]), eqtls["row"]])
    return pairs[np.argsort(pairs[:, 0], kind="stable")][np.count_nonzero(pairs[:, 0] < 0) :]


def candidates_of(inputs: Inputs, listed: set[str], targets: Variables, cohort: Cohort, context: Context) -> Variables:
    """The genes that have an eQTL and are wanted as sources."""
    expression = inputs.matrix("expression")
    if not (genes := [gene for gene in expression.variables if gene in listed]):
        raise EdgewiseError(
            f"No gene of {expression.origin} ({some(expression.variables, 3)}) has an eQTL. Check --eqtls."
        )
    wanted = {genes[row] for row in study.chosen_rows(inputs, genes, "the genes with an eQTL", context).tolist()}
    if "targets" in inputs or wanted.isdisjoint(targets.ids):
        return cohort.variables(expression, context, np.sort(expression.positions(list(wanted))))
    return targets.take(np.flatnonzero([gene in wanted for gene in targets.ids]))


def choose_instruments(
    sources: Variables, eqtls: pd.DataFrame, instruments: Instruments, factors: HiddenFactors, context: Context
) -> Sources:
    """The sources that have a usable variant, each with the one that is most strongly associated with it."""
    pairs, covariates = eqtls_among(eqtls, sources.ids), factors.covariates

    def judge(part: np.ndarray) -> np.ndarray:
        distinct, repeats = np.unique(part[:, 0], return_inverse=True)
        frames = Frames.of(covariates, sources.with_gaps(distinct)[repeats], instruments.contrasts(part[:, 1]))
        sound = frames.sound & (frames.free - frames.contrasts - factors.count >= FEWEST_FREE - 2)
        return np.where(sound, null_of(LINKAGE, frames).log_tail(1 - frames.loadings[:, -1].clip(max=1) ** 2), np.nan)

    log_p = np.concatenate(context.map(judge, (pairs[part] for part in stretches(len(pairs), 3 * covariates.shape[1]))))
    pairs, log_p = pairs[~np.isnan(log_p)], log_p[~np.isnan(log_p)]
    options = np.bincount(pairs[:, 0], minlength=len(sources.ids))
    unusable = [sources.ids[source] for source in np.flatnonzero(options == 0).tolist()]
    why = "is monomorphic, has too few samples, or determines the gene exactly"
    if not len(pairs):
        raise EdgewiseError(f"No source has a usable instrument: the variant of each ({some(unusable)}) {why}.")
    if unusable:
        context.note(f"Left out {counted(len(unusable), 'source')} whose variant {why}: {some(unusable)}.")
    if options.max() > 1:
        context.note(f"Used the strongest of several variants for {counted(int((options > 1).sum()), 'source')}.")
        # Rounded, so that variants in full linkage tie and the first by id wins on any machine.
        order = np.lexsort([log_p.round(7), pairs[:, 0]])
        pairs = pairs[order[np.unique(pairs[order, 0], return_index=True)[1]]]
    chosen, variants = pairs.T
    ids, genotypes = [sources.ids[row] for row in chosen.tolist()], instruments.values(variants)
    codings = unit_residuals(genotypes, covariates), contrasts_of(genotypes, instruments.discrete[variants])
    expression = sources.with_gaps(chosen), sources.lengths[chosen]
    return Sources(ids, *expression, variants, genotypes, *codings, instruments.labelled[variants])
