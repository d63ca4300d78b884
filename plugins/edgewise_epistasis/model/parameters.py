"""The options of `epistasis-model`."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from edgewise_epistasis.study.codings import Coding
from edgewise_epistasis.study.parameters import ExposureParameters

_Tuned = Literal["lasso", "elastic-net", "ridge", "ridge-lasso"]
_Search = Literal["stepwise", "ridge-stepwise"]
_Scaled = Literal["student-t", "laplace", "spike-slab"]
FitName = Literal[_Tuned, _Search, _Scaled, "two-stage-lasso", "full"]

_TUNED, _SEARCHES, _SCALED = map(get_args, (_Tuned, _Search, _Scaled))
_ONLY_FOR = {
    "criterion": _SEARCHES,
    "lod_penalties": ("stepwise",),
    "max_terms": _SEARCHES,
    "expected": (*_SEARCHES, "spike-slab"),
    "penalty": (*_TUNED, "ridge-stepwise"),
    "penalty_ratio": _TUNED,
    "rule": _TUNED,
    "l1_share": ("elastic-net",),
    "size": ("two-stage-lasso",),
    "scale_main": _SCALED,
    "scale_interaction": _SCALED,
    "prior_df": ("student-t",),
    "chains": ("spike-slab",),
}


class ModelParameters(ExposureParameters):
    fit: FitName = "lasso"
    """How to fit. ridge-stepwise is Park and Hastie's, ridge-lasso Tanck's, two-stage-lasso Wu's; full has no
    penalty."""
    coding: Coding | None = None
    """How a genotype becomes columns (default: centred; for ridge-stepwise, indicators)."""
    heredity: Literal["strong", "weak", "soft", "none"] | None = None
    """An interaction needs both main effects, needs one, or is helped by them (default: none, or strong for a
    search by whole terms)."""
    max_markers: int = Field(default=100, ge=1)
    """The screen keeps this many main effects and GxE pairs, besides the markers of the pairs that it keeps."""
    max_pairs: int = Field(default=500, ge=0)
    """The screen, or --candidates, gives at most this many pairs of markers."""
    screen_markers: int = Field(default=3000, ge=2)
    """The screen tries all pairs among this many markers, those with the strongest main effects."""
    keep_linked: bool = False
    """Allow pairs of closely linked markers, whose interaction may only be the trace of an untyped variant."""
    relatedness: Literal["auto", "kinship", "ignore"] = "auto"
    """Fit a polygenic score first if the samples prove to be related (auto), always (kinship) or never (ignore)."""
    prior_odds: float = Field(default=10, gt=0)
    """How many times likelier to interact is a pair that --prior joins or that shares one of --groups."""
    criterion: Literal["mbic", "bic", "aic", "lod"] = "mbic"
    """For stepwise: modified BIC, BIC, AIC or penalised LOD."""
    lod_penalties: str | None = None
    """For --criterion lod: the main, heavy and light penalties, as in 2.69,2.62,1.19 (default: from the
    permutations of --candidates, or else Bonferroni's)."""
    max_terms: int = Field(default=40, ge=1)
    """For stepwise: the size at which the search turns back."""
    expected: float = Field(default=2.2, gt=0)
    """For modified BIC and spike-slab: how many main effects to expect, and as many GxG and GxE effects."""
    penalty: float | None = Field(default=None, gt=0)
    """The penalty on a main effect (default: by cross-validation)."""
    penalty_ratio: float | None = Field(default=None, gt=0)
    """How much harder interactions are penalised than their number asks (default: by cross-validation)."""
    rule: Literal["min", "1se"] = "min"
    """Take the penalty of least cross-validated deviance, or the largest within a standard error of it."""
    l1_share: float = Field(default=0.5, gt=0, le=1)
    """For elastic-net: the lasso's share of the penalty."""
    size: int = Field(default=10, ge=2)
    """For two-stage-lasso: the markers kept at the first stage, and the terms at the second."""
    folds: int = Field(default=5, ge=3, le=100)
    """The folds of cross-validation."""
    scale_main: float | None = Field(default=None, gt=0)
    """The prior's scale for a main effect, per unit of its column (default: from the data's size)."""
    scale_interaction: float | None = Field(default=None, gt=0)
    """The prior's scale for an interaction, likewise."""
    prior_df: float = Field(default=1, gt=0)
    """For student-t: the degrees of freedom; 1 is Cauchy's distribution."""
    chains: int = Field(default=4, ge=2, le=64)
    """For spike-slab: the number of chains."""
    max_iterations: int | None = Field(default=None, ge=1)
    """The most iterations of a fit; for spike-slab, the sweeps of each chain."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """The seed of folds and chains."""

    @field_validator("lod_penalties", mode="before")
    @classmethod
    def _three_numbers(cls, value: Any) -> Any:
        if value is None:
            return None
        try:
            numbers = [float(part) for part in (value.split(",") if isinstance(value, str) else value)]
        except (TypeError, ValueError):
            numbers = []
        if len(numbers) != 3 or not all(number > 0 for number in numbers):
            raise ValueError("give three positive numbers with commas between them: main, heavy and light")
        return ",".join(map(str, numbers))

    @model_validator(mode="after")
    def _options_suit_the_fit(self) -> Self:
        for name, fits in _ONLY_FOR.items():
            if self.fit not in fits and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"--{name.replace('_', '-')} is for --fit {' or '.join(fits)}, not {self.fit}")
        if self.lod_penalties and self.criterion != "lod":
            raise ValueError("--lod-penalties goes with --criterion lod")
        if self.criterion == "lod" and self.fit != "stepwise":
            raise ValueError("--criterion lod goes with --fit stepwise")
        if self.coding == "indicators" and self.fit in ("stepwise", "full"):
            raise ValueError(f"--coding indicators needs a penalty, and --fit {self.fit} has none")
        if self.fit == "spike-slab" and (
            self.link not in (None, "identity", "probit") or self.family in ("poisson", "gamma")
        ):
            raise ValueError("--fit spike-slab takes a Gaussian trait or a probit link. Try --fit student-t")
        if self.fit == "spike-slab" and (self.max_iterations or 100) < 100:
            raise ValueError("--max-iterations: a chain needs at least 100 sweeps")
        return self

    @property
    def chosen_coding(self) -> Coding:
        return self.coding or ("indicators" if self.fit == "ridge-stepwise" else "centred")

    @property
    def whole_terms(self) -> bool:
        return self.fit == "ridge-stepwise" or self.criterion == "lod"

    @property
    def parents_needed(self) -> int:
        return {"strong": 2, "weak": 1}.get(self.heredity or ("strong" if self.whole_terms else "none"), 0)

    @property
    def is_search(self) -> bool:
        return self.fit in _SEARCHES

    @property
    def is_tuned(self) -> bool:
        return self.fit in _TUNED

    @property
    def is_cross_validated(self) -> bool:
        return self.penalty is None and self.fit in _ONLY_FOR["penalty"]
