"""Facts about the cells, from the `obs` of the AnnData that is given as expression."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edgewise.contract.reading import Reading
from edgewise.data.ids import is_heading_for
from edgewise.inputs.declared import MatrixInput
from edgewise.inputs.matrices.reading import read_sheet
from edgewise.inputs.matrices.single_cell import is_anndata, read_obs

_BATCHES = "donor patient subject individual ind mouse animal sample origident batch library lane plate replicate"
_CONDITIONS = "condition group treatment stim stimulation disease genotype tissue time timepoint"
_FEWEST_IN_BATCH = 10
_MOST_INDICATORS = 1 << 25


@dataclass(frozen=True)
class ObsInput(MatrixInput):
    """Facts about the samples: a table, or the names of columns in the `obs` of the AnnData given as expression."""

    labels: bool = True
    batches: bool = False
    """Whether the columns that name the cells' donors or batches are added, unless one of the names is "none"."""

    def resolved(self, value: Any, given: Mapping[str, Any]) -> Any:
        names = value.split(",") if isinstance(value, str) and not os.path.exists(value) else value  # noqa: PTH110
        named = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
        if not is_anndata(expression := given.get("expression")) or not (named or value is None):
            return None if self.batches and named and list(names) == ["none"] else value
        names = [name.strip() for name in names or ()]
        chosen = [name for name in names if name != "none" or not self.batches]
        table, notes = read_obs(expression, chosen), list[str]()
        table = table.astype({name: "category" for name in chosen if is_heading_for(name, _BATCHES)})
        # To adjust for the donor would leave nothing of the genotypes.
        if self.batches and chosen == names and "genotypes" not in given:
            table, notes = _with_batches(table, read_obs(expression))
        if table.columns.empty:
            return None
        for name in table.select_dtypes("category"):  # Clusters and batches are often numbered, and still are labels.
            if any(str(label).lstrip("-")[:1].isdecimal() for label in table[name].cat.categories):
                table = table.assign(**{name: table[name].cat.rename_categories(f"{name} {{}}".format)})
        sheet = read_sheet(table, self.name, Reading(), labels=True)
        sheet.notes += notes
        return sheet


def _with_batches(table: Any, obs: Any) -> tuple[Any, list[str]]:
    """Adds the donors and batches, with notes. Where each has one condition, the conditions' differences are kept."""
    import pandas as pd

    def headed(words: str) -> list[str]:
        names = [name for name in obs if name not in table and is_heading_for(str(name), words)]
        return [name for name in names if 1 < obs[name].nunique() <= obs[name].count() / _FEWEST_IN_BATCH]

    parts, notes = [table], []
    for batch in headed(_BATCHES):
        part = pd.Series(obs[batch].factorize()[0], obs.index, "category", batch)
        kept = [name for name in headed(_CONDITIONS) if obs[name].groupby(part, observed=True).nunique().max() == 1]
        within = ""
        if kept and part.nunique() * len(part) <= _MOST_INDICATORS:
            part, within = pd.get_dummies(part, prefix=batch, dtype=float), f" within each {' and '.join(kept)}"
            part -= part.groupby([obs[name] for name in kept], observed=True, dropna=False).transform("mean")
        if not within or part.any(axis=None):
            parts.append(part)
            notes.append(
                f"Adjusted for {batch} of obs{within}, since donors and batches make unrelated genes correlate. "
                "To keep their differences, name none among the --covariates."
            )
    return pd.concat(parts, axis=1), notes


COVARIATES = ObsInput("covariates", "Numbers or labels to adjust for: a table, or columns of obs.", False, batches=True)
