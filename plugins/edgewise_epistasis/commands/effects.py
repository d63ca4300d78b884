"""`effects`: the model's mean prediction when every sample is given the same genotypes."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from edgewise import Workspace
from edgewise.plugin import EdgewiseError
from edgewise_epistasis.commands.training import Training
from edgewise_epistasis.model.basis import measured_value
from edgewise_epistasis.model.fits.problem import Products
from edgewise_epistasis.model.stored import Model

_PARTS = 20  # The draws are averaged in so many parts, to save memory.
_COLUMNS = ["source", "source_value", "target", "target_value", "samples"]
_FIGURES = [f"{name}{end}" for name in ("mean", "from_overall", "from_first") for end in ("", "_low", "_high")]


def effects(
    workspace: Workspace, run: Any, *, pair: Any | None = None, top: int = 3, confidence: float = 0.95
) -> pd.DataFrame:
    """Average a joint model's predictions for each combination of genotypes, with intervals.

    A genotype is a number of copies of the counted allele; a blank means left as observed. from_overall is the
    difference from the mean prediction, and from_first that from the first row of the same kind.

    Parameters
    ----------
    run
        A run of epistasis-model.
    pair
        One marker, two, or a marker and an exposure, with a comma between them (default: the run's edges).
    top
        How many of the strongest edges to describe.
    confidence
        The level of the intervals.

    Returns
    -------
    DataFrame
        A row for each combination, with its mean prediction, two differences and their intervals.

    Examples
    --------
    >>> import numpy as np, pandas as pd, edgewise as ew
    >>> random = np.random.default_rng(0)
    >>> calls = pd.DataFrame(random.binomial(2, 0.5, (300, 3)), columns=["rs1", "rs2", "rs3"])
    >>> traits = pd.DataFrame({"y": (calls.rs1 - 1) * (calls.rs2 - 1) + random.normal(size=300)})
    >>> run = ew.score("epistasis-model", genotypes=calls, traits=traits)
    >>> len(ew.effects(run, pair="rs1,rs2"))
    15

    References
    ----------
    Yi N (2010). Statistical analysis of genetic interactions. Genetics Research 92:443-459.
    """
    if not 0 < confidence < 1:
        raise EdgewiseError(f"--confidence {confidence}: give a number between 0 and 1, such as 0.95.")
    training = Training(workspace, run)
    pairs, notes = training.chosen(pair, top)
    averages, rows = Averages(training, Model.load(training.fitted), confidence), []
    overall = averages.mean({})
    for ends in pairs:
        source, target = [*(training.setup.ids[end] for end in ends), ""][:2]
        first, second = [*(_values_of(training, averages.model, end) for end in ends), []][:2]
        for cells in (product(first, second), product(first, [_AS_OBSERVED]), product([_AS_OBSERVED], second)):
            reference = None
            for one, other in cells:
                mean = averages.mean(one.rows | other.rows)
                reference = mean if reference is None else reference
                figures = np.ravel([averages.interval(part) for part in (mean, mean - overall, mean - reference)])
                count = np.rint(np.sum(one.members * other.members))
                rows.append([source, one.label, target, other.label, count, *figures])
    table = pd.DataFrame(rows, columns=_COLUMNS + _FIGURES).astype({"samples": "Int64"})
    table["note"] = np.where(table["samples"].fillna(1) == 0, "no sample has this combination", "")
    if averages.model.draws is None:
        given = "take the choice of terms and penalties as given"
        notes.append(f"The intervals {given}, so they are too narrow for weak effects.")
    if (study := training.setup.study).scale != "none":
        notes.append(f"The means are of {study.analysed}, to which the model was fitted.")
    table.attrs["notes"] = notes
    return table


class Value(NamedTuple):
    """One value that a variable is set to."""

    label: str
    rows: dict[int, Any]
    """What its rows of the basis then hold."""
    members: Any
    """Each sample's chance of having it; NaN where that means nothing."""


_AS_OBSERVED = Value("", {}, 1.0)


def _values_of(training: Training, model: Model, variable: int) -> list[Value]:
    setup, basis = training.setup, model.basis
    markers, is_marker = setup.study.markers, basis["role"] == "marker"
    if variable < len(markers):
        own = basis[is_marker & (basis["variable"] == setup.ids[variable])]
        chances = np.nan_to_num(training.samples.probabilities(np.array([variable]))[0])
        possible = [copies for copies in range(3) if not setup.study.cross or chances[:, copies].any()]
        called = variable < len(markers.calls)
        return [Value(str(g), own[f"g{g}"].to_dict(), chances[:, g] if called else np.nan) for g in possible]
    exposure = setup.study.exposures[variable - len(markers)]
    columns, own = exposure.columns[setup.everyone], basis[~is_marker & basis["column"].isin(exposure.column_names)]
    if labels := exposure.labels:
        distinct = np.eye(len(labels))[:, 1:]
    else:
        distinct = np.unique(columns, axis=0)
        distinct = distinct if len(distinct) <= 3 else columns.mean() + columns.std() * np.array([[-1], [0], [1]])
        labels = [f"{value:.4g}" for value in distinct[:, 0]]
    values = []
    for label, setting in zip(labels, distinct, strict=True):
        members = (columns == setting).all(axis=1) if len(np.unique(columns)) <= 3 else np.nan
        by_column = dict(zip(exposure.column_names, setting, strict=True))
        rows = {row.Index: measured_value(row, by_column[row.column]) for row in own.itertuples()}
        values.append(Value(label, rows, members))
    return values


class Averages:
    """A mean prediction is a vector that can be subtracted from another: its draws, or its value and gradient."""

    def __init__(self, training: Training, model: Model, confidence: float) -> None:
        self.model, self.confidence = model, confidence
        self.products = model.rows(training.samples)
        self.rows = self.products[:]
        if model.draws is None:
            self.draws, self.covariance = model.estimates[None], model.covariance(training.trait, self.rows)
        else:
            known = np.tile(model.estimates[model.free :], (len(model.draws), 1))
            self.draws = np.hstack([model.draws[:, :-1], known])
        self.eta = self.draws @ self.rows

    def mean(self, setting: dict[int, float]) -> np.ndarray:
        model, values = self.model, self.products.values.copy()
        values[list(setting)] = np.array(list(setting.values()))[:, None]
        changed = np.flatnonzero(np.isin(self.products.factors, list(setting)).any(axis=1))
        change = Products(values, self.products.factors)[changed] - self.rows[changed]
        if model.draws is not None:
            parts = np.array_split(np.arange(len(self.draws)), _PARTS)
            etas = (self.eta[part] + self.draws[np.ix_(part, changed)] @ change for part in parts)
            return np.concatenate([model.family.mean(eta).mean(axis=1) for eta in etas])
        mean, slope, _ = model.family.at(self.eta[0] + model.estimates[changed] @ change)
        gradient = self.rows @ slope
        gradient[changed] += change @ slope
        return np.append(mean.mean(), gradient[: model.free] / slope.size)

    def interval(self, mean: np.ndarray) -> tuple[float, float, float]:
        """From the draws, or by the delta method."""
        if self.model.draws is not None:
            low, high = np.quantile(mean, [(1 - self.confidence) / 2, (1 + self.confidence) / 2])
            return mean.mean(), low, high
        reach = ndtri((1 + self.confidence) / 2) * np.sqrt(max(mean[1:] @ self.covariance @ mean[1:], 0))
        return mean[0], mean[0] - reach, mean[0] + reach
