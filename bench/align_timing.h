#pragma once

// What align_timer and repair_timer share.

#include <chrono>
#include <ctime>
#include <string>
#include <vector>

#include "io/input_file.h"
#include "stages/compute.h"

namespace beadtrack {

/// "cpu" is one thread, "cpus" all of them, and "cuda" a GPU.
inline ComputeSettings parse_compute_settings(const std::string& name) {
  if (name != "cpu" && name != "cpus" && name != "cuda") {
    throw Error("'{}' is not cpu, cpus or cuda", name);
  }
  return {name == "cuda" ? BackendKind::cuda : BackendKind::cpu, 0, name == "cpu" ? 1 : 0};
}

/// In CPU time for one thread, which a loaded machine disturbs less, and otherwise by the clock.
template <class Work>
double measure_seconds(const ComputeSettings& where, const Work& work) {
  const std::clock_t ticks = std::clock();
  const auto start = std::chrono::steady_clock::now();
  work();
  return where.threads == 1 ? static_cast<double>(std::clock() - ticks) / CLOCKS_PER_SEC
                            : std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline std::vector<std::byte> read_whole_file(const std::string& path) {
  InputFile file(path);
  std::vector<std::byte> bytes(file.size());
  file.read(0, bytes);
  return bytes;
}

/// Calls `run` with the arguments, and prints what it throws.
template <class Run>
int run_timer(int count, char** words, const Run& run) {
  try {
    run(std::vector<std::string>(words + 1, words + count));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace beadtrack
