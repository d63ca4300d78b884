"""VCF and BCF genotypes. Calls count the ALT allele, and a site with several becomes one variant for each.

The text is inflated and parsed on threads, a few megabytes of whole lines at a time.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import deflate
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.contract.reading import Reading
from edgewise.data.arrow import text_buffers
from edgewise.data.dataset import Provenance
from edgewise.data.genotype_rows import DOSAGE_SCALE, collect, encode
from edgewise.data.matrix import Matrix
from edgewise.errors import EdgewiseError, some
from edgewise.inputs.genotypes import vcf_cells
from edgewise.inputs.genotypes.variants import named_variants, variant_table
from edgewise.inputs.text.files import bgzf_blocks, explained, is_whole_bgzf, opened
from edgewise.lazy import require
from edgewise.runtime.threads import in_order, thread_count

_BYTES_AT_A_TIME = 1 << 22
_BLOCKS_AT_A_TIME, _BLOCK_BYTES = 64, 1 << 16
_MOST_THREADS = 8
_PIECES_JOINED = 32  # Small arrays that stayed between the large freed ones would triple the memory.
_CHROM, _POS, _ID, _REF, _ALT, _, _FILTER, _, _FORMAT, _SAMPLES = range(10)
# Imputation servers use FILTER to say where a site came from.
_NO_FAILURE = {".", "", "GENOTYPED", "GENOTYPED_ONLY", "TYPED", "TYPED_ONLY", "IMPUTED"}
_PROBLEMS = {
    vcf_cells.TOO_FEW: "there are fewer cells than the header has columns. Check that the file is whole.",
    vcf_cells.TOO_MANY: "there are more cells than the header has columns. Check that the header is this file's.",
    vcf_cells.NO_CALL: "column {} holds no call of this site's alleles, such as 0/1. Correct it, or write a dot.",
    vcf_cells.POLYPLOID: "column {} has over two alleles. Give polyploid genotypes as a table of dosages from 0 to 2.",
    vcf_cells.NO_DOSAGE: "column {} has no dosage from 0 to 2 (1 if haploid) for each ALT. Correct it, or write a dot.",
}


class _BadLine(Exception):
    """Its number within a piece of the text, and what is wrong."""


class _Piece(NamedTuple):
    lines: int
    variants: pa.Table
    block: np.ndarray
    sites: dict[str, int]
    failed: list[str]


def read_vcf(path: Path, reading: Reading) -> Matrix:
    threads = min(thread_count(None), pa.cpu_count(), _MOST_THREADS)  # --threads sets the count of Arrow.
    tables, recent, sites, failed = list[pa.Table](), list[pa.Table](), Counter[str](), Counter[str]()

    def on_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        return in_order(lambda item: pool.submit(function, item), items, lambda: threads + 2)

    def blocks(pieces: Iterable[_Piece], line: int) -> Iterator[np.ndarray]:
        try:
            for piece in pieces:
                recent.append(piece.variants)
                if len(recent) == _PIECES_JOINED:
                    tables.append(pa.concat_tables(recent).combine_chunks())
                    recent.clear()
                sites.update(piece.sites)
                failed.update(piece.failed)
                line += piece.lines
                yield piece.block
        except _BadLine as bad:
            raise EdgewiseError(f"{path}, line {line + bad.args[0] + 1}: {bad.args[1]}") from None

    with explained(path, "VCF"), ThreadPoolExecutor(threads, "edgewise") as pool:
        texts = _whole_lines(_content(path, on_threads))
        samples, header_lines, rest = _header(path, texts)
        parse = partial(_parse, samples=len(samples), dosages=reading.dosages)
        rows = collect(blocks(on_threads(parse, chain([[rest]], texts)), header_lines), len(samples))
    if not rows.variants:
        raise EdgewiseError(f"{path} has no variant that passed its filters. Check that it was saved whole.")
    about, filters = Provenance(str(path)), some(name for name, _ in failed.most_common())
    about.note_count("left out", failed.total(), "site", f"that failed a FILTER ({filters})")
    about.note_count("left out", sites["no ALT"], "site", "with no ALT allele")
    about.note_count("split", sites["split"], "site", "with several ALT alleles, one variant each")
    about.note_count("read the calls (GT) of", sites["both"], "site", "with dosages (DS) too; --dosages reads those")
    about.note_count("read the calls (GT) of", sites["no DS"], "site", "with no dosages (DS)")
    return named_variants(about, rows, samples, pa.concat_tables(tables + recent))


def _content(path: Path, on_threads: Callable[..., Iterator[Any]]) -> Iterator[bytes | bytearray]:
    blocked = is_whole_bgzf(path)
    if path.suffix.lower() == ".bcf":
        with explained(path, "BCF", Exception):  # cyvcf2 raises nothing more specific.
            records = require("cyvcf2", "vcf").VCF(str(path.absolute()))
            yield from (str(text).encode() for text in chain([records.raw_header], records))
    elif blocked:
        blocks = bgzf_blocks(path)
        yield from chain.from_iterable(on_threads(_inflate, iter(lambda: list(islice(blocks, _BLOCKS_AT_A_TIME)), [])))
    else:
        with opened(path, "VCF") as file:
            yield from iter(partial(file.read, _BYTES_AT_A_TIME), b"")


def _inflate(blocks: list[bytes]) -> list[bytearray]:
    """Without the GIL. Each block's checksum is verified."""
    try:
        return [deflate.gzip_decompress(block, _BLOCK_BYTES) for block in blocks]
    except deflate.DeflateError:
        raise OSError("a compressed block is damaged") from None


