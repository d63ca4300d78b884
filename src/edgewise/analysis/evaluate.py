"""Judging a run against a gold standard."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from edgewise.analysis.curves import Ranking, steps_of
from edgewise.analysis.holding_out import was_reference
from edgewise.analysis.matching import PairIndex, file_facts, ranks_directions
from edgewise.analysis.standard import Standard
from edgewise.engine.memory import require_memory
from edgewise.engine.threads import Threads
from edgewise.errors import EdgewiseError, counted, some, unknown
from edgewise.inputs.options import Reading
from edgewise.plugin.links import ends_of, is_imported, numbers_in, origin_of
from edgewise.plugin.pairs import Grid, Triangle

if TYPE_CHECKING:
    from edgewise.api import Workspace
    from edgewise.workspace.run import Run

_PARTS = 20
_MOST_HELD = 20_000_000
"""Judged pairs that wait in memory for the second pass. More are scored twice."""

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Sources, targets, and ranks with minus infinity for no score."""


def evaluate(
    workspace: Workspace,
    run: Any,
    *,
    truth: Any,
    column: str | None = None,
    groups: bool | None = None,
    directed: bool | None = None,
    unlisted: bool = False,
    **reading: Any,
) -> pd.DataFrame:
    """Judge a run against a gold standard: AUROC, AUPR and early precision, with 95% intervals and chance levels.

    Every tested pair that the standard can judge counts, kept or not. If the standard calibrated the run's prior,
    only held-out results are given.

    Parameters
    ----------
    run
        The run to judge.
    truth
        The standard, as a file or a run: true pairs, or groups (such as complexes) with a member in each row.
    column
        Rank by this column, highest first (default: as the run ranks its edges).
    groups
        Whether the standard lists groups (default: if its heading says so).
    directed
        Whether the standard's pairs lead from source to target, so that it judges only its own sources.
    unlisted
        For a list of edges: also judge the pairs of its nodes that it lacks, ranked last.
    """
    options = Reading.checked(**reading)
    run = workspace.network(run, options.only(["sheet", "keep_dates"]))
    standard = workspace.network(truth, options)
    verdict = judge(
        run, standard, column=column, groups=groups, directed=directed, unlisted=unlisted, threads=workspace.threads
    )
    frame = verdict.table()
    frame.attrs["notes"] = verdict.notes
    return frame


@dataclass(frozen=True)
class Verdict:
    ranking: Ranking
    without_part: list[Ranking]
    """The ranking with each part of the standard left out in turn."""
    held_out: bool
    notes: list[str]

    def table(self) -> pd.DataFrame:
        positives, negatives = int(self.ranking.positives.sum()), int(self.ranking.negatives.sum())
        # The last number is the sample size that the measure would have if the pairs were independent.
        measures = [
            ("auroc", 0.5, 3 * positives * negatives / (positives + negatives)),
            ("aupr", self.ranking.prevalence, positives),
            ("early_precision", self.ranking.prevalence, positives),
        ]
        rows = []
        for name, chance, size in measures:
            value = getattr(self.ranking, name)
            low, high = _interval(value, [getattr(rest, name) for rest in self.without_part], size)
            rows.append((name, value, low, high, chance, positives, positives + negatives, self.held_out))
        return pd.DataFrame(
            rows, columns=["measure", "value", "low", "high", "chance", "positives", "pairs", "held_out"]
        )


def _interval(value: float, replicates: list[float], size: float) -> tuple[float, float]:
    """Wilson's interval, at the sample size that the jackknife's variance implies if that is the smaller."""
    from scipy.special import stdtrit

    if len(replicates) < 2:
        return np.nan, np.nan
    variance = (len(replicates) - 1) * np.var(replicates)
    spread = max(value * (1 - value), 0)
    if variance > 0 and spread > 0:
        size = min(size, spread / variance)
    pull = stdtrit(len(replicates) - 1, 0.975) ** 2 / size
    centre, reach = value + pull / 2, np.sqrt(pull * spread + pull**2 / 4)
    return max(float((centre - reach) / (1 + pull)), 0), min(float((centre + reach) / (1 + pull)), 1)


