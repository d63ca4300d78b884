"""The Gibbs sampler's kernels. They work on cross-products, so a column that stays at zero costs almost nothing."""

import math

import numpy as np

from edgewise.kernels import kernel

_IMPOSSIBLE = -1e4  # A finite log probability, so that a move may pass through a forbidden model on its way.
_ONE_OF_TWO, _ANY = np.int64(0b110), np.int64(0b11111111)  # Sets of states, with a bit for each.


@kernel(inline=True)
def _log_prior(column: int, on: np.ndarray, parents: np.ndarray, log_odds: np.ndarray, needed: int) -> float:
    """Of one column's state given its parents', up to a constant. An exposure is always in the model."""
    first, second = parents[column, 0], parents[column, 1]
    if first >= 0 and on[first] + (on[second] if second >= 0 else 1) < needed:
        return _IMPOSSIBLE * on[column]
    return log_odds[column, on[column]]


@kernel
def _flip(column: int, on: np.ndarray, prior: tuple) -> float:
    """Turn a column on or off, and return the change in the model's log prior."""
    log_odds, needed, parents, starts, children = prior
    change = 0.0
    for sign in (-1.0, 1.0):
        total = _log_prior(column, on, parents, log_odds, needed)
        for at in range(starts[column], starts[column + 1]):
            total += _log_prior(children[at], on, parents, log_odds, needed)
        change += sign * total
        if sign < 0:
            on[column] = 1 - on[column]
    return change


@kernel(fast=True)
def _move(column: int, value: float, beta: np.ndarray, score: np.ndarray, gram: np.ndarray) -> None:
    step = value - beta[column]
    if step != 0:
        beta[column] = value
        row = gram[column]
        for other in range(len(score)):
            score[other] -= step * row[other]


@kernel
def _evidence(block: np.ndarray, chain: tuple, phi: float, factor: np.ndarray) -> float:
    """The log Bayes factor of the block's columns that are on, given a residual that none of the block has reduced.

    It leaves in `factor` the Cholesky factor of their posterior precision, and in the next row their whitened scores.
    """
    (on, _, score, gram, slab), size, total = chain, len(block), 0.0
    for k in range(size):
        column = block[k]
        for row in range(k, size + 1):
            rest = (gram[block[row], column] if row < size else score[column]) / phi
            for earlier in range(k):
                rest -= factor[row, earlier] * factor[k, earlier]
            factor[row, k] = math.sqrt(rest + 1 / slab[column]) if row == k else on[column] * rest / factor[k, k]
        if on[column]:
            total += factor[size, k] ** 2 / 2 - math.log(factor[k, k] * math.sqrt(slab[column]))
    return total


@kernel
def _update(block: np.ndarray, allowed: np.int64, chain: tuple, prior: tuple, phi: float, factor: np.ndarray) -> None:
    """Draw which of up to three columns are on, among the states whose bits are set in `allowed`, then their sizes."""
    (on, beta, score, gram, _), size, state = chain, len(block), 0
    for k in range(size):
        state |= on[block[k]] << k
        _move(block[k], 0.0, beta, score, gram)
    log_prior, best, chosen = 0.0, -np.inf, state
    for step in range(1 << size):
        if step:  # In Gray's order, each state is one flip from the last.
            k = 0 if step & 1 else 1 if step & 2 else 2
            log_prior += _flip(block[k], on, prior)
            state ^= 1 << k
        if allowed >> state & 1:
            gumbel = -math.log(np.random.standard_exponential())  # noqa: NPY002
            value = log_prior + _evidence(block, chain, phi, factor) + gumbel
            if value > best:
                best, chosen = value, state
    for k in range(size):
        on[block[k]] = chosen >> k & 1
    _evidence(block, chain, phi, factor)
    for k in range(size - 1, -1, -1):
        if on[block[k]]:
            value = factor[size, k] + np.random.standard_normal()  # noqa: NPY002
            for later in range(k + 1, size):
                value -= factor[later, k] * beta[block[later]]
            _move(block[k], value / factor[k, k], beta, score, gram)


@kernel
def sweep(chain: tuple, prior: tuple, swaps: np.ndarray, families: np.ndarray, phi: float, seed: int) -> None:
    """Update every column; then each correlated pair of which one is on; then some products with their parents."""
    np.random.seed(seed)  # noqa: NPY002
    on, beta, score, gram, slab = chain
    log_odds, needed = prior[0], prior[1]
    for column in range(len(on)):
        was_on = on[column]
        odds = log_odds[column, 1] - log_odds[column, 0]
        if needed:
            odds = _flip(column, on, prior) * (1 - 2 * was_on)
        variance = 1 / (gram[column, column] / phi + 1 / slab[column])
        mean = variance * (score[column] + gram[column, column] * beta[column]) / phi
        against = math.exp(-odds - mean * mean / (2 * variance)) * math.sqrt(slab[column] / variance)
        on[column] = np.random.random() * (1 + against) < 1  # noqa: NPY002
        if on[column]:
            _move(column, mean + math.sqrt(variance) * np.random.standard_normal(), beta, score, gram)  # noqa: NPY002
        elif was_on:
            _move(column, 0.0, beta, score, gram)
    factor = np.zeros((4, 3))
    for pair in range(len(swaps)):
        if on[swaps[pair, 0]] != on[swaps[pair, 1]]:
            _update(swaps[pair], _ONE_OF_TWO, chain, prior, phi, factor)
    for _ in range(len(families) // 4 + min(len(families), 1)):
        family = families[int(np.random.random() * len(families))]  # noqa: NPY002
        _update(family[: 2 if family[2] < 0 else 3], _ANY, chain, prior, phi, factor)
