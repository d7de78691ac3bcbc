"""The options that every way of tracking takes."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from beadtrack import _core
from beadtrack._beads import Beads, bead_rows
from beadtrack._calibration import Calibration
from beadtrack._support import Error, PathLike, configure
from beadtrack._tables import Tables, read_tables


class TrackerOptions(TypedDict, total=False):
    beads: Beads | None
    roi_px: int | None
    table_of: int | None
    follow: bool
    repair_pixels: bool
    align_frames: bool
    calibration: Calibration | None
    radial_weights: PathLike | ArrayLike | None
    method: Literal["fit", "qi", "qi-align", "xcor", "gauss", "com"]
    saturation_level: float
    qi_iterations: int
    com_threshold: float
    gauss_sigma_px: float
    xcor_band_px: int
    correct_z_bias: bool
    backend: Literal["auto", "cpu", "reference", "cuda"]
    devices: Sequence[int]
    threads: int


def make_setup(tables: Tables | PathLike | None, supplied: Mapping[str, Any]) -> _core.Setup:
    options = dict(supplied)
    beads, lender, roi_px = options.pop("beads", None), options.pop("table_of", None), options.get("roi_px")
    if (calibration := options.get("calibration")) is not None:
        if not isinstance(calibration, Calibration):
            raise TypeError("calibration must be a beadtrack.Calibration")
        options.update(calibration=calibration._native, calibration_text=calibration._text)
    if isinstance(weights := options.get("radial_weights"), str | os.PathLike):
        options["radial_weights"] = _core.read_radial_weights(weights)
    elif weights is not None:
        options["radial_weights"] = np.asarray(weights, float).ravel().tolist()
    for name in ("repair_pixels", "align_frames"):
        options[name] = bool(options.get(name))
    setup = configure(_core.Setup(), options)

    if isinstance(tables, str | os.PathLike):
        tables = read_tables(tables)
    if tables is None:
        if beads is None or roi_px is None:
            raise Error("tables are required for x, y and z, or beads and roi_px for x and y alone")
        if lender is not None:
            raise Error("table_of needs tables")
    elif not isinstance(tables, Tables):
        raise TypeError("tables must be a file, or what build_tables or read_tables returned")
    elif roi_px not in (None, tables.roi_px):
        raise Error(f"the tables are for regions of {tables.roi_px} px, but roi_px is {roi_px}")
    rows, has_ids = (None, False) if beads is None else bead_rows(beads)
    setup.choose_beads(None if tables is None else tables._native, rows, has_ids, lender)
    if setup.repair_pixels or setup.align_frames:
        from beadtrack import _stages  # only now, because it links FFTW

        setup.stages = _stages.make_frame_stages(setup.repair_pixels, setup.align_frames, setup.roi_px, setup.threads)
    return setup
