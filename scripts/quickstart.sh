#!/usr/bin/env bash
# Installs what is missing, builds the programs, and tracks a simulated recording in build/example.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install_dependencies.sh
# A build that is configured already keeps its options.
[[ -e build/release/build.ninja ]] || cmake --preset release -DBEADTRACK_LOCAL_GPUS_ONLY=ON
cmake --build --preset release --parallel "$(nproc)" --target beadtrack beadtrack-gui

PATH=$PWD/build/release/bin:$PATH
mkdir -p build/example
cd build/example
show() {
  printf '\n$ %s\n' "$*"
  "$@"
}
show beadtrack simulate -o . --overwrite
show beadtrack lut stack.tif --z stack_z.csv --beads beads.csv --roi 64 -o lut.h5 --overwrite
show beadtrack track movie.tif --lut lut.h5 --fps 100 -o traces.csv --overwrite
show head -n 4 traces.csv truth.csv
printf '\nThe programs are beadtrack and beadtrack-gui in build/release/bin, and these files are in build/example.\n'
