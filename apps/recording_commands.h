#pragma once

#include <filesystem>

#include "io/recording_file.h"

namespace beadtrack {

/// One line with the beads and the counts of frames; warns of any damage even if `quiet`.
void print_recording(const std::filesystem::path& path, const RecordingSummary& summary, bool quiet = false);

/// Finishes the recording first, if it was cut short.
void describe_recording(const std::filesystem::path& path, bool json);

}  // namespace beadtrack
