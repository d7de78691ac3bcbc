#pragma once

#include <cstdint>
#include <optional>

#include "devices/camera.h"

namespace beadtrack {

/// A camera's ids count up to `last`, and go on from `first`.
struct IdRange {
  std::uint64_t first;
  std::uint64_t last;
};

/// GigE Vision's short ids skip zero. Longer ids pass `last` without harm.
inline constexpr IdRange transport_ids{1, 65535};

/// Turns a camera's ids and times, which wrap and restart, into ones that only rise. A jump in the ids counts as lost
/// frames if the time that passed could have held them, and otherwise as a restart.
class FrameSequence {
 public:
  explicit FrameSequence(IdRange range) : range_(range) {}

  /// Without a time, the frames' times are zero, and any jump ahead counts as lost frames.
  GrabbedFrame add(std::uint64_t camera_id, std::optional<std::uint64_t> camera_time_ns);
  /// Such a frame's id and time cannot be trusted, so it takes the next number.
  GrabbedFrame add_incomplete();

 private:
  struct Anchor {
    std::uint64_t camera_id;
    std::optional<std::uint64_t> camera_time_ns;
    std::uint64_t id;
    std::uint64_t time_ns;
  };

  /// How many frames after the anchor this one is, or 0 after a restart.
  [[nodiscard]] std::uint64_t get_frames_since(const Anchor& anchor, std::uint64_t camera_id,
                                               std::optional<std::uint64_t> camera_time_ns) const;
  GrabbedFrame position(std::uint64_t id, std::uint64_t time_ns, bool complete);
  [[nodiscard]] std::uint64_t get_next_time_ns() const { return next_id_ == 0 ? 0 : time_ns_ + shortest_period_ns_; }

  IdRange range_;
  std::optional<Anchor> anchor_;  ///< the last complete frame
  std::uint64_t next_id_ = 0;
  std::uint64_t time_ns_ = 0;
  std::uint64_t shortest_period_ns_ = 0;  ///< 0 until known
};

}  // namespace beadtrack
