#include "analysis/force/step_trace.h"

#include <Eigen/Cholesky>
#include <cmath>

#include "core/statistics.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_sampled_rows = 500;
constexpr double max_lateral_sigmas = 6;
// A hairpin's z may hop by many sigma.
constexpr double max_z_sigmas = 10;
constexpr double min_z_outlier_nm = 1000;

/// A trend is removed if its variance is so many times what the bead's motion gives it by chance.
constexpr double min_trend_significance = 12;
/// In a shorter step, a trend cannot be distinguished from a slow bead.
constexpr double min_trend_relaxations = 60;

/// Returns whether there were any.
bool remove_outliers(StepTrace& trace) {
  bool found = false;
  for (std::size_t axis = 0; axis < trace.size(); ++axis) {
    std::vector<float>& values = trace[axis];
    std::vector<float> sample;
    for (std::size_t row = 0; row < values.size(); row += 1 + values.size() / max_sampled_rows) {
      if (std::isfinite(values[row])) {
        sample.push_back(values[row]);
      }
    }
    const float centre = compute_median(sample);
    const double deviation = compute_robust_deviation(std::move(sample), centre);
    const double limit =
        axis < 2 ? max_lateral_sigmas * deviation : std::max(max_z_sigmas * deviation, min_z_outlier_nm);
    for (std::size_t row = 0; limit > 0 && row < values.size(); ++row) {
      if (std::abs(values[row] - centre) > limit) {
        trace[0][row] = trace[1][row] = trace[2][row] = NAN;
        found = true;
      }
    }
  }
  return found;
}

/// Subtracts a parabola in time, and returns true, if that is significant.
bool remove_trend(std::vector<float>& values, std::span<const double> frames) {
  const auto get_basis = [scale = 2 / frames.back()](double frame) {
    const double time = frame * scale - 1;
    return Eigen::Vector3d(1, time, time * time);
  };
  Eigen::Matrix3d normal = Eigen::Matrix3d::Zero();
  Eigen::Vector3d right = Eigen::Vector3d::Zero();
  double squares = 0;
  double step_squares = 0;
  double step_count = 0;
  for (std::size_t row = 0; row < values.size(); ++row) {
    if (const double value = values[row]; std::isfinite(value)) {
      const Eigen::Vector3d basis = get_basis(frames[row]);
      normal.col(0) += basis;
      normal.col(2) += basis * basis[2];
      right += basis * value;
      squares += value * value;
      if (const double step = row > 0 ? value - values[row - 1] : NAN; std::isfinite(step)) {
        step_squares += step * step;
        ++step_count;
      }
    }
  }
  normal.col(1) << normal(1, 0), normal(2, 0), normal(1, 2);
  const double count = normal(0, 0);
  const Eigen::Vector3d trend = normal.ldlt().solve(right);
  const double residual_variance = (squares - trend.dot(right)) / count;
  const double trend_variance = (trend.dot(right) - right[0] * right[0] / count) / count;
  // The frames that make one independent sample: (1 + rho) / (1 - rho).
  const double correlated_frames = std::max(4 * residual_variance * step_count / step_squares - 1, 1.0);
  if (!(2 * count > min_trend_relaxations * correlated_frames &&
        trend_variance * count > min_trend_significance * residual_variance * correlated_frames)) {
    return false;
  }
  for (std::size_t row = 0; row < values.size(); ++row) {
    values[row] -= static_cast<float>(trend.dot(get_basis(frames[row])));
  }
  return true;
}

}  // namespace

void clean_trace(StepTrace& trace, const StepRows& rows) {
  remove_outliers(trace);
  const bool x_drifts = remove_trend(trace[0], rows.frames);
  // Drift widens the limit for outliers.
  if ((remove_trend(trace[1], rows.frames) || x_drifts) && remove_outliers(trace)) {
    remove_trend(trace[0], rows.frames);
    remove_trend(trace[1], rows.frames);
  }
}

TraceMoments measure_moments(const StepTrace& trace, const StepRows& rows) {
  TraceMoments moments;
  std::array<double, 3> means{};
  for (std::size_t axis = 0; axis < trace.size(); ++axis) {
    const std::vector<float>& values = trace[axis];
    double count = 0;
    for (const float value : values) {
      means[axis] += std::isfinite(value) ? value : 0;
      count += std::isfinite(value) ? 1 : 0;
    }
    means[axis] /= count;
    double squares = 0;
    double cubes = 0;
    double step_squares = 0;
    double raw_step_squares = 0;
    double step_count = 0;
    for (std::size_t row = 0; row < values.size(); ++row) {
      if (const double offset = values[row] - means[axis]; std::isfinite(offset)) {
        squares += offset * offset;
        cubes += offset * offset * offset;
      }
      if (const double step = row > 0 ? values[row] - values[row - 1] : NAN; std::isfinite(step)) {
        const double raw_step = axis < 2 ? step + rows.drift_nm[axis][row] - rows.drift_nm[axis][row - 1] : 0;
        step_squares += step * step;
        raw_step_squares += raw_step * raw_step;
        ++step_count;
      }
    }
    moments.variance_nm2[axis] = squares / count;
    moments.correlation[axis] = 1 - step_squares / step_count / 2 / moments.variance_nm2[axis];
    if (axis < 2) {
      moments.frame_count = count;
      moments.step_variance_nm2 += step_squares / step_count / 4;
      moments.raw_step_variance_nm2 += raw_step_squares / step_count / 4;
    } else {
      moments.z_skewness = cubes / count / std::pow(squares / count, 1.5);
    }
  }
  for (std::size_t row = 0; row < trace[0].size(); ++row) {
    const double product = (trace[0][row] - means[0]) * (trace[1][row] - means[1]);
    moments.covariance_xy_nm2 += std::isfinite(product) ? product : 0;
  }
  moments.covariance_xy_nm2 /= moments.frame_count;
  return moments;
}

std::vector<double> project_trace(const StepTrace& trace, const StepRows& rows, double angle_rad) {
  const double cosine = std::cos(angle_rad);
  const double sine = std::sin(angle_rad);
  std::vector<double> values;
  values.reserve(rows.frames.size());
  for (std::size_t row = 0; row < rows.frames.size(); ++row) {
    if (row > 0 && rows.frames[row] != rows.frames[row - 1] + 1) {
      values.push_back(NAN);
    }
    values.push_back(cosine * trace[0][row] + sine * trace[1][row]);
  }
  return values;
}

}  // namespace beadtrack
