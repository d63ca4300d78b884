"""The scale on which a quantitative trait is analysed. Effects that multiply look like interactions on the raw one."""

import math
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from edgewise.plugin import EdgewiseError
from edgewise_epistasis.study.markers import Markers
from edgewise_epistasis.study.parameters import Note

Scale = Literal["none", "log", "rank-normal"]

_CLEAR_SKEW = 4.0  # in standard errors
_LARGE_SKEW = 0.5
_CLEARLY_BETTER = 6.0  # a difference of two chi-squares on 2 df
_FEWEST_VALUES = 10
_MAIN_EFFECT, _MOST_MAIN_EFFECTS = 3.3, 30  # a z, and a count


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantiles of (rank - 1/2) / n. Ties share their mean rank."""
    return scipy.special.ndtri((pd.Series(values).rank().to_numpy() - 0.5) / len(values))


def transformed(trait: np.ndarray, scale: Scale, name: str) -> np.ndarray:
    if scale == "log" and trait.min() <= 0:
        raise EdgewiseError(f"--transform log: {name} has values of 0 or less. Use --transform rank-normal.")
    return trait if scale == "none" else np.log(trait) if scale == "log" else normal_scores(trait)


def named_on(scale: Scale, name: str) -> str:
    return {"none": name, "log": f"the logarithm of {name}", "rank-normal": f"the normal scores of {name}"}[scale]


def choose_scale(
    trait: np.ndarray, covariates: np.ndarray, exposed: np.ndarray, markers: Markers, name: str, note: Note
) -> Scale:
    """A skewed trait is transformed, unless its main effects are clearly more additive as it stands.

    `covariates` and `exposed` (the exposures' columns) have a row for each sample.
    """
    known = np.hstack([covariates, exposed])
    residuals, error = _residuals(trait, known), math.sqrt(6 / len(trait))
    skew = _skewness(residuals) if residuals.std() > 1e-7 * trait.std() else 0.0  # Mere rounding has no shape.
    if abs(skew) < _CLEAR_SKEW * error or len(np.unique(trait)) < _FEWEST_VALUES:
        return "none"
    z = np.abs(markers.main_effects(_residuals(normal_scores(trait), known)))
    strongest = np.argsort(-z)[: min(np.count_nonzero(z > _MAIN_EFFECT), _MOST_MAIN_EFFECTS, len(trait) // 20)]
    effects = np.hstack([markers.standardised(strongest).T, exposed])
    design = np.hstack([covariates, effects])
    skew = _skewness(_residuals(trait, design))
    if abs(skew) < _CLEAR_SKEW * error:
        return "none"
    scale: Scale = "rank-normal"
    if trait.min() > 0 and abs(_skewness(_residuals(np.log(trait), design))) < _CLEAR_SKEW * error:
        scale = "log"
    owners = np.append(np.arange(len(strongest)), np.full(exposed.shape[1], -1))
    raw, other = (_non_additivity(one, design, owners) for one in (trait, transformed(trait, scale, name)))
    if raw - other > (-_CLEARLY_BETTER if abs(skew) > _LARGE_SKEW else _CLEARLY_BETTER):
        note(
            f"{name} is skewed (skewness {skew:.1f}), so the analysis is of {named_on(scale, name)}, and effects "
            "are on that scale. --transform none keeps it as it is."
        )
        return scale
    if abs(skew) > _LARGE_SKEW:
        note(f"{name} is skewed (skewness {skew:.1f}), but its main effects add up as it is, so it is not transformed.")
    return "none"


def _residuals(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    values = values - values.mean()
    return values - design @ np.linalg.lstsq(design, values)[0] if design.shape[1] > 1 else values


def _skewness(residuals: np.ndarray) -> float:
    squares = residuals * residuals
    return float(squares @ residuals / len(residuals) / max(squares.mean() ** 1.5, 1e-300))


def _non_additivity(trait: np.ndarray, design: np.ndarray, owners: np.ndarray) -> float:
    """A chi-square on 2 df: Tukey's (1949) test of non-additivity, and a trend in the spread of the residuals.

    Both are along the sum of the main effects, which are the design's last columns. Each has an owner.
    """
    if not len(owners):
        return 0.0
    coefficients = np.linalg.lstsq(design, trait)[0]
    residuals, parts = trait - design @ coefficients, (design * coefficients)[:, -len(owners) :]
    parts = (parts - parts.mean(axis=0)) @ (owners[:, None] == np.unique(owners))
    total = parts.sum(axis=1)
    scores = _residuals(total**2 - (parts**2).sum(axis=1), design) * residuals
    tukey = scores.sum() ** 2 / (scores @ scores) if parts.shape[1] > 1 else 0.0
    # An exposure may change the variance on any scale, so only the markers' part can speak for one.
    genetic, spread = parts[:, int(owners[-1] < 0) :].sum(axis=1), normal_scores(np.abs(residuals))
    return float(tukey + (genetic @ spread) ** 2 / max(genetic @ genetic, 1e-300))
