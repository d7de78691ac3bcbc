"""Frames from files, arrays and sequences."""

import operator
import os
import threading
from typing import Any, Protocol, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from beadtrack import _core
from beadtrack._support import Error, PathLike

_PIXEL_TYPES = frozenset(map(np.dtype, (np.uint8, np.uint16, np.float32)))


class FrameSequence(Protocol):
    """A list of images, an h5py or Zarr dataset, or the like. It is read a frame at a time."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


Recording: TypeAlias = PathLike | NDArray[Any] | FrameSequence


class Frames:
    """A file, directory or pattern of frames, which are read when they are indexed.

    `raw` is "WxH:u8|u16|f32[:FRAME_HEADER_BYTES]". `channel` and `position` choose among several in a file. A pickle
    holds only these arguments, so it can be sent to the workers of a cluster.
    """

    def __init__(self, path: PathLike, raw: str = "", channel: int | None = None, position: int | None = None) -> None:
        self.path = path
        self._arguments = (path, raw, channel, position)
        self._lock = threading.Lock()
        self._source = _core.open_frames(*self._arguments)
        self.shape = (self._source.frame_count, self._source.height, self._source.width)
        self.dtype = np.dtype(self._source.dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: SupportsIndex | slice) -> NDArray[Any]:
        if not isinstance(index, slice):
            number = range(len(self))[index]
            frame: NDArray[Any] = self[number : number + 1][0]
            return frame
        numbers = range(len(self))[index]
        frames = np.empty((len(numbers), *self.shape[1:]), self.dtype)
        with self._lock:
            for number, frame in zip(numbers, frames, strict=True):
                self._source.read_into(number, frame)
        return frames

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __repr__(self) -> str:
        return f"<Frames {self.path}: {self.shape[0]} of {self.shape[2]} x {self.shape[1]} {self.dtype}>"


def _lies_well(array: NDArray[Any]) -> bool:
    """Whether the library can read these images where they lie."""
    size = array.itemsize
    if array.dtype not in _PIXEL_TYPES:
        return False
    return array.flags.c_contiguous or (
        array.strides[-1] == size
        and array.strides[-2] >= array.shape[-1] * size
        and all(stride % size == 0 for stride in array.strides)
    )


def as_pixels(images: ArrayLike) -> NDArray[Any]:
    """An image or a stack as it is, if possible. Other types than uint8 and uint16 become float32, as in files."""
    array = np.asarray(images)
    if array.dtype.kind not in "buif":
        raise Error(f"pixels must be real numbers, not {array.dtype}")
    if array.ndim not in (2, 3):
        raise Error(f"an image is [row, column], and a stack [frame, row, column], but the shape is {array.shape}")
    if _lies_well(array):
        return array
    native = array.dtype.newbyteorder("=")
    return np.ascontiguousarray(array, native if native in _PIXEL_TYPES else np.float32)


def as_image(image: ArrayLike) -> NDArray[Any]:
    array = as_pixels(image)
    if array.ndim != 2:
        raise Error(f"an image is [row, column], but the shape is {array.shape}")
    return array


def open_source(frames: Recording) -> _core.FrameSource:
    """A source for one job alone."""
    if isinstance(frames, str | os.PathLike):
        return _core.open_frames(frames, "", None, None)
    if isinstance(frames, Frames):
        return _core.open_frames(*frames._arguments)
    if len(frames) == 0:
        raise Error("there are no frames")
    first = np.asarray(frames[0])
    if first.ndim < 2:
        return _core.array_frames(as_image(np.asarray(frames)))
    if first.shape[-1] in (3, 4):
        raise Error(f"frames must be grey, but the last axis has {first.shape[-1]} values; choose a colour channel")
    first = as_image(first)
    if isinstance(frames, np.ndarray) and _lies_well(frames):
        return _core.array_frames(frames)
    return _core.callback_frames(lambda index: as_image(frames[index]), len(frames), first)


def frame_range(frames: slice | range | None) -> _core.FrameRange:
    if frames is None:
        return _core.FrameRange(0, None)
    first = operator.index(frames.start or 0)
    end = None if frames.stop is None else operator.index(frames.stop)
    if frames.step not in (None, 1) or min(first, end or 0) < 0:
        raise Error(f"frames is {frames}; it must count up from 0 in steps of 1")
    return _core.FrameRange(first, end)
