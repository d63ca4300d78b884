"""Generated studies with a known answer, for the demo, the tests and the benchmarks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Simulation:
    expression: pd.DataFrame
    genotypes: pd.DataFrame
    eqtls: pd.DataFrame
    truth: set[tuple[str, str]]

    @property
    def inputs(self) -> dict[str, pd.DataFrame]:
        return {"expression": self.expression, "genotypes": self.genotypes, "eqtls": self.eqtls}


def simulate(
    *,
    samples: int = 360,
    genes: int = 3000,
    sources: int = 100,
    edges: int = 500,
    hubs: int = 0,
    hidden: float = 0.0,
    effects: tuple[float, float] = (0.15, 0.6),
    seed: int = 0,
) -> Simulation:
    """The first genes are sources, whose variant explains 10 to 50% of their variance, and which act on the others.

    With `hubs`, that many sources hold nine tenths of the edges. Five hidden factors hold the share `hidden` of the
    noise in every gene.
    """
    rng = np.random.default_rng(seed)
    calls = rng.binomial(2, rng.uniform(0.15, 0.5, (sources, 1)), (sources, samples))
    values = rng.standard_normal((genes, samples))
    if hidden:
        factors = rng.standard_normal((genes, 5)) @ rng.standard_normal((5, samples))
        values = np.sqrt(1 - hidden) * values + np.sqrt(hidden / 5) * factors
    explained = rng.uniform(0.1, 0.5, (sources, 1))
    scaled = (calls - calls.mean(axis=1, keepdims=True)) / calls.std(axis=1, keepdims=True).clip(1e-9)
    values[:sources] = np.sqrt(explained) * scaled + np.sqrt(1 - explained) * values[:sources]

    regulators = rng.integers(0, sources, edges)
    if hubs:
        regulators = np.where(rng.random(edges) < 0.9, rng.integers(0, hubs, edges), regulators)
    pairs = sorted(set(zip(regulators.tolist(), rng.integers(sources, genes, edges).tolist(), strict=True)))
    for source, target in pairs:
        values[target] += rng.choice([-1, 1]) * rng.uniform(*effects) * values[source]

    names, variants = [f"G{gene + 1}" for gene in range(genes)], [f"v{source + 1}" for source in range(sources)]
    index = pd.Index([f"S{sample + 1}" for sample in range(samples)], name="sample")
    return Simulation(
        pd.DataFrame(values.T, index, names),
        pd.DataFrame(calls.T, index, variants),
        pd.DataFrame({"variant": variants, "gene": names[:sources]}),
        {(names[source], names[target]) for source, target in pairs},
    )
