"""What a database's structure suggests: two proteins with the same partners are probably in one complex.

A node's profile is its edges' scores, scaled to at most 1 and cubed, with the node as its own
partner. Two nodes are as alike as the cosine of their profiles.
"""

import numpy as np

from edgewise import Run
from edgewise.plugin import Context
from edgewise.plugin.networks import PairIndex, asserted_ends, positions

_POWER = 3
_LEAST_WEIGHT = 0.01
_LEAST_COSINE = 0.05
_MOST_FOR_A_NODE = 100
_AT_A_TIME = 256


def profile_cosines(database: Run, value: np.ndarray, nodes: list[str], context: Context) -> tuple[np.ndarray, ...]:
    """The most alike pairs among `nodes`, and their cosines. All the database's nodes count as partners."""
    from scipy import sparse

    (source, target), position = asserted_ends(database), positions(database.nodes, nodes)
    size, lowest = len(position), value.min(initial=0)
    weight = ((value - lowest) / (value.max(initial=0) - lowest or 1)) ** _POWER
    # Weak edges hardly move a cosine, and the work grows with the square of the degree.
    least = np.sort(weight)[-_MOST_FOR_A_NODE * size :][0]
    strong = (weight >= max(least, _LEAST_WEIGHT)) & (source != target)
    index = PairIndex(source[strong], target[strong], size, directed=False)
    upper = sparse.csr_array((index.best(source[strong], target[strong], weight[strong]), index.ends), (size, size))
    wanted = np.flatnonzero(position >= 0)
    profiles = (upper + upper.T + sparse.eye_array(size)).tocsr()[wanted]
    profiles = sparse.diags_array((profiles**2).sum(axis=1) ** -0.5) @ profiles
    columns, position = profiles.T.tocsr(), position[wanted]

    def alike(start: int) -> tuple[np.ndarray, ...]:
        found = (profiles[start : start + _AT_A_TIME] @ columns).tocoo()
        at = np.flatnonzero((found.data >= _LEAST_COSINE) & (found.row + start != found.col))
        # Rounded, so that the order of a sum breaks no tie.
        row, column, cosine = found.row[at], found.col[at], found.data[at].round(3)
        ranked = np.sort(2.0 * row - cosine)
        at = np.searchsorted(ranked, 2.0 * row - cosine) - np.searchsorted(ranked, 2.0 * row - 1.5) < _MOST_FOR_A_NODE
        return position[row[at] + start], position[column[at]], cosine[at]

    return tuple(map(np.concatenate, zip(*context.map(alike, range(0, len(wanted), _AT_A_TIME)), strict=True)))
