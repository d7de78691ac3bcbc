#!/usr/bin/env python3
"""Does a restored focus stack make a better lookup table in dim light? Needs numpy and tifffile.

Builds tables from a dim stack, raw and restored, and tracks two movies with each: one as dim, and one so bright that
the error is mostly the table's.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from program import ROI_PX, Program

FULL_WELLS = [800, 100]  # electrons; the background is 40% of it
TREATMENTS = {
    "None": [],
    "`restore --stack`": ["restore", "--stack"],
    "`restore --stack --denoise 1`": ["restore", "--stack", "--denoise", "1"],
    "`deconvolve --gaussian 0.7,0.7,1`": ["deconvolve", "--gaussian", "0.7,0.7,1"],
}


def contrast_of(path: Path) -> np.ndarray:
    frames = tifffile.imread(path).astype(float)
    return np.asarray(frames / frames.mean() - 1)


def tracking_error(program: Program, scene: str) -> str:
    """The RMS error in x and y and in z, about each bead's mean, and the fraction of results that are `ok`."""
    program.run("track", f"{scene}/movie.tif", "--lut", "lut.h5", "-o", "traces.csv", "--overwrite")
    found = np.genfromtxt(program.directory / "traces.csv", delimiter=",", names=True, dtype=None, encoding="utf-8")
    truth = np.genfromtxt(program.directory / scene / "truth.csv", delimiter=",", names=True)
    beads = len(set(truth["bead"]))
    x, y, z = (np.nanvar((found[n] - truth[n]).reshape(-1, beads), axis=0).mean() for n in ("x_px", "y_px", "z_um"))
    return f"{np.sqrt((x + y) / 2):.4f} | {1e3 * np.sqrt(z):.1f} | {np.mean(found['status'] == 'ok'):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("beadtrack", type=Path)
    with tempfile.TemporaryDirectory() as name:
        program = Program(parser.parse_args().beadtrack, Path(name))
        simulate = ["simulate", "--beads", 9, "--frames", 400, "--roi", ROI_PX, "--bits", 16, "--overwrite"]
        program.run(*simulate, "--full-well", 10**7, "-o", "bright")
        clean = contrast_of(program.directory / "bright/stack.tif")
        print("| Full well | Treatment | Stack's error | Dim: x, y, px | z, nm | ok | Bright: x, y, px | z, nm | ok |")
        print("|---" * 9 + "|")
        for full_well in FULL_WELLS:
            program.run(*simulate, "--full-well", full_well, "--read-noise", 2, "-o", "dim")
            for treatment, command in TREATMENTS.items():
                stack = "treated.tif" if command else "dim/stack.tif"
                if command:
                    program.run(*command, "dim/stack.tif", "-o", stack, "--overwrite")
                lists = ["--z", "dim/stack_z.csv", "--beads", "dim/beads.csv"]
                program.run("lut", stack, *lists, "--roi", ROI_PX, "-o", "lut.h5", "--overwrite")
                error = np.std(contrast_of(program.directory / stack) - clean)
                scores = " | ".join(tracking_error(program, scene) for scene in ("dim", "bright"))
                print(f"| {full_well} | {treatment} | {error:.1%} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
