"""Tracking a whole recording, or a range of it."""

import math
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from beadtrack import _core
from beadtrack._beads import BEAD
from beadtrack._frames import Frames, Recording, frame_range, open_source
from beadtrack._setup import TrackerOptions, make_setup
from beadtrack._support import Error, PathLike, Progress, configure, spare_inputs
from beadtrack._tables import Tables
from beadtrack._traces import Status, Traces, traces_from


class ReplayOptions(TrackerOptions, total=False):
    frames: slice | range | None
    part: tuple[int, int] | None
    run_up: int
    fps: float | None


def _prepare(
    recording: Recording, tables: Tables | PathLike | None, supplied: Mapping[str, Any]
) -> tuple[_core.FrameSource, _core.Setup, _core.ReplaySettings]:
    options = dict(supplied)
    source = open_source(recording)
    settings = configure(_core.ReplaySettings(), {name: options.pop(name, None) for name in ("fps", "run_up")})
    settings.frames = frame_range(options.pop("frames", None))
    if (part := options.pop("part", None)) is not None:
        settings.frames = _core.part_of(source, settings.frames, *part)
    return source, make_setup(tables, options), settings


def track(
    recording: Recording,
    tables: Tables | PathLike | None = None,
    *,
    progress: Progress | None = None,
    **options: Unpack[ReplayOptions],
) -> Traces:
    """Track a file, an array [frame, row, column] or a sequence of frames. Without `tables` there is no z.

    `progress(done, total)` is called now and then. The options are those of `beadtrack track`:

    beads, roi_px, table_of
        The beads, if they are not where the tables were built: a file, pairs of x and y, or what `find` returned. The
        regions' side, needed only without tables. The bead whose table is lent to those that have none.
    frames, part, run_up
        A slice of the recording. (i, n) for part i of n, from 0. How many frames before either are tracked and dropped.
    fps
        For time_s; it overrules the file's timestamps.
    follow
        False keeps the regions where they start.
    calibration, radial_weights, saturation_level, repair_pixels, align_frames
    method, qi_iterations, com_threshold, gauss_sigma_px, xcor_band_px, correct_z_bias
    backend, devices, threads
    """
    source, setup, settings = _prepare(recording, tables, options)
    return traces_from(*_core.track(source, setup, settings, progress), np.array(setup.beads, BEAD))


def track_to_file(
    recording: Recording,
    tables: Tables | PathLike | None,
    output: PathLike,
    *,
    overwrite: bool = False,
    exposure_s: float | None = None,
    nm_per_px: float | None = None,
    progress: Progress | None = None,
    **options: Unpack[ReplayOptions],
) -> dict[Status, int]:
    """Like `track`, into a .h5 or .csv file and in constant memory. Returns how many results have each status.

    The file appears only when it is complete. HDF5 records `exposure_s` and `nm_per_px`, for the analysis of forces.
    """
    if exposure_s is not None and not 0 <= exposure_s < math.inf:
        raise Error(f"exposure_s is {exposure_s}; it must be zero or more")
    path = recording.path if isinstance(recording, Frames) else recording
    spare_inputs(output, [path, tables, *options.values()])
    source, setup, settings = _prepare(recording, tables, options)
    exposure_s = math.nan if exposure_s is None else exposure_s
    counts = _core.track_to_file(source, setup, settings, output, overwrite, exposure_s, nm_per_px, progress)
    return {Status(status): count for status, count in enumerate(counts) if count}
