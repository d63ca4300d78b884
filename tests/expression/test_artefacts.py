"""Genes that are unrelated but for three modules, measured in ways that make all of them correlate."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import signal, special, stats

import edgewise as ew
from tests.expression.simulation import counts, errors, named
from tests.support import shared


def with_modules(draw, genes=400):
    values = draw(genes)
    values[:, :60] = 0.7 * draw(3).repeat(20, axis=1) + 0.714 * values[:, :60]
    return values


def independent(rng, samples, genes=400):
    return with_modules(lambda count: rng.normal(size=(samples, count)), genes)


def replicates(rng, sizes, alike):
    """`alike` is the correlation within a donor, or a function that draws one for each gene."""

    def draw(count):
        share = alike(count) if callable(alike) else alike
        donors = rng.normal(size=(len(sizes), count)).repeat(sizes, axis=0)
        return share**0.5 * donors + (1 - share) ** 0.5 * rng.normal(size=donors.shape)

    return rng.permutation(with_modules(draw))


def series(rng, samples, memory):
    return signal.lfilter([1], [1, -memory], independent(rng, samples), axis=0)


def noisy(rng, spreads):
    return independent(rng, len(spreads)) + rng.normal(size=(len(spreads), 400)) * spreads[:, None]


def with_failed(rng, samples):
    return independent(rng, samples) + np.outer(np.arange(samples) < 2, rng.normal(0, 6, 400))


def sequenced(rng, samples, genes=800):
    depth, level = rng.lognormal(0, 0.7, (samples, 1)), rng.lognormal(2, 2.5, genes).clip(max=5000)
    level[:60] = 60
    return rng.poisson(depth * level * np.exp(0.35 * independent(rng, samples, genes))), depth


def tpm(rng, samples):
    counted, depth = sequenced(rng, samples)
    return counted * rng.uniform(0.7, 1, counted.shape) / rng.lognormal(0, 0.7, counted.shape[1]) / depth


def proteome(rng, samples, *, loading=0.4, limits=0.5, softness=0.8):
    """Logarithms of intensities, with NaN where a protein was not detected. Each run has a limit of its own."""
    level = np.append(rng.normal(24, 1, 60), rng.normal(22, 2, 940))
    logs = level + 0.6 * independent(rng, samples, 1000) + rng.normal(0, loading, (samples, 1))
    chance = special.expit((logs - rng.normal(20.5, limits, (samples, 1))) / softness)
    return np.where(rng.random(logs.shape) < chance, logs, np.nan)


def in_plexes(rng, plexes):
    lost = rng.random((plexes, 400)) < rng.uniform(0, 0.6, 400) * (np.arange(400) >= 60)
    return np.where(lost.repeat(10, axis=0), 0, 2 ** (22 + independent(rng, 10 * plexes)))


def with_least(values, axis, share=1):
    return np.where(np.isnan(values), share * np.fmin.reduce(values, axis=axis, keepdims=True), values)


def drawn_low(rng, logs):
    """Perseus's imputation."""
    middle, spread = np.nanmean(logs, axis=1, keepdims=True), np.nanstd(logs, axis=1, keepdims=True)
    return np.where(np.isnan(logs), middle + spread * rng.normal(-1.8, 0.3, logs.shape), logs)


DEPENDENT = {
    "technical replicates": (lambda rng: replicates(rng, [3] * 70, 0.95), 0.6),
    "a few duplicates": (lambda rng: replicates(rng, [2] * 10 + [1] * 80, 0.97), 0.8),
    "a few donors": (lambda rng: replicates(rng, [10] * 30, 0.3), 0.7),
    "unequal replicates": (lambda rng: replicates(rng, rng.integers(1, 6, 80), 0.8), 0.5),
    "unequal genes": (lambda rng: replicates(rng, [4] * 60, rng.random), 0.5),
    "a time series": (lambda rng: series(rng, 200, 0.6), 0.6),
    "thousands of replicates": (lambda rng: replicates(rng, [3] * 800, 0.9), 0.95),
    "a long time series": (lambda rng: series(rng, 2000, 0.6), 0.95),
    "a few noisy samples": (lambda rng: noisy(rng, np.where(np.arange(150) < 20, 4, 0.1)), 0.1),
    "unequal noise": (lambda rng: noisy(rng, rng.lognormal(-0.5, 0.8, 300)), 0.45),
    "two failed samples": (lambda rng: with_failed(rng, 200), 0.9),
    "noisy random walks": (lambda rng: series(rng, 60, 1) + rng.normal(0, 2, (60, 400)), 0),
}
LOADED = {
    "intensities": (lambda rng: np.exp(8 + 0.5 * independent(rng, 100) + rng.normal(0, 0.4, (100, 1))), 0.8),
    "a faint loading": (lambda rng: independent(rng, 300) + rng.normal(0, 0.25, (300, 1)), 0.95),
    "square roots": (lambda rng: (sequenced(rng, 150)[0] ** 0.5).round(3), 0.7),
    "Anscombe's transform": (lambda rng: 2 * (sequenced(rng, 150)[0] + 0.375) ** 0.5, 0.7),
    "TPM with silent genes": (lambda rng: tpm(rng, 300), 0.9),
    "intensities with many gaps": (lambda rng: proteome(rng, 400, limits=0, softness=0.1), 0.95),
    "intensities with 0 for gaps": (lambda rng: np.nan_to_num(2 ** proteome(rng, 200)), 0.95),
    "their logarithms": (lambda rng: np.nan_to_num(proteome(rng, 200)), 0.95),
    "plexes that lack proteins": (lambda rng: in_plexes(rng, 10), 0.8),
    "gaps filled from the sample": (lambda rng: with_least(proteome(rng, 200, loading=0), 1), 0.95),
    "gaps filled from the protein": (lambda rng: with_least(2 ** proteome(rng, 200), 0, 1 / 5), 0.95),
    "gaps filled at random": (lambda rng: drawn_low(rng, proteome(rng, 300, loading=0)), 0.95),
    "the same in a smaller table": (lambda rng: drawn_low(rng, proteome(rng, 300, loading=0))[:, :600], 0.95),
    "the same in a panel": (lambda rng: drawn_low(rng, proteome(rng, 600, loading=0))[:, :250], 0.95),
}


