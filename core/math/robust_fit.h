#pragma once

// Fits a bead, and refits it without the pixels of intruders: debris, and neighbours that were not subtracted.

#include "core/math/gain_map.h"
#include "core/math/shape_fit.h"

namespace beadtrack::inline BT_ISA {

// A signal is the variance of the model over the region.
namespace fit_limits {

inline constexpr int max_rounds = 3;
// A region that matches the focus stack needs no noise estimate of its own.
inline constexpr double min_stack_gain = 0.7;
inline constexpr double max_stack_gain = 1.4;
inline constexpr double max_stack_outlier_fraction = 0.02;
inline constexpr double stack_variance_ratio = 1.03;
inline constexpr double stack_variance_sigmas = 4;  ///< times 1 / sqrt(pixels)
inline constexpr double stack_signal_fraction = 1e-3;
inline constexpr double noise_clip_sigmas = 4;
// Below either of these there is no bead to fit again.
inline constexpr double min_signal_per_excess_variance = 0.1;
inline constexpr double min_total_signal_to_noise = 50;
/// A residual variance below this multiple of the noise is noise.
inline constexpr double noise_variance_ratio = 1.1;
/// Without a table, a longer step needs the profile measured again.
inline constexpr double max_squared_step_px = 0.02;
// What the model may miss without an intruder: of the stack's own mismatch, or else of the signal.
inline constexpr double mismatch_ratio = 3;
inline constexpr double foreign_model_signal_fraction = 0.01;

/// The waves of two beads interfere, which the model omits. That leaves up to this fraction of the variance of the
/// neighbours' rings.
inline constexpr double max_interference_fraction = 0.06;

}  // namespace fit_limits

template <class Real>
struct ClassifiedFit {
  Fit<Real> fit;
  Status status = Status::lost;
  Real residual = not_a_number<Real>;  ///< as in Result
  Real first_variance = 0;             ///< before intruders were discounted
  Real noise_variance = 0;
};

/// What the classification needs to know of how a fit went.
template <class Real>
struct FitEvidence {
  bool own_table;
  bool round_table;
  Real mismatch = 0;      ///< the part of the residual variance that is not noise, but was in the focus stack too
  Real interference = 0;  ///< the part that is put down to the neighbours
  bool matches_stack = false;
  bool intruded = false;
  Real first_pixel_count = 0;  ///< before intruders were discounted
};

/// The variance that the focus stack left unexplained at `z`; negative where the table is unusable.
template <class Group>
BT_INLINE RealOf<Group> get_stack_variance(const Context<Group>& c, RealOf<Group> z) {
  return c.get_table_array(c.table->residuals)[get_spline_interval(z, c.table->z_intervals)];
}

/// Fits from the start in `evaluated.fit`, and discounts intruders if the residual shows any.
template <class Group>
BT_INLINE FitEvidence<RealOf<Group>> fit_robustly(Context<Group>& c, ClassifiedFit<RealOf<Group>>& classified,
                                                  bool for_builder) {
  using namespace fit_limits;
  using Real = RealOf<Group>;
  Fit<Real>& fit = classified.fit;
  Parameters<Real>& p = fit.parameters;
  position_known_neighbours(c, {p[at_x], p[at_y]});
  c.has_shape_change = false;
  ShapeFit<Real> shape_fit;

  FitEvidence<Real> evidence{fit.from_table && !c.job.borrowed_table, fit.from_table && c.table->from_profiles};
  for (int round = 0; round < max_rounds;) {
    const Point<Real> before{p[at_x], p[at_y]};
    if (!fit.from_table) {
      fit.rings = fit_rings_to_region(c, p);
    }
    refine(c, fit);
    if (round == 0) {
      classified.first_variance = fit.variance;
      evidence.first_pixel_count = fit.pixel_count;
    }
    if (fit.from_table) {
      // Shot noise grows with the light, and the model's error with its square.
      const Real gain = p[contrast];
      evidence.mismatch = square(gain) * max(abs(get_stack_variance(c, p[at_z])) - c.table->noise_variance, Real(0));
      classified.noise_variance = gain * c.table->noise_variance;
      evidence.interference = min(max(fit.variance - classified.noise_variance, Real(0)), c.interference_variance);
      evidence.matches_stack =
          round == 0 && gain > Real(min_stack_gain) && gain < Real(max_stack_gain) &&
          fit.outliers < Real(max_stack_outlier_fraction) &&
          fit.variance <
              (classified.noise_variance + evidence.mismatch + c.interference_variance / 2) *
                      (Real(stack_variance_ratio) + Real(stack_variance_sigmas) / std::sqrt(fit.pixel_count)) +
                  Real(stack_signal_fraction) * fit.signal;
    }
    if (c.job.provisional && !evidence.matches_stack) {
      break;
    }
    const bool is_final = evidence.matches_stack && !for_builder;
    if (!is_final) {
      classified.noise_variance = compute_white_noise_variance(c, Real(noise_clip_sigmas) * std::sqrt(fit.variance));
    }
    const bool below_detection_limit =
        fit.signal < Real(min_signal_per_excess_variance) * (fit.variance - classified.noise_variance) ||
        fit.signal * fit.pixel_count < Real(min_total_signal_to_noise) * fit.variance;
    const bool clean = evidence.matches_stack || fit.variance < Real(noise_variance_ratio) * classified.noise_variance;
    // Before any pixel is discounted, the model gets the chance to explain the excess.
    if (round == 0 && !for_builder && !below_detection_limit) {
      const Real excess = max(fit.variance - classified.noise_variance - evidence.mismatch, Real(0));
      if ((evidence.own_table && !c.table->core_only &&
           shape_fit.advance(c, fit, excess, clean && !c.has_shape_change)) ||
          (!clean && remove_stale_gain_map(c, fit.rings, p, fit.variance - classified.noise_variance))) {
        continue;
      }
    }
    if (is_final) {
      break;
    }
    const bool moved =
        !fit.from_table && square(p[at_x] - before.x) + square(p[at_y] - before.y) > Real(max_squared_step_px);
    if (below_detection_limit || ++round == max_rounds) {
      break;
    }
    // Asymmetry averages out of a round table's z only while every direction has the same weight.
    const Real floor = evidence.round_table && !c.has_bands ? classified.noise_variance : Real(1e30);
    const bool found =
        !clean && discount_intruders(c, fit,
                                     evidence.own_table ? Real(mismatch_ratio) * evidence.mismatch
                                                        : Real(foreign_model_signal_fraction) * fit.signal,
                                     floor);
    evidence.intruded = evidence.intruded || found;
    if (!found && !moved) {
      break;
    }
  }
  if (c.has_shape_change) {
    fit.sigma[at_x] *= std::sqrt(shape_fit.variance_factor.x);
    fit.sigma[at_y] *= std::sqrt(shape_fit.variance_factor.y);
  }
  return evidence;
}

}  // namespace beadtrack::inline BT_ISA
