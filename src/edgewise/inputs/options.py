"""The options that say how to read a file."""

from typing import Any, Literal

from edgewise.plugin.contract import Parameters


class Reading(Parameters):
    variables: Literal["rows", "columns"] | None = None
    """Whether the genes or other variables of a matrix file are its rows or its columns, when nothing else tells."""
    missing_genotype: float | None = None
    """The number that marks a missing genotype, other than the usual -1, -9, 9, 99 and -99."""
    source_column: str | None = None
    """The column of a network file that holds the sources (default: the first)."""
    target_column: str | None = None
    """The column of a network file that holds the targets (default: the second)."""
    score_column: str | None = None
    """The column of a network file that holds the scores."""
    header: bool | None = None
    """Whether a network file starts with column names, when that cannot be told."""
    id_map: Any = None
    """A table of two columns, old id and new id, that renames the nodes of a network."""
    sheet: str | None = None
    """The sheet to read from a workbook (default: the first that is not empty)."""
    keep_dates: bool = False
    """Accept ids such as 1-Mar, which are usually gene names that a spreadsheet turned into dates."""
