"""Reading expression a few genes at a time, as counts wherever it once was counts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from edgewise.contract.context import Context
from edgewise.data.matrix import Matrix
from edgewise.expression.depth import Depth
from edgewise.expression.recognition import Counts, Step
from edgewise.expression.unscaling import smallest_positive
from edgewise.expression.vectors import stretches


@dataclass(frozen=True)
class Expression:
    """A matrix over the samples in use."""

    matrix: Matrix
    samples: list[str]
    covariates: np.ndarray
    """Orthonormal rows over the samples, the intercept first."""
    columns: np.ndarray | None
    steps: tuple[Step, ...] = ()
    depth: Depth | None = None
    """For counts."""

    def as_counts(self, counts: Counts, context: Context) -> Self:
        """Recovers them and estimates their depths, with a note."""
        recovered = "" if counts.kind == "counts" else "the counts were recovered, and "
        context.note(
            f"{self.matrix.name} holds {counts.kind}: {recovered}sequencing depth was removed, by Pearson residuals of "
            "a negative binomial model. --normalise none takes the values as they are."
        )
        genes, found = len(self.matrix.variables), self.then(counts.undo) if counts.undo else self
        if counts.scaled:
            parts = stretches(genes, len(self.samples), 1 << 21)
            unit = np.fmin.reduce(context.map(lambda part: smallest_positive(found.read(part)), parts))
            scale = np.nan_to_num(1 / unit)
            found = found.then(lambda values, *_: values * scale.astype(values.dtype))
        return replace(found, depth=Depth.of(found.read, genes, self.covariates, context))

    def then(self, step: Step) -> Self:
        return replace(self, steps=(*self.steps, step))

    def read(self, rows: np.ndarray | slice) -> np.ndarray:
        """Genes by samples. It may be a view."""
        values = self.matrix.dense(rows, self.columns)
        values = values if values.dtype.kind == "f" else values.astype(np.float32)
        for step in self.steps:
            values = step(values, rows, self.columns)
        return values
