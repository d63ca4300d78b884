"""The five tests of a source against its targets, each as the share of variance that it explains."""

import numpy as np

from edgewise.kernels import kernel

CORRELATION, LINKAGE, MEDIATION, RELEVANCE, PLEIOTROPY = 0, 2, 3, 4, 5


@kernel
def explain(test: int, projection: np.ndarray, contrasts: int, loadings: np.ndarray, shares: np.ndarray) -> None:
    """Write each target's share: between 0 and 1, or NaN if it cannot be tested."""
    # With the usual one to three vectors, this is a single pass: an absent row stands in at weight 0.
    first, second, own = projection[0], projection[min(1, len(projection) - 1)], projection[len(projection) - 1]
    on_first, on_second = 1.0 * (contrasts > 0), 1.0 * (contrasts > 1)
    on_own = 1.0 * (test != LINKAGE and len(projection) > contrasts)
    further, correlation = (
        np.zeros(len(shares) * (contrasts > 2)),
        np.zeros(len(shares) * (test in (CORRELATION, MEDIATION)) * (contrasts > 0)),
    )
    for row in range(len(projection)):
        for target in range(len(further) if 2 <= row < contrasts else 0):
            further[target] += projection[row, target] ** 2
        for target in range(len(correlation)):
            correlation[target] += loadings[row] * projection[row, target]
    for target in range(len(shares)):
        linked = on_first * first[target] ** 2 + on_second * second[target] ** 2
        if len(further):
            linked += further[target]
        direct = on_own * own[target] ** 2
        share = direct / (1 - linked) if test == PLEIOTROPY else linked + direct
        if len(correlation):
            alone = correlation[target] ** 2
            share = (share - alone) / (1 - alone) if test == MEDIATION else alone
        shares[target] = 0.0 if share < 0 else 1.0 if share > 1 else share  # rounding can overshoot; NaN stays
