#pragma once

#include <algorithm>

#include "core/point_px.h"

namespace beadtrack {

struct FrameGap {
  double frames = 0;
  PointPx shift{};
};

/// Separates a bead's drift from its jitter, by Holt's smoothing. Time is counted in frames.
class BeadMotion {
 public:
  /// The flow and the jitter are averaged over this many frames.
  static constexpr int memory_frames = 32;

  explicit BeadMotion(PointPx start) : position_(start), last_(start) {}

  [[nodiscard]] PointPx position() const { return position_; }
  [[nodiscard]] PointPx get_ahead(int frames) const { return position_ + frames * velocity_; }
  /// The RMS distance by which single frames scatter.
  [[nodiscard]] double get_jitter_px() const { return std::sqrt(jitter_px2_); }

  /// The smoothed position stays within `max_lag_px` of `detected`. After missing frames, `gap` says how many there
  /// were and how far `shift_by` has moved the bead for them.
  void observe(PointPx detected, double max_lag_px, FrameGap gap = {}) {
    if (!continuous_) {
      continuous_ = true;
      position_ = last_ = detected;
      return;
    }
    steps_ = std::min(steps_ + 1, memory_frames);
    const PointPx innovation = detected - (last_ - gap.shift) - (gap.frames + 1) * flow_;
    flow_ += (1.0 / (steps_ * (gap.frames + 1))) * innovation;
    jitter_px2_ += (innovation.get_squared_length() / 2 - jitter_px2_) / steps_;
    last_ = detected;

    const PointPx error = detected - get_ahead(1);
    const double gain =
        error.within(max_lag_px, {}) ? level_gain : std::max(level_gain, 1 - max_lag_px / error.length());
    position_ = get_ahead(1) + gain * error;
    velocity_ += trend_gain * gain * error;
  }

  /// The mean step per frame if it stands out from the jitter, and otherwise zero.
  [[nodiscard]] PointPx get_significant_flow() const {
    return steps_ >= 8 && flow_.length() > 0.02 + 3 * get_jitter_px() / std::sqrt(steps_) ? flow_ : PointPx{};
  }
  /// A frame without a position. Only a significant flow continues.
  void interrupt() {
    if (continuous_) {
      continuous_ = false;
      velocity_ = get_significant_flow();
    }
  }
  void move_to(PointPx position) { position_ = position; }
  void shift_by(PointPx step) {
    position_ += step;
    last_ += step;
  }
  void stop() { velocity_ = flow_ = {}; }

 private:
  static constexpr double level_gain = 0.3;
  static constexpr double trend_gain = 0.15;

  PointPx position_;
  PointPx velocity_;
  PointPx last_;
  PointPx flow_;  ///< the mean step, over a longer time than the velocity
  double jitter_px2_ = 0;
  int steps_ = 0;
  bool continuous_ = false;
};

}  // namespace beadtrack
