#pragma once

#include <array>
#include <span>
#include <vector>

#include "io/trace_source.h"

namespace beadtrack {

/// A position to subtract, with its variances. NaN where it is unknown.
struct Origin {
  std::array<double, 3> position{not_measured, not_measured, not_measured};
  std::array<double, 3> variance{};
  std::int32_t reference_count = 0;
};

/// The mean position of some beads. One that is not seen in a frame is left out without making a step: each has its
/// offset from the mean, taken from the first frames in which all are seen. One that moves far more than the
/// others is left out from then on.
class ReferenceMean {
 public:
  /// Throws if there is no such frame.
  ReferenceMean(TraceSource& traces, std::span<const int> columns);

  /// From a result for each of the columns.
  [[nodiscard]] Origin operator()(std::span<const Result> references) const;

  /// One line for each reference that is left out.
  [[nodiscard]] const std::vector<std::string>& get_warnings() const { return warnings_; }

 private:
  void find_moving_references(TraceSource& traces, std::span<const int> columns);

  std::vector<std::uint64_t> end_frames_;  ///< from which each is left out
  std::vector<std::string> warnings_;
  std::vector<std::array<double, 3>> offsets_;
};

/// Returns whether the result lost a number by it; it is then not `ok`.
bool subtract_origin(const Origin& origin, Result& result);

}  // namespace beadtrack
