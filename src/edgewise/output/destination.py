"""Checking where a command is to write. No output replaces an input, by whatever path or link it is named."""

import filecmp
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any

from edgewise.contract.registry import COMPRESSION_SUFFIXES, plain_suffix, registry
from edgewise.errors import EdgewiseError
from edgewise.files import atomic, check_folder_exists, checksum
from edgewise.inputs.text.tabular import open_table
from edgewise.runs.annotations import stored
from edgewise.runs.run import Run
from edgewise.runs.store import Store

_FILES_READ = "files-read.jsonl"
_MOST_FILES = 1000  # A longer list in an argument holds data.


def check_destination(path: Path, arguments: Mapping[str, Any] | None = None) -> Any:
    """The writer for this file. Called before a long job, too, so that a slip in the name costs nothing."""
    path = path.expanduser()
    check_writable(path, (value for name, value in (arguments or {}).items() if name not in ("name", "out")))
    writer = next(registry().functions_for("export", path), None)
    if writer is None or path.is_dir():
        known = ", ".join(format.suffixes[0] for format in registry().formats if format.kind == "export")
        raise EdgewiseError(f"Cannot tell which format to write {path} in. End the file's name in one of: {known}.")
    if path.suffix.lower() in COMPRESSION_SUFFIXES:
        if plain_suffix(path) in (".xlsx", ".parquet"):
            raise EdgewiseError(f"Cannot write {path}: that format is compressed already. Leave out {path.suffix}.")
        if path.suffix not in (".gz", ".bz2", ".zst"):
            raise EdgewiseError(f"Cannot write {path}. To compress it, end its name in .gz, .bz2 or .zst.")
    return writer


def check_writable(path: Path, arguments: Iterable[Any] = ()) -> None:
    check_folder_exists(path)
    if path.is_file() and _is_among(path, arguments):
        raise EdgewiseError(f"{path} is an input of this command, and would be lost. Write to another file.")


def _files_in(arguments: Iterable[Any]) -> Iterator[tuple[Path, os.stat_result]]:
    """The files and folders that a command's arguments name."""
    for value in arguments:
        for one in value[:_MOST_FILES] if isinstance(value, list | tuple) else [value]:
            with suppress(OSError, ValueError, RuntimeError):  # Most arguments are not paths.
                if isinstance(one, str | os.PathLike) and one != "":
                    yield (path := Path(one).expanduser()), path.stat()


def _is_among(path: Path, arguments: Iterable[Any]) -> bool:
    """Whether one of the arguments names this file or its folder."""
    return any(one.samefile(path) or one.samefile(path.resolve().parent) for one, _ in _files_in(arguments))


def noting_inputs(command: Callable[..., Any]) -> Any:
    """Have the workspace remember the files that a command was given and did not write, as not all make a run."""

    def stamped(arguments: Iterable[Any]) -> set[tuple[str, int, int]]:
        return {(str(one.resolve()), its.st_ino, its.st_mtime_ns) for one, its in _files_in(arguments) if one.is_file()}

    @wraps(command)
    def noting(workspace: Any, /, *arguments: Any, **options: Any) -> Any:
        given = [*arguments, *options.values()] if workspace.path else []
        before, result = stamped(given), command(workspace, *arguments, **options)
        if read := before & stamped(given):
            with suppress(OSError), (workspace.path / _FILES_READ).open("a") as file:
                file.writelines(f"{json.dumps(one)}\n" for one in read.difference(_files_read(workspace.path)))
        return result

    return noting


def _files_read(workspace: Path) -> Iterator[tuple[str, int, int]]:
    """The path of each, and its inode and time of change, which find it after a move."""
    with suppress(FileNotFoundError):
        for line in (workspace / _FILES_READ).read_text().splitlines():
            with suppress(ValueError):  # A crash may have cut the line short.
                yield tuple(json.loads(line))


@contextmanager
def output_file(path: Path, store: Store | None, runs: Iterable[Run] = ()) -> Iterator[Path]:
    """Like `atomic`, but never in place of an input of these runs or of the workspace.

    Writing the same bytes again loses nothing, so a script that imports its own export can be repeated.
    """
    with atomic(path) as draft:
        yield draft
        if not path.is_file() or filecmp.cmp(path, draft, shallow=False):
            return
        own = [store.path.resolve() / part for part in ("runs", "inputs", "annotations.parquet")] if store else []
        if any(map(path.resolve().is_relative_to, own)):
            raise EdgewiseError(f"{path} belongs to the workspace {own[0].parent}. Write to another file.")
        if reader := _reader_of(path, store, runs):
            cure = "Write to another file, or delete this one first."
            raise EdgewiseError(f"{path} is an input of {reader}, and would be lost. {cure}")


def _reader_of(path: Path, store: Store | None, runs: Iterable[Run]) -> str | None:
    """What has read this file. A run's checksums find an input after a move, and its command after an edit."""
    content, status = checksum(path), path.stat()
    steps = [(run.name, step.record) for run in runs for step in run.lineage()]
    if store:
        for name in store.names():
            with suppress(EdgewiseError):  # It is damaged, or another process has just removed it.
                steps += [(name, step.record) for step in store.run(name).lineage()]
    for name, record in steps:
        typed = (word.rpartition("=")[2] if word.startswith("--") else word for word in record.command[2:])
        files = [word for word in typed if any(Path(word).name == one.name for one in record.datasets)]
        if any(one.sha256 == content for one in record.datasets) or _is_among(path, files):
            return f"the run {name}"
    for file, *stamp in _files_read(store.path) if store else ():
        if _is_among(path, [file]) or stamp == [status.st_ino, status.st_mtime_ns]:
            return "an earlier command"
    if store and any(record.format == 1 for _, record in steps) and _was_annotated_with(path, store):
        return "`annotate`"
    return None


def _was_annotated_with(path: Path, store: Store) -> bool:
    """The first release kept only the values that `annotate` read, so such a file is known by its headings and ids."""
    try:
        annotations, (header, *rows) = stored(store), open_table(path, "annotations", None).head
    except ValueError:  # It is no table.
        return False
    known, ids = set(header) & set(annotations.column_names[1:]), set(annotations["id"].to_pylist())
    others = set(header) - known - {""}  # These are the ids, and columns that were empty or have been removed.
    fits = 0 < len(known) >= len(others) and not {"source", "target"} <= others
    return fits and all(ids.intersection(row) for row in rows)
