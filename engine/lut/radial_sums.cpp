#include "engine/lut/radial_sums.h"

#include <Eigen/Core>

namespace beadtrack {

RadialSums sum_radially(std::span<const float> pixels, std::span<const float> weights, int side_px, int intervals,
                        const RingShape<float>& shape, const Parameters<float>& pose) {
  // Per interval, the sums of w u^k up to k = 7 and of w L u^k up to k = 3, with u from -1/2 to 1/2 across it.
  using Moments = Eigen::Array<float, 4, 3>;
  std::vector<Moments> moments(intervals + 1, Moments::Zero());
  std::array<float, 3 * max_roi_px> radius{};
  std::array<float, 3 * max_roi_px> weight{};
  std::array<float, 3 * max_roi_px> weighted_ring{};
  for (int y = 0; y < side_px; ++y) {
    const float* row = &pixels[y * side_px];
    const float* row_weights = &weights[y * side_px];
    const float dy = static_cast<float>(y) - pose[at_y];
    int first = 0;
    int end = side_px;
    while (first < end && row_weights[first] == 0) {
      ++first;
    }
    while (first < end && row_weights[end - 1] == 0) {
      --end;
    }
    for (int x = first; x < end; ++x) {
      const float dx = static_cast<float>(x) - pose[at_x];
      const RingPosition<float> position = shape.position(dx, dy);
      const float ring =
          (row[x] / max(1 + pose[slope_x] * dx + pose[slope_y] * dy, 0.1F) - pose[background]) / pose[contrast];
      radius[x] = position.radius;
      weight[x] = row_weights[x] * position.amplitude * position.amplitude;
      weighted_ring[x] = row_weights[x] * position.amplitude * ring;
    }
    for (int x = first; x < end; ++x) {
      if (radius[x] < static_cast<float>(intervals) && std::isfinite(weighted_ring[x])) {
        const int interval = static_cast<int>(radius[x]);
        const float u = radius[x] - static_cast<float>(interval) - 0.5F;
        const Eigen::Array4f powers(1, u, u * u, u * u * u);
        Moments& sums = moments[interval];
        sums.col(0) += powers * weight[x];
        sums.col(1) += powers * (weight[x] * square(u * u));
        sums.col(2) += powers * weighted_ring[x];
      }
    }
  }

  // Column i holds basis function i as a polynomial in u.
  Eigen::Matrix4d basis;
  for (int i = 0; i < 4; ++i) {
    std::array<double, 4> unit{};
    unit.at(i) = 1;
    const auto p = compute_spline_polynomial(unit);
    basis.col(i) << cubic(p, 0.5), p[1] + p[2] + 0.75 * p[3], p[2] + 1.5 * p[3], p[3];
  }
  RadialSums sums{std::vector<std::array<float, 4>>(intervals + 3), std::vector<float>(intervals + 3)};
  for (int interval = 0; interval < intervals; ++interval) {
    const Moments& m = moments[interval];
    const auto power_sum = [&](Eigen::Index i, Eigen::Index j) -> double { return m(i + j); };
    const Eigen::Matrix4d gram = basis.transpose() * Eigen::Matrix4d::NullaryExpr(power_sum) * basis;
    const Eigen::Vector4d right = basis.transpose() * m.col(2).matrix().cast<double>();
    for (int i = 0; i < 4; ++i) {
      sums.right[interval + i] += static_cast<float>(right(i));
      for (int j = 0; j <= i; ++j) {
        sums.gram[interval + i][i - j] += static_cast<float>(gram(i, j));
      }
    }
  }
  return sums;
}

}  // namespace beadtrack
