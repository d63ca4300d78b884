"""Kernels over dense blocks. They stand apart so that a run of listed pairs need not load Numba."""

import numpy as np

from edgewise.kernels import kernel


@kernel
def ends_of(at: np.ndarray, sources: np.ndarray, targets: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
    row, start = 0, 0
    for index in range(len(at)):
        while at[index] >= start + len(targets):
            row += 1
            start += len(targets)
        source[index] = sources[row]
        target[index] = targets[np.uint64(at[index] - start)]
