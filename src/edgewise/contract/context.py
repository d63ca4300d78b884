"""A scorer that has seen its inputs, and what it may ask of the engine meanwhile."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from edgewise.contract.cells import Cells, ContractViolation, block_array
from edgewise.contract.inputs import Inputs
from edgewise.contract.pairs import Block
from edgewise.contract.parameters import Parameters
from edgewise.contract.registry import as_scorer
from edgewise.contract.scorer import Plan, Scorer, Scores
from edgewise.errors import EdgewiseError, PluginError
from edgewise.runtime.memory import require_memory
from edgewise.runtime.progress import Progress
from edgewise.runtime.threads import Threads, single_threaded_blas

T = TypeVar("T")
R = TypeVar("R")
Arrays = dict[str, Any]


class Context:
    """Handed to `prepare`."""

    def __init__(self, threads: int | None = None, progress: Progress | None = None) -> None:
        self.threads = Threads(threads)
        self.progress = progress or Progress()
        self.notes: list[str] = []
        self._spread: Callable[..., list[Any]] = self.map

    def note(self, text: str) -> None:
        """Tell the user something, such as what was left out. Notes are stored and shared: never name a sample."""
        if text not in self.notes:
            self.notes.append(text)

    def map(self, function: Callable[[T], R], items: Iterable[T], stage: str | None = None) -> list[R]:
        """Run `function` on the engine's threads. Name the `stage` if it is long enough for a progress bar."""
        items, results = list(items), []
        with (self.progress if stage else Progress()).stage(stage or "", len(items)) as advance:
            for result in self.threads.map(function, items):
                results.append(result)
                advance(1)
        return results

    def spread(self, function: Callable[[T], Arrays], items: Iterable[T], stage: str) -> list[Arrays]:
        """Like `map`, for long work: it runs on the Dask cluster if there is one, and an interrupted run resumes.

        `function` must be picklable, and return a dict of numbers or of arrays of numbers.
        """
        return self._spread(function, list(items), stage)

    def require_memory(self, needed: float, purpose: str, cure: str) -> None:
        """Refuse at once if this many bytes are not to be had."""
        require_memory(needed, purpose, cure)

    def prepare(self, scorer: "str | Scorer[Any]", inputs: Mapping[str, Any], **parameters: Any) -> "Prepared":
        """Prepare another scorer on parsed inputs, to call its `score` from your own."""
        found = as_scorer(scorer)
        return Prepared.of(found, Inputs(inputs), found.parameters.checked(**parameters), self)

    def stream(self, run: Any, sources: Iterable[str] | None = None) -> Iterator[pa.Table]:
        """Every pair that another run tested, kept or not. See `Run.all_pairs`."""
        return run.all_pairs(sources=sources, threads=self.threads.count)


@contextmanager
def blaming(scorer: Scorer[Any]) -> Iterator[None]:
    try:
        yield
    except ContractViolation as problem:
        plugin = scorer.__module__.partition(".")[0]
        raise PluginError(f"The scorer {scorer.name} (plugin {plugin}) broke its contract: {problem}.") from None
    except (EdgewiseError, MemoryError):
        raise
    except Exception as error:
        error.add_note(f"This happened in the scorer {scorer.name} ({scorer.__module__}).")
        raise


@dataclass(frozen=True)
class Prepared:
    """A scorer with the plan that it made of its inputs, ready to score any block."""

    scorer: Scorer[Any]
    plan: Plan

    @classmethod
    def of(cls, scorer: Scorer[Any], inputs: Inputs, parameters: Parameters, context: Context) -> "Prepared":
        with blaming(scorer), single_threaded_blas():
            plan = scorer.prepare(inputs, parameters, context)
            if not isinstance(plan, Plan):
                raise ContractViolation(f"prepare returned a {type(plan).__name__}, not a Plan")
            if taken := {"source", "target", "score", "run", "relationship"} & set(plan.edges.columns):
                raise ContractViolation(f"the column name {taken.pop()!r} is the engine's")
        return cls(scorer, plan)

    def blocks(self) -> list[Block]:
        """The blocks, or one with no rows, from which a run with no pairs learns its columns."""
        pairs = self.plan.pairs
        empty = Block(slice(0, 0), None if pairs.layout == "listed" else slice(0, len(pairs.targets)))
        return list(pairs.blocks(self.plan.block_rows)) or [empty]

    def score(self, block: Block) -> Scores:
        with blaming(self.scorer):
            scores = self.scorer.score(self.plan.state, block)
            if not isinstance(scores, Scores):
                raise ContractViolation(f"score returned a {type(scores).__name__}, not Scores")
            if self.plan.edges.correction == "bh" and scores.log_p is None:
                raise ContractViolation("it declares a test and returns no log_p")
        return scores

    def tested(self, block: Block, scores: Scores) -> tuple[np.ndarray, np.ndarray]:
        """Which cells are pairs that were not left out, and how often each note occurs."""
        cells = self.plan.pairs.cells(block)
        counts = np.zeros(len(self.plan.edges.notes), np.int64)
        if scores.note is not None and np.any(scores.note):
            codes = block_array(scores.note, block, "note")
            for index, note in enumerate(self.plan.edges.notes):
                noted = (codes == index + 1) & cells
                counts[index] = np.count_nonzero(noted)
                if note.leave_out:
                    cells ^= noted
        return cells, counts

    def best(self, top: int, context: Context) -> pa.Table | None:
        """The edges that --top keeps, if the scorer can find them without scoring whole blocks."""
        edges = self.plan.edges
        with blaming(self.scorer):
            found = None if edges.correction or edges.notes else self.scorer.best(self.plan.state, top, context)
            if found is None:
                return None
            pairs, scores = found
            return Cells(Block(slice(0, len(pairs)), None), np.arange(len(pairs))).table(scores, pairs, edges)

    def edges(self, block: Block) -> pa.Table:
        """Every pair of a block as an edge, without a q-value."""
        scores = self.score(block)
        with blaming(self.scorer):
            cells = Cells(block, self.tested(block, scores)[0])
            return cells.table(scores, self.plan.pairs, self.plan.edges)
