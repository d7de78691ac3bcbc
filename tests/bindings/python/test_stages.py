import numpy as np
import pytest

import beadtrack
from beadtrack import Error, stages


@pytest.fixture
def compute(backend):
    return stages.Compute(backend)


def relative_error(value, expected):
    return np.linalg.norm(value - expected) / np.linalg.norm(expected)


def blobs(shape, seed, count=12, sigma=2.5):
    """Gaussians at random positions away from the borders."""
    random = np.random.default_rng(seed)
    grid = np.indices(shape).T
    centres = random.uniform(0.3, 0.7, (count, len(shape))) * shape
    return sum(random.uniform(0.5, 1) * np.exp(-((grid - at) ** 2).sum(-1) / 2 / sigma**2) for at in centres).T


@pytest.mark.parametrize("shape", [(7,), (6, 9), (5, 3, 4), (3, 1, 4, 5), (2, 3, 2, 5, 3)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-5), ("c8", 1e-5), ("f8", 1e-13), ("c16", 1e-13)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_fft_and_its_shifts_are_numpys(shape, dtype, tolerance, order, compute):
    real, imaginary = np.random.default_rng(1).normal(size=(2, *shape))
    values = np.array(real + 1j * imaginary if dtype[0] == "c" else real, dtype, order=order)
    for name in ("fftn", "ifftn"):
        result = getattr(stages, name)(values, compute=compute)
        assert result.dtype == np.result_type(dtype, "c8")
        assert relative_error(result, getattr(np.fft, name)(values.astype("c16"))) < tolerance
    for name in ("fftshift", "ifftshift"):
        result = getattr(stages, name)(values, compute=compute)
        np.testing.assert_array_equal(result, getattr(np.fft, name)(values), strict=True)


def test_the_fft_takes_strided_arrays_and_lists():
    values = np.arange(60).reshape(5, 3, 4)[::2, :, ::-1]
    assert relative_error(stages.fftn(values), np.fft.fftn(values)) < 1e-13
    assert stages.fftshift([0, 1, 2, 3, 4]).tolist() == [3, 4, 0, 1, 2]


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-3), ("f8", 1e-7)])
def test_periodic_deconvolution_is_the_closed_form(dtype, tolerance, compute):
    truth, psf = blobs((12, 15, 16), 2, sigma=1.5), np.random.default_rng(3).uniform(0, 1, (3, 5, 4))
    padded = np.zeros(truth.shape)
    padded[:3, :5, :4] = psf / psf.sum()
    transfer = np.fft.fftn(np.roll(padded, (-1, -2, -2), (0, 1, 2)))
    blurred = np.fft.ifftn(np.fft.fftn(truth) * transfer).real
    expected = np.fft.ifftn(np.fft.fftn(blurred) * transfer.conj() / (np.abs(transfer) ** 2 + 0.01)).real
    options = {"regularisation": 0.01, "regulariser": "identity", "boundary": "periodic", "tolerance": tolerance / 100}
    result = stages.deconvolve(blurred.astype(dtype), psf, compute=compute, **options)
    assert (result.volume.dtype, result.convergence) == (dtype, "converged")
    assert relative_error(result.volume, expected) < tolerance


def test_deconvolution_says_when_it_stops_early():
    psf = stages.gaussian_psf((0, 1, 2), (12, 15, 20))
    assert psf.shape[0] == 1 < psf.shape[1] < psf.shape[2]
    with pytest.warns(beadtrack.Notice, match="iteration_limit"):
        result = stages.deconvolve(blobs((12, 15, 20), 2), psf, max_iterations=1, tolerance=1e-12, regularisation=1e-3)
    assert result.iterations == 1


def noisy_halves(dtype):
    truth = blobs((24, 24, 24), 4, sigma=2)
    return truth, (truth + np.random.default_rng(5).normal(0, 0.3, (2, *truth.shape))).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_restoration_removes_noise(dtype, compute):
    truth, halves = noisy_halves(dtype)
    before, fractions = halves.copy(), []
    result = stages.restore(*halves, denoise_iterations=2, band_step=0.05, compute=compute, progress=fractions.append)
    np.testing.assert_array_equal(halves, before)
    assert (result.mean.dtype, result.deconvolved, result.filter_bank.shape) == (dtype, None, truth.shape)
    np.testing.assert_allclose(result.mean, (result.half1 + result.half2) / 2, atol=1e-6)
    assert relative_error(result.mean, truth) < 0.7 * relative_error(halves.mean(0), truth)
    assert fractions
    assert fractions == sorted(fractions)


