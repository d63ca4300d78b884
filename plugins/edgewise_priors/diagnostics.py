"""The tables that say whether the prior helped, and how much the result depends on it."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.plugin import table_of
from edgewise.plugin.networks import Ranking
from edgewise_priors.calibration import HIGHEST_PRIOR, Calibrated
from edgewise_priors.decision import ODDS_BANDS, Decision
from edgewise_priors.update import Fit

Rows = list[tuple[str, float]]
Tables = dict[str, pa.Table]

_TOP_NODES = 10
_RELIABILITY = (0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
_MOST_LEVELS_LISTED = 2000


def _share(part: float, whole: float) -> float:
    return part / whole if whole else np.nan


def tables_of(decision: Decision, fit: Fit | None, evidence: list[str], tallies: Mapping[str, Any]) -> Tables:
    fitted, found = _of_fit(fit, decision.threshold) if fit else ([], {})
    names, values = zip(*_of_decision(decision, evidence, tallies), *fitted, strict=True)
    diagnostics = table_of({"diagnostic": list(names), "value": np.array(values, np.float64)})
    return found | {"diagnostics": diagnostics, "distributions": _distributions(tallies)}


def _of_decision(decision: Decision, evidence: list[str], tallies: Mapping[str, Any]) -> Rows:
    _, new, rejected, retained, _, suggested = tallies["labels"]
    included = new + retained + suggested
    busiest = np.sort(tallies["degree"])[-_TOP_NODES:].sum()
    others = [*decision.alternatives, *(f"no evidence {at} ({name})" for at, name in enumerate(evidence, 1))]
    return [
        ("prior of an unlisted pair", decision.priors[0]),
        ("ln BF that an unlisted pair needs", round(decision.needed(decision.offsets[0]), 9)),
        ("included edges", included),
        ("stated false share of the included", _share(tallies["false"], included)),
        ("newly inferred edges", new),
        *([("edges suggested by their neighbours", suggested)] if (decision.support == 2).any() else []),
        ("supported pairs", rejected + retained),
        ("share of the supported retained", _share(retained, rejected + retained)),
        ("share of the retained with ln BF <= 0", _share(tallies["prior_only"], retained)),
        (f"share of the included edges' ends at the top {_TOP_NODES} nodes", _share(busiest, 2 * included)),
        *((f"decisions that flip with {name}", flips) for name, flips in zip(others, tallies["flips"], strict=True)),
    ]


def _distributions(tallies: Mapping[str, Any]) -> pa.Table:
    """How many supported and other pairs have their prior odds, Bayes factor and posterior odds in each band."""
    bounds = [f"{bound:g}" for bound in ODDS_BANDS]
    table: dict[str, Any] = {"odds": [f"to {bounds[0]}", *map(" to ".join, pairwise(bounds)), f"over {bounds[-1]}"]}
    counts = np.asarray(tallies["bands"]).astype(np.int64).reshape(3, 2, -1)
    for group, name in ((1, "supported"), (0, "other")):
        table |= {f"{name}_{kind}": counts[at, group] for at, kind in enumerate(("prior", "bf", "posterior"))}
    return table_of(table)


def _of_fit(fit: Fit, threshold: float) -> tuple[Rows, Tables]:
    judged = fit.judged
    pairs, positives = judged.count.sum(), judged.count @ judged.label
    strong = judged.count @ (~judged.label & (judged.log_bf > np.log(10)))
    rows = [
        ("pairs that the reference judges", pairs),
        ("share of them that are true", positives / pairs),
        ("share of its false pairs with BF > 10", strong / (pairs - positives)),
        *zip(("intercept", "weight of the prior", "weight of the data"), fit.whole.weights, strict=True),
    ]
    tables = {}
    if isinstance(fit.whole.mapping, Calibrated):
        tables["calibration"] = _calibration(fit.whole.mapping, fit.knowledge.columns)

    part = judged.within(0, 1)
    posterior, prior, log_bf, log_odds = fit.held_out_columns(part.half, part.row, part.log_bf).values()
    label, count = part.label, part.count
    if label.any() and not label.all():
        included = count * (log_odds > threshold)
        rankings = {"posterior": log_odds, "prior alone": prior, "data alone": log_bf}
        rows += [
            *((f"held-out AUPR of the {name}", Ranking.of(one, label, count).aupr) for name, one in rankings.items()),
            ("held-out AUPR by chance", count @ label / count.sum()),
            ("held-out Brier score of the posterior", count @ np.square(posterior - label) / count.sum()),
            ("held-out Brier score of the prior", count @ np.square(prior - label) / count.sum()),
            ("held-out false share, stated", _share(included @ (1 - posterior), included.sum())),
            ("held-out false share, realised", _share(included @ ~label, included.sum())),
        ]
        tables["reliability"] = _reliability(posterior, label, count)
    return rows, tables


def _reliability(posterior: np.ndarray, label: np.ndarray, count: np.ndarray) -> pa.Table:
    band = np.searchsorted(_RELIABILITY[1:-1], posterior)
    pairs, stated, realised = (np.bincount(band, count * one, len(_RELIABILITY) - 1) for one in (1, posterior, label))
    at = np.flatnonzero(pairs)
    bands = [f"{_RELIABILITY[one]} to {_RELIABILITY[one + 1]}" for one in at]
    shares = {"stated": stated[at] / pairs[at], "realised": realised[at] / pairs[at]}
    return table_of({"held_out_posterior": bands, "pairs": pairs[at].astype(np.int64), **shares})


def _calibration(mapping: Calibrated, names: list[str]) -> pa.Table:
    """A row for each score of each database; where there are thousands, for the stretch that ends at each knot."""
    tables = []
    for name, curve, weight in zip(names, mapping.curves, mapping.weights, strict=True):
        at = np.flatnonzero(curve.knots) if len(curve.scores) > _MOST_LEVELS_LISTED else np.arange(len(curve.scores))
        pairs, positives = np.diff(np.cumsum([curve.pairs, curve.positives], axis=1)[:, at], prepend=0).astype(np.int64)
        columns = {
            "network": [name] * len(at),
            "score": curve.scores[at],
            "pairs": pairs,
            "positives": positives,
            "isotonic": curve.fitted[at],
            "prior": curve.fitted[at].clip(mapping.baseline, HIGHEST_PRIOR),
            "weight": np.full(len(at), weight),
        }
        tables.append(table_of(columns))
    return pa.concat_tables(tables)
