"""Contaminated pixels, in pictures [row, column] or [row, column, 3]."""

from typing import NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from beadtrack import _stages
from beadtrack._support import configure
from beadtrack.stages._compute import Array, Compute, dense_pixels, empty_like, native


class RepairOptions(TypedDict, total=False):
    radius_px: int
    threshold: float | None


class Repaired(NamedTuple):
    picture: Array
    flagged: Array
    """[row, column]: True where a pixel was contaminated."""
    repaired: int
    """How many of those had a clean pixel in their window."""
    threshold: float


def find_contaminated_pixels(
    picture: ArrayLike, *, compute: Compute | None = None, **options: Unpack[RepairOptions]
) -> Array:
    """True for each pixel that has no two others within `radius_px` at a squared colour distance below `threshold`.

    By default the threshold comes from the picture's noise, and pixels that fit their surroundings are spared.
    """
    pixels = dense_pixels(picture)
    flags = empty_like(pixels, np.uint8, pixels.shape[:2])
    _stages.find_contaminated_pixels(native(compute), pixels, flags, configure(_stages.RepairSettings(), options))
    return flags.view(np.bool_)


def repair_pixels(picture: ArrayLike, *, compute: Compute | None = None, **options: Unpack[RepairOptions]) -> Repaired:
    """A copy in which each contaminated pixel is the mean of the clean ones in its window."""
    pixels = dense_pixels(picture, copy=True)
    flags = empty_like(pixels, np.uint8, pixels.shape[:2])
    report = _stages.repair_pixels(native(compute), pixels, flags, configure(_stages.RepairSettings(), options))
    return Repaired(pixels, flags.view(np.bool_), *report)


def mean_squared_error(
    first: ArrayLike, second: ArrayLike, *, border_px: int = 0, compute: Compute | None = None
) -> float:
    """Over all channels, without a border."""
    return _stages.mean_squared_error(native(compute), dense_pixels(first), dense_pixels(second), border_px)
