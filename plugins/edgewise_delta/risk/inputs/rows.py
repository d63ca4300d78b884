"""Reading subjects, counts and risks, and what each row contributes: its events, its size and its group.

A table's `facts` say which column has which role, and no other column is read.
"""

import re
from collections import Counter
from typing import Any, Literal

import numpy as np

from edgewise.plugin import Context, EdgewiseError, Table, TableSource, counted, flag, some
from edgewise_delta.common import amounts, distinct_rows, refuse_rows, split_names
from edgewise_delta.risk.inputs.adjustment import Adjusting
from edgewise_delta.risk.inputs.levels import Coder, check_levels, find_level, labelled
from edgewise_delta.risk.options import DeltaParameters
from edgewise_delta.tails import log_tails

Kind = Literal["cohort", "rates", "risks", "case-control", "hazards"]

_PLAIN_OUTCOMES = {"1": "0", "true": "false", "yes": "no", "y": "n", "case": "control"}
_LISTED = ("factor_a", "factor_b", "level_a", "level_b")
_OF_SUBJECTS = ("matched", "weights", "cluster", "survey_strata")
_READ_AS = dict.fromkeys(("outcome", "subject", "matched", "cluster", "survey_strata", "level_a", "level_b"), "auto")
_READ_AS |= {"factor_a": "text", "factor_b": "text"}
_SUBJECT = re.compile(r"(?i)[eip]?id|seqn|(u?subj(ect)?|patient|participant|person|individual|animal)[-_. ]?(id|no)?")
_REPLICATE = re.compile(r"(?i)(rep(licate)?|litter|plate|dish|well|vial|cage|tank|plot|batch|cluster)?[-_. ]?(id|no)?")
_DIGITS = set("0123456789")
_SPELLINGS = {
    "events": ("events", "cases", "ncases"),
    "total": ("total", "subjects", "n", "share"),
    "controls": ("controls", "ncontrols"),
    "non_events": ("non_events",),
    "time": ("person_time", "person_years"),
    "risk": ("risk",),
}


def read_subjects(source: TableSource, parameters: DeltaParameters) -> Table:
    if parameters.outcome is None:
        raise EdgewiseError(f"Name the outcome of {source.origin} with --outcome: one of {some(source.header, 20)}.")
    roles = {"outcome": source.column(parameters.outcome)}
    if parameters.time is not None:
        roles["follow_up" if parameters.cox else "time"] = source.column(parameters.time)
    roles |= {role: source.column(name) for role in _OF_SUBJECTS if (name := getattr(parameters, role)) is not None}
    return _read(source, parameters, roles)


def read_counts(source: TableSource, parameters: DeltaParameters) -> Table:
    roles = {role: at for role, names in _SPELLINGS.items() if (at := source.find(*names)) is not None}
    if parameters.outcome is not None:
        roles["events"] = source.column(parameters.outcome)
    if parameters.time is not None:
        roles["time"] = source.column(parameters.time)
    if "events" not in roles and "risk" in roles:
        return read_risks(source, parameters)
    if "events" not in roles or not {"total", "controls", "non_events", "time"} & set(roles):
        raise EdgewiseError(
            f"{source.origin} needs the columns events and total (or cases and controls, or events and person_time). "
            f"Its columns are: {some(source.header, 20)}. For one row per subject use --cohort, and for risks --risks."
        )
    return _read(source, parameters, roles)


def read_risks(source: TableSource, parameters: DeltaParameters) -> Table:
    risk = source.find("risk") if parameters.outcome is None else source.column(parameters.outcome)
    if risk is None:
        raise EdgewiseError(
            f"{source.origin} has no column 'risk'. Name it with --outcome: one of {some(source.header, 20)}."
        )
    total = source.find(*_SPELLINGS["total"])
    return _read(source, parameters, {"risk": risk} | ({} if total is None else {"total": total}))


