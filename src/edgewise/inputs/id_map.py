"""Renaming ids by a table of old and new."""

from collections.abc import Callable, Sequence
from typing import Any

from edgewise.errors import EdgewiseError, some
from edgewise.inputs.source import TableSource
from edgewise.inputs.table import Table


def read_id_map(source: TableSource, parameters: Any) -> Table:
    if len(source.header) < 2:
        raise EdgewiseError(f"{source.origin} has one column, and --id-map needs two: old id and new id.")
    # In a file, a header is read as one more row: it renames an id that no network has.
    return source.read({"old": (0, "text"), "new": (1, "text")}, header=source.named)


def rename(ids: Sequence[str], table: Table, note: Callable[[str], None]) -> list[str]:
    """The new ids. One that the map lacks, or leaves blank, stays as it is."""
    wanted, new_of = set(ids), dict[str, str]()
    for row, (old, new) in enumerate(zip(table.text("old", blank=True), table.text("new", blank=True), strict=True)):
        if old in wanted and (new or old not in new_of):
            if new_of.get(old, "") not in ("", new):
                raise table.error(row, "new", f"{old} is mapped to both {new_of[old]} and {new}. Keep one of them.")
            new_of[old] = new
    renamed = [new_of.get(name) or name for name in ids]
    blank = sum(not new for new in new_of.values())
    unmatched = sorted(wanted - new_of.keys())
    note(
        f"{table.name} renamed {len(new_of) - blank:,} of {len(wanted):,} ids; {blank:,} blank and "
        f"{len(unmatched):,} unmatched{f' ({some(unmatched, 3)})' if unmatched else ''} stay as they were; "
        f"{len(wanted) - len(set(renamed)):,} merged with another."
    )
    return renamed
