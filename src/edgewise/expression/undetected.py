"""What mass spectrometry did not detect, and a program then filled in: with 0, or a sample's or variable's least value.

Gaps follow the run and the batch, so any two variables that have them would correlate.
"""

import numpy as np

from edgewise.data.matrix import Matrix
from edgewise.errors import counted

_FEWEST_VARIABLES, _LEAST_INTENSITY, _LEAST_TOTAL = 50, 50, 3e6
_SAMPLES_INSPECTED, _VARIABLES_INSPECTED = 30, 200


def blank_undetected(matrix: Matrix) -> None:
    """Make them missing, with a note."""
    if not matrix.is_sparse and len(matrix.variables) >= _FEWEST_VARIABLES and (found := _filled(matrix.values)):
        code, cells = found
        matrix.values[cells] = np.nan
        matrix.note(
            f"read {counted(int(cells.sum()), 'cell')} as missing, since they hold {code} among intensities, which "
            "stands for not detected. If they are values, pass --missing '^0'"
        )


def _filled(values: np.ndarray) -> tuple[str, np.ndarray] | None:
    if not _are_intensities(some := values[:, :: values.shape[1] // _SAMPLES_INSPECTED + 1]):
        return None
    if (zeros := values == 0).any():
        return "0", zeros
    for axis, whose, rows in (0, "sample", some.T), (1, "variable", values[:: len(values) // _VARIABLES_INSPECTED + 1]):
        if _have_floors(rows):
            cells = values == np.fmin.reduce(values, axis=axis, keepdims=True)
            return f"their {whose}'s least value", cells & (cells.sum(axis=axis, keepdims=True) > 1)
    return None


def _are_intensities(values: np.ndarray) -> bool:
    """Or their logarithms. Counts come closer to 0, unless they were scaled, and then they sum to a million at most."""
    if (values < 0).any() or not len(positive := values[values > 0]):
        return False
    logged = positive.max() < 50
    total = (np.exp2(positive) if logged else positive).sum() / values.shape[1]
    return bool(positive.min() > (positive.max() / 4 if logged else _LEAST_INTENSITY) and total > _LEAST_TOTAL)


def _have_floors(rows: np.ndarray) -> bool:
    """Whether rows repeat least values of their own. Rounding would repeat the greatest too."""
    least, greatest = np.fmin.reduce(rows, axis=1), np.fmax.reduce(rows, axis=1)
    low, high = (((rows == ends[:, None]).sum(axis=1) - 1) * (least < greatest) for ends in (least, greatest))
    return low.sum() > 10 * high.sum() + rows.size / 50 and 2 * len(np.unique(least[low > 0])) > max((low > 0).sum(), 4)
