"""Compiling a function of two profiles, and the loop that takes it over a block."""

import re
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

import numba
import numpy as np

from edgewise.contract.cells import ContractViolation
from edgewise.contract.code import home_of, names_in
from edgewise.errors import PluginError

_PROFILE = numba.types.Array(numba.float64, 1, "C", readonly=True)
_PROFILES = numba.types.Array(numba.float64, 2, "C", readonly=True)
_BYTES_IN_CACHE = 1 << 18


def _jit(function: Callable[..., Any]) -> Any:
    # Not `kernel`: Numba's cache on disk would miss an edit to a global or to a helper. Sums may still be reordered.
    return numba.njit(function, nogil=True, error_model="numpy", fastmath={"reassoc", "nsz"})  # noqa: TID251


def compile_loop(name: str, function: FunctionType, options: tuple[Any, ...], gaps: bool) -> Callable[..., None]:
    """`loop(rows, columns, paired, options, out)`. With `gaps`, a partner that either profile lacks is left out."""
    pair = _with_helpers(function, {})
    try:
        pair.compile((_PROFILE, _PROFILE, *map(numba.typeof, options)))
    except Exception as error:  # Numba lets errors of many kinds through
        raise PluginError(
            f"Numba cannot compile the scorer {name}: {_reason(str(error))}. Use only NumPy, math and loops, or run it "
            "as plain Python, which is far slower, with @edgewise.pair_scorer(compile=False)."
        ) from None
    returned = pair.nopython_signatures[0].return_type
    if not isinstance(returned, numba.types.Float | numba.types.Integer | numba.types.Boolean):
        raise ContractViolation(f"its function returns {returned}, not one number (NaN for none)")

    def without_gaps(x: np.ndarray, y: np.ndarray, *options: Any) -> float:
        known, count = np.empty((2, len(x))), 0
        for index in range(len(x)):
            known[0, count], known[1, count] = x[index], y[index]
            count += (x[index] == x[index]) & (y[index] == y[index])
        return pair(known[0][:count], known[1][:count], *options) if count else np.nan

    score = _jit(without_gaps) if gaps else pair

    @_jit
    def loop(rows: np.ndarray, columns: np.ndarray, paired: bool, options: Any, out: np.ndarray) -> None:
        step = 1 if paired else max(_BYTES_IN_CACHE // (8 * rows.shape[1] + 8), 1)
        for start in range(0, len(rows), step):  # A few rows stay in the cache while the columns pass by.
            for column in range(out.shape[1]):
                y = columns[start if paired else column]
                for row in range(start, min(start + step, len(rows))):
                    out[row, column] = score(rows[row], y, *options)

    loop.compile((_PROFILES, _PROFILES, numba.boolean, numba.typeof(options), numba.float64[:, :]))
    loop.disable_compile()
    return loop


def _with_helpers(function: FunctionType, done: dict[FunctionType, Any]) -> Any:
    """A compiled copy that calls compiled copies of the author's other functions, and sees the globals as they are."""
    if function in done:
        return done[function]

    def compiled(value: Any) -> Any:
        plain: Any = value if isinstance(value, FunctionType) else getattr(value, "py_func", None)
        own = isinstance(plain, FunctionType) and home_of(plain) == home_of(function)
        return _with_helpers(plain, done) if own else value

    scope, cells = dict(function.__globals__), tuple(CellType() for _ in function.__closure__ or ())
    # Numba takes keyword-only options by position too.
    code = function.__code__
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    done[function] = _jit(FunctionType(code, scope, function.__name__, defaults, cells))
    scope |= {name: compiled(scope[name]) for name in names_in(code) if name in scope}
    for cell, original in zip(cells, function.__closure__ or (), strict=True):
        cell.cell_contents = compiled(original.cell_contents)
    return done[function]


def _reason(message: str) -> str:
    """The cause and the line of source, out of Numba's many lines."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[0-9;]*m", "", message).splitlines() if line.strip()]
    causes = [line for line in lines if not line.startswith("Failed in nopython")] or ["no reason given"]
    cause = causes[0].rstrip(".:")
    if call := next((line for line in causes[1:3] if line.startswith(">>> ")), None):
        cause = f"it has no implementation of {call.removeprefix('>>> ')}"
    cause = re.sub(r"of type Module\(<module '([\w.]+)'.*", r"of \1", cause)
    cause = cause.replace("readonly array(float64, 1d, C)", "profile")
    for index, line in enumerate(lines):
        if place := re.fullmatch(r'File "(.*)", line (\d+):', line):
            marked = next((at for at in range(index + 1, min(index + 5, len(lines))) if lines[at] == "^"), None)
            return f"{cause} ({place[1]}, line {place[2]}{f': {lines[marked - 1]}' if marked else ''})"
    return cause
