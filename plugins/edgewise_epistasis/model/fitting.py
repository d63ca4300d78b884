"""The whole procedure, from a set of training samples to a fit with interactions and one without."""

from dataclasses import replace

import numpy as np

from edgewise.plugin import EdgewiseError
from edgewise_epistasis.model.design import Background, Design
from edgewise_epistasis.model.fits.likelihood import NotConverged, solve
from edgewise_epistasis.model.fits.penalised import Fold, fit_penalised, lasso_of_size
from edgewise_epistasis.model.fits.problem import MAIN, Fit, Problem
from edgewise_epistasis.model.fits.shrinkage import laplace, student_t
from edgewise_epistasis.model.fits.stepwise import Criterion, Search, fit_of
from edgewise_epistasis.model.setup import Setup

Fitted = tuple[Design, Fit]
_RIDGES = (0.25, 2.0, 16.0)


def fit_both(setup: Setup, train: np.ndarray) -> tuple[Fitted, Fitted]:
    """The model, and the same method's model of main effects alone."""
    options, background = setup.parameters, Background(setup, train)
    if options.fit == "two-stage-lasso":
        plain = background.design(np.zeros(0, np.intp))
        without = lasso_of_size(plain.problem, options)
        design = background.design(plain.ends[without.selected, 0])
        return (design, lasso_of_size(design.problem, options)), (plain, without)
    design, folds = background.design(), []
    if options.is_cross_validated:
        splits = setup.folds(train, options.folds, options.seed)
        stage = "Screening each fold" if len(train) == len(setup.everyone) else None
        folds = setup.context.map(lambda split: Background(setup, split[0]).design().fold(split[1]), splits, stage)
    problem = design.problem
    if options.is_tuned:
        whole, without = fit_penalised(problem, options, folds, setup.context)
    else:
        method = _search if options.is_search else _unpenalised if options.fit == "full" else _with_priors
        whole = without = method(setup, problem, folds)
        if (problem.kind != MAIN).any():
            without = method(setup, problem.main_effects, [one.main_effects() for one in folds])
    return (design, whole), (replace(design, problem=problem.main_effects), without)


def _search(setup: Setup, problem: Problem, folds: list[Fold]) -> Fit:
    options = setup.parameters

    def search(problem: Problem, ridge: float) -> Fit:
        return Search(problem, options, Criterion(problem, options, setup.lod_penalties), ridge).fit()

    def loss(ridge: float) -> float:
        return sum(setup.context.map(lambda fold: fold.losses(search(fold.problem, ridge).coefficients).sum(), folds))

    ridges = (one * problem.null.weights.mean() for one in _RIDGES)
    return search(problem, min(ridges, key=loss) if folds else options.penalty or 0.0)


def _with_priors(setup: Setup, problem: Problem, folds: list[Fold]) -> Fit:
    from edgewise_epistasis.model.fits.spike_slab import SLAB, fit_spike_slab, prior_inclusion  # loads scipy.special

    options, null, spread = setup.parameters, problem.null, problem.x.spread
    stated = np.where(problem.kind == MAIN, options.scale_main or np.nan, options.scale_interaction or np.nan)
    if options.fit == "spike-slab":
        scale = np.where(np.isnan(stated), SLAB * np.sqrt(null.dispersion) / spread, stated)
        return fit_spike_slab(problem, prior_inclusion(problem, options.expected), scale, options, setup.context)
    # At the default scale, an effect breaks free of zero once it stands above its rivals' noise.
    error = np.sqrt(null.dispersion / null.weights.sum()) / spread
    default = error / problem.noise_level / (2 if options.fit == "student-t" else 1)
    scale = np.where(np.isnan(stated), default, stated * np.sqrt(problem.weight))
    scale = np.where(problem.protected, np.maximum(scale, SLAB * error * np.sqrt(problem.samples)), scale)
    if options.fit == "laplace":
        return laplace(problem, scale, options.max_iterations or 1000)
    like_arm = options.scale_interaction is not None and len(problem.x) < problem.samples / 2
    return student_t(problem, scale, options.prior_df, options.max_iterations or 1000, like_arm=like_arm)


def _unpenalised(setup: Setup, problem: Problem, folds: list[Fold]) -> Fit:
    if len(problem.x) + len(problem.fixed) >= problem.samples:
        raise EdgewiseError(
            f"--fit full has {len(problem.x):,} columns for {problem.samples:,} samples. Give fewer --candidates, "
            "lower --max-markers and --max-pairs, or choose a fit with a penalty."
        )
    if solution := solve(problem.response, problem.rows(slice(None))):
        return replace(fit_of(problem, np.arange(len(problem.x)), solution), selected=None)
    raise NotConverged("The fit", "Some genotypes may hold only cases or only controls: try --fit student-t.")
