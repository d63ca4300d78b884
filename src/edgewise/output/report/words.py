"""Runs in words: the phrases that the parts of a page share, and its methods section."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from edgewise.analysis.membership import grouped_by
from edgewise.errors import counted
from edgewise.runs.run import Run
from edgewise.runs.views import is_imported, origin_of

_BH_PAPER = (
    "Benjamini and Hochberg 1995. Controlling the false discovery rate: a practical and powerful approach to multiple "
    "testing. Journal of the Royal Statistical Society B 57:289-300."
)


def listing(items: Iterable[str]) -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def rule(run: Run) -> str:
    return run.record.rule.replace("<=", "≤").replace(">=", "≥")


def pairs(run: Run, count: int) -> str:
    """Where a pair has several rows, one for each dose or level, those are not called pairs."""
    return counted(count, "comparison" if run.record.edges.keys else "pair")


def called(run: Run) -> str:
    unnamed = run.record.kind == "imported" and run.name == run.record.default_name
    return run.record.datasets[0].name if unnamed else f"the network {run.name}"


def origin(run: Run) -> str:
    source = origin_of(run)
    made = "Imported" if is_imported(run) else f"Scored by {source.record.scorer}"
    return f"{made} from {listing(_inputs(source))}, on {source.record.created[:10]}."


def _inputs(run: Run) -> Iterator[str]:
    for one in run.record.datasets:
        shape = f"{one.rows:,} \N{MULTIPLICATION SIGN} {one.columns:,}"
        size = shape if one.kind == "matrix" else counted(one.rows, "row")
        yield f"{one.name} ({size})" if one.name == one.role else f"{one.name} ({one.role}, {size})"
    for role, parent in run.parents:
        yield called(parent) if role.startswith("run") else f"{called(parent)} ({role})"


def methods(runs: Sequence[Run]) -> tuple[list[str], list[str]]:
    """A paragraph for each step behind these runs, in the order of the work, and the references that they number."""
    steps = {one.fingerprint: one for run in runs for one in reversed(run.lineage())}
    numbers: dict[str, int] = {}

    def cite(reference: str) -> str:
        return f" [{numbers.setdefault(reference, len(numbers) + 1)}]" if reference else ""

    return [" ".join(filter(None, _sentences(run, cite))) for run in steps.values()], list(numbers)


def _sentences(run: Run, cite: Callable[[str], str]) -> list[str]:
    record, edges = run.record, run.record.edges
    if record.kind == "imported":
        named = "" if run.name == record.default_name else f", called {run.name} here,"
        read = f"A network of {counted(len(run), 'edge')}{named} was read from {record.datasets[0].name}."
        return [read, edges.method if edges.weighted else ""]
    if record.kind == "filtered":
        kept = f"{len(run):,} passed the rule ({rule(run)}) and formed the network {run.name}"
        return [f"Of the {counted(record.pairs, 'edge')} of {called(run.parents[0][1])}, {kept}."]
    if record.kind == "renamed":
        mapped = f"{called(run.parents[0][1])} were mapped with {listing(one.name for one in record.datasets)}"
        return [f"The ids of {mapped}, which gave the {counted(len(run), 'edge')} of {run.name}."]
    software = f"the method {record.scorer}{cite(record.citation)} in edgewise {record.software['edgewise']}"
    made = f"made from {listing(_inputs(run))} by {software}."
    # A run that restates its parent's edges may have its parent's words too.
    method = edges.method if all(edges.method != parent.record.edges.method for _, parent in run.parents) else ""
    if grouped_by(run):
        notes = [re.sub(r" \(--[a-z-]+\)", "", note) for note in run.notes]
        return [f"The modules {run.name} were {made}", method, *notes]
    sentences = [f"The network {run.name} was {made}", method or _options(run)]
    if not method and edges.weighted:
        sentences.append(f"The score of a pair was its {edges.score}.")
    if edges.correction:
        how = "An edge's q-value is the mean posterior probability of error among the edges at least as good"
        if edges.correction == "bh":
            how = f"The q-values are those of Benjamini and Hochberg{cite(_BH_PAPER)}, over all the pairs tested"
        sentences.append(f"{how}, with the p-values weighted {edges.weighting}." if edges.weighting else f"{how}.")
    kept = "all were kept" if record.kept == record.pairs else f"{record.kept:,} passed the rule ({rule(run)})"
    return [*sentences, f"Of {pairs(run, record.pairs)}, {kept}."]


def _options(run: Run) -> str:
    """For a scorer that does not describe its method."""
    given = []
    for name, value in run.record.parameters.items():
        if value is not False and value not in (None, [], ()):
            shown = listing(map(str, value)) if isinstance(value, list | tuple) else value
            given.append(f"{name.replace('_', ' ')} {'turned on' if value is True else f'set to {shown}'}")
    return f"It was run with {listing(given)}." if given else ""
