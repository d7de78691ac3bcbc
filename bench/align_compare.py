#!/usr/bin/env python3
"""Time alignment beside OpenCV on one core, or beside CuPy on a GPU, and check all against the truth.

Needs `pip install opencv-python-headless`, or CuPy. All search shifts up to a quarter of the side, by masked normalised
cross-correlation. The peers end with a parabola through the peak. What depends on the references alone is not timed.
"""

import argparse
import importlib
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DISTINCT_IMAGES = 64
CUPY_BATCH_PIXELS = (1 << 22, 1 << 24, 1 << 26)


@dataclass(frozen=True)
class Case:
    references: Array
    images: Array
    truth: Array  # by image: reference, dx, dy, angle, mirrored

    @property
    def side(self) -> int:
        return int(self.images.shape[1])

    @property
    def pairs(self) -> int:
        return len(self.images) * len(self.references)


def draw(blobs: Array, side: int, dx: float = 0, dy: float = 0, angle: float = 0, mirrored: float = 0) -> Array:
    """Gaussian blobs are a formula, so the pose is exact."""
    centres = (blobs[0] * (1 - 2 * mirrored) + 1j * blobs[1]) * np.exp(1j * np.radians(angle)) + complex(dx, dy)
    positions = np.arange(side)[:, None] - (side - 1) / 2
    across, down = (
        np.exp(-0.5 * np.minimum(((positions - c) / blobs[2]) ** 2, 80)) for c in (centres.real, centres.imag)
    )
    return np.asarray((down * blobs[3]) @ across.T, dtype=np.float32)


def make_case(side: int, references: int, images: int, *, turn: bool, noise: float) -> Case:
    """`noise` is in the images' standard deviations. Beyond 64, the images repeat."""
    rng = np.random.default_rng(side + references)
    count = min(side * side // 24, 8000)
    kinds = [
        np.vstack([rng.uniform(-side, side, (2, count)), rng.uniform(1.5, 4, count), rng.normal(size=count)])
        for _ in range(references)
    ]
    distinct = min(images, DISTINCT_IMAGES)
    truth = np.column_stack(
        [
            rng.integers(references, size=distinct),
            rng.uniform(-side / 6, side / 6, (distinct, 2)),
            rng.uniform(-180, 180, distinct) * turn,
            rng.integers(2, size=distinct) * turn,
        ]
    )
    drawn = np.stack([draw(kinds[int(row[0])], side, *row[1:]) for row in truth])
    drawn += noise * drawn.std() * rng.standard_normal(drawn.shape, dtype=np.float32)
    order = np.arange(images) % distinct
    return Case(np.stack([draw(kind, side) for kind in kinds]), drawn[order], truth[order])


def report(name: str, case: Case, seconds: list[float], found: Array) -> None:
    error = found - case.truth[:, : found.shape[1]]
    right = (error[:, 0] == 0) & (error[:, 4:] == 0).all(axis=1)
    shift = np.sqrt(np.mean(error[right, 1:3] ** 2))
    angle = np.sqrt(np.mean(((error[right, 3] + 180) % 360 - 180) ** 2)) if error.shape[1] > 3 else 0
    rates = "".join(f"{case.pairs / s:14,.1f}" for s in seconds)
    print(f"  {name:30}{rates}{right.mean():8.1%}{shift:9.4f} px{angle:9.4f} deg", flush=True)


def run_beadtrack(timer: Path, case: Case, backend: str, *, turn: bool, binning: int = 0) -> tuple[list[float], Array]:
    with tempfile.TemporaryDirectory() as directory:
        files = [Path(directory, "references"), Path(directory, "images")]
        case.references.tofile(files[0])
        case.images.tofile(files[1])
        words = [timer, *files, case.side, backend, "turn" if turn else "shift", binning]
        lines = subprocess.check_output(list(map(str, words)), text=True).splitlines()
    seconds = [float(line) for line in lines[:2]]
    return seconds if backend == "cuda" else [min(seconds)], np.loadtxt(lines[2:], ndmin=2)


def disc(side: int) -> Array:
    positions = np.arange(side) - (side - 1) / 2
    return np.asarray(np.hypot(positions, positions[:, None]) <= 0.48 * side, dtype=np.float32)


def vertex(before: Any, middle: Any, after: Any) -> Any:
    return (before - after) / (2 * (before - 2 * middle + after) - 1e-12)


def best_of(turns: int, clock: Callable[[], float], work: Callable[[], Array]) -> tuple[float, Array]:
    seconds = []
    for _ in range(turns):
        start = clock()
        found = work()
        seconds.append(clock() - start)
    return min(seconds), found


def run_opencv(case: Case) -> tuple[list[float], Array]:
    """The template is the reference's middle, which stays inside the image: OpenCV's quickest way to these shifts."""
    cv2 = importlib.import_module("cv2")
    cv2.setNumThreads(1)
    radius = case.side // 4
    templates = np.ascontiguousarray(case.references[:, radius:-radius, radius:-radius])
    mask = disc(templates.shape[1])

    def match(image: Array) -> tuple[float, float, float]:
        maps = [cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED, mask=mask) for template in templates]
        peaks = [cv2.minMaxLoc(scores[1:-1, 1:-1]) for scores in maps]
        best = max(range(len(maps)), key=lambda index: peaks[index][1])
        x, y = peaks[best][3]
        around = maps[best][y : y + 3, x : x + 3]
        return best, x + 1 - radius + vertex(*around[1]), y + 1 - radius + vertex(*around[:, 1])

    seconds, found = best_of(3, time.process_time, lambda: np.array([match(image) for image in case.images]))
    return [seconds], found


