#!/usr/bin/env bash
# Installs what is missing, builds with warnings as errors, and runs the tests, the linters and the sanitizers.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install_dependencies.sh --lint
[[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
build/venv/bin/pip install --quiet --disable-pip-version-check --requirement scripts/requirements.txt
cmake --preset release -DBEADTRACK_WERROR=ON -DPython_EXECUTABLE="$PWD/build/venv/bin/python"
cmake --build --preset release --parallel "$(nproc)"
ctest --preset release --parallel "$(nproc)"
scripts/lint.sh
scripts/sanitize.sh
echo "All checks passed."
