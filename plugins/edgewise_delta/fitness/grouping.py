"""Which rows of a screen make which edge, and their four measures. Positive is fitter than expected."""

import numpy as np

from edgewise.plugin import Context, EdgewiseError, Listed, counted, some
from edgewise_delta.common import Columns, variance_of_sums
from edgewise_delta.fitness.screen import FitnessParameters, Screen

MEANINGS = {
    "additive": "f_ab + 1 - f_a - f_b, the delta measure",
    "multiplicative": "f_ab - f_a f_b",
    "log": "ln f_ab - ln f_a - ln f_b",
    "minimum": "f_ab - min(f_a, f_b)",
}


class Rows:
    """The rows `at` of a screen, in the order of their edges.

    Every row is scored against its own singles, since they differ between alleles and temperatures.
    """

    def __init__(self, screen: Screen, at: np.ndarray, edge: np.ndarray) -> None:
        self.screen, self.at, self.edge, self.sizes = screen, at, edge, np.bincount(edge)
        self.firsts = np.cumsum(self.sizes) - self.sizes
        self.values = {name: column.take(at) for name, column in screen.values.items()}
        a, b, ab = self.values["fitness_a"], self.values["fitness_b"], self.values["fitness_ab"]
        product, least = a * b, np.minimum(a, b)
        self.values |= {"additive": ab + 1 - a - b, "multiplicative": ab - product, "minimum": ab - least}
        self.values["log"] = np.log(np.where(np.minimum(least, ab) > 0, ab / product, np.nan))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.edge, values) / self.sizes

    def usable(self, strongest: str | None) -> "Rows":
        """Each edge's rows that have a score, or the strongest by a measure. With no score, its first row."""
        merit = np.fmax(np.abs(self.values[strongest]), -1) if strongest else ~np.isnan(self.values["additive"])
        best = np.flatnonzero(merit == np.maximum.reduceat(merit, self.firsts)[self.edge])
        leading = np.diff(self.edge[best], prepend=-1) > 0
        best = best[leading if strongest else leading | merit[best]]
        return self if len(best) == len(self.at) else Rows(self.screen, self.at[best], self.edge[best])

    def variance_parts(self, measure: str) -> np.ndarray:
        """What a, b, ab and perhaps the wild type add to each mean's variance. Rows of a strain share its error."""
        terms, repeated = error_terms(self.values, measure), np.flatnonzero(self.sizes[self.edge] > 1)
        parts, at = terms.take(self.firsts, axis=1) ** 2, self.at[repeated]
        for part, term, source in zip(parts, terms, (self.screen.a[at], self.screen.b[at], repeated), strict=True):
            total = variance_of_sums(self.edge[repeated], source, term[repeated], len(part))
            np.divide(total, self.sizes**2, out=part, where=self.sizes > 1)
        return np.vstack([parts, self.values["se_wild"][self.firsts] ** 2]) if self.screen.pooled else parts


def error_terms(values: Columns, measure: str) -> np.ndarray:
    """What the errors of a, b and ab each add to the measure's: three rows, whose squares sum to its variance."""
    a, b, ab = values["fitness_a"], values["fitness_b"], values["fitness_ab"]
    terms = np.array([values["se_a"], values["se_b"], values["se_ab"]])
    if measure == "multiplicative":
        terms[:2] *= np.abs([b, a])
    elif measure == "log":
        terms /= [a, b, ab]
    elif measure == "minimum":
        terms[0, a > b] = terms[1, a <= b] = 0
    return terms


class Grouping:
    """Edge k is made of rows[starts[k]:starts[k + 1]].

    If the orientations are merged, `turned` marks the screen's rows whose first strain is their edge's target.
    """

    def __init__(self, screen: Screen, parameters: FitnessParameters, context: Context) -> None:
        ids = screen.genes if parameters.level == "gene" else screen.strains
        nodes, node_of = np.unique(np.array(ids, object), return_inverse=True)
        source, target = node_of.astype(np.int32)[screen.a], node_of.astype(np.int32)[screen.b]
        self.screen, self.turned = screen, None
        if parameters.orientations == "merge" or (parameters.orientations is None and screen.pooled):
            source, target, self.turned = np.minimum(source, target), np.maximum(source, target), source > target
        keys = np.arange(len(source)) if parameters.repeats == "apart" else source * np.int64(len(nodes)) + target
        if screen.pooled and screen.condition is not None and parameters.repeats != "apart":
            keys = keys * len(screen.conditions) + screen.condition
        for reason, unwanted in _unwanted(screen, source == target, parameters).items():
            if count := int(np.sum(keys[unwanted] >= 0)):
                context.note(f"Left out {counted(count, 'row')} {reason}.")
            keys[unwanted] = -1
        self.rows = np.argsort(keys, kind="stable")[np.count_nonzero(keys < 0) :].astype(np.min_scalar_type(len(keys)))
        keys = keys[self.rows]
        self.starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], len(keys) > 0])
        firsts, used = self.rows[self.starts[:-1]], np.zeros(len(nodes), bool)
        used[source[firsts]] = used[target[firsts]] = True
        position = np.cumsum(used, dtype=np.int32) - 1
        self.pairs = Listed(nodes[used].tolist(), position[source[firsts]], position[target[firsts]])

    def rows_of(self, edges: np.ndarray) -> Rows:
        sizes = self.starts[edges + 1] - self.starts[edges]
        edge = np.repeat(np.arange(len(edges)), sizes)
        at = (self.starts[edges] - np.cumsum(sizes) + sizes)[edge] + np.arange(len(edge))
        return Rows(self.screen, self.rows[at].astype(np.intp), edge)


def _unwanted(screen: Screen, with_itself: np.ndarray, parameters: FitnessParameters) -> dict[str, np.ndarray]:
    unwanted, temperature = {f"of a {parameters.level} with itself": with_itself}, str(parameters.temperature)
    if (control := np.array([not gene for gene in screen.genes])).any():
        unwanted["of a control strain"] = control[screen.a] | control[screen.b]
    if screen.condition is not None and parameters.temperature is not None:
        if temperature not in screen.conditions:
            raise EdgewiseError(f"--temperature {temperature}: the file has only {some(screen.conditions)}.")
        unwanted["at another temperature"] = screen.condition != screen.conditions.index(temperature)
    return unwanted
