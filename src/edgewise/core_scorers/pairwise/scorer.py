"""The scorer behind `@pair_scorer`."""

import sys
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, update_wrapper
from numbers import Real
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from edgewise.contract.cells import ContractViolation
from edgewise.contract.code import code_digest
from edgewise.contract.context import Context
from edgewise.contract.inputs import Inputs
from edgewise.contract.pairs import Block, Grid, Listed, Pairs
from edgewise.contract.registry import script_scorers
from edgewise.contract.scorer import Edges, Note, Plan, Scorer, Scores
from edgewise.core_scorers.pairwise.batched import score_batch
from edgewise.core_scorers.pairwise.signature import EXPRESSION, WithExpression, options_of, summary_of
from edgewise.core_scorers.pairwise.tiles import Tiles, in_full
from edgewise.core_scorers.profiles import PROFILE_INPUTS, ProfileParameters, Profiles, read_profiles
from edgewise.errors import EdgewiseError, PluginError, unknown

_NO_VALUE = Note("the function gave no value")
_SAMPLED, _SAMPLED_IN_PYTHON = 32, 4


class Declaration(TypedDict, total=False):
    relationship: str
    directed: bool
    score: str | None
    bounds: tuple[float | None, float | None]
    magnitude: bool
    keep_gaps: bool
    compile: bool
    name: str | None
    version: str
    citation: str


@dataclass(frozen=True)
class _State:
    tiles: Tiles
    pairs: Pairs
    options: dict[str, Any]
    drop_gaps: bool
    code: str
    batched: bool = False


