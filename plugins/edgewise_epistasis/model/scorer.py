"""The scorer: fit a joint model, store it, and make its interactions the edges."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from edgewise.plugin import (
    Block,
    Context,
    Edges,
    Inputs,
    NetworkInput,
    Plan,
    Scores,
    Selection,
    TableScorer,
    counted,
    restate,
    some,
)
from edgewise_epistasis.model.design import Design
from edgewise_epistasis.model.fits.evidence import evidence
from edgewise_epistasis.model.fits.problem import GXE, GXG, KINDS, MAIN, Fit
from edgewise_epistasis.model.fits.stepwise import PER_LOD
from edgewise_epistasis.model.fitting import fit_both
from edgewise_epistasis.model.parameters import ModelParameters
from edgewise_epistasis.model.setup import Setup
from edgewise_epistasis.model.stored import SCORER, WITHOUT, Model, as_table
from edgewise_epistasis.scan.common import CITATION
from edgewise_epistasis.study.genes import GENE_MAP_HELP
from edgewise_epistasis.study.markers import markers_of
from edgewise_epistasis.study.parameters import COVARIATES, EXPOSURES, GENES, GENOTYPES, TRAITS

_LEVEL = 0.05
_COLUMNS = {
    "kind": "GxG, or GxE with the exposure as the target",
    "component": "the term's strongest column: a is additive and d dominance, the source's first",
    "effect": "that column's coefficient",
    "se": "its standard error or posterior deviation, which takes the choice of terms as given except for spike-slab",
    "contribution": "the standard deviation of the whole term's part in the linear predictor",
    "above_noise": "whether the effect's z passes Bonferroni's 5% level over every column of its kind, screened or not",
    "bayes_factor": "posterior odds over prior odds",
    "source_allele": "the counted allele",
    "target_allele": "the counted allele",
}


class EpistasisModel(TableScorer[ModelParameters]):
    """Fit main effects and GxG and GxE interactions together; the interactions that pass a test are the edges.

    The whole model is stored with the run, for check-model, removable, effects and predict.
    """

    name = SCORER
    version = "3"
    citation = CITATION
    inputs = (
        GENOTYPES,
        TRAITS,
        COVARIATES,
        EXPOSURES,
        replace(GENES, help=f"For --collapse, --prior and --groups. {GENE_MAP_HELP}"),
        NetworkInput("candidates", "A scan, or a list of pairs, in place of the screen.", required=False, many=True),
        NetworkInput("prior", "A network of markers or genes whose edges are likelier to interact.", required=False),
        NetworkInput("groups", "A network that joins markers or genes to their genes or pathways.", required=False),
    )
    parameters = ModelParameters

    def prepare(self, inputs: Inputs, parameters: ModelParameters, context: Context) -> Plan:
        setup = Setup.read(inputs, parameters, context)
        (design, fit), plain = fit_both(setup, setup.everyone)
        terms, errors = _terms(design, fit)
        interaction, sampled = (terms["kind"] != KINDS[MAIN]).to_numpy(), fit.inclusion is not None
        selected = terms["above_noise"].to_numpy() if fit.selected is None else fit.selected
        pvalues = None if sampled else terms.pop("pvalue").to_numpy()[interaction]
        mains = terms[~interaction & selected].drop(columns=["target", "kind", "target_allele"])
        mains["source"] = [setup.ids[row] for row in mains["source"]]
        for note in _notes(design, fit, mains, int((interaction & selected).sum()), pvalues):
            context.note(note)
        tables = _tables(design, fit, Model.of(*plain), errors) | {"main_effects": as_table(mains)}
        tested = fit.selected is not None and not (parameters.is_search or sampled)
        rule = "probability >= 0.5" if sampled else "above noise" if fit.selected is None else "selected by the fit"
        study = setup.study
        edges = Edges(
            "EPISTATIC_WITH",
            directed=False,
            score="inclusion probability" if sampled else "effect",
            columns=_COLUMNS,
            rank_by="score" if sampled else "contribution",
            magnitude=not sampled,
            own_rule=None if tested else rule,
            question=f"Which interactions act on {study.analysed}, when all effects are fitted together?",
            signs=("less than additive in the counted alleles", "more than additive in the counted alleles"),
            sign_column="effect",
            method=f"Main effects and interactions were fitted together ({parameters.fit}, {parameters.chosen_coding} "
            f"coding) in a {study.family.name} model of {study.analysed} with the {study.family.link} link."
            + (
                " Each term was then tested beside the others, counting every pair that was screened." if tested else ""
            ),
            bounds=(0, 1) if sampled else (None, None),
        )
        pairs = terms[interaction]
        nodes = np.unique(pairs[["source", "target"]])
        pairs = pairs.assign(**{end: np.searchsorted(nodes, pairs[end]) for end in ("source", "target")})
        plan = restate([setup.ids[node] for node in nodes], as_table(pairs), edges, selected[interaction])
        edges = replace(plan.edges, correction="posterior" if sampled else "bh")
        selection = Selection(fdr=_LEVEL) if tested else plan.selection
        return replace(plan, state=(plan.state, pvalues), edges=edges, tables=tables, selection=selection)

    def score(self, state: Any, block: Block) -> Scores:
        rows, pvalues = state
        return replace(super().score(rows, block), log_p=None if pvalues is None else np.log(pvalues[block.rows]))


def _terms(design: Design, fit: Fit) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each candidate term, with its ends as variables' numbers; and every coefficient's standard error."""
    problem, fixed = design.problem, len(design.problem.fixed)
    effects, contribution = fit.coefficients[fixed:], np.zeros(len(problem.starts))
    lead = np.lexsort([-np.abs(effects) * problem.x.spread, problem.term])[problem.starts]
    for term in np.flatnonzero(problem.any_of_term(effects != 0)):
        contribution[term] = (effects[problem.term == term] @ problem.x[problem.term == term]).std()
    column, allele = design.basis[["column", "counted_allele"]].to_numpy(object).T[:, problem.x.factors[lead]]
    kind = problem.kind[lead]
    if fit.inclusion is None or fit.draws is None:
        errors, by_chance = evidence(problem, fit)
        # Correcting these p-values over the candidate interactions also pays for those that were screened out.
        pvalues = by_chance * max(len(np.unique(kind)) - 1, 1) / max((kind != MAIN).sum(), 1)
        tests = {"above_noise": by_chance <= _LEVEL, "pvalue": pvalues.clip(1e-300, 1)}
    else:
        from edgewise_epistasis.model.fits.spike_slab import bayes_factors

        errors, options = fit.draws[:, :-1].std(axis=0, ddof=1), design.background.setup.parameters
        tests = {"bayes_factor": bayes_factors(problem, options, fit.inclusion, len(fit.draws))}
    terms = pd.DataFrame(design.ends, columns=["source", "target"]).assign(
        score=effects[lead] if fit.inclusion is None else fit.inclusion,
        kind=np.array(KINDS, object)[kind],
        component=column[:, 0] + np.where(kind == MAIN, "", ":" + column[:, 1]),
        effect=effects[lead],
        se=errors[fixed + lead],
        contribution=contribution,
        **tests,
        source_allele=allele[:, 0],
        target_allele=allele[:, 1],
    )
    return terms.astype(dict.fromkeys(("kind", "component", "source_allele", "target_allele"), "string")), errors


