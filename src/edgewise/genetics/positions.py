"""The places of genes and variants on one genome, from every input that has any."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.matrix import Matrix
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, counted, some
from edgewise.genetics.chromosomes import chromosome_keys

_LONGEST_GENE = 5_000_000
_PLACE_IN_ID = r"^(?P<chromosome>chr[0-9A-Za-z]+[:_]|[0-9XY]{1,2}:)(?P<position>[0-9]{3,10})(?:$|[:_][A-Za-z<])"


@dataclass(frozen=True)
class Places:
    """One entry for each gene or variant."""

    chromosome: np.ndarray
    """A position in `Genome.chromosomes`, or -1 where the place is unknown."""
    start: np.ndarray
    end: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Places":
        return Places(self.chromosome[rows], self.start[rows], self.end[rows])

    def at(self, rows: np.ndarray) -> "Places":
        """With an unknown place for row -1."""
        return self[rows].where(rows >= 0, _unknown(len(rows)))

    def where(self, chosen: np.ndarray, other: "Places") -> "Places":
        return Places(*(np.where(chosen, mine, vars(other)[name]) for name, mine in vars(self).items()))

    @property
    def known(self) -> np.ndarray:
        return self.chromosome >= 0

    def filled(self, other: "Places") -> "Places":
        """With the other's place wherever this has none."""
        return self if self.known.all() or not other.known.any() else self.where(self.known, other)

    def apart(self, other: "Places") -> np.ndarray:
        """The bases between each place and its fellow: infinite across chromosomes, and NaN if either is unknown."""
        gaps = np.maximum(other.start - self.end, self.start - other.end).clip(0)
        return np.where(self.known & other.known, np.where(self.chromosome == other.chromosome, gaps, np.inf), np.nan)


