#!/usr/bin/env python3
"""Time `beadtrack track` from cached TIFF and raw files to HDF5 and CSV, against reading alone and tracking alone.

Reading alone is the plain copying of the file's bytes; tracking alone is the figure of `beadtrack bench`. Each replay
is also run on a recording a tenth as long, to compare peak memory. The recordings go to the temporary directory, and
take about 10 kB for each bead in each frame.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

from program import ROI_PX, Program, Run, raw_option

TURNS = 3


def reading_s(path: Path) -> float:
    buffer = bytearray(1 << 20)
    start = time.perf_counter()
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
    return time.perf_counter() - start


def measure_tracking_rate(program: Program, beads: int, backend: str, threads: int) -> float:
    part, label = ("gpu", "GPU, pinned") if backend == "cuda" else ("cpu", "CPU")
    report = program.run("bench", "--parts", part, "--beads", beads, "--threads", threads).output
    rates = re.findall(rf"x {ROI_PX} px uint8 +{label}.*?([\d.]+) ([kM]) regions/s", report)
    return max(float(number) * {"k": 1e3, "M": 1e6}[unit] for number, unit in rates)


def replay(program: Program, arguments: list[object], output: str) -> Run:
    run = program.run("track", *arguments, "--lut", "lut.h5", "-o", output)
    (program.directory / output).unlink()
    return run


def measure(program: Program, beads: int, frames: int, backend: str, threads: int) -> None:
    regions = beads * frames
    tracking = max(measure_tracking_rate(program, beads, backend, threads) for _ in range(TURNS))
    print(f"{beads} beads, {frames} frames; tracking alone: {tracking:,.0f} regions/s")
    print(
        f"{'':12}{'reading/s':>12}{'replay/s':>12}{'per CPU s':>12}{'slowdown':>10}{'MB, tenth':>11}{'MB, whole':>11}"
    )
    for source in ("tif", "raw"):
        runs: dict[tuple[str, int], Run] = {}
        for length in (frames // 10, frames):
            size = program.simulate(beads, length, raw=source == "raw")
            if not (program.directory / "lut.h5").exists():
                program.build_tables("stack.tif")
            arguments = [f"movie.{source}", *raw_option(*size), "--backend", backend, "--threads", threads]
            for sink in ("h5", "csv"):
                turns = [replay(program, arguments, f"traces.{sink}") for _ in range(TURNS)]
                runs[sink, length] = min(turns, key=lambda run: run.wall_s)
        movie = program.directory / f"movie.{source}"
        reading = regions / min(reading_s(movie) for _ in range(TURNS))
        movie.unlink()
        for sink in ("h5", "csv"):
            short, long = runs[sink, frames // 10], runs[sink, frames]
            rate = regions / long.wall_s
            print(
                f"{source + ' to ' + sink:12}{reading:12,.0f}{rate:12,.0f}{regions / long.cpu_s:12,.0f}"
                f"{min(reading, tracking) / rate:10.2f}{short.peak_mb:11.1f}{long.peak_mb:11.1f}",
                flush=True,
            )
    print("Rates are in regions. The slowdown is against the slower of reading and tracking.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("beadtrack", type=Path, help="the program")
    parser.add_argument("--beads", type=int, default=25)
    parser.add_argument("--frames", type=int, default=4000)
    parser.add_argument("--backend", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=int, default=1, help="0 uses every core")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        measure(
            Program(options.beadtrack, Path(directory)), options.beads, options.frames, options.backend, options.threads
        )


if __name__ == "__main__":
    main()
