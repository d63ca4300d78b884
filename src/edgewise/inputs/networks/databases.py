"""What the readers of interaction databases share: choosing rows by organism and by kind of evidence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.contract.reading import Reading
from edgewise.data.ids import heading
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, flag, some, unknown
from edgewise.inputs.text.source import TableSource

DATABASE_OPTIONS = ("channel", "evidence_type", "organism", "id_type")

# Yeast is a species in STRING and a strain in BioGRID.
_SAME_ORGANISM = (
    ("9606", "human", "homosapiens"),
    ("10090", "mouse", "musmusculus"),
    ("10116", "rat", "rattusnorvegicus"),
    ("4932", "559292", "yeast", "saccharomycescerevisiae"),
)


def refuse_options(source: TableSource, reading: Reading, database: str, *names: str) -> None:
    for name in names:
        if getattr(reading, name) is not None:
            raise EdgewiseError(f"{source.origin}, from {database}, has nothing for {flag(name)} to choose. Omit it.")


def listed(text: str | None) -> list[str]:
    return (list(dict.fromkeys(filter(None, map(str.strip, text.split(","))))) or [text]) if text else []


def coded(codes: np.ndarray, labels: Sequence[str]) -> pa.DictionaryArray:
    """A text column that knows only the labels in use, so that rows left out leave no nodes behind."""
    used = np.zeros(len(labels), bool)
    used[codes] = True
    return pa.DictionaryArray.from_arrays((np.cumsum(used, dtype=np.int32) - 1)[codes], pa.array(labels).filter(used))


class Interactions:
    """A database's rows, and which are still wanted. Each step that leaves some out says so in the table's notes."""

    def __init__(self, table: Table, noun: str = "row") -> None:
        self.table, self.noun, self.wanted = table, noun, np.ones(len(table), bool)
        self.one, self.other, self.ids = table.shared_codes("source", "target")

    def keep(self, wanted: np.ndarray, others: str) -> None:
        before = np.count_nonzero(self.wanted)
        self.wanted &= wanted
        if not (left := np.count_nonzero(self.wanted)):
            raise EdgewiseError(f"{self.table.origin}: only {self.noun}s {others} are left. Choose others.")
        self.table.note_count("left out", before - left, self.noun, others)

    def having(self, column: str, names: Sequence[str], kind: str, separator: str | None = None) -> np.ndarray:
        """The rows whose cell is, or lists, one of the names."""
        codes, labels = self.table.codes(column, blank=True)
        cells = [label.split(separator) if separator else [label] for label in labels]
        known = {name: heading(name) for name in sorted({name for cell in cells for name in cell})}
        wanted = set(map(heading, names))
        for name in names:
            if heading(name) not in known.values():
                raise unknown(f"{kind} in {self.table.origin} named", name, known)
        return np.array([*(any(known[name] in wanted for name in cell) for cell in cells), False])[codes]

    def keep_organism(self, asked: str | None) -> None:
        """Keep the rows within one organism, by the columns taxon_a and taxon_b, and name_a and name_b if present.

        A download for one organism also holds its interactions with others, so by default that is the organism which
        every row has. Where there is none, gene names would mix, and the user must choose.
        """
        one, other, taxa = self.table.shared_codes("taxon_a", "taxon_b")
        names = dict.fromkeys(taxa, "")
        for end in (end for end in "ab" if f"name_{end}" in self.table):
            distinct = self.table.data.group_by([f"taxon_{end}", f"name_{end}"]).aggregate([])
            names |= {taxon: name for taxon, name in map(dict.values, distinct.to_pylist()) if name}
        if not (known := np.array([not taxon.startswith("-") for taxon in taxa])).all():
            # A small molecule has the taxon -1, and goes with its partner's organism.
            one, other = np.where(known[one], one, other), np.where(known[other], other, one)
        rows = np.bincount(np.append(one, other[one != other]), minlength=len(taxa))
        if asked == "all":
            if np.count_nonzero(rows) > 1:
                self.table.note("an id that several organisms use is one node")
            return
        if asked is None:
            found = np.flatnonzero(rows == len(one)).tolist()
        else:
            word = heading(asked)
            spellings = next((same for same in _SAME_ORGANISM if word in same), (word,))
            found = [at for at, taxon in enumerate(taxa) if taxon in spellings]
            found = found or [at for at, taxon in enumerate(taxa) if word and heading(names[taxon]).startswith(word)]
        if len(found) != 1:
            problem = "holds several organisms" if found or asked is None else f"has no organism {asked!r}"
            present = (f"{taxa[at]} {names[taxa[at]]}".strip() for at in np.argsort(-rows, kind="stable") if rows[at])
            raise EdgewiseError(
                f"{self.table.origin} {problem}. Give --organism one of these taxon ids, or all: {some(present, 12)}."
            )
        self.keep((one == found[0]) & (other == found[0]), f"outside the organism {taxa[found[0]]}")

    def network(self, one: np.ndarray, other: np.ndarray, columns: dict[str, Any], **facts: Any) -> Table:
        """The edges between these positions in `ids`. Facts that are empty are left out."""
        data = pa.table({"source": coded(one, self.ids), "target": coded(other, self.ids), **columns})
        facts = {name: fact for name, fact in facts.items() if fact != ""}
        return Table(self.table.origin, data=data, facts=facts, notes=self.table.notes)
