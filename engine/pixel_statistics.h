#pragma once

#include <cstdint>
#include <limits>

#include "core/image.h"
#include "core/progress.h"
#include "io/frame_range.h"

namespace beadtrack {

/// Of the finite pixels of any number of images.
struct PixelStatistics {
  std::uint64_t count = 0;
  long double sum = 0;  ///< exact for integer pixels
  double lowest = std::numeric_limits<double>::infinity();
  double highest = -std::numeric_limits<double>::infinity();

  void add(const ImageView& image);
  [[nodiscard]] double compute_mean() const { return static_cast<double>(sum / count); }
};

struct RecordingStatistics {
  PixelStatistics samples;  ///< of all three channels in colour
  bool colour = false;      ///< false too for grey that was saved as RGB, whose pixels count once
};

/// `progress` counts frames.
RecordingStatistics measure_frames(FrameSource& source, const FrameRange& range, const ProgressCallback& progress = {});

}  // namespace beadtrack
