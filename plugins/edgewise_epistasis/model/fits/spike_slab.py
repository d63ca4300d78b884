"""Spike and slab priors for a Gaussian or probit trait: setting up the chains, running them and judging them."""

from functools import partial

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from edgewise.plugin import Context
from edgewise_epistasis.model.fits.gibbs import sweep
from edgewise_epistasis.model.fits.likelihood import LeastSquares, NotConverged
from edgewise_epistasis.model.fits.problem import MAIN, Fit, Problem
from edgewise_epistasis.model.parameters import ModelParameters

SLAB = 0.2
"""The slab's standard deviation, in residual deviations for one deviation of the column: 4% of the variance."""
_HIGHEST_R_HAT = 1.05
_FEWEST_EFFECTIVE = 100
_KEPT_OF_CHAIN = 500
_DOUBLINGS = 3
_SWAP_CORRELATION = 0.5
_SWAP_PARTNERS = 10
_WATCHED_INCLUSION = 0.1


def prior_inclusion(problem: Problem, expected: float) -> np.ndarray:
    """Each column's prior probability: `expected` columns of each kind, among all there were before any screen."""
    share = np.minimum(expected / problem.rival_columns, 0.5)
    odds = problem.weight * share / (1 - share)
    odds *= np.minimum(odds / np.sqrt(1 + problem.samples * SLAB**2), 1) ** (problem.excess - 1)
    odds = odds.clip(1e-300, 1e15)
    return odds / (1 + odds)


def bayes_factors(problem: Problem, options: ModelParameters, inclusion: np.ndarray, draws: int) -> np.ndarray:
    """For each term. A probability of 0 or 1 counts as half a draw from it, so the factor is then a bound."""
    prior = prior_inclusion(problem, options.expected)
    first, second = np.append(prior, 1)[problem.parents].T
    allowed = (1, first + second - first * second, first * second)[options.parents_needed]
    against = np.add.reduceat(np.log1p(-prior * allowed), problem.starts)
    posterior = inclusion.clip(0.5 / draws, 1 - 0.5 / draws)
    return np.where(inclusion > 0, posterior / (1 - posterior) / np.expm1(-against), np.nan)