class CupyAligner:
    """Batched, with cached plans, the minimum padding, and all that depends on one image alone computed once."""

    def __init__(self, references: Array) -> None:
        self.cp = cp = importlib.import_module("cupy")
        side = references.shape[1]
        self.radius = side // 4
        self.shape = (importlib.import_module("cupyx.scipy.fft").next_fast_len(side + self.radius, real=True),) * 2
        self.lags = cp.arange(-self.radius, self.radius + 1) % self.shape[0]
        self.mask = cp.asarray(disc(side))
        self.mask_spectrum = self.spectrum(self.mask)
        self.overlap = self.correlate(self.mask_spectrum, self.mask_spectrum.conj())
        masked = cp.asarray(references) * self.mask
        self.conjugates = self.spectrum(masked).conj()
        sums = self.correlate(self.mask_spectrum, self.conjugates)
        squares = self.correlate(self.mask_spectrum, self.spectrum(masked * masked).conj())
        self.means = sums / self.overlap
        self.weights = 1 / cp.sqrt(squares - sums * self.means)
        self.normalise = cp.ElementwiseKernel(
            "T c, T a, T aa, T o, T mean, T weight",
            "T score",
            "score = (c - a * mean) * weight * rsqrt(aa - a * a / o)",
        )

    def spectrum(self, images: Any) -> Any:
        return self.cp.fft.rfft2(images, self.shape)

    def correlate(self, first: Any, conjugate: Any) -> Any:
        return self.cp.fft.irfft2(first * conjugate, self.shape, norm="forward")[..., self.lags[:, None], self.lags]

    def align(self, images: Any) -> Any:
        cp = self.cp
        masked = cp.asarray(images) * self.mask
        spectra = self.spectrum(masked)[:, None]
        sums = self.correlate(spectra, self.mask_spectrum.conj())
        squares = self.correlate(self.spectrum(masked * masked)[:, None], self.mask_spectrum.conj())
        products = self.correlate(spectra, self.conjugates)
        scores = self.normalise(products, sums, squares, self.overlap, self.means, self.weights)
        inner = scores[..., 1:-1, 1:-1]
        best, y, x = cp.unravel_index(inner.reshape(len(scores), -1).argmax(axis=1), inner.shape[1:])
        rows, steps = cp.arange(len(scores)), cp.arange(3)[:, None]
        dx = x + 1 - self.radius + vertex(*scores[rows, best, y + 1, x + steps])
        dy = y + 1 - self.radius + vertex(*scores[rows, best, y + steps, x + 1])
        return cp.stack([best, dx, dy], axis=1)


def run_cupy(case: Case) -> tuple[list[float], Array]:
    """It gets its fastest batch size."""
    aligner = CupyAligner(case.references)

    def timed(images: Any, pixels: int) -> tuple[float, Array]:
        size = max(1, pixels // case.references.size)

        def work() -> Array:
            parts = [aligner.align(images[first : first + size]) for first in range(0, len(images), size)]
            return np.asarray(aligner.cp.concatenate(parts).get())

        return best_of(3, time.perf_counter, work)

    runs = [
        min((timed(images, pixels) for pixels in CUPY_BATCH_PIXELS), key=lambda run: run[0])
        for images in (case.images, aligner.cp.asarray(case.images))
    ]
    return [run[0] for run in runs], runs[1][1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timer", type=Path, help="build/release/bin/align_timer")
    parser.add_argument("backend", choices=["cpu", "cuda"])
    parser.add_argument("--noise", type=float, default=0, help="in standard deviations of the images")
    arguments = parser.parse_args()
    gpu = arguments.backend == "cuda"
    # Side, references, images on the CPU, images on a GPU, and whether to turn and mirror.
    cases = [
        (128, 1, 256, 8192, False),
        (128, 64, 16, 2048, False),
        (50, 1, 1024, 16384, False),
        (1000, 1, 4, 128, False),
        (128, 64, 4, 2048, True),
        (128, 1, 64, 8192, True),
        (360, 8, 2, 256, True),
    ]
    print(f"Pairs a second{', from the host and resident' if gpu else ''}; right references; RMS errors")
    for side, references, on_cpu, on_gpu, turn in cases:
        case = make_case(side, references, on_gpu if gpu else on_cpu, turn=turn, noise=arguments.noise)
        print(f"{side} px, {len(case.images)} images x {references}, {'rotation and mirror' if turn else 'shift'}")
        report("beadtrack", case, *run_beadtrack(arguments.timer, case, arguments.backend, turn=turn))
        if not turn:
            unbinned = run_beadtrack(arguments.timer, case, arguments.backend, turn=False, binning=1)
            report("beadtrack, search unbinned", case, *unbinned)
            report("CuPy" if gpu else "OpenCV matchTemplate", case, *(run_cupy if gpu else run_opencv)(case))


if __name__ == "__main__":
    main()
