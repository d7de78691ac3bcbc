import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import beadtrack


@pytest.fixture(scope="module")
def archive(program, tmp_path_factory, true_xyz):
    """Beads in a row, which drift past each other's positions. whole.h5 is one run."""
    directory = tmp_path_factory.mktemp("archive")
    program(
        directory, "simulate -o . --beads 2 --roi 48 --spacing 64 --frames 1800 --drift-x 0.06 --z-start 2 --z-end 5"
    )
    program(directory, "lut stack.tif --z stack_z.csv --beads beads.csv --roi 48 -o lut.h5")
    program(directory, "track movie.tif --lut lut.h5 -o whole.h5")
    assert np.abs(beadtrack.read_traces(directory / "whole.h5").xyz - true_xyz(directory)).max() < 0.15
    return directory


def test_the_slurm_lines_of_the_manual(root, archive, assert_same):
    """Runs what they wrap, as three tasks."""
    block = re.search(r"```sh\n(mkdir[^`]*sbatch[^`]*)```", (root / "docs/clusters.md").read_text())[1]
    track, merge = (shlex.split(wrapped)[0] for wrapped in re.findall(r"--wrap ('.*?')", block, re.DOTALL))
    path = f"{Path(os.environ['BEADTRACK_PROGRAM']).parent}:{os.environ['PATH']}"
    (archive / "parts").mkdir()
    for command, task in [(track, 2), (track, 0), (track, 1), (merge, 0)]:
        names = {"PATH": path, "SLURM_ARRAY_TASK_ID": str(task), "SLURM_ARRAY_TASK_COUNT": "3"}
        subprocess.run(command, shell=True, cwd=archive, env=os.environ | names, check=True)
    assert_same(*(beadtrack.read_traces(archive / name).results for name in ("traces.h5", "whole.h5")))


def test_the_dask_example(root, archive, assert_same):
    pytest.importorskip("distributed")
    arguments = ["movie.tif", "lut.h5", "dask.h5", "--parts", "4", "--workers", "2"]
    subprocess.run([sys.executable, root / "docs/examples/track_with_dask.py", *arguments], cwd=archive, check=True)
    assert_same(*(beadtrack.read_traces(archive / name).results for name in ("dask.h5", "whole.h5")))


def test_parts_from_python_and_the_command_line_merge(program, archive, tmp_path):
    program(archive, f"track movie.tif --lut lut.h5 --frames 1500: -o {tmp_path}/b.h5")
    frames = beadtrack.Frames(archive / "movie.tif")[:]
    beadtrack.track_to_file(frames, archive / "lut.h5", tmp_path / "a.h5", frames=slice(0, 1500))
    merged = beadtrack.merge(tmp_path.glob("?.h5"), tmp_path / "merged.csv")
    assert merged == (range(1800), 0, [])
    program(archive, f"track movie.tif --lut lut.h5 -o {tmp_path}/whole.csv")
    assert (tmp_path / "merged.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_refusals(program, movie, tables, tmp_path):
    for index in range(3):
        beadtrack.track_to_file(movie, tables, tmp_path / f"{index}.h5", part=(index, 3), nm_per_px=65)
    beadtrack.track_to_file(movie, tables, tmp_path / "qi.h5", part=(1, 3), method="qi")
    for parts, words in [("0.h5 2.h5", "10:20 are missing"), ("0.h5 qi.h5 2.h5", "method: qi"), ("0.h5 1.h5", "20:30")]:
        outcome = program(tmp_path, f"merge {parts} -o out.h5", check=False)
        assert (outcome.returncode, outcome.stderr.count("\n")) == (1, 1)
        assert words in outcome.stderr
        with pytest.raises(beadtrack.Error, match=words):
            beadtrack.merge([tmp_path / name for name in parts.split()], tmp_path / "out.h5")
    assert "also an input" in program(tmp_path, "merge 0.h5 1.h5 2.h5 -o 1.h5 --overwrite", check=False).stderr
    with pytest.raises(beadtrack.Error, match="also an input"):
        beadtrack.merge(tmp_path.glob("?.h5"), tmp_path / "1.h5", overwrite=True)
    assert "0:20" in program(tmp_path, "merge 1.h5 -o out.h5 0.h5 --partial").stdout
    assert beadtrack.read_traces(tmp_path / "out.h5").nm_per_px == (65, 65)
