"""The samples that a scorer of expression can use, and its covariates over them."""

from dataclasses import dataclass, replace

import numpy as np

from edgewise.contract.context import Context
from edgewise.contract.inputs import Inputs
from edgewise.data.ids import positions
from edgewise.data.matrix import Matrix
from edgewise.data.samples import covariate_basis, shared_samples
from edgewise.errors import EdgewiseError, counted, some
from edgewise.expression.depth import Depth
from edgewise.expression.loading import Loading, adjust_alike
from edgewise.expression.recognition import Counts, Normalise, recognise
from edgewise.expression.variables import FEWEST_FREE, Expression, Variables, variables_of
from edgewise.expression.vectors import stretches

_MEASURED = ("expression", "layer2", "layer3", "layer4", "targets")


@dataclass(frozen=True)
class Cohort:
    inputs: Inputs
    samples: list[str]
    covariates: np.ndarray
    """Orthonormal rows over the samples: the intercept, and then the covariates."""
    how: Normalise
    counts: dict[Matrix, Counts | None]
    """What each table of measurements holds."""
    components: int = 0
    """How many of the covariates are principal components of the genotypes."""

    @classmethod
    def of(cls, inputs: Inputs, how: Normalise, context: Context, samples: list[str] | None = None) -> "Cohort":
        """All usable samples or these, ready to be tested."""
        cohort = cls.usable(inputs, how, context)
        return cohort.split({inputs["expression"].origin: samples or cohort.samples}, context)[0]

    @classmethod
    def usable(cls, inputs: Inputs, how: Normalise, context: Context) -> "Cohort":
        """The samples that every matrix has, and in which something was counted. It has no covariates yet."""
        counts = {inputs[name]: recognise(inputs[name], how, context) for name in _MEASURED if name in inputs}
        described = [inputs[name] for name in ("genotypes", "groups", "covariates") if name in inputs]
        samples = shared_samples([*counts, *described], context.note)
        for matrix in filter(counts.get, counts):
            samples = _not_empty(matrix, samples, context)
        return cls(inputs, *covariate_basis(None, samples, context.note), how, counts)

    def within(self, samples: list[str], context: Context) -> "Cohort":
        """These samples, less any that lack a covariate."""
        if covariates := self.inputs.get("covariates"):
            size, cure = len(samples) * sum(map(len, covariates.levels.values())), "Give fewer --covariates, or none."
            context.require_memory(32 * size, f"Adjusting for {some(covariates.variables)}", cure)
        samples, basis = covariate_basis(covariates, samples, context.note)
        return replace(self, samples=samples, covariates=basis)

    def split(self, members: dict[str, list[str]], context: Context) -> list["Cohort"]:
        """A cohort for each named set of samples. If any shows a table's `Loading`, it joins the covariates of all."""
        cohorts = [self.within(samples, context) for samples in members.values()]
        for name, cohort in zip(members, cohorts, strict=True):
            if cohort.free < FEWEST_FREE:
                rank = len(cohort.covariates)
                cure = f", or fewer than {counted(rank - 1, 'covariate column')}; a column of ids is no covariate"
                raise EdgewiseError(
                    f"{name} has {counted(len(cohort.samples), 'usable sample')}, and {rank + FEWEST_FREE} are needed. "
                    f"Give more samples{cure if rank > 1 else ''}."
                )
        return self._given_loading(cohorts, context)

    def given_loading(self, context: Context) -> "Cohort":
        """With any table's `Loading` among the covariates, as `split` gives it."""
        return self._given_loading([self], context)[0]

    def _given_loading(self, cohorts: list["Cohort"], context: Context) -> list["Cohort"]:
        for matrix in [matrix for matrix, counts in self.counts.items() if not counts and self.how != "none"]:
            loadings = [Loading(matrix, cohort.samples, cohort.covariates) for cohort in cohorts]
            if which := adjust_alike(loadings):
                context.note(
                    f"Nearly all {which} of {matrix.name} rise and fall together, as "
                    "when samples differ in loading or depth, so that joined the covariates. --normalise none takes "
                    "the values as they are."
                )
                pairs = zip(cohorts, loadings, strict=True)
                cohorts = [replace(cohort, covariates=loading.covariates) for cohort, loading in pairs]
        return cohorts

    @property
    def free(self) -> int:
        return len(self.samples) - len(self.covariates)

    @property
    def given(self) -> str:
        """Words for a methods section."""
        parts = ["the covariates"] if len(self.covariates) > 1 + self.components else []
        if self.components:
            parts.append(f"{counted(self.components, 'principal component')} of the genotypes")
        return f" given {' and '.join(parts)}" if parts else ""

    def read(self, matrix: Matrix, context: Context) -> Expression:
        """Counts are recovered and their depths estimated, with a note."""
        columns, counts, depth = matrix.columns(self.samples), self.counts[matrix], None

        def read(rows: np.ndarray | slice) -> np.ndarray:
            values = matrix.dense(rows, columns)
            values = values if values.dtype.kind == "f" else values.astype(np.float32)
            return counts.undo(values, rows, slice(None) if columns is None else columns) if counts else values

        if counts:
            recovered = "" if counts.kind == "counts" else "the counts were recovered, and "
            context.note(
                f"{matrix.name} holds {counts.kind}: {recovered}sequencing depth was removed, by Pearson residuals of "
                "a negative binomial model. --normalise none takes the values as they are."
            )
            depth = Depth.of(read, len(matrix.variables), self.covariates, context)
        rows = np.arange(len(matrix.variables))
        return Expression(matrix, read, self.covariates, depth, rows, np.zeros_like(rows))

    def variables(
        self, matrix: Matrix, context: Context, rows: np.ndarray | None = None, *, compact: bool = False
    ) -> Variables:
        """Prepare these rows, or all. Leaves out, with a note, the variables that cannot be tested.

        With `compact`, large data are held in single precision, and very large data are computed when they are needed.
        """
        expression = self.read(matrix, context)
        return variables_of(expression if rows is None else replace(expression, rows=rows), context, compact)


def without_depth(matrix: Matrix, how: Normalise, context: Context) -> Matrix:
    """The residuals of counts, and any other values as they are. They are dense, and may be a view."""
    cohort = Cohort.usable(Inputs(expression=matrix), how, context)
    expression, genes, samples = cohort.read(matrix, context), len(matrix.variables), len(cohort.samples)
    context.require_memory(16 * genes * samples, f"Reading {matrix.origin}", "Use fewer genes.")
    if depth := expression.depth:
        values = np.vstack([depth.residuals(expression.read(part)) for part in stretches(genes, samples)])
    else:
        values = np.ascontiguousarray(expression.read(slice(None)))
    return Matrix(origin=matrix.origin, values=values, variables=matrix.variables, samples=cohort.samples)


def _not_empty(matrix: Matrix, samples: list[str], context: Context) -> list[str]:
    """Leaves out, with a note, the samples in which nothing was counted, such as empty droplets."""
    filled = np.count_nonzero(matrix.dense(slice(None, None, len(matrix.variables) // 50 + 1)), axis=0) > 0
    for part in stretches(len(matrix.variables), len(filled), 1 << 22):
        if not filled.all():
            filled[~filled] = abs(matrix.values[part][:, ~filled]).sum(axis=0) != 0
    kept = [samples[at] for at in np.flatnonzero(filled[positions(samples, matrix.samples)]).tolist()]
    if len(kept) < len(samples):
        context.note(f"Left out {counted(len(samples) - len(kept), 'sample')} of {matrix.name} with no counts at all.")
    return kept
