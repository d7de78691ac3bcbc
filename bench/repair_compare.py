#!/usr/bin/env python3
"""Time pixel repair at radius 1 on 12 megapixels that are already in place, and check it against the rules.

The rules are written here for whole arrays, and run on NumPy or CuPy. On the CPU, OpenCV's 3 x 3 median is timed too
(`pip install opencv-python-headless`): it is the usual remedy, but changes the clean pixels as well.
"""

import argparse
import importlib
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from align_compare import Array, best_of

WIDTH, HEIGHT = 4000, 3000
THRESHOLD = 900


def repair_by_arrays(xp: Any, image: Any) -> Any:
    def windows(array: Any) -> list[Any]:
        return [array[y : y + HEIGHT - 2, x : x + WIDTH - 2] for y in range(3) for x in range(3)]

    values = image.astype(np.float32)
    alike = xp.zeros((HEIGHT - 2, WIDTH - 2), np.uint8)
    for other in windows(values):
        squares = (other - values[1:-1, 1:-1]) ** 2
        alike += sum(squares[..., channel] for channel in range(image.shape[2])) < THRESHOLD
    flags = xp.pad(alike < 3, 1)
    rows, columns = xp.nonzero(flags)
    around = rows[:, None] + xp.arange(9) // 3 - 1, columns[:, None] + xp.arange(9) % 3 - 1
    donors = ~flags[around][..., None]
    count, sums = donors.sum(axis=1), (image[around] * donors).sum(axis=1, dtype=np.int64)
    result = image.copy()
    result[rows, columns] = xp.where(count > 0, (2 * sums + count) // xp.maximum(2 * count, 1), image[rows, columns])
    return result


def run_beadtrack(timer: Path, image: Array, backend: str, threshold: object) -> tuple[float, Array]:
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "image")
        image.tofile(file)
        words = [timer, file, WIDTH, HEIGHT, image.shape[2], image.itemsize, backend, threshold]
        seconds = float(subprocess.check_output(list(map(str, words))))
        return seconds, np.fromfile(file, image.dtype).reshape(image.shape)


def compare(timer: Path, backend: str, channels: int, dtype: type) -> None:
    rng = np.random.default_rng(channels)
    waves = 100 + 60 * np.outer(np.sin(np.arange(HEIGHT) / 9), np.cos(np.arange(WIDTH) / 14)).astype(np.float32)
    clean: Array = (waves[..., None] + 2 * rng.standard_normal((HEIGHT, WIDTH, channels), np.float32)).astype(dtype)
    image: Array = np.where(rng.random((HEIGHT, WIDTH, 1), np.float32) < 0.001, 255, clean).astype(dtype)
    if backend == "cuda":
        cp = importlib.import_module("cupy")
        resident = cp.asarray(image)

        def on_gpu() -> Any:
            result = repair_by_arrays(cp, resident)
            cp.cuda.Device().synchronize()
            return result

        seconds, result = best_of(4, time.perf_counter, on_gpu)
        runs = {"CuPy": (seconds, cp.asnumpy(result))}
    else:
        cv2 = importlib.import_module("cv2")
        cv2.setNumThreads(1)
        runs = {"NumPy": best_of(1, time.process_time, partial(repair_by_arrays, np, image))}
        runs["OpenCV medianBlur"] = best_of(5, time.process_time, partial(cv2.medianBlur, image, 3))
    by_rules = next(iter(runs.values()))[1]
    runs["beadtrack, same threshold"] = run_beadtrack(timer, image, backend, THRESHOLD)
    runs["beadtrack, default"] = run_beadtrack(timer, image, backend, "auto")

    print(f"{channels} x {np.dtype(dtype)}")
    for name, (seconds, flat) in runs.items():
        result = flat.reshape(image.shape)
        error = np.mean((result.astype(np.float32) - clean)[1:-1, 1:-1] ** 2)
        same = "follows the rules exactly" if np.array_equal(result, by_rules) else ""
        print(f"  {name:28}{1e3 * seconds:10.3f} ms   MSE {error:8.4f}   {same}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timer", type=Path, help="build/release/bin/repair_timer")
    parser.add_argument("backend", choices=["cpu", "cuda"])
    arguments = parser.parse_args()
    for channels, dtype in ((3, np.uint8), (1, np.uint8), (1, np.uint16)):
        compare(arguments.timer, arguments.backend, channels, dtype)


if __name__ == "__main__":
    main()
