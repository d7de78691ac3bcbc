#pragma once

#include <memory>

#include "core/queued_tracker.h"

namespace beadtrack {

/// Validates the settings. `BackendKind::automatic` takes the GPUs if there are any, and the CPU otherwise. When the
/// last GPU fails the CPU takes over, with a notice.
std::unique_ptr<QueuedTracker> make_tracker(const TrackerSettings& settings);

}  // namespace beadtrack
