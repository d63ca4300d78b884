"""Many generalised linear models at once, by iteratively weighted least squares."""

import math
from typing import NamedTuple

import numpy as np

from edgewise.kernels import kernel
from edgewise_epistasis.numerics.cholesky import ALIASED, aligned
from edgewise_epistasis.numerics.designs import STRETCH, Designs, add_products, lay_out, padded
from edgewise_epistasis.study.families import EDGE, Family

CONVERGED, DIVERGED, UNSETTLED = range(3)

_MOST_STEPS = 120
_CAUCHY_SCALE = 2.5
_KINDS = ("logit", "poisson", "gamma", "probit", "cloglog", "inverse")
_LOGIT, _POISSON, _GAMMA, _PROBIT, _CLOGLOG, _INVERSE = range(6)
_LN2 = math.log(2)


class Estimates(NamedTuple):
    """The first axis of each runs over the models."""

    coefficients: np.ndarray
    information: np.ndarray
    """The lower triangle, and below it the scores."""
    deviance: np.ndarray
    kept: np.ndarray
    """The columns that were not aliased at the start."""
    ending: np.ndarray


class Models:
    """One for each design, with the same trait and offset."""

    def __init__(
        self, designs: Designs, y: np.ndarray, offset: np.ndarray, family: Family, keep_working: bool = False
    ) -> None:
        self.designs, self.kind = designs, _KINDS.index(family.name if family.link == "log" else family.link)
        self.given = padded(np.array([y, offset, np.log(y.clip(1e-300)) if family.link == "log" else y]))
        self.working = aligned(len(designs.ends) if keep_working else 1, 3, len(y))
        """If it is kept: each model's weights, scores, and linear predictor less the offset, after a fit."""

    def fit(self, start: np.ndarray, shrunk: np.ndarray | None = None) -> Estimates:
        """Of as many of the first columns as `start` has coefficients.

        If some are marked as `shrunk`, they get a Cauchy prior, and the other columns after the base stay out.
        """
        (count, size), shrunk = start.shape, np.zeros((0, 0), bool) if shrunk is None else np.ascontiguousarray(shrunk)
        information, kept = np.empty((count, size + 1, size)), np.empty(start.shape, bool)
        found = Estimates(start.copy(), information, np.empty(count), kept, np.full(count, UNSETTLED))
        _fit(self.designs, (self.designs.work_area(), self.working), self.given, self.kind, shrunk, found)
        return found


@kernel
def _fit(designs: Designs, work: tuple, given: np.ndarray, kind: int, shrunk: np.ndarray, found: Estimates) -> None:
    (x, working), size = work, found.coefficients.shape[1]
    step, factor = np.empty(size), np.empty((size + 1, size))
    for model in range(len(found.ending)):
        lay_out(designs, model, x)
        beta, sums, own = found.coefficients[model], found.information[model], working[model % len(working)]
        before = gain = math.inf
        for taken in range(_MOST_STEPS):
            deviance, slope = _weigh(x, beta, given, kind, own), 0.0
            add_products(x, own[0], own[1:2], sums)
            for k in range(size):
                if len(shrunk) and k >= len(designs.base):
                    precision = 2 / (beta[k] * beta[k] + _CAUCHY_SCALE**2)
                    deviance += 2 * math.log1p(beta[k] * beta[k] / _CAUCHY_SCALE**2)
                    sums[k, k] = (sums[k, k] + precision) * shrunk[model, k]
                    sums[size, k] -= precision * beta[k]
                slope += sums[size, k] * step[k] if taken else 0.0
            # Near the end, rounding hides from the deviance a step that went far past its least; the slope shows it.
            if not deviance <= before + 1e-9 * (before + 1) or slope < -0.5 * gain:
                gain /= 2
                for k in range(size):
                    step[k] /= 2
                    beta[k] -= step[k]
                continue
            gain, before, moving, lost = _newton_step(sums, factor, step), deviance, False, False
            for k in range(size):
                beta[k], kept = beta[k] + step[k], factor[k, k] > 0
                found.kept[model, k] = found.kept[model, k] if taken else kept
                moving, lost = moving | (abs(step[k]) > 1e-2), lost | (found.kept[model, k] > kept)
            # Under separation the deviance settles while the steps stay long, until a column's weight vanishes.
            # For logit and Poisson the steps are Newton's, and the error left after this one is about its square.
            if gain < (1e-9 if kind <= _POISSON or moving else 1e-14 * min(deviance + 1e-3, 1.0)):
                found.ending[model] = DIVERGED if moving or lost else CONVERGED
                break
        found.deviance[model] = before