def test_the_difference_stage_is_its_formula(compute):
    truth, (half1, half2) = noisy_halves("f8")
    mask = truth > 0.05
    result = stages.restore(half1, half2, mask, difference_iterations=1, difference_width=2, compute=compute)
    mean, difference = (half1 + half2) / 2, half1 - half2
    weight = np.exp(-0.5 * (difference / (2 * difference[mask].std(ddof=1))) ** 2)
    # The estimate of the standard deviation may divide by n or by n - 1.
    assert relative_error(result.half1, mean + (half1 - mean) * weight) < 1e-3


def test_fixed_sigmas_are_used():
    _, halves = noisy_halves("f4")
    result = stages.restore(*halves, deconvolve_iterations=2, fixed_sigmas=[(0.25, 0.5)])
    assert result.sigmas == [(0.25, 0.5)] * 2
    assert np.isfinite(result.deconvolved).all()


def test_a_restored_stack_keeps_its_frames_and_levels(sample):
    stack = beadtrack.Frames(sample / "stack.tif")
    restored = stages.restore_stack(stack)
    assert restored.shape == stack.shape
    assert np.abs(restored - stack[:]).mean() < 3


def test_warping_agrees_with_numpy():
    image = blobs((41, 41), 6).astype("f4")
    np.testing.assert_allclose(stages.warp(image, stages.Pose(angle_deg=90)), np.rot90(image, -1), atol=1e-5)
    np.testing.assert_allclose(stages.warp(image, stages.Pose(mirrored=True)), image[:, ::-1], atol=1e-5)
    np.testing.assert_allclose(stages.unwarp(image, stages.Pose(3, 2))[:-2, :-3], image[2:, 3:], atol=1e-5)


def test_alignment_finds_fourier_shifts(compute):
    reference = blobs((48, 64), 7)
    shifts = np.array([(0, 0), (3.25, -1.5), (-6.6, 4.1)])
    down, across = np.fft.fftfreq(48)[:, None], np.fft.fftfreq(64)
    images = [
        np.fft.ifft2(np.fft.fft2(reference) * np.exp(-2j * np.pi * (x * across + y * down))).real for x, y in shifts
    ]
    matches = stages.align([*images, np.ones((48, 64))], reference, compute=compute)
    np.testing.assert_allclose(np.column_stack([matches["dx_px"], matches["dy_px"]])[:3], shifts, atol=0.03)
    assert matches["status"].tolist() == ["ok", "ok", "ok", "featureless"]


def test_alignment_picks_the_reference_and_averages_the_classes(compute):
    references = np.stack([blobs((64, 64), seed) for seed in (8, 9, 10)])
    images = [np.roll(np.rot90(references[2], -1), (2, -3), (0, 1)), references[0][:, ::-1]]
    matches = stages.Aligner(references, rotation=True, mirror=True, compute=compute).align(images)
    assert matches[["image", "reference", "mirrored"]].tolist() == [(0, 2, False), (1, 0, True)]
    np.testing.assert_allclose(matches[["dx_px", "dy_px", "angle_deg"]].tolist(), [(-3, 2, 90), (0, 0, 0)], atol=0.1)
    assert relative_error(stages.unwarp(images[0], matches[0]), references[2]) < 0.02
    averages, members = stages.class_averages(images, matches, 3)
    assert members == [1, 0, 1]
    assert np.isnan(averages[1]).all()
    assert relative_error(averages[2, 8:-8, 8:-8], references[2, 8:-8, 8:-8]) < 0.02


@pytest.mark.parametrize(("dtype", "channels"), [("u1", (3,)), ("u1", ()), ("u2", ())])
def test_pixel_repair_agrees_with_numpy(dtype, channels, compute):
    clean = np.random.default_rng(11).integers(100, 104, (20, 30, *channels)).astype(dtype)
    spoiled, positions = clean.copy(), [(3, 4), (10, 20), (18, 28)]
    for position in positions:
        spoiled[position] = 250
    result = stages.repair_pixels(spoiled, threshold=400, compute=compute)
    assert [tuple(position) for position in np.argwhere(result.flagged)] == positions
    np.testing.assert_array_equal(
        stages.find_contaminated_pixels(spoiled, threshold=400, compute=compute), result.flagged
    )
    np.testing.assert_array_equal(result.picture[~result.flagged], clean[~result.flagged])
    for y, x in positions:
        assert np.all(spoiled[y, x] == 250)
        mean = (spoiled[y - 1 : y + 2, x - 1 : x + 2].sum((0, 1)) - 250) / 8
        assert np.all(np.abs(result.picture[y, x] - mean) < 1)
    error = stages.mean_squared_error(spoiled, clean, border_px=2, compute=compute)
    assert error == pytest.approx(((spoiled.astype(float) - clean)[2:-2, 2:-2] ** 2).mean())


