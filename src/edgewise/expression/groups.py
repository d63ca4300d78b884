"""Preparing two groups of samples so that their correlations can be compared.

Counting noise weakens a correlation, and more so where counts are lower. A gene that is expressed more in one group,
or a group that was sequenced more deeply, would thus seem rewired. Binomial thinning gives both the lower level.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgewise.contract.context import Context
from edgewise.data.matrix import Matrix
from edgewise.errors import EdgewiseError
from edgewise.expression.cohort import Cohort
from edgewise.expression.counts import Expression
from edgewise.expression.variables import Variables, variables_of


def normalise_alike(matrix: Matrix, groups: Sequence[Cohort], context: Context, seed: int) -> list[Variables]:
    """For each of two groups, the variables that can be tested in both."""
    expressions = [group.read(matrix, context) for group in groups]
    if expressions[0].depth:
        pairs = zip(expressions, expressions[::-1], strict=True)
        expressions = [_thinned(own, other, seed) for own, other in pairs]
        context.note("The counts were thinned at random (--seed) to each gene's level and depth in the lower group.")
    transforms, found = np.zeros(len(matrix.variables), int), {}
    for at in sorted(range(2), key=lambda at: (-len(groups[at].samples), min(groups[at].samples))):
        found[at] = variables_of(expressions[at], context, transforms=transforms)
    if len(both := set(found[0].ids) & set(found[1].ids)) < 2:
        raise EdgewiseError(f"{matrix.origin}: fewer than two genes vary in both groups. Check the groups.")
    return [
        one if len(one.ids) == len(both) else one.take(np.flatnonzero([name in both for name in one.ids]), lazily=True)
        for one in (found[0], found[1])
    ]


def _thinned(own: Expression, other: Expression, seed: int) -> Expression:
    """A sample keeps the lower of the two groups' relative depths at its quantile, and a gene the lower share."""
    assert own.depth and other.depth
    depth, ids, by_id = own.depth.of_sample, own.matrix.variables, np.argsort(own.samples)
    quantile = (np.searchsorted(np.sort(depth), depth) + 0.5) / len(depth)
    lower = np.minimum(depth, np.quantile(other.depth.of_sample, quantile, method="hazen"))
    of_gene, of_sample = np.minimum(other.depth.share / own.depth.share.clip(1e-300), 1), lower / depth.clip(1e-300)

    def thin(counts: np.ndarray, rows: Any, columns: Any) -> np.ndarray:
        """The draws follow from the ids, so that the order of a file changes nothing."""
        thinned = np.rint(counts)
        for gene, row in zip(np.arange(len(ids))[rows].tolist(), thinned, strict=True):
            random = np.random.default_rng(zlib.crc32(f"{seed} {ids[gene]}".encode()))
            counted = by_id[np.flatnonzero((row > 0)[by_id])]
            count, p = row[counted].astype(np.int64), of_gene[gene] * of_sample[counted]
            # One toss for each sample settles most counts, and is far quicker than a binomial draw.
            rest = np.flatnonzero((count > 1) & (p < 1))
            count[rest] = 1 + random.binomial(count[rest] - 1, p[rest])
            row[counted] = count - (random.random(len(p)) >= p)
        return thinned

    return replace(own.then(thin), depth=replace(own.depth, of_sample=lower))
