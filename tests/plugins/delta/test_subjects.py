"""One row for each subject: coding, strata and covariates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.api import families

import edgewise as ew
from tests.plugins.delta.tables import SIGNS, delta, one, searched_deviance, subjects

pytestmark = pytest.mark.filterwarnings("ignore:The .* link function does not respect")
CRITICAL = stats.chi2.ppf(0.95, 1)


def cohort(frame, **options):
    return delta(cohort=frame, **{"outcome": "ill", "factors": "a,b"} | options)


def log_link(formula, frame, **options):
    model = smf.glm(f"I(1 - ill) ~ {formula}", frame, family=families.Binomial(families.links.Log()), **options)
    return model.fit(start_params=[-0.8] + [0] * (model.exog.shape[1] - 1), tol=1e-12)


def test_every_pair_matches_its_counted_table_despite_gaps():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.integers(0, [2, 2, 3, 4, 2, 2], (700, 6)), columns=[*"vwxyz", "ill"])
    frame = frame.mask(random.random(frame.shape) < 0.05)
    edges = cohort(frame, factors=None)
    assert len(edges) == (8**2 - (1 + 1 + 4 + 9 + 1)) / 2
    for edge in edges.itertuples():
        cells = frame.groupby([edge.source, edge.target]).ill.agg(["sum", "count"])
        cells = cells.loc[[(a, b) for a in (0, int(edge.level_a)) for b in (0, int(edge.level_b))]]
        assert [edge.total_00, edge.total_01, edge.total_10, edge.total_11] == list(cells["count"])
        assert edge.score == pytest.approx(np.log(1 - cells["sum"] / cells["count"]) @ SIGNS)


def test_selection_keeps_the_same_numbers_and_the_rest_can_be_scored_again(workspace):
    random = np.random.default_rng(2)
    frame = (
        subjects(count=4000).drop(columns="age").join(pd.DataFrame(random.integers(0, 2, (4000, 20))).add_prefix("x"))
    )
    options = {"cohort": frame, "outcome": "ill", "design": "cohort"}
    everything = ew.score("delta", **options).to_pandas()
    run = workspace.score("delta", **options, fdr=0.2, threads=1)
    expected = everything[everything.qvalue <= 0.2].reset_index(drop=True)
    assert (expected.source[0], expected.target[0]) == ("a", "b")
    pd.testing.assert_frame_equal(run.to_pandas(), expected)
    assert_allclose(np.concatenate([part["low"] for part in workspace.run(run.name).all_pairs()]), everything.low)


def test_words_events_references_and_cuts():
    frame = subjects()
    plain = cohort(frame).score[0]
    worded = frame.assign(a=frame.a.map({0: "unexposed", 1: "exposed"}), ill=frame.ill.map({0: "alive", 1: "dead"}))
    assert cohort(worded, case="dead").score[0] == pytest.approx(plain)
    assert cohort(worded, case="dead", reference={"a": "exposed"}).score[0] == pytest.approx(-plain)
    assert cohort(frame, case=0).score[0] == pytest.approx(-np.log(cohort(frame).ratio[0]))
    assert cohort(frame.astype({"ill": bool, "a": bool})).score[0] == pytest.approx(plain)
    cut = cohort(frame, factors="a,age", cut="age=30,45")
    assert (list(cut.level_b), cut.reference_b[0]) == (["30 to <45", ">=45"], "<30")
    assert_allclose(cut.score, cohort(frame.assign(b=np.digitize(frame.age, [30, 45]))).score)
    halves = cohort(frame.assign(b=frame.age >= frame.age.median()))
    assert cohort(frame, factors="a,age", cut="age=median").score[0] == halves.score[0]
    gappy = worded.assign(a=worded.a.mask(frame.c == 0, "NA"))
    assert list(cohort(gappy, case="dead").score) == pytest.approx(cohort(frame[frame.c > 0]).score)


@pytest.mark.parametrize(
    "levels",
    [
        ("Not exposed", "Exposed"),
        ("Nonsmoker", "Current smoker"),
        ("unmarried", "married"),
        ("no statin", "atorvastatin"),
        ("Low", "High"),
        ("wild type", "mutant"),
        ("under 50", "50 or more"),
        ("9-10", "11-12"),
        ("Q9", "Q10"),
        ("(-5, -1]", "(-1, 5]"),
    ],
)
def test_the_reference_is_taken_on_evidence(levels):
    frame = subjects(count=300)
    edge = cohort(frame.assign(a=np.array(levels)[frame.a])).iloc[0]
    assert (edge.reference_a, edge.score) == (levels[0], pytest.approx(cohort(frame).score[0]))


@pytest.mark.parametrize("levels", [("Male", "Female"), ("rural", "city"), ("control", "placebo"), ("GG", "AG")])
def test_the_alphabet_never_chooses_the_reference(levels):
    frame = subjects(count=300)
    worded, plain = frame.assign(a=np.array(levels)[frame.a]), cohort(frame).score[0]
    cells = worded.groupby(["a", "b"]).ill.agg(events="sum", total="count").reset_index()
    listed = cells.rename(columns={"a": "level_a", "b": "level_b"}).assign(factor_a="a", factor_b="b")
    for given in ({"cohort": worded, "outcome": "ill", "factors": "a,b"}, {"counts": cells}, {"counts": listed}):
        with pytest.raises(ew.EdgewiseError, match="which level of 'a' is the unexposed"):
            delta(**given)
        assert delta(**given, reference={"a": levels[0]}).score[0] == pytest.approx(plain)
    assert len(cohort(worded, factors="b,c", strata="a")) == 2


def test_categories_keep_their_order_and_a_missing_code_is_no_level():
    frame = subjects(count=300)
    plain = cohort(frame).score[0]
    for names in (["rural", "city"], ["yes", "no"], [5, 2]):
        ordered = pd.Categorical.from_codes(frame.a, names, ordered=True)
        assert cohort(frame.assign(a=ordered)).score[0] == pytest.approx(plain)
    bands = cohort(frame.assign(b=pd.cut(frame.age, [5, 30, 45, 100], right=False)))
    assert_allclose(bands.score, cohort(frame, factors="a,age", cut="age=30,45").score)
    coded = frame.assign(a=frame.a.mask(frame.index < 20, -9))
    assert list(cohort(coded).score) == pytest.approx(cohort(frame[20:]).score)


def test_a_word_far_down_a_column_of_digits_is_a_level(write):
    frame = subjects(count=300).sort_values("c")
    file = write("cohort.csv", frame.assign(c=frame.c.replace(2, "2+").astype(str)).to_csv(index=False))
    assert_allclose(cohort(file, factors="a,c").score, cohort(frame, factors="a,c").score)


def test_a_brief_run_has_the_same_tests():
    whole, brief = (cohort(subjects(), factors="a,b,c", brief=brief) for brief in (False, True))
    assert "reri" not in brief
    pd.testing.assert_frame_equal(brief, whole[brief.columns])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factors": None}, r"age \(\d+ values\), id \(1,500 values\)"),
        ({"strata": "id"}, r"id \(1,500 values\)"),
        ({"outcome": "c"}, "which of 0, 1, 2 is the event"),
        ({"outcome": "id"}, "1,500 values"),
        ({"outcome": None}, "--outcome"),
        ({"design": None}, "--design"),
        ({"factors": "a"}, "two factors"),
        ({"factors": "a,smoke"}, "no column 'smoke'"),
        ({"covariate": "a"}, "two roles"),
        ({"factors": "a,age", "cut": "age=old"}, "give numbers"),
    ],
)
def test_mistakes_are_named_without_naming_a_subject(options, message):
    with pytest.raises(ew.EdgewiseError, match=message) as caught:
        cohort(subjects().assign(id=[f"patient{index}" for index in range(1500)]), **options)
    assert "patient" not in str(caught.value)


def test_strata_share_one_delta():
    frame = subjects()
    edge = cohort(frame, strata="c").iloc[0]
    null, common, apart = (log_link(f"C(c) * (a + b) {more}", frame) for more in ("", "+ a:b", "+ C(c):a:b"))
    assert edge.score == pytest.approx(-common.params["a:b"], abs=1e-6)
    assert edge.lr == pytest.approx(null.deviance - common.deviance, abs=1e-6)
    assert (edge.global_lr, edge.global_df) == pytest.approx((null.deviance - apart.deviance, 3), abs=1e-6)
    assert edge.heterogeneity_pvalue == pytest.approx(stats.chi2.sf(common.deviance - apart.deviance, 2), rel=1e-5)
    held = log_link("C(c) * (a + b)", frame, offset=-edge.low * frame.a * frame.b)
    assert held.deviance - common.deviance == pytest.approx(CRITICAL, abs=1e-5)

    each = pd.concat(cohort(part) for _, part in frame.groupby("c"))
    wald = cohort(frame, strata="c", test="wald").iloc[0]
    assert wald.score == edge.weighted_delta == pytest.approx(np.average(each.score, weights=each.se**-2))
    assert wald.se == pytest.approx((each.se**-2).sum() ** -0.5)
    assert edge.risk_11 == pytest.approx(np.average(each.risk_11, weights=frame.groupby("c").size()))

    cells = frame.groupby(["c", "a", "b"]).ill.agg(events="sum", total="count").reset_index()
    listed = cells.rename(columns={"a": "level_a", "b": "level_b", "c": "stratum"}).assign(factor_a="a", factor_b="b")
    assert delta(counts=listed).score[0] == delta(counts=cells, strata="c").score[0] == pytest.approx(edge.score)


def test_sparse_strata_agree_with_a_general_optimiser():
    random = np.random.default_rng(5)
    stratum, a, b = np.indices((3, 2, 2)).reshape(3, -1)
    own = np.eye(3)[stratum]
    design = np.column_stack([np.ones(12), own[:, 1:], own * a[:, None], own * b[:, None]])
    for _ in range(12):
        totals = random.integers(2, 15, 12)
        events = random.binomial(totals, random.choice([0.05, 0.3, 0.6], 12))
        table = pd.DataFrame({"s": stratum, "a": a, "b": b, "events": events, "total": totals})
        edge = delta(counts=table, strata="s", draws=0).iloc[0]
        null, common = (searched_deviance(one, events, totals) for one in (design, np.column_stack([design, a * b])))
        assert (edge.lr, edge.global_lr) == pytest.approx((null - common, null), abs=1e-3)


def test_a_stratum_without_all_cells_is_left_out_and_counted():
    frame = subjects().query("c < 2 or a == 0")
    run = ew.score("delta", cohort=frame, outcome="ill", design="cohort", factors="a,b", strata="c")
    assert run.to_pandas().score[0] == pytest.approx(cohort(frame[frame.c < 2], strata="c").score[0])
    assert any("1 pair used only the strata" in note for note in run.notes)


@pytest.mark.parametrize("options", [{}, {"time": "years"}, {"design": "case-control", "test": "wald"}])
def test_an_idle_covariate_changes_nothing(options):
    frame = subjects(count=400).assign(years=lambda frame: frame.age / 10)
    doubled = pd.concat([frame.assign(side=0), frame.assign(side=1)])
    plain, adjusted = (
        cohort(doubled, **options, **more).select_dtypes("number") for more in ({}, {"covariate": "side"})
    )
    common = adjusted.columns.intersection(plain.columns)
    assert len(common) > 25
    assert_allclose(adjusted[common], plain[common], rtol=1e-4)


def test_a_covariate_that_repeats_the_product_leaves_no_contrast():
    frame = subjects().assign(both=lambda frame: frame.a * frame.b)
    edge = cohort(frame, covariate="both").iloc[0]
    assert edge[["score", "pvalue", "low", "high", "reri"]].isna().all() and "not estimable" in edge.note


def test_person_time_is_summed():
    frame = subjects().assign(years=lambda frame: frame.age / 10)
    cells = frame.groupby(["a", "b"])[["ill", "years"]].sum()
    assert cohort(frame, time="years").score[0] == pytest.approx(-(cells.ill / cells.years) @ SIGNS)


def test_a_cohort_of_one_pair_equals_its_counts():
    frame = subjects(count=90)
    cells = frame.groupby(["a", "b"]).ill.agg(["sum", "count"])
    columns = ["score", "lr", "low", "high", "reri_low", "neutral_11"]
    assert_allclose(cohort(frame)[columns].iloc[0], one(cells["sum"], cells["count"])[columns].astype(float))


def test_copies_of_a_subjects_row_add_no_evidence():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (600, 3)), columns=["a", "b", "ill"])
    frame["patient_id"] = frame.index
    once, repeated = (cohort(rows).se.iloc[0] for rows in (frame, pd.concat([frame] * 4)))
    assert repeated == pytest.approx(once, rel=0.02)


def test_overdispersed_replicates_keep_the_size_of_the_test():
    random, pvalues = np.random.default_rng(0), []
    frame = pd.DataFrame({"a": [0, 0, 1, 1] * 10, "b": [0, 1] * 20, "litter": range(40), "total": 200})
    for _ in range(20):
        frame["events"] = random.binomial(200, random.beta(4, 16, 40))
        pvalues.append(delta(counts=frame, factors="a,b").pvalue.iloc[0])
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01
