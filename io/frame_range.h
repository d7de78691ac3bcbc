#pragma once

#include <cstdint>
#include <optional>

#include "core/error.h"
#include "io/frame_source.h"

namespace beadtrack {

/// From `first` up to but not including `end`, counted from zero.
struct FrameRange {
  std::uint64_t first = 0;
  std::optional<std::uint64_t> end;  ///< without one, to the end of the recording

  /// Throws unless the range holds a frame and lies within the recording.
  [[nodiscard]] std::uint64_t count_frames_in(const FrameSource& source) const {
    const std::uint64_t stop = end.value_or(source.get_frame_count());
    if (first >= source.get_frame_count() || stop > source.get_frame_count()) {
      throw Error("{} has only {} frames", source.get_path().string(), source.get_frame_count());
    }
    if (stop <= first) {
      throw Error("{}:{} holds no frames", first, stop);
    }
    return stop - first;
  }
};

}  // namespace beadtrack
