#include "analysis/tethers/worm_like_chain.h"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>

namespace beadtrack {
namespace {

constexpr double extension_error_nm = 5;  // what drift and the table leave in a mean z

double get_stretch_under(ChainModel model, double tension) {
  double low = 0;
  double high = 1;
  for (int halving = 0; halving < 40; ++halving) {
    const double middle = (low + high) / 2;
    (compute_chain_tension(model, middle) < tension ? low : high) = middle;
  }
  return low;
}

}  // namespace

double compute_chain_tension(ChainModel model, double stretch) {
  double correction = 0;
  if (model == ChainModel::bouchiat) {
    for (const double coefficient : {-14.17718, 39.49944, -38.87607, 16.07497, -2.737418, -0.5164228}) {
      correction = correction * stretch + coefficient;
    }
  }
  return 0.25 / ((1 - stretch) * (1 - stretch)) - 0.25 + stretch + correction * stretch * stretch;
}

ChainFit fit_chain(std::span<const ChainPoint> points, ChainModel model, double kt_pn_nm) {
  if (points.size() < 3) {
    return {};
  }
  // Gauss-Newton over the logarithms of the two lengths. A force's error counts by what it does to the extension.
  const double longest_nm = std::ranges::max(points, {}, &ChainPoint::extension_nm).extension_nm;
  Eigen::Vector2d at(std::log(1.05 * longest_nm), std::log(50.0));
  for (int count = 0; count < 100; ++count) {
    const double contour_nm = std::exp(at[0]);
    const double persistence_nm = std::exp(at[1]);
    Eigen::Matrix2d information = Eigen::Matrix2d::Zero();
    Eigen::Vector2d pull = Eigen::Vector2d::Zero();
    double chi_squared = 0;
    for (const ChainPoint& point : points) {
      const double stretch = get_stretch_under(model, point.force_pn.value * persistence_nm / kt_pn_nm);
      const double nudge = 1e-4 * stretch * (1 - stretch);
      const double by_force_nm =
          contour_nm * nudge /
          std::log(compute_chain_tension(model, stretch + nudge) / compute_chain_tension(model, stretch));
      const double error_nm = std::hypot(extension_error_nm, by_force_nm * point.force_pn.relative_error);
      const Eigen::Vector2d slope = Eigen::Vector2d(contour_nm * stretch, by_force_nm) / error_nm;
      const double residual = (point.extension_nm - contour_nm * stretch) / error_nm;
      information += slope * slope.transpose();
      pull += slope * residual;
      chi_squared += residual * residual;
    }
    const Eigen::Vector2d step = information.inverse() * pull;
    if (step.norm() < 1e-5) {
      const double widening = std::max(1.0, chi_squared / static_cast<double>(points.size() - 2));
      const Eigen::Vector2d errors = (information.inverse().diagonal() * widening).cwiseSqrt();
      return errors.maxCoeff() < 0.5 ? ChainFit{{contour_nm, errors[0]}, {persistence_nm, errors[1]}} : ChainFit{};
    }
    at += step / std::max(1.0, 2 * step.norm());
  }
  return {};
}

}  // namespace beadtrack
