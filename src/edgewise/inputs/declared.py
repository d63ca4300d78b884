"""The kinds of input that a scorer can declare, and reading a call's arguments into them."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from edgewise.contract.inputs import Input
from edgewise.contract.reading import Reading
from edgewise.data.arrow import from_text
from edgewise.data.dataset import Dataset
from edgewise.data.ids import SAMPLE_WORDS, VARIABLE_WORDS, as_text, encode, heading, is_heading_for, without_versions
from edgewise.data.matrix import Matrix
from edgewise.data.missing import MissingCodes
from edgewise.data.samples import join_on_families
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, some, unknown
from edgewise.inputs.matrices.not_data import matching, may_name_a_sample
from edgewise.inputs.matrices.orientation import orient, side_of_nodes
from edgewise.inputs.matrices.reading import read_sheet
from edgewise.inputs.matrices.sheet import Sheet
from edgewise.inputs.networks.edge_list import read_edge_list
from edgewise.inputs.text.source import TableSource
from edgewise.inputs.text.tabular import open_table

_MOST_IDS_COMPARED = 200_000
_MATRIX_OPTIONS = ("variables", "columns", "id_column", "repeated_ids")
_TABLE_OPTIONS = ("strip_versions", "missing", "sheet")


@dataclass(frozen=True)
class MatrixInput(Input):
    """Variables measured on samples."""

    labels: bool = False
    """Whether a variable may hold text labels, as covariates and groupings do."""
    sparse: bool = False
    """Whether a SciPy sparse matrix stays sparse, and one of only 0 and 1 becomes a sparse array of booleans."""
    profiles: bool = False
    """Whether the rows are the variables, in files and objects alike, if something shows that they are no samples."""
    missing_codes: bool = True
    """Whether codes such as -9 and NONE are read as missing. Clear it if the scorer gives them its own meaning."""
    reading: ClassVar[tuple[str, ...]] = (*_MATRIX_OPTIONS, *_TABLE_OPTIONS, "header", "keep_dates")

    def resolved(self, value: Any, given: Mapping[str, Any]) -> Any:
        """What to read for this argument, which may be None, or name a part of one of the call's others."""
        return value

    def read(self, value: Any, reading: Reading, parameters: Any) -> Dataset | Sheet:
        sheet = read_sheet(value, self.name, reading, labels=self.labels)
        if self.profiles:
            words = sheet.text and sheet.text.words[sheet.text.codes[:, 0]].all()
            distinct = len(set(sheet.rows)) / len(sheet.rows) if sheet.header else 1
            if (words and distinct < 1) or (distinct < 0.5 and len(sheet.header) > len(sheet.columns) + 1):
                raise EdgewiseError(f"{sheet.origin} looks like a list of pairs, not a matrix. Give it as --network.")
            sheet.profiles = True
        elif reading.variables and not sheet.from_file and self.required:
            sheet.variables = reading.variables
        return sheet

    def finish(self, sheet: Sheet, reading: Reading) -> Matrix:
        return sheet.matrix(reading, labels=self.labels, sparse=self.sparse, missing=self.missing_codes)


@dataclass(frozen=True)
class TableInput(Input):
    """Any table. `layout(source, parameters)` looks at the header and reads the columns that the scorer needs."""

    layout: Callable[[TableSource, Any], Table] = lambda source, parameters: source.read_all()
    restated: bool = False
    """Whether the edges restate the table, so that a run that keeps them all need not store it."""
    reading: ClassVar[tuple[str, ...]] = _TABLE_OPTIONS

    def read(self, value: Any, reading: Reading, parameters: Any) -> Dataset:
        source = open_table(value, self.name, reading.sheet)
        plink = "iid" in map(heading, source.header[:2])
        source.missing = MissingCodes(source, self.name, reading.listed("missing"), plink)
        return self.layout(source, parameters)


@dataclass(frozen=True)
class PrerequisiteInput(TableInput):
    """A table, or a run in its place. If neither is given, the scorer `made_by` runs first and its run is used.

    That scorer gets those of the call's inputs and parameters that it declares under the same names.
    """

    required: bool = False
    made_by: str = field(kw_only=True)


@dataclass(frozen=True)
class EdgeListInput(TableInput):
    restated: bool = True
    reading: ClassVar[tuple[str, ...]] = tuple(
        name for name in Reading.model_fields if name not in (*_MATRIX_OPTIONS, "missing_genotype", "dosages")
    )

    def read(self, value: Any, reading: Reading, parameters: Any) -> Dataset:
        return read_edge_list(value, self.name, reading)


@dataclass(frozen=True)
class NetworkInput(Input):
    """A run. A file or an object is imported as one first."""

    many: bool = False
    """Whether it takes several networks."""
    renamed: bool = True
    """Whether --id-map applies to it when it is a stored run."""
    reading: ClassVar[tuple[str, ...]] = EdgeListInput.reading


@dataclass(frozen=True)
class IdsInput(Input):
    """Some ids: a list, text with commas between them, or a file with one in each row."""

    reading: ClassVar[tuple[str, ...]] = ("strip_versions", "sheet")

    def read(self, value: Any, reading: Reading, parameters: Any) -> Dataset:
        origin = self.name
        if isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isfile(value)):  # noqa: PTH113
            source = open_table(Path(value), self.name, reading.sheet)
            header = source.named or is_heading_for(source.header[0], f"{VARIABLE_WORDS} {SAMPLE_WORDS} id source")
            origin, value = source.origin, source.read_text({"id": 0}, header=header).text("id")
        elif hasattr(value, "columns") or len(getattr(value, "schema", ())):
            from edgewise.inputs.text.frames import as_frame

            value = as_frame(value).iloc[:, 0]
        value = value.to_pylist() if isinstance(value, pa.Array | pa.ChunkedArray) else value
        value = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
        if not (ids := list(filter(None, as_text(value)))):
            raise EdgewiseError(f"{origin} names nothing. Give at least one id.")
        return Table(origin=origin, data=pa.table({"id": from_text(dict.fromkeys(ids)).dictionary_encode()}))


