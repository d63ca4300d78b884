"""Every column of the reference outputs, which come from R, SciPy, cytearc and GAIN's own scripts."""

import numpy as np
import pandas as pd
import pytest

import edgewise as ew
from tests.support import shared


def reference(name):
    return pd.read_csv(shared(f"reference/similarity/{name}"), sep="\t")


def at_pairs(run, expected, column="score"):
    nodes = pd.Index(run.nodes)
    return run.to_scipy(column).toarray()[nodes.get_indexer(expected.a), nodes.get_indexer(expected.b)]


@pytest.mark.parametrize("index", ["jaccard", "simpson", "geometric", "cosine", "pcc", "hypergeometric", "csi"])
@pytest.mark.parametrize("data", ["yeast60", "hpo_families"])
def test_binary_networks(data, index):
    expected = reference(f"{data}_indices.tsv.gz")
    run = ew.score(index, network=shared(f"reference/similarity/{data}_edges.tsv.gz"))
    assert len(run) == len(expected)
    np.testing.assert_allclose(at_pairs(run, expected), expected[index], rtol=1e-10, atol=1e-15)
    if index == "csi":
        np.testing.assert_array_equal(at_pairs(run, expected), expected.csi_count / len(run.nodes))
    else:
        np.testing.assert_array_equal(at_pairs(run, expected, "shared"), expected.shared)


@pytest.mark.parametrize("index", ["pcc", "csi"])
def test_gains_own_example(index):
    expected = reference("gain_example_indices.tsv")
    run = ew.score(index, network=shared("reference/similarity/gain_example_edges.tsv"))
    np.testing.assert_allclose(at_pairs(run, expected), expected[index], atol=1e-6)


@pytest.mark.parametrize(
    ("column", "index", "options"),
    [
        ("pcc", "pcc", {}),
        ("cosine", "cosine", {}),
        ("csi", "csi", {}),
        ("csi_cosine_c010", "csi", {"index": "cosine", "constant": 0.1}),
    ],
)
def test_weighted_profiles(column, index, options):
    expected = reference("weighted50_indices.tsv.gz")
    profiles = pd.read_csv(shared("data/yeast_metabolic_cycle/expression.tsv.gz"), sep="\t", index_col=0, nrows=50)
    run = ew.score(index, profiles=profiles, **options)
    np.testing.assert_allclose(at_pairs(run, expected), expected[column], atol=1e-11)
