#pragma once

#include "core/backend.h"
#include "cputrack/region_kernel.h"

namespace beadtrack {

/// `settings.threads` lanes, each with a kernel of its own.
std::unique_ptr<Backend> make_cpu_backend(const TrackerSettings& settings, const KernelChoice& kernel);

}  // namespace beadtrack
