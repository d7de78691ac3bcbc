#pragma once

#include "core/frame_stages.h"
#include "core/settings.h"

namespace beadtrack {

/// The stages that `settings` enables. They run on the CPU whichever backend tracks, since they touch a small fraction
/// of each frame, and their results do not depend on `tracker.threads`. Alignment throws for frames that are too small:
/// here, or if `format` is empty because it is not known yet, when it measures one.
FrameStages make_frame_stages(const FrameStageSettings& settings, const ImageFormat& format,
                              const TrackerSettings& tracker);

}  // namespace beadtrack
