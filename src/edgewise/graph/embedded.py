"""The embedded graph: a cached, read-only KGLite snapshot of some runs."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import kglite
import pandas as pd
import pyarrow as pa

from edgewise.errors import EdgewiseError
from edgewise.files import atomic
from edgewise.graph import model
from edgewise.version import __version__
from edgewise.workspace.run import Run
from edgewise.workspace.store import Store

MOST_EDGES = 20_000_000
_SNAPSHOTS_KEPT = 3

# KGLite's fused plans give wrong answers to some aggregating queries.
_UNSAFE_PASSES = [name for name in kglite.cypher_pass_names() if name.startswith("fuse_")]


def ask(store: Store, runs: Sequence[Run], cypher: str, parameters: Mapping[str, Any]) -> pd.DataFrame:
    graph = _snapshot(store, runs)
    try:
        result = graph.cypher(cypher, params=dict(parameters), disabled_passes=_UNSAFE_PASSES, timeout_ms=0)
    except kglite.ReadOnlyError:
        raise EdgewiseError(
            "A query cannot write. Add runs with `score` or `import`, and remove them with `rm`."
        ) from None
    except kglite.KgError as error:
        raise EdgewiseError(f"The query failed: {error}") from None
    assert isinstance(result, kglite.ResultView)
    return pd.DataFrame(result.to_list(), columns=result.columns)


def _snapshot(store: Store, runs: Sequence[Run]) -> kglite.KnowledgeGraph:
    edges = sum(map(len, runs))
    if edges > MOST_EDGES:
        raise EdgewiseError(
            f"These runs have {edges:,} edges, and the embedded graph holds up to {MOST_EDGES:,}. Name fewer with "
            "--run, make smaller ones with `filter`, or use Neo4j."
        )
    content = [__version__, *((run.name, run.fingerprint) for run in runs)]
    path = store.path / "graph" / f"{hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]}.kgl"
    try:
        return _load(path)
    except (OSError, kglite.KgError):
        graph = _build(runs)
    for old in sorted(path.parent.glob("*.kgl"), key=lambda file: file.stat().st_mtime)[: 1 - _SNAPSHOTS_KEPT]:
        old.unlink(missing_ok=True)
    with atomic(path) as draft:
        graph.save(str(draft))
    graph.read_only(True)
    return graph


@lru_cache(maxsize=1)
def _load(path: Path) -> kglite.KnowledgeGraph:
    graph = kglite.load(str(path))
    graph.read_only(True)
    return graph


def _build(runs: Sequence[Run]) -> kglite.KnowledgeGraph:
    graph = kglite.KnowledgeGraph()
    for label, rows in model.nodes(runs).items():
        if len(rows):
            graph.add_nodes(rows.to_pandas(), label, model.KEYS[label])
    # A second load of a type would merge into the first, so each type is loaded in one call.
    by_type = defaultdict(list)
    for links in [*model.provenance_links(runs), *(links for run in runs for links in model.edge_links(run))]:
        by_type[links.type, links.source_label, links.target_label].append(links.rows)
    for (kind, source_label, target_label), tables in by_type.items():
        rows = pa.concat_tables(tables, promote_options="permissive")
        graph.add_relationships(rows.to_pandas(), kind, source_label, "source", target_label, "target")
    return graph
