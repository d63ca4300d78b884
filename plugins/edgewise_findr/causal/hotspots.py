"""The hotspots, which decide which sources can regulate and so come before any pair; and the tables of all loci.

A hotspot's targets all follow one cause. Any source in linkage with it is associated with them, and if that source is
a target itself it is correlated with them too, so it passes both tests without regulating anything.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from edgewise.plugin import Context, Summary, counted
from edgewise_findr.causal.adjustment import COMMON
from edgewise_findr.causal.mediators import CHI_SQUARE, LIKELY, NONE, Mediation

_FEWEST_TARGETS = 10
_AT_A_TIME = 32
_SHOWN = 10


class Hotspots:
    """`links_of` gives the `linked_targets` of some sources. `analysed` marks hotspots and loci linked to them."""

    def __init__(self, mediation: Mediation, links_of: Callable[[np.ndarray], np.ndarray], context: Context) -> None:
        self._mediation, loci, instruments = mediation, mediation.loci, mediation.adjustment.sources.directions
        self.analysed = mediation.adjustment.set_of[loci.leads] != COMMON
        for locus in np.flatnonzero(self.analysed).tolist():
            self.analysed[loci.linked[locus]] = True
        leads = loci.leads[self.analysed]
        found = context.map(links_of, (leads[start : start + _AT_A_TIME] for start in range(0, len(leads), _AT_A_TIME)))
        self._links, self._genes = links, genes = mediation.analyse(np.concatenate([np.empty((0, 4)), *found]))

        # The large ones get a row of targets each. The last row, which is number -1, has none.
        large = np.flatnonzero(np.bincount(links["locus"]) >= _FEWEST_TARGETS)
        row_of = np.full(len(loci.names), -1)
        row_of[large] = np.arange(len(large))
        self._targets = np.zeros((len(large) + 1, len(mediation.targets.ids)), bool)
        self._targets[row_of[links["locus"]], links["target"]] = row_of[links["locus"]] >= 0
        self._regulated, regulators = np.full(len(instruments), -1), genes[genes["regulates"]]
        self._regulated[regulators["source"]] = row_of[regulators["locus"]]
        self.linked = instruments.shape[1] * (instruments @ instruments[loci.leads[large]].T) ** 2 > CHI_SQUARE

    def of_another_cause(self, source: int) -> np.ndarray:
        """Which targets belong to a hotspot that is `linked` to this source, and not to one that it regulates."""
        return self._targets[:-1][self.linked[source]].any(axis=0) & ~self._targets[self._regulated[source]]

    def summary(self, linked: np.ndarray, sources: pd.DataFrame) -> Summary:
        """From the linked targets of the loci that were not `analysed`, and a description of each source."""
        loci, targets = self._mediation.loci, np.array(self._mediation.targets.ids, object)
        links, genes = self._mediation.analyse(linked)
        links, genes = pd.concat([self._links, links]), pd.concat([self._genes, genes], ignore_index=True)
        genes = genes.assign(
            **sources[["source", "symbol"]].iloc[genes["source"]].reset_index(drop=True),
            **sources[["chromosome", "position"]].iloc[loci.leads[genes["locus"]]].reset_index(drop=True),
            linked_targets=genes["locus"].map(links["locus"].value_counts()).astype(np.int64),
            locus=loci.names[genes["locus"]],
        ).sort_values("linked_targets", ascending=False, kind="stable")
        links = links.assign(locus=loci.names[links["locus"]], target=targets[links["target"]])
        columns = ["locus", "source", "rank", "linked_targets", "statistic", "pvalue", "mediated", "mediated_se"]
        columns += ["closer", "verdict", *genes[["symbol", "chromosome", "position"]].dropna(axis=1, how="all")]
        by_locus = _by_locus(genes[columns])
        tables = {"hotspots": by_locus.head(_SHOWN), "loci": genes[columns], "locus_targets": links}
        verdicts = genes["verdict"][genes["rank"] == 1]
        note = (
            f"{len(by_locus):,} of {len(loci.names):,} loci have linked targets, {counted(len(links), 'link')} in all. "
            f"{(verdicts == LIKELY).sum():,} have a likely gene; at {(verdicts == NONE).sum():,}, no measured gene "
            "carries the effect. The table `loci` ranks each one's genes."
        )
        return Summary(
            (note if len(by_locus) else "No locus has linked targets in trans.",),
            {name: _arrow(table) for name, table in tables.items()},
            ("hotspots",) if len(by_locus) else (),
        )


def _by_locus(genes: pd.DataFrame) -> pd.DataFrame:
    first = genes.assign(genes=genes.groupby("locus")["rank"].transform("size"))[genes["rank"] == 1]
    name = first["source"]
    if "symbol" in first:
        name = name.mask(first["symbol"].notna() & (first["symbol"] != name), name + " (" + first["symbol"] + ")")
    first = first.assign(likely_gene=name.where(first["verdict"] == LIKELY, "(" + first["verdict"] + ")"))
    columns = ["locus", "chromosome", "position", "linked_targets", "genes", "likely_gene", "pvalue", "mediated"]
    return first[[column for column in columns if column in first]]


def _arrow(frame: pd.DataFrame) -> pa.Table:
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    return table.cast(pa.schema(one.with_type(pa.string()) if one.type == pa.null() else one for one in table.schema))
