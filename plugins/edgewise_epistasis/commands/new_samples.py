"""New samples in a model's own terms: the same alleles counted, the same genes collapsed, the same labels."""

import json

import numpy as np
import pandas as pd

from edgewise import Run
from edgewise.plugin import EdgewiseError, Inputs, Matrix, counted, shared_samples, some
from edgewise_epistasis.model.basis import GENOTYPE_COLUMNS, Samples
from edgewise_epistasis.model.stored import Model
from edgewise_epistasis.study.crosses import Cross
from edgewise_epistasis.study.genes import beside, burden_scores
from edgewise_epistasis.study.markers import MISSING, Markers, markers_of
from edgewise_epistasis.study.parameters import Note
from edgewise_epistasis.study.traits import only, own_traits

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_ALLELES, _UNKNOWN = ["counted_allele", "other_allele"], {"", "0", "."}
_FAR = 0.3


def _matches(trained: tuple[str, str], given: tuple[str, str]) -> bool:
    return all(one == other or one in _UNKNOWN or other in _UNKNOWN for one, other in zip(trained, given, strict=True))


def _flipped(wanted: pd.DataFrame, markers: Markers, origin: str, note: Note) -> set[str]:
    """The markers whose other allele the new file counts. `wanted` has the training alleles and frequency by id."""
    typed, frequency, _ = markers.summary()
    flipped, strands, clashes, doubtful = set(), 0, [], []
    rows, alleles = pd.Index(markers.ids).get_indexer(wanted.index), markers.about[_ALLELES].to_numpy(object)
    for row, (name, one, other, before) in zip(rows, wanted.itertuples(), strict=True):
        trained, given = (one.upper(), other.upper()), (alleles[row, 0].upper(), alleles[row, 1].upper())
        opposite = (given[0].translate(_COMPLEMENT), given[1].translate(_COMPLEMENT))
        readings = [given, given[::-1], *([opposite, opposite[::-1]] if max(map(len, given)) == 1 else [])]
        reading = next((at for at, pair in enumerate(readings) if _matches(trained, pair)), None)
        if reading is None:
            clashes.append(f"{name} ({'/'.join(given)}, trained on {'/'.join(trained)})")
            continue
        strands += reading > 1
        if reading % 2:
            flipped.add(name)
        now = 1 - frequency[row] if reading % 2 else frequency[row]
        unproven = opposite == given[::-1] or set(given) <= _UNKNOWN or set(trained) <= _UNKNOWN
        chance = 4 * np.sqrt(0.25 / max(2 * typed[row], 1))
        if unproven and (now - 0.5) * (before - 0.5) < 0 and abs(now - before) > max(_FAR, chance):
            doubtful.append(name)
    if clashes:
        problem = f"the alleles differ from the training data's at {some(clashes)}"
        raise EdgewiseError(f"{origin}: {problem}. Check the build.")
    if doubtful:
        raise EdgewiseError(
            f"{origin}: at {some(doubtful)} the alleles do not show which one is counted, and the frequency is the "
            "mirror of the training data's. Count the same allele on the same strand, or pass --trust-alleles."
        )
    if flipped or strands:
        turned = f"{len(flipped):,} markers count the other allele"
        note(f"Aligned with the training data: {turned}, {strands:,} lie on the other strand.")
    return flipped


