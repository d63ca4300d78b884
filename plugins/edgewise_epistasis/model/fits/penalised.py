"""Ridge, lasso and elastic net, with the penalties of main effects and interactions chosen by cross-validation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from edgewise.plugin import Context
from edgewise_epistasis.model.fits.evidence import strongest_left_out
from edgewise_epistasis.model.fits.lasso_path import Path, Penalty
from edgewise_epistasis.model.fits.likelihood import Response
from edgewise_epistasis.model.fits.problem import MAIN, Fit, Problem, Products
from edgewise_epistasis.model.parameters import ModelParameters

_LASSO_STEP, _RIDGE_STEP = 0.8, 0.4
_MOST_STEPS = 60
_LIGHT_RIDGE = 0.02
_WORTH_THREADS = 1 << 20
_MOST_ADDED, _NEARLY_PASSING = 20, 0.15


@dataclass(frozen=True)
class Fold:
    """A problem made from the training samples alone, and its covariates and columns for the others."""

    problem: Problem
    held_out: Response
    rows: Products

    def losses(self, coefficients: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(coefficients)
        return np.nan_to_num(self.held_out.deviances(coefficients[used] @ self.rows[used]), nan=1e100)

    def main_effects(self) -> "Fold":
        return replace(self, problem=self.problem.main_effects)


class Setting(NamedTuple):
    alpha: float = 1.0
    """The lasso's share of the penalty."""
    ratio: float = 1.0
    """How much harder interactions are penalised than their number alone asks. Infinity bars them."""
    main_ridge: float = 0.0
    """If set, main effects have this ridge, relative to their information, and no other penalty."""

    def penalty(self, problem: Problem) -> Penalty:
        main, spread = problem.kind == MAIN, problem.x.spread
        markers = max(problem.rival_columns[0], 2)  # All is relative to a main effect, as that is alike in every fold.
        if self.alpha:
            factor = problem.noise_level / np.sqrt(2 * np.log(markers))
        else:
            factor = problem.rival_columns / problem.weight / markers
        passed = problem.protected & ~main
        barred = ~main & ~passed & np.isinf(self.ratio)
        factor = factor * np.where(main | barred | passed, 1, self.ratio)
        base = Penalty.as_glmnet(problem.response, factor, self.alpha, spread)
        protected = problem.protected & (np.isfinite(self.ratio) | passed.any())
        kept = (protected | (main & (self.main_ridge > 0))) & (self.alpha > 0)
        ridge = (self.main_ridge or _LIGHT_RIDGE) * problem.null.weights.mean() * spread**2
        return Penalty(np.where(barred, np.inf, base.l1 * ~kept), base.l2 * ~kept, ridge * kept)

    def fit(self, problem: Problem, strength: float, iterations: int | None) -> Fit:
        path = Path(problem, self.penalty(problem), 1e-9, iterations or 100)
        steps = _strengths(path)[3::3] if path.entry_strength() else np.zeros(0)
        for step in [*steps[steps > strength], strength]:
            path.advance(step)
        active, ridge = path.effects != 0, problem.samples * (strength * path.penalty.l2 + path.penalty.constant)
        dispersion, facts = path.dispersion(ridge[active]), {"penalty": strength, "penalty_ratio": self.ratio}
        precision = problem.padded(np.where(active, ridge / dispersion, np.inf))
        selected = problem.any_of_term(active) if self.alpha else None
        return Fit(path.coefficients, precision, dispersion, selected, facts=facts)


