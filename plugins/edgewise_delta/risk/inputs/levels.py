"""From a column's cells to a factor's levels, with the reference first."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from edgewise.plugin import EdgewiseError, Table, some, unknown
from edgewise_delta.common import finite_numbers
from edgewise_delta.risk.options import MOST_LEVELS, DeltaParameters

# Fewer than in a column of numbers: among words, "-" and "none" are levels.
_MISSING = {"na", "n/a", "#n/a", "nan", "<na>", "."}
_BASELINE = re.compile(
    r"(?i)-|n|false|absent|ctrl|controls?|placebo|sham|vehicle|neg(ative)?|wt|wild[-_ ]?type|ref(erence)?|baseline"
    r"|none|never.*|un(exposed|treated|affected|vaccinated|infected|mutated)|non-?(smok|drink|us|carri)ers?"
    r"|(no|not|non|without)([-_ ].*)?"
)
_LOWEST = re.compile(r"(?i)(lowest|low|normal)([-_ ].*)?|((stage|grade|class|type)[-_ ]?)?I")
_NEGATION = re.compile(r"(?i)^(un|non|not|no)[-_ ]?")
_NUMBERED = re.compile(r"(?i)(under|over|below|above|less than|more than)?[\s<>=≤≥(\[]*-?(\d|inf\b)")
_BELOW = ("<", "≤", "under", "below", "less than", "(-inf", "[-inf")
_QUANTILES = {"median": 2, "tertiles": 3, "quartiles": 4, "quintiles": 5}
_CURES = {
    "factors": "Choose the exposures with --factors, leaving out ids and follow-up times; cut a continuous column, as "
    "in --cut age=40 or --cut age=median",
    "strata": "Give a continuous column as --covariate, the sets of a matched case-control study as --matched, and "
    "families or the sets of a matched cohort as --cluster",
    "covariate": "Merge its rarer levels, or give many small groups as --cluster",
}


@dataclass(frozen=True)
class Factor:
    name: str
    levels: tuple[str, ...]
    guessed: bool = False
    """Whether only the wording of its levels chose the reference."""


def _numbered(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct = np.unique(values[~np.isnan(values)])
    return np.where(np.isnan(values), -1, np.searchsorted(distinct, values)), distinct


def labelled(table: Table, column: str) -> tuple[np.ndarray, list[str]]:
    """A column as positions (-1 for missing) in its distinct values, lowest first."""
    if table.is_numeric(column):
        values = table.numbers(column)
        if (binary := (values == 1)).any() and (zero := (values == 0)).any() and (binary | zero).all():
            return binary.view(np.int8), ["0", "1"]
        codes, distinct = _numbered(finite_numbers(table, column))
        return codes, [f"{value:.15g}" for value in distinct]
    codes, labels = table.codes(column, blank=True)
    present = sorted((label for label in labels if label.casefold() not in _MISSING), key=rank)
    if (order := table.levels(column)) is not None:
        present.sort(key=order.index)
    position = {label: index for index, label in enumerate(present)}
    return np.array([*(position.get(label, -1) for label in labels), -1])[codes], present


def rank(label: str) -> tuple[bool, bool, float, bool, str]:
    number = re.search(r"(?<![\w.])-?\d+(\.\d+)?|\d+(\.\d+)?", label)
    below, value = label.lower().startswith(_BELOW), float(number[0]) if number else 0.0
    return not _BASELINE.fullmatch(label), not below, value, label.startswith(">"), label.lower()


def evident_reference(labels: Sequence[str]) -> int | None:
    """Which of the labels, in the order of `rank`, is plainly the unexposed or lowest. The alphabet is no evidence."""
    folded = [label.casefold() for label in labels]
    negations = [(rest := _NEGATION.sub("", label)) != label and rest in folded for label in folded]
    for marks in (negations, map(_BASELINE.fullmatch, labels), map(_LOWEST.fullmatch, labels)):
        if marked := [index for index, mark in enumerate(marks) if mark]:
            return marked[0] if len(marked) == 1 else None
    one_series = len({re.sub(r"[\d.]+\+?", "", label, count=1) for label in folded}) == 1  # such as Q1 to Q4
    return 0 if one_series or all(map(_NUMBERED.match, labels)) else None


def settings(words: list[str] | None, option: str, names: Collection[str]) -> dict[str, str]:
    """NAME=VALUE options, repeated or with commas between them."""
    found = {}
    for word in words or ():
        whole = word.partition("=")[0] in names and not any(f",{name}=" in word for name in names)
        for part in [word] if whole else re.split(r",(?=[^,=]+=)", word):
            name, sign, value = (piece.strip() for piece in part.partition("="))
            if not sign or not value:
                raise EdgewiseError(f"{option} {word!r}: write it as NAME=VALUE.")
            alike = [name] if name in names else [one for one in names if one.casefold() == name.casefold()]
            if len(alike) != 1:
                raise unknown(f"factor for {option} named", name, names)
            found[alike[0]] = value
    return found


def find_level(wanted: str, labels: Sequence[str]) -> int | None:
    """Where a value that the user typed stands among the labels. 1.0 is 1, and so is True."""
    spellings = [wanted.casefold(), {"true": "1", "false": "0"}.get(wanted.casefold()), re.sub(r"\.0*$", "", wanted)]
    folded = [label.casefold() for label in labels]
    return next((folded.index(one) for one in spellings if one in folded), None)


def check_levels(table: Table, column: str, labels: Sequence[str]) -> None:
    """Refuse the slips that would pass for a level of their own."""
    numbers = [label for label in labels if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", label)]
    words = [label for label in labels if not re.match(r"[-<>≤≥0-9]", label) and not _BASELINE.fullmatch(label)]
    if words and len(numbers) > 1:
        raise EdgewiseError(
            f"{table.origin}: the levels of {column!r} are numbers, except for {words[0][:60]!r}. Correct it, or "
            "leave the cell empty if the value is missing."
        )
    seen: dict[str, str] = {}
    for label in labels:
        if (other := seen.setdefault(label.casefold(), label)) != label:
            raise EdgewiseError(
                f"{table.origin}, column {column!r}: {other!r} and {label!r} differ only in letter case. Use one "
                "spelling for a level, or plainly different ones for two."
            )


class Coder:
    """Codes the columns of one table under the user's --cut and --reference."""

    def __init__(self, table: Table, parameters: DeltaParameters, factors: Collection[str]) -> None:
        self.table, self.most = table, parameters.max_levels
        names = [*factors, *table.facts["strata"], *table.facts["covariates"]]
        self.cuts = settings(parameters.cut, "--cut", names)
        self.references = settings(parameters.reference, "--reference", names)

    def factor(self, name: str, labels: Sequence[str], settled: bool) -> Factor:
        """With the reference first. If `settled`, the first label will do."""
        if name in self.references:
            first, settled = find_level(self.references[name], labels), True
            if first is None:
                raise unknown(f"level of {name} named", self.references[name], labels)
        elif (first := 0 if settled or len(labels) < 2 else evident_reference(labels)) is None:
            raise EdgewiseError(
                f"{self.table.origin}: which level of {name!r} is the unexposed one: {some(labels, 10)}? The sign of "
                f"delta depends on it. Say so with --reference {shlex.quote(f'{name}={labels[0]}')} or the like."
            )
        guessed = not settled and not all(map(_NUMBERED.match, labels))
        return Factor(name, (*labels[first : first + 1], *labels[:first], *labels[first + 1 :]), guessed)

    def code(self, columns: Sequence[str], role: str) -> list[tuple[Factor, np.ndarray]]:
        """Each column's factor, and each row's level (-1 for missing). `role` is the option that names them."""
        table = self.table
        coded = {column: self._cut(column) if column in self.cuts else labelled(table, column) for column in columns}
        # A column that tells all subjects apart is an id, however few they are.
        most = min(self.most, max(len(table) - 1, 2)) if "outcome" in table.facts else self.most
        counts = {column: len(labels) for column, (_, labels) in coded.items() if column not in self.cuts}
        if many := {column: count for column, count in counts.items() if count > most}:
            named = some((f"{column} ({count:,} values)" for column, count in many.items()), 20)
            more = f"; or raise --max-levels from {self.most}" if self.most < min(many.values()) <= MOST_LEVELS else ""
            raise EdgewiseError(f"{table.origin}: too many values to be levels in {named}. {_CURES[role]}{more}.")
        return [self._reordered(column, *coded[column], role) for column in columns]

    def _reordered(self, column: str, codes: np.ndarray, labels: list[str], role: str) -> tuple[Factor, np.ndarray]:
        ordered = self.table.is_numeric(column) or column in self.cuts or self.table.levels(column) is not None
        if not ordered:
            check_levels(self.table, column, labels)
        factor = self.factor(column, labels, settled=ordered or role != "factors")
        if factor.levels != tuple(labels):
            codes = np.array([*map(factor.levels.index, labels), -1])[codes]
        return factor, codes.astype(np.int8, copy=False)

    def _cut(self, column: str) -> tuple[np.ndarray, list[str]]:
        values, rule = finite_numbers(self.table, column), self.cuts[column]
        if rule in _QUANTILES and "outcome" in self.table.facts and not np.isnan(values).all():
            points = np.nanquantile(values, np.arange(1, _QUANTILES[rule]) / _QUANTILES[rule])
            # A quantile that is also the minimum would leave nobody below it, so the cut moves to the next value.
            above = values[values > np.nanmin(values)]
            points = np.maximum(points, above.min()) if len(above) else points
        elif re.fullmatch(r"(\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?\s*(,|$)){1,99}", rule):
            points = np.array([float(point) for point in rule.rstrip(",").split(",")])
        else:
            raise EdgewiseError(
                f"--cut {column}={rule}: give numbers with commas between them or, for a column of subjects' values, "
                f"one of {some(_QUANTILES)}."
            )
        points = np.unique(points)
        ends = [f"{point:.15g}" for point in points]
        labels = [f"<{ends[0]}", *(f"{low} to <{high}" for low, high in pairwise(ends)), f">={ends[-1]}"]
        codes, used = _numbered(np.where(np.isnan(values), np.nan, np.digitize(values, points)))
        return codes, [labels[int(index)] for index in used]
