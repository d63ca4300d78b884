"""What a kernel's machine code depends on. Numba looks only at the kernel's own file, and would run stale code."""

import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from edgewise.runtime.installed import is_installed

_OPTIONS = "edgewise.kernels.options"
_COMPILER_FILES = ("options.py", "machine_code.py")


@cache
def dependency_digest(module: str) -> str:
    """Of the constants that a module holds, and of the source of every kernel that it imports, and so on down."""
    digest = hashlib.sha256(b"".join(Path(__file__).with_name(name).read_bytes() for name in _COMPILER_FILES))
    modules = [module]
    for name in modules:  # The list grows as callees are found.
        for key, value in _members(sys.modules.get(name)):
            digest.update(key.encode() + frozen if (frozen := _frozen(value)) else b"")
            home = _home_of_kernels(value)
            if home and home not in modules and (file := getattr(sys.modules.get(home), "__file__", None)):
                modules.append(home)
                digest.update(Path(file).read_bytes())
    return digest.hexdigest()


def _members(module: ModuleType | None, within: str = "") -> Iterator[tuple[str, Any]]:
    """A module's globals, and what a kernel can reach as attributes of the user's modules among them."""
    for name, value in list(getattr(module, "__dict__", {}).items()):
        if not name.startswith("__"):
            yield name, value
            if _is_edited(value) and value.__name__.startswith(within) and value.__name__ != "edgewise":
                yield from _members(value, f"{value.__name__}.")


def _frozen(value: Any) -> bytes:
    """What Numba would compile into a kernel that read this global; empty if it is no constant."""
    if isinstance(value, tuple):
        return b"(" + b",".join(map(_frozen, value)) + b")"
    if isinstance(value, np.ndarray) and value.dtype != object:
        return repr((value.dtype, value.shape)).encode() + value.tobytes()
    return repr(value).encode() if isinstance(value, int | float | complex | str | bytes | np.generic) else b""


def _is_edited(value: Any) -> bool:
    return isinstance(value, ModuleType) and not is_installed(value.__name__, vars(value).get("__file__"))


def _home_of_kernels(value: Any) -> str | None:
    if isinstance(value, ModuleType):
        return value.__name__ if getattr(vars(value).get("kernel"), "__module__", "") == _OPTIONS else None
    return value.__module__ if type(value).__name__ in ("_Kernel", "CPUDispatcher", "_Intrinsic") else None
