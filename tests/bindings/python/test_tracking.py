import gc
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest

import beadtrack
from beadtrack import Error, Status


def test_the_five_lines_of_the_manual(root, sample, true_xyz, monkeypatch):
    lines = re.search(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)[1]
    assert len([line for line in lines.splitlines() if line]) <= 5
    monkeypatch.chdir(sample)
    names = {}
    exec(lines, names)
    xyz = names["xyz"][:, np.argsort(names["xyz"][0, :, 0])]
    # Five times the bound on the noise.
    assert np.all(np.abs(xyz - true_xyz(sample)) < [0.1, 0.1, 0.05])


def test_equals_the_command_line(program, sample, tables, tmp_path, assert_same):
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    program(tmp_path, "lut stack.tif --z stack_z.csv --beads beads.csv --roi 48 -o lut.h5")
    program(tmp_path, "track movie.tif --lut lut.h5 --fps 25 --method qi --qi-iterations 3 -o traces.h5")
    ours = beadtrack.track(sample / "movie.tif", tables, fps=25, method="qi", qi_iterations=3)
    assert_same(ours.results, beadtrack.read_traces(tmp_path / "traces.h5").results)
    program(tmp_path, "find stack.tif --roi 48 -o found.csv")
    found = np.genfromtxt(tmp_path / "found.csv", delimiter=",", names=True)
    np.testing.assert_allclose(beadtrack.find(sample / "stack.tif", roi_px=48)["x_px"], found["x_px"], atol=0.006)


LAYOUTS = {
    "plain": lambda movie: movie,
    "cropped": lambda movie: np.pad(movie, ((0, 0), (3, 1), (5, 2)))[:, 3:-1, 5:-2],
    "frames reversed": lambda movie: movie[::-1].copy()[::-1],
    "rows reversed": lambda movie: movie[:, ::-1].copy()[:, ::-1],
    "fortran": np.asfortranarray,
    "list": list,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_in_any_layout_equal_the_file(layout, sample, movie, tables, backend, assert_same):
    expected = beadtrack.track(sample / "movie.tif", tables, backend=backend)
    assert_same(beadtrack.track(LAYOUTS[layout](movie), tables, backend=backend).results, expected.results)


@pytest.mark.parametrize("dtype", ["u2", ">u2", "i2", "i8", "f4", "f8"])
def test_any_pixel_type(dtype, movie, tables):
    expected = beadtrack.track(movie, tables)
    np.testing.assert_allclose(beadtrack.track(movie.astype(dtype), tables).xyz, expected.xyz, atol=1e-3)


def test_raw_files_and_memory_maps(movie, tables, tmp_path, assert_same):
    records = np.zeros(len(movie), [("header", "u1", 3), ("pixels", "<u2", movie.shape[1:])])
    records["pixels"] = movie
    records.tofile(tmp_path / "movie.raw")
    frames = pickle.loads(pickle.dumps(beadtrack.Frames(tmp_path / "movie.raw", "{2}x{1}:u16:3".format(*movie.shape))))
    assert (frames.shape, frames.dtype) == (movie.shape, np.uint16)
    np.testing.assert_array_equal(frames[-1], movie[-1])
    np.testing.assert_array_equal(frames[9:2:-3], movie[9:2:-3])
    mapped = np.memmap(tmp_path / "movie.raw", records.dtype, "r")["pixels"]
    assert_same(beadtrack.track(frames, tables).results, beadtrack.track(mapped, tables).results)


def test_no_array_is_copied(movie, tables):
    long_movie = np.broadcast_to(movie[0], (3000, *movie.shape[1:]))
    tracemalloc.start()
    traces = beadtrack.track(long_movie, tables)
    xyz = traces.xyz
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < xyz.nbytes / 2
    assert np.shares_memory(xyz, traces.results)
    first = xyz[0].copy()
    del traces
    gc.collect()
    np.testing.assert_array_equal(xyz[0], first)


def test_the_columns(movie, tables):
    traces = beadtrack.track(movie, tables, frames=slice(10, 14), fps=4)
    assert traces.frame.tolist() == [10, 11, 12, 13]
    assert traces.time_s.tolist() == [2.5, 2.75, 3, 3.25]
    assert traces.results["bead"].tolist() == [traces.beads["bead"].tolist()] * 4
    np.testing.assert_array_equal(traces.xyz, np.stack([traces.x_px, traces.y_px, traces.z_um], -1))
    assert traces.ok.all()
    assert np.all((traces.results["sigma_z_um"] > 1e-4) & (traces.results["sigma_z_um"] < 0.1))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(traces)).xyz, traces.xyz)
    assert [status.name.lower() for status in Status] == beadtrack._core.status_names()


