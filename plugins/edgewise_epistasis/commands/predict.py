"""`predict`: a stored model applied to new samples. Nothing about them is stored."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from edgewise import Run, Workspace
from edgewise.plugin import EdgewiseError, Inputs, Reading, counted, read_inputs
from edgewise_epistasis.commands.new_samples import align
from edgewise_epistasis.commands.training import fitted_run, strongest_pairs
from edgewise_epistasis.model.basis import Samples
from edgewise_epistasis.model.fits.likelihood import Response, solve
from edgewise_epistasis.model.parameters import ModelParameters
from edgewise_epistasis.model.stored import WITHOUT, Model, facts_of
from edgewise_epistasis.study.assembly import read_study
from edgewise_epistasis.study.families import Family
from edgewise_epistasis.study.parameters import COVARIATES, EXPOSURES, GENOTYPES, TRAITS
from edgewise_epistasis.study.scale import latent_quantiles, named_on, normal_scores
from edgewise_epistasis.study.traits import only, read_trait, traits_of

_MODELS = ["prediction", "without_interactions"]
_PAIRS_SHOWN, _QUANTILES, _BINS = 10, 200, 10


def predict(
    workspace: Workspace,
    run: Any,
    *,
    genotypes: Any,
    covariates: Any | None = None,
    exposures: Any | None = None,
    traits: Any | None = None,
    table: Literal["samples", "accuracy", "calibration", "carriers"] = "samples",
    prevalence: float | None = None,
    fill_absent: bool = False,
    trust_alleles: bool = False,
    **reading: Any,
) -> pd.DataFrame:
    """Predict new samples with a joint model, and with the same method's model without interactions.

    Parameters
    ----------
    run
        A run of epistasis-model.
    genotypes
        The new samples' genotypes, in any format that a scan takes. Alleles are aligned with the training data.
    covariates
        Their covariates, if the model has any.
    exposures
        Their exposures, if the model has any.
    traits
        Their trait, under its name in training, to measure the accuracy.
    table
        What to give: each sample's prediction, or with --traits the accuracy, the calibration by tenths, or the means
        among the carriers of each pair of genotypes.
    prevalence
        For a logit model from a case-control study: the share of cases in the population to be predicted.
    fill_absent
        Give everyone the training mean at a marker that the genotypes lack.
    trust_alleles
        Accept an unnamed, A/T or C/G allele even if its frequency mirrors that in training.

    Returns
    -------
    DataFrame
        The chosen table. Predictions are in the trait's own units, even if it was transformed for the fit.

    Examples
    --------
    >>> import numpy as np, pandas as pd, edgewise as ew
    >>> random = np.random.default_rng(0)
    >>> calls = pd.DataFrame(random.binomial(2, 0.5, (300, 3)), columns=["rs1", "rs2", "rs3"])
    >>> traits = pd.DataFrame({"y": (calls.rs1 - 1) * (calls.rs2 - 1) + random.normal(size=300)})
    >>> run = ew.score("epistasis-model", genotypes=calls, traits=traits)
    >>> ew.predict(run, genotypes=calls).columns.tolist()
    ['sample', 'prediction', 'without_interactions']
    """
    fitted = fitted_run(named := workspace.run(run))
    if table not in ("samples", "accuracy", "calibration", "carriers"):
        raise EdgewiseError(f"--table {table}: choose samples, accuracy, calibration or carriers.")
    if table != "samples" and traits is None:
        raise EdgewiseError(f"--table {table} needs the new samples' trait. Give it with --traits.")
    facts, models = facts_of(fitted), [Model.load(fitted, suffix) for suffix in ("", WITHOUT)]
    family, shift = models[0].family, 0.0 if prevalence is None else _shift(facts, prevalence)
    given = {"genotypes": genotypes, "traits": traits, "covariates": covariates, "exposures": exposures}
    given = {role: value for role, value in given.items() if value is not None}
    declared, known = (GENOTYPES, TRAITS, COVARIATES, EXPOSURES), models[0].basis["variable"].tolist()
    inputs = Inputs(read_inputs(declared, given, Reading.checked(**reading), None, known))
    notes = [note for dataset in inputs.values() for note in dataset.notes]
    ids, samples = align(fitted, models, inputs, notes.append, fill_absent=fill_absent, trust_alleles=trust_alleles)
    etas = np.array([model.predictor(samples) + shift for model in models])
    if (scale := facts.get("transform", "none")) != "none":
        etas = _in_own_units(fitted, scale, etas, np.array([[model.dispersion] for model in models]))
        notes.append(f"The model is of {named_on(scale, 'the trait')}; the predictions are means in the trait's units.")
    if (lacking := np.isnan(etas).any(axis=0)).any():
        notes.append(f"No prediction for {counted(int(lacking.sum()), 'sample')} with a missing covariate or exposure.")
    result = pd.DataFrame({"sample": ids})
    result[_MODELS] = np.where(lacking, np.nan, family.mean(etas)).T
    if traits is not None:
        source = inputs.matrix("traits")
        column = source if len(source.variables) == 1 else only(source, [facts["trait"]])
        values = read_trait(column, family.name, fitted.record.parameters["case"], notes.append)[0]
        result["observed"] = trait = pd.Series(values, column.samples).reindex(ids).to_numpy()
        used = ~np.isnan(trait) & ~lacking
        scored, count = result[used], int(used.sum())
        if count < 3:
            raise EdgewiseError(f"{source.origin} has the trait for {count} of the predicted samples. Check the ids.")
        figures = pd.DataFrame([accuracy(family, trait[used], eta[used]) for eta in etas], ["value", _MODELS[1]]).T
        if table == "samples":
            notes += ["{}: {:.4g}; without interactions {:.4g}.".format(*row) for row in figures.itertuples()]
        elif table == "accuracy":
            result = figures.reset_index(names="statistic")
        elif table == "calibration":
            result = pd.concat([_calibration(scored, model) for model in _MODELS], ignore_index=True)
        else:
            result = _carriers(named, samples, scored)
        notes.append(f"Accuracy is measured on {counted(count, 'sample')}.")
        if seen := len(set(scored["sample"]) & _trained_on(fitted.inputs(), facts["trait"])):
            notes.append(f"{seen:,} of them have the id of a training sample; if they are the same, it is overstated.")
    result.attrs["notes"] = list(dict.fromkeys(notes))
    return result


predict.reading = GENOTYPES.reading  # type: ignore[attr-defined]


def accuracy(family: Family, trait: np.ndarray, eta: np.ndarray) -> dict[str, float]:
    """Calibration is perfect at an intercept of 0 and a slope of 1, both on the scale of the link."""
    found = {"mean deviance": family.deviances(trait, eta).mean()}
    squared_error, ones = ((trait - family.mean(eta)) ** 2).mean(), np.ones((1, len(eta)))
    if family.name == "binomial":
        cases, ranks = trait.sum(), pd.Series(eta).rank().to_numpy()  # Mann and Whitney's U
        found["AUC"] = (ranks @ trait / cases - (cases + 1) / 2) / (len(trait) - cases) if np.ptp(trait) else np.nan
        found["Brier score"] = squared_error
    else:
        found["R2"] = 1 - squared_error / trait.var() if np.ptp(trait) else np.nan
        found["root mean squared error"] = np.sqrt(squared_error)
    shift = solve(Response(trait, family, eta), ones)
    line = solve(Response(trait, family, 0 * eta), np.vstack([ones, eta]))
    found["calibration intercept"] = shift.coefficients[0] if shift else np.nan
    found["calibration slope"] = line.coefficients[1] if line and line.estimable[1] else np.nan
    return found


def _shift(facts: dict[str, Any], prevalence: float) -> float:
    if (link := facts["link"]) != "logit" or not 0 < prevalence < 1:
        raise EdgewiseError(f"--prevalence takes a share between 0 and 1 and a logit model; this one is {link}.")
    return float(np.log(prevalence / (1 - prevalence)) - np.log(facts["trait_mean"] / (1 - facts["trait_mean"])))


def _in_own_units(run: Run, scale: str, eta: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The trait's mean, where its transform is normal about `eta`."""
    if scale in ("log", "log-mean"):
        return np.exp(eta + variance / 2 * (scale == "log"))
    study = read_study(run.inputs(), ModelParameters.stored(run.record.parameters), lambda note: None)
    scores, values, errors = np.sort(study.trait), np.sort(study.measured), normal_scores(np.arange(_QUANTILES))
    if scale == "latent":  # Its noise has a variance of 1, and the study holds only its working response.
        trained = Model.load(run).predictor(Samples.of(study))
        scores = latent_quantiles(trained[~np.isnan(trained)], (np.arange(len(values)) + 0.5) / len(values))
        variance = np.ones_like(variance)
    return np.divide(sum(np.interp(eta + error * np.sqrt(variance), scores, values) for error in errors), _QUANTILES)


