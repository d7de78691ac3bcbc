#include "engine/find/constellation.h"

#include <algorithm>
#include <vector>

#include "core/point_grid.h"

namespace beadtrack {
namespace {

/// Each of so many points is paired with every point of the other set, to propose shifts.
constexpr std::size_t max_seed_points = 12;
/// Proposals are ranked on so many points, and the best are counted in full.
constexpr std::size_t max_ranking_points = 32;
constexpr std::size_t max_finalists = 256;

std::vector<PointPx> sample_points(std::span<const PointPx> points, std::size_t max_count) {
  std::vector<PointPx> sample(std::min(points.size(), max_count));
  for (std::size_t index = 0; index < sample.size(); ++index) {
    sample[index] = points[index * (points.size() - 1) / std::max<std::size_t>(sample.size() - 1, 1)];
  }
  return sample;
}

}  // namespace

Registration register_constellation(std::span<const PointPx> from, std::span<const PointPx> to, double tolerance_px) {
  if (from.size() > to.size()) {
    Registration reverse = register_constellation(to, from, tolerance_px);
    reverse.shift = -1 * reverse.shift;
    return reverse;
  }
  const PointGrid grid(to, 4 * tolerance_px);
  // The result's shift is refined by the mean residual.
  const auto count_matches = [&](std::span<const PointPx> points, PointPx shift) {
    Registration counted;
    for (const PointPx point : points) {
      counted.match_count += static_cast<int>(grid.has_point_near(point + shift, tolerance_px, [&](int index) {
        counted.shift += to[index] - point;
        return true;
      }));
    }
    counted.shift = counted.match_count > 0 ? (1.0 / counted.match_count) * counted.shift : shift;
    return counted;
  };
  const auto rank = [](const Registration& one) { return std::pair(-one.match_count, one.shift.get_squared_length()); };

  const std::vector<PointPx> ranking_points = sample_points(from, max_ranking_points);
  std::vector<Registration> proposals;
  for (const PointPx seed : sample_points(from, max_seed_points)) {
    for (const PointPx target : to) {
      proposals.push_back(count_matches(ranking_points, target - seed));
    }
  }
  std::ranges::stable_sort(proposals, {}, rank);
  proposals.resize(std::min(proposals.size(), max_finalists));
  proposals.emplace_back();
  for (Registration& proposal : proposals) {
    proposal = count_matches(from, proposal.shift);
  }
  Registration best = std::ranges::min(proposals, {}, rank);
  for (const Registration& other : proposals) {
    if (!other.shift.within(2 * tolerance_px, best.shift)) {
      best.second_best_count = std::max(best.second_best_count, other.match_count);
    }
  }
  return best;
}

}  // namespace beadtrack
