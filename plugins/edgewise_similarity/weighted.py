"""Cosine and PCC of weighted profiles: dense, sparse, or with gaps. PCC is the cosine of centred profiles."""

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import Context, Note, Profiles, Scores, counted
from edgewise_similarity.measure import Among, Measure

_SPARSE_BELOW = 0.1
_ROUNDING = 1e-13


def weighted_measure(profiles: Profiles, centred: bool, min_overlap: int | None, context: Context) -> Measure:
    measure: Measure
    if profiles.gaps:
        measure = WithGaps(profiles.dense(context), centred, min_overlap, context)
    elif profiles.is_sparse and profiles.values.nnz < _SPARSE_BELOW * len(profiles.nodes) * profiles.universe:
        measure = Sparse(profiles, centred)
    else:
        measure = Dense(profiles.dense(context), centred)
    if flat := int(np.count_nonzero(measure.diagonal == 0)):
        context.note(f"{counted(flat, 'node')} with {'a constant' if centred else 'an empty'} profile: the index is 0.")
    return measure


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)


def _standardise(values: np.ndarray, centred: bool, measured: np.ndarray | None = None) -> np.ndarray:
    """Scale each row to length 1 in place, with 0 in its gaps, and say which rows are not flat."""
    high, low = np.fmax.reduce(values, axis=1, keepdims=True), np.fmin.reduce(values, axis=1, keepdims=True)
    if centred:  # After this a constant row is exactly 0, which subtracting a rounded mean would not make it.
        values -= low
    values *= _inverse(high - low if centred else np.maximum(high, -low))  # Then no square overflows.
    if measured is not None:
        values[~measured] = 0
    if centred and measured is not None:
        values -= measured * (values.sum(axis=1) * _inverse(measured.sum(axis=1)))[:, None]
    elif centred:
        values -= values.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    values *= _inverse(lengths)[:, None]
    return (lengths > 0).astype(np.float64)


class Dense(Measure):
    def __init__(self, values: np.ndarray, centred: bool) -> None:
        self.diagonal = _standardise(values, centred)
        self._values = values

    def scores(self, among: Among) -> Scores:
        products = among.products(self._values, self._values)
        return Scores(products.clip(-1, 1, out=products))


class Sparse(Measure):
    """Centring would fill the zeros in, so it is applied to the products."""

    def __init__(self, profiles: Profiles, centred: bool) -> None:
        values = profiles.values.astype(np.float64)
        sizes = np.diff(values.indptr)
        node = np.repeat(np.arange(len(sizes)), sizes)
        values.data *= _inverse(abs(values).max(axis=1).toarray().ravel())[node]
        means = values.sum(axis=1) / profiles.universe * centred
        squares = np.bincount(node, (values.data - means[node]) ** 2, len(sizes))
        scales = _inverse(np.sqrt(squares + (profiles.universe - sizes) * means**2))
        values.data *= scales[node]
        self.diagonal = (scales > 0).astype(np.float64)
        self._values, self._holders = values, values.tocsc()
        self._shifts = means * scales * np.sqrt(profiles.universe)

    def scores(self, among: Among) -> Scores:
        products = np.multiply(*among.ends(self._shifts))
        np.subtract(0, products, out=products)
        if among.listed:
            products += among.products(self._values, self._values)
        else:
            rows, holders = ((one.indptr, one.indices, one.data) for one in (self._values, self._holders))
            _add_products(among.first.start, among.second.start, rows, holders, products)
        return Scores(products.clip(-1, 1, out=products))


@kernel
def _add_products(first_row: int, first_column: int, rows: tuple, holders: tuple, out: np.ndarray) -> None:
    (starts, partners, weights), (holder_starts, nodes, their_weights) = rows, holders
    for row in range(len(out)):
        for edge in range(starts[first_row + row], starts[first_row + row + 1]):
            weight, start, at = weights[edge], holder_starts[partners[edge]], holder_starts[partners[edge] + 1] - 1
            while at >= start and nodes[at] >= first_column:
                out[row, np.uint64(nodes[at] - first_column)] += weight * their_weights[at]
                at -= 1


class WithGaps(Measure):
    """Each pair is compared on the partners measured for both, and for PCC centred on those."""

    columns = (("n", "the number of partners measured for both"),)

    def __init__(self, values: np.ndarray, centred: bool, min_overlap: int | None, context: Context) -> None:
        context.require_memory(2.5 * values.nbytes, "Comparing profiles with gaps", "Use fewer nodes or partners.")
        measured = ~np.isnan(values)
        self._least = min_overlap or min(10, max(3, values.shape[1] // 2))
        self.notes = (Note(f"fewer than {self._least} partners were measured for both (--min-overlap)"),)
        self.diagonal = _standardise(values, centred, measured)
        self.diagonal[measured.sum(axis=1) < self._least] = np.nan
        self._values, self._squares, self._measured = values, values**2, measured.astype(np.float64)
        self._centred = centred

    def coverage(self, among: Among) -> tuple[dict[str, np.ndarray], np.ndarray]:
        overlap = among.products(self._measured, self._measured).astype(np.int32)
        return {"n": overlap}, overlap < self._least

    def scores(self, among: Among) -> Scores:
        columns, too_few = self.coverage(among)
        products = among.products(self._values, self._values)
        squares = among.products(self._squares, self._measured), among.products(self._measured, self._squares)
        if self._centred:
            sums = among.products(self._values, self._measured), among.products(self._measured, self._values)
            weight = _inverse(columns["n"])
            products -= sums[0] * sums[1] * weight
            for square, total in zip(squares, sums, strict=True):
                noise = _ROUNDING * square
                square -= total * total * weight
                square[square <= noise] = 0
        score = (products * _inverse(np.sqrt(squares[0] * squares[1])) + 0.0).clip(-1, 1)
        score[too_few] = np.nan
        return Scores(score, columns=columns, note=too_few.view(np.int8))
