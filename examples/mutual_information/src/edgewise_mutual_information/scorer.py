import math

import numpy as np
from pydantic import Field
from scipy import special, stats

from edgewise.kernels import kernel
from edgewise.plugin import Block, Context, Edges, Inputs, MatrixInput, Note, Parameters, Plan, Scorer, Scores, Triangle


class Options(Parameters):
    bins: int = Field(default=3, ge=2, le=100)
    """Into how many groups of about equal size each gene's values are cut."""


class MutualInformation(Scorer[Options]):
    """Mutual information of binned expression, with the G test of independence.

    It finds dependence that is not monotonic, which correlation misses.
    """

    name = "mutual-information"
    contract = 1
    citation = "Shannon (1948), Bell System Technical Journal 27:379-423."
    inputs = (MatrixInput("expression", "Genes measured on samples."),)
    parameters = Options

    def prepare(self, inputs: Inputs, parameters: Options, context: Context) -> Plan:
        expression, bins = inputs.matrix("expression"), parameters.bins
        values = expression.dense()
        known = ~np.isnan(values)
        ranks = stats.rankdata(np.where(known, values, np.inf), axis=1) - 0.5
        # Missing values get a group of their own, which the kernel leaves out.
        groups = np.where(known, ranks * bins // known.sum(axis=1, keepdims=True).clip(1), bins).astype(np.uint8)
        edges = Edges(
            "SHARES_INFORMATION_WITH",
            directed=False,
            score="mutual information in bits",
            correction="bh",
            bounds=(0, math.log2(bins)),
            notes=(Note("a gene does not vary among the samples that both have"),),
        )
        return Plan((groups, bins), Triangle(expression.variables), edges)

    def score(self, state: tuple[np.ndarray, int], block: Block) -> Scores:
        groups, bins = state
        bits, statistic, freedom = np.full((3, *block.shape), np.nan)
        _g_tests(groups[block.rows], groups[block.columns], bins, bits, statistic, freedom)
        with np.errstate(divide="ignore"):
            return Scores(bits, log_p=np.log(special.chdtrc(freedom, statistic)), note=np.isnan(bits))


@kernel
def _g_tests(
    rows: np.ndarray, columns: np.ndarray, bins: int, bits: np.ndarray, statistic: np.ndarray, freedom: np.ndarray
) -> None:
    table, margins = np.empty((bins + 1, bins + 1)), np.empty((2, bins))
    for row in range(len(rows)):
        for column in range(len(columns)):
            table[:] = 0
            for sample in range(rows.shape[1]):
                table[rows[row, sample], columns[column, sample]] += 1
            margins[:] = 0
            for a in range(bins):
                for b in range(bins):
                    margins[0, a] += table[a, b]
                    margins[1, b] += table[a, b]
            total, nats, used_rows, used_columns = margins[0].sum(), 0.0, 0, 0
            for a in range(bins):
                used_rows += margins[0, a] > 0
                used_columns += margins[1, a] > 0
                for b in range(bins):
                    if table[a, b]:
                        nats += table[a, b] * math.log(table[a, b] * total / (margins[0, a] * margins[1, b]))
            if used_rows > 1 and used_columns > 1:
                statistic[row, column] = 2 * max(nats, 0.0)
                bits[row, column] = max(nats, 0.0) / total / math.log(2)
                freedom[row, column] = (used_rows - 1) * (used_columns - 1)
