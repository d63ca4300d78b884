"""The commands that compare two measures of one screen."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from edgewise import Run, Workspace
from edgewise.plugin import EdgewiseError, Parameters, counted
from edgewise_delta.common import group_means, refuse_unknown


class _Limits(Parameters):
    sds: float = Field(gt=0)
    fold: float = Field(default=10, ge=1)
    min_degree: int = Field(default=0, ge=0)
    max_pvalue: float | None = Field(default=None, gt=0, le=1)


def screen_run(workspace: Workspace, run: Any) -> Run:
    """A run as it is; a file or a table scored with an edge for each row."""
    if workspace.is_run(run) or (isinstance(run, str) and workspace.path and not Path(run).expanduser().exists()):
        return workspace.run(run)
    return workspace.score("delta-fitness", fitness=run, repeats="apart")


def compared_rows(run: Run, first: str, second: str, *more: str) -> tuple[pa.Table, list[str]]:
    """Every pair of a run, kept or not, that has both measures, with any of the columns `more`; and notes."""
    # Only the kept pairs have q-values.
    numeric = [one.name for one in run.schema if pa.types.is_floating(one.type) and one.name not in ("qvalue", "df")]
    refuse_unknown((first, second), numeric, f"measure in the run {run.name}")
    if first == second:
        raise EdgewiseError(f"--first and --second are both {first}. Choose two measures.")
    names = [name for name in dict.fromkeys((first, second, *more)) if name in run.columns]
    whole = run.unfiltered
    rows = whole.edges(names) if whole.complete else pa.concat_tables(part.select(names) for part in run.all_pairs())
    defined = np.isfinite(rows[first]) & np.isfinite(rows[second])
    if np.count_nonzero(defined) < 2:
        raise EdgewiseError(f"The run {run.name} has fewer than two pairs with both {first} and {second}.")
    missing = int(np.sum(~defined))
    notes = [f"Left out {counted(missing, 'pair')} without both measures."] if missing else []
    return rows.filter(defined), notes


def classify(first: np.ndarray, second: np.ndarray, sds: float) -> np.ndarray:
    """0 to 4 for a pair that is called by neither measure, both alike, both oppositely, the first, or the second."""
    one, other = (np.abs(scores) > sds * scores.std(ddof=1) for scores in (first, second))
    return np.select([one & other & ((first > 0) == (second > 0)), one & other, one, other], [1, 2, 3, 4], 0)


def disagreement(
    workspace: Workspace, run: Any, *, first: str = "additive", second: str = "multiplicative", sds: float = 1.0
) -> pd.DataFrame:
    """Count the pairs that two measures call alike, oppositely, or one without the other.

    Parameters
    ----------
    run
        A run, or a file for delta-fitness. All its pairs count, kept or not.
    first
        The column of one measure.
    second
        The column of the other.
    sds
        A measure calls a pair whose score is more than this many of its own standard deviations from 0.

    Returns
    -------
    DataFrame
        One row: the two standard deviations, the count of each class, and the share of called pairs in dispute.

    Examples
    --------
    >>> import pandas as pd, edgewise as ew
    >>> screen = pd.DataFrame({"a": "q", "b": list("xyz"), "fitness_a": 0.5, "fitness_b": [0.5, 1.0, 1.0]})
    >>> ew.disagreement(screen.assign(fitness_ab=[0.25, 0.5, 0.5])).additive_only.tolist()
    [1]
    """
    _Limits.checked(sds=sds)
    rows, notes = compared_rows(screen_run(workspace, run), first, second)
    scores = np.asarray(rows[first]), np.asarray(rows[second])
    neither, both, opposite, *only = np.bincount(classify(*scores, sds), minlength=5).tolist()
    result = {"pairs": len(rows), f"sd_{first}": scores[0].std(ddof=1), f"sd_{second}": scores[1].std(ddof=1)}
    result |= {"both": both, "opposite": opposite, f"{first}_only": only[0], f"{second}_only": only[1]}
    called = len(rows) - neither
    frame = pd.DataFrame([result | {"neither": neither, "disagreement": 1 - both / called if called else np.nan}])
    frame.attrs["notes"] = notes
    return frame


def degree_table(run: Run, first: str, second: str, sds: float = 2.0, max_pvalue: float | None = None) -> pd.DataFrame:
    """For every gene of a fitness run: its degree by either measure and by both, and its single mutant's fitness."""
    if "fitness_a" not in run.columns:
        raise EdgewiseError(
            f"The run {run.name} has no single mutants' fitness. Give a run of delta-fitness (of CRISPR counts, "
            "one made with --doublings)."
        )
    if max_pvalue is not None and "file_pvalue" not in run.columns:
        raise EdgewiseError(f"--max-pvalue needs the file's own p-values, and the run {run.name} has none.")
    further = ("source", "target", "fitness_a", "fitness_b", "kind", *(["file_pvalue"] if max_pvalue else []))
    rows, notes = compared_rows(run, first, second, *further)
    if "kind" in rows.column_names:
        digenic = np.asarray(pc.equal(rows["kind"], "digenic"))
        notes.append(f"Left out {counted(int(np.sum(~digenic)), 'trigenic row')}.")
        rows = rows.filter(digenic)
        if len(rows) < 2:
            given = any(dataset.role == "singles" for dataset in run.unfiltered.record.datasets)
            cure = (
                "Check that the screen has digenic rows, and that its --singles file lists their strains."
                if given
                else "If their single mutants' fitness is missing, run `score delta-fitness` with --singles first."
            )
            raise EdgewiseError(f"The run {run.name} has fewer than two digenic pairs with a score. {cure}")
    thresholds = {name: sds * np.asarray(rows[name]).std(ddof=1) for name in (first, second)}
    ends = np.concatenate([rows["source"], rows["target"]])
    fitness, _, sizes = group_means(ends, np.concatenate([rows["fitness_a"], rows["fitness_b"]]), len(run.nodes))
    if max_pvalue is not None:
        rows = rows.filter(np.asarray(rows["file_pvalue"]) < max_pvalue)
    one, other = (_partners(rows, name, thresholds[name]) for name in (first, second))
    called = {f"degree_{first}": one, f"degree_{second}": other, "shared": np.intersect1d(one, other, True)}
    columns = {
        name: np.bincount(np.ravel(divmod(pairs, 1 << 32)), minlength=len(run.nodes)) for name, pairs in called.items()
    }
    frame = pd.DataFrame({"gene": run.nodes, **columns, "single_fitness": fitness})[sizes > 0].reset_index(drop=True)
    frame["sickness_rank"] = frame["single_fitness"].rank(method="min").astype(int)
    limits = " or ".join(f"|{name}| > {threshold:.4g}" for name, threshold in thresholds.items())
    frame.attrs["notes"] = [*notes, f"A partner has {limits}. Sickness is ranked among {counted(len(frame), 'gene')}."]
    return frame


