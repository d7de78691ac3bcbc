#include "analysis/force/step_checks.h"

#include <numbers>

#include "core/statistics.h"

namespace beadtrack {
namespace {

constexpr double min_tether_variance_over_noise = 4;
constexpr double min_angle_sigmas = 3;

constexpr double min_added_step_ratio = 1.15;
constexpr double min_added_variance_over_noise = 4;
constexpr double min_added_variance_nm2 = 15;  ///< if the noise is unknown

constexpr double min_slack_z_variance_nm2 = 25;
constexpr double min_slack_skewness = 0.2;
/// Of the smaller lateral variance to that of z: about 2 when slack, and 7 at 0.5 pN.
constexpr double max_slack_variance_ratio = 4;

struct PooledValue {
  double median;
  double count;
};

/// Over the beads that move more than their noise, and have a finite value.
PooledValue pool_tethers(std::span<const StepMotion> beads, const auto& get_value) {
  std::vector<double> values;
  for (const StepMotion& bead : beads) {
    const double value = get_value(bead.moments);
    if (std::isfinite(value) && !bead.is_reference &&
        !(bead.moments.variance_nm2[0] < min_tether_variance_over_noise * bead.noise_variance[0])) {
      values.push_back(value);
    }
  }
  return {compute_median(values), static_cast<double>(values.size())};
}

/// The standard error of the median of such values, if each has `error`.
double get_pooled_error(const PooledValue& error) {
  return error.median * (error.count > 1 ? 1.25 : 1) / std::sqrt(error.count);
}

}  // namespace

std::optional<double> find_field_angle_rad(std::span<const StepMotion> beads) {
  const auto get_trace = [](const TraceMoments& m) { return m.variance_nm2[0] + m.variance_nm2[1]; };
  const double along = pool_tethers(beads, [&](const TraceMoments& m) {
                         return (m.variance_nm2[0] - m.variance_nm2[1]) / get_trace(m);
                       }).median;
  const double across =
      pool_tethers(beads, [&](const TraceMoments& m) { return 2 * m.covariance_xy_nm2 / get_trace(m); }).median;
  const double error = get_pooled_error(pool_tethers(beads, [&](const TraceMoments& m) {
    const double correlation = m.correlation[0] * m.correlation[1];
    return 2 *
           std::sqrt(m.variance_nm2[0] * m.variance_nm2[1] * (1 + correlation) / (1 - correlation) / m.frame_count) /
           get_trace(m);
  }));
  if (!(std::abs(across) > min_angle_sigmas * error)) {
    return {};
  }
  const double angle_rad = std::atan2(-across, -along) / 2;
  return angle_rad < -std::numbers::pi / 4 ? angle_rad + std::numbers::pi : angle_rad;
}

bool has_moving_references(std::span<const StepMotion> beads) {
  std::vector<double> excesses;
  for (const StepMotion& bead : beads) {
    const TraceMoments& m = bead.moments;
    const double floor_nm2 =
        bead.noise_variance[0] > 0 ? min_added_variance_over_noise * bead.noise_variance[0] : min_added_variance_nm2;
    const double excess_nm2 = m.step_variance_nm2 - std::max(min_added_step_ratio * m.raw_step_variance_nm2,
                                                             m.raw_step_variance_nm2 + floor_nm2);
    if (!bead.is_reference && std::isfinite(excess_nm2)) {
      excesses.push_back(excess_nm2);
    }
  }
  return compute_median(excesses) > 0;
}

bool is_under_tension(std::span<const StepMotion> beads) {
  const auto pool_risers = [&](const auto& get_value) {
    return pool_tethers(beads, [&](const TraceMoments& m) {
      return m.variance_nm2[2] > min_slack_z_variance_nm2 ? get_value(m) : NAN;
    });
  };
  const double skewness = pool_risers([](const TraceMoments& m) { return m.z_skewness; }).median;
  const double error = get_pooled_error(pool_risers([](const TraceMoments& m) {
    const double cubed = std::pow(m.correlation[2], 3);
    return std::sqrt(6 * (1 + cubed) / (1 - cubed) / m.frame_count);
  }));
  const double ratio = pool_risers([](const TraceMoments& m) {
                         return std::min(m.variance_nm2[0], m.variance_nm2[1]) / m.variance_nm2[2];
                       }).median;
  return skewness + (ratio > max_slack_variance_ratio ? -error : 2 * error) < min_slack_skewness;
}

}  // namespace beadtrack
