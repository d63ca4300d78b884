"""Building inputs for `delta`, and fits by other means to compare with."""

import numpy as np
import pandas as pd
from scipy import optimize, special

import edgewise as ew
from benchmarks.delta_size import counts

SIGNS = np.array([-1, 1, 1, -1])


def delta(design="cohort", **arguments):
    return ew.score("delta", design=design, **arguments).to_pandas()


def one(events, totals, **arguments):
    return delta(counts=counts(events, totals), **arguments).iloc[0]


def log_likelihood(log_q, events, totals, rates=False):
    if rates:
        return np.sum(special.xlogy(events, -log_q) + totals * log_q)
    return np.sum(special.xlogy(events, -np.expm1(log_q)) + (totals - events) * log_q)


def saturated(events, totals, rates=False):
    if rates:
        return np.sum(special.xlogy(events, events / totals) - events)
    return np.sum(special.xlogy(events, events / totals) + special.xlogy(totals - events, 1 - events / totals))


def searched_deviance(design, events, totals, offset=0.0, rates=False):
    """The deviance of ln q = design @ b + offset under ln q <= 0, by SciPy's general constrained optimiser."""
    start = np.zeros(design.shape[1])
    start[0] = -0.5 - np.max(offset)
    found = optimize.minimize(
        lambda b: -log_likelihood(np.minimum(design @ b + offset, -1e-12), events, totals, rates) / totals.sum(),
        start,
        method="SLSQP",
        constraints=optimize.LinearConstraint(design, ub=-1e-10 - offset),
        options={"ftol": 1e-15, "maxiter": 1000},
    )
    return 2 * (saturated(events, totals, rates) + found.fun * totals.sum())


def searched_ratio(events, totals, held=0.0, rates=False):
    """G for delta = held in one table of four cells."""
    design = np.array([[1.0, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]])
    return searched_deviance(design, events, totals, np.array([0, 0, 0, -held]), rates)


def subjects(seed=0, count=1500):
    """A cohort in which a and b interact, and c and age are causes too."""
    random = np.random.default_rng(seed)
    c = random.integers(0, 3, count)
    frame = pd.DataFrame({"a": random.random(count) < 0.3 + 0.1 * c, "b": random.random(count) < 0.5, "c": c}).astype(
        int
    )
    frame["age"] = random.uniform(20, 60, count).round(1)
    hazard = 0.2 + 0.2 * frame.a + 0.1 * frame.b + 0.3 * frame.a * frame.b + 0.1 * c + 0.004 * frame.age
    return frame.assign(ill=(random.random(count) > np.exp(-hazard)).astype(int))
