"""Delta straight from the cells: of risks, and of a cohort with or without strata.

Holding delta at a value moves t c non-events (or that much person-time) out of each cell, where c is the cell's sign
and t a Lagrange multiplier. So a fit is a search for one number, and -2 t is the slope of the statistic G.
`events` and `sizes` are by stratum and cell, and a stratum that is not used has sizes of 0.
"""

import math

import numpy as np

from edgewise.kernels import kernel
from edgewise_delta.common import SIGNS, Columns
from edgewise_delta.risk.estimation.analysis import SPARSE_BELOW, Analysis, log_survival, ratio_test, wald_test
from edgewise_delta.risk.estimation.other_measures import by_cell, protective, ratios
from edgewise_delta.risk.estimation.whole_table import null_fit
from edgewise_delta.risk.inputs.study import Tables
from edgewise_delta.tails import log_tails

Four = tuple[float, float, float, float]

_SIGNS = tuple(SIGNS.tolist())
_MOST_STEPS = 200
_NEGLIGIBLE = 1e-18


def _marks(delta: np.ndarray, empty: np.ndarray, risks: np.ndarray) -> Columns:
    infinite = {"undefined": np.isnan(delta), "plus": delta == np.inf, "minus": delta == -np.inf}
    return {"score": delta, "empty": empty, "protective": protective(risks), **infinite}


class OfRisks(Analysis):
    def test(self, tables: Tables) -> Columns:
        events, sizes = tables.totals
        return _marks(log_survival(events, sizes, False)[0] @ SIGNS, (sizes == 0).any(axis=1), events / sizes)

    def describe(self, tables: Tables) -> Columns:
        risks = np.divide(*tables.totals)
        return self.measures(risks, np.full(risks.shape, np.nan))


