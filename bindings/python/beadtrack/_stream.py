"""Tracking frames as they come."""

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from beadtrack import _core
from beadtrack._beads import BEAD
from beadtrack._frames import as_image
from beadtrack._setup import TrackerOptions, make_setup
from beadtrack._support import Error, PathLike
from beadtrack._tables import Tables
from beadtrack._traces import Traces, traces_from


class Tracker:
    """Frames go in one by one, and the results that `track` would give come out in order.

    The options are those of `track` for the beads, the method, the stages and the hardware. Results wait until they
    are fetched, so one thread can do both at its own pace, up to `capacity_results` of them (64 bytes each). Any thread
    may call any method.
    """

    def __init__(
        self,
        tables: Tables | PathLike | None = None,
        *,
        capacity_results: int = 2**26,
        **options: Unpack[TrackerOptions],
    ) -> None:
        if capacity_results < 1:
            raise Error(f"capacity_results is {capacity_results}; it must be at least 1")
        setup = make_setup(tables, options)
        self.beads = np.array(setup.beads, BEAD)
        self.beads.flags.writeable = False
        self._stream = _core.open_stream(setup, capacity_results)

    def submit(
        self,
        frame: ArrayLike | None,
        *,
        number: int | None = None,
        time_s: float = math.nan,
        copy: bool = True,
        timeout_s: float = math.inf,
    ) -> bool:
        """Start on a frame. Returns False, and leaves it out, if the tracker is still too busy after `timeout_s`.

        Without a `number`, it has the one after the last. The beads' regions are copied, so the array can be reused at
        once. With `copy=False` they are read in place, and must not change until the frame's results are fetched.
        None stands for a frame that the camera lost: its results are FRAME_MISSING. With no timeout, raises Error if
        `capacity_results` results stay unfetched for 2 s.
        """
        return self._stream.submit(None if frame is None else as_image(frame), number, time_s, copy, timeout_s)

    def fetch(self, timeout_s: float = 0) -> Traces:
        """The frames that are finished, perhaps none. Waits up to `timeout_s` for the first."""
        return traces_from(*self._stream.fetch(False, timeout_s), self.beads)

    def drain(self) -> Traces:
        """Wait for all frames submitted so far, and return those that have not been fetched."""
        return traces_from(*self._stream.fetch(True, math.inf), self.beads)

    def allocate(self, shape: Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
        """An uninitialised array that a GPU can read in place. This is slow, so keep it; it may outlive the tracker."""
        if min(shape, default=0) < 0 or np.dtype(dtype).kind not in "uif":
            raise Error(f"there are no frames of shape {shape} and type {np.dtype(dtype)}")
        return self._stream.allocate(math.prod(map(int, shape)) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)

    @property
    def pending(self) -> int:
        """How many frames were submitted and not yet fetched."""
        return self._stream.pending

    @property
    def description(self) -> str:
        """What does the work, such as "cpu (AVX2, 16 threads)"."""
        return self._stream.description

    def __repr__(self) -> str:
        return f"<Tracker of {len(self.beads)} beads on {self.description}>"
