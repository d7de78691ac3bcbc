#pragma once

#include <filesystem>

#include "io/recording_file.h"

namespace beadtrack {

/// Tracks a journal of pixels again, with the regions, tables and calibration of the live run, into a finished
/// recording. Of `hardware`, the method's settings are not used. The live run's backend gives its results bit for bit.
RecordingSummary retrack(const std::filesystem::path& pixels, OutputFile output, TrackerSettings hardware,
                         const ProgressCallback& progress = {});

}  // namespace beadtrack
