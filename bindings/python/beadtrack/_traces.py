"""Results, and the files that hold them."""

import enum
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from beadtrack import _core
from beadtrack._beads import BEAD
from beadtrack._support import Error, PathLike, Progress, Records, configure, spare_inputs


def _struct(size: int, fields: list[tuple[str, str, int]]) -> np.dtype[np.void]:
    names, formats, offsets = zip(*fields, strict=True)
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


_RESULT = _struct(*_core.result_layout())
_FRAME_INFO = _struct(*_core.frame_info_layout())
_XYZ = _struct(_RESULT.itemsize, [("xyz", "(3,)f8", at) for name, _, at in _core.result_layout()[1] if name == "x_px"])


class Status(enum.IntEnum):
    """What became of one bead in one frame."""

    OK = 0
    LOST = 1
    OUT_OF_RANGE = 2
    EDGE = 3
    SATURATED = 4
    POOR_FIT = 5
    FRAME_MISSING = 6
    NO_TABLE = 7
    NOT_TRACKED = 8
    AMBIGUOUS_Z = 9


class Mark(NamedTuple):
    """A note, the start of a section, or an event, just before `frame` of a live recording."""

    frame: int
    kind: str
    text: str


@dataclass(frozen=True, eq=False, repr=False)
class Traces:
    """Every bead in every frame. All but `ok` are views of `results`. What could not be measured is NaN."""

    results: Records
    """[frame, bead], with the columns of a traces file: x_px, y_px, z_um, their sigmas, residual, status, ..."""
    beads: Records
    """[bead]: its id as bead, and where it was listed as x_px and y_px."""
    per_frame: Records | None = None
    """[frame], of live or aligned recordings: focus_um, magnet_height_mm, magnet_turns, drift_x_px, shift_x_px, ..."""
    marks: tuple[Mark, ...] = ()
    nm_per_px: tuple[float, float] | None = None
    """Along x and y, if the file says."""

    @property
    def xyz(self) -> NDArray[np.float64]:
        """[frame, bead, 3]: x and y in pixels, and z in micrometres."""
        return self.results.view(_XYZ)["xyz"]

    @property
    def x_px(self) -> NDArray[np.float64]:
        return self.results["x_px"]

    @property
    def y_px(self) -> NDArray[np.float64]:
        return self.results["y_px"]

    @property
    def z_um(self) -> NDArray[np.float64]:
        return self.results["z_um"]

    @property
    def status(self) -> NDArray[np.uint8]:
        """[frame, bead]: values of `Status`."""
        return self.results["status"]

    @property
    def ok(self) -> NDArray[np.bool_]:
        return np.equal(self.status, Status.OK)

    @property
    def frame(self) -> NDArray[np.uint64]:
        """[frame]: its number in the recording."""
        return self.results["frame"][:, 0]

    @property
    def time_s(self) -> NDArray[np.float64]:
        return self.results["time_s"][:, 0]

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return f"<Traces of {len(self.beads)} beads in {len(self)} frames>"


def traces_from(results: NDArray[np.uint8], infos: NDArray[np.uint8] | None, beads: Records, **more: Any) -> Traces:
    """Over the extension's memory."""
    per_frame = infos.view(_FRAME_INFO) if infos is not None and infos.size else None
    return Traces(results.view(_RESULT).reshape(-1, len(beads)), beads, per_frame, **more)


class TraceImportOptions(TypedDict, total=False):
    xy_unit: Literal["px", "um", "nm"]
    z_unit: Literal["um", "nm"]
    time_unit: Literal["s", "ms"]
    fps: float
    nm_per_px: tuple[float, float]
    columns: str
    layout: str
    settings: PathLike


def read_traces(
    path: PathLike,
    *,
    rows: slice | None = None,
    beads: Sequence[int] | None = None,
    **options: Unpack[TraceImportOptions],
) -> Traces:
    """Read saved traces: all of them, or a slice of the file's `rows` of frames and the `beads` with these ids.

    Other programs' files may need the options of `beadtrack convert`, such as `xy_unit` for --xy-unit.
    """
    source = _core.open_traces(path, configure(_core.TraceImport(), options))
    chosen = range(source.rows)[rows or slice(None)]
    if chosen.step != 1:
        raise Error(f"rows is {rows}; its step must be 1")
    listed = np.array(source.beads, BEAD)
    column_of = {bead: column for column, bead in enumerate(listed["bead"].tolist())}
    try:
        columns = [column_of[bead] for bead in (column_of if beads is None else beads)]
    except KeyError as missing:
        raise Error(f"{path}: there is no bead {missing.args[0]}") from None
    if not columns:
        raise Error(f"{path}: there are no beads to read")
    kinds = ("note", "section", "event")
    marks = tuple(Mark(frame, kinds[kind], text.decode(errors="replace")) for frame, kind, text in source.marks)
    results, infos = source.read(chosen.start, len(chosen), [] if beads is None else columns)
    return traces_from(results, infos, listed[columns], marks=marks, nm_per_px=source.nm_per_px)


class Merged(NamedTuple):
    frames: range
    inexact_regions: int
    """How often a bead's region was not quite the same on both sides of a boundary."""
    dropped_beads: list[int]


def merge(
    parts: Iterable[PathLike],
    output: PathLike,
    *,
    overwrite: bool = False,
    partial: bool = False,
    drop_disputed: bool = False,
    progress: Progress | None = None,
) -> Merged:
    """Join the .h5 traces of adjoining ranges of frames, in any order, into one .h5 or .csv file.

    Gaps, overlaps and parts made with other settings are refused. So are parts that do not reach the recording's ends,
    unless `partial`; and parts that disagree on where a bead is, unless `drop_disputed` makes it lost from there on.
    """
    paths = [parts] if isinstance(parts, str | os.PathLike) else list(parts)
    spare_inputs(output, paths)
    first, end, inexact_regions, dropped_beads = _core.merge(paths, output, overwrite, partial, drop_disputed, progress)
    return Merged(range(first, end), inexact_regions, dropped_beads)
