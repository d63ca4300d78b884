"""Digests of a scorer's code, so that an edited scorer never hands back a stale run."""

import hashlib
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def code_digest(thing: type | FunctionType) -> str:
    """Cover the whole package that defines `thing`; in a script or notebook, whatever its code refers to."""
    digest = hashlib.sha256()
    _add(digest, thing, set())
    return digest.hexdigest()


@cache  # Python keeps running the code that it imported, whatever happens to the files afterwards.
def _package_digest(package: str) -> bytes | None:
    module = sys.modules.get(package)
    file = getattr(module, "__file__", None)
    if file is None or not hasattr(module, "__path__"):
        return None
    if package in sys.stdlib_module_names or package in ("numpy", "scipy", "numba", "pandas", "pyarrow", "pydantic"):
        return package.encode()
    sources = sorted(Path(file).parent.rglob("*.py"))
    return hashlib.sha256(b"\0".join(source.read_bytes() for source in sources)).digest()


def _add(digest: Any, thing: Any, seen: set[int]) -> None:
    thing = getattr(thing, "py_func", thing)
    if isinstance(thing, np.ndarray):
        digest.update(repr((thing.dtype, thing.shape)).encode() + thing.tobytes())
    elif isinstance(thing, list | tuple):
        for item in thing:
            _add(digest, item, seen)
    elif isinstance(thing, dict):
        _add(digest, list(thing.items()), seen)
    elif isinstance(thing, set | frozenset):
        _add(digest, sorted(map(repr, thing)), seen)
    elif isinstance(thing, CodeType):
        _add(digest, [thing.co_code, thing.co_names, thing.co_consts], seen)
    elif isinstance(thing, type | FunctionType | ModuleType):
        if id(thing) not in seen:
            seen.add(id(thing))
            _add_definition(digest, thing, seen)
    elif isinstance(thing, staticmethod | classmethod):
        _add(digest, thing.__func__, seen)
    elif isinstance(thing, str | bytes | int | float | complex | np.generic | np.ufunc | None):
        digest.update(repr(thing).encode() + b"\0")


def _add_definition(digest: Any, thing: Any, seen: set[int]) -> None:
    module = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ or ""
    package = _package_digest(module.partition(".")[0])
    digest.update(getattr(thing, "__qualname__", module).encode() + (package or b""))
    if isinstance(thing, FunctionType):
        _add(digest, [thing.__defaults__, [cell.cell_contents for cell in thing.__closure__ or ()]], seen)
    if package is not None:
        return
    if isinstance(thing, FunctionType):
        used = [thing.__globals__[name] for name in _names(thing.__code__) if name in thing.__globals__]
        _add(digest, [thing.__code__, used], seen)
    elif isinstance(thing, type):
        members = {name: member for name, member in vars(thing).items() if not name.startswith("__")}
        _add(digest, [members, vars(thing).get("__init__"), thing.__bases__], seen)
    elif (file := getattr(thing, "__file__", None)) and not file.startswith(sysconfig.get_path("stdlib")):
        digest.update(Path(file).read_bytes())


def _names(code: CodeType) -> list[str]:
    nested = [name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)]
    return [*code.co_names, *nested]
