"""The columns that a model multiplies: coded genotypes, covariates and exposures, each with its recipe.

A basis is a table with a row for each column. A marker's column is `g0`, `g1` or `g2` for 0, 1 or 2 copies of the
counted allele, and `fill` for a missing call. Any other is a number, or the indicator of a `label`, less `centre`;
a hinge is the positive part of that.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from edgewise_epistasis.study import codings
from edgewise_epistasis.study.assembly import Exposure, Study
from edgewise_epistasis.study.crosses import Cross
from edgewise_epistasis.study.markers import Markers
from edgewise_epistasis.study.traits import named_columns

GENOTYPE_COLUMNS = ["g0", "g1", "g2"]
_TEXT = ["variable", "role", "column", "label", "labels", "counted_allele", "other_allele"]
_NUMBERS = [*GENOTYPE_COLUMNS, "fill", "frequency", "centre"]


@dataclass(frozen=True)
class Samples:
    """What is known of some samples, apart from their trait."""

    markers: Markers
    cross: Cross | None
    columns: Mapping[str, np.ndarray]
    """Of covariates and exposures, by the column's name."""

    @classmethod
    def of(cls, study: Study) -> "Samples":
        columns = dict(zip(study.covariate_names, study.covariates.T, strict=True))
        for exposure in study.exposures:
            columns |= zip(exposure.column_names, exposure.columns.T, strict=True)
        return cls(study.markers, study.cross, columns)

    def __len__(self) -> int:
        return self.markers.calls.shape[1]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.markers.ids)}

    def take(self, chosen: np.ndarray) -> "Samples":
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return Samples(self.markers.of_samples(chosen), self.cross and self.cross.of_samples(chosen), columns)

    def exposure(self, exposure: Exposure) -> np.ndarray:
        """Its columns by samples."""
        return np.array([self.columns[name] for name in exposure.column_names])

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Markers by samples by genotypes. A dosage or score is shared out so that its mean is itself."""
        if self.cross:
            return self.cross.probabilities(rows)
        counts = self.markers.counts(rows)
        none, two = np.maximum(1 - counts, 0), np.maximum(counts - 1, 0)
        return np.stack([none, 1 - none - two, two], axis=-1)

    def values(self, basis: pd.DataFrame) -> np.ndarray:
        """The basis's columns by samples. A marker that is not there has its fill."""
        values, is_marker = np.empty((len(basis), len(self))), basis["role"].to_numpy() == "marker"
        contrasts = np.column_stack([basis[name] for name in ("fill", *GENOTYPE_COLUMNS)])
        rows = np.array([self.positions.get(name, -1) for name in basis["variable"].tolist()])
        called = 0 if self.cross else len(self.markers.calls)
        for at, row in zip(np.flatnonzero(~is_marker), basis[~is_marker].itertuples(), strict=True):
            values[at] = measured_value(row, self.columns[row.column])
        for at in np.flatnonzero(is_marker & (rows < called)):  # A missing call is clipped to the fill.
            values[at] = contrasts[at].take(self.markers.calls[rows[at]] + 1 if rows[at] >= 0 else 0, mode="clip")
        for some in self.markers.stretches(np.flatnonzero(is_marker & (rows >= called))):
            coded = (self.probabilities(rows[some]) @ contrasts[some, 1:, None])[:, :, 0]
            values[some] = np.where(np.isnan(coded), contrasts[some, :1], coded)
        return values

    def shares(self, rows: np.ndarray) -> np.ndarray:
        """For each marker, the share of each genotype among the samples that were typed."""
        counts = np.ones(len(self)) @ np.nan_to_num(self.probabilities(rows))
        return counts / counts.sum(axis=1, keepdims=True).clip(1e-300)


def measured_value(row: Any, value: np.ndarray) -> np.ndarray:
    """What a row of a basis holds where its covariate or exposure has this value."""
    return np.maximum(value - row.centre, 0 if row.role == "hinge" else -np.inf)


def _table(**columns: Any) -> pd.DataFrame:
    count = len(columns["variable"])
    text = {name: pd.Series(np.full(count, columns.get(name, ""), object), dtype=object) for name in _TEXT}
    return pd.DataFrame(text | {name: columns.get(name, np.nan) for name in _NUMBERS})


def marker_basis(samples: Samples, rows: np.ndarray, coding: codings.Coding) -> pd.DataFrame:
    """Only columns that these samples can tell apart, so a marker may have fewer than its coding has."""
    shares = np.concatenate([samples.shares(some) for some in samples.markers.stretches(rows)])
    frequency, columns = shares @ np.arange(3.0) / 2, []
    two_genotypes = samples.cross is not None and samples.cross.kind != "intercross" and coding != "additive"
    for index, row in enumerate(rows):
        seen, own = np.abs(shares[index]) > 1e-12, coding
        if two_genotypes:
            own, table = "additive", np.eye(3)[:, np.flatnonzero(seen)[-1:]] - 0.5  # 1/2 for the higher genotype
        elif coding == "additive" or row >= len(samples.markers.calls):
            # The product of two plain counts would stand in for both main effects.
            own, seen, table = "additive", np.ones(3, bool), codings.contrasts("centred", frequency[index])[:, :1]
        else:
            table = codings.contrasts(coding, frequency[index])
        varying = [at for at, column in enumerate(table.T) if len(set(column[seen])) > 1]
        for at in varying[: 3 if own == "indicators" else seen.sum() - 1] or [0]:
            columns.append((index, codings.EFFECTS[own][at], table[:, at]))
    owners, names, contrasts = map(np.array, zip(*columns, strict=True))
    about = samples.markers.about.iloc[rows[owners]]
    return _table(
        variable=[samples.markers.ids[row] for row in rows[owners]],
        role="marker",
        column=names,
        **dict(zip(GENOTYPE_COLUMNS, contrasts.T, strict=True)),
        fill=(shares[owners] * contrasts).sum(axis=1),
        frequency=frequency[owners],
        **about[["counted_allele", "other_allele"]],
    )


def measured_basis(study: Study) -> pd.DataFrame:
    """The intercept, covariates and exposures."""
    labelled = {
        column: (variable, label, json.dumps(labels))
        for table in study.tables
        for variable, (_, columns, labels) in named_columns(table, study.samples).items()
        for column, label in zip(columns, labels[1:], strict=False)
    }
    exposed = [name for exposure in study.exposures for name in exposure.column_names]
    names = [*(name for name in study.covariate_names if name not in exposed), *exposed]
    about = np.array([labelled.get(name, (name, "", "")) for name in names], object).T
    roles = ["intercept", *("exposure" if name in exposed else "covariate" for name in names[1:])]
    return _table(variable=about[0], role=roles, column=names, label=about[1], labels=about[2], centre=0.0)