def _read(source: TableSource, parameters: DeltaParameters, roles: dict[str, int]) -> Table:
    def named(words: list[str] | None) -> list[int]:
        return [source.column(name) for name in split_names(words, source.header)]

    for option in () if "outcome" in roles else ("cox", *_OF_SUBJECTS):
        if getattr(parameters, option):
            raise EdgewiseError(f"{flag(option)} needs a row for each subject. Give those with --cohort.")
    listed = "outcome" not in roles and source.find("factor_a") is not None
    if listed:
        roles |= {name: source.column(name) for name in _LISTED}
    lists = {"strata": named(parameters.strata), "covariates": named(parameters.covariate)}
    if "outcome" not in roles and not any(lists.values()) and (stratum := source.find("stratum")) is not None:
        lists["strata"] = [stratum]
    taken = [*roles.values(), *lists["strata"], *lists["covariates"]]
    if not listed:
        others = [at for at, name in enumerate(source.header) if name and at not in taken]
        lists["factors"] = named(parameters.factors) or others
        taken += lists["factors"]
    if twice := [name for name, count in Counter(source.header[at] for at in taken).items() if count > 1]:
        raise EdgewiseError(
            f"{source.origin}: {twice[0]!r} names two columns, or a column with two roles. Give each factor, stratum, "
            "covariate and outcome a column of its own."
        )
    unread = {name: at for at, name in enumerate(source.header) if at not in taken}
    if "outcome" in roles and (ids := [at for name, at in unread.items() if _SUBJECT.fullmatch(name)]):
        roles["subject"] = ids[0]
        taken.append(ids[0])
    kinds = {at: _READ_AS.get(role, "number") for role, at in roles.items()}

    def read(kinds: dict[int, Any]) -> Table:
        return source.read({source.header[at]: (at, kinds.get(at, "auto")) for at in taken})

    # Columns that begin with digits are read several times faster as numbers, which most of them are.
    digits = [at for at, cells in enumerate(zip(*source.head[1:], strict=False)) if set(cells) <= _DIGITS]
    try:
        table = read(dict.fromkeys(() if source.named else digits, "number") | kinds)
    except EdgewiseError:
        table = read(kinds)
    table.facts |= {role: source.header[at] for role, at in roles.items()}
    table.facts |= {role: [source.header[at] for at in positions] for role, positions in lists.items()}
    if "subject" in roles and len(table.data[table.facts["subject"]].unique()) == len(table):
        table.data = table.data.drop_columns(table.facts.pop("subject"))
    if "events" in roles and not listed:
        table.facts["unread"] = [name for name in unread if not _REPLICATE.fullmatch(name)]
    return table


class Rows:
    """The rows that can be used: their positions in the table, events, and sizes in subjects or person-time."""

    def __init__(self, table: Table, coder: Coder, parameters: DeltaParameters, context: Context) -> None:
        self.kind = kind = _kind(table, parameters)
        if "outcome" in table.facts:
            events, sizes = _subjects(table, parameters, context)
        else:
            events, sizes = _risks(table, parameters) if kind == "risks" else _counts(table)
        if kind == "rates":
            sizes = amounts(table, table.facts["time"]) / parameters.per
            if "outcome" not in table.facts:  # A subject may die on the day of entry.
                problem = "an event needs some person-time. Correct either."
                refuse_rows(table, table.facts["time"], (sizes == 0) & (events > 0), problem)
        elif kind == "hazards":
            sizes = np.where(np.isnan(amounts(table, table.facts["follow_up"])), np.nan, sizes)
        adjusting = Adjusting(table, coder, parameters, context)
        self.at = np.flatnonzero(~np.isnan(events) & ~np.isnan(sizes) & adjusting.known)
        self.events, self.sizes = events[self.at], sizes[self.at]
        if not self.sizes.any():
            raise EdgewiseError(
                f"{table.origin}: every row lacks its outcome, size, stratum or a covariate. Fill them in."
            )
        if left_out := len(table) - len(self.at):
            also = ", or no weight" if "weights" in table.facts else ""
            context.note(f"Left out {counted(left_out, 'row')} with a missing outcome, size or adjustment{also}.")
        if not (adjusting.design or adjusting.regression or parameters.case_fraction or kind == "risks"):
            self._find_clusters(table, coder, adjusting, context)
        self.group, self.groups, self.adjustment = adjusting.groups(self.at, self.events, self.sizes, kind)

    def _find_clusters(self, table: Table, coder: Coder, adjusting: Adjusting, context: Context) -> None:
        """The rows of one subject are not independent, nor are the subjects of a litter or a plate."""
        if column := table.facts.get("subject"):
            codes, ids = labelled(table, column)
            if coder.most < len(ids) < np.count_nonzero(codes >= 0):
                context.note(f"Rows with the same {column} are taken as one subject's, as with --cluster {column}.")
                adjusting.design["cluster"] = np.where(codes < 0, len(ids) + np.arange(len(codes)), codes)
        elif "unread" in table.facts:
            columns = [codes for _, codes in coder.code(table.facts["factors"], "factors")] + adjusting.strata
            cell = distinct_rows(*(one[self.at] for one in (*columns, *adjusting.levels, *adjusting.numbers)))[0]
            mean = (np.bincount(cell, self.events) / np.bincount(cell, self.sizes).clip(1e-300))[cell]
            variance = self.sizes * mean * (1 if self.kind == "rates" else 1 - mean)
            pearson = np.sum((self.events - self.sizes * mean)[used := variance > 0] ** 2 / variance[used])
            if (df := int(used.sum()) - len(set(cell[used]))) and log_tails(np.array([pearson]), df)[0] < np.log(0.01):
                found = f"Rows with the same levels vary {pearson / df:.1f} times as much as chance allows"
                if unread := some(table.facts["unread"]):
                    context.note(f"{found}. Adjust for {unread}, or remove such columns if the rows are replicates.")
                else:
                    context.note(f"{found}, so each is taken as a cluster.")
                    adjusting.design["cluster"] = np.arange(len(table))


