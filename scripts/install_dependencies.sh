#!/usr/bin/env bash
# Installs what is missing to build and test beadtrack on Debian 12 or Ubuntu 24.04. With --lint, the linters too.
# Neither has the toolchain, which it only checks; their own g++ serves as the host compiler of nvcc.
set -euo pipefail

packages=(
  g++ ninja-build pkg-config
  libcli11-dev libeigen3-dev libfmt-dev libgmock-dev libgtest-dev libhdf5-dev libhwy-dev libpng-dev libtiff-dev
  libtomlplusplus-dev libturbojpeg0-dev
  libaravis-dev libusb-1.0-0-dev
  libfftw3-dev libopencv-videoio-dev libpugixml-dev libsimdjson-dev python3-dev
  qt6-base-dev qt6-qpa-plugins libgl-dev libqcustomplot-dev fonts-dejavu-core
)
case "${1-}" in
  "") ;;
  # clang-format's output changes between versions.
  --lint) packages+=(clang-format-22 clang-tidy-22 git python3-venv) ;;
  *) echo "usage: $0 [--lint]" >&2 && exit 2 ;;
esac

# require_version NAME MINIMUM FOUND
require_version() {
  if [[ $(printf '%s\n' "$2" "$3" | sort --version-sort | head -n 1) != "$2" ]]; then
    echo "beadtrack needs GCC 16 and CMake 4.4, but $1 is ${3:-missing}: install both (see docs/building.md)" >&2
    exit 1
  fi
}
require_version CMake 4.4 "$(cmake --version 2>/dev/null | sed -n '1s/.* //p' || true)"
require_version "${CXX:-c++}" 13 "$("${CXX:-c++}" -dumpversion 2>/dev/null || true)"

if ! command -v apt-get >/dev/null; then
  echo "$0: there is no apt-get here; install your system's equivalents of: ${packages[*]}" >&2
  exit 1
fi

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing[@]}"
