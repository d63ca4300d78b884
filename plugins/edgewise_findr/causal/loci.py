"""Loci: sources whose instruments are linked, and the targets that are linked to them."""

import math

import numpy as np

from edgewise.kernels.heap import id_order
from edgewise.plugin import Context
from edgewise.plugin.expression import Variables, critical_share
from edgewise_findr.causal.exclusions import Exclusions
from edgewise_findr.causal.sources import Sources
from edgewise_findr.likelihood import LINKAGE
from edgewise_findr.rows import Rows

FDR = 0.05
"""For a locus's linked targets, and for the loci that are said to have any."""

_SAME_LOCUS = 0.5
_LINKED = 15.0  # n times r squared is chi-square, and this is p = 0.0001.
_CLEAR = 0.0001
_AT_A_TIME = 256


class Loci:
    """From the instrument with the most effect in trans down, each leads a locus and takes in those with r2 above 0.5.

    For each locus, `names` has its lead variant, `leads` a source with that variant, `linked` the loci in looser
    linkage with it, and `signal` the strength of its effects in trans. `locus_of` has an entry for each source.
    """

    def __init__(
        self, sources: Sources, variants: list[str], targets: Variables, exclusions: Exclusions, context: Context
    ) -> None:
        by_id = np.argsort(id_order(sources.ids))
        names, first, variant_of = np.unique(np.array(variants, object)[by_id], return_index=True, return_inverse=True)
        first, samples = by_id[first], sources.directions.shape[1]
        values = sources.directions[first].astype(np.float32)

        def neighbours_from(start: int) -> np.ndarray:
            r2 = (values[start : start + _AT_A_TIME] @ values.T) ** 2
            one, other = np.nonzero(r2 > min(_LINKED / samples, _SAME_LOCUS))
            # The margin keeps an r2 of exactly one half on one side, whatever the rounding.
            return np.array([start + one, other, r2[one, other] > _SAME_LOCUS + 1e-5])

        def signal_of(some: np.ndarray) -> np.ndarray:
            """The log-likelihood ratios of the targets in trans, summed so far as they are clear of chance."""
            r = sources.directions[some].astype(targets.values.dtype) @ targets.values.T
            r *= exclusions.in_cis(some) == 0
            chance = math.log1p(-critical_share(_CLEAR, 1, samples - 2))
            return (chance - np.log((1 - r**2).clip(1e-6))).clip(0).sum(axis=1)

        one, other, tight = np.hstack(context.map(neighbours_from, range(0, len(first), _AT_A_TIME)))
        rivals, signal = np.unique(one[one != other]), np.zeros(len(first))
        signal[rivals] = np.hstack(context.map(signal_of, np.split(first[rivals], range(64, len(rivals), 64)))).round(3)
        lead_of, bounds = np.arange(len(first)), np.searchsorted(one, np.arange(len(first) + 1))
        waiting = np.isin(lead_of, rivals)
        for lead in rivals[np.argsort(-signal[rivals], kind="stable")].tolist():
            if waiting[lead]:
                near = other[bounds[lead] : bounds[lead + 1]][tight[bounds[lead] : bounds[lead + 1]] > 0]
                lead_of[near[waiting[near]]] = lead
                waiting[near] = False
        leads, locus_of = np.unique(lead_of, return_inverse=True)
        between = (lead_of[one] == one) & (lead_of[other] == other) & (one != other)
        self.linked = np.split(locus_of[other[between]], np.searchsorted(one[between], leads[1:]))
        self.names, self.leads, self.signal = names[leads], first[leads], signal[leads]
        self.locus_of = locus_of[variant_of][np.argsort(by_id)]


def linked_targets(rows: Rows, names: np.ndarray) -> np.ndarray:
    """The targets that pass the linkage test by Benjamini-Hochberg within their source, for those with a name over -1.

    Each row holds the source's entry in `names`, the target, its log p, and the number of targets tested.
    """
    shares, null = rows.shares(LINKAGE), rows.null(LINKAGE)
    tested = (rows.without_note() - rows.has_itself).clip(1)
    cells, before = rows.passing([LINKAGE], math.log(FDR)), -1
    while len(cells) != before:
        passing, before = rows.count(cells), len(cells)
        least = np.where(names < 0, np.inf, null.share_at(np.log(FDR * passing.clip(1) / tested)))
        cells = cells[shares.take(cells) >= least.repeat(passing)]
    sources, targets = rows.ends(cells)
    return np.column_stack([names[sources], targets, null[sources].log_tail(shares.take(cells)), tested[sources]])
