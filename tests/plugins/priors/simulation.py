"""Pairs with a known answer: 1% are true with a uniform correlation, and a database lists half of those."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import edgewise as ew


@dataclass
class World:
    pairs: pd.DataFrame
    """gene1, gene2, true, database (the score, NaN if unlisted), and training."""
    evidence: ew.Run

    @property
    def prevalence(self):
        return self.pairs["true"][self.pairs["training"]].mean()

    def update(self, shuffled=False, **options):
        """The pairs that the calibration did not see, with the columns of a `prior` run."""
        pairs = self.pairs
        if shuffled:
            pairs = pairs.assign(database=np.random.default_rng(0).permutation(pairs["database"]))
        run = ew.score(
            "prior",
            evidence=self.evidence,
            network=pairs[["gene1", "gene2", "database"]].dropna().rename(columns={"database": "score"}),
            reference=pairs.loc[pairs["training"], ["gene1", "gene2", "true"]].astype({"true": int}),
            all=True,
            **options,
        )
        edges = run.to_pandas().astype({"source": str})
        return pairs[~pairs["training"]].merge(edges, left_on="gene1", right_on="source", validate="1:1")


def simulate(samples, seed, training=100_000, judged=200_000):
    random = np.random.default_rng(seed)
    size = training + judged
    true = random.random(size) < 0.01
    rho = np.where(true, random.uniform(-1, 1, size), 0)
    x, noise = random.standard_normal((2, samples, size), np.float32)
    y = (rho * x + np.sqrt(1 - rho**2) * noise).astype(np.float32)
    score = 0.15 + 0.849 * np.where(true, random.beta(2, 1.5, size), random.beta(1, 3, size))
    pairs = pd.DataFrame(
        {
            "gene1": [f"x{at}" for at in range(size)],
            "gene2": [f"y{at}" for at in range(size)],
            "true": true,
            "database": np.where(random.random(size) < np.where(true, 0.5, 0.02), score, np.nan),
            "training": np.arange(size) < training,
        }
    )
    expression = pd.DataFrame(np.hstack([x, y]), columns=[*pairs["gene1"], *pairs["gene2"]])
    return World(pairs, ew.score("correlation-evidence", expression=expression, pairs=pairs[["gene1", "gene2"]]))
