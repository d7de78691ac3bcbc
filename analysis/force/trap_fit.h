#pragma once

// Maximum-likelihood fits of a TrapModel. Time is in frames, and energy in kT.

#include <limits>
#include <optional>

#include "analysis/force/fluctuations.h"
#include "analysis/force/trap_model.h"

namespace beadtrack {

/// A positive quantity, and its standard deviation as a fraction of it.
struct Estimate {
  double value = std::numeric_limits<double>::quiet_NaN();
  double relative_error = std::numeric_limits<double>::quiet_NaN();

  [[nodiscard]] double get_error() const { return value * relative_error; }
};

/// What is known beforehand. An estimate pulls on the fit as far as its error allows.
struct TrapPriors {
  double duty = 1;
  std::optional<Estimate> noise_variance{};
  std::optional<Estimate> drag{};
};

/// All is NaN if the fit fails.
struct TrapFit {
  Estimate stiffness{};  ///< one over the bead's variance
  Estimate drag{};       ///< one over its diffusion coefficient
  double noise_variance = std::numeric_limits<double>::quiet_NaN();
  /// Of a spectrum: the deviance per degree of freedom, near 1 if the model holds. Its root widens the errors.
  double misfit = std::numeric_limits<double>::quiet_NaN();

  [[nodiscard]] double get_relaxation_frames() const { return drag.value / stiffness.value; }
  [[nodiscard]] TrapModel get_model(double duty) const {
    return {1 / stiffness.value, get_relaxation_frames(), duty, noise_variance};
  }
};

/// Of one coordinate of one bead.
struct Fluctuations {
  std::size_t frames = 0;  ///< without the gaps
  double variance = 0;
  PowerSpectrum spectrum{};
  std::vector<AllanPoint> allan{};
};

Fluctuations measure_fluctuations(std::span<const double> values);

TrapFit fit_spectrum(const Fluctuations& measured, const TrapPriors& known);
/// The errors allow for the correlation between averaging times.
TrapFit fit_allan_variance(const Fluctuations& measured, const TrapPriors& known);

}  // namespace beadtrack
