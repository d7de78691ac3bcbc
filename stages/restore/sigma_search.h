#pragma once

#include <algorithm>
#include <cmath>

namespace beadtrack {

/// Finds the minimum of a misfit that lies downhill from a start, from its slope alone. Slopes keep their precision
/// near a minimum, where differences of the misfit lose it.
class SigmaSearch {
 public:
  static constexpr double lowest = 0.005;
  static constexpr double highest = 2;

  explicit SigmaSearch(double start) : sigma_(std::clamp(start, lowest, highest)) {}

  /// Where the next slope is requested, and in the end the minimum.
  [[nodiscard]] double get_sigma() const { return sigma_; }
  [[nodiscard]] bool is_done() const { return done_; }

  /// Takes the slope at `sigma()`, against any rising function of sigma. Zero, or NaN, ends the search.
  void take(double slope) {
    if (done_ || !(std::abs(slope) > 0)) {
      done_ = true;
      return;
    }
    End& end = slope < 0 ? below_ : above_;
    End& other = slope < 0 ? above_ : below_;
    // False position, in the Illinois form: an end that stays twice counts half.
    if (slope * last_slope_ > 0) {
      other.slope /= 2;
    }
    end = {sigma_, slope};
    last_slope_ = slope;
    const double next =
        other.sigma == 0 ? std::clamp(slope < 0 ? sigma_ * stride : sigma_ / stride, lowest, highest)
                         : below_.sigma + (above_.sigma - below_.sigma) * below_.slope / (below_.slope - above_.slope);
    done_ = !(std::abs(next - sigma_) > tolerance * sigma_) || ++steps_ == max_steps;
    sigma_ = std::isfinite(next) ? next : sigma_;
  }

 private:
  static constexpr double stride = 1.25;
  static constexpr double tolerance = 1e-6;
  static constexpr int max_steps = 80;

  struct End {
    double sigma = 0;  ///< zero until the minimum is known to lie on its other side
    double slope = 0;
  };

  double sigma_;
  End below_;
  End above_;
  double last_slope_ = 0;
  int steps_ = 0;
  bool done_ = false;
};

}  // namespace beadtrack