class Genome:
    """Places from a table of positions, or else from the columns of a matrix's own file."""

    def __init__(
        self, table: Table | None, genotypes: Matrix, expression: Sequence[Matrix], note: Callable[[str], None]
    ) -> None:
        self._table, self.genotypes, self._note = table, genotypes, note
        of_variants, *of_genes = own = [_own_places(matrix) for matrix in (genotypes, *expression)]
        columns = [one["chromosome"] for one in (*own, table.data if table else None) if one is not None]
        keys = chromosome_keys(name for column in columns for name in pc.unique(column).to_pylist() if name)
        self.chromosomes = sorted(set(keys.values()) - {""}, key=lambda key: (not key.isdecimal(), len(key), key))
        position = {key: index for index, key in enumerate(self.chromosomes)}
        self._names = pa.array(list(keys), pa.string())
        self._codes = np.array([*(position.get(key, -1) for key in keys.values()), -1], np.int32)
        self._own_genes = [(matrix, self._places(one)) for matrix, one in zip(expression, of_genes, strict=True) if one]
        self.variants = self._places(of_variants) if of_variants else _unknown(genotypes.shape[1])
        # A genotype file's own positions come first: a table may be of another build.
        if table is not None and self.variants.known.mean() <= 0.5:
            self.variants = self.variants.filled(self._listed(genotypes.variables)[0])

    def _places(self, columns: pa.Table) -> Places:
        point = "position" in columns.column_names
        start = np.asarray(columns["position" if point else "start"], np.float64)
        end = start if point else np.asarray(columns["end"], np.float64)
        if not point:  # some tables give the ends of a gene on the minus strand in its own direction
            start, end = np.fmin(start, end), np.fmax(start, end)
        codes = self._codes[np.asarray(pc.index_in(columns["chromosome"], self._names).fill_null(-1))]
        codes[np.isnan(start)] = -1
        return Places(codes, start, end)

    def genes(self, ids: Sequence[str]) -> Places:
        places = self._listed(ids)[0]
        for matrix, own in self._own_genes:
            places = places.filled(own.at(matrix.positions(ids)))
        return places

    def symbols(self, ids: Sequence[str]) -> list[str | None]:
        names = self._table.text("name", blank=True) if self._table is not None and "name" in self._table else []
        return [names[row] or None if names and row >= 0 else None for row in self._listed(ids)[1]]

    def check_placed(self, kind: str, known: np.ndarray, ids: Sequence[str] | None, consequence: str) -> None:
        """Refuse these genes, or with None the variants, if none has a place. Note those that lack one."""
        first, table = np.flatnonzero(~known)[:6], self._table
        examples = self.genotypes.names(first) if ids is None else [ids[at] for at in first]
        if not known.any():
            has = "" if table is None else f"; {table.origin} has {some(table.text('id', blank=True), 3)}"
            raise EdgewiseError(
                f"No {kind} ({some(examples, 3)}) has a position. List them in --positions by these ids{has}."
            )
        if examples:
            self._note(f"{consequence} {counted(int((~known).sum()), kind)} with no position: {some(examples)}.")

    def _listed(self, ids: Sequence[str]) -> tuple[Places, np.ndarray]:
        """The table's place for each id, found by its id or else by its name; and its first row there or -1."""
        if self._table is None:
            return _unknown(len(ids)), np.full(len(ids), -1)
        places, owner = self._places(self._table.data), pd.Index(ids).get_indexer(self._table.text("id", blank=True))
        if "name" in self._table:
            by_name = pd.Index(ids).get_indexer(self._table.text("name", blank=True))
            owner = np.where((owner >= 0) | np.isin(by_name, owner), owner, by_name)
        rows = pd.DataFrame({"id": owner, "on": places.chromosome, "start": places.start, "end": places.end})
        rows = rows[(owner >= 0) & places.known].reset_index(names="row")
        if not rows["id"].is_unique:
            rows = self._merged(rows, np.bincount(places.chromosome[places.known]), ids)
        rows = rows.set_index("id").reindex(range(len(ids)))
        found = Places(np.asarray(rows["on"].fillna(-1), np.int32), np.asarray(rows["start"]), np.asarray(rows["end"]))
        return found, np.asarray(rows["row"].fillna(-1), np.intp)

    def _merged(self, rows: pd.DataFrame, sizes: np.ndarray, ids: Sequence[str]) -> pd.DataFrame:
        """One row for each id. Transcripts merge into their gene, and a copy on a patch or on Y gives way."""
        assert self._table is not None
        rows = rows.groupby(["id", "on"], as_index=False).agg({"row": "min", "start": "min", "end": "max"})
        size = pd.Series(sizes[rows["on"]])
        rows = rows[size >= size.groupby(rows["id"]).transform("max") / 3]
        unclear = rows["id"].duplicated(keep=False) | (rows["end"] - rows["start"] > _LONGEST_GENE)
        if names := [ids[at] for at in rows["id"][unclear].unique()]:
            self._note(f"{self._table.name} has several places for {counted(len(names), 'id')}: {some(names)}.")
        return rows[~unclear]

    def check_shared(self, genes: Places) -> None:
        """Refuse genes and variants that lie on different chromosomes because these are named differently."""
        size = len(self.chromosomes)
        counts = [np.bincount(places.chromosome[places.known], minlength=size) for places in (genes, self.variants)]
        if not all(count.any() for count in counts):
            return
        shared = (counts[0] > 0) & (counts[1] > 0)
        apart = [[self.chromosomes[at] for at in np.flatnonzero((count > 0) & ~shared)] for count in counts]
        words = f"No variant of {self.genotypes.name} is on the genes' chromosomes {some(apart[0])}"
        words += f", and no gene on its chromosomes {some(apart[1])}."
        if all(count[shared].sum() < count.sum() / 2 for count in counts):
            raise EdgewiseError(f"{words} Name them alike, for instance with bcftools annotate --rename-chrs.")
        if all(apart):
            self._note(words)


def has_places(matrix: Matrix) -> bool:
    names = set() if matrix.annotations is None else set(matrix.annotations.column_names)
    return {"chromosome", "position"} <= names or {"chromosome", "start", "end"} <= names


def _own_places(matrix: Matrix) -> pa.Table | None:
    """From a matrix's file: its columns of positions, or else ids such as chr1_12345_A_G and 1:12345."""
    if has_places(matrix):
        return matrix.annotations
    if not all(re.match(_PLACE_IN_ID, name) for name in matrix.names(slice(3))):
        return None
    parts = pc.extract_regex(pa.array(matrix.variables, pa.string()), _PLACE_IN_ID).flatten()
    return pa.table({"chromosome": pc.utf8_rtrim(parts[0], ":_"), "position": parts[1].cast(pa.float64())})


def _unknown(count: int) -> Places:
    nowhere = np.full(count, np.nan)
    return Places(np.full(count, -1, np.int32), nowhere, nowhere)