def _trained_on(inputs: Inputs, trait: str) -> set[str]:
    traits = only(traits_of(inputs), [trait])
    return set(np.array(traits.samples, object)[~np.isnan(traits.dense()[0])]) & set(inputs["genotypes"].samples)


def _calibration(predictions: pd.DataFrame, model: str) -> pd.DataFrame:
    """Observed and predicted means in tenths of the samples, from the lowest prediction to the highest."""
    bins = np.searchsorted(np.quantile(predictions[model], np.arange(1, _BINS) / _BINS), predictions[model])
    columns = {"samples": (model, "size"), "predicted": (model, "mean"), "observed": ("observed", "mean")}
    table = predictions.groupby(bins).agg(**columns)
    return table.assign(model=model, bin=np.arange(len(table)) + 1)[["model", "bin", *columns]]


def _carriers(run: Run, samples: Samples, predictions: pd.DataFrame) -> pd.DataFrame:
    """Genotypes are copies of the allele that the new file counts, which the table names."""
    parts = []
    for pair in strongest_pairs(run, _PAIRS_SHOWN):
        if (rows := pd.Index(samples.markers.ids).get_indexer(pair)).min() >= 0:
            copies = np.rint(samples.probabilities(rows) @ np.arange(3.0))[:, predictions.index]
            groups = predictions[["observed", *_MODELS]].groupby(list(copies))
            means = groups.mean().assign(samples=groups.size()).reset_index(names=["source_copies", "target_copies"])
            one, other = samples.markers.about["counted_allele"].iloc[rows]
            parts.append(means.assign(source=pair[0], source_allele=one, target=pair[1], target_allele=other))
    ends = [f"{end}{part}" for end in ("source", "target") for part in ("", "_allele", "_copies")]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    return table.reindex(columns=[*ends, "samples", "observed", *_MODELS])