def test_the_stages_of_tracking(movie, tables, tmp_path):
    jolted = np.pad(movie, ((0, 0), (16, 16), (0, 48)), constant_values=int(np.median(movie)))
    jolted[15:] = np.roll(jolted[15:], 30, axis=2)
    jolted[np.random.default_rng(12).random(jolted.shape) < 0.001] = 255
    before = jolted.copy()
    beads = np.column_stack([tables.beads["x_px"], tables.beads["y_px"] + 16])
    options = {"beads": beads, "repair_pixels": True, "align_frames": True}
    traces = beadtrack.track(jolted, tables, **options)
    np.testing.assert_array_equal(jolted, before)
    moved = np.where(np.arange(30) < 15, 0, 30)
    np.testing.assert_allclose(traces.x_px, beadtrack.track(movie, tables).x_px + moved[:, None], atol=0.05)
    np.testing.assert_allclose(traces.per_frame["shift_x_px"], moved, atol=2)  # the beads jitter
    for index in range(2):
        beadtrack.track_to_file(jolted, tables, tmp_path / f"{index}.h5", part=(index, 2), **options)
    beadtrack.merge(tmp_path.glob("?.h5"), tmp_path / "merged.h5")
    merged = beadtrack.read_traces(tmp_path / "merged.h5")
    np.testing.assert_array_equal(merged.xyz, traces.xyz)
    np.testing.assert_allclose(merged.per_frame["shift_x_px"], traces.per_frame["shift_x_px"], atol=1e-5)


def test_cupy_arrays_stay_on_the_gpu(backend):
    cupy = pytest.importorskip("cupy")
    compute = stages.Compute(backend)
    _, halves = noisy_halves("f4")
    on_gpu = cupy.asarray(halves)
    if backend == "cpu":
        with pytest.raises(Error, match="on GPU 0"):
            stages.fftn(on_gpu, compute=compute)
        return
    for job in (
        lambda data: stages.fftshift(stages.fftn(data, compute=compute), compute=compute),
        lambda data: stages.restore(*data, data[0] > 0, denoise_iterations=1, compute=compute).mean,
        lambda data: stages.deconvolve(data[0], np.ones((3, 3, 3)), regularisation=0.1, compute=compute).volume,
        lambda data: stages.repair_pixels(data[0, 12], threshold=0.1, compute=compute).picture,
    ):
        assert relative_error(job(on_gpu).get(), job(halves)) < 1e-4
    np.testing.assert_allclose(*(stages.align(data[0], halves[1, 12])["score"] for data in (on_gpu, halves)), atol=1e-4)


def test_bad_input_is_named():
    volume = np.ones((8, 8, 8), "f4")
    for job, words in [
        (lambda: stages.fftn(np.ones((0, 3))), "."),
        (lambda: stages.fftn(["a"]), "numbers"),
        (lambda: stages.restore(volume, volume[1:], denoise_iterations=1), "8 x 8 x 7"),
        (lambda: stages.restore(volume, volume, 0 * volume, denoise_iterations=1), "mask"),
        (lambda: stages.restore(volume, volume * np.nan, denoise_iterations=1), "finite"),
        (lambda: stages.restore(volume, volume + 1j, denoise_iterations=1), "real"),
        (lambda: stages.restore(volume, volume, band_step=0.1, band_weight="max"), "mean, minimum"),
        (lambda: stages.deconvolve(volume, 0 * volume), "PSF"),
        (lambda: stages.deconvolve(volume[None], volume), "axes"),
        (lambda: stages.align(np.eye(32), np.ones((32, 32))), "constant"),
        (lambda: stages.align(np.eye(30), np.eye(32)), "30"),
        (lambda: stages.warp(np.eye(8), stages.Pose(np.nan)), "finite"),
        (lambda: stages.repair_pixels(volume), "an image is"),
        (lambda: stages.mean_squared_error(volume[0], volume[0, 1:]), "differ"),
        (lambda: stages.Compute("tpu"), "cuda"),
    ]:
        with pytest.raises(Error, match=words):
            job()
