#pragma once

#include <algorithm>
#include <optional>

#include "engine/find/constellation.h"
#include "engine/find/ring_object.h"

namespace beadtrack {

/// Finds where the whole sample has gone, by registering the beads' anchors with the objects in a frame.
class SampleLocator {
 public:
  /// Call once a frame, with no anchors unless the sample may have moved. Attempts are slow, so they back off, and are
  /// rare while nothing is visible. Returns the anchors' shift if the frame shows it beyond doubt.
  std::optional<PointPx> locate_sample(const ImageView& frame, std::span<const PointPx> anchors, bool sees_objects,
                                       int roi_px) {
    if (anchors.size() < 2) {
      *this = {};
      return {};
    }
    if (++idle_frames_ < (sees_objects ? wait_frames_ : std::max(wait_frames_, blind_wait_frames))) {
      return {};
    }
    idle_frames_ = 0;
    wait_frames_ = std::min(2 * wait_frames_, max_wait_frames);
    // Among many beads, a part of the frame is enough.
    const int side_px = anchors.size() > max_whole_frame_beads ? window_regions * roi_px : max_frame_side_px;
    const int left = std::max(frame.width - side_px, 0) / 2;
    const int top = std::max(frame.height - side_px, 0) / 2;
    const ImageView window = frame.crop(left, top, std::min(side_px, frame.width), std::min(side_px, frame.height));
    std::vector<PointPx> objects;
    for (const RingObject& object : detect_rings(window, roi_px, 1)) {
      objects.push_back(object.centre + PointPx{1.0 * left, 1.0 * top});
    }
    const auto [shift, match_count, second_best_count] = register_constellation(anchors, objects, roi_px / 8.0);
    const auto expected_count = std::ranges::count_if(anchors, [&](PointPx anchor) {
      const PointPx position = anchor + shift - PointPx{1.0 * left, 1.0 * top};
      return std::min({position.x, position.y, window.width - position.x, window.height - position.y}) > roi_px / 4.0;
    });
    const bool complete = match_count == std::ssize(anchors) && (match_count > 2 || objects.size() <= 4);
    const bool distinct = match_count >= second_best_count + (complete ? 1 : 2) && 2 * match_count > expected_count;
    return distinct && (complete || match_count > 2) && shift.length() > roi_px / 8.0 ? std::optional(shift)
                                                                                      : std::nullopt;
  }

 private:
  static constexpr int blind_wait_frames = 256;
  static constexpr int max_wait_frames = 4096;
  static constexpr std::size_t max_whole_frame_beads = 200;
  static constexpr int window_regions = 20;

  int idle_frames_ = max_wait_frames;
  int wait_frames_ = 4;
};

}  // namespace beadtrack
