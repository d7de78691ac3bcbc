"""Holds `beadtrack force` against the simulated rig's true force, and against Tweezepy for values and speed.

python bench/force.py rig
python bench/force.py tweezepy      (needs `pip install tweezepy`)
"""

import argparse
import csv
import importlib
import math
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from program import Program

RATE_HZ = 400
KT_PN_NM = 1.380649e-2 * 297.15
DRAG_PN_S_PER_NM = 1e-5
EXTENSION_NM = 2000
METHODS = ("spectrum", "allan", "equipartition", "uncorrected")
# The force in pN, and how many seconds it is held. A slack tether relaxes slowly.
RIG_STEPS = ((0.1, 200), (0.2, 120), (0.5, 60), (1, 40), (2, 30), (5, 30), (10, 30), (20, 30))


def read_forces(program: Program) -> list[dict[str, str]]:
    with (program.directory / "forces.csv").open() as file:
        return [row for row in csv.DictReader(file) if row["status"] == "ok"]


def column(rows: list[dict[str, str]], name: str) -> np.ndarray:
    return np.array([float(row[name]) for row in rows])


def on_the_rig(program: Program) -> bool:
    """Images, tracking, recording and force, with every default."""
    lines = ["section surface", "move magnet 15", "wait 20", "section pull"]
    for force_pn, seconds in RIG_STEPS:
        lines += [f"move magnet {1.5 * math.log(40 / force_pn):.4f}", f"wait {seconds}"]
    (program.directory / "pull.txt").write_text("\n".join(lines))
    program.run("acquire", "--camera", "sim:paced=0", "--protocol", "pull.txt", "-o", "run.h5", "--overwrite")
    summary = program.run("force", "run.h5", "-o", "forces.csv", "--overwrite").output
    rows = read_forces(program)
    print("Errors in percent of the mean over the tethers, and of the worst bead's spectrum fit")
    print(f"{'pN':>5} {'beads':>5}", *(f"{name:>13}" for name in METHODS), f"{'worst':>7}")
    good = True
    for step, (force_pn, _) in enumerate(RIG_STEPS, 1):
        beads = [row for row in rows if int(row["step"]) == step]
        errors = [100 * (column(beads, f"{name}_pn") / force_pn - 1) for name in METHODS]
        means = [error.mean() for error in errors]
        print(
            f"{force_pn:5g} {len(beads):5}", *(f"{mean:+13.1f}" for mean in means), f"{max(errors[0], key=abs):+7.1f}"
        )
        good &= all(abs(mean) < 5 for mean in means[:3])
    print(summary.splitlines()[-1])
    return good


def blurred_traces(forces_pn: np.ndarray, frames: int) -> np.ndarray:
    """[frame, bead] in nm: the means of 32 exact steps in each frame."""
    random = np.random.default_rng(1)
    stiffness = forces_pn / EXTENSION_NM
    kept = np.exp(-stiffness / DRAG_PN_S_PER_NM / RATE_HZ / 32)
    sigma_nm = np.sqrt(KT_PN_NM / stiffness)
    x_nm = sigma_nm * random.standard_normal(len(forces_pn))
    traces = np.zeros((frames, len(forces_pn)))
    for frame in traces:
        for kick in random.standard_normal((32, len(forces_pn))) * sigma_nm * np.sqrt(1 - kept**2):
            x_nm = kept * x_nm + kick
            frame += x_nm / 32
    return traces


def beside_tweezepy(program: Program, beads: int, frames: int) -> bool:
    """Ours is the whole program, reading HDF5 or text; Tweezepy's is its two fits, and reading the text."""
    tweezepy = importlib.import_module("tweezepy")
    true_pn = np.geomspace(0.5, 8, beads)
    x_nm = blurred_traces(true_pn, frames)
    table = np.stack([x_nm, x_nm, np.full_like(x_nm, EXTENSION_NM)], axis=2).reshape(frames, -1)
    np.savetxt(program.directory / "traces.txt", table, fmt="%.2f", delimiter="\t")
    known = ["--columns", "x,y,z", "--xy-unit", "nm", "--fps", RATE_HZ, "--nm-per-px", 100]
    program.run("convert", "traces.txt", *known, "-o", "traces.h5", "--overwrite")
    requested = ["--exposure-s", 1 / RATE_HZ, "--surface-z-um", 0, "-o", "forces.csv", "--overwrite"]
    from_hdf5 = program.run("force", "traces.h5", *requested)
    from_text = program.run("force", "traces.txt", *known, *requested)
    start = time.process_time()
    np.loadtxt(program.directory / "traces.txt")
    reading_s = time.process_time() - start
    rows = read_forces(program)
    print(f"{beads} beads, {frames} frames")
    good = len(rows) == beads
    their_s = 0.0
    for name, method in (("spectrum", tweezepy.PSD), ("allan", tweezepy.AV)):
        start = time.process_time()
        fits = [method(trace, RATE_HZ) for trace in x_nm.T]
        for fit in fits:
            fit.mlefit(kT=KT_PN_NM)
        their_s += time.process_time() - start
        theirs = np.array([(fit.results["k"], fit.results["k_error"]) for fit in fits]).T * EXTENSION_NM
        own = column(rows, f"{name}_pn"), column(rows, f"{name}_error_pn")
        agree = np.mean(abs(own[0] - theirs[0]) < theirs[1])
        print(f"  {name}: {100 * agree:.0f}% are within Tweezepy's error bar of its value")
        for who, (force_pn, error_pn) in (("beadtrack", own), ("Tweezepy", theirs)):
            off = 100 * (force_pn / true_pn - 1)
            scores = np.sqrt(np.mean(((force_pn - true_pn) / error_pn) ** 2))
            print(
                f"    {who:9} bias {off.mean():+.1f}%, scatter {off.std():.1f}%, RMS error over error bar {scores:.2f}"
            )
        good &= abs(np.mean(own[0] / true_pn) - 1) < 0.05
    for source, own_s, peer_s in (("HDF5", from_hdf5.cpu_s, their_s), ("text", from_text.cpu_s, their_s + reading_s)):
        print(f"  CPU time from {source}: beadtrack {own_s:.3f} s, Tweezepy {peer_s:.2f} s, {peer_s / own_s:.1f} times")
    return bool(good)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("against", choices=["rig", "tweezepy"])
    parser.add_argument("--program", type=Path, default=Path("build/release/bin/beadtrack"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory:
        program = Program(arguments.program, Path(directory))
        if arguments.against == "rig":
            results = [on_the_rig(program)]
        else:
            results = [beside_tweezepy(program, beads, frames) for beads, frames in ((200, 4000), (20, 100_000))]
    if not all(results):
        sys.exit("the forces are wrong")


if __name__ == "__main__":
    main()
