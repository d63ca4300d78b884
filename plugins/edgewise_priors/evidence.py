"""Log Bayes factors for the candidate pairs, from whatever holds them. Each is scored again, kept or not."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from edgewise import Run
from edgewise.plugin import Block, Context, Edges, EdgewiseError, Listed, Note, Pairs, Prepared, counted, unknown
from edgewise.plugin.networks import PairIndex, ends_of, file_facts, is_directed, is_imported, numbers_in, origin_of
from edgewise_priors.candidates import ends_in
from edgewise_priors.correlation_evidence import LOG_BAYES_FACTOR, NO_DATA

NOTES = (
    NO_DATA,
    Note("a probability of 0 or 1 in the evidence, taken as 1e-12 from it"),
    Note("not tested by the evidence", leave_out=True),
)
MISSING, CLIPPED, UNTESTED = 1, 2, 3

_NEAREST = 1e-12


@dataclass(frozen=True)
class Weighed:
    log_bf: np.ndarray
    """Finite in every cell."""
    live: np.ndarray
    """Which cells are candidates."""
    note: np.ndarray | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    parts: tuple[np.ndarray, ...] = ()
    """What each data set adds, if there are several."""


class Evidence(Protocol):
    name: str
    pairs: Pairs
    edges: Edges
    """Of these, the relationship, direction, keys and columns carry over."""
    blocks: list[Block]

    def weigh(self, block: Block) -> Weighed: ...


def logit(p: Any) -> Any:
    return np.log(p) - np.log1p(-p)


def expit(log_odds: Any) -> Any:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))


class Scored:
    """A scorer whose score, or one of whose columns, is the Bayes factor."""

    def __init__(self, name: str, prepared: Prepared, column: str = "score", logged: bool = True) -> None:
        self.name, self.prepared, self.column, self.logged = name, prepared, column, logged
        self.pairs, self.blocks, inner = prepared.plan.pairs, prepared.blocks(), prepared.plan.edges
        self._own = prepared.scorer.name == "correlation-evidence"
        self.edges = inner if self._own else replace(inner, columns={key: inner.columns[key] for key in inner.keys})

    def weigh(self, block: Block) -> Weighed:
        if self._own:
            scores = self.prepared.score(block)
            return Weighed(scores.score, self.pairs.cells(block), scores.note, dict(scores.columns))
        values, live, columns = self.values(block)
        log_bf, note = self.convert(values, block)
        note = np.where(live, np.where(np.isnan(log_bf), MISSING, note), UNTESTED).astype(np.int8)
        return Weighed(np.where(live & (note != MISSING), log_bf, 0.0), live, note, columns)

    def values(self, block: Block) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """The column with NaN outside the tested cells, those cells, and the columns that carry over."""
        scores = self.prepared.score(block)
        live = self.prepared.tested(block, scores)[0]
        column = scores.score if self.column == "score" else scores.columns[self.column]
        if callable(column):
            values = np.full(block.shape, np.nan)
            values[live] = column(*np.nonzero(live))
        else:
            values = np.where(live, np.asarray(column, np.float64), np.nan)
        carried = [name for name in scores.columns if name in self.edges.columns or name == "relationship"]
        return values, live, {name: scores.columns[name] for name in carried}

    def convert(self, values: np.ndarray, block: Block) -> tuple[np.ndarray, Any]:
        return _checked_logs(values, self.logged, self.name, self.column), 0


class Posteriors(Scored):
    """Posterior probabilities, less the prior that they hold: the mean over all the pairs of their source."""

    def __init__(self, name: str, prepared: Prepared, context: Context) -> None:
        super().__init__(name, prepared)
        self._means = None
        if self.pairs.layout != "grid":
            totals, counts = np.sum(context.map(self._node_sums, self.blocks, "Finding the built-in prior"), axis=0)
            self._means = totals / np.maximum(counts, 1)

    def _node_sums(self, block: Block) -> np.ndarray:
        values = self.values(block)[0]
        known, size = ~np.isnan(values), len(self.pairs.nodes)
        ends = [np.broadcast_to(end, known.shape)[known] for end in ends_in(self.pairs, block)]
        ends = ends[:1] if self.edges.directed else ends
        return np.array([sum(np.bincount(end, weights, size) for end in ends) for weights in (values[known], None)])

    def convert(self, values: np.ndarray, block: Block) -> tuple[np.ndarray, Any]:
        if self._means is None:
            known = np.maximum(np.count_nonzero(~np.isnan(values), axis=1, keepdims=True), 1)
            built_in = np.nansum(values, axis=1, keepdims=True) / known
        else:
            first, second = (self._means[end] for end in ends_in(self.pairs, block))
            built_in = first if self.edges.directed else (first + second) / 2
        clipped = values.clip(_NEAREST, 1 - _NEAREST)
        log_bf = logit(clipped) - logit(built_in.clip(_NEAREST, 1 - _NEAREST))
        # A source with no signal at all has a posterior of 0 throughout, which says nothing of any one pair.
        return np.where(built_in > 0, log_bf, np.nan), CLIPPED * (clipped != values)


class Given:
    """A column of Bayes factors in an imported table."""

    def __init__(self, run: Run, column: str, logged: bool, directed: bool | None, context: Context) -> None:
        self.name, table = file_facts(run)["name"], run.edges(["source", "target", column])
        source, target = ends_of(table)
        self.pairs: Pairs = Listed(run.nodes, source, target)
        self.blocks = list(self.pairs.blocks())
        self._log_bf = _checked_logs(numbers_in(run, table, column), logged, self.name, column)
        one_way, either_way = (PairIndex(source, target, len(run.nodes), way) for way in (True, False))
        directed = is_directed(run, len(either_way) < len(one_way)) if directed is None else directed
        index = one_way if directed else either_way
        if len(index) < len(source):
            entry = index.find(source, target)
            row = int(np.argmax(np.bincount(entry)[entry] > 1))
            raise EdgewiseError(
                f"{self.name} has several rows for {run.nodes[source[row]]} and {run.nodes[target[row]]}. Give each "
                "pair once, and each independent data set as an --evidence of its own."
            )
        context.note(f"The pairs of {self.name} are taken as {'' if directed else 'un'}directed.")
        self.edges = Edges(run.record.edges.relationships[0], directed, LOG_BAYES_FACTOR)

    def weigh(self, block: Block) -> Weighed:
        missing = np.isnan(log_bf := self._log_bf[block.rows])
        return Weighed(np.where(missing, 0.0, log_bf), np.ones(block.shape, bool), missing)


def _checked_logs(values: np.ndarray, logged: bool, name: str, column: str) -> np.ndarray:
    wrong = np.isinf(values) | (False if logged else values <= 0)
    if wrong.any():
        raise EdgewiseError(
            f"The column {column!r} of {name} has {counted(int(wrong.sum()), 'value')} such as {values[wrong][0]:g}, "
            "and a Bayes factor is above 0 and finite. Give natural logarithms with --log-bayes-factor-column."
        )
    return values if logged else np.log(values)


def value_columns(run: Run) -> list[str]:
    """The columns besides the two ends, and besides the score of a network that has none of its own."""
    return run.columns[2 if run.record.edges.weighted else 3 :]


def evidence_of(run: Run, parameters: Any, context: Context) -> Evidence:
    name, origin = file_facts(run)["name"], origin_of(run)
    meaning = origin.record.edges.score
    if origin.record.scorer == "prior":
        raise EdgewiseError(
            f"{name} already holds a prior. Give its evidence instead, with every database as a --network."
        )
    if not is_imported(run) and run.unfiltered.fingerprint != origin.fingerprint:
        raise EdgewiseError(
            f"{name} holds only renamed edges, and every pair is needed. Give {origin.name} as the evidence, and "
            "rename the network with --id-map."
        )
    if not is_imported(run) and meaning in (LOG_BAYES_FACTOR, "posterior probability"):
        prepared = origin.prepared(context.threads.count)
        if meaning == LOG_BAYES_FACTOR:
            for note in origin.notes:
                context.note(note)
            return Scored(name, prepared)
        context.note(f"The prior built into {name}, each source's mean probability, was taken out.")
        return Posteriors(name, prepared, context)
    named = parameters.log_bayes_factor_column or parameters.bayes_factor_column
    column = named or next((one for one in ("log_bayes_factor", "bayes_factor") if one in run.columns), None)
    if column is None:
        raise EdgewiseError(
            f"The score of {name} ({meaning}) is no Bayes factor, and none can be had from it. Give a run of "
            "correlation-evidence, coexpression, association or causal, or name a column with --bayes-factor-column "
            "or --log-bayes-factor-column."
        )
    if column not in run.columns or (column == "score" and not run.record.edges.weighted):
        raise unknown(f"column in {name} named", column, value_columns(run))
    logged = bool(parameters.log_bayes_factor_column) if named else column.startswith("log")
    if is_imported(run):
        return Given(run.unfiltered, column, logged, parameters.directed, context)
    return Scored(name, origin.prepared(context.threads.count), column, logged)
