#!/usr/bin/env bash
# Installs the Python package from a wheel and from git, each into a new environment outside the checkout, and tracks
# the sample recording with each. It tests the last commit. Arguments, such as -Ccmake.define.BEADTRACK_CUDA=OFF, go
# to both builds.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1
# The same path within both source trees, so that a compiler cache serves the second build.
build_options=(-Cbuild-dir=build/wheel "$@")

cp -r "$checkout/data/two_beads" sample
cat >check.py <<'PYTHON'
import subprocess
import sys
from importlib import metadata, resources

import numpy as np

import beadtrack
import beadtrack.stages

assert beadtrack.__file__.startswith(sys.prefix), beadtrack.__file__
assert beadtrack.__version__ == metadata.version("beadtrack")
assert all((resources.files("beadtrack") / name).is_file() for name in ("py.typed", "_core.pyi", "_stages.pyi"))
assert all(file.parts[0].startswith("beadtrack") for file in metadata.files("beadtrack"))

tables = beadtrack.build_tables("sample/stack.tif", "sample/stack_z.csv", "sample/beads.csv", roi_px=48)
traces = beadtrack.track("sample/movie.tif", tables)
error_um = np.abs(traces.z_um.ravel() - np.genfromtxt("sample/truth.csv", delimiter=",", names=True)["z_um"]).max()
assert traces.ok.all() and error_um < 0.05, error_um
for module in ("_core", "_stages"):
    dynamic_section = subprocess.check_output(["readelf", "-d", sys.modules[f"beadtrack.{module}"].__file__], text=True)
    assert "libstdc++" not in dynamic_section, module
assert beadtrack.stages.fftshift([0, 1, 2]).tolist() == [2, 0, 1]
print(f"{sys.argv[1]}: {traces}, z within {1000 * error_um:.0f} nm of the truth")
PYTHON

python3 -m venv from_wheel
git clone --quiet "$checkout" source
from_wheel/bin/pip wheel --quiet --no-deps --wheel-dir wheels "${build_options[@]}" ./source
rm -rf source
from_wheel/bin/pip install --quiet wheels/*.whl
from_wheel/bin/python check.py "$(basename wheels/*.whl)"

python3 -m venv from_git
from_git/bin/pip install --quiet "${build_options[@]}" "git+file://$checkout"
from_git/bin/python check.py "git+file://$checkout"
