#!/usr/bin/env bash
# Builds everything, with warnings as errors, and runs the tests with GCC 13, the compiler of GPU hosts. Each source is
# compiled by itself, which also shows that none depends on its unity batch. Arguments go to CMake.
# Without g++-13 on the PATH, it takes conda-forge's through micromamba, into build/gcc13-toolchain.
set -euo pipefail
cd "$(dirname "$0")/.."

export CC=gcc-13 CXX=g++-13
if ! command -v $CXX >/dev/null; then
  toolchain=$PWD/build/gcc13-toolchain
  [[ -d $toolchain ]] || micromamba create --yes --quiet --prefix "$toolchain" --channel conda-forge gxx_impl_linux-64=13
  CC=$toolchain/bin/x86_64-conda-linux-gnu-gcc CXX=$toolchain/bin/x86_64-conda-linux-gnu-g++
  # The system's C library and packages, instead of conda's sysroot.
  arch=$(uname -m)-linux-gnu
  export CFLAGS="--sysroot=/ -B/usr/lib/$arch -idirafter /usr/include/$arch"
  export LDFLAGS="-L/usr/lib/$arch -Wl,-rpath-link,/usr/lib/$arch"
  export CXXFLAGS=$CFLAGS
fi

cmake --preset release -B build/gcc13 -DBEADTRACK_UNITY=OFF -DBEADTRACK_WERROR=ON \
  -DPython_EXECUTABLE="$PWD/build/venv/bin/python" "$@"
cmake --build build/gcc13 --parallel "$(nproc)"
ctest --test-dir build/gcc13 --parallel "$(nproc)" --output-on-failure
