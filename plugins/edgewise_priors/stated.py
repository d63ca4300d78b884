"""Priors that the user states."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgewise import Run
from edgewise.plugin import EdgewiseError, Reading, Table, TableInput, TableSource, asserted_edges, some, unknown
from edgewise.plugin.networks import file_facts
from edgewise_priors.evidence import value_columns


@dataclass(frozen=True)
class Stated:
    """The databases' values are probabilities already, and a pair takes the highest."""

    baseline: float

    def priors(self, values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.fmax.reduce(values, axis=1), nan=self.baseline)


class CategoriesInput(TableInput):
    def read(self, value: Any, reading: Reading, parameters: Any) -> Any:
        if isinstance(value, Mapping) and all(isinstance(item, int | float) for item in value.values()):
            value = {"category": [str(key) for key in value], "probability": list(value.values())}
        return super().read(value, reading, parameters)


def read_categories(source: TableSource, parameters: Any) -> Table:
    if len(source.header) < 2:
        raise EdgewiseError(f"{source.origin} has one column, and --categories needs two: category and probability.")
    header = source.named or not source.header[1].lstrip("0.,")[:1].isdecimal()
    named = source.find("probability", "prior") if header else None
    names, numbers = (1, 0) if named == 0 else (0, named or 1)
    table = source.read({"category": (names, "text"), "probability": (numbers, "number")}, header=header)
    table.facts = {"heading": source.header[names] if header else ""}
    categories, seen = table.text("category"), set()
    for row, (category, probability) in enumerate(zip(categories, table.numbers("probability"), strict=True)):
        if not 0 < probability < 1:
            raise table.error(row, "probability", "give a number above 0 and below 1, so that the data can revise it.")
        if category.casefold() in seen:
            raise table.error(row, "category", f"{category} is given twice. Keep one row for it.")
        seen.add(category.casefold())
    return table


def categorised(
    networks: list[Run], table: Table, column: str | None, unlisted: float | None
) -> tuple[list[np.ndarray], Stated]:
    """The probability of each edge of each network, and of an unlisted pair."""
    stated = dict(zip(map(str.casefold, table.text("category")), table.numbers("probability").tolist(), strict=True))
    baseline = unlisted or stated.get("unlisted") or stated.get("baseline")
    if baseline is None:
        raise EdgewiseError(f"{table.origin} has no prior for unlisted pairs. Add a row 'unlisted' or pass --unlisted.")
    values = []
    for run in networks:
        edges, name = asserted_edges(run), file_facts(run)["name"]
        labels, codes = _labels(edges[_column(run, edges, table, column, stated)])
        # A cell may list several, as in "genetic;physical".
        kinds = [[label] if label.casefold() in stated else label.replace("|", ";").split(";") for label in labels]
        used = {kind for at in np.flatnonzero(np.bincount(codes)) for kind in kinds[at]}
        if lacking := sorted(kind for kind in used if kind.casefold() not in stated):
            raise EdgewiseError(
                f"{table.origin} gives no probability for {some(lacking, 10)} of {name}. Add a row for each."
            )
        values.append(np.array([max(stated.get(kind.casefold(), 0) for kind in cell) for cell in kinds])[codes])
    return values, Stated(baseline)


def _labels(column: Any) -> tuple[list[str], np.ndarray]:
    """Its distinct values as text, with "blank" last, and each row's position among them."""
    coded = column.dictionary_encode().combine_chunks()
    labels = [*coded.dictionary.cast("string").to_pylist(), "blank"]
    return labels, np.asarray(coded.indices.fill_null(len(labels) - 1))


def _column(run: Run, edges: Any, table: Table, asked: str | None, stated: Mapping[str, float]) -> str:
    """The column that was asked for, or that named like the table's first, or the only one with its categories."""
    name, columns = file_facts(run)["name"], value_columns(run)
    if asked and asked not in run.columns:
        raise unknown(f"column in {name} named", asked, columns)
    if asked or table.facts["heading"] in columns:
        return asked or table.facts["heading"]
    found = [one for one in columns if any(text.casefold() in stated for text in _labels(edges[one])[0][:-1][:999])]
    if len(found) != 1:
        raise EdgewiseError(
            f"Which column of {name} holds the categories of {table.origin}? Name it with --category-column. "
            f"Its columns are: {some(columns, 20) or 'only the two ends'}."
        )
    return found[0]
