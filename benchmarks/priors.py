"""Edge priors: speed, the simulation, and held-out complexes in yeast.

    python -m benchmarks.priors [speed] [memory] [string] [simulation] [yeast=FOLDER]

FOLDER holds (anywhere below it) the three files of docs/tutorials/priors.md.
"""

import gzip
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score

import edgewise as ew
from benchmarks.measure import THREADS, in_own_process, show, side_by_side
from tests.plugins.priors.simulation import simulate
from tests.plugins.priors.yeast import held_out_splits

EDGEWISE = [sys.executable, "-m", "edgewise", "--threads", THREADS]
STRING_FILES = ("9606.protein.links.txt.gz", "9606.protein.links.detailed.txt.gz")


def study(genes: int, samples: int) -> dict[str, pd.DataFrame]:
    """Complexes of ten genes with a factor each, a database of 20 edges a gene, and a third of the complexes."""
    random = np.random.default_rng(0)
    ids, complexes = np.array([f"g{gene}" for gene in range(genes)]), np.arange(genes) // 10
    values = random.normal(size=(samples, genes)) + 0.7 * random.normal(size=(samples, genes // 10))[:, complexes]
    one = random.integers(genes, size=20 * genes)
    true = random.random(len(one)) < 0.15
    other = np.where(true, one // 10 * 10 + random.integers(10, size=len(one)), random.integers(genes, size=len(one)))
    score = (1000 * np.where(true, random.beta(2, 1.5, len(one)), random.beta(1, 3, len(one)))).round()
    return {
        "expression": pd.DataFrame(values, pd.Index([f"s{at}" for at in range(samples)], name="sample"), ids),
        "network": pd.DataFrame({"gene1": ids[one], "gene2": ids[other], "score": score}),
        "reference": pd.DataFrame({"complex": [f"c{at}" for at in complexes], "gene": ids})[: genes // 3],
    }


def speed() -> None:
    rows = []
    for genes, samples in ((5000, 36), (5000, 100), (5000, 500), (500, 100)):
        inputs = study(genes, samples)
        values = np.ascontiguousarray(inputs["expression"].to_numpy().T)
        stated = {"expression": inputs["expression"], "network": inputs["network"], "listed": 0.1, "unlisted": 0.001}

        def numpy(values: np.ndarray = values) -> None:
            with np.errstate(invalid="ignore"):
                np.log(np.abs(r := np.corrcoef(values), out=r))

        times = side_by_side(
            {
                "numpy": numpy,
                "stated": lambda stated=stated: ew.score("prior", threads=THREADS, **stated),
                "calibrated": lambda inputs=inputs: ew.score("prior", threads=THREADS, **inputs),
            },
            rounds=4,
        )
        ratios = {f"{name} / numpy": times[name] / times["numpy"] for name in ("stated", "calibrated")}
        rows.append({"genes": genes, "samples": samples, **times, **ratios})
    show("Evidence and update from DataFrames, in seconds, beside numpy.corrcoef and numpy.log", rows)


def memory() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, frame in study(20_000, 100).items():
            frame.to_csv(f"{scratch}/{name}.tsv", sep="\t", index=name == "expression", float_format="%.4f")
        common = ["score", "prior", "--expression", "expression.tsv", "--network", "network.tsv"]
        for job, words in {
            "prior, stated": [*common, "--listed", 0.1, "--unlisted", 0.001],
            "prior, calibrated": [*common, "--reference", "reference.tsv", "--name", "calibrated"],
            "evaluate": ["evaluate", "calibrated", "--truth", "reference.tsv"],
            "correlation-evidence": ["score", "correlation-evidence", "--expression", "expression.tsv"],
        }.items():
            seconds, megabytes = in_own_process([*EDGEWISE, *words], Path(scratch))
            rows.append({"command": job, "seconds": seconds, "peak MB": megabytes})
    show("20,000 genes x 100 samples, from files to a stored run", rows)


def write_string(folder: Path, rows: int = 13_000_000, proteins: int = 19_500) -> None:
    """Like the human files: each pair both ways, in runs of one first protein."""
    random = np.random.default_rng(0)
    one, other = random.integers(proteins, size=(2, int(rows * 0.53)))
    keys = pd.unique((np.minimum(one, other) * proteins + np.maximum(one, other))[one != other])[: rows // 2]
    one, other = np.divmod(keys, proteins)
    order = np.argsort(np.append(one, other).astype(np.int16), kind="stable")
    ids = pa.array([f"9606.ENSP{number:011}" for number in np.sort(random.choice(500_000, proteins, replace=False))])
    columns = {"protein1": ids.take(np.append(one, other)[order]), "protein2": ids.take(np.append(other, one)[order])}
    shares = {"neighborhood": 0.06, "fusion": 0.01, "cooccurence": 0.03, "coexpression": 0.55, "experimental": 0.45}
    for channel, share in (shares | {"database": 0.04, "textmining": 0.85, "combined_score": 1}).items():
        scores = (150 + 849 * random.random(len(keys)) ** 4).astype(np.int16) * (random.random(len(keys)) < share)
        columns[channel] = np.tile(scores, 2)[order]
    options = arrow_csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    for name, names in zip(STRING_FILES, (["protein1", "protein2", "combined_score"], list(columns)), strict=True):
        with gzip.open(folder / name, "wb", compresslevel=3) as file:
            file.write(" ".join(names).encode() + b"\n")
            arrow_csv.write_csv(pa.table(columns).select(names), file, options)
    with gzip.open(folder / STRING_FILES[0]) as packed, (folder / STRING_FILES[0]).with_suffix("").open("wb") as plain:
        shutil.copyfileobj(packed, plain)


def string(folder: str | None = None) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        links, detailed = (Path(folder or scratch, name) for name in STRING_FILES)
        if not links.exists():
            write_string(links.parent)
        for path, words in ((links, []), (links.with_suffix(""), []), (detailed, ["--channel", "experimental"])):
            jobs = {
                "pandas": [sys.executable, "-c", f"import pandas; pandas.read_csv({str(path)!r}, sep=' ')"],
                "edgewise": [*EDGEWISE, "import", path, *words],
            }
            best = dict.fromkeys(jobs, (np.inf, 0.0))
            for _ in range(2):
                shutil.rmtree(Path(scratch, "edgewise-workspace"), ignore_errors=True)
                for job, command in jobs.items():
                    best[job] = min(best[job], in_own_process(command, Path(scratch)))
            figures = {f"{job} {unit}": best[job][at] for at, unit in enumerate(("s", "MB")) for job in jobs}
            rows.append({"file": path.name, **figures, "times faster": best["pandas"][0] / best["edgewise"][0]})
    show("STRING files of 13 million rows: pandas.read_csv, and edgewise import to a stored run", rows)


def simulation() -> None:
    rows = []
    for samples in (20, 100):
        for seed in range(5):
            world = simulate(samples, seed)
            plain, default = world.update(temper=False), world.update()
            shuffled = world.update(temper=False, shuffled=True)
            log_bf, prior, score = plain["log_bayes_factor"], logit(plain["prior"]), plain["database"]
            base_rate, listed = logit(world.prevalence), score.notna()
            moved = np.random.default_rng(seed).permutation(prior)
            for name, log_odds in {
                "uniform (data alone)": base_rate + log_bf,
                "calibrated": plain["log_odds"],
                "default (calibrated, tempered)": default["log_odds"],
                "raw score as probability": np.where(listed, logit(score), prior) + log_bf,
                "calibrated, unlisted = 0": np.where(listed, prior + log_bf, -1e9),
                "shuffled database, trusted": moved + log_bf,
                "shuffled database, recalibrated": shuffled["log_odds"],
                "calibrated, base rate counted twice": plain["log_odds"] + base_rate,
            }.items():
                true, included = plain["true"].to_numpy(), expit(np.asarray(log_odds)) > 0.5
                measures = {"AUPR": average_precision_score(true, log_odds), "FDR": (~true[included]).mean()}
                rows.append({"prior": name, "n": samples, **measures, "recall": included[true].mean()})
    by_size = [
        part.drop(columns="n").groupby("prior", sort=False).mean().add_suffix(f" n={samples}")
        for samples, part in pd.DataFrame(rows).groupby("n")
    ]
    means = pd.concat(by_size, axis=1).round(3)
    show("Simulation, mean of 5 seeds", means.reset_index().to_dict("records"))


def yeast(folder: str) -> None:
    names = ("4932.protein.physical.links.detailed*", "complex_members.tsv*")
    network, complexes = (next(Path(folder).rglob(name)) for name in names)
    expression = next(path for path in Path(folder).rglob("expression.tsv*") if "yeastract" not in str(path))
    splits = held_out_splits(expression, network, complexes)
    summary = splits.groupby("method", sort=False).agg(
        AUPR=("aupr", "mean"), SD=("aupr", "std"), stated_false=("stated", "mean"), realised_false=("realised", "mean")
    )
    show("Yeast, held-out complexes, five splits", summary.round(3).reset_index().to_dict("records"))
    show("AUPR in each split", splits.pivot(index="split", columns="method", values="aupr").round(3).to_dict("records"))


if __name__ == "__main__":
    for word in sys.argv[1:] or ["speed", "memory", "string", "simulation"]:
        name, _, argument = word.partition("=")
        {job.__name__: job for job in (speed, memory, string, simulation, yeast)}[name](*[argument][: len(argument)])
