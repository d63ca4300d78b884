"""Digests of a scorer's code, so that an edited scorer never hands back a stale run.

Files alone would not do, since Python keeps running the code that it imported; nor would loaded code, since a scorer
may import more as it runs. So a digest covers both. Loaded code counts by its source, which is the same under every
Python. Its bytecode stands in only where there is no such source: in a notebook, or after the file was edited.
"""

import ast
import dis
import hashlib
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache, lru_cache, partial
from importlib import import_module
from importlib.util import find_spec
from inspect import unwrap
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from edgewise.runtime.installed import is_installed

_CONSTANT = str | bytes | int | float | complex | np.generic | np.ufunc | slice
_DEFINITION = type | FunctionType | ModuleType
_FOUNDATIONS = ("edgewise", "numpy", "scipy", "numba", "pandas", "pyarrow", "pydantic")  # Upgrading is no edit.


def code_digest(thing: Any, *settings: Any) -> str:
    """Of a function, a class or an instance: the package that defines it, and whatever its code refers to."""
    walk = _Walk(home_of(thing))
    walk.add(settings)
    if isinstance(thing, _DEFINITION):
        walk.add(thing)
    else:
        walk.add(type(thing))
        for attribute in vars(thing).items():
            walk.add(attribute)
    return walk.digest.hexdigest()


@cache
def shipped_digest(package: str) -> str:
    """Of a built-in scorer: source files alone, which are the same under every Python and in every process."""
    return hashlib.sha256((_core_sources() + _sources(package)).encode()).hexdigest()


def home_of(thing: Any) -> str:
    """The top-level package or module in which something is defined."""
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    return (module or "").partition(".")[0]


def names_in(code: CodeType) -> list[str]:
    """The globals and attributes that some code refers to."""
    nested = [name for constant in code.co_consts if isinstance(constant, CodeType) for name in names_in(constant)]
    return list(dict.fromkeys([*code.co_names, *nested]))


class _Walk:
    def __init__(self, home: str) -> None:
        self.digest = hashlib.sha256()
        self._home = home
        self._seen: dict[int, Any] = {}
        self._covered: set[str] = set()

    def _write(self, text: object) -> None:
        self.digest.update(repr(text).encode() + b"\0")

    def add(self, thing: Any) -> None:
        thing = _unwrapped(thing)
        if isinstance(thing, _CONSTANT | None):
            self._write(thing)
        elif isinstance(thing, tuple):
            self._write([len(thing)])
            for item in thing:
                self.add(item)
        elif isinstance(thing, set | frozenset):
            self._write(sorted(map(repr, thing)))
        elif isinstance(thing, CodeType):
            self.add(_source_of(thing) or (thing.co_code, thing.co_exceptiontable, thing.co_names, thing.co_consts))
        elif id(thing) in self._seen:
            self._write({"seen": self._seen[id(thing)][0]})
        else:
            self._seen[id(thing)] = len(self._seen), thing  # Holding it keeps other objects from taking its id.
            self._add_object(thing)

    def _add_object(self, thing: Any) -> None:
        if isinstance(thing, _DEFINITION):
            self._add_definition(thing)
        elif isinstance(thing, np.ndarray) and thing.dtype != object:
            self._write((thing.dtype, thing.shape))
            self.digest.update(thing.tobytes())
        elif isinstance(thing, list | dict):
            self.add(tuple(thing.items() if isinstance(thing, dict) else thing))
        elif isinstance(thing, partial):
            self.add((thing.func, thing.args, thing.keywords))
        elif isinstance(thing, MethodType):
            self.add((thing.__func__, thing.__self__))
        elif hasattr(thing, "__dict__") and (is_dataclass(thing) or not self._is_library(home_of(type(thing)))):
            self.add((type(thing), vars(thing)))
        else:
            self._write(type(thing).__qualname__)
            with suppress(Exception):  # What cannot be pickled, such as a lock or an open file, holds no value.
                self.digest.update(pickle.dumps(thing, 5))

    def _is_library(self, home: str) -> bool:
        return home != self._home and _release(home) is not None

    def _cover(self, home: str, packaged: bool) -> str | None:
        if self._is_library(home):
            return _release(home)
        return _core_sources() if home == "edgewise" else _sources(home) if packaged else None

    def _add_definition(self, thing: Any) -> None:
        home = home_of(thing)
        self._write(getattr(thing, "__qualname__", thing.__name__))
        packaged = hasattr(sys.modules.get(home), "__path__")
        if home not in self._covered:
            self._covered.add(home)
            self._write(self._cover(home, packaged))
        if self._is_library(home) or home == "edgewise":
            return
        if isinstance(thing, FunctionType):
            self.add((thing.__code__, thing.__defaults__, thing.__kwdefaults__, _enclosed(thing)))
            names = sorted(names_in(thing.__code__))
            used = [thing.__globals__[name] for name in names if name in thing.__globals__]
            used += _imported_inside(thing.__code__, home if packaged else "")
            for module in [one for one in used if isinstance(one, ModuleType) and not self._is_library(home_of(one))]:
                used += [vars(module)[name] for name in names if name in vars(module)]
        elif isinstance(thing, type):
            members = sorted(vars(thing).items())
            used = [one for name, one in members if not name.startswith("__") or _is_written(thing, name)]
            used += thing.__bases__
        else:
            used = [] if packaged else [_sources(home)]
        # A package's files cover its tables, and what else it holds in lists and objects may be a cache.
        self.add(tuple(one for one in used if not packaged or isinstance(_unwrapped(one), _CONSTANT | _DEFINITION)))


