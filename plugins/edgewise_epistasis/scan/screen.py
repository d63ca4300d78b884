"""A bound on the additive test's statistic from three sums over the samples, which spares most pairs a fit.

With a and b the standardised markers (0 where missing), s the null model's scores and w its weights, the score test is
U^2 / V. U is the sum of a b s, and V that of w (a b)^2, each less what the main effects take from it. The sum of a b
gives r squared. What the sums leave out is allowed for by its size in several standard deviations, and by a margin.
In a large study V and r come from a part of the samples, and from all only for the pairs that this leaves in doubt.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import Block, pooled
from edgewise_epistasis.numerics.fits import LINKED, Findings, floor_of
from edgewise_epistasis.numerics.integer_products import COLUMNS, ROWS, add_products, in_integers
from edgewise_epistasis.scan.linkage import is_linked
from edgewise_epistasis.scan.pair_sets import MarkerPairs
from edgewise_epistasis.scan.regression import Regression
from edgewise_epistasis.study.markers import MISSING, less_centre

_FEWEST_SAMPLES, _LEAST_WORK = 400, 5e8  # With fewer pairs times samples, testing every pair takes a moment.
_MARGIN = 0.88
"""The statistic is taken to be at most the bound on its score test over this."""
_HEIGHT, _VALUES_AT_ONCE = 256, 1 << 23
_FEWEST_IN_PART, _PART_PER_KURTOSIS = 2500, 70
_WORTH_ALL_SAMPLES = 8.0  # A bound from a part is loose, and too many large ones would have the scan repeated.
_CLEAR_MAIN = 15.0  # a chi-square
_TYPED, _SKEW, _KURTOSIS, _WEIGHTED_MEAN, _SLOPE, _SPREAD = range(6)
"""Of a marker. The first is the share of samples typed at it, and the last is their mean squared score."""


def worth_screening(regression: Regression, pairs: int) -> bool:
    study, samples = regression.study, len(regression.study.samples)
    plain = regression.width == 1 and (study.burden is None or not len(study.markers.dosages))
    return plain and samples >= _FEWEST_SAMPLES and pairs * samples >= _LEAST_WORK


class Screen:
    """For traits that share their weights, which get a mean of 1. Each trait's scores get a variance of 1."""

    def __init__(self, regressions: Sequence[Regression], pairs: MarkerPairs) -> None:
        self.markers, self.null, self.pairs = regressions[0].study.markers, regressions[0].null, pairs
        markers, weights, family = self.markers, self.null.working()[0], self.null.family
        scores = np.array([one.response for one in regressions]) * weights
        spreads = scores.std(axis=1, keepdims=True) if family.has_dispersion else np.sqrt([[weights.mean()]])
        self.weights, self.scores = (weights / weights.mean()).astype(np.float32), (scores / spreads).astype(np.float32)
        # This turns a slope into one of the linear predictor, along which the weights change.
        self.bend = 0.0 if family.name == "gaussian" else float(spreads[0, 0] / weights.mean())

        vectors, typed, (skew, kurtosis) = np.vstack([self.weights, self.scores]), markers.sums[:, 0], markers.shapes
        means = np.vstack([markers.standardised(rows) @ vectors.T for rows in markers.stretches()]).T / typed.clip(1)
        squares = np.vstack([(markers.values(rows) > MISSING) @ self.scores.T**2 for rows in markers.stretches()]).T
        shared = typed.clip(1) / len(weights), abs(skew), kurtosis, means[0]
        self.about = np.array([[*shared, *own] for own in zip(means[1:], squares / typed.clip(1), strict=True)], "f4")
        """Traits by the rows above by markers."""
        part = _PART_PER_KURTOSIS * np.quantile(kurtosis, 0.9) ** 2 * np.mean(self.weights**2)
        self.stride = max(int(len(weights) / max(part, _FEWEST_IN_PART)), 1)
        """V and r are first summed over every so many samples."""


