"""What the three scorers share."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from edgewise.plugin import Table, table_of, to_numpy, unknown

Columns = dict[str, np.ndarray]

RELATIONSHIP = "INTERACTS_WITH"
CITATION = "A self-consistent probabilistic formulation for inference of interactions. https://hal.science/hal-04734130"

SIGNS = np.array([-1.0, 1.0, 1.0, -1.0])
"""Of the logarithms of the surviving fractions in delta, for the cells 00, 01, 10 and 11."""
_HALVINGS = 50


def _as_words(value: Any) -> Any:
    if isinstance(value, Mapping):
        return [f"{key}={','.join(_as_words(setting))}" for key, setting in value.items()]
    if value is None:
        return None
    return [str(one) for one in value] if isinstance(value, Iterable) and not isinstance(value, str) else [str(value)]


Words = Annotated[list[str] | None, BeforeValidator(_as_words)]
"""An option that may be repeated. From Python it is one value, a list, or a mapping for NAME=VALUE."""


def split_names(words: list[str] | None, known: Container[str]) -> list[str]:
    """The names in a repeated option. Commas part them, except within a known name."""
    parts = (part.strip() for word in words or () for part in ([word] if word in known else word.split(",")))
    return list(dict.fromkeys(part for part in parts if part))


def refuse_unknown(names: Iterable[str], known: Sequence[str], what: str) -> None:
    if strangers := [name for name in names if name not in known]:
        raise unknown(f"{what} named", strangers[0], known)


def refuse_rows(table: Table, column: str, wrong: np.ndarray, problem: str) -> None:
    """Raise an error that points to the first wrong row, if there is one."""
    if wrong.any():
        raise table.error(int(np.argmax(wrong)), column, problem)


def finite_numbers(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column)
    refuse_rows(table, column, np.isinf(values), "the value is infinite. Correct it, or leave the cell empty.")
    return values


def amounts(table: Table, column: str) -> np.ndarray:
    """A column that can be neither negative nor infinite."""
    values = finite_numbers(table, column)
    refuse_rows(table, column, values < 0, "the value is negative. Correct it, or leave the cell empty.")
    return values


def group_means(groups: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's mean, sample variance and size, over the values that are present. NaN where there are too few."""
    present = ~np.isnan(values)
    groups, values = groups[present], values[present]
    sizes = np.bincount(groups, minlength=count)
    means = np.bincount(groups, values, count) / np.where(sizes > 0, sizes, np.nan)
    squares = np.bincount(groups, (values - means[groups]) ** 2, count)
    return means, squares / np.where(sizes > 1, sizes - 1, np.nan), sizes


def variance_of_sums(groups: np.ndarray, sources: np.ndarray, errors: np.ndarray, count: int) -> np.ndarray:
    """Of each group's sum of terms with these errors. Terms from one source err together, and others apart."""
    shared, firsts = distinct_rows(groups, sources)
    return np.bincount(groups[firsts], np.bincount(shared, errors) ** 2, count)


def first_that_applies(names: Iterable[str], applies: Mapping[str, np.ndarray]) -> np.ndarray:
    """For each row, the place of the first name that marks it, counted from 1; or 0."""
    places = {name: np.int8(place) for place, name in enumerate(names, 1) if name in applies}
    return np.select([applies[name] for name in places], list(places.values()), np.int8(0))


def distinct_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows as they first appear: each row's number, and each number's first row."""
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = column if column.dtype.kind == "i" else _factorised(column + 0.0)  # -0 becomes 0
        if keys.max(initial=0) > 1 << 30:  # The keys must not overflow.
            keys[:] = _factorised(keys)
        keys *= int(codes.max(initial=0)) + 2  # A code may be -1.
        keys += codes
    tidy = (keys[1:] >= keys[:-1]).all()  # Keys that already rise need no hashing.
    rising = keys if tidy else np.maximum.accumulate(keys := _factorised(keys).astype(np.int64))
    firsts = np.flatnonzero(np.r_[len(keys) > 0, rising[1:] > rising[:-1]])
    return np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(keys))) if tidy else keys, firsts


def _factorised(values: np.ndarray) -> np.ndarray:
    """As pandas.factorize, whose import would take longer than most jobs."""
    return to_numpy(table_of({"": values})[0].dictionary_encode("encode").combine_chunks().indices)


def concatenated(parts: Sequence[Columns]) -> Columns:
    return parts[0] if len(parts) == 1 else {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def swap_sides(columns: Columns, name: str, swapped: np.ndarray) -> None:
    """Exchange NAME_a and NAME_b in the rows that are marked."""
    a, b = columns[f"{name}_a"], columns[f"{name}_b"]
    if swapped.any():
        columns[f"{name}_a"], columns[f"{name}_b"] = np.where(swapped, b, a), np.where(swapped, a, b)


def bisect(holds: Callable[[np.ndarray], np.ndarray], most: np.ndarray) -> np.ndarray:
    """For each row, how far from 0 towards `most` a condition holds."""
    reached = 0 * most
    for halving in range(1, _HALVINGS):
        reached += holds(reached + most / 2**halving) * most / 2**halving
    return reached
