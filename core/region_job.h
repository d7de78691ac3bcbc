#pragma once

#include <algorithm>

#include "core/image.h"
#include "core/kernel_data.h"

namespace beadtrack {

/// The job for the region at (left, top) of the full frame, without a table. `image` is the part of that frame
/// which starts at (image_left, image_top); its sides count as the frame's edges.
inline RegionJob make_region_job(const ImageView& image, int image_left, int image_top, int left, int top, int roi_px) {
  const int x = left - image_left;
  const int y = top - image_top;
  const ImageView part = image.crop(x, y, roi_px, roi_px);
  RegionJob job{};
  job.table = -1;
  job.type = image.type;
  if (part.width > 0) {
    job.pixels = part.data;
    job.pitch_bytes = static_cast<std::uint32_t>(part.pitch_bytes);
    job.left = static_cast<std::uint16_t>(std::max(left, image_left));
    job.top = static_cast<std::uint16_t>(std::max(top, image_top));
    job.columns = static_cast<std::uint16_t>(part.width);
    job.rows = static_cast<std::uint16_t>(part.height);
    job.skip_x = static_cast<std::uint8_t>(std::max(-x, 0));
    job.skip_y = static_cast<std::uint8_t>(std::max(-y, 0));
    job.frame_edges =
        static_cast<std::uint8_t>((x <= 0 ? 1 : 0) | (y <= 0 ? 2 : 0) | (x + roi_px >= image.width ? 4 : 0) |
                                  (y + roi_px >= image.height ? 8 : 0));
  }
  return job;
}

}  // namespace beadtrack
