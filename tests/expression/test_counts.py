from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import edgewise as ew
from edgewise.contract.context import Context
from edgewise.contract.inputs import Inputs
from edgewise.data.matrix import Matrix
from edgewise.expression.cohort import Cohort
from edgewise.expression.groups import _thinned
from edgewise.expression.products import tempered, untempered
from edgewise.expression.recognition import recognise
from edgewise.plugin.testing import check_scorer
from tests.expression.simulation import counts, errors, named
from tests.support import shared


def matrix(frame):
    return Matrix(origin="x", values=frame.to_numpy(float).T.copy(), variables=list(frame), samples=list(frame.index))


def kind_of(frame, how="auto"):
    found = recognise(matrix(frame), how, Context(1))
    return found and found.kind


def expression_of(frame, how="auto"):
    inputs, context = Inputs(expression=matrix(frame)), Context(1)
    return Cohort.of(inputs, how, context).read(inputs["expression"], context)


def per_total(frame, total=1e4):
    return total * frame.div(frame.sum(axis=1), axis=0)


def coexpression(frame, **options):
    return ew.score("coexpression", expression=frame, combination="prod", threads=1, **options)


@pytest.fixture(scope="module")
def cells():
    return counts(2000, 300, -0.5)


def test_what_is_recognised(cells):
    rng = np.random.default_rng(0)
    noise = named(rng.normal(size=cells.shape))
    for frame, kind in [
        (cells, "counts"),
        (cells.mask(noise > 2), "counts"),
        (cells * np.where(np.arange(300) % 4, 1, 0.93), "counts"),
        (per_total(cells, 1e6), "counts scaled to a common total"),
        (np.log1p(per_total(cells)).astype("float32"), "log-normalised counts"),
        (np.log2(1 + per_total(cells, 500)).round(4), "log2-normalised counts"),
        (np.log1p(cells).astype("float32"), "logarithms of counts"),
        (np.log2(cells * np.where(np.arange(300) % 3, 1, 0.93) + 1).round(3), "logarithms of counts"),
        (noise, None),
        ((2 + noise).round(1).clip(lower=0), None),
        ((2 + noise).round(2).clip(lower=1), None),
        (np.exp(noise).mask(rng.random(noise.shape) < 0.5, 0), None),
        ((8 + noise).round(1), None),
        ((8 + noise).round(), None),
        (noise.rank(), None),
        ((cells**0.5).round(2), "square roots of counts"),
        (cells.iloc[:, :10], None),
    ]:
        assert kind_of(frame) == kind
    with pytest.raises(ew.EdgewiseError, match="cannot be undone"):
        kind_of(cells.clip(upper=1))
    assert kind_of(cells, "none") is None
    assert kind_of(cells.iloc[:, :10], "counts") == "counts"


def test_residuals_follow_their_formula_at_the_true_depth():
    rng = np.random.default_rng(0)
    depth = np.exp(rng.normal(0, 0.5, 300))
    frame = named(rng.poisson(depth[:, None] * rng.gamma(4, 5, (300, 400))))
    expression = expression_of(frame)
    np.testing.assert_allclose(expression.depth.of_sample, depth / depth.mean(), rtol=0.12)
    x = frame.to_numpy(float).T
    mean = x.mean(axis=1, keepdims=True) * expression.depth.of_sample
    phi = (((x - mean) ** 2 / mean).sum(axis=1, keepdims=True) - 299) / mean.sum(axis=1, keepdims=True)
    assert phi.mean() == pytest.approx(1 / 4, abs=0.02)
    np.testing.assert_allclose(expression.depth.residuals(x), (x - mean) / np.sqrt(mean + phi * mean**2), atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "power"),
    [((2000, 300, -0.5), 0.3), ((15_000, 250, -1), 0.6), ((120, 600, 5), 0.7), ((600, 250, 5), 0.95)],
)
def test_depth_makes_no_false_edges(shape, power):
    frame = counts(*shape)
    false, found = errors(coexpression(frame, fdr=0.05))
    assert false < 0.08 and found > power


def test_normalised_counts_give_the_result_of_the_counts_and_none_gives_depth(cells):
    expected = coexpression(cells, fdr=0.05)
    found = coexpression(np.log1p(per_total(cells)).astype("float32"), fdr=0.05)
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas(), atol=1e-6)
    assert "log-normalised counts" in found.notes[0]
    assert errors(coexpression(cells, fdr=0.05, normalise="none"))[0] > 0.9


