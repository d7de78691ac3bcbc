#pragma once

#include <cstdint>
#include <functional>

namespace beadtrack {

/// Receives the completed and the total units of a job; the total is 0 if unknown. An exception cancels the job.
using ProgressCallback = std::function<void(std::uint64_t done, std::uint64_t total)>;

inline void report_progress(const ProgressCallback& progress, std::uint64_t done, std::uint64_t total) {
  if (progress) {
    progress(done, total);
  }
}

/// For a job without countable units: reports in thousandths.
inline void report_fraction(const ProgressCallback& progress, double fraction) {
  report_progress(progress, static_cast<std::uint64_t>(1000 * fraction), 1000);
}

}  // namespace beadtrack