def _whole_lines(content: Iterable[bytes | bytearray]) -> Iterator[list[Any]]:
    """Lists of buffers, each ending with a line. Joining them is left to the threads."""
    waiting, size = list[Any](), 0
    for buffer in content:
        size += len(buffer)
        if size >= _BYTES_AT_A_TIME and (end := buffer.rfind(b"\n") + 1):
            yield [*waiting, memoryview(buffer)[:end]]
            waiting, size, buffer = [], 0, buffer[end:]
        waiting.append(buffer)
    yield [*waiting, b"\n"]


def _header(path: Path, texts: Iterator[list[Any]]) -> tuple[list[str], int, bytes]:
    """The samples, the number of lines in the header, and the text that was read beyond it."""
    lines = 0
    for text in map(b"".join, texts):
        above = re.match(rb"(?:\xef\xbb\xbf)?(?:##.*\n|\s*\n)*+(#CHROM\t.*\n)?", text)
        assert above
        lines += text.count(b"\n", 0, above.end())
        if above[1]:
            if samples := [name.strip() for name in above[1].decode().rstrip().split("\t")[_SAMPLES:]]:
                return samples, lines, text[above.end() :]
            raise EdgewiseError(f"{path} lists variants but no samples. Give the VCF that holds the genotypes.")
        if above.end() < len(text):
            break
    raise EdgewiseError(
        f"{path} cannot be read as VCF (line {lines + 1}). It must be UTF-8 text that starts with lines of ##, then a "
        "#CHROM line, with tabs between its columns. A compressed file's name must end in .gz."
    )


def _parse(buffers: list[Any], samples: int, dosages: bool) -> _Piece:
    text = np.concatenate([np.frombuffer(buffer, np.uint8) for buffer in buffers])
    ends = np.append(0, np.flatnonzero(text == ord("\n")) + 1).astype(np.int32)
    every = pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(text))
    cells = pc.split_pattern(every, "\t", max_splits=_SAMPLES)
    first, lines = cells.offsets.to_numpy(), np.flatnonzero(~np.asarray(pc.ascii_is_space(every)))

    def refuse(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            raise _BadLine(int(lines[np.argmax(wrong)]), problem)

    def column(number: int) -> pa.Array:
        own = cells.values.take(first[lines] + number)
        text_buffers(own)[1].tobytes().decode()  # Arrow takes it for granted that this is UTF-8.
        return own

    refuse(np.diff(first)[lines] <= _SAMPLES, _PROBLEMS[vcf_cells.TOO_FEW])
    filters = column(_FILTER)
    passed = _by_label(filters, lambda label: "PASS" in (codes := set(label.split(";"))) or codes <= _NO_FAILURE) > 0
    varying = np.asarray(pc.not_equal(column(_ALT), "."))
    lines = lines[passed & varying]

    positions, formats, alts = column(_POS), column(_FORMAT), pc.split_pattern(column(_ALT), ",")
    whole = pc.and_(pc.ascii_is_decimal(positions), pc.less(pc.binary_length(positions), 19))
    refuse(~np.asarray(whole), "POS is not a whole number. Correct it.")
    calls = _by_label(formats, lambda label: keys.index("GT") if "GT" in (keys := label.split(":")) else -1)
    doses = _by_label(formats, lambda label: keys.index("DS") if "DS" in (keys := label.split(":")) else -1)
    refuse((calls < 0) & (doses < 0), "there is no GT, nor a DS for each ALT. Call the genotypes first.")
    dosed = (doses >= 0) & (dosages | (calls < 0))
    site, offsets = pc.list_parent_indices(alts).to_numpy(), alts.offsets.to_numpy()
    allele, last = np.arange(len(site)) - offsets[site] + 1, np.diff(offsets)
    lines = lines[site]

    starts, characters = text_buffers(cells.values)
    fields, called = np.where(dosed, doses, calls)[site], calls[site] == 0
    rows = np.column_stack([starts[first[lines] + _SAMPLES], fields, dosed[site], allele, last[site], called])
    counts = np.empty((len(rows), samples), np.uint16)
    row, sample, problem = vcf_cells.read_cells(characters, rows, DOSAGE_SCALE if dosed.any() else 1, counts)
    if problem:
        raise _BadLine(int(lines[row]), _PROBLEMS[problem].format(_SAMPLES + sample + 1))
    places = positions.cast(pa.int64()).to_numpy()[site]
    sites = {"no ALT": passed & ~varying, "split": last > 1, "both": (doses >= 0) & ~dosed, "no DS": dosages & ~dosed}
    variants = variant_table(column(_ID), column(_CHROM), places, alts.values, column(_REF))
    block, failed = counts if dosed.any() else encode(counts.astype(np.int8)), filters.filter(~passed).to_pylist()
    return _Piece(len(every), variants, block, {key: int(marks.sum()) for key, marks in sites.items()}, failed)


def _by_label(cells: pa.Array, function: Callable[[str], int]) -> np.ndarray:
    coded = cells.dictionary_encode()
    return np.array(list(map(function, coded.dictionary.to_pylist())), np.int64)[coded.indices.to_numpy()]
