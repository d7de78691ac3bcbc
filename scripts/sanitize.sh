#!/usr/bin/env bash
# Runs the tests of the queue, the parsers, the engines and the C API under AddressSanitizer with UBSan.
# With --threads, it runs those that share data between threads under ThreadSanitizer instead.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-} in
  "") preset=sanitize ;;
  --threads) preset=sanitize-threads ;;
  *) echo "usage: $0 [--threads]" >&2 && exit 2 ;;
esac
cmake --preset "$preset"
cmake --build --preset "$preset" --parallel "$(nproc)"
ctest --preset "$preset" --parallel "$(nproc)"