class PairScorer(Scorer[ProfileParameters]):
    def __init__(self, function: Any, declared: Declaration) -> None:
        self.function = function = getattr(function, "py_func", function)
        self.declared, self._compiles = declared, declared.get("compile", True)
        self.parameters, self._options = options_of(function)
        self.inputs = (*PROFILE_INPUTS, EXPRESSION) if issubclass(self.parameters, WithExpression) else PROFILE_INPUTS
        update_wrapper(self, function, updated=())
        self.name = declared.get("name") or function.__name__.strip("<>").replace("_", "-")
        self.version, self.citation = declared.get("version", "1"), declared.get("citation", "")
        self.edges = Edges(
            declared.get("relationship", "SIMILAR_TO"),
            declared.get("directed", False),
            declared.get("score") or self.name,
            magnitude=declared.get("magnitude", False),
            bounds=declared.get("bounds", (None, None)),
            notes=(_NO_VALUE,),
            method=f"Each pair of profiles was scored by the function {self.name}.",
        )
        self._loops: dict[Any, Callable[..., None]] = {}
        self._compiling = threading.Lock()
        script_scorers.add(self)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.function(*arguments, **options)

    def __repr__(self) -> str:
        return f"<pair scorer {self.name}: edgewise.score({self.function.__name__}, profiles=...)>"

    def __reduce__(self) -> Any:
        name = self.function.__qualname__
        if self.__module__ != "__main__" and getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return PairScorer, (self.function, self.declared)

    @property
    def description(self) -> str:
        return summary_of(self.function) or self.name

    def code(self) -> str:
        return code_digest(self.function, sorted(self.declared.items()))

    def _profiles(self, inputs: Inputs, parameters: Any, context: Context) -> Profiles:
        if len(inputs.keys() & {"network", "profiles", "expression"}) != 1:
            raise EdgewiseError("Give either --network (an edge list or a run), --profiles (a matrix) or --expression.")
        if "expression" in inputs:
            from edgewise.expression.cohort import without_depth

            inputs = Inputs(inputs, profiles=without_depth(inputs.matrix("expression"), parameters.normalise, context))
        return read_profiles(inputs, parameters, context)

    def prepare(self, inputs: Inputs, parameters: ProfileParameters, context: Context) -> Plan:
        profiles = self._profiles(inputs, parameters, context)
        pairs = _both_ways(profiles.pairs) if self.edges.directed else profiles.pairs
        drop_gaps = profiles.gaps and not self.declared.get("keep_gaps")
        if drop_gaps:
            context.note("Some values are missing: each pair is scored on the partners that both profiles have.")
        options = {name: getattr(parameters, name) for name in self._options}
        state = _State(Tiles(profiles), pairs, options, drop_gaps, self.code())
        return Plan(self._tried(state), pairs, self.edges)

    def score(self, state: _State, block: Block) -> Scores:
        scores = np.empty(block.shape)
        for rows, columns, out in state.tiles.of_block(state.pairs, block, scores):
            self._fill(state, rows, columns, out, paired=block.columns is None)
        return Scores(scores, note=np.isnan(scores))

    def _fill(self, state: _State, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, paired: bool) -> None:
        if state.batched and self._batch(state, rows, columns, out):
            return
        rows, columns = in_full(rows), in_full(columns)
        if self._compiles:
            self._loop(state)(rows, columns, paired, tuple(state.options.values()), out)
        else:
            self._interpret(state, rows, columns, out, paired)

    def _batch(self, state: _State, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> bool:
        try:
            with np.errstate(all="ignore"):
                score_batch(partial(self.function, **state.options), rows, columns, out)
        except Exception:  # If the fault is the function's own, the other way shows it.
            return False
        return True

    def _interpret(self, state: _State, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, paired: bool) -> None:
        with np.errstate(all="ignore"):
            for row, column in np.ndindex(out.shape):
                x, y = rows[row], columns[row if paired else column]
                if state.drop_gaps:
                    known = ~(np.isnan(x) | np.isnan(y))
                    x, y = x[known], y[known]
                try:
                    value = self.function(x, y, **state.options) if len(x) else np.nan
                except ZeroDivisionError:
                    value = np.nan
                except ValueError as error:
                    if "read-only" not in str(error):
                        raise
                    raise ContractViolation("its function changes a profile that pairs share; use x.copy()") from None
                if not isinstance(value, Real | np.bool_) and getattr(value, "shape", None) != ():
                    kind = type(value).__name__
                    raise ContractViolation(f"its function returns {kind}, not one number (NaN for none)")
                out[row, column] = value

    def _loop(self, state: _State) -> Callable[..., None]:
        from edgewise.core_scorers.pairwise.compiled import compile_loop

        options = tuple(state.options.values())
        key = state.code, state.drop_gaps, *map(type, options)
        with self._compiling:
            if key not in self._loops:
                self._loops[key] = compile_loop(self.name, self.function, options, state.drop_gaps)
            return self._loops[key]

    def _tried(self, state: _State) -> _State:
        """Score a few profiles, to choose the way and to catch at once what would otherwise go unseen."""
        sample = state.tiles.sample(_SAMPLED if self._compiles else 2 * _SAMPLED_IN_PYTHON)
        scores = np.empty((len(sample), len(sample)))
        if self._compiles:
            few = in_full(sample[:_SAMPLED_IN_PYTHON])
            expected = np.empty((len(few), len(few)))
            eligible = not state.drop_gaps and state.pairs.layout != "listed"
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._interpret(state, few, few, expected, paired=False)
            except (IndexError, ContractViolation):  # Compiled code does not check its indices.
                raise
            except Exception:  # For example, math.log(0) is -inf once compiled.
                eligible = False
            if eligible and self._batch(state, sample, sample, scores):
                state = replace(state, batched=_agree(scores[: len(few), : len(few)], expected))
        if not state.batched:
            self._fill(state, sample, sample, scores, paired=False)
        if not self.edges.directed and not _agree(scores, scores.T):
            raise PluginError(
                f"The scorer {self.name} gives another value when x and y change places, so its edges have a "
                "direction. Declare it with @edgewise.pair_scorer(directed=True)."
            )
        return state


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    scale = np.abs(one[np.isfinite(one)]).max(initial=1)
    return bool(np.allclose(one, other, rtol=1e-6, atol=1e-9 * scale, equal_nan=True))


def _both_ways(pairs: Pairs) -> Pairs:
    if pairs.layout == "listed":
        return Listed(pairs.nodes, np.append(pairs.sources, pairs.targets), np.append(pairs.targets, pairs.sources))
    return Grid(pairs.nodes[: len(pairs.sources)], pairs.nodes)


@overload
def pair_scorer(function: Callable[..., Any], /) -> PairScorer: ...
@overload
def pair_scorer(**declared: Unpack[Declaration]) -> Callable[[Callable[..., Any]], PairScorer]: ...
def pair_scorer(function: Any = None, /, **declared: Unpack[Declaration]) -> Any:
    """Make a scorer of `function(x, y)`, which takes two profiles as arrays and returns a number, higher for better.

    The scorer takes `profiles` (a matrix whose rows are the nodes), `expression` (samples by genes) or `network`.
    Further arguments become the scorer's options, and the docstring its help. NaN means that there is no value.

    Parameters
    ----------
    relationship
        The edges' type in the graph (default: SIMILAR_TO).
    directed
        Whether the score of x to y differs from that of y to x.
    score
        What the score is, in a few words.
    bounds
        The lowest and the highest possible score, for the test kit.
    magnitude
        Whether `top` and `min_score` ignore the sign.
    keep_gaps
        Hand missing values over as NaN. By default, a partner that either profile lacks is left out of both.
    compile
        With False the function runs as plain Python, so it may call any library.
    name, version, citation
        For the record of a run. The default name is the function's, with dashes for underscores.

    Returns
    -------
    Scorer
        For `edgewise.score`. It can still be called as the plain function.

    Examples
    --------
    >>> import numpy as np, edgewise as ew
    >>> @ew.pair_scorer(relationship="SIMILAR_TO")
    ... def dice(x, y):
    ...     return 2 * (x * y).sum() / (x.sum() + y.sum())
    >>> ew.score(dice, profiles=np.array([[1, 1, 0], [0, 1, 1]])).to_pandas().score.tolist()
    [0.5]
    """
    for keyword in declared.keys() - Declaration.__annotations__.keys():
        raise unknown("option of pair_scorer named", keyword, Declaration.__annotations__)
    decorate = partial(PairScorer, declared=declared)
    return decorate if function is None else decorate(function)
