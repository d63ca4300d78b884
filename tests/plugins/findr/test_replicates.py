"""Several samples of one donor, which are no independent evidence on what differs only between donors."""

import numpy as np
import pandas as pd
import pytest

import edgewise as ew
from edgewise_findr.replicates import donors_by_genotype
from tests.cases import named
from tests.plugins.findr.test_ancestry import study, true_and_false

DONOR = np.arange(90) // 3


def replicated(random):
    return named(random.normal(size=(30, 500))[DONOR] + 0.5 * random.normal(size=(90, 500)), "g")


def test_a_label_of_donors_counts_each_once_and_a_paired_label_counts_all():
    expression = replicated(np.random.default_rng(0))
    labels = pd.DataFrame({"case": DONOR % 2, "dose": np.arange(90) % 3, "donor": DONOR}, expression.index)
    labels = labels.map("level {}".format)

    def pvalues(samples, **options):
        run = ew.score("association", expression=expression.loc[samples], genotypes=labels, all=True, **options)
        return run.to_pandas().astype({"source": str}).set_index(["source", "target"]).pvalue.sort_index()

    found, plain = pvalues(labels.index), pvalues(labels.index, ancestry=False)
    assert (plain["case"] < 0.01).sum() > 30
    assert (found["case"] < 0.01).sum() <= 12  # Five are expected.
    np.testing.assert_allclose(found[["dose", "donor"]], plain[["dose", "donor"]])


def test_replicates_are_found_among_thousands_of_samples():
    random = np.random.default_rng(0)
    donor = random.permutation(2400) // 6
    expression = named(random.normal(size=(400, 300))[donor] + 0.7 * random.normal(size=(2400, 300)), "g")
    run = ew.score("association", expression=expression, genotypes=named(donor[:, None] % 2, "case"), all=True)
    assert (run.to_pandas().pvalue < 0.01).sum() <= 9  # Three are expected.
    assert 360 <= int(" ".join(run.notes).split("replicates of ")[1].split()[0]) <= 400  # Chance joins a few.


@pytest.mark.parametrize("flaw", ["missing calls", "dosages", "few variants"])
def test_donors_are_recognised_without_identical_genomes(flaw):
    def design(random):
        donor = np.arange(300) // 3
        calls = random.binomial(2, 0.4, (100, 3000))[donor]
        return calls, 1.2 * random.normal(size=(100, 300))[donor]

    inputs, random = study(design), np.random.default_rng(1)
    calls = inputs["genotypes"]
    inputs["genotypes"] = {
        "missing calls": calls.mask(random.random(calls.shape) < 0.03),
        "dosages": (calls + random.normal(0, 0.05, calls.shape)).clip(0, 2),
        "few variants": calls.iloc[:, :900:10],
    }[flaw]
    run = ew.score("eqtl", **inputs, fdr=0.05)
    true, false = true_and_false(run)
    assert any("Left out 200 samples" in note for note in run.notes)
    assert true >= 15
    assert false <= 4


def test_a_failed_sample_is_nobodys_replicate():
    calls = np.random.default_rng(0).binomial(2, 0.4, (200, 100)).astype(float)
    calls[2:, 0] = calls[:, 1] = np.nan
    assert donors_by_genotype(calls, [f"s{at}" for at in range(100)]).tolist() == list(range(100))
