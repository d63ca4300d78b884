"""Pairs in which the instrument probably acts on the target directly, so that an edge would not mean regulation."""

import numpy as np
import pandas as pd

from edgewise.plugin import Context, EdgewiseError, Inputs, Matrix, counted, some
from edgewise.plugin.genetics import USUAL_CIS_WINDOW, Genome, MarkerMap, Places, Standardised, has_places
from edgewise_findr.causal.sources import Eqtls, Sources
from edgewise_findr.instruments import Instruments
from edgewise_findr.likelihood import STRONG
from edgewise_findr.rows import Rows

LINKED, IN_CIS, ALIKE, OF_ANOTHER_CAUSE = 3, 4, 5, 6
"""Positions among the scorer's notes."""

_COPY, _FEW_PARTNERS = 0.9, 2
_ROUNDING = 1e-12


class Layout:
    """Where the genes and variants of a call lie, from every input that says."""

    def __init__(self, inputs: Inputs, samples: list[str], window: int | None, context: Context) -> None:
        self._genotypes, self._note = inputs.matrix("genotypes"), context.note
        self._matrices: list[Matrix] = [inputs[role] for role in ("expression", "targets") if role in inputs]
        self._expected = "positions" in inputs or any(map(has_places, self._matrices))
        self.genome = Genome(inputs.get("positions"), [*self._matrices, self._genotypes], context.note)
        self.variants = self.genome.of_variants(self._genotypes)
        self.markers = MarkerMap.of(self._genotypes, self.variants, samples, len(self.genome.chromosomes))
        self.window = max(USUAL_CIS_WINDOW, self.markers.cis_window()) if window is None else window

    def genes(self, ids: list[str]) -> Places:
        first, *others = (self.genome.of_genes(matrix, ids) for matrix in self._matrices)
        return first.filled(others[0]) if others else first

    def cis_only(self, eqtls: Eqtls) -> Eqtls:
        """A variant that lies elsewhere acts through some other gene, and is no instrument."""
        ids, rows = np.array(list(eqtls), object), np.concatenate(list(eqtls.values()))
        owner = np.repeat(np.arange(len(ids)), [len(own) for own in eqtls.values()])
        places, window = self.genes(list(eqtls))[owner], max(self.window, USUAL_CIS_WINDOW)
        self.genome.check_shared(places, self.variants, self._genotypes)
        far = places.apart(self.variants[rows]) > np.maximum(self.markers.cis_windows(places, None), window)
        names, why = some(dict.fromkeys(ids[owner[far]])), f"more than {window:,} bases from its gene"
        if far.all():
            raise EdgewiseError(f"Every eQTL lies {why} ({names}). Use cis-eQTLs, and positions of one genome build.")
        if far.any():
            self._note(f"Left out {counted(int(far.sum()), 'eQTL')} whose variant lies {why}: {names}.")
        kept: Eqtls = {}
        for gene, row in zip(ids[owner[~far]], rows[~far].tolist(), strict=True):
            kept.setdefault(gene, []).append(row)
        return kept

    def outside_window(self, genes: list[str], variants: np.ndarray) -> np.ndarray:
        places = self.genes(genes)
        return places.apart(self.variants[variants]) > self.markers.cis_windows(places, None)

    def of_instruments(self, sources: Sources) -> Places:
        """A gene and its cis-eQTL each stand in for the other where that has no position."""
        return self.variants[sources.variants].filled(self.genes(sources.ids))

    def neighbourhoods(self, sources: Sources, targets: list[str], eqtls: Eqtls) -> tuple[Places, Places]:
        """The part of the chromosome that is near each instrument or linked to it, and the place of each target."""
        at, listed = self.of_instruments(sources), self.genes(targets)
        first = np.array([eqtls[gene][0] if gene in eqtls else -1 for gene in targets])
        of_eqtls = self.variants[first]
        of_eqtls.chromosome[first < 0] = -1
        placed = listed.filled(of_eqtls)
        if not self._expected:
            self._note("Without --positions, a neighbour that shares the source's eQTL can pass for its target.")
        for kind, places, names in (("source", at, sources.ids), ("target", placed, targets)) if self._expected else ():
            if not (listed if kind == "target" else at).known.any():
                raise self.genome.unplaced(kind, names)
            if unplaced := [names[row] for row in np.flatnonzero(~places.known)]:
                self._note(
                    f"No cis window applies to {counted(len(unplaced), kind)} with no position: {some(unplaced)}."
                )
        return self.markers.linked_stretches(at, sources.genotypes, self.window), placed

    def describe(self, sources: Sources) -> pd.DataFrame:
        """Each source's id and symbol, and the place of its instrument."""
        at, chromosomes = self.of_instruments(sources), np.array([*self.genome.chromosomes, None], object)
        place = {"chromosome": chromosomes[at.chromosome], "position": pd.array(at.start.round(), "Int64")}
        return pd.DataFrame({"source": sources.ids, "symbol": self.genome.symbols(sources.ids), **place})


