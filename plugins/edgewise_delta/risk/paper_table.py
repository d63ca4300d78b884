"""The `interaction-table` command."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from edgewise import Run, Workspace
from edgewise.plugin import EdgewiseError, some
from edgewise_delta.common import SIGNS, refuse_unknown, split_names
from edgewise_delta.risk.estimation.analysis import WORDS, critical_value
from edgewise_delta.risk.estimation.other_measures import CELLS, RATIOS, mover_statistic, ratios, rivals
from edgewise_delta.risk.inputs.levels import find_level
from edgewise_delta.risk.options import DeltaParameters
from edgewise_delta.risk.wording import COUNTED
from edgewise_delta.tails import log_tails

Edge = dict[str, Any]

_KINDS = {"hazard_ratio_11": "hazards", "odds_ratio_11": "case-control", "rate_11": "rates", "risk_11": "cohort"}


def interaction_table(
    workspace: Workspace, run: Any, a: str | None = None, b: str | None = None, *, levels: list[str] | None = None
) -> pd.DataFrame:
    """Lay out one interaction as journals ask: the four groups, the ratios within strata, and both scales.

    Parameters
    ----------
    run
        A run of delta.
    a
        One exposure (default: those of the strongest edge).
    b
        The other. The pair need not have been kept.
    levels
        Where an exposure has several levels: the exposed level of each, as in 1,3 (default: the strongest edge's).

    Returns
    -------
    DataFrame
        A row for each group, with its counts and its ratio to the doubly unexposed; a row for each exposure's ratio
        within either level of the other; then RERI, the ratio of ratios and, where there is one, delta. Each has its
        interval, and a p-value that is not adjusted for multiple testing.

    Examples
    --------
    >>> import pandas as pd, edgewise as ew
    >>> counts = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "events": [10, 30, 40, 80], "total": 100})
    >>> ew.interaction_table(ew.score("delta", counts=counts, design="cohort")).estimate[:4].round(2).tolist()
    [1.0, 3.0, 4.0, 8.0]

    References
    ----------
    Knol and VanderWeele (2012). Recommendations for presenting analyses of effect modification and interaction.
    International Journal of Epidemiology 41:514. https://doi.org/10.1093/ije/dyr218
    """
    run = workspace.run(run)
    kind = next((kind for column, kind in _KINDS.items() if column in run.columns), None)
    if kind is None or "reri" not in run.columns:
        raise EdgewiseError(f"The run {run.name} has no table of four groups. Give a run of delta, without --brief.")
    whole, edge = run.unfiltered, _chosen_edge(run, a, b, levels)
    parameters = DeltaParameters.stored(whole.record.parameters)
    df = whole.table("survey")["df"][0] if "survey" in whole.record.tables and parameters.test == "lr" else np.inf
    facts = whole.dataset(whole.record.datasets[0].role).facts
    adjusted = [*facts["strata"], *facts["covariates"], *([facts["matched"]] if "matched" in facts else [])]
    with np.errstate(all="ignore"):
        frame = _rows(edge, kind, parameters, df, bool(adjusted))
    names = [edge["source"], edge["target"]]
    frame.columns = [*(f"{name} (exposure)" if name in frame else name for name in names), *frame.columns[2:]]
    frame.insert(0, "measure", frame.pop("measure"))
    notes = [f"Intervals are at {100 * parameters.confidence:g}%. RERI is 0, and the ratio 1, without interaction."]
    if adjusted:
        frame["adjusted_for"] = ", ".join(adjusted)
    if adjusted and f"{WORDS[kind]}_ratio_11_low" not in run.columns:
        notes.append(f"An earlier version made this run, and stored no intervals of its ratios. Rerun {run.name}.")
    frame.attrs["notes"] = notes + ([f"This edge: {edge['note']}."] if isinstance(edge.get("note"), str) else [])
    return frame


def _chosen_edge(run: Run, a: str | None, b: str | None, levels: Any) -> Edge:
    """NaN stands for a null, and for a column that this kind of study does not have."""
    named = [str(name) for name in (a, b) if name is not None]
    refuse_unknown(named, run.nodes, f"exposure in the run {run.name}")
    wanted = [] if levels is None else split_names([levels] if isinstance(levels, str) else list(map(str, levels)), ())
    if wanted and not len(wanted) == len(named) == 2:
        raise EdgewiseError("--levels takes two levels, after the two exposures that they belong to.")
    for batches in (run.batches() if named else [run.strongest(1)], run.all_pairs()):
        found: list[Edge] = []
        for batch in batches:
            ends = np.isin([batch["source"], batch["target"]], list(map(run.nodes.index, named))).sum(axis=0)
            edges = run.with_ids(batch.filter(ends == len(named))).to_pylist()
            found += ({name: np.nan if value is None else value for name, value in one.items()} for one in edges)
        for name, level in zip(named, wanted, strict=False):
            own = [edge["level_a" if edge["source"] == name else "level_b"] for edge in found]
            found = [edge for edge, label in zip(found, own, strict=True) if find_level(level, [label]) == 0]
        if found:
            best = min(found, key=lambda edge: (np.fmin(edge.get("pvalue", 1), 2), -np.fmax(abs(edge["score"]), 0)))
            return defaultdict(lambda: np.nan, best)
    at = f" at the levels {some(wanted)}" if wanted else ""
    raise EdgewiseError(f"The run {run.name} has no edge of {some(named)}{at}. Name two of its exposures.")


def _rows(edge: Edge, kind: str, parameters: DeltaParameters, df: float, adjusted: bool) -> pd.DataFrame:
    word, z = WORDS[kind], critical_value(parameters.confidence, df)
    counted = COUNTED.get(kind, ("events", "total"))
    events, sizes = (np.array([edge[f"{name}_{cell}"] for cell in CELLS], float) for name in counted)
    values, logs = _log_ratios(edge, word, events, sizes, z, adjusted)
    covariance = (logs * np.outer(values, values))[None]
    mover, stacked = parameters.test == "lr", (values[None], covariance)
    found = ratios(word, *stacked, z) | rivals(*stacked, z, mover=mover)

    def measure(name: str, statistic: Any = None) -> tuple[Any, ...]:
        names = [name, f"{name}_low", f"{name}_high"]
        stored, worked_out = np.array([(edge.get(one, np.nan), found[one][0]) for one in names]).T
        estimate, low, high = np.where(np.isnan(worked_out[1]) & ~np.isnan(stored), stored, worked_out)
        statistic = z * np.log(estimate) / np.log(high / estimate) if statistic is None else statistic
        return estimate, low, high, np.exp(log_tails(np.array([statistic**2]), 1, df))[0]

    a, b = (edge["reference_a"], edge["level_a"]), (edge["reference_b"], edge["level_b"])
    each = f"{a[1]} vs {a[0]}", f"{b[1]} vs {b[0]}"
    groups = [(1.0, *[np.nan] * 3), *(measure(f"{word}_ratio_{cell}") for cell in CELLS[1:])]
    rows = [(a[at // 2], b[at % 2], f"{word} ratio", events[at], sizes[at], *groups[at]) for at in range(4)]
    within = {"10": (each[0], b[0]), "11_01": (each[0], b[1]), "01": (a[0], each[1]), "11_10": (a[1], each[1])}
    label = f"{word} ratio within stratum"
    others = [(*levels, label, measure(f"{word}_ratio_{end}")) for end, levels in within.items()]
    additive = mover_statistic(*stacked) if mover else found["reri"] / found["reri_se"]
    others.append((*each, "RERI (additive scale)", measure("reri", additive[0])))
    others.append((*each, "ratio of ratios (multiplicative scale)", measure("ratio")))
    if kind in ("cohort", "rates"):
        others.append((*each, "delta", tuple(edge[name] for name in ("score", "low", "high", "pvalue"))))
    rows += [(*row[:3], np.nan, np.nan, *row[3]) for row in others]
    frame = pd.DataFrame(rows, columns=["_a", "_b", "measure", *counted, "estimate", "low", "high", "pvalue"])
    frame = frame.replace([np.inf, -np.inf], np.nan).astype({name: "Int64" for name in counted if name != "time"})
    if kind == "case-control":
        frame = frame.assign(total=frame["total"] - frame["cases"]).rename(columns={"total": "controls"})
    return frame


def _log_ratios(
    edge: Edge, word: str, events: np.ndarray, sizes: np.ndarray, z: float, adjusted: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Four values in proportion to the groups' risks, and a covariance of their logarithms."""
    if word in ("risk", "rate"):
        values = np.array([edge[f"{word}_{cell}"] for cell in CELLS], float)
    else:
        values = np.array([1, *(edge[f"{word}_ratio_{cell}"] for cell in CELLS[1:])], float)
    if f"{word}_ratio_11_low" not in edge:
        variances = 1 / events + {"risk": -1 / sizes, "odds": 1 / (sizes - events)}.get(word, 0)
        usable = (variances > 0) & np.isfinite(variances) & (not adjusted)
        return values, np.diag(variances) if usable.all() else np.full((4, 4), np.nan)
    # The five ratios and RERI are six contrasts of three log ratios, so their stored errors fix the covariance.
    contrasts = {f"{word}_ratio_{end}": np.eye(4)[upper] - np.eye(4)[lower] for end, (upper, lower) in RATIOS.items()}
    errors = [np.log(np.divide(edge[f"{name}_high"], edge[name])) / z for name in contrasts]
    variances = np.square([*errors, edge["reri_se"]])
    if not np.isfinite(variances).all():
        return values, np.full((4, 4), np.nan)
    products = [np.outer(one[1:], one[1:]).ravel() for one in (*contrasts.values(), -SIGNS * values / values[0])]
    return values, np.pad((np.linalg.pinv(products) @ variances).reshape(3, 3), (1, 0))