SCALINGS = {
    "z-scores": lambda counts, lengths: np.log1p(per_total(counts)).apply(stats.zscore).clip(upper=10).astype("f4"),
    "z-scores without a logarithm": lambda counts, lengths: per_total(counts).apply(stats.zscore),
    "unit variance": lambda counts, lengths: np.log1p(per_total(counts)).apply(lambda gene: gene / gene.std()),
    "TPM": lambda counts, lengths: per_total(counts / lengths, 1e6).round(2),
    "log TPM": lambda counts, lengths: np.log2(1 + per_total(counts / lengths, 1e6)).round(4),
    "rounded CPM": lambda counts, lengths: per_total(counts, 1e6).round(),
}


@pytest.mark.parametrize("scaling", SCALINGS)
def test_scaled_counts_are_recovered(cells, scaling):
    scaled = SCALINGS[scaling](cells, np.random.default_rng(0).uniform(0.5, 8, 300))
    recovered = expression_of(scaled).read(slice(None))
    assert np.mean(np.rint(recovered.T) == cells.to_numpy()) > 0.97
    false, found = errors(coexpression(scaled, fdr=0.05))
    assert false < 0.08 and found > 0.3


def test_scaled_counts_that_cannot_be_recovered_are_refused(cells):
    rng = np.random.default_rng(0)
    amplified = np.log1p(per_total(cells * rng.lognormal(0, 0.3, cells.shape)))
    for given in amplified, amplified.apply(stats.zscore):
        with pytest.raises(ew.EdgewiseError, match=r"Give the counts .* --normalise none"):
            coexpression(given)
        assert not coexpression(given, top=1, normalise="none").notes
        assert not coexpression(given.apply(rng.permutation), top=1).notes


def test_z_scores_of_blood_cells_are_recovered():
    cells = anndata.read_h5ad(shared("data/pbmc/counts.h5ad")).to_df()
    scaled = SCALINGS["z-scores"](cells, None).iloc[:, ::3]
    recovered = expression_of(scaled).read(slice(None)).T
    expected = cells[scaled.columns].to_numpy()
    assert np.mean((np.rint(recovered) == expected)[expected > 0]) > 0.95


def test_batches_and_gaps_make_no_false_edges():
    rng = np.random.default_rng(1)
    batch = rng.integers(3, size=3000)
    frame = counts(3000, 300, -0.5, shift=rng.normal(0, 0.7, (3, 300))[batch])
    covariates = pd.DataFrame({"batch": np.array(list("abc"))[batch]}, frame.index)
    for given in frame, frame.mask((rng.random(frame.shape) < 0.1) & (np.arange(300) % 30 == 0)):
        false, found = errors(coexpression(given, covariates=covariates, fdr=0.05))
        assert false < 0.1 and found > 0.4


def test_the_evidence_of_counts_is_not_that_of_depth(cells):
    run = ew.score("correlation-evidence", expression=cells, null="textbook", min_score=3)
    false, found = errors(run)
    assert false < 0.03 and found > 0.2
    listed = ew.score("correlation-evidence", expression=cells, null="textbook", pairs=run).to_pandas()
    np.testing.assert_allclose(listed.score, run.to_pandas().score)
    layers = {"expression": cells.iloc[:, ::2], "layer2": np.log1p(per_total(cells.iloc[:, 1::2]))}
    assert errors(ew.score("correlation-evidence", **layers, null="textbook", min_score=3))[0] < 0.05


@pytest.mark.parametrize("held", [1 << 27, 1000])
def test_single_precision_and_panels_give_the_same_correlations(monkeypatch, held):
    frame = named(np.random.default_rng(0).normal(size=(2000, 70))).assign(copy=lambda x: -x.g3, flat=1)
    expected = coexpression(frame).to_pandas()
    limits = {"variables._MOST_IN_DOUBLE_PRECISION": 1000, "variables._MOST_HELD": held, "products._MOST_IN_TILE": 8}
    for name, limit in (limits | {"products._VALUES_IN_PANEL": 50_000}).items():
        monkeypatch.setattr(f"edgewise.expression.{name}", limit)
    found = coexpression(frame).to_pandas()
    np.testing.assert_allclose(found.correlation, expected.correlation, atol=1e-6)
    assert found.note.equals(expected.note) and found.note.count() == 1


def test_tempering_can_be_undone():
    r, skews = np.random.default_rng(0).uniform(-0.99, 0.99, (2, 500)) * [[1], [40]]
    np.testing.assert_allclose(tempered(r, skews, np.ones(1)), r / np.sqrt(1 + np.maximum(skews * r, 0) / 3))
    np.testing.assert_allclose(untempered(tempered(r, skews, np.ones(1)), skews, np.ones(1)), r)


