"""The error of a measure's mean over some cells, from replicates, and its test. `edge` numbers each cell's mean."""

import numpy as np

from edgewise_delta.common import Columns, distinct_rows, group_means, variance_of_sums
from edgewise_delta.dose.measures import Measures
from edgewise_delta.dose.wells import Wells
from edgewise_delta.student import COPIES, Prior

_CELLS_AT_ONCE = 1 << 16
_NORMALISED = 1e-4  # an untreated well this near 1, with no spread, is 1 by definition
_NEARLY_DEAD, _FEWEST_DEAD = 0.1, 5
_DETECTABLE = 4.0  # median errors of a reading
_ADDITIVE = (1e3, 1.0, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4)  # to try: a reading's variance is in proportion to v^2 + this


def student_test(
    measures: Measures, name: str, values: np.ndarray, edge: np.ndarray, rows: Columns, confidence: float
) -> Columns:
    """The interval and test of each edge's score, or nothing if no edge has replicates."""
    wells, score, used = measures.wells, rows["score"], ~np.isnan(values)
    variance, df = np.full((2, len(score)), np.nan)
    if wells.replicated:
        of_wells, matrix_df = _pooled_variances(wells)
        if name == "delta":
            variance = variance_of_delta(measures, of_wells, edge, used)
        else:
            unknown = np.bincount(edge, np.isnan(of_wells[wells.cells]) & used)
            variance = np.where(unknown, np.nan, _by_differences(measures, name, of_wells, edge, used))
        df = np.bincount(edge, matrix_df[wells.cell_matrix]) / np.bincount(edge)
    if np.any(rows.get("blocks", 1) > 1):
        # A well's replicates miss the errors that they share, which the spread of whole matrices shows.
        between = _between_blocks(values, wells.cell_matrix, edge)
        variance, df = np.where(np.isnan(variance) | (between[0] > variance), between, (variance, df))
    if not (variance > 0).any():
        return {}
    from scipy.special import stdtrit

    from edgewise_delta.tails import log_tails

    se, df = np.where(variance > 0, (np.sqrt(variance), df), np.nan)
    distinct, position = np.unique(df, return_inverse=True)
    margin, log_p = se * stdtrit(distinct, (1 + confidence) / 2)[position], log_tails((score / se) ** 2, 1, df)
    return {"low": score - margin, "high": score + margin, "pooled_se": se, "df": df, "log_p": log_p}


def detection_limit(wells: Wells, edge: np.ndarray) -> float:
    """The viability under which a well's logarithm is mostly noise, to judge by the repeats of nearly dead cells."""
    cells = wells.cells
    if not (wells.replicated or len(np.unique(edge)) < wells.combined.sum()):
        return 0.0
    alike, firsts = distinct_rows(edge, wells.dose_a[cells], wells.dose_b[cells])
    mean, between, _ = group_means(alike, wells.viability[cells], len(firsts))
    noise = np.sqrt(np.fmax(between, wells.variance[cells[firsts]] * wells.readings[cells[firsts]]))
    noise = noise[(mean < _NEARLY_DEAD) & (noise > 0)]
    limit = _DETECTABLE * np.median(noise) if len(noise) >= _FEWEST_DEAD else 0.0
    return limit if np.count_nonzero(mean < limit / 2) >= _FEWEST_DEAD else 0.0


def variance_of_delta(measures: Measures, of_wells: np.ndarray, edge: np.ndarray, used: np.ndarray) -> np.ndarray:
    """From the variances of the wells' viabilities. The cells of a matrix share their singles."""
    corners = measures.wells.corners[:, used]
    errors = np.sqrt(of_wells)[corners] * measures.slopes()[:, used]
    sums = [variance_of_sums(edge[used], *own, edge.max() + 1) for own in zip(corners, errors, strict=True)]
    return np.sum(sums, axis=0) / np.bincount(edge, used) ** 2


def _by_differences(
    measures: Measures, name: str, of_wells: np.ndarray, edge: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """The same for any other measure: move each well by its error either way, in all the matrices at once."""
    wells, total = measures.wells, np.zeros(edge.max() + 1)
    order, place = np.argsort(wells.matrix, kind="stable"), np.full(len(of_wells), -1)
    place[order] = np.arange(len(order)) - np.searchsorted(wells.matrix[order], wells.matrix[order])
    errors, places = np.nan_to_num(np.sqrt(of_wells))[:, None], np.arange(place.max() + 1)
    for moved in np.array_split(places, min(len(places), 1 + len(places) * len(edge) // _CELLS_AT_ONCE)):
        shifts = errors * (place[:, None] == moved)
        versions = Measures(wells, wells.viability[:, None] + np.hstack([shifts, -shifts]), measures.context)
        for change in np.nan_to_num(np.subtract(*np.hsplit(getattr(versions, name)(), 2))).T:
            total += variance_of_sums(edge, wells.cell_matrix, change / 2, len(total))
    return total / np.bincount(edge, used) ** 2


def _pooled_variances(wells: Wells) -> tuple[np.ndarray, np.ndarray]:
    """Of each well's mean, and each matrix's degrees of freedom. NaN in a matrix without replicates.

    A few replicates say little, so the wells of a matrix share one variance, which may grow with the viability, and
    that is drawn towards the other matrices'. A well with one reading, or with copies of one, has that of one reading.
    """
    count, at = wells.count, np.flatnonzero(wells.variance > 0)
    matrix, own_df, squares = wells.matrix[at], wells.readings[at] - 1.0, wells.viability[:-2] ** 2
    df, sums = np.bincount(matrix, own_df, count), wells.variance[at] * wells.readings[at] * own_df

    def scales(additive: float) -> np.ndarray:
        return np.bincount(matrix, sums / (squares[at] + additive), count) / df

    additive = min(_ADDITIVE, key=lambda one: own_df @ np.log(scales(one)[matrix] * (squares[at] + one)))
    scale, total_df = Prior.of(scales(additive), df).moderated(scales(additive), df)
    highest = np.zeros(count)
    np.maximum.at(highest, matrix, squares[at])  # the growth is not carried beyond the wells that showed it
    variances = np.where(df > 0, scale, np.nan)[wells.matrix] * (np.minimum(squares, highest[wells.matrix]) + additive)
    untreated = wells.untreated[wells.untreated >= 0]
    variances[untreated] *= (wells.variance[untreated] > 0) | (np.abs(wells.viability[untreated] - 1) > _NORMALISED)
    variances[at] /= wells.readings[at]
    return np.append(variances, [0, np.nan]), total_df


def _between_blocks(values: np.ndarray, matrix: np.ndarray, edge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With whole matrices as the replicates: the moderated variance of each mean, and its degrees of freedom."""
    block, firsts = distinct_rows(edge, matrix)
    means, _, sizes = group_means(block, values, len(firsts))
    _, spread, blocks = group_means(edge[firsts], means, edge.max() + 1)
    variance, df = Prior.of(spread * (spread > COPIES), blocks - 1.0).moderated(spread, blocks - 1.0)
    weights = np.bincount(edge[firsts], sizes**2) / np.bincount(edge[firsts], sizes) ** 2
    return np.where((spread > COPIES) & (df >= 2), variance * weights, np.nan), df
