#pragma once

#include <memory>

#include "devices/camera.h"
#include "devices/cameras/stamped_counter.h"
#include "io/frame_source.h"

namespace beadtrack {

/// Plays the frames once from each `start`, and loses none. Their times are those of the rate that is set; or else
/// the file's; or else those of 100 Hz. Only the rate and the crop can be set.
std::shared_ptr<Camera> make_file_camera(std::unique_ptr<FrameSource> frames, bool paced = true,
                                         StampedCounter counter = {});

}  // namespace beadtrack
