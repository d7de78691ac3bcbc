#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "core/settings.h"

namespace beadtrack {

enum class BenchPart : std::uint8_t { cpu, gpu, latency, live, tables, sweep };
inline constexpr std::array<std::string_view, 6> bench_part_names{"cpu", "gpu", "latency", "live", "tables", "sweep"};

struct BenchSettings {
  std::vector<BenchPart> parts{BenchPart::cpu, BenchPart::gpu, BenchPart::latency, BenchPart::live, BenchPart::tables};
  int beads = 1000;
  double seconds = 1;  ///< for each figure
  double live_seconds = 30;
  int threads = 0;           ///< as in TrackerSettings
  std::vector<int> devices;  ///< likewise
  /// Where the live run writes its traces, which it deletes. Empty is the system's temporary directory.
  std::filesystem::path directory;
};

/// Gives `print` the report line by line, as it is measured. The parts that need a GPU are left out without one.
/// `poll` is called often, and may throw to cancel. Throws at the end if the default method missed the truth.
void run_benchmark(const BenchSettings& settings, const std::function<void(std::string_view)>& print,
                   const std::function<void()>& poll);

}  // namespace beadtrack
