"""Tables about samples: choosing their columns, and reading a trait for what it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgewise.plugin import EdgewiseError, GenotypesInput, Inputs, Matrix, MatrixInput, Reading, counted, some, unknown
from edgewise_epistasis.study.families import FamilyName

_CASE_WORDS = ("case", "cases", "affected", "yes", "y", "true", "disease", "dead", "positive")
_PLINK_MISSING = -9


@dataclass(frozen=True)
class SampleTableInput(MatrixInput):
    """A table of traits, covariates or exposures, or a genotype file that carries some: a cross, or PLINK's .fam."""

    labels: bool = True

    def read(self, value: Any, reading: Reading, parameters: Any) -> Any:
        parsed = GenotypesInput(self.name, self.help).read(value, reading, parameters)
        return own_traits(parsed) if isinstance(parsed, Matrix) else parsed


def traits_of(inputs: Inputs) -> Matrix:
    if "traits" not in inputs and "genotypes" not in inputs:
        raise EdgewiseError("Give a table of traits with --traits.")
    return inputs.matrix("traits") if "traits" in inputs else own_traits(inputs.matrix("genotypes"))


def own_traits(genotypes: Matrix) -> Matrix:
    """The traits inside a genotype file."""
    traits = genotypes.facts.get("traits", {})
    columns = {name: cells for name, cells in traits.items() if cells.count(None) < len(cells)}
    if not columns:
        raise EdgewiseError(f"{genotypes.origin} holds no traits. Give a table of them with --traits.")
    levels, values = {}, []
    for name, cells in columns.items():
        if labels := sorted(set(cells) - {None}) if str in set(map(type, cells)) else None:
            levels[name], code = labels, {label: index for index, label in enumerate(labels)}
            cells = [code.get(cell) for cell in cells]
        values.append(np.array(cells, np.float64))
    return Matrix(
        origin=genotypes.origin,
        values=np.array(values),
        variables=list(columns),
        samples=genotypes.samples,
        levels=levels,
        facts={name: value for name, value in genotypes.facts.items() if name == "families"},
    )


def only(table: Matrix, names: Sequence[str]) -> Matrix:
    """These columns of a table. A name with commas may list several."""
    names = [part.strip() for name in names for part in ([name] if name in table.variables else name.split(","))]
    for name in names:
        if name not in table.variables:
            raise unknown(f"column in {table.origin} named", name, table.variables)
    names = list(dict.fromkeys(names))
    return replace(table, values=table.values[table.positions(names)], variables=names)


def named_columns(table: Matrix, samples: Sequence[str]) -> dict[str, tuple[np.ndarray, list[str], list[str]]]:
    """Each variable's regression columns, their names, and its labels, all but the first of which have a column."""
    found = {}
    for row, name in enumerate(table.variables):
        names, labels = [name], []
        if name in table.levels:
            values = table.dense([row], samples)[0]
            labels = [table.levels[name][int(level)] for level in np.unique(values[~np.isnan(values)])]
            names = [f"{name}={label}" for label in labels[1:]]
            if 2 * len(names) > len(samples):
                raise EdgewiseError(
                    f"{table.origin}, column {name!r}: nearly every sample has its own label, as with ids. Name the "
                    "columns to use with --covariate or --exposure."
                )
        found[name] = only(table, [name]).design(samples), names, labels
    return found


def read_trait(
    table: Matrix, family: FamilyName | None, case: str | None, note: Callable[[str], None]
) -> tuple[np.ndarray, FamilyName]:
    """The one column of `table` as numbers with NaN, and its family. A binary trait becomes 0 and 1."""
    name, values = table.variables[0], np.array(table.dense()[0], np.float64)
    where, labels = f"{table.origin}, column {name!r}", table.levels.get(name)
    if labels is None and family in (None, "binomial"):
        _blank_missing_codes(values, table, note)
    distinct = np.unique(values[~np.isnan(values)])
    spelt = [labels[int(value)] if labels else f"{value:g}" for value in distinct[:3]]
    if len(distinct) < 2:
        raise EdgewiseError(f"{where}: the trait has {counted(len(distinct), 'distinct value')}. Choose another.")
    if len(distinct) > 2 and (labels or family == "binomial" or case is not None):
        raise EdgewiseError(
            f"{where}: a binary trait has two values, and this has {len(distinct):,}. Recode it as two, or as numbers."
        )
    if len(distinct) == 2 and (labels or family in (None, "binomial")):
        case = case or next((label for label in spelt if label.lower() in _CASE_WORDS), spelt[1])
        if case not in spelt:
            raise EdgewiseError(f"{where}: no sample has --case {case}. The values are {some(spelt)}.")
        note(f"{name} is binary: {case} is a case and {spelt[1 - spelt.index(case)]} a control.")
        values = np.where(np.isnan(values), np.nan, values == distinct[spelt.index(case)])
        family = family or "binomial"
    known = values[~np.isnan(values)]
    if family == "poisson" and ((known < 0) | (known != np.rint(known))).any():
        raise EdgewiseError(f"{where}: a Poisson trait holds counts of 0 or more. Choose another --family.")
    if family == "gamma" and (known <= 0).any():
        raise EdgewiseError(f"{where}: a Gamma trait is above 0. Choose another --family.")
    return values, family or "gaussian"


def _blank_missing_codes(values: np.ndarray, table: Matrix, note: Callable[[str], None]) -> None:
    """Beside the two codes of a binary trait, -9 is missing; in PLINK's tables so is 0 beside 1 and 2."""
    distinct = set(np.unique(values[~np.isnan(values)]).tolist())
    codes = [_PLINK_MISSING] if distinct - {_PLINK_MISSING} in ({0, 1}, {1, 2}, {0, 1, 2}) else []
    if distinct - {_PLINK_MISSING} == {0, 1, 2} and "families" in table.facts:
        codes.append(0)
    for code in distinct.intersection(codes):
        note(
            f"{table.variables[0]}: read {code:g} as missing in {counted(int((values == code).sum()), 'sample')}, as "
            "PLINK does. If it is a value, pass --family gaussian."
        )
        values[values == code] = np.nan