def _is_written(owner: type, name: str) -> bool:
    """Whether a special method is the author's, and not one that this Python or a dataclass made."""
    member = vars(owner)[name]
    return isinstance(member, FunctionType) and unwrap(member).__code__.co_qualname == f"{owner.__qualname__}.{name}"


def _source_of(code: CodeType) -> str | None:
    """Without comments or layout. None unless the function's file, as it is now, compiles to this very code."""
    try:
        return _functions_in(Path(code.co_filename).read_bytes()).get(code)
    except (OSError, SyntaxError, ValueError):
        return None


@lru_cache(maxsize=64)
def _functions_in(source: bytes) -> dict[CodeType, str]:
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    texts = {(min([node.lineno, *(one.lineno for one in node.decorator_list)]), node.name): node for node in functions}
    codes = [compile(source, "", "exec", dont_inherit=True)]
    for code in codes:  # The list grows as inner functions are found.
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return {code: ast.unparse(node) for code in codes if (node := texts.get((code.co_firstlineno, code.co_name)))}


def _imported_inside(code: CodeType, covered: str) -> list[ModuleType]:
    """The user's own modules that some code imports as it runs, other than those of the package `covered`."""
    modules = [
        one for inner in code.co_consts if isinstance(inner, CodeType) for one in _imported_inside(inner, covered)
    ]
    for name in (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"):
        home = name.partition(".")[0]
        with suppress(ImportError, ValueError):  # A relative import is within the package.
            spec = None if home in (covered, *_FOUNDATIONS) else find_spec(home)
            if spec and not is_installed(home, spec.origin):
                modules.append(import_module(name))
    return modules


def _unwrapped(thing: Any) -> Any:
    """The plain function inside a compiled or cached one, a pair scorer, a property or a static method."""
    if isinstance(thing, property):
        return thing.fget
    if callable(thing) or isinstance(thing, classmethod):
        return thing if isinstance(thing, _DEFINITION | MethodType) else getattr(thing, "__wrapped__", thing)
    return thing


def _enclosed(function: FunctionType) -> tuple[Any, ...]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell may not be assigned yet.
            values.append(cell.cell_contents)
    return tuple(values)


@cache
def _release(home: str) -> str | None:
    """What identifies an installed library, which nobody edits; None for a script or a package under development."""
    module = sys.modules.get(home)
    installed = home != "__main__" and is_installed(home, getattr(module, "__file__", None))
    if home in _FOUNDATIONS or (installed and home in sys.stdlib_module_names):
        return home
    return f"{home} {version}" if installed and (version := getattr(module, "__version__", None)) else None


@cache
def _core_sources() -> str:
    return _sources("edgewise")


def _sources(home: str) -> str:
    module = sys.modules.get(home)
    files = [getattr(module, "__file__", None) or ""]
    if hasattr(module, "__path__"):
        files = sorted(file for folder in vars(module)["__path__"] for file in _python_files(folder))
    digest = hashlib.sha256()
    for file in files:
        with suppress(OSError), open(file, "rb") as source:  # noqa: PTH123  Path objects would triple the time.
            digest.update(source.read() + b"\0")
    return digest.hexdigest()


def _python_files(folder: str) -> Iterator[str]:
    for entry in os.scandir(folder) if os.path.isdir(folder) else ():  # noqa: PTH112
        if entry.name.endswith(".py") and not entry.name.startswith(("test_", "conftest")):
            yield entry.path
        elif entry.is_dir(follow_symlinks=False) and entry.name != "__pycache__":
            yield from _python_files(entry.path)
