"""From a SynergyFinder table to the surviving fraction at each pair of doses."""

from itertools import combinations

import numpy as np

from edgewise.plugin import Context, EdgewiseError, Table, counted
from edgewise_delta import common
from edgewise_delta.common import Columns, distinct_rows, refuse_rows
from edgewise_delta.dose.inputs import DoseParameters, coded, conditions_of
from edgewise_delta.student import COPIES

_LARGEST_FRACTION = 3.0
_LEAST_UNTREATED = 0.3
_OUTLYING = 7.0  # median distances from a well's median, or about five standard deviations
_FEWEST_TO_JUDGE = 30
_EXACTLY_ONE, _MISSING = -2, -1


class Wells:
    """One for each matrix and pair of doses, with the replicates averaged. A cell is a well with both drugs."""

    def __init__(
        self, matrices: Columns, words: list[str], readings: Columns, parameters: DoseParameters, context: Context
    ) -> None:
        """`matrices` has their names, drugs and units, as positions in `words`."""
        self.matrices, self.words, self.count = matrices, words, len(matrices["block"])
        of_a, of_b = (distinct_rows(readings["matrix"], readings[dose])[0] for dose in ("dose_a", "dose_b"))
        well, firsts = distinct_rows(of_a, of_b)
        viability, variance, self.readings = readings["viability"], np.full(len(well), np.nan), np.bincount(well)
        if len(firsts) < len(well):
            kept = _without_outliers(well, readings["matrix"], (of_a, of_b), viability, context)
            viability, variance, self.readings = common.group_means(well, kept, len(firsts))
            variance = np.where(variance > COPIES, variance / self.readings, np.nan)
            of_a, of_b, readings = of_a[firsts], of_b[firsts], {name: one[firsts] for name, one in readings.items()}
        self.matrix, self.dose_a, self.dose_b = readings["matrix"], readings["dose_a"], readings["dose_b"]
        # The variance is that of the mean. Past the real wells stand an exact 1 and a missing one.
        self.viability, self.variance = np.append(viability, [1, np.nan]), np.append(variance, [0, np.nan])
        self.living = np.where(self.viability > 0, self.viability, np.nan)
        """The viabilities whose logarithms are taken."""
        self.floored, self.replicated = self.viability < (parameters.floor or -np.inf), (variance > 0).any()
        self.living[self.floored], self.own_variance = parameters.floor, np.where(self.floored, np.nan, self.variance)
        no_a, no_b = self.dose_a == 0, self.dose_b == 0
        measured = no_a & no_b & ~np.isnan(viability) & (parameters.untreated == "measured")
        self.untreated = _well_of_each(self.matrix, measured, self.count, _EXACTLY_ONE)
        self.cells = np.flatnonzero(~no_a & ~no_b)
        self.cell_matrix = self.matrix[self.cells]
        self.combined = np.bincount(self.cell_matrix, minlength=self.count) > 0
        self.series = of_a[self.cells], of_b[self.cells]
        """For each cell, a number shared by those of its matrix with the same dose_a, and one for dose_b."""
        only_a = _well_of_each(of_a, no_b, len(firsts), _MISSING)[self.series[0]]
        only_b = _well_of_each(of_b, no_a, len(firsts), _MISSING)[self.series[1]]
        self.corners = np.array([self.untreated[self.cell_matrix], only_b, only_a, self.cells])
        """Each cell's wells with no drug, the second alone, the first alone, and both."""


def _without_outliers(
    well: np.ndarray, matrix: np.ndarray, series: tuple[np.ndarray, ...], viability: np.ndarray, context: Context
) -> np.ndarray:
    """NaN for a reading far from the median of three or more, as of a well that got no cells or no drug."""
    import pandas as pd

    wells = pd.Series(viability).groupby(well)
    middle = wells.transform("median")
    distance = (viability - middle).abs().where(lambda one: (one > 0) & (wells.transform("count") > 2))
    # Noise differs between matrices, and grows with the viability.
    usual = [distance.groupby(alike).transform("median") for alike in (matrix, middle.rank(pct=True).round(1))]
    wild = (distance > _OUTLYING * np.maximum(*usual)) & (distance.count() >= _FEWEST_TO_JUDGE)
    # Two readings can fail alike, so one that fits its row and column better than the median does stays in.
    whole, row, column = (middle.groupby(group).transform("mean") for group in (matrix, *series))
    wild &= (viability - row * column / whole).abs() > (middle - row * column / whole).abs()
    if wild.any():
        context.note(f"Left out {counted(int(wild.sum()), 'reading')} far from the others of the same well.")
    return np.where(wild, np.nan, viability)


def _well_of_each(group: np.ndarray, marked: np.ndarray, count: int, otherwise: int) -> np.ndarray:
    wells, at = np.full(count, otherwise), np.flatnonzero(marked)
    wells[group[at]] = at
    return wells


