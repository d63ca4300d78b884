"""A network with its provenance."""

from __future__ import annotations

import inspect
import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from edgewise.contract.context import Context, Prepared
from edgewise.contract.inputs import Inputs
from edgewise.contract.registry import registry, script_scorers
from edgewise.contract.scorer import Scorer
from edgewise.data.arrow import from_numpy, rows_where, to_floats, to_pandas
from edgewise.data.ids import positions
from edgewise.errors import EdgewiseError, unknown
from edgewise.inputs.declared import NetworkInput
from edgewise.inputs.genotypes.declared import GenotypesInput
from edgewise.keywords import methods_check_keywords
from edgewise.lazy import resolve
from edgewise.runs import conversion, notebook, summary
from edgewise.runs.contents import Contents
from edgewise.runs.record import RunRecord

if TYPE_CHECKING:
    import networkx
    import pandas as pd
    import scipy.sparse


@methods_check_keywords
class Run:
    """An immutable network: scored, imported or derived from others.

    The `to_` methods give edges by their ids. `edges`, `batches` and `all_pairs` give `source` and `target` as
    positions in `nodes`, which suits numerical work.

    Examples
    --------
    >>> import numpy as np, edgewise as ew
    >>> run = ew.score("jaccard", profiles=np.array([[1, 1, 0], [0, 1, 0]]))
    >>> run.to_scipy().toarray().tolist()
    [[0.0, 0.5], [0.5, 0.0]]
    """

    def __init__(self, name: str, record: RunRecord, contents: Contents) -> None:
        self.name, self.record, self._contents = name, record, contents

    def __len__(self) -> int:
        return self.record.kept

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return summary.outcome(self)

    def _repr_html_(self) -> str:
        return notebook.run_html(self)

    @property
    def fingerprint(self) -> str:
        """A digest of the inputs, parents, parameters, selection and code that made the run."""
        return self.record.fingerprint

    @property
    def directed(self) -> bool:
        """Whether an edge leads from its source to its target. An undirected edge appears once."""
        return self.record.edges.directed

    @property
    def notes(self) -> list[str]:
        """What was left out, assumed or adjusted on the way."""
        return self.record.notes

    @cached_property
    def node_table(self) -> pa.Table:
        """Every node that was tested, with or without an edge: `id`, `is_source`, `is_target`."""
        return self._contents.nodes()

    @cached_property
    def nodes(self) -> list[str]:
        """The id of every node that was tested, with or without an edge."""
        return self.node_table["id"].to_pylist()

    @property
    def schema(self) -> pa.Schema:
        """The names and types of the edges' columns."""
        return self._contents.schema()

    @property
    def columns(self) -> list[str]:
        """The names of the edges' columns."""
        return self.schema.names

    @property
    def _has_qvalues(self) -> bool:
        """An imported column of that name counts only if it holds numbers."""
        return pa.field("qvalue", pa.float64()) in list(self._contents.schema())

    def edges(self, columns: Sequence[str] | None = None) -> pa.Table:
        """The kept edges, in the order in which they were scored."""
        return self._contents.edges(self._known(columns))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The kept edges, about a million at a time."""
        return self._contents.batches(self._known(columns))

    def _known(self, columns: Sequence[str] | None) -> list[str] | None:
        for column in columns or ():
            if column not in self.columns:
                raise unknown(f"column in the run {self.name} named", column, self.columns)
        return None if columns is None else list(dict.fromkeys(columns))

    def rank(self, edges: pa.Table) -> np.ndarray:
        """For some of this run's edges, a number that is higher for a better edge, and NaN where there is no score."""
        return self.record.edges.rank(to_floats(edges[self.record.edges.rank_by]))

    def best_first(self, edges: pa.Table) -> np.ndarray:
        """The order of some of this run's edges by rank, and among equals by p-value."""
        keys = [edges["pvalue"]] if "pvalue" in edges.column_names and edges["pvalue"].type == pa.float64() else []
        return np.lexsort([*map(to_floats, keys), -self.rank(edges)])

    def strongest(self, count: int) -> pa.Table:
        """The best `count` kept edges, best first."""
        best = pa.Table.from_batches([], self.schema)
        if not count:
            return best
        # The ranking column alone shows which batches need to be read whole.
        leaders = [_least(-self.rank(batch), count) for batch in self.batches([self.record.edges.rank_by])]
        limit = _least(np.concatenate([[], *leaders]), count).max(initial=-np.inf)
        for index, worse in enumerate(leaders):
            if not (worse > limit).all():
                batch = self._contents.batch(index)
                best = pa.concat_tables([best, rows_where(batch, ~(-self.rank(batch) > limit))])
                best = best.take(from_numpy(self.best_first(best)[:count]))
        return best

    def with_ids(self, edges: pa.Table) -> pa.Table:
        """Some of this run's edges with `source` and `target` as (dictionary-encoded) ids."""
        ids = self.node_table["id"].combine_chunks()
        for end in ("source", "target"):
            chunks = [pa.DictionaryArray.from_arrays(codes, ids, safe=False) for codes in edges[end].chunks]
            named = pa.chunked_array(chunks, pa.dictionary(pa.int32(), ids.type))
            edges = edges.set_column(edges.column_names.index(end), end, named)
        return edges

    def to_arrow(self) -> pa.Table:
        """One row for each kept edge. Text is dictionary-encoded."""
        return self.with_ids(self.edges())

    def to_pandas(self) -> pd.DataFrame:
        """One row for each kept edge."""
        return to_pandas(self.to_arrow())

    def to_networkx(self) -> networkx.Graph:
        """All tested nodes and kept edges, with all their attributes; a multigraph if a pair repeats."""
        return conversion.to_networkx(self)

    def to_scipy(self, column: str = "score", *, nodes: Iterable[Any] | None = None) -> scipy.sparse.csr_array:
        """The kept pairs as a sparse matrix.

        Parameters
        ----------
        column
            The column that gives the values, such as "qvalue".
        nodes
            The ids of the rows and columns, in order (default: `nodes`).

        Returns
        -------
        scipy.sparse.csr_array
            Square, with sources as rows; symmetric if the run is undirected.
        """
        return conversion.to_scipy(self, column, nodes)

    def to_matrix(
        self, column: str = "score", *, nodes: Iterable[Any] | None = None, fill: float = np.nan
    ) -> pd.DataFrame:
        """The same as `to_scipy`, as a table labelled by id. A pair that was not kept or has no value gets `fill`."""
        return conversion.to_matrix(self, column, nodes, fill)

    def to_anndata(self, adata: Any = None, *, key: str | None = None, column: str = "score") -> Any:
        """The network in an AnnData, for scanpy.

        Parameters
        ----------
        adata
            The AnnData whose variables are the nodes (default: a new one).
        key
            The entry of `varp` (default: the run's name).
        column
            The column that gives the values.

        Returns
        -------
        AnnData
            A copy of `adata`, with the network in `varp[key]`.
        """
        return conversion.to_anndata(self, adata, key or self.name, column)

    def plot(self, kind: str, ax: Any = None, **options: Any) -> Any:
        """Draw one of the figures that `edgewise.plots(run)` lists, and return its Matplotlib axes."""
        return resolve("edgewise.commands.plots:on_axes")(self, kind, ax, options)

    def _annotations(self) -> pa.Table | None:
        """The properties that `annotate` gave to nodes in this run's workspace, by `id`; None for a run in memory."""
        from edgewise.runs.annotations import of_runs

        return of_runs([self])

    def table(self, name: str) -> pd.DataFrame:
        """One of the side tables that `record.tables` lists."""
        if name not in self.record.tables:
            raise unknown(f"table in the run {self.name} named", name, self.record.tables)
        return to_pandas(self._contents.table(name))

    @cached_property
    def parents(self) -> list[tuple[str, Run]]:
        """The runs that this one was made from, each with its role."""
        return [(parent.role, self._contents.parent(parent)) for parent in self.record.parents]

    def lineage(self) -> list[Run]:
        """This run and all its ancestors, each once, children before their parents."""
        ancestors: dict[str, Run] = {}

        def visit(run: Run) -> None:
            if run.fingerprint not in ancestors:
                for _, parent in reversed(run.parents):
                    visit(parent)
                ancestors[run.fingerprint] = run

        visit(self)
        return list(reversed(ancestors.values()))

    @property
    def unfiltered(self) -> Run:
        """The run that this one was filtered from, through any number of filters; else this one."""
        return self.parents[0][1].unfiltered if self.record.kind == "filtered" else self

    @property
    def complete(self) -> bool:
        """Whether every tested pair was kept, so that a pair with no edge was never tested."""
        return self.record.kept == self.unfiltered.record.pairs

    def scorer(self) -> Scorer[Any]:
        """The scorer exactly as it made this run, to score pairs again. Any other version is refused."""
        record = self.record
        found = list(self._installed_scorers())
        for scorer in found:
            if scorer.version == record.version and (not record.code or scorer.code() == record.code):
                return scorer
        if not found:
            raise self._scorer_missing()
        change = "has been edited since" if found[0].version == record.version else f"is version {found[0].version} now"
        raise EdgewiseError(
            f"This must score the pairs of {self.name} again, and its scorer {record.scorer} (version "
            f"{record.version}) {change}. Repeat it from its stored inputs with `edgewise rerun "
            f"{shlex.quote(self.name)}`, and use the new run."
        )

    def _scorer_missing(self) -> EdgewiseError:
        return EdgewiseError(
            f"This needs the scorer {self.record.scorer}, which made the run {self.name} and is not installed. If it "
            "is defined in a script, do this step in that script; or score with `all=True` there, and every command "
            "will work on the stored pairs; or make it a plugin with `edgewise plugin new`."
        )

    def _installed_scorers(self) -> Iterator[Scorer[Any]]:
        """Those of any version that have the name of this run's scorer."""
        name = self.record.scorer
        yield from filter(None, [self._contents.scorer])
        if command := registry().commands.get(self.record.command[1]):  # Its scorer lives beside its function.
            members = vars(inspect.getmodule(resolve(command.function))).values()
            kinds = (one for one in members if isinstance(one, type) and issubclass(one, Scorer))
            yield from (kind() for kind in kinds if getattr(kind, "name", None) == name)
            return
        if name in registry().scorer_names:
            yield registry().scorer(name)
        yield from [scorer for scorer in script_scorers if scorer.name == name]

    def inputs(self) -> Inputs:
        """The parsed inputs, whichever version of the scorer made the run. They may be patients' data.

        A table that the edges restate in full, such as an imported one, is not stored and so is absent.
        """
        record, contents = self.record, self._contents
        restates = record.layout == "listed" and record.kept == record.pairs
        stored = [one for one in record.datasets if contents.has(one) or not (restates and one.kind == "table")]
        inputs = Inputs({one.role: contents.dataset(one) for one in stored})
        declared = getattr(next(self._installed_scorers(), None), "inputs", ())
        for one in declared:
            if record.format == 1 and isinstance(one, GenotypesInput) and one.name in inputs:
                inputs[one.name] = one.upgraded(inputs[one.name])
        many = {one.name for one in declared if isinstance(one, NetworkInput) and one.many}
        for role in dict.fromkeys(role for role, _ in self.parents):
            parents = [parent for other, parent in self.parents if other == role]
            inputs[role] = parents if role in many or len(parents) > 1 else parents[0]
        return inputs

    def dataset(self, role: str) -> Any:
        """The `Matrix` or `Table` that was given as this input, or None. It may be patients' data."""
        record = next((one for one in self.record.datasets if one.role == role), None)
        return self._contents.dataset(record) if record and self._contents.has(record) else None

    def prepared(self, threads: int | None = None) -> Prepared:
        """The scorer made ready again, to score any block."""
        scorer = self.scorer()
        return Prepared.of(scorer, self.inputs(), scorer.parameters.checked(**self.record.parameters), Context(threads))

    def all_pairs(self, *, sources: Iterable[str] | None = None, threads: int | None = None) -> Iterator[pa.Table]:
        """Every tested pair, kept or not, in batches. Pairs that must be scored again come without q-values.

        With `sources`, only the pairs that have one of these ids in the source column.
        """
        run = self.unfiltered
        chosen = None if sources is None else positions(run.nodes, list(dict.fromkeys(sources))) >= 0
        if run.complete:
            batches = run.batches()
        else:
            prepared = Run(self.name, run.record, run._contents).prepared(threads)  # Errors name this run.
            pairs = prepared.plan.pairs
            blocks = [block for block in prepared.blocks() if chosen is None or chosen[pairs.sources[block.rows]].any()]
            batches = Context(threads).threads.map(prepared.edges, blocks)
        for batch in batches:
            yield batch if chosen is None else batch.filter(chosen[np.asarray(batch["source"])])


def _least(values: np.ndarray, count: int) -> np.ndarray:
    """In no order, and with NaN only if there are too few others."""
    return np.partition(values, count - 1)[:count].copy() if len(values) > count else values
