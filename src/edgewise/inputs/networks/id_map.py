"""Renaming ids by a table of old and new."""

from collections.abc import Callable, Sequence
from typing import Any

from edgewise.data.ids import heading
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.networks.string_db import TAXON_PREFIX
from edgewise.inputs.text.source import TableSource

_NEXT_TO_NONE = 0.02


def read_id_map(source: TableSource, parameters: Any) -> Table:
    if len(source.header) < 2:
        raise EdgewiseError(f"{source.origin} has one column, and --id-map needs two: old id and new id.")
    # Any other header is read as one more row: it renames an id that no network has.
    header = source.named or heading(source.header[0]) == "stringproteinid"
    return source.read_text({"old": 0, "new": 1}, header=header)


def rename(ids: Sequence[str], table: Table, note: Callable[[str], None]) -> list[str]:
    """The new ids. One that the map lacks, or leaves blank, stays as it is."""
    wanted, new_of = set(ids), dict[str, str]()
    olds, news = table.text("old", blank=True), table.text("new", blank=True)
    # The reader of STRING takes the taxon off its ids, and a map made for STRING still has it.
    if all(map(TAXON_PREFIX.match, olds[1:] or olds)) and wanted.isdisjoint(olds):
        olds = [old.partition(".")[2] for old in olds]
    for row, (old, new) in enumerate(zip(olds, news, strict=True)):
        if old in wanted and (new or old not in new_of):
            if new_of.get(old, "") not in ("", new):
                raise table.error(row, "new", f"{old} is mapped to both {new_of[old]} and {new}. Keep one of them.")
            new_of[old] = new
    # A command hands the map to each of its networks, and some may have the new ids already.
    if next_to_none(len(new_of.keys() | wanted.intersection(news)), len(wanted), len(set(olds))):
        raise EdgewiseError(
            f"{table.origin} matches {len(new_of):,} of the network's {len(wanted):,} ids. The network has "
            f"{some(dict.fromkeys(ids), 3)}; the map's first column has {some(olds, 3)}. "
            "Give a map whose first column holds the network's ids."
        )
    renamed = [new_of.get(name) or name for name in ids]
    blank = sum(not new for new in new_of.values())
    unmatched = sorted(wanted - new_of.keys())
    note(
        f"{table.name} renamed {len(new_of) - blank:,} of {len(wanted):,} ids; {blank:,} blank and "
        f"{len(unmatched):,} unmatched{f' ({some(unmatched, 3)})' if unmatched else ''} stay as they were; "
        f"{len(wanted) - len(set(renamed)):,} merged with another."
    )
    return renamed


def next_to_none(shared: int, one: int, other: int) -> bool:
    """Whether two sets of ids, of these sizes, share so few that they must be ids of different kinds."""
    return shared <= _NEXT_TO_NONE * min(one, other)
