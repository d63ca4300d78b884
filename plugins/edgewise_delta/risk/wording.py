"""What the edges of a `delta` run mean: their columns, and the question and the method in words for a paper."""

from edgewise.plugin import Edges, Note, Table, some
from edgewise_delta.common import RELATIONSHIP
from edgewise_delta.risk.estimation.analysis import TESTS, WORDS
from edgewise_delta.risk.estimation.other_measures import CELLS, RATIOS
from edgewise_delta.risk.inputs.study import Study
from edgewise_delta.risk.options import DeltaParameters

NOTES = {
    "empty": Note("not estimable, since a cell is empty or the adjustment leaves no contrast"),
    "undefined": Note("delta is undefined, since cells of both signs have no survivor"),
    "plus": Note("delta is +infinity, since cell 00 or 11 has no survivor"),
    "minus": Note("delta is -infinity, since cell 01 or 10 has no survivor"),
    "no_odds": Note("RERI is undefined, since a cell has no controls or the reference cell no cases"),
    "no_fit": Note("RERI is undefined, since the model has no finite ratio for one of the cells"),
    "lonely": Note("no test, since all the subjects of a cell are in one cluster"),
    "untested": Note("no Wald test, since a cell lacks events or non-events"),
    "tail": Note("sparse, and p is a chi-square tail, which is approximate here"),
    "bootstrap": Note("sparse, so p is from the bootstrap"),
    "protective": Note("an exposure alone does not raise the risk, as RERI, AP and the synergy index presume"),
}
"""A contrast gets the first that applies."""
_DELTA = "delta", "delta = ln q10 + ln q01 - ln q00 - ln q11, where q is the chance of escaping the outcome"
_RERI = "the relative excess risk due to interaction"
_SCORES = {
    "cohort": _DELTA,
    "risks": _DELTA,
    "rates": ("delta, the excess rate", "the excess rate, rate11 + rate00 - rate10 - rate01"),
    "case-control": ("RERI from odds ratios, not delta", f"{_RERI} (RERI), from odds ratios"),
    "hazards": ("RERI from hazard ratios, not delta", f"{_RERI} (RERI), from hazard ratios"),
}
_WHO = dict(zip(CELLS, ("neither exposure", "the target's alone", "the source's alone", "both"), strict=True))
_LEVELS = {
    "level_a": "the source's exposed level",
    "level_b": "the target's exposed level",
    "reference_a": "the source's reference level",
    "reference_b": "the target's reference level",
}
_RIVALS = {
    "reri": _RERI,
    "ap": "the proportion attributable to interaction",
    "synergy_index": "Rothman's synergy index",
    "ratio": "the multiplicative ratio R11 R00 / (R10 R01)",
}
_STRATA = {
    "strata": "the strata that give a delta of their own",
    "weighted_delta": "the strata's deltas weighted by their inverse variances",
    "heterogeneity_pvalue": "of the test that the strata share one delta",
}
_GLOBAL = {
    "global_pvalue": "of the test of no interaction at any level or stratum of the pair",
    "global_test": "how that p-value was found",
    "global_lr": "its likelihood-ratio statistic",
    "global_wald": "its Wald statistic",
    "global_df": "its degrees of freedom",
}
COUNTED = {"rates": ("events", "time"), "case-control": ("cases", "total")}
"""What the columns of the four cells' counts are called, where that is not events and total."""


def edges_of(study: Study, table: Table, parameters: DeltaParameters) -> Edges:
    tested, outcome = study.kind != "risks", table.facts.get("outcome", "the outcome")
    columns = _columns(study, parameters, shares=tested or "total" in table.facts)
    labels = dict.fromkeys(_LEVELS, study.labels) | {name: TESTS for name in columns if name.endswith("test")}
    design = {"case-control": " in this case-control study", "risks": ""}.get(study.kind, " in this cohort")
    return Edges(
        RELATIONSHIP,
        directed=False,
        score=_SCORES[study.kind][0],
        columns=columns,
        labels=labels,
        keys=("level_a", "level_b") if study.many_levels else (),
        rank_by="pvalue" if tested else "score",
        magnitude=True,
        correction="bh" if tested else None,
        notes=tuple(NOTES.values()),
        question=f"Which two exposures together change the {WORDS[study.kind]} of {outcome}{design} by more or less "
        f"than they would if they acted independently (reference levels: {some(study.references, 6)})?",
        signs=("fewer events than independent action gives", "more events than independent action gives"),
        method=_method(study, table, parameters),
    )


def _cells(name: str, what: str) -> dict[str, str]:
    return {f"{name}_{cell}": f"{what} with {who}" for cell, who in _WHO.items()}


def _with_limits(name: str, meaning: str) -> dict[str, str]:
    return {name: meaning, f"{name}_low": "its lower limit", f"{name}_high": "its upper limit"}


