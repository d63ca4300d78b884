"""The measures that stand beside delta: RERI, AP, the synergy index, the multiplicative ratio and the neutral model."""

import numpy as np

from edgewise_delta.common import SIGNS, Columns, bisect

CELLS = ("00", "01", "10", "11")
RATIOS = {"01": (1, 0), "10": (2, 0), "11": (3, 0), "11_01": (3, 1), "11_10": (3, 2)}
"""The ratios that a paper reports, by the ending of their columns: which cell is set against which."""


def by_cell(name: str, values: np.ndarray) -> Columns:
    return {f"{name}_{cell}": values[:, index] for index, cell in enumerate(CELLS)}


def spread(gradient: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """A standard error by the delta method. `covariance` is a matrix for each row, or just the variances."""
    if covariance.ndim == 2:
        return np.sqrt((gradient * gradient * covariance) @ np.ones(4))
    return np.sqrt(np.einsum("...i,...ij,...j->...", gradient, covariance, gradient))


def _log_error(values: np.ndarray, covariance: np.ndarray, upper: int, lower: int) -> np.ndarray:
    """The standard error of the logarithm of one cell's ratio to another."""
    if covariance.ndim == 2:
        return np.sqrt(sum(covariance[:, cell] / values[:, cell] ** 2 for cell in (upper, lower)))
    return spread((np.eye(4)[upper] - np.eye(4)[lower]) / values, covariance)


def _log_limits(name: str, ratio: np.ndarray, margin: np.ndarray) -> Columns:
    return {name: ratio, f"{name}_low": np.exp(np.log(ratio) - margin), f"{name}_high": np.exp(np.log(ratio) + margin)}


def ratios(word: str, values: np.ndarray, covariance: np.ndarray, z: float) -> Columns:
    columns: Columns = {}
    for ending, (upper, lower) in RATIOS.items():
        margin = z * _log_error(values, covariance, upper, lower)
        columns |= _log_limits(f"{word}_ratio_{ending}", values[:, upper] / values[:, lower], margin)
    return columns


def mover_margin(values: np.ndarray, covariance: np.ndarray, z: np.ndarray | float) -> np.ndarray:
    """How far RERI's limit lies from it, below for a negative z (Zou 2008, doi:10.1093/aje/kwn104).

    RERI is RR11 - RR10 - RR01 + 1. Each ratio's error is recovered from its own limit on the side that matters, which
    keeps the skew that the delta method loses.
    """
    gradient = np.zeros(values.shape)
    for cell in (1, 2, 3):
        error = _log_error(values, covariance, cell, 0)
        distance = values[:, cell] / values[:, 0] * np.expm1(-SIGNS[cell] * z * error) / error
        gradient[:, cell] = distance / values[:, cell]
        gradient[:, 0] -= distance / values[:, 0]
    return spread(gradient, covariance)


def mover_statistic(values: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The z at which MOVER's interval just reaches 0."""
    reri = -(values @ SIGNS) / values[:, 0]
    most = 64 + 0 * mover_margin(values, covariance, 1.0)  # NaN where there is no interval
    return bisect(lambda z: mover_margin(values, covariance, -np.sign(reri) * z) < np.abs(reri), most)


def rivals(values: np.ndarray, covariance: np.ndarray, z: float, *, mover: bool) -> Columns:
    """From the risks, rates or odds of the four cells. Each measure has limits, the last two from their logarithms."""
    r00, r01, r10, r11 = values.T
    contrast, apart, together = -(values @ SIGNS), r10 + r01 - 2 * r00, r11 - r00
    reri, share, one = contrast / r00, contrast / r11, np.ones(len(values))
    of_index = [2 / apart - 1 / together, -1 / apart, -1 / apart, 1 / together]
    se = spread(np.column_stack([1 - reri, -one, -one, one]) / r00[:, None], covariance)
    below, above = (mover_margin(values, covariance, side * z) if mover else z * se for side in (-1, 1))
    margin = z * spread(np.column_stack([one, -one, -one, 1 - share]) / r11[:, None], covariance)
    columns = {"contrast": contrast, "reri": reri, "reri_low": reri - below, "reri_high": reri + above, "reri_se": se}
    columns |= {"ap": share, "ap_low": share - margin, "ap_high": share + margin}
    columns |= _log_limits("synergy_index", together / apart, z * spread(np.column_stack(of_index), covariance))
    return columns | _log_limits("ratio", r11 * r00 / (r10 * r01), z * spread(SIGNS / values, covariance))


def protective(values: np.ndarray) -> np.ndarray:
    """Where an exposure on its own does not raise the risk, as RERI, AP and the synergy index presume."""
    return np.minimum(values[:, 1], values[:, 2]) <= values[:, 0]


def neutral_risks(events: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The neutral model of equation 15, for tables whose last two axes are the factors' levels."""
    spared = sizes - events
    survival = np.where(sizes > 0, spared / sizes, 0)
    of_a, of_b = sizes.sum(axis=-1, keepdims=True), sizes.sum(axis=-2, keepdims=True)
    b_given_a, a_given_b = np.where(of_a > 0, sizes / of_a, 0), np.where(of_b > 0, sizes / of_b, 0)
    both = b_given_a @ survival.swapaxes(-1, -2) @ a_given_b
    neutral = spared.sum(axis=-1, keepdims=True) / of_a * spared.sum(axis=-2, keepdims=True) / of_b / both
    # The sum for a cell needs the risk of every cell that shares subjects' levels with it.
    unknown = b_given_a @ (sizes == 0).swapaxes(-1, -2) @ a_given_b > 0
    return np.where(unknown, np.nan, 1 - neutral)
