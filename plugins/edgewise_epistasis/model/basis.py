"""The columns that a model multiplies: coded genotypes, covariates and exposures, each with its recipe.

A basis is a table with a row for each column. A marker's column is `g0`, `g1` or `g2` for 0, 1 or 2 copies of the
counted allele, and `fill` for a missing call. Any other is a number, or the indicator of a `label`, less `centre`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from edgewise.plugin import Matrix
from edgewise_epistasis import codings
from edgewise_epistasis.crosses import Cross
from edgewise_epistasis.markers import Markers
from edgewise_epistasis.study import Study

_CHUNK = 256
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

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Markers by samples by genotypes. A dosage or score is shared out so that its mean is itself."""
        if self.cross:
            return self.cross.probabilities(rows)
        counts = self.markers.counts(rows)
        none, two = np.maximum(1 - counts, 0), np.maximum(counts - 1, 0)
        return np.stack([none, 1 - none - two, two], axis=-1)

    def values(self, basis: pd.DataFrame) -> np.ndarray:
        """The basis's columns by samples. A marker that is not there has its fill."""
        values = np.repeat(basis["fill"].to_numpy()[:, None], len(self), axis=1)
        is_marker = (basis["role"] == "marker").to_numpy()
        for at, name, centre in basis.loc[~is_marker, ["column", "centre"]].itertuples():
            values[at] = self.columns[name] - centre
        rows = pd.Index(self.markers.ids).get_indexer(basis["variable"])
        present, contrasts = np.flatnonzero(is_marker & (rows >= 0)), basis[GENOTYPE_COLUMNS].to_numpy()
        for start in range(0, len(present), _CHUNK):
            at = present[start : start + _CHUNK]
            coded = (self.probabilities(rows[at]) @ contrasts[at, :, None])[:, :, 0]
            values[at] = np.where(np.isnan(coded), values[at], coded)
        return values


def table(**columns: object) -> pd.DataFrame:
    frame = pd.DataFrame(columns).reindex(columns=[*_TEXT, *_NUMBERS])
    frame[_TEXT] = frame[_TEXT].astype(object).where(frame[_TEXT].notna(), "")
    return frame.astype(dict.fromkeys(_NUMBERS, float))


def genotype_shares(samples: Samples, rows: np.ndarray, train: np.ndarray) -> np.ndarray:
    """For each marker, the share of each genotype among the training samples that were typed."""
    totals = [np.zeros((0, 3))]
    for start in range(0, len(rows), _CHUNK):
        totals.append(
            np.ones(len(train)) @ np.nan_to_num(samples.probabilities(rows[start : start + _CHUNK])[:, train])
        )
    counts = np.concatenate(totals)
    return counts / counts.sum(axis=1, keepdims=True).clip(1e-300)


def marker_basis(samples: Samples, rows: np.ndarray, shares: np.ndarray, coding: codings.Coding) -> pd.DataFrame:
    """Only columns that the training samples can tell apart, so a marker may have fewer than its coding has."""
    owners, names, contrasts = [], [], []
    frequency = shares @ np.arange(3.0) / 2
    two_genotypes = samples.cross is not None and samples.cross.kind != "intercross" and coding != "additive"
    for index, row in enumerate(rows):
        seen = np.abs(shares[index]) > 1e-12
        own: codings.Coding = coding
        if two_genotypes:
            own, table_ = "additive", codings.two_genotypes(np.diag(seen))
        elif coding == "additive" or row >= len(samples.markers.calls):
            # The product of two plain counts would stand in for both main effects.
            own, seen, table_ = "additive", np.ones(3, bool), codings.contrasts("centred", frequency[index])[:, :1]
        else:
            table_ = codings.contrasts(coding, frequency[index])
        varying = [at for at, column in enumerate(table_.T) if len(set(column[seen])) > 1]
        for at in varying[: 3 if own == "indicators" else seen.sum() - 1] or [0]:
            owners.append(index)
            names.append(codings.EFFECTS[own][at])
            contrasts.append(table_[:, at])
    return marker_rows(samples, rows[owners], shares[owners], np.reshape(contrasts, (-1, 3)), names)


def marker_rows(
    samples: Samples, rows: np.ndarray, shares: np.ndarray, contrasts: np.ndarray, names: Sequence[str] | str
) -> pd.DataFrame:
    about = samples.markers.about.iloc[rows]
    return table(
        variable=[samples.markers.ids[row] for row in rows],
        role="marker",
        column=names,
        **dict(zip(GENOTYPE_COLUMNS, contrasts.T, strict=True)),
        fill=(shares * contrasts).sum(axis=1),
        frequency=shares @ np.arange(3.0) / 2,
        counted_allele=about["counted_allele"].to_numpy(object),
        other_allele=about["other_allele"].to_numpy(object),
    )


def measured_basis(study: Study, sources: Sequence[Matrix]) -> pd.DataFrame:
    """The intercept, covariates and exposures. `sources` are the tables that they came from."""
    labelled: dict[str, tuple[str, str, str]] = {}
    for source in sources:
        for variable in set(source.levels).intersection(source.variables):
            if any(name.startswith(f"{variable}=") for name in Samples.of(study).columns):
                present = set(source.samples)
                values = source.dense(source.positions([variable]), [one for one in study.samples if one in present])
                labels = [source.levels[variable][int(code)] for code in np.unique(values[~np.isnan(values)])]
                labelled |= {f"{variable}={label}": (variable, label, json.dumps(labels)) for label in labels}
    exposed = [name for exposure in study.exposures for name in exposure.column_names]
    names = [*(name for name in study.covariate_names if name not in exposed), *exposed]
    about = np.array([labelled.get(name, (name, "", "")) for name in names], object).T
    roles = ["intercept", *("exposure" if name in exposed else "covariate" for name in names[1:])]
    return table(variable=about[0], role=roles, column=names, label=about[1], labels=about[2], centre=0.0)
