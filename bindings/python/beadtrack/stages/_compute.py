"""Where the stages run, and the arrays that they take."""

import functools
import sys
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from beadtrack import _stages
from beadtrack._support import Error, configure

Array: TypeAlias = NDArray[Any]
"""Or CuPy's, if the input was."""


class Compute:
    """The CPU's threads, or one GPU. It keeps FFT plans and GPU memory for the next job, and runs one job at a time.

    Functions that are given none share one that takes the first GPU if there is one, and otherwise every core.
    """

    def __init__(self, backend: Literal["auto", "cpu", "cuda"] = "auto", *, device: int = 0, threads: int = 0) -> None:
        options = {"backend": backend, "device": device, "threads": threads}
        self._native = _stages.Compute(configure(_stages.ComputeSettings(), options))

    @property
    def description(self) -> str:
        return self._native.description

    def __repr__(self) -> str:
        return f"<Compute on {self.description}>"


@functools.cache
def _shared() -> Compute:
    return Compute()


def native(compute: Compute | None) -> _stages.Compute:
    return (compute or _shared())._native


def library_of(array: object) -> Any:
    """The module that makes arrays like this one."""
    cupy = sys.modules.get("cupy")
    return cupy if cupy is not None and isinstance(array, cupy.ndarray) else np


def as_array(values: ArrayLike) -> Array:
    array: Array = library_of(values).asarray(values)
    if array.dtype.kind not in "buifc":
        raise Error(f"an array must hold numbers, not {array.dtype}")
    return array


def dense(values: ArrayLike, dtype: DTypeLike, *, copy: bool = False) -> Array:
    """In C order, aligned, and complete if it is on a GPU. Copied only if need be."""
    array = as_array(values)
    if array.dtype.kind == "c" and np.dtype(dtype).kind != "c":
        raise Error(f"the values must be real, not {array.dtype}")
    library = library_of(array)
    array = array.astype(dtype, order="C", copy=copy)
    if library is not np:
        library.cuda.get_current_stream().synchronize()
    elif array.ctypes.data % array.itemsize:
        array = array.copy()
    return array


def precision_of(*arrays: Array) -> np.dtype[Any]:
    """float32, unless any holds doubles or wide integers."""
    return np.dtype(np.float32 if np.can_cast(np.result_type(*(a.dtype for a in arrays)), np.complex64) else np.float64)


def empty_like(array: Array, dtype: DTypeLike | None = None, shape: tuple[int, ...] | None = None) -> Array:
    empty: Array = library_of(array).empty(shape or array.shape, array.dtype if dtype is None else dtype)
    return empty


def dense_pixels(values: ArrayLike, *, copy: bool = False) -> Array:
    """uint8 and uint16 stay, and the rest becomes float32."""
    array = as_array(values)
    dtype = array.dtype.newbyteorder("=")
    return dense(array, dtype if dtype in (np.uint8, np.uint16) else np.float32, copy=copy)
