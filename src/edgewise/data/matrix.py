"""Measurements of variables (genes, variants, traits) on samples."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_128

from edgewise.data.dataset import Dataset, table_digest
from edgewise.data.ids import positions

MISSING_CALL = -127

Samples = Sequence[str] | np.ndarray | None
"""Some samples: their ids, or the positions that `Matrix.columns` gives. None is all."""


@dataclass(eq=False, kw_only=True)
class Matrix(Dataset):
    values: Any
    """One row per variable: floats with NaN for missing, int8 with `MISSING_CALL`, or a SciPy CSR array."""
    variables: list[str]
    samples: list[str]
    levels: dict[str, list[str]] = field(default_factory=dict)
    """For a variable of text labels, the labels in sorted order; its values are positions in them."""
    annotations: pa.Table | None = None
    """One row per variable, where the file says more about them: chromosome, position, alleles."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.samples), len(self.variables)

    @property
    def measures(self) -> list[str]:
        return self.variables

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def positions(self, variables: Sequence[str]) -> np.ndarray:
        """The row of each variable, or -1."""
        return positions(variables, self.variables)

    def names(self, rows: Any) -> list[str]:
        return self.variables[rows] if isinstance(rows, slice) else [self.variables[row] for row in rows]

    def columns(self, samples: Samples) -> np.ndarray | None:
        """The position of each sample, or None if they are all, in order. Work it out once for repeated reading."""
        if isinstance(samples, np.ndarray) and samples.dtype.kind in "iu":
            columns = samples
        elif samples is None or list(samples) == self.samples:
            return None
        else:
            columns = positions(list(samples), self.samples)
        if len(columns) and not 0 <= columns.min() <= columns.max() < len(self.samples):
            raise IndexError(f"{self.name} lacks a sample that was asked for")
        return None if np.array_equal(columns, np.arange(len(self.samples))) else columns

    def dense(self, rows: Any = slice(None), samples: Samples = None) -> np.ndarray:
        """These rows for these samples, as floats with NaN for missing. It may be a view: do not write to it."""
        values = self.values[rows]
        if self.is_sparse:
            values = values.toarray()
        if (columns := self.columns(samples)) is not None:
            values = values.take(columns, axis=-1)
        return np.where(values == MISSING_CALL, np.nan, values) if values.dtype == np.int8 else values

    def floats(self, rows: Any = slice(None), samples: Samples = None) -> np.ndarray:
        """Like `dense`, as a new array of float32."""
        return np.array(self.dense(rows, samples), np.float32, order="C")

    @property
    def hard_calls(self) -> bool:
        """Whether the values are held as calls of 0, 1 or 2, which `calls` then gives exactly."""
        return self.values.dtype == np.int8

    def calls(self, rows: Any = slice(None), samples: Samples = None) -> np.ndarray:
        """Like `dense`, as a new array of int8 with `MISSING_CALL`. Dosages are rounded."""
        return np.nan_to_num(np.rint(self.dense(rows, samples)), nan=MISSING_CALL).astype(np.int8, order="C")

    def take(self, rows: Any) -> Self:
        """A matrix of these rows alone."""
        rows = np.arange(len(self.variables))[rows]
        names, about = self.names(rows), None if self.annotations is None else self.annotations.take(rows)
        levels = {name: self.levels[name] for name in names if name in self.levels}
        return replace(self, values=self.values[rows], variables=names, levels=levels, annotations=about)

    def design(self, samples: Sequence[str]) -> np.ndarray:
        """Samples by regression columns, without an intercept: a variable of K labels gives K - 1 indicators."""
        columns = []
        for variable, values in zip(self.variables, self.dense(samples=samples), strict=True):
            if variable in self.levels:
                present = np.unique(values[~np.isnan(values)])
                columns += [np.where(np.isnan(values), np.nan, values == level) for level in present[1:]]
            else:
                columns.append(values)
        return np.array(columns, np.float64).reshape(len(columns), len(samples)).T

    def _description(self) -> dict[str, Any]:
        return {"variables": self.variables, "samples": self.samples, "levels": self.levels, "facts": self.facts}

    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps([self._description(), str(self.values.dtype)], sort_keys=True).encode())
        for part in (self.values.data, self.values.indices, self.values.indptr) if self.is_sparse else (self.values,):
            digest.update(xxh3_128(np.ascontiguousarray(part).data).digest())
        if self.annotations is not None:
            digest.update(table_digest(self.annotations))
        return digest.hexdigest()

    def save(self, folder: Path) -> None:
        (folder / "matrix.json").write_text(json.dumps(self._description()))
        if self.is_sparse:
            from scipy import sparse

            sparse.save_npz(folder / "values.npz", self.values, compressed=False)
        else:
            np.save(folder / "values.npy", self.values)
        if self.annotations is not None:
            pq.write_table(self.annotations, folder / "annotations.parquet")

    @classmethod
    def load(cls, folder: Path, origin: str) -> Self:
        if (folder / "values.npz").exists():
            from scipy import sparse

            values = sparse.load_npz(folder / "values.npz")
        else:
            values = np.load(folder / "values.npy")
        annotations = pq.ParquetFile(file).read() if (file := folder / "annotations.parquet").exists() else None
        return cls(origin, values=values, annotations=annotations, **json.loads((folder / "matrix.json").read_text()))
