#include "devices/cameras/frame_sequence.h"

#include <algorithm>

namespace beadtrack {
namespace {

/// Where no time can tell, ids that fall have wrapped if that loses no more frames than this.
constexpr std::uint64_t max_frames_over_wrap = 1024;

}  // namespace

std::uint64_t FrameSequence::get_frames_since(const Anchor& anchor, std::uint64_t camera_id,
                                              std::optional<std::uint64_t> camera_time_ns) const {
  const bool rose = camera_id > anchor.camera_id;
  if (camera_id == anchor.camera_id || (!rose && anchor.camera_id > range_.last) ||
      camera_time_ns < anchor.camera_time_ns) {
    return 0;
  }
  const std::uint64_t frames =
      rose ? camera_id - anchor.camera_id
           : range_.last - anchor.camera_id + 1 + (std::max(camera_id, range_.first) - range_.first);
  if (shortest_period_ns_ == 0 || !anchor.camera_time_ns) {
    return rose || frames <= max_frames_over_wrap ? frames : 0;
  }
  // Generous, because the times may be the host's, and jitter.
  const std::uint64_t max_frames = 2 * ((*camera_time_ns - *anchor.camera_time_ns) / shortest_period_ns_) + 16;
  return frames <= max_frames ? frames : 0;
}

GrabbedFrame FrameSequence::add(std::uint64_t camera_id, std::optional<std::uint64_t> camera_time_ns) {
  std::uint64_t id = next_id_;
  std::uint64_t time_ns = get_next_time_ns();
  if (anchor_) {
    const std::uint64_t frames = get_frames_since(*anchor_, camera_id, camera_time_ns);
    id = std::max(id, anchor_->id + frames);
    if (anchor_->camera_time_ns && camera_time_ns >= anchor_->camera_time_ns) {
      const std::uint64_t elapsed_ns = *camera_time_ns - *anchor_->camera_time_ns;
      time_ns = anchor_->time_ns + elapsed_ns;
      if (frames == 1 && elapsed_ns > 0 && (shortest_period_ns_ == 0 || elapsed_ns < shortest_period_ns_)) {
        shortest_period_ns_ = elapsed_ns;
      }
    }
  }
  anchor_ = {camera_id, camera_time_ns, id, time_ns};
  return position(id, time_ns, true);
}

GrabbedFrame FrameSequence::add_incomplete() { return position(next_id_, get_next_time_ns(), false); }

GrabbedFrame FrameSequence::position(std::uint64_t id, std::uint64_t time_ns, bool complete) {
  next_id_ = id + 1;
  time_ns_ = std::max(time_ns_, time_ns);
  return {.id = id, .time_s = static_cast<double>(time_ns_) / 1e9, .complete = complete};
}

}  // namespace beadtrack