class OfCohort(Analysis):
    def test(self, tables: Tables) -> Columns:
        events, sizes = tables.cells
        (delta, least, rise), empty = self._fits(events, sizes), sizes[..., 0].sum(axis=1) == 0
        statistic = np.where(empty, np.nan, rise.clip(0))
        sparse, null = self._sparse(events, sizes, least + rise)
        if self.wald:
            weighted, se = self._weighted(events, sizes)
            delta, test = np.where(np.isnan(se), delta, weighted), wald_test((weighted / se) ** 2, sparse)
        else:
            redrawn = self.redrawn(lambda *drawn: self._fits(*drawn)[2], statistic[sparse], null, tables.keys[sparse])
            test = ratio_test(statistic, sparse, redrawn)
        if events.shape[1] == 1:
            return {"lr": statistic} | test | _marks(delta, empty, events[:, 0] / sizes[:, 0])
        thinned = ~empty & (sizes != tables.corners(tables.sizes)).any(axis=(1, 2))
        return {"lr": statistic, "thinned": thinned} | test | _marks(delta, empty, self._standardised(events, sizes)[0])

    def describe(self, tables: Tables) -> Columns:
        events, sizes = tables.cells
        (delta, least, _), (weighted, se) = self._fits(events, sizes), self._weighted(events, sizes)
        risks, variances = self._standardised(events, sizes)
        columns = {"se": se, "z": weighted / se} | self.measures(risks, variances)
        for name, z in (("low", -self.z), ("high", self.z)):
            columns[name] = weighted + z * se if self.wald else self._limit(tables, delta, least, z)
        if events.shape[1] == 1:  # the other cells of a table with an empty one still have their risks
            return columns | by_cell(self.word, np.divide(*tables.totals))
        used = np.count_nonzero(sizes[..., 0], axis=1)
        differing = np.exp(log_tails(least, used - 1))
        columns |= {"strata": used, "weighted_delta": weighted, "heterogeneity_pvalue": differing}
        return columns | ratios(self.word, risks, variances, self.z)

    def _fits(self, events: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        _likelihood_ratios(events, sizes, self.rates, out := np.empty((3, len(events))))
        return out

    def _sparse(self, events: np.ndarray, sizes: np.ndarray, at_zero: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which tables are sparse, and their expected events and sizes."""
        # Usually G shows that no count can be expected to fall so far, and the null need not be fitted.
        fewest = (events if self.rates else np.minimum(events, sizes - events)).min(axis=(1, 2)).clip(SPARSE_BELOW)
        sparse = ~(at_zero < 2 * (fewest * np.log(fewest / SPARSE_BELOW) - fewest + SPARSE_BELOW))
        events, sizes = events[sparse], sizes[sparse]
        expected = null_fit(events.reshape(-1, 1, 2, 2), sizes.reshape(-1, 1, 2, 2), self.rates)[1].reshape(sizes.shape)
        expected = expected.round(5)  # A fit on the edge stops just short of it.
        sparse[sparse] = found = self.is_sparse(expected, sizes)
        return sparse, np.array([expected[found], sizes[found]])

    def _limit(self, tables: Tables, delta: np.ndarray, least: np.ndarray, z: float) -> np.ndarray:
        """Where G has risen by z squared, on the side of z. NaN for an infinite limit."""
        events, sizes = tables.cells
        variances = (events + 0.5) / (sizes * (sizes if self.rates else sizes - events + 1))
        step = z / np.sqrt((1 / (variances @ np.ones(4))).sum(axis=1))
        limit = np.where(np.isinf(delta), np.where(delta * z > 0, np.nan, 0), delta + step)
        _limits(events, sizes, self.rates, np.array([least + z * z, step]), limit)
        return limit

    def _weighted(self, events: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The strata's deltas weighted by their inverse variances, and the error. NaN if a cell has no variance."""
        logs, variances = log_survival(events, sizes, self.rates)
        used = sizes[..., 0] > 0
        weights = np.where(used, 1 / (np.where(self.interior(events, sizes), variances, np.nan) @ np.ones(4)), 0)
        total = weights.sum(axis=1)
        weighted = np.where(used, weights * (logs @ SIGNS), 0).sum(axis=1) / total
        return weighted, np.where(total > 0, total**-0.5, np.nan)

    def _standardised(self, events: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's risk if its strata had the sizes that they have in all four cells together, and its variance."""
        share = (sizes @ np.ones(4))[..., None]
        share /= share.sum(axis=1, keepdims=True)
        divisor = np.where(sizes > 0, sizes, 1)
        risks = events / divisor
        variances = (share**2 * risks * (1 if self.rates else 1 - risks) / divisor).sum(axis=1)
        return (share * risks).sum(axis=1), np.where(variances > 0, variances, np.nan)


@kernel(inline=True)
def _stratum(events: np.ndarray, sizes: np.ndarray, k: int, rates: bool) -> tuple[Four, Four]:
    """The events, and the non-events or person-time."""
    e, gone = (events[k, 0], events[k, 1], events[k, 2], events[k, 3]), 0.0 if rates else 1.0
    s = (sizes[k, 0] - gone * e[0], sizes[k, 1] - gone * e[1], sizes[k, 2] - gone * e[2], sizes[k, 3] - gone * e[3])
    return e, s


@kernel(inline=True)
def _log_survival(e: float, s: float, rates: bool) -> float:
    if e == 0:
        return 0.0
    return -e / s if rates else -math.log1p(e / s)


@kernel
def _shifted(e: Four, s: Four, t: float, rates: bool) -> tuple[float, float]:
    """Delta and its variance once t has been moved."""
    delta = variance = 0.0
    for cell in range(4):
        left = s[cell] - t * _SIGNS[cell]
        if e[cell] > 0:
            delta += _SIGNS[cell] * _log_survival(e[cell], left, rates)
            variance += e[cell] / (left * (left if rates else left + e[cell]))
    return delta, variance


@kernel
def _multiplier(e: Four, s: Four, delta: float, rates: bool) -> tuple[float, float]:
    """The t that gives this delta, and the variance there: infinite if t stops at an end of its range."""
    low, high = -min(s[0], s[3]), min(s[1], s[2])
    if low == high:
        return 0.0, math.inf
    if min(e) == 0:  # else delta runs to infinity at both ends
        if _shifted(e, s, high, rates)[0] >= delta:
            return high, math.inf
        if _shifted(e, s, low, rates)[0] <= delta:
            return low, math.inf
    t, variance = 0.0, math.inf
    for _ in range(_MOST_STEPS):
        if not low < t < high:
            middle = (low + high) / 2
            if not low < middle < high:
                return middle, math.inf
            t = middle
        value, variance = _shifted(e, s, t, rates)
        step = (value - delta) / variance
        if step * (value - delta) < _NEGLIGIBLE:
            break
        low, high = (t, high) if step > 0 else (low, t)
        t += step
    return t, variance


@kernel
def _profile(events: np.ndarray, sizes: np.ndarray, delta: float, rates: bool) -> tuple[float, float, float]:
    """G for this delta in every stratum, the sum of the multipliers, and the information."""
    half = pull = information = 0.0
    for k in range(len(events)):
        e, s = _stratum(events, sizes, k, rates)
        t, variance = _multiplier(e, s, delta, rates)
        pull, information = pull + t, information + 1 / variance
        if t == 0:
            continue
        half -= t * delta
        for cell in range(4):
            if e[cell] > 0:
                left = s[cell] - t * _SIGNS[cell]
                half += e[cell] * math.log1p(-t * _SIGNS[cell] / sizes[k, cell])
                if not rates and s[cell] > 0:
                    half += s[cell] * _log_survival(e[cell], s[cell], rates)
                if not rates and left > 0:
                    half -= left * _log_survival(e[cell], left, rates)
    return max(2 * half, 0.0), pull, information


@kernel
def _estimate(events: np.ndarray, sizes: np.ndarray, rates: bool) -> tuple[float, float]:
    """The likeliest delta common to the strata, which may be infinite or NaN, and its G."""
    least, most, start = math.inf, -math.inf, 0.0
    for k in range(len(events)):
        e, s = _stratum(events, sizes, k, rates)
        own = _shifted(e, s, 0.0, rates)[0]
        if sizes[k, 0] > 0 and not math.isnan(own):
            least, most, start = min(least, own), max(most, own), own if math.isfinite(own) else start
    if least >= most:
        return (least if least == most else math.nan), 0.0
    delta, statistic = start, 0.0
    for _ in range(_MOST_STEPS):
        statistic, pull, information = _profile(events, sizes, delta, rates)
        if pull * pull <= 1e-14 * information or most - least < 1e-13 * abs(delta) or most - least < 1e-30:
            break
        least, most = (delta, most) if pull > 0 else (least, delta)
        reach = 1 + abs(delta)
        delta += max(-reach, min(reach, pull / information))
        if not least < delta < most:
            delta = (least + most) / 2
    return delta, statistic


@kernel
def _likelihood_ratios(events: np.ndarray, sizes: np.ndarray, rates: bool, out: np.ndarray) -> None:
    """For each table: delta, G there, and how much greater G is for delta = 0."""
    for table in range(len(events)):
        out[0, table], out[1, table] = _estimate(events[table], sizes[table], rates)
        out[2, table] = _profile(events[table], sizes[table], 0.0, rates)[0] - out[1, table]


@kernel
def _limits(events: np.ndarray, sizes: np.ndarray, rates: bool, aims: np.ndarray, out: np.ndarray) -> None:
    """For each table, move `out` to the delta at which G reaches aims[0]. aims[1] is a fair step outwards.

    G is convex, so Newton's steps from anywhere on this side of the estimate arrive.
    """
    for table in range(len(events)):
        limit, step = out[table], aims[1, table]
        for _ in range(_MOST_STEPS if math.isfinite(limit) else 0):
            statistic, pull, _ = _profile(events[table], sizes[table], limit, rates)
            excess, far = statistic - aims[0, table], 4 * abs(step) + abs(limit)
            limit += max(-far, min(far, excess / (2 * pull))) if pull * step < 0 else step
            if abs(excess) < 1e-4:
                break
        out[table] = limit
