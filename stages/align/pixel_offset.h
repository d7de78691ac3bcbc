#pragma once

#include <cmath>

#include "core/frame_stages.h"

namespace beadtrack {

/// A position or a shift in whole pixels.
struct PixelOffset {
  int x = 0;
  int y = 0;

  static PixelOffset get_nearest(FrameShift shift) {
    return {static_cast<int>(std::lround(shift.x_px)), static_cast<int>(std::lround(shift.y_px))};
  }
  [[nodiscard]] FrameShift plus(FrameShift subpixel) const { return {x + subpixel.x_px, y + subpixel.y_px}; }
  [[nodiscard]] FrameShift get_remainder(FrameShift whole) const { return {whole.x_px - x, whole.y_px - y}; }
};

inline FrameShift operator+(FrameShift a, FrameShift b) { return {a.x_px + b.x_px, a.y_px + b.y_px}; }
inline FrameShift operator-(FrameShift a, FrameShift b) { return {a.x_px - b.x_px, a.y_px - b.y_px}; }
inline double compute_length_px(FrameShift shift) { return std::hypot(shift.x_px, shift.y_px); }

}  // namespace beadtrack
