"""Refusing to count the same data twice."""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from edgewise import Run
from edgewise.plugin import Context, EdgewiseError, Inputs, Matrix
from edgewise.plugin.networks import file_facts, origin_of

_VARIABLES_COMPARED = 200
_SAME_MEASUREMENTS = 0.95


class _Origin(NamedTuple):
    name: str
    keys: dict[str, str]
    """The fingerprints and checksums of what it rests on, with their names."""
    matrices: list[Matrix]


def check_independence(inputs: Inputs, context: Context) -> None:
    evidence, networks = ([_origin(run) for run in inputs.get(role, [])] for role in ("evidence", "network"))
    if "expression" in inputs:
        evidence = [_Origin("the data", {}, [value for value in inputs.values() if isinstance(value, Matrix)])]
    reference = [_origin(inputs["reference"])] if "reference" in inputs else []
    knowledge = networks + reference
    for pairs, consequence in (
        (combinations(evidence, 2), "their evidence cannot be added. Give one of them"),
        (product(knowledge, evidence), "they would count twice. Give knowledge that does not come from these data"),
        (product(networks, reference), "one cannot calibrate the other. Give an independent reference"),
    ):
        for one, other in pairs:
            if name := _shared(one, other, context):
                raise EdgewiseError(f"{one.name} and {other.name} come from the same data ({name}), so {consequence}.")


def _origin(run: Run) -> _Origin:
    origin = origin_of(run)
    keys, stored = {origin.fingerprint: origin.name}, []
    for ancestor in run.lineage():
        for dataset in ancestor.record.datasets:
            if dataset.kind == "matrix" or (ancestor.fingerprint == origin.fingerprint and dataset.role == "file"):
                keys |= dict.fromkeys((dataset.content, dataset.sha256), dataset.name)
            if dataset.kind == "matrix":
                stored.append(ancestor.dataset(dataset.role))
    return _Origin(file_facts(run)["name"], keys, [one for one in stored if isinstance(one, Matrix)])


def _shared(one: _Origin, other: _Origin, context: Context) -> str | None:
    """The name of the data that both rest on."""
    if shared := [name for key, name in one.keys.items() if key in other.keys]:
        return shared[-1]
    for first, second in product(one.matrices, other.matrices):
        if _same_measurements(first, second):
            return " and ".join(dict.fromkeys((first.name, second.name)))
    ids = [{sample for matrix in side.matrices for sample in matrix.samples} for side in (one, other)]
    if common := sum(not sample.isdecimal() for sample in ids[0] & ids[1]):
        context.note(
            f"{one.name} and {other.name} have {common:,} sample ids in common but other measurements. They are "
            "taken as independent, which is wrong if those are the same subjects."
        )
    return None


def _same_measurements(one: Matrix, other: Matrix) -> bool:
    """Whether one holds part of the other, perhaps rescaled. Ids alone cannot tell: two studies may both have S1."""
    samples = sorted(set(one.samples) & set(other.samples))
    variables = sorted(set(one.variables) & set(other.variables))
    variables = variables[:: len(variables) // _VARIABLES_COMPARED + 1]
    if len(samples) < 3 or not variables:
        return False
    x, y = (matrix.dense(matrix.positions(variables), samples) for matrix in (one, other))
    gaps = np.isnan(x) | np.isnan(y)
    varying = np.ptp(np.where(gaps, 0, x), axis=1) * np.ptp(np.where(gaps, 0, y), axis=1) > 0
    x, y = (np.where(gaps, np.inf, side).argsort(kind="stable").argsort()[varying] for side in (x, y))
    seen = np.maximum((~gaps).sum(axis=1)[varying], 2.0)
    spearman = 1 - 6 * np.square(x - y).sum(axis=1) / (seen * (seen**2 - 1))
    enough = np.count_nonzero(varying) * (len(samples) - 2) >= 10
    return bool(enough and np.median(spearman) > _SAME_MEASUREMENTS)
