"""Genome-wide thresholds, from scans of genotypes that were shuffled against everything else."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from edgewise.plugin import Context, EdgewiseError, Inputs
from edgewise_epistasis.scan.common import ScanParameters
from edgewise_epistasis.study.assembly import Study
from edgewise_epistasis.study.columns import columns_named

Highest = Callable[[Study], dict[str, float]]
_LEVELS = np.array([0.1, 0.05, 0.01])


class Permutations:
    """`maxima` has for `score`, and for a cross each kind of LOD, its highest value in each shuffled scan."""

    def __init__(self, study: Study, highest: Highest, inputs: Inputs, parameters: ScanParameters, context: Context):
        strata = np.zeros(len(study.samples), np.intp)
        if parameters.strata:
            table = columns_named(inputs, (parameters.strata,))[0]
            values = pd.Series(table.dense()[0], table.samples).reindex(study.samples)
            strata = np.unique(values, return_inverse=True)[1]
            if 2 * (strata.max() + 1) > len(strata):
                raise EdgewiseError(
                    f"--strata {parameters.strata}: most samples are alone in a group. Name a grouping."
                )

        def scan(stream: np.random.SeedSequence) -> dict[str, float]:
            order = np.empty(len(strata), np.intp)
            order[np.argsort(strata)] = np.lexsort([np.random.default_rng(stream).random(len(strata)), strata])
            return highest(study.shuffled(order))

        streams = np.random.SeedSequence(parameters.seed).spawn(parameters.permutations)
        found = context.spread(scan, streams, "Permuting")
        self.maxima = {name: np.array([one[name] for one in found]) for name in found[0]}
        self.thresholds = {"alpha": _LEVELS} | {name: np.quantile(self.maxima[name], 1 - _LEVELS) for name in found[0]}

    def adjusted_p(self, scores: np.ndarray) -> np.ndarray:
        maxima = np.sort(self.maxima["score"])
        as_high = len(maxima) - maxima.searchsorted(scores * (1 - 1e-12))
        return np.where(np.isnan(scores), np.nan, (1 + as_high) / (1 + len(maxima)))
