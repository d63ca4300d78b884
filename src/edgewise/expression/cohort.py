"""The samples that a scorer of expression can use, and its covariates over them."""

from dataclasses import dataclass

import numpy as np

from edgewise.contract.context import Context
from edgewise.contract.inputs import Inputs
from edgewise.data.matrix import Matrix
from edgewise.data.samples import covariate_basis, shared_samples
from edgewise.errors import EdgewiseError, counted
from edgewise.expression.counts import Expression
from edgewise.expression.recognition import Normalise, samples_with_counts
from edgewise.expression.variables import FEWEST_FREE, Variables, variables_of

MEASURED = ("expression", "layer2", "layer3", "layer4", "targets")
"""The inputs that hold measurements, which may be counts."""


def usable_samples(inputs: Inputs, how: Normalise, context: Context) -> list[str]:
    """Those that every matrix has, and in which something was counted."""
    measured: list[Matrix] = [inputs[name] for name in MEASURED if name in inputs]
    described = [inputs[name] for name in ("genotypes", "groups", "covariates") if name in inputs]
    samples = shared_samples([*measured, *described], context.note)
    for matrix in measured:
        samples = samples_with_counts(matrix, samples, how, context)
    return samples


@dataclass(frozen=True)
class Cohort:
    samples: list[str]
    covariates: np.ndarray
    """Orthonormal rows over the samples: the intercept, and then the covariates."""
    how: Normalise
    components: int = 0
    """How many of the covariates are principal components of the genotypes."""

    @classmethod
    def of(
        cls, inputs: Inputs, how: Normalise, context: Context, samples: list[str] | None = None, name: str = ""
    ) -> "Cohort":
        """All usable samples or these, less any that lack a covariate. An error calls them by `name`."""
        samples = usable_samples(inputs, how, context) if samples is None else samples
        samples, basis = covariate_basis(inputs.get("covariates"), samples, context.note)
        if len(samples) < len(basis) + FEWEST_FREE:
            cure = f", or fewer than {counted(len(basis) - 1, 'covariate column')}; a column of ids is no covariate"
            raise EdgewiseError(
                f"{name or inputs['expression'].origin} has {counted(len(samples), 'usable sample')}, and "
                f"{len(basis) + FEWEST_FREE} are needed. Give more samples{cure * (len(basis) > 1)}."
            )
        return cls(samples, basis, how)

    @property
    def free(self) -> int:
        return len(self.samples) - len(self.covariates)

    @property
    def given(self) -> str:
        """Words for a methods section."""
        parts = ["the covariates"] * (len(self.covariates) > 1 + self.components)
        parts += [f"{counted(self.components, 'principal component')} of the genotypes"] * bool(self.components)
        return f" given {' and '.join(parts)}" * bool(parts)

    def read(self, matrix: Matrix, context: Context) -> Expression:
        return Expression.of(matrix, self.samples, self.how, context, self.covariates)

    def variables(
        self, matrix: Matrix, context: Context, rows: np.ndarray | None = None, *, compact: bool = False
    ) -> Variables:
        """Prepare these rows, or all. Leaves out, with a note, the variables that cannot be tested.

        With `compact`, large data are held in single precision, and very large data are not held but `Recomputed`.
        """
        return variables_of(self.read(matrix, context), rows, self.covariates, context, compact)
