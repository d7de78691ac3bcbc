"""Tracks beads in x, y and z in microscope recordings.

    import beadtrack

    beads = beadtrack.find("stack.tif", roi_px=64)
    tables = beadtrack.build_tables("stack.tif", "stack_z.csv", beads, roi_px=64)
    xyz = beadtrack.track("movie.tif", tables).xyz  # [frame, bead, (x_px, y_px, z_um)]

x is the column and y the row; the first pixel's centre is (0, 0). What could not be measured is NaN. Alignment and
restoration are in `beadtrack.stages`, which must be imported by name.
"""

from beadtrack import _core
from beadtrack._beads import find
from beadtrack._calibration import Calibration
from beadtrack._frames import Frames
from beadtrack._stream import Tracker
from beadtrack._support import Error, Notice
from beadtrack._tables import Tables, build_tables, read_tables
from beadtrack._traces import Mark, Merged, Status, Traces, merge, read_traces
from beadtrack._tracking import track, track_to_file

__version__ = _core.version()

__all__ = [
    "Calibration",
    "Error",
    "Frames",
    "Mark",
    "Merged",
    "Notice",
    "Status",
    "Tables",
    "Traces",
    "Tracker",
    "build_tables",
    "find",
    "merge",
    "read_tables",
    "read_traces",
    "track",
    "track_to_file",
]
