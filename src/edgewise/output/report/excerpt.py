"""Choosing the edges that go on a page, and counting those that do not."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.contract.pairs import Triangle
from edgewise.contract.scorer import Edges
from edgewise.data.arrow import plain_text
from edgewise.errors import counted
from edgewise.output.outgoing import ENDS, is_number, text_ends
from edgewise.output.plots.findings import best_ranks, findings_of, run_ranks
from edgewise.runs.run import Run
from edgewise.runs.views import ends_of

MOST_EDGES = 20_000
"""Of the strongest, for all the runs of a page together. The nodes' own best edges add about as many."""
_MOST_PER_NODE = 10
_FEWEST_LEADING = 20
_STRONGEST_KEPT_FIRST = 0.05
_THRESHOLDS_COUNTED = 1000


@dataclass(frozen=True)
class Excerpt:
    name: str
    run: Run | None
    meaning: Edges
    total: int
    """How many edges there are, on the page or not."""
    edges: pa.Table
    """Best first, with ids at the ends."""
    priority: np.ndarray
    """If the page is too large, the edges with the highest of these go first."""
    strongest: int
    """How many of the first edges are the best of all, with none left out between them."""
    leading: int
    """How many edges the explorer may open with."""
    degrees: pd.Series
    """By id, counting all the edges."""
    counts: Sequence[Sequence[float]]
    """For some thresholds, rising: the threshold, and how many of all the edges reach it and exceed it."""

    def shrunk(self, share: float) -> "Excerpt":
        kept = np.sort(np.argsort(self.priority, kind="stable")[: int(len(self.edges) * share)])
        strongest = min(self.strongest, int(np.count_nonzero(kept == np.arange(len(kept)))))
        return replace(self, edges=self.edges.take(kept), priority=self.priority[kept], strongest=strongest)

    def extent(self) -> str:
        nodes = len({node for end in ENDS for node in self.edges[end].to_pylist()})
        linked = int(np.count_nonzero(self.degrees))
        some = f"some at {'each' if nodes == linked else f'{nodes:,}'} of its {counted(linked, 'node')}"
        which = f"the strongest {self.strongest:,}, and {some}" if self.strongest else some
        return f"This page holds {len(self.edges):,} of the {self.total:,} edges of {self.name}: {which}."


def of_runs(runs: Sequence[Run]) -> list[Excerpt]:
    """The room that a small run does not need goes to the larger ones."""
    room, made = MOST_EDGES, {}
    for done, run in enumerate(sorted(runs, key=len)):
        share = room // (len(runs) - done)
        made[run], room = _of_run(run, share), room - min(share, len(run))
    return [made[run] for run in runs]


