"""Fitting the null to the bulk of the pairs.

Shared causes and dependent samples make unrelated variables correlate more than the textbook allows. The spread of all
the correlations says how many independent samples would give that much.
"""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from edgewise.plugin import Context, Matrix, table_of
from edgewise.plugin.expression import MEDIAN_TO_SD
from edgewise_priors.bayes_factor import FEWEST_SAMPLES, Curve, log_bayes_factor
from edgewise_priors.correlations import Correlations

_FEWEST_PAIRS, _PAIRS_SAMPLED, _PAIRS_PER_CURVE = 1000, 100_000, 200_000
_RELATIVE_ERROR = 1.17
"""Of a spread found from the median, times the root of the number of values."""


class Null:
    """`excess` is the variance of atanh r beyond that which sampling explains."""

    def __init__(self, correlations: Correlations, excess: float, kappa: float) -> None:
        self.samples, self.excess = correlations.samples, excess
        # A curve for each number of samples that a pair may lack, as far as the pairs repay it.
        lacking = np.arange(min(2 * correlations.most_gaps, len(correlations.layer) ** 2 // _PAIRS_PER_CURVE) + 1)
        self.curve = Curve(self.effective(self.samples - lacking), kappa)

    def effective(self, samples: np.ndarray | int) -> np.ndarray:
        """The samples that the Bayes factor may count."""
        spare = np.maximum(samples, FEWEST_SAMPLES) - 3.0
        return 3 + spare / (1 + self.excess * spare)

    def evidence(self, r: np.ndarray, samples: np.ndarray | None) -> np.ndarray:
        if samples is None:
            return self.curve(r)
        evidence = self.curve(r, np.maximum(self.samples - samples, 0))
        if (rest := np.isnan(evidence)).any():
            evidence[rest] = log_bayes_factor(r[rest], self.effective(samples[rest]), self.curve.kappa)
        return evidence


def fit_nulls(
    correlations: Correlations, tables: list[Matrix], across: bool, parameters: Any, context: Context
) -> tuple[dict[tuple[int, int], Null], Any]:
    """One for each pair of tables, since two assays share less than the variables of one; and a table of them."""
    # In the order of the ids, so that the sample of pairs does not depend on the order of a file.
    rows = [np.flatnonzero(correlations.layer == at)[np.argsort(table.variables)] for at, table in enumerate(tables)]
    last, nulls, names, fitted = len(tables) - 1, {}, [], []
    for low, high in combinations_with_replacement(range(len(tables)), 2):
        if across and not low < high == last:
            continue
        names.append(name := " and ".join(dict.fromkeys((tables[low].name, tables[high].name))))
        spread, excess = np.nan, 0.0
        if parameters.null == "bulk":
            spread, excess = _fit_bulk(correlations, rows[low], None if low == high else rows[high], name, context)
        nulls[low, high] = null = Null(correlations, excess, parameters.kappa)
        fitted.append((effective := float(null.effective(null.samples)), spread))
        if excess:
            context.note(
                f"The bulk of the pairs of {name} correlate as {effective:.1f} independent samples would, not "
                f"{null.samples:,}, and the Bayes factors count that many (--null textbook counts all)."
            )
    columns = dict(zip(("effective_samples", "spread"), np.transpose(fitted), strict=True))
    return nulls, table_of({"tables": names, "samples": np.full(len(names), correlations.samples), **columns})


def _fit_bulk(
    correlations: Correlations, rows: np.ndarray, columns: np.ndarray | None, name: str, context: Context
) -> tuple[float, float]:
    """The standard deviation of atanh r and its `excess`, from the pairs of `rows` with `columns` or each other."""
    rows = rows[~correlations.constant[rows]]
    if correlations.products:  # Its pairs come by rectangles.
        rows = rows[:: len(rows) // int((2 * _PAIRS_SAMPLED) ** 0.5) + 1]
    others = rows if columns is None else columns[~correlations.constant[columns]]
    if len(rows) * len(others) <= _PAIRS_SAMPLED * (2 if columns is None else 1):
        one, other = np.triu_indices(len(rows), 1) if columns is None else np.indices((len(rows), len(others)))
    else:
        random = np.random.default_rng(0)
        one, other = (random.integers(len(side), size=_PAIRS_SAMPLED) for side in (rows, others))
        one.sort()
    one, other = rows[one.ravel()], others[other.ravel()]
    pieces = np.array_split(np.array([one, other]), 8 if correlations.most_gaps else 1, axis=1)
    found = context.map(lambda ends: correlations(*ends), pieces)
    r = np.concatenate([r for r, _ in found])
    samples = np.concatenate([np.full(len(r), correlations.samples) if own is None else own for r, own in found])
    usable = (one != other) & ~np.isnan(r) & (samples > FEWEST_SAMPLES)
    if (pairs := np.count_nonzero(usable)) < _FEWEST_PAIRS:
        context.note(f"Too few pairs in {name} to fit the null, so the samples are taken as independent.")
        return np.nan, 0
    # Around zero and not around the median: the null is zero, and a shift of all pairs must count against it too.
    spread = MEDIAN_TO_SD * float(np.arctanh(min(np.median(np.abs(r[usable])), 1 - 1e-12)))
    expected = float(np.median(samples[usable]) - 3) ** -0.5
    wider = spread > expected * (1 + 3 * _RELATIVE_ERROR / pairs**0.5)
    return spread, spread**2 - expected**2 if wider else 0.0
