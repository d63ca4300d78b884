"""The five tests of one source against all targets, each as the share of variance that it explains."""

import numpy as np

from edgewise.kernels import kernel
from edgewise_findr.frames import Frame
from edgewise_findr.null_law import Law, log_tail, share_at

CORRELATION, LINKAGE, MEDIATION, RELEVANCE, PLEIOTROPY = 0, 2, 3, 4, 5


def shares_of(test: int, frame: Frame, projection: np.ndarray) -> np.ndarray:
    """Between 0 and 1, or NaN for a target that cannot be tested."""
    shares = np.empty(projection.shape[1])
    _explain(test, projection, frame.contrasts, frame.loadings, shares)
    return shares


@kernel
def _explain(test: int, projection: np.ndarray, contrasts: int, loadings: np.ndarray, shares: np.ndarray) -> None:
    targets, own = len(shares), projection[len(projection) - 1]
    first, rows = projection[0], contrasts if test in (LINKAGE, PLEIOTROPY) else len(projection)
    if test == CORRELATION and contrasts:
        rows = 0
    for target in range(targets):
        shares[target] = first[target] * first[target]
    for row in range(1, rows):
        for target in range(targets):
            shares[target] += projection[row, target] ** 2
    if test == PLEIOTROPY:
        for target in range(targets):
            shares[target] = own[target] * own[target] / (1 - shares[target])
    elif test == MEDIATION or rows == 0:
        for target in range(targets):
            correlation = 0.0
            for row in range(len(projection)):
                correlation += loadings[row] * projection[row, target]
            shares[target] = (shares[target] - correlation**2) / (1 - correlation**2) if rows else correlation**2
    for target in range(targets):  # rounding can overshoot either bound; NaN passes both tests
        shares[target] = 0.0 if shares[target] < 0 else 1.0 if shares[target] > 1 else shares[target]


@kernel
def larger_log_p(
    shares: np.ndarray, law: Law, other_shares: np.ndarray, other_law: Law, cutoff: float, log_p: np.ndarray
) -> None:
    """Write the larger log p of two tests wherever both might be below the cutoff, and leave the rest as it is."""
    least, other_least = share_at(cutoff, law, 14), share_at(cutoff, other_law, 14)
    same = law.a == other_law.a and law.b == other_law.b
    # Listing the few targets first keeps an unpredictable branch out of the long loop.
    near, count = np.empty(len(shares) + 1, np.uint32), np.uint64(0)
    for target in range(len(shares)):
        near[count] = target
        count += np.uint64((shares[target] >= least) & (other_shares[target] >= other_least))
    for target in near[:count]:
        if same:
            log_p[target] = log_tail(min(shares[target], other_shares[target]), law)
        else:
            log_p[target] = max(log_tail(shares[target], law), log_tail(other_shares[target], other_law))
