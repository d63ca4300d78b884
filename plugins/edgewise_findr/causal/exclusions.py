"""Pairs in which the instrument probably acts on the target directly, so that an edge would not mean regulation."""

import numpy as np
import pandas as pd

from edgewise.plugin import Context, Inputs
from edgewise.plugin.genetics import USUAL_CIS_WINDOW, Genome, MarkerMap, Places, Standardised, has_places
from edgewise_findr.causal.sources import Sources, eqtls_among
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
        expression = [inputs[role] for role in ("expression", "targets") if role in inputs]
        self._note, self._expected = context.note, "positions" in inputs or any(map(has_places, expression))
        self.genome = Genome(inputs.get("positions"), inputs.matrix("genotypes"), expression, context.note)
        self.markers = MarkerMap.of(self.genome, samples)
        self.window = max(USUAL_CIS_WINDOW, self.markers.cis_window()) if window is None else window

    def outside_window(self, genes: list[str], variants: np.ndarray) -> np.ndarray:
        places = self.genome.genes(genes)
        return places.apart(self.genome.variants[variants]) > self.markers.cis_windows(places, None)

    def of_instruments(self, sources: Sources) -> Places:
        """A gene and its cis-eQTL each stand in for the other where that has no position."""
        return self.genome.variants[sources.variants].filled(self.genome.genes(sources.ids))

    def neighbourhoods(self, sources: Sources, targets: list[str], eqtl_rows: np.ndarray) -> tuple[Places, Places]:
        """The part of the chromosome that is near each instrument or linked to it, and the place of each target."""
        at, listed = self.of_instruments(sources), self.genome.genes(targets)
        placed = listed.filled(self.genome.variants.at(eqtl_rows))
        if self._expected:
            self.genome.check_placed("source", at.known, sources.ids, "No cis window applies to")
            self.genome.check_placed("target", placed.known & listed.known.any(), targets, "No cis window applies to")
        else:
            self._note("Without --positions, a neighbour that shares the source's eQTL can pass for its target.")
        return self.markers.linked_stretches(at, sources.genotypes, self.window), placed

    def describe(self, sources: Sources) -> pd.DataFrame:
        """Each source's id and symbol, and the place of its instrument."""
        at, chromosomes = self.of_instruments(sources), np.array([*self.genome.chromosomes, None], object)
        place = {"chromosome": chromosomes[at.chromosome], "position": pd.array(at.start.round(), "Int64")}
        return pd.DataFrame({"source": sources.ids, "symbol": self.genome.symbols(sources.ids), **place})


class Exclusions:
    """The targets that lie near a source's instrument, or whose own eQTL is linked to it."""

    def __init__(
        self, layout: Layout, sources: Sources, targets: list[str], eqtls: pd.DataFrame, instruments: Instruments
    ) -> None:
        (columns, rows), first_eqtl = eqtls_among(eqtls, targets).T, np.full(len(targets), -1)
        self._with_eqtl, self._starts = np.unique(columns, return_index=True)
        first_eqtl[self._with_eqtl] = rows[self._starts]
        self._stretches, self._places = layout.neighbourhoods(sources, targets, first_eqtl)
        rows, self._variants = np.unique(rows, return_inverse=True)  # each once, however many genes share it
        self._instruments, self._values = sources.genotypes, Standardised.of(instruments.values(rows))

    def in_cis(self, rows: np.ndarray | slice) -> np.ndarray:
        """For some sources and every target: the note `IN_CIS`, or 0."""
        own, targets = self._stretches[rows], self._places
        note = np.zeros((len(own.start), len(targets.start)), np.uint8)
        for chromosome in np.unique(own.chromosome[own.known]).tolist():
            at, on = np.ix_(own.chromosome == chromosome, targets.chromosome == chromosome)
            note[at, on] = IN_CIS * ((targets.end[on] >= own.start[at]) & (targets.start[on] <= own.end[at]))
        return note

    def notes(self, rows: np.ndarray | slice, own_column: np.ndarray, max_r2: float) -> tuple[np.ndarray, np.ndarray]:
        """Both kinds of note. Also each instrument's largest r2 with an eQTL of each target that has any."""
        note, r2 = self.in_cis(rows), Standardised.of(self._instruments[rows]).r2(self._values).take(self._variants, 1)
        r2 = r2 if r2.shape[1] == len(self._starts) else np.fmax.reduceat(r2, self._starts, axis=1)
        sources, linked = np.divmod(np.flatnonzero(r2 > max_r2 + _ROUNDING), r2.shape[1])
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
