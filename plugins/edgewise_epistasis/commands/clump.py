"""Clumping: the many marker pairs that one interaction lights up, as one pair of loci with its lead pair."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field

from edgewise import EdgewiseError, Run, Workspace
from edgewise.plugin import Context, Inputs, NetworkInput, Parameters, Plan, TableScorer, counted, restate
from edgewise.plugin.genetics import squared_correlations
from edgewise_epistasis.numerics.fits import EFFECTS, log_p_of
from edgewise_epistasis.scan.common import LN_10, Sites
from edgewise_epistasis.scan.linkage import Linkage
from edgewise_epistasis.scan.regression import Regression
from edgewise_epistasis.scan.stored import studies_of
from edgewise_epistasis.study import codings
from edgewise_epistasis.study.assembly import Study, independent
from edgewise_epistasis.study.null import Null, base_of

_WINDOWS = {"base pairs": 5e6, "centimorgans": 50.0}
_CHUNK = 256
_LINKED_AT_ALL, _MOST_GIVEN = 1.0, 3  # n times r squared at both ends, and a number of leads


class ClumpParameters(Parameters):
    fdr: float | None = Field(default=None, gt=0, le=1)
    min_score: float | None = None
    r2: float = Field(default=0.2, ge=0, le=1)
    window: float | None = Field(default=None, ge=0)


class Clumps:
    """Hits come best first, as two rows of markers; an exposure has a negative number.

    `lead` gives the hit that leads each one's clump, and `turned` whether the two lie the other way round.
    """

    def __init__(self, study: Study, linkage: Linkage, ends: np.ndarray) -> None:
        self.study, self.linkage, self.ends = study, linkage, ends
        self.lead, self.turned = np.full(ends.shape[1], -1), np.zeros(ends.shape[1], bool)

    def gather(self, r2: float, window: float) -> None:
        """The best remaining hit leads all those whose markers lie in its two markers' loci."""
        chromosomes, places, ends = self.linkage.chromosomes, self.linkage.places, self.ends
        markers, hits_at = np.unique(ends[ends >= 0]), [pd.Series(end).groupby(end).indices for end in ends]

        @cache
        def locus(lead: int) -> np.ndarray:
            """Where places are unknown, r squared alone decides."""
            if lead < 0:
                return np.array([lead])
            far = (chromosomes[markers] != chromosomes[lead]) | (abs(places[markers] - places[lead]) > window)
            near = markers[~far]
            own, parts = self.study.counts(np.array([lead])), np.array_split(near, 1 + len(near) // _CHUNK)
            linkage = np.concatenate([squared_correlations(own, self.study.counts(part))[0] for part in parts])
            return np.union1d(near[linkage >= r2 - 1e-12], [lead])

        for hit in range(ends.shape[1]):
            for side in (0, 1) if self.lead[hit] < 0 else ():
                near = np.concatenate([hits_at[side].get(one, np.zeros(0, np.intp)) for one in locus(ends[0, hit])])
                near = near[(self.lead[near] < 0) & np.isin(ends[1 - side, near], locus(ends[1, hit]))]
                self.lead[near], self.turned[near] = hit, side

    def merge_shadows(self, regression: Regression, weakest: float) -> None:
        """Merge each clump into a better one on the same chromosomes whose lead pair explains its interaction.

        A strong interaction shows at markers far too weakly linked for r squared to gather them. It explains another
        if, with it in the model, that one's log p is under half of what it was or no longer that of the `weakest` hit.
        """
        chromosomes, by_chromosomes = self.linkage.chromosomes[self.ends], dict[Any, list[int]]()
        for lead in np.unique(self.lead[chromosomes.min(axis=0) >= 0]):
            better = by_chromosomes.setdefault(tuple(sorted(chromosomes[:, lead])), [])
            counts, near = self.study.counts(self.ends[:, lead]), []
            for other in better:
                theirs = self.study.counts(self.ends[:, other])
                straight, crossed = (np.prod(squared_correlations(counts, theirs[::way]), 0).min() for way in (1, -1))
                near.append((max(straight, crossed), other, crossed > straight))
            near = sorted((one for one in near if one[0] > _LINKED_AT_ALL), reverse=True)[:_MOST_GIVEN]
            given = [other for _, other, _ in near]
            if near and self._log_p(regression, lead, given) > min(weakest, self._log_p(regression, lead, []) / 2):
                members = self.lead == lead
                self.lead[members], self.turned[members] = given[0], self.turned[members] ^ near[0][2]
            else:
                better.append(lead)

    def _log_p(self, regression: Regression, hit: int, given: list[int]) -> float:
        columns = [self.study.covariates]
        for other in given:
            coded = [np.ma.masked_invalid(one.T) for one in regression.columns(self.ends[:, other])]
            one, two = ((part - part.mean(axis=0)).filled(0) for part in coded)
            columns += [one, two, codings.products(one, two)]
        design = np.hstack(columns)
        null = replace(regression.null, base=base_of(design[:, independent(design)]))
        return float(np.nan_to_num(log_p_of(replace(regression, null=null).pairs(*self.ends[:, [hit]]))[0]))


class Clump(TableScorer[ClumpParameters]):
    """Reduce a scan's hits to pairs of loci."""

    name = command = "clump"
    version = "2"
    inputs = (NetworkInput("run", "A run of epistasis or gxe."),)
    parameters = ClumpParameters

    def prepare(self, inputs: Inputs, parameters: ClumpParameters, context: Context) -> Plan:
        run = inputs.network("run")
        scan = run.unfiltered
        if scan.record.scorer not in ("epistasis", "gxe"):
            raise EdgewiseError(f"{run.name} comes from {scan.record.scorer}. Clump a run of epistasis or gxe.")
        studies = studies_of(scan)
        sites = Sites.of(studies[0], Linkage.of(studies[0].markers.about))
        window = _WINDOWS[sites.linkage.unit] if parameters.window is None else parameters.window
        hits, parts, meanings = _hits(run, parameters, context), [], {"pairs": "marker pairs in the clump"}
        rows = pd.Index(studies[0].markers.ids).get_indexer(run.nodes)
        for study in studies:
            own = hits if len(studies) == 1 else hits.filter(np.asarray(hits["trait"].to_pandas() == study.trait_name))
            sources, targets = (np.asarray(own[end], np.intp) for end in ("source", "target"))
            ends = np.array([rows[sources], -1 - targets if run.directed else rows[targets]])
            clumps = Clumps(study, sites.linkage, ends)
            clumps.gather(parameters.r2, window)
            single = Regression(study, Null.of(study.trait, study.covariates, study.family), "additive")
            if parameters.window is None and not run.directed and len(own):
                tests = replace(single, coding="cockerham" if scan.record.parameters["test"] == "full" else "additive")
                clumps.merge_shadows(tests, -LN_10 * float(np.asarray(own["score"]).min()))
            leads, sizes = np.unique(clumps.lead, return_counts=True)
            table, aligned = own.take(leads).append_column("pairs", [sizes]), np.where(clumps.turned, ends[::-1], ends)
            for side, end in enumerate(["source"] if run.directed else ["source", "target"]):
                places = pd.Series(sites.linkage.places[aligned[side]]).groupby(clumps.lead)
                distinct, back = np.unique(ends[side, leads], return_inverse=True)
                fits = single.alone(distinct).take(back, axis=1)
                effect, se = fits[EFFECTS] * single.null.unit, np.sqrt(fits[EFFECTS + 1]) * single.null.unit
                for name, values, meaning in (
                    ("start", sites.lengths(places.min().to_numpy()), f"where the markers of the {end}'s locus begin"),
                    ("end", sites.lengths(places.max().to_numpy()), "where they end"),
                    ("effect", effect, f"the {end}'s additive effect on its own, given the covariates"),
                    ("se", se, "its standard error"),
                    ("p", np.exp(log_p_of(fits)), "its p-value, not adjusted for relatedness"),
                ):
                    table, meanings[f"{end}_{name}"] = table.append_column(f"{end}_{name}", pa.array(values)), meaning
            parts.append(table)
        table = pa.concat_tables(parts).sort_by([("score", "descending")])
        context.note(f"Clumped {counted(len(hits), 'pair')} into {len(table):,}.")
        return restate(run.nodes, table, replace(run.record.edges, columns={**run.record.edges.columns, **meanings}))


def _hits(run: Run, parameters: ClumpParameters, context: Context) -> pa.Table:
    """The edges to clump, best first."""
    edges, fdr = run.edges(), parameters.fdr
    if fdr is None and parameters.min_score is None and run.complete:
        fdr = 0.05
        context.note(f"{run.name} kept every pair, so the hits are those with q <= 0.05. See --fdr and --min-score.")
    scores = np.asarray(edges["score"])
    keep = (scores >= (parameters.min_score or 0)) & (np.asarray(edges["qvalue"]) <= (fdr or 1))
    return edges.take(np.flatnonzero(keep)[np.argsort(-scores[keep], kind="stable")])


def clump(
    workspace: Workspace,
    run: Any,
    *,
    fdr: float | None = None,
    min_score: float | None = None,
    r2: float = 0.2,
    window: float | None = None,
    name: str | None = None,
    replace: bool = False,
) -> Run:
    """Reduce a scan's hits to pairs of loci, each as its lead pair with the markers' own effects.

    Parameters
    ----------
    run
        A run of epistasis or gxe.
    fdr
        Clump the edges whose q-value is at most this (default: 0.05 if the run kept every pair, else all its edges).
    min_score
        Clump the edges whose -log10 p is at least this.
    r2
        A marker is in a lead marker's locus if their r squared is at least this, and it lies within the window.
    window
        In base pairs (default: 5,000,000), or centimorgans for a cross (default: 50). By default a clump also joins
        a better one on the same chromosomes whose lead pair explains it.
    name
        The new run's name.
    replace
        Take the name even if a different run has it.

    Returns
    -------
    Run
        One edge for each pair of loci, and for each trait if there are several.

    Examples
    --------
    >>> import numpy as np, pandas as pd, edgewise as ew
    >>> random = np.random.default_rng(0)
    >>> calls = pd.DataFrame(random.binomial(2, 0.5, (300, 3)), columns=["rs1", "rs2", "rs3"])
    >>> traits = pd.DataFrame({"y": (calls.rs1 - 1) * (calls.rs2 - 1) + random.normal(size=300)})
    >>> run = ew.score("epistasis", genotypes=calls, traits=traits)
    >>> ew.clump(run).to_pandas()[["source", "target"]].to_numpy().tolist()
    [['rs1', 'rs2']]
    """
    arguments = {"run": run, "fdr": fdr, "min_score": min_score, "r2": r2, "window": window}
    return workspace.derive(Clump(), arguments, name, replace)
