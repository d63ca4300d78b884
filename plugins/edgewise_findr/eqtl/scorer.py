"""The scorer `eqtl`: each gene's lead cis variant, with a p-value for the gene as a whole."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from edgewise.plugin import (
    Block,
    Context,
    Edges,
    EdgewiseError,
    GenotypesInput,
    Inputs,
    Listed,
    Plan,
    Scorer,
    Scores,
    counted,
    some,
)
from edgewise.plugin.expression import COVARIATES, EXPRESSION, Cohort, ExpressionParameters
from edgewise.plugin.genetics import Genome, MarkerMap, Places, PositionsInput, has_places
from edgewise_findr.ancestry import given_ancestry, one_of_each, spread_of
from edgewise_findr.eqtl.cis_scan import FIELDS, CisScan
from edgewise_findr.hidden_factors import HiddenFactors, HowMany
from edgewise_findr.replicates import between_donors, donors_by_expression

POSITIONS = PositionsInput(
    "positions",
    "Where the genes lie, and the variants if their file does not say: a table of id, chromosome and position (or "
    "start and end), a BioMart export, BED, GTF or GFF.",
    required=False,
)
_COLUMNS = {
    "effect": "of one counted allele, in standard deviations of the gene's normal scores",
    "se": "its standard error",
    "nominal_pvalue": "of the lead variant alone",
    "variants": "how many variants were tested",
    "distance": "bases from the gene to the lead variant",
    "frequency": "of the counted allele: half the mean genotype",
}


class EqtlParameters(ExpressionParameters):
    hidden_factors: HowMany = "auto"
    """How many hidden factors, such as batches and cell types, to adjust for. auto: all that stand out from the noise,
    up to 20. 0: none."""
    ancestry: bool | None = None
    """Adjust for ancestry and kinship where the genotypes show them (default: yes, unless --hidden-factors is 0)."""
    cis_window: int | None = Field(default=None, ge=0)
    """Test the variants within this many bases of a gene (default: 1,000,000, or in a cross the reach of tight
    linkage)."""
    min_maf: float = Field(default=0.01, ge=0, lt=0.5)
    """Leave out variants whose minor allele is rarer than this."""

    @property
    def adjusts_for_ancestry(self) -> bool:
        return self.hidden_factors != 0 if self.ancestry is None else self.ancestry


class Eqtl(Scorer[EqtlParameters]):
    """Each gene's strongest variant in cis, and whether the gene has an eQTL at all.

    The p-value is the gene's. It combines the tests of all variants in the window, and holds under linkage.
    """

    name = "eqtl"
    citation = "Liu and Xie 2020. Cauchy combination test. J Am Stat Assoc 115:393-402."
    inputs = (
        EXPRESSION,
        GenotypesInput("genotypes", "Genotypes of the same samples: calls or dosages."),
        POSITIONS,
        COVARIATES,
    )
    parameters = EqtlParameters

    def prepare(self, inputs: Inputs, parameters: EqtlParameters, context: Context) -> Plan:
        expression, genotypes = inputs.matrix("expression"), inputs.matrix("genotypes")
        if grouped := [name for name, levels in genotypes.levels.items() if len(levels) > 2]:
            raise EdgewiseError(f"{genotypes.origin}: {some(grouped)} holds labels. Give counts of one allele, 0 to 2.")
        if "positions" not in inputs and not has_places(expression):
            raise EdgewiseError(
                f"To find cis-eQTLs, give the positions of the genes of {expression.origin} with --positions. "
                "For `causal`, a table of known eQTLs in --eqtls will do instead."
            )
        cohort = Cohort.of(inputs, parameters.normalise, context)
        markers, places = _placed(inputs, cohort.samples, context)
        if parameters.adjusts_for_ancestry:
            cohort = given_ancestry(inputs, cohort, markers, context)
            donors, spread = donors_by_expression(inputs, cohort), spread_of(markers)
            if donors is not None and between_donors(genotypes.dense(spread, cohort.samples), donors).mean() > 0.5:
                cohort = one_of_each(inputs, cohort, donors, context)
            markers = replace(markers, samples=cohort.samples)
        genes, covariates = cohort.variables(expression, context), cohort.covariates
        places = places[expression.positions(genes.ids)]
        first, stop = markers.within(places, markers.cis_windows(places, parameters.cis_window))
        window = markers.cis_window() if parameters.cis_window is None else parameters.cis_window
        if parameters.cis_window is None and markers.is_cross:
            context.note(f"Linkage is long, as in a cross, so the cis window is {window:,} bases: its tight reach.")
        factors = HiddenFactors.of(genes.ids, genes.values, covariates, parameters.hidden_factors, context)
        scan = CisScan(markers, genes, places, first, stop, factors, parameters.min_maf)
        found = context.spread(scan.leads, scan.regions(), "Mapping eQTLs")
        why = f"no variant of frequency {parameters.min_maf:g} or more within {window:,} bases"
        if not any(len(region["gene"]) for region in found):
            raise EdgewiseError(f"Every gene has {why}. Check that the positions are of one genome build.")
        leads = pd.DataFrame({name: np.concatenate([region[name] for region in found]) for name in FIELDS})
        leads = leads.astype(dict.fromkeys(["gene", "at", "variants"], np.int64)).sort_values("gene")
        lacking = [genes.ids[gene] for gene in np.setdiff1d(np.flatnonzero(places.known), leads["gene"])]
        if lacking:
            context.note(f"Left out {counted(len(lacking), 'gene')} with {why}: {some(lacking)}.")
        hidden = f" The tests were adjusted for {counted(factors.count, 'hidden factor')}." if factors.count else ""
        edges = Edges(
            "ASSOCIATED_WITH",
            True,
            "-log10 p of the gene",
            _COLUMNS,
            correction="bh",
            bounds=(0, None),
            question="Which genes have a variant nearby that is associated with their expression?",
            signs=("lower expression with the counted allele", "higher expression with the counted allele"),
            sign_column="effect",
            method=f"{genes.method} Each gene was regressed on each variant within {window:,} bases"
            f"{cohort.given}.{hidden} Its p-values were joined by Cauchy combination.",
        )
        return _plan(leads, scan, edges)

    def score(self, state: dict[str, Any], block: Block) -> Scores:
        columns = {name: values[block.rows] for name, values in state.items()}
        log_p = columns.pop("log_p")
        return Scores(abs(log_p) / np.log(10), log_p, columns=columns)


def _placed(inputs: Inputs, samples: list[str], context: Context) -> tuple[MarkerMap, Places]:
    expression = inputs.matrix("expression")
    genome = Genome(inputs.get("positions"), inputs.matrix("genotypes"), [expression], context.note)
    genes = genome.genes(expression.variables)
    genome.check_placed("gene", genes.known, expression.variables, "Left out")
    genome.check_placed("variant", genome.variants.known, None, "Left out")
    genome.check_shared(genes)
    return MarkerMap.of(genome, samples), genes


def _plan(leads: pd.DataFrame, scan: CisScan, edges: Edges) -> Plan:
    genotypes, genes = scan.markers.genotypes, leads["gene"].to_numpy()
    rows, at, places = scan.markers.rows[leads["at"]], scan.markers.positions[leads["at"]], scan.places[genes]
    leads["distance"] = np.maximum(places.start - at, at - places.end).clip(0).astype(np.int64)
    columns: dict[str, Any] = {name: leads[name].to_numpy() for name in (*_COLUMNS, "log_p")}
    if genotypes.annotations is not None and "counted_allele" in genotypes.annotations.column_names:
        columns["counted_allele"] = genotypes.annotations["counted_allele"].take(rows).cast("string").combine_chunks()
        edges = replace(edges, columns={**edges.columns, "counted_allele": "the allele whose effect this is"})
    ends, nodes = pd.factorize(np.array([*genotypes.names(rows), *(scan.genes.ids[gene] for gene in genes)], object))
    return Plan(columns, Listed(nodes.tolist(), *np.split(ends, 2)), edges)