def _of_run(run: Run, count: int) -> Excerpt:
    found, best = findings_of(run), best_ranks(run, count + 1)
    limit = best.min() if len(best) > count else -np.inf
    if len(run) <= count:
        edges, strongest, each = run.strongest(count), len(run), _MOST_PER_NODE
    else:
        # Unless p-values tell them apart, the first of the edges that tie at the limit are no better than the rest.
        strongest = count if "pvalue" in run.columns else int(np.count_nonzero(best > limit))
        each = int(np.clip((2 * count - strongest) // np.count_nonzero(found.kept_degrees), 1, _MOST_PER_NODE))
        edges = _best_edges(run, strongest, limit, each)
    # An edge's place is the number of better ones at the end that has fewer.
    ends, rows = pd.Series(np.column_stack(ends_of(edges)).ravel()), np.arange(len(edges))
    places = np.asarray(ends.groupby(ends).cumcount()).reshape(-1, 2).min(axis=1)
    # Each node's best edge outlasts all but the very strongest.
    by_rank = np.where(rows < strongest, rows / max(count, 1), np.inf)
    priority = np.minimum(by_rank, np.where(places < each, _STRONGEST_KEPT_FIRST + places / each, np.inf))
    return Excerpt(
        name=run.name,
        run=run,
        meaning=run.record.edges,
        total=len(run),
        edges=plain_text(run.with_ids(edges.filter(np.isfinite(priority)))),
        priority=priority[np.isfinite(priority)],
        strongest=strongest,
        leading=max(found.count, _FEWEST_LEADING),
        degrees=pd.Series(found.kept_degrees, run.nodes),
        counts=_counts(lambda: run_ranks(run), [limit]),
    )


def _best_edges(run: Run, strongest: int, limit: float, each: int) -> pa.Table:
    """The strongest edges, which rank above the limit or tie with it, and the best at each node. Best first."""
    from edgewise.engine.top import Top

    top, held = Top(Triangle(run.nodes), each, directed=False), run.strongest(0)
    for batch in run.batches():
        top.offer(*(offered := _without_ties(run, batch)))
        strong = ~(run.rank(batch) < limit) if "pvalue" in run.columns else run.rank(batch) > limit
        held = pa.concat_tables([held, batch.filter(strong | top.holds(*offered))])
        held = held.take(run.best_first(held))
        held = held.filter((np.arange(len(held)) < strongest) | top.holds(*_without_ties(run, held)))
    return held


def _without_ties(run: Run, edges: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ends, and ranks whose last bits are a hash of the ends. Otherwise ties would all go to the first ids."""
    source, target = ends_of(edges)
    hashed = (source * np.int32(-1640531535) + target) * np.int32(-2048144789) >> 16 & 0xFFFF
    ranks = np.minimum(np.fmax(run.rank(edges), -1e300), 1e300)
    return source, target, (ranks.view(np.int64) ^ hashed).view(np.float64)


def _counts(batches: Callable[[], Iterable[np.ndarray]], also: Iterable[float] = ()) -> list[list[float]]:
    """The thresholds are round numbers, as a reader would type, spread over the ranks that occur."""
    sample = np.unique(np.concatenate([[], *(ranks[:: len(ranks) // 20_000 + 1] for ranks in batches())]))
    sample = sample[np.isfinite(sample)][:: len(sample) // _THRESHOLDS_COUNTED + 1]
    rounded = [float(f"{rank:.{digits}g}") for rank in sample for digits in (1, 2, 3)]
    thresholds = np.unique(list(filter(np.isfinite, [*rounded, *also])))
    counts = np.zeros((2, len(thresholds)), np.int64)
    for ranks in batches():
        ranks = np.sort(ranks[~np.isnan(ranks)])
        counts += len(ranks) - np.array([ranks.searchsorted(thresholds), ranks.searchsorted(thresholds, "right")])
    return [list(row) for row in zip(thresholds.tolist(), *counts.tolist(), strict=True)]


def of_table(table: pa.Table, runs: Sequence[Run]) -> Iterator[Excerpt]:
    """A table of edges, parted by its column `run` if it has one. A neighbourhood keeps its nearest edges."""
    table, named = text_ends(plain_text(table)), {run.name: run for run in runs}
    names = table["run"].cast(pa.string()).fill_null("") if runs else pa.repeat("result", len(table))
    numbers, distinct = {one.name for one in table.schema if is_number(one.type)}, pc.unique(names).to_pylist()
    for name in distinct:
        edges, run = table.filter(pc.equal(names, name)), named.get(name)
        meaning, total = run.record.edges if run else Edges("LINKED_TO", directed=False, score=""), len(edges)
        # The table may lack the column by which its run ranks.
        rank_by = meaning.rank_by if meaning.rank_by in numbers else "score"
        meaning = replace(meaning, rank_by=rank_by, weighted=meaning.weighted and rank_by in numbers)
        ranks = meaning.rank(np.asarray(edges[rank_by], np.float64)) if meaning.weighted else np.zeros(total)
        edges = edges.take(np.argsort(-ranks, kind="stable"))
        source, target = (edges[end].to_pandas() for end in ENDS)
        degrees = pd.concat([source, target[target != source]]).value_counts()
        hops = np.asarray(edges["hop"]) if "hop" in numbers else np.zeros(total)
        whole = Excerpt(name, run, meaning, total, edges, hops, total, total, degrees, _counts([ranks].copy))
        yield whole.shrunk(min(MOST_EDGES / len(distinct) / total, 1))
