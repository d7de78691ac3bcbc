#pragma once

#include <complex>

namespace beadtrack {

/// What a camera sees of a bead that diffuses in a harmonic well: its mean position over each exposure, plus white
/// tracking noise. All is exact for the sampled trace, so blur and aliasing need no correction. Time is in frames.
class TrapModel {
 public:
  /// `duty` is the fraction of a frame's time that is exposed. The two variances have one unit, as have the results.
  TrapModel(double variance, double relaxation_frames, double duty, double noise_variance);

  /// To expect of this many frames about their own mean.
  [[nodiscard]] double sample_variance(double frames) const;
  /// The relative standard deviation of that.
  [[nodiscard]] double compute_sample_variance_error(double frames) const;
  [[nodiscard]] double compute_allan_variance(double frames) const;
  /// To expect of an untapered block, with its leakage. `turn` is exp(2 pi i f), for a whole number of cycles in it.
  [[nodiscard]] double get_power(std::complex<double> turn, double block_frames) const;

 private:
  [[nodiscard]] double compute_variance_of_sum(double frames) const;

  double rate_;
  double decay_;  ///< of the covariance with each frame, from the first on
  double lag_0_;
  double lag_1_;
};

}  // namespace beadtrack
