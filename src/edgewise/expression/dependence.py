"""Samples that count for less than their number: replicates, time series, and samples of unequal noise.

If the samples have the correlations C across genes, the variance of r between unrelated genes is raised by the factor
sum(C^2) / n (Clifford, Richardson and Hemon 1989, Biometrics 45:123). Programmes that move many genes raise that sum
too, and are no artefact. So it is taken only within groups of samples that are linked as neighbours.
"""

from collections.abc import Callable

import numpy as np

from edgewise.contract.context import Context
from edgewise.expression.options import ExpressionParameters
from edgewise.expression.variables import Variables
from edgewise.expression.vectors import MEDIAN_TO_SD, spread_rows, standardise

_FEWEST_GENES, _MOST_GENES = 100, 1000
_FEWEST_SAMPLES, MOST_COMPARED = 8, 1500
_RIDGE = 2
_COPY, _CLEAR, _LIKELY = 10, 5, 3.5
"""In standard deviations: the neighbours that show dependence if a few or many have one, and those that then count."""
_LAG = 4
_STRETCH, _GENES_FOR_NEIGHBOURS = 300, 500
_GENES_FOR_NOISE = 300
_OUTLYING, _MOST_OUTLYING = 3, 5


class DependenceParameters(ExpressionParameters):
    independent: bool = False
    """Count every sample in the tests, even where they look like replicates or a time series, or differ in noise."""

    def share_counted(self, variables: Variables, context: Context, *, robust: bool = False) -> float:
        """The share of the samples that a test may count, with a note unless it is 1.

        A `robust` test allows for unequal noise by itself.
        """
        if self.independent:
            return 1.0
        share, why, cure = _independent_share(variables), "look like replicates or a time series", "Means of replicates"
        if not robust and (noisy := _share_given_noise(variables)) < share:
            share, why, cure = noisy, "differ in how much they vary", "Leaving out the noisiest"
        if share < 1:
            samples = variables.values.shape[1]
            context.note(
                f"The samples {why}, so the tests count {samples:,} of them as {share * samples:,.0f} "
                f"(--independent counts all). {cure} may find more."
            )
        return share


def _share_given_noise(variables: Variables) -> float:
    """A few noisy samples decide every correlation. That raises the variance of r by the pairs' kurtosis (Mardia 1970).

    A small excess matters only where most pairs are unrelated, which the spread of r shows.
    """
    rows = np.setdiff1d(np.flatnonzero(abs(variables.skew) < 1), variables.incomplete)
    if len(rows) < _FEWEST_GENES:
        return 1.0
    unit = variables.values[rows[spread_rows([variables.ids[row] for row in rows], _GENES_FOR_NOISE)]]
    squares, noise, samples = (unit @ unit.T) ** 2, np.mean(unit**2, axis=0), unit.shape[1]
    # A few failed samples tend to fail alike, so their products with each other count too. More are a group.
    outlying = np.flatnonzero(noise * samples > _OUTLYING)
    failed = unit[:, outlying if len(outlying) <= _MOST_OUTLYING else []]
    alike = np.sum(np.triu(failed.T @ failed / len(unit), 1) ** 2)
    kurtosis = (samples + 2) * (np.sum(noise**2) + 2 * alike) / (1 + 2 * squares.mean())
    spread = MEDIAN_TO_SD**2 * np.median(squares) * samples
    return float(1 / kurtosis) if kurtosis - 1 > np.clip((spread - 1) / 3, 0.05, 0.25) else 1.0


