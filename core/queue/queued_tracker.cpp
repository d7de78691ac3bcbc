#include "core/queued_tracker.h"

namespace beadtrack {

std::vector<Region> regions_around(std::span<const Bead> beads, int roi_px) {
  std::vector<Region> regions;
  for (const Bead& bead : beads) {
    require_in_some_frame(bead, 4 * max_frame_side_px);
    regions.push_back({bead.id, get_region_start(bead.x_px, roi_px), get_region_start(bead.y_px, roi_px)});
  }
  return regions;
}

void fetch_all(QueuedTracker& tracker, std::span<Result> results, const std::function<void()>& while_waiting) {
  while (!results.empty()) {
    results = results.subspan(tracker.fetch(results, std::chrono::milliseconds(100)));
    if (while_waiting && !results.empty()) {
      while_waiting();
    }
  }
}

}  // namespace beadtrack
