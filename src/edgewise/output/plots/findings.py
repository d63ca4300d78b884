"""Which of a run's edges count as found, and how many of them each node has."""

from collections.abc import Callable, Iterator
from decimal import ROUND_FLOOR, Context
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from edgewise.engine.selection import DEFAULT_FDR
from edgewise.runs.run import Run
from edgewise.runs.views import ends_of, has_threshold, is_imported

_STRONGEST_SHARE, _STRONGEST_PER_NODE, _FEWEST_STRONGEST = 0.05, 5, 10
_known: "WeakKeyDictionary[Run, Findings]" = WeakKeyDictionary()


class Findings:
    """A run that kept all pairs, or as many as fit, joins every node alike. Its findings are its better edges.

    `kept_degrees` and `unscored` count all the kept edges, and the other counts only the findings.
    """

    def __init__(self, run: Run) -> None:
        self.tested = run._has_qvalues and not is_imported(run)
        self.criterion, self.by_rank, self.among = _criterion(run, self.tested)
        size, rank_by, sign = len(run.node_table), run.record.edges.rank_by, sign_column(run)
        self.kept_degrees, self.out_degrees, self.in_degrees = np.zeros((3, size), np.int64)
        self.unscored, self.negative, self.positive, self.significant, self.highest_qvalue = 0, 0, 0, 0, np.nan
        columns = ["source", "target", sign, rank_by, "qvalue", "included"]
        for batch in run.batches([name for name in columns if name in run.columns]):
            source, target = ends_of(batch)
            self.kept_degrees += np.bincount(np.append(source, target[target != source]), minlength=size)
            self.unscored += batch[rank_by].null_count
            found = self.among(batch)
            self.out_degrees += np.bincount(source[found], minlength=size)
            self.in_degrees += np.bincount(target[found], minlength=size)
            values = np.asarray(batch[sign], np.float64)[found]
            self.negative += int(np.count_nonzero(values < 0))
            self.positive += int(np.count_nonzero(values > 0))
            if self.tested:
                qvalues = np.asarray(batch["qvalue"])[found]
                self.significant += int(np.count_nonzero(qvalues <= DEFAULT_FDR))
                self.highest_qvalue = np.fmax.reduce(qvalues, initial=self.highest_qvalue)
        self.count, self.degrees = int(self.out_degrees.sum()), self.out_degrees + self.in_degrees

    def busiest(self, count: int) -> np.ndarray:
        return np.argsort(-self.degrees, kind="stable")[:count]


def findings_of(run: Run) -> Findings:
    if run not in _known:
        _known[run] = Findings(run)
    return _known[run]


def sign_column(run: Run) -> str:
    return name if (name := run.record.edges.sign_column) in run.columns else "score"


def _criterion(run: Run, tested: bool) -> tuple[str, bool, Callable[[pa.Table], np.ndarray]]:
    """What sets the findings apart, in words; whether that is merely their rank; and a function that marks them."""
    edges, unselected = run.record.edges, not (has_threshold(run) or is_imported(run))
    if pa.field("included", pa.bool_()) in list(run.schema):
        return "a decision to include", False, lambda batch: np.asarray(batch["included"].fill_null(False))
    if tested and (unselected or set(run.record.selection) == {"top"}):
        return f"q ≤ {DEFAULT_FDR:g}", False, lambda batch: np.asarray(batch["qvalue"]) <= DEFAULT_FDR
    if unselected and (least := _least_strong(run)) is not None:
        size = f"|{edges.rank_by}|" if edges.magnitude else edges.rank_by
        words = f"p ≤ {-least}" if edges.rank_by == "pvalue" else f"{size} ≥ {str(least).removesuffix('.0')}"
        return words, True, lambda batch: edges.rank(np.asarray(batch[edges.rank_by], np.float64)) >= least
    return "", False, lambda batch: np.ones(len(batch), bool)


def best_ranks(run: Run, count: int) -> np.ndarray:
    """The ranks of the best edges that have one, in no order."""
    best = np.zeros(0)
    for ranks in run_ranks(run):
        best = np.append(best, ranks[~np.isnan(ranks)])
        best = np.partition(best, -count)[-count:] if len(best) > count else best
    return best


def run_ranks(run: Run) -> Iterator[np.ndarray]:
    return map(run.rank, run.batches([run.record.edges.rank_by]))


def _least_strong(run: Run) -> float | None:
    """A limit, of as few digits as will do, that exactly the strongest edges reach."""
    count = max(min(int(_STRONGEST_SHARE * len(run)), _STRONGEST_PER_NODE * len(run.node_table)), _FEWEST_STRONGEST)
    best = best_ranks(run, count)
    # Where most pairs score 0, those are not among the strongest.
    best = best[best != 0] if best.any() and run.record.edges.rank_by == "score" and best.min() == 0 else best
    if not len(best):
        return None
    least = float(best.min())
    below = max(ranks[ranks < least].max(initial=-np.inf) for ranks in run_ranks(run))
    rounded = (float(Context(digits, ROUND_FLOOR).create_decimal(repr(least))) for digits in range(3, 17))
    return next((limit for limit in rounded if limit > below), least)
