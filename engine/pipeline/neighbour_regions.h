#pragma once

#include "core/queued_tracker.h"

namespace beadtrack {

/// Regions for the beads that are not tracked, but must be subtracted from those that are. Each keeps the offset from
/// the nearest tracked bead that it had in the focus stack.
class NeighbourRegions {
 public:
  NeighbourRegions() = default;
  NeighbourRegions(const LookupTables* tables, std::span<const Bead> tracked);

  /// The `regions` of the tracked beads, and then these. Valid until the next call.
  std::span<const Region> append_to(std::span<const Region> regions);

 private:
  struct Neighbour {
    std::size_t nearest;  ///< index of a tracked bead
    Region offset;
  };

  std::vector<Neighbour> neighbours_;
  std::vector<Region> regions_;
};

}  // namespace beadtrack
