#pragma once

#include "engine/lut/radial_sums.h"
#include "engine/lut/stack_reader.h"

namespace beadtrack {

/// A bead's region and the eight around it, in one frame of the focus stack at a time.
class WideRegion {
 public:
  WideRegion(SquarePx region, int frame_count);

  [[nodiscard]] SquarePx get_square() const { return square_; }
  /// `part` covers the square, and `own_weights` are those of the bead's region.
  void read(StackReader& reader, const StackSpool& spool, int frame, const StackSpool::Part& part,
            std::span<const float> own_weights, float noise_variance);
  /// `pose` is in the bead's region.
  [[nodiscard]] RadialSums sum_radially(int intervals, const RingShape<float>& shape, Parameters<float> pose) const;

 private:
  void weigh_cells(int left, int top, int first_row, float noise_variance);

  int roi_px_;
  SquarePx square_;
  int row_step_;  ///< outer rings have so many pixels that a long stack needs only some rows of each frame
  std::vector<float> block_;
  std::vector<float> pixels_;
  std::vector<float> weights_;
};

}  // namespace beadtrack
