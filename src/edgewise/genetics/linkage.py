"""Linkage disequilibrium: the squared correlation of two variants, over the samples that are typed at both."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Standardised:
    """Variants made ready to be compared, each with each, by matrix products."""

    values: np.ndarray
    """Rows that are centred and of length 1, with 0 for a missing call; NaN throughout for a constant."""
    present: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Standardised":
        """From a row of counts or dosages for each variant, with NaN for missing."""
        present = ~np.isnan(values)
        means = values.sum(axis=1, where=present, keepdims=True) / present.sum(axis=1, keepdims=True).clip(1)
        centred = np.where(present, values - means, 0)
        lengths = np.linalg.norm(centred, axis=1, keepdims=True)
        return cls(centred / np.where(lengths > 1e-9, lengths, np.nan), present)

    def r2(self, other: "Standardised") -> np.ndarray:
        """Between each row here and each of the other's."""
        products = self.values @ other.values.T
        if not (self.present.all() and other.present.all()):
            here, there = self.present.astype(products.dtype), other.present.astype(products.dtype)
            count, totals = (here @ there.T).clip(1), (self.values @ there.T, here @ other.values.T)
            spreads = (
                self.values**2 @ there.T - totals[0] ** 2 / count,
                here @ other.values.T**2 - totals[1] ** 2 / count,
            )
            products -= totals[0] * totals[1] / count
            products /= np.sqrt(np.where(np.minimum(*spreads) > 1e-9, spreads[0] * spreads[1], np.nan))
        return np.square(products, out=products).clip(max=1, out=products)


def squared_correlations(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of counts with NaN, row by row: r squared, and the number of samples typed at both."""
    both = ~np.isnan(first + second)
    first, second, n = np.where(both, first, 0), np.where(both, second, 0), both.sum(axis=1)

    def spread(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return n * np.einsum("ij,ij->i", one, other) - one.sum(axis=1) * other.sum(axis=1)

    with np.errstate(invalid="ignore", divide="ignore"):
        return spread(first, second) ** 2 / (spread(first, first) * spread(second, second)), n
