"""Maps from markers to genes, and rare variants collapsed into one score for each gene."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd

from edgewise.plugin import EdgewiseError, Table, TableSource, counted, some
from edgewise.plugin.genetics import chromosome_keys
from edgewise_epistasis.study.markers import MISSING, Markers

Collapse = Literal["indicator", "sum", "weighted", "weights"]

GENE_MAP_HELP = (
    "A table of marker and gene (and perhaps weight), or of gene, chromosome, start and end, such as PLINK's gene list."
)


def read_gene_map(source: TableSource, parameters: Any) -> Table:
    gene = source.find("gene", "gene_id", "gene_name", "symbol", "name")
    chromosome, start = source.find("chromosome", "chr", "chrom"), source.find("start")
    end = source.find("end", "stop")
    first = source.header
    headless = gene is None and len(first) >= 4 and first[1].isdecimal() and first[2].isdecimal()
    if headless:
        chromosome, start, end, gene = range(4)
    if gene is not None and chromosome is not None and start is not None and end is not None:
        columns: dict[str, Any] = {"gene": (gene, "text"), "chromosome": (chromosome, "text")}
        return source.read(columns | {"start": (start, "number"), "end": (end, "number")}, header=not headless)
    if len(first) < 2:
        raise EdgewiseError(f"{source.origin} has one column. {GENE_MAP_HELP}")
    marker = source.find("marker", "snp", "variant", "rsid", "snp_id", "variant_id", "marker_id", "id")
    weight = source.find("weight")
    header = source.named or (gene, marker, weight) != (None, None, None)
    if marker is None:
        marker = 1 if gene == 0 else 0
    if gene is None:
        gene = 0 if marker == 1 else 1
    columns = {"marker": (marker, "text"), "gene": (gene, "text")}
    if weight is not None or (not header and len(first) == 3):
        columns["weight"] = (2 if weight is None else weight, "number")
    return source.read(columns, header=header)


def memberships(table: Table, ids: list[str], about: pd.DataFrame, *, required: bool = True) -> pd.DataFrame:
    """A row for each marker in each of its genes: `row` (its position in `ids`), `gene` and `weight`."""
    genes = np.array(table.text("gene", blank=True), object)
    if "marker" in table:
        rows = pd.Index(ids).get_indexer(table.text("marker", blank=True))
        weights = table.numbers("weight") if "weight" in table else np.nan
        found = pd.DataFrame({"row": rows, "gene": genes, "weight": weights})
    else:
        rows, lines = _within(table, about)
        found = pd.DataFrame({"row": rows, "gene": genes[lines], "weight": np.nan})
    found = found[(found["row"] >= 0) & (found["gene"] != "")].drop_duplicates(["row", "gene"])
    if found.empty and required:
        raise EdgewiseError(
            f"{table.origin} puts none of the markers ({some(ids, 3)}) in a gene. Use the same marker ids as the "
            "genotypes, or for intervals the same chromosome names and genome build."
        )
    return found.reset_index(drop=True)


def _within(table: Table, about: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    keys = chromosome_keys({*table.text("chromosome"), *about["chromosome"].unique()})
    chromosomes = np.array([keys[name] for name in table.text("chromosome")])
    starts, ends = table.numbers("start"), table.numbers("end")
    rows, lines = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    for name, positions in about.dropna(subset="position").groupby("chromosome")["position"]:
        positions = positions.sort_values()
        places, markers = positions.to_numpy(), positions.index.to_numpy()
        for line in np.flatnonzero((chromosomes == keys[name]) & (starts <= ends)):
            rows.append(markers[places.searchsorted(starts[line]) : places.searchsorted(ends[line], "right")])
            lines.append(np.full(len(rows[-1]), line))
    return np.concatenate(rows), np.concatenate(lines)


def burden_terms(markers: Markers, table: Table, method: Collapse, rare: float) -> pd.DataFrame:
    """The recipe of each gene's score: a row for each rare variant, with `gene`, `marker`, `weight` and `flipped`.

    A flipped variant's counted allele is the major one, so the score counts the other.
    """
    typed, frequency, _ = markers.summary()
    minor = np.minimum(frequency, 1 - frequency)
    terms = memberships(table, markers.ids, markers.about)
    terms = terms[((minor > 0) & (minor < rare))[terms["row"]]].reset_index(drop=True)
    if terms.empty:
        raise EdgewiseError(f"No variant in a gene of {table.origin} is rarer than {rare:g}. Raise --rare.")
    rows = terms.pop("row").to_numpy()
    terms["marker"], terms["flipped"] = [markers.ids[row] for row in rows], frequency[rows] > 0.5
    if method == "weighted":
        share = (2 * typed[rows] * minor[rows] + 1) / (2 * typed[rows] + 2)
        terms["weight"] = 1 / np.sqrt(typed[rows] * share * (1 - share))
    elif method != "weights":
        terms["weight"] = 1.0
    elif len(lacking := terms["marker"][~np.isfinite(terms["weight"])]):
        raise EdgewiseError(f"{table.origin} has no weight for {some(lacking)}. Give each one in a column 'weight'.")
    return terms


def burden_scores(markers: Markers, terms: pd.DataFrame, method: Collapse) -> Markers:
    """The genes as markers. A missing call counts as no rare allele, unless all of a gene's calls are missing."""
    rows = pd.Index(markers.ids).get_indexer(terms["marker"])
    groups = terms.groupby("gene", sort=False).indices
    scores = np.empty((len(groups), markers.calls.shape[1]))
    flipped, weights = terms["flipped"].to_numpy(), terms["weight"].to_numpy()
    for index, members in enumerate(groups.values()):
        counts = markers.counts(rows[members])
        copies = np.nan_to_num(np.where(flipped[members, None], 2 - counts, counts))
        score = (copies >= 0.5).any(axis=0) if method == "indicator" else weights[members] @ copies
        scores[index] = np.where(np.isnan(counts).all(axis=0), np.nan, score)
    about = markers.about.iloc[[rows[members[len(members) // 2]] for members in groups.values()]]
    about = about.assign(counted_allele="rare", other_allele="common").reset_index(drop=True)
    if method == "indicator":
        return Markers(list(groups), np.nan_to_num(scores, nan=MISSING).astype(np.int8), scores[:0], about)
    return Markers(list(groups), markers.calls[:0], scores, about)


def beside(markers: Markers, genes: Markers, note: Callable[[str], None]) -> Markers:
    """Markers and collapsed genes as one set."""
    if clashes := set(markers.ids) & set(genes.ids):
        raise EdgewiseError(f"{some(sorted(clashes))} names both a marker and a gene. Rename one of them.")
    note(f"{counted(len(genes), 'gene')} with collapsed rare variants, beside {counted(len(markers), 'marker')}.")
    is_dosage = np.concatenate([np.arange(len(part)) >= len(part.calls) for part in (markers, genes)])
    order, ids = np.argsort(is_dosage, kind="stable"), markers.ids + genes.ids
    return Markers(
        [ids[row] for row in order],
        np.concatenate([markers.calls[:], genes.calls[:]]),
        np.concatenate([markers.dosages[:], genes.dosages[:]]),
        pd.concat([markers.about, genes.about]).iloc[order].reset_index(drop=True),
    )
