"""The scale on which a quantitative trait is analysed. Effects that multiply look like interactions on the raw one."""

import math
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from edgewise.plugin import EdgewiseError
from edgewise_epistasis.study.families import Family
from edgewise_epistasis.study.markers import Markers
from edgewise_epistasis.study.null import Null
from edgewise_epistasis.study.parameters import Note

Scale = Literal["none", "log", "rank-normal", "latent", "log-mean"]

_CLEAR_SKEW = 4.0  # in standard errors
_LARGE_SKEW = 0.5
_CLEARLY_BETTER = 6.0  # a difference of two chi-squares on 2 df
_FEWEST_VALUES = 10
_PILED = 0.05  # of the samples, at the least or the greatest value
_MAIN_EFFECT, _MOST_MAIN_EFFECTS = 3.3, 30  # a z, and a count


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantiles of (rank - 1/2) / n. Ties share their mean rank."""
    return scipy.special.ndtri((pd.Series(values).rank().to_numpy() - 0.5) / len(values))


def transformed(trait: np.ndarray, scale: Scale, name: str) -> np.ndarray:
    if scale == "log" and trait.min() <= 0:
        raise EdgewiseError(f"--transform log: {name} has values of 0 or less. Use --transform rank-normal.")
    return trait if scale == "none" else np.log(trait) if scale == "log" else normal_scores(trait)


def named_on(scale: Scale, name: str) -> str:
    words = {"none": "", "log": "the logarithm of ", "rank-normal": "the normal scores of "}
    return (words | {"latent": "the latent variable behind ", "log-mean": "the log mean of "})[scale] + name


def latent_quantiles(eta: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Those of the samples' `eta` plus standard normal noise."""
    grid = np.linspace(eta.min() - 7, eta.max() + 7, 300)
    centres = np.array([part.mean() for part in np.array_split(np.sort(eta), min(len(eta), 100))])
    below = scipy.special.ndtr(grid[:, None] - centres).mean(axis=1).clip(1e-12, 1 - 1e-12)
    return np.interp(scipy.special.ndtri(shares), scipy.special.ndtri(below), grid)


def _latent(trait: np.ndarray, design: np.ndarray) -> np.ndarray:
    """The working response of an ordered probit model of the main effects.

    Least squares on it gives that model's score tests, in which a floor or a coarse scale is no interaction.
    """
    _, levels, sizes = np.unique(trait, return_inverse=True, return_counts=True)
    shares, eta, inverse = np.append(0, sizes.cumsum()) / len(trait), np.zeros(len(trait)), np.linalg.pinv(design)
    for _ in range(100):
        low, high = latent_quantiles(eta, shares)[[levels, levels + 1]] - eta
        side = np.where(low + high > 0, -1, 1)  # Only the lower tail is accurate.
        mass = abs(scipy.special.ndtr(side * high) - scipy.special.ndtr(side * low)).clip(1e-300)
        residuals = ((np.exp(-low * low / 2) - np.exp(-high * high / 2)) / (math.sqrt(2 * math.pi) * mass)).clip(
            low, high
        )
        step = design @ (inverse @ residuals)
        if step.std() < 1e-4:
            break
        eta += step - step.mean()
    return eta + residuals / residuals.var()


def _log_mean(trait: np.ndarray, design: np.ndarray) -> np.ndarray | None:
    """Likewise for a model in which effects multiply the mean, as they do for counts. None if it has no fit."""
    start = Null(Family.of("poisson"), trait, design.T[:1], np.full(len(trait), math.log(trait.mean())))
    fitted = start.with_base(np.ascontiguousarray(design.T))
    return fitted.predictor + (trait - np.exp(fitted.predictor)) / trait.mean() if fitted else None


