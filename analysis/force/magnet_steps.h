#pragma once

#include <deque>
#include <optional>
#include <span>

#include "io/recording.h"

namespace beadtrack {

/// Frames in which the magnet stands still, within one section.
struct MagnetStep {
  std::uint64_t first_row = 0;  ///< of the file
  std::uint64_t rows = 0;
  double start_s = 0;
  double end_s = 0;
  double interval_s = 0;  ///< from frame to frame
  double height_mm = not_measured;
  double turns = not_measured;
  std::string section{};
};

inline constexpr std::uint64_t min_step_frames = 200;
/// Readings that differ by no more are of one position.
inline constexpr double height_tolerance_mm = 0.005;
inline constexpr double turns_tolerance = 0.02;

/// Cuts frames into steps. It leaves out `settle_s` after a move or a section's start, for the bead to follow, and a
/// fifth of that before one, since readings lag. Frames without readings are taken to have the last ones.
class StepFinder {
 public:
  /// `marks` are in the order of their frames.
  StepFinder(std::span<const Mark> marks, double settle_s);

  /// Every row in turn, within the times that are requested. Those without a time are passed over.
  void add(std::uint64_t row, const FrameInfo& frame);
  std::vector<MagnetStep> finish();

 private:
  struct Moment {
    std::uint64_t row;
    std::uint64_t frame;
    double time_s;
  };

  void close_step();

  std::span<const Mark> marks_;
  double settle_s_;
  std::vector<MagnetStep> steps_;
  MagnetStep open_;
  double settled_s_ = -std::numeric_limits<double>::infinity();
  std::optional<Moment> first_;  ///< of the open step
  Moment last_{};
  std::deque<Moment> recent_;  ///< these follow `last_`, and count only if no move comes
  bool started_ = false;
};

}  // namespace beadtrack
