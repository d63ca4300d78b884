"""The errors of fold changes in a paired-guide screen.

A construct's variance is s2 (counting + extra), where `counting` is Poisson's variance for its reads and `extra` is
the likeliest of a few values for the whole cell line. Each gene pair has its own s2 and so has each gene's single,
drawn towards that of all. A pair's comes from what is left once each guide's mean is removed, because a true
interaction is stronger with the better guides, and that is no error.
"""

import numpy as np
import pandas as pd

from edgewise_delta.common import Columns, distinct_rows, group_means
from edgewise_delta.student import Prior

_EXTRAS = (1.0, 0.25, 4.0, 16.0, 64.0)  # multiples of the median counting variance
_ENOUGH_DF = 30
_FEWEST_GROUPS = 10
_SWEEPS = 8
_DROPOUT = 5 / 0.6745  # five standard deviations, in median sizes of a residual


class Library:
    """Which constructs are which. A guide may work better in one position, so each position has its own single."""

    def __init__(self, genes: tuple[np.ndarray, ...], guides: tuple[np.ndarray, ...], control: np.ndarray) -> None:
        self.genes, self.guides, (a, b) = genes, guides, (control[side] for side in genes)
        self.wild, self.doubles, self.alone = a & b, np.flatnonzero(~a & ~b), (~a & b, a & ~b)
        self.pair = distinct_rows(np.minimum(*genes)[self.doubles], np.maximum(*genes)[self.doubles])[0]

    def singles(self, values: np.ndarray) -> np.ndarray:
        """For each double's two guides, the mean of `values` over their constructs with a control, and their number."""
        sides = zip(self.guides, self.alone, strict=True)
        found = [np.array(group_means(one[at], values[at], one.max() + 1))[:, one[self.doubles]] for one, at in sides]
        return np.stack(found, axis=1)[[0, 2]]


class _Groups:
    """Sets of constructs that each have a variance of their own, once the means of some factors are removed."""

    def __init__(self, change: np.ndarray, rows: np.ndarray, group: np.ndarray, *factors: np.ndarray) -> None:
        known, self.count = ~np.isnan(change[rows]), group.max(initial=-1) + 1
        self.rows, self.group = rows[known], group[known]
        levels = [distinct_rows(self.group, factor[self.rows]) for factor in factors]
        means = sum(np.bincount(self.group[firsts], minlength=self.count) for _, firsts in levels) - len(factors) + 1
        self.sizes, self.residuals = np.bincount(self.group, minlength=self.count), change[self.rows]
        self.df = (self.sizes - means).clip(0) * (self.sizes > 0)
        self.free = (self.df / self.sizes)[self.group]
        for codes, _ in levels * _SWEEPS:
            self.residuals -= (np.bincount(codes, self.residuals) / np.bincount(codes))[codes]

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, values, self.count) / self.sizes

    def scales(self, relative: np.ndarray) -> np.ndarray:
        """Each group's s2."""
        squares = self._mean(self.residuals**2) * self.sizes
        return squares / self._mean(relative[self.rows]) / np.where(self.df, self.df, np.nan)

    def deviance(self, relative: np.ndarray) -> float:
        """Of the squared residuals, each of which has some of its own construct's variance and some of the others'."""
        own = relative[self.rows]
        expected = self.free * own + (1 - self.free) * self._mean(own)[self.group]
        fitted = expected * self._mean(self.residuals**2 / expected)[self.group]
        return float(np.log(fitted[(self.free > 0) & (fitted > 0)]).sum())


class Noise:
    """Of one cell line. `changes` has the fold changes, with a column for each replicate."""

    def __init__(self, library: Library, changes: pd.DataFrame, counting: np.ndarray) -> None:
        self.library, self.changes, self.change = library, changes, changes.mean(axis=1).to_numpy()
        (a, b), first = library.guides, library.alone[0]
        self.pairs = _Groups(self.change, library.doubles, library.pair, a, b)
        gene = np.where(library.wild, 0, 1 + np.where(first, *library.genes))  # group 0 is the wild type
        alone, guide = np.flatnonzero(first | library.alone[1] | library.wild), np.where(first, 2 * a, 2 * b + 1)
        self.singles = _Groups(self.change, alone, gene[alone], np.where(library.wild, -1, guide))
        self.rich = [groups for groups in (self.pairs, self.singles) if groups.df.sum() >= _ENOUGH_DF]
        counting = np.where(np.isnan(self.change), np.nan, counting)
        shapes = [counting + extra * np.nanmedian(counting) for extra in _EXTRAS]
        self.relative = min(shapes, key=lambda shape: sum(groups.deviance(shape) for groups in self.rich))

    def dropouts(self) -> np.ndarray:
        """The constructs that were lost by accident. They skew the means, so that most pairs would look sick."""
        lost = np.zeros(len(self.change), bool)
        for groups in self.rich:
            z = groups.residuals / np.sqrt(self.relative[groups.rows] * np.where(groups.free, groups.free, np.nan))
            lost[groups.rows] = z < -max(_DROPOUT * np.nanmedian(np.abs(z)), 1.0)  # rounding is no dropout
        return lost

    def errors(self) -> Columns:
        """For each double: se_ and df_ of a, b and ab, and se_wild."""
        library, relative = self.library, self.relative
        (of_pairs, df), (of_singles, single_df) = self._moderated(self.pairs), self._moderated(self.singles)
        wild = relative[library.wild & ~np.isnan(relative)]
        errors = {"se_ab": np.sqrt(of_pairs[library.pair] * relative[library.doubles]), "df_ab": df[library.pair]}
        errors["se_wild"] = np.full(len(library.doubles), np.sqrt(of_singles[0] * wild.mean() / len(wild)))
        for name, genes, mean in zip("ab", library.genes, np.divide(*library.singles(relative)), strict=True):
            own = np.minimum(1 + genes[library.doubles], len(of_singles) - 1)  # else it has no single
            errors[f"se_{name}"] = np.sqrt(of_singles[own] * mean)
            errors[f"df_{name}"] = single_df[own]
        return errors

    def _moderated(self, groups: _Groups) -> tuple[np.ndarray, np.ndarray]:
        """Groups that say too little for a prior of their own borrow from the other kind, or from the replicates."""
        own = groups.scales(self.relative)
        enough = groups in self.rich and np.count_nonzero(own > 0) >= _FEWEST_GROUPS
        samples = [(one.scales(self.relative), one.df) for one in ([groups] if enough else [self.pairs, self.singles])]
        if not self.rich:
            # Replicates share their starting pool, so they miss its error, which is taken to equal one of theirs.
            sizes = self.changes.count(axis=1)
            samples.append((self.changes.var(axis=1) * (1 + 1 / sizes) / self.relative, sizes - 1.0))
        return Prior.of(*map(np.concatenate, zip(*samples, strict=True))).moderated(own, groups.df)
