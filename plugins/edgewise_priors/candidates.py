"""The candidate pairs, and networks laid over them."""

from typing import ClassVar

import numpy as np

from edgewise import Run
from edgewise.plugin import Block, Context, EdgewiseError, Grid, Listed, NetworkInput, Pairs, Triangle, some
from edgewise.plugin.networks import PairIndex, asserted_ends, file_facts, match_nodes


class SideNetwork(NetworkInput):
    """A network that the options for columns, channels and ids pass by, because they are meant for another."""

    reading: ClassVar[tuple[str, ...]] = ("header", "keep_dates")


def ends_in(pairs: Pairs, block: Block) -> tuple[np.ndarray, np.ndarray]:
    """The source and target nodes, shaped to broadcast to the block."""
    sources = pairs.sources[block.rows]
    if block.columns is None:
        return sources, pairs.targets[block.rows]
    return sources[:, None], pairs.targets[block.columns][None, :]


def candidates(
    sources: list[str], targets: list[str], only: Run | None, context: Context
) -> tuple[Pairs, np.ndarray, bool]:
    """Their pairs, the variable behind each node as a source and as a target, and whether a pair's order matters."""
    if len(set(sources)) < len(sources):
        names, counts = np.unique(sources, return_counts=True)
        raise EdgewiseError(
            f"Several of the tables have the ids {some(names[counts > 1])}, which would be one node. Give each table "
            "ids of its own (TP53_protein), or give the second as --targets."
        )
    pairs = Grid(sources, targets) if targets else Triangle(sources)
    as_source, as_target = rows = np.full((2, len(pairs.nodes) + 1), -1)
    as_source[pairs.sources] = np.arange(len(sources))
    as_target[pairs.targets] = np.arange(len(pairs.targets)) + (len(sources) if targets else 0)
    # With an id on both sides, (a, b) and (b, a) are different pairs of measurements.
    if directed := len(pairs.nodes) < len(sources) + len(targets):
        context.note("Some ids are in --targets too, so an edge leads to its target; none is paired with itself.")
    if only is None:
        return pairs, rows, directed
    name, cure = file_facts(only)["name"], "Use the same ids in both."
    one, other = match_nodes(only.nodes, name, pairs.nodes, "the data", context.note, cure)[asserted_ends(only)]
    if targets and not directed:
        one, other = np.where(as_source[one] < 0, (other, one), (one, other))
    usable = (as_source[one] >= 0) & (as_target[other] >= 0) & (one != other)
    index = PairIndex(one[usable], other[usable], len(pairs.nodes), directed=bool(targets))
    if len(index) < len(one):
        context.note(
            f"Of the {len(one):,} rows of {name}, {int((~usable).sum()):,} are no pair of the data and "
            f"{int(usable.sum()) - len(index):,} repeat another."
        )
    return Listed(pairs.nodes, *index.ends), rows, directed
