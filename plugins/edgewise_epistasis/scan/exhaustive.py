"""Testing every pair of a block, each by the quickest route that is right for it.

A rectangle of pairs gets its two-locus tables, and then least squares from sums over the samples. That is exact for a
Gaussian trait, and for the others a score test. The pairs that it cannot dismiss are fitted, from their tables if those
say everything, and otherwise over the samples.
"""

from functools import cached_property

import numpy as np

from edgewise.plugin import Block, pooled
from edgewise_epistasis.numerics import fits as row
from edgewise_epistasis.numerics import logistic
from edgewise_epistasis.numerics.fits import SCREEN_MARGIN, Findings, limits_for
from edgewise_epistasis.numerics.sums import WIDTH, Side, cross_sums, least_squares
from edgewise_epistasis.numerics.tables import POWERS, count_tables, describe, planes_of
from edgewise_epistasis.scan.pair_sets import MarkerPairs
from edgewise_epistasis.scan.regression import Regression

_HEIGHT, _MOST_SUMS = 128, 1 << 22
_FITTED_AT_ONCE, _VALUES_AT_ONCE = 1 << 13, 1 << 28


class Exhaustive:
    """When `surveying`, a score test will do."""

    def __init__(self, regression: Regression, pairs: MarkerPairs, *, surveying: bool = False) -> None:
        self.regression, self.pairs, self.surveying = regression, pairs, surveying
        self.markers, self.null, self.full = regression.study.markers, regression.null, regression.width > 1
        self.gaussian = self.null.family.name == "gaussian"
        self.tables_suffice = self.null.family.link == "logit" and len(self.null.base) == 1 and not self.null.polygenic

    def test(self, block: Block, planes: list[np.ndarray]) -> Findings:
        """With the planes of all the study's markers."""
        proven = self.gaussian or (self.tables_suffice and self.full and not len(self.markers.dosages))
        limits = limits_for(block.log_p_cutoff, block.rough, not proven)
        found, live = self.pairs.findings(block, self.regression, limits)
        (height, width), vectors, doubtful = block.shape, len(self.null.base), [np.zeros(0, np.intp)]
        step = min(_HEIGHT, _MOST_SUMS // (vectors * (vectors + 18) * WIDTH) + 1)
        for down in (slice(top, top + step) for top in range(0, height, step)):
            first = Side(self.markers, self.pairs.ends(block, down, down)[0])
            for left in range(down.start if self.pairs.is_triangle else 0, width, WIDTH):
                across = slice(left, left + WIDTH)
                second = Side(self.markers, self.pairs.ends(block, down, across)[1])
                cells = np.arange(height)[down, None] * width + np.arange(width)[across]
                cells[~live[down, across]] = -1
                doubtful.append(self._test_rectangle(found, planes, first, second, cells.ravel()))
        return self.fit(found, block, np.concatenate(doubtful))

    @np.errstate(all="ignore")
    def fit(self, found: Findings, block: Block, cells: np.ndarray) -> Findings:
        """Any cells of a block, by their flat positions."""
        step = min(_FITTED_AT_ONCE, _VALUES_AT_ONCE // len(self.null.trait) + 1)
        for some in (cells[start : start + step] for start in range(0, len(cells), step)):
            ends = self.pairs.ends_of(block, some)
            rows, positions = np.unique(ends, return_inverse=True)
            tables = count_tables(planes_of(self.markers, rows, self.null.cases), *positions.reshape(2, -1))
            fits = self._described(tables)
            left = ~self.pairs.leave_out_linked(found, some, ends, fits)
            if self.tables_suffice and len(at := np.flatnonzero(left & (fits[row.SMALLEST] > 0))):
                own, test = fits.take(at, axis=1), logistic.four_df if self.full else logistic.one_df
                left[at] = test(tables.take(at, axis=2).astype(np.float64), self.regression.careful, own)
                fits[:, at] = own
            if len(at := np.flatnonzero(left)):
                own = self.regression.pairs(*ends[:, at])
                own[row.SMALLEST] = fits[row.SMALLEST, at]
                if self.full:  # A cell of only cases or only controls is then proof of separation.
                    own[row.SEPARATED] = np.maximum(own[row.SEPARATED], fits[row.SEPARATED, at])
                fits[:, at] = own
                self.pairs.leave_out_linked(found, some, ends, fits)  # Only a fit gives a dosage's r squared.
            found.record(some, fits)
        return found

    def _described(self, tables: np.ndarray) -> np.ndarray:
        fits = pooled((row.EFFECTS + 2 * self.regression.width**2, tables.shape[2]))
        describe(tables, self.full, fits)
        return fits

    @np.errstate(all="ignore")
    def _test_rectangle(
        self, found: Findings, planes: list, first: Side, second: Side, cells: np.ndarray
    ) -> np.ndarray:
        """Record what needs no fit, and return the cells that do need one. A cell of -1 is not wanted."""
        is_dosage = np.append(first.rows, second.rows) >= len(self.markers.calls)
        from_tables = self.tables_suffice and not is_dosage.any()
        score_test_serves = self.gaussian or found.limits.screen[1] or (self.surveying and not from_tables)
        # Beside a marker with calls, a dosage has two products in the full test, which the sums do not give.
        if not score_test_serves or (self.full and is_dosage.any() and not is_dosage.all()):
            return cells[cells >= 0]
        ends = first.rows.repeat(len(second.rows)), np.tile(second.rows, len(first.rows))
        fits = self._described(tables := count_tables(planes, *ends))
        bars = found.limits.critical * self.regression.inflation
        if from_tables and self.full:
            logistic.bound_four_df(tables, bars, fits)
            doubtful = fits[row.STATISTIC] >= bars[fits[row.DF].astype(np.intp)]
        else:
            sums, degree = self._sums(first, second, tables, bool(is_dosage.any()), fits)
            bar = bars[1] if self.gaussian else np.inf  # A score test has no effects to give.
            least_squares(sums, degree, len(self.null.base), self.null.family.has_dispersion, fits, bar)
            doubtful = self._in_doubt(fits, found.limits.screen * self.regression.inflation)
        linked = self.pairs.leave_out_linked(found, cells, ends, fits)
        found.record(np.where(doubtful, -1, cells), fits)
        return cells[doubtful & ~linked & (cells >= 0)]

    def _sums(self, first: Side, second: Side, tables: np.ndarray, dosages: bool, fits: np.ndarray) -> tuple:
        """Those that `least_squares` takes, and their degree. A dosage has no table, so N and R2 come from sums."""
        (weights, vectors, products), moments = self._vectors, POWERS @ tables[0]
        if self.tables_suffice and not dosages:
            residuals = tables[1] - self.null.trait.mean() * tables[0]
            return np.vstack([weights[0] * moments, POWERS[[0, 1, 3, 4]] @ residuals]), 1
        if dosages:
            moments = cross_sums(first, second, [(np.ones((1, len(weights))), 2)], moments[:0])
            n, z, zz, x, xz, _, xx = moments[:7]
            fits[row.N], fits[row.R2] = n, (n * xz - x * z) ** 2 / ((n * xx - x * x) * (n * zz - z * z))
        factors = [(vectors, degree := 1 if dosages else self.regression.width), (products, 0)]
        if not self.gaussian:
            factors, moments = [(weights[None], 2), *factors], moments[:0]
        return cross_sums(first, second, factors, moments), degree

    def _in_doubt(self, fits: np.ndarray, bars: np.ndarray) -> np.ndarray:
        """A score test holds only while the main effects leave the weights alone, and Wald's fails under separation."""
        if self.gaussian or self.surveying:
            return np.zeros(fits.shape[1], bool)
        fits[row.STATISTIC] /= SCREEN_MARGIN  # It becomes a bound.
        unsound = (fits[row.MAIN] > self._vectors[0].sum() ** 0.5) | ((fits[row.SEPARATED] > 0) & (not self.full))
        return unsound | ~(fits[row.STATISTIC] < bars[fits[row.DF].astype(np.intp)])

    @cached_property
    def _vectors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The working weights; those times the covariates and the residual; and times each product of two of these."""
        weights, residuals = self.null.working()
        vectors = np.vstack([self.null.base[1:], residuals])
        one, other = np.tril_indices(len(vectors))
        return weights, vectors * weights, vectors[one] * vectors[other] * weights