def read_inputs(
    declared: Sequence[Input], values: Mapping[str, Any], reading: Reading, parameters: Any, nodes: Iterable[str] = ()
) -> dict[str, Dataset]:
    """Parse the inputs other than networks. `nodes`, the ids in those, help to tell genes from samples."""
    return read_for_the_record(declared, values, reading, parameters, nodes)[0]


def read_for_the_record(
    declared: Sequence[Input], values: Mapping[str, Any], reading: Reading, parameters: Any, nodes: Iterable[str]
) -> tuple[dict[str, Dataset], dict[str, Any]]:
    """`read_inputs`, and the options that choose samples as a run may record them: with numbers in place of ids."""
    parsed: dict[str, Any] = {}
    for one in declared:
        value = values.get(one.name)
        if (value := one.resolved(value, values) if isinstance(one, MatrixInput) else value) is not None:
            parsed[one.name] = value if isinstance(value, Dataset | Sheet) else one.read(value, reading, parameters)
            if reading.strip_versions and isinstance(table := parsed[one.name], Table) and table is not value:
                _strip_versions(table)
    sheets = [sheet for sheet in parsed.values() if isinstance(sheet, Sheet)]
    tables = [table for table in parsed.values() if isinstance(table, Table)]
    nodes = list(nodes) if sheets else []
    texts = [(table, name) for table in tables for name in table.data.column_names if not table.is_numeric(name)]
    labels = (table.labels(name)[:_MOST_IDS_COMPARED] for table, name in texts if name != "chromosome")
    others = cache(lambda: set(nodes).union(*labels))
    for sheet in sheets:
        if sheet.profiles:  # Either option says which side to compare.
            stated = reading.variables or ("rows" if getattr(parameters, "side", None) else None)
            sheet.variables = stated or side_of_nodes(sheet, others())
    if any(sheet.variables is None for sheet in sheets):
        samples = {sample for matrix in parsed.values() if isinstance(matrix, Matrix) for sample in matrix.samples}
        orient(sheets, others(), samples, reading.variables)
    headings = [name for sheet in sheets for name in sheet.header or sheet.columns]
    if reading.id_column and heading(reading.id_column) not in map(heading, headings):
        raise unknown("column for --id-column named", reading.id_column, headings)
    recorded = {name: value for sheet in sheets for name, value in sheet.recorded.items()}
    if columns := [word for item in reading.listed("columns") for word in _recorded(item, sheets, headings)]:
        recorded["columns"] = ",".join(columns)
    for one in declared:
        if isinstance(one, MatrixInput) and isinstance(parsed.get(one.name), Sheet):
            parsed[one.name] = one.finish(parsed[one.name], reading)
    matrices = {name: one for name, one in parsed.items() if isinstance(one, Matrix)}
    join_on_families([matrix for name, matrix in matrices.items() if matrix is not values.get(name)])
    for matrix in matrices.values() if nodes or tables else ():
        if any(name.startswith(("ENS", "NM_", "NP_")) for name in matrix.names(slice(50))):
            _check_versions_agree(matrix, others())
    return parsed, recorded


def _recorded(item: str, sheets: list[Sheet], headings: list[str]) -> list[str]:
    """An item of --columns or, if it may name a sample, the numbers of all that it matches."""
    numbers, private = [], False
    for sheet in sheets:
        [own] = sheet.spelt_out([item])
        by_row = sheet.variables == "rows"
        numbers += [f"{sheet.role}:{at + 1}" for at in matching(own, sheet.header)]
        numbers += [] if by_row else [f"{sheet.role}:row{at + 1}" for at in matching(own, sheet.rows)]
        private |= may_name_a_sample(item, sheet.header if by_row else sheet.rows)
    if not numbers and not any(item.removeprefix("^") in sheet.rows for sheet in sheets):
        raise unknown("column for --columns named", item.removeprefix("^"), headings)
    return [f"^{number}" if item[0] == "^" else number for number in numbers] if private else [item]


def _strip_versions(table: Table) -> None:
    for index, name in enumerate(table.data.column_names):
        if not table.is_numeric(name):
            cells = encode(table.data[name])
            labels = from_text(without_versions(cells.dictionary.to_pylist()))
            stripped = pa.DictionaryArray.from_arrays(cells.indices, labels, ordered=cells.type.ordered)
            table.data = table.data.set_column(index, name, encode(stripped))


def _check_versions_agree(matrix: Matrix, others: set[str]) -> None:
    """Ids from two releases of Ensembl match only where a gene kept its version, which would lose the rest unseen."""
    own = dict(zip(without_versions(matrix.variables), matrix.variables, strict=True))
    strangers = sorted(others.difference(matrix.variables))
    twins = zip(strangers, map(own.get, without_versions(strangers)), strict=True)
    if lost := {name: mine for name, mine in twins if mine and mine not in others}:
        raise EdgewiseError(
            f"{matrix.origin} has {some(lost.values(), 2)} where another input has {some(lost, 2)}: the versions of "
            "the ids differ. Pass --strip-versions, and import any stored network with it too."
        )
