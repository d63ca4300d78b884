"""The main job from files to a query, on generated data."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from edgewise_findr.simulate import simulate

if TYPE_CHECKING:
    from edgewise import Workspace

_QUERY = (
    "MATCH (a)-[:REGULATES {run: 'demo'}]->(b) RETURN a.id AS gene, count(b) AS targets "
    "ORDER BY targets DESC, gene LIMIT 5"
)


def demo(workspace: Workspace, *, folder: str = "edgewise-demo") -> str:
    """Generate a study with known regulators, infer its causal network as the run "demo", and check the answer.

    Parameters
    ----------
    folder
        Where to write the generated files and the report.
    """
    study = simulate(samples=300, genes=1000, sources=40, edges=300, hubs=5, hidden=0.1, effects=(0.4, 0.9), seed=1)
    Path(folder).mkdir(parents=True, exist_ok=True)
    files = {role: Path(folder, f"demo_{role}.tsv") for role in study.inputs}
    for role, table in study.inputs.items():
        table.round(3).to_csv(files[role], sep="\t", index=role != "eqtls")
    # An earlier demo may be replaced, but not a user's run that happens to have the name.
    earlier = "demo" in workspace and workspace["demo"].record.datasets[0].name == files["expression"].name
    run = workspace.score("causal", **files, fdr=0.05, name="demo", replace=earlier)  # type: ignore[arg-type]

    found = set(run.to_pandas()[["source", "target"]].itertuples(index=False, name=None))
    true = len(found & study.truth)
    lines = [
        f"Generated 300 samples, 1,000 genes and {len(study.truth)} true edges, most of them from G1 to G5.",
        f"\n$ {shlex.join(run.record.command)} --name demo\n{run!r}",
        f"\nOf the {len(found)} edges found, {true} are true and {len(found) - true} false.",
    ]
    if workspace.path is not None:
        lines.append(f'\n$ edgewise query "{_QUERY}"\n{workspace.query(_QUERY, run=["demo"]).to_string(index=False)}')
    page = Path(folder, "demo_report.html")
    workspace.report(run, page)
    lines.append(
        f"\n$ {shlex.join(['edgewise', 'report', 'demo', str(page)])}\nOpen {page} in a browser to explore the network."
    )
    return "\n".join(lines)
