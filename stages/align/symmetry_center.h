#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "stages/align/pixel_offset.h"
#include "stages/fft/fft_plan.h"

namespace beadtrack {

/// Finds the point about which a patch is most symmetric: half the position where it best convolves with itself. That
/// is a bead's centre at any focus, and in a cross-correlation it is the shift.
class SymmetryCentre {
 public:
  /// Fills a square of `side` values, row by row, from the given corner. False if it cannot be had.
  using Read = std::function<bool(PixelOffset corner, int side, float* values)>;

  struct Found {
    FrameShift centre;
    double symmetry;  ///< the fraction of the patch's power that is symmetric, less the fraction that is opposite
  };

  /// `side` is a multiple of eight.
  SymmetryCentre(Compute& cpu, int side);

  /// The highest top within `radius_px` of `start`, or for zero the top of the slope that `start` lies on.
  std::optional<Found> find(const Read& read, FrameShift start, double radius_px);

 private:
  /// Fills `squared_` from the patch about `middle`, faded out around `subpixel` from there.
  bool compute_square_spectrum(const Read& read, PixelOffset middle, FrameShift subpixel);
  FrameShift find_best_half_pixel(double radius_px);
  /// A Newton step towards the top. Returns the symmetry before it, or zero away from a top.
  double ascend_gradient(FrameShift& subpixel);
  [[nodiscard]] int get_signed_lag(int index) const { return index < side_ / 2 ? index : index - side_; }
  [[nodiscard]] double get_radians_per_px(int bin) const;

  int side_;
  int bins_;
  RealFft<float> fft_;
  std::vector<float> band_;
  std::vector<float> patch_;
  std::vector<Complex<float>> squared_;
  std::vector<Complex<float>> free_list_;
  double power_ = 0;
};

}  // namespace beadtrack
