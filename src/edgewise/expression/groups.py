"""Preparing two groups of samples so that their correlations can be compared.

Counting noise weakens a correlation, and more so where counts are lower. A gene that is expressed more in one group,
or a group that was sequenced more deeply, would thus seem rewired. Binomial thinning gives both the lower level.
"""

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgewise.contract.context import Context
from edgewise.contract.inputs import Inputs
from edgewise.data.matrix import Matrix
from edgewise.errors import EdgewiseError, counted, some, unknown
from edgewise.expression.cohort import Cohort
from edgewise.expression.recognition import Normalise
from edgewise.expression.variables import Expression, Variables, variables_of


class Group(NamedTuple):
    label: str
    variables: Variables
    """Those that can be tested in both groups."""
    covariates: int
    """Their rank, without the intercept."""


def normalise_alike(inputs: Inputs, how: Normalise, pair: list[str] | None, context: Context, seed: int) -> list[Group]:
    """The expression in two of the input `groups`: this `pair` of labels, or the only two."""
    matrix, cohort = inputs.matrix("expression"), Cohort.usable(inputs, how, context)
    members = _members(inputs.matrix("groups"), cohort.samples, pair, context)
    groups = cohort.split({f"The group {label}": samples for label, samples in members.items()}, context)
    expressions = [group.read(matrix, context) for group in groups]
    if expressions[0].depth:
        pairs = zip(expressions, expressions[::-1], groups, strict=True)
        expressions = [_thinned(own, other, group.samples, seed) for own, other, group in pairs]
        context.note("The counts were thinned at random (--seed) to each gene's level and depth in the lower group.")
    found = {}
    for at in sorted(range(2), key=lambda at: (-len(groups[at].samples), min(groups[at].samples))):
        # They share the transforms, which the larger group thus decides.
        found[at] = variables_of(replace(expressions[at], transforms=expressions[0].transforms), context, True)
    if len(both := set(found[0].ids) & set(found[1].ids)) < 2:
        raise EdgewiseError(f"{matrix.origin}: fewer than two genes vary in both groups. Check the groups.")
    for at, own in found.items():
        if len(own.ids) > len(both):
            found[at] = own.take(np.flatnonzero([name in both for name in own.ids]), lazily=True)
    return [Group(label, found[at], len(groups[at].covariates) - 1) for at, label in enumerate(members)]


def _members(groups: Matrix, samples: list[str], compare: list[str] | None, context: Context) -> dict[str, list[str]]:
    """The samples of the two groups, by label."""
    if len(groups.variables) != 1:
        raise EdgewiseError(f"{groups.origin} has the columns {some(groups.variables)}. Give only that of the groups.")
    column, codes = groups.variables[0], groups.dense(0, samples)
    present, levels = np.unique(codes[~np.isnan(codes)]).tolist(), groups.levels.get(column)
    labels = {levels[int(code)].removeprefix(f"{column} ") if levels else f"{code:g}": code for code in present}
    if compare is None and len(labels) != 2:
        raise EdgewiseError(
            f"The column {column!r} of {groups.origin} has {counted(len(labels), 'group')} ({some(labels)}), and two "
            f"are needed. {'Choose them with --compare A,B.' if len(labels) > 2 else 'Give another column.'}"
        )
    for label in compare or ():
        if label not in labels:
            raise unknown(f"group in {groups.origin} named", label, labels)
    members = {label: [samples[at] for at in np.flatnonzero(codes == labels[label])] for label in compare or labels}
    if others := len(samples) - sum(map(len, members.values())):
        context.note(f"Left out {counted(others, 'sample')} in neither group.")
    return members


def _thinned(own: Expression, other: Expression, samples: list[str], seed: int) -> Expression:
    """A sample keeps the lower of the two groups' relative depths at its quantile, and a gene the lower share."""
    assert own.depth and other.depth
    depth, ids, by_id = own.depth.of_sample, own.matrix.variables, np.argsort(samples)
    quantile = (np.searchsorted(np.sort(depth), depth) + 0.5) / len(depth)
    lower = np.minimum(depth, np.quantile(other.depth.of_sample, quantile, method="hazen"))
    of_gene, of_sample = np.minimum(other.depth.share / own.depth.share.clip(1e-300), 1), lower / depth.clip(1e-300)

    def thin(rows: np.ndarray | slice) -> np.ndarray:
        """The draws follow from the ids, so that the order of a file changes nothing."""
        thinned = np.rint(own.read(rows))
        for gene, row in zip(np.arange(len(ids))[rows].tolist(), thinned, strict=True):
            random = np.random.default_rng(zlib.crc32(f"{seed} {ids[gene]}".encode()))
            counted = by_id[np.flatnonzero((row > 0)[by_id])]
            count, p = row[counted].astype(np.int64), of_gene[gene] * of_sample[counted]
            # One toss for each sample settles most counts, and is far quicker than a binomial draw.
            rest = np.flatnonzero((count > 1) & (p < 1))
            count[rest] = 1 + random.binomial(count[rest] - 1, p[rest])
            row[counted] = count - (random.random(len(p)) >= p)
        return thinned

    return replace(own, read=thin, depth=replace(own.depth, of_sample=lower))
