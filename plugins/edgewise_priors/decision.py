"""The decision for each pair, and the counts that show how much it owes to the prior."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgewise.kernels import kernel
from edgewise.plugin import found_together
from edgewise_priors.evidence import Weighed, expit, logit
from edgewise_priors.knowledge import Knowledge
from edgewise_priors.update import Update

LABELS = (
    "absent",
    "newly inferred",
    "supported, not retained",
    "supported",
    "suggested by its neighbours, not retained",
    "suggested by its neighbours",
)
ODDS_BANDS = np.array([1e-3, 1e-2, 1e-1, 1, 10, 100, 1000])

_TIE = 1e-12
"""A tie excludes, whichever way its logarithms were rounded."""
_CHUNK = 2048


class Decision:
    """Arrays run along the rows of `Knowledge.values`, so that 0 stands for every unlisted pair."""

    def __init__(self, update: Update, knowledge: Knowledge, cost_ratio: float, candidates: int) -> None:
        self.data_weight, self.threshold = update.data_weight, math.log(cost_ratio) + _TIE
        self.priors = update.priors(knowledge.values)
        self.offsets = update.offsets(self.priors)
        self.listed = knowledge.listed
        self.support = np.where(self.priors > self.priors[0], 2 - self.listed, 0)
        """0 for none, 1 for a pair that a database lists, and 2 for one that its neighbours suggest."""
        uniform = self.priors[0] + (self.priors[1:] - self.priors[0]).sum() / max(candidates, len(self.priors) - 1)
        self.alternatives = {"a uniform prior": np.broadcast_to(update.offsets(uniform), self.offsets.shape)}
        """The offsets under other priors."""
        for name, factor in (("/ 10", 0.1), ("/ 2", 0.5), ("x 2", 2), ("x 10", 10)):
            self.alternatives[f"prior odds {name}"] = self.offsets + update.weights[1] * math.log(factor)
        for column, name in enumerate(knowledge.names):
            values = knowledge.values.copy()
            values[:, column :: len(knowledge.names)] = np.nan
            self.alternatives[f"no network {column + 1} ({name})"] = update.offsets(update.priors(values))
        cuts = [np.log(ODDS_BANDS), *(self.needed(offsets[0]) for offsets in self.alternatives.values())]
        cuts += [self.needed(self.offsets[0] + self.threshold - band) for band in np.log(ODDS_BANDS)]
        deciding = np.hstack([*cuts, self.needed(self.offsets[0])])
        self._cuts = np.unique(deciding[np.isfinite(deciding)])

    def needed(self, offset: float) -> float:
        """The ln BF that a pair with this offset must exceed."""
        if not self.data_weight:
            return -math.inf if offset > self.threshold else math.inf
        return float(self.threshold - offset) / self.data_weight

    def log_odds(self, row: np.ndarray, log_bf: np.ndarray) -> np.ndarray:
        return self.offsets[row] + self.data_weight * log_bf

    def included(self, row: np.ndarray, log_bf: np.ndarray) -> np.ndarray:
        return self.log_odds(row, log_bf) > self.threshold

    def tally(self, rows: np.ndarray, weighed: Weighed) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
        """The counts for a block, the positions of its included cells, and which to keep: those and the databases'.

        Excluded unknown pairs differ in ln BF alone, so one stand-in counts for all between two deciding values.
        """
        keep = weighed.live & ((rows > 0) | (weighed.log_bf > self.needed(self.offsets[0])))
        above = np.zeros(len(self._cuts), np.int64)
        rest = weighed.live ^ keep
        _count_above(weighed.log_bf.ravel(), rest.ravel(), self._cuts, above)
        bounds = np.concatenate([self._cuts[:1] - 1, self._cuts, self._cuts[-1:] + 1])
        at = np.flatnonzero(keep)
        row = np.append(rows.take(at), np.zeros(len(above) + 1, np.int32))
        log_bf = np.append(weighed.log_bf.take(at), (bounds[1:] + bounds[:-1]) / 2)
        count = np.append(np.ones(len(at)), -np.diff(above, prepend=np.count_nonzero(rest), append=0))

        log_odds, supported = self.log_odds(row, log_bf), self.support[row] == 1
        included, data = log_odds > self.threshold, self.data_weight * log_bf
        flips = [count @ ((offsets[row] + data > self.threshold) != included) for offsets in self.alternatives.values()]
        if weighed.parts:
            everywhere = self.included(rows, weighed.log_bf)
            without = (self.included(rows, weighed.log_bf - part) for part in weighed.parts)
            flips += [np.count_nonzero((other != everywhere) & weighed.live) for other in without]
        else:
            flips.append(count @ (self.included(row, 0 * log_bf) != included))
        bands = [np.searchsorted(np.log(ODDS_BANDS), one) for one in (logit(self.priors[row]), log_bf, log_odds)]
        width = len(ODDS_BANDS) + 1
        tallies = {
            "labels": np.bincount(2 * self.support[row] + included, count, len(LABELS)),
            "listed": count @ self.listed[row],
            "prior_only": count @ (supported & included & (log_bf <= 0)),
            "false": count[included] @ expit(-log_odds[included]),
            "flips": np.array(flips, np.float64),
            "bands": np.array([np.bincount(supported * width + band, count, 2 * width) for band in bands]),
        }
        keep.put(at[((row > 0) & ~self.listed[row] & ~included)[: len(at)]], False)
        return tallies, at[included[: len(at)]], keep

    def columns(self, rows: np.ndarray, log_bf: np.ndarray) -> Mapping[str, Any]:
        """Functions of the cells that the engine asks for."""

        def describe(*cells: np.ndarray) -> dict[str, np.ndarray]:
            row, evidence = rows[cells], log_bf[cells]
            log_odds, included, support = self.log_odds(row, evidence), self.included(row, evidence), self.support[row]
            return {
                "prior": self.priors[row],
                "log_odds": log_odds,
                "label": 2 * support + included,
                "included": included,
                "prior_only": (support > 0) & included & (evidence <= 0),
            }

        return {
            "score": lambda *cells: expit(self.log_odds(rows[cells], log_bf[cells])),
            "log_bayes_factor": log_bf,
            **found_together(("prior", "log_odds", "label", "included", "prior_only"), describe),
        }


@kernel
def _count_above(values: np.ndarray, wanted: np.ndarray, cuts: np.ndarray, above: np.ndarray) -> None:
    chunk = np.empty(_CHUNK)
    for start in range(0, len(values), _CHUNK):
        some, chosen = values[start : start + _CHUNK], wanted[start : start + _CHUNK]
        for at in range(len(some)):
            value = some[at]
            chunk[at] = value if chosen[at] else -np.inf
        for cut in range(len(cuts)):
            total, bound = 0, cuts[cut]
            for at in range(len(some)):
                total += chunk[at] > bound
            above[cut] += total
            if not total:
                break
