"""What the readers of genotype formats share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.dataset import Provenance
from edgewise.data.genotype_rows import Rows
from edgewise.data.genotypes import Genotypes
from edgewise.data.ids import check_distinct
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.text.source import Columns, Kind


def first_columns(names: str, **kinds: Kind) -> Columns:
    """The columns that a format starts with, which are text unless a kind is given."""
    return {name: (at, kinds.get(name, "text")) for at, name in enumerate(names.split())}


def variant_table(ids: Any, chromosomes: Any, positions: Any, counted_alleles: Any, other_alleles: Any) -> pa.Table:
    """From lists or Arrow arrays. A position of 0 or NaN is unknown."""

    def text(cells: Any) -> Any:
        cells = pa.array(cells, pa.string()) if isinstance(cells, list) else cells
        return cells if cells.type == pa.string() else cells.cast(pa.string()).fill_null("")

    places = np.nan_to_num(positions).astype(np.int64)
    columns = [text(ids), text(chromosomes), pa.array(places, mask=places <= 0)]
    names = ["id", "chromosome", "position", "counted_allele", "other_allele"]
    return pa.table([*columns, text(counted_alleles), text(other_alleles)], names)


def named_variants(about: Provenance, rows: Rows | np.ndarray, samples: list[str], variants: pa.Table) -> Genotypes:
    """A variant whose id is missing or repeated is named chromosome:position:other:counted."""
    check_distinct(samples, "sample", about.origin)
    repeated = _repeated(variants["id"])
    unnamed = pc.is_in(variants["id"], pa.concat_arrays([repeated, pa.array(["", "."])]))
    if count := pc.sum(unnamed).as_py():
        ids = pa.chunked_array(list(map(_named_by_place, variants.append_column("unnamed", unnamed).to_batches())))
        placed = pc.any(variants["position"].filter(unnamed).is_valid()).as_py()
        if len(repeated := _repeated(ids) if placed or set(repeated.to_pylist()) <= {"", "."} else repeated):
            raise EdgewiseError(
                f"{about.origin}: duplicate variant ids: {some(repeated.to_pylist())}. "
                "Keep one record of each, as with bcftools norm --rm-dup exact or plink2 --rm-dup force-first."
            )
        variants, example = variants.set_column(0, "id", ids), ids[pc.index(unnamed, True).as_py()]
        about.note_count("named", count, "variant", f"with a missing or repeated id by place, as in {example}")
    return Genotypes(about, rows, samples, variants)


def _named_by_place(batch: pa.RecordBatch) -> pa.Array:
    position = batch["position"].fill_null(0).cast(pa.string())
    parts = batch["chromosome"], position, batch["other_allele"], batch["counted_allele"]
    return pc.if_else(batch["unnamed"], pc.binary_join_element_wise(*parts, ":"), batch["id"])


def _repeated(ids: pa.ChunkedArray) -> pa.Array:
    """The ids that occur twice. They are counted apart for each last character, which takes a tenth of the memory."""
    endings = pc.utf8_slice_codeunits(ids, -1)
    uses = (ids.filter(pc.equal(endings, ending)).value_counts() for ending in endings.unique())
    return pa.concat_arrays([one.field("values").filter(pc.greater(one.field("counts"), 1)) for one in uses])


def own_traits(columns: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
    """The traits that a genotype file carries, as plain JSON for `facts["traits"]`: numbers or labels, or None."""
    return {name: [None if cell == "" or cell != cell else cell for cell in cells] for name, cells in columns.items()}
