"""Sources and targets freed of the hidden factors of each source's locus.

The targets are never adjusted themselves. A source's vectors are orthogonal to its factors, so their products with a
target only need dividing by the length that the factors leave of it.
"""

import numpy as np

from edgewise.plugin import Context
from edgewise.plugin.expression import Variables
from edgewise_findr.causal.sources import Sources
from edgewise_findr.frames import Frames
from edgewise_findr.hidden_factors import HiddenFactors
from edgewise_findr.rows import Rows

COMMON = 0
_AT_A_TIME = 32


class Adjustment:
    """`sets` holds sets of factors, as combinations of the axes. The first is `COMMON` to most loci.

    `set_of` has each source's set, and `total_set_of` that for its locus's total effect, which leaves in whatever
    factors the locus moves.
    """

    def __init__(
        self, sources: Sources, targets: Variables, factors: HiddenFactors, loci: int, context: Context
    ) -> None:
        _, first, variant_of = np.unique(sources.variants, return_index=True, return_inverse=True)
        on_axes = sources.directions[first] @ factors.axes.T
        hotspots = np.flatnonzero(factors.involvement(on_axes, loci) > 1)

        def own_factors(start: int) -> list[np.ndarray]:
            instruments = sources.directions[first[hotspots[start : start + _AT_A_TIME]]]
            return list(map(factors.of_locus, instruments.astype(targets.values.dtype) @ targets.values.T))

        own = [one for part in context.map(own_factors, range(0, len(hotspots), _AT_A_TIME)) for one in part]
        self.sets = [factors.common, *own, *map(factors.unmoved, own, on_axes[hotspots])]
        set_of = np.full((2, len(first)), COMMON)
        set_of[:, hotspots] = np.arange(1, len(self.sets)).reshape(2, -1)
        self.set_of, self.total_set_of = set_of[:, variant_of]
        self.sources, self.covariates, self.factors = sources, factors.covariates, factors
        self.common_lengths = factors.lengths(factors.common)
        if len(hotspots):
            context.note(
                f"{len(hotspots):,} of the {len(first):,} instruments move a factor themselves, so their factors come "
                "from the genes that are not linked to them."
            )

    def nuisance(self, which: int) -> np.ndarray:
        """Orthonormal rows: the covariates and one set of factors."""
        return np.vstack([self.covariates, self.sets[which] @ self.factors.axes])

    def lengths(self, which: int) -> np.ndarray:
        """What one set of factors leaves of each target."""
        return self.common_lengths if which == COMMON else self.factors.lengths(self.sets[which])


class AdjustedBlock:
    """Some sources, each freed of its set of factors. With `total`, the factors that its locus moves are left in."""

    def __init__(self, adjustment: Adjustment, rows: slice | np.ndarray, total: bool = False) -> None:
        self.sources, self.rows, self.covariates = adjustment.sources, rows, adjustment.covariates
        sets = adjustment.total_set_of if total else adjustment.set_of
        used, self.set_of = np.unique(sets[rows], return_inverse=True)
        expression, contrasts = self.sources.expression[rows], self.sources.contrasts[rows]
        parts, self.own_lengths = [], np.empty(len(expression))
        for at, nuisance in enumerate(map(adjustment.nuisance, used)):
            own = self.set_of == at
            parts.append(Frames.of(nuisance, expression[own], contrasts[own]))
            self.own_lengths[own] = np.sqrt(1 - ((np.nan_to_num(expression[own]) @ nuisance.T) ** 2).sum(axis=1))
        self.frames = Frames.joined(parts, np.argsort(np.argsort(self.set_of, kind="stable")))
        self.target_lengths = np.array([adjustment.lengths(one) for one in used])
        self.factor_counts = np.array([len(adjustment.sets[one]) for one in used])[self.set_of]

    def project(self, targets: Variables, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The partial correlation of every vector with every target, or with those at `columns` if they are taken."""
        projections = self.frames._replace(free=self.frames.free + self.factor_counts).project(targets, self.covariates)
        scales = (1 / self.target_lengths[:, columns]).astype(projections.dtype)
        for source in np.flatnonzero(self.factor_counts).tolist():
            projections[source] *= scales[self.set_of[source]]
        return projections

    def effects(
        self, rows: Rows, lengths: np.ndarray, sources: np.ndarray, targets: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The effect of A on B by the instrumental-variable ratio cov(E, B) / cov(E, A), and its standard error.

        Unlike the correlation of A and B, it keeps its sign when something unmeasured moves both. E is the count of
        an allele. For labels, which have no order, it is A's mean in each group, which is two-stage least squares.
        `lengths` is what the covariates leave of each target.
        """
        frames, genotypes = self.frames, np.nan_to_num(self.sources.genotypes[self.rows])
        counts = np.vecdot(frames.vectors, genotypes[:, None])
        e = np.where(self.sources.labelled[self.rows, None], frames.loadings, counts)
        e[:, -1] = 0  # The last vector is the part of A that the instrument leaves.
        e /= np.linalg.norm(e, axis=1, keepdims=True).clip(1e-300)
        e_with_a = np.vecdot(e, frames.loadings)[sources]
        e_with_a[abs(e_with_a) < 1e-12] = np.nan
        effect = rows.along(e, sources, targets) / e_with_a
        residual = 1 - 2 * effect * rows.correlation(sources, targets) + effect**2
        se = np.sqrt(residual.clip(0) / (frames.free[sources] - 1)) / abs(e_with_a)
        # So far both genes had length 1, after the covariates and factors.
        scale = self.target_lengths[self.set_of[sources], targets] * lengths[targets]
        scale /= (self.own_lengths * self.sources.lengths[self.rows])[sources]
        return {"effect": effect * scale, "se": se * scale}