def _tables(design: Design, fit: Fit, plain: Model, errors: np.ndarray) -> dict[str, pa.Table]:
    setup, model = design.background.setup, Model.of(design, fit)
    model.coefficients.insert(5, "se", pd.Series(errors[fit.used]))  # The polygenic weights have none.
    facts = {
        "trait": setup.study.trait_name,
        "transform": setup.study.scale,
        "family": model.family.name,
        "link": model.family.link,
        "samples": design.problem.samples,
        "trait_mean": design.problem.response.y.mean(),
        "dispersion": fit.dispersion,
        f"dispersion{WITHOUT}": plain.dispersion,
    }
    tables = {"model": as_table(pd.DataFrame([facts | fit.facts])), **model.tables(), **plain.tables(WITHOUT)}
    if fit.tuning:
        tables["tuning"] = as_table(pd.DataFrame(fit.tuning))
    if (burden := setup.study.burden) is not None:
        every = markers_of(setup.inputs.matrix("genotypes"))
        rows = pd.Index(every.ids).get_indexer(burden["marker"])
        alleles = {name: every.about[name].to_numpy(object)[rows] for name in ("counted_allele", "other_allele")}
        tables["burden"] = as_table(burden.assign(**alleles, frequency=every.summary()[1][rows]))
    return tables