@kernel
def _newton_step(sums: np.ndarray, factor: np.ndarray, step: np.ndarray) -> float:
    """By Cholesky's method, with 0 for an aliased column. Return the fall in deviance that the step promises."""
    size, gain, scale = len(step), 0.0, 0.0
    for k in range(size):
        for i in range(k, size + 1):
            rest = sums[i, k]
            for j in range(k):
                rest -= factor[i, j] * factor[k, j]
            if i == k:
                scale = 1 / math.sqrt(rest) if rest > ALIASED * (sums[k, k] + 1e-9) else 0.0
            factor[i, k] = rest * scale
    for k in range(size - 1, -1, -1):
        rest, gain = factor[size, k], gain + factor[size, k] * factor[size, k]
        for i in range(k + 1, size):
            rest -= factor[i, k] * step[i]
        step[k] = rest / factor[k, k] if factor[k, k] else 0.0
    return gain


@kernel(fast=True)
def exp(x: float) -> float:
    """e to the power x, for x within 700 of zero. Unlike the library's, it vectorises."""
    twos = np.floor(x * (1 / _LN2) + 0.5)
    r = x - twos * _LN2
    high = 1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r / 479001600))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * high))))))
    return series * np.int64(np.float64(twos + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)


@kernel(fast=True)
def _weigh(x: np.ndarray, beta: np.ndarray, given: np.ndarray, kind: int, working: np.ndarray) -> float:
    """Fill in `working` at these coefficients, and return the deviance."""
    y, offset, log_y, weights, scores, eta = given[0], given[1], given[2], working[0], working[1], working[2]
    size, count, half = len(beta), len(y), 0.0
    for start in range(0, count, STRETCH):
        stretch = range(np.uint64(start), np.uint64(min(start + STRETCH, count)))
        for k in range(0, size, 2):
            k1 = min(k + 1, size - 1)
            a, b = beta[k], beta[k1] * (k1 > k)
            for s in stretch:
                eta[s] = (eta[s] if k else 0.0) + a * x[k, s] + b * x[k1, s]
        if kind == _LOGIT:
            product = 1.0  # of factors from 1 to 2, so that a stretch needs only one logarithm
            for s in stretch:
                logit, side = eta[s] + offset[s], 2 * y[s] - 1
                small, against = x[0, s] * exp(-min(abs(logit), 300.0)), max(-side * logit, 0.0)
                large = x[0, s] / (1 + small)
                weights[s], scores[s] = small * large * large, side * large * (1.0 if against > 0 else small)
                product, half = product * (1 + small), half + x[0, s] * against
            half += math.log(product)
        elif kind <= _GAMMA:
            for s in stretch:
                log_mean = min(max(eta[s] + offset[s], -36.0), 300.0)
                mean, gap = exp(log_mean), log_y[s] - log_mean
                ratio = x[0, s] if kind == _POISSON else x[0, s] / mean
                weights[s], scores[s] = ratio * mean, ratio * (y[s] - mean)
                half += ratio * (y[s] * gap - y[s] + mean if kind == _POISSON else y[s] - mean - mean * gap)
        else:
            for s in stretch:
                weights[s], scores[s], own = (
                    _other_links(kind, y[s], eta[s] + offset[s]) if x[0, s] else (0.0, 0.0, 0.0)
                )
                half += own
    return 2 * half


@kernel
def _other_links(kind: int, y: float, eta: float) -> tuple[float, float, float]:
    """A sample's weight, its score, and half its deviance."""
    if kind == _INVERSE:
        return 1 / (eta * eta), 1 / eta - y, y * eta - 1 - math.log(y * eta)
    if kind == _PROBIT:
        mean, slope = 0.5 * math.erfc(-eta / math.sqrt(2.0)), math.exp(-0.5 * eta * eta) / math.sqrt(2 * math.pi)
    else:
        rate = math.exp(min(eta, 300.0))
        mean, slope = -math.expm1(-rate), rate * math.exp(-rate)
    mean, slope = min(max(mean, EDGE), 1 - EDGE), max(slope, EDGE)
    ratio = slope / (mean * (1 - mean))
    return ratio * slope, ratio * (y - mean), -math.log(mean if y else 1 - mean)
