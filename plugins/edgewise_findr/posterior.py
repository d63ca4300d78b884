"""From the shares that one test explains for one source's targets to the probability of its alternative.

The targets are a mixture of nulls and others. histogram.py has the default estimate of it, and this has the rest.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from edgewise.plugin.expression import Null, log_density
from edgewise_findr.histogram import FEWEST_TARGETS, Histograms
from edgewise_findr.likelihood import CERTAIN

Method = Literal["hist", "kde", "moments"]
Curve = Callable[[np.ndarray], np.ndarray]
"""From shares to posterior probabilities."""

_LAMBDAS = np.arange(20) / 20
_GRID = 2048


@dataclass(frozen=True)
class Posteriors:
    """The fits of one test to some `sources`, each from its row of `shares`."""

    shares: np.ndarray
    sources: np.ndarray
    null: Null
    method: Method

    @cached_property
    def _histograms(self) -> Histograms:
        return Histograms(self.shares, self.sources, self.null)

    def curve(self, source: int) -> Curve:
        if self.method == "hist" and self._histograms.fitted[source]:
            return partial(self._histograms, source)
        shares, null = self.shares[source][self.shares[source] < CERTAIN], self.null[source]
        pvalues = np.exp(null.log_tail(shares))
        clear = int(np.count_nonzero(pvalues * len(shares) <= 0.01))
        if np.count_nonzero(shares) < FEWEST_TARGETS:
            return partial(_calibrated, null, math.log((clear + 0.5) / (len(shares) - clear + 0.5)))
        if self.method == "moments":
            mean = null.a / (null.a + null.b)
            moments = mean, mean * (null.a + 2) / (null.a + null.b + 2)
            return fit_mixture(shares, null, null_share(pvalues), moments) or partial(self._histograms, source)
        # A lone strong target hardly moves the estimate, and a null share of 1 would give it no chance.
        nulls = min(null_share(pvalues), 1 - clear / len(shares))
        return KernelDensity(shares[shares > 0], null, nulls) if nulls < 1 else np.zeros_like

    def __call__(self, sources: np.ndarray, shares: np.ndarray) -> np.ndarray:
        if self.method == "hist" and self._histograms.fitted[self.sources].all():
            return self._histograms(sources, shares)
        return by_source(self.curve, sources, shares)


def by_source(curve_of: Callable[[int], Curve], sources: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each share through the curve of its source. One of 0, of 1 or NaN stays so."""
    found, inside = np.rint(shares), np.flatnonzero((shares > 0) & (shares < CERTAIN))
    order = inside[np.argsort(sources[inside], kind="stable")]
    for group in np.split(order, np.flatnonzero(np.diff(sources[order])) + 1) if len(order) else ():
        found[group] = curve_of(sources[group[0]])(shares[group])
    return found


def null_share(pvalues: np.ndarray) -> float:
    """Storey's estimate, at the threshold with the least estimated error."""
    count = len(pvalues)
    above = np.cumsum(np.bincount(np.ceil(pvalues * 20).astype(np.intp), minlength=21)[::-1])[::-1][1:]
    room = count * (1 - _LAMBDAS)
    # Among few targets a narrow interval can be empty by chance, which would declare every target true.
    usable = (above > 0) | (room >= 20)
    above, room = above[usable], room[usable]
    shares = above / room
    return float(shares[np.argmin(above * (1 - above / count) / room**2 + (shares - shares.min()) ** 2)])


def _calibrated(null: Null, log_odds: float, shares: np.ndarray) -> np.ndarray:
    """For targets too few to fit: prior odds times the Bayes factor 1 / (-e p ln p) of Sellke, Bayarri and Berger."""
    log_p = np.minimum(null.log_tail(shares), -1)
    return np.exp(-np.logaddexp(0, 1 + log_p + np.log(-log_p) - log_odds))


@dataclass(frozen=True)
class Mixture:
    """`--method moments`: the alternative is a second Beta(a/2, b/2) distribution."""

    null: Null
    null_share: float
    a: float
    b: float

    def __call__(self, shares: np.ndarray) -> np.ndarray:
        prior = math.log(self.null_share / (1 - self.null_share)) if self.null_share else -math.inf
        against = prior + log_density(shares, self.null.a, self.null.b) - log_density(shares, self.a, self.b)
        return np.exp(-np.logaddexp(0, against))


def fit_mixture(shares: np.ndarray, null: Null, null_share: float, moments: tuple[float, float]) -> Mixture | None:
    """None where no Beta distribution has the moments that are left once the null's `moments` are taken out."""
    if null_share >= 1:
        return None
    first = (shares.mean() - null_share * moments[0]) / (1 - null_share)
    second = (shares @ shares / len(shares) - null_share * moments[1]) / (1 - null_share)
    if not first > second > first**2:
        return None
    size = 2 * (first - second) / (second - first**2)
    return Mixture(null, null_share, max(null.a, first * size), min(null.b, (1 - first) * size))


class KernelDensity:
    """`--method kde`: the mixture is a Gaussian kernel density of z = ln(u / (1 - u)), for shares u inside 0 to 1."""

    def __init__(self, shares: np.ndarray, null: Null, null_share: float) -> None:
        self.null, self.null_share, shares = null, null_share, np.sort(shares)
        z = np.log(shares / (1 - shares))
        spread, (lower, upper) = z.std(ddof=1), np.quantile(z, [0.25, 0.75])
        self.bandwidth = 0.9 * (min(spread, (upper - lower) / 1.34) or spread or 1) * len(z) ** -0.2
        self.start, self.step = z[0] - 4 * self.bandwidth, (z[-1] - z[0] + 8 * self.bandwidth) / (_GRID - 1)

        beyond, left = np.modf((z - self.start) / self.step)
        mass = np.bincount(np.append(left, left + 1).astype(np.intp), np.append(1 - beyond, beyond), _GRID)[:_GRID]
        frequency = 2 * np.pi * np.fft.rfftfreq(_GRID)
        damping = np.exp(-0.5 * (frequency * self.bandwidth / self.step) ** 2)
        smoothed = np.fft.rfft(mass / (len(z) * self.step)) * damping
        # The quadratic spline through the smoothed values has c[i-1]/8 + 3 c[i]/4 + c[i+1]/8 = values[i].
        self.spline = np.fft.irfft(smoothed / (0.75 + np.cos(frequency) / 4))

        # The posterior must rise, so it is the raw value or that of a later dip. A dip is shifted a hair up, so that
        # its own target, whose share may be computed again to rounding, still falls under it.
        raw = self._raw(shares)
        dip = (raw == np.minimum.accumulate(raw[::-1])[::-1]) & (raw < np.append(-1, raw[:-1]))
        self.dips, self.dip_heights = shares[dip] * (1 + 1e-12), np.append(raw[dip], 1)

    def _raw(self, shares: np.ndarray) -> np.ndarray:
        position = (np.log(shares / (1 - shares)) - self.start) / self.step
        nearest = np.rint(position).clip(1, _GRID - 2).astype(np.intp)
        offset = (position - nearest).clip(-1, 1)
        density = (
            self.spline[nearest - 1] * (offset - 0.5) ** 2 / 2
            + self.spline[nearest] * (0.75 - offset**2)
            + self.spline[nearest + 1] * (offset + 0.5) ** 2 / 2
        )
        null = self.null_share * np.exp(log_density(shares, self.null.a, self.null.b))
        return (1 - null * shares / (2 * density.clip(1e-300))).clip(0, 1)

    def __call__(self, shares: np.ndarray) -> np.ndarray:
        return np.minimum(self._raw(shares), self.dip_heights[np.searchsorted(self.dips, shares)])