@pytest.mark.parametrize("kind", DEPENDENT | LOADED)
def test_the_false_discovery_rate_of_coexpression_holds(kind):
    draw, power = (DEPENDENT | LOADED)[kind]
    run = ew.score("coexpression", expression=named(draw(np.random.default_rng(0))), fdr=0.05, combination="prod")
    false, found = errors(run, 3) if len(run) else (0, 0)
    assert false < 0.09 and found >= power


@pytest.mark.parametrize("kind", ["technical replicates", "a time series", "intensities"])
def test_nothing_false_is_direct_or_rewired(kind):
    draw, rng = (DEPENDENT | LOADED)[kind][0], np.random.default_rng(1)
    frame = named(np.vstack([draw(rng), draw(rng)]))
    groups = named(np.arange(len(frame))[:, None] * 2 // len(frame), "arm")
    assert len(ew.score("differential", expression=frame, groups=groups, fdr=0.05)) < 3
    assert len(ew.score("partial-correlation", expression=frame.iloc[:, 60:], fdr=0.05)) < 3


def test_zeros_among_intensities_are_gaps_unless_they_are_called_values():
    zeros = named(in_plexes(np.random.default_rng(0), 4))
    filled, blank, literal = (
        ew.score("coexpression", expression=frame, sources="g70", **options)
        for frame, options in [(zeros, {}), (zeros.where(zeros > 0), {}), (zeros, {"missing": "^0"})]
    )
    pd.testing.assert_frame_equal(filled.to_pandas(), blank.to_pandas())
    assert f"read {(zeros == 0).sum().sum():,} cells as missing" in " ".join(filled.notes)
    assert "as missing" not in " ".join(literal.notes)
    elsewhere = ew.score("coexpression", expression=zeros, sources="g70", missing="age=^0")
    pd.testing.assert_frame_equal(elsewhere.to_pandas(), blank.to_pandas())


def test_true_zeros_and_rounded_values_are_no_gaps():
    rng = np.random.default_rng(0)
    cells, arrays = counts(200, 400, -1).to_numpy(), rng.normal(20, 1, 400) + 0.3 * independent(rng, 200)
    for values in cells / cells.sum(axis=1, keepdims=True) * 1e6, tpm(rng, 60), arrays.round(1), arrays.clip(19):
        assert "as missing" not in " ".join(ew.score("coexpression", expression=named(values), top=1).notes)


def test_few_shared_samples_make_no_copies():
    frame = named(proteome(np.random.default_rng(0), 30))
    assert len(ew.score("coexpression", expression=frame.iloc[:, 60:], fdr=0.05, combination="prod")) == 0


def test_loading_in_one_group_is_no_rewiring():
    rng = np.random.default_rng(0)
    frame = named(np.vstack([independent(rng, 100), independent(rng, 100) + rng.normal(size=(100, 1))]))
    assert len(ew.score("differential", expression=frame, groups=named(np.arange(200)[:, None] // 100), fdr=0.05)) < 3


def test_copies_count_once_unless_the_samples_are_called_independent():
    frame = named(np.random.default_rng(0).normal(size=(40, 150)).repeat(3, axis=0))
    for independent, samples in (False, 40), (True, 120):
        edges = ew.score("coexpression", expression=frame, sources="g0", independent=independent).to_pandas()
        t = edges.correlation * np.sqrt((samples - 2) / (1 - edges.correlation**2))
        np.testing.assert_allclose(edges.pvalue, 2 * stats.t.sf(abs(t), samples - 2), atol=0.03)


@pytest.mark.parametrize("samples", [30, 2000])
def test_p_values_are_uniform_where_the_samples_differ_in_noise(samples):
    rng = np.random.default_rng(0)
    frame = named(rng.normal(size=(samples, 500)) * rng.lognormal(0, 0.45, (samples, 1)))
    for independent, (low, high) in (False, (0.6, 1.5)), (True, (2, 20)):
        edges = ew.score("coexpression", expression=frame, independent=independent).to_pandas()
        assert low < np.mean(edges.pvalue < 0.001) / 0.001 < high


def test_a_cycle_that_recurs_is_a_programme():
    rng = np.random.default_rng(0)
    phases = np.append(np.zeros(20), rng.uniform(0, 2 * np.pi, 380))
    frame = named(np.sin(np.arange(36)[:, None] * np.pi / 6 + phases) + rng.normal(0, 0.25, (36, 400)))
    assert errors(ew.score("coexpression", expression=frame, fdr=0.05, combination="prod"), 1)[1] > 0.8


@pytest.mark.parametrize("samples", [60, 3000])
def test_programmes_and_conditions_are_no_artefacts(samples):
    rng = np.random.default_rng(0)
    for structure in [
        rng.normal(size=(samples, 2)).repeat(150, axis=1),
        rng.normal(size=(samples, 5)) @ rng.normal(size=(5, 300)),
        rng.normal(size=(3, 300)).repeat(samples // 3, axis=0),
    ]:
        assert not ew.score("coexpression", expression=named(structure + rng.normal(size=(samples, 300))), top=1).notes
        levelled = np.tile(structure, 2) + rng.normal(size=(samples, 600)) + rng.normal(30, 4, 600)
        assert not ew.score("coexpression", expression=named(levelled), top=1).notes


@pytest.mark.parametrize(
    ("file", "dependent"),
    [
        ("geuvadis/gene_expression", False),
        ("yeast_cross/expression_glucose", False),
        ("yeast_metabolic_cycle/expression", True),
    ],
)
def test_of_real_studies_only_the_time_series_is_adjusted(file, dependent):
    table = pd.read_csv(shared(f"data/{file}.tsv.gz"), sep="\t", index_col=0)
    table = table.T if len(table) > table.shape[1] else table
    notes = " ".join(ew.score("coexpression", expression=table, sources=[table.columns[0]]).notes)
    assert ("time series" in notes) == dependent and "loading" not in notes


@pytest.mark.parametrize(
    "kind",
    [
        "TPM with silent genes",
        "two failed samples",
        "intensities",
        "intensities with 0 for gaps",
        "gaps filled at random",
    ],
)
def test_artefacts_neither_make_nor_hide_evidence(kind):
    frame = named((DEPENDENT | LOADED)[kind][0](np.random.default_rng(0)))
    false, found = errors(ew.score("correlation-evidence", expression=frame, min_score=np.log(100)), 3)
    assert false < 0.15 and found > 0.8


def test_the_donors_in_obs_are_adjusted_for(workspace, tmp_path):
    rng = np.random.default_rng(1)
    donor = rng.integers(6, size=2000)
    frame = counts(2000, 200, 0, shift=rng.normal(0, 0.4, (6, 200))[donor])
    obs = pd.DataFrame({"Donor ID": donor, "sample": frame.index, "mito": rng.random(2000)}, frame.index)
    anndata.AnnData(frame.to_numpy(np.float32), obs, frame.T[[]]).write_h5ad(path := tmp_path / "cells.h5ad")
    for covariates in None, "mito":
        run = workspace.score("coexpression", expression=path, covariates=covariates, fdr=0.05)
        false, found = errors(run)
        assert false < 0.08 and found > 0.4 and "Adjusted for Donor ID of obs" in " ".join(run.notes)
        assert len(workspace.rerun(run)) == len(run)
    assert errors(ew.score("coexpression", expression=path, covariates="Donor ID", fdr=0.05))[0] < 0.08
    for covariates in "none", "mito,none":
        assert errors(ew.score("coexpression", expression=path, covariates=covariates, fdr=0.05))[0] > 0.5
    obs = obs.assign(arm=donor // 3)
    cells = anndata.AnnData(frame.to_numpy(np.float32), obs, frame.T[[]])
    assert len(ew.score("differential", expression=cells, groups="arm", fdr=0.05)) < 3


def test_a_condition_outlasts_the_adjustment_for_its_donors():
    rng = np.random.default_rng(2)
    donor = rng.integers(12, size=2000)
    response = np.outer(donor // 6, np.arange(200) < 20)
    frame = counts(2000, 200, 0, modules=0, shift=rng.normal(0, 0.2, (12, 200))[donor] + 1.5 * response)
    obs = pd.DataFrame({"donor": np.where(donor, donor, np.nan), "treatment": donor // 6}, frame.index)
    run = ew.score("coexpression", expression=anndata.AnnData(frame.to_numpy(np.float32), obs, frame.T[[]]), fdr=0.05)
    assert errors(run, 1)[1] > 0.8 and "donor of obs within each treatment" in " ".join(run.notes)
    assert "Left out" not in " ".join(run.notes)
