#include "engine/lut/stage_stall.h"

#include <Eigen/Core>
#include <map>

#include "core/statistics.h"

namespace beadtrack {
namespace {

constexpr std::size_t windows_per_stack = 20;
constexpr std::size_t min_window_planes = 3;
/// Of the largest squared change of the profile within a window, against the stack's upper quartile and against a
/// window nearby.
constexpr double max_stall_change_fraction = 0.015;

/// Weighted by the root of each radius's pixel count, without its mean, and of unit length.
Eigen::VectorXd get_unit_profile(const RadialSums& sums, Eigen::Index radius_count) {
  Eigen::ArrayXd weights(radius_count);
  Eigen::ArrayXd values(radius_count);
  for (Eigen::Index radius = 0; radius < radius_count; ++radius) {
    weights[radius] = 1e-9;
    for (int offset = 0; offset < 4; ++offset) {
      weights[radius] += sums.gram[radius][offset] + (offset > 0 ? sums.gram[radius + offset][offset] : 0);
    }
    values[radius] = sums.right[radius] / weights[radius];
  }
  return ((values - (weights * values).sum() / weights.sum()) * weights.sqrt()).matrix().normalized();
}

}  // namespace

std::vector<std::array<double, 2>> find_stalls_um(std::span<const StackFrame> frames) {
  std::map<double, Eigen::VectorXd> by_z;
  for (const StackFrame& frame : frames) {
    if (frame.used) {
      // The radii that the region's sides do not cut.
      const Eigen::VectorXd profile = get_unit_profile(frame.sums, std::ssize(frame.sums.right) / 2);
      by_z.try_emplace(frame.z_um, Eigen::VectorXd::Zero(profile.size())).first->second += profile;
    }
  }
  const std::vector<std::pair<double, Eigen::VectorXd>> planes(by_z.begin(), by_z.end());
  const std::size_t window = std::max(planes.size() / windows_per_stack, min_window_planes);
  std::vector<double> changes;
  std::vector<double> spans_um;
  for (std::size_t first = 0; first + window < planes.size(); ++first) {
    double& change = changes.emplace_back();
    for (std::size_t other = first + 1; other <= first + window; ++other) {
      const Eigen::VectorXd profile = planes[other].second.normalized();
      change = std::max({change, (profile - planes[first].second.normalized()).squaredNorm(),
                         (profile - planes[first + window].second.normalized()).squaredNorm()});
    }
    spans_um.push_back(planes[first + window].first - planes[first].first);
  }
  const double limit = max_stall_change_fraction * compute_quantile(changes, 0.75);
  const double min_span_um = compute_quantile(spans_um, 0.75) / 2;
  const auto is_still = [&](std::size_t index) { return changes[index] < limit && spans_um[index] > min_span_um; };
  std::vector<std::array<double, 2>> stalls;
  for (std::size_t first = 0; first < changes.size(); ++first) {
    std::size_t end = first;
    double lowest = INFINITY;
    for (; end < changes.size() && is_still(end); ++end) {
      lowest = std::min(lowest, changes[end]);
    }
    // Far from focus the rings change slowly too, but they do not stop abruptly.
    const double beside =
        std::max(changes[first - std::min(first, window)], changes[std::min(end + window, changes.size()) - 1]);
    if (lowest < max_stall_change_fraction * beside) {
      stalls.push_back({planes[first].first, planes[end - 1 + window].first});
    }
    first = end;
  }
  return stalls;
}

}  // namespace beadtrack
