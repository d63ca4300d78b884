"""`check-model`: cross-validation of the whole procedure, DIC and posterior predictive checks."""

import math
from typing import Any, Literal

import numpy as np
import pandas as pd

from edgewise import Run, Workspace
from edgewise.plugin import EdgewiseError
from edgewise_epistasis.commands.predict import accuracy
from edgewise_epistasis.commands.training import Training
from edgewise_epistasis.model.fitting import fit_both
from edgewise_epistasis.model.knowledge import p_value_column, saw_the_trait
from edgewise_epistasis.model.screen import standardised
from edgewise_epistasis.model.setup import Setup
from edgewise_epistasis.model.stored import WITHOUT, Model
from edgewise_epistasis.study.codings import products
from edgewise_epistasis.study.families import Family

_DRAWS = 1000
_AT_ONCE = 100
_PAIRS_CHECKED = 10


def check_model(
    workspace: Workspace,
    run: Any,
    *,
    only: Literal["cross-validation", "dic", "posterior-predictive"] | None = None,
    folds: int = 5,
    seed: int = 0,
) -> pd.DataFrame:
    """Check a joint model, beside the same method's model without interactions.

    Each fold repeats the whole procedure: the screen or scan, the coding, the choice of penalties and the fit.

    Parameters
    ----------
    run
        A run of epistasis-model.
    only
        Make one kind of check. Cross-validation takes the longest.
    folds
        The folds of cross-validation.
    seed
        The seed of the folds and of the simulated traits.

    Returns
    -------
    DataFrame
        A row for each statistic, with its value for the model and for that without interactions.

    Examples
    --------
    >>> import numpy as np, pandas as pd, edgewise as ew
    >>> random = np.random.default_rng(0)
    >>> calls = pd.DataFrame(random.binomial(2, 0.5, (300, 3)), columns=["rs1", "rs2", "rs3"])
    >>> traits = pd.DataFrame({"y": (calls.rs1 - 1) * (calls.rs2 - 1) + random.normal(size=300)})
    >>> run = ew.score("epistasis-model", genotypes=calls, traits=traits)
    >>> set(ew.check_model(run, only="dic")["check"])
    {'dic'}

    References
    ----------
    Yi N (2010). Statistical analysis of genetic interactions. Genetics Research 92:443-459.
    """
    if only not in (None, "cross-validation", "dic", "posterior-predictive"):
        raise EdgewiseError(f"--only {only}: choose cross-validation, dic or posterior-predictive.")
    if folds < 2 or not 0 <= seed < 2**32:
        raise EdgewiseError("--folds must be 2 or more, and --seed from 0 to 4294967295.")
    training, tables, notes = Training(workspace, run), [], list[str]()
    if only in (None, "cross-validation"):
        tables.append(_cross_validation(training.setup, folds, seed))
        notes += map(_caveat, training.setup.inputs.get("candidates", ()))
    if only != "cross-validation":
        whole, plain = (_from_draws(training, Model.load(training.fitted, suffix), seed) for suffix in ("", WITHOUT))
        tables.append(pd.DataFrame({"value": whole, "without_interactions": plain}))
    table = pd.concat(tables).reset_index(names=["check", "statistic"])
    table = table[table["check"] == only].dropna(axis=1, how="all").reset_index(drop=True) if only else table
    if only in (None, "posterior-predictive"):
        meaning = "the share of simulated traits above the real one"
        notes.append(f"A posterior predictive value is {meaning}: near 0 or 1 is a misfit.")
    table.attrs["notes"] = notes
    return table


def _caveat(candidates: Run) -> str:
    if saw_the_trait(candidates):
        return f"In each fold {candidates.name} was made again, if it had seen a held-out sample."
    if p_value_column(candidates):
        return f"{candidates.name} cannot be made again, so in each fold the screen stood in for it."
    return f"If the pairs of {candidates.name} were chosen with this trait, these figures flatter the model."


def _cross_validation(setup: Setup, count: int, seed: int) -> pd.DataFrame:
    def held_out(split: tuple[np.ndarray, np.ndarray]) -> list[dict[str, float]]:
        train, test = split
        etas = [Model.of(*fitted).predictor(setup.samples.take(test)) for fitted in fit_both(setup, train)]
        return [accuracy(setup.study.family, setup.study.trait[test], eta) for eta in etas]

    results = setup.context.map(held_out, setup.folds(setup.everyone, count, seed), "Cross-validation")
    # Figures are averaged over folds: pooled, the folds' different intercepts would pull an AUC below 0.5.
    whole, plain = (pd.DataFrame(list(side)) for side in zip(*results, strict=True))
    table = pd.DataFrame({"value": whole.mean(), "without_interactions": plain.mean(), "se": whole.sem()})
    return pd.concat({"cross-validation": table.assign(se_of_difference=(whole - plain).sem())})


