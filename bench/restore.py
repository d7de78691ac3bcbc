#!/usr/bin/env python3
"""Time half-map restoration beside the same maths in CuPy, or in NumPy and SciPy, and compare the maps.

Both sides work in the same precision, and take and leave their arrays in the same memory.
"""

import ctypes
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from restore_support import Array, Bench

MAPS = ["half1", "half2", "mean", "signal", "deconvolved", "convolved", "filter_bank"]


@dataclass(frozen=True)
class Stages:
    denoise: int = 0
    deconvolve: int = 0
    band_step: float = 0
    difference: int = 0
    sigma: float = 0  # zero for the search

    def maps(self) -> list[str]:
        return MAPS[:3] + (MAPS[3:6] if self.deconvolve else []) + (MAPS[6:] if self.band_step else [])


ALL = Stages(2, 1, 0.01, 2)
CASES = {
    "`--denoise 2`": Stages(denoise=2),
    "`--deconvolve 1`": Stages(deconvolve=1),
    "`--deconvolve 2 --sigma 0.3`": Stages(deconvolve=2, sigma=0.3),
    "`--filter-bank 0.01`": Stages(band_step=0.01),
    "`--difference 2`": Stages(difference=2),
    "All four": ALL,
}


class Peer:
    """docs/restoration.md in array expressions, with the default details."""

    def __init__(self, bench: Bench, first: Array, second: Array, mask: Array) -> None:
        self.xp, self.fft = bench.xp, bench.fft
        self.halves, self.mask = [first, second], mask
        self.q = bench.along_axes(first.shape, self.xp.square)
        self.maps: dict[str, Array] = {}

    def back(self, spectrum: Array) -> Array:
        return self.fft.irfftn(spectrum, self.mask.shape, overwrite_x=True)

    def distribution(self, samples: Array) -> Callable[[Array], Array]:
        levels = np.cumsum([0.0025] + [0.005] * 199)
        ranks = np.minimum(levels * samples.size + 0.5, samples.size - 1).astype(int)
        knots = self.xp.sort(samples, axis=None)[self.xp.asarray([0, *ranks, -1])]
        heights = self.xp.asarray([0, *levels, 1])
        return lambda energy: self.xp.interp(energy, knots, heights).astype(energy.dtype, copy=False)

    def signal_spectrum(self) -> Array:
        density = self.xp.maximum((self.halves[0] + self.halves[1]) * 0.5, 0) * self.mask
        return self.fft.rfftn(density) * (self.q <= 0.25)

    def denoise(self) -> None:
        signal = self.back(self.signal_spectrum())
        of_signal = self.distribution(self.xp.square(signal[self.mask]))
        for index, half in enumerate(self.halves):
            energy = half * half
            chance = self.distribution(self.xp.square(half - signal))(energy)
            self.halves[index] = self.xp.where(chance < 1, chance * of_signal(energy) * half, half)

    def fitted_sigma(self, signal: Array, half: Array, q: Array, start: float) -> float:
        """Strides downhill and then golden sections, to 1e-4: coarser than beadtrack's search."""

        @functools.cache
        def misfit(sigma: float) -> float:
            return float(abs(signal * self.xp.exp(q * (-0.5 / sigma**2)) - half).sum(dtype=float))

        stride = 1.25 if misfit(min(start * 1.25, 2)) < misfit(start) else 0.8
        while misfit(step := min(max(start * stride, 0.005), 2)) < misfit(start):
            start = step
        low, high = start / 1.25, min(start * 1.25, 2)
        inner = low + (high - low) * (3 - math.sqrt(5)) / 2
        while high - low > 1e-4 * high:
            left, right = sorted([inner, low + high - inner])
            low, inner, high = (low, left, right) if misfit(left) < misfit(right) else (left, right, high)
        return min(inner, high, key=misfit)

    def deconvolve(self, iterations: int, fixed_sigma: float) -> None:
        ball, q = self.q <= 0.25, self.q.astype(self.halves[0].dtype)
        sigmas = [fixed_sigma or 0.2] * 2
        for iteration in range(iterations):
            signal = self.signal_spectrum()
            spectra = [self.fft.rfftn(half) for half in self.halves]
            if not fixed_sigma:
                sigmas = [self.fitted_sigma(signal[ball], spectra[i][ball], q[ball], sigmas[i]) for i in (0, 1)]
            one, two = (self.xp.exp(q * ball * (-0.5 / sigma**2)) for sigma in sigmas)
            self.halves = [self.back(spectra[0] / one), self.back(spectra[1] / two)]
            if iteration + 1 == iterations:
                scale = ball / (one * one + two * two + float(np.float32(0.001)) * q)
                both = spectra[0] * (one * scale) + spectra[1] * (two * scale)
                self.maps["convolved"] = self.back(both * self.xp.exp(q * (-2 / sum(sigmas) ** 2)))
                self.maps |= {"signal": self.back(signal), "deconvolved": self.back(both)}

    def filter_bank(self, step: float) -> None:
        spectra = [self.fft.rfftn(half) for half in self.halves]
        sums = [self.xp.zeros_like(self.halves[0]) for _ in range(3)]
        start = 0.0
        while start < 0.5:
            band = (self.q >= start * start) & (self.q < (start + step) * (start + step))
            one, two = (self.back(spectrum * band) for spectrum in spectra)
            one_squared, two_squared = one * one, two * two
            chance = self.distribution(self.xp.square(one - two) * 0.5)(self.xp.minimum(one_squared, two_squared))
            weight = chance * chance * chance
            for total, part in zip(sums, (one, two, self.xp.where(one_squared > two_squared, one, two)), strict=True):
                total += weight * part
            start += step / 2
        *self.halves, self.maps["filter_bank"] = (total * 0.5 for total in sums)

    def difference(self) -> None:
        mean, gap = (self.halves[0] + self.halves[1]) * 0.5, self.halves[0] - self.halves[1]
        inside = gap[self.mask]
        inside -= float(inside.sum(dtype=float)) / inside.size
        variance = float((inside * inside).sum(dtype=float)) / (inside.size - 1)
        kept = gap * 0.5 * self.xp.exp(gap * gap * (-0.5 / (1.5**2 * variance)))
        self.halves = [mean + kept, mean - kept]

    def run(self, stages: Stages) -> dict[str, Array]:
        for _ in range(stages.denoise):
            self.denoise()
        if stages.deconvolve:
            self.deconvolve(stages.deconvolve, stages.sigma)
        if stages.band_step:
            self.filter_bank(float(np.float32(stages.band_step)))
        for _ in range(stages.difference):
            self.difference()
        first, second = self.halves
        return self.maps | {"half1": first, "half2": second, "mean": (first + second) * 0.5}


