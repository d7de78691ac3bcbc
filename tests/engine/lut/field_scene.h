#pragma once

#include "engine/tracking_pipeline.h"
#include "tests/core/queue/support.h"

namespace beadtrack {

/// Beads with analytic rings that add up, independent of the product's simulator.
struct FieldScene {
  static constexpr int roi_px = 48;

  ImageFormat format{120, 100, PixelType::f32};
  std::vector<Bead> beads{{0, 50.3, 49.6}};
  double dust_contrast = 0;  ///< RMS
  int dust_seed = 1;
  // These three turn with the bead.
  double ellipticity = 0;
  double lopsidedness = 0;
  double ring_shift = 0;
  double stage_error_um = 0;  ///< RMS, of the focus stack
  bool mosaic = false;        ///< rings end at their region's border

  struct Score {
    double ok_fraction = 0;
    std::array<double, 3> error{};             ///< RMS, in pixels and micrometres, less each bead's mean
    std::array<double, 3> error_over_sigma{};  ///< RMS
    std::vector<Result> results;
    std::vector<std::string> notices;
  };

  /// For the first `listed_count` beads.
  [[nodiscard]] LookupTables build_tables(std::size_t listed_count = 100, int threads = 0) const;
  /// Tracks the first `tracked_count` beads as they wander, and turn once if `turning`.
  [[nodiscard]] Score track(const LookupTables& tables, TrackerSettings settings, std::size_t tracked_count = 100,
                            bool turning = false) const;
};

}  // namespace beadtrack