class Sampler:
    """The covariates have a flat prior, so they are projected out and drawn apart."""

    def __init__(self, problem: Problem, inclusion: np.ndarray, slab_sd: np.ndarray, parents_needed: int) -> None:
        self.response, self.slab = problem.response, slab_sd**2
        self.squares = squares = LeastSquares(problem.fixed, problem.x[:], np.ones(problem.samples))
        self.x, self.basis, self.gram = squares.x, squares.basis, squares.gram
        # A probit sweep reads every column once, and is bound by memory.
        self.narrow = self.x if self.response.is_linear else self.x.astype(np.float32)
        self.swaps = _correlated_pairs(self.gram)
        products = np.flatnonzero((problem.kind != MAIN) & (parents_needed > 0))
        self.families = np.column_stack([products, problem.parents[products]])
        parent, child = self.families[:, 1:].ravel(), products.repeat(2)
        order = np.argsort(parent, kind="stable")
        starts = np.searchsorted(parent[order], np.arange(len(self.x) + 1))
        log_odds = np.column_stack([np.log1p(-inclusion), np.log(inclusion)])
        self.prior = log_odds, parents_needed, np.ascontiguousarray(problem.parents, np.int64), starts, child[order]
        self.mains = problem.kind == MAIN

    def run(self, sweeps: int, seed: np.random.SeedSequence) -> np.ndarray:
        """Evenly spaced draws from `sweeps` sweeps, after a quarter as many that are thrown away."""
        random, response, size = np.random.default_rng(seed), self.response, len(self.x)
        samples, fixed = self.basis.shape
        unrotate, overlap = np.linalg.inv(self.squares.triangle), self.squares.overlap
        on, beta = np.zeros(size, np.int64), np.zeros(size)
        # Each chain starts from other main effects, so that agreement between chains means something.
        on[self.mains] = random.random(self.mains.sum()) < min(0.5, 10 / max(self.mains.sum(), 1))
        beta += on * np.sqrt(self.slab) * random.standard_normal(size)
        side = 2 * response.y - 1
        z = response.y - response.offset if response.is_linear else side * 0.8
        rotated, products = z @ self.basis, self.x @ z
        total, phi, covariates = z @ z - rotated @ rotated, 1.0, rotated
        score = products - self.gram @ beta
        step = max(sweeps // _KEPT_OF_CHAIN, 1)
        draws = np.empty((sweeps // step, fixed + size + 1))
        for count in range(-(sweeps // 4), len(draws) * step):
            if response.is_linear:
                phi = (total - beta @ (products + score)) / random.chisquare(samples - fixed)
            else:
                active = on.nonzero()[0]
                genetic = beta[active] @ self.x[active]
                eta = genetic + self.basis @ covariates
                log_mass = log_ndtr(side * (eta + response.offset))
                z = eta - side * ndtri_exp(log_mass - random.standard_exponential(samples))
                rotated = z @ self.basis
                score[:] = self.narrow @ (z - genetic).astype(np.float32)
            chain = on, beta, score, self.gram, self.slab
            sweep(chain, self.prior, self.swaps, self.families, phi, int(random.integers(1 << 32)))
            covariates = rotated + np.sqrt(phi) * random.standard_normal(fixed)
            if count >= 0 and count % step == 0:
                draws[count // step] = np.concatenate([unrotate @ (covariates - beta @ overlap), beta, [phi]])
        return draws


def _correlated_pairs(gram: np.ndarray) -> np.ndarray:
    """Each column with those most like it."""
    length = np.sqrt(gram.diagonal()).clip(1e-150)
    pairs = set()
    for column, row in enumerate(gram):
        likeness = np.abs(row) / length
        likeness[column] = 0
        near = np.flatnonzero(likeness > _SWAP_CORRELATION * length[column])
        for other in near[np.argsort(-likeness[near], kind="stable")[:_SWAP_PARTNERS]].tolist():
            pairs.add((min(column, other), max(column, other)))
    return np.array(sorted(pairs), np.int64).reshape(-1, 2)


def diagnose(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split R-hat and the effective sample size, for chains by draws by quantities (Gelman and others, BDA, 11.4).

    Autocorrelations are summed in pairs, for as long as the pairs stay positive and fall (Geyer's rule).
    """
    length = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :length], draws[:, -length:]])
    within = halves.var(axis=1, ddof=1).mean(axis=0)
    whole = within * (length - 1) / length + halves.mean(axis=1).var(axis=0, ddof=1)
    spectrum = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length, axis=1)
    covariance = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), axis=0)[: length - length % 2] / (length - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation, r_hat = 1 - (within - covariance) / whole, np.sqrt(whole / within)
    pairs = np.minimum.accumulate(correlation[::2] + correlation[1::2]).clip(0)
    r_hat, lag = np.where(whole > 0, [r_hat, np.maximum(2 * pairs.sum(axis=0) - 1, 1)], 1)  # 1 for what never moves
    return r_hat, len(halves) * length / lag


def fit_spike_slab(
    problem: Problem, inclusion: np.ndarray, slab_sd: np.ndarray, options: ModelParameters, context: Context
) -> Fit:
    """Without a stated number of sweeps, the chains are run longer, a few times, until they agree."""
    sampler, fixed = Sampler(problem, inclusion, slab_sd, options.parents_needed), len(problem.fixed)
    sweeps, chains = options.max_iterations, options.chains
    for length in [sweeps] if sweeps else [2000 << doubling for doubling in range(_DOUBLINGS + 1)]:
        seeds = np.random.SeedSequence([options.seed, length]).spawn(chains)
        draws = np.array(context.map(partial(sampler.run, length), seeds))
        included = problem.any_of_term(draws[:, :, fixed:-1] != 0)
        probability = included.mean(axis=(0, 1))
        watched = np.flatnonzero(problem.padded(probability[problem.term], 1) > _WATCHED_INCLUSION)
        r_hats, sizes = diagnose(np.dstack([draws[:, :, [*watched, -1]], included.sum(axis=2)]))
        r_hat, effective = r_hats.max(), sizes.min()
        if r_hat <= _HIGHEST_R_HAT and effective >= _FEWEST_EFFECTIVE:
            draws = draws.reshape(-1, draws.shape[2])
            mean = draws.mean(axis=0)
            facts = {"r_hat": r_hat, "effective_sample_size": effective, "chains": chains, "sweeps": length}
            return Fit(mean[:-1], np.zeros(len(mean) - 1), mean[-1], probability >= 0.5, probability, draws, facts)
    raise NotConverged(
        f"The sampler (R-hat {r_hat:.2f} and {effective:,.0f} effective draws after {length:,} sweeps, where at most "
        f"{_HIGHEST_R_HAT} and at least {_FEWEST_EFFECTIVE} are needed)",
        "Give more sweeps with --max-iterations, or fewer markers in strong linkage.",
    )
