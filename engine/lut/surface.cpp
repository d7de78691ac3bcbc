#include "engine/lut/surface.h"

#include <Eigen/Dense>

#include "engine/lut/band_matrix.h"

namespace beadtrack {
namespace {

using Eigen::ArrayXd;
using Eigen::MatrixXd;

/// The penalty is on differences of this order along z.
constexpr int penalty_order = 5;

MatrixXd compute_z_penalty(int coefficients) {
  MatrixXd differences = MatrixXd::Identity(coefficients, coefficients);
  for (int order = 0; order < std::min(penalty_order, coefficients - 2); ++order) {
    const Eigen::Index rows = differences.rows() - 1;
    differences = (differences.bottomRows(rows) - differences.topRows(rows)).eval();
  }
  return differences.transpose() * differences;
}

/// Calls `add(row, column, value)` for the lower triangle of a penalty that keeps the profile level at the centre,
/// and straight where few pixels hold it. It weighs far less than one pixel.
void add_radial_penalty(int coefficients, const auto& add) {
  constexpr double level = 100;
  add(0, 0, level);
  add(2, 2, level);
  add(2, 0, -level);
  constexpr double straight = 1e-4;
  constexpr std::array<double, 3> difference{1, -2, 1};
  for (int r = 0; r + 2 < coefficients; ++r) {
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j <= i; ++j) {
        add(r + i, r + j, straight * difference.at(i) * difference.at(j));
      }
    }
  }
}

/// A frame's own profile, at the knots.
Eigen::RowVectorXd get_profile_of(const RadialSums& sums) {
  const int size = static_cast<int>(sums.right.size());
  BandMatrix matrix(size, 3);
  add_radial_penalty(size, [&](int row, int column, double value) { matrix.at(row, column) += value; });
  for (int r = 0; r < size; ++r) {
    for (int k = 0; k <= std::min(r, 3); ++k) {
      matrix.at(r, r - k) += sums.gram[r][k];
    }
  }
  std::vector<double> c(sums.right.begin(), sums.right.end());
  matrix.solve(c);
  Eigen::RowVectorXd profile = Eigen::RowVectorXd::Zero(size);
  for (int r = 1; r + 1 < size; ++r) {
    profile(r) = (c[r - 1] + 4 * c[r] + c[r + 1]) / 6;
  }
  return profile;
}

struct Candidate {
  Smoothing smoothing;
  double error = 0;
};

/// Smooths each column of `profiles` along z with a range of penalties, all at once in the basis that diagonalises
/// both the data and the penalty (Demmler and Reinsch), and keeps the best for each radius.
Candidate try_intervals(std::span<const StackSample> samples, const MatrixXd& profiles, int intervals) {
  const int size = intervals + 3;
  const auto frames = static_cast<double>(samples.size());
  const Eigen::Index radii = profiles.cols();
  MatrixXd gram = MatrixXd::Zero(size, size);
  MatrixXd right = MatrixXd::Zero(size, radii);
  for (Eigen::Index frame = 0; const StackSample& sample : samples) {
    const double z = sample.height * intervals;
    const int first = get_spline_interval(z, intervals);
    const Eigen::Vector4d basis(compute_spline_basis(z - first).data());
    gram.block<4, 4>(first, first) += basis * basis.transpose();
    right.middleRows<4>(first).noalias() += basis * profiles.row(frame++);
  }
  const MatrixXd penalty = compute_z_penalty(size) * (frames / intervals);
  const Eigen::GeneralizedSelfAdjointEigenSolver<MatrixXd> solver(penalty, gram + penalty);
  const ArrayXd roughness = solver.eigenvalues().array().max(0).min(1);
  const MatrixXd energies = (solver.eigenvectors().transpose() * right).cwiseAbs2();
  const ArrayXd totals = profiles.colwise().squaredNorm();

  Candidate best{{intervals, std::vector<double>(radii)}};
  ArrayXd best_pooled = ArrayXd::Constant(radii, INFINITY);
  ArrayXd best_error = ArrayXd::Constant(radii, INFINITY);
  for (int step = -14; step <= 12; ++step) {
    const double strength = std::pow(10, step / 2.0);
    const ArrayXd divisor = 1 - roughness + strength * roughness;
    const ArrayXd explained = energies.transpose() * ((2 * divisor - 1 + roughness) / divisor.square()).matrix();
    const double freedom = ((1 - roughness) / divisor).sum();
    const ArrayXd error = (totals - explained).max(totals * 1e-12) / square(std::max(1 - freedom / frames, 0.02));
    for (Eigen::Index r = 0; r < radii; ++r) {
      const Eigen::Index first = std::max<Eigen::Index>(r - 3, 0);
      const double pooled = error.segment(first, std::min(r + 4, radii) - first).sum();
      if (pooled <= best_pooled(r)) {
        best_pooled(r) = pooled;
        best_error(r) = error(r);
        best.smoothing.penalties[r] = strength;
      }
    }
  }
  best.error = best_error.sum();
  return best;
}

}  // namespace

