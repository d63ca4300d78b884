"""Small generated studies. Genes come in complexes of five that share a factor."""

import numpy as np
import pandas as pd


def measurements(genes, samples, seed=0, strength=0.8):
    random = np.random.default_rng(seed)
    factors = random.normal(size=(samples, genes // 5 + 1))[:, np.arange(genes) // 5]
    index = pd.Index([f"s{seed}_{at}" for at in range(samples)], name="sample")
    return pd.DataFrame(
        random.normal(size=(samples, genes)) + strength * factors, index, [f"g{at}" for at in range(genes)]
    )


def complexes(genes):
    return pd.DataFrame({"complex": [f"c{at // 5}" for at in range(genes)], "gene": [f"g{at}" for at in range(genes)]})


def database(genes, seed=0):
    """Lists half of the true pairs and a thirtieth of the false ones, the true with higher scores."""
    random = np.random.default_rng(seed)
    one, other = np.triu_indices(genes, 1)
    true = one // 5 == other // 5
    frame = pd.DataFrame({"gene1": one, "gene2": other}).map("g{}".format)
    frame["score"] = np.round(10 * np.where(true, random.beta(3, 2, len(one)), random.beta(2, 3, len(one))))
    return frame[random.random(len(one)) < np.where(true, 0.5, 0.03)]


def by_pair(run):
    """The edges indexed by their two ends, in sorted order unless the run is directed."""
    frame = run.to_pandas().astype({"source": str, "target": str})
    if not run.directed:
        frame[["source", "target"]] = np.sort(frame[["source", "target"]].to_numpy())
    return frame.set_index(["source", "target"]).sort_index()


def is_true(edges):
    return np.array([int(one[1:]) // 5 == int(other[1:]) // 5 for one, other in edges.index])


def sorted_pairs(rows):
    return list(map(tuple, np.sort(np.asarray(rows)[:, :2])))