def _simulated(family: Family, mean: np.ndarray, dispersion: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if family.name == "gaussian":
        return random.normal(mean, np.sqrt(dispersion))
    if family.name == "gamma":
        return random.gamma(1 / dispersion, mean.clip(1e-300) * dispersion)
    return 1.0 * (random.random(mean.shape) < mean) if family.name == "binomial" else random.poisson(mean)


def _deviance(family: Family, trait: np.ndarray, eta: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """Minus twice the log-likelihood of each row of predictors, with all its constants."""
    saturated, log_gamma = 0 * dispersion, np.vectorize(math.lgamma)
    if family.name == "gaussian":
        saturated = -len(trait) / 2 * np.log(2 * np.pi * dispersion)
    elif family.name == "gamma":
        shape = 1 / dispersion
        saturated = len(trait) * (shape * np.log(shape) - shape - log_gamma(shape)) - np.log(trait).sum()
    elif family.name == "poisson":
        saturated += (trait * np.log(trait.clip(1)) - trait - log_gamma(trait + 1)).sum()
    return family.deviances(trait, eta).sum(axis=-1) / dispersion - 2 * saturated


def _draws(model: Model, trait: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The sampler's draws, or else draws from the normal approximation; the dispersion is the last column."""
    if model.draws is not None:
        return model.draws[:: max(len(model.draws) // _DRAWS, 1)]
    covariance = model.covariance(trait, rows)
    df = model.free - covariance.diagonal() @ model.coefficients["precision"].to_numpy()[: model.free]
    left = max(len(trait) - df, 3)
    ratio = left / random.chisquare(left, (_DRAWS, 1)) if model.family.has_dispersion else np.ones((_DRAWS, 1))
    covariance[np.diag_indices(model.free)] *= 1 + 1e-14
    noise = random.standard_normal((_DRAWS // 2, model.free)) @ np.linalg.cholesky(covariance).T
    # Mirrored draws cancel the likelihood's slope at a penalised estimate, which would make DIC noisy.
    coefficients = model.estimates[: model.free] + np.sqrt(ratio) * np.vstack([noise, -noise])
    return np.hstack([coefficients, model.dispersion * ratio])


def _from_draws(training: Training, model: Model, seed: int) -> pd.Series:
    trait, family, random = training.trait, model.family, np.random.default_rng(seed)
    rows = model.rows(training.samples)[:]
    draws, offset = _draws(model, trait, rows, random), model.offset(rows)
    exposures = {one.name: standardised(training.samples.exposure(one)) for one in training.setup.study.exposures}
    cells, deviances, exceeded = _cells(training), [], []
    for part in np.array_split(draws, max(len(draws) // _AT_ONCE, 1)):
        eta, dispersion = part[:, :-1] @ rows[: model.free] + offset, part[:, -1:]
        deviances.append(_deviance(family, trait, eta, dispersion[:, 0]))
        mean, _, variance = family.at(eta)
        simulated = _simulated(family, mean, dispersion, random)
        real, replica = (
            _discrepancies((y - mean) / np.sqrt(variance * dispersion), cells, exposures) for y in (trait, simulated)
        )
        exceeded.append((replica > real) + 0.5 * (replica == real))
    centre, deviance = draws.mean(axis=0), np.concatenate(deviances)
    complexity = deviance.mean() - _deviance(family, trait, centre[:-1] @ rows[: model.free] + offset, centre[-1])
    if model.draws is not None:  # the mean of draws from different models is no model, and pD can be negative
        complexity = deviance.var(ddof=1) / 2
    dic = pd.Series({"DIC": deviance.mean() + complexity, "effective parameters": complexity})
    return pd.concat({"dic": dic, "posterior-predictive": pd.concat(exceeded).mean()})


def _cells(training: Training) -> np.ndarray:
    """A row for each pair of genotypes of each of the strongest pairs of markers, of length 1."""
    samples = training.samples
    pairs = [np.array(pair) for pair in training.chosen(None, _PAIRS_CHECKED)[0] if max(pair) < len(samples.markers)]
    chances = [products(*np.nan_to_num(samples.probabilities(pair))).T for pair in pairs]
    cells = np.reshape(chances, (-1, len(samples)))
    return cells / np.linalg.norm(cells, axis=1, keepdims=True).clip(1e-300)


def _discrepancies(residuals: np.ndarray, cells: np.ndarray, exposures: dict[str, np.ndarray]) -> pd.DataFrame:
    """Of Pearson residuals, for each draw."""
    squares = residuals**2
    found = {
        "Pearson chi-square": squares.sum(axis=1),
        "skewness": (squares * residuals).mean(axis=1) / squares.mean(axis=1) ** 1.5,
        "largest residual": squares.max(axis=1),
    }
    if len(cells):
        found["two-locus cell means"] = ((residuals @ cells.T) ** 2).sum(axis=1)
    for name, columns in exposures.items():
        found[f"variance against {name}"] = ((squares @ columns.T) ** 2).sum(axis=1)
    return pd.DataFrame(found)
