#!/usr/bin/env bash
# Usage: scripts/fuzz.sh [SECONDS [PARSER...]]
# Fuzzes each parser for SECONDS (120), and fails at the end if any crashed, hung or took more than 1 GB.
# Needs clang-22 with libclang-rt-22-dev and lld-22, and the tests built in $BUILD (build/release), whose files are the seeds.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1-120}
tests=${BUILD-build/release}/bin
out=$PWD/build/fuzz
flags="-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fno-sanitize-recover=all"
flags+=" -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow"
flags+=" --gcc-install-dir=$(dirname "$(c++ -print-libgcc-file-name)")"

cmake -G Ninja -B "$out" -DCMAKE_PROJECT_INCLUDE=tests/fuzz/target.cmake -DCMAKE_BUILD_TYPE=Fuzz \
  -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
  -DCMAKE_CXX_FLAGS_FUZZ="$flags" \
  -DBEADTRACK_CUDA=OFF -DBEADTRACK_ARAVIS=OFF -DBEADTRACK_VIDEO=OFF -DBEADTRACK_TESTS=OFF \
  -DBEADTRACK_GUI=OFF -DBEADTRACK_PYTHON=OFF >/dev/null
cmake --build "$out" --target beadtrack_fuzz

if [[ ! -d $out/seeds ]]; then
  mkdir "$out/seeds"
  for test in io_test engine_test; do
    BEADTRACK_FUZZ_SEEDS=$out/seeds "$tests/$test" >/dev/null
  done
fi

mkdir -p "$out/findings"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
parsers=$("$out/bin/beadtrack_fuzz")
failed=()
while read -r parser extension; do
  (($# < 2)) || [[ " ${*:2} " == *" $parser "* ]] || continue
  corpus=$out/corpus/$parser
  mkdir -p "$corpus"
  find "$out/seeds" -name "*$extension*" -size -64k -exec cp -t "$corpus" {} +
  # HDF5 itself crashes and hangs on metadata that has no checksum. That is counted, and the search goes on.
  in_hdf5=0
  end=$((SECONDS + seconds))
  while ((SECONDS < end)); do
    BEADTRACK_FUZZ_PARSER=$parser BEADTRACK_FUZZ_CORPUS=$corpus BEADTRACK_FUZZ_SCRATCH=$scratch \
      ASAN_OPTIONS=quarantine_size_mb=32:allocator_may_return_null=1 LSAN_OPTIONS=suppressions=tests/leaks.supp \
      "$out/bin/beadtrack_fuzz" "$corpus" -max_total_time=$((end - SECONDS)) -max_len=65536 -rss_limit_mb=1024 \
      -timeout=20 -artifact_prefix="$out/findings/$parser-" 2>"$out/$parser.log" && break
    if ! grep -m 12 -E '^ +#[0-9]+ ' "$out/$parser.log" | grep -q libhdf5; then
      failed+=("$parser")
      break
    fi
    in_hdf5=$((in_hdf5 + 1))
  done
  echo "$parser: $(grep -m 1 -E 'DONE|SUMMARY' "$out/$parser.log")"
  ((in_hdf5 == 0)) || echo "$parser: stopped $in_hdf5 times inside HDF5"
done <<<"$parsers"
if ((${#failed[@]})); then
  echo "Failed: ${failed[*]}; see $out/PARSER.log and $out/findings" >&2
  exit 1
fi
