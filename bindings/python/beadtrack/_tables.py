"""Lookup tables: each bead's rings as a function of z."""

import os
from functools import cached_property
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from beadtrack import _core
from beadtrack._beads import BEAD, Beads, bead_rows
from beadtrack._calibration import Calibration
from beadtrack._frames import Recording, frame_range, open_source
from beadtrack._support import Error, PathLike, Progress, Records, configure

_CHECKS = ("z_min_um", "z_max_um", "sigma_xy_px", "sigma_z_um", "held_out_error_um")
_TABLE_ROW = np.dtype([*BEAD.descr, *((name, "f8") for name in _CHECKS), ("failure", "O")])


class Tables:
    """What `build_tables` and `read_tables` return. It never changes, and can be pickled."""

    def __init__(self, native: _core.LookupTables) -> None:
        self._native = native

    @property
    def roi_px(self) -> int:
        return self._native.roi_px

    @property
    def z_scale(self) -> float:
        """The factor that was applied to the stage's z."""
        return self._native.z_scale

    @cached_property
    def beads(self) -> Records:
        """A row for each bead: bead, x_px, y_px; the usable range, z_min_um to z_max_um; the precision to expect,
        sigma_xy_px and sigma_z_um; held_out_error_um; and failure, which is empty unless the bead has no table."""
        rows = np.array(self._native.rows(), _TABLE_ROW)
        rows.flags.writeable = False
        return rows

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the HDF5 file that `beadtrack lut` writes."""
        if not os.fspath(path).lower().endswith((".h5", ".hdf5")):
            raise Error(f"{path}: lookup tables are written as HDF5, so the name must end in .h5")
        self._native.save(path, overwrite)

    def __len__(self) -> int:
        return len(self.beads)

    def __reduce__(self) -> tuple[Any, ...]:
        return _decode, (self._native.encode(),)

    def __repr__(self) -> str:
        return f"<Tables for {np.sum(self.beads['failure'] == '')} of {len(self)} beads, {self.roi_px} px>"


def _decode(data: bytes) -> Tables:
    return Tables(_core.decode_tables(data))


class BuildOptions(TypedDict, total=False):
    z_scale: float
    saturation_level: float
    nm_per_px: float
    threads: int


def build_tables(
    stack: Recording,
    z_um: PathLike | ArrayLike | None,
    beads: Beads,
    *,
    roi_px: int,
    frames: slice | range | None = None,
    calibration: Calibration | None = None,
    progress: Progress | None = None,
    **options: Unpack[BuildOptions],
) -> Tables:
    """Build a table for each bead from a focus stack.

    `z_um` is the stage's z for each frame: numbers, a file of them, or None if the stack's file records them. The
    options are `z_scale`, `saturation_level`, `nm_per_px` and `threads`, as for `beadtrack lut`. It succeeds if any
    bead gets a table; `Tables.beads` says which did.
    """
    source = open_source(stack)
    chosen = frame_range(frames)
    settings = configure(
        _core.BuildSettings(), {**options, "roi_px": roi_px, "calibration": calibration and calibration._native}
    )
    stage_z_um = _stage_z_um(z_um, source, chosen)
    return Tables(_core.build_tables(source, chosen.first, stage_z_um, bead_rows(beads)[0], settings, progress))


def _stage_z_um(z_um: PathLike | ArrayLike | None, stack: _core.FrameSource, frames: _core.FrameRange) -> list[float]:
    frames.count_in(stack)
    if z_um is None:
        if recorded := _core.recorded_z_um(stack, frames):
            return recorded
        raise Error("z_um is required, because the stack does not record the focus of its frames")
    is_path = isinstance(z_um, str | os.PathLike)
    listed = (
        _core.read_z_list(z_um) if isinstance(z_um, str | os.PathLike) else np.asarray(z_um, float).ravel().tolist()
    )
    try:
        return _core.listed_z_um(listed, stack, frames)
    except Error as error:
        raise Error(f"{z_um if is_path else 'z_um'}: {error}") from None


class TableImportOptions(TypedDict, total=False):
    settings: PathLike
    beads: PathLike
    roi: int
    z_step: float
    z_start: float
    z_scale: float
    min_radius: float
    max_radius: float
    oversample: int


def read_tables(path: PathLike, **options: Unpack[TableImportOptions]) -> Tables:
    """Read a table file, or the tables inside HDF5 traces. Other programs' tables may need the options of
    `beadtrack convert`, such as `z_step` for --z-step."""
    return Tables(_core.read_tables(path, configure(_core.TableImport(), options)))
