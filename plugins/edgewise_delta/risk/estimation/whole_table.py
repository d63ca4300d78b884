"""The tests of no interaction anywhere in a pair's table, which do not depend on the reference levels.

The null model is ln q = row + column, or the same of the negated rate. That must stay at or below 0, and with empty
counts the maximum often lies on this edge, where ordinary GLM fitters fail. So an empty count is raised to a floor,
which acts as a barrier and shrinks stage by stage.
"""

import numpy as np

from edgewise_delta.common import Columns
from edgewise_delta.risk.estimation.analysis import Analysis, bootstrap, log_survival, ratio_test, wald_test
from edgewise_delta.risk.inputs.study import Tables

_CELLS_REDRAWN = 12_000  # over all the draws of one table, each of which is a regression of its own
_FEWEST_DRAWS = 199
_FLOORS = (1e-1, 1e-3, 1e-5, 1e-7)
_MOST_STEPS = 100


def global_tests(analysis: Analysis, tables: Tables) -> Columns:
    """Each stratum has a model of its own, and their statistics are added."""
    rates, filled = analysis.rates, tables.sizes > 0
    rank = np.linalg.matrix_rank(_information(1.0 * filled), 1e-9, hermitian=True) + filled.any(axis=3).sum(axis=2)
    df = filled.sum(axis=(2, 3)) - rank
    events, sizes = (part * (df > 0)[..., None, None] for part in (tables.events, tables.sizes))
    (statistic, expected), df = null_fit(events, sizes, rates), df.sum(axis=1)
    sparse = analysis.is_sparse(expected, sizes)

    interior, (logs, variances) = analysis.interior(events, sizes), log_survival(events, sizes, rates)
    logs, weights = np.where(interior, logs, 0), np.where(interior, 1 / variances, 0)
    wald = (weights * (logs - _additive(weights, weights * logs)) ** 2).sum(axis=(1, 2, 3))
    wald[((sizes > 0) & ~interior).any(axis=(1, 2, 3))] = np.nan
    if analysis.wald:
        test = wald_test(wald, sparse, df)
    else:
        most = min(analysis.draws, max(_FEWEST_DRAWS, _CELLS_REDRAWN // sizes[0].size))
        null, seeds = np.array([expected[sparse], sizes[sparse]]), tables.pair_seeds[sparse]
        redrawn = bootstrap(lambda e, n: null_fit(e, n, rates)[0], statistic[sparse], null, seeds, rates, most)
        test = ratio_test(statistic, sparse, redrawn, df)
    statistic, wald = np.where(df > 0, [statistic, wald], np.nan)
    found = {"pvalue": np.exp(test["log_p"]), "test": test["test"], "lr": statistic, "wald": wald}
    found["df"] = df.astype(np.int32)
    return {f"global_{name}": values[tables.table] for name, values in found.items()}


def null_fit(events: np.ndarray, sizes: np.ndarray, rates: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each table's deviance and expected events. Cells of size 0 do not count."""
    spared, filled = sizes if rates else sizes - events, sizes > 0
    crude = (events.sum(axis=(2, 3), keepdims=True) + 0.5) / (sizes.sum(axis=(2, 3), keepdims=True) + 1)
    predictor, on_edge = np.zeros(events.shape) - crude, (~filled | (np.minimum(events, spared) == 0)).any(axis=(2, 3))
    for floor in _FLOORS:
        at = on_edge | (floor == _FLOORS[-1])
        counts = (np.where(part > 0, part, floor * filled)[at] for part in (events, spared))
        predictor[at] = _maximise(predictor[at], *counts, rates=rates, close=floor / 10)
    expected = np.where(filled, sizes * -(predictor if rates else np.expm1(predictor)), 0)
    rest = expected - events if rates else np.where(spared > 0, spared * (np.log(spared / sizes) - predictor), 0)
    halves = np.where(filled, np.where(events > 0, events * np.log(events / expected), 0) + rest, 0)
    return 2 * halves.sum(axis=(1, 2, 3)).clip(0), expected


def _maximise(start: np.ndarray, events: np.ndarray, spared: np.ndarray, *, rates: bool, close: float) -> np.ndarray:
    """Newton's method. A step takes no cell over nine tenths of its way to the edge, nor four times as far from it."""
    predictors, active = start.copy(), np.arange(len(start))
    for _ in range(_MOST_STEPS):
        predictor, filled = predictors[active], events[active] > 0
        risk = np.where(filled, -predictor if rates else -np.expm1(predictor), 1)
        pull = events[active] * (1 if rates else 1 - risk) / risk
        move = _additive(pull / risk, spared[active] - pull)
        share = np.where(filled, move / predictor, 0)
        predictors[active] += move / np.maximum(share / 3, share / -0.9).max(axis=(1, 2), initial=1)[:, None, None]
        active = active[np.einsum("nij,nij->n", move, spared[active] - pull) > close]
        if not len(active):
            break
    return predictors


def _information(weights: np.ndarray) -> np.ndarray:
    """Of the effects of the columns after the first, once those of the rows are eliminated."""
    shares = weights[..., 1:] / (np.einsum("...ij->...i", weights)[..., None] + 1e-300)
    totals = np.einsum("...ij->...j", weights[..., 1:])[..., None] * np.eye(shares.shape[-1])
    return totals * (1 + 1e-13) - shares.swapaxes(-1, -2) @ weights[..., 1:]  # empty cells may leave an effect free


def _additive(weights: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """The row + column that fits pulls / weights by weighted least squares."""
    in_row, information = np.einsum("...ij->...i", weights) + 1e-300, _information(weights)
    rows = np.einsum("...ij->...i", pulls) / in_row
    left = np.einsum("...ij->...j", pulls - weights * rows[..., None])[..., 1:, None]
    columns = np.zeros_like(pulls[..., 0, :])
    columns[..., 1:] = np.linalg.solve(information + 1e-30 * np.eye(left.shape[-2]), left)[..., 0]
    return (rows - np.einsum("...ij,...j->...i", weights, columns) / in_row)[..., None] + columns[..., None, :]
