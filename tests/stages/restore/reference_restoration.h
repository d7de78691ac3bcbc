#pragma once

// The restoration as docs/restoration.md defines it, with full sorts and direct transforms, in double.

#include "stages/restore.h"
#include "tests/stages/support.h"

namespace beadtrack {

class SortedCdf {
 public:
  explicit SortedCdf(Doubles samples);
  double operator()(double value) const;
  [[nodiscard]] const Doubles& get_knots() const { return knots_; }

 private:
  Doubles knots_;
  Doubles levels_;
};

struct AllMaps {
  Doubles half1, half2, mean, signal, deconvolved, convolved, filter_bank;
};

struct SlowRestoration {
  Grid size;
  std::vector<std::uint8_t> mask;  ///< may be empty

  /// The sigmas must be fixed, one pair for each iteration. The maps of a stage that is off are zero.
  [[nodiscard]] AllMaps run(Doubles first, Doubles second, const RestoreSettings& settings) const;
  /// What the search minimises for `half`.
  [[nodiscard]] double compute_misfit(const Doubles& half, const Doubles& other, double sigma) const;
  /// Multiplies the spectrum by `gain(squared frequency)`.
  [[nodiscard]] Doubles apply_filter(const Doubles& values, const std::function<double(double)>& gain) const;
};

}  // namespace beadtrack
