"""Aligning images to references."""

from typing import NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from beadtrack import _stages
from beadtrack._frames import as_image, as_pixels
from beadtrack._support import Error, Progress, Records, configure
from beadtrack.stages._compute import Array, Compute, dense_pixels, library_of, native

_POSE = [("dx_px", "f8"), ("dy_px", "f8"), ("angle_deg", "f8"), ("mirrored", "?")]
_MATCH = np.dtype([("image", "i8"), ("reference", "i4"), *_POSE, ("score", "f8"), ("status", "U12")])


class Pose(NamedTuple):
    """Carries a reference onto an image: its columns are reversed if `mirrored`, it is turned about its centre (a
    positive angle turns +x towards +y), and then it is shifted."""

    dx_px: float = 0
    dy_px: float = 0
    angle_deg: float = 0
    mirrored: bool = False


class AlignOptions(TypedDict, total=False):
    rotation: bool
    mirror: bool
    max_shift_px: float | None
    min_overlap: float
    keep_best: int
    search_binning: int


class Aligner:
    """Prepares one reference, or a stack of them, for any number of calls to `align`."""

    def __init__(
        self,
        references: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        compute: Compute | None = None,
        **options: Unpack[AlignOptions],
    ) -> None:
        settings = configure(_stages.AlignSettings(), options)
        counted = None if mask is None else as_image(_on_host(mask))
        self._native = _stages.make_aligner(native(compute), as_pixels(_on_host(references)), settings, counted)

    def align(self, images: ArrayLike, *, progress: Progress | None = None) -> Records:
        """Up to `keep_best` matches for each image, in order and the best first.

        A match has image, reference, the fields of `Pose`, score (the normalised cross-correlation) and status. Unless
        that is "ok", the reference is -1 and the rest is NaN.
        """
        stack = as_pixels(images) if library_of(images) is np else dense_pixels(images)
        return np.array(self._native.align(stack[None] if stack.ndim == 2 else stack, progress), _MATCH)


def align(
    images: ArrayLike,
    references: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    compute: Compute | None = None,
    progress: Progress | None = None,
    **options: Unpack[AlignOptions],
) -> Records:
    """Find the reference and the pose that suit each image best; see `Aligner.align`.

    The options are `rotation`, `mirror`, `max_shift_px`, `min_overlap`, `keep_best` and `search_binning`. The mask
    counts where it is not zero; without one it is the centred ellipse.
    """
    return Aligner(references, mask, compute=compute, **options).align(images, progress=progress)


def _on_host(array: ArrayLike) -> Array:
    library = library_of(array)
    return np.asarray(array if library is np else library.asnumpy(array))


def _resample(image: ArrayLike, pose: Pose | np.void, inverse: bool) -> Array:
    if isinstance(pose, np.void):
        pose = Pose(*(pose[name] for name in Pose._fields))
    dx_px, dy_px, angle_deg, mirrored = pose
    pixels = as_image(_on_host(image))
    result = np.empty(pixels.shape, pixels.dtype)
    _stages.warp(pixels, (float(dx_px), float(dy_px), float(angle_deg), bool(mirrored)), inverse, result)
    return result


def warp(reference: ArrayLike, pose: Pose | np.void) -> Array:
    """The reference, carried onto the image by a pose or a match: bilinear, with reflected borders."""
    return _resample(reference, pose, False)


def unwarp(image: ArrayLike, pose: Pose | np.void) -> Array:
    """The image, carried back onto the reference."""
    return _resample(image, pose, True)


def class_averages(images: ArrayLike, matches: Records, references: int) -> tuple[NDArray[np.float32], list[int]]:
    """For each of so many references, the mean of the aligned images that matched it, weighted by their scores and NaN
    where none reached; and how many they were."""
    if references < 1:
        raise Error(f"references is {references}; it must be at least 1")
    stack = as_pixels(_on_host(images))
    averages = np.empty((references, *stack.shape[-2:]), np.float32)
    return averages, _stages.class_averages(stack, matches.tolist(), averages)
