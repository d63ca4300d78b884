"""A fitted model as plain tables: what a run stores, and all that prediction needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from edgewise import Run
from edgewise_epistasis.model.basis import Samples
from edgewise_epistasis.model.design import Design
from edgewise_epistasis.model.fits.likelihood import Response, normal_covariance
from edgewise_epistasis.model.fits.problem import KINDS, Fit, Products
from edgewise_epistasis.study.families import Family

SCORER = "epistasis-model"
WITHOUT = "_without_interactions"


@dataclass(frozen=True)
class Model:
    family: Family
    dispersion: float
    basis: pd.DataFrame
    coefficients: pd.DataFrame
    """A row for each column: `estimate` times row `left` of the basis times row `right`, with its prior `precision`."""
    draws: np.ndarray | None
    """From a sampler: draws by coefficients, with the dispersion in a last column."""

    @classmethod
    def of(cls, design: Design, fit: Fit) -> "Model":
        background, problem, used = design.background, design.problem, fit.used
        polygenic = len(design.basis) + np.arange(len(background.polygenic))
        factors = np.concatenate([design.factors[used], np.column_stack([polygenic, np.zeros_like(polygenic)])])
        needed, places = np.unique(factors, return_inverse=True)
        basis = pd.concat([design.basis, background.polygenic]).iloc[needed].reset_index(drop=True)
        left, right = places.reshape(-1, 2).T
        kinds = np.array(["covariate"] * len(problem.fixed) + [KINDS[kind] for kind in problem.kind], object)
        variable, column = basis["variable"].to_numpy(object), basis["column"].to_numpy(object)
        column = column + [f">{row.centre:.4g}" if row.role == "hinge" else "" for row in basis.itertuples()]
        coefficients = {
            "kind": [*kinds[used], *["polygenic"] * len(polygenic)],
            "source": variable[left],
            "target": np.where(right > 0, variable[right], ""),
            "component": column[left] + np.where(right > 0, ":" + column[right], ""),
            "estimate": np.concatenate([fit.coefficients[used], background.polygenic_weights]),
            "precision": np.concatenate([fit.precision[used], np.full(len(polygenic), np.inf)]),
        }
        table = pd.DataFrame(coefficients).assign(left=left, right=right)
        draws = None if fit.draws is None else fit.draws[:, np.append(used, True)]
        return cls(problem.response.family, fit.dispersion, basis, table, draws)

    @cached_property
    def estimates(self) -> np.ndarray:
        return self.coefficients["estimate"].to_numpy()

    @cached_property
    def free(self) -> int:
        """How many coefficients are uncertain. They come first; the polygenic weights are taken as known."""
        return int(np.isfinite(self.coefficients["precision"]).sum())

    def rows(self, samples: Samples) -> Products:
        return Products(samples.values(self.basis), self.coefficients[["left", "right"]].to_numpy())

    def predictor(self, samples: Samples) -> np.ndarray:
        return self.estimates @ self.rows(samples)[:]

    def offset(self, rows: np.ndarray) -> np.ndarray:
        """The polygenic score."""
        return self.estimates[self.free :] @ rows[self.free :]

    def covariance(self, trait: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of the free coefficients of a model without draws, given the training samples' trait and rows."""
        free, precision = slice(self.free), self.coefficients["precision"].to_numpy()
        response, eta = Response(trait, self.family, self.offset(rows)), self.estimates[free] @ rows[free]
        return normal_covariance(response, rows[free], eta, precision[free], self.dispersion)

    def tables(self, suffix: str = "") -> dict[str, pa.Table]:
        frames = {"basis": self.basis, "coefficients": self.coefficients}
        if self.draws is not None:
            draw, coefficient = np.nonzero(self.draws)
            values = self.draws[draw, coefficient]
            coefficient[coefficient == self.free] = -1  # the dispersion
            frames["draws"] = pd.DataFrame({"draw": draw, "coefficient": coefficient, "value": values})
        return {name + suffix: as_table(frame) for name, frame in frames.items()}

    @classmethod
    def load(cls, run: Run, suffix: str = "") -> "Model":
        facts, coefficients, draws = facts_of(run), run.table(f"coefficients{suffix}"), None
        if f"draws{suffix}" in run.record.tables:
            cells = run.table(f"draws{suffix}")
            draws = np.zeros((cells["draw"].max() + 1, np.isfinite(coefficients["precision"]).sum() + 1))
            draws[cells["draw"], cells["coefficient"]] = cells["value"]
        family = Family.of(facts["family"], facts["link"])
        return cls(family, facts[f"dispersion{suffix}"], run.table(f"basis{suffix}"), coefficients, draws)


def as_table(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()


def facts_of(run: Run) -> dict[str, Any]:
    return run.table("model").iloc[0].to_dict()
