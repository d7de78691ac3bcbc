#pragma once

// Whether lookup tables suit the frames to track. What either side does not record is not checked.

#include <functional>
#include <initializer_list>

#include "core/lookup_table.h"

namespace beadtrack {

/// Throws unless one of the frames' pixel sizes is that of the tables. Values that are not positive are unknown.
void require_same_pixel_size(const LookupTables& tables, std::initializer_list<double> nm_per_px);

/// Throws if the tables were built on a crop with another origin on the sensor.
void require_same_crop(const LookupTables& tables, std::array<int, 2> crop_origin_px);
/// For frames that do not record their origin. If their size is not the stack's, `read_frame` must show the beads where
/// the tables were built.
void require_same_crop(const LookupTables& tables, const ImageFormat& frames, const std::function<Image()>& read_frame);

}  // namespace beadtrack
