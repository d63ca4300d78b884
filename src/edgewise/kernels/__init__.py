"""Numba options, and the kernels that several plugins need."""

from edgewise.kernels.options import kernel

__all__ = ["kernel"]
