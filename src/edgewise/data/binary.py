"""A matrix of 0 and 1 as a sparse array of booleans, which is quick to hash, store and count."""

from typing import Any

import numpy as np


def is_binary(values: Any) -> bool:
    stored = values if isinstance(values, np.ndarray) else values.data
    return stored.dtype == bool or all(((part == 1) | (part == 0)).all() for part in (stored[:1], stored))


def as_sets(values: Any) -> Any:
    """A CSR array of the cells other than 0. It may share its indices with a sparse `values` that stores no zero."""
    from scipy import sparse

    if not isinstance(values, np.ndarray):
        return sparse.csr_array((np.ones(values.nnz, bool), values.indices, values.indptr), values.shape)
    from edgewise.kernels.bits import list_marked_by_row

    mask = np.ascontiguousarray(values, bool)
    kind = np.int32 if (count := np.count_nonzero(mask)) < 2**31 else np.int64
    starts, columns = np.zeros(len(mask) + 1, kind), np.empty(count, kind)
    list_marked_by_row(mask, starts, columns)  # NumPy and SciPy take many times as long.
    return sparse.csr_array((np.ones(count, bool), columns, starts), values.shape)


def private_copy(values: Any, compact: bool) -> Any:
    """Dense floats or, if `compact`, sets as `as_sets` gives them and any other matrix dense or sparse as it came."""
    kind = np.float32 if values.dtype == np.float32 else np.float64
    if isinstance(values, np.ndarray):
        return as_sets(values) if compact and is_binary(values) else np.array(values, kind, order="C")
    if not compact:
        return values.astype(kind).toarray("C")
    from scipy import sparse

    values = sparse.csr_array(values, copy=True)
    values.sum_duplicates()
    if not values.data.all():
        values.eliminate_zeros()
    return as_sets(values) if is_binary(values) else values.astype(kind, copy=False)