def choose_scale(
    trait: np.ndarray, covariates: np.ndarray, exposed: np.ndarray, markers: Markers, name: str, note: Note
) -> tuple[Scale, np.ndarray]:
    """A skewed or bounded trait is transformed, unless its main effects are clearly more additive as it stands.

    `covariates` and `exposed` (the exposures' columns) have a row for each sample.
    """
    known, sizes = np.hstack([covariates, exposed]), np.unique(trait, return_counts=True)[1]
    residuals, error = _residuals(trait, known), math.sqrt(6 / len(trait))
    piled = len(sizes) > 2 and max(sizes[0], sizes[-1]) >= max(_PILED * len(trait), _FEWEST_VALUES)
    skewed = len(sizes) >= _FEWEST_VALUES and abs(_skewness(residuals)) >= _CLEAR_SKEW * error
    if not (piled or skewed) or residuals.std() <= 1e-7 * trait.std():  # Mere rounding has no shape.
        return "none", trait
    genetic = _main_effects(_residuals(normal_scores(trait), known) if skewed else residuals, markers)
    design = np.hstack([covariates, genetic, exposed])
    owners = np.append(np.arange(genetic.shape[1]), np.full(exposed.shape[1], -1))
    raw, skew = _non_additivity(trait, design, owners), _skewness(_residuals(trait, design))
    scale: Scale = "none"
    if skewed and abs(skew) >= _CLEAR_SKEW * error:
        even = trait.min() > 0 and abs(_skewness(_residuals(np.log(trait), design))) < _CLEAR_SKEW * error
        scale = "log" if even else "rank-normal"
        other = _non_additivity(transformed(trait, scale, name), design, owners)
        if sum(raw) - sum(other) > (-_CLEARLY_BETTER if abs(skew) > _LARGE_SKEW else _CLEARLY_BETTER):
            raw = other
        else:
            scale = "none"
    values, why = transformed(trait, scale, name), f"is skewed (skewness {skew:.1f})"
    if piled and genetic.size:  # Near a bound the spread changes on any scale, so Tukey's test alone decides.
        bar, bounded = raw[0] + _CLEARLY_BETTER, dict[Scale, np.ndarray | None]()
        bounded["latent"] = _latent(trait, design)
        bounded["log-mean"] = _log_mean(trait, design) if trait.min() >= 0 else None
        for candidate, working in bounded.items():
            if working is not None and (tukey := _non_additivity(working, design, owners)[0]) < bar:
                scale, values, bar = candidate, working, tukey - _CLEARLY_BETTER
                why = "has many samples at its least or greatest value"
    if scale != "none":
        note(
            f"{name} {why}, so the analysis is of {named_on(scale, name)}, and effects are on that scale. "
            "--transform none keeps it as it is."
        )
    elif skewed and abs(skew) > max(_LARGE_SKEW, _CLEAR_SKEW * error):
        note(f"{name} {why}, but its main effects add up as it is, so it is not transformed.")
    return scale, values


def _main_effects(residuals: np.ndarray, markers: Markers) -> np.ndarray:
    """Samples by the markers that have a clear effect beyond stronger ones. Of many, the weakest are summed."""
    z, columns, count = np.abs(markers.main_effects(residuals)), list[np.ndarray](), len(residuals)
    most, beyond_chance = min(_MOST_MAIN_EFFECTS, count // 20), max(math.sqrt(2 * math.log(len(z))), _MAIN_EFFECT)
    for row in np.argsort(-z)[: np.count_nonzero(z > _MAIN_EFFECT)]:
        x = markers.standardised(np.array([row]))[0].astype(np.float64)
        slope, full = x @ residuals / (x @ x), len(columns) > most
        if abs(slope) * math.sqrt(x @ x) > (beyond_chance if full else _MAIN_EFFECT) * residuals.std():
            residuals = residuals - slope * x
            columns.append(slope * x + (columns.pop() if full else 0))
    return np.reshape(columns, (-1, count)).T


def _residuals(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    values = values - values.mean()
    return values - design @ np.linalg.lstsq(design, values)[0] if design.shape[1] > 1 else values


def _skewness(residuals: np.ndarray) -> float:
    squares = residuals * residuals
    return float(squares @ residuals / len(residuals) / max(squares.mean() ** 1.5, 1e-300))


def _non_additivity(trait: np.ndarray, design: np.ndarray, owners: np.ndarray) -> tuple[float, float]:
    """Two chi-squares: Tukey's (1949) test of non-additivity, and a trend in the spread of the residuals.

    Both are along the sum of the main effects, which are the design's last columns. Each has an owner.
    """
    if not len(owners):
        return 0.0, 0.0
    coefficients = np.linalg.lstsq(design, trait)[0]
    residuals, parts = trait - design @ coefficients, (design * coefficients)[:, -len(owners) :]
    parts = (parts - parts.mean(axis=0)) @ (owners[:, None] == np.unique(owners))
    total = parts.sum(axis=1)
    scores = _residuals(total**2 - (parts**2).sum(axis=1), design) * residuals
    tukey = scores.sum() ** 2 / (scores @ scores) if parts.shape[1] > 1 else 0.0
    # An exposure may change the variance on any scale, so only the markers' part can speak for one.
    genetic, spread = parts[:, int(owners[-1] < 0) :].sum(axis=1), normal_scores(np.abs(residuals))
    return float(tukey), float((genetic @ spread) ** 2 / max(genetic @ genetic, 1e-300))
