"""Picking cells out of a scored block, as Arrow columns."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.contract.pairs import Block, Pairs
from edgewise.contract.scorer import Edges, Scores
from edgewise.data.arrow import from_numpy, from_text, table_of, to_numpy
from edgewise.runtime.buffers import pooled

_SHORTEST_STRETCH, _LARGE_BLOCK = 64, 1 << 18


class ContractViolation(Exception):
    """A scorer returned something other than what it declared."""


class Cells:
    """Some cells of a block, given by their positions in row order or by a mask of the block's shape."""

    def __init__(self, block: Block, chosen: np.ndarray) -> None:
        self.block, self._chosen = block, chosen
        self.count = int(np.count_nonzero(chosen)) if chosen.dtype == bool else len(chosen)
        self.whole = self.count == math.prod(block.shape)
        self._pvalues: np.ndarray | None = None

    @cached_property
    def at(self) -> np.ndarray:
        return np.flatnonzero(self._chosen) if self._chosen.dtype == bool else self._chosen

    @cached_property
    def _stretches(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Where most of a large block is kept: the row, first column and length of each unbroken part of a row."""
        if self._chosen.ndim < 2 or 2 * self.count < max(self._chosen.size, _LARGE_BLOCK):
            return None
        changes = np.diff(self._chosen, axis=1, prepend=False, append=False)
        if _SHORTEST_STRETCH * np.count_nonzero(changes) >= self.count:
            return None
        rows, columns = divmod(np.flatnonzero(changes), changes.shape[1])
        return rows[::2], columns[::2].copy(), columns[1::2] - columns[::2]

    def _copied(self, values: np.ndarray, row_length: int) -> np.ndarray:
        from edgewise.kernels.dense import copy_stretches, plain

        assert self._stretches
        (rows, columns, lengths), out = self._stretches, pooled(self.count, values.dtype)
        bits = f"u{values.itemsize}"  # One kernel serves all types of a size.
        copy_stretches(plain(values).ravel().view(bits), rows * row_length + columns, lengths, out.view(bits))
        return out

    @cached_property
    def indices(self) -> tuple[np.ndarray, ...]:
        if len(self.block.shape) == 1:
            return (self.at,)
        rows = np.repeat(np.arange(self.block.shape[0]), self._row_sizes)
        return rows, self.at - rows * self.block.shape[1]

    @cached_property
    def _row_sizes(self) -> np.ndarray:
        height, width = self.block.shape
        return np.diff(np.searchsorted(self.at, np.arange(height + 1) * width))

    def ends(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """The source and target node of each cell."""
        sources, targets = pairs.sources[self.block.rows], pairs.targets[self.block.columns or self.block.rows]
        if self.block.columns is None:
            return self.take(sources, "source"), self.take(targets, "target")
        if self._stretches:
            from edgewise.kernels.dense import fill_stretches

            fill_stretches(sources[self._stretches[0]], self._stretches[2], source := pooled(self.count, np.int32))
            return source, self._copied(targets, 0)
        return np.repeat(sources, self._row_sizes), targets.take(self.indices[1], mode="wrap")

    def take(self, column: Any, name: str) -> Any:
        if callable(column):
            values = column(*self.indices)
            if getattr(values, "shape", None) != self.at.shape and not (
                _is_arrow(values) and len(values) == len(self.at)
            ):
                raise ContractViolation(
                    f"the function for {name} did not return one value for each of {len(self.at)} cells"
                )
            return values
        if _is_arrow(column) and (len(column),) == self.block.shape:
            return column if self.whole else column.take(from_numpy(self.at))
        values = block_array(column, self.block, name)
        if not values.flags.c_contiguous:
            return values[self.indices]
        if self.whole:
            return values.ravel()
        if values.dtype.kind not in "fiub":
            return values.take(self.at)
        if self._stretches:
            return self._copied(values, self.block.shape[1])
        # The default mode would write to a copy first.
        return values.take(self.at, out=pooled(self.count, values.dtype), mode="wrap")

    def pvalues(self, scores: Scores) -> np.ndarray:
        """Computed once, since the q-values need them too. Do not write to them."""
        if self._pvalues is None:
            log_p = self.take(scores.log_p, "log_p")
            self._pvalues = np.exp(log_p, dtype=np.float64, out=pooled(self.count, np.float64))
        return self._pvalues

    def table(self, scores: Scores, pairs: Pairs, edges: Edges, raw_p: np.ndarray | None = None) -> pa.Table:
        """These cells as edges. `raw_p` stands in the qvalue column until the q-values are known."""
        source, target = self.ends(pairs)
        columns = {"source": source, "target": target, "score": as_floats(self.take(scores.score, "score"), "score")}
        if scores.log_p is not None:
            columns["pvalue"] = self.pvalues(scores)
        if raw_p is not None:
            columns["qvalue"] = raw_p
        declared = [*edges.columns, *(["relationship"] if len(edges.relationships) > 1 else [])]
        if set(declared) != set(scores.columns):
            raise ContractViolation(f"it declares the columns {declared} and returns {list(scores.columns)}")
        labels = {**edges.labels, "relationship": edges.relationships}
        for name in declared:
            values = self.take(scores.columns[name], name)
            columns[name] = _labelled(values, labels[name]) if name in labels and not _is_arrow(values) else values
        if any(not note.leave_out for note in edges.notes):
            codes = self.take(0 if scores.note is None else scores.note, "note").astype(np.int32)
            columns["note"] = _labelled(codes - 1, tuple(note.text for note in edges.notes))
        return table_of(columns)


def _is_arrow(values: Any) -> bool:
    return isinstance(values, pa.Array | pa.ChunkedArray)


def block_array(column: Any, block: Block, name: str) -> np.ndarray:
    if _is_arrow(column):
        column = np.asarray(column)
    if not isinstance(column, np.ndarray | np.generic | int | float | str):
        raise ContractViolation(f"{name} is a {type(column).__name__}, not a NumPy array")
    shape = np.shape(column)
    if len(shape) not in (0, len(block.shape)) or any(
        a not in (1, b) for a, b in zip(shape, block.shape, strict=False)
    ):
        raise ContractViolation(f"{name} has the shape {shape} in a block of {block.shape}")
    return np.broadcast_to(column, block.shape)


def as_floats(values: Any, name: str) -> np.ndarray:
    values = to_numpy(values) if _is_arrow(values) and values.type == pa.float64() else np.asarray(values)
    if values.dtype.kind not in "fiub":
        raise ContractViolation(f"{name} holds {values.dtype}, not numbers")
    return values.astype(np.float64, copy=False)


def _labelled(codes: np.ndarray, labels: tuple[str, ...]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(from_numpy(codes.astype(np.int32), codes < 0), from_text(labels))
