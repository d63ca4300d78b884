"""Paired-guide CRISPR counts as a screen. A single mutant is a guide beside a control."""

import re
from itertools import combinations, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from edgewise.plugin import Context, EdgewiseError, Table, TableSource, counted, some
from edgewise_delta.common import Columns, amounts, concatenated, distinct_rows, refuse_unknown, split_names
from edgewise_delta.fitness.guide_errors import Library, Noise
from edgewise_delta.fitness.screen import GUIDE_COUNTS, FitnessParameters, Screen

_PSEUDOCOUNT = 0.5
_SIDE = r"([\W_]?([ab12]|left|right))?"
_GENE = rf"(?i)(.*[\W_])?(gene|target){_SIDE}([\W_]?(symbol|name))?{_SIDE}"
_GUIDE = rf"(?i)(.*[\W_])?(guide|s?grna|crrna|(proto)?spacer|sg){_SIDE}([\W_]?(id|name|seq|sequence))?{_SIDE}"
_FEWEST_EXPECTED = 2.0  # reads; below this the pseudo-count hides any further loss
_FLOORS = (0.0, *2 ** np.arange(-9, -1.5, 0.5))  # to try: the share of a construct's cells that nothing kills
_MOST_LIFT = 0.1  # log2
_NOISIER = 3  # beyond this ratio of variances, the mean of two replicates is worse than the better one
_FEWEST_TO_JUDGE = 100  # doubles
_START = r"(?i)pdna|plasmid|t0|day[\W_]?0"
_REPLICATE = r"(?i)[\W_]+(rep(licate)?[\W_]?([a-z]|\d+)|r\d+)$"


def _named(source: TableSource, pattern: str) -> list[int]:
    return [at for at, name in enumerate(source.header) if re.fullmatch(pattern, name)]


def _guide_columns(source: TableSource) -> tuple[list[int], list[int]]:
    """The two columns of guides, by name or else by holding DNA; and all that look like such."""
    rows = [row for row in source.head[1:] if len(row) == len(source.header)]
    columns = range(len(source.header) if rows else 0)
    sequences = [at for at in columns if all(re.fullmatch("(?i)[ACGTU]{15,40}", row[at]) for row in rows)]
    named = _named(source, _GUIDE)
    # A table may have both ids and sequences. The two of one kind differ in a single character of their names.
    twins = [
        [one, other]
        for one, other in combinations(named, 2)
        if sum(a != b for a, b in zip_longest(source.header[one], source.header[other])) == 1
    ]
    return next((two for two in (named, *twins, sequences) if len(two) == 2), []), [*named, *sequences]


def read_guide_counts(source: TableSource, parameters: FitnessParameters) -> Table | None:
    if len(genes := _named(source, _GENE)) != 2 or _named(source, "(?i).*fitness.*"):
        return None
    guides, like_guides = _guide_columns(source)
    starts = [source.column(parameters.start)] if parameters.start else _named(source, _START)
    if len(starts) != 1:
        raise EdgewiseError(
            f"{source.origin} looks like paired-guide counts. Name the column of the starting pool with --start. "
            f"Its columns are: {some(source.header, 20)}."
        )
    columns: dict[str, Any] = {"gene_a": (genes[0], "text"), "gene_b": (genes[1], "text")}
    if guides:
        columns |= {"guide_a": (guides[0], "text"), "guide_b": (guides[1], "text")}
    columns[source.header[starts[0]]] = (starts[0], "number")
    lines = {
        name: re.sub(_REPLICATE, "", name)
        for at, name in enumerate(source.header)
        if name and at not in (*genes, *like_guides, *starts)
    }
    known = [*dict.fromkeys([*lines.values(), *lines])]
    refuse_unknown(wanted := split_names(parameters.samples, known), known, f"sample or cell line in {source.origin}")
    lines = {name: line for name, line in lines.items() if not wanted or name in wanted or line in wanted}
    table = source.read(columns | {name: (source.column(name), "number" if wanted else "auto") for name in lines})
    for name in [name for name in lines if not table.is_numeric(name)]:
        if any(re.fullmatch(r"\d+", label) for label in table.codes(name, blank=True)[1]):
            table.numbers(name)  # counts with a slip among them: this names it
        table.notes.append(f"{source.name}: the column {name!r} holds no counts and was not used.")
        del lines[name]
    if not lines:
        raise EdgewiseError(f"{source.origin} has no counts beside the starting pool. Add the final samples.")
    if not guides:
        table.notes.append(
            f"{source.name}: no two columns of guides were found, so all the guides of a gene share one single. If "
            "there are such columns, name them guide_a and guide_b."
        )
    table.facts |= {"layout": GUIDE_COUNTS, "start": source.header[starts[0]], "lines": lines}
    return table