def _strengths(path: Path) -> np.ndarray:
    """For a new path: from where nothing has entered, or from a ridge that leaves about one degree of freedom."""
    problem, l2, free = path.problem, path.penalty.l2, np.isfinite(path.penalty.l1)
    if top := path.entry_strength():
        return top * _LASSO_STEP ** np.arange(-1.0, _MOST_STEPS)
    if not l2[free].all():
        return np.ones(1)
    top = problem.null.weights.mean() * (problem.x.spread[free] ** 2 / l2[free]).sum()
    return top * _RIDGE_STEP ** np.arange(_MOST_STEPS // 3)


@dataclass(frozen=True)
class Trial:
    strength: float
    losses: list[np.ndarray]
    """Each held-out sample's deviance, by fold."""

    @cached_property
    def loss(self) -> float:
        return float(np.concatenate(self.losses).mean())

    @property
    def error(self) -> float:
        """As cv.glmnet has it: from the spread of the folds' means."""
        squares = [(one.mean() - self.loss) ** 2 for one in self.losses]
        return float(np.sqrt(np.average(squares, weights=list(map(len, self.losses))) / (len(squares) - 1)))

    def clearly_beats(self, other: "Trial") -> bool:
        """By more than the standard error of the difference, sample by sample."""
        gains = np.concatenate(other.losses) - np.concatenate(self.losses)
        return bool(gains.mean() > gains.std() / np.sqrt(len(gains)) + 1e-9 * self.loss)


def cross_validate(
    folds: Sequence[Fold], penalty_of: Callable[[Problem], Penalty], strengths: Iterable[float], context: Context
) -> Iterator[Trial]:
    each = context.map if len(folds[0].problem.x) * folds[0].problem.samples > _WORTH_THREADS else map
    paths = list(each(lambda fold: Path(fold.problem, penalty_of(fold.problem)), folds))
    for strength in strengths:
        list(each(partial(Path.advance, strength=strength), paths))
        yield Trial(strength, [fold.losses(path.coefficients) for fold, path in zip(folds, paths, strict=True)])


def _trials(setting: Setting, problem: Problem, folds: Sequence[Fold], context: Context) -> list[Trial]:
    """Weak penalties cost the most, so the path ends once the loss has clearly turned upwards."""
    if np.isinf(setting.ratio):
        problem, folds = problem.main_effects, [fold.main_effects() for fold in folds]
    seen, patience = list[Trial](), 2 if setting.alpha else 1
    for trial in cross_validate(folds, setting.penalty, _strengths(Path(problem, setting.penalty(problem))), context):
        seen.append(trial)
        best = int(np.argmin([one.loss for one in seen]))
        since = sum(one.loss > seen[best].loss * (1 + 1e-9) for one in seen[best:])
        if since >= 3 * patience or (since >= patience and seen[best].clearly_beats(trial)):
            break
    return seen


def choose(trials: list[Trial], rule: str = "min") -> Trial:
    """The trial of least loss, or the first within one standard error of it."""
    best = min(trials, key=lambda trial: trial.loss)
    return best if rule == "min" else next(trial for trial in trials if trial.loss <= best.loss + best.error)


def fit_penalised(problem: Problem, options: ModelParameters, folds: list[Fold], context: Context) -> list[Fit]:
    """The fit with the best penalties, and the best fit without interactions. Interactions must clearly help."""
    alpha, most = {"ridge": 0.0, "elastic-net": options.l1_share}.get(options.fit, 1.0), options.max_iterations
    ratios = [1.4, 1.0, 0.7] if alpha else [1.0, 0.2]
    if options.penalty_ratio or options.penalty or options.fit == "ridge-lasso":
        ratios = [options.penalty_ratio or 1.0]
    ridges = (_LIGHT_RIDGE, 0.3, 4.0) if options.fit == "ridge-lasso" else (0.0,)
    if options.penalty:
        models = (problem, ratios[0]), (problem.main_effects, np.inf)
        return [Setting(alpha, ratio, ridges[0]).fit(own, options.penalty, most) for own, ratio in models]
    ratios = [np.inf, *ratios] if (problem.kind != MAIN).any() else [np.inf]
    settings = [Setting(alpha, ratio, ridge) for ridge in ridges for ratio in ratios]
    trials = {one: _trials(one, problem, folds, context) for one in settings}
    ranked = sorted(settings, key=lambda one: choose(trials[one]).loss)
    plain = next(one for one in ranked if np.isinf(one.ratio))
    best = ranked[0] if choose(trials[ranked[0]]).clearly_beats(choose(trials[plain])) else plain
    without = plain.fit(problem.main_effects, choose(trials[plain], options.rule).strength, most)
    strength = choose(trials[best], options.rule).strength
    whole = best.fit(problem, strength, most)
    # Cross-validation sets the penalty for prediction, and that can leave out an interaction that passes its test.
    for _ in range(_MOST_ADDED if alpha else 0):
        column, by_chance = strongest_left_out(problem, whole)
        if by_chance > _NEARLY_PASSING:
            break
        problem = replace(problem, protected=problem.protected | (np.arange(len(problem.x)) == column))
        whole = best.fit(problem, strength, most)
    tuning = [
        {"ratio": ratio, "main_ridge": ridge, "penalty": trial.strength, "deviance": trial.loss, "se": trial.error}
        for (_, ratio, ridge), path in trials.items()
        for trial in path
    ]
    return [replace(whole, tuning=tuning), without]


def lasso_of_size(problem: Problem, options: ModelParameters) -> Fit:
    """By bisection, the weakest lasso that keeps at most --size terms."""
    path = Path(problem, Setting().penalty(problem))
    high, low = path.entry_strength() * (1 + 1e-6) + 1e-300, 0.0
    for _ in range(25):
        middle = np.sqrt(high * low) if low else 0.7 * high
        path.advance(middle)
        kept = problem.any_of_term(path.effects != 0).sum()
        high, low = (middle, low) if kept <= options.size else (high, middle)
        if kept == min(options.size, len(problem.starts)):
            break
    return Setting().fit(problem, float(high), options.max_iterations)
