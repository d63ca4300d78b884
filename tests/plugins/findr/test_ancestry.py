"""Populations and families, in which a gene's expression and a variant differ together for no reason of their own."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import edgewise as ew
from edgewise.plugin.genetics import shared_components
from tests.cases import named
from tests.support import shared

GENES, EACH, TRUE = 300, 10, 30


def two_populations(random):
    population, common = np.arange(300) % 2, random.uniform(0.1, 0.9, GENES * EACH)
    frequencies = random.beta(9 * common, 9 * (1 - common), (2, len(common)))
    return random.binomial(2, frequencies[population]), population[:, None] * random.normal(0, 0.5, GENES)


def families(random):
    parents = random.binomial(1, random.uniform(0.1, 0.5, GENES * EACH), (50, 4, GENES * EACH))
    mother, father = random.integers(0, 2, (2, 50, 6, GENES)).repeat(EACH, 3)
    calls = np.take_along_axis(parents, mother, 1) + np.take_along_axis(parents, 2 + father, 1)
    return calls.reshape(300, -1), random.normal(0, 0.7, (50, GENES)).repeat(6, 0)


def cross(random):
    """Six chromosomes, along which the parents' alleles change places about once."""
    switches = random.random((2, 300, 6, GENES * EACH // 6)) < 0.002
    return (random.integers(0, 2, (2, 300, 6, 1)) + switches.cumsum(3) & 1).sum(0).reshape(300, -1), 0


def study(design, seed=0):
    """The first genes have an eQTL, and the variants' ids give their places."""
    random = np.random.default_rng(seed)
    calls, background = design(random)
    values = background + random.normal(size=(300, GENES))
    values[:, :TRUE] += calls[:, : TRUE * EACH : EACH]
    chromosome, position = np.arange(GENES) // 50 + 1, np.arange(GENES) % 50 * 3_000_000 + 1000
    ids = [f"chr{on}_{at + step}_A_G" for on, at in zip(chromosome, position, strict=True) for step in range(EACH)]
    expression = named(values, "g")
    positions = pd.DataFrame({"id": expression.columns, "chromosome": chromosome, "position": position})
    return {"expression": expression, "genotypes": named(calls, "v").set_axis(ids, axis=1), "positions": positions}


def true_and_false(run, true=TRUE):
    is_true = run.to_pandas().target.str[1:].astype(int) < true
    return is_true.sum(), (~is_true).sum()


@pytest.mark.parametrize("design", [two_populations, families])
def test_eqtls_are_those_planted(design):
    true, false = true_and_false(ew.score("eqtl", **study(design), fdr=0.05))
    assert true >= 25
    assert false <= 4
    assert true_and_false(ew.score("eqtl", **study(design), fdr=0.05, ancestry=False))[1] >= 12


def test_the_component_does_what_the_known_population_would():
    inputs = study(two_populations)
    edges = ew.score("eqtl", **inputs, all=True, hidden_factors=0, ancestry=True).to_pandas()
    expected = []
    for edge in edges.itertuples():
        design = sm.add_constant(np.column_stack([inputs["genotypes"][edge.source], np.arange(300) % 2]))
        expected.append(sm.OLS(inputs["expression"][edge.target].to_numpy(), design).fit().tvalues[1])
    assert np.corrcoef(edges.effect / edges.se, expected)[0, 1] > 0.99


@pytest.mark.parametrize("scorer", ["eqtl", "causal"])
def test_replicates_of_a_line_count_once(scorer):
    inputs = study(cross)
    once = inputs | {role: inputs[role].iloc[:100] for role in ("expression", "genotypes")}
    thrice = {role: pd.concat([once[role].add_suffix(copy, axis=0) for copy in "cab"]) for role in list(once)[:2]}
    thrice["expression"].iloc[:100] += np.random.default_rng(0).normal(size=(100, GENES))
    run, expected = ew.score(scorer, **inputs | thrice), ew.score(scorer, **once)
    np.testing.assert_allclose(run.to_pandas().pvalue, expected.to_pandas().pvalue, rtol=1e-6)
    assert any("Left out 200 samples with the same genotypes" in note for note in run.notes)


def test_the_chromosomes_of_a_cross_are_not_ancestry():
    run = ew.score("eqtl", **study(cross))
    pd.testing.assert_frame_equal(run.to_pandas(), ew.score("eqtl", **study(cross), ancestry=False).to_pandas())


def test_association_adjusts_alike_for_all_variants_and_for_a_few():
    inputs = study(two_populations)
    del inputs["positions"]
    few = inputs["genotypes"].columns[-5:].tolist()
    whole = ew.score("association", **inputs, all=True).to_pandas()
    assert (whole.qvalue <= 0.05).sum() <= TRUE + 5
    some = ew.score("association", **inputs, sources=few, all=True).to_pandas()
    np.testing.assert_allclose(some.pvalue, whole.pvalue[whole.source.isin(few)], rtol=1e-6)


def bare(inputs, shuffled=False):
    """With ids that give no place."""
    calls = inputs["genotypes"].set_axis([f"v{at}" for at in range(inputs["genotypes"].shape[1])], axis=1)
    return {
        "expression": inputs["expression"],
        "genotypes": calls.sample(frac=1, axis=1, random_state=0) if shuffled else calls,
    }


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("design", [two_populations, families])
def test_association_needs_no_positions(design, shuffled):
    inputs = bare(study(design), shuffled)
    true, false = true_and_false(ew.score("association", **inputs, fdr=0.05))
    assert true >= 20
    assert false <= 5
    assert true_and_false(ew.score("association", **inputs, fdr=0.05, ancestry=False))[1] >= 100


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("variants", [slice(None), slice(300), slice(0, 1500, 12)])
def test_linkage_in_a_table_without_positions_is_not_ancestry(variants, shuffled):
    inputs = study(cross)
    inputs = bare(inputs | {"genotypes": inputs["genotypes"].iloc[:, variants]}, shuffled)
    default, plain = (ew.score("association", **inputs, fdr=0.05, ancestry=one).to_pandas() for one in (True, False))
    pd.testing.assert_frame_equal(default, plain)


def test_a_cross_of_few_chromosomes_seldom_shows_ancestry_by_chance():
    found = 0
    for seed in range(30):
        calls = stats.zscore(cross(np.random.default_rng(seed))[0][:, ::10]).T / 300**0.5
        found += len(shared_components(calls[:150], calls[150:], 299, 99)) > 0
    assert found <= 1


def test_a_polygenic_background_in_real_mice():
    """Each gene follows the other chromosomes a little. Fifty have an eQTL, and each regulates one more."""
    from bed_reader import open_bed

    path, random = shared("data/qtl/mouse_hs.bed"), np.random.default_rng(0)
    with open_bed(path) as bed:
        calls, samples, chromosome, position = bed.read(), bed.iid, bed.chromosome, bed.bp_position
    calls = np.nan_to_num((calls - np.nanmean(calls, 0)) / np.nanstd(calls, 0).clip(1e-9))
    at = random.choice(calls.shape[1], 500)
    effects = random.normal(size=(calls.shape[1], 500)) * (chromosome[:, None] != chromosome[at])
    values = 0.7 * calls @ effects / calls.shape[1] ** 0.5 + random.normal(size=(len(calls), 500))
    values[:, :50] += 0.7 * calls[:, at[:50]]
    values[:, 50:100] += 0.3 * values[:, :50]
    genes = named(values, "g").set_axis(samples)
    positions = pd.DataFrame({"id": genes.columns, "chromosome": chromosome[at], "position": position[at]})
    run = ew.score("causal", expression=genes, genotypes=path, positions=positions, fdr=0.05)
    ends = run.to_pandas()[["source", "target"]].astype(str).map(lambda gene: int(gene[1:]))
    planted = (ends.target - ends.source == 50) & (ends.source < 50)
    assert planted.sum() >= 15
    assert (~planted).sum() <= 3


@pytest.mark.parametrize("male_allele", [1, 2])
def test_variants_on_x_are_not_tied_to_genes_that_differ_by_sex(male_allele):
    random = np.random.default_rng(0)
    male, frequency = np.arange(400)[:, None] % 2, random.uniform(0.2, 0.8, 300)
    first, second = random.random((2, 400, 300)) < frequency
    calls = np.where(male & (np.arange(300) >= 200), male_allele * first, 1 * first + second)
    values = random.normal(size=(400, 200)) + 2 * male * (np.arange(200) >= 180)
    values[:, :10] += calls[:, 290:]
    ids = [f"chr{'12X'[at // 100]}:{(at + 1) * 10**6}" for at in range(300)]
    genotypes = named(calls, "v").set_axis(ids, axis=1)
    edges = ew.score("association", expression=named(values, "g"), genotypes=genotypes, fdr=0.05).to_pandas()
    true = set(zip(ids[290:], named(values, "g").columns, strict=False))
    found = set(zip(edges.source, edges.target, strict=True))
    assert true <= found and len(found - true) <= 3
