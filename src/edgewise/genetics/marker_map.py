"""Variants in their order along the genome, and how far linkage reaches among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgewise.data.matrix import Matrix
from edgewise.genetics.linkage import Standardised
from edgewise.genetics.positions import Genome, Places

USUAL_CIS_WINDOW = 1_000_000

_LANDMARKS, _MOST_CHROMOSOMES, _FEWEST_PAIRS = 200, 100, 10
_TIGHT, _LOOSE = 0.7, 0.3
_LONG_BASES, _LONG_SHARE = 30_000, 0.03
_LINKED = 6.63  # n times r squared is chi-square, and this is p = 0.01.


@dataclass(frozen=True)
class MarkerMap:
    genotypes: Matrix
    samples: list[str]
    rows: np.ndarray
    """The rows of the variants that have a place, by chromosome and position."""
    positions: np.ndarray
    starts: np.ndarray
    """Where each chromosome starts in those two, and where the last one ends."""
    chromosomes: list[str]

    @classmethod
    def of(cls, genome: Genome, samples: list[str]) -> "MarkerMap":
        places = genome.variants
        rows = np.lexsort([places.start, places.chromosome])[np.count_nonzero(~places.known) :].astype(np.int32)
        starts = np.searchsorted(places.chromosome[rows], np.arange(len(genome.chromosomes) + 1))
        return cls(genome.genotypes, samples, rows, places.start[rows], starts, genome.chromosomes)

    def within(self, places: Places, window: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each place, the start and the stop in `rows` of the variants within the window."""
        first, stop = np.zeros((2, len(places.start)), np.intp)
        low, high = places.start - window, places.end + window
        for chromosome in np.unique(places.chromosome[places.known]).tolist():
            on, offset = places.chromosome == chromosome, self.starts[chromosome]
            positions = self.positions[offset : self.starts[chromosome + 1]]
            first[on] = offset + positions.searchsorted(low[on])
            stop[on] = offset + positions.searchsorted(high[on], "right")
        return first, stop

    @cached_property
    def _landmarks(self) -> dict[int, tuple[np.ndarray, Standardised]]:
        """For each of the largest chromosomes, the positions and genotypes of variants spread evenly over it."""
        found, sizes = {}, np.diff(self.starts)
        for chromosome in np.argsort(-sizes, kind="stable")[: min(_MOST_CHROMOSOMES, np.count_nonzero(sizes))].tolist():
            spread = np.linspace(0, sizes[chromosome] - 1, min(_LANDMARKS, sizes[chromosome])).astype(int)
            at = self.starts[chromosome] + spread
            found[chromosome] = self.positions[at], Standardised.of(self.genotypes.dense(self.rows[at], self.samples))
        return found

    @cached_property
    def _decay(self) -> tuple[np.ndarray, np.ndarray]:
        """Distances, and the median r squared of the pairs of variants that lie about so far apart."""
        distances, r2 = [np.zeros(0)], [np.zeros(0)]
        for positions, values in self._landmarks.values():
            pairs = np.triu_indices(len(positions), 1)
            distances.append(positions[pairs[1]] - positions[pairs[0]])
            r2.append(values.r2(values)[pairs])
        apart, linked = np.concatenate(distances), np.concatenate(r2)
        usable = (apart > 0) & ~np.isnan(linked)
        apart, linked = apart[usable], linked[usable]
        steps = np.round(2 * np.log2(apart)).astype(np.intp)
        filled = np.flatnonzero(np.bincount(steps) >= _FEWEST_PAIRS)
        return 2 ** (filled / 2), np.array([np.median(linked[steps == step]) for step in filled])

    def _reach(self, r2: float) -> float:
        """The distance at which the median r squared has fallen to this; 0 if it is never so high."""
        distances, medians = self._decay
        medians = np.maximum.accumulate(np.where(np.cumsum(medians < r2 / 2) > 0, 0, medians)[::-1])
        return float(np.interp(r2, medians, distances[::-1], right=0)) if len(medians) else 0.0

    @cached_property
    def is_cross(self) -> bool:
        """Whether linkage spans a good part of a chromosome, as it does only a few generations from the founders."""
        spans = [np.ptp(positions) for positions, _ in self._landmarks.values()]
        return bool(spans) and self._reach(_LOOSE) >= max(_LONG_BASES, _LONG_SHARE * float(np.median(spans)))

    def cis_window(self) -> int:
        """In a cross, a variant further off than tight linkage reaches is another locus. It has two digits."""
        if not self.is_cross:
            return USUAL_CIS_WINDOW
        return int(float(f"{self._reach(_TIGHT) or self._reach(_LOOSE) / 3:.2g}"))

    def cis_windows(self, genes: Places, stated: int | None) -> np.ndarray:
        """For each gene. Unless stated, the window in a cross takes in the nearest marker if that is linked at all."""
        windows = np.full(len(genes.start), float(self.cis_window() if stated is None else stated))
        if stated is None and self.is_cross:
            (first, stop), (after, _) = self.within(genes, np.inf), self.within(genes, 0)
            positions = np.append(self.positions, np.nan)
            left = np.where(after > first, genes.start - positions[after - 1], np.inf)
            nearest = np.minimum(left, np.where(after < stop, positions[after] - genes.end, np.inf))
            windows = np.where(nearest <= self._reach(_LOOSE), np.maximum(windows, nearest), windows)
        return windows

    def linked_stretches(self, places: Places, values: np.ndarray, window: int) -> Places:
        """Widen the places of some variants by the window and, if linkage is long, as far as it reaches from each."""
        start, end = places.start - window, places.end + window
        for chromosome, (positions, landmarks) in self._landmarks.items() if self._reach(_LOOSE) >= _LONG_BASES else ():
            on = np.flatnonzero(places.chromosome == chromosome)
            linked = len(self.samples) * Standardised.of(values[on]).r2(landmarks) > _LINKED
            on, linked = on[linked.any(axis=1)], linked[linked.any(axis=1)]
            # Linkage may last up to the first landmark that shows none, or to the chromosome's end.
            beyond = np.concatenate([[-np.inf], positions, [np.inf]])
            start[on] = np.minimum(start[on], beyond[linked.argmax(axis=1)])
            end[on] = np.maximum(end[on], beyond[-1 - linked[:, ::-1].argmax(axis=1)])
        return Places(places.chromosome, start, end)
