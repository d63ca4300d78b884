"""A run in words."""

from __future__ import annotations

import shlex
import shutil
from typing import TYPE_CHECKING

from edgewise.data.rendering import aligned
from edgewise.errors import counted

if TYPE_CHECKING:
    import pyarrow as pa

    from edgewise.runs.run import Run

_STRONGEST_SHOWN = 10
_COLUMNS_ALWAYS_SHOWN = 3
_WIDTH_WHEN_PIPED = 120


def outcome(run: Run) -> str:
    """How many of how many were kept and by which rule, the tables that the scorer shows, and the notes."""
    record = run.record
    types = " or ".join(record.edges.relationships)
    lines = [f"{run.name}: kept {record.kept:,} of {record.pairs:,} pairs as {types} edges ({record.rule})."]
    for name in record.shown_tables:
        lines += ["", f"{name}:", aligned(table), ""] if len(table := run._contents.table(name)) else []
    if not record.kept:
        loosen = "No pair passed that rule; a looser one, such as --top 5, shows the best there are."
        lines.append(loosen if record.pairs else "There was no pair to test.")
    lines += [f"- {note}" for note in record.notes]
    return "\n".join(lines).replace("\n\n\n", "\n\n").rstrip()


def edges_heading(run: Run) -> str:
    edges = run.record.edges
    if not edges.weighted:
        return "First edges (they have no scores)"
    signs = (
        f"; a positive {edges.sign_column} is {edges.signs[1]}, a negative one {edges.signs[0]}" if edges.signs else ""
    )
    return f"Strongest edges (score: {edges.score}{signs})"


def leading_edges(run: Run) -> pa.Table:
    """The strongest few, without the columns that are empty for them."""
    edges = run.with_ids(run.strongest(_STRONGEST_SHOWN))
    return edges.select([name for name in edges.column_names if edges[name].null_count < len(edges)])


def strongest(run: Run) -> str:
    if not len(run):
        return ""
    edges = leading_edges(run)
    room, shown = shutil.get_terminal_size((_WIDTH_WHEN_PIPED, 0)).columns, _COLUMNS_ALWAYS_SHOWN
    while shown < edges.shape[1] and max(map(len, aligned(edges.select(range(shown + 1))).splitlines())) <= room:
        shown += 1
    lines = [f"{edges_heading(run)}:", aligned(edges.select(range(min(shown, edges.shape[1]))))]
    if shown < edges.shape[1]:
        lines.append(f"and {counted(edges.shape[1] - shown, 'more column')}, which `export` writes")
    return "\n".join(lines)


def details(run: Run) -> str:
    meanings = [f"  {name}: {meaning}" for name, meaning in run.record.edges.columns.items() if meaning]
    parts = [outcome(run), strongest(run), "\n".join(["Columns:", *meanings] if meanings else []), provenance(run)]
    return "\n\n".join(part for part in parts if part)


def provenance(*runs: Run) -> str:
    """The chain of runs behind these, each once, with its parameters, inputs, citation and command."""
    oldest_first = {one.name: one for run in reversed(runs) for one in reversed(run.lineage())}
    return "\n\n".join(map(_step, reversed(oldest_first.values())))


def commands(*runs: Run) -> list[str]:
    """The commands that make these runs again, in an order that works."""
    steps: dict[tuple[str, str], str] = {}

    def visit(run: Run, name: str) -> None:
        if (run.fingerprint, name) not in steps:
            # A command calls its parents by the names that they had then.
            for then, (_, parent) in zip(run.record.parents, run.parents, strict=True):
                visit(parent, then.name)
            steps[run.fingerprint, name] = _command(run, name)

    for run in runs:
        visit(run, run.name)
    return list(steps.values())


def _command(run: Run, name: str) -> str:
    """The name comes before any `--`, and is joined to its flag if it looks like one."""
    words = run.record.command
    named = [] if name == run.record.default_name else [f"--name={name}"] if name[0] == "-" else ["--name", name]
    end = words.index("--") if "--" in words else len(words)
    return shlex.join([*words[:end], *named, *words[end:]])


def _step(run: Run) -> str:
    record = run.record
    parameters = ", ".join(f"{name}={value}" for name, value in record.parameters.items() if value is not None)
    facts = [
        ("fingerprint", record.fingerprint),
        ("made", f"{record.created} by edgewise {record.software['edgewise']}"),
        ("parameters", parameters),
        ("kept", f"{record.kept:,} of {record.pairs:,} ({record.rule})"),
        *((one.role, f"{one.name}, {one.rows:,} x {one.columns:,}, sha256 {one.sha256}") for one in record.datasets),
        *((role, f"the run {parent.name}") for role, parent in run.parents),
        ("tables", ", ".join(record.tables)),
        ("cite", record.citation),
        ("repeat with", _command(run, run.name)),
    ]
    return "\n".join(
        [f"Run {run.name} ({record.scorer} {record.version})", *(f"  {key}: {text}" for key, text in facts if text)]
    )