def test_what_cannot_be_measured_is_nan(movie, tables):
    blank = movie.copy()
    blank[5] = 100
    traces = beadtrack.track(blank, tables)
    assert (traces.status[5] == Status.LOST).all()
    assert np.isnan(traces.xyz[5]).all()
    assert traces.ok[6:].all()


def test_beads_in_any_form(sample, movie, tables):
    expected = beadtrack.track(movie, tables).xyz
    positions = np.column_stack([tables.beads["x_px"], tables.beads["y_px"]])
    for beads in (positions[::-1], positions[::-1].tolist(), tables.beads[::-1]):
        traces = beadtrack.track(movie, tables, beads=beads)
        assert traces.beads["bead"].tolist() == [1, 0]
        np.testing.assert_allclose(traces.xyz[:, ::-1], expected, atol=0.01)
    flat = beadtrack.track(movie[0], beads=sample / "beads.csv", roi_px=np.int64(48))
    np.testing.assert_allclose(flat.xyz[..., :2], expected[:1, :, :2], atol=0.1)
    assert np.isnan(flat.z_um).all()


def test_one_table_can_be_lent(sample, movie, true_xyz):
    stack = beadtrack.Frames(sample / "stack.tif")[:]
    one = beadtrack.build_tables(stack, np.linspace(2, 5, 41), true_xyz(sample)[:, 0, :2].mean(0), roi_px=48)
    traces = beadtrack.track(movie, one, beads=sample / "beads.csv", table_of=0)
    np.testing.assert_allclose(traces.z_um, true_xyz(sample)[..., 2], atol=0.05)


def test_calibration_undoes_uneven_pixels(movie, tables):
    random = np.random.default_rng(1)
    gain, dark = random.uniform(0.7, 1.3, movie.shape[1:]), random.uniform(0, 20, movie.shape[1:])
    spoiled = movie * gain + dark
    expected = beadtrack.track(movie, tables).xyz
    for supplied in ({"dark": dark, "flat": [dark + 100 * gain] * 3}, {"offset": -dark, "gain": 1 / gain}):
        calibration = pickle.loads(pickle.dumps(beadtrack.Calibration(**supplied)))
        np.testing.assert_allclose(beadtrack.track(spoiled, tables, calibration=calibration).xyz, expected, atol=0.02)
    assert not np.allclose(beadtrack.track(spoiled, tables).xyz, expected, atol=0.02)


def test_tables_survive_files_and_pickles(movie, tables, tmp_path, assert_same):
    assert tables.beads["failure"].tolist() == ["", ""]
    assert np.all((tables.beads["z_min_um"] < 2.5) & (tables.beads["z_max_um"] > 4.5))
    tables.save(tmp_path / "lut.h5")
    expected = beadtrack.track(movie, tables).results
    for copy in (tmp_path / "lut.h5", beadtrack.read_tables(tmp_path / "lut.h5"), pickle.loads(pickle.dumps(tables))):
        assert_same(beadtrack.track(movie, copy).results, expected)
    with pytest.raises(Error, match="exists"):
        tables.save(tmp_path / "lut.h5")
    with pytest.raises(Error, match="also an input"):
        beadtrack.track_to_file(movie, tmp_path / "lut.h5", tmp_path / "lut.h5", overwrite=True)


def test_traces_survive_files(movie, tables, tmp_path, assert_same):
    expected = beadtrack.track(movie, tables, fps=10)
    for name in ("t.h5", "t.csv"):
        assert beadtrack.track_to_file(movie, tables, tmp_path / name, fps=10) == {Status.OK: 60}
    assert_same(beadtrack.read_traces(tmp_path / "t.h5").results, expected.results)
    np.testing.assert_allclose(beadtrack.read_traces(tmp_path / "t.csv").xyz, expected.xyz, atol=1e-5, rtol=0)
    assert_same(
        beadtrack.read_traces(tmp_path / "t.h5", rows=slice(-5, None), beads=[1]).results, expected.results[-5:, 1:]
    )
    assert len(beadtrack.read_traces(tmp_path / "t.h5", rows=slice(40, 50))) == 0
    with pytest.raises(Error, match="no bead 7"):
        beadtrack.read_traces(tmp_path / "t.h5", beads=[7])


def test_reads_a_live_recording(program, tmp_path):
    program(tmp_path, "acquire --camera sim --seconds 0.3 -o run.h5")
    traces = beadtrack.read_traces(tmp_path / "run.h5")
    np.testing.assert_array_equal(traces.per_frame["frame"], traces.frame)
    assert np.isfinite(traces.per_frame["focus_um"]).any()


