"""The inputs and options of every scorer that takes expression."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from edgewise.contract.parameters import Parameters
from edgewise.contract.reading import Reading
from edgewise.data.dataset import Dataset
from edgewise.data.matrix import Matrix
from edgewise.data.missing import MissingCodes
from edgewise.errors import EdgewiseError
from edgewise.expression.recognition import Normalise
from edgewise.expression.undetected import blank_undetected
from edgewise.inputs.declared import MatrixInput
from edgewise.inputs.matrices.sheet import Sheet
from edgewise.inputs.matrices.single_cell import is_anndata, read_cells

_LARGE = 1 << 24
_CELLS_AT_A_TIME = 256


class ExpressionParameters(Parameters):
    normalise: Normalise = "auto"
    """counts: remove the sequencing depth. none: take the values as they are. auto: remove the depth from counts, even
    if they were normalised, logged or scaled, and take anything else as it is."""
    layer: str | None = None
    """The layer of an AnnData to use in place of X; raw names its .raw."""
    cells: list[str] = Field(default_factory=list)
    """Use only the cells of an AnnData whose obs meets this, such as cell_type=B,T or batch!=3 or n_genes>200.
    Repeat it for several conditions."""

    @field_validator("cells", mode="before")
    @classmethod
    def _as_conditions(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            listed = {name: one if isinstance(one, list | tuple) else [one] for name, one in value.items()}
            return [f"{name}={','.join(map(str, labels))}" for name, labels in listed.items()]
        return [value] if isinstance(value, str) else value


@dataclass(frozen=True)
class ExpressionInput(MatrixInput):
    """A matrix that may be large and sparse. `ExpressionParameters` choose from the one that is named expression."""

    def read(self, value: Any, reading: Reading, parameters: Any) -> Dataset | Sheet:
        if self.name == "expression" and (parameters.layer or parameters.cells):
            if not is_anndata(value):
                option = "--layer" if parameters.layer else "--cells"
                raise EdgewiseError(f"{option} chooses from an AnnData or .h5ad file, and --expression is neither.")
            return read_cells(value, self.name, parameters.layer, parameters.cells) or value
        return super().read(value, reading, parameters)

    def finish(self, sheet: Sheet, reading: Reading) -> Matrix:
        values = sheet.values if sheet.variables == "rows" else sheet.values.T
        if sheet.text is None and (not isinstance(values, np.ndarray) or values.size > _LARGE):
            copy = _dense_copy(values) if isinstance(values, np.ndarray) else _sparse_copy(values)
            sheet.values, sheet.owned = copy if sheet.variables == "rows" else copy.T, True
        matrix = super().finish(sheet, reading)
        if MissingCodes(matrix, self.name, reading.listed("missing")).stated_for("").get("0", True):
            blank_undetected(matrix)
        return matrix


def _dense_copy(values: np.ndarray) -> np.ndarray:
    single = values.dtype == np.float32 or (values.dtype.kind in "iub" and _fits(values, np.float32))
    copy = np.empty(values.shape, np.float32 if single else np.float64)
    step = values.shape[1] if values.flags.c_contiguous else _CELLS_AT_A_TIME  # Transposing in strips is quicker.
    for start in range(0, values.shape[1], step):
        copy[:, start : start + step] = values[:, start : start + step]
    return copy


def _sparse_copy(values: Any) -> Any:
    """By gene, in as few bytes as hold the values exactly."""
    from scipy import sparse

    values = values if values.format in ("csr", "csc") else values.tocsr()
    if not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    kind = next((kind for kind in (np.uint16, np.float32) if _fits(values.data, kind)), np.float64)
    layout = sparse.csr_array if values.format == "csr" else sparse.csc_array
    data = values.data.astype(kind, copy=False)
    return layout((data, values.indices, values.indptr), values.shape).tocsr(copy=True)


def _fits(values: np.ndarray, kind: Any) -> bool:
    if values.dtype.kind in "iub":
        return bool(values.min(initial=0) >= 0 and values.max(initial=0) < (1 << 16 if kind is np.uint16 else 1 << 24))
    parts = (values[start : start + (1 << 18)] for start in range(0, len(values), 1 << 18))
    with np.errstate(invalid="ignore", over="ignore"):
        return values.dtype == kind or all(np.array_equal(part.astype(kind), part) for part in parts)


EXPRESSION = ExpressionInput("expression", "Expression of genes in samples: a table, an AnnData or a 10x folder.")
