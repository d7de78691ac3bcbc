#include "io/recording.h"

#include <fmt/core.h>

namespace beadtrack {

Result make_unmeasured_result(const FrameInfo& frame, std::int32_t bead, Status status) {
  constexpr float unknown = std::numeric_limits<float>::quiet_NaN();
  return {frame.number, frame.time_s, unknown, unknown, unknown, unknown, unknown, unknown, unknown, bead, status};
}

std::string describe_change(const Record& record) {
  if (const auto* processing = std::get_if<ProcessingRecord>(&record)) {
    return fmt::format("{} radial weights, pixel repair {}, frame alignment {}", processing->radial_weights.size(),
                       processing->stages.repair_pixels ? "on" : "off", processing->stages.align_frames ? "on" : "off");
  }
  return std::holds_alternative<TablesRecord>(record)        ? "new lookup tables"
         : std::holds_alternative<CalibrationRecord>(record) ? "new pixel calibration"
                                                             : "";
}

}  // namespace beadtrack
