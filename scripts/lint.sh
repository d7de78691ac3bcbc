#!/usr/bin/env bash
# Checks formatting, lint and types, and fails at the end if any check did.
# It needs the build/release and build/venv that check.sh makes.
set -euo pipefail
cd "$(dirname "$0")/.."

list_sources() { git ls-files --cached --others --exclude-standard -- "$@"; }

check_clang_format() { list_sources '*.h' '*.c' '*.cpp' '*.cuh' '*.cu' | xargs clang-format-22 --dry-run --Werror; }
check_ruff() { build/venv/bin/ruff check . && build/venv/bin/ruff format --check .; }
# The package is checked in the build directory, where it has its generated stubs.
check_mypy() { list_sources '*.py' ':!tests' ':!bindings' | xargs build/venv/bin/mypy build/release/python/beadtrack; }
# Every C and C++ file of this build. clang cannot read nvcc's flags, so the kernels' maths is checked through the CPU tracker.
check_clang_tidy() {
  mkdir -p build/release/lint
  sed -E 's/ (--param=[^ ]+|-fvect-cost-model=[a-z]+|-funswitch-loops|-Werror)//g' build/release/compile_commands.json \
    >build/release/lint/compile_commands.json
  sed -nE 's/^ *"file": "(.*\.(c|cpp|cxx))",?$/\1/p' build/release/compile_commands.json | sort -u |
    xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy-22 -p build/release/lint --quiet --extra-arg=-w \
      --extra-arg="--gcc-install-dir=$(dirname "$("${CXX:-c++}" -print-libgcc-file-name)")" 2>&1 |
    sed -E '/^[0-9]+ warnings? generated\.$/d'
}

failed=()
for linter in clang_format ruff mypy clang_tidy; do
  echo "== $linter"
  "check_$linter" || failed+=("$linter")
done
if ((${#failed[@]})); then
  echo "Failed: ${failed[*]}" >&2
  exit 1
fi
