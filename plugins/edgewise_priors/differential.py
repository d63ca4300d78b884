"""The scorer `differential`: Fisher's test of two correlations, with a variance that allows for heavy tails.

    z = (atanh r2 - atanh r1) / sqrt(f1 / (n1 - 3) + f2 / (n2 - 3))

The factor f is 1 for normal data. In general it is the variance of r, from the fourth moments, over (1 - r^2)^2.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import field_validator

from edgewise.kernels import kernel
from edgewise.kernels.tails import log_chi2_tail
from edgewise.plugin import (
    Block,
    Context,
    Edges,
    EdgewiseError,
    IdsInput,
    Inputs,
    Matrix,
    Note,
    Plan,
    Scorer,
    Scores,
    Summary,
    Triangle,
    counted,
    some,
    unknown,
)
from edgewise.plugin.expression import (
    COVARIATES,
    EXPRESSION,
    Cohort,
    DependenceParameters,
    ExpressionParameters,
    ObsInput,
    Variables,
    given_loading,
    normalise_alike,
)

_VALUES_AT_A_TIME = 1 << 23
_SHOWN = 10
_COPY = 1 - 1e-5


class DifferentialParameters(DependenceParameters, ExpressionParameters):
    compare: list[str] | None = None
    """The two groups to compare, the baseline first, such as ctrl,stim (default: the only two, in their order)."""
    seed: int = 0
    """Decides how counts are thinned to the same level in both groups."""

    @field_validator("compare", mode="before")
    @classmethod
    def _two_labels(cls, value: Any) -> Any:
        labels = [value] if isinstance(value, str) else value
        if isinstance(labels, list | tuple):
            labels = [str(label).strip() for label in (str(labels[0]).split(",") if len(labels) == 1 else labels)]
            if len(set(labels)) != 2 or len(labels) != 2:
                raise ValueError("name two different groups, such as ctrl,stim")
        return labels


@dataclass(frozen=True)
class Group:
    variables: Variables
    covariates: int
    """Their rank, without the intercept."""
    counted: float
    """The share of the samples that the test counts."""

    def moments(self, block: Block) -> tuple[np.ndarray, ...]:
        """For each pair r, E[x^2 y^2] and n, on the samples that both have; and E[x^4] of the rows and the columns."""
        assert block.columns is not None
        rows, samples = self.variables.take(block.rows), self.variables.values.shape[1]
        x, step, parts = rows.values, max(_VALUES_AT_A_TIME // samples, 16), []
        xx = x * x
        for start in range(block.columns.start, block.columns.stop, step):
            columns = self.variables.take(slice(start, min(start + step, block.columns.stop)))
            y, yy = columns.values, columns.values**2
            r, joint = x @ y.T, xx @ yy.T
            n = np.full(r.shape, samples, np.float32)
            if len(rows.incomplete) or len(columns.incomplete):
                here, there = _observed(rows), _observed(columns)
                n[:] = here @ there.T
                sum_x, sum_y = x @ there.T / n.clip(1), here @ y.T / n.clip(1)
                scale = (xx @ there.T - n * sum_x**2) * (here @ yy.T - n * sum_y**2)
                scale = np.where(scale > 1e-9, scale, np.nan)
                r[:], joint[:] = (r - n * sum_x * sum_y) / np.sqrt(scale), joint / scale
            parts.append((r, joint * n, (n - self.covariates) * self.counted, _kurtosis(columns, yy)))
        return *map(np.hstack, zip(*parts, strict=True)), _kurtosis(rows, xx)


def _observed(variables: Variables) -> np.ndarray:
    observed = np.ones_like(variables.values)
    observed[variables.incomplete] = variables.observed
    return observed


def _kurtosis(variables: Variables, squares: np.ndarray) -> np.ndarray:
    samples = np.full(len(squares), squares.shape[1])
    samples[variables.incomplete] = variables.observed.sum(axis=1)
    return np.vecdot(squares, squares) * samples


@dataclass(frozen=True)
class State:
    first: Group
    second: Group
    sources: int


class Differential(Scorer[DifferentialParameters]):
    """The pairs of genes that correlate differently in two groups of samples, and the most rewired genes.

    The score is the second group's correlation less the first's. Each group is prepared on its own, and counts are
    thinned to the same level in both, so a shift of a gene's mean or of the depth is no rewiring.
    """

    name = "differential"
    citation = "Fisher 1921, Metron 1:3"
    inputs = (
        EXPRESSION,
        ObsInput("groups", "Each sample's group: a table with one column of labels, or a column of obs."),
        COVARIATES,
        IdsInput("sources", "Test only the pairs that hold one of these genes.", required=False),
    )
    parameters = DifferentialParameters

    def prepare(self, inputs: Inputs, parameters: DifferentialParameters, context: Context) -> Plan:
        expression, cohort = inputs.matrix("expression"), Cohort.usable(inputs, parameters.normalise, context)
        members = _members(inputs.matrix("groups"), cohort.samples, parameters.compare, context)
        groups = [cohort.within(own, inputs, context, f"The group {label}") for label, own in members.items()]
        groups = given_loading(groups, context)
        prepared = normalise_alike(expression, groups, context, parameters.seed)
        sources = len(ids := prepared[0].ids)
        if "sources" in inputs:
            chosen = np.isin(ids, inputs.ids("sources"))
            if not chosen.any():
                raise EdgewiseError(f"None of the --sources varies in both groups of {expression.origin}. Use its ids.")
            if absent := sorted(set(inputs.ids("sources")).difference(ids)):
                context.note(f"Left out {counted(len(absent), 'source')} absent or without variation: {some(absent)}.")
            order, sources = np.argsort(~chosen, kind="stable"), int(chosen.sum())
            prepared = [one.take(order, lazily=True) for one in prepared]
        (first, second), sizes = members, [len(group.samples) for group in groups]
        context.note(f"Compared {second} ({sizes[1]:,} samples) with {first} ({sizes[0]:,}).")
        edges = Edges(
            "REWIRED_WITH",
            False,
            "difference in correlation",
            {
                "correlation1": f"the correlation in {first}",
                "correlation2": f"the correlation in {second}",
                "z": "the difference of their Fisher transforms, over its standard error",
            },
            rank_by="pvalue",
            magnitude=True,
            correction="bh",
            notes=(Note("no test, since in one group the two share too few samples or are copies of each other"),),
            bounds=(-2, 2),
            question=f"Which genes correlate differently in {second} than in {first}?",
            signs=(f"lower in {second}", f"higher in {second}"),
            method=f"{prepared[0].method} "
            + "Counts were first thinned binomially to the same level in both groups. " * prepared[0].counts
            + "The two groups' correlations were compared by Fisher's z test, with variances from the fourth moments.",
        )
        one, other = (
            Group(own, len(group.covariates) - 1, parameters.share_counted(own, context))
            for own, group in zip(prepared, groups, strict=True)
        )
        rows = int(np.clip(2 * _VALUES_AT_A_TIME // max(sizes), 16, 400)) if max(sizes) >= 2000 else None
        return Plan(State(one, other, sources), Triangle(prepared[0].ids, sources=sources), edges, block_rows=rows)

    def score(self, state: State, block: Block) -> Scores:
        first, second = state.first.moments(block), state.second.moments(block)
        z, log_p, sums = np.empty(block.shape), np.zeros(block.shape), np.zeros((2, len(state.first.variables.ids)))
        _test(first, second, block.log_p_cutoff, z, log_p, sums[:, block.rows.start :])
        one, other = first[0], second[0]
        columns = {
            "correlation1": lambda *at: _correlation(one[at]),
            "correlation2": lambda *at: _correlation(other[at]),
        }
        return Scores(
            lambda *at: _correlation(other[at]) - _correlation(one[at]),
            log_p,
            columns=columns | {"z": z},
            note=np.isnan(z),
            tallies={"sums": sums},
        )

    def summarise(self, state: State, tallies: Mapping[str, Any]) -> Summary:
        squares, pairs = tallies["sums"][:, : state.sources]
        mean = squares / np.where(pairs > 0, pairs, np.nan)
        genes = pa.table(
            {"gene": state.first.variables.ids[: state.sources], "mean_z2": pa.array(mean, from_pandas=True)}
        )
        genes = genes.sort_by([("mean_z2", "descending"), ("gene", "ascending")])
        return Summary(tables={"rewiring": genes, "most_rewired": genes[:_SHOWN]}, shown=("most_rewired",))


def _correlation(r: np.ndarray) -> np.ndarray:
    return r.astype(np.float64).clip(-1, 1)


def _members(groups: Matrix, samples: list[str], compare: list[str] | None, context: Context) -> dict[str, list[str]]:
    """The samples of the two groups, by label."""
    if len(groups.variables) != 1:
        raise EdgewiseError(f"{groups.origin} has the columns {some(groups.variables)}. Give only that of the groups.")
    column, codes = groups.variables[0], groups.dense(0, samples)
    present, levels = np.unique(codes[~np.isnan(codes)]).tolist(), groups.levels.get(column)
    labels = {levels[int(code)].removeprefix(f"{column} ") if levels else f"{code:g}": code for code in present}
    if compare is None and len(labels) != 2:
        raise EdgewiseError(
            f"The column {column!r} of {groups.origin} has {counted(len(labels), 'group')} ({some(labels)}), and two "
            f"are needed. {'Choose them with --compare A,B.' if len(labels) > 2 else 'Give another column.'}"
        )
    for label in compare or ():
        if label not in labels:
            raise unknown(f"group in {groups.origin} named", label, labels)
    members = {label: [samples[at] for at in np.flatnonzero(codes == labels[label])] for label in compare or labels}
    if others := len(samples) - sum(map(len, members.values())):
        context.note(f"Left out {counted(others, 'sample')} in neither group.")
    return members


@kernel(inline=True)
def _variance_factor(r: float, joint: float, kurtoses: float, samples: float) -> float:
    """f, at least 1, with E[x^3 y] as in an elliptical distribution, since it would cost two more matrix products.

    Cumulant / n is about the square of the part of r that rests on single samples, which no first-order variance sees.
    """
    square = r * r
    cumulant = joint - 1 - 2 * square
    excess = cumulant * (1 + square / 2 - 6 * square / (1 + 2 * square)) + square / 4 * (kurtoses - 6)
    return 1 + (max(excess, 0.0) + 4 * max(cumulant, 0.0) ** 2 / samples) / (1 - square) ** 2


@kernel
def _test(first: tuple, second: tuple, cutoff: float, z: np.ndarray, log_p: np.ndarray, sums: np.ndarray) -> None:
    """`sums` gets each gene's total of z^2, and its number of tests."""
    least = 0.0
    while least < 64 and log_chi2_tail(least + 0.25, 1.0) > cutoff:
        least += 0.25
    (r1, joint1, n1, columns1, rows1), (r2, joint2, n2, columns2, rows2) = first, second
    for row in range(len(z)):
        for column in range(z.shape[1]):
            one, other = np.float64(r1[row, column]), np.float64(r2[row, column])
            free1, free2 = n1[row, column] - 3.0, n2[row, column] - 3.0
            if column <= row or not (abs(one) < _COPY and abs(other) < _COPY and min(free1, free2) >= 2):
                z[row, column] = log_p[row, column] = np.nan
                continue
            f1 = _variance_factor(one, joint1[row, column], rows1[row] + columns1[column], free1)
            f2 = _variance_factor(other, joint2[row, column], rows2[row] + columns2[column], free2)
            # A small group may lack the rare samples that make the tails heavy, so it takes the pooled factor at least.
            pooled = (f1 * free1 + f2 * free2) / (free1 + free2)
            variance = max(f1, pooled) / free1 + max(f2, pooled) / free2
            z[row, column] = math.log((1 + other) * (1 - one) / ((1 - other) * (1 + one))) / (2 * math.sqrt(variance))
            square = z[row, column] ** 2
            log_p[row, column] = log_chi2_tail(square, 1.0) if square >= least else 0.0
            sums[0, row] += square
            sums[0, column] += square
            sums[1, row] += 1
            sums[1, column] += 1
