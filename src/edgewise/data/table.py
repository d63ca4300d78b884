"""A parsed table of text and number columns that can say where each row came from."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from edgewise.data.arrow import Column, to_numpy
from edgewise.data.dataset import Dataset, table_digest
from edgewise.data.ids import encode, positions
from edgewise.data.numbers import is_numeric, not_a_number, parse_numbers
from edgewise.errors import EdgewiseError


def numbered_row(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True)
class Text:
    """Cells of text in any shape, as positions in their distinct labels. A blank cell has the label ""."""

    codes: np.ndarray
    labels: np.ndarray
    numbers: np.ndarray
    """The number that each label spells, or NaN."""
    words: np.ndarray
    """Which labels are neither numbers nor marks of a missing value."""

    @classmethod
    def of(cls, cells: Column, decimal_comma: bool = False) -> Self:
        coded = encode(cells)
        labels = [*coded.dictionary.to_pylist(), ""]
        return cls(to_numpy(coded.indices, -1), np.array(labels, object), *parse_numbers(labels, decimal_comma))

    def __getitem__(self, index: Any) -> Self:
        return replace(self, codes=self.codes[index])

    def compact(self) -> "Text":
        """The same cells, without the labels that none of them has."""
        used, codes = np.unique(self.codes, return_inverse=True)
        return Text(codes, self.labels[used], self.numbers[used], self.words[used])


@dataclass(eq=False, kw_only=True)
class Table(Dataset):
    data: pa.Table
    """Text columns are dictionary-encoded with null for blank; number columns are float64 with NaN for missing."""
    place: Callable[[int], str] = numbered_row

    def __len__(self) -> int:
        return self.data.num_rows

    def __contains__(self, column: str) -> bool:
        return column in self.data.column_names

    @property
    def shape(self) -> tuple[int, int]:
        return self.data.shape

    def is_numeric(self, column: str) -> bool:
        return is_numeric(self.data[column].type)

    def codes(self, column: str, *, blank: bool = False) -> tuple[np.ndarray, list[str]]:
        """A column as positions in its distinct labels. A blank cell is an error, or -1 if `blank` allows it."""
        coded = encode(self.data[column])
        codes = to_numpy(coded.indices, -1)
        if coded.null_count and not blank:
            raise self.error(int(np.argmin(codes)), column, "the cell is empty. Fill it in or remove the row.")
        return codes, coded.dictionary.to_pylist()

    def labels(self, column: str) -> list[str]:
        return self.codes(column, blank=True)[1]

    def levels(self, column: str) -> list[str] | None:
        """The labels in the order of their categories, if the column came as a Categorical with an order."""
        return self.labels(column) if getattr(self.data[column].type, "ordered", False) else None

    def shared_codes(self, first: str, second: str) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Two text columns as positions in one list of labels."""
        (one, labels), (other, other_labels) = self.codes(first), self.codes(second)
        if labels == other_labels:
            return one, other, labels
        labels = list(dict.fromkeys([*labels, *other_labels]))
        return one, positions(other_labels, labels).astype(np.int16 if len(labels) < 2**15 else np.int32)[other], labels

    def text(self, column: str, *, blank: bool = False) -> list[str]:
        codes, labels = self.codes(column, blank=blank)
        return np.array([*labels, ""], object)[codes].tolist()

    def numbers(self, column: str) -> np.ndarray:
        """A column as float64, with NaN for missing. Other text is an error that names its place."""
        values, unreadable = parse_numbers(self.data[column])
        if unreadable.any():
            row = int(np.argmax(unreadable))
            raise self.error(row, column, not_a_number(self.data[column][row].as_py()))
        return values

    def error(self, row: int, column: str, problem: str) -> EdgewiseError:
        return EdgewiseError(f"{self.origin}, {self.place(row)}, column {column!r}: {problem}")

    def digest(self) -> str:
        return hashlib.sha256(table_digest(self.data) + json.dumps(self.facts, sort_keys=True).encode()).hexdigest()

    def save(self, folder: Path) -> None:
        pq.write_table(self.data, folder / "table.parquet", write_page_checksum=True)
        (folder / "table.json").write_text(json.dumps(self.facts))

    @classmethod
    def load(cls, folder: Path, origin: str) -> Self:
        data = pq.ParquetFile(folder / "table.parquet", page_checksum_verification=True).read().combine_chunks()
        return cls(origin, data=data, facts=json.loads((folder / "table.json").read_text()))
