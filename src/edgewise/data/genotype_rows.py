"""Allele counts in their compact form, in memory or in a file.

A block has a row for each variant. It is uint8, four hard calls to a byte as in PLINK's .bed, or uint16 dosages. In the
former, 0 is two copies, 1 missing, 2 one copy and 3 none, and a byte's first sample is in its lowest bits.
"""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Any

import numpy as np

from edgewise.data.matrix import MISSING_CALL
from edgewise.errors import EdgewiseError

DOSAGE_SCALE = 30_000
"""A dosage is held as a whole number of these parts, which is exact for four decimals."""
MISSING_DOSAGE = 65_535

_CODES = np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3
_SCALES = {"b": (1, MISSING_CALL), "f": (1, np.nan), "d": (1, np.nan), "H": (DOSAGE_SCALE, MISSING_DOSAGE)}
_QUADS = {kind: np.array([2 * one, missing, one, 0], kind)[_CODES] for kind, (one, missing) in _SCALES.items()}
"""For each of NumPy's types, the four values of each of the 256 bytes."""
_MOST_BYTES_IN_MEMORY = 1 << 24
_CALLS_AT_A_TIME = 1 << 23


def encode(counts: np.ndarray) -> np.ndarray:
    """The block for int8 calls (negative for missing), or for floats from 0 to 2 (NaN for missing)."""
    if counts.dtype != np.int8:
        if (counts > np.floor(counts)).any():
            return np.where(np.isnan(counts), MISSING_DOSAGE, np.rint(counts * DOSAGE_SCALE)).astype(np.uint16)
        counts = np.fmax(counts, -1).astype(np.int8)
    codes = np.zeros((len(counts), -(-counts.shape[1] // 4) * 4), np.uint8)
    codes[:, : counts.shape[1]] = (counts.view(np.uint8) < 2) * np.uint8(2) + (counts <= 0)
    # The product moves the codes in a word's four bytes into its top byte.
    return (codes.view("<u4") * np.uint32(0x01041040) >> 24).astype(np.uint8)


def decode(block: np.ndarray, columns: np.ndarray | None, out: np.ndarray) -> np.ndarray:
    """Fill `out` with these samples, or all. It takes floats or, from hard calls, int8 calls or uint16 dosages."""
    from edgewise.kernels.genotype_codes import unpack, unpack_columns

    if block.dtype == np.uint16:
        block = block if columns is None else block.take(columns, axis=1)
        np.divide(block, out.dtype.type(DOSAGE_SCALE), out=out)
        out[block == MISSING_DOSAGE] = np.nan
    elif columns is None:
        unpack(block, _QUADS[out.dtype.char], out)
    else:
        unpack_columns(block, columns.astype(np.uint32), _QUADS[out.dtype.char], out)
    return out


def as_dosages(block: np.ndarray, samples: int) -> np.ndarray:
    return block if block.dtype == np.uint16 else decode(block, None, np.empty((len(block), samples), np.uint16))


@dataclass(eq=False)
class Rows:
    """Where the blocks come from. Several threads may ask for them at once."""

    variants: int
    samples: int
    hard_calls: bool
    """Whether every block is known to be of hard calls."""
    read: Callable[[np.ndarray], np.ndarray]
    """Gives the block of these variants."""
    is_held: bool = False
    """Whether the blocks are all of one kind, and no longer in the user's file, which may change after the run."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def blocks(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """These variants, or all, a few megabytes at a time."""
        rows, step = np.arange(self.variants) if rows is None else rows, max(_CALLS_AT_A_TIME // self.samples, 1)
        for start in range(0, len(rows), step):
            with self._lock:
                block = self.read(rows[start : start + step])
            yield block

    def held(self) -> "Rows":
        return self if self.is_held else collect(self.blocks(), self.samples)

    def __reduce__(self) -> tuple[Any, ...]:
        """The counts themselves travel, since a cluster's workers may not see the file."""
        return collect, (list(self.blocks()), self.samples)


def rows_in(file: IO[bytes], variants: int, samples: int, hard_calls: bool, start: int = 0) -> Rows:
    """The file is read and not mapped, so that what has been passed over takes no memory. Only a .bed has a `start`."""
    width, kind = (-(-samples // 4), np.uint8) if hard_calls else (samples, np.uint16)

    def read(rows: np.ndarray) -> np.ndarray:
        block = np.empty((len(rows), width), kind)
        runs = np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist()
        for first, stop in zip(runs, [*runs[1:], len(rows)], strict=False):
            file.seek(start + int(rows[first]) * width * block.itemsize)
            if file.readinto(block[first:stop]) != block[first:stop].nbytes:  # type: ignore[attr-defined]
                raise OSError("the file of genotypes ends too soon")
        return block

    weakref.finalize(read, file.close)
    return Rows(variants, samples, hard_calls, read, is_held=not start)


def collect(blocks: Iterable[np.ndarray], samples: int, hard_calls: bool = True) -> Rows:
    """Hold these blocks, in a temporary file if they are large. One block of dosages makes dosages of all."""
    file, blocks = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY), filter(len, blocks)  # noqa: SIM115
    held = rows_in(file, 0, samples, hard_calls)
    for block in blocks:
        if hard_calls and block.dtype == np.uint16:
            return collect(chain(held.blocks(), [block], blocks), samples, hard_calls=False)
        try:
            file.write(np.ascontiguousarray(block if hard_calls else as_dosages(block, samples)).data)
        except OSError as error:
            problem = f"The genotypes cannot be held in {tempfile.gettempdir()}: {error.strerror}"
            raise EdgewiseError(f"{problem}. Set the environment variable TMPDIR to a folder with more room.") from None
        held.variants += len(block)
    return held
