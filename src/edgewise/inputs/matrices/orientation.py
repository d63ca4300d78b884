"""Telling whether the variables of each matrix are its rows or its columns."""

import re
from collections.abc import Sequence

from edgewise.data.ids import NODE_WORDS, SAMPLE_WORDS, VARIABLE_WORDS, as_text, is_heading_for, look_like_samples
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.matrices.sheet import OTHER, Sheet, Side

_VARIABLE_ID = re.compile(
    r"ENS[A-Z]*[GTP]\d{6,}([.|].+)?|rs\d+|FBgn\d+|WBGene\d+|AT[1-5]G\d{5}|\w+_at|cg\d{8}|Y[A-P][LR]\d{3}[WC]"
)
_SYMBOL = re.compile(r"[A-Z]{2}[A-Z\d-]{1,8}|[A-Z][a-z]+\d+[a-z]?\d*|C\d+orf\d+")
_EVERYWHERE = frozenset(["ACTB", "GAPDH", "B2M", "TP53", "Actb", "Gapdh", "B2m", "Trp53"])
_PROFILE_WORDS = f"{NODE_WORDS} complex geneset pathway term factor transcriptionfactor kinase mutant condition g"


def orient(sheets: Sequence[Sheet], variables: set[str], samples: set[str], stated: Side | None) -> None:
    """Set `variables` on every sheet, given the ids that other inputs know as variables and as samples.

    The user's word settles the first file. Shared ids come next, and only then the first header cell, which a
    spreadsheet's "transpose" leaves as it was.
    """
    unsettled = [sheet for sheet in sheets if sheet.variables is None]
    if stated and unsettled:
        unsettled[0].variables = stated
    for sheet in unsettled:
        sheet.variables = sheet.variables or _side_holding(sheet, variables)
    while unsettled := [sheet for sheet in sheets if sheet.variables is None]:
        known = samples.union(*(sheet.ids(OTHER[sheet.variables]) for sheet in sheets if sheet.variables))
        for sheet in unsettled:
            if side := _side_holding(sheet, known):
                sheet.variables = OTHER[side]
        if all(sheet.variables is None for sheet in unsettled):
            _settle_one(unsettled, stated)


def _settle_one(sheets: Sequence[Sheet], stated: Side | None) -> None:
    for sheet in sheets:
        others = {name for other in sheets if other is not sheet for name in (*other.rows, *other.columns)}
        shared = _side_holding(sheet, others)
        verdicts = {told_by_names(sheet.corner, sheet.rows, sheet.columns), shared and OTHER[shared]} - {None}
        if len(verdicts) == 1 or stated:
            sheet.variables = verdicts.pop() if len(verdicts) == 1 else stated
            if not sheet.from_file and sheet.variables == "rows":
                sheet.note("its names show that the rows are the genes or other variables")
            return
    origin, rows, columns = sheets[0].origin, some(sheets[0].rows, 3), some(sheets[0].columns, 3)
    raise EdgewiseError(
        f"{origin}: cannot tell whether the genes or other variables are in rows or in columns. Pass "
        f"--variables rows if they are {rows}, or --variables columns if they are {columns}."
    )


def _side_holding(sheet: Sheet, ids: set[str]) -> Side | None:
    """The side on which the ids are found, if clearly on one side only."""
    in_rows, in_columns = len(ids.intersection(sheet.rows)), len(ids.intersection(sheet.columns))
    return "rows" if in_rows > 10 * in_columns else "columns" if in_columns > 10 * in_rows else None


def look_like_variables(ids: Sequence[str]) -> bool:
    usual = 2 * sum(bool(_VARIABLE_ID.fullmatch(name)) for name in ids[:50]) > len(ids[:50])
    return usual or len(_EVERYWHERE.intersection(ids)) > 2


def told_by_names(corner: str, rows: Sequence[str] = (), columns: Sequence[str] = ()) -> Side | None:
    """The side of the variables by well-known kinds of id (ENSG..., GSM...), or else by the first header cell."""
    in_rows = look_like_variables(rows) or look_like_samples(columns)
    if in_rows != (look_like_variables(columns) or look_like_samples(rows)):
        return "rows" if in_rows else "columns"
    if corner.lower() == "sample" and _like_symbols(rows) and not _are_nodes(columns):
        # Xena heads its genes so. Cell lines have such names too, but are then fewer than the genes beside them.
        return "columns" if _like_symbols(columns) and len(rows) < len(columns) else None
    if is_heading_for(corner, SAMPLE_WORDS):
        return "columns"
    return "rows" if is_heading_for(corner, VARIABLE_WORDS) else None


def side_of_nodes(sheet: Sheet, nodes: set[str]) -> Side:
    """The rows, if something shows that they are no samples. `nodes` are those that other inputs name."""
    headed = is_heading_for(sheet.corner, SAMPLE_WORDS) and not is_heading_for(sheet.corner, "condition")
    samples = sheet.plink or look_like_samples(sheet.rows) or (headed and not look_like_variables(sheet.rows))
    named = sheet.variables == "rows" or is_heading_for(sheet.corner, _PROFILE_WORDS) or _are_nodes(sheet.rows)
    is_a_network = len(sheet.rows) == len(sheet.columns) and set(sheet.rows) == set(sheet.columns)
    # An array has no ids to give away. A frame with an unnamed index was laid out by its caller for this argument.
    laid_out = not (sheet.from_file or sheet.corner) and not numbered_like_samples(sheet)
    shown = named or is_a_network or laid_out or look_like_samples(sheet.columns)
    if not samples and (shown or _side_holding(sheet, nodes) == "rows"):
        return "rows"
    problem = "the rows look like samples" if samples else "nothing shows whether the rows are samples"
    raise EdgewiseError(
        f"{sheet.origin}: {problem}, and the ids of nodes reach exports, graphs and reports. Pass --variables columns "
        f"to compare {some(sheet.columns, 3)}, or --variables rows to compare {some(sheet.rows, 3)}."
    )


def _are_nodes(ids: Sequence[str]) -> bool:
    """By well-known kinds of id, or by a word before their numbers, as in gene7 and TF12."""
    return look_like_variables(ids) or all(is_heading_for(stem, _PROFILE_WORDS) for stem in _stems(ids))


def _like_symbols(ids: Sequence[str]) -> bool:
    return 3 * len(_stems([name for name in ids[:50] if _SYMBOL.fullmatch(name)])) > max(len(ids[:50]), 6)


def numbered_like_samples(sheet: Sheet) -> bool:
    """Whether the rows run as P001, P002 do, beside columns that are genes or have names of their own."""
    if sheet.rows[:50] == as_text(range(len(sheet.rows[:50]))):
        return False
    rows, columns = (2 * len(_stems(ids)) <= len(ids[:50]) and not _are_nodes(ids) for ids in map(sheet.ids, OTHER))
    return rows and not columns


def _stems(ids: Sequence[str]) -> set[str]:
    return {re.sub(r"\d.*", "", name) for name in ids[:50]}
