#include "acquire/drift.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/statistics.h"

namespace beadtrack {
namespace {

constexpr int memory_frames = 32;
constexpr double max_jump_sigmas = 8;
// For x and y in pixels, and z in micrometres.
constexpr std::array min_jump{0.1, 0.1, 0.03};
constexpr std::array max_creep{1.0, 1.0, 0.2};

constexpr std::size_t max_stuck_beads = 10;
constexpr double max_stuck_sigmas = 2.5;
constexpr double min_stuck_limit_px = 0.01;
/// A short, taut tether is blurred to little more than the noise, so each bead is compared with the stillest too.
constexpr double max_stuck_scatter_ratio = 1.5;

/// Nearly as efficient as the standard deviation, and safe from a few outliers.
double compute_clipped_deviation(const std::vector<double>& values) {
  const double centre = compute_median(values);
  const double limit = 4 * compute_robust_deviation(values, centre);
  double squares = 0;
  for (const double value : values) {
    squares += std::pow(std::min(std::abs(value - centre), limit), 2);
  }
  return std::sqrt(squares / static_cast<double>(values.size()));
}

/// The scatter in x and y of one bead, or of its distance from another, as a fraction of what a stuck bead may have.
double compute_relative_scatter(std::span<const std::vector<Result>> frames, std::size_t bead,
                                std::optional<std::size_t> other) {
  std::vector<double> x_px;
  std::vector<double> y_px;
  std::vector<double> sigmas_px;
  for (const std::vector<Result>& frame : frames) {
    const Result base = other ? frame[*other] : Result{.status = Status::ok};
    if (frame[bead].status == Status::ok && base.status == Status::ok) {
      x_px.push_back(frame[bead].x_px - base.x_px);
      y_px.push_back(frame[bead].y_px - base.y_px);
      sigmas_px.push_back(std::hypot(frame[bead].sigma_x_px, base.sigma_x_px));
    }
  }
  if (x_px.empty() || x_px.size() < 0.9 * frames.size()) {
    return INFINITY;
  }
  const double scatter_px = std::max(compute_clipped_deviation(x_px), compute_clipped_deviation(y_px));
  return scatter_px / std::max(min_stuck_limit_px, max_stuck_sigmas * compute_median(sigmas_px));
}

}  // namespace

void DriftEstimator::set_references(std::span<const std::int32_t> beads) {
  std::erase_if(references_, [&](const Reference& old) { return std::ranges::count(beads, old.bead) == 0; });
  for (const std::int32_t bead : beads) {
    if (std::ranges::count(references_, bead, &Reference::bead) == 0) {
      references_.push_back({.bead = bead});
    }
  }
  // The creep of those that stay becomes their origin, so that their mean is the present drift.
  for (Reference& reference : references_) {
    for (Coordinate& at : reference.at) {
      at.origin += std::exchange(at.creep, 0);
    }
  }
}

std::vector<std::int32_t> DriftEstimator::get_references() const {
  std::vector<std::int32_t> beads(references_.size());
  std::ranges::transform(references_, beads.begin(), &Reference::bead);
  return beads;
}

void DriftEstimator::restart_z() {
  for (Reference& reference : references_) {
    reference.at[2] = {};
  }
}

Drift DriftEstimator::update(std::span<const Result> results, std::vector<std::int32_t>& loose) {
  read(results);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    find_disagreement(axis);
  }
  Drift drift{get_average(0), get_average(1), get_average(2)};
  std::vector<std::int32_t> kept;
  for (Reference& reference : references_) {
    if (std::isfinite(reference.at[0].detected)) {
      drift.references += reference.disagrees ? 0 : 1;
      reference.disagreement += ((reference.disagrees ? 1 : 0) - reference.disagreement) / memory_frames;
    }
    (reference.disagreement > 0.5 ? loose : kept).push_back(reference.bead);
  }
  if (kept.size() < references_.size()) {
    set_references(kept);
  }
  return drift;
}

