"""The one place where Numba's options are set."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, overload

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}


@cache
def _imports_digest(module: str) -> str:
    """Of the constants that a module holds, and of the source of every kernel that it imports, and so on down."""
    digest, waiting, seen = hashlib.sha256(Path(__file__).read_bytes()), [module], {module}
    while waiting:
        for name, value in list(getattr(sys.modules.get(waiting.pop()), "__dict__", {}).items()):
            if isinstance(value, int | float | complex) and not name.startswith("__"):
                digest.update(f"{name}={value!r}".encode())
            home = _home_of_kernels(value)
            if home and home not in seen and (file := getattr(sys.modules.get(home), "__file__", None)):
                seen.add(home)
                waiting.append(home)
                digest.update(Path(file).read_bytes())
    return digest.hexdigest()


def _home_of_kernels(value: Any) -> str | None:
    if isinstance(value, ModuleType):
        return value.__name__ if vars(value).get("kernel") is kernel else None
    return value.__module__ if type(value).__name__ in ("CPUDispatcher", "_Intrinsic") else None


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(*, fast: bool = False, inline: bool = False) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, *, fast: bool = False, inline: bool = False) -> Any:
    """Compile a function on first use, without the GIL, and cache the machine code.

    Kernels run on one thread: the engine supplies the parallelism. Division by zero gives infinity or NaN, as in
    NumPy. `fast` allows floating-point sums to be reordered; `inline` pastes a small helper into its callers.
    """

    def compile_later(plain: Any) -> Any:
        compiled = numba.njit(  # noqa: TID251
            plain,
            nogil=True,
            error_model="numpy",
            fastmath=_REORDERING if fast else False,
            forceinline=inline,
        )
        # Beside the source, else in the user's cache folder. With neither writable, or no source file, go uncached.
        with suppress(RuntimeError):
            compiled.enable_caching()
            # Numba stamps its cache with the kernel's own file, and would run stale code after a callee changed.
            index = compiled._cache._cache_file
            index._source_stamp = index._source_stamp, _imports_digest(plain.__module__)
        return compiled

    return compile_later(function) if function else compile_later