def _notes(design: Design, fit: Fit, mains: pd.DataFrame, chosen: int, pvalues: np.ndarray | None) -> Iterator[str]:
    """`chosen` counts the interactions that the fit selected."""
    problem, background, facts = design.problem, design.background, fit.facts
    study, options = background.setup.study, background.setup.parameters
    yield from background.screen.notes
    size = f"{problem.samples:,} samples and {counted(len(problem.x), 'candidate column')}"
    yield f"Fitted {study.analysed} ({study.family.name}, {study.family.link} link) by {options.fit} on {size}."
    strongest = mains.sort_values("contribution", ascending=False)["source"]
    yield f"Main effects selected: {len(mains)}" + (f" ({some(strongest)})." if len(mains) else ".")
    if len(dropped := background.setup.measured["column"].drop(background.kept)):
        yield f"Left out what follows from other covariates: {some(dropped)}."
    if background.heritability:
        yield (
            f"The samples are related, so a polygenic score (heritability {background.heritability:.2f}) was fitted "
            "first, and effects are those beyond it; --relatedness ignore turns this off."
        )
    elif background.setup.related:
        yield "Tests of single pairs are inflated, and kinship does not explain it, so some edges may be false."
    uneven = "is higher in the animals typed at some markers" if study.cross else "is larger than modelled in places"
    if copies := len(study.samples) - len(np.unique(background.setup.owners)):
        yield f"The genotypes of {counted(copies, 'sample')} repeat another's, which the tests and folds allow for."
    for kind, cause in ((GXG, uneven), (GXE, "changes with an exposure, or is larger than modelled")):
        if (excess := problem.excess[problem.kind == kind].max(initial=1)) > 1:
            yield f"The trait's variance {cause}, so {KINDS[kind]} terms need up to {excess:.1f} times the evidence."
    if "r_hat" in facts:
        quality = "R-hat at most {r_hat:.3f}, effective sample size at least {effective_sample_size:,.0f}"
        yield f"{options.chains} chains of {facts['sweeps']:,} sweeps: {quality.format(**facts)}."
    if options.criterion == "lod":
        yield f"LOD {facts['lod']:.3f}, penalised {-facts['criterion'] / PER_LOD:.3f}."
    if facts.get("at_size_limit"):
        yield "The best model is as large as the search may go; a higher --max-terms may find a better one."
    if facts.get("penalty_ratio") == np.inf and (problem.kind != MAIN).any() and not chosen:
        yield "Interactions did not clearly improve the cross-validated fit, so none was selected."
    if pvalues is not None:
        ranks = np.arange(1, len(pvalues) + 1)
        if (passing := ranks[np.sort(pvalues) * len(ranks) <= _LEVEL * ranks].max(initial=0)) < chosen:
            edges = " (--fdr 0.05 keeps only those)" if options.is_search else ", which by default are the edges"
            yield (
                f"Interactions selected: {chosen:,}, and at a false discovery rate of 5%: {passing:,}{edges}. The "
                "others stay in the model for prediction, but most such interactions are false."
            )