void DriftEstimator::read(std::span<const Result> results) {
  for (Reference& reference : references_) {
    const auto found = std::ranges::lower_bound(results, reference.bead, {}, &Result::bead);
    const Result result = found != results.end() && found->bead == reference.bead ? *found : Result{};
    const std::array detected{result.x_px, result.y_px, result.status == Status::ok ? result.z_um : not_measured};
    const std::array sigma{result.sigma_x_px, result.sigma_y_px, result.sigma_z_um};
    for (std::size_t axis = 0; axis < axes; ++axis) {
      reference.at[axis].detected = has_trusted_xy(result.status) ? detected[axis] : not_measured;
      reference.at[axis].sigma = sigma[axis];
    }
    reference.disagrees = false;
  }
}

void DriftEstimator::find_disagreement(std::size_t axis) {
  std::vector<double> votes;
  for (const Reference& reference : references_) {
    if (const double vote = reference.at[axis].get_vote(); std::isfinite(vote)) {
      votes.push_back(vote);
    }
  }
  if (votes.size() < 2) {
    return;
  }
  // Two references cannot tell which of them creeps, and a tie goes to those that moved least.
  const bool can_test_creep = votes.size() > 2;
  if (votes.size() % 2 == 0) {
    votes.push_back(last_[axis]);
  }
  const double consensus = compute_median(votes);
  for (Reference& reference : references_) {
    const Coordinate& at = reference.at[axis];
    reference.disagrees |= std::abs(at.get_vote() - consensus) > std::max(min_jump[axis], max_jump_sigmas * at.sigma);
  }
  const auto creep = [axis](const Reference& reference) { return std::abs(reference.at[axis].creep); };
  Reference& worst = *std::ranges::max_element(references_, {}, creep);
  worst.disagrees |= can_test_creep && creep(worst) > max_creep[axis];
}

double DriftEstimator::get_average(std::size_t axis) {
  double sum = 0;
  int count = 0;
  for (const Reference& reference : references_) {
    if (const double vote = reference.at[axis].get_vote(); std::isfinite(vote) && !reference.disagrees) {
      sum += vote;
      ++count;
    }
  }
  if (count > 0) {
    last_[axis] = sum / count;
  }
  bool known = false;
  for (Reference& reference : references_) {
    Coordinate& at = reference.at[axis];
    if (!std::isfinite(at.detected) || reference.disagrees) {
      continue;
    }
    known = true;
    if (at.frames == 0) {
      at.origin = at.detected - last_[axis];
    }
    at.frames = std::min(at.frames + 1, memory_frames);
    // The first frames refine the origin.
    (at.frames < memory_frames ? at.origin : at.creep) += (at.get_vote() - last_[axis]) / at.frames;
  }
  return known ? last_[axis] : not_measured;
}

std::vector<std::int32_t> find_stuck_beads(std::span<const std::vector<Result>> frames) {
  const auto ranked = [&](std::optional<std::size_t> other) {
    std::vector<std::pair<double, std::size_t>> ranks;
    for (std::size_t bead = 0; !frames.empty() && bead < frames.front().size(); ++bead) {
      ranks.emplace_back(compute_relative_scatter(frames, bead, other), bead);
    }
    std::ranges::sort(ranks);
    return ranks;
  };
  const auto alone = ranked({});
  if (alone.empty()) {
    return {};
  }
  // Against the stillest bead, the vibration of the whole sample cancels.
  std::vector<std::int32_t> beads;
  const auto paired = ranked(alone.front().second);
  // The first is the stillest bead against itself.
  const double limit = paired.size() > 1 ? std::min(1.0, max_stuck_scatter_ratio * paired[1].first) : 1;
  for (const auto& [fraction, bead] : paired) {
    if (fraction <= limit && beads.size() < max_stuck_beads) {
      beads.push_back(frames.front()[bead].bead);
    }
  }
  return beads.size() > 1 || alone.front().first <= 1 ? beads : std::vector<std::int32_t>{};
}

}  // namespace beadtrack
