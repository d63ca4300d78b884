"""A matrix as it lies in its file or object, before it is known which side holds the variables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from edgewise.contract.reading import Reading
from edgewise.data.arrow import from_numpy
from edgewise.data.binary import private_copy
from edgewise.data.dataset import Provenance
from edgewise.data.ids import check_distinct, check_no_dates, is_heading_for, without_versions
from edgewise.data.matrix import Matrix
from edgewise.data.missing import MissingCodes
from edgewise.data.numbers import not_a_number
from edgewise.data.table import Text, numbered_row
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.matrices import not_data

Side = Literal["rows", "columns"]
OTHER: dict[Side, Side] = {"rows": "columns", "columns": "rows"}
_PIVOT = "If there is a row for each sample of each gene, pivot the table: a column for each sample."


@dataclass
class Sheet(Provenance):
    values: Any
    rows: list[str]
    columns: list[str]
    corner: str = ""
    variables: Side | None = None
    """Which side holds the variables, once that is known."""
    from_file: bool = False
    text: Text | None = None
    """All the cells as text, if some are words."""
    place: Callable[[int], str] = numbered_row
    role: str = ""
    plink: bool = False
    profiles: bool = False
    positions: pa.Table | None = None
    """Where the genes or variants of the rows lie, if the file says."""
    orders: dict[str, list[str]] = field(default_factory=dict)
    """The labels of each categorical column, in their order."""
    owned: bool = False
    """Whether the values are a private copy in their final form, with the variables in rows."""
    header: list[str] = field(default_factory=list)
    """All the columns of a table, whether they were read or not."""
    recorded: dict[str, Any] = field(default_factory=dict)
    """Options that chose samples from it, as a run may record them."""

    def __post_init__(self) -> None:
        if 0 in self.values.shape:
            raise EdgewiseError(f"{self.origin} is empty. Give a matrix with at least one row and one column.")

    def ids(self, side: Side) -> list[str]:
        return self.rows if side == "rows" else self.columns

    def spelt_out(self, items: list[str]) -> list[str]:
        items = not_data.spelt_out(items, f"{self.role}:", self.header)
        return not_data.spelt_out(items, f"{self.role}:row", self.rows)

    def error(self, variable: int, sample: int, problem: str) -> EdgewiseError:
        row, column = (variable, sample) if self.variables == "rows" else (sample, variable)
        place = f"{self.place(row)} ({self.rows[row]}), column {self.columns[column]!r}"
        return EdgewiseError(f"{self.origin}, {place}: {problem}")

    def keep(self, side: Side, kept: Sequence[int]) -> None:
        """Leave only these rows or columns."""
        if len(kept) == len(self.ids(side)):
            return
        if not len(kept):
            raise EdgewiseError(f"{self.origin} has no {side} of measurements. Check that it was saved whole.")
        at: Any = np.asarray(kept) if side == "rows" else (slice(None), np.asarray(kept))
        self.values = (self.values if isinstance(self.values, np.ndarray) else self.values.tocsr())[at]
        self.text = self.text[at] if self.text and self.text.words[self.text.codes[at]].any() else None
        ids = [self.ids(side)[index] for index in kept]
        if side == "columns":
            self.columns = ids
            return
        place = self.place
        self.rows, self.place = ids, lambda row: place(kept[row])
        self.positions = self.positions and self.positions.take(from_numpy(at))
        if "families" in self.facts:
            self.facts["families"] = [self.facts["families"][index] for index in kept]

    def matrix(self, reading: Reading, *, labels: bool, sparse: bool, missing: bool = True) -> Matrix:
        """`missing` applies the rule for codes such as -9, which genotypes have their own version of."""
        side, items = self.variables or "columns", self.spelt_out(reading.listed("columns"))
        self._keep_measurements(side, items)
        variables, samples = self.ids(side), self.ids(OTHER[side])
        variables = without_versions(variables) if reading.strip_versions else variables
        if labels or not reading.repeated_ids:
            cure = "" if labels else "Pass --repeated-ids sum (for counts), mean, highest or first to merge them."
            if not labels and _is_long(variables, samples):
                cure = _PIVOT
            elif side == "rows" and len(self.header) > len(samples) + 1:
                cure = f"If another column holds the ids, name it with --id-column. {cure}".strip()
            check_distinct(variables, "variable", self.origin, cure)
        cure = "Give each sample its own id, merge the repeats, or leave out what is no sample with --columns '^NAME'."
        cure = cure if side == "rows" else _PIVOT if _is_long(samples, variables) else ""
        check_distinct(samples, "sample", self.origin, "" if labels else cure)
        if self.from_file and not reading.keep_dates:
            check_no_dates(variables, self.origin)
        values, annotations = (self.values, self.positions) if side == "rows" else (self.values.T, None)
        if not self.owned:  # A copy, so that the run does not change when the caller later edits their array.
            values = private_copy(values, compact=sparse and not self.text)
        matrix = Matrix(self.origin, values=values, variables=variables, samples=samples, annotations=annotations)
        matrix.notes, matrix.facts = self.notes, self.facts
        missing &= not (self.owned and matrix.is_sparse)
        codes = MissingCodes(self, self.role, reading.listed("missing"), self.plink) if missing else None
        if self.text:
            self._code_labels(matrix, self.text, labels, codes)
        self._check_numbers(matrix, labels, codes)
        matrix.notes += codes.notes() if codes else []
        # Only a table can hold a stray column. An AnnData or a bare array has other places for descriptions.
        tabular = self.from_file or bool(self.header and (self.corner or not self.profiles))
        if tabular and not labels and not matrix.is_sparse:
            self._ask_about_strangers(matrix, items)
        return _merge_repeats(matrix, reading.repeated_ids) if reading.repeated_ids else matrix

    def _keep_measurements(self, side: Side, items: list[str]) -> None:
        """Set aside what stands among the samples under a name such as Length, and among the genes as age does."""
        if side == "columns" and (dropped := [item for item in items if item[0] == "^"]):
            self.keep("rows", not_data.chosen(self.rows, dropped))
        variables, samples = self.ids(side), self.ids(OTHER[side])
        known = [samples[at] for at in not_data.known_descriptions(samples)]
        known += [name for name in samples if self.role == "genotypes" and name.lower() in not_data.OF_VARIANTS]
        known = [name for name in known if name not in items and (not self.profiles or 2 * len(known) < len(samples))]
        others = {name for name in variables if name in not_data.SUMMARIES or name.startswith("REV__")}  # or decoys
        ends, many = variables[:10] + variables[-10:], len(variables) > 20
        if self.role in ("expression", "targets") and many:
            others |= {name for name in ends if is_heading_for(name, not_data.OF_SAMPLES)}
        if self.role == "genotypes" and (many or 2 * sum(name[-1:].isdigit() for name in ends) >= len(ends)):
            others |= {name for name in ends if is_heading_for(name, not_data.OF_INDIVIDUALS)}
        if self.plink and (own := set(" ".join(not_data.OF_PLINK.findall(" ".join(self.header))).split())):
            copied = self.role == "covariates" and own - {"FID", "SID"}  # PLINK copies the trait into its own files.
            others |= own.union(["PHENO", "PHENO1", "PHENOTYPE"] if copied else []).intersection(variables)
        for where, names in ((OTHER[side], known), (side, sorted(others.difference(items)))):
            if names:
                self.note_count("set aside", len(names), where[:-1], f"with no measurements ({some(names, 12)})")
                self.keep(where, [at for at, name in enumerate(self.ids(where)) if name not in names])

    def _code_labels(self, matrix: Matrix, text: Text, allowed: bool, codes: MissingCodes | None) -> None:
        """Number the labels of each variable that is mostly text. Text among numbers is a mistake."""
        text = text if self.variables == "rows" else replace(text, codes=text.codes.T)
        for variable in np.flatnonzero(text.words[text.codes].any(axis=1)).tolist():
            name, own = matrix.variables[variable], text[variable].compact()
            known = own.words | ~np.isnan(own.numbers)
            if codes:
                known &= ~codes.in_text(own, name if allowed else "", numbers=allowed)
            numbers = np.where(known, own.numbers, np.nan)
            if len(words := np.flatnonzero((known & own.words)[own.codes])):
                if not allowed or (2 * len(words) < known[own.codes].sum() and name not in self.orders):
                    problem = not_a_number(own.labels[own.codes[words[0]]])
                    if self.variables == "rows" and np.isnan(matrix.values[:, words[0]]).all():
                        problem += f" To leave out the column, pass --columns '^{matrix.samples[words[0]]}'."
                    raise self.error(variable, words[0], problem)
                present = dict.fromkeys(sorted(own.labels[known]))
                matrix.levels[name] = [label for label in self.orders.get(name, present) if label in present]
                level = {label: at for at, label in enumerate(matrix.levels[name])}
                numbers = np.array([level.get(label, np.nan) for label in own.labels])
            matrix.values[variable] = numbers[own.codes]

    def _check_numbers(self, matrix: Matrix, each_by_itself: bool, codes: MissingCodes | None) -> None:
        """Refuse infinities, and blank the codes. Traits and covariates each have a scale of their own."""
        stored = matrix.values.data if matrix.is_sparse else matrix.values
        if stored.dtype.kind != "f":
            return
        each_by_itself &= not matrix.is_sparse
        parts = stored if each_by_itself else stored.ravel("K")[None]
        low, high = np.fmin.reduce(parts, axis=1, initial=np.nan), np.fmax.reduce(parts, axis=1, initial=np.nan)
        if np.isinf([low, high]).any():
            variable, sample = np.argwhere(np.isinf(matrix.dense()))[0]
            raise self.error(variable, sample, "the value is infinite. Give a number, or NA if it is missing.")
        for at in np.flatnonzero(codes.may_be_between(low, high)) if codes else ():
            name = matrix.variables[at] if each_by_itself else ""
            if codes and name not in matrix.levels and len(found := codes.in_numbers(parts[at], name)):
                parts[at, np.isin(parts[at], found)] = np.nan

    def _ask_about_strangers(self, matrix: Matrix, items: list[str]) -> None:
        if self.variables == "rows" and "*" not in items:
            not_data.check_one_measure(matrix, items, self.profiles)
        unlike, sign = not_data.unlike_the_samples(matrix.values, matrix.samples, self.profiles)
        names = [matrix.samples[at] for at in unlike]
        if names and not any(item[0] != "^" and not_data.matching(item, names) for item in items):
            raise EdgewiseError(
                f"{self.origin}: {names[0]!r} is unlike the other {OTHER[self.variables or 'columns']}: {sign}. Pass "
                f"--columns '{','.join([*items, *('^' + name for name in names)])}' to leave out what is not a sample, "
                f"or --columns '{','.join(['*', *items])}' if all are samples."
            )


def _is_long(ids: list[str], columns: list[str]) -> bool:
    return len(columns) <= 3 and 3 * len(set(ids)) <= len(ids)


def _merge_repeats(matrix: Matrix, how: str) -> Matrix:
    """One row for each id: the sum or mean of its rows, the first, or the one with the highest mean."""
    import pandas as pd

    group = pd.factorize(np.array(matrix.variables, object))[0]
    kept, repeated = np.unique(group, return_index=True)[1], np.flatnonzero(np.bincount(group)[group] > 1)
    if not len(repeated):
        return matrix
    rows = pd.DataFrame(matrix.dense(repeated).astype(np.float64), index=repeated)
    if how == "highest":
        best = rows.mean(axis=1).fillna(-np.inf).groupby(group[repeated]).idxmax()
        kept[best.index] = best
    matrix, groups = matrix.take(kept), rows.groupby(group[repeated])
    if how in ("sum", "mean"):
        merged = groups.sum(min_count=1) if how == "sum" else groups.mean()
        values = matrix.values.astype(np.result_type(matrix.values.dtype, np.float32))
        values = values.tolil() if matrix.is_sparse else values
        values[np.asarray(merged.index)] = merged.to_numpy()
        matrix.values = values.tocsr() if matrix.is_sparse else values
    matrix.note_count(f"merged the {len(repeated):,} rows of", len(groups), "repeated id", f"by --repeated-ids {how}")
    return matrix
