#include "engine/lut/radial_gain.h"

#include <Eigen/Dense>
#include <algorithm>

#include "core/math/spline.h"

namespace beadtrack {
namespace {

/// Dust is correlated over about this many pixels, which its mean over a ring does not average out.
constexpr double dust_area_px2 = 15;

/// Each frame's x and y less a cubic in z, which the table's asymmetry could mimic.
Eigen::MatrixXd compute_jitter_px(std::span<const StackPose> poses, std::span<const double> z_um) {
  const auto [lowest_um, highest_um] = std::ranges::minmax(z_um);
  Eigen::MatrixXd positions(poses.size(), 2);
  Eigen::MatrixXd powers(poses.size(), 4);
  for (int frame = 0; frame < std::ssize(poses); ++frame) {
    const double t = 2 * (z_um[frame] - lowest_um) / (highest_um - lowest_um) - 1;
    positions.row(frame) << poses[frame].x_px, poses[frame].y_px;
    powers.row(frame) << 1, t, t * t, t * t * t;
  }
  const Eigen::MatrixXd normal = powers.transpose() * powers;
  return positions - powers * Eigen::MatrixXd(normal.ldlt().solve(Eigen::MatrixXd(powers.transpose() * positions)));
}

/// The derivative of a table along the radius, in arbitrary units; zero beyond its end.
double get_ring_slope(const BeadTable& table, double radius_px, double z_um) {
  const double radius = radius_px / table.radial_step_px;
  const double z = (z_um - table.z_first_um) / table.z_step_um;
  const int column = get_spline_interval(radius, table.radial_intervals);
  const int row = get_spline_interval(z, table.get_z_intervals());
  const auto along_radius = compute_spline_basis_slope(radius - column);
  const auto along_z = compute_spline_basis(z - row);
  double slope = 0;
  for (int i = 0; i < 16 && radius < table.radial_intervals; ++i) {
    slope += along_z.at(i / 4) * along_radius.at(i % 4) *
             table.coefficients[(row + i / 4) * (table.radial_intervals + 3) + column + i % 4];
  }
  return slope;
}

}  // namespace

float RadialGain::get_value(PointPx position) const {
  const double radius_px = (position - centre).length();
  const auto ring = static_cast<std::size_t>(radius_px);
  return ring + 1 < values.size()
             ? std::lerp(values[ring], values[ring + 1], static_cast<float>(radius_px - std::floor(radius_px)))
             : 0;
}

RadialGain estimate_radial_gain(const StackData& stack, const StackField& field, int index, double dust_variance,
                                double noise_variance) {
  const BeadModel& model = field.get_models()[index];
  const SquarePx region = model.get_region(stack.get_roi_px());
  const Eigen::MatrixXd jitter_px = compute_jitter_px(model.poses, stack.z_um);
  const auto frame_count = static_cast<int>(model.poses.size());

  // A table with dust d(r) leaves a residual of d'(r) times the outward part of the jitter.
  StackReader reader(stack, field.find_rings_in(region));
  Eigen::ArrayXf residual(region.side * region.side);
  Eigen::ArrayXf sum = Eigen::ArrayXf::Zero(residual.size());
  std::array<Eigen::ArrayXf, 2> moments{sum, sum};
  stack.spool.replay(region, [&](int frame, const StackSpool::Part& part) {
    reader.export_region(frame, part, region.left, region.top, nullptr, residual.data());
    sum += residual;
    moments[0] += residual * static_cast<float>(jitter_px(frame, 0));
    moments[1] += residual * static_cast<float>(jitter_px(frame, 1));
  });

  PointPx centre;
  for (const StackPose& pose : model.poses) {
    centre += 1.0 / frame_count * PointPx{pose.x_px, pose.y_px};
  }
  const int rings = region.side * 5 / 8;
  Eigen::VectorXd counts = Eigen::VectorXd::Zero(rings);
  Eigen::VectorXd right = counts;
  for (int i = 0; i < residual.size(); ++i) {
    const std::div_t pixel = std::div(i, region.side);
    const PointPx offset = PointPx{1.0 * pixel.rem, 1.0 * pixel.quot} - centre;
    const double radius_px = offset.length() + 1e-9;
    if (radius_px < rings && sum(i) > 0) {
      counts(static_cast<int>(radius_px)) += 1;
      right(static_cast<int>(radius_px)) +=
          (moments[0](i) * offset.x + moments[1](i) * offset.y) / radius_px / (sum(i) / frame_count);
    }
  }
  // Each frame's own x and y have taken up the part that resembles its rings.
  Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(rings, rings);
  for (int frame = 0; frame < frame_count; ++frame) {
    const Eigen::VectorXd slopes = Eigen::VectorXd::NullaryExpr(rings, [&](Eigen::Index ring) {
      return get_ring_slope(model.table, static_cast<double>(ring) + 0.5, model.poses[frame].z_um);
    });
    const Eigen::VectorXd weighted = slopes.cwiseProduct(counts);
    const double scale = jitter_px.row(frame).squaredNorm() / 2;
    normal.diagonal() += scale * counts;
    normal -= scale / (weighted.dot(slopes) + 1e-30) * weighted * weighted.transpose();
  }

  Eigen::MatrixXd differences = -Eigen::MatrixXd::Identity(rings, rings);
  differences.diagonal(1).setOnes();
  Eigen::MatrixXd system = differences.transpose() * normal * differences;
  system.diagonal() += (counts.array() + 1).matrix() * (noise_variance / (dust_area_px2 * dust_variance));
  const Eigen::VectorXd solution =
      Eigen::MatrixXd(system.ldlt().solve(Eigen::MatrixXd(differences.transpose() * right)));
  RadialGain gain{centre + PointPx{1.0 * region.left, 1.0 * region.top}, {}};
  if (solution.allFinite()) {
    for (const double value : solution) {
      gain.values.push_back(static_cast<float>(value));
    }
    gain.values.push_back(0);
  }
  return gain;
}

}  // namespace beadtrack