@pytest.mark.parametrize(("count", "p"), [(1, 0.3), (3, 0.4), (200, 0.02), (200, 0.97), (5000, 0.3), (50, 1.0)])
def test_thinning_is_binomial(count, p):
    frame = named(np.full((5000, 1), count))
    own = expression_of(frame, "counts")
    other = replace(own, depth=replace(own.depth, share=p * own.depth.share))
    kept = _thinned(own, other, list(frame.index), 0).read(slice(None))[0]
    levels = np.unique(kept)
    assert abs((kept[:, None] <= levels).mean(axis=0) - stats.binom.cdf(levels, count, p)).max() < 0.025


@pytest.mark.parametrize("scorer", ["coexpression", "partial-correlation", "differential"])
def test_scorers_keep_the_contract_on_counts(scorer):
    frame = counts(80, 30, 1, modules=1)
    groups = {"groups": named(np.arange(80)[:, None] % 2)} if scorer == "differential" else {}
    check_scorer(scorer, expression=frame, **groups)


@pytest.mark.parametrize("size", [10, 120])
def test_opposed_programmes_are_different_modules(size):
    rng = np.random.default_rng(0)
    drivers = rng.normal(size=(800, 3)) + 0.5 * rng.normal(size=(800, 1))
    frame = named(np.c_[drivers, -drivers].repeat(size, 1) * rng.uniform(0.4, 0.9, 6 * size))
    frame += rng.normal(size=frame.shape)
    members = ew.modules(ew.score("coexpression", expression=frame)).to_pandas().set_index("source").loc[frame.columns]
    table = pd.crosstab(members.module.to_numpy(), np.arange(6 * size) // size)
    assert table.shape == (6, 6) and (table.max() == size).all()
    scores = stats.zscore(stats.norm.ppf((frame.iloc[:, :size].rank() - 0.375) / 800.25))
    component = np.linalg.svd(scores, full_matrices=False)[0][:, 0]
    np.testing.assert_allclose(members.correlation[:size], abs(np.corrcoef(scores.T, component)[-1, :-1]), atol=1e-4)


@pytest.mark.parametrize("scorer", ["coexpression", "cosine"])
def test_modules_and_heatmap_outlive_the_scorer(monkeypatch, workspace, scorer):
    frame = counts(300, 60, 3, modules=3)
    given = {"expression": frame} if scorer == "coexpression" else {"profiles": per_total(frame).apply(stats.zscore).T}
    run = workspace.score(scorer, **given, top=15)
    drawn = run.plot("heatmap").images[0].get_array()
    monkeypatch.setattr(type(run.scorer()), "version", "99")
    members = workspace.modules(run, method="leiden").to_pandas()
    assert (
        members.groupby("module")
        .source.agg(frozenset)
        .isin(map(frozenset, np.array(frame.columns).reshape(3, 20)))
        .all()
    )
    again = run.plot("heatmap").images[0].get_array()
    if scorer == "coexpression":
        np.testing.assert_allclose(again, drawn, atol=1e-9)
        assert drawn.min() < 0
    else:
        assert again.count() == 60 + 2 * len(run)


def stabilised(frame):
    """DESeq's transformation for a dispersion of 0.1, whose zeros become log2(2.5)."""
    scaled = frame.div(frame.sum(axis=1) / frame.sum(axis=1).mean(), axis=0)
    return np.log2((1 + 0.2 * scaled + 2 * np.sqrt(0.1 * scaled * (1 + 0.1 * scaled))) / 0.4)


@pytest.mark.parametrize(
    "logged",
    [
        lambda frame: np.log2(frame + 1),
        lambda frame: np.log10(frame + 0.5),
        lambda frame: np.log2((frame + 0.5).div(frame.sum(axis=1) + 1, axis=0) * 1e6),
        lambda frame: np.log1p(frame).sub(np.log1p(frame).mean(axis=1), axis=0),
    ],
    ids=["plus one", "plus a half", "voom", "centred log ratio"],
)
def test_logarithms_give_the_network_of_their_counts(logged):
    bulk = counts(120, 800, 1.0)
    run, expected = coexpression(logged(bulk).round(5), fdr=0.05), coexpression(bulk, fdr=0.05)
    assert errors(run)[0] < 0.08
    np.testing.assert_allclose(errors(run), errors(expected), atol=0.005)


def test_abundant_genes_are_told_by_their_least_counts_and_a_floor_is_no_count():
    assert kind_of(np.log2(counts(40, 300, 7.0) + 1).round(4)) == "logarithms of counts"
    assert kind_of(stabilised(counts(120, 800, 1.0)).round(4)) != "logarithms of counts"


@pytest.mark.parametrize("estimated", [0, 0.2])
def test_few_and_small_raw_counts_are_no_logarithms(estimated):
    rng = np.random.default_rng(0)
    values = (rng.random((100, 300)) < 0.0225) * rng.integers(2, 14, (100, 300))
    values = values - 0.3 * (values > 0) * (rng.random(values.shape) < estimated)
    assert kind_of(named(values)) == "counts"
