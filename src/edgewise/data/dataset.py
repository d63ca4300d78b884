"""What every parsed input has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, Self

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128

from edgewise.data.arrow import in_one_piece, to_floats, to_numpy
from edgewise.data.numbers import too_long_for_a_float
from edgewise.errors import counted


@dataclass(eq=False)
class Provenance:
    """Where an input came from, and what reading it has found out."""

    origin: str
    """The file's path or the argument's name, for messages."""
    facts: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """Plain JSON values, such as which layout the file has."""
    notes: list[str] = field(default_factory=list, kw_only=True)
    """What reading did that the user should know. Notes are stored and shared, so they never name a sample."""

    @property
    def name(self) -> str:
        """The origin without its folders, for notes, which travel with the run."""
        return PurePath(self.origin).name

    def note(self, text: str) -> None:
        self.notes.append(f"{self.name}: {text}.")

    def note_count(self, done: str, number: int | np.integer, noun: str, which: str = "") -> None:
        """A note such as "left out 3 sites with no ALT allele", unless the number is 0."""
        if number:
            self.note(f"{done} {counted(int(number), noun)} {which}".rstrip())


class Dataset(Provenance, ABC):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """Rows and columns; for a matrix, samples and variables."""

    @property
    def measures(self) -> list[str]:
        """The entities of which this holds measurements."""
        return []

    @abstractmethod
    def digest(self) -> str:
        """A digest of the parsed content, the same however the file was saved."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, origin: str) -> Self: ...


def table_digest(table: pa.Table) -> bytes:
    """XXH3 serves for large arrays, where SHA-256 would take a noticeable share of a whole run."""
    digest = xxh3_128(repr((table.column_names, table.num_rows)).encode())
    for column in table.columns:
        if pa.types.is_floating(column.type) or (pa.types.is_integer(column.type) and not too_long_for_a_float(column)):
            for chunk in column.chunks:
                digest.update(to_floats(chunk).data)
        else:
            coded = in_one_piece(column.dictionary_encode())
            digest.update(repr(coded.dictionary.to_pylist()).encode() + (b"<" if coded.type.ordered else b""))
            digest.update(to_numpy(coded.indices, -1).data)
    return digest.digest()
