"""Each cell's hazard, rate or odds at every value of the covariates, averaged over one population.

Covariates may add to the hazard or multiply it, so no one model of the cells can be trusted. There are two:

- of the outcome: ln f_c(x) has its own intercept and slopes in each cell c, where f is -ln(1 - risk), the rate or
  the odds;
- of the exposures: e_c(x), the chance of cell c, is multinomial.

With the overlap weight w(x) = 1 / sum_c 1 / e_c(x), a cell's standardised value is the augmented estimate

    sum_i w_i f_c(x_i) / sum_i w_i  +  sum_(i in c) (w_i / e_ci) r_i / sum_(i in c) w_i / e_ci

where r is the residual on the scale of f. An error in one model is corrected by the other (Li and Li 2019,
doi:10.1214/19-AOAS1282). Arrays have a row for each cell and a column for each combination of covariates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from edgewise_delta.risk.inputs.adjustment import Basis, Survey
from edgewise_delta.risk.inputs.rows import Kind

Pair = tuple[np.ndarray, np.ndarray]

# The standard deviations of the normal priors that steady small cells: of a main term and of a curve.
_SHARED = (5.0, 0.5)
_OWN_OUTCOME = (0.5, 0.1)
_OWN_EXPOSURE = (2.0, 0.2)
_INTERCEPT = 100.0
_MOST_STEPS = 60
_CLOSE = 0.01  # twice the gain in log likelihood that the last Newton step may promise
_LONGEST_STEP = 4.0
_TIME_PER_EVENT = 10.0


@dataclass(frozen=True)
class Averages:
    values: np.ndarray
    covariance: np.ndarray
    modelled: np.ndarray
    """The values before augmentation, to which the covariance belongs."""
    sizes: np.ndarray
    """Kish's effective sizes of the weighted cells."""
    caution: np.ndarray | float = 1.0
    """By how much each of a survey's variances is likely to be too small."""
    df: float = np.inf
    """Of the contrast's variance, which may rest on a few of a survey's clusters."""