def screen_of_counts(table: Table, parameters: FitnessParameters, context: Context) -> Screen:
    if parameters.measure != "additive" and parameters.doublings is None:
        raise EdgewiseError(
            f"--measure {parameters.measure} needs fitness, and counts give only fold changes. Say with --doublings "
            "how often the controls doubled during the screen."
        )
    gene_a, gene_b, genes = table.shared_codes("gene_a", "gene_b")
    if not (controls := split_names(parameters.controls, genes)):
        raise EdgewiseError(
            f"{table.origin} holds paired-guide counts, whose singles are the guides beside a control. Name the "
            f"control targets with --controls. The targets are: {some(sorted(genes), 40)}."
        )
    refuse_unknown(controls, sorted(genes), f"target in {table.origin}")
    a, b, strains, strain_genes = gene_a, gene_b, genes, genes
    if "guide_a" in table:  # A guide's name may recur under another gene.
        guide_a, guide_b, names = table.shared_codes("guide_a", "guide_b")
        gene, guide = np.concatenate([gene_a, gene_b]), np.concatenate([guide_a, guide_b])
        numbers, firsts = distinct_rows(gene, guide)
        (a, b), strain_genes = numbers.reshape(2, -1), [genes[code] for code in gene[firsts]]
        strains = [f"{genes[gene[row]]}_{names[guide[row]]}" for row in firsts]
    library = Library((gene_a, gene_b), (a, b), np.isin(genes, controls))
    start = amounts(table, table.facts["start"])
    scarce = ~(start >= parameters.min_reads)
    if not (library.wild & ~scarce).any():
        raise EdgewiseError(
            f"{table.origin} has no pair of two controls with {parameters.min_reads} reads in the starting pool, so "
            "the wild type is unknown. Name every control with --controls, or lower --min-reads."
        )
    if scarce.any():
        context.note(
            f"Not used: {counted(int(scarce.sum()), 'guide pair')} with under {parameters.min_reads} starting reads."
        )
    of_sample, doubles = pd.Series(table.facts["lines"]), library.doubles
    counts = pd.DataFrame({name: np.where(scarce, np.nan, amounts(table, name)) for name in of_sample.index})
    lines = sorted(set(of_sample))
    of_lines = (counts.loc[:, of_sample == line] for line in lines)
    values = concatenated([_cell_line(library, own, start, parameters.doublings or 1, context) for own in of_lines])
    if dropped := int(values.pop("dropped").sum()):
        context.note(f"Not used: {counted(dropped, 'guide pair')} that fell far below others with the same guides.")
    if zeros := int((counts == 0).to_numpy().sum()):
        context.note(f"{counted(zeros, 'final count')} of 0 stay in: {_PSEUDOCOUNT} is added to every count.")
    context.note(f"{counted(len(start) - len(doubles), 'guide pair')} with a control gave the singles and wild type.")
    line, at = np.repeat(np.arange(len(lines)), len(doubles)), np.tile(doubles, len(lines))
    single, relative = np.zeros(len(strains), bool), parameters.doublings is not None
    return Screen(strains, strain_genes, single, a[at], b[at], values, line, lines, pooled=True, relative=relative)


def _failed(library: Library, changes: pd.DataFrame) -> pd.Index:
    """A replicate that was not selected, passed a bottleneck or was barely sequenced would spoil the others' mean."""
    noise = changes.apply(lambda one: (one[library.doubles] - library.singles(one.to_numpy())[0].sum(axis=0)).var())
    unexplained = noise / changes.var()
    failed = unexplained > _NOISIER * unexplained.min()
    return changes.columns[failed | (noise > _NOISIER * noise[~failed].min())]


def _lift(a: np.ndarray, b: np.ndarray, ab: np.ndarray) -> np.ndarray:
    """How far a floor raises each double's fold change. Cells that escape editing leave one, whose height is fitted."""
    lifts = [np.log2(at + (2**a - at).clip(0) * (2**b - at).clip(0) / (1 - at)) - a - b for at in _FLOORS]
    return min(lifts, key=lambda lift: np.nansum(np.abs(ab - a - b - lift)))


def _cell_line(
    library: Library, counts: pd.DataFrame, start: np.ndarray, doublings: float, context: Context
) -> Columns:
    """For each double: its fitness and its singles', their errors, and whether it was expected to vanish."""
    raw = (counts + _PSEUDOCOUNT).div(start + _PSEUDOCOUNT, axis=0).apply(np.log2)
    if (large := len(library.doubles) >= _FEWEST_TO_JUDGE) and len(failed := _failed(library, raw)):
        context.note(f"Not used: {some(failed)}, with over {_NOISIER} times another replicate's noise.")
        raw, counts = raw.drop(columns=failed), counts.drop(columns=failed)
    counting = 1 / (start + _PSEUDOCOUNT) + (1 / (counts + _PSEUDOCOUNT)).mean(axis=1) / counts.count(axis=1)
    dropped = Noise(library, raw - raw[library.wild].mean(), counting.to_numpy()).dropouts()
    raw[dropped] = np.nan
    depths = raw[library.wild].mean()  # the wild type's fold change cancels the depth of sequencing
    noise = Noise(library, (raw - depths) / doublings, counting.to_numpy())
    (a, b), ab = library.singles(noise.change)[0], noise.change[library.doubles]
    vanishing = start[library.doubles] * 2 ** (depths.mean() + doublings * (a + b)) < _FEWEST_EXPECTED
    if large:
        vanishing |= _lift(doublings * a, doublings * b, doublings * ab) > _MOST_LIFT
    values = {"fitness_a": 1 + a, "fitness_b": 1 + b, "fitness_ab": 1 + ab}
    return values | noise.errors() | {"vanishing": 1.0 * vanishing, "dropped": dropped}
