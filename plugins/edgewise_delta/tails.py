"""The logarithms of p-values, exact far below the smallest float. Importing this loads Numba."""

import math

import numpy as np

from edgewise.kernels import kernel
from edgewise.kernels.tails import log_chi2_tail, log_f_tail


def log_tails(statistics: np.ndarray, df: np.ndarray | float = 1, error_df: np.ndarray | float = np.inf) -> np.ndarray:
    """Of chi-square statistics or, with `error_df`, of the square of Student's t. NaN without degrees of freedom."""
    out, ones = np.where((df > 0) & (error_df > 0), statistics, np.nan), np.ones(len(statistics))
    _log_tails(out, df * ones, error_df * ones)
    return out


@kernel
def _log_tails(values: np.ndarray, df: np.ndarray, error_df: np.ndarray) -> None:
    for at, value in enumerate(values):
        values[at] = log_chi2_tail(value, df[at]) if math.isinf(error_df[at]) else log_f_tail(value, 1.0, error_df[at])
