"""Realised false discovery rate and power of the findr scorers on generated studies."""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import edgewise as ew
from benchmarks.measure import show
from edgewise_findr.simulate import simulate

SCENARIOS = {
    "null": {"edges": 0},
    "nullconf": {"edges": 0, "hidden": 0.3},
    "sparse": {"edges": 560},
    "dense": {"edges": 8700},
    "conf": {"edges": 2900, "hidden": 0.3},
    "hubs": {"edges": 2900, "hubs": 5},
}
RULES = [{"qvalue": "weighted"}, {"qvalue": "bh"}]
RULES += [{"qvalue": "posterior", "method": method} for method in ("hist", "kde", "moments")]
FDR = 0.05


def judge(run: ew.Run, truth: set[tuple[str, str]]) -> dict[str, float]:
    edges, position = run.edges(), {node: index for index, node in enumerate(run.nodes)}
    true = np.zeros((len(position), len(position)), bool)
    for source, target in truth:
        true[position[source], position[target]] = True
    true, called = true[edges["source"], edges["target"]], np.asarray(edges["qvalue"]) <= FDR
    found = {"fdr": (called & ~true).sum() / max(called.sum(), 1)}
    if truth:
        found["power"] = (called & true).sum() / len(truth)
    if truth and run.record.parameters["qvalue"] == "posterior":
        score = np.asarray(edges["score"])
        found |= {"aupr": average_precision_score(true, score), "brier x 1000": 1000 * np.mean((score - true) ** 2)}
    return found


def main(seeds: int) -> None:
    rows = []
    for scenario, settings in SCENARIOS.items():
        for seed in range(seeds):
            study = simulate(**settings, seed=seed)
            calls = {"causal": study.inputs}
            if "hidden" not in settings:  # with hidden factors, correlation rightly finds pairs that are no edges
                calls["coexpression"] = {"expression": study.expression, "sources": study.eqtls.gene}
            for scorer, inputs in calls.items():
                for rule in RULES:
                    row = {"scorer": scorer, "scenario": scenario, "q-value": " ".join(rule.values())}
                    rows.append(row | judge(ew.score(scorer, **inputs, **rule), study.truth))
    means = pd.DataFrame(rows).groupby(["scorer", "scenario", "q-value"], sort=False).mean().round(3).reset_index()
    show(f"At q <= {FDR}, mean of {seeds} seeds", means.sort_values("scorer", kind="stable").to_dict("records"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
