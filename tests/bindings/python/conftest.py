import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import beadtrack

ROOT = Path(__file__).parents[3]


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        metafunc.parametrize("backend", ["cpu", "cuda"], indirect=True)


@pytest.fixture
def backend(request):
    try:
        beadtrack.Tracker(beads=[(20, 20)], roi_px=32, backend=request.param)
    except beadtrack.Error as error:
        if request.param == "cpu" or os.environ.get("BEADTRACK_REQUIRE_GPU"):
            raise
        pytest.skip(str(error))
    return request.param


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def sample():
    return ROOT / "data/two_beads"


@pytest.fixture(scope="session")
def movie(sample):
    frames = beadtrack.Frames(sample / "movie.tif")[:]
    frames.flags.writeable = False
    return frames


@pytest.fixture(scope="session")
def tables(sample):
    return beadtrack.build_tables(sample / "stack.tif", sample / "stack_z.csv", sample / "beads.csv", roi_px=48)


@pytest.fixture(scope="session")
def true_xyz():
    """[frame, bead, 3], from a truth.csv."""

    def read(directory):
        rows = np.genfromtxt(directory / "truth.csv", delimiter=",", names=True)
        return np.stack([rows["x_px"], rows["y_px"], rows["z_um"]], -1).reshape(int(rows["frame"][-1]) + 1, -1, 3)

    return read


@pytest.fixture(scope="session")
def assert_same():
    """Every field of two arrays of results, bit for bit."""

    def check(first, second):
        for name in first.dtype.names:
            np.testing.assert_array_equal(first[name], second[name], err_msg=name, strict=True)

    return check


@pytest.fixture(scope="session")
def program():
    """Runs the command line in a directory."""
    if "BEADTRACK_PROGRAM" not in os.environ:
        pytest.skip("BEADTRACK_PROGRAM does not name the program")

    def run(directory, arguments, check=True):
        command = [os.environ["BEADTRACK_PROGRAM"], *arguments.split()]
        outcome = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
        assert not check or outcome.returncode == 0, outcome.stderr
        return outcome

    return run
