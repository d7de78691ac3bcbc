#!/usr/bin/env bash
# On Debian 12: cross-builds beadtrack.dll for the CPU, runs the C tests on it under Wine, and installs it in
# build/windows/ARCH/install. docs/installing.md lists the packages that this needs.
#
# usage: scripts/windows.sh [--dependencies-only] [x86_64] [i686]
#
# HDF5, Highway and fmt are built once, from Debian's source packages, in $BEADTRACK_WINDOWS_CACHE.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
cache=${BEADTRACK_WINDOWS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/beadtrack-windows}
wine=${WINE:-wine}
export WINEPREFIX=$cache/wine WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml="

dependencies_only=false
architectures=()
for argument; do
  case $argument in
    --dependencies-only) dependencies_only=true ;;
    x86_64 | i686) architectures+=("$argument") ;;
    *) echo "usage: $0 [--dependencies-only] [x86_64] [i686]" >&2 && exit 2 ;;
  esac
done
((${#architectures[@]})) || architectures=(x86_64 i686)
for tool in "$wine" cmake ninja dpkg-source "${architectures[@]/%/-w64-mingw32-g++-posix}"; do
  command -v "$tool" >/dev/null || { echo "$0: $tool is missing; see docs/installing.md" >&2 && exit 1; }
done

# With package lists of its own, so that the system needs no deb-src lines.
fetch_sources() (
  rm -rf "$cache/sources"
  mkdir -p "$cache/sources/lists/partial"
  cd "$cache/sources"
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Origin: Debian' 'Created-By: Packages' |
    sort -u >debian.list
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/debian.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
    -o "Dir::Cache=$PWD")
  "${apt[@]}" update
  "${apt[@]}" source --download-only fmtlib hdf5 highway
  dpkg-source --no-check --extract fmtlib_*.dsc fmt
  dpkg-source --no-check --extract highway_*.dsc highway
  # Debian's patches are for its autotools build.
  dpkg-source --no-check --skip-patches --extract hdf5_*.dsc hdf5
  # HDF5 1.10.8 includes this header, which mingw lacks, and uses nothing of it.
  sed -i '\|#include <sys/wait.h>|d' hdf5/src/H5private.h
  # Most of HDF5's compile time would go to reading windows.h again for each file.
  cat >precompile.cmake <<'END'
add_compile_definitions(WIN32_LEAN_AND_MEAN= NOGDI=)
cmake_language(DEFER CALL target_precompile_headers hdf5-static PRIVATE <H5public.h> <winsock2.h>)
END
  touch fetched
)

configure() {
  cmake -G Ninja --toolchain "$root/cmake/mingw.cmake" -DMINGW_ARCH="$arch" -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_CROSSCOMPILING_EMULATOR="$wine" "$@"
}

# They are not optimised, since no inner loop calls them: traces go to HDF5 as whole chunks.
dependency() (
  name=$1 build=$cache/$arch/$1
  shift
  [[ -e $build/installed ]] && return
  # HDF5's probes leave their answers in the working directory.
  mkdir -p "$build" && cd "$build"
  configure -S "$cache/sources/$name" -B "$build" -DCMAKE_INSTALL_PREFIX="$prefix" -DBUILD_SHARED_LIBS=OFF \
    -DBUILD_TESTING=OFF -DCMAKE_{C,CXX}_FLAGS_RELEASE="-O0 -DNDEBUG -w" -DCMAKE_EXE_LINKER_FLAGS=-static -Wno-dev \
    -DCMAKE_POLICY_VERSION_MINIMUM=3.5 "$@"
  cmake --build "$build" --target install
  touch installed
)

[[ -e $cache/sources/fetched ]] || fetch_sources
[[ -e $WINEPREFIX/system.reg ]] || "$wine" wineboot --init

for arch in "${architectures[@]}"; do
  prefix=$cache/$arch/prefix
  dependency fmt -DFMT_TEST=OFF -DFMT_DOC=OFF
  dependency highway -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
  dependency hdf5 -DHDF5_BUILD_{CPP_LIB,EXAMPLES,HL_LIB,TOOLS,UTILS}=OFF -DHDF5_{DISABLE_COMPILER_WARNINGS,NO_PACKAGES}=ON \
    -DHDF5_ENABLE_Z_LIB_SUPPORT=ON -DZLIB_LIBRARY="/usr/$arch-w64-mingw32/lib/libz.a" \
    -DCMAKE_PROJECT_HDF5_INCLUDE="$cache/sources/precompile.cmake"
  $dependencies_only && continue

  build=build/windows/$arch
  configure -B "$build" -DBEADTRACK_C_LIBRARY_ONLY=ON -DBEADTRACK_CUDA=OFF \
    -DCMAKE_FIND_ROOT_PATH="$prefix" -DEigen3_DIR=/usr/share/eigen3/cmake \
    -DHDF5_ROOT="$prefix" -DHDF5_USE_STATIC_LIBRARIES=ON -DZLIB_LIBRARY="/usr/$arch-w64-mingw32/lib/libz.a"
  cmake --build "$build"
  ctest --test-dir "$build" --output-on-failure --no-tests=error --timeout 600
  cmake --install "$build" --strip --prefix "$build/install"
done