def _kind(table: Table, parameters: DeltaParameters) -> Kind:
    facts = table.facts
    if "risk" in facts and "events" not in facts:
        if parameters.design == "case-control":
            raise EdgewiseError("A case-control study gives no risks. Give its cases and controls with --counts.")
        if facts["strata"] or facts["covariates"] or parameters.time:
            raise EdgewiseError("Strata, covariates and person-time need counts. Give events and totals with --counts.")
        return "risks"
    if parameters.design is None:
        raise EdgewiseError(
            f"Say how the subjects of {table.origin} were sampled: --design cohort if without regard to the outcome, "
            "or --design case-control. Risks, and so delta, cannot be had from a case-control study."
        )
    if parameters.design == "cohort" and "controls" in facts:
        raise EdgewiseError(
            f"{table.origin} counts controls ({facts['controls']!r}), so it looks like --design case-control. If it is "
            "a whole cohort, name that column non_events."
        )
    if "time" in facts:
        if parameters.design == "case-control":
            raise EdgewiseError(f"{table.origin} has person-time, so it is a cohort. Use --design cohort.")
        return "rates"
    if parameters.per != 1:
        raise EdgewiseError("--per applies to risks and to person-time, not to counts of subjects. Leave it out.")
    return "hazards" if "follow_up" in facts else parameters.design


def _subjects(table: Table, parameters: DeltaParameters, context: Context) -> tuple[np.ndarray, np.ndarray]:
    column = table.facts["outcome"]
    codes, labels = labelled(table, column)
    if not 2 <= len(labels) <= parameters.max_levels:
        raise EdgewiseError(
            f"{table.origin}, column {column!r}: the outcome has {counted(len(labels), 'value')}. It must say who had "
            "the event and who did not, as 1 and 0 do."
        )
    check_levels(table, column, labels)
    folded = {label.casefold() for label in labels}
    plain = next((event for event, other in _PLAIN_OUTCOMES.items() if folded == {event, other}), None)
    wanted = plain if parameters.case is None else parameters.case
    event = None if wanted is None else find_level(wanted, labels)
    if event is None:
        raise EdgewiseError(
            f"{table.origin}, column {column!r}: say which of {some(labels, 10)} is the event, with --case. Delta "
            "depends on it. Leave a cell empty where the outcome is unknown."
        )
    others = some((label for label in labels if label != labels[event]), 10)
    context.note(
        f"The event is {column} = {labels[event]} (against {others}), in {np.count_nonzero(codes == event):,} of "
        f"{counted(int(np.sum(codes >= 0)), 'subject')}."
    )
    return np.where(codes < 0, np.nan, codes == event), np.ones(len(codes))


def _counts(table: Table) -> tuple[np.ndarray, np.ndarray]:
    def whole(role: str) -> np.ndarray:
        values = amounts(table, table.facts[role])
        problem = "a count must be a whole number below 1e12. For risks or percentages use --risks."
        refuse_rows(table, table.facts[role], (values % 1 > 0) | (values >= 1e12), problem)
        return values

    events = whole("events")
    if "time" in table.facts:
        return events, events
    if "total" not in table.facts:
        return events, events + whole("controls" if "controls" in table.facts else "non_events")
    sizes = whole("total")
    refuse_rows(table, table.facts["events"], events > sizes, "there are more events than the total. Correct either.")
    return events, sizes


def _risks(table: Table, parameters: DeltaParameters) -> tuple[np.ndarray, np.ndarray]:
    risks = amounts(table, table.facts["risk"]) / parameters.per
    problem = "a risk cannot exceed 1. For percentages add --per 100, and for risks per 100,000 --per 100000."
    refuse_rows(table, table.facts["risk"], risks > 1, problem)
    sizes = amounts(table, table.facts["total"]) if "total" in table.facts else np.ones(len(risks))
    return risks * sizes, sizes
