#pragma once

#include <vector>

#include "acquire/live_tracking.h"

namespace beadtrack {

/// One bead in one frame, beside the model that the tracker fits to it.
struct BeadInspection {
  std::int32_t bead = 0;
  int roi_px = 0;
  std::vector<float> pixels{};  ///< [roi_px][roi_px], calibrated; NaN where the tracker ignores them
  std::vector<float> model{};   ///< likewise; empty without a table, or if no bead is there
  /// Means over rings about the bead's centre. The second is empty with the model.
  std::vector<double> radius_px{};
  std::vector<double> measured_profile{};
  std::vector<double> model_profile{};
  double residual_rms = not_measured;
};

/// The table that tracks this bead, its own or a borrowed one; null if there is none.
const BeadTable* get_table_for(const LookupTables* tables, std::int32_t bead);

BeadInspection inspect_bead(const ImageView& frame, const Bead& bead, const BeadSetup& setup,
                            const MethodSettings& settings);

/// A table's rings, from the bead's centre to half the region and over all of its z.
struct TableImage {
  int radii = 0;
  int planes = 0;
  std::vector<float> values{};  ///< [planes][radii]; the first and last of each lie on the ends of the range
};

TableImage get_image_of(const BeadTable& table, int roi_px);

}  // namespace beadtrack
