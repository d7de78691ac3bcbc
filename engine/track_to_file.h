#pragma once

#include <cstdint>

#include "engine/replay.h"
#include "io/output_file.h"

namespace beadtrack {

/// Part `index`, counted from 0, of `parts` that differ in length by a frame at most.
FrameRange get_part_range(const FrameSource& source, const FrameRange& whole, std::int64_t index, std::int64_t parts);

/// What a file of traces records besides the setup.
struct TraceMetadata {
  std::string command{};
  double exposure_s = not_measured;
  std::optional<double> nm_per_px{};  ///< overrides the size that the recording states
};

/// Replays into a file of traces, and commits it. An HDF5 file also gets what `merge_traces` needs.
ReplaySummary track_to_file(FrameSource& source, const TrackerSettings& tracker, const TrackingSetup& setup,
                            const ReplaySettings& settings, OutputFile file, const TraceMetadata& metadata);

}  // namespace beadtrack
