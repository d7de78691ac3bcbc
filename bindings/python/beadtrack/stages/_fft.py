"""The transform over all axes, as numpy defines it. Arrays in C or Fortran order are read where they lie."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from beadtrack import _stages
from beadtrack.stages._compute import Array, Compute, as_array, dense, empty_like, native, precision_of


def _apply(job: Callable[..., None], values: ArrayLike, inverse: bool, compute: Compute | None) -> Array:
    array = as_array(values)
    if array.flags.f_contiguous and not array.flags.c_contiguous:
        return _apply(job, array.T, inverse, compute).T
    dtype = precision_of(array)
    if job is _stages.transform or array.dtype.kind == "c":
        dtype = np.result_type(dtype, np.complex64)
    source = dense(array, dtype)
    result = empty_like(source)
    job(native(compute), source, result, inverse)
    return result


def fftn(values: ArrayLike, *, compute: Compute | None = None) -> Array:
    """complex64 for single precision and integers of up to 16 bits, and otherwise complex128."""
    return _apply(_stages.transform, values, False, compute)


def ifftn(values: ArrayLike, *, compute: Compute | None = None) -> Array:
    """The inverse of `fftn`, which divides by the number of values."""
    return _apply(_stages.transform, values, True, compute)


def fftshift(values: ArrayLike, *, compute: Compute | None = None) -> Array:
    """Move index 0 of each axis to n // 2. Integers become floats."""
    return _apply(_stages.shift, values, False, compute)


def ifftshift(values: ArrayLike, *, compute: Compute | None = None) -> Array:
    """The inverse of `fftshift`."""
    return _apply(_stages.shift, values, True, compute)
