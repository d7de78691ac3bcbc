"""What restore.py and deconvolve.py share: the stages, called on NumPy or CuPy arrays, and timing."""

import argparse
import ctypes
import importlib
import math
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Array = Any  # of NumPy or CuPy


class BenchArray(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_int * 3), ("is_double", ctypes.c_int))


def described(array: Array | None) -> BenchArray:
    if array is None:
        return BenchArray()
    assert array.flags.c_contiguous
    address = array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr
    return BenchArray(address, array.shape, array.dtype.char in "dD")


class Bench:
    """beadtrack on one backend, and the peer's array and FFT modules for the same hardware."""

    def __init__(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("module", type=Path, help="beadtrack_stages_bench.so, beside the beadtrack program")
        parser.add_argument("--cpu", action="store_true", help="compare on the CPU, with NumPy and SciPy")
        parser.add_argument("--sizes", type=int, nargs="+", default=[256], help="sides of the cubes")
        parser.add_argument("--precisions", nargs="+", default=["float32", "float64"])
        parser.add_argument("--repeats", type=int, default=3)
        parser.add_argument("--memory", type=int, help="instead, report the GPU memory for a cube of this side")
        self.options = parser.parse_args()
        self.on_gpu = not self.options.cpu
        self.xp = importlib.import_module("cupy" if self.on_gpu else "numpy")
        self.fft = importlib.import_module("cupyx.scipy.fft" if self.on_gpu else "scipy.fft")
        self._library = ctypes.CDLL(str(self.options.module.resolve()))
        self._compute = ctypes.c_void_p()
        self.reopen()

    def reopen(self) -> None:
        """Give back the memory and the plans that beadtrack keeps between jobs."""
        self._library.bench_close(self._compute)
        self._checked("bench_open", self.on_gpu, ctypes.byref(self._compute))

    def call(self, name: str, arrays: Sequence[Array | None], *arguments: object) -> None:
        self._checked(name, self._compute, (BenchArray * len(arrays))(*map(described, arrays)), *arguments)

    def _checked(self, name: str, *arguments: object) -> None:
        function = getattr(self._library, name)
        function.restype = ctypes.c_char_p
        if error := function(*arguments):
            raise RuntimeError(error.decode())

    def timed(self, job: Callable[[], Any]) -> tuple[float, Any]:
        """The median time in ms, after one run that makes plans and kernels, and the result."""
        times_ms = []
        for _ in range(1 + self.options.repeats):
            result = None
            start = time.perf_counter()
            if self.on_gpu:
                result = job()
                self.xp.cuda.runtime.deviceSynchronize()
            else:
                with self.fft.set_workers(-1):
                    result = job()
            times_ms.append(1e3 * (time.perf_counter() - start))
        return statistics.median(times_ms[1:]), result

    def gpu_gigabytes(self, job: Callable[[], Any]) -> float:
        """What the driver has handed out after the job, which is the peak, since beadtrack keeps it."""
        self.reopen()
        self.xp.get_default_memory_pool().free_all_blocks()
        before = self.xp.cuda.runtime.memGetInfo()[0]
        job()
        return float(1e-9 * (before - self.xp.cuda.runtime.memGetInfo()[0]))

    def error(self, found: Array, expected: Array) -> float:
        """Relative, in the L2 norm."""
        found, expected = self.xp.asarray(found), self.xp.asarray(expected)
        return math.sqrt((abs(found - expected) ** 2).sum(dtype=float) / (abs(expected) ** 2).sum(dtype=float))

    def along_axes(self, shape: Sequence[int], function: Callable[[Array], Array]) -> Array:
        """The sum over the axes of a function of the frequency, on the half spectrum, in float64."""
        z, y, x = (function(self.xp.minimum(self.xp.arange(n), n - self.xp.arange(n)) / n) for n in shape)
        return (x[: shape[2] // 2 + 1] + y[:, None]) + z[:, None, None]

    def blobs(self, side: int, width: float) -> Array:
        """Gaussian spots of this sigma at random positions, with a peak of 1."""
        shape = (side,) * 3
        seeds = self.xp.zeros(shape)
        positions = np.random.default_rng(1).integers(0, side**3, max(side**3 // 2000, 4))
        seeds.ravel()[self.xp.asarray(positions)] = 1
        transfer = self.xp.exp(-2 * (np.pi * width) ** 2 * self.along_axes(shape, self.xp.square))
        spots = self.fft.irfftn(self.fft.rfftn(seeds) * transfer, shape)
        return spots / spots.max()

    def noise(self, shape: Sequence[int], seed: int) -> Array:
        return self.xp.asarray(np.random.default_rng(seed).standard_normal(shape, dtype=np.float32))
