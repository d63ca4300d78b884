"""Tests fitted over the samples: right for any family and any kind of marker, and the slowest route."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edgewise.plugin import pooled
from edgewise_epistasis.numerics import fits as row
from edgewise_epistasis.numerics.designs import Designs, decode, lay_out, padded
from edgewise_epistasis.numerics.fits import DF, EFFECTS
from edgewise_epistasis.numerics.least_squares import Problem, linear_tests
from edgewise_epistasis.numerics.likelihood import likelihood_tests
from edgewise_epistasis.study import codings
from edgewise_epistasis.study.assembly import Study
from edgewise_epistasis.study.codings import Coding
from edgewise_epistasis.study.null import Null

_VALUES_IN_BATCH, _MOST_IN_BATCH = 1 << 19, 1024
_SINGULAR = 1e-12
_NEARLY_SINGULAR = 1e4  # a coefficient's variance, for a trait whose own is 1


@dataclass(frozen=True)
class Regression:
    study: Study
    null: Null
    coding: Coding
    method: int = row.RATIO
    careful: bool = True
    """Whether a separated fit gets finite coefficients, from a Cauchy prior."""
    inflation: float = 1.0
    """What its statistics are divided by."""
    crossed: int = 0
    """How many of the base columns after the intercept are also multiplied by the marker."""
    lods: bool = False
    among: np.ndarray | None = None
    """The study's samples that the null model has, if not all."""

    @property
    def width(self) -> int:
        return len(codings.EFFECTS[self.coding])

    @cached_property
    def response(self) -> np.ndarray:
        return self.null.working()[1]

    def pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The interaction of each pair of markers."""
        return fit_together([self], first, second)[0]

    def against(self, markers: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The interaction of each marker with these columns by samples; with no columns, the marker's own effect."""
        fits = np.empty((EFFECTS + 2 * self.width * max(len(columns), 1), len(markers)))
        for batch in self.batches(np.arange(len(markers))):
            ends = np.column_stack([np.arange(len(batch)), np.zeros_like(batch)])
            designs = Designs.of(self.null.base, self.columns(markers[batch]), columns[None], ends, self.crossed)
            fits[:, batch] = _test([self], designs)[0]
        return fits

    def alone(self, markers: np.ndarray) -> np.ndarray:
        return self.against(markers, np.zeros((0, len(self.null.trait))))

    def columns(self, rows: np.ndarray) -> np.ndarray:
        """Markers by columns by samples. A dosage or score has zeros in place of a second column."""
        markers, cross = self.study.markers, self.study.cross
        contrasts = np.tile(codings.contrasts(self.coding), (len(rows), 1, 1))
        if self.coding == "centred":
            frequencies = np.nanmean(self.study.counts(rows), axis=1) / 2
            contrasts = np.array([codings.contrasts(self.coding, frequency) for frequency in frequencies])
        if cross:
            return self._among(contrasts.transpose(0, 2, 1) @ cross.probabilities(rows).transpose(0, 2, 1))
        columns, called = pooled((len(rows), self.width, len(self.null.trait))), rows < len(markers.calls)
        if called.any():
            decode(self._among(markers.values(np.where(called, rows, 0))), contrasts, columns)
        if not called.all():
            columns[~called, 0], columns[~called, 1:] = self._among(markers.values(rows[~called])), 0
        return columns

    def _among(self, values: np.ndarray) -> np.ndarray:
        return values if self.among is None else values.take(self.among, axis=-1)

    def batches(self, positions: np.ndarray) -> list[np.ndarray]:
        size = max(len(self.null.trait) * self.width**2, (len(self.null.base) + self.crossed) ** 2)
        step = min(max(_VALUES_IN_BATCH // size, 8), _MOST_IN_BATCH)
        return [positions[start : start + step] for start in range(0, len(positions), step)]


def sharing_a_design(regressions: Sequence[Regression]) -> list[list[int]]:
    """The traits in groups. Gaussian ones of the same samples have the same weights, and so the same design."""
    groups: dict[Any, list[int]] = {}
    for trait, one in enumerate(regressions):
        shared = id(one.study.markers), *one.study.covariate_names, one.coding, one.method, one.lods
        groups.setdefault(shared if one.null.family.name == "gaussian" else trait, []).append(trait)
    return list(groups.values())


def fit_together(regressions: Sequence[Regression], first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Traits by rows by pairs, for traits that share a design."""
    lead, cross = regressions[0], regressions[0].study.cross
    fits = np.empty((len(regressions), EFFECTS + 2 * lead.width**2, len(first)))
    chained = cross.linked(first, second) if cross else np.zeros(len(first), bool)
    contrasts = codings.contrasts(lead.coding)
    for among in (np.flatnonzero(~chained), np.flatnonzero(chained)):
        for batch in lead.batches(among):
            (left, i), (right, j) = (np.unique(end[batch], return_inverse=True) for end in (first, second))
            designs = Designs.of(lead.null.base, lead.columns(left), lead.columns(right), np.column_stack([i, j]))
            if cross and chained[batch[0]]:
                joint = cross.joint(first[batch], second[batch]).reshape(len(batch), 9, -1)
                designs = designs._replace(joint=np.kron(contrasts, contrasts).T @ joint)
            fits[..., batch] = _test(regressions, designs)
    return fits


@np.errstate(all="ignore")
def _test(regressions: Sequence[Regression], designs: Designs) -> np.ndarray:
    lead, cross = regressions[0], regressions[0].study.cross
    if lead.null.family.name == "gaussian":
        traits = np.array([one.response for one in regressions])
        fits = linear_tests(Problem(designs, padded(traits)[None]), lead.method)
        if cross and len(designs.joint) and not lead.careful:
            doubtful = fits[0, DF] < (designs.tested if cross.kind == "intercross" else 1)
            for at in np.flatnonzero(doubtful | (fits[0, EFFECTS + 1 :: 2] > _NEARLY_SINGULAR).any(axis=0)):
                _refit(designs, int(at), traits, fits[..., at].T)
    else:
        fits = likelihood_tests(designs, lead.null, lead.method, lead.careful, lead.lods)[None]
    fits[:, [row.N, row.R2]], fits[:, row.SMALLEST] = designs.about, np.nan
    return fits


def _refit(designs: Designs, at: int, traits: np.ndarray, fits: np.ndarray) -> None:
    """Probabilities at neighbouring markers can differ by less than normal equations see.

    As in R/qtl, a design is solved by QR unless a pivot vanishes, and then by singular values.
    """
    lay_out(designs, at, design := designs.work_area())
    design, sums, ranks = design[:, : traits.shape[1]], [], []
    for size in (len(designs.base), -designs.tested, None):
        basis, triangle = np.linalg.qr(design[:size].T)
        if abs(triangle.diagonal()).min() < _SINGULAR:
            basis, values, _ = np.linalg.svd(design[:size].T, full_matrices=False)
            basis = basis[:, values > _SINGULAR * values[0]]
        sums.append(((traits - traits @ basis @ basis.T) ** 2).sum(axis=1))
        ranks.append(basis.shape[1])
    fits[DF], fits[row.DF_RESIDUAL] = ranks[2] - ranks[1], (free := len(basis) - ranks[2])
    fits[row.STATISTIC] = np.maximum(sums[1] / sums[2] - 1, 0) * (free or np.nan)
    fits[[row.LOD_ADD, row.LOD_FULL]] = len(basis) / 2 * np.log10(sums[0] / np.array(sums[1:]))
