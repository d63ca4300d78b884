"""Markers as the analyses see them: counts of one allele, whatever the file held."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from edgewise.kernels import kernel
from edgewise.plugin import EdgewiseError, Matrix, pooled, some
from edgewise.plugin.genetics import Genome, chromosome_keys, chromosome_name

MISSING = -127
_VALUES_AT_ONCE = 1 << 19
_MOST_UNPACKED = 1 << 26
_SEX_CHROMOSOMES = {"X", "Y", "XY", "MT"}


@dataclass(frozen=True)
class Packed:
    """Some rows and columns of a large genotype input. Indexing unpacks just the rows that are asked for."""

    matrix: Matrix
    rows: np.ndarray
    columns: np.ndarray | None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.matrix.samples if self.columns is None else self.columns)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return (self.matrix.calls if self.matrix.hard_calls else self.matrix.floats)(self.rows[rows], self.columns)

    def take(self, chosen: np.ndarray, axis: int) -> "Packed | np.ndarray":
        if axis == 0:
            return replace(self, rows=self.rows[chosen]).unpacked_if_small()
        return replace(self, columns=chosen if self.columns is None else self.columns[chosen]).unpacked_if_small()

    def unpacked_if_small(self) -> "Packed | np.ndarray":
        return self[:] if self.shape[0] * self.shape[1] <= _MOST_UNPACKED else self


@dataclass(frozen=True)
class Markers:
    """The markers with calls of 0, 1 or 2 come first; those with dosages or burden scores follow."""

    ids: list[str]
    calls: np.ndarray | Packed
    """int8, markers by samples, with `MISSING`."""
    dosages: np.ndarray | Packed
    """Floats with NaN, for the markers after those of `calls`."""
    about: pd.DataFrame
    """A row for each marker: chromosome, position, centimorgans, counted_allele, other_allele; "" or NaN if unknown."""
    polygenic: bool = False
    """Whether these are polygenic scores."""

    def __len__(self) -> int:
        return len(self.ids)

    def counts(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """These markers by samples, as floats with NaN."""
        rows = np.asarray(rows, np.intp)
        called, values = rows < len(self.calls), np.empty((len(rows), self.calls.shape[1]))
        calls = self.calls[rows[called]]
        values[called] = np.where(calls == MISSING, np.nan, calls)
        values[~called] = self.dosages[rows[~called] - len(self.calls)]
        return values

    def values(self, rows: np.ndarray) -> np.ndarray:
        """These markers by samples, in the smallest type that holds them all. It may be a view."""
        called = rows < len(self.calls)
        if called.any() and not called.all():
            return self.counts(rows)
        held, rows = (self.calls, rows) if called.all() else (self.dosages, rows - len(self.calls))
        return held[rows[0] : rows[-1] + 1] if len(rows) and (np.diff(rows) == 1).all() else held[rows]

    def stretches(self, rows: np.ndarray | None = None) -> list[np.ndarray]:
        """These positions, or all, a few at a time."""
        rows, step = np.arange(len(self)) if rows is None else rows, _VALUES_AT_ONCE // self.calls.shape[1] + 1
        return [rows[start : start + step] for start in range(0, len(rows), step)]

    def take(self, rows: np.ndarray) -> "Markers":
        """The markers at these positions, among which those with calls must come first."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        called = rows < len(self.calls)
        taken = Markers(
            [self.ids[row] for row in rows],
            self.calls.take(rows[called], axis=0),
            self.dosages.take(rows[~called] - len(self.calls), axis=0),
            self.about.iloc[rows].reset_index(drop=True),
            self.polygenic,
        )
        if "sums" in vars(self):  # They cost a pass over the genotypes.
            vars(taken)["sums"] = self.sums[rows]
        return taken

    def of_samples(self, columns: np.ndarray) -> "Markers":
        if np.array_equal(columns, np.arange(self.calls.shape[1])):
            return self
        return replace(self, calls=self.calls.take(columns, axis=1), dosages=self.dosages.take(columns, axis=1))

    @cached_property
    def sums(self) -> np.ndarray:
        """For each marker, the sums of the powers 0 to 4 of its known values."""
        return np.concatenate([np.zeros((0, 5)), *(_power_sums(self.values(rows)) for rows in self.stretches())])

    def summary(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each marker: the samples typed, the counted allele's frequency, and whether the samples differ."""
        typed, total, squares = self.sums.T[:3]
        return typed, total / np.maximum(2 * typed, 1), typed * squares - total**2 > 1e-11 * typed * squares

    @cached_property
    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """Each marker's mean, and 1 over its standard deviation, or 0 for a constant."""
        typed, frequency, varies = self.summary()
        variances = self.sums[:, 2] / typed.clip(1) - 4 * frequency**2
        return 2 * frequency, np.where(varies, variances, np.inf) ** -0.5

    @cached_property
    def shapes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each marker's skewness and kurtosis."""
        (mean, scale), (_, _, second, third, fourth) = self.scaling, self.sums.T / self.sums[:, 0].clip(1)
        skew = (third - 3 * mean * second + 2 * mean**3) * scale**3
        return skew, (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) * scale**4

    def standardised(self, rows: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """These markers, or some of their `values`, in float32: a mean of 0, a variance of 1, and 0 if missing."""
        values = self.values(rows) if values is None else np.ascontiguousarray(values)
        _standardise(values, self.scaling[0][rows], self.scaling[1][rows], out := pooled(values.shape, np.float32))
        return out

    def main_effects(self, residuals: np.ndarray) -> np.ndarray:
        """Each marker's z in a score test of its additive effect."""
        scaled = (residuals / residuals.std()).astype(np.float32)
        scores = np.concatenate([self.standardised(rows) @ scaled for rows in self.stretches()])
        return scores / np.sqrt(self.sums[:, 0].clip(1))

    def on_sex_chromosomes(self) -> np.ndarray:
        """Among higher Roman numerals, as in yeast, X is the tenth."""
        keys = chromosome_keys(self.about["chromosome"].unique())
        return self.about["chromosome"].isin([name for name in keys if keys[name] in _SEX_CHROMOSOMES]).to_numpy()


def _power_sums(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.int8:
        counts = [np.bitwise_count(np.packbits(values == call, axis=1)).sum(axis=1) for call in range(3)]
        return np.transpose(counts) @ np.arange(3.0)[:, None] ** np.arange(5)
    typed = ~np.isnan(values)
    x = np.where(typed, values, np.float64(0))
    squares = x * x
    return np.column_stack([typed.sum(axis=1), x.sum(axis=1), *map(np.vecdot, (x, x, squares), (x, squares, squares))])


@kernel(inline=True)
def less_centre(value: float, centre: np.float32) -> np.float32:
    """A call or dosage less its marker's centre, or 0 if it is missing."""
    return np.float32(value) - centre if (value == value) & (value != MISSING) else np.float32(0)


@kernel(fast=True)
def _standardise(values: np.ndarray, centres: np.ndarray, scales: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(values)):
        centre, scale = np.float32(centres[row]), np.float32(scales[row])
        for s in range(values.shape[1]):
            out[row, s] = less_centre(values[row, s], centre) * scale


def described(matrix: Matrix) -> pd.DataFrame:
    """As `Markers.about`. Where the file gives no places, ids such as chr1:12345 do."""
    unknown = {"chromosome": "", "position": np.nan, "centimorgans": np.nan, "counted_allele": "", "other_allele": ""}
    given = () if matrix.annotations is None else matrix.annotations.column_names
    columns: dict[str, Any] = dict(unknown)
    for name in set(unknown).intersection(given):
        column = matrix.annotations[name].to_pandas()  # type: ignore[index]
        columns[name] = column.astype("str").fillna("") if unknown[name] == "" else column.astype(float)
    if "chromosome" in given:
        codes, names = pd.factorize(columns["chromosome"])
        columns["chromosome"] = pd.Index([chromosome_name(name) for name in names]).take(codes)
    elif (genome := Genome(None, matrix, [], lambda note: None)).chromosomes:
        places = genome.variants
        columns |= {"chromosome": np.array([*genome.chromosomes, ""])[places.chromosome], "position": places.start}
    return pd.DataFrame(columns, index=range(matrix.shape[1]))


def markers_of(matrix: Matrix) -> Markers:
    """Every marker of a genotype input, for all its samples."""
    for marker, labels in matrix.levels.items():
        raise EdgewiseError(
            f"{matrix.origin}, marker {marker}: {some(labels)} are not the genotypes of two alleles. Write them as AA, "
            "AG, GG or as 0, 1, 2."
        )
    about, none = described(matrix), np.zeros((0, len(matrix.samples)), np.int8)
    values = Packed(matrix, np.arange(len(about)), None).unpacked_if_small()
    if type(matrix) is Matrix:  # a table, which may hold any numbers, and in more digits than a genotype file
        values = matrix.values if matrix.values.dtype == np.int8 else matrix.dense()
        if len(wrong := np.argwhere((values > 2) | ((values < 0) & (values != MISSING)))):
            raise EdgewiseError(
                f"{matrix.origin}, marker {matrix.variables[wrong[0, 0]]}: {values[tuple(wrong[0])]:g} is not a count "
                "of 0 to 2 alleles. Recode it, or pass --missing-genotype if it marks a missing call."
            )
        values = matrix.calls() if matrix.hard_calls else np.ascontiguousarray(values)
    calls, dosages = (values, none.astype(np.float32)) if matrix.hard_calls else (none, values)
    return Markers(list(matrix.variables), calls, dosages, about)


def scores_of(table: Matrix) -> Markers:
    """Polygenic scores as markers, in standard deviations."""
    if text := [name for name in table.variables if name in table.levels]:
        raise EdgewiseError(f"{table.origin}: {some(text)} holds text. Name the scores with --polygenic-score.")
    values = np.ma.masked_invalid(table.dense())
    values = ((values - values.mean(axis=1)[:, None]) / values.std(axis=1)[:, None]).filled(np.nan)
    none = np.zeros((0, len(table.samples)), np.int8)
    return Markers(list(table.variables), none, values, described(replace(table, annotations=None)), polygenic=True)
