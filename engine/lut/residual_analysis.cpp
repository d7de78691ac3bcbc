#include "engine/lut/residual_analysis.h"

#include <Eigen/Cholesky>
#include <algorithm>

#include "core/math/cell_weights.h"

namespace beadtrack {
namespace {

/// A term that the stack does not demand would only add its noise to x and y, so the weakest is set to zero until all
/// that remain are significant.
template <class Vector, class Matrix>
Vector drop_weak_terms(Vector values, Matrix covariance, const Vector& min_chi_square) {
  Vector dropped = Vector::Zero();
  for (int round = 0; round < values.size(); ++round) {
    Eigen::Index weakest = 0;
    const Vector significance = values.cwiseAbs2().cwiseQuotient(covariance.diagonal()).cwiseQuotient(min_chi_square);
    if ((dropped.array() > 0).select(INFINITY, significance).minCoeff(&weakest) > 1) {
      break;
    }
    const Vector regression = covariance.col(weakest) / covariance(weakest, weakest);
    values -= regression * values(weakest);
    covariance -= regression * covariance.row(weakest).eval();
    dropped(weakest) = 1;
  }
  return (dropped.array() > 0).select(0, values);
}

}  // namespace

ResidualAnalysis::ResidualAnalysis(int roi_px, bool joint)
    : roi_px_(roi_px),
      joint_(joint),
      workspace_(roi_px),
      cell_squares_(square(get_cells_per_side(roi_px))),
      cell_counts_(cell_squares_.size()) {}

void ResidualAnalysis::add(const KernelSetup& setup, const FitDetail& fit, std::span<const float> pixels,
                           std::span<const float> weights) {
  ScalarGroup<float> group;
  const RegionJob job{};
  Context<ScalarGroup<float>> c{group, workspace_.get(), setup, job, setup.tables};
  const Parameters<float>& p = fit.parameters;
  const Rings<float> rings = load_rings_from_table(c, p[at_z]);
  std::vector<float> residuals(pixels.size(), NAN);  // scaled to even noise
  const float limit = 25 * fit.variance;

  // A column per pixel: its derivatives for the frame's parameters and the asymmetry, and its residual.
  constexpr int residual_row = int{parameter_count} + asymmetry_terms;
  using Column = Eigen::Vector<float, 16>;
  Eigen::Matrix<double, 16, 16> products = Eigen::Matrix<double, 16, 16>::Zero();
  Eigen::Matrix<float, 16, Eigen::Dynamic> columns(16, roi_px_);
  for (int y = 0; y < roi_px_; ++y) {
    columns.setZero();
    for (int x = 0; x < roi_px_; ++x) {
      const auto model = get_model_at(c, rings, p, x, y);
      const float residual = (pixels[y * roi_px_ + x] - model.value) / p[contrast];
      if (!std::isfinite(residual) || model.weight == 0) {
        continue;
      }
      const auto& d = model.derivatives;
      const float dx = static_cast<float>(x) - p[at_x];
      const float dy = static_cast<float>(y) - p[at_y];
      const RingPosition<float> position = rings.shape.position(dx, dy);
      const float per_px = -(d[at_x] * dx + d[at_y] * dy) * rings.shape.intervals_per_px / (position.radius + 1e-6F);
      const float stretch = per_px * position.inverse_distance;
      const float lopsided = d[contrast] * position.inverse_distance / std::max(position.amplitude, 0.05F);
      const float coma = per_px / position.inverse_distance;
      const float weight = model.weight * weights[y * roi_px_ + x];
      columns.col(x) =
          std::sqrt(weight * get_asymmetry_weight(position.inverse_distance)) *
          Column(d[0], d[1], d[2], d[3], d[4], d[5], d[6], stretch * (dx * dx - dy * dy) / 2, stretch * dx * dy,
                 per_px * dx, per_px * dy, lopsided * dx, lopsided * dy, coma * dx, coma * dy, residual);

      const float ring = d[contrast];
      const float expected = std::max(1 + rings.noise_slope * ring, 0.1F) * d[background];
      const float squared = std::min(square(residual), limit * expected);
      residuals[y * roi_px_ + x] = std::copysign(std::sqrt(squared / expected), residual);
      const float trust = weight / expected;
      noise_sums_ = {noise_sums_[0] + trust, noise_sums_[1] + trust * ring, noise_sums_[2] + trust * ring * ring,
                     noise_sums_[3] + trust * squared, noise_sums_[4] + trust * ring * squared};
      darkest_ = std::min(darkest_, ring);
    }
    products += (columns * columns.transpose()).cast<double>();
  }

  // Half a period of the rings, from how steep they are.
  const double slopes = (products(at_x, at_x) + products(at_y, at_y)) / products(contrast, contrast);
  add_to_cells(residuals, static_cast<int>(clamp(2.4 / std::sqrt(slopes) + 0.5, 1.0, roi_px_ / 8.0)));

  // Each fixed size would instantiate the solver again, which takes seconds to compile.
  const Eigen::MatrixXd own = products.topLeftCorner<7, 7>();
  const Eigen::MatrixXd coupling = products.block<7, 9>(0, 7);
  const Eigen::Matrix<double, 9, 9> reduced =
      (products.block<9, 9>(7, 7) - coupling.transpose().lazyProduct(Eigen::MatrixXd(own.ldlt().solve(coupling)))) *
      square(p[contrast]) / fit.variance;
  static_assert(parameter_count == 7 && residual_row == 15);
  const double t = std::clamp(2.0 * p[at_z] / setup.tables->z_intervals - 1, -1.0, 1.0);
  const Eigen::Vector3d orders(1, t, t * t);
  for (int i = 0; i < asymmetry_terms; ++i) {
    right_.segment<3>(3 * i) += reduced(i, asymmetry_terms) * orders;
    for (int j = 0; j < asymmetry_terms; ++j) {
      normal_.block<3, 3>(3 * i, 3 * j) += reduced(i, j) * orders * orders.transpose();
    }
  }
  centre_sum_ = {centre_sum_.x + p[at_x], centre_sum_.y + p[at_y]};

  excess_sum_ += 1 - fit.noise_variance / fit.variance;
  pixel_count_ += products(background, background);
  has_gain_map_ = setup.gain_map != nullptr;
  ++frames_;
}

/// Only what is as fine as the rings can pass for them, so a high-pass filter leaves out blotches of the background.
void ResidualAnalysis::add_to_cells(std::span<const float> residuals, int lag_px) {
  const int cells = get_cells_per_side(roi_px_);
  const auto cell_of = [&](int pixel) { return (pixel * cells + cells - 1) / roi_px_; };
  const auto inside = [&](int pixel, int step) {
    return pixel + step >= 0 && pixel + step < roi_px_ ? step : -2 * step;
  };
  for (int y = 0; y < roi_px_; ++y) {
    for (int x = 0; x < roi_px_; ++x) {
      const float* r = &residuals[y * roi_px_ + x];
      const float around = r[inside(x, lag_px)] + r[inside(x, -lag_px)] + r[inside(y, lag_px) * roi_px_] +
                           r[inside(y, -lag_px) * roi_px_];
      if (const float fine = *r - around / 4; std::isfinite(fine)) {
        cell_squares_[cell_of(y) * cells + cell_of(x)] += square(fine);
        cell_counts_[cell_of(y) * cells + cell_of(x)] += 1;
      }
    }
  }
}

void ResidualAnalysis::improve(BeadTable& table) const {
  if (frames_ > 0) {
    map_neighbours(table);
    improve_asymmetry(table);
    fit_noise_slope(table);
  }
}

void ResidualAnalysis::improve_asymmetry(BeadTable& table) const {
  using Vector = Eigen::Vector<double, unknowns>;
  using Matrix = Eigen::Matrix<double, unknowns, unknowns>;
  const auto term = [&](Eigen::Index i) -> float& {
    return table.asymmetry.at(i / asymmetry_orders).at(i % asymmetry_orders);
  };
  const Eigen::MatrixXd identity = Matrix::Identity();
  const Matrix covariance = Eigen::MatrixXd(Eigen::MatrixXd(normal_ + identity).ldlt().solve(identity));
  Vector values =
      covariance * (right_ + normal_ * Vector::NullaryExpr([&](Eigen::Index i) -> double { return term(i); }));
  if (!values.allFinite()) {
    return;
  }
  // Dust and neighbours pass for a slight asymmetry in every frame alike, so more frames do not expose them. A term
  // that shifts the rings moves x and y by far more than their sigma, so it must also explain a fair share of what the
  // model leaves beyond noise.
  constexpr double chance_chi_square = 25;
  constexpr double min_excess_share = 0.1;
  constexpr double noise_uncertainty = 0.05;
  constexpr double min_cluttered_share = 0.005;
  const bool cluttered = joint_ || has_gain_map_ || !table.neighbour_weights.empty();
  const auto moves_centre = [](Eigen::Index i) {
    const Eigen::Index pair = i / asymmetry_orders / 2;
    return pair == shift_x / 2 || pair == coma_x / 2;
  };
  Vector min_chi_square = Vector::NullaryExpr([&](Eigen::Index i) {
    const double excess = moves_centre(i) ? std::max(excess_sum_ / frames_ - noise_uncertainty, 0.0) : 0;
    return std::max(chance_chi_square,
                    (min_excess_share * excess + (cluttered ? min_cluttered_share : 0)) * pixel_count_);
  });
  const Vector significant = drop_weak_terms(values, covariance, min_chi_square);
  // Within the region shift and coma can stand in for each other, but not where the rings reach a neighbour.
  for (int i = 0; i < unknowns && joint_; i += asymmetry_orders) {
    for (int other = 0; other < unknowns && moves_centre(i) && significant(i) != 0; other += asymmetry_orders) {
      min_chi_square(other) = moves_centre(other) ? chance_chi_square : min_chi_square(other);
    }
  }
  values = drop_weak_terms(values, covariance, min_chi_square);
  for (int i = 0; i < unknowns; ++i) {
    const int first = i / asymmetry_orders * asymmetry_orders;
    const double size =
        values.segment<asymmetry_orders>(first).lpNorm<1>() / (0.99 * get_asymmetry_limit(i / asymmetry_orders));
    term(i) = static_cast<float>(values(i) / std::max(size, 1.0));
  }
}

void ResidualAnalysis::map_neighbours(BeadTable& table) const {
  const int cells = get_cells_per_side(roi_px_);
  std::vector<double> variances(cell_squares_.size());
  const double pixels_per_cell = square(static_cast<double>(roi_px_) / cells) * frames_;
  for (std::size_t cell = 0; cell < variances.size(); ++cell) {
    variances[cell] = cell_counts_[cell] > pixels_per_cell / 4 ? cell_squares_[cell] / cell_counts_[cell] : NAN;
  }
  const CellClassifier<double> classifier{
      variances.data(), cells, roi_px_, {centre_sum_.x / frames_, centre_sum_.y / frames_}};
  const double scatter = std::max(1.5 / std::sqrt(pixels_per_cell), 0.025);
  std::vector<double> quiet_levels(classifier.get_rings());
  for (int ring = 0; ring < classifier.get_rings(); ++ring) {
    quiet_levels[ring] = classifier.get_quiet_level(ring, scatter);
  }
  // Neighbours on every side leave the outer rings no quiet cell, whereas the bead's own defects fade outwards.
  const auto inner = std::span(quiet_levels).first((classifier.get_rings() + 1) / 2);
  const auto [minimum, maximum] = std::ranges::minmax(inner);
  for (double& level : std::span(quiet_levels).subspan(inner.size())) {
    level = level > 3 * maximum ? minimum : level;
  }
  // Interference with the neighbours that were subtracted is strongest at their cores.
  const double allowance = joint_ ? 3 * minimum : 0;
  table.neighbour_weights.resize(variances.size());
  for (int cell = 0; cell < cells * cells; ++cell) {
    table.neighbour_weights[cell] =
        static_cast<float>(classifier.get_weight(cell, quiet_levels.data(), scatter, 5, allowance));
  }
  if (std::ranges::min(table.neighbour_weights) > 0.3F) {
    table.neighbour_weights.clear();
  }
  table.centre_in_region_px = {static_cast<float>(classifier.centre.x), static_cast<float>(classifier.centre.y)};
}

void ResidualAnalysis::fit_noise_slope(BeadTable& table) const {
  const auto [count, ring, ring_squared, noise, product] = noise_sums_;
  const double slope = (count * product - ring * noise) / (count * ring_squared - ring * ring);
  const double at_mean_level = (noise - slope * ring) / count;
  const double steepest = darkest_ < 0 ? -0.85 / darkest_ : 0;
  table.noise_slope =
      slope > 0 && at_mean_level > 0 ? static_cast<float>(std::min(slope / at_mean_level, steepest)) : 0;
}

}  // namespace beadtrack
