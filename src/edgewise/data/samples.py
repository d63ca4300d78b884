"""The samples of an analysis: those that its inputs share, by id, and that have every covariate."""

from collections.abc import Callable, Sequence

import numpy as np

from edgewise.data.ids import as_text, heading
from edgewise.data.matrix import Matrix
from edgewise.errors import EdgewiseError, counted, some

_ALIASED = 1e-7


def shared_samples(matrices: Sequence[Matrix], note: Callable[[str], None], *, fewest: int = 3) -> list[str]:
    """The samples that every matrix has, in the order of the first. Those left out are counted through `note`."""
    first = matrices[0]
    shared = first.samples
    for matrix in matrices[1:]:
        unnamed = (one.samples == as_text(range(len(one.samples))) for one in (first, matrix))
        if len(matrix.samples) != len(first.samples) and all(unnamed):
            raise EdgewiseError(
                f"{first.origin} has {len(first.samples):,} samples and {matrix.origin} has {len(matrix.samples):,}, "
                "and neither names them. Give both a DataFrame index of sample ids, so that they can be matched."
            )
        present = set(matrix.samples)
        matched = [sample for sample in shared if sample in present]
        if len(matched) < min(fewest, len(shared)):
            cure = "Samples are matched by id: use the same ids in both."
            if set(first.variables) & present or set(first.samples) & set(matrix.variables):
                cure = "One is transposed: in a DataFrame the rows are the samples; for a file, see --variables."
            elif set(map(heading, first.samples)) & set(map(heading, present)) and not matched:
                cure = "The ids differ in letter case or punctuation: spell them alike."
            raise EdgewiseError(
                f"{first.origin} and {matrix.origin} share {len(matched) or 'no'} samples. The first has "
                f"{some(first.samples, 3)}; the second has {some(matrix.samples, 3)}. {cure}"
            )
        shared = matched
    if len(shared) < fewest:
        raise EdgewiseError(f"{first.origin} has {len(shared)} samples, and this method needs at least {fewest}.")
    for matrix in matrices:
        if lost := len(matrix.samples) - len(shared):
            which = f"{lost:,} of the {len(matrix.samples):,} samples of {matrix.name}"
            note(f"Left out {which}, which another input lacks; {len(shared):,} remain.")
    return shared


def with_families(samples: list[str], families: Sequence[str]) -> list[str]:
    """PLINK's ids of individuals, after those of their families if they are not distinct alone."""
    if len(set(samples)) == len(samples):
        return samples
    return [f"{family} {sample}".strip() for family, sample in zip(families, samples, strict=True)]


def join_on_families(matrices: Sequence[Matrix]) -> None:
    """Put the family before the ids of all PLINK files, if one needed it or if some ids are in different families.

    Where no family matches, as when one file has 0 throughout, the individual's id alone is what joins them.
    """
    matrices = [matrix for matrix in matrices if "families" in matrix.facts]
    families = [dict(zip(matrix.samples, matrix.facts["families"], strict=True)) for matrix in matrices]
    joined = [all(sample.startswith(f"{family} ") for sample, family in one.items()) for one in families]
    agreeing = ({one[sample] == families[0][sample] for sample in one.keys() & families[0]} for one in families[1:])
    if any(joined) or {True, False} in agreeing:
        for matrix, one, done in zip(matrices, families, joined, strict=True):
            if not done:
                matrix.samples = [f"{family} {sample}" for sample, family in one.items()]


def covariate_basis(
    covariates: Matrix | None, samples: list[str], note: Callable[[str], None]
) -> tuple[list[str], np.ndarray]:
    """The samples that have every covariate, and orthonormal rows over them: the intercept, then the covariates."""
    design = np.empty((len(samples), 0)) if covariates is None else covariates.design(samples)
    complete = ~np.isnan(design).any(axis=1)
    if not complete.all():
        note(f"Left out {counted(int((~complete).sum()), 'sample')} with a missing covariate.")
        samples, design = [samples[row] for row in np.flatnonzero(complete)], design[complete]
    if design.size:
        design = design[:, np.ptp(design, axis=0) > 0]
        axes, lengths, _ = np.linalg.svd((design - design.mean(axis=0)) / design.std(axis=0), full_matrices=False)
        design = axes[:, lengths > _ALIASED * lengths.max(initial=0)]
    return samples, np.vstack([np.full(len(samples), max(len(samples), 1) ** -0.5), design.T])