class Standardisation:
    """Both models of one table, whose cells all have subjects."""

    def __init__(self, events: np.ndarray, sizes: np.ndarray, basis: Basis, survey: Survey | None, kind: Kind) -> None:
        self.basis, self.terms, self.survey, self.kind = basis, basis.terms, survey, kind
        if survey is not None:
            events, sizes = events * survey.weights, sizes * survey.weights
        self.events, self.sizes = (part.astype(self.terms.dtype, copy=False) for part in (events, sizes))
        self.totals, cases, members = self.sizes.sum(axis=0), events.sum(axis=1), sizes.sum(axis=1)
        crude = np.maximum(cases, 0.5) / members if kind == "rates" else (cases + 0.5) / (members + 1)
        start = crude if kind == "rates" else -np.log1p(-crude) if kind == "cohort" else crude / (1 - crude)
        predictor, self.information = self._newton(self._outcome, np.log(start), _OWN_OUTCOME)
        self.value, self.mean, self.slope, self.variance = _response(predictor, kind)

        # Person-time has no natural unit, so the prior is weighed against the events.
        self.scale = _TIME_PER_EVENT * max(cases.sum(), 1) / members.sum() if kind == "rates" else 1.0
        predictor, _ = self._newton(self._exposure, np.log(members / members.mean()), _OWN_EXPOSURE)
        self.inverse_propensity = 1 / _softmax(predictor)

    def on_the_scale_of_delta(self, among: np.ndarray | float = 1.0) -> Averages:
        """Of f. Where nearly everyone has the event f can hardly be measured, so such subjects weigh less."""
        stretch = self.value / self.slope
        overlap = among / (stretch * self.inverse_propensity).sum(axis=0)
        return self._average(self.value, stretch, overlap.astype(stretch.dtype))

    def risks(self) -> Averages:
        return self._average(self.mean, 1.0, 1 / self.inverse_propensity.sum(axis=0))

    def _average(self, value: np.ndarray, stretch: np.ndarray | float, overlap: np.ndarray) -> Averages:
        """`stretch` is the derivative of `value` in the expected events."""
        target = overlap * self.totals / (overlap @ self.totals)
        balance = overlap * self.inverse_propensity
        balance /= np.vecdot(balance, self.sizes)[:, None]
        weights, subjects = balance * stretch, balance * self.sizes
        residuals, modelled = weights * (self.events - self.sizes * self.mean), (value @ target).astype(float)
        covariance = np.diag(np.vecdot(weights * subjects, stretch * self.variance)).astype(float)
        # The augmentation cancels the error of the coefficients, except as far as the weighted cells are unbalanced.
        rise = stretch * self.slope
        for sign, gradient in ((1, (rise * target) @ self.terms.T), (-1, (rise * subjects) @ self.terms.T)):
            spread = _block_diagonal(gradient[:, None])
            covariance += sign * spread @ np.linalg.solve(self.information, spread.T)
        values = np.maximum(modelled + residuals.sum(axis=1), modelled / 100) * (np.vecdot(self.events, balance) > 0)
        sizes = 1 / np.vecdot(balance, subjects * (1 if self.survey is None else self.survey.weights))
        if self.survey is None:
            return Averages(values, covariance, modelled, sizes)
        # A survey's own covariance says nothing of a cell where nobody or everybody has the event.
        varied = self.events.any(axis=1) & ((self.events != self.sizes).any(axis=1) | (self.kind == "rates"))
        # Where events happen to miss the heavy weights, a cell's squares fall further short than the whole table's.
        expected = (weights * stretch * subjects * self.variance) @ self.survey.weights
        squares = np.where(varied, np.vecdot(residuals, residuals), 0)
        likely = expected * (squares @ (sizes / expected)) / (varied @ sizes) if varied.any() else expected
        covariance = self.survey.covariance(residuals * varied[:, None]) + np.diag(likely * ~varied)
        # What the members of a cluster share is measured only by the cell's own clusters, however few they are.
        clusters = np.round([1 / np.sum(np.bincount(self.survey.cluster, row) ** 2) for row in subjects], 4)
        shared = (1 - clusters / sizes).round(4).clip(0)
        doubt = np.where(shared > 0, shared / (clusters - 1), 0)
        caution = np.where(varied, likely / squares, 1).clip(1) * (1 + (doubt - 1 / self.survey.df).clip(0))
        df = likely.sum() ** 2 / (likely**2 @ (shared * doubt))
        return Averages(values, covariance, np.where(varied, values, modelled), sizes, caution, df)

    def as_counts(self, averages: Averages, plain: bool, inflation: float = 1.0) -> Pair:
        """The events and sizes whose crude values are these, with `inflation` times these variances."""
        values, modelled = averages.values, averages.modelled
        variances = inflation * averages.covariance.diagonal() * (1 if plain else averages.caution)
        if self.kind == "rates":
            return values * modelled / variances, modelled / variances
        cohort, everyone = self.kind == "cohort", (self.events == self.sizes).all(axis=1)
        sizes = (np.expm1(modelled) if cohort else modelled * (1 + modelled) ** 2) / variances
        sizes = np.where(everyone | ~np.isfinite(sizes), averages.sizes, sizes).round().clip(1)
        return sizes * np.where(everyone, 1, -np.expm1(-values) if cohort else values / (1 + values)), sizes

    def _outcome(self, predictor: np.ndarray) -> Pair:
        _, mean, slope, variance = _response(predictor, self.kind)
        pull = slope / variance
        blocks = self.basis.gram(self.sizes * slope * pull)
        return ((self.events - self.sizes * mean) * pull) @ self.terms.T, _block_diagonal(blocks)

    def _exposure(self, predictor: np.ndarray) -> Pair:
        chances, cells, terms = _softmax(predictor), len(predictor), len(self.terms)
        expected, blocks = chances * self.totals, np.zeros((cells, cells, terms, terms))
        for cell in range(1, cells):
            blocks[cell, :cell] = blocks[:cell, cell] = -self.basis.gram(expected[cell] * chances[:cell])
        blocks[range(cells), range(cells)] = -blocks.sum(axis=1)
        blocks += np.eye(terms) * self.totals.sum()  # what all cells share cancels in the chances, so it is held at 0
        information = blocks.swapaxes(1, 2).reshape(cells * terms, -1)
        return self.scale * ((self.sizes - expected) @ self.terms.T), self.scale * information

    def _newton(self, derivatives: Callable[..., Pair], intercepts: np.ndarray, own: tuple[float, float]) -> Pair:
        """Fisher's scoring, with the prior centred on the crude intercepts. Gives the predictor and the information."""
        terms, prior = self.terms, _precision(self.basis.main, len(self.terms), len(intercepts), own)
        predictor = np.repeat(intercepts[:, None].astype(terms.dtype), terms.shape[1], axis=1)
        moved, longest, last = np.zeros(len(prior)), _LONGEST_STEP, np.inf
        for _ in range(_MOST_STEPS):
            gradient, information = derivatives(predictor)
            gradient, information = gradient.ravel() - prior @ moved, information + prior
            information.flat[:: len(prior) + 1] *= 1 + 8 * np.finfo(terms.dtype).eps  # or rounding makes it singular
            step = np.linalg.solve(information, gradient)
            change, decrement = step.reshape(len(intercepts), -1).astype(terms.dtype) @ terms, step @ gradient
            reach = max(change.max(), -change.min())
            longest = min(longest, reach) / 2 if decrement > last else longest
            length = float(min(1.0, longest / reach))
            predictor, moved, last = predictor + length * change, moved + length * step, decrement
            if decrement < _CLOSE:
                break
        return predictor, information


