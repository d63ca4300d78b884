"""The hypergeometric index. It depends only on the count and the two degrees, so most pairs find it in a table."""

import math

import numpy as np

from edgewise.kernels import kernel
from edgewise.kernels.hypergeometric import log_hypergeometric_tail_of_each, log_hypergeometric_tails, mode
from edgewise.plugin import Context, Profiles, Scores, pooled
from edgewise_similarity.measure import Among
from edgewise_similarity.sets import SetMeasure

_MOST_ENTRIES = 1 << 23
_PAIRS_FOR_AN_ENTRY = 2
_PER_LOG = 1 / math.log(10)


class Significance(SetMeasure):
    """The table holds, for each two distinct degrees, the tails of a window of counts around the likeliest."""

    def __init__(self, profiles: Profiles, context: Context) -> None:
        super().__init__(profiles, context)
        own = log_hypergeometric_tail_of_each(self.degrees, self.degrees, self.degrees, self.universe)
        self.diagonal = 0 - own * _PER_LOG
        distinct, self._kinds = np.unique(self.degrees, return_inverse=True)
        entries = 0 if self.partners is None else min(len(profiles.pairs) // _PAIRS_FOR_AN_ENTRY, _MOST_ENTRIES)
        depth = min(entries // len(distinct) ** 2, int(distinct[-1]) + 1)
        if not depth:
            distinct, self._kinds = distinct[:1], np.zeros_like(self._kinds)
        square, parts = (len(distinct),) * 2, context.threads.count
        self._table = np.zeros(square, np.int32), pooled((*square, depth))  # each window's first count, and its values
        context.map(lambda part: _tabulate(part, parts, distinct, self.universe, self._table), range(parts))

    def scores(self, among: Among) -> Scores:
        shared = self.shared(among)
        a, b = self.degrees[among.first], self.degrees[among.second]
        if among.listed:
            log_p = log_hypergeometric_tail_of_each(shared.astype(np.float64), a, b, self.universe)
            return Scores(0 - log_p * _PER_LOG, log_p, columns={"shared": shared})
        score, log_p = pooled(shared.shape), pooled(shared.shape)
        kinds = self._kinds[among.first], self._kinds[among.second].view(np.uint64)
        _look_up(shared, (a, b, self.universe), kinds, self._table, log_p, score)
        return Scores(score, log_p, columns={"shared": shared})


@kernel
def _tabulate(part: int, parts: int, degrees: np.ndarray, universe: float, tails: tuple) -> None:
    (firsts, table), depth = tails, tails[1].shape[2]
    for one in range(part, len(degrees), parts):
        for other in range(one + 1):
            first = max(mode(degrees[one], degrees[other], universe) - depth // 2, 0.0)
            log_hypergeometric_tails(first, degrees[one], degrees[other], universe, table[one, other])
            firsts[one, other] = firsts[other, one] = first
            for count in range(depth):
                table[other, one, count] = table[one, other, count]


@kernel
def _look_up(
    shared: np.ndarray, sizes: tuple, kinds: tuple, tails: tuple, log_p: np.ndarray, score: np.ndarray
) -> None:
    (a, b, universe), (row_kinds, column_kinds), (firsts, table) = sizes, kinds, tails
    depth = np.uint64(table.shape[2])
    for row in range(len(a)):
        own_firsts, own_table, out = firsts[row_kinds[row]], table[row_kinds[row]], log_p[row]
        for column in range(len(b)):
            kind = column_kinds[column]
            place = np.uint64(np.int64(shared[row, column]) - own_firsts[kind])
            out[column] = own_table[kind, place] if place < depth else 1.0
        for column in range(len(b)):
            if out[column] > 0:
                count = float(shared[row, column])
                log_hypergeometric_tails(count, a[row], b[column], universe, out[column : column + 1])
        for column in range(len(b)):
            score[row, column] = 0 - out[column] * _PER_LOG
