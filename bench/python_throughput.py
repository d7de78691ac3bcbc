"""Regions per second through Python, beside those of the C++ queue in `beadtrack bench`.

    PYTHONPATH=build/release/python build/venv/bin/python bench/python_throughput.py build/release/bin/beadtrack

The workload is that command's first: 64 px regions of 8 bits side by side, each bead with a table of its own. The two
are measured in turn, and the medians are compared. Each figure's results are checked against the simulated truth.
"""

import argparse
import math
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from program import ROI_PX, Program

import beadtrack

TILES = 61
FRAMES_PER_FETCH = 16


@dataclass(frozen=True)
class Scene:
    frames: NDArray[np.uint8]
    truth: NDArray[np.float64]  # [frame, bead, xyz]
    tables: beadtrack.Tables

    def check(self, traces: beadtrack.Traces) -> None:
        error = np.sqrt(np.nanmean((traces.xyz - self.truth[traces.frame % TILES]) ** 2, axis=(0, 1)))
        if not (traces.ok.mean() > 0.95 and np.all(error < 0.1)):
            sys.exit(f"wrong results: {traces.ok.mean():.1%} are ok, with RMS errors of {error}")


def make_scene(program: Program, beads: int) -> Scene:
    """Tiled from a simulation of one bead."""
    size = ["--width", ROI_PX, "--height", ROI_PX, "--z-start", 2, "--z-end", 8, "--planes", 100]
    program.run("simulate", "-o", ".", "--beads", 1, "--frames", TILES, "--jitter", 0.8, *size)
    movie, stack = (beadtrack.Frames(program.directory / name)[:] for name in ("movie.tif", "stack.tif"))
    rows = np.genfromtxt(program.directory / "truth.csv", delimiter=",", names=True)
    truth = np.column_stack([rows["x_px"], rows["y_px"], rows["z_um"]])

    columns = next(count for count in range(math.isqrt(beads - 1) + 1, beads + 1) if beads % count == 0)
    corners = ROI_PX * np.column_stack([np.arange(beads) % columns, np.arange(beads) // columns, np.zeros(beads)])

    def paste(tiles: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return tiles.reshape(-1, columns, ROI_PX, ROI_PX).swapaxes(1, 2).reshape(-1, columns * ROI_PX)

    chosen = (7 * np.arange(TILES)[:, None] + np.arange(beads)) % TILES
    planes = [paste(np.broadcast_to(plane, (beads, ROI_PX, ROI_PX))) for plane in stack]
    centres = corners[:, :2] + (ROI_PX - 1) / 2
    tables = beadtrack.build_tables(planes, program.directory / "stack_z.csv", centres, roi_px=ROI_PX)
    return Scene(np.stack([paste(movie[tiles]) for tiles in chosen]), truth[chosen] + corners, tables)


def stream_rate(scene: Scene, tracker: beadtrack.Tracker, frames: NDArray[Any], seconds: float, copy: bool) -> float:
    """One thread submits and fetches. The time runs from an empty tracker to an empty one."""
    start, submitted = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        tracker.fetch()
        for number in range(submitted, submitted + FRAMES_PER_FETCH):
            tracker.submit(frames[number % TILES], number=number, copy=copy)
        submitted += FRAMES_PER_FETCH
    traces = tracker.drain()
    elapsed_s = time.perf_counter() - start
    scene.check(traces)
    return submitted * len(scene.tables) / elapsed_s


def queue_rate(program: Program, part: str, supplied: argparse.Namespace) -> float:
    options = ["--beads", supplied.beads, "--seconds", supplied.seconds, "--threads", supplied.threads]
    report = program.run("bench", "--parts", part, *options).output
    rows = re.findall(rf"^\d+ x {ROI_PX} px uint8 +(?:CPU, \d+ threads?|GPU, pinned) +([\d.]+) ([kM])", report, re.M)
    return float(rows[-1][0]) * (1e3 if rows[-1][1] == "k" else 1e6)


def compare(program: Program, scene: Scene, backend: Literal["cpu", "cuda"], supplied: argparse.Namespace) -> None:
    def make_tracker(follow: bool) -> beadtrack.Tracker:
        return beadtrack.Tracker(scene.tables, backend=backend, threads=supplied.threads, follow=follow)

    try:
        fixed, following = make_tracker(False), make_tracker(True)
    except beadtrack.Error as error:
        print(f"{backend} is left out: {error}")
        return
    frames = fixed.allocate(scene.frames.shape, np.uint8)
    frames[:] = scene.frames

    def warm_rate(tracker: beadtrack.Tracker, copy: bool) -> float:
        pixels = scene.frames if copy else frames
        stream_rate(scene, tracker, pixels, supplied.seconds / 3, copy)
        return stream_rate(scene, tracker, pixels, supplied.seconds, copy)

    trials: dict[str, Callable[[], float]] = {
        "beadtrack bench": lambda: queue_rate(program, "cpu" if backend == "cpu" else "gpu", supplied),
        "Tracker, follow=False, copy=False": lambda: warm_rate(fixed, False),
        "Tracker, follow=False": lambda: warm_rate(fixed, True),
        "Tracker, copy=False": lambda: warm_rate(following, False),
        "Tracker": lambda: warm_rate(following, True),
    }
    rates = zip(*([trial() for trial in trials.values()] for _ in range(supplied.repeats)), strict=True)
    medians = [statistics.median(measured) for measured in rates]
    print(fixed.description)
    for name, rate in zip(trials, medians, strict=True):
        print(f"  {name:<36}{rate:>12,.0f} regions/s{rate / medians[0]:>7.0%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("--backends", nargs="+", choices=["cpu", "cuda"], default=["cpu", "cuda"])
    parser.add_argument("--beads", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=1, help="for each figure")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=0)
    supplied = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        program = Program(supplied.program, Path(directory))
        scene = make_scene(program, supplied.beads)
        for backend in supplied.backends:
            compare(program, scene, backend, supplied)


if __name__ == "__main__":
    main()
