"""What every scorer must satisfy, whatever it computes."""

import pickle
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from edgewise.contract.context import Context, Prepared
from edgewise.contract.parameters import Selection
from edgewise.contract.registry import as_scorer
from edgewise.contract.scorer import Scorer
from edgewise.errors import EdgewiseError, PluginError, unknown
from edgewise.plugin.testing.altered import degenerate, samples_in, variables_in
from edgewise.plugin.testing.trial import Trial, pair_at

Faults = Iterator[tuple[str, str | None]]
"""What a check yields: each circumstance, and what was wrong in it, if anything."""

_MOST_BLOCKS = 200
_FDR = 0.2


class ScorerFault(AssertionError):
    """The message has a line for each fault, which starts with the name of the check."""


def check_scorer(
    scorer: str | Scorer[Any] | type[Scorer[Any]],
    /,
    *,
    rtol: float = 1e-6,
    atol: float = 1e-9,
    skip: Collection[str] = (),
    **arguments: Any,
) -> None:
    """Raise `ScorerFault` unless the scorer passes every check on these inputs.

    Parameters
    ----------
    scorer
        A scorer, or the name of an installed one.
    rtol, atol
        How far rounding may move a number when blocks or rows are rearranged. Threads must change nothing at all.
    skip
        The names of the checks (see `CHECKS`) that the method cannot meet by its nature.
    **arguments
        Small inputs, and parameters, as for `edgewise.score`.
    """
    for name in skip:
        if name not in CHECKS:
            raise unknown("check named", name, CHECKS)
    trial = Trial(as_scorer(scorer), arguments, rtol, atol)
    faults: list[str] = []
    if not trial.baseline["score"].notna().any():
        raise ScorerFault(f"The scorer {trial.scorer.name} gives no score on these inputs, so nothing can be checked.")
    for name in [name for name in CHECKS if name not in skip]:
        try:
            faults.extend(f"{name}: {when}, {fault}" for when, fault in CHECKS[name](trial) if fault)
        except Exception as error:
            faults.append(f"{name}: it raises {error!r}")
    changed = [role for role, digest in trial.input_digests().items() if digest != trial.digests[role]]
    if faults := faults + [f"inputs: it changed {role} in place" for role in changed]:
        raise ScorerFault("\n- ".join([f"The scorer {trial.scorer.name} fails:", *faults]))


def _declaration(trial: Trial) -> Faults:
    if trial.scorer.command is None:  # A command names its own options.
        trial.scorer.check_declaration(trial.scorer.name)
    copied = replace(trial.plan, state=pickle.loads(pickle.dumps(trial.plan.state)))
    yield "with its state pickled, as for a cluster", trial.difference(trial.scan(copied))


def _block_size(trial: Trial) -> Faults:
    count = len(trial.plan.pairs.sources)
    for rows in dict.fromkeys([count // _MOST_BLOCKS + 1, count // _MOST_BLOCKS + 7, count]):
        yield f"in blocks of {rows} rows", trial.difference(trial.scan(replace(trial.plan, block_rows=rows)))


def _threads(trial: Trial) -> Faults:
    rows = len(trial.plan.pairs.sources) // 16 + 1
    shared = trial.scan(replace(trial.planned(threads=4), block_rows=rows), threads=4)
    alone = trial.scan(replace(trial.plan, block_rows=rows))
    yield "run again on 4 threads", trial.difference(shared, alone, exact=True)


def _row_order(trial: Trial) -> Faults:
    shuffled = trial.reordered(variables_in, np.random.default_rng(1).permutation)
    yield "with variables, nodes and table rows shuffled", trial.difference(shuffled)


def _sample_order(trial: Trial) -> Faults:
    shuffled = trial.reordered(samples_in, np.random.default_rng(2).permutation)
    yield "with each matrix's samples shuffled", trial.difference(shuffled)


def _symmetry(trial: Trial) -> Faults:
    if not trial.plan.edges.directed:
        frame = trial.baseline
        if trial.plan.pairs.layout != "listed" and (twice := frame.duplicated(trial.identity(frame))).any():
            yield "though undirected", f"it scores {pair_at(frame, int(twice.argmax()))} twice; use Triangle"
        swapped = trial.reordered(variables_in, lambda count: np.arange(count)[::-1])
        yield "it is undirected, but with the nodes in reverse order", trial.difference(swapped)


def _range(trial: Trial, frame: pd.DataFrame | None = None, when: str = "on these inputs") -> Faults:
    frame = trial.baseline if frame is None else frame
    for name, (low, high) in {"score": trial.plan.edges.bounds, "pvalue": (0, 1), "qvalue": (0, 1)}.items():
        if name in frame.columns and (values := frame[name].to_numpy()).dtype.kind == "f":
            lowest, highest = -np.inf if low is None else low, np.inf if high is None else high
            for row in np.flatnonzero((values < lowest - trial.atol) | (values > highest + trial.atol))[:1].tolist():
                yield when, f"{name} of {pair_at(frame, row)} is {values[row]}, outside its bounds ({low}, {high})"
    unexplained = frame["score"].isna() & (frame["note"].isna() if "note" in frame.columns else True)
    if unexplained.any():
        yield when, f"{pair_at(frame, int(unexplained.argmax()))} has no score and no Note that says why"


def _selection(trial: Trial) -> Faults:
    """A test may skip the tails beyond `log_p_cutoff`, and `best` some pairs, but that must not change what passes."""
    if trial.plan.edges.correction:
        expected = trial.baseline[trial.baseline["qvalue"] <= _FDR].reset_index(drop=True)
        yield f"with fdr={_FDR}", trial.difference(trial.scan(trial.plan, selection=Selection(fdr=_FDR)), expected)
    if Prepared(trial.scorer, trial.plan).best(1, Context(1)) is not None:
        found, expected = (trial.scan(trial.plan, selection=Selection(top=1), whole=whole) for whole in (False, True))
        yield "with top=1, found by `best`", trial.difference(found, expected)


def _degenerate_input(trial: Trial) -> Faults:
    for role, value in trial.call.inputs.items():
        for words, altered in degenerate(value):
            try:
                with warnings.catch_warnings(action="error", category=RuntimeWarning):
                    yield from _range(trial, trial.scan(trial.planned({role: altered})), f"given {role} {words}")
            except Exception as error:
                if isinstance(error, PluginError) or not isinstance(error, EdgewiseError):
                    yield f"given {role} {words}", f"it raises {error!r} where an EdgewiseError or a Note is due"


CHECKS: dict[str, Callable[[Trial], Faults]] = {
    "declaration": _declaration,
    "block size": _block_size,
    "threads": _threads,
    "row order": _row_order,
    "sample order": _sample_order,
    "symmetry": _symmetry,
    "range": _range,
    "selection": _selection,
    "degenerate input": _degenerate_input,
}
