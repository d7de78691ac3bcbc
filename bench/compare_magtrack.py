#!/usr/bin/env python3
"""Time MagTrack beside the whole `beadtrack track` command on one core, and check both against the truth.

Needs `pip install magtrack`. Both track the same simulated 64 px 8-bit regions in x, y and z, with default methods.
beadtrack's time includes starting, reading and writing CSV. MagTrack is handed regions that are already in memory,
and gets its fastest batch size. Each figure is the best of several turns, in CPU time.
"""

import argparse
import os
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import magtrack
import numpy as np
from numpy.typing import NDArray
from program import ROI_PX, Program, raw_option

Array = NDArray[Any]

AXES = ("x_px", "y_px", "z_um")
MAGTRACK_REGIONS = 4000
MAGTRACK_BATCHES = (40, 200, 1000)


def read_csv(path: Path, columns: tuple[str, ...]) -> Array:
    with path.open() as file:
        names = file.readline().strip().split(",")
        return np.loadtxt(file, delimiter=",", usecols=[names.index(name) for name in columns], ndmin=2)


def cut_regions(frames: Array, corners: Array) -> Array:
    """[region, row, column], with the beads of a frame together."""
    regions = [frames[:, top : top + ROI_PX, left : left + ROI_PX] for left, top in corners]
    return np.stack(regions, axis=1).reshape(-1, ROI_PX, ROI_PX)


def magtrack_stack(regions: Array) -> Array:
    return np.asarray(regions.transpose(1, 2, 0), dtype=np.float64)


def run_magtrack(regions: Array, table: Array, batch: int) -> tuple[Array, float]:
    """Returns x, y and z within each region, and the CPU time."""
    stacks = [magtrack_stack(regions[first : first + batch]) for first in range(0, len(regions), batch)]
    start = time.process_time()
    found = [magtrack.stack_to_xyzp(stack, table)[:3] for stack in stacks]
    seconds = time.process_time() - start
    return np.vstack([np.column_stack(part) for part in found]), seconds


def report(name: str, rate: float, found: Array, truth: Array, bound: Array) -> None:
    """Each bead's constant offset is forgiven, as only differences matter in an experiment."""
    error = found - truth
    ratio = np.sqrt(np.nanvar(error, axis=0).mean(axis=0) / (bound**2).mean(axis=(0, 1)))
    measured = np.isfinite(error).all(axis=2).mean()
    print(f"{name:16}{rate:10,.0f}{ratio[0]:8.2f}{ratio[1]:8.2f}{ratio[2]:8.2f}{measured:10.1%}")


def compare(program: Program, beads: int, frames: int, turns: int) -> None:
    directory = program.directory
    width, height = program.simulate(beads, frames, raw=True)
    raw = raw_option(width, height)
    program.build_tables("stack.raw", *raw)
    corners = np.floor(read_csv(directory / "beads.csv", AXES[:2]) - ROI_PX / 2 + 1).astype(int)

    def load(name: str) -> Array:
        return np.memmap(directory / name, np.uint8, mode="r").reshape(-1, height, width)

    # MagTrack has one table for all beads; the simulated ones are alike.
    profiles = magtrack.stack_to_xyzp(magtrack_stack(cut_regions(load("stack.raw"), corners[:1])))[3]
    table = np.vstack([read_csv(directory / "stack_z.csv", ("z_um",)).T, profiles])
    shared_frames = min(frames, max(2, MAGTRACK_REGIONS // beads))
    regions = cut_regions(load("movie.raw")[:shared_frames], corners)

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    track = ["track", "movie.raw", *raw, "--lut", "lut.h5", "--backend", "cpu", "--threads", "1"]
    our_rate = their_rate = 0.0
    for _ in range(turns):
        our_rate = max(our_rate, beads * frames / program.run(*track, "-o", "traces.csv", "--overwrite").cpu_s)
        for batch in MAGTRACK_BATCHES:
            theirs, seconds = run_magtrack(regions, table, batch)
            their_rate = max(their_rate, len(regions) / seconds)

    def by_frame(rows: Array) -> Array:
        return rows[: len(regions)].reshape(shared_frames, beads, 3)

    truth = by_frame(read_csv(directory / "truth.csv", AXES))
    bound = by_frame(read_csv(directory / "truth.csv", tuple(f"bound_{axis}" for axis in AXES)))
    print(f"{beads} beads, {frames} frames; error over the Cramer-Rao bound, in the first {shared_frames} frames")
    print(f"{'':16}{'regions/s':>10}{'x':>8}{'y':>8}{'z':>8}{'measured':>10}")
    report("beadtrack", our_rate, by_frame(read_csv(directory / "traces.csv", AXES)), truth, bound)
    report(f"MagTrack {version('magtrack')}", their_rate, by_frame(theirs), truth, bound)
    print(f"beadtrack is {our_rate / their_rate:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("beadtrack", type=Path, help="the program")
    parser.add_argument("--beads", type=int, default=25)
    parser.add_argument("--frames", type=int, default=2000)
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        compare(Program(options.beadtrack, Path(directory)), options.beads, options.frames, options.turns)


if __name__ == "__main__":
    main()
