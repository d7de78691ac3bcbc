#pragma once

// What the commands that use a camera share.

#include <functional>

#include "acquire/rig_config.h"
#include "io/options.h"

namespace beadtrack {

/// Runs `work` on another thread, cancels it at Ctrl-C, and throws what it throws. Meanwhile it prints the
/// acquisition's notices, and calls `tick` ten times a second.
void supervise(Acquisition& acquisition, const std::function<void(const std::stop_token&)>& work,
               const std::function<void()>& tick = {});

}  // namespace beadtrack
