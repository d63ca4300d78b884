"""What `delta-fitness` is given: its options, and a screen's rows, whichever layout of file they came from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from edgewise.plugin import Context, EdgewiseError, Parameters, Table, TableSource, counted, flag, some
from edgewise_delta.common import Columns, Words, amounts, finite_numbers, refuse_rows

GUIDE_COUNTS = "paired guides"
_TEXT = ("a", "b", "condition")
_FOR_COUNTS = ("controls", "start", "samples", "doublings", "min_reads")
_NOT_FOR_COUNTS = ("temperature", "replicates", "singles")
_HO = "YDL227C"
"""The neutral locus that stands for "no second mutation" in a trigenic screen's query."""
_NUMBER = re.compile(r"(?i)[-+\d.,e]*|nan?|-?inf")
_HEADERS: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "Costanzo 2016": {
        "a": ("Query Strain ID",),
        "b": ("Array Strain ID",),
        "fitness_ab": ("Double mutant fitness",),
        "condition": ("Arraytype/Temp",),
        "fitness_a": ("Query single mutant fitness (SMF)",),
        "fitness_b": ("Array SMF",),
        "sd_ab": ("Double mutant fitness standard deviation",),
        "file_pvalue": ("P-value",),
    },
    "Kuzmin": {
        "a": ("Query strain ID",),
        "b": ("Array strain ID",),
        "fitness_ab": ("Combined mutant fitness", "Double/triple mutant fitness"),
        "fitness_a": ("Query single/double mutant fitness",),
        "fitness_b": ("Array single mutant fitness",),
        "sd_ab": ("Combined mutant fitness standard deviation", "Double/triple mutant fitness standard deviation"),
        "file_pvalue": ("P-value",),
        "file_adjusted": ("Adjusted genetic interaction score (epsilon or tau)",),
    },
    "plain": {
        "a": ("a", "gene_a", "query", "source"),
        "b": ("b", "gene_b", "array", "target"),
        "fitness_ab": ("fitness_ab",),
        "condition": ("temperature",),
        **{name: (name,) for name in ("fitness_a", "fitness_b", "se_a", "se_b", "se_ab", "sd_ab")},
    },
}
_POSITIONS: Mapping[int, tuple[str, str]] = {
    13: ("Costanzo 2010", "a - b - - - file_pvalue fitness_a se_a fitness_b se_b fitness_ab sd_ab"),
    12: ("SGA pipeline", "a b - - file_pvalue fitness_a se_a fitness_b se_b - fitness_ab sd_ab"),
}


class FitnessParameters(Parameters):
    measure: Literal["additive", "multiplicative", "log", "minimum"] = "additive"
    """The measure that is scored and selected. The others stand beside it."""
    level: Literal["gene", "strain"] = "gene"
    """What a node is: a gene with all its alleles (or guides), or one strain (or guide)."""
    repeats: Literal["mean", "strongest", "apart"] = "mean"
    """What to do with a pair's several rows: average them, keep the largest in size, or keep each as an edge."""
    orientations: Literal["separate", "merge"] | None = None
    """Keep query-array and array-query apart as directed edges, or merge them (the default for CRISPR counts only)."""
    temperature: int | None = None
    """Use only the rows of this temperature. In a file that gives none, it picks the column of --singles."""
    replicates: int = Field(default=1, ge=1)
    """The replicates behind each error in the file. A standard deviation is divided by the root of this number."""
    controls: Words = None
    """CRISPR counts: the control targets, as in CD81,AAVS1."""
    start: str | None = None
    """CRISPR counts: the column of the starting pool (default: the one named pDNA, plasmid, T0 or day0)."""
    samples: Words = None
    """CRISPR counts: the final samples to use, by column or cell line (default: all)."""
    doublings: float | None = Field(default=None, gt=0)
    """CRISPR counts: the controls' doublings, which turn fold changes into fitness and allow the other measures."""
    min_reads: int = Field(default=30, ge=1)
    """CRISPR counts: a guide pair with fewer reads than this in the starting pool has no value."""


@dataclass(frozen=True)
class Screen:
    strains: list[str]
    genes: list[str]
    """For each strain: its gene, two genes joined by "+", or nothing for a control."""
    doubly_mutant: np.ndarray
    """For each strain."""
    a: np.ndarray
    b: np.ndarray
    values: Columns
    """fitness_a, fitness_b, fitness_ab, and whichever of their errors and the file's own results there are."""
    condition: np.ndarray | None
    conditions: list[str]
    """Temperatures, or cell lines."""
    deviations: bool = False
    """Whether the doubles' errors came as standard deviations."""
    pooled: bool = False
    """Whether these are CRISPR counts, whose conditions are cell lines and are never combined."""
    relative: bool = True
    """False when fitness is known only up to a scale, which leaves the additive measure alone."""


def read_fitness(source: TableSource, parameters: FitnessParameters) -> Table:
    for layout, names in _HEADERS.items():
        found = {name: at for name, spellings in names.items() if (at := source.find(*spellings)) is not None}
        if {"a", "b", "fitness_ab"} <= set(found):
            return _read(source, layout, found, header=True)
    from edgewise_delta.fitness.crispr import read_guide_counts  # Only this layout needs pandas.

    if (counts := read_guide_counts(source, parameters)) is not None:
        return counts
    if len(source.header) in _POSITIONS and not source.named and all(map(_NUMBER.fullmatch, source.header[4:])):
        layout, order = _POSITIONS[len(source.header)]
        return _read(source, layout, {name: at for at, name in enumerate(order.split()) if name != "-"}, header=False)
    raise EdgewiseError(
        f"{source.origin} is in no layout of fitness that is known. Its first row is: {some(source.header, 14)}. "
        "Give a table with the columns a, b, fitness_a, fitness_b and fitness_ab; paired-guide counts with gene_a and "
        "gene_b; or a Costanzo or Kuzmin file that has the mutants' fitness (the cut-off files of 2010 do not)."
    )