def test_reads_a_plain_table(tmp_path):
    (tmp_path / "old.txt").write_text("".join(f"{i}.5\t{i}.25\t{100 * i}\n" for i in range(5)))
    traces = beadtrack.read_traces(tmp_path / "old.txt", columns="x,y,z", xy_unit="px", z_unit="nm", fps=2)
    np.testing.assert_allclose(traces.xyz[3, 0], [3.5, 3.25, 0.3])
    assert traces.time_s[3] == 1.5


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"method": "best"}, Error, "fit, qi"),
        ({"threads": -1}, Error, "threads"),
        ({"threads": "two"}, TypeError, "threads cannot be 'two'"),
        ({"metod": "qi"}, TypeError, "metod"),
        ({"roi_px": 64}, Error, "48 px"),
        ({"fps": 0}, Error, "fps"),
        ({"frames": slice(0, 31)}, Error, "only 30"),
        ({"frames": slice(0, 30, 2)}, Error, "steps of 1"),
        ({"part": (3, 3)}, Error, "no part 3"),
        ({"beads": []}, Error, "no beads"),
        ({"beads": [(1, 2, 3)]}, Error, "pairs"),
        ({"beads": [(np.nan, 20)]}, Error, "no position"),
        ({"beads": [(900, 20)], "table_of": 0}, Error, "outside"),
        ({"beads": np.array([(0, 30, 30)] * 2, beadtrack._beads.BEAD)}, Error, "twice"),
        ({"radial_weights": [0, 0]}, Error, "weight"),
        ({"calibration": beadtrack.Calibration(gain=np.ones((500, 500)))}, Error, "500 x 500"),
    ],
)
def test_bad_options_are_named(options, error, words, movie, tables):
    with pytest.raises(error, match=words):
        beadtrack.track(movie, tables, **options)


def test_bad_frames_are_named(movie, tables, tmp_path):
    for frames, words in [
        (tmp_path / "absent.tif", "absent.tif"),
        (tmp_path / "caf\udce9.tif", "caf"),
        (movie[:0], "no frames"),
        (movie[0, 0], "shape"),
        (movie.astype(complex), "real numbers"),
        (np.stack([movie[0]] * 3, -1), "grey"),
        ([*movie, movie[0, 1:]], "frame 30"),
    ]:
        with pytest.raises(Error, match=words):
            beadtrack.track(frames, tables)
    with pytest.raises(Error, match="z_um: it has 2 z values"):
        beadtrack.build_tables(movie, [1, 2], tables.beads, roi_px=48)
    with pytest.raises(Error, match="z_um is required"):
        beadtrack.build_tables(movie, None, tables.beads, roi_px=48)


def test_exceptions_from_python_pass_through_and_leave_no_file(movie, tables, tmp_path):
    class Torn(list):
        def __getitem__(self, index):
            return movie[index] if index < 20 else 1 / 0

    with pytest.raises(ZeroDivisionError):
        beadtrack.track_to_file(Torn(movie), tables, tmp_path / "t.h5")
    with pytest.raises(ZeroDivisionError):
        beadtrack.track_to_file(movie, tables, tmp_path / "t.h5", progress=lambda done, total: done / 0)
    assert not list(tmp_path.iterdir())


def test_other_threads_run_meanwhile(movie, tables, tmp_path):
    """The job ends only if another thread gets the GIL in between two calls for progress."""
    endless = np.broadcast_to(movie[0], (10**9, *movie.shape[1:]))
    ticks, stop = [], threading.Event()

    def tick():
        while not stop.wait(0.001):
            ticks.append(None)

    def progress(done, total):
        if len(ticks) > 10:
            raise StopIteration
        ticks.clear()
        assert time.monotonic() < deadline

    deadline = time.monotonic() + 60
    thread = threading.Thread(target=tick)
    thread.start()
    try:
        with pytest.raises(StopIteration):
            beadtrack.track_to_file(endless, tables, tmp_path / "t.h5", progress=progress)
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize(
    "call",
    [
        "track_to_file(endless, None, 't.h5', beads=[(32, 32)], roi_px=48)",
        "track(endless, beads=[(32, 32)], roi_px=48, frames=slice(10**12 - 1, None))",
        "build_tables(endless[:9999], numpy.arange(9999) / 999, [(32, 32)] * 50, roi_px=48)",
        "Tracker(beads=[(32, 32)], roi_px=48).fetch(timeout_s=1e9)",
    ],
)
def test_ctrl_c(call, sample, tmp_path):
    script = f"""
import beadtrack, numpy, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
frame = beadtrack.Frames({str(sample / "movie.tif")!r})[0]
endless = numpy.broadcast_to(frame, (10**12, *frame.shape))
try:
    print(flush=True)
    beadtrack.{call}
except KeyboardInterrupt:
    print("interrupted")
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "interrupted\n"
        finally:
            process.kill()
    assert not list(tmp_path.iterdir())
