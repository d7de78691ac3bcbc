#!/usr/bin/env python3
"""Time the deconvolution and the centred FFT beside the same maths in CuPy, or in NumPy and SciPy.

The peer has beadtrack's own algorithm: two real transforms an iteration, and the same start, preconditioner, grid and
tolerance. It is given the lambda and the grid, which beadtrack's time includes choosing.
"""

import ctypes
import functools
from typing import Any

import numpy as np
from restore_support import Array, Bench

TOLERANCE = 1e-4


class Peer:
    def __init__(self, bench: Bench, psf: Array, regularisation: float, grid: tuple[int, ...], periodic: bool) -> None:
        self.xp, self.fft, self.grid = bench.xp, bench.fft, grid
        xp = self.xp
        self.transfer = self.fft.rfftn(xp.roll(self.padded(psf / psf.sum()), [-(n // 2) for n in psf.shape], (0, 1, 2)))
        self.adjoint = self.transfer.conj()
        roughness = bench.along_axes(grid, lambda frequency: (2 * xp.sin(np.pi * frequency)) ** 2).astype(psf.dtype)
        self.penalty = regularisation * roughness
        self.preconditioner = 1 / (abs(self.transfer) ** 2 + max(regularisation, 0 if periodic else 0.05) * roughness)

    def padded(self, volume: Array) -> Array:
        return self.xp.pad(volume, [(0, wide - n) for wide, n in zip(self.grid, volume.shape, strict=True)])

    def dot(self, first: Array, second: Array) -> float:
        """Over the whole spectrum, of which the first and last columns of the half stand once."""
        products = first.view(first.real.dtype) * second.view(first.real.dtype)
        once = products[..., :2].sum(dtype=float) + (0 if self.grid[2] % 2 else products[..., -2:].sum(dtype=float))
        return float(2 * products.sum(dtype=float) - once)

    def normal(self, spectrum: Array, shape: tuple[int, ...]) -> Array:
        blurred = self.fft.irfftn(self.transfer * spectrum, self.grid, overwrite_x=True)
        blurred[shape[0] :] = 0
        blurred[:, shape[1] :] = 0
        blurred[:, :, shape[2] :] = 0
        result = self.fft.rfftn(blurred)
        result *= self.adjoint
        result += self.penalty * spectrum
        return result

    def bridged(self, volume: Array) -> Array:
        for axis, (wide, n) in enumerate(zip(self.grid, volume.shape, strict=True)):
            part = self.xp.arange(1, wide - n + 1, dtype=volume.dtype).reshape(-1, *[1] * (2 - axis)) / (wide - n + 1)
            last, first = (volume[(slice(None),) * axis + (slice(i, i + 1),)] for i in (n - 1, 0))
            volume = self.xp.concatenate([volume, last + (first - last) * part], axis)
        return volume

    def solve(self, volume: Array) -> tuple[Array, int]:
        level = float(volume.sum(dtype=float)) / volume.size
        volume = volume - level
        right_side = self.adjoint * self.fft.rfftn(self.padded(volume))
        goal = TOLERANCE**2 * self.dot(right_side, right_side)
        solution = self.adjoint * self.fft.rfftn(self.bridged(volume)) * self.preconditioner
        residual = right_side - self.normal(solution, volume.shape)
        direction, energy, iterations = self.xp.zeros_like(residual), 1.0, 0
        while self.dot(residual, residual) > goal and iterations < 500:
            eased = residual * self.preconditioner
            last_energy, energy = energy, self.dot(residual, eased)
            direction *= energy / last_energy
            direction += eased
            image = self.normal(direction, volume.shape)
            length = energy / self.dot(direction, image)
            solution += length * direction
            residual -= length * image
            iterations += 1
        return self.fft.irfftn(solution, self.grid)[tuple(map(slice, volume.shape))] + level, iterations


def run_beadtrack(bench: Bench, volume: Array, psf: Array, periodic: bool) -> tuple[Array, list[float]]:
    module: Any = np if isinstance(volume, np.ndarray) else bench.xp
    result, outcome = module.empty_like(volume), (ctypes.c_double * 6)()
    bench.call("bench_deconvolve", [volume, psf, result], ctypes.c_double(-1), periodic, outcome)
    return result, list(outcome)


def print_row(name: str, like: Array, ours_ms: float, peer_ms: float, remaining: str) -> None:
    times = f"{ours_ms:.2f} | {peer_ms:.2f} | {peer_ms / ours_ms:.1f}"
    print(f"| {len(like)} | {like.real.dtype} | {name} | {times} | {remaining} |", flush=True)


def compare(bench: Bench, name: str, volume: Array, psf: Array, truth: Array, periodic: bool = False) -> None:
    ours_ms, (ours, (iterations, _, regularisation, *grid)) = bench.timed(
        lambda: run_beadtrack(bench, volume, psf, periodic)
    )

    def run_peer() -> tuple[Array, int]:
        peer = Peer(bench, bench.xp.asarray(psf), regularisation, tuple(map(int, grid)), periodic)
        result, count = peer.solve(bench.xp.asarray(volume))
        return (result.get() if bench.on_gpu and isinstance(volume, np.ndarray) else result), count

    peer_ms, (peer, peer_iterations) = bench.timed(run_peer)
    gain = bench.error(ours, truth) / bench.error(volume, truth)
    remaining = f"{bench.error(ours, peer):.0e} | {iterations:.0f}, {peer_iterations} | {gain:.2f}"
    print_row(name, volume, ours_ms, peer_ms, remaining)


def compare_fft(bench: Bench, volume: Array) -> None:
    values = volume * (1 + 2j)

    def run_ours() -> Array:
        spectrum, centred = bench.xp.empty_like(values), bench.xp.empty_like(values)
        bench.call("bench_centred_fft", [values, spectrum, centred])
        return centred

    ours_ms, ours = bench.timed(run_ours)
    peer_ms, peer = bench.timed(lambda: bench.xp.fft.fftshift(bench.fft.fftn(values)))
    print_row("`fftshift(fftn(x))`", values, ours_ms, peer_ms, f"{bench.error(ours, peer):.0e} | |")


def make_psf(bench: Bench, precision: str) -> Array:
    across, along = (bench.xp.exp(-0.5 * (bench.xp.arange(-10, 11) / sigma) ** 2) for sigma in (1.5, 2.5))
    return (along[:, None, None] * across[:, None] * across).astype(precision)


def main() -> None:
    bench = Bench(__doc__)
    if side := bench.options.memory:
        for precision in bench.options.precisions:
            volume = np.random.default_rng(1).random((side,) * 3, dtype=np.float32).astype(precision, copy=False)
            job = functools.partial(run_beadtrack, bench, volume, make_psf(bench, precision), False)
            print(f"{side} cubed in {precision}, from and to the host: {bench.gpu_gigabytes(job):.2f} GB")
        return
    print("| Side | Type | Job | beadtrack, ms | Peer, ms | Ratio | Differ by | Iterations | Error, after / before |")
    print("|---" * 9 + "|")
    for side in bench.options.sizes:
        # The open volume is cut from a larger scene.
        for periodic, wide in ((False, side + 24), (True, side)):
            scene = bench.blobs(wide, 1.5)
            blur = Peer(bench, make_psf(bench, "float64"), 1, scene.shape, periodic).transfer
            blurred = bench.fft.irfftn(bench.fft.rfftn(scene) * blur, scene.shape) + 0.003 * bench.noise(scene.shape, 1)
            truth = scene[:side, :side, :side]
            for precision in bench.options.precisions:
                volume, psf = blurred[:side, :side, :side].astype(precision, order="C"), make_psf(bench, precision)
                compare(bench, "`--boundary periodic`" if periodic else "Defaults", volume, psf, truth, periodic)
                if periodic:
                    compare_fft(bench, volume)
                elif bench.on_gpu:
                    compare(bench, "Defaults, from and to the host", volume.get(), psf.get(), truth)


if __name__ == "__main__":
    main()