def wells_of(table: Table, parameters: DoseParameters, context: Context) -> Wells:
    words = {"": 0}

    def in_words(codes: np.ndarray, labels: list[str]) -> np.ndarray:
        return np.array([words.setdefault(label, len(words)) for label in labels], np.int32)[codes]

    numbers = [number for number in "123" if f"drug{number}" in table]
    drugs = np.array([in_words(*coded(table, f"drug{number}")) for number in numbers])
    doses = _doses(table, numbers, drugs, context)
    given = doses > 0
    viability = _viability(table, parameters, given.sum(axis=0) == 0, context)
    names = {name: in_words(*coded(table, name)) for name in ("block", "cell_line")}
    experiment, firsts = distinct_rows(*names.values(), *drugs)
    pairs = distinct_rows(names["cell_line"][firsts], *np.sort(drugs[:, firsts], axis=0))[0]
    pooled = pairs[experiment] if parameters.per == "pair" else experiment
    names["condition"] = in_words(*conditions_of(table, experiment, pooled, given, parameters.conditions, context))
    experiment, firsts = distinct_rows(experiment, names["condition"])
    units = np.zeros((len(numbers), len(firsts)), np.int32)
    for side, number in enumerate(numbers):
        if f"unit{number}" not in table:
            continue
        unit = in_words(*coded(table, f"unit{number}"))
        units[side, experiment[given[side]]] = unit[given[side]]
        if len(mixed := drugs[side, given[side] & (units[side, experiment] != unit)]):
            drug = list(words)[mixed[0]]
            raise EdgewiseError(f"{table.origin}: one matrix gives {drug} in several units. Convert them to one.")

    # An experiment with three drugs has a matrix for each two, in the rows where the other is not given.
    described, read = [], []
    for part, (a, b) in enumerate(combinations(range(len(numbers)), 2)):
        sides = {"drug_a": drugs[a, firsts], "unit_a": units[a], "drug_b": drugs[b, firsts], "unit_b": units[b]}
        described.append({name: codes[firsts] for name, codes in names.items()} | sides)
        at = slice(None) if len(numbers) == 2 else (drugs[b] > 0) & ~given[3 - a - b]
        matrix = experiment[at] + part * len(firsts)
        read.append({"matrix": matrix, "dose_a": doses[a][at], "dose_b": doses[b][at], "viability": viability[at]})
    matrices, readings = common.concatenated(described), common.concatenated(read)
    _turn_one_way_round(matrices, readings)
    wells = Wells(matrices, list(words), readings, parameters, context)

    if not wells.combined.any():
        raise EdgewiseError(f"{table.origin} has no row with two drugs at doses above 0. Add the combinations.")
    if parameters.untreated == "measured" and (assumed := int(np.sum(wells.combined & (wells.untreated < 0)))):
        context.note(f"No untreated well in {counted(assumed, 'block')}: it was taken as 1.")
    if idle := int(np.sum(~wells.combined & (np.bincount(wells.matrix, minlength=wells.count) > 0))):
        context.note(f"Left out {counted(idle, 'block')} with no combination of two drugs.")
    return wells


def _doses(table: Table, numbers: list[str], drugs: np.ndarray, context: Context) -> np.ndarray:
    doses = np.array([common.amounts(table, f"conc{number}") for number in numbers])
    for number, own in zip("12", doses, strict=False):
        table.codes(f"drug{number}")  # This refuses a blank name.
        refuse_rows(table, f"conc{number}", np.isnan(own), "the dose is missing. Write 0 for no drug.")
    if "3" in numbers:
        unclear = np.where(drugs[2] == 0, doses[2] > 0, np.isnan(doses[2]))
        refuse_rows(table, "conc3", unclear, "the third drug needs both a name and a dose. Write 0 for no drug.")
        if triple := int(np.sum((doses > 0).all(axis=0))):
            context.note(f"Left out {counted(triple, 'row')} with three drugs at once; each two are scored alone.")
    return doses


def _viability(table: Table, parameters: DoseParameters, untreated: np.ndarray, context: Context) -> np.ndarray:
    response = common.finite_numbers(table, "response")
    if (missing := int(np.isnan(response).sum())) == len(response):
        raise EdgewiseError(f"{table.origin}: the column of responses is empty. Check that it was saved whole.")
    if missing:
        context.note(f"{counted(missing, 'row')} had no response.")
    sizes = np.abs(response[~np.isnan(response)])
    if parameters.scale is None and sizes.max() <= _LARGEST_FRACTION:
        raise EdgewiseError(
            f"{table.origin}: no response exceeds {_LARGEST_FRACTION:g}, so these may be fractions. State --scale "
            "fraction or --scale percent."
        )
    if parameters.scale == "fraction" and np.mean(sizes > _LARGEST_FRACTION) > 0.25:
        raise EdgewiseError(f"{table.origin}: the responses reach {sizes.max():.3g}, so use --scale percent.")
    share = response / (1 if parameters.scale == "fraction" else 100)
    viability = share if parameters.response == "viability" else 1 - share
    controls = viability[untreated & ~np.isnan(viability)]
    if len(controls) and np.median(controls) < _LEAST_UNTREATED:
        raise EdgewiseError(
            f"{table.origin}: read as {parameters.response}, the untreated wells have {np.median(controls):.0%} "
            "survival. Check --response and --scale."
        )
    return viability


def _turn_one_way_round(matrices: Columns, readings: Columns) -> None:
    """Give each pair of drugs the order that it first has."""
    a, b = matrices["drug_a"], matrices["drug_b"]
    pair, firsts = distinct_rows(np.minimum(a, b), np.maximum(a, b))
    turned = a != a[firsts][pair]
    common.swap_sides(matrices, "drug", turned)
    common.swap_sides(matrices, "unit", turned)
    common.swap_sides(readings, "dose", turned[readings["matrix"]])
