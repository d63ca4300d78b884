"""`removable`: whether an interaction goes away on another scale of the trait, or under another link."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, special

from edgewise import Workspace
from edgewise.plugin import EdgewiseError, require
from edgewise_epistasis.commands.training import Training
from edgewise_epistasis.model.setup import Setup
from edgewise_epistasis.model.stored import Model
from edgewise_epistasis.scan.regression import Regression
from edgewise_epistasis.study import codings
from edgewise_epistasis.study.families import Family

POWERS = np.arange(-40, 41) / 20
_LEVEL = 0.05
_LINKS = {
    "binomial": {"logit": "Logit", "probit": "Probit", "cloglog": "CLogLog"},
    "poisson": {"log": "Log", "square root": "Sqrt", "identity": "Identity"},
    "gamma": {"log": "Log", "inverse": "InversePower", "identity": "Identity"},
}
_POWER_COLUMNS = ["power", "power_low", "power_high"]
_COLUMNS = ["source", "target", "scale", *_POWER_COLUMNS, "pvalue", "pvalue_as_fitted", "removable", "order_reverses"]


def removable(workspace: Workspace, run: Any, *, pair: Any | None = None, top: int = 10) -> pd.DataFrame:
    """Ask whether another scale or link removes a joint model's interactions.

    Each pair is tested again beside the covariates and its two main effects. It is removable if the test rejects at
    5% as measured and not on the other scale, which is absence of evidence. Where the order of one marker's genotypes
    clearly reverses across the other's, no rescaling can remove the interaction.

    Parameters
    ----------
    run
        A run of epistasis-model.
    pair
        Two markers, or a marker and an exposure, with a comma between them (default: the run's edges).
    top
        How many of the strongest edges to examine.

    Returns
    -------
    DataFrame
        A row for each pair and scale, with the p-values on both scales and the verdict.

    Examples
    --------
    >>> import numpy as np, pandas as pd, edgewise as ew
    >>> random = np.random.default_rng(0)
    >>> calls = pd.DataFrame(random.binomial(2, 0.5, (300, 3)), columns=["rs1", "rs2", "rs3"])
    >>> traits = pd.DataFrame({"y": (calls.rs1 - 1) * (calls.rs2 - 1) + random.normal(size=300)})
    >>> run = ew.score("epistasis-model", genotypes=calls, traits=traits)
    >>> ew.removable(run)["removable"].tolist()
    [False]

    References
    ----------
    Box GEP, Cox DR (1964). An analysis of transformations. Journal of the Royal Statistical Society B 26:211-252.
    """
    training = Training(workspace, run)
    pairs, notes = training.chosen(pair, top)
    setup, model, rows = training.setup, Model.load(training.fitted), []
    offset = model.offset(model.rows(setup.samples)[:])
    for ends in pairs:
        if len(ends) != 2:
            raise EdgewiseError("--pair takes two names with a comma between them, as in rs12,rs34.")
        tests = PairTests(setup, ends, offset)
        about = {"source": setup.ids[ends[0]], "target": setup.ids[ends[1]], "order_reverses": tests.order_reverses()}
        for row in [tests.by_power()] if model.family.name == "gaussian" else tests.by_link(model.family):
            goes = row.get("pvalue_as_measured", row["pvalue_as_fitted"]) < _LEVEL <= row["pvalue"]
            known = not np.isnan([row["pvalue"], row["pvalue_as_fitted"]]).any()
            rows.append(about | row | {"removable": goes and not about["order_reverses"] if known else None})
    columns = _COLUMNS if setup.study.scale == "none" else [*_COLUMNS, "pvalue_as_measured"]
    table = pd.DataFrame(rows, columns=columns).astype({"removable": "boolean", "order_reverses": "boolean"})
    if table["removable"].isna().any():
        notes.append("A blank p-value means that the pair has no test, or no fit under that link.")
    table.attrs["notes"] = notes
    return table if model.family.name == "gaussian" else table.drop(columns=_POWER_COLUMNS)


class PairTests:
    """On the samples that have both variables. `main` and `full` are orthonormal bases of the two models."""

    def __init__(self, setup: Setup, ends: tuple[int, ...], offset: np.ndarray) -> None:
        study, count = setup.study, len(setup.study.markers)
        coding: codings.Coding = "additive" if setup.parameters.coding == "additive" else "cockerham"
        coded = Regression(study, study.null(), coding).columns
        sides = [coded(np.array([end]))[0].T if end < count else study.exposures[end - count].columns for end in ends]
        used = np.intersect1d(setup.everyone, np.flatnonzero(~np.isnan(np.hstack(sides)).any(axis=1)))
        first, second = (side[used] - side[used].mean(axis=0) for side in sides)
        main = np.column_stack([study.covariates[used], offset[used], first, second])
        designs = main, np.hstack([main, codings.products(first, second)])
        self.main, self.full = (linalg.orth(one / np.linalg.norm(one, axis=0).clip(1e-9), 1e-9) for one in designs)
        self.df = self.full.shape[1] - self.main.shape[1], len(used) - self.full.shape[1]
        self.trait, self.as_fitted = study.measured[used], study.trait[used]
        self.classes = [_classes(first), _classes(second)]

    def profile(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row of values: the log-likelihoods of the two models, and the interaction's p."""
        main, full = (((scaled - scaled @ span @ span.T) ** 2).sum(axis=-1) for span in (self.main, self.full))
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.maximum(main - full, 0) / self.df[0] / (full / self.df[1])
        return -len(self.trait) / 2 * np.log(main), -len(self.trait) / 2 * np.log(full), special.fdtrc(*self.df, ratio)

    def by_power(self) -> dict[str, Any]:
        likelihood, _, p = self.profile(rescaled(self.trait))
        best, plausible = likelihood.argmax(), POWERS[likelihood >= likelihood.max() - special.chdtri(1, _LEVEL) / 2]
        return {
            "scale": "Box-Cox" if self.trait.min() > 0 else "Yeo-Johnson",
            **dict(zip(_POWER_COLUMNS, (POWERS[best], plausible[0], plausible[-1]), strict=True)),
            "pvalue": p[best],
            "pvalue_as_measured": self.profile(self.trait)[2],
            "pvalue_as_fitted": self.profile(self.as_fitted)[2],
        }

    def by_link(self, family: Family) -> list[dict[str, Any]]:
        p = {link: self._p_under(family, name) for link, name in _LINKS[family.name].items()}
        as_fitted = p.pop(family.link)
        return [{"scale": link, "pvalue": pvalue, "pvalue_as_fitted": as_fitted} for link, pvalue in p.items()]

    def _p_under(self, family: Family, link: str) -> float:
        glm = require("statsmodels.genmod.generalized_linear_model", "models")
        with warnings.catch_warnings(action="ignore"):  # statsmodels warns of every link that can leave the range
            distribution = getattr(glm.families, family.name.title())(getattr(glm.families.links, link)())
            try:
                models = (glm.GLM(self.trait, span, distribution) for span in (self.main, self.full))
                main, full = (model.fit(tol=1e-10, maxiter=200) for model in models)
            except ValueError:
                return np.nan
        if not self.df[0] or not all(fit.converged and fit.mu.min() >= 0 for fit in (main, full)):
            return np.nan
        gain = max(main.deviance - full.deviance, 0)
        if family.has_dispersion:
            return float(special.fdtrc(*self.df, gain / self.df[0] / full.scale))
        return float(special.chdtrc(self.df[0], gain))

    def order_reverses(self) -> bool:
        """Whether two classes of one variable differ clearly in both directions across the classes of the other.

        The trait's ranks are compared, since no rescaling changes them.
        """
        ranks = pd.Series(self.trait).rank()
        cells = ranks.groupby(self.classes)
        means, errors = cells.mean().unstack().to_numpy(), ranks.var(ddof=0) / cells.size().unstack().to_numpy()
        for mean, error in ((means, errors), (means.T, errors.T)):
            clear = (mean[:, None] - mean[None]) / np.sqrt(error[:, None] + error[None]) > special.ndtri(1 - _LEVEL / 2)
            if (clear.any(axis=2) & clear.any(axis=2).T).any():
                return True
        return False


def _classes(columns: np.ndarray) -> np.ndarray:
    """Distinct rows where they are few, and otherwise thirds of the first column."""
    distinct, classes = np.unique(columns.round(6), axis=0, return_inverse=True)
    if len(distinct) <= max(3, columns.shape[1] + 1):
        return classes.ravel()
    return np.searchsorted(np.quantile(columns[:, 0], [1 / 3, 2 / 3]), columns[:, 0])


def rescaled(trait: np.ndarray) -> np.ndarray:
    """A row for each of `POWERS`, divided by its Jacobian so that sums of squares can be compared."""
    if trait.min() > 0:
        return special.boxcox(trait / np.exp(np.log(trait).mean()), POWERS[:, None])
    from scipy.stats import yeojohnson

    trait = (trait - trait.mean()) / trait.std()
    log_jacobian = (np.sign(trait) * np.log1p(np.abs(trait))).mean()
    return np.array([yeojohnson(trait, power) / np.exp((power - 1) * log_jacobian) for power in POWERS])
