"""Testing a block of marker pairs, each by the quickest route that is right for it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgewise.plugin import Block, Pairs, pooled
from edgewise_epistasis.choosing import repeated_cells
from edgewise_epistasis.linkage import Linkage
from edgewise_epistasis.numerics import tables as counting
from edgewise_epistasis.numerics.fits import (
    EFFECTS,
    LINKED,
    NORMAL,
    R2,
    REPEATED,
    ROBUSTLY,
    SEPARATED,
    SMALLEST,
    STATISTIC,
    N,
    critical_values,
    judge,
    judge_all,
    new_fits,
)
from edgewise_epistasis.numerics.products import ROBUST, ROBUST_SCORE
from edgewise_epistasis.numerics.simd import LANES, STRIP
from edgewise_epistasis.panel import ADDITIVE_TERMS, FULL_TERMS, Panel, Strip
from edgewise_epistasis.regression import Regression
from edgewise_epistasis.routes import SCREEN_MARGIN, Linear, Logistic, Route, Work
from edgewise_epistasis.scanning import Findings

_WIDEST = 7 * LANES
_VALUES_IN_PIECE = 1 << 22
_STRICTEST_SCREEN = math.log(0.05)
_WORTH_A_SECOND_LOOK = math.log(1e-3)


@dataclass(frozen=True)
class PairTester:
    regression: Regression
    pairs: Pairs
    markers: np.ndarray
    """For each node of `pairs`, its position in the study."""
    linkage: Linkage
    panels: tuple[Panel, Panel] | None
    route: Route | None
    wary: bool = False
    """Whether small p-values are checked by a robust test, as they must be for a heavy-tailed trait."""
    inflation: float = 1.0
    rough: bool = False
    """Whether the score test of the screen will do."""

    @classmethod
    def of(cls, regression: Regression, pairs: Pairs, markers: np.ndarray, linkage: Linkage) -> "PairTester":
        study, null, full = regression.study, regression.null, regression.width > 1
        wary = regression.careful and regression.method != ROBUST and null.has_heavy_tails
        if study.cross or not len(study.markers.calls) or len(study.samples) > counting.MOST_SAMPLES:
            return cls(regression, pairs, markers, linkage, None, None, wary)
        binary, listed = null.family.name == "binomial", pairs.layout == "listed"
        tabular = null.family.link == "logit" and len(null.base) == 1 and not null.polygenic and not regression.lods
        linear = (binary or null.family.name == "gaussian") and not (tabular or listed or regression.lods)

        def panel(nodes: np.ndarray | slice) -> Panel:
            return Panel.of(study.markers, markers[nodes], null.trait > 0 if binary else None, strips=linear)

        columns = panel(slice(None) if listed else pairs.targets)
        rows = panel(pairs.sources) if pairs.layout == "grid" else columns
        route: Route | None = None
        if tabular:
            route = Logistic(full, regression.careful, float(null.working()[0].sum()))
        elif linear:
            route = Linear.of(null, FULL_TERMS if full else ADDITIVE_TERMS, rows, columns)
        return cls(regression, pairs, markers, linkage, (rows, columns), route, wary)

    def test(self, block: Block) -> Findings:
        if block.columns is None:
            return self._test_listed(block)
        log_p, notes = pooled(block.shape), np.zeros(block.shape, np.uint8)
        log_p[:, : block.shape[0]] = np.nan  # No piece reaches below the diagonal.
        cells, fits = [np.zeros(0, np.int64)], [new_fits(self.regression.width**2, 0)]
        live = self.pairs.cells(block)
        repeated = repeated_cells(self.pairs, block.rows)
        live[repeated] = False
        for strip, rows, columns in self._pieces(block):
            width = columns.stop - columns.start
            inner = _overlap(rows, block.rows), _overlap(columns, block.columns)
            outer = _overlap(block.rows, rows), _overlap(block.columns, columns)
            wanted = np.zeros((STRIP, width), bool)
            wanted[inner] = live[outer]
            sources = self.pairs.sources.take(np.arange(rows.start, rows.stop), mode="clip")
            targets = self.pairs.targets.take(np.arange(columns.start, columns.stop), mode="clip")
            ends = np.repeat(self.markers[sources], width), np.tile(self.markers[targets], STRIP)
            tables = signs = None
            if self.panels:
                above, beside = self.panels
                tables = pooled((len(above.ends), 9, STRIP * width // LANES, LANES))
                counting.count_grid(above.planes, rows.start, beside.planes, columns.start, above.ends, tables)
                signs = above.signs[rows, None], beside.signs[None, columns]
            grid = (strip, columns) if strip else None
            found = self._test(*ends, wanted.ravel(), tables, signs, grid, block.log_p_cutoff)
            log_p[outer] = found.log_p.reshape(wanted.shape)[inner]
            notes[outer] = found.notes.reshape(wanted.shape)[inner]
            down, across = np.divmod(found.cells, width)
            down += rows.start - block.rows.start
            cells.append(down * block.shape[1] + across + (columns.start - block.columns.start))
            fits.append(found.fits)
        notes[repeated] = REPEATED
        return Findings(log_p, notes, np.concatenate(cells), np.concatenate(fits, axis=1))

    def ends(self, block: Block, *cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The study's positions of the two markers in some cells of a block."""
        sources, targets = self.pairs.sources[block.rows], self.pairs.targets[block.columns or block.rows]
        return self.markers[sources[cells[0]]], self.markers[targets[cells[-1]]]

    def _pieces(self, block: Block) -> Iterator[tuple[Strip | None, slice, slice]]:
        """Strips of sources against stretches of targets, aligned with the panels wherever the block lies."""
        assert block.columns is not None
        vectors = len(self.regression.null.base)
        widest = min(max(_VALUES_IN_PIECE // (STRIP * vectors * (vectors + 18)) // LANES, 1) * LANES, _WIDEST)
        for top in range(block.rows.start // STRIP * STRIP, block.rows.stop, STRIP):
            rows = slice(top, top + STRIP)
            strip = Strip(self.panels[0], rows) if self.panels else None
            start = top if self.pairs.layout == "triangle" else block.columns.start // STRIP * STRIP
            for left in range(start, block.columns.stop, widest):
                yield strip, rows, slice(left, left + min(widest, -((left - block.columns.stop) // LANES) * LANES))

    def _test_listed(self, block: Block) -> Findings:
        count = block.shape[0]
        first, second = (
            np.pad(end[block.rows], (0, -count % LANES)) for end in (self.pairs.sources, self.pairs.targets)
        )
        tables = signs = None
        if self.panels:
            panel = self.panels[0]
            tables = np.empty((len(panel.ends), 9, len(first) // LANES, LANES))
            counting.count_listed(panel.planes, first, second, panel.ends, tables)
            signs = panel.signs[first], panel.signs[second]
        wanted = np.arange(len(first)) < count
        found = self._test(self.markers[first], self.markers[second], wanted, tables, signs, None, block.log_p_cutoff)
        return Findings(found.log_p[:count], found.notes[:count], found.cells, found.fits)

    def _test(
        self,
        first: np.ndarray,
        second: np.ndarray,
        wanted: np.ndarray,
        tables: np.ndarray | None,
        signs: tuple[np.ndarray, np.ndarray] | None,
        grid: tuple[Strip, slice] | None,
        cutoff: float,
    ) -> Findings:
        regression, critical = self.regression, critical_values(cutoff)
        fits, left = new_fits(regression.width**2, len(first)), wanted
        linked, tabled = np.zeros(len(first), bool), np.zeros(len(first), bool)
        if tables is not None and signs is not None:
            counting.describe(tables, regression.width > 1, fits.reshape(len(fits), -1, LANES))
            called = len(regression.study.markers.calls)
            tabled = wanted & (first < called) & (second < called) if len(regression.study.markers.dosages) else wanted
            linked = self.linkage.linked(first, second, fits[R2], fits[N]) & tabled
            left = wanted & ~linked
            if self.route:
                screen = critical_values(max(cutoff, _STRICTEST_SCREEN)) * (SCREEN_MARGIN * self.inflation)
                undone = self.route(Work(tables, fits, tabled & left, critical * self.inflation, screen, grid))
                left = wanted & ~tabled if undone is None or self.rough else (wanted & ~tabled) | undone
                _restore_signs(fits, *signs)
        if len(at := np.flatnonzero(left)):
            found, counted = regression.pairs(first[at], second[at]), tabled[at]
            found[SMALLEST, counted] = fits[SMALLEST, at[counted]]
            if regression.width > 1:
                found[SEPARATED, counted] = np.maximum(found[SEPARATED, counted], fits[SEPARATED, at[counted]])
            fits[:, at] = found
            linked[at] = self.linkage.linked(first[at], second[at], found[R2], found[N])
        log_p, notes = np.empty(len(first)), linked.view(np.uint8) * np.uint8(LINKED)
        cells = judge(fits, wanted, self.inflation, regression.careful, critical, log_p, notes)
        findings = Findings(log_p, notes, cells, fits.take(cells, axis=1))
        if self.wary and not self.rough:
            self._look_again(findings, first, second)
        return findings

    def _look_again(self, found: Findings, first: np.ndarray, second: np.ndarray) -> None:
        """Give each small p-value that of the robust test, if that is larger and the pair's residuals call for it."""
        slots = np.flatnonzero((found.log_p[found.cells] < _WORTH_A_SECOND_LOOK) & (found.notes[found.cells] == 0))
        cells = found.cells[slots]
        fits = replace(self.regression, method=ROBUST_SCORE).pairs(first[cells], second[cells])
        log_p = judge_all(fits, 1.0, True)[0]
        fits[SMALLEST] = found.fits[SMALLEST, slots]
        fits[STATISTIC] *= self.inflation  # which the edge's columns divide out again: this test needs no such help
        fits[EFFECTS + 1 :: 2] /= self.inflation
        larger = (log_p > found.log_p[cells]) & (fits[NORMAL] == 0)
        found.fits[:, slots[larger]] = fits[:, larger]
        found.log_p[cells[larger]], found.notes[cells[larger]] = log_p[larger], ROBUSTLY


def _overlap(own: slice, other: slice) -> slice:
    """The part of `own` that lies in `other`, counted from its own start."""
    return slice(max(other.start - own.start, 0), min(other.stop, own.stop) - own.start)


def _restore_signs(fits: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    """Counting the other allele negates a marker's additive column, and leaves its dominance column alone."""
    both = first * second
    with np.errstate(invalid="ignore"):  # the effects of pairs that the screen dismissed were never set
        for effects, signs in zip(fits[EFFECTS::2], (both, first, second), strict=False):
            effects.reshape(both.shape)[...] *= signs
