#pragma once

// How a replay that starts in the middle of a recording gets to the beads. docs/clusters.md has the rules.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/replay.h"

namespace beadtrack {

/// What the functions below work with.
struct WarmUp {
  FrameSource& source;
  TrackingPipeline& pipeline;
  int roi_px;
  /// Returns one frame's results, in the given regions or else in the beads' own. It may throw to cancel.
  std::function<std::vector<Result>(std::uint64_t index, const ImageView&, std::span<const Region>)> track_frame;
};

/// Takes the pipeline from frame 0 up to but not including `end`, skipping the intervals in which nothing changes.
void follow_in_time_lapse(const WarmUp& run_up, std::uint64_t end);

/// The beads' own regions, if the list was evidently made from `frame` instead of frame 0, and following it from
/// frame 0 has led elsewhere.
std::optional<std::vector<FollowedBead>> find_listed_in_frame(const WarmUp& run_up, std::span<const Bead> beads,
                                                              std::uint64_t frame,
                                                              std::span<const FollowedBead> followed);

std::vector<FollowedBead> make_followed_beads(std::span<const Region> regions, std::span<const Result> results);

}  // namespace beadtrack
