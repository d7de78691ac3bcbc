"""Restoration and deconvolution of volumes [z, y, x]. They work in double precision if the input has it."""

import warnings
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from beadtrack import _stages
from beadtrack._support import Error, Notice, configure
from beadtrack.stages._compute import Array, Compute, as_array, dense, empty_like, native, precision_of

Fraction: TypeAlias = Callable[[float], object]


class RestoreOptions(TypedDict, total=False):
    denoise_iterations: int
    deconvolve_iterations: int
    start_sigma: float
    regularisation: float
    fixed_sigmas: Sequence[tuple[float, float]]
    band_step: float
    band_overlap: float
    band_weight: Literal["mean", "minimum"]
    band_power: float
    difference_iterations: int
    difference_width: float
    signed_signal: bool


class Restored(NamedTuple):
    """The maps of a stage that was off are None."""

    half1: Array
    half2: Array
    mean: Array
    signal: Array | None
    deconvolved: Array | None
    convolved: Array | None
    filter_bank: Array | None
    sigmas: list[tuple[float, float]]
    """Each half's, for each iteration of the deconvolution."""


def _allowed(mask: Array) -> Array:
    if (mask != mask).any():
        raise Error("the mask holds NaN")
    return dense(mask != 0, np.uint8)


def restore(
    half1: ArrayLike,
    half2: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    compute: Compute | None = None,
    progress: Fraction | None = None,
    **options: Unpack[RestoreOptions],
) -> Restored:
    """Restore two half maps: volumes with the same signal and independent noise.

    `denoise_iterations`, `deconvolve_iterations`, `band_step` and `difference_iterations` each switch a stage on. The
    mask is not zero where there may be signal. `progress` is told the fraction that is done.
    """
    settings = configure(_stages.RestoreSettings(), options)
    supplied = as_array(half1), as_array(half2)
    first, second = (dense(half, precision_of(*supplied)) for half in supplied)
    allowed = None if mask is None else _allowed(as_array(mask))
    new1, new2, mean = (empty_like(first) for _ in range(3))
    signal, deconvolved, convolved = (empty_like(first) if settings.deconvolve_iterations else None for _ in range(3))
    maps = (new1, new2, mean, signal, deconvolved, convolved, empty_like(first) if settings.band_step else None)
    sigmas, gain = _stages.restore(native(compute), first, second, allowed, settings, maps, progress)
    if gain > 1000:
        warnings.warn(f"the deconvolution amplified some frequencies {gain:.3g} times, noise too", Notice, stacklevel=2)
    return Restored(*maps, [(one, two) for one, two in sigmas])


def restore_stack(
    stack: ArrayLike,
    *,
    compute: Compute | None = None,
    progress: Fraction | None = None,
    **options: Unpack[RestoreOptions],
) -> NDArray[np.float32]:
    """Restore a focus stack, whose even and odd frames are the halves. It keeps its frames and its grey levels."""
    settings = configure(_stages.default_stack_settings(), options)
    return _stages.restore_stack(native(compute), dense(np.asarray(stack), np.float32), settings, progress)


class DeconvolveOptions(TypedDict, total=False):
    regularisation: float | None
    regulariser: Literal["identity", "gradient", "laplacian"]
    boundary: Literal["open", "periodic"]
    tolerance: float
    max_iterations: int


class Deconvolved(NamedTuple):
    volume: Array
    convergence: str
    """converged, iteration_limit, stalled or not_positive."""
    iterations: int
    residual: float
    """Of the normal equations, relative to their right-hand side."""
    residuals: list[float]
    """At the start, and after each iteration."""
    regularisation: float


def deconvolve(
    volume: ArrayLike,
    psf: ArrayLike,
    *,
    compute: Compute | None = None,
    progress: Fraction | None = None,
    **options: Unpack[DeconvolveOptions],
) -> Deconvolved:
    """Find the x that minimises |psf * x - volume|^2 + regularisation |L x|^2, by conjugate gradients.

    The PSF has its centre at shape // 2, and is scaled to a sum of 1. Without a `regularisation`, it is chosen from the
    data. A result that has not converged comes with a `Notice`.
    """
    settings = configure(_stages.DeconvolveSettings(), options)
    blurred = as_array(volume)
    blurred = dense(blurred, precision_of(blurred))
    result = empty_like(blurred)
    report = _stages.deconvolve(native(compute), blurred, dense(psf, blurred.dtype), settings, result, progress)
    outcome = Deconvolved(result, *report)
    if outcome.convergence != "converged":
        text = f"the deconvolution did not converge ({outcome.convergence}): its residual is {outcome.residual:.2g}"
        warnings.warn(text, Notice, stacklevel=2)
    return outcome


def gaussian_psf(sigma_px: Sequence[float], largest: Sequence[int]) -> NDArray[np.float32]:
    """A Gaussian with these sigmas along (z, y, x), out to four sigma or as much as fits in the shape `largest`."""
    if len(sigma_px) != 3 or len(largest) != 3:
        raise Error("sigma_px and largest each need three values, for z, y and x")
    return _stages.gaussian_psf(sigma_px, largest)
