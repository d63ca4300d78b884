"""The scorer `differential`: Fisher's test of two correlations, with a variance that allows for heavy tails.

    z = (atanh r2 - atanh r1) / sqrt(f1 / (n1 - 3) + f2 / (n2 - 3))

The factor f is 1 for normal data. In general it is the variance of r, from the fourth moments, over (1 - r^2)^2.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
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
    Note,
    Plan,
    Scorer,
    Scores,
    Summary,
    Triangle,
    counted,
    some,
    table_of,
)
from edgewise.plugin.expression import COVARIATES, EXPRESSION, DependenceParameters, Group, ObsInput, normalise_alike

_VALUES_AT_A_TIME = 1 << 23
_SHOWN = 10
_COPY = 1 - 1e-5


class DifferentialParameters(DependenceParameters):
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
class State:
    groups: list[Group]
    counted: list[float]
    """The share of each group's samples that the test counts."""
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
        groups = normalise_alike(inputs, parameters.normalise, parameters.compare, context, parameters.seed)
        (first, variables, _), (second, _, _) = groups
        expression, sources = inputs["expression"], len(ids := variables.ids)
        if "sources" in inputs:
            chosen = np.isin(ids, inputs.ids("sources"))
            if not chosen.any():
                raise EdgewiseError(f"None of the --sources varies in both groups of {expression.origin}. Use its ids.")
            if absent := sorted(set(inputs.ids("sources")).difference(ids)):
                context.note(f"Left out {counted(len(absent), 'source')} absent or without variation: {some(absent)}.")
            order, sources = np.argsort(~chosen, kind="stable"), int(chosen.sum())
            groups = [group._replace(variables=group.variables.take(order, lazily=True)) for group in groups]
        sizes = [group.variables.values.shape[1] for group in groups]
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
            method=f"{variables.method} "
            + "Counts were first thinned binomially to the same level in both groups. " * variables.counts
            + "The two groups' correlations were compared by Fisher's z test, with variances from the fourth moments.",
        )
        shares = [parameters.share_counted(group.variables, context, robust=True) for group in groups]
        state = State(groups, shares, sources)
        rows = int(np.clip(2 * _VALUES_AT_A_TIME // max(sizes), 16, 400)) if max(sizes) >= 2000 else None
        return Plan(state, Triangle(groups[0].variables.ids, sources=sources), edges, block_rows=rows)

    def score(self, state: State, block: Block) -> Scores:
        first, second = map(partial(_moments, block), state.groups, state.counted)
        z, log_p, sums = np.empty(block.shape), np.zeros(block.shape), np.zeros((2, block.rows.start + block.shape[1]))
        _test(first, second, block.log_p_cutoff, z, log_p, sums[:, block.rows.start :])
        one, other = (partial(_correlation, moments[0]) for moments in (first, second))
        columns = {"correlation1": one, "correlation2": other, "z": z}
        return Scores(lambda *at: other(*at) - one(*at), log_p, columns=columns, note=np.isnan(z), tallies={"z2": sums})

    def summarise(self, state: State, tallies: Mapping[str, Any]) -> Summary:
        squares, pairs = tallies["z2"][:, : state.sources]
        mean = squares / np.where(pairs > 0, pairs, np.nan)
        genes = table_of({"gene": state.groups[0].variables.ids[: state.sources], "mean_z2": mean})
        genes = genes.sort_by([("mean_z2", "descending"), ("gene", "ascending")])
        return Summary(tables={"rewiring": genes, "most_rewired": genes[:_SHOWN]}, shown=("most_rewired",))


def _correlation(r: np.ndarray, *at: np.ndarray) -> np.ndarray:
    return r[at].astype(np.float64).clip(-1, 1)


def _moments(block: Block, group: Group, share: float) -> tuple[np.ndarray, ...]:
    """For each pair r, E[x^2 y^2] and n, on the samples that both have; and E[x^4] of the columns and the rows."""
    assert block.columns is not None
    rows, samples = group.variables.take(block.rows), group.variables.values.shape[1]
    x, step, parts = rows.values, max(_VALUES_AT_A_TIME // samples, 16), []
    xx = x * x
    for start in range(block.columns.start, block.columns.stop, step):
        columns = group.variables.take(slice(start, min(start + step, block.columns.stop)))
        y, yy = columns.values, columns.values**2
        r, joint = x @ y.T, xx @ yy.T
        n = np.full(r.shape, samples, np.float32)
        if len(rows.incomplete) or len(columns.incomplete):
            here, there = (np.isfinite(side.with_gaps(slice(None))).astype(r.dtype) for side in (rows, columns))
            n[:] = here @ there.T
            sum_x, sum_y = x @ there.T / n.clip(1), here @ y.T / n.clip(1)
            scale = (xx @ there.T - n * sum_x**2) * (here @ yy.T - n * sum_y**2)
            scale = np.where(scale > 1e-9, scale, np.nan)
            r[:], joint[:] = (r - n * sum_x * sum_y) / np.sqrt(scale), joint / scale
        parts.append((r, joint * n, (n - group.covariates) * share, np.vecdot(yy, yy) * columns.measured))
    return *map(np.hstack, zip(*parts, strict=True)), np.vecdot(xx, xx) * rows.measured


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
