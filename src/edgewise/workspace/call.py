"""One call of a scorer: its arguments sorted and parsed, and the fingerprint that identifies its result."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from edgewise.contract.code import home_of, shipped_digest
from edgewise.contract.context import Context
from edgewise.contract.inputs import Inputs
from edgewise.contract.parameters import CALL_OPTIONS, Parameters, Selection
from edgewise.contract.reading import Reading
from edgewise.contract.registry import registry
from edgewise.contract.scorer import Scorer
from edgewise.data.dataset import Dataset
from edgewise.data.matrix import Matrix
from edgewise.errors import EdgewiseError, flag, unknown
from edgewise.files import checksum
from edgewise.inputs.declared import NetworkInput, PrerequisiteInput, read_for_the_record
from edgewise.inputs.genotypes.declared import GenotypesInput
from edgewise.runs.record import DatasetRecord, ParentRecord
from edgewise.runs.run import Run
from edgewise.runtime.threads import Threads
from edgewise.version import __version__

if TYPE_CHECKING:
    from edgewise.workspace.base import BaseWorkspace


def reading_options(scorer: Scorer[Any]) -> list[str]:
    own = {one.name for one in scorer.inputs} | set(scorer.parameters.model_fields)
    return [
        name for name in Reading.model_fields if name not in own and any(name in one.reading for one in scorer.inputs)
    ]


@dataclass(frozen=True)
class Call:
    scorer: Scorer[Any]
    parameters: Parameters
    selection: Selection
    inputs: Inputs
    datasets: list[DatasetRecord]
    parents: list[tuple[str, Run]]
    command: list[str]
    unused: Sequence[str] = ()
    """The options for reading files that had no file to apply to."""

    @classmethod
    def parse(
        cls,
        workspace: BaseWorkspace,
        scorer: Scorer[Any],
        arguments: Mapping[str, Any],
        selection: Selection,
        threads: Threads,
        dry_run: bool = False,
        dask: Any = None,
    ) -> Call:
        declared = {one.name: one for one in scorer.inputs}
        groups = [list(declared), list(scorer.parameters.model_fields), reading_options(scorer)]
        for name in arguments:
            if not any(name in group for group in groups):
                raise unknown(
                    f"option of {scorer.name} named",
                    name,
                    [*(key for group in groups for key in group), *CALL_OPTIONS],
                )
        given, options, how = (
            {key: arguments[key] for key in group if arguments.get(key) is not None} for group in groups
        )
        for one in scorer.inputs:
            if one.required and one.name not in given:
                raise EdgewiseError(f"{scorer.name} needs {flag(one.name)}: {one.help}")
        parameters, reading = scorer.parameters.checked(**options), Reading.checked(**how)

        inputs, parents = Inputs(), list[tuple[str, Run]]()
        imported = []
        for role, value in given.items():
            if isinstance(network := declared[role], NetworkInput):
                values = value if network.many and isinstance(value, list | tuple) else [value]
                imported += [role for one in values if not workspace.is_run(one)]
                importer = type(workspace)(None) if dry_run else workspace  # a dry run stores nothing
                values = [workspace.run(one) if dry_run and workspace.is_run(one) else one for one in values]
                runs = [importer.network(one, reading.only(network.reading), renamed=network.renamed) for one in values]
                inputs[role] = runs if network.many else runs[0]
                parents += [(role, run) for run in runs]
            elif isinstance(declared[role], PrerequisiteInput) and workspace.is_run(value):
                inputs[role] = workspace.run(value) if dry_run else workspace.network(value)
                parents.append((role, inputs[role]))
        files = {role: value for role, value in given.items() if role not in inputs}
        nodes = (node for _, run in parents for node in run.nodes)
        with ThreadPoolExecutor(1) as aside:  # parsing leaves a processor idle much of the time
            checksums = {role: aside.submit(_checksum, files.get(role)) for role in declared}
            parsed, recorded = read_for_the_record(scorer.inputs, files, reading, parameters, nodes)
        how |= {name: recorded[name] for name in how.keys() & recorded}
        parameters = parameters.model_copy(update={name: recorded[name] for name in options.keys() & recorded})
        for role in parsed:
            if isinstance(genotypes := declared[role], GenotypesInput):
                parsed[role] = genotypes.narrowed(parsed[role], Inputs(inputs | parsed), parameters)
        pa.default_memory_pool().release_unused()
        digests = dict(zip(parsed, threads.map(lambda dataset: dataset.digest(), parsed.values()), strict=True))
        datasets = [_describe(role, parsed[role], digests[role], checksums[role].result()) for role in parsed]
        inputs.update(parsed)
        stated = {role: value if role in files else inputs[role] for role, value in given.items()}
        # The options for reading a network belong to the command that imported it.
        read = {name for role in (*parsed, *imported) for name in declared[role].reading}
        unused = [name for name in reading.model_dump(exclude_defaults=True, exclude={"id_map"}) if name not in read]
        how = {name: value for name, value in how.items() if any(name in declared[role].reading for role in parsed)}
        stated |= parameters.model_dump(mode="json", exclude_defaults=True) | how
        call = cls(
            scorer, parameters, selection, inputs, datasets, parents, _command(scorer, stated, selection), unused
        )
        for one in scorer.inputs:
            if isinstance(one, PrerequisiteInput) and one.name not in given:
                first = call._passed_on(registry().scorer(one.made_by), stated)
                maker = type(workspace)(None) if dry_run else workspace
                inputs[one.name] = maker._make(first, Context(threads.count, workspace.progress), None, False, dask)
                parents.append((one.name, inputs[one.name]))
        return call

    def _passed_on(self, scorer: Scorer[Any], stated: dict[str, Any]) -> Call:
        """A call of another scorer on the inputs and parameters that it shares with this one."""
        roles, options = [one.name for one in scorer.inputs if one.name in self.inputs], scorer.parameters.model_fields
        known = {*roles, *options, *reading_options(scorer)}
        return Call(
            scorer,
            scorer.parameters.checked(**{name: value for name, value in self.parameters if name in options}),
            Selection(),
            Inputs({role: self.inputs[role] for role in roles}),
            [dataset for dataset in self.datasets if dataset.role in roles],
            [],
            _command(scorer, {name: value for name, value in stated.items() if name in known}, Selection()),
        )

    @cached_property
    def code(self) -> str:
        plain = registry().is_shipped(self.scorer) and not vars(self.scorer)
        return shipped_digest(home_of(self.scorer)) if plain else self.scorer.code()

    def reading_notes(self) -> list[str]:
        """What reading did this time. The same content can come from other files and options, with other notes."""
        imported = [run for _, run in self.parents if run.record.kind in ("imported", "renamed")]
        notes = [note for read in (*imported, *(self.inputs[one.role] for one in self.datasets)) for note in read.notes]
        return notes + [f"{flag(name)} had no effect: it applies to no file that was read." for name in self.unused]

    def parent_records(self) -> list[ParentRecord]:
        return [ParentRecord(role=role, fingerprint=run.fingerprint, name=run.name) for role, run in self.parents]

    def fingerprint(self) -> str:
        identity = {
            "edgewise": __version__,
            "scorer": [self.scorer.name, self.scorer.version, self.code],
            "parameters": self.parameters.model_dump(mode="json"),
            "selection": self.selection.model_dump(mode="json"),
            "datasets": [(dataset.role, dataset.content) for dataset in self.datasets],
            "parents": [(role, run.fingerprint) for role, run in self.parents],
        }
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def _checksum(value: Any) -> str:
    """Of the file that an argument names; for anything else, empty."""
    if not isinstance(value, str | os.PathLike) or not os.path.isfile(path := Path(value).expanduser()):  # noqa: PTH113
        return ""
    return checksum(path)


def _describe(role: str, dataset: Dataset, content: str, checksum: str) -> DatasetRecord:
    return DatasetRecord(
        role=role,
        kind="matrix" if isinstance(dataset, Matrix) else "table",
        name=dataset.name,
        sha256=checksum or content,
        content=content,
        rows=dataset.shape[0],
        columns=dataset.shape[1],
    )


def _command(scorer: Scorer[Any], stated: dict[str, Any], selection: Selection) -> list[str]:
    words, last = ["edgewise", "score", scorer.name], []
    if scorer.command:
        first = scorer.inputs[0].name
        value = stated.pop(first)
        words = ["edgewise", scorer.command]
        operands = [_word(first, one) for one in (value if isinstance(value, list) else [value])]
        last = ["--", *operands] if any(word.startswith("-") for word in operands) else []
        words += [] if last else operands
    for name, value in (stated | selection.model_dump(exclude_defaults=True)).items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        elif isinstance(value, list | tuple) and name in scorer.parameters.model_fields:
            words += [f"{flag(name)}={one}" for one in value]
        elif isinstance(value, list) and all(isinstance(one, Run) for one in value):
            words += [word for one in value for word in _option(name, one.name)]
        else:
            words += _option(name, _word(name, value))
    return words + last


def _option(name: str, word: str) -> list[str]:
    return [f"{flag(name)}={word}"] if word.startswith("-") else [flag(name), word]


def _word(role: str, value: Any) -> str:
    """An argument as it is typed. An object from Python has no spelling, so its role stands in for it."""
    if isinstance(value, Run):
        return value.name
    if isinstance(value, list | tuple) and all(isinstance(one, str | os.PathLike) for one in value):
        return ",".join(map(str, value))
    return str(value) if isinstance(value, str | int | float | os.PathLike) else f"<{role}>"