class Bounds:
    """Those of one block."""

    def __init__(self, screen: Screen, block: Block) -> None:
        self.screen, self.block, stride = screen, block, screen.stride
        self.first, self.second = screen.pairs.ends(block, slice(None), slice(None))
        self.squares = self._sums(lambda a, rows: a * a * screen.weights[::stride], power=2, stride=stride)
        self.products = self._sums(lambda a, rows: a, stride=stride)
        self.unseen = np.full(block.shape, stride - 1, np.float32)
        """For each pair, the samples that V and r have not seen for each one that they have."""

    def score_tests(self) -> np.ndarray:
        """The first trait's U^2 / V as it stands, of the pairs that are neither linked nor in doubt."""
        scores, spreads = self._scores(0), self.screen.about[0, _SPREAD]
        i, j = np.nonzero(self.screen.pairs.pairs.cells(self.block) & np.isfinite(self._bounds(0, scores, 1.0)))
        dispersions = spreads[self.first[i]] * spreads[self.second[j]] if self.screen.null.family.has_dispersion else 1
        return scores[i, j].astype(np.float64) ** 2 / (self.squares[i, j] * dispersions)

    def dismiss(self, trait: int, found: Findings, live: np.ndarray, inflation: float) -> np.ndarray:
        """Fill in lower bounds on log p and the notes of linked pairs. Return the cells that need a fit."""
        scores = self._scores(trait)
        bounds = self._bounds(trait, scores, inflation)
        if self.screen.stride > 1:
            self._sum_over_all(live & (bounds > _WORTH_ALL_SAMPLES) & (self.unseen > 0))
            bounds = self._bounds(trait, scores, inflation)
        found.notes[live & np.isnan(bounds)], critical = LINKED, np.float32(found.limits.critical[1])
        _fill_floors(bounds.ravel(), (live & (bounds < critical)).ravel(), found.limits.floors, found.log_p.ravel())
        return np.flatnonzero(live & (bounds >= critical))

    def _scores(self, trait: int) -> np.ndarray:
        """The sums of a b s, where s is free of the first marker's effect."""
        scores, slopes, weights = self.screen.scores[trait], self.screen.about[trait, _SLOPE], self.screen.weights
        return self._sums(lambda a, rows: a * (scores - slopes[rows, None] * weights * a))

    def _sums(self, factor: Callable[..., np.ndarray], power: int = 1, stride: int = 1) -> np.ndarray:
        """Of `factor(a, its markers)` times a power of b. They are taken over every so many samples, and scaled up."""
        markers, (centres, scales), (height, width) = self.screen.markers, self.screen.markers.scaling, self.block.shape
        samples, part = len(self.screen.weights), len(self.screen.weights[::stride])
        sums, step = pooled((height + ROWS, width + COLUMNS), np.float32), (_VALUES_AT_ONCE // samples // 32 + 1) * 32
        sums.fill(0)
        for top in range(0, height, _HEIGHT):
            first = self.first[top : top + _HEIGHT]
            parts = (factor(markers.standardised(rows)[:, ::stride], rows) for rows in markers.stretches(first))
            integers, units = in_integers(parts, len(first), part)
            factors, is_triangle = (integers, units * (samples / part)), self.screen.pairs.is_triangle
            for left in range(top if is_triangle else 0, width, step):
                rows = self.second[left : left + step]
                second = np.ascontiguousarray(markers.values(rows)[:, ::stride]), centres[rows], scales[rows]
                add_products(factors, second, power, left - top if is_triangle else height, left, sums[top:])
        return sums

    def _bounds(self, trait: int, scores: np.ndarray, inflation: float) -> np.ndarray:
        """Each pair's bound: infinity where there is doubt, and NaN where the markers are surely linked."""
        screen, linkage, bounds = self.screen, self.screen.pairs.linkage, pooled(self.block.shape, np.float32)
        ends, samples = (self.first, self.second), len(screen.weights)
        about = tuple(screen.about[trait].take(end, axis=1) for end in ends)
        options = samples, len(screen.null.base), screen.null.family.has_dispersion, screen.bend, inflation
        _bound((self.squares, self.products, scores), self.unseen * np.mean(screen.weights**2), about, options, bounds)
        sites = tuple((linkage.chromosomes[end], linkage.places[end]) for end in ends)
        _mark_linked((self.products, self.unseen), about, sites, (samples, linkage.rule), bounds)
        return bounds

    def _sum_over_all(self, cells: np.ndarray) -> None:
        markers, (centres, scales) = self.screen.markers, self.screen.markers.scaling
        step, rows = _VALUES_AT_ONCE // len(self.screen.weights) + 1, markers.values(self.first)
        for left in range(0, len(self.second), step):
            i, j = np.nonzero(cells[:, left : left + step])
            (needed, places), ends = np.unique(j, return_inverse=True), np.array([self.first[i], self.second[left + j]])
            columns = markers.values(self.second[left + needed])
            found = _pair_sums((rows, columns), np.array([i, places]), centres[ends], self.screen.weights)
            self.squares[i, left + j], self.products[i, left + j] = found * scales[ends].prod(axis=0) ** [[2], [1]]
        self.unseen[cells] = 0


@kernel(fast=True)
def _pair_sums(sides: tuple, pairs: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For pairs of a row of each side, with a and b the rows less their centres: the sums of w (a b)^2 and of a b."""
    (first, second), sums = sides, np.empty(pairs.shape)
    for at in range(pairs.shape[1]):
        a, b, squares, total = first[pairs[0, at]], second[pairs[1, at]], np.float32(0), np.float32(0)
        of_a, of_b = np.float32(centres[0, at]), np.float32(centres[1, at])
        for s in range(len(weights)):
            product = less_centre(a[s], of_a) * less_centre(b[s], of_b)
            squares, total = squares + weights[s] * product * product, total + product
        sums[0, at], sums[1, at] = squares, total
    return sums


@kernel(fast=True)
def _bound(sums: tuple, unseen: np.ndarray, about: tuple, options: tuple, out: np.ndarray) -> None:
    (squares, products, scores), (first, second) = sums, about
    samples, covariates, dispersed, bend, inflation = options
    for i in range(out.shape[0]):
        typed, skew, kurtosis, mean, slope, spread = first[:, i]
        for j in range(out.shape[1]):
            inverse = 1 / (samples * typed * second[_TYPED, j])
            r, other = products[i, j] * inverse, second[_SLOPE, j]
            # The second marker's own effect is still in U, times the mean of a b^2.
            u = abs(scores[i, j]) * inverse
            u += abs(other) * (second[_SKEW, j] * abs(r) + 2.5 * math.sqrt(second[_KURTOSIS, j] * inverse))
            u += abs(slope * other * r) * (skew + second[_SKEW, j])
            v = squares[i, j] * inverse - 1.5 * r * r * (1 + skew * skew + second[_SKEW, j] ** 2)
            v -= (4 * (kurtosis + second[_KURTOSIS, j]) + 2 * covariates) * inverse
            v -= mean * mean + second[_WEIGHTED_MEAN, j] ** 2
            v -= 3.5 * math.sqrt(unseen[i, j] * kurtosis * second[_KURTOSIS, j] * inverse)
            main = slope * slope + other * other + 2 * abs(slope * other * r)
            # Strong main effects move the weights, and together leave a product in the null model's scores.
            own, theirs = abs(slope) * bend, abs(other) * bend
            moved = own * (skew + own * kurtosis) + theirs * (second[_SKEW, j] + theirs * second[_KURTOSIS, j])
            u += own * abs(other)
            v *= min(max(1.1 - moved, 0.0), 1.0) if main > _CLEAR_MAIN * inverse else 1.0
            rest = spread * second[_SPREAD, j] - main - u * u / v if dispersed else 1.0
            sound = (v > 0.2) & (rest > 0.2) & (r * r < 0.1)
            out[i, j] = u * u / (v * rest * inverse * inflation * _MARGIN) if sound else math.inf


@kernel
def _mark_linked(sums: tuple, about: tuple, sites: tuple, options: tuple, bounds: np.ndarray) -> None:
    """Missing calls blur r squared, so the pairs near a limit of the rule are in doubt."""
    (products, unseen), (first, second), (samples, rule) = sums, about, options
    (chromosomes, places), (other_chromosomes, other_places) = sites
    weighed, reach = math.isnan(rule.max_r2), max(rule.min_distance, rule.near)
    for i in range(len(places)):
        one, place = chromosomes[i], places[i]
        for j in range(len(other_places)):
            other, shared = other_chromosomes[j], first[_TYPED, i] * second[_TYPED, j]
            n, distance = samples * shared, abs(place - other_places[j])
            # Below these sizes, with room for five standard deviations, neither rule of r squared applies.
            room = 0.8 * (0.4 if min(one, other) >= 0 and one != other else 0.13) * n - abs(products[i, j])
            far = (one != other) | (one < 0) | (distance > reach)
            if far and weighed and room * abs(room) > 25 * (unseen[i, j] + 1 - shared) * n:
                continue
            r, spread = abs(products[i, j]) / n, (unseen[i, j] + 1 - shared) / n
            noise = 5 * math.sqrt(spread * (1 + r * r * first[_KURTOSIS, i] * second[_KURTOSIS, j] ** 0.5))
            noise += r * (0.01 + 1 - shared) + 0.1 / math.sqrt(n)
            if is_linked(one, other, distance, max(r - noise, 0.0) ** 2, n, rule):
                bounds[i, j] = math.nan
            elif is_linked(one, other, distance, (r + noise) ** 2, n, rule):
                bounds[i, j] = math.inf


@kernel
def _fill_floors(bounds: np.ndarray, dismissed: np.ndarray, floors: np.ndarray, log_p: np.ndarray) -> None:
    for cell in range(len(bounds)):
        if dismissed[cell]:
            log_p[cell] = floor_of(floors, np.uint64(1), np.float64(bounds[cell]))