class Exclusions:
    """The targets that lie near a source's instrument, or whose own eQTL is linked to it."""

    def __init__(
        self,
        layout: Layout,
        sources: Sources,
        targets: list[str],
        eqtls: Eqtls,
        instruments: Instruments,
        max_r2: float,
    ) -> None:
        self._stretches, self._places = layout.neighbourhoods(sources, targets, eqtls)
        self._instruments, self._max_r2 = sources.genotypes, max_r2
        self._with_eqtl = np.flatnonzero([gene in eqtls for gene in targets])
        lists = [eqtls[targets[column]] for column in self._with_eqtl]
        # A variant is held once, however many genes share it.
        rows, self._variants = np.unique(np.array([row for own in lists for row in own], np.intp), return_inverse=True)
        self._starts, self._values = np.cumsum([0, *map(len, lists)])[:-1], Standardised.of(instruments.values(rows))

    def in_cis(self, rows: np.ndarray | slice) -> np.ndarray:
        """For some sources and every target: the note `IN_CIS`, or 0."""
        own, targets = self._stretches[rows], self._places
        note = np.zeros((len(own.start), len(targets.start)), np.uint8)
        for chromosome in np.unique(own.chromosome[own.known]).tolist():
            at, on = np.ix_(own.chromosome == chromosome, targets.chromosome == chromosome)
            note[at, on] = IN_CIS * ((targets.end[on] >= own.start[at]) & (targets.start[on] <= own.end[at]))
        return note

    def notes(self, rows: np.ndarray | slice, own_column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both kinds of note. Also each instrument's largest r2 with an eQTL of each target that has any."""
        note, r2 = self.in_cis(rows), Standardised.of(self._instruments[rows]).r2(self._values)[:, self._variants]
        r2 = r2 if r2.shape[1] == len(self._starts) else np.fmax.reduceat(r2, self._starts, axis=1)
        sources, linked = np.nonzero(r2 > self._max_r2 + _ROUNDING)
        note[sources, self._with_eqtl[linked]] = LINKED
        note[own_column >= 0, own_column[own_column >= 0]] = 0
        return note, r2

    def r2_at(self, r2: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """For some pairs, with NaN for a target that has no eQTL."""
        found, has_eqtl = np.full(len(targets), np.nan), np.isin(targets, self._with_eqtl, kind="table")
        found[has_eqtl] = r2[sources[has_eqtl], np.searchsorted(self._with_eqtl, targets[has_eqtl])]
        return found


def mark_alike(rows: Rows) -> None:
    """Note the pairs that look like one gene measured twice, as when reads map to a pseudogene or a paralogue.

    Such a pair correlates almost perfectly, or else strongly and alone: a true regulator tends to have more partners.
    """
    cells = rows.notable[rows.note.take(rows.notable) == 0]
    sources, targets = rows.ends(cells)
    r = rows.correlation(sources, targets)
    limit = np.where(rows.count(cells[abs(r) > STRONG]) <= _FEW_PARTNERS, STRONG, _COPY)
    rows.note.put(cells[r > limit[sources]], ALIKE)
