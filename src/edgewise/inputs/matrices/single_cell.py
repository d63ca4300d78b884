"""Reading AnnData, its .h5ad files and the folders of 10x Genomics. Sparse values stay sparse."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from edgewise.data.ids import as_text, heading
from edgewise.data.numbers import parse_numbers
from edgewise.errors import EdgewiseError, counted, some, unknown
from edgewise.inputs.matrices.sheet import Sheet
from edgewise.inputs.text.files import explained, opened_text
from edgewise.inputs.text.tabular import as_path
from edgewise.lazy import require

_MATRIX_MARKET = re.compile(r"(matrix)?\.mtx(\.gz)?$", re.IGNORECASE)
_KIND_OF_CELL = re.compile("celltype|cluster|annotation|leiden|louvain|^(tissue|condition|treatment)$")
_PERSON = re.compile("sample|subject|patient|donor|individual|participant")


def _path(value: Any) -> Path | None:
    return Path(value).expanduser() if isinstance(value, str | PathLike) else None


def is_anndata(value: Any) -> bool:
    path = _path(value)
    return path.suffix.lower() == ".h5ad" if path else hasattr(value, "obs_names") and hasattr(value, "var_names")


def read_cells(value: Any, role: str, layer: str | None = None, cells: Sequence[str] = ()) -> Sheet | None:
    """Cells by genes, or None if `value` is no single-cell object or file. `cells` are conditions on `obs`."""
    path = _path(value)
    if is_anndata(value):
        sheet = _from_anndata(value, str(path or role), layer, cells)
    elif path and (path.is_dir() or (path.is_file() and _MATRIX_MARKET.search(path.name))):
        sheet = _from_10x(path)
    else:
        return None
    sheet.corner, sheet.variables, sheet.role = "cell", "columns", role
    return sheet


def read_obs(value: Any, columns: Sequence[str] | None = None) -> Any:
    """An AnnData's table of cells, or some of its columns."""
    with _opened(value) as (data, load):
        obs = load(data["obs"])
    return obs if columns is None else _columns(obs, columns, str(_path(value) or "expression"))


def _columns(obs: Any, columns: Sequence[str], origin: str) -> Any:
    for column in columns:
        if column not in obs.columns:
            raise unknown(f"column in the obs of {origin} named", column, map(str, obs.columns))
    return obs[list(dict.fromkeys(columns))]


@contextmanager
def _opened(value: Any) -> Iterator[tuple[Any, Callable[[Any], Any]]]:
    """The parts of an AnnData by their names in its file, and a function that loads one. Others are never read."""
    if (path := as_path(value)) is None:
        raw = getattr(value, "raw", None)
        parts = {"X": value.X, "obs": value.obs, "var": value.var, "layers": getattr(value, "layers", {})}
        parts["raw"] = None if raw is None else {"X": raw.X, "var": raw.var}
        yield {name: part for name, part in parts.items() if part is not None}, _in_memory
        return
    anndata, h5py = require("anndata", "anndata"), require("h5py", "anndata")
    with explained(path, "AnnData", KeyError), h5py.File(path) as file:
        yield file, anndata.io.read_elem


def _in_memory(part: Any) -> Any:
    if hasattr(part, "to_memory") or hasattr(part, "compute"):  # Backed by a file, or by Dask.
        return part.to_memory() if hasattr(part, "to_memory") else part.compute()
    return part if hasattr(part, "columns") or hasattr(part, "nnz") else np.asarray(part)


def _from_anndata(value: Any, origin: str, layer: str | None, cells: Sequence[str]) -> Sheet:
    with _opened(value) as (data, load):
        places = {"X": (data, "X", data)} if "X" in data else {}
        if hasattr(data.get("raw"), "keys") and "X" in data["raw"]:
            places |= dict.fromkeys(("raw", ".raw"), (data["raw"], "X", data["raw"]))
        places |= {name: (data["layers"], name, data) for name in data.get("layers", ()) if name is not None}
        if (layer or "X") not in places:
            raise unknown(f"--layer of {origin} named", layer or "X", [name for name in places if name != ".raw"])
        group, name, described = places[layer or "X"]
        values, obs, genes = load(group[name]), load(data["obs"]), load(described["var"]).index
    sheet = Sheet(origin, values, as_text(obs.index), as_text(genes))
    if cells:
        met, recorded = zip(*(_meets(obs, condition, origin) for condition in cells), strict=True)
        kept, sheet.recorded["cells"] = np.flatnonzero(np.all(met, axis=0)), list(recorded)
        if not len(kept):
            raise EdgewiseError(f"No cell of {origin} has {' and '.join(cells)}. Give --cells fewer conditions.")
        sheet.keep("rows", kept.tolist())
        sheet.notes.append(f"--cells chose {len(kept):,} of the {len(obs):,} cells of {sheet.name}.")
    return sheet


