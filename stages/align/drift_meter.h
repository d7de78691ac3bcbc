#pragma once

#include "core/frame_stages.h"

namespace beadtrack {

/// The longest jump between frames, along each axis, that is followed.
inline constexpr int max_jump_px = 48;

/// `roi_px` says how large the beads are. docs/alignment.md has the method.
std::unique_ptr<FrameAlignmentStage> make_drift_meter(const ImageFormat& format, int roi_px, int threads);

}  // namespace beadtrack
