"""A matrix of allele counts that may be as large as a genome."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from xxhash import xxh3_128

from edgewise.data.arrow import from_numpy, text_buffers, to_numpy
from edgewise.data.dataset import Provenance
from edgewise.data.genotype_rows import Rows, collect, decode, encode, rows_in
from edgewise.data.matrix import Matrix, Samples
from edgewise.data.numbers import is_numeric

_MOST_MEASURED = 100_000


class Genotypes(Matrix):
    """Counts of one allele, from 0 to 2. `variables` and `values` spell everything out: avoid them on a genome."""

    is_sparse = False

    def __new__(cls, *arguments: Any, **fields: Any) -> Any:
        """`dataclasses.replace` passes the fields of a plain matrix, and gets one."""
        return Matrix(**fields) if "values" in fields else super().__new__(cls)

    def __init__(self, about: Provenance, rows: Rows | np.ndarray, samples: list[str], variants: pa.Table) -> None:
        """`rows` may be the counts themselves. `variants` has the column `id`, and any annotations."""
        Provenance.__init__(self, about.origin, facts=about.facts, notes=list(about.notes))
        self.rows = rows if isinstance(rows, Rows) else collect([encode(rows)], len(samples))
        self.samples, self.ids, self.levels = samples, variants["id"], {}
        self.annotations = variants.drop_columns("id") if variants.num_columns > 1 else None

    def __repr__(self) -> str:
        return f"<Genotypes of {self.name}: {len(self.ids):,} variants, {len(self.samples):,} samples>"

    @cached_property
    def variables(self) -> list[str]:  # type: ignore[override]
        return self.ids.to_pylist()

    @cached_property
    def values(self) -> np.ndarray:
        return self.calls() if self.hard_calls else self.floats()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.samples), len(self.ids)

    @property
    def hard_calls(self) -> bool:
        return self.rows.hard_calls

    def names(self, rows: Any) -> list[str]:
        return take_rows(self.ids, self._numbers(rows)).to_pylist()

    def positions(self, variables: Sequence[str]) -> np.ndarray:
        # The few ids that are sought are hashed, and not the many that are held.
        sought = pa.array(variables, pa.string())
        rows = pc.indices_nonzero(pc.is_in(self.ids, sought)).to_numpy().astype(np.intp)
        found = pc.index_in(sought, take_rows(self.ids, rows).combine_chunks())
        return np.append(rows, -1)[found.fill_null(-1).to_numpy()]

    def dense(self, rows: Any = slice(None), samples: Samples = None) -> np.ndarray:
        return self._decoded(rows, samples, np.float64 if self.hard_calls else np.float32)

    def floats(self, rows: Any = slice(None), samples: Samples = None) -> np.ndarray:
        return self._decoded(rows, samples, np.float32)

    def calls(self, rows: Any = slice(None), samples: Samples = None) -> np.ndarray:
        return self._decoded(rows, samples, np.int8) if self.hard_calls else super().calls(rows, samples)

    def _decoded(self, rows: Any, samples: Samples, kind: type) -> np.ndarray:
        numbers, columns, done = self._numbers(rows), self.columns(samples), 0
        out: np.ndarray = np.empty((len(numbers), len(self.samples if columns is None else columns)), kind)
        for block in self.rows.blocks(numbers):
            decode(block, columns, out[done : done + len(block)])
            done += len(block)
        return out[0] if isinstance(rows, int | np.integer) else out

    def _numbers(self, rows: Any) -> np.ndarray:
        """The rows that any of NumPy's kinds of index picks."""
        if isinstance(rows, slice):
            return np.arange(*rows.indices(len(self.ids)))
        rows = np.atleast_1d(rows)
        numbers = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
        if len(numbers) and not -len(self.ids) <= numbers.min() <= numbers.max() < len(self.ids):
            raise IndexError(f"a row is outside the {len(self.ids)} variants")
        return np.where(numbers < 0, numbers + len(self.ids), numbers)

    def take(self, rows: Any) -> Self:
        numbers, variants = self._numbers(rows), self.variant_table()
        variants = pa.table([take_rows(column, numbers) for column in variants.columns], variants.column_names)
        return type(self)(self, collect(self.rows.blocks(numbers), len(self.samples)), self.samples, variants)

    def _description(self) -> dict[str, Any]:
        return {"samples": self.samples, "facts": self.facts, "hard_calls": self.hard_calls}

    def variant_table(self) -> pa.Table:
        about = self.annotations
        return pa.table({"id": self.ids}) if about is None else about.add_column(0, "id", self.ids)

    def digest(self) -> str:
        self.rows = self.rows.held()
        variants, counts = self.variant_table(), xxh3_128()
        digest = hashlib.sha256(json.dumps([self._description(), variants.column_names], sort_keys=True).encode())
        for block in self.rows.blocks():
            counts.update(block.data)
        for part in (counts.digest(), *map(_column_digest, variants.columns)):
            digest.update(part)
        return digest.hexdigest()

    def save(self, folder: Path) -> None:
        self.rows = self.rows.held()
        (folder / "genotypes.json").write_text(json.dumps(self._description()))
        variants = self.variant_table()
        repetitive = [name for name in variants.column_names if name not in ("id", "position")]
        pq.write_table(variants, folder / "variants.parquet", use_dictionary=repetitive, write_statistics=False)
        with (folder / "counts.bin").open("wb") as file:
            file.writelines(block.data for block in self.rows.blocks())

    @classmethod
    def load(cls, folder: Path, origin: str) -> Self:
        described = json.loads((folder / "genotypes.json").read_text())
        variants, samples = pq.ParquetFile(folder / "variants.parquet").read(), described["samples"]
        rows = rows_in((folder / "counts.bin").open("rb"), len(variants), len(samples), described["hard_calls"])
        return cls(Provenance(origin, facts=described["facts"]), rows, samples, variants)


def measured_variants(ids: pa.ChunkedArray, nodes: pa.ChunkedArray) -> list[str]:
    """The variants that a graph shows as measured. Of a whole genome, only those that are a run's nodes."""
    return (ids if len(ids) <= _MOST_MEASURED else ids.filter(pc.is_in(ids, nodes.combine_chunks()))).to_pylist()


def take_rows(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    """Arrow's own `take` would first join the chunks, which copies the whole column."""
    order = np.argsort(rows, kind="stable")
    starts = np.cumsum([0, *map(len, column.chunks)])
    parts = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    taken = [column.chunk(at).take(from_numpy(part - starts[at])) for at, part in enumerate(parts) if len(part)]
    return pa.chunked_array(taken, column.type).take(from_numpy(np.argsort(order, kind="stable")))


def _column_digest(column: pa.ChunkedArray) -> bytes:
    """The same however the column is cut into chunks, and without a Python object for each cell."""
    numbers, text = xxh3_128(), xxh3_128()
    for chunk in filter(len, column.chunks):
        if is_numeric(chunk.type):
            numbers.update(to_numpy(chunk.cast(pa.float64(), safe=False), -1).data)
        else:
            offsets, characters = text_buffers(chunk.cast(pa.string()))
            numbers.update(np.diff(offsets).data)
            text.update(characters[offsets[0] : offsets[-1]].data)
    return numbers.digest() + text.digest()
