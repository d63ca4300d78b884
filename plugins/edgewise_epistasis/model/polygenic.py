"""Related samples: a polygenic score that takes up what relatives share, and that can be computed for new samples."""

import numpy as np
import pandas as pd
from scipy.linalg import eigh

from edgewise_epistasis.model.basis import Samples, genotype_shares, marker_rows
from edgewise_epistasis.model.likelihood import Response
from edgewise_epistasis.model.problem import null_fit

MOST_MARKERS = 3000


def polygenic_score(
    samples: Samples, train: np.ndarray, response: Response, fixed: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray, float]:
    """A basis of evenly spaced markers, the best linear prediction's weight for each, and the heritability by REML."""
    rows = np.unique(np.linspace(0, len(samples.markers) - 1, MOST_MARKERS).astype(np.intp))
    shares = genotype_shares(samples, rows, train)
    basis = marker_rows(samples, rows, shares, np.arange(3.0) - (shares @ np.arange(3.0))[:, None], "polygenic")
    x = samples.values(basis).take(train, axis=1)
    spread = np.sqrt(len(rows)) * x.std(axis=1).clip(1e-3)
    null = null_fit(response, fixed)
    root = np.sqrt(null.weights)
    z = root * response.working(null.eta)[1]
    x *= root / spread[:, None]
    covariates = np.linalg.qr((fixed * root).T)[0]
    x -= (x @ covariates) @ covariates.T
    wide = len(x) >= len(train)
    sizes, vectors = eigh(x.T @ x if wide else x @ x.T, overwrite_a=True, check_finite=False, driver="evd")
    sizes = sizes.clip(1e-12 * sizes.max())
    along = z @ vectors if wide else (x @ z) @ vectors / np.sqrt(sizes)
    heritability = np.linspace(0, 0.95, 96)
    ratios = heritability / (1 - heritability) / null.weights.mean()
    inflated = 1 + ratios[:, None] * sizes
    squares = z @ z - (1 - 1 / inflated) @ along**2
    misfit = (len(train) - len(fixed)) * np.log(squares) if response.has_dispersion else squares
    best = int(np.argmin(misfit + np.log(inflated).sum(axis=1)))
    shrunk = ratios[best] * along / inflated[best]
    weights = x @ (vectors @ shrunk) if wide else vectors @ (np.sqrt(sizes) * shrunk)
    return basis, weights / spread, float(heritability[best])
