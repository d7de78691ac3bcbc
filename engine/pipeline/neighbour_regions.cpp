#include "engine/pipeline/neighbour_regions.h"

#include <unordered_map>

#include "core/point_grid.h"

namespace beadtrack {

NeighbourRegions::NeighbourRegions(const LookupTables* tables, std::span<const Bead> tracked) {
  if (tables == nullptr) {
    return;
  }
  std::unordered_map<std::int32_t, std::size_t> index_of;
  for (std::size_t i = 0; i < tracked.size(); ++i) {
    index_of[tracked[i].id] = i;
  }
  std::vector<PointPx> centres(tracked.size(), {NAN, NAN});
  for (const BeadTable& table : tables->beads) {
    if (const auto found = index_of.find(table.bead.id); found != index_of.end() && is_joint(table, tables->roi_px)) {
      centres[found->second] = {table.bead.x_px, table.bead.y_px};
    }
  }
  const double max_distance_px = get_max_neighbour_distance_px(tables->roi_px);
  const PointGrid grid(centres, max_distance_px);
  for (std::size_t i = 0; i < tables->beads.size() + tables->unlisted.size(); ++i) {
    const bool listed = i < tables->beads.size();
    const BeadTable& table = listed ? tables->beads[i] : tables->unlisted[i - tables->beads.size()];
    if (!is_joint(table, tables->roi_px) || (listed && index_of.contains(table.bead.id))) {
      continue;
    }
    const PointPx centre{table.bead.x_px, table.bead.y_px};
    std::size_t nearest = 0;
    PointPx offset{INFINITY, 0};
    grid.for_each_point_near(centre, max_distance_px, [&](int index) {
      if ((centre - centres[index]).length() < offset.length()) {
        nearest = index;
        offset = centre - centres[index];
      }
    });
    // One that is nearer has been listed since.
    if (offset.length() > tables->roi_px / 8.0 && offset.length() <= max_distance_px) {
      neighbours_.push_back({nearest,
                             {get_neighbour_id(i), static_cast<std::int32_t>(std::lround(offset.x)),
                              static_cast<std::int32_t>(std::lround(offset.y))}});
    }
  }
}

std::span<const Region> NeighbourRegions::append_to(std::span<const Region> regions) {
  if (neighbours_.empty()) {
    return regions;
  }
  regions_.assign(regions.begin(), regions.end());
  for (const auto& [nearest, offset] : neighbours_) {
    regions_.push_back({offset.bead, regions[nearest].left + offset.left, regions[nearest].top + offset.top});
  }
  return regions_;
}

}  // namespace beadtrack
