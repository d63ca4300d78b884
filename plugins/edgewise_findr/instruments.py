"""Variants, or any other groupings of the samples, as instruments."""

from typing import Literal

import numpy as np

from edgewise.plugin import Context, EdgewiseError, Matrix, counted, some
from edgewise.plugin.expression import normal_scores, stretches
from edgewise_findr.frames import Frames, contrasts_of
from edgewise_findr.replicates import between_donors

Coding = Literal["auto", "discrete", "dosage", "continuous"]

_MOST_NUMBERED_GROUPS = 30


class Instruments:
    """Some rows of the genotypes, each taken as groups, as a dosage, or as a measurement to be rank-normalised."""

    def __init__(
        self,
        genotypes: Matrix,
        rows: np.ndarray,
        samples: list[str],
        coding: Coding,
        context: Context,
        donors: np.ndarray | None,
    ) -> None:
        self.genotypes, self.samples, missing = genotypes, samples, 0
        self.labelled, self.discrete, self.ranked, self.thinned, varies = np.zeros((5, genotypes.shape[1]), bool)
        self.repeats = np.flatnonzero([] if donors is None else donors != np.arange(len(samples)))
        self.labelled[genotypes.positions(list(genotypes.levels)) if genotypes.levels else []] = True
        for part in (rows[part] for part in stretches(len(rows), len(samples))):
            ordered, labelled = np.sort(genotypes.dense(part, samples)), self.labelled[part]
            levels = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
            whole = ~(ordered > np.floor(ordered)).any(axis=1)
            grouped = labelled | (whole & (levels <= _MOST_NUMBERED_GROUPS)) | ((levels <= 3) & (coding != "dosage"))
            if coding == "discrete" and not (grouped | whole).all():
                raise EdgewiseError(
                    f"{genotypes.origin}: {genotypes.names(part[~(grouped | whole)])[0]} holds fractions, which "
                    "are no groups. Leave --instrument at auto, which reads them as dosages, or supply hard calls."
                )
            self.discrete[part] = grouped if coding == "auto" else labelled | (coding == "discrete")
            outside = ((ordered < 0) | (ordered > 2)).any(axis=1)
            self.ranked[part] = ~self.discrete[part] & (outside if coding == "auto" else coding == "continuous")
            varies[part] = levels > 1
            if donors is not None:  # A grouping with about one donor to a group is what made those samples alike.
                several = ~self.discrete[part] | (2 * levels <= len(samples) - len(self.repeats))
                self.thinned[part] = varies[part] & several & between_donors(genotypes.dense(part, samples), donors)
            missing += int(np.isnan(ordered[levels > 1]).sum())
        for kind, marks in ("dosages", ~self.discrete & ~self.ranked), ("continuous", self.ranked):
            if coding == "auto" and (count := int((varies & marks).sum())):
                context.note(f"{genotypes.name}: read {counted(count, 'variant')} as {kind}.")
        if count := int(self.thinned.sum()):
            context.note(
                f"The samples look like replicates of {len(samples) - len(self.repeats):,} donors, so one of each was "
                f"used for {counted(count, 'variant')} (--no-ancestry uses all). Means of the replicates may find more."
            )
        if missing:
            context.note(
                f"{genotypes.name}: {counted(missing, 'call')} missing; a variant is tested on the samples that it has."
            )

    def values(self, rows: np.ndarray) -> np.ndarray:
        values = np.array(self.genotypes.dense(rows, self.samples), np.float64)
        values[np.ix_(self.thinned[rows], self.repeats)] = np.nan
        if self.ranked[rows].any():
            values[self.ranked[rows]] = normal_scores(values[self.ranked[rows]])
        return values

    def contrasts(self, rows: np.ndarray) -> np.ndarray:
        return contrasts_of(self.values(rows), self.discrete[rows])

    def testable(self, rows: np.ndarray, covariates: np.ndarray, context: Context) -> np.ndarray:
        """These rows, without those that can show no effect."""
        parts = (rows[part] for part in stretches(len(rows), 3 * len(self.samples)))
        usable = np.hstack(context.map(lambda part: Frames.of(covariates, None, self.contrasts(part)).sound, parts))
        names = some(self.genotypes.names(rows[~usable][:6]))
        why = "monomorphic, explained by the covariates, or with too few samples for its groups"
        if not usable.any():
            raise EdgewiseError(f"{self.genotypes.origin}: every variant ({names}) is {why}. Check its values.")
        if not usable.all():
            context.note(f"Left out {counted(int((~usable).sum()), 'variant')} as {why}: {names}.")
        return rows[usable]
