import numpy as np
import pandas as pd
import pytest
from scipy import special

import edgewise as ew
from edgewise_priors.bayes_factor import Curve, log_bayes_factor
from tests.plugins.priors.studies import by_pair, measurements
from tests.support import shared


def by_integration(r, n, kappa=1):
    """The density of r given rho (Hotelling), averaged over the prior (in atanh rho), against that at rho = 0."""
    z = np.arange(-20, 20, 0.05)
    rho, rest = np.tanh(z), np.cosh(z) ** -2
    shape = special.hyp2f1(0.5, 0.5, n - 0.5, (1 + rho * r) / 2) / special.hyp2f1(0.5, 0.5, n - 0.5, 0.5)
    prior = rest ** (1 / kappa) / special.beta(0.5, 1 / kappa)
    return np.log(np.trapezoid(prior * shape * rest ** ((n - 1) / 2) * (1 - rho * r) ** (1.5 - n), z))


def with_correlation(r, n):
    x, noise = np.linalg.qr(np.column_stack([np.ones(n), np.random.default_rng(0).normal(size=(n, 2))]))[0].T[1:]
    return pd.DataFrame({"x": x, "y": r * x + np.sqrt(1 - r * r) * noise})


def test_the_reference_bayes_factors_match():
    table = pd.read_csv(shared("reference/similarity/correlation_bayes_factors.tsv"), sep="\t")
    for row in table.itertuples():
        run = ew.score("correlation-evidence", expression=with_correlation(row.r, row.n), kappa=row.kappa)
        assert run.to_pandas()["score"].item() == pytest.approx(row.ln_bf10, rel=1e-10, abs=1e-10)


def test_bayes_factors_beyond_the_range_of_a_float():
    found = log_bayes_factor(np.array([0.9, 0.6]), np.array([1000, 10000]))
    assert found == pytest.approx([823.819454, 2226.163697], abs=1e-6)


@pytest.mark.parametrize("n", [3, 4, 5, 8.6, 36])
@pytest.mark.parametrize("kappa", [0.1, 1, 2])
def test_against_numerical_integration_even_with_few_samples_and_r_near_one(n, kappa):
    r = np.array([0, -0.3, 0.8, 0.97, 0.999, -0.99999])
    assert Curve(n, kappa)(r) == pytest.approx([by_integration(one, n, kappa) for one in r], abs=1e-8)


@pytest.mark.parametrize("n", [3, 7.5, 100, 50_000])
def test_the_curve_is_as_good_as_the_definition(n):
    r = np.append(np.tanh(np.random.default_rng(0).normal(0, 2, 3000)), [0, 1e-9, 1, -1, 1 + 1e-15])
    expected = log_bayes_factor(r, n)
    assert np.isfinite(expected).all()
    assert Curve(n, 1)(r) == pytest.approx(expected, rel=1e-11, abs=1e-10)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("adjusted", [False, True])
def test_partial_correlations_on_each_pairs_own_samples(missing, adjusted):
    random = np.random.default_rng(3)
    data = measurements(9, 30).mask(random.random((30, 9)) < missing) + 1000
    age = random.normal(size=30)
    covariates = pd.DataFrame({"age": age, "twice": 2 * age, "site": [*"ab" * 14, "a", "rare"]}, data.index)
    design = pd.get_dummies(covariates).astype(float).assign(one=1) if adjusted else data[[]].assign(one=1)
    run = ew.score("correlation-evidence", expression=data, covariates=covariates[::-1] if adjusted else None)
    assert len(run) == 36
    for row in run.to_pandas().itertuples():
        pair = data[[row.source, row.target]].dropna()
        fitted, _, rank, _ = np.linalg.lstsq(design.loc[pair.index], pair, rcond=1e-10)
        r = np.corrcoef((pair - design.loc[pair.index].to_numpy() @ fitted).T)[0, 1]
        assert row.correlation == pytest.approx(r, abs=1e-9)
        assert row.score == pytest.approx(by_integration(r, len(pair) - (rank - 1)), abs=1e-7)


def test_a_pair_without_data_has_a_bayes_factor_of_one_and_a_note():
    data = measurements(2, 6).assign(flat=0.1, sparse=[1, 2, *[np.nan] * 4], empty=np.nan)
    edges = by_pair(ew.score("correlation-evidence", expression=data))
    rest = edges.drop(("g0", "g1"))
    assert len(rest) == 9 and (rest["score"] == 0).all() and rest["note"].notna().all()
    assert rest["correlation"].isna().all() and pd.isna(edges.loc[("g0", "g1"), "note"])


def test_tables_targets_and_candidates_choose_among_the_same_pairs():
    data = measurements(12, 25)
    whole = by_pair(ew.score("correlation-evidence", expression=data))["score"]
    a, b, c = data.iloc[:, :5], data.iloc[::-1, 5:9], data.iloc[:, 9:]
    candidates = pd.DataFrame({"source": ["g7", "g1", "g2", "g3", "g1"], "target": ["g1", "g7", "g3", "g3", "else"]})
    for inputs, count in [
        ({"expression": a, "layer2": b, "layer3": c}, 66),
        ({"expression": a, "layer2": c, "targets": b}, 32),
        ({"expression": data, "pairs": candidates}, 2),
        ({"expression": a, "targets": b, "pairs": candidates}, 1),
    ]:
        found = by_pair(ew.score("correlation-evidence", **inputs))["score"]
        assert len(found) == count and found.to_numpy() == pytest.approx(whole[found.index].to_numpy(), abs=1e-10)
    with pytest.raises(ew.EdgewiseError, match="ids g0, g1"):
        ew.score("correlation-evidence", expression=a, layer2=data)


def test_the_null_widens_for_dependent_samples_and_only_then():
    independent = measurements(150, 60, strength=0)
    assert ew.score("correlation-evidence", expression=independent).table("null")["effective_samples"].item() == 60
    repeated = pd.DataFrame(np.repeat(independent.to_numpy()[:12], 5, axis=0), columns=independent.columns)
    edges = (run := ew.score("correlation-evidence", expression=repeated)).to_pandas()
    effective = 3 + (1.4826 * np.median(np.abs(np.arctanh(edges["correlation"])))) ** -2
    assert run.table("null")["effective_samples"].item() == pytest.approx(effective)
    assert edges["score"][0] == pytest.approx(by_integration(edges["correlation"][0], effective))
    textbook = ew.score("correlation-evidence", expression=repeated, null="textbook").to_pandas()
    assert (edges["score"] > np.log(10)).mean() < 0.02 and (textbook["score"] > np.log(10)).mean() > 0.1
    # A list of strong candidates must not be taken for the bulk.
    strong = edges.nlargest(1500, "score")
    listed = ew.score("correlation-evidence", expression=repeated, pairs=strong[["source", "target"]])
    assert sorted(listed.to_pandas()["score"]) == pytest.approx(sorted(strong["score"]))