Smoothing choose_smoothing(std::span<const StackSample> samples, int planes) {
  const auto radii = static_cast<int>(samples.front().sums->right.size());
  MatrixXd profiles(samples.size(), radii);
  ArrayXd coverage = ArrayXd::Constant(radii, INFINITY);
  for (Eigen::Index frame = 0; const StackSample& sample : samples) {
    profiles.row(frame++) = get_profile_of(*sample.sums);
    for (int r = 0; r < radii; ++r) {
      coverage(r) = std::min<double>(coverage(r), sample.sums->get_coverage(r));
    }
  }
  profiles *= coverage.max(0).sqrt().matrix().asDiagonal();

  // More intervals cost time in every frame tracked, so they must reduce the error enough.
  Candidate best = try_intervals(samples, profiles, std::min(planes - 1, 16));
  for (const int intervals : {23, 32, 45, 64, 90, max_z_intervals}) {
    Candidate finer = try_intervals(samples, profiles, std::min(planes - 1, intervals));
    if (!(finer.error < 0.985 * best.error)) {
      break;
    }
    best = std::move(finer);
  }
  return best.smoothing;
}

std::vector<float> fit_surface(std::span<const StackSample> samples, const Smoothing& smoothing) {
  const int intervals = smoothing.z_intervals;
  const int heights = intervals + 3;
  const auto radii = static_cast<int>(smoothing.penalties.size());
  // Unknown r * heights + z: z runs fastest, since it is the shorter axis.
  BandMatrix matrix(radii * heights, 3 * heights + penalty_order);
  std::vector<double> right(static_cast<std::size_t>(radii) * heights);
  const auto add_block = [&](int r, int other_r, int first, int end, int radius, const auto& value) {
    for (int i = first; i < end; ++i) {
      for (int j = std::max(first, i - radius); j < std::min(end, other_r == r ? i + 1 : i + radius + 1); ++j) {
        matrix.at(r * heights + i, other_r * heights + j) += value(i, j);
      }
    }
  };

  std::vector<std::array<double, 4>> total_gram(radii);
  for (const StackSample& sample : samples) {
    const double z = sample.height * intervals;
    const int first = get_spline_interval(z, intervals);
    const auto basis = compute_spline_basis(z - first);
    for (int r = 0; r < radii; ++r) {
      for (int k = 0; k <= std::min(r, 3); ++k) {
        const double gram = sample.sums->gram[r][k];
        total_gram[r][k] += gram;
        add_block(r, r - k, first, first + 4, 3,
                  [&](int i, int j) { return gram * basis[i - first] * basis[j - first]; });
      }
      for (int i = 0; i < 4; ++i) {
        right[r * heights + first + i] += basis.at(i) * sample.sums->right[r];
      }
    }
  }

  const MatrixXd penalty = compute_z_penalty(heights) / intervals;
  for (int r = 0; r < radii; ++r) {
    for (int k = 0; k <= std::min(r, 3); ++k) {
      const double scale = std::sqrt(smoothing.penalties[r] * smoothing.penalties[r - k]) * total_gram[r][k];
      add_block(r, r - k, 0, heights, penalty_order, [&](int i, int j) { return scale * penalty(i, j); });
    }
  }
  const double frames_per_interval = static_cast<double>(samples.size()) / intervals;
  add_radial_penalty(radii, [&](int r, int other_r, double value) {
    add_block(r, other_r, 0, heights, 0, [&](int, int) { return value * frames_per_interval; });
  });

  matrix.solve(right);
  std::vector<float> coefficients(right.size());
  for (int r = 0; r < radii; ++r) {
    for (int z = 0; z < heights; ++z) {
      coefficients[z * radii + r] = static_cast<float>(right[r * heights + z]);
    }
  }
  return coefficients;
}

}  // namespace beadtrack
