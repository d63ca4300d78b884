"""Fitting the prior, and the weight of the data, to the pairs that a reference can judge."""

from dataclasses import dataclass

import numpy as np

from edgewise_priors.evidence import expit, logit

HIGHEST_PRIOR = 0.99
PLAIN = np.array([0.0, 1.0, 1.0])
"""The weights of the intercept, the prior's log odds and ln BF in Bayes' rule itself."""

_PLAIN_REJECTED = 16.27
"""The likelihood-ratio statistic at which three weights differ from `PLAIN` with p = 0.001."""
_RIDGE = 0.1


@dataclass(frozen=True)
class Judged:
    """Pairs that the reference judges. A row may stand for many unlisted false pairs of nearly the same evidence."""

    row: np.ndarray
    """In `Knowledge.values`."""
    log_bf: np.ndarray
    label: np.ndarray
    count: np.ndarray
    half: np.ndarray
    """0 or 1 for a pair within that half of the reference, 2 for one across them."""

    def within(self, *halves: int) -> "Judged":
        at = np.isin(self.half, halves)
        return Judged(self.row[at], self.log_bf[at], self.label[at], self.count[at], self.half[at])


@dataclass(frozen=True)
class Isotonic:
    """The share of true pairs as a rising function of a database's score."""

    scores: np.ndarray
    pairs: np.ndarray
    positives: np.ndarray
    fitted: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, positives: np.ndarray, pairs: np.ndarray) -> "Isotonic":
        from scipy.optimize import isotonic_regression

        levels, level = np.unique(scores, return_inverse=True)
        positives, pairs = (np.bincount(level, counts, len(levels)) for counts in (positives, pairs))
        if len(levels) < 2:
            return cls(levels, pairs, positives, _share(positives, pairs))
        return cls(levels, pairs, positives, isotonic_regression(positives / pairs, weights=pairs).x)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        if not len(self.scores):
            return np.zeros(len(scores))
        knots = self.knots
        return np.where(np.isnan(scores), 0, np.interp(scores, self.scores[knots], self.fitted[knots]))

    @property
    def knots(self) -> np.ndarray:
        rises = np.diff(self.fitted, prepend=-1, append=2) > 0
        return rises[:-1] | rises[1:]


def _share(positives: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return (positives + 0.5) / (pairs + 1)


@dataclass(frozen=True)
class Calibrated:
    baseline: float
    curves: list[Isotonic]
    weights: np.ndarray
    """Of each database's rise in log odds. Databases that overlap share the credit."""

    @classmethod
    def fit(cls, judged: Judged, values: np.ndarray) -> "Calibrated":
        unlisted, positives = judged.row == 0, judged.count * judged.label
        # Where the databases list every candidate, the least that the reference could have shown stands in.
        true, pairs = positives[unlisted].sum(), judged.count[unlisted].sum() or judged.count.sum()
        values, curves = values[judged.row], []
        for column in values.T:
            listed = ~np.isnan(column)
            curves.append(Isotonic.fit(column[listed], positives[listed], judged.count[listed]))
        alone = cls(min(float(_share(true, pairs)), HIGHEST_PRIOR), curves, np.ones(len(curves)))
        if len(curves) == 1:
            return alone
        rises, start = logit(alone._singly(values)) - logit(alone.baseline), alone.weights / len(curves)
        return cls(alone.baseline, curves, _logistic(rises, logit(alone.baseline), judged, start, start * 0)[0])

    def _singly(self, values: np.ndarray) -> np.ndarray:
        shares = np.column_stack([curve(column) for curve, column in zip(self.curves, values.T, strict=True)])
        return shares.clip(self.baseline, HIGHEST_PRIOR)

    def priors(self, values: np.ndarray) -> np.ndarray:
        singly = self._singly(values)
        if len(self.curves) == 1:
            return singly[:, 0]
        rise = (logit(singly) - logit(np.full(1, self.baseline))) @ self.weights
        return np.where(rise > 0, expit(logit(self.baseline) + rise).clip(max=HIGHEST_PRIOR), self.baseline)


def tempering(judged: Judged, priors: np.ndarray) -> np.ndarray:
    """The weights of L = w0 + w1 logit(prior) + w2 ln BF. They stay `PLAIN` unless the reference rejects that."""
    design = np.column_stack([np.ones(len(judged.row)), logit(priors)[judged.row], judged.log_bf])
    weights, loss = _logistic(design, 0, judged, np.array([0.0, 1.0, 0.0]), np.array([-np.inf, 0, 0]))
    return weights if 2 * (_loss(design @ PLAIN, judged) - loss) > _PLAIN_REJECTED else PLAIN


def _loss(log_odds: np.ndarray, judged: Judged) -> float:
    against = np.where(judged.label, -log_odds, log_odds)
    return float(judged.count @ (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))))


def _logistic(
    design: np.ndarray, offset: float, judged: Judged, start: np.ndarray, lowest: np.ndarray
) -> tuple[np.ndarray, float]:
    """Logistic regression with lower bounds. A faint pull towards `start` settles what the pairs leave open."""
    from scipy.optimize import Bounds, minimize

    scale = np.sqrt((judged.count * judged.label) @ design**2 + 1)  # Makes the curvature alike in every direction.

    def penalised(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, pull = offset + design @ (scaled / scale), scaled / scale - start
        slope = (judged.count * (expit(log_odds) - judged.label)) @ design + _RIDGE * pull
        return _loss(log_odds, judged) + _RIDGE / 2 * float(pull @ pull), slope / scale

    bounds, options = Bounds(lowest * scale, np.inf), {"ftol": 1e-14, "gtol": 1e-7}
    found = minimize(penalised, start * scale, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return found.x / scale, float(found.fun)