def confounded(sizes: np.ndarray, basis: Basis) -> bool:
    """Whether the covariates tell exactly who is in some cell, so that its own effect cannot be told from theirs."""
    grams = basis.gram(sizes.astype(basis.terms.dtype))
    sums = grams[:, 0] / np.sqrt(grams[:, :1, 0])
    return bool(np.linalg.eigvalsh(sums @ np.linalg.lstsq(grams.sum(axis=0), sums.T, 1e-6)[0])[-2] > 1 - 1e-4)


def _response(predictor: np.ndarray, kind: Kind) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """f, the expected events of one subject or unit of time, their derivative in ln f, and their variance."""
    value = np.exp(predictor.clip(-40, {"cohort": 3.0, "case-control": 12.0}.get(kind, 40.0)))
    if kind == "rates":
        return value, value, value, value
    if kind == "case-control":
        mean = value / (1 + value)
        variance = mean / (1 + value)
        return value, mean, variance, variance
    spared = np.exp(-value)
    mean = np.where(value < 0.002, value * (1 - value / 2), 1 - spared)  # several times quicker than expm1
    return value, mean, value * spared, mean * spared


def _softmax(predictor: np.ndarray) -> np.ndarray:
    chances = np.exp(predictor.clip(-20, 20))
    return chances / chances.sum(axis=0)


@lru_cache(maxsize=8)
def _precision(main: int, terms: int, cells: int, own: tuple[float, float]) -> np.ndarray:
    """Of the prior: each coefficient's mean over the cells is near 0, and each cell's is near that mean."""
    counts, mean = (1, main - 1, terms - main), np.full((cells, cells), 1 / cells)
    of_mean, of_own = (np.diag(np.repeat([_INTERCEPT, *spreads], counts) ** -2.0) for spreads in (_SHARED, own))
    return np.kron(mean / cells, of_mean) + np.kron(np.eye(cells) - mean, of_own)


def _block_diagonal(blocks: np.ndarray) -> np.ndarray:
    count, height, width = blocks.shape
    return np.einsum("cd,cij->cidj", np.eye(count), blocks).reshape(count * height, count * width)
