"""How a genotype becomes regression columns."""

from typing import Literal

import numpy as np

Coding = Literal["additive", "codominant", "cockerham", "centred", "indicators"]

EFFECTS: dict[str, tuple[str, ...]] = {
    "additive": ("a",),
    "codominant": ("a", "d"),
    "cockerham": ("a", "d"),
    "centred": ("a", "d"),
    "indicators": ("g0", "g1", "g2"),
}
"""The name of each of a coding's columns."""


def contrasts(coding: Coding, frequency: float = 0.5) -> np.ndarray:
    """A row for each of 0, 1 and 2 copies of the counted allele, whose `frequency` matters to "centred" alone."""
    p, q = frequency, 1 - frequency
    columns = {
        "additive": [[0, 1, 2]],
        "codominant": [[0, 1, 0], [0, 0, 1]],
        "cockerham": [[-1, 0, 1], [-0.5, 0.5, -0.5]],
        "centred": [[-2 * p, 1 - 2 * p, 2 - 2 * p], [-2 * p * p, 2 * p * q, -2 * q * q]],
        "indicators": np.eye(3).tolist(),
    }[coding]
    return np.array(columns, np.float64).T


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Every column of one design times every column of another, in the order a1a2, a1d2, d1a2, d1d2."""
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
