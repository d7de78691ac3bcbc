"""The program, the live engine, the C library and Python run one pipeline, so their traces are equal bit for bit."""

import ctypes
import os
import struct

import numpy as np
import pytest

import beadtrack

STAGES = "--repair-pixels --align-frames"
MEASURED = ["frame", "bead", "status", "x_px", "y_px", "z_um", "sigma_x_px", "sigma_y_px", "sigma_z_um", "residual"]


@pytest.fixture(scope="module")
def frames(movie):
    """With a drift, a stage jump and hot pixels."""
    wide = np.pad(movie, ((0, 0), (16, 16), (16, 80)), constant_values=int(np.median(movie)))
    moved = np.stack([np.roll(wide[i % 30], i // 5 + 25 * (i >= 60), axis=1) for i in range(120)])
    moved[:, np.random.default_rng(1).random(moved.shape[1:]) < 0.003] = np.iinfo(moved.dtype).max
    return moved


@pytest.fixture(scope="module")
def beads(tables):
    return [(float(bead["x_px"]) + 16, float(bead["y_px"]) + 16) for bead in tables.beads]


def track_in_c(frames, tables_path, beads, backend, output):
    """None stands for a missing frame. Returns the recording and the last shift."""
    library = ctypes.CDLL(os.environ["BEADTRACK_C_LIBRARY"])

    def call(name, *arguments):
        assert getattr(library, name)(*arguments) == 0, name

    settings, tracker, tables = (ctypes.c_int32 * 16)(), ctypes.c_uint64(), ctypes.c_uint64()
    call("bt_default_settings", settings, 64)
    settings[0], settings[2], settings[7] = 48, {"cpu": 1, "cuda": 3}[backend], 0  # roi_px, backend, keep_results
    call("bt_create_tracker", settings, 64, None, 0, ctypes.byref(tracker))
    call("bt_load_tables", bytes(tables_path), ctypes.byref(tables))
    call("bt_set_tables", tracker, tables, -1)
    call("bt_set_beads", tracker, None, np.array(beads).tobytes(), len(beads))
    call("bt_set_frame_stages", tracker, 1, 1)
    call("bt_record_start", tracker, bytes(output), 0, None, ctypes.c_double(), ctypes.c_double())
    for number, frame in enumerate(frames):
        pixels, (height, width) = b"" if frame is None else frame.tobytes(), frames[0].shape
        fields = struct.pack("Qd8i", number, 0, width, height, frames[0].itemsize - 1, 0, 0, 0, 0, frame is None)
        call("bt_submit_frame", tracker, fields, pixels, ctypes.c_int64(len(pixels)))
    call("bt_record_stop", tracker)
    x_px, y_px = ctypes.c_double(), ctypes.c_double()
    call("bt_get_frame_shift", tracker, ctypes.byref(x_px), ctypes.byref(y_px))
    call("bt_release_all")
    return beadtrack.read_traces(output), (x_px.value, y_px.value)


def track_stream(frames, tables, **options):
    tracker = beadtrack.Tracker(tables, **options)
    for frame in frames:
        tracker.submit(frame)
    return tracker.drain()


def test_all_front_ends_give_the_same_traces(frames, beads, tables, backend, program, tmp_path, assert_same):
    options = {"beads": beads, "backend": backend, "repair_pixels": True, "align_frames": True}
    original = frames.copy()
    expected = beadtrack.track(frames, tables, **options)
    assert expected.ok.all()
    assert expected.per_frame["shift_x_px"][-1] == pytest.approx(119 // 5 + 25, abs=1.5)

    frames.tofile(tmp_path / "movie.raw")
    tables.save(tmp_path / "lut.h5")
    np.savetxt(tmp_path / "beads.csv", beads, delimiter=",", header="x_px,y_px", comments="")
    layout = f"{frames.shape[2]}x{frames.shape[1]}:u{8 * frames.itemsize}"
    common = f"--raw {layout} --lut lut.h5 --beads beads.csv --backend {backend} {STAGES}"
    program(tmp_path, f"track movie.raw {common} -o track.h5")
    program(tmp_path, f"acquire --camera file:movie.raw,paced=0 --fps 50 {common} --pixels pixels -o live.h5")
    program(tmp_path, f"retrack pixels --backend {backend} -o retrack.h5")
    others = [beadtrack.read_traces(tmp_path / f"{name}.h5") for name in ("track", "live", "retrack")]
    others.append(track_stream(frames, tables, **options))
    for traces in others:
        assert_same(traces.results[MEASURED], expected.results[MEASURED])
        np.testing.assert_array_equal(traces.per_frame["shift_x_px"], expected.per_frame["shift_x_px"])

    in_c, shift = track_in_c(frames, tmp_path / "lut.h5", beads, backend, tmp_path / "c.h5")
    assert_same(in_c.results[MEASURED], expected.results[MEASURED])
    # The C library's Fourier transforms are not FFTW's.
    np.testing.assert_allclose(in_c.per_frame["shift_x_px"], expected.per_frame["shift_x_px"], atol=1e-4)
    assert shift == tuple(in_c.per_frame[["shift_x_px", "shift_y_px"]][-1])
    np.testing.assert_array_equal(frames, original)


def test_c_and_python_agree_on_missing_frames(frames, beads, tables, backend, tmp_path, assert_same):
    missing = np.isin(np.arange(len(frames)), [7, *range(20, 40), 119])
    received = [None if is_missing else frame for frame, is_missing in zip(frames, missing, strict=True)]
    traces = track_stream(received, tables, beads=beads, backend=backend, repair_pixels=True, align_frames=True)
    assert (traces.status[missing] == beadtrack.Status.FRAME_MISSING).all()
    assert np.isnan(traces.xyz[missing]).all()
    assert traces.ok[~missing].all()
    tables.save(tmp_path / "lut.h5")
    in_c, _ = track_in_c(received, tmp_path / "lut.h5", beads, backend, tmp_path / "c.h5")
    assert_same(in_c.results[MEASURED], traces.results[MEASURED])
