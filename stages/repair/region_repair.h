#pragma once

#include "core/frame_stages.h"

namespace beadtrack {

/// The default rule of stages/align/pixel_repair.h at radius 1, with each region's own noise.
std::unique_ptr<PixelRepairStage> make_region_repair(int threads);

}  // namespace beadtrack
