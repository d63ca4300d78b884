"""Every scorer and command, from the shell and from Python, on a small study, a usual one and ten times its pairs."""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import edgewise as ew
from benchmarks.measure import THREADS, in_own_process, show, side_by_side
from benchmarks.workloads import WORKLOADS, workload
from edgewise.errors import flag

EDGEWISE = [sys.executable, "-m", "edgewise", "--quiet", "--threads", THREADS]
SIZES = {"small": 0.0004, "usual": 1, "tenfold": 10}
COMMANDS = [
    "runs",
    "show net",
    "import net.tsv --type AGAIN",
    "filter net --top 5",
    "export net out.tsv",
    "export net out.parquet",
    "export net out.graphml",
    "neighbours s1 --run net",
    "explain s1 s2",
    "query MATCH(a)-[r]->(b)RETURN(count(r)) --run net",
    "dag net",
    "modules similar",
    "compare similar net",
    "evaluate similar --truth net",
    "consensus net similar",
    "report net out.html",
    "plot degrees net out.png",
]


def as_flags(arguments: dict, folder: Path) -> list[object]:
    """Write the tables as TSV."""
    flags: list[object] = []
    for name, value in arguments.items():
        if isinstance(value, pd.DataFrame):
            value.to_csv(folder / f"{name}.tsv", sep="\t", index=value.index.name is not None)
            value = f"{name}.tsv"
        flags += [flag(name), value]
    return flags


def fresh(words: list[object], folder: Path, start: Path | None = None) -> tuple[float, float]:
    """Time a command in a workspace that does not hold its result yet."""
    shutil.rmtree(folder / "edgewise-workspace", ignore_errors=True)
    if start:
        shutil.copytree(start, folder / "edgewise-workspace")
    return in_own_process([*EDGEWISE, *words], folder)


def scorers(folder: Path, names: list[str]) -> None:
    rows = []
    for name in names:
        row: dict[str, object] = {"scorer": name}
        for size, scale in SIZES.items():
            arguments = workload(name, scale)
            words = ["score", name, *as_flags(arguments, folder)]
            seconds, megabytes = min(fresh(words, folder) for _ in range(1 if size == "tenfold" else 2))
            row[f"{size} s"] = seconds
            if size != "small":
                row[f"{size} MB"] = round(megabytes)
            if size == "usual":
                row["pairs"] = int(ew.Workspace(folder / "edgewise-workspace").runs().set_index("scorer").pairs[name])
                row["Python s"] = side_by_side({"": partial(ew.score, name, **arguments, threads=THREADS)}, 2)[""]
        rows.append(row)
    show("Scorers: TSV files to a stored run; and for the usual size, DataFrames to a run in memory", rows)


def commands(folder: Path) -> None:
    rows = {command: {"command": command.partition(" MATCH")[0]} for command in COMMANDS}
    for size, edges in (("small", 300), ("large", 1_000_000)):
        random, start = np.random.default_rng(5), folder / f"start-{size}"
        side = min(edges // 6, 3500)
        nodes = [f"s{node}" for node in range(side)]
        pairs = random.choice(side * side, edges, replace=False)
        ends = {"source": np.take(nodes, pairs // side), "target": np.take(nodes, pairs % side)}
        pd.DataFrame(ends | {"score": random.random(edges).round(4)}).to_csv(folder / "net.tsv", sep="\t", index=False)
        ew.Workspace(start).import_(folder / "net.tsv", name="net")
        ew.Workspace(start).score("cosine", network="net", name="similar")
        for command in COMMANDS:
            seconds, megabytes = min(fresh(command.split(), folder, start) for _ in range(2 if size == "small" else 1))
            rows[command] |= {f"{size} s": seconds, f"{size} MB": round(megabytes)}
    show("Commands on 300 edges and on a million", list(rows.values()))


def start_up(folder: Path) -> None:
    jobs = {"import pandas, numba, pyarrow": [sys.executable, "-c", "import pandas, numba, pyarrow"]}
    jobs["edgewise --help"] = [*EDGEWISE[:3], "--help"]
    rows = [{"job": job, "s": min(in_own_process(command)[0] for _ in range(5))} for job, command in jobs.items()]
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "empty-cache")
    rows += [{"job": job, "s": fresh(["demo"], folder)[0]} for job in ("first-ever demo", "second demo")]
    del os.environ["NUMBA_CACHE_DIR"]
    show("Start-up", rows)


def main(parts: list[str]) -> None:
    """`parts` may name start-up, commands, or some scorers."""
    with tempfile.TemporaryDirectory() as scratch:
        if not parts or "start-up" in parts:
            start_up(Path(scratch))
        if names := [name for name in WORKLOADS if not parts or name in parts]:
            scorers(Path(scratch), names)
        if not parts or "commands" in parts:
            commands(Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])
