"""Score tests of many markers against one exposure, as matrix products, to dismiss most of them without a fit."""

import numpy as np

from edgewise_epistasis.numerics.cholesky import solve
from edgewise_epistasis.study.null import Null

_VALUES_HELD = 1 << 22
_FEWEST_CARRIERS = 20
_RIDGE = 1e-4  # well above the rounding of single precision


class ExposureScreen:
    """Each row runs over the samples, times the root of their weights in `null`, which holds the exposure too."""

    def __init__(self, null: Null, known: np.ndarray, crossed: int, exposures: int, robust: bool) -> None:
        weights, residuals = null.working()
        roots, design = np.sqrt(weights) * known, null.base * known
        basis = np.linalg.qr((design[solve((design @ design.T)[..., None]).kept[:, 0]] * roots).T)[0].T
        self.basis = np.vstack([basis, residuals * roots]).astype(np.float32, order="C")
        """Orthonormal rows that span the model's columns, and then its residuals."""
        self.partners = (np.vstack([design[: 1 + crossed], design[-exposures:]]) * roots).astype(np.float32)
        """What multiplies a marker: 1, the crossed covariates, and last the exposure's columns."""
        self.dispersion = np.mean((weights * residuals**2)[known]) if null.family.has_dispersion else 1.0
        self.main_bar = min(self.dispersion, 1) * (roots @ roots) ** 0.5
        """A marker whose other effects lower the deviance by more than this changes the weights or the residuals."""
        self.exposures, self.robust = exposures, robust
        self.concentration = _concentration(self.partners[-exposures:] ** 2).max()
        self.step = _VALUES_HELD // (len(self.partners) * len(self.basis)) + 1
        self.first_factors = self._factors(slice(0, self.step))

    def statistics(self, centred: np.ndarray) -> np.ndarray:
        """For markers by centred columns by samples: each score test, or NaN where it may mislead."""
        (count, width, samples), partners = centred.shape, len(self.partners)
        size, tested, squares = partners * width, width * self.exposures, centred[:, :, None] * centred[:, None]
        products, overlaps = self._sums(squares.reshape(-1, samples), centred.reshape(-1, samples))
        products = products.reshape(count, width, width, partners, -1).transpose(0, 3, 1, 4, 2).reshape(count, size, -1)
        overlaps = overlaps.reshape(count, width, partners, -1).swapaxes(1, 2).reshape(count, size, -1)
        overlaps, with_residuals = overlaps[..., :-1], overlaps[:, None, :, -1]
        left = products * (1 + _RIDGE * np.eye(size)) - overlaps @ overlaps.swapaxes(1, 2)
        found = solve(np.hstack([left, with_residuals]).transpose(1, 2, 0))
        others, scores = np.split(found.scores[0].T, [-tested], axis=1)
        # Each product under test must have a hundredth of its variance to itself, and rest on enough samples.
        sound = found.kept.T & (0.01 * products.diagonal(0, 1, 2) * found.whitener.diagonal() ** 2 < 1)
        sound = sound[:, -tested:].all(axis=1) & ((others**2).sum(axis=1) < self.main_bar)
        if self.robust:  # The products are made orthonormal and free of every other column.
            recipes = found.whitener.T[:, -tested:].reshape(-1, size).astype(np.float32)
            in_basis = (recipes.reshape(count, tested, size) @ -overlaps).astype(np.float32).reshape(len(recipes), -1)
            own = (in_basis @ self.basis[:-1]).reshape(count, tested, samples)
            for column in range(width):
                own += (recipes[:, column::width] @ self.partners).reshape(own.shape) * centred[:, column, None]
            spreads = (own * self.basis[-1] ** 2) @ own.swapaxes(1, 2) + 1e-12 * np.eye(tested)
            statistics = (solve(np.hstack([spreads, scores[:, None]]).transpose(1, 2, 0)).scores[0] ** 2).sum(axis=0)
            concentrations = _concentration(np.square(own, out=own))
        else:
            statistics = (scores**2).sum(axis=1) / self.dispersion
            concentrations = _concentration(squares.diagonal(0, 1, 2).swapaxes(1, 2)) * samples * self.concentration
        return np.where(sound & (concentrations < 1 / _FEWEST_CARRIERS).all(axis=1), statistics, np.nan)

    def _factors(self, some: slice) -> list[np.ndarray]:
        parts = (self.partners[:, None, some] * others[:, some] for others in (self.partners, self.basis))
        return [part.reshape(-1, part.shape[2]).T for part in parts]

    def _sums(self, squares: np.ndarray, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Over the samples: of the first times each two partners, and of the second times each partner and basis."""
        products = overlaps = np.zeros(1)
        for some in (slice(start, start + self.step) for start in range(0, centred.shape[1], self.step)):
            factors = self._factors(some) if some.start else self.first_factors
            products, overlaps = products + squares[:, some] @ factors[0], overlaps + centred[:, some] @ factors[1]
        return products, overlaps


def _concentration(squares: np.ndarray) -> np.ndarray:
    """From the squares of columns: 1 over the number of samples on which each in effect rests."""
    return np.vecdot(squares, squares) / np.einsum("...s->...", squares).clip(1e-15) ** 2