def judge(
    run: Run,
    truth: Run,
    *,
    column: str | None = None,
    groups: bool | None = None,
    directed: bool | None = None,
    unlisted: bool = False,
    threads: int | None = None,
) -> Verdict:
    """The counts behind `evaluate`. `Verdict.ranking` gives the curves."""
    notes = list(truth.notes) if is_imported(truth) else []
    name = file_facts(run)["name"]
    one_way = ranks_directions(run)
    standard = Standard(truth, run.nodes, name, one_way, notes.append, groups=groups, directed=directed)
    held_out = was_reference(run, truth, standard, one_way, notes.append)
    if not origin_of(run).complete and run.unfiltered.record.scorer == "rename":
        raise EdgewiseError(
            f"{run.name} holds only the edges that {origin_of(run).name} kept, and this needs every pair. "
            f"Evaluate {origin_of(run).name}, and rename the standard with --id-map."
        )
    if unlisted and (held_out or run.unfiltered.record.layout != "listed"):
        raise EdgewiseError(f"--unlisted is for a list of edges, and every pair of {name} has a score. Leave it out.")
    if run.unfiltered is not run or not run.complete:
        notes.append(f"Judged among all the pairs that {run.unfiltered.name} tested, kept or not.")

    def judged() -> Iterator[Pairs]:
        if held_out:
            prepared = run.unfiltered.prepared(threads)
            batches = prepared.scorer.held_out(prepared.plan.state)  # type: ignore[attr-defined]
        else:
            wanted = np.flatnonzero(standard.may_judge(np.arange(len(run.nodes))))
            batches = run.all_pairs(sources=[run.nodes[at] for at in wanted], threads=threads)
        pairs = (_judged(run, batch, standard, column) for batch in batches)
        may_repeat = run.unfiltered.record.layout == "listed" or run.record.edges.keys
        return _best_rows(pairs, standard, one_way, unlisted, notes) if may_repeat else pairs

    total, parts = _count(judged, standard, Threads(threads), notes.append, held_out)
    if not total.judgeable:
        lacking = "false" if total.positives.any() else "true"
        sources = np.asarray(run.node_table["id"].filter(run.node_table["is_source"]))
        raise EdgewiseError(
            f"{standard.name} finds no {lacking} pair among those that {name} tested, so there is nothing to rank. "
            f"Its pairs start at {some(dict.fromkeys(run.nodes[at] for at in standard.positives.ends[0][:999]), 3)}, "
            f"and the run's at {some(sources, 3)}. Check --directed and --groups, or give another standard."
        )
    rests = [Ranking(total.positives - part.positives, total.negatives - part.negatives) for part in parts]
    return Verdict(total, [rest for rest in rests if rest.judgeable], held_out, list(dict.fromkeys(notes)))


def _judged(run: Run, batch: pa.Table, standard: Standard, column: str | None) -> Pairs:
    if column is not None and column not in batch.column_names:
        raise unknown(f"column for all the pairs of {run.name} named", column, batch.column_names)
    ranks = run.rank(batch) if column is None else numbers_in(run, batch, column)
    if column in ("pvalue", "qvalue"):
        ranks = -ranks
    source, target = ends_of(batch)
    at = np.flatnonzero(standard.judges(source, target))
    return source[at], target[at], np.fmax(ranks[at], -np.inf)


def _best_rows(
    batches: Iterable[Pairs], standard: Standard, directed: bool, unlisted: bool, notes: list[str]
) -> Iterator[Pairs]:
    nothing = np.zeros(0, np.int32)
    source, target, ranks = map(np.concatenate, zip((nothing, nothing, nothing), *batches, strict=True))
    index = PairIndex(source, target, len(standard.nodes), directed)
    if len(index) < len(ranks):
        notes.append("A pair with several rows counts once, by its best.")
    yield *index.ends, index.best(source, target, ranks)
    pairs = Grid(standard.nodes, standard.nodes) if directed else Triangle(standard.nodes)
    for block in pairs.blocks() if unlisted else ():
        sources, targets = pairs.sources[block.rows], pairs.targets[block.columns]
        lacking = pairs.cells(block) & (index.in_block(pairs, block) == 0)
        rows, columns = np.nonzero(lacking & standard.judges(sources[:, None], targets))
        yield sources[rows], targets[columns], np.full(len(rows), -np.inf)


def _count(
    judged: Callable[[], Iterable[Pairs]],
    standard: Standard,
    threads: Threads,
    note: Callable[[str], None],
    held_out: bool,
) -> tuple[Ranking, list[Ranking]]:
    """The ranking of all judged pairs, and of those that touch each part. A first pass finds the positives' scores."""
    held: list[Pairs] = []
    scores, seen, unscored = [np.zeros(0)], 0, 0
    tested = np.zeros(len(standard.positives), bool)
    for pairs, entry in threads.map(lambda pairs: (pairs, standard.positives.find(*pairs[:2])), judged()):
        scores.append(pairs[2][entry >= 0])
        tested[entry[entry >= 0]] = True
        seen, unscored = seen + len(entry), unscored + int(np.count_nonzero(pairs[2] == -np.inf))
        held = [*held, pairs] if seen <= _MOST_HELD else []
    if unscored:
        note(f"{counted(unscored, 'judged pair')} had no score and ranked last.")
    if not tested.all() and not held_out:
        note(f"Left out {int((~tested).sum()):,} of its {len(tested):,} true pairs among these nodes as not tested.")
    levels = np.unique(np.concatenate(scores))
    width = 4 * len(levels) + 2
    require_memory(16.0 * (_PARTS + 1) * width, "Counting the judged pairs", "Give a smaller standard.")
    as_source, as_target = standard.split(_PARTS)

    def place(pairs: Pairs) -> list[np.ndarray]:
        cell = 2 * steps_of(pairs[2], levels) + (standard.positives.find(*pairs[:2]) >= 0)
        first, second = as_source[pairs[0]].astype(np.intp), as_target[pairs[1]].astype(np.intp)
        return [
            cell,
            *(
                (part + 1)[at] * width + cell[at]
                for part, at in ((first, first >= 0), (second, (second >= 0) & (second != first)))
            ),
        ]

    counts = np.zeros((_PARTS + 1, width), np.int64)
    for places in threads.map(place, held if seen <= _MOST_HELD else judged()):
        for at in places:
            np.add.at(counts.ravel(), at, 1)
    total, *parts = (Ranking(row[1::2], row[::2]) for row in counts)
    return total, [one for one in parts if one.positives.any() or one.negatives.any()]