def _partners(rows: pa.Table, measure: str, threshold: float) -> np.ndarray:
    """The unordered pairs, as lower node * 2**32 + higher, whose two orientations' strongest scores pass on average."""
    source, target = (np.asarray(rows[end], np.int64) for end in ("source", "target"))
    oriented = (np.minimum(source, target) << 32 | np.maximum(source, target)) << 1 | (source > target)
    extremes = pd.Series(np.asarray(rows[measure])).groupby(oriented).agg(["min", "max"])
    strongest = extremes["max"].where(extremes["max"] >= -extremes["min"], extremes["min"])
    means = strongest.groupby(strongest.index.to_numpy() >> 1).mean()
    return means.index.to_numpy()[means.abs() > threshold]


def hubs(
    workspace: Workspace,
    run: Any,
    *,
    first: str = "additive",
    second: str = "multiplicative",
    sds: float = 2.0,
    fold: float = 10.0,
    min_degree: int = 30,
    max_pvalue: float | None = None,
) -> pd.DataFrame:
    """List the genes that are hubs by one measure and not by the other, each with its single mutant's fitness.

    Parameters
    ----------
    run
        A run of delta-fitness, or a file for it. All its pairs count, kept or not.
    first
        One measure.
    second
        The other.
    sds
        A partner's score is more than this many standard deviations from 0.
    fold
        A hub has more than this many times the partners by one measure that it has by the other.
    min_degree
        A hub has more partners than this.
    max_pvalue
        Count only the rows whose p-value in the file is below this.

    Returns
    -------
    DataFrame
        A row for each hub: its degree by either measure and by both, its fitness, and its rank among the sickest.

    Examples
    --------
    >>> import pandas as pd, edgewise as ew
    >>> rows = [(f"q{a}", f"r{b}", 1 if a else 0.3, 0.6) for a in range(9) for b in range(40)]
    >>> screen = pd.DataFrame(rows, columns=["a", "b", "fitness_a", "fitness_b"])
    >>> ew.hubs(screen.eval("fitness_ab = fitness_a * fitness_b")).gene.tolist()
    ['q0']
    """
    _Limits.checked(sds=sds, fold=fold, min_degree=min_degree, max_pvalue=max_pvalue)
    genes = degree_table(screen_run(workspace, run), first, second, sds, max_pvalue)
    one, other = genes[f"degree_{first}"], genes[f"degree_{second}"]
    most = np.maximum(one, other)
    genes.insert(1, "hub_of", np.where(one > other, first, second))
    listed = most[(most > min_degree) & (most > fold * np.minimum(one, other))]
    frame = genes.loc[(-listed).sort_values(kind="stable").index].reset_index(drop=True)
    found = (
        "Low fitness alone makes hubs of the additive score, so read each beside its single_fitness."
        if len(frame)
        else f"No gene has more than {min_degree} partners by one measure and {fold:g} times fewer by the other."
    )
    frame.attrs["notes"] = [*genes.attrs["notes"], found]
    return frame
