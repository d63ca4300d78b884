"""Joint interaction models beside R's arm, glmnet and qtl.

    python -m benchmarks.epistasis_model [stepwise] [lasso] [em] [others]

R is timed from inside, on a ready design matrix. edgewise is timed through `edgewise.score`, which also reads the
inputs, builds the columns, and fits the model without interactions.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import edgewise as ew
from benchmarks.measure import THREADS, in_own_process, show, side_by_side

SAMPLES, MARKERS, FEW_MARKERS = 2000, 100, 25
SCALES = {"scale_main": 0.5, "scale_interaction": 0.005}
FAMILIES = ("gaussian", "binomial")


def in_r(package: str, code: str, folder: Path) -> list[float] | None:
    """The numbers that the code prints, or None without R or the package."""
    if not shutil.which("Rscript"):
        return None
    script = f"if (!suppressMessages(require({package}, quietly = TRUE))) quit(); set.seed(1); {code}"
    printed = subprocess.run(["Rscript", "-e", script], cwd=folder, capture_output=True, text=True, check=True).stdout
    return [float(word) for word in printed.split()] or None


def simulate(markers: int, family: str, folder: Path) -> tuple[dict, str]:
    """Our arguments, and R code that loads the same columns as x and the trait as y."""
    random = np.random.default_rng(0)
    calls = random.binomial(2, random.uniform(0.1, 0.5, markers), (SAMPLES, markers))
    g = calls - calls.mean(axis=0)
    eta = 0.3 * g[:, :5].sum(axis=1) + 0.4 * (g[:, 0:10:2] * g[:, 11:21:2]).sum(axis=1)
    y = eta + random.normal(size=SAMPLES) if family == "gaussian" else 1.0 * (eta + random.logistic(size=SAMPLES) > 0)
    first, second = np.triu_indices(markers, 1)
    np.vstack([y, g.T, (g[:, first] * g[:, second]).T]).tofile(folder / "design.bin")
    size = SAMPLES * (1 + markers + len(first))
    load = f'd <- matrix(readBin("design.bin", "double", {size}), {SAMPLES}); y <- d[, 1]; x <- d[, -1]; '
    ids = [f"id{row}" for row in range(SAMPLES)]
    genotypes = pd.DataFrame(calls, ids, [f"m{one}" for one in range(markers)])
    options = {"coding": "additive", "max_pairs": len(first), "keep_linked": True, "threads": THREADS}
    return {"genotypes": genotypes, "traits": pd.DataFrame({"y": y}, ids), **options}, load


def timed(rounds: int = 2, **arguments: object) -> tuple[float, ew.Run]:
    runs = []
    seconds = side_by_side({"": lambda: runs.append(ew.score("epistasis-model", **arguments))}, rounds)[""]
    return seconds, runs[-1]


def row(job: str, ours: float, theirs: float | None, remark: str = "") -> dict[str, object]:
    return {"job": job, "edgewise s": ours, "R s": theirs, "times faster": theirs and theirs / ours, "remark": remark}


def stepwise(folder: Path) -> list[dict[str, object]]:
    prepare = (
        'data(hyper); write.cross(hyper, "csv", "hyper"); '
        "h <- calc.genoprob(subset(hyper, chr = 1:19), step = 0, error.prob = 1e-4); "
    )
    search = (
        'cat(system.time(stepwiseqtl(h, method = "hk", penalties = c(2.69, 2.62, 1.19), max.qtl = 6, verbose = FALSE, '
        'refine.locations = {}, scan.pairs = {}))[3], ""); '
    )
    settings = [("FALSE", "FALSE"), ("TRUE", "FALSE"), ("FALSE", "TRUE")]
    theirs = in_r("qtl", prepare + "".join(search.format(*one) for one in settings), folder)
    if theirs is None:
        return []
    options = {"trait": "bp", "fit": "stepwise", "criterion": "lod", "lod_penalties": "2.69,2.62,1.19"}
    job = partial(timed, 4, genotypes=folder / "hyper.csv", threads=THREADS, **options)
    (screened, run), (whole, _) = job(), job(max_pairs=20_000)
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    command = [sys.executable, "-m", "edgewise", "score", "epistasis-model", "--genotypes", "hyper.csv", *flags]
    lod = f"LOD {run.table('model')['lod'][0]:.3f}"
    return [
        row("hyper; R without refinement", screened, theirs[0], lod),
        row("hyper; R's defaults", screened, theirs[1]),
        row("hyper, all pairs as candidates; R with scan.pairs", whole, theirs[2]),
        row("hyper, command line with start-up; R's defaults", in_own_process(command, folder)[0], theirs[1]),
    ]


def lasso(folder: Path) -> list[dict[str, object]]:
    rows = []
    for family in FAMILIES:
        arguments, load = simulate(MARKERS, family, folder)
        code = f't <- system.time(f <- cv.glmnet(x, y, family = "{family}", nfolds = 5))[3]; cat(t, min(f$cvm))'
        theirs = in_r("glmnet", load + code, folder)
        ours, run = timed(**arguments)
        remark = f"CV deviance {run.table('tuning')['deviance'].min():.3f}" + (f", R {theirs[1]:.3f}" if theirs else "")
        rows.append(row(f"cross-validated lasso, {family}", ours, theirs and theirs[0], remark))
    return rows


def _bayesglm(markers: int, family: str, load: str, iterations: int, folder: Path) -> list[float] | None:
    scales = f"c(rep({SCALES['scale_main']}, {markers}), rep({SCALES['scale_interaction']}, ncol(x) - {markers}))"
    call = (
        f"bayesglm.fit(cbind(1, x), y, family = {family}(), prior.scale = {scales}, scaled = FALSE, "
        f"control = list(maxit = {iterations}))"
    )
    return in_r("arm", f"{load}t <- system.time(f <- {call})[3]; cat(t, f$iter, f$coefficients)", folder)


def em(folder: Path) -> list[dict[str, object]]:
    """R would take up to an hour at full size, so its time there is scaled from the smaller job by the cost of a QR."""

    def cost(markers: int) -> float:
        columns = markers * (markers + 1) / 2
        return columns**2 * (SAMPLES + 2 * columns / 3)

    rows = []
    for family in FAMILIES:
        arguments, load = simulate(FEW_MARKERS, family, folder)
        theirs = _bayesglm(FEW_MARKERS, family, load, 100, folder)
        ours, run = timed(**arguments, **SCALES, fit="student-t")
        remark = f"{run.table('model')['iterations'][0]:.0f} iterations"
        if theirs:
            gap = np.abs(run.table("coefficients")["estimate"] - theirs[2:]).max()
            remark += f", R {theirs[1]:.0f}; coefficients within {gap:.0e}"
        rows.append(row(f"EM-IWLS, {FEW_MARKERS} markers, {family}", ours, theirs and theirs[0], remark))
        ours, run = timed(1, **simulate(MARKERS, family, folder)[0], **SCALES, fit="student-t")
        remark = f"{run.table('model')['iterations'][0]:.0f} iterations; R's time is scaled"
        scaled = theirs and theirs[0] * cost(MARKERS) / cost(FEW_MARKERS)
        rows.append(row(f"EM-IWLS, {MARKERS} markers, {family}", ours, scaled, remark))
    return rows


def others(folder: Path) -> list[dict[str, object]]:
    rows = []
    for family in FAMILIES:
        arguments = simulate(MARKERS, family, folder)[0]
        for fit in ("stepwise", "laplace", "spike-slab"):
            timed(1, **arguments | {"max_pairs": 3}, fit=fit)
            seconds, run = timed(1, **arguments, fit=fit)
            rows.append(row(f"{fit}, {family}", seconds, None, f"{len(run)} edges; 5 pairs were planted"))
    return rows


def main() -> None:
    parts = {part.__name__: part for part in (stepwise, lasso, em, others)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            started = time.perf_counter()
            rows = parts[name](Path(folder))
            show(f"{name}, measured in {time.perf_counter() - started:.0f} s", rows)


if __name__ == "__main__":
    main()
