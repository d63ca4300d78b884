"""The input that a scorer declares for genotypes: a table, a file of their own, or a file for each chromosome."""

import glob
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from edgewise.contract.inputs import Inputs
from edgewise.contract.reading import Reading
from edgewise.data.dataset import Dataset, Provenance
from edgewise.data.genotype_rows import Rows, as_dosages, encode
from edgewise.data.genotypes import Genotypes
from edgewise.data.ids import positions
from edgewise.data.matrix import Matrix
from edgewise.errors import EdgewiseError, counted
from edgewise.inputs.declared import MatrixInput
from edgewise.inputs.genotypes.plink import name_sex_chromosomes
from edgewise.inputs.genotypes.tables import as_counts, as_genotypes
from edgewise.inputs.genotypes.variants import named_variants
from edgewise.inputs.matrices.sheet import Sheet
from edgewise.inputs.text.tabular import as_path, read_registered

_COMPANIONS = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".psam": ".pgen"}
_INDEXES = (".tbi", ".csi", ".bgi", ".sample", ".log", ".nosex")


@dataclass(frozen=True)
class GenotypesInput(MatrixInput):
    """A matrix of calls, dosages or labels, or one or more files in a genotype format."""

    labels: bool = True
    used: Callable[[Matrix, Inputs, Any], np.ndarray | None] | None = None
    """`used(genotypes, inputs, parameters)` gives the rows that the scorer needs, or None. Only those are stored."""
    takes_files: ClassVar[bool] = True
    """Its flag takes all the files that a shell puts in place of a pattern."""
    reading: ClassVar[tuple[str, ...]] = (*MatrixInput.reading, "missing_genotype", "dosages")

    def read(self, value: Any, reading: Reading, parameters: Any) -> Dataset | Sheet:
        paths = _paths(value)
        parts = [read_registered("genotypes", path, reading) for path in paths]
        if (genotypes := _joined(paths, parts) if len(parts) > 1 else next(iter(parts), None)) is None:
            return super().read(value, reading, parameters)
        return name_sex_chromosomes(genotypes) if genotypes.facts.pop("plink_numbers", False) else genotypes

    def finish(self, sheet: Sheet, reading: Reading) -> Matrix:
        matrix = sheet.matrix(reading, labels=self.labels, sparse=False, missing=bool(reading.missing))
        return as_genotypes(matrix, reading)

    @staticmethod
    def upgraded(stored: Matrix) -> Matrix:
        """What today's readers give for a matrix of format 1, which kept letters and PLINK's numbers as typed."""
        if stored.annotations is None:
            return as_counts(stored)
        return name_sex_chromosomes(stored) if "families" in stored.facts else stored

    def narrowed(self, genotypes: Any, inputs: Inputs, parameters: Any) -> Matrix:
        """The variants that are used, in the file's order. If none is found, the scorer gets all, to say why."""
        rows = self.used(genotypes, inputs, parameters) if self.used else None
        rows = np.setdiff1d(np.array([] if rows is None else rows, np.intp), [-1])
        if len(rows) in (0, genotypes.shape[1]):
            return genotypes
        narrowed = genotypes.take(rows)
        narrowed.facts = {"variants_in_file": genotypes.shape[1]} | genotypes.facts
        return narrowed


def _paths(value: Any) -> list[Path]:
    """The files of a path, a pattern such as chr*.bed, or a list of paths, with chr2 before chr10."""
    if isinstance(value, str | os.PathLike):
        text = os.path.expanduser(value)  # noqa: PTH111
        value = [text] if Path(text).exists() else text.split(",")
    if not isinstance(value, list | tuple) or not all(isinstance(one, str | os.PathLike) for one in value):
        return []
    paths: dict[Path, Path] = {}
    for one in value:
        matched = [] if Path(one).exists() else glob.glob(os.fspath(one))  # noqa: PTH207
        for path in filter(None, map(as_path, [name for name in matched if not name.endswith(_INDEXES)] or [one])):
            paths.setdefault(path.with_suffix(_COMPANIONS.get(path.suffix, path.suffix)), path)
    return sorted(paths.values(), key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(9), str(path)))


def _joined(paths: Sequence[Path], found: Sequence[Matrix | None]) -> Genotypes:
    parts = [part for part in found if isinstance(part, Genotypes) and "cross" not in part.facts]
    if len(parts) < len(found):
        odd = next(path for path, part in zip(paths, found, strict=True) if part not in parts)
        raise EdgewiseError(f"{odd} cannot be one of a set of files. Give PLINK, VCF, BGEN or HapMap, or one table.")
    fullest = max(parts, key=lambda part: len(part.samples))
    about = Provenance(f"{parts[0].origin} and {counted(len(parts) - 1, 'more file')}")
    about.facts = fullest.facts | {"plink_numbers": all(part.facts.get("plink_numbers") for part in parts)}
    for part in parts:
        if extra := len(set(part.samples) - set(fullest.samples)):
            raise EdgewiseError(
                f"{part.origin} has {counted(extra, 'sample')} that {fullest.origin} lacks. The files of a set hold "
                "different variants of the same samples: merge these first, as with bcftools merge or plink --bmerge."
            )
        about.notes += part.notes
        if absent := len(fullest.samples) - len(part.samples):
            about.notes.append(f"{part.name} lacks {counted(absent, 'sample')}, read as missing there.")
    variants = pa.concat_tables([part.variant_table() for part in parts])
    return named_variants(about, _joined_rows(parts, fullest.samples), fullest.samples, variants)


def _joined_rows(parts: Sequence[Genotypes], samples: list[str]) -> Rows:
    starts = np.cumsum([0, *(part.rows.variants for part in parts)])
    columns = [None if part.samples == samples else positions(samples, part.samples) for part in parts]

    def read_one(file: int, rows: np.ndarray) -> np.ndarray:
        """The samples that the file lacks are missing."""
        if (own := columns[file]) is None:
            return parts[file].rows.read(rows)
        return encode(np.where(own < 0, np.nan, parts[file].floats(rows, np.maximum(own, 0))))

    def read(rows: np.ndarray) -> np.ndarray:
        files = np.searchsorted(starts, rows, side="right") - 1
        blocks = [read_one(file, rows[files == file] - starts[file]) for file in np.unique(files)]
        if len({block.dtype for block in blocks}) > 1:
            blocks = [as_dosages(block, len(samples)) for block in blocks]
        return np.concatenate(blocks)[np.argsort(np.argsort(files, kind="stable"))]

    return Rows(int(starts[-1]), len(samples), all(part.hard_calls for part in parts), read)
