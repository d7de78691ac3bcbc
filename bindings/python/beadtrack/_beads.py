"""Finding beads, and the forms in which they can be given."""

import os
from typing import TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from beadtrack import _core
from beadtrack._frames import Recording, open_source
from beadtrack._support import Error, PathLike, Records, configure

Beads: TypeAlias = PathLike | ArrayLike
BeadRows: TypeAlias = list[tuple[int, float, float]]

BEAD = np.dtype([("bead", "i4"), ("x_px", "f8"), ("y_px", "f8")])
_FOUND_COLUMNS = ("x_px", "y_px", "quality", "roundness", "strength_px", "radius_px", "signal_to_noise")
_FOUND = np.dtype([*((name, "f8") for name in _FOUND_COLUMNS), ("verdict", "U24")])


class FinderOptions(TypedDict, total=False):
    example: tuple[float, float] | None
    min_strength: float
    min_roundness: float
    threads: int


def find(
    recording: Recording, *, roi_px: int, frame: int = 0, rejected: bool = False, **options: Unpack[FinderOptions]
) -> Records:
    """Find the usable beads in one frame, the best first.

    Returns a structured array with x_px, y_px, quality, roundness, strength_px, radius_px, signal_to_noise and verdict.
    With `rejected`, the objects that were left out follow, each with its reason as the verdict. The options are
    `example` (x, y), `min_strength`, `min_roundness` and `threads`, as for `beadtrack find`.
    """
    if frame < 0:
        raise Error(f"frame is {frame}; frames count from 0")
    settings = configure(_core.FinderSettings(), {**options, "roi_px": roi_px})
    found = np.array(_core.find_beads(open_source(recording), frame, settings), _FOUND)
    return found if rejected else found[found["verdict"] == "chosen"]


def bead_rows(beads: Beads) -> tuple[BeadRows, bool]:
    """From a bead list, pairs of x and y, or a table with x_px, y_px and perhaps bead. Says whether ids were given."""
    if isinstance(beads, str | os.PathLike):
        return _core.read_bead_list(beads)
    table = beads.to_records() if hasattr(beads, "to_records") else np.asarray(beads)
    names = table.dtype.names or ()
    if "x_px" in names and "y_px" in names:
        positions = np.column_stack([table["x_px"], table["y_px"]])
    elif not names and (table.size == 0 or (table.ndim <= 2 and table.shape[-1:] == (2,))):
        positions = table.reshape(-1, 2)
    else:
        raise Error("beads must be a file, pairs of x and y, or a table with the columns x_px and y_px")
    ids = np.atleast_1d(table["bead"]) if "bead" in names else np.arange(len(positions))
    if not np.all((ids >= 0) & (ids < 2**31) & (ids == np.floor(ids))):
        raise Error("bead ids must be whole numbers from 0")
    return [(int(bead), float(x), float(y)) for bead, (x, y) in zip(ids, positions, strict=True)], "bead" in names
