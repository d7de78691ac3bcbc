#pragma once

// Gives a fit its status, and widens its sigmas by what the model leaves unexplained.

#include "core/math/robust_fit.h"

namespace beadtrack::inline BT_ISA {

namespace status_limits {

// lost. A profile made of the region's own noise explains about one pixel per radius.
inline constexpr double min_signal_to_noise_with_table = 75;
inline constexpr int min_signal_to_noise_without_table = 60;
inline constexpr int signal_to_noise_per_radius = 3;
inline constexpr double min_signal_per_unexplained = 0.5;
inline constexpr double margin_fraction = 1.0 / 8;  ///< of the region's side
// A uniform region has no noise to compare with, only rounding, and leaves the contrast at its floor.
inline constexpr double min_contrast = 1e-9;
inline constexpr double min_amplitude_per_background = 1e-5;

// out_of_range. A noisy table extrapolates too steeply, so that a bead far beyond it reads as its end.
inline constexpr double max_extrapolation_intervals = 0.25;
inline constexpr double extrapolation_loss_sigmas = 12;
/// That takes a margin inside the ends, of this many sigma per interval of sigma, up to the maximum.
inline constexpr double end_margin_growth = 60;
inline constexpr double max_end_margin_sigmas = 5;

// poor_fit: the unexplained variance that is allowed, as a fraction of the signal.
inline constexpr double own_table_tolerance = 0.03;
inline constexpr double intruded_tolerance = 0.004;
inline constexpr double round_table_tolerance = 0.35;
inline constexpr double borrowed_table_tolerance = 0.25;
inline constexpr double no_table_tolerance = 0.5;
inline constexpr double noise_variance_sigmas = 8;  ///< times 1 / sqrt(pixels)
// poor_fit: the others. The profile's mismatch is a fraction of the signal too.
inline constexpr double max_profile_misfit = 0.03;
inline constexpr double max_intruded_profile_misfit = 0.01;
inline constexpr double misfit_per_z_variance = 4;
inline constexpr double round_table_profile_check = 0.003;  ///< a smaller excess variance is not examined
inline constexpr double min_remaining_pixel_fraction = 0.45;
inline constexpr double max_outlier_fraction = 0.1;
inline constexpr double max_sigma_px = 0.5;

// Sigma. Unlike noise, what is unexplained is correlated over about this many pixels.
inline constexpr double correlated_pixel_count = 30;
inline constexpr double max_z_excess_per_profile_excess = 10;
/// Frames lie on only one side of a table's ends, so there its own noise has this much more variance.
inline constexpr double end_noise_ratio = 12;

/// Interference between beads has finer fringes than their rings, and so is correlated over fewer pixels.
inline constexpr double interference_pixel_count = 3.5;

}  // namespace status_limits

/// What the table has inherited from the stage, in squared intervals.
template <class Group>
BT_INLINE RealOf<Group> get_table_z_variance(const Context<Group>& c, RealOf<Group> z) {
  return c.get_table_array(c.table->z_errors)[get_spline_interval(z, c.table->z_intervals)];
}

/// A round table cannot say how much of the excess variance is the bead's own, but asymmetry spares z, and shows in
/// the radial profile far less than debris does.
template <class Real>
BT_INLINE void widen_sigma(Fit<Real>& fit, const FitEvidence<Real>& evidence, Real excess_variance,
                           Real profile_excess) {
  using namespace status_limits;
  const Real z_excess = evidence.round_table && !evidence.intruded
                            ? min(Real(max_z_excess_per_profile_excess) * profile_excess, excess_variance)
                            : max(profile_excess, excess_variance);
  const Real widening = std::sqrt(1 + Real(correlated_pixel_count) * excess_variance / fit.variance);
  fit.sigma = {fit.sigma[0] * widening, fit.sigma[1] * widening,
               fit.sigma[2] * std::sqrt(1 + Real(correlated_pixel_count) * z_excess / fit.variance)};
}

template <class Real>
BT_INLINE bool is_bead_present(const Fit<Real>& fit, Real unexplained, int roi_px) {
  using namespace status_limits;
  const Parameters<Real>& p = fit.parameters;
  const Real chance = fit.from_table
                          ? Real(min_signal_to_noise_with_table)
                          : Real(min_signal_to_noise_without_table + signal_to_noise_per_radius * fit.rings.intervals);
  const Real margin = Real(roi_px) * Real(margin_fraction);
  const bool central = min(p[at_x], p[at_y]) > margin && max(p[at_x], p[at_y]) < Real(roi_px - 1) - margin;
  const bool visible =
      p[contrast] > Real(min_contrast) && fit.signal > square(Real(min_amplitude_per_background) * p[background]);
  return fit.rings.sharp_fraction * fit.signal * fit.pixel_count > chance * fit.variance &&
         fit.signal > Real(min_signal_per_unexplained) * unexplained && central && visible;
}

template <class Real>
BT_INLINE bool is_poor_fit(const Fit<Real>& fit, const FitEvidence<Real>& evidence, Real unexplained, Real misfit) {
  using namespace status_limits;
  const Real own_tolerance = evidence.intruded      ? Real(intruded_tolerance)
                             : evidence.round_table ? Real(round_table_tolerance)
                                                    : Real(own_table_tolerance);
  const Real tolerance = evidence.own_table ? own_tolerance
                         : fit.from_table   ? Real(borrowed_table_tolerance)
                                            : Real(no_table_tolerance);
  const bool mostly_discounted =
      evidence.own_table && fit.pixel_count < Real(min_remaining_pixel_fraction) * evidence.first_pixel_count;
  return !fit.converged || mostly_discounted || unexplained > tolerance * fit.signal ||
         misfit > (evidence.intruded ? Real(max_intruded_profile_misfit) : Real(max_profile_misfit)) ||
         fit.outliers > Real(max_outlier_fraction) ||
         !(fit.sigma[at_x] > 0 && fit.sigma[at_y] > 0 && max(fit.sigma[at_x], fit.sigma[at_y]) < Real(max_sigma_px));
}

/// Sets the status and the residual.
template <class Group>
BT_INLINE void classify_fit(Context<Group>& c, ClassifiedFit<RealOf<Group>>& classified,
                            const FitEvidence<RealOf<Group>>& evidence, bool for_builder) {
  using namespace status_limits;
  using Real = RealOf<Group>;
  Fit<Real>& fit = classified.fit;
  const Parameters<Real>& p = fit.parameters;
  if (c.job.provisional && !evidence.matches_stack) {
    classified.status = is_bead_present(fit, Real(0), c.space.roi) ? Status::poor_fit : Status::lost;
    return;
  }
  const Real noise = classified.noise_variance * (Real(fit_limits::noise_variance_ratio) +
                                                  Real(noise_variance_sigmas) / std::sqrt(fit.pixel_count));
  const Real unexplained = fit.variance - noise - Real(fit_limits::mismatch_ratio) * evidence.mismatch;

  Real misfit = 0;
  if (evidence.own_table && !evidence.matches_stack) {
    // What is allowed for asymmetry could hide a wrong z, but not in the radial profile.
    if (!for_builder &&
        fit.variance - noise >
            (evidence.round_table ? Real(round_table_profile_check) : Real(own_table_tolerance)) * fit.signal) {
      misfit = compute_profile_misfit(c, {p[at_x], p[at_y]}, fit.rings.shape, p[at_z], classified.noise_variance);
    }
    widen_sigma(fit, evidence, max(evidence.round_table ? fit.variance - noise : unexplained, Real(0)),
                max(misfit, Real(0)) * fit.signal);
  }
  if (evidence.interference > 0) {
    const Real widening = std::sqrt(1 + Real(interference_pixel_count) * evidence.interference / fit.variance);
    fit.sigma = {fit.sigma[0] * widening, fit.sigma[1] * widening, fit.sigma[2] * widening};
  }
  classified.residual =
      std::sqrt(fit.variance / (classified.noise_variance + evidence.mismatch + Real(1e-7) * fit.signal));

  const Real sigma_z = for_builder ? Real(0) : fit.sigma[at_z];
  const Real overhang = max(Real(max_extrapolation_intervals) - Real(extrapolation_loss_sigmas) * sigma_z,
                            -sigma_z * min(Real(end_margin_growth) * sigma_z, Real(max_end_margin_sigmas)));
  if (fit.from_table && !for_builder) {
    const Real from_end = min(p[at_z], Real(c.table->z_intervals) - p[at_z]);
    const Real table_share = 1 - 1 / Real(c.table->z_variance_factor);
    fit.sigma[at_z] *=
        std::sqrt(1 + Real(end_noise_ratio) * table_share * square(clamp(1 - from_end, Real(0), Real(1))));
  }
  if (!is_bead_present(fit, unexplained, c.space.roi)) {
    classified.status = Status::lost;
  } else if (fit.from_table && (p[at_z] < -overhang || p[at_z] > Real(c.table->z_intervals) + overhang ||
                                get_stack_variance(c, p[at_z]) < 0)) {
    classified.status = Status::out_of_range;
  } else {
    // An uncertain stage has blurred the table too.
    const Real blur = misfit > 0 ? Real(misfit_per_z_variance) * get_table_z_variance(c, p[at_z]) : Real(0);
    classified.status = is_poor_fit(fit, evidence, unexplained, misfit - blur) ? Status::poor_fit : Status::ok;
  }
}

}  // namespace beadtrack::inline BT_ISA
