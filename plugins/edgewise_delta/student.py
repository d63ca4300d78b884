"""Tests with estimated variances, and the pooling of those variances across pairs (Smyth 2004)."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from edgewise_delta.common import bisect

COPIES = 1e-24
"""Readings that vary no more than this are copies of one, so their spread is unknown."""
_MOST_PRIOR_DF = 50.0  # the pairs of a real screen are never all equally noisy
_EXACT_DF = 1e6
_FEWEST = 10


@dataclass(frozen=True)
class Prior:
    """How the true variances are spread: as if each had been measured before as `variance`, with `df` degrees."""

    variance: float
    df: float

    @classmethod
    def of(cls, variances: np.ndarray, df: np.ndarray | float) -> Self:
        """From the mean and the spread of the sample variances' logarithms. Without any, the variance is NaN."""
        from scipy.special import digamma, polygamma

        usable = (variances > 0) & (df > 0)
        variances, half = variances[usable], np.broadcast_to(df, usable.shape)[usable] / 2
        if len(variances) < 3:
            return cls(float(np.average(variances, weights=half)) if len(variances) else math.nan, 0.0)
        logs = np.log(variances) - digamma(half) + np.log(half)
        excess = logs.var(ddof=1) - polygamma(1, half).mean()
        most = min(_MOST_PRIOR_DF / 2, half.sum() - half.max())
        own = _inverse_trigamma(excess, most)
        return cls(math.exp(logs.mean() + digamma(own) - math.log(own)), 2 * own)

    def moderated(self, variances: np.ndarray, df: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The variances drawn towards the prior, and their degrees of freedom. An unknown one becomes the prior."""
        df = np.where(variances > 0, df, 0.0)
        return (self.df * self.variance + np.where(df > 0, df * variances, 0)) / (self.df + df), self.df + df


def apparent_df(variances: np.ndarray) -> float:
    """The fewest degrees of freedom that these sample variances can have, to judge by how much they differ."""
    logs = np.log(variances[variances > 0])
    return max(1.0, 2 * _inverse_trigamma(logs.var(ddof=1) if len(logs) >= _FEWEST else 0.0, _EXACT_DF / 2))


def _inverse_trigamma(value: float, most: float) -> float:
    from scipy.special import polygamma

    return float(bisect(lambda x: polygamma(1, x) > value, np.array(most)))
