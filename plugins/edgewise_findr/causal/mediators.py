"""Which gene carries a locus's effect to its targets.

One target says little about that, but the targets can be pooled. Their sum, each weighted by the locus's effect on it,
is one trait that follows whatever the locus acts through. Given the genotype, a gene that carries the effect still
moves that trait, in the same direction as it does between the genotypes. A bystander does not.

A target of the hotspot that happens to lie at it moves with the trait too, but no more closely than the other targets
do. So a hotspot's likely gene must also stand out among them, and the hotspot must not map elsewhere than at the gene.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from edgewise.plugin.expression import Null, Variables, stretches
from edgewise_findr.causal.adjustment import COMMON, Adjustment
from edgewise_findr.causal.loci import FDR, Loci
from edgewise_findr.hidden_factors import unit_residuals

LIKELY, NONE, UNDECIDED = "likely gene", "no measured gene", "too little evidence"

CHI_SQUARE = 6.63  # n times r squared at p = 0.01
_MOST_RIVALS = 3
# Beyond the strongest, targets are mostly indirect, and share more confounding than signal.
_MOST_POOLED = 50
_CLOSER_SHARE = 0.1
_SUBSTANTIAL = 0.5


@dataclass(frozen=True)
class Mediation:
    loci: Loci
    adjustment: Adjustment
    targets: Variables
    own_column: np.ndarray
    """Each source's place among the targets, or -1."""
    far: np.ndarray
    """Whether each source's locus has its lead outside the source's cis window."""

    def analyse(self, linked: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """From the rows of `linked_targets`: a table of the loci's targets, and one of their genes.

        Until the end these are record arrays, since a DataFrame for each hotspot would cost more than its arithmetic.
        """
        links, loci, found, plain = self._significant(linked), self.loci, [], []
        of_locus = np.split(links, np.searchsorted(links["locus"], np.arange(1, len(loci.names))))
        targets: dict[int, np.ndarray] = {}
        for locus in sorted(np.unique(links["locus"]).tolist(), key=lambda one: -loci.signal[one]):
            # A stronger locus shows through at those that are loosely linked to it, unless it is held fixed.
            own, lead = of_locus[locus], loci.leads[locus]
            earlier = (one for one in loci.linked[locus] if one in targets)
            stronger = [one for one in earlier if np.isin(own["target"], targets[one]).any()]
            rivals = sorted(stronger, key=lambda one: -loci.signal[one])[:_MOST_RIVALS]
            if rivals or self.adjustment.set_of[lead] != COMMON:
                own, genes = self._pooled(own, lead, loci.leads[rivals])
                found.append((own, genes))
            else:
                plain.append(locus)
            targets[locus] = own["target"]
        found.append(self._pooled(links[np.isin(links["locus"], plain)], None, np.zeros(0, np.intp)))
        link_table, gene_table = (pd.DataFrame(np.concatenate(parts)) for parts in zip(*found, strict=True))
        return link_table.drop(columns="tested"), _judged(gene_table, len(loci.locus_of))

    def _significant(self, linked: np.ndarray) -> np.ndarray:
        """The links of the loci whose Simes p-value passes Benjamini-Hochberg among all loci, by locus and p-value."""
        source, target, log_p, tested = linked.T
        locus, target = self.loci.locus_of[source.astype(np.intp)], target.astype(np.intp)
        member_of = np.full(len(self.targets.ids) + 1, -1)
        member_of[self.own_column] = self.loci.locus_of
        links = _records(locus=locus, target=target, pvalue=np.exp(log_p), tested=tested, correlation=0 * tested)
        order = np.lexsort([links["pvalue"], locus])
        links = links[order[(member_of[target] != locus)[order]]]
        simes = np.ones(len(self.loci.names))
        np.minimum.at(simes, links["locus"], links["pvalue"] * links["tested"] / _ranks(links["locus"]))
        return links[np.isin(links["locus"], np.argsort(simes)[: _discoveries(np.sort(simes), len(simes))])]

    def _nuisance(self, which: int, rivals: np.ndarray) -> np.ndarray:
        nuisance = self.adjustment.nuisance(which)
        for rival in rivals:
            nuisance = np.vstack([nuisance, unit_residuals(self.adjustment.sources.genotypes[[rival]], nuisance)])
        return nuisance

    def _pooled(self, links: np.ndarray, lead: int | None, rivals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the locus of one lead source, or with None for any loci that have the common factors."""
        total, nuisance = (
            self._nuisance(COMMON if lead is None else sets[lead], rivals)
            for sets in (self.adjustment.total_set_of, self.adjustment.set_of)
        )
        loci, owner = np.unique(links["locus"], return_inverse=True)
        variants, values = self.adjustment.sources.genotypes[self.loci.leads[loci]], self.targets.values
        links["correlation"] = r = _correlations(values, links["target"], owner, unit_residuals(variants, total), total)
        if len(rivals):
            links["pvalue"] = np.exp(Null.of(1, total.shape[1] - len(total) - 1).log_tail(r * r))
            links = links[np.argsort(links["pvalue"], kind="stable")]
            beyond_chance = links["pvalue"][0] * links["tested"][0] * len(self.loci.names) <= 1
            links = links[: _discoveries(links["pvalue"], links["tested"]) if beyond_chance else 0]
        pooled = links[_ranks(links["locus"]) <= _MOST_POOLED]
        weights = pooled["correlation"] / (1 - pooled["correlation"] ** 2)
        traits, bounds = np.empty(variants.shape), np.searchsorted(pooled["locus"], np.append(loci, np.inf))
        for trait, own in zip(traits, map(slice, bounds, bounds[1:]), strict=True):
            trait[:] = weights[own] @ values[pooled["target"][own]]

        members = np.flatnonzero(np.isin(self.loci.locus_of, links["locus"]))
        owner, leads = np.searchsorted(loci, self.loci.locus_of[members]), unit_residuals(variants, nuisance)
        genes = self._evidence(members, unit_residuals(traits, nuisance)[owner], leads[owner], nuisance)
        if lead is not None and len(weights) > 1:
            given, parts = np.vstack([nuisance, leads]), weights[:, None] * values[pooled["target"]]
            with_the_rest = np.vecdot(unit_residuals(parts, given), unit_residuals(traits - parts, given))
            genes["closer"] = (with_the_rest > abs(genes["correlation"][:, None])).mean(axis=1)
        return links, genes

    def _evidence(self, members: np.ndarray, trait: np.ndarray, lead: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
        """The regression of each member's pooled trait on the member, given the genotypes."""
        gene = unit_residuals(self.adjustment.sources.expression[members], nuisance)
        # The gene's own instrument is held fixed too, or a lead that tags it poorly would count as evidence.
        instrument = unit_residuals(self.adjustment.sources.genotypes[members], nuisance)
        own = _without(instrument, lead)
        length = np.linalg.norm(own, axis=1)
        own /= np.where(length > 1e-5, length, np.inf)[:, None]
        free = (nuisance.shape[1] - len(nuisance) - 2 - (length > 1e-5)).clip(1)
        rest = _without(trait, instrument)
        lead_is_better = free * np.vecdot(rest, lead) ** 2 > CHI_SQUARE * length**2 * np.vecdot(rest, rest) + 1e-9
        ratio = np.vecdot(gene, lead) / np.where(np.vecdot(trait, lead), np.vecdot(trait, lead), np.inf)
        trait, gene = _without(_without(trait, lead), own), _without(_without(gene, lead), own)
        spreads = np.vecdot(trait, trait).clip(1e-12), np.vecdot(gene, gene).clip(1e-12)
        r = (np.sign(ratio) * np.vecdot(gene, trait) / np.sqrt(spreads[0] * spreads[1])).clip(-1 + 1e-12, 1 - 1e-12)
        statistic, scale = r * np.sqrt(free / (1 - r * r)), abs(ratio) * np.sqrt(spreads[0] / spreads[1])
        tail = np.exp(Null.of(1, free).log_tail(r * r)) / 2
        test = {"correlation": r, "statistic": statistic, "pvalue": np.where(r > 0, tail, 1 - tail), "tail": tail}
        share = {"mediated": r * scale, "mediated_se": scale * np.sqrt((1 - r * r) / free)}
        doubts = {"closer": np.zeros(len(r)), "elsewhere": self.far[members] & lead_is_better}
        return _records(locus=self.loci.locus_of[members], source=members, **test, **share, **doubts)


def _judged(genes: pd.DataFrame, sources: int) -> pd.DataFrame:
    """Rank each locus's genes. A gene stands out if it passes a Bonferroni limit, and few targets are closer."""
    genes = genes.sort_values(["locus", "statistic"], ascending=[True, False], kind="stable", ignore_index=True)
    locus, size = genes["locus"], abs(genes["statistic"])
    stands_out = (genes["tail"] * sources <= FDR) & (genes["closer"] <= _CLOSER_SHARE) & ~genes["elsewhere"]
    likely = (stands_out & (genes["statistic"] > 0)).groupby(locus).transform("first")
    possible = (genes["mediated"] + 1.645 * genes["mediated_se"] >= _SUBSTANTIAL) & ~genes["elsewhere"]
    return genes.assign(
        rank=genes.groupby("locus").cumcount() + 1,
        verdict=np.where(likely, LIKELY, np.where(possible.groupby(locus).transform("any"), UNDECIDED, NONE)),
        # A confounder can reverse the sign for a true regulator, so its edges do not depend on that.
        regulates=stands_out & (size == size.groupby(locus).transform("max")),
    )


def _records(**columns: np.ndarray) -> np.ndarray:
    fields = [(name, column.dtype) for name, column in columns.items()]
    return np.asarray(np.rec.fromarrays(list(columns.values()), fields))


def _ranks(loci: np.ndarray) -> np.ndarray:
    """Of sorted links within their locus, from 1."""
    return np.arange(1, len(loci) + 1) - np.searchsorted(loci, loci)


def _discoveries(rising: np.ndarray, tests: np.ndarray | int) -> int:
    """How many of these p-values pass Benjamini-Hochberg."""
    return np.flatnonzero(rising * tests <= FDR * np.arange(1, len(rising) + 1)).max(initial=-1) + 1


def _without(values: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return values - np.vecdot(values, directions)[:, None] * directions


def _correlations(
    values: np.ndarray, targets: np.ndarray, owner: np.ndarray, leads: np.ndarray, nuisance: np.ndarray
) -> np.ndarray:
    """Of each target with its locus's lead, given the nuisance rows."""
    slopes, left = np.empty((2, len(targets)))
    for part in stretches(len(targets), values.shape[1]):
        genes = values[targets[part]]
        slopes[part], left[part] = np.vecdot(genes, leads[owner[part]]), 1 - np.square(genes @ nuisance.T).sum(axis=1)
    return slopes / np.sqrt(np.maximum(left, slopes**2 + 1e-9))