def align(
    run: Run, models: list[Model], inputs: Inputs, note: Note, *, fill_absent: bool, trust_alleles: bool
) -> tuple[list[str], Samples]:
    """The samples that every needed table has, and their ids. It turns the models to the alleles that they count."""
    genotypes, basis = inputs.matrix("genotypes"), pd.concat([model.basis for model in models], ignore_index=True)
    ids, columns = _measured(basis[basis["role"].isin(["covariate", "exposure"])], inputs, note)
    positions, facts = pd.Index(genotypes.samples).get_indexer(ids), [*_ALLELES, "frequency"]
    wanted = basis[basis["role"] == "marker"].drop_duplicates("variable").set_index("variable")[facts]
    burden = run.table("burden") if "burden" in run.record.tables else None
    if burden is not None:
        burden = burden[burden["gene"].isin(wanted.index)]
        variants = burden.drop_duplicates("marker").set_index("marker")[facts]
        wanted = pd.concat([wanted.drop(burden["gene"].unique()), variants])
    if "cross" not in genotypes.facts:  # Of a whole genome, only the model's markers are read.
        genotypes = genotypes.take(np.unique([0, *genotypes.positions(wanted.index.tolist()).clip(0)]))
    every = markers_of(genotypes)
    markers, absent = every.of_samples(positions), wanted.index.difference(every.ids)
    if len(absent) and (not fill_absent or len(absent) == len(wanted)):
        raise EdgewiseError(
            f"{genotypes.origin} lacks {len(absent):,} of the model's {counted(len(wanted), 'marker')}: {some(absent)}"
            ". Use the training data's ids, or pass --fill-absent to give everyone the training mean there."
        )
    if len(absent):
        note(f"Gave everyone the training mean at {counted(len(absent), 'absent marker')}, and no absent rare variant.")
    wanted = wanted.drop(absent)
    flipped = _flipped(wanted.assign(frequency=0.5) if trust_alleles else wanted, markers, genotypes.origin, note)
    for own in (model.basis for model in models):
        turn = (own["role"] == "marker") & own["variable"].isin(flipped)
        own.loc[turn, GENOTYPE_COLUMNS] = own.loc[turn, GENOTYPE_COLUMNS[::-1]].to_numpy()
    if burden is not None and len(burden := burden[~burden["marker"].isin(absent)].reset_index(drop=True)):
        burden["flipped"] ^= burden["marker"].isin(flipped)
        markers = beside(markers, burden_scores(markers, burden, run.record.parameters["collapse"]), lambda text: None)
    chained = "cross" in genotypes.facts and run.record.parameters["cross"] == "haley-knott"
    rows = np.flatnonzero(pd.Index(markers.ids[: len(markers.calls)]).isin(basis["variable"]))
    if not chained and (gaps := int((markers.calls[rows] == MISSING).sum())):
        note(f"Gave the training mean to {counted(gaps, 'missing call')}.")
    return ids, Samples(markers, Cross.of(every, genotypes.facts, positions) if chained else None, columns)


def _measured(basis: pd.DataFrame, inputs: Inputs, note: Note) -> tuple[list[str], dict[str, np.ndarray]]:
    sources: dict[str, Matrix] = {}
    tables = [inputs[one] for one in ("exposures", "covariates", "traits") if one in inputs]
    if any(set(cells) != {None} for cells in inputs.matrix("genotypes").facts.get("traits", {}).values()):
        tables.append(own_traits(inputs["genotypes"]))
    for name, role in basis[["variable", "role"]].drop_duplicates("variable").to_numpy():
        own = [inputs[f"{role}s"]] if f"{role}s" in inputs else []
        if (table := next((one for one in own + tables if name in one.variables), None)) is None:
            raise EdgewiseError(f"The model needs the {role} {name!r}. Give a table with that column as --{role}s.")
        sources[name] = table
    ids = shared_samples([inputs.matrix("genotypes"), *dict.fromkeys(sources.values())], note, fewest=1)
    columns = {"intercept": np.ones(len(ids))}
    for name, column, label, labels in basis[["variable", "column", "label", "labels"]].to_numpy():
        table = sources[name]
        values, where = only(table, [name]).dense(samples=ids)[0], f"{table.origin}, column {name!r}"
        if not labels and name in table.levels:
            raise EdgewiseError(f"{where} holds labels, and the model was fitted to numbers. Recode it as in training.")
        if labels:
            codes = np.unique(values[~np.isnan(values)])
            spelt = {table.levels[name][int(code)] if name in table.levels else f"{code:.15g}": code for code in codes}
            if new := sorted(set(spelt) - set(known := json.loads(labels))):
                raise EdgewiseError(f"{where}: the model knows {some(known, 20)}, but not {some(new)}. Recode them.")
            values = np.where(np.isnan(values), np.nan, values == spelt.get(label))
        columns[column] = values
    return ids, columns
