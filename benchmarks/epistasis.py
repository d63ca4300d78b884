"""The pair scans beside PLINK 1.9, through the command line: python -m benchmarks.epistasis [--genome | --cross]

PLINK's regressions are timed on fewer markers than edgewise, and compared as pairs a second.
"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed

import edgewise as ew
from benchmarks.measure import THREADS, in_own_process, show, side_by_side

SAMPLES = 2000
PLINK = shutil.which("plink1.9") or shutil.which("plink")
# A name, the trait, edgewise's options and markers, then PLINK's.
SCANS = [
    ("quantitative, 1 df", "qt", [], 14_000, ["--epistasis"], 3000),
    ("case-control, 1 df", "cc", [], 20_000, ["--epistasis"], 1000),
    ("case-control, 4 df", "cc", ["--test", "full"], 14_000, ["--fast-epistasis", "boost"], 14_000),
    ("quantitative, 4 df", "qt", ["--test", "full"], 10_000, None, 0),
    ("quantitative, 3 covariates", "qt", ["--covariates", "covariates.tsv"], 10_000, None, 0),
    ("case-control, 3 covariates", "cc", ["--covariates", "covariates.tsv"], 3000, None, 0),
]


def write_cohort(folder: Path, sizes: set[int]) -> None:
    """Unlinked markers with minor allele frequencies of 5 to 50% and 2% missing calls, and traits that ignore them."""
    random = np.random.default_rng(1)
    calls = np.empty((max(sizes), SAMPLES), np.int8)
    for row in calls:
        row[:] = np.where(random.random(SAMPLES) < 0.02, -127, random.binomial(2, random.uniform(0.05, 0.5), SAMPLES))
    ids = [f"p{sample}" for sample in range(SAMPLES)]
    for size in sizes:
        places = {"chromosome": 1 + np.arange(size) * 22 // size, "bp_position": 50_000 * np.arange(1, size + 1)}
        to_bed(
            folder / f"{size}.bed", calls[:size].T, properties={"fid": ids, "iid": ids, "sex": [1] * SAMPLES, **places}
        )
    covariates = pd.DataFrame(random.normal(size=(SAMPLES, 3)), columns=["age", "pc1", "pc2"])
    eta = covariates @ [0.3, 0.2, 0.1]
    traits = pd.DataFrame({"qt": eta + random.normal(size=SAMPLES), "cc": 1 + (eta > random.logistic(size=SAMPLES))})
    for name, table in (("traits", traits), ("covariates", covariates)):
        pd.DataFrame({"FID": ids, "IID": ids}).join(table).to_csv(folder / f"{name}.tsv", sep="\t", index=False)


def edgewise(folder: Path, *options: object) -> tuple[float, float]:
    shutil.rmtree(folder / "edgewise-workspace", ignore_errors=True)
    return in_own_process(
        [sys.executable, "-m", "edgewise", "score", "epistasis", "--threads", THREADS, *options], folder
    )


def scan(folder: Path, markers: int, trait: str, *options: str) -> tuple[float, float]:
    return edgewise(folder, "--genotypes", f"{markers}.bed", "--traits", "traits.tsv", "--trait", trait, *options)


def plink(folder: Path, markers: int, trait: str, *options: str) -> None:
    command = [PLINK, "--bfile", markers, "--pheno", "traits.tsv", "--pheno-name", trait, "--threads", THREADS]
    in_own_process([*command, "--memory", 2000, *options], folder)


def pairs(markers: int) -> int:
    return markers * (markers - 1) // 2


def beside_plink(folder: Path) -> None:
    write_cohort(folder, {100, *(size for one in SCANS for size in (one[3], one[5]) if size)})
    rows = []
    for name, trait, options, markers, its_options, its_markers in SCANS:
        scan(folder, 100, trait, *options)  # compiles the kernels
        jobs = {"edgewise": partial(scan, folder, markers, trait, *options)}
        if PLINK and its_options:
            jobs["plink"] = partial(plink, folder, its_markers, trait, *its_options)
        seconds = side_by_side(jobs, rounds=1)
        ours, theirs = pairs(markers) / seconds["edgewise"], pairs(its_markers) / seconds.get("plink", np.nan)
        rates = {"edgewise, million pairs/s": ours / 1e6, "PLINK": theirs / 1e6, "ratio": ours / theirs}
        rows.append({"test": name, "markers": markers, "seconds": seconds["edgewise"], **rates})
    show(f"All pairs of {SAMPLES:,} samples at FDR 0.05, start-up included", rows)


def genome(folder: Path) -> None:
    write_cohort(folder, {100, 50_000})
    scan(folder, 100, "qt")
    files = {"genotypes": folder / "50000.bed", "traits": folder / "traits.tsv"}
    estimate = ew.score("epistasis", **files, trait="qt", threads=THREADS, dry_run=True)
    seconds, megabytes = scan(folder, 50_000, "qt")
    found = {"pairs": estimate.pairs, "seconds": seconds, "estimated": estimate.seconds, "peak MB": megabytes}
    show("50,000 markers at FDR 0.05", [found])


def beside_rqtl(folder: Path) -> None:
    """R/qtl's own backcross, with 100 permutations."""
    start = 'suppressMessages(library(qtl)); data(hyper); x <- subset(hyper, chr="-X"); '
    subprocess.run(["Rscript", "-e", start + 'write.cross(x, "csv", "hyper")'], cwd=folder, check=True)
    edgewise(folder, "--genotypes", "hyper.csv")  # compiles the kernels
    rows = []
    for shuffles in (0, 100):
        script = start + 'x <- calc.genoprob(x); s <- scantwo(x, method="hk", verbose=FALSE); '
        script += f'p <- scantwo(x, method="hk", n.perm={shuffles}, verbose=FALSE)' * bool(shuffles)
        jobs = {
            "edgewise": partial(edgewise, folder, "--genotypes", "hyper.csv", "--permutations", shuffles),
            "R/qtl": partial(in_own_process, ["Rscript", "-e", script], folder),
        }
        rows.append({"permutations": shuffles, **side_by_side(jobs, rounds=1)})
    show("Seconds for a Haley-Knott scan of hyper", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"--genome": genome, "--cross": beside_rqtl, "": beside_plink}["".join(sys.argv[1:])](Path(scratch))