def run_beadtrack(bench: Bench, inputs: list[Array], stages: Stages) -> dict[str, Array]:
    module: Any = np if isinstance(inputs[0], np.ndarray) else bench.xp
    maps = {name: module.empty_like(inputs[0]) for name in stages.maps()}
    sigmas = (ctypes.c_double * (2 * stages.deconvolve))(*[stages.sigma] * (2 * stages.deconvolve))
    counts = (stages.denoise, stages.deconvolve, ctypes.c_float(stages.band_step), stages.difference)
    bench.call("bench_restore", [*inputs, *map(maps.get, MAPS)], *counts, sigmas)
    return maps


def run_peer(bench: Bench, inputs: list[Array], stages: Stages) -> dict[str, Array]:
    maps = Peer(bench, *map(bench.xp.asarray, inputs)).run(stages)
    to_host = bench.on_gpu and isinstance(inputs[0], np.ndarray)
    return {name: volume.get() if to_host else volume for name, volume in maps.items()}


def compare(bench: Bench, name: str, inputs: list[Array], stages: Stages, truth: Array) -> None:
    ours_ms, ours = bench.timed(lambda: run_beadtrack(bench, inputs, stages))
    peer_ms, peer = bench.timed(lambda: run_peer(bench, inputs, stages))
    gap = max(bench.error(ours[key], peer[key]) for key in stages.maps())
    times = f"{ours_ms:.2f} | {peer_ms:.1f} | {peer_ms / ours_ms:.1f}"
    before, after = bench.error(inputs[0], truth), bench.error(ours["half1"], truth)
    print(f"| {len(truth)} | {inputs[0].dtype} | {name} | {times} | {gap:.0e} | {after / before:.2f} |", flush=True)


def report_memory(bench: Bench, side: int, precision: str) -> None:
    first = np.random.default_rng(1).random((side,) * 3, dtype=np.float32).astype(precision, copy=False)
    inputs = [first, first[::-1].copy(), first > 0.5]
    gigabytes = bench.gpu_gigabytes(lambda: run_beadtrack(bench, inputs, ALL))
    print(f"All four stages at {side} cubed in {precision}, from and to the host: {gigabytes:.2f} GB")


def main() -> None:
    bench = Bench(__doc__)
    if bench.options.memory:
        for precision in bench.options.precisions:
            report_memory(bench, bench.options.memory, precision)
        return
    print("| Side | Type | Stages | beadtrack, ms | Peer, ms | Ratio | Maps differ by | Error, after / before |")
    print("|---" * 8 + "|")
    for side in bench.options.sizes:
        mask = bench.blobs(side, 6) > 0.1
        truth = bench.blobs(side, 2)
        for precision in bench.options.precisions:
            inputs = [(truth + 0.2 * bench.noise(truth.shape, seed)).astype(precision) for seed in (1, 2)] + [mask]
            for name, stages in CASES.items():
                compare(bench, name, inputs, stages, truth)
            if bench.on_gpu:
                compare(bench, "All four, from and to the host", [array.get() for array in inputs], ALL, truth)


if __name__ == "__main__":
    main()