def _read(source: TableSource, layout: str, positions: Mapping[str, int], *, header: bool) -> Table:
    table = source.read_text(positions, header=header, numbers=positions.keys() - _TEXT)
    table.facts["layout"] = layout
    return table


def read_singles(source: TableSource, parameters: Any) -> Table:
    """The strain table of Costanzo 2016, or ids with `fitness` and perhaps `se`. A temperature ends a column's name."""
    columns: dict[str, Any] = {"id": (source.column("id", "Strain ID", "strain", "gene"), "text")}
    for at, name in enumerate(source.header):
        if found := re.fullmatch(r"(?i)single mutant fitness \((\d+)\D*\)( stddev)?", name):
            columns[f"{'se' if found[2] else 'fitness'}{found[1]}"] = (at, "number")
    if len(columns) == 1:
        columns["fitness"] = (source.column("fitness"), "number")
        if (error := source.find("se", "sd", "stddev")) is not None:
            columns["se"] = (error, "number")
    return source.read(columns)


def screen_of(table: Table, singles: Table | None, parameters: FitnessParameters, context: Context) -> Screen:
    layout = table.facts["layout"]
    stated = {*parameters.model_dump(exclude_defaults=True), *(() if singles is None else ["singles"])}
    for name in stated.intersection(_NOT_FOR_COUNTS if layout == GUIDE_COUNTS else _FOR_COUNTS):
        raise EdgewiseError(f"{flag(name)} does not apply to {table.origin}, whose layout is {layout!r}. Leave it out.")
    if layout == GUIDE_COUNTS:
        from edgewise_delta.fitness.crispr import screen_of_counts

        return screen_of_counts(table, parameters, context)
    (a, b, strains), plain = table.shared_codes("a", "b"), layout == "plain"
    genes = strains if plain else [_gene(strain) for strain in strains]
    numeric = filter(table.is_numeric, table.data.column_names)
    values = {name: (amounts if name[:3] in ("se_", "sd_") else finite_numbers)(table, name) for name in numeric}
    deviations = "sd_ab" in values and "se_ab" not in values
    if (errors := values.pop("se_ab", values.pop("sd_ab", None))) is not None:
        values["se_ab"] = errors * (parameters.replicates**-0.5 if deviations else 1)
        values["se_ab"][errors == 0] = np.nan  # a spread of exactly 0 means that none was measured
    condition, conditions = None, ["" if parameters.temperature is None else str(parameters.temperature)]
    if "condition" in table:
        codes, labels = table.codes("condition")
        temperatures = [re.sub(r"^[A-Za-z]+(?=\d+$)", "", label) for label in labels]
        conditions = sorted(set(temperatures))
        condition = np.array(list(map(conditions.index, temperatures)), np.min_scalar_type(len(conditions)))[codes]
    for kind, listed in ({} if singles is None else _listed(singles, strains, genes, conditions, context)).items():
        for name, strain in ((f"{kind}_a", a), (f"{kind}_b", b)):
            own = values.get(name, np.nan)
            values[name] = np.where(np.isnan(own), listed[strain, 0 if condition is None else condition], own)
    if not {"fitness_a", "fitness_b"} <= set(values):
        raise EdgewiseError(
            f"{table.origin} lacks the fitness of the single mutants. Add the columns fitness_a and fitness_b, or "
            "give them with --singles."
        )
    doubly_mutant = np.array([not plain and "+" in gene for gene in genes])
    return Screen(strains, genes, doubly_mutant, a, b, values, condition, conditions, deviations)


def _gene(strain: str) -> str:
    parts = strain.partition("_")[0].split("+")
    return "+".join(sorted(part for part in parts if part != _HO)) if len(parts) > 1 else parts[0]


def _listed(table: Table, strains: list[str], genes: list[str], conditions: list[str], context: Context) -> Columns:
    """Fitness and its error, by strain and condition."""
    codes, ids = table.codes("id")
    refuse_rows(table, "id", np.bincount(codes)[codes] > 1, "this id has several rows. Keep one row for each strain.")
    row_of = {ids[code]: row for row, code in enumerate(codes.tolist())}
    rows = np.array([row_of.get(strain, row_of.get(gene, -1)) for strain, gene in zip(strains, genes, strict=True)])
    if (rows < 0).all():
        raise EdgewiseError(
            f"{table.origin} lists none of the screen's strains ({some(strains)}). Its ids are: {some(ids)}."
        )
    context.note(f"{table.name} lists {np.count_nonzero(rows >= 0):,} of the {counted(len(rows), 'strain')}.")
    suffixes = [""] * len(conditions) if "fitness" in table else conditions
    if not any(f"fitness{suffix}" in table for suffix in suffixes):
        known = some(name.removeprefix("fitness") for name in table.data.column_names if name.startswith("fitness"))
        raise EdgewiseError(f"{table.origin} gives fitness at {known} degrees. Say which applies with --temperature.")

    def column(name: str) -> np.ndarray:
        return np.append(finite_numbers(table, name), np.nan)[rows] if name in table else np.full(len(rows), np.nan)

    return {kind: np.column_stack([column(kind + suffix) for suffix in suffixes]) for kind in ("fitness", "se")}
