"""Running a function of two profiles on a whole block at once.

Many indices are arithmetic on sums such as `x.sum()` and `(x * y).sum()`. Called with proxies for all the rows and
all the columns of a block, such a function yields every score, and each sum of products is one matrix product. The
proxies raise `TypeError` for anything else, and the caller then turns to Numba.
"""

from collections.abc import Callable
from functools import partialmethod
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_MOST_BRANCHES = 12
_LARGEST_EXACT_COUNT = 1 << 24  # Larger counts are rounded in float32.
_ROWS, _COLUMNS = 1, 2
_EITHER = (np.logical_or, np.bitwise_or)
_BOTH = (np.logical_and, np.bitwise_and)
_METHODS = {np.sum: "sum", np.mean: "mean", np.std: "std", np.var: "var", np.max: "max", np.min: "min", np.dot: "dot"}


def score_batch(function: Callable[..., Any], rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`. Profiles come as float64, or as float32 if they hold nothing but 0 and 1."""
    branches = _Branches()
    x, y = _Profiles(rows, _ROWS, branches), _Profiles(columns, _COLUMNS, branches)
    while branches.start_next():
        np.copyto(out, _numbers_of(function(x, y)), where=branches.cells)


class _Branches:
    """Where pairs part ways at an `if`, the function is called again for those that go the other way."""

    def __init__(self) -> None:
        self._waiting: list[list[bool]] = [[]]
        self._decided = 0

    def start_next(self) -> bool:
        if not self._waiting:
            return False
        self._planned, self._taken = self._waiting.pop(), list[bool]()
        self.cells: Any = True
        return True

    def decide(self, condition: np.ndarray) -> bool:
        if len(self._taken) < len(self._planned):
            choice = self._planned[len(self._taken)]
        else:
            self._decided += 1
            if self._decided > _MOST_BRANCHES:
                raise TypeError("too many branches")
            choice = bool((condition & self.cells).any())
            if choice and (~condition & self.cells).any():
                self._waiting.append([*self._taken, False])
        self._taken.append(choice)
        self.cells = self.cells & (condition == choice)
        return choice


def _numbers_of(value: Any) -> Any:
    if isinstance(value, _Numbers):
        return value.values
    if not isinstance(value, int | float | np.integer | np.floating | np.bool_):
        raise TypeError("not a number")
    return value


class _Proxy(NDArrayOperatorsMixin):
    def __init__(self, values: np.ndarray, sides: int, branches: _Branches) -> None:
        self.values, self.sides, self.branches = values, sides, branches

    def __array__(self, *arguments: Any, **options: Any) -> np.ndarray:
        raise TypeError("no single array")

    def __bool__(self) -> bool:
        raise TypeError("no single truth value")

    def __array_function__(self, function: Any, types: Any, arguments: tuple[Any, ...], options: Any) -> Any:
        first, *rest = arguments
        if function is np.count_nonzero and len(arguments) == 1 and not options:
            return (first if isinstance(first, _Product) and first.of_sets else first != 0).sum()
        if function is np.linalg.norm and len(arguments) == 1 and not options:
            return np.sqrt((first * first).sum())
        return getattr(first, _METHODS[function])(*rest, **options) if function in _METHODS else NotImplemented

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if all(isinstance(one, _Numbers) for one in options.get("out", ())):
            options.pop("out", None)  # `total += 1` makes a new number
        if method != "__call__" or options or ufunc.nout != 1 or any(isinstance(one, _Product) for one in operands):
            return NotImplemented
        if ufunc is np.matmul:
            return operands[0].dot(operands[1])
        sides = np.bitwise_or.reduce([getattr(one, "sides", 0) for one in operands])
        if not any(isinstance(one, _Profiles) for one in operands):
            return _Numbers(ufunc(*map(_numbers_of, operands)), sides, self.branches)
        if sides != _ROWS | _COLUMNS:
            values = ufunc(*(one.by_profile() if isinstance(one, _Proxy) else _numbers_of(one) for one in operands))
            return _Profiles(values, sides, self.branches)
        return _Product(ufunc, *sorted(operands, key=lambda one: one.sides))

    def by_profile(self) -> np.ndarray:
        return self.values.reshape(-1, 1)

    def mean(self: Any) -> Any:
        return self.sum() / self.size


class _Numbers(_Proxy):
    """A number for each row, each column or each pair."""

    def __bool__(self) -> bool:
        return self.branches.decide(self.values.astype(bool, copy=False))


class _Profiles(_Proxy):
    """A profile for each row, or for each column."""

    def __init__(self, values: np.ndarray, sides: int, branches: _Branches) -> None:
        super().__init__(values, sides, branches)
        self.size, self.shape = values.shape[1], values.shape[1:]
        self.zero_or_one = values.dtype in (np.float32, np.bool_) and self.size <= _LARGEST_EXACT_COUNT

    def __len__(self) -> int:
        return self.size

    def by_profile(self) -> np.ndarray:
        return self.values.astype(np.float64) if self.values.dtype == np.float32 else self.values

    def _each(self, numbers: np.ndarray) -> _Numbers:
        return _Numbers(numbers[:, None] if self.sides == _ROWS else numbers[None, :], self.sides, self.branches)

    def sum(self) -> _Numbers:
        if self.values.dtype == np.float32 and self.zero_or_one:
            return self._each((self.values @ np.ones(self.size, np.float32)).astype(np.float64))
        return self._summary(np.sum)

    def _summary(self, function: Callable[..., np.ndarray]) -> _Numbers:
        return self._each(function(self.by_profile(), axis=1))

    std, var = partialmethod(_summary, np.std), partialmethod(_summary, np.var)
    max, min = partialmethod(_summary, np.max), partialmethod(_summary, np.min)

    def dot(self, other: Any) -> Any:
        if not isinstance(other, _Profiles) or self.values.dtype == bool:
            raise TypeError("no sum of products")
        return (self * other).sum()


class _Product(_Proxy):
    """`x * y`, `x & y` or `x | y` for every pair, which is never formed: all that can be asked of it is its sum."""

    def __init__(self, ufunc: np.ufunc, x: Any, y: Any) -> None:
        if not (isinstance(x, _Profiles) and isinstance(y, _Profiles)):
            raise TypeError("not two profiles")
        self.x, self.y, self.branches, self.size, self.either = x, y, x.branches, x.size, ufunc in _EITHER
        boolean = x.values.dtype == y.values.dtype == bool
        self.of_sets = x.zero_or_one and y.zero_or_one
        logical = (ufunc in (np.logical_and, np.logical_or) and self.of_sets) or (ufunc in _BOTH + _EITHER and boolean)
        if ufunc is not np.multiply and not logical:
            raise TypeError("no sum of products")
        self._kind = np.int64 if boolean or logical else np.float64

    def sum(self) -> Any:
        x, y = (one.values.astype(np.float32 if self.of_sets else np.float64, copy=False) for one in (self.x, self.y))
        shared = _Numbers(np.matmul(x, y.T).astype(self._kind, copy=False), _ROWS | _COLUMNS, self.branches)
        return self.x.sum() + self.y.sum() - shared if self.either else shared