def _columns(study: Study, parameters: DeltaParameters, *, shares: bool) -> dict[str, str]:
    """`shares` says whether the cells' sizes are known, which in a table of risks they need not be."""
    kind, tested, word = study.kind, study.kind != "risks", WORDS[study.kind]
    plain, relative = study.groups == 1 and study.adjustment is None, kind in ("case-control", "hazards")
    if parameters.brief:
        return _LEVELS | ({"test": "how the p-value was found"} if tested else {})
    columns = {"low": "the score's lower limit", "high": "the score's upper limit"} if tested else {}
    columns |= _LEVELS
    if tested:
        columns |= {"test": "how the p-value was found", "z": "Wald's statistic"}
        columns |= {} if relative else {"se": "the standard error of delta"}
        columns |= {} if study.by_regression else {"lr": "the likelihood-ratio statistic G"}
    if not relative:
        columns |= _cells(word, f"the {word}" if plain else f"the standardised {word}")
        columns[f"expected_{word}"] = f"the {word} with both exposures if delta were 0"
    if tested:
        events, size = COUNTED.get(kind, ("events", "total"))
        columns |= _cells(events, f"the {events}")
        columns |= _cells(size, "the person-time" if size == "time" else "the subjects")
    for ending, (upper, lower) in RATIOS.items():
        name, meaning = f"{word}_ratio_{ending}", f"the {word} ratio of {_WHO[CELLS[upper]]} to {_WHO[CELLS[lower]]}"
        if not plain:  # otherwise they follow from the counts
            columns |= _with_limits(name, meaning)
        elif relative and not lower:
            columns[name] = meaning
    if parameters.case_fraction is not None:
        columns["population_delta"] = "delta, from the sampling fractions"
    if not relative:
        columns["contrast"] = "the additive contrast R11 + R00 - R10 - R01"
    for name, meaning in _RIVALS.items():
        meaning += f", from {word} ratios" if relative else ""
        columns |= _with_limits(name, meaning) if tested else {name: meaning}
    if tested:
        columns["reri_se"] = "the standard error of RERI by the delta method"
    if plain and shares and kind in ("cohort", "risks"):
        columns |= _cells("neutral", "the neutral model's risk")
    if kind in ("cohort", "rates"):
        stratified = study.groups > 1 if study.adjustment is None else study.adjustment.stratum.any()
        summed = stratified and study.adjustment is None
        columns |= (_STRATA if stratified else {}) | (_GLOBAL if summed or study.many_levels else {})
    return columns


def _method(study: Study, table: Table, parameters: DeltaParameters) -> str:
    sentences = [f"Interaction was measured by {_SCORES[study.kind][1]}."]
    if study.kind == "risks":
        return sentences[0]
    facts, adjustment, wald = table.facts, study.adjustment, parameters.test == "wald"
    strata, covariates = facts["strata"] + ([facts["matched"]] if "matched" in facts else []), facts["covariates"]
    if study.by_regression:
        model = "Cox regression with Efron's rule for ties" if parameters.cox else "conditional logistic regression"
        within = f", within the levels of {some(strata, 20)}" if strata else ""
        adjusted = f", with {some(covariates, 20)} as covariates" if covariates else ""
        sentences.append(f"The ratios came from {model} in statsmodels{within}{adjusted}.")
        if covariates and not parameters.linear:
            sentences.append(
                "As far as there were five events for each term, numbers entered as natural cubic splines, and the "
                "ratios could vary with the covariates' risk score; they are given at its mean among the cases."
            )
    elif adjustment is not None and (strata or covariates):
        sentences.append(
            f"The four groups were standardised for {some(strata + covariates, 20)} by augmented overlap weighting, "
            "with natural cubic splines for continuous covariates, a multinomial model of the exposures, and a model "
            "of the outcome in which each group has its own slopes."
        )
    elif strata:
        sentences.append(f"One delta was estimated for all the strata of {some(strata, 20)}.")
    if study.survey:
        design = [facts[role] for role in ("weights", "cluster", "survey_strata") if role in facts]
        sentences.append(f"Variances followed the survey's design ({some(design)}) by Taylor linearisation.")
    if wald:
        sentences.append("Tests and intervals were Wald's, by the delta method.")
    elif study.by_regression:
        sentences.append("RERI's interval and test were found by the method of variance estimates recovery (MOVER).")
    else:
        table_of = " in the table of effective counts" if adjustment else ""
        redrawn = parameters.draws and not study.survey
        sparse = ", with a parametric bootstrap where a cell expected fewer than 5" if redrawn else ""
        sentences.append(f"The test was the likelihood ratio{table_of}{sparse}. RERI's interval was MOVER's.")
    return " ".join(sentences)
