import numpy as np
import pandas as pd
import pytest
from scipy import stats

import edgewise as ew
from edgewise.plugin.testing import check_scorer


@pytest.fixture
def expression():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 12)), columns=[f"g{k:02}" for k in range(12)])
    frame["g01"] = frame["g00"] ** 2
    return frame


def test_it_agrees_with_scipy(expression):
    thirds = expression.apply(lambda values: pd.qcut(values, 3, labels=False))
    for edge in ew.score("mutual-information", expression=expression).to_pandas().itertuples():
        table = pd.crosstab(thirds[edge.source], thirds[edge.target]).to_numpy()
        bits = sum(stats.entropy(table.sum(axis), base=2) for axis in (0, 1)) - stats.entropy(table.ravel(), base=2)
        assert edge.score == pytest.approx(bits)
        assert edge.pvalue == pytest.approx(stats.chi2_contingency(table, lambda_="log-likelihood").pvalue)


def test_it_finds_a_parabola(expression):
    edges = ew.score("mutual-information", expression=expression, fdr=0.01).to_pandas()
    assert edges[["source", "target"]].to_numpy().tolist() == [["g00", "g01"]]


def test_it_passes_the_kit(expression):
    check_scorer("mutual-information", expression=expression)
