#include "engine/table_provenance.h"

#include <cmath>

#include "core/error.h"
#include "core/point_grid.h"
#include "engine/find/ring_object.h"

namespace beadtrack {

void require_same_pixel_size(const LookupTables& tables, std::initializer_list<double> nm_per_px) {
  // Rings that are 0.1% larger read as about 10 nm of z.
  constexpr double tolerance = 0.002;
  const double expected_nm = tables.provenance.nm_per_px;
  double mismatch_nm = 0;
  for (const double size_nm : nm_per_px) {
    if (std::abs(size_nm - expected_nm) <= tolerance * expected_nm) {
      return;
    }
    mismatch_nm = size_nm > 0 ? size_nm : mismatch_nm;
  }
  if (expected_nm > 0 && mismatch_nm > 0) {
    throw Error(
        "the lookup tables were built at a pixel size of {0:.5g} nm, but the frames have {1:.5g} nm; build tables at "
        "this magnification, or give --nm-per-px {0:.5g} if it is the same",
        expected_nm, mismatch_nm);
  }
}

void require_same_crop(const LookupTables& tables, std::array<int, 2> crop_origin_px) {
  if (const auto origin = tables.provenance.crop_origin_px.value_or(crop_origin_px); origin != crop_origin_px) {
    throw Error(
        "the lookup tables were built on a crop from ({}, {}), but the frames start at ({}, {}); find or list the "
        "beads in this crop (--beads)",
        origin[0], origin[1], crop_origin_px[0], crop_origin_px[1]);
  }
}

void require_same_crop(const LookupTables& tables, const ImageFormat& frames,
                       const std::function<Image()>& read_frame) {
  const auto [width, height] = tables.provenance.frame_size_px;
  if (width == 0 || (width == frames.width && height == frames.height)) {
    return;
  }
  PointGrid objects(frames, tables.roi_px);
  for (const RingObject& object : detect_rings(read_frame().view(), tables.roi_px, 0)) {
    objects.add(object.centre);
  }
  const auto found_count = std::ranges::count_if(tables.beads, [&](const BeadTable& table) {
    return objects.has_point_near({table.bead.x_px, table.bead.y_px}, tables.roi_px / 4.0);
  });
  if (2 * found_count <= std::ssize(tables.beads)) {
    throw Error(
        "the lookup tables were built on frames of {} x {} px, but these are {} x {}, and only {} of {} beads are "
        "where they were; give their positions in this crop with --beads",
        width, height, frames.width, frames.height, found_count, tables.beads.size());
  }
}

}  // namespace beadtrack
