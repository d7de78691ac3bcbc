#!/usr/bin/env python3
"""Track simulated scenes with every method, and compare the errors with the Cramer-Rao bound.

Prints a table and draws docs/precision.png's plot. Needs numpy and matplotlib.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from program import Program

METHODS = ["fit", "qi", "qi-align", "xcor", "gauss", "com"]
# Each scene's region size, and its options for `simulate`.
SCENES = {
    "1 um bead": (64, ""),
    "2.8 um bead, 12 bits": (100, "--bead-radius 1.4 --bits 12 --level 0.25 --z-start 5 --z-end 11"),
    "dim": (64, "--full-well 800 --read-noise 5"),
    "oval, uneven light": (64, "--ellipticity 0.02 --gradient-x 0.1 --hot-pixels 0.001"),
    "neighbours at 60 px": (64, "--spacing 60"),
}


def read_positions(path: Path, prefix: str = "") -> np.ndarray:
    table = np.genfromtxt(path, delimiter=",", names=True)
    return np.column_stack([table[prefix + name] for name in ("x_px", "y_px", "z_um")])


def score_scene(path: Path, roi_px: int, options: str) -> list[tuple[float, float, float]]:
    """Per method: the RMS error over the bound in x or y, whichever is worse, and in z; and the fraction measured."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        program = Program(path, directory)
        scene = ["--beads", 2, "--frames", 1000, "--frames-per-plane", 5, "--roi", roi_px, *options.split()]
        program.run("simulate", *scene, "-o", ".", "--overwrite")
        program.run("lut", "stack.tif", "--z", "stack_z.csv", "--beads", "beads.csv", "--roi", roi_px, "-o", "lut.h5")
        truth = read_positions(directory / "truth.csv")
        bound = np.sqrt(np.mean(read_positions(directory / "truth.csv", "bound_") ** 2, axis=0))
        scores = []
        for method in METHODS:
            program.run("track", "movie.tif", "--lut", "lut.h5", "--method", method, "-o", f"{method}.csv")
            error = read_positions(directory / f"{method}.csv") - truth
            x, y, z = np.sqrt(np.nanmean(error**2, axis=0)) / bound
            scores.append((max(x, y), z, float(np.isfinite(error[:, 2]).mean())))
        return scores


def draw(scores: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for column, (axes, title) in enumerate(zip(figure.subplots(1, 2, sharey=True), ["x and y", "z"], strict=True)):
        for row, scene in enumerate(SCENES):
            axes.plot(np.arange(len(METHODS)) + 0.12 * (row - 2), scores[row, :, column], "o", label=scene)
        axes.axhline(1, color="grey", linewidth=1)
        axes.set(title=title, yscale="log")
        axes.set_xticks(range(len(METHODS)), METHODS)
        axes.set_yticks([1, 2, 5, 10, 20, 50], ["1", "2", "5", "10", "20", "50"])
    figure.axes[0].set_ylabel("RMS error / Cram\u00e9r\u2013Rao bound")
    figure.axes[1].legend(frameon=False, loc="upper left")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("beadtrack", type=Path)
    parser.add_argument("--plot", type=Path, help="a PNG file to write")
    arguments = parser.parse_args()
    scores = np.array([score_scene(arguments.beadtrack, *scene) for scene in SCENES.values()])
    print("| Scene |", " | ".join(f"`{method}`" for method in METHODS), "|")
    print("|---" * (len(METHODS) + 1) + "|")
    for scene, row in zip(SCENES, scores, strict=True):
        cells = [f"{xy:.2f} / {z:.2f}" + (f" ({fraction:.0%})" if fraction < 0.995 else "") for xy, z, fraction in row]
        print(f"| {scene} |", " | ".join(cells), "|")
    if arguments.plot:
        draw(scores, arguments.plot)


if __name__ == "__main__":
    main()