def _meets(obs: Any, condition: str, origin: str) -> tuple[np.ndarray, str]:
    """The cells that meet a condition, and the condition as a run may record it."""
    if not (parts := re.fullmatch(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.+?)\s*", condition)):
        raise EdgewiseError(f"--cells {condition!r} is no condition. Write it as cell_type=B,T or n_genes>200.")
    name, sign, wanted = parts.groups()
    column = _columns(obs, [name], origin)[name]
    if sign[0] in "<>":
        [limit], _ = parse_numbers([wanted])
        if np.isnan(limit) or column.dtype.kind not in "fiub":
            raise EdgewiseError(f"--cells {condition!r}: {sign} compares numbers. For labels, use = or !=.")
        compare = {"<": column.lt, "<=": column.le, ">": column.gt, ">=": column.ge}[sign]
        return compare(limit).fillna(False).to_numpy(bool), condition
    codes, levels = column.factorize()
    labels = [str(level).removesuffix(".0") if isinstance(level, float) else str(level) for level in levels]
    chosen = [wanted] if wanted in labels else [label.strip() for label in wanted.split(",")]
    numbered = {f"#{at}": label for at, label in enumerate(sorted(labels), 1)}
    chosen = [label if label in labels else numbered.get(label, label) for label in chosen]
    if strangers := [label for label in chosen if label not in labels]:
        raise unknown(f"value in the column {name!r} of {origin} named", strangers[0], sorted(labels))
    # Nothing tells a donor's id from another label, so only those known to be kinds of cell are recorded as typed.
    if not _KIND_OF_CELL.search(heading(name)) or _PERSON.search(heading(name)):
        condition = name + sign + ",".join(number for number, label in numbered.items() if label in chosen)
    return (codes >= 0) & (np.isin(codes, [labels.index(label) for label in chosen]) != (sign == "!=")), condition


def _from_10x(path: Path) -> Sheet:
    from scipy.io import mmread

    found = sorted(file for file in path.iterdir() if _MATRIX_MARKET.search(file.name)) if path.is_dir() else [path]
    if len(found) != 1:
        raise EdgewiseError(
            f"{path} is a folder with {len(found) or 'no'} matrix.mtx files. Give a file, or a 10x folder such as "
            "filtered_feature_bc_matrix, which holds matrix.mtx, features.tsv and barcodes.tsv."
        )
    features, barcodes = _beside(found[0], "features", "genes"), [row[0] for row in _beside(found[0], "barcodes")]
    with explained(found[0], "a Matrix Market file", ValueError):
        values: Any = mmread(found[0])
    if values.shape not in ((len(features), len(barcodes)), (len(barcodes), len(features))):
        raise EdgewiseError(
            f"{found[0]} is {values.shape[0]:,} by {values.shape[1]:,}, and beside it are {len(features):,} features "
            f"and {len(barcodes):,} barcodes. Give the three files of one run, without header lines."
        )
    values = values.T if values.shape[0] == len(features) else values
    sheet = Sheet(str(path), values, barcodes, [row[0] for row in features])
    genes = [at for at, row in enumerate(features) if row[2:3] == ["Gene Expression"]]
    if 0 < len(genes) < len(features):
        others = counted(len(features) - len(genes), "feature")
        kinds = {kind: None for row in features for kind in row[2:3] if kind != "Gene Expression"}
        sheet.notes.append(f"Left out {others} of {path.name} that are no genes: {some(kinds)}.")
        sheet.keep("columns", genes)
        features = [features[at] for at in genes]
    uses = Counter(row[1] for row in features if len(row) > 1)
    if repeated := [symbol for symbol, count in uses.items() if count > 1]:
        sheet.notes.append(f"Genes of {path.name} that share a symbol go by their ids: {some(repeated)}.")
    sheet.columns = [row[1] if len(row) > 1 and uses[row[1]] == 1 else row[0] for row in features]
    return sheet


def _beside(matrix: Path, *stems: str) -> list[list[str]]:
    """A list that goes with a matrix. GEO puts the same prefix before all three names."""
    prefix = _MATRIX_MARKET.sub("", matrix.name)
    starts = (prefix, f"{prefix}_", f"{prefix}.", "")
    for name in (f"{start}{stem}.tsv{end}" for start in starts for stem in stems for end in ("", ".gz")):
        if (file := matrix.with_name(name)).is_file():
            with opened_text(file, "a list of 10x Genomics") as lines:
                return [line.rstrip("\n").split("\t") for line in lines if line.strip()]
    raise EdgewiseError(
        f"{matrix} holds numbers without names. Put its features.tsv and barcodes.tsv beside it, plain or gzipped."
    )
