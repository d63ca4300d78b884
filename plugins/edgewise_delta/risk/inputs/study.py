"""A study: its factors, the contrasts to score, and the tables behind them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np

from edgewise.plugin import Context, EdgewiseError, Listed, Table, counted, some
from edgewise_delta.common import distinct_rows, refuse_rows, refuse_unknown, split_names
from edgewise_delta.risk.inputs.counting import Counter, cell_counter, row_counter
from edgewise_delta.risk.inputs.levels import Coder, Factor, check_levels, labelled, rank
from edgewise_delta.risk.inputs.rows import Rows
from edgewise_delta.risk.options import DeltaParameters

_BYTES_PER_CONTRAST = 80


@dataclass(frozen=True)
class Tables:
    """Some contrasts whose tables have one shape. Contrast k sets levels (x[k], y[k]) of table[k] against (0, 0)."""

    events: np.ndarray
    """By table, group, level of A and level of B."""
    sizes: np.ndarray
    table: np.ndarray
    x: np.ndarray
    y: np.ndarray
    keys: np.ndarray
    """For each contrast, a random number for either side that follows from its names alone."""
    pair_seeds: np.ndarray
    """For each table, one that follows from its factors and their references."""

    def __len__(self) -> int:
        return len(self.table)

    def by_group(self, contrast: int) -> tuple[np.ndarray, np.ndarray]:
        """Events and sizes of one contrast, with a row for each of its cells."""
        table, x, y = self.table[contrast], self.x[contrast], self.y[contrast]
        return self.events[table, :, [0, 0, x, x], [0, y, 0, y]], self.sizes[table, :, [0, 0, x, x], [0, y, 0, y]]

    def corners(self, values: np.ndarray) -> np.ndarray:
        """From values by table, group and levels, each contrast's cells 00, 01, 10 and 11 in each group."""
        if values.shape[2:] == (2, 2):
            return values.reshape(len(values), -1, 4).take(self.table, axis=0)
        return np.stack([values[self.table, :, x, y] for x in (0, self.x) for y in (0, self.y)], axis=-1)

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Events and sizes of the four cells. A stratum that lacks one of them is emptied."""
        sizes = self.corners(self.sizes)
        whole = (sizes > 0).all(axis=2, keepdims=True)
        return np.multiply(self.corners(self.events), whole, order="C"), np.multiply(sizes, whole, order="C")

    @cached_property
    def totals(self) -> tuple[np.ndarray, np.ndarray]:
        """Events and sizes of the four cells over all groups."""
        events, sizes = (self.corners(part.sum(axis=1, keepdims=True))[:, 0] for part in (self.events, self.sizes))
        return events, sizes


class Study:
    def __init__(
        self, factors: Sequence[Factor], a: np.ndarray, b: np.ndarray, counter: Counter, rows: Rows, seed: int
    ) -> None:
        self.kind, self.groups, self.adjustment, self.counter = rows.kind, rows.groups, rows.adjustment, counter
        self.survey = None if rows.adjustment is None else rows.adjustment.survey
        self.by_regression = rows.adjustment is not None and rows.adjustment.regression
        self.factors, self.a, self.b = factors, a, b
        self.widths = np.array([len(factor.levels) for factor in factors])
        self.first_level = np.cumsum(self.widths) - self.widths
        across = self.widths[b] - 1
        contrasts = (self.widths[a] - 1) * across
        self.pair = np.repeat(np.arange(len(a)), contrasts)
        within = np.arange(len(self.pair)) - (np.cumsum(contrasts) - contrasts)[self.pair]
        self.x, self.y = (1 + part.astype(np.int8) for part in np.divmod(within, across[self.pair]))
        self.labels = tuple(dict.fromkeys(level for factor in factors for level in factor.levels))
        self.label_of = _positions([level for factor in factors for level in factor.levels], self.labels)
        self.keys = np.array([_key(seed, one.name, level) for one in factors for level in one.levels], np.uint64)
        self.many_levels = len(self.pair) > len(a)
        self.references = list(dict.fromkeys(f"{one.name} = {one.levels[0]}" for one in factors))

    def pairs(self) -> Listed:
        names = [factor.name for factor in self.factors]
        nodes = list(dict.fromkeys(names))
        node_of = _positions(names, nodes)
        return Listed(nodes, node_of[self.a][self.pair], node_of[self.b][self.pair])

    def level_columns(self, edges: np.ndarray) -> dict[str, np.ndarray]:
        a, b = (self.first_level[side[self.pair[edges]]] for side in (self.a, self.b))
        levels = {"level_a": a + self.x[edges], "level_b": b + self.y[edges], "reference_a": a, "reference_b": b}
        return {name: self.label_of[at] for name, at in levels.items()}

    def tables(self, edges: np.ndarray) -> Iterator[tuple[np.ndarray, Tables]]:
        """The tables of some edges, shape by shape, each with the positions in `edges` that it covers."""
        pair = self.pair[edges]
        heights, widths = self.widths[self.a[pair]], self.widths[self.b[pair]]
        shape, firsts = distinct_rows(heights, widths)
        for number, first in enumerate(firsts):
            at, size = np.flatnonzero(shape == number), (heights[first], widths[first])
            pairs, table = np.unique(pair[at], return_inverse=True)
            a, b = self.first_level[self.a[pairs]], self.first_level[self.b[pairs]]
            cells = np.array([a, b])[..., None, None] + np.indices(size)[:, None]
            events, sizes = np.moveaxis(self.counter(cells.reshape(2, -1)).reshape(*cells.shape, -1), 4, 2)
            x, y = self.x[edges[at]], self.y[edges[at]]
            keys = self.keys[np.column_stack([a[table] + x, b[table] + y])]
            yield at, Tables(events, sizes, table, x, y, keys, self.keys[a] ^ self.keys[b])


def _positions(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    position = {name: index for index, name in enumerate(among)}
    return np.array([position[name] for name in names], np.int32)


def _key(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest())


def _repeated(*columns: np.ndarray) -> np.ndarray:
    cell = distinct_rows(*columns)[0]
    return np.bincount(cell)[cell] > 1


def study_of(table: Table, parameters: DeltaParameters, context: Context) -> Study:
    study = (_of_listed_cells if "factor_a" in table.facts else _of_rows)(table, parameters, context)
    context.note(f"Reference levels: {some(study.references, 12)}.")
    if guessed := dict.fromkeys(one.name for one in study.factors if one.guessed):
        context.note(f"The reference of {some(guessed, 12)} was taken from its wording; --reference sets another.")
    return study


def _of_rows(table: Table, parameters: DeltaParameters, context: Context) -> Study:
    """From a table with a column for each factor, whose rows are subjects or groups of them."""
    coder = Coder(table, parameters, table.facts["factors"])
    rows = Rows(table, coder, parameters, context)
    coded = coder.code(table.facts["factors"], "factors")
    if constant := [factor.name for factor, _ in coded if len(factor.levels) < 2]:
        context.note(f"Left out {counted(len(constant), 'factor')} with a single level: {some(constant)}.")
    coded = [(factor, codes) for factor, codes in coded if len(factor.levels) > 1]
    if len(coded) < 2:
        raise EdgewiseError(f"{table.origin}: a pair needs two factors that vary. Name them with --factors.")
    if gaps := [factor.name for factor, codes in coded if codes.min() < 0]:
        context.note(f"Missing values in {some(gaps)}: each pair uses the rows that have both its factors.")
    if rows.kind == "risks" and "total" not in table.facts:
        for (factor, codes), (other, other_codes) in combinations(coded, 2):
            problem = f"these levels of {factor.name} and {other.name} have several risks. Add a column total."
            refuse_rows(table, table.facts["risk"], _repeated(codes, other_codes), problem)
    needed = _BYTES_PER_CONTRAST * sum(len(factor.levels) - 1 for factor, _ in coded) ** 2 / 2
    context.require_memory(needed, f"Pairing {len(coded):,} factors", "Choose fewer with --factors.")
    a, b = np.triu_indices(len(coded), 1)
    return Study([factor for factor, _ in coded], a, b, row_counter(coded, rows), rows, parameters.seed)


def _of_listed_cells(table: Table, parameters: DeltaParameters, context: Context) -> Study:
    """From rows of factor_a, factor_b, level_a and level_b. Each pair has its own levels, so its own two factors."""
    facts = table.facts
    first, second, names = table.shared_codes(facts["factor_a"], facts["factor_b"])
    refuse_rows(table, facts["factor_b"], first == second, "a factor cannot be paired with itself. Remove the row.")
    coder = Coder(table, parameters, names)
    if cut := [name for name in coder.cuts if name in names]:
        raise EdgewiseError(f"--cut {cut[0]}: the levels in {table.origin} are already counted. Leave it out.")
    rows = Rows(table, coder, parameters, context)
    levels = np.array([_level_labels(table, facts[column]) for column in ("level_a", "level_b")])
    wanted = set(split_names(parameters.factors, set(names)))
    refuse_unknown(sorted(wanted.difference(names)), names, f"factor in {table.origin}")

    @cache
    def factor_of(name: str, labels: frozenset[str]) -> Factor:
        if len(labels) > parameters.max_levels:
            raise EdgewiseError(f"{table.origin}: {name} has {len(labels)} levels. Merge some, or raise --max-levels.")
        check_levels(table, name, own := sorted(sorted(labels), key=rank))
        return coder.factor(name, own, settled=bool(wanted) and name not in wanted)

    # Factor 2k is the first of pair k, and 2k + 1 its second. `cells` has the numbers of each row's two levels.
    pair, firsts = distinct_rows(np.minimum(first, second), np.maximum(first, second))
    levels = np.where(first == first[firsts][pair], levels, levels[::-1])
    factors, cells, numbered = [], np.empty(levels.shape, np.int64), 0
    for at in np.split(np.argsort(pair, kind="stable"), np.cumsum(np.bincount(pair))[:-1]):
        for side, name in enumerate((names[first[at[0]]], names[second[at[0]]])):
            factors.append(factor_of(name, frozenset(levels[side, at])))
            cells[side, at] = numbered + _positions(levels[side, at], factors[-1].levels)
            numbered += len(factors[-1].levels)

    cells, repeated = cells[:, rows.at], np.zeros(len(table), bool)
    repeated[rows.at] = _repeated(*cells, rows.group)
    problem = "this cell has several rows. Add them up, or name the column that tells them apart with --strata."
    refuse_rows(table, facts["level_b"], repeated, problem)
    shapes = np.reshape([len(factor.levels) for factor in factors], (-1, 2))
    size = int(shapes.prod(axis=1).sum()) * rows.groups
    context.require_memory(24 * size, f"The tables of {table.origin}", "Use fewer strata.")
    chosen = np.reshape([not wanted or factor.name in wanted for factor in factors], (-1, 2)).all(axis=1)
    if flat := int(np.sum(chosen & (shapes.min(axis=1) < 2))):
        context.note(f"Left out {counted(flat, 'pair')} in which a factor has a single level.")
    a = 2 * np.flatnonzero(chosen & (shapes.min(axis=1) > 1))
    if not len(a):
        raise EdgewiseError(f"{table.origin} has no pair of the chosen factors with two levels of each. Add its cells.")
    return Study(factors, a, a + 1, cell_counter(cells, rows), rows, parameters.seed)


def _level_labels(table: Table, column: str) -> np.ndarray:
    codes, labels = labelled(table, column)
    refuse_rows(table, column, codes < 0, "the level is missing. Fill it in or remove the row.")
    return np.array(labels, object)[codes]
