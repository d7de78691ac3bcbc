#include "stages/align/refine.h"

#include <cmath>

#include "core/math/cholesky.h"

namespace beadtrack {
namespace {

constexpr int max_steps_per_level = 12;
constexpr double min_overlap_pixels = 6;
/// In a level's pixels. What is left after a step is a small fraction of it.
constexpr double settled_step = 0.02;
constexpr double settled_binned_step = 0.15;

using Step = std::array<double, 3>;

struct Moments {
  using Sum = CompareTask::Sum;
  std::array<double, CompareTask::count> sums{};

  /// Times the number of pixels.
  [[nodiscard]] double compute_covariance(int product, int first, int second) const {
    return sums[product] - sums[first] * sums[second] / sums[Sum::n];
  }

  [[nodiscard]] double compute_correlation() const {
    const double spreads = compute_covariance(Sum::ff, Sum::f, Sum::f) * compute_covariance(Sum::gg, Sum::g, Sum::g);
    return sums[Sum::n] >= min_overlap_pixels && spreads > 0
               ? std::clamp(compute_covariance(Sum::fg, Sum::f, Sum::g) / std::sqrt(spreads), -1.0, 1.0)
               : NAN;
  }

  /// Makes the residual of f = gain * g + offset orthogonal to the image's slopes. Pairing those with the reference's
  /// keeps the noise of either out of the matrix, and keeps interpolated noise from pulling towards half pixels.
  [[nodiscard]] Step compute_newton_step() const {
    const double spread = compute_covariance(Sum::gg, Sum::g, Sum::g);
    const double gain = compute_covariance(Sum::fg, Sum::f, Sum::g) / spread;
    if (!(sums[Sum::n] >= min_overlap_pixels && spread > 0 && gain > 0)) {
      return {};
    }
    std::array<double, 6> matrix{};
    Step right{};
    for (int i = 0; i < 3; ++i) {
      const double along_g = compute_covariance(Sum::df_g + i, Sum::df + i, Sum::g);
      right[i] = along_g - compute_covariance(Sum::df_f + i, Sum::df + i, Sum::f) / gain;
      for (int k = 0; k <= i; ++k) {
        matrix[get_triangle_index(i, k)] =
            compute_covariance(Sum::df_dg + get_triangle_index(i, k), Sum::df + i, Sum::dg + k) -
            along_g * compute_covariance(Sum::dg_g + k, Sum::dg + k, Sum::g) / spread;
      }
    }
    // The angle of a round object, or the shift along stripes, then stays where it is.
    const double damping = 1e-5 * std::abs(matrix[get_triangle_index(0, 0)] + matrix[get_triangle_index(1, 1)]);
    for (int i = 0; i < 3; ++i) {
      matrix[get_triangle_index(i, i)] += damping;
    }
    Cholesky<double, 3> solver;
    solver.factorize(matrix.data());
    return solver.solve(right);
  }
};

class Refinement {
 public:
  Refinement(Compute& compute, const AlignLayout& layout, const Pyramids& images, const Pyramids& references)
      : compute_(compute), layout_(layout), images_(images), references_(references) {}

  struct Walk {
    Candidate* candidate;
    double longest_step = 1;
    Step last{};
  };

  void settle(const Level& level, std::vector<Walk> walks) const {
    const double settled = level.binning == 1 ? settled_step : settled_binned_step;
    for (int round = 0; round < max_steps_per_level && !walks.empty(); ++round) {
      const std::vector<Moments> moments = compare(level, walks, CompareTask::Purpose::step);
      std::vector<Walk> going;
      for (std::size_t i = 0; i < walks.size(); ++i) {
        if (take_step(level, moments[i].compute_newton_step(), walks[i]) > settled) {
          going.push_back(walks[i]);
        }
      }
      walks = std::move(going);
    }
  }

  [[nodiscard]] std::vector<Moments> compare(const Level& level, std::span<const Walk> walks,
                                             CompareTask::Purpose purpose) const {
    std::vector<CompareTask::Job> jobs;
    for (const Walk& walk : walks) {
      const Candidate& pose = *walk.candidate;
      jobs.push_back({images_[pose.image],
                      references_[pose.reference],
                      {static_cast<float>(std::cos(pose.angle_rad)), static_cast<float>(std::sin(pose.angle_rad))},
                      static_cast<float>(pose.x_px / level.binning),
                      static_cast<float>(pose.y_px / level.binning)});
    }
    const Buffer<CompareTask::Job> on_device(compute_, jobs);
    const Buffer<CompareTask::Sums> sums(compute_, jobs.size() * level.bands.count);
    launch(compute_, sums.size(),
           CompareTask{on_device.data(), level, purpose, layout_.settings.rotation,
                       static_cast<float>(layout_.radius_px / level.binning), sums.data()});
    const std::vector<CompareTask::Sums> parts = sums.download();
    std::vector<Moments> moments(jobs.size());
    for (std::size_t block = 0; block < parts.size(); ++block) {
      auto& total = moments[block / level.bands.count].sums;
      std::ranges::transform(total, parts[block], total.begin(), std::plus());
    }
    return moments;
  }

 private:
  /// Returns its length.
  double take_step(const Level& level, Step step, Walk& walk) const {
    if (!std::isfinite(step[0] + step[1] + step[2])) {
      return 0;
    }
    const double length = std::hypot(step[0], step[1], step[2]);
    if (step[0] * walk.last[0] + step[1] * walk.last[1] + step[2] * walk.last[2] < 0) {
      walk.longest_step /= 2;
    }
    const double fraction = std::min(1.0, walk.longest_step / length);
    walk.last = step;
    walk.candidate->x_px += fraction * step[0] * level.binning;
    walk.candidate->y_px += fraction * step[1] * level.binning;
    walk.candidate->angle_rad += layout_.settings.rotation ? fraction * step[2] * level.binning / layout_.radius_px : 0;
    return fraction * length;
  }

  Compute& compute_;
  const AlignLayout& layout_;
  const Pyramids& images_;
  const Pyramids& references_;
};

}  // namespace

void refine(Compute& compute, const AlignLayout& layout, const Pyramids& images, const Pyramids& references,
            std::span<Candidate> candidates) {
  if (candidates.empty()) {
    return;
  }
  const Refinement refinement(compute, layout, images, references);
  std::vector<Refinement::Walk> walks;
  for (Candidate& candidate : candidates) {
    walks.push_back({&candidate});
  }
  for (int level = layout.search_level; level >= 0; --level) {
    refinement.settle(layout.levels[level], walks);
  }
  const std::vector<Moments> moments = refinement.compare(layout.levels[0], walks, CompareTask::Purpose::score);
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    candidates[i].score = moments[i].compute_correlation();
  }
}

}  // namespace beadtrack
