#!/usr/bin/env bash
# Installs a finished build outside the checkout, by `cmake --install` and from the .deb, and uses each as a user would:
# the program tracks the sample, and the C example is built through find_package and through pkg-config, and run.
#
# usage: scripts/check_install.sh [BUILD_DIRECTORY]   (build/release without one; the .deb is left there)
set -euo pipefail
build=$(realpath "${1:-$(dirname "$0")/../build/release}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() { echo "$0: $*" >&2 && exit 1; }

check_program() {
  local program=$1/bin/beadtrack data=$1/share/doc/beadtrack/data/two_beads
  "$program" lut "$data/stack.tif" --z "$data/stack_z.csv" --beads "$data/beads.csv" --roi 48 -o lut.h5
  "$program" track "$data/movie.tif" --lut lut.h5 -o traces.csv
  # Both files have a row for each frame and bead, in the same order.
  paste -d , <(cut -d , -f 4-6 traces.csv) <(cut -d , -f 3-5 "$data/truth.csv") | awk -F , '
    NR > 1 && !/nan/ && ($1 - $4)^2 + ($2 - $5)^2 < 0.03^2 && ($3 - $6)^2 < 0.01^2 { ++good }
    END { print good + 0 " of 60 positions meet the truth"; exit good != 60 }'
}

check_library() {
  local prefix=$1 example=$1/share/doc/beadtrack/docs/examples/camera_loop.c
  cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(beadtrack 0.1 REQUIRED PATHS "$prefix" NO_DEFAULT_PATH)
add_executable(camera_loop "$example")
target_link_libraries(camera_loop PRIVATE beadtrack::beadtrack m)
END
  cmake -S . -B by_cmake >/dev/null
  cmake --build by_cmake >/dev/null
  by_cmake/camera_loop by_cmake.h5 | tail -n 1

  local -x PKG_CONFIG_LIBDIR
  PKG_CONFIG_LIBDIR=$(dirname "$(find "$prefix" -name beadtrack.pc)")
  # shellcheck disable=SC2046
  cc -std=c99 "$example" $(pkg-config --cflags --libs beadtrack) -lm -o by_pkg_config
  LD_LIBRARY_PATH=$(pkg-config --variable=libdir beadtrack) ./by_pkg_config by_pkg_config.h5 | tail -n 1
  "$prefix/bin/beadtrack" info by_pkg_config.h5
}

check_desktop_entry() {
  local entries=("$1"/share/applications/*.desktop)
  [[ -f ${entries[0]} ]] || fail "there is no desktop entry"
  desktop-file-validate "${entries[@]}"
  local program icon
  program=$(sed -nE 's/^Exec=([^ ]+).*/\1/p' "${entries[0]}")
  icon=$(sed -n 's/^Icon=//p' "${entries[0]}")
  [[ -n $(find "$1/share" -name "$icon.svg" -o -name "$icon.png") ]] || fail "the icon $icon is not installed"
  QT_QPA_PLATFORM=offscreen "$1/bin/$program" --version
}

# check NAME PREFIX
check() (
  echo "== $1"
  mkdir "$work/$1"
  cd "$work/$1"
  while read -r file; do
    if readelf -d "$file" 2>/dev/null | grep -E 'RPATH|RUNPATH' | grep -F "$build"; then
      fail "$file looks for libraries in the build directory"
    fi
  done < <(find "$2/bin" "$2"/lib* -type f)
  # Nothing may depend on the compiler's libstdc++ being on the system.
  ldd "$2/bin/beadtrack" | grep 'libstdc++' | grep -qF "$2/" || fail "beadtrack does not load the libstdc++ that it carries"
  if readelf -d "$(find "$2" -name libbeadtrack.so)" | grep -F 'libstdc++'; then
    fail "libbeadtrack.so needs a shared libstdc++"
  fi
  check_program "$2"
  check_library "$2"
  if [[ -e $build/bin/beadtrack-gui ]]; then
    check_desktop_entry "$2"
  else
    echo "beadtrack-gui was not built, so there is no desktop entry to check"
  fi
)

cmake --install "$build" --prefix "$work/prefix" >/dev/null
check installed "$work/prefix"

cpack --config "$build/CPackConfig.cmake" -B "$work/package"
package=$(echo "$work"/package/*.deb)
dpkg-deb --field "$package" Package Version Depends
# apt must be able to meet its dependencies. The files are then tried without touching the system.
apt-get --simulate install "$package" >/dev/null
dpkg-deb --extract "$package" "$work/root"
check from_deb "$work/root/usr"
cp "$package" "$build"
echo "All installation checks passed. The package is $build/$(basename "$package")."
