#pragma once

// The optional stages between a frame's source and the tracker. stages/align/ makes them, so that the engine links no
// FFT.

#include <limits>
#include <memory>
#include <span>

#include "core/queued_tracker.h"

namespace beadtrack {

/// How far the sample has moved across the image. NaN if that could not be measured.
struct FrameShift {
  double x_px = std::numeric_limits<double>::quiet_NaN();
  double y_px = std::numeric_limits<double>::quiet_NaN();
};

/// One thread at a time.
class PixelRepairStage {
 public:
  virtual ~PixelRepairStage() = default;
  /// Repairs, in place, the pixels of these squares, which may overlap or leave the frame. Rows have no padding.
  virtual void repair(const ImageFormat& format, std::byte* frame, std::span<const Region> regions, int roi_px) = 0;
};

/// One thread at a time, with the frames in order.
class FrameAlignmentStage {
 public:
  virtual ~FrameAlignmentStage() = default;
  /// Since the first frame of this format.
  virtual FrameShift measure(const ImageView& frame) = 0;
};

/// A stage that is null is off.
struct FrameStages {
  std::shared_ptr<PixelRepairStage> repair{};
  std::shared_ptr<FrameAlignmentStage> alignment{};

  [[nodiscard]] FrameStageSettings get_settings() const { return {repair != nullptr, alignment != nullptr}; }
};

}  // namespace beadtrack
