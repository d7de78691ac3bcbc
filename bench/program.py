"""Runs the beadtrack program for the benchmark scripts, on Linux."""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROI_PX = 64


@dataclass(frozen=True)
class Run:
    output: str
    wall_s: float
    cpu_s: float
    peak_mb: float  # never below the caller's own memory, which a child starts with


@dataclass(frozen=True)
class Program:
    path: Path
    directory: Path

    def run(self, *arguments: object) -> Run:
        """Run one command in the directory; exit if it fails."""
        command = [str(self.path.resolve()), *map(str, arguments)]
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=self.directory, stdout=subprocess.PIPE, text=True) as process:
            output = process.stdout.read() if process.stdout else ""
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"failed: {' '.join(command)}")
        return Run(output, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)

    def simulate(self, beads: int, frames: int, *, raw: bool) -> tuple[int, int]:
        """Write the simulator's 8-bit files into the directory. Returns the frames' width and height."""
        options = ["--beads", beads, "--frames", frames, "--roi", ROI_PX, *(["--raw"] if raw else [])]
        summary = self.run("simulate", *options, "-o", ".", "--overwrite").output
        width, height = re.findall(r"(\d+) x (\d+)", summary)[0]
        return int(width), int(height)

    def build_tables(self, *stack: str) -> None:
        """Write lut.h5 from the simulated stack."""
        self.run("lut", *stack, "--z", "stack_z.csv", "--beads", "beads.csv", "--roi", ROI_PX, "-o", "lut.h5")


def raw_option(width: int, height: int) -> list[str]:
    return ["--raw", f"{width}x{height}:u8"]