def _independent_share(variables: Variables) -> float:
    """The effective number of samples, as a share of all."""
    # A few coinciding counts of rare genes would link two cells.
    rows = np.flatnonzero(abs(variables.skew) < 1)
    if len(rows) < _FEWEST_GENES or variables.values.shape[1] < _FEWEST_SAMPLES:
        return 1.0
    unit = variables.values[rows[spread_rows([variables.ids[row] for row in rows], _MOST_GENES)]]
    if unit.shape[1] > MOST_COMPARED:
        stretch = np.arange(_STRETCH) + unit.shape[1] // 2  # Consecutive, so that a series shows.
        standardise(unit := unit.take(with_neighbours(unit)(stretch), axis=1).astype(np.float64))
    samples = unit.shape[1]
    alike = unit.T @ unit * samples / len(unit)
    nearness, series = nearness_of(alike + 1), _in_series(alike)  # The 1 restores what centring took.
    widespread = series.any() or np.mean(nearness.max(axis=1) > _CLEAR) >= 0.25
    if not widespread and np.mean(nearness.max(axis=1) > _COPY) < 0.05:
        return 1.0
    from scipy.sparse.csgraph import connected_components

    linked = series | (nearness > (_LIKELY if widespread else _CLEAR))
    # Genes differ in how alike their replicates are, and the test must hold for those where they are most alike.
    unit = unit[np.argsort(np.vecdot(unit @ (alike * linked), unit))[-len(unit) // 3 :]]
    group = connected_components(linked)[1]
    together = (group[:, None] == group) & (_within_a_swing(alike) if series.any() else True)
    within = (unit.T @ unit * samples / len(unit))[together]
    inflation = np.sum(within**2 - 1 / len(unit)) / samples
    # In one long series that sum holds the modules too, which the median pair does not.
    spread = MEDIAN_TO_SD * np.arctanh(np.median(abs(unit @ unit.T)).clip(1e-9, 0.999))
    return float(min(max(1 / inflation, (3 + spread**-2) / samples), 1))


def with_neighbours(unit: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Where samples are too many to compare: from some, those and then any with a clear partial correlation to one."""
    unit = unit[:: (len(unit) - 1) // _GENES_FOR_NEIGHBOURS + 1].astype(np.float32)
    genes, samples = unit.shape
    unit /= np.sqrt(np.einsum("ij,ij->j", unit, unit) * samples / genes).clip(1e-9)  # Else noisy samples seem near.
    # By Woodbury's identity, this gives rows of the samples' precision matrix at the cost of the genes'.
    inverse = np.linalg.inv(unit @ unit.T + _RIDGE * genes / samples * np.eye(genes)).astype(np.float32)

    def around(some: np.ndarray) -> np.ndarray:
        partial = unit[:, some].T @ inverse @ unit
        near = partial > _CLEAR * MEDIAN_TO_SD * np.median(abs(partial[:, :: samples // 1000]), axis=1, keepdims=True)
        reached = np.flatnonzero(near.any(axis=0))
        reached = reached[np.argsort(near[:, reached].argmax(axis=0), kind="stable")][:MOST_COMPARED]
        return np.append(some, np.setdiff1d(reached, some))

    return around


def nearness_of(alike: np.ndarray) -> np.ndarray:
    """How far two samples' partial correlation, given the others, stands out for both. A programme leaves none."""
    precision = np.linalg.inv(alike + _RIDGE * np.eye(len(alike)))
    partial = -precision / np.sqrt(np.diag(precision))
    partial -= np.median(partial, axis=1, keepdims=True)
    partial /= MEDIAN_TO_SD * np.median(abs(partial), axis=1, keepdims=True) + 1e-12
    return np.minimum(partial, partial.T)


def _within_a_swing(alike: np.ndarray) -> np.ndarray:
    """All pairs of a series, unless it comes round again. A cycle is a programme, and each round is more evidence."""
    times = np.arange(len(alike))
    by_lag = np.array([np.diag(alike, lag).mean() for lag in times[: len(times) * 2 // 3]])
    fallen = np.argmax(by_lag <= 0)
    return abs(times[:, None] - times) < (fallen if fallen and by_lag[fallen:].max() > by_lag[1] / 2 else len(times))


def _in_series(alike: np.ndarray) -> np.ndarray:
    """Consecutive samples, if nearly each is more like the next than like a later one. Sorted groups are not so."""
    near, far = np.diag(alike, 1), np.diag(alike, _LAG)
    nearer = np.mean([near[: len(far)] > far, near[-len(far) :] > far])
    return np.eye(len(alike), k=1, dtype=bool) & (nearer > max(0.75, 0.5 + 1.8 / len(far) ** 0.5))
